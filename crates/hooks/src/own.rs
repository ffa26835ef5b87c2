//! Which of pawl's own hooks are due, and what they are told.

use std::path::Path;

use pawl_core::{
    extension::Hook,
    hook::{Occasion, Setting},
    policy::matches_name,
};
use regex::RegexBuilder;
use serde_json::{Value, json};

use crate::{claude, paths};

/// `None` if the hook is not for this occasion.
pub fn input(
    hook: &Hook,
    setting: Setting<'_>,
    occasion: Occasion<'_>,
    home: Option<&Path>,
) -> Option<Value> {
    let Setting { session, run, agent, workspace, planning } = setting;
    let mut input = json!({
        "event": hook.on.as_str(), "session": session, "run": run, "agent": agent, "workspace": workspace, "plan": planning,
    });
    if let Some(call) = occasion.call() {
        if !matches(&hook.matcher, call.tool) {
            return None;
        }
        (input["id"], input["tool"], input["arguments"]) =
            (call.id.into(), call.tool.into(), call.arguments.clone());
        if let Some(path) = call.arguments["path"].as_str() {
            input["path"] = paths::real(path, workspace, home).to_string_lossy().into();
        }
    }
    match occasion {
        Occasion::Start(beginning) => input["source"] = claude::source(beginning).into(),
        Occasion::Message { text } => input["text"] = text.into(),
        Occasion::BeforeTool(_) => {}
        Occasion::Asking(_) => return None,
        Occasion::AfterTool { output, is_error, .. } => {
            (input["output"], input["is_error"]) = (output.into(), is_error.into())
        }
        Occasion::Compact { asked } => input["asked"] = asked.into(),
        Occasion::Finish { text, again } => (input["text"], input["again"]) = (text.into(), again.into()),
        Occasion::Error(outcome) => {
            (input["status"], input["error"]) = (json!(outcome.status), json!(outcome.error))
        }
    }
    Some(input)
}

/// People write names, lists, wildcards and regular expressions here, and a guard that matches nothing fails silently.
pub fn matches(matcher: &str, tool: &str) -> bool {
    let names = claude::names(tool);
    let listed = |pattern: &str| names.iter().any(|name| matches_name(pattern.trim(), name));
    let whole = || RegexBuilder::new(&format!("^(?:{matcher})$")).case_insensitive(true).build();
    matcher.trim().is_empty()
        || matcher.split(['|', ',']).any(listed)
        || is_regex(matcher) && whole().map_or(true, |regex| names.iter().any(|name| regex.is_match(name)))
}

pub fn is_regex(matcher: &str) -> bool {
    matcher.contains(['.', '(', '[', '^', '$', '\\', '+', '?'])
}
