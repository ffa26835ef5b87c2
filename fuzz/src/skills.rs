//! One Markdown file as a skill, a command and a sub-agent.

use std::collections::BTreeMap;

use pawl_core::confinement::Confinement;
use pawl_skills::{Catalog, Invocation, Ledger, Places, Want};

use crate::{Dice, scratch};

const FILES: [&str; 3] = ["work/skills/a/SKILL.md", "work/.claude/commands/b.md", "work/.claude/agents/c.md"];

pub fn check(bytes: &[u8]) {
    let (said, mut dice) = (read(bytes), Dice::of(bytes));
    if let Some(saved) = str::from_utf8(bytes).ok().and_then(|text| scratch::saved_otherwise(text, &mut dice))
        && dice.below(4) == 0
    {
        assert_eq!(read(&saved), said, "the encoding made a difference");
    }
}

/// All that was made of the file.
fn read(bytes: &[u8]) -> String {
    let files = FILES.map(|name| scratch::write(name, bytes).display().to_string());
    let (workspace, env) = (scratch::path("work"), BTreeMap::new());
    let confinement = Confinement { pawl_home: scratch::path("home"), ..Confinement::default() };
    let places = Places { workspace: &workspace, trusted: false, confinement: &confinement, env: &env };
    let catalog = Catalog::gather(&places, Default::default());
    let (agents, notices) = places.subagents(&Ledger::default());

    assert_eq!(
        catalog.skills.len() + catalog.commands.len() + catalog.notices.len(),
        2,
        "skipped in silence"
    );
    for notice in catalog.notices.iter().chain(&notices) {
        assert!(files.iter().any(|file| notice.contains(file)) && notice.len() < 1000, "{notice}");
    }
    let skills = || catalog.skills.values().chain(catalog.commands.values());
    let named = skills().map(|skill| (&skill.name, &skill.description));
    for (name, description) in named.chain(agents.iter().map(|agent| (&agent.name, &agent.description))) {
        assert!(!name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c == '/'), "{name:?}");
        assert!(
            !description.contains(['\n', '\r']) && description.chars().count() <= 1025,
            "{description:?}"
        );
    }
    for (name, skill) in catalog.for_user() {
        assert_eq!(catalog.invoked(name).unwrap().map(|found| &found.folder), Some(&skill.folder));
    }
    assert!(catalog.listing(None, true).is_none_or(|listing| listing.chars().count() <= 8000));

    for skill in skills().take(1) {
        let invocation = Invocation { arguments: "one '!`two`' three", workspace: &workspace, session: "s" };
        let expanded = skill.expand(&invocation);
        assert!(expanded.text.contains("one") && expanded.text.contains("two"), "an argument is lost");
        let runs_argument = expanded.wants.contains(&Want::Command("two".into()));
        assert!(!runs_argument || pawl_core::text::decode(bytes).contains("two"));
        assert!(expanded.wants.len() <= 16);
    }
    format!("{:?} {agents:?} {:?} {notices:?}", Vec::from_iter(skills()), catalog.notices)
}
