//! Checks on the text that passes through a run.

#![deny(missing_docs)]

use serde::{Deserialize, Serialize};

use crate::BoxFuture;

/// Where in a run a text is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// What the user sends, before it is recorded.
    Input,
    /// Each text among a call's arguments, before the call is judged.
    Arguments,
    /// What a call gives back, before it is recorded.
    Results,
    /// The text of a model's reply, before anyone sees it. Replies are then not streamed.
    Output,
}

/// What a [`Guardrail`] makes of a text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Screening {
    /// Go on.
    Pass,
    /// Go on with this text instead. Arguments are never changed, so there it blocks.
    Replace(String),
    /// Stop the text, for this reason.
    Block(String),
}

/// A check on input, tool arguments, tool results or output. One that panics or takes over 30 seconds blocks.
pub trait Guardrail: Send + Sync {
    /// Shown in refusals and in the audit trail.
    fn name(&self) -> &str;

    /// Whether [`Self::check`] is called at this stage.
    fn watches(&self, stage: Stage) -> bool;

    /// Judges one text.
    fn check<'a>(&'a self, stage: Stage, text: &'a str) -> BoxFuture<'a, Screening>;
}
