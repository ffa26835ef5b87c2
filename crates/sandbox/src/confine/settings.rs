//! Copies of the user's settings for git and package managers, with only what holds no secret.
//!
//! Invariant: keys are taken from an allow list, and the copies are written from inside the sandbox,
//! since commands may have left links where they go.

use std::path::{Path, PathBuf};

use pawl_paths::follow;
use toml_edit::{DocumentMut, Item, value};

use pawl_core::git::{MAX_INCLUDES, Setting};

use super::{
    Variables, git,
    view::{Access, View, children, is_within},
};

const GIT: &str = "user.name user.email author.name author.email committer.name committer.email \
    init.defaultbranch core.autocrlf core.eol pull.rebase pull.ff merge.conflictstyle safe.directory";

const PIP: [&str; 4] = ["index-url", "extra-index-url", "trusted-host", "timeout"];

/// Contents by their paths under the private folder.
#[derive(Default)]
pub struct Settings(Vec<(PathBuf, String)>);

impl Settings {
    pub fn gather(view: &View, variables: &Variables) -> Self {
        let mut settings = Self::default();
        let Some(home) = &view.home else { return settings };
        let place = |name, usual| variables.path(name, usual);
        let read = |path: PathBuf| view.read_trusted(&path).unwrap_or_default();
        let config = place("XDG_CONFIG_HOME", home.join(".config"));

        settings.add("config/git/ignore", read(config.join("git/ignore")));
        let git = git::users(home, variables).map(|file| settings.git(&file, view, home, &mut 0)).concat();
        settings.add("config/git/config", git);
        settings.add("config/npmrc", npm(&read(place("NPM_CONFIG_USERCONFIG", home.join(".npmrc")))));
        let files = [place("PIP_CONFIG_FILE", config.join("pip/pip.conf")), home.join(".pip/pip.conf")];
        settings.add(
            "config/pip.conf",
            pip(&files.map(read).into_iter().find(|text| !text.is_empty()).unwrap_or_default()),
        );
        settings.add(
            "cargo/config.toml",
            cargo(&read(place("CARGO_HOME", home.join(".cargo")).join("config.toml"))),
        );
        // Packages that the user installed for themselves stay importable.
        for packages in children(&home.join(".local/lib")).map(|version| version.join("site-packages")) {
            if let Some(place) = packages.strip_prefix(home.join(".local")).ok().filter(|_| packages.is_dir())
            {
                settings.add(
                    Path::new("python").join(place).join("user.pth"),
                    format!("{}\n", packages.display()),
                );
            }
        }
        settings
    }

    fn add(&mut self, place: impl Into<PathBuf>, content: String) {
        let place = place.into();
        self.0.retain(|(other, _)| *other != place);
        self.0.push((place, content));
    }

    /// Included files are copied too, so that git itself decides which identity applies.
    fn git(&mut self, file: &Path, view: &View, home: &Path, includes: &mut usize) -> String {
        let mut kept = String::new();
        // A command may have written these settings, and must not get a copy of what it can't read.
        let is_suspect = is_within(&follow(file).end, &view.changeable);
        let may_copy = |path: &Path| !is_suspect || view.access(&follow(path).end) != Access::Hidden;
        for setting in pawl_core::git::settings(&view.read_trusted(file).unwrap_or_default()) {
            let Setting { name, header, line } = &setting;
            let named = file.with_file_name("").join(setting.path(Some(home)));
            if setting.is_include() && *includes < MAX_INCLUDES && !holds_login(header) && may_copy(&named) {
                *includes += 1;
                let content = self.git(&named, view, home, includes);
                let name = format!("include-{}", &blake3::hash(content.as_bytes()).to_hex()[..16]);
                kept += &format!("{header}\npath = {name}\n");
                self.add(format!("config/git/{name}"), content);
            } else if name == "core.excludesfile" && may_copy(&named) {
                self.add("config/git/ignore", view.read_trusted(&named).unwrap_or_default());
            } else if GIT.split(' ').any(|listed| listed == name) && !line.ends_with('\\') {
                kept += &format!("{header}\n{line}\n");
            }
        }
        kept
    }

