//! Claude Code's sub-agent files, with pawl's names for their tools.

use std::path::{Path, PathBuf};

use pawl_core::text::one_line;

use crate::{
    Error,
    document::Document,
    skill::{Origin, usable_name},
};

/// Claude Code's tools, and what stands for each here.
const TOOLS: &[(&str, &[&str])] = &[
    ("Read", &["read"]),
    ("NotebookRead", &["read"]),
    ("Write", &["write"]),
    ("Edit", &["edit"]),
    ("MultiEdit", &["edit"]),
    ("NotebookEdit", &["edit"]),
    ("Bash", &["shell", "job_list", "job_read", "job_kill"]),
    ("Glob", &["glob"]),
    ("LS", &["glob"]),
    ("Grep", &["grep"]),
    ("WebFetch", &["web_fetch"]),
    ("WebSearch", &["web_search"]),
    ("Skill", &["skill"]),
    ("AskUserQuestion", &["ask_user"]),
    ("Agent", &["spawn_agent"]),
    ("Task", &["spawn_agent"]),
];

#[derive(Debug)]
pub struct Subagent {
    pub name: String,
    pub description: String,
    pub instructions: String,
    /// An alias such as `sonnet`, or an id. `None` inherits.
    pub model: Option<String>,
    /// `None` for all. A name may be of a tool that does not exist.
    pub tools: Option<Vec<String>>,
    pub disallowed: Vec<String>,
    /// The tools that it has only for some arguments, such as `Bash(git *)`. They are not in `tools`.
    pub partial: Vec<String>,
    pub origin: Origin,
    pub file: PathBuf,
}

impl Subagent {
    /// `None` for a file without a name or a description, such as a README.
    pub(crate) fn read(file: &Path, origin: Origin) -> Result<Option<Self>, Error> {
        let document = Document::read(file)?;
        let (name, description) = (document.word("name"), document.text("description"));
        if name.is_none() && description.is_none() {
            return Ok(None);
        }
        let name = name.unwrap_or_else(|| file.file_stem().unwrap_or_default().to_string_lossy().into());
        if name.contains(':') {
            return Err(Error::new("its name has a colon, which marks a plugin's agents; remove it"));
        }
        let listed = document.list("tools").filter(|tools| !tools.iter().any(|tool| tool == "*"));
        let partial = listed.iter().flatten().filter(|tool| tool.contains('(')).cloned().collect();
        let mut tools = listed.map(|tools| own_names(tools.iter().filter(|tool| !tool.contains('('))));
        let mut instructions = document.body.clone();
        if let Some(skills) = document.list("skills").filter(|skills| !skills.is_empty()) {
            instructions += &format!("\n\nLoad these skills first: {}.", skills.join(", "));
            tools.iter_mut().for_each(|tools| tools.push("skill".into()));
        }
        Ok(Some(Self {
            name: usable_name(&name)?,
            description: one_line(&description.unwrap_or_default(), 1024),
            instructions,
            model: document.word("model").filter(|model| !model.eq_ignore_ascii_case("inherit")),
            tools,
            disallowed: own_names(document.list("disallowedTools").unwrap_or_default().iter()),
            partial,
            origin,
            file: file.into(),
        }))
    }
}

fn own_names<'a>(tools: impl Iterator<Item = &'a String>) -> Vec<String> {
    let own = |tool: &str| match TOOLS.iter().find(|(claude, _)| claude.eq_ignore_ascii_case(tool)) {
        Some((_, own)) => own.iter().map(|name| (*name).into()).collect(),
        None if tool.strip_prefix("mcp__").is_some_and(|rest| !rest.contains("__") && rest != "*") => {
            vec![format!("{tool}__*")]
        }
        None => vec![tool.to_owned()],
    };
    tools.flat_map(|tool| own(tool.split('(').next().unwrap_or_default())).collect()
}
