//! What a hook's exit status and output mean.
//!
//! Invariant: of pawl's own `before_tool` hooks, anything but a clear pass blocks. Claude Code's keep its rule, under
//! which only exit 2 and an explicit answer do.

use pawl_core::{
    extension::{Hook, HookDialect},
    hook::{Moment, Occasion, Reaction},
    text::one_line,
};
use serde_json::Value;

use crate::{claude, process::Exit};

/// The most characters of one reason or context.
const MAX_TEXT: usize = 10_000;

pub fn failure(hook: &Hook, why: &str) -> String {
    format!("the {} hook of {} failed: {why}", hook.on.as_str(), hook.origin)
}

/// A guard of either kind that may not start blocks, or changing its script would turn it off.
pub fn barred(hook: &Hook, occasion: Occasion<'_>, why: &str) -> Reaction {
    failed(hook, why, matches!(occasion, Occasion::BeforeTool(_)) && !claude::is_detached(hook))
}

fn failed(hook: &Hook, why: &str, blocks: bool) -> Reaction {
    match blocks {
        true => Reaction { blocked: Some(failure(hook, why)), ..Reaction::default() },
        false => Reaction { notices: vec![failure(hook, why)], ..Reaction::default() },
    }
}

pub fn read(hook: &Hook, occasion: Occasion<'_>, ran: Result<Exit, String>) -> Reaction {
    let is_own = hook.dialect == HookDialect::Pawl;
    let failed = |why: String| failed(hook, &why, is_own && hook.on == Moment::BeforeTool);
    let Exit { code, stdout, stderr } = match ran {
        Ok(exit) => exit,
        Err(why) => return failed(why),
    };
    let stdout = stdout.trim();
    let answer = stdout.starts_with('{').then(|| serde_json::from_str::<Value>(stdout));
    let mut reaction = match (code, answer) {
        (0 | 2, Some(Ok(answer))) => from_json(&answer, occasion),
        (_, Some(Ok(answer))) if !is_own => from_json(&answer, occasion),
        (0, Some(Err(error))) => failed(format!("its answer starts like JSON but is none: {error}")),
        (0, None) if matches!(hook.on, Moment::Start | Moment::Message) => {
            Reaction { context: cut(stdout), ..Reaction::default() }
        }
        (0 | 2, _) => Reaction::default(),
        _ => failed(format!("exit status {code}. {}", one_line(&stderr, 500)).trim_end().into()),
    };
    if code == 2 && !matches!(occasion, Occasion::Asking(_)) {
        let reason = Some(cut(&stderr)).filter(|reason| !reason.is_empty()).or(reaction.blocked.take());
        reaction.blocked =
            Some(reason.unwrap_or_else(|| format!("the hook of {} gave no reason", hook.origin)));
    }
    // There is nothing to block at these moments.
    if matches!(hook.on, Moment::Start | Moment::Error) {
        reaction.notices.extend(reaction.blocked.take());
    }
    reaction
}

/// Takes pawl's keys and Claude Code's from either kind of hook.
fn from_json(answer: &Value, occasion: Occasion<'_>) -> Reaction {
    let specific = &answer["hookSpecificOutput"];
    let asked = &specific["decision"];
    let first = |values: &[&Value]| values.iter().find_map(|value| value.as_str()).map(cut);
    let reason = first(&[&specific["permissionDecisionReason"], &asked["message"], &answer["reason"]]);
    let reason = reason.unwrap_or_else(|| "it gave no reason".into());
    let mut reaction = Reaction {
        halt: (answer["continue"] == false)
            .then(|| first(&[&answer["stopReason"]]).unwrap_or_else(|| reason.clone())),
        context: first(&[&answer["context"], &specific["additionalContext"]]).unwrap_or_default(),
        notices: first(&[&answer["notice"], &answer["systemMessage"]]).into_iter().collect(),
        ..Reaction::default()
    };
    let decision = first(&[&specific["permissionDecision"], &asked["behavior"], &answer["decision"]]);
    let before = occasion.moment() == Moment::BeforeTool;
    match decision.map(|word| word.to_lowercase()).as_deref() {
        Some("block" | "deny") => reaction.blocked = Some(reason),
        Some("allow" | "approve") => reaction.allow = before,
        // Also `defer`, and a word that pawl doesn't know.
        Some(_) if before => reaction.ask = Some(reason),
        Some(_) | None => {}
    }
    let given = |value: &&Value| !value.is_null();
    match occasion {
        Occasion::BeforeTool(call) | Occasion::Asking(call) => {
            let theirs = [&specific["updatedInput"], &asked["updatedInput"]].into_iter().find(given);
            reaction.arguments = Some(&answer["arguments"])
                .filter(given)
                .cloned()
                .or(theirs.map(|input| claude::adopt(call.tool, input)));
        }
        Occasion::AfterTool { .. } => {
            let output = [&answer["output"], &specific["updatedToolOutput"]].into_iter().find(given);
            let text = |output: &Value| {
                output.as_str().or(output["stdout"].as_str()).map_or_else(|| output.to_string(), String::from)
            };
            reaction.output = output.map(text);
        }
        Occasion::Start(_)
        | Occasion::Message { .. }
        | Occasion::Compact { .. }
        | Occasion::Finish { .. }
        | Occasion::Error(_) => {}
    }
    reaction
}

/// The gate puts a block before a question, and that before a pass.
pub fn merge(
    all: &mut Reaction,
    Reaction { blocked, ask, allow, halt, arguments, output, context, notices }: Reaction,
) {
    let join = |all: &mut String, more: &str| *all = format!("{all}\n{more}").trim().to_owned();
    for (all, more) in [(&mut all.blocked, blocked), (&mut all.ask, ask), (&mut all.halt, halt)] {
        more.iter().for_each(|more| join(all.get_or_insert_default(), more));
    }
    join(&mut all.context, &context);
    all.allow |= allow;
    all.arguments = arguments.or(all.arguments.take());
    all.output = output.or(all.output.take());
    all.notices.extend(notices);
}

fn cut(text: &str) -> String {
    text.trim().chars().take(MAX_TEXT).collect()
}
