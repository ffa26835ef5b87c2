//! Presents a run as Claude Code would, so that hooks written for it work unchanged.

use std::path::Path;

use pawl_core::{
    extension::{Hook, HookDialect},
    hook::{Beginning, Occasion, Setting, Use},
    policy::{Rule, Subject},
};
use regex::Regex;
use serde_json::{Map, Value, json};

use crate::paths;

type Fields = &'static [(&'static str, &'static str)];

/// pawl's name and Claude Code's, of each tool and of its arguments.
const TOOLS: &[(&str, &str, Fields)] = &[
    ("shell", "Bash", &[("background", "run_in_background"), ("unsandboxed", "dangerouslyDisableSandbox")]),
    ("read", "Read", &[("path", "file_path")]),
    ("read_file", "Read", &[("path", "file_path")]),
    ("write", "Write", &[("path", "file_path")]),
    (
        "edit",
        "Edit",
        &[("path", "file_path"), ("old", "old_string"), ("new", "new_string"), ("all", "replace_all")],
    ),
    ("grep", "Grep", &[]),
    ("glob", "Glob", &[]),
    ("web_fetch", "WebFetch", &[]),
    ("http_get", "WebFetch", &[]),
    ("http_post", "WebFetch", &[]),
    ("web_search", "WebSearch", &[]),
    ("ask_user", "AskUserQuestion", &[]),
    ("spawn_agent", "Task", &[("task", "prompt"), ("agent", "subagent_type")]),
    ("skill", "Skill", &[("name", "skill")]),
];

pub fn tool_name(tool: &str) -> &str {
    TOOLS.iter().find(|(own, ..)| *own == tool).map_or(tool, |(_, theirs, _)| theirs)
}

/// A script's host function goes by the name of the tool that does the same too.
pub fn names(tool: &str) -> [&str; 3] {
    let theirs = tool_name(tool);
    [tool, theirs, TOOLS.iter().find(|(_, name, _)| *name == theirs).map_or(tool, |(own, ..)| own)]
}

/// The tools and host functions that have a name in Claude Code.
pub fn translated<'a>() -> impl Iterator<Item = &'a str> {
    TOOLS.iter().map(|(own, ..)| *own)
}

fn fields(tool: &str) -> Option<Fields> {
    TOOLS.iter().find(|(own, ..)| *own == tool).map(|(.., fields)| *fields)
}

pub fn source(beginning: Beginning) -> &'static str {
    match beginning {
        Beginning::NewSession => "startup",
        Beginning::OldSession => "resume",
        Beginning::Compacted => "compact",
    }
}

pub fn is_detached(hook: &Hook) -> bool {
    matches!(hook.dialect, HookDialect::Claude { detached: true, .. })
}

pub fn is_farewell(hook: &Hook) -> bool {
    matches!(&hook.dialect, HookDialect::Claude { event, .. } if event == "SessionEnd")
}

pub fn farewell(hook: &Hook, setting: Setting<'_>) -> Option<Value> {
    (is_farewell(hook) && matches(&hook.matcher, "other"))
        .then(|| with_common("SessionEnd", setting, json!({ "reason": "other" })))
}

/// `None` if the hook is not Claude Code's, or not for this occasion.
pub fn input(
    hook: &Hook,
    setting: Setting<'_>,
    occasion: Occasion<'_>,
    home: Option<&Path>,
) -> Option<Value> {
    let HookDialect::Claude { event, only_if, .. } = &hook.dialect else { return None };
    let about = |call: Use<'_>| json!({ "tool_name": tool_name(call.tool), "tool_input": present(call, setting.workspace, home), "tool_use_id": call.id });
    let (matched, input) = match (event.as_str(), occasion) {
        ("SessionStart", Occasion::Start(beginning)) => {
            (Some(source(beginning)), json!({ "source": source(beginning) }))
        }
        ("UserPromptSubmit", Occasion::Message { text }) => (None, json!({ "prompt": text })),
        ("PreToolUse", Occasion::BeforeTool(call)) | ("PermissionRequest", Occasion::Asking(call)) => {
            (Some(tool_name(call.tool)), about(call))
        }
        ("Notification", Occasion::Asking(call)) => {
            let message = format!("pawl needs your permission to use {}", tool_name(call.tool));
            (
                Some("permission_prompt"),
                json!({ "message": message, "notification_type": "permission_prompt" }),
            )
        }
        ("PostToolUse", Occasion::AfterTool { call, output, is_error: false }) => {
            let mut input = about(call);
            input["tool_response"] = match call.tool {
                "shell" => json!({ "stdout": output, "stderr": "", "interrupted": false }),
                "write" | "edit" => json!({ "filePath": input["tool_input"]["file_path"], "success": true }),
                _ => output.into(),
            };
            (Some(tool_name(call.tool)), input)
        }
        ("PostToolUseFailure", Occasion::AfterTool { call, output, is_error: true }) => {
            let mut input = about(call);
            input["error"] = output.into();
            (Some(tool_name(call.tool)), input)
        }
        ("PreCompact", Occasion::Compact { asked }) => {
            let trigger = if asked { "manual" } else { "auto" };
            (Some(trigger), json!({ "trigger": trigger, "custom_instructions": "" }))
        }
        ("Stop", Occasion::Finish { text, again }) => {
            (None, json!({ "stop_hook_active": again, "last_assistant_message": text }))
        }
        ("StopFailure", Occasion::Error(outcome)) => {
            let error = outcome.error.as_ref()?;
            (
                None,
                json!({ "error": error.kind, "error_details": error.message, "last_assistant_message": outcome.text }),
            )
        }
        _ => return None,
    };
    let applies =
        |rule: &String| occasion.call().is_some_and(|call| is_ruled(rule, call, setting.workspace, home));
    (matched.is_none_or(|value| matches(&hook.matcher, value)) && only_if.as_ref().is_none_or(applies))
        .then(|| with_common(event, setting, input))
}

