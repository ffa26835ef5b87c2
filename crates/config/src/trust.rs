//! The one place that decides what a workspace's `pawl.toml` may set.
//!
//! Invariant: a stranger's file never reads the environment, moves requests or keys elsewhere, or
//! gets more than the user allowed. It is judged against the user's own layers alone.

use serde_json::Value;

use crate::{
    keys::{Key, Kind, MODEL_ID, Stranger},
    layers::Layers,
    value::{Layer, Written, position, provider, switch, whole_number},
};

/// How many refused values the notice names.
const LISTED: usize = 8;
const LOOSENS: &str = "it loosens your policy";

/// Splits an untrusted workspace's values into those that may be used and one notice about the rest.
/// `refused` names what its other files hold, and `changed` says that it was trusted with other files.
pub(crate) fn screen(
    values: Vec<Written>,
    mut refused: Vec<String>,
    user: &Layers,
    changed: bool,
) -> (Vec<Written>, Option<String>) {
    let (mut kept, mut sections) = (Vec::new(), Vec::new());
    for written in values {
        match objection(&written, user) {
            None => kept.push(written),
            Some(reason) if written.key.is_listed() => {
                let section = written.key.0[..2].to_vec();
                if !sections.contains(&section) {
                    refused.push(format!("`[[{}]]` ({}: {reason})", section[0], written.place));
                    sections.push(section);
                }
            }
            Some(reason) => refused.push(format!("`{}` ({}: {reason})", written.key, written.place)),
        }
    }
    if refused.len() > LISTED {
        let more = refused.drain(LISTED..).count();
        refused.push(format!("and {more} more"));
    }
    let notice = (!refused.is_empty()).then(|| {
        let why = if changed { "they have changed since you trusted them" } else { "it is not trusted" };
        format!(
            "left out of this workspace's settings, as {why}: {}. `pawl trust` lets them in",
            refused.join(", ")
        )
    });
    (kept, notice)
}

/// Why `written` may not be used. A malformed value passes, to fail its check with an exact error.
fn objection(written: &Written, user: &Layers) -> Option<&'static str> {
    if written.has_variable() {
        return Some("it reads a variable");
    }
    let in_file = |key: &Key| user.of(key).iter().find(|own| own.layer == Layer::User).map(|own| &own.value);
    match written.row.stranger {
        Stranger::Free => None,
        Stranger::Never => Some("only you may set it"),
        Stranger::Lower => {
            let kind = written.row.kind;
            let rank = |value: &Value| match kind {
                Kind::Switch { .. } => switch(value).map(|on| u64::from(!on)),
                Kind::Choice { of, .. } => position(of, value.as_str()?).map(|at| at as u64),
                _ => whole_number(value),
            };
            let why = if matches!(kind, Kind::Number { .. }) { "it could raise a limit" } else { LOOSENS };
            let ceiling = rank(in_file(&written.key).unwrap_or(&written.row.default()));
            let asked = rank(&written.value)?;
            ceiling.is_none_or(|ceiling| asked > ceiling).then_some(why)
        }
        Stranger::SameProvider => {
            let id = written.value.as_str()?.trim();
            let asked = provider(id)?;
            let general = || user.of(&Key::dotted(MODEL_ID)).first().map(|own| &own.value);
            let own = in_file(&written.key).or_else(general).and_then(Value::as_str);
            if own == Some(id) {
                None
            } else if asked.eq_ignore_ascii_case("local") {
                Some("it loads or downloads a local model")
            } else {
                (own.and_then(provider) != Some(asked))
                    .then_some("it names a provider that you did not choose")
            }
        }
        Stranger::Within(sibling) => {
            let allowed = in_file(&written.key.parent().child(sibling))?.as_array()?;
            let widens = written.value.as_array()?.iter().any(|name| !allowed.contains(name));
            widens.then_some("it goes beyond your own list")
        }
    }
}
