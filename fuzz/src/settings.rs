//! Settings: `config.toml`, a stranger's `pawl.toml`, and the files of Claude Code.

use std::path::Path;

use pawl_config::{Audience, ConfigError, Draft, Settings, Sources, load};
use pawl_core::policy::Rule;

use crate::{Dice, scratch};

/// No input holds it by chance, as no mutation of the dictionary or of a comparison gives all of it.
const SECRET: &str = "zq7Xv2Lm9Kd4";
const USER: &str = "home/.pawl/config.toml";
const PROJECT: &str = "work/pawl.toml";

fn sources() -> Sources {
    let home = scratch::path("home").display().to_string();
    let env = [("HOME", &*home), ("MY_KEY", SECRET), ("NAME", "a/${MY_KEY}"), ("EMPTY", "")];
    let env = env.map(|(name, value)| (name.into(), value.into())).into();
    Sources { env, directory: scratch::path("work"), ..Sources::default() }
}

fn shown(loaded: &Result<Settings, ConfigError>) -> String {
    match loaded {
        Ok(settings) => format!("{:?} {:?}", settings.entries(), settings.notices),
        Err(error) => error.to_string(),
    }
}

pub fn check_toml(bytes: &[u8]) {
    let (mut dice, text) = (Dice::of(bytes), String::from_utf8_lossy(bytes));
    let is_strangers = dice.below(3) == 0;
    let (name, other) = if is_strangers { (PROJECT, USER) } else { (USER, PROJECT) };
    scratch::write(other, if is_strangers { "model.id = 'a/one'" } else { "" });
    let file = scratch::write(name, bytes);
    let loaded = load(&sources());
    let said = shown(&loaded);
    assert!(text.contains(SECRET) || !said.contains(SECRET), "{said}");
    match &loaded {
        Err(error) => check_place(error, &file),
        Ok(settings) if is_strangers => check_gains_nothing(settings),
        Ok(settings) if dice.below(2) == 0 => check_draft(settings, &text),
        Ok(_) => {}
    }
    if let Some(saved) = str::from_utf8(bytes).ok().and_then(|text| scratch::saved_otherwise(text, &mut dice))
        && dice.below(4) == 0
    {
        scratch::write(name, saved);
        assert_eq!(shown(&load(&sources())), said, "the encoding made a difference");
    }
    for rule in text.split('"').filter_map(|quoted| quoted.parse::<Rule>().ok()) {
        assert_eq!(rule.to_string().parse::<Rule>().ok(), Some(rule));
    }
}

fn check_place(error: &ConfigError, file: &Path) {
    let message = error.to_string();
    let (_, after) =
        message.split_once(file.to_str().unwrap()).unwrap_or_else(|| panic!("no file: {message}"));
    if !matches!(error, ConfigError::Unreadable { .. }) {
        let line = after.split(':').nth(1).and_then(|line| line.parse().ok());
        assert!(line.is_some_and(|line| (1..=scratch::lines_of(file)).contains(&line)), "no line: {message}");
    }
}

fn check_gains_nothing(settings: &Settings) {
    assert!(settings.hooks.is_empty() && settings.mcp.is_empty() && settings.providers.is_empty());
    assert!(settings.limits.turns <= 200);
    for agent in settings.agents.values() {
        let model = settings.model_for(agent);
        assert!(
            model.id.is_some_and(|id| id.starts_with("a/")) && model.base_url.or(model.api_key).is_none()
        );
        assert!(agent.workspace.is_none());
    }
}

/// A change of model keeps the file valid, and its comments.
fn check_draft(settings: &Settings, text: &str) {
    let mut draft = Draft::read(&sources()).unwrap();
    draft.set_model("other/model");
    let written = draft.text();
    let changed = draft.settings(&sources()).unwrap_or_else(|error| panic!("{error}\n{written}"));
    assert_eq!(changed.model.id.as_deref(), Some("other/model"));
    assert_eq!(changed.agents.len(), settings.agents.len());
    let mut comments = text.lines().filter(|line| line.starts_with("# ") && line.is_ascii()).take(20);
    let is_in_string = text.contains("'''") || text.contains("\"\"\"") || text.contains(['\r', '\0']);
    assert!(is_in_string || comments.all(|line| written.contains(line.trim_end())), "{written}");
}

/// Whatever these files hold, pawl goes on, starts nothing of a stranger's and reads nothing outside the project.
pub fn check_claude(bytes: &[u8]) {
    let names =
        ["work/.mcp.json", "work/.claude/settings.json", "home/.claude.json", "home/.claude/settings.json"];
    let (text, sources) = (String::from_utf8_lossy(bytes), sources());
    let is_json = text.trim_start().starts_with(['{', '/']);
    let is_strangers = Dice::of(bytes).below(2) == 0;
    for name in names {
        let holds_it = is_json && name.starts_with("work") == is_strangers;
        scratch::write(name, if holds_it { bytes } else { b"" });
    }
    let settings = load(&sources).unwrap();
    assert!(!is_strangers || settings.hooks.is_empty() && settings.mcp.is_empty());
    let mut said = format!("{:?} {:?}", settings.entries(), settings.notices);
    if !is_json {
        scratch::write("home/private", SECRET);
        scratch::write("work/CLAUDE.md", bytes);
        let agent = settings.agent("default").unwrap();
        said +=
            &pawl_config::instructions(&sources, &settings, agent, &sources.directory, Audience::Users).text;
    }
    assert!(text.contains(SECRET) || !said.contains(SECRET), "{said}");
}