    /// A command that writes the copies.
    #[cfg(not(target_os = "linux"))]
    pub fn as_script(&self, private: &Path) -> String {
        use pawl_core::text::single_quoted as quoted;
        let write = |(place, content): &(PathBuf, String)| {
            let (path, content) = (quoted(&private.join(place).to_string_lossy()), quoted(content));
            format!(
                "f={path}; mkdir -p \"${{f%/*}}\" && printf %s {content} > \"$f.$$\" && mv \"$f.$$\" \"$f\"\n"
            )
        };
        self.0.iter().map(write).collect()
    }

    /// A command can make this fail, which only costs later commands their settings.
    #[cfg(target_os = "linux")]
    pub fn write(&self, private: &Path) {
        use std::fs;

        let write = |path: &Path, content: &str| {
            fs::create_dir_all(path.with_file_name(""))?;
            // Another session's commands may be reading it.
            let draft = path.with_extension(format!("{:x}", crate::random()));
            fs::write(&draft, content).and_then(|()| fs::rename(&draft, path))
        };
        for (place, content) in &self.0 {
            let path = private.join(place);
            if super::view::read_text(&path).unwrap_or_default() != *content {
                write(&path, content).ok();
            }
        }
    }
}

fn npm(text: &str) -> String {
    let kept = |line: &&str| {
        let key = line.split('=').next().unwrap_or_default().trim();
        let mirror = key == "registry" || (key.starts_with('@') && key.ends_with(":registry"));
        (mirror || ["ignore-scripts", "save-exact", "legacy-peer-deps"].contains(&key)) && !holds_login(line)
    };
    text.lines().filter(kept).map(|line| format!("{line}\n")).collect()
}

fn pip(text: &str) -> String {
    let mut entries: Vec<String> = Vec::new();
    for line in text.lines() {
        match entries.last_mut().filter(|_| line.starts_with([' ', '\t'])) {
            Some(entry) => *entry += line,
            None => entries.push(line.into()),
        }
    }
    let kept = |entry: &String| {
        let key = entry.split(['=', ':']).next().unwrap_or_default().trim().replace('_', "-");
        (entry.starts_with('[') || PIP.contains(&key.as_str())) && !holds_login(entry)
    };
    entries.into_iter().filter(kept).map(|entry| entry + "\n").collect()
}

fn cargo(text: &str) -> String {
    let (given, mut kept) = (text.parse::<DocumentMut>().unwrap_or_default(), DocumentMut::new());
    for (table, key) in [("source", "registry"), ("source", "replace-with"), ("registries", "index")] {
        for (name, entry) in
            given.get(table).and_then(Item::as_table_like).into_iter().flat_map(|table| table.iter())
        {
            if let Some(text) = entry.get(key).and_then(Item::as_str).filter(|text| !holds_login(text)) {
                kept[table][name][key] = value(text);
            }
        }
    }
    kept.to_string()
}

/// Cargo's settings in the folders above the workspace, unless they may hold a secret. Cargo gives up
/// where it sees one that it can't read.
#[cfg(target_os = "linux")]
pub fn cargo_above(view: &View) -> impl Iterator<Item = PathBuf> {
    let is_plain = |text: String| {
        let sets_variables = text.parse::<DocumentMut>().map_or(true, |given| given.contains_key("env"));
        !sets_variables && !text.contains("token") && !holds_login(&text)
    };
    let above = view.workspace.ancestors().skip(1);
    let files =
        above.flat_map(|folder| [".cargo/config.toml", ".cargo/config"].map(|name| folder.join(name)));
    let files = files.filter(|file| !is_within(file, &view.changeable));
    files.filter(move |file| view.read_trusted(file).is_some_and(is_plain)).map(|file| follow(&file).end)
}

/// Whether a URL in the text has a user, a query or a variable, any of which may be a secret.
pub fn holds_login(text: &str) -> bool {
    text.split_once("://").is_some_and(|(_, rest)| rest.contains(['@', '?'])) || text.contains("${")
}
