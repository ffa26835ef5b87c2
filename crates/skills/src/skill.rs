//! A skill of instructions, or a command file, which is one that only a person invokes.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use pawl_core::text::one_line;

use crate::{
    Error,
    document::{Document, read_text},
    gates,
};

pub const SKILL_FILE: &str = "SKILL.md";
const MAX_NAME: usize = 128;
const MAX_DESCRIPTION: usize = 1024;

/// Whose words a file holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    User,
    Project,
    /// Part of the skill or plugin that was installed under this name.
    Installed(String),
}

#[derive(Clone, Debug)]
pub struct Skill {
    pub name: String,
    /// One line.
    pub description: String,
    pub version: String,
    pub argument_hint: String,
    /// What its other files are relative to.
    pub folder: PathBuf,
    pub origin: Origin,
    pub for_model: bool,
    pub for_user: bool,
    /// What it needs and this machine lacks.
    pub unmet: Option<String>,
    pub(crate) plugin_root: Option<PathBuf>,
    /// The names of its arguments.
    pub(crate) arguments: Vec<String>,
    pub(crate) body: String,
}

impl Skill {
    /// Reads the `SKILL.md` at `file`.
    pub(crate) fn read(file: &Path, origin: Origin, env: &BTreeMap<String, String>) -> Result<Self, Error> {
        let document = Document::read(file)?;
        let folder = file.parent().unwrap_or(file);
        let name = document.word("name").filter(|name| !name.is_empty()).unwrap_or_else(|| {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            name.split('@').next().unwrap_or_default().into()
        });
        let metadata = document.value("metadata").unwrap_or_default();
        let version =
            document.word("version").or(metadata["version"].as_str().map(Into::into)).unwrap_or_default();
        let unmet = gates::unmet(&metadata, env);
        let skill = Self::new(&name, document, folder, origin)?;
        Ok(Self { version, unmet, for_model: skill.for_model && allows_implicit_use(folder), ..skill })
    }

    pub(crate) fn read_command(file: &Path, name: &str, origin: Origin) -> Result<Self, Error> {
        let skill = Self::new(name, Document::read(file)?, file.parent().unwrap_or(file), origin)?;
        Ok(Self { for_model: false, ..skill })
    }

    /// What goes in front of its body.
    pub fn heading(&self) -> String {
        format!("[The skill `{}`. Its files are in {}]", self.name, self.folder.display())
    }

    fn new(name: &str, document: Document, folder: &Path, origin: Origin) -> Result<Self, Error> {
        let description = document.text("description").or_else(|| document.first_paragraph());
        let description = description.ok_or(Error::new("it is empty; add a description and instructions"))?;
        let description = [description, document.text("when_to_use").unwrap_or_default()].join(" ");
        Ok(Self {
            name: usable_name(name)?,
            description: one_line(&description.replace(char::is_control, " "), MAX_DESCRIPTION),
            argument_hint: document.text("argument-hint").unwrap_or_default(),
            folder: folder.into(),
            origin,
            for_model: document.flag("disable-model-invocation")? != Some(true),
            for_user: document.flag("user-invocable")? != Some(false),
            version: String::new(),
            unmet: None,
            plugin_root: None,
            arguments: document.list("arguments").unwrap_or_default(),
            body: document.body,
        })
    }
}

/// One word that can follow a slash: `PDF Tools` is `pdf-tools`.
pub(crate) fn usable_name(name: &str) -> Result<String, Error> {
    let words = name.split(|c: char| !c.is_alphanumeric() && !"-_.:".contains(c));
    let usable = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-").to_lowercase();
    if usable.starts_with(char::is_alphanumeric) && usable.len() <= MAX_NAME {
        return Ok(usable);
    }
    Err(Error::new(format!(
        "{:?} is no name; use up to {MAX_NAME} letters, digits and hyphens",
        one_line(name, 60)
    )))
}

/// Codex keeps this flag in a file of its own.
fn allows_implicit_use(folder: &Path) -> bool {
    let Ok(text) = read_text(&folder.join("agents/openai.yaml")) else { return true };
    let document = Document::parse(&format!("---\n{}\n---", text.trim_start_matches("---")));
    let policy = document.ok().and_then(|document| document.value("policy")).unwrap_or_default();
    !policy["allow_implicit_invocation"].as_str().is_some_and(|flag| flag.eq_ignore_ascii_case("false"))
}
