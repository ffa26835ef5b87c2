//! Finds the files of a workspace that its hooks and servers run, so that trust can cover them.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use pawl_core::standing::Fingerprint;

/// Programs whose first argument that is a file is what really runs. A version may follow the name.
const LAUNCHERS: &[&str] = &[
    ".", "source", "sh", "bash", "dash", "zsh", "fish", "pwsh", "env", "exec", "command", "nice", "nohup",
    "time", "timeout", "xargs", "python", "pypy", "uv", "uvx", "poetry", "pipenv", "node", "nodejs", "npx",
    "pnpm", "yarn", "tsx", "ts-node", "bun", "bunx", "deno", "ruby", "perl", "php", "lua", "Rscript", "awk",
    "go", "java",
];
const KEYWORDS: &[&str] = &["if", "then", "else", "elif", "while", "until", "do", "!", "{"];
/// How commands spell the workspace.
const ROOTS: &[&str] = &["CLAUDE_PROJECT_DIR", "PAWL_WORKSPACE", "PWD"];
/// How much of a file is hashed, besides its length. A larger one is no script, and a stranger may plant one.
const MAX_HASHED: u64 = 256 << 20;

/// The scripts that a workspace's programs name, as they were when its settings were read.
#[derive(Clone, Debug, Default)]
pub struct Scripts {
    workspace: PathBuf,
    lines: Vec<String>,
    pub(crate) hashes: Fingerprint,
}

impl Scripts {
    pub(crate) fn named_by(lines: Vec<String>, workspace: &Path) -> Self {
        let mut scripts = Self { workspace: workspace.into(), lines, hashes: Fingerprint::new() };
        scripts.hashes = scripts.hash();
        scripts
    }

    /// Says why the program described at `origin` may not start, if it is the workspace's and a script has changed.
    pub fn check(&self, origin: &str) -> Result<(), String> {
        let file = Path::new(
            origin
                .rsplit_once(':')
                .filter(|(_, line)| line.parse::<u64>().is_ok())
                .map_or(origin, |(file, _)| file),
        );
        if self.lines.is_empty() || !crate::layers::workspace_files(&self.workspace).any(|own| own == file) {
            return Ok(());
        }
        match self.hash().into_iter().find(|(name, hash)| self.hashes.get(name) != Some(hash)) {
            Some((name, _)) => Err(format!(
                "{name} has changed since you trusted this workspace; look at it, and run `pawl trust`"
            )),
            None => Ok(()),
        }
    }

    fn hash(&self) -> Fingerprint {
        let mut found = Vec::new();
        self.lines.iter().for_each(|line| self.search(line, &mut found, 0));
        let named = |path: PathBuf| {
            let name = path.strip_prefix(&self.workspace).ok()?.components().collect::<PathBuf>();
            Some((name.display().to_string(), hash(&path).unwrap_or_else(|error| error.to_string())))
        };
        found.into_iter().filter_map(named).collect()
    }

    fn search(&self, line: &str, found: &mut Vec<PathBuf>, depth: usize) {
        let mut folder = self.workspace.clone();
        for command in commands(line) {
            let mut words =
                command.iter().skip_while(|word| KEYWORDS.contains(&word.as_str()) || is_assignment(word));
            let Some(program) = words.next() else { continue };
            if program == "cd" {
                folder = words.next().map_or(folder.clone(), |to| self.resolve(to, &folder));
                continue;
            }
            let file = |word: &String| Some(self.resolve(word, &folder)).filter(|path| path.is_file());
            found.extend(file(program).filter(|_| program.contains('/')));
            let name = program.rsplit('/').next().unwrap_or_default();
            if name == "."
                || LAUNCHERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
            {
                for word in words {
                    match file(word) {
                        Some(script) if script.starts_with(&self.workspace) => {
                            found.push(script);
                            break;
                        }
                        None if depth < 3 && word.contains(' ') => self.search(word, found, depth + 1),
                        Some(_) | None => {}
                    }
                }
            }
        }
    }

    fn resolve(&self, word: &str, folder: &Path) -> PathBuf {
        let is_root = |start: &str| {
            let name = start.trim_start_matches(['$', '{']).split([':', '}']).next().unwrap_or_default();
            start.starts_with('$') && ROOTS.contains(&name)
        };
        match word.split_once('/').unwrap_or((word, "")) {
            (start, rest) if is_root(start) => self.workspace.join(rest),
            // What follows a substitution, as in `$(git rev-parse --show-toplevel)/check.sh`.
            ("", rest) if !Path::new(word).exists() => self.workspace.join(rest),
            _ => folder.join(word),
        }
    }
}

/// A program and its arguments as one line that [`commands`] takes apart again.
pub(crate) fn line<'a>(program: &str, args: impl Iterator<Item = &'a str>) -> String {
    let quoted = |word: &str| match word.contains(|c: char| !c.is_alphanumeric() && !"-_./:=@".contains(c)) {
        true => format!(" '{}'", word.replace('\'', r"'\''")),
        false => format!(" {word}"),
    };
    program.to_owned() + &args.map(quoted).collect::<String>()
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

/// The words of each simple command, without quotes and without the files that output goes to.
fn commands(line: &str) -> Vec<Vec<String>> {
    let (mut commands, mut command, mut word) = (Vec::new(), Vec::new(), String::new());
    let (mut quote, mut is_target, mut chars) = (None, false, line.chars().chain(['\n']));
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None, '\'' | '"') => quote = Some(c),
            (None, '\\') => word.extend(chars.next()),
            (None, ' ' | '\t' | '<' | '>' | ';' | '|' | '&' | '(' | ')' | '`' | '\n') => {
                if !word.is_empty() && !std::mem::take(&mut is_target) {
                    command.push(word.clone());
                }
                word.clear();
                is_target |= c == '>';
                if !" \t<>".contains(c) && !is_target {
                    commands.push(std::mem::take(&mut command));
                }
            }
            _ => word.push(c),
        }
    }
    commands.push(command);
    commands
}

fn hash(path: &Path) -> io::Result<String> {
    let mut options = File::options();
    // Some files of /proc look regular and still block.
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
    let (file, mut hasher) = (options.read(true).open(path)?, blake3::Hasher::new());
    hasher.update(&file.metadata()?.len().to_le_bytes()).update_reader(file.take(MAX_HASHED))?;
    Ok(hasher.finalize().to_string())
}
