//! Gives a result to the caller, or saves it by an inner call of `write`, which passes the gate.

use pawl_core::{
    event::EffectClass,
    text::hex,
    tool::{Output, ToolContext, ToolError},
};
use serde_json::{Value, json};

use crate::input::given;

/// That of a call which may be asked to `save` its result. One that does must not run beside reads.
pub fn effect(save: &Option<String>) -> EffectClass {
    if given(save).is_some() { EffectClass::Idempotent } else { EffectClass::Read }
}

/// What came of the inner call, once that is made.
fn outcome(cx: &ToolContext) -> Option<Output> {
    let (_, finished) = cx.inner.last()?;
    Some(Output { is_error: finished.is_error, ..Output::text(&finished.output) })
}

/// Ends a call whose `work` gives a result and notes about that. The notes never go into a file.
pub async fn deliver(
    cx: &ToolContext,
    save: &Option<String>,
    work: impl Future<Output = Result<(impl Into<Vec<u8>>, Vec<String>), ToolError>>,
) -> Result<Output, ToolError> {
    if let Some(saved) = outcome(cx) {
        // The work is done again only for its notes. It may fail now, if its input was the file written.
        let notes = work.await.map(|(_, notes)| notes).unwrap_or_default();
        return Ok(Output { text: with_notes(saved.text, &notes), ..saved });
    }
    let (bytes, notes) = work.await.map(|(result, notes)| (result.into(), notes))?;
    Ok(match given(save) {
        Some(path) => Output { calls: Some(("write".into(), exactly(path, &bytes))), ..Output::default() },
        None => Output::text(with_notes(String::from_utf8_lossy(&bytes).into(), &notes)),
    })
}

/// The arguments with which `write` saves just these bytes, however the file was saved before.
fn exactly(path: &str, bytes: &[u8]) -> Value {
    if let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')) {
        return json!({ "path": path, "content": text, "form": "utf8" });
    }
    json!({ "path": path, "content": hex(bytes), "form": "hex" })
}

pub fn with_notes(mut text: String, notes: &[String]) -> String {
    for note in notes {
        let start = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        text += &format!("{start}[{note}]\n");
    }
    text
}
