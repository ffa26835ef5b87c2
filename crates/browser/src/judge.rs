//! How the gate sees calls of the browser.

use pawl_core::{
    id::BlobId,
    policy::{Assessment, Outbound, Scope, Source, Subject, Text, Tier},
    text::{exact, one_line},
    tool::{Output, ToolContext, ToolError},
};
use pawl_fetch::subject;
use serde_json::json;

use crate::{
    client,
    protocol::{Deed, Form, Order, Target},
    reach::{READING, refuse_denied, web_url},
};

/// Only rules of this name allow a submission, so that leave to click is no leave to send.
const SUBMITTING: &str = "browser_submit";
const MAX_FIELDS_SHOWN: usize = 60;

fn host(url: &str) -> String {
    web_url(url).and_then(|url| url.host_str().map(String::from)).unwrap_or_else(|| "the browser".into())
}

/// A call that only looks at the page at `url`, and gives it nothing. `verb` goes before "a page".
pub fn looking_at(url: &str, verb: &str) -> Assessment {
    // No lasting answer is offered for a page without a host.
    let hostless = || Subject::Text(Text { text: "about:blank".into(), once: true, ..Text::default() });
    Assessment {
        subjects: vec![web_url(url).map_or_else(hostless, |url| subject(&url))],
        scope: Scope::Also(READING),
        // A page can show what the model typed, so its links may be the model's own.
        reads: Some(Source::Foreign(host(url))),
        ..Assessment::reading(Tier::T2, format!("{verb} a page of {}", host(url)))
    }
}

pub async fn looking(verb: &str, cx: &ToolContext) -> Result<Assessment, ToolError> {
    Ok(looking_at(&client::order(Order::Inspect { element: None }, cx).await?.url, verb))
}

/// The same call, with leave for the page to send what it likes.
pub fn submitting(call: Assessment, cx: &ToolContext) -> Result<Assessment, ToolError> {
    call.subjects.iter().try_for_each(|subject| refuse_denied(subject, cx))?;
    Ok(Assessment {
        tier: Tier::T3,
        reason: format!("{} and submits data", call.reason),
        scope: Scope::Only(SUBMITTING),
        read_only: false,
        outbound: Some(Outbound::Anything),
        ..call
    })
}

/// A call that does something to an element. Its memo ties it, and any approval, to that element as it is now.
pub async fn acting(
    element: &str,
    deed: Deed,
    submit: bool,
    cx: &ToolContext,
) -> Result<Assessment, ToolError> {
    let report = client::order(Order::Inspect { element: Some(element.into()) }, cx).await?;
    let target = report.target.ok_or_else(|| ToolError::new("the browser did not describe the element"))?;
    let submit = submit || deed.submits(&target);
    let verb = match deed {
        Deed::Click => "clicks in",
        Deed::Type { .. } => "types in",
        Deed::Select { .. } => "chooses in",
    };
    let mut call = looking_at(&report.url, verb);
    let action = target.form.as_ref().filter(|_| submit).map(|form| &form.action);
    for url in [&target.url].into_iter().chain(action).filter_map(|url| web_url(url)) {
        call.subjects.extend(Some(subject(&url)).filter(|subject| !call.subjects.contains(subject)));
    }
    let shown = exact(&show(&report.url, &target, &deed, submit, cx));
    let memo = json!({ "seal": target.seal, "submit": submit, "shown": shown });
    let call = Assessment { read_only: false, outbound: Some(Outbound::Anything), memo, ..call };
    if submit { submitting(call, cx) } else { Ok(call) }
}

fn show(page: &str, target: &Target, deed: &Deed, submit: bool, cx: &ToolContext) -> String {
    // Masked first, as half of a secret would no longer be recognised.
    let line = |text: &str, limit| one_line(&cx.secrets.mask(text), limit);
    let label = line(&target.label, 300);
    let mut lines = vec![format!("On {}", line(page, 500))];
    lines.extend((target.url != page).then(|| format!("in a frame of {}", line(&target.url, 500))));
    match deed {
        Deed::Click => lines.push(format!("click {label}")),
        Deed::Type { text, key } => {
            lines.extend(text.iter().map(|text| format!("type {text:?} into {label}")));
            lines.extend(key.map(|key| format!("press {key:?} in {label}")));
        }
        Deed::Select { options } => lines.push(format!("choose {options:?} in {label}")),
    }
    lines.extend(target.link.iter().map(|link| format!("which leads to {}", line(link, 500))));
    if let Some(Form { method, action, fields }) = target.form.as_ref().filter(|_| submit) {
        lines.push(format!("Its form goes by {} to {}", line(method, 10), line(action, 500)));
        for (name, value) in fields.iter().take(MAX_FIELDS_SHOWN) {
            lines.push(format!("  {} = {}", line(name, 100), line(value, 2000)));
        }
        let more = fields.len().saturating_sub(MAX_FIELDS_SHOWN);
        lines.extend((more > 0).then(|| format!("  and {more} more fields")));
    }
    lines.join("\n")
}

/// The preview of a call that [`acting`] has assessed.
pub fn shown(cx: &ToolContext) -> Option<String> {
    cx.assessed["shown"].as_str().map(String::from)
}

/// Performs a call that [`acting`] has assessed.
pub async fn act(element: String, deed: Deed, cx: &ToolContext) -> Result<Output, ToolError> {
    let seal = cx.assessed["seal"].as_str().unwrap_or_default().into();
    client::tell(Order::Act { element, seal, deed, submit: cx.assessed["submit"] == true }, cx).await
}

/// Ties a call to the page at `url`, without putting that in the journal.
pub fn bound_to(url: &str, call: Assessment) -> Assessment {
    Assessment { memo: json!({ "page": BlobId::of(url.as_bytes()) }), ..call }
}
