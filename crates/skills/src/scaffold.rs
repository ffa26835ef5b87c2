//! New folders for a person to look at and install: from a template, or from a model's draft.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pawl_core::text::one_line;
use serde_json::json;

use crate::{
    Error, Kind,
    document::Document,
    skill::{SKILL_FILE, usable_name},
};

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../templates/", $name))
    };
}

/// Makes the folder `path`, whose last part names the skill.
pub fn scaffold(path: &Path, kind: Kind) -> Result<(), Error> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_plain = name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_'));
    if !is_plain || name.len() > 48 || !name.starts_with(char::is_alphanumeric) {
        return Err(Error::new("that is no name; use up to 48 lower-case letters, digits and hyphens"));
    }
    let program = |runs: &str| template!("skill.toml").replace("{{runs}}", runs);
    let (instructions, lua) = (template!("instructions.md").to_owned(), program("script = \"main.lua\""));
    let files = match kind {
        Kind::Instructions => vec![(SKILL_FILE, instructions)],
        Kind::Command => vec![
            ("skill.toml", program("command = 'sh \"$SKILL_DIR/main.sh\"'")),
            ("main.sh", template!("main.sh").into()),
        ],
        Kind::Lua => vec![("skill.toml", lua), ("main.lua", template!("main.lua").into())],
        Kind::Rhai => vec![
            ("skill.toml", program("script = \"main.rhai\"")),
            ("main.rhai", template!("main.rhai").into()),
        ],
        Kind::Wasm => {
            vec![("skill.toml", program("script = \"main.wat\"")), ("main.wat", template!("main.wat").into())]
        }
        Kind::Plugin => vec![
            ("plugin.toml", template!("plugin.toml").into()),
            ("skills/guide/SKILL.md", instructions.replace("{{name}}", "guide")),
            ("commands/explain.md", template!("command.md").into()),
            ("tools/greet/skill.toml", lua.replace("{{name}}", "{{name}}_greet")),
            ("tools/greet/main.lua", template!("main.lua").into()),
        ],
    };
    if path.symlink_metadata().is_ok() {
        return Err(Error::new("it exists already; choose another name"));
    }
    for (inside, text) in files {
        let file = path.join(inside);
        fs::create_dir_all(file.parent().unwrap_or(path))?;
        fs::write(file, text.replace("{{name}}", &name))?;
    }
    Ok(())
}

/// Writes what a model answered as a skill under `drafts`, and gives its name, folder and text. Of the front matter only
/// the name and the description are kept.
pub fn save_draft(
    drafts: &Path,
    answer: &str,
    name: Option<&str>,
) -> Result<(String, PathBuf, String), Error> {
    let start = answer.find("---").unwrap_or(0);
    let (before, text) = answer.split_at(start);
    let text = if before.contains("```") {
        text.rsplit_once("```").map_or(text, |(inside, _)| inside)
    } else {
        text
    };
    let document = Document::parse(&text.replace("\r\n", "\n")).unwrap_or_default();
    let name = name.map(String::from).or_else(|| document.word("name"));
    let (Some(name), Some(description), false) =
        (name, document.text("description"), document.body.is_empty())
    else {
        return Err(Error::new(format!(
            "the model wrote no skill, but: {:?}; try again",
            one_line(answer, 200)
        )));
    };
    let name = usable_name(&name)?.replace(':', "-");
    let text = format!("---\nname: {name}\ndescription: {}\n---\n\n{}\n", json!(description), document.body);
    // An earlier draft may have been edited, or be the source of an installed skill.
    let folders = (1..).map(|number| drafts.join(format!("{name}.{number}")));
    let folder = folders.into_iter().find(|folder| !folder.exists()).unwrap_or_default();
    fs::create_dir_all(&folder)?;
    fs::write(folder.join(SKILL_FILE), &text)?;
    Ok((name, folder, text))
}
