//! Puts approvals, questions and downloads to the editor.
//!
//! Invariant: only the choice of an option that was offered is a yes. Dropping an [`Asking`] withdraws its request.

use agent_client_protocol::{
    Result, is_connection_terminated, is_incoming_transport_closed,
    v1::{
        SentRequest,
        schema::{self as acp, PermissionOption, PermissionOptionKind as Kind},
    },
};
use pawl_agent::{
    BoxFuture,
    internal::{
        approval::{About, Answer, Approval, Lasts, Verdict},
        policy::Rule,
        text::{exact, one_line},
    },
};

use crate::{
    calls::Calls,
    editor::{Editor, fenced},
};

pub type Asking = BoxFuture<'static, Answer>;

pub fn permission(editor: &Editor, calls: &Calls, approval: &Approval) -> Asking {
    let id = approval.about.call().unwrap_or(&approval.id);
    let mut card = acp::ToolCallUpdateFields::new();
    if let Some(shown) = calls.card(id) {
        card = card.title(shown.title.clone()).kind(shown.kind).raw_input(shown.raw_input.clone());
    }
    let (content, yes, no) = match &approval.about {
        About::Plan => {
            let plan = approval.prompt.split_once('\n').map_or("", |(_, plan)| plan);
            (plan.into(), "Carry it out", "Keep planning")
        }
        About::Call { .. } | About::Host { .. } | About::Question { .. } | About::Timer { .. } => {
            (fenced(&exact(&approval.prompt)), "Allow once", "Reject")
        }
    };
    let mut choices = vec![(PermissionOption::new("once", yes, Kind::AllowOnce), Lasts::Once)];
    if !approval.grants.is_empty() {
        let rules = exact(&approval.grants.iter().map(Rule::to_string).collect::<Vec<_>>().join(", "));
        let lasting = |id, when| {
            PermissionOption::new(id, format!("Allow {when}: {}", one_line(&rules, 400)), Kind::AllowAlways)
        };
        choices.push((lasting("session", "for this session"), Lasts::Session));
        choices.push((lasting("always", "always in this project"), Lasts::Always));
    }
    choose(editor, acp::ToolCallUpdate::new(id.to_owned(), card.content(vec![content])), choices, no)
}

pub fn download(editor: &Editor, card: acp::ToolCall) -> Asking {
    let yes = PermissionOption::new("once", "Download", Kind::AllowOnce);
    choose(editor, card.into(), vec![(yes, Lasts::Once)], "Reject")
}

fn choose(
    editor: &Editor,
    card: acp::ToolCallUpdate,
    yes: Vec<(PermissionOption, Lasts)>,
    no: &str,
) -> Asking {
    let no = PermissionOption::new("reject", no, Kind::RejectOnce);
    let options = yes.iter().map(|(option, _)| option.clone()).chain([no]).collect();
    let sent = editor.connection.send_request(acp::RequestPermissionRequest::new(
        editor.session.clone(),
        card,
        options,
    ));
    Box::pin(async move {
        let chosen = match reply(sent).await.map(|response| response.outcome) {
            Ok(acp::RequestPermissionOutcome::Selected(selected)) => {
                yes.into_iter().find(|(option, _)| option.option_id == selected.option_id)
            }
            _ => None,
        };
        match chosen {
            Some((_, lasts)) => Answer { lasts, ..Answer::once(Verdict::Approved, "") },
            None => Answer::once(Verdict::Denied, ""),
        }
    })
}

/// A question as a form: a field for words, and a choice if the model named options.
pub fn form(editor: &Editor, calls: &Calls, approval: &Approval) -> Asking {
    let call = approval.about.call().unwrap_or_default();
    let card = calls.card(call).filter(|card| card.name.as_deref() == Some("ask_user"));
    let options = card.and_then(|card| card.raw_input.as_ref()?["options"].as_array());
    let options: Vec<_> =
        options.into_iter().flatten().filter_map(|option| Some(option.as_str()?.to_owned())).collect();
    let field = |title: &str| acp::StringPropertySchema::new().title(title);
    let schema = acp::ElicitationSchema::new();
    let schema = if options.is_empty() {
        schema.property("answer", field("Answer"), true)
    } else {
        schema.property("answer", field("Answer").enum_values(options), false).property(
            "other",
            field("Or in your own words"),
            false,
        )
    };
    let scope =
        acp::ElicitationSessionScope::new(editor.session.clone()).tool_call_id(acp::ToolCallId::new(call));
    let request =
        acp::CreateElicitationRequest::new(acp::ElicitationFormMode::new(scope, schema), &approval.prompt);
    let (sent, approval) = (editor.connection.send_request(request), approval.clone());
    Box::pin(async move {
        let given = match reply(sent).await.map(|response| response.action) {
            Ok(acp::ElicitationAction::Accept(accepted)) => accepted.content.unwrap_or_default(),
            _ => Default::default(),
        };
        let words = given.into_values().filter_map(|value| match value {
            acp::ElicitationContentValue::String(words) => Some(words),
            _ => None,
        });
        Answer::typed(&words.collect::<Vec<_>>().join("\n"), &approval)
    })
}

/// A question as a message, which the next prompt answers.
pub fn in_words(editor: &Editor, approval: &Approval) {
    editor.say(&format!("\n\n{}\n\n", approval.prompt));
}

/// An editor that goes away has answered nothing, so what it was asked stays open for the next.
async fn reply<T>(sent: SentRequest<T>) -> Result<T> {
    match sent.block_task().await {
        Err(error) if is_incoming_transport_closed(&error) || is_connection_terminated(&error) => {
            std::future::pending().await
        }
        reply => reply,
    }
}
