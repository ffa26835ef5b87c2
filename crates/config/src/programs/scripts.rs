//! Finds the files of a workspace that its hooks and servers run, so that trust can cover them.

use std::{
    collections::BTreeSet,
    io::{self, Read},
    path::{Component, Path, PathBuf},
};

use pawl_bash::Start;
use pawl_core::{standing::Fingerprint, text::single_quoted};

/// Programs whose first argument that is a file is what really runs. A version may follow the name.
const LAUNCHERS: &[&str] = &[
    ".", "source", "sh", "bash", "dash", "zsh", "fish", "pwsh", "python", "pypy", "uv", "uvx", "poetry",
    "pipenv", "node", "nodejs", "npx", "pnpm", "yarn", "tsx", "ts-node", "bun", "bunx", "deno", "ruby",
    "perl", "php", "lua", "Rscript", "awk", "go", "java",
];
/// The variables that hold the workspace.
const ROOTS: [&str; 2] = ["CLAUDE_PROJECT_DIR", "PAWL_WORKSPACE"];
/// How much of a file is hashed, besides its length. A larger one is no script, and a stranger may plant one.
const MAX_HASHED: u64 = 256 << 20;

/// The scripts that a workspace's programs name.
#[derive(Clone, Debug, Default)]
pub struct Scripts {
    workspace: PathBuf,
    home: Option<PathBuf>,
    lines: Vec<String>,
    trusted: Fingerprint,
    /// As they were when the settings were read.
    pub(crate) hashes: Fingerprint,
}

impl Scripts {
    pub(crate) fn named_by(lines: Vec<String>, sources: &crate::Sources) -> Self {
        let mut scripts = Self {
            workspace: sources.directory.clone(),
            home: sources.user_folder().map(Into::into),
            lines,
            trusted: sources.trusted.clone().unwrap_or_default(),
            hashes: Fingerprint::new(),
        };
        scripts.hashes = scripts.hash();
        scripts
    }

    /// Says why the program described at `origin` may not start, if it is the workspace's and a script has changed.
    pub fn check(&self, origin: &str) -> Result<(), String> {
        let file = file_of(origin);
        if self.lines.is_empty() || !crate::layers::workspace_files(&self.workspace).any(|own| own == file) {
            return Ok(());
        }
        match self.hash().into_iter().find(|(name, hash)| self.trusted.get(name) != Some(hash)) {
            Some((name, _)) => Err(format!(
                "{name} has changed since you trusted this workspace; look at it, and run `pawl trust`"
            )),
            None => Ok(()),
        }
    }

    /// The lines of which it can't be told what they run.
    pub(crate) fn unclear(&self) -> impl Iterator<Item = &String> {
        self.lines.iter().filter(|line| self.search(line).unclear)
    }

    fn hash(&self) -> Fingerprint {
        let hashed = |name: PathBuf| {
            let hash = hash(&self.workspace.join(&name)).unwrap_or_else(|error| error.to_string());
            (name.display().to_string(), hash)
        };
        self.lines.iter().flat_map(|line| self.search(line).files).map(hashed).collect()
    }

    fn search(&self, line: &str) -> Named {
        // A script that was deleted has changed too.
        let is_file = |name: &Path| {
            self.workspace.join(name).is_file() || self.trusted.contains_key(&*name.to_string_lossy())
        };
        Named::by(line, &self.workspace, self.home.as_deref(), &is_file)
    }
}

/// The file of `FILE` or `FILE:LINE`.
pub(crate) fn file_of(origin: &str) -> &Path {
    let with_line = origin.rsplit_once(':').filter(|(_, line)| line.parse::<u64>().is_ok());
    Path::new(with_line.map_or(origin, |(file, _)| file))
}

/// The files that one command line runs.
#[derive(Default)]
pub(crate) struct Named {
    /// Relative to the workspace.
    pub files: BTreeSet<PathBuf>,
    unclear: bool,
}

impl Named {
    /// `is_file` is asked about paths relative to `workspace`.
    pub fn by(line: &str, workspace: &Path, home: Option<&Path>, is_file: &dyn Fn(&Path) -> bool) -> Self {
        let root = workspace.to_string_lossy();
        let Ok(starts) = pawl_bash::starts(line, workspace, home, &ROOTS.map(|name| (name, &*root))) else {
            return Self { unclear: true, ..Self::default() };
        };
        let mut named = Self::default();
        for Start { folder, words } in starts {
            // Where `cd` leads can't always be told. Most often it is the workspace.
            named.unclear |= folder.is_none();
            let folder = folder.map_or(workspace.into(), PathBuf::from);
            named.add(&words, &|word| inside(workspace, &folder, word).filter(|name| is_file(name)));
        }
        named
    }

    fn add(&mut self, words: &[Option<String>], file: &dyn Fn(&str) -> Option<PathBuf>) {
        let [Some(program), arguments @ ..] = words else { return self.unclear = true };
        self.files.extend(file(program).filter(|_| program.contains('/')));
        let name = program.rsplit('/').next().unwrap_or_default();
        if name != "."
            && !LAUNCHERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
        {
            return;
        }
        let mut before = "";
        for word in arguments {
            let Some(word) = word.as_deref() else { return self.unclear = true };
            if before == "-m" {
                let module = word.replace('.', "/");
                let packages =
                    module.match_indices('/').map(|(at, _)| format!("{}/__init__.py", &module[..at]));
                let own = [".py", "/__init__.py", "/__main__.py"].map(|ending| format!("{module}{ending}"));
                return self.files.extend(packages.chain(own).filter_map(|path| file(&path)));
            }
            let attached = word.strip_prefix("--").and_then(|option| option.split_once('='));
            if let Some(found) = file(attached.map_or(word, |(_, value)| value)) {
                self.files.insert(found);
                // The file of an option, such as `--env-file`, decides what runs, but the script is yet to come.
                let wants_value = before == "-r" || before.starts_with("--") && !before.contains('=');
                if attached.is_none() && !wants_value {
                    return;
                }
            }
            before = word;
        }
    }
}

/// What `word` names when used in `folder`, relative to the workspace, if it lies there.
fn inside(workspace: &Path, folder: &Path, word: &str) -> Option<PathBuf> {
    // A server's arguments go through no shell, and hold their variables as they were written.
    let is_root = |start: &str| {
        ROOTS.iter().any(|root| start.strip_prefix("${").is_some_and(|name| name.starts_with(root)))
    };
    let whole = match word.split_once("}/") {
        Some((start, rest)) if is_root(start) => workspace.join(rest),
        _ => folder.join(word),
    };
    let mut plain = PathBuf::new();
    for part in whole.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    Some(plain.strip_prefix(workspace).ok()?.into())
}

/// A program and its arguments as one line for a shell.
pub(crate) fn line<'a>(program: &str, args: impl Iterator<Item = &'a str>) -> String {
    let quoted = |word: &str| match word.contains(|c: char| !c.is_alphanumeric() && !"-_./:=@".contains(c)) {
        true => format!(" {}", single_quoted(word)),
        false => format!(" {word}"),
    };
    program.to_owned() + &args.map(quoted).collect::<String>()
}

fn hash(path: &Path) -> io::Result<String> {
    let (file, mut hasher) = (crate::file::open(path)?, blake3::Hasher::new());
    hasher.update(&file.metadata()?.len().to_le_bytes()).update_reader(file.take(MAX_HASHED))?;
    Ok(hasher.finalize().to_string())
}