fn with_common(event: &str, setting: Setting<'_>, mut input: Value) -> Value {
    input["session_id"] = json!(setting.session);
    // The conversation is in the journal. Scripts that open this find it empty.
    input["transcript_path"] = "/dev/null".into();
    input["cwd"] = json!(setting.workspace);
    input["permission_mode"] = if setting.planning { "plan" } else { "default" }.into();
    input["hook_event_name"] = event.into();
    input
}

/// A pattern that pawl can't read matches, so that the hook is not silently lost.
pub fn matches(matcher: &str, value: &str) -> bool {
    match matcher.trim() {
        "" | "*" => true,
        names if names.chars().all(|c| c.is_ascii_alphanumeric() || "_- ,|".contains(c)) => {
            names.split(['|', ',']).any(|name| name.trim() == value)
        }
        pattern => Regex::new(pattern).map_or(true, |regex| regex.is_match(value)),
    }
}

/// Whether a permission rule such as `Bash(git *)` bears on the call. In doubt it does.
fn is_ruled(rule: &str, call: Use<'_>, workspace: &Path, home: Option<&Path>) -> bool {
    let Ok(rule) = rule.replace(":*)", "*)").replace("(domain:", "(").replace("(./", "(").parse::<Rule>()
    else {
        return true;
    };
    if !(rule.names(tool_name(call.tool)) || call.tool == "write" && rule.names("Edit")) {
        return false;
    }
    let text = |key: &str| call.arguments[key].as_str();
    let subjects = match (text("command"), text("path")) {
        (Some(line), _) => match pawl_bash::analyse(line, workspace, home) {
            Ok(commands) => commands.into_iter().map(|command| Subject::Text(command.subject)).collect(),
            Err(_) => return true,
        },
        (None, Some(path)) => {
            let names = [paths::real(path, workspace, home), workspace.join(path).components().collect()];
            names.iter().flat_map(|name| paths::spellings(name, workspace, home)).map(Subject::text).collect()
        }
        (None, None) => Vec::new(),
    };
    subjects.is_empty() || subjects.iter().any(|subject| rule.touches(subject))
}

fn present(call: Use<'_>, workspace: &Path, home: Option<&Path>) -> Value {
    let (Some(fields), Some(arguments)) = (fields(call.tool), call.arguments.as_object()) else {
        return call.arguments.clone();
    };
    let renamed = arguments.iter().map(|(name, value)| {
        let name = fields.iter().find(|(own, _)| own == name).map_or(name.as_str(), |(_, theirs)| theirs);
        match (name, value) {
            ("file_path" | "path", Value::String(path)) => {
                (name.into(), paths::real(path, workspace, home).to_string_lossy().into())
            }
            ("timeout_s", Value::Number(seconds)) => {
                ("timeout".into(), seconds.as_u64().map(|seconds| seconds.saturating_mul(1000)).into())
            }
            _ => (name.into(), value.clone()),
        }
    });
    let mut input: Map<String, Value> = renamed.collect();
    if tool_name(call.tool) == "WebFetch" {
        input.insert("prompt".into(), "".into());
    }
    input.into()
}

/// The reverse of [`present`], for a hook's `updatedInput`.
pub fn adopt(tool: &str, input: &Value) -> Value {
    let (Some(fields), Some(input)) = (fields(tool), input.as_object()) else { return input.clone() };
    let own = |name: &str| fields.iter().find(|(_, theirs)| *theirs == name).map(|(own, _)| *own);
    let renamed = input.iter().filter_map(|(name, value)| match (own(name), name.as_str()) {
        (None, "description" | "prompt") => None,
        (None, "timeout") => {
            Some(("timeout_s".to_owned(), value.as_u64().map(|ms| ms.div_ceil(1000)).into()))
        }
        (own, name) => Some((own.unwrap_or(name).into(), value.clone())),
    });
    renamed.collect::<Map<_, _>>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_updated_prompt_is_kept_only_where_it_stands_for_an_argument() {
        let task = json!({ "prompt": "count", "subagent_type": "clerk", "description": "Counts" });
        assert_eq!(adopt("spawn_agent", &task), json!({ "task": "count", "agent": "clerk" }));

        let fetch = json!({ "url": "https://example.com", "prompt": "" });
        assert_eq!(adopt("web_fetch", &fetch), json!({ "url": "https://example.com" }));
    }
}
