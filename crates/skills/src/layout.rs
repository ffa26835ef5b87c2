//! What a folder that is, or is to be, installed holds: one skill, or the parts of a plugin.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Error,
    document::read_text,
    scan::{self, PROGRAM_FILE},
};

const OWN_MANIFEST: &str = "plugin.toml";
const CLAUDE_MANIFEST: &str = ".claude-plugin/plugin.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Instructions,
    Command,
    Lua,
    Rhai,
    Wasm,
    Plugin,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::Instructions, Self::Command, Self::Lua, Self::Rhai, Self::Wasm, Self::Plugin];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Instructions => "instructions",
            Self::Command => "command",
            Self::Lua => "lua",
            Self::Rhai => "rhai",
            Self::Wasm => "wasm",
            Self::Plugin => "plugin",
        }
    }
}

#[derive(Default)]
pub(crate) struct Layout {
    /// `None` for a single skill.
    pub plugin: Option<Manifest>,
    /// Each `SKILL.md`.
    pub skills: Vec<PathBuf>,
    /// Each folder with a `skill.toml`.
    pub programs: Vec<PathBuf>,
    pub commands: Vec<PathBuf>,
    pub agents: Vec<PathBuf>,
}

pub(crate) struct Manifest {
    pub name: String,
    pub version: String,
    pub description: String,
    /// Its keys that name parts which pawl does not load from there.
    pub ignored: Vec<&'static str>,
}

impl Layout {
    pub fn of(folder: &Path) -> Result<Self, Error> {
        let Some(fields) = manifest(folder)? else {
            return Ok(Self {
                skills: Vec::from_iter(scan::skill_file(folder)),
                programs: Vec::from_iter(folder.join(PROGRAM_FILE).exists().then(|| folder.into())),
                ..Self::default()
            });
        };
        let text = |key: &str| match &fields[key] {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            other => other.to_string(),
        };
        // A manifest's own paths add to the usual folder.
        let find = |part: &str, search: &dyn Fn(&Path) -> scan::Found| {
            let given = fields[part].as_array().map_or(std::slice::from_ref(&fields[part]), Vec::as_slice);
            let mut files = Vec::new();
            for path in given.iter().filter_map(Value::as_str).chain([part]).map(Path::new) {
                if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
                    return Err(Error::new(format!(
                        "`{part}` names {path:?}, outside the plugin; move that inside"
                    )));
                }
                let path: PathBuf = folder.join(path).components().collect();
                files.extend(if path.is_file() { vec![path] } else { search(&path).files });
            }
            files.sort();
            files.dedup();
            Ok(files)
        };
        let ignored =
            ["lspServers", "outputStyles"].into_iter().filter(|key| !fields[key].is_null()).collect();
        let markdown = |root: &Path| scan::with_ending(root, "md");
        let found = find("skills", &scan::skills)?.into_iter().chain(find("tools", &scan::skills)?);
        let (programs, skills): (Vec<_>, _) = found.partition(|file| file.ends_with(PROGRAM_FILE));
        Ok(Self {
            plugin: Some(Manifest {
                name: text("name"),
                version: text("version"),
                description: text("description"),
                ignored,
            }),
            skills,
            programs: programs.iter().filter_map(|file| Some(file.parent()?.into())).collect(),
            commands: find("commands", &markdown)?,
            agents: find("agents", &markdown)?,
        })
    }
}

/// The workflow files of the plugin in `folder`.
pub fn workflows(folder: &Path) -> Vec<PathBuf> {
    scan::with_ending(&folder.join("workflows"), "toml").files
}

fn manifest(folder: &Path) -> Result<Option<Value>, Error> {
    let Some(name) = [OWN_MANIFEST, CLAUDE_MANIFEST].into_iter().find(|name| folder.join(name).exists())
    else {
        return Ok(None);
    };
    let unfit = |why: &dyn std::fmt::Display| Error::new(format!("its {name} can't be read: {why}"));
    let text = read_text(&folder.join(name)).map_err(|error| unfit(&error))?;
    if name == CLAUDE_MANIFEST {
        return serde_json::from_str(&text).map_err(|error| unfit(&error));
    }
    let document = toml_edit::Document::parse(text).map_err(|error| unfit(&error.to_string().trim_end()))?;
    let field = |key: &'static str| {
        let value = document.get(key)?.as_value()?;
        Some((key, value.as_str().map_or_else(|| value.clone().decorated("", "").to_string(), Into::into)))
    };
    Ok(Some(["name", "version", "description"].into_iter().filter_map(field).collect()))
}
