//! What the events of a call hold: what the gate found, what it meant to do, and what came of it.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Caller;
use crate::{canvas::Revision, guardrail::Stage, id::BlobId, message::Attachment, policy::Tier};

/// The intent to perform a call, committed before its effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Started {
    pub id: String,
    /// The tool that runs, which for `use_tool` is the one that it names.
    pub name: String,
    pub effect: EffectClass,
    pub gate: Clearance,
    #[serde(flatten)]
    pub intent: Intent,
}

/// Why the gate let a call run, and what its result means for the session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Clearance {
    pub tier: Tier,
    pub rule: String,
    /// The memo of the call's assessment.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub memo: Value,
    /// The source by which the result taints the session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub taints: Option<String>,
    /// Whether the model can't have written the result, so that links in it may be followed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outside: bool,
    /// Whether the call follows such a link.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows: bool,
    /// Whether a child does its work.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub delegates: bool,
}

impl Clearance {
    pub fn new(tier: Tier, rule: impl Into<String>) -> Self {
        let (memo, taints, outside, follows, delegates) = Default::default();
        Self { tier, rule: rule.into(), memo, taints, outside, follows, delegates }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Guarded {
    pub guardrail: String,
    pub stage: Stage,
    /// Whose input it was.
    #[serde(flatten)]
    pub caller: Option<Caller>,
    /// The reason, if the text was blocked rather than changed.
    pub blocked: Option<String>,
}

/// What may be done with a call whose outcome a crash has hidden.
#[deny(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EffectClass {
    /// Changes nothing. Runs beside other reads, and is run again.
    Read,
    /// Twice is the same as once. Is run again.
    Idempotent,
    /// Is never run again. The tool finds out what happened, or the outcome is unknown.
    Once,
}

/// What a tool notes before it acts, so that it can tell afterwards whether it did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Intent {
    /// The files that the call is about to change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileChange>,
    /// Whether it may change others in the workspace too, as a command may.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unlisted_files: bool,
    /// It is journaled as an event of its own.
    #[serde(skip)]
    pub canvas: Option<Revision>,
    /// Anything else, for the tool alone to read.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub memo: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TreeChanges {
    pub files: Vec<FileChange>,
    /// What could not be recorded and so can't be undone, in words for the user.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untracked: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileChange {
    /// Absolute, with links resolved.
    pub path: PathBuf,
    /// `None` where there is no file.
    pub before: Option<FileState>,
    pub after: Option<FileState>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileState {
    /// The content, stored with the session; of a symbolic link, its target.
    pub blob: BlobId,
    /// Type and permissions, as in `st_mode`.
    pub mode: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finished {
    pub id: String,
    pub name: String,
    /// What the model is told.
    pub output: String,
    pub is_error: bool,
    /// The whole output, where `output` is only its head and tail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blob: Option<BlobId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// For a workflow or a team: a command's `exit`, a child's `answer`, and the like.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub value: Value,
    /// The rule by which the gate refused the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused_by: Option<String>,
}

impl FileChange {
    pub(super) fn blobs(&self) -> impl Iterator<Item = &BlobId> {
        self.before.iter().chain(&self.after).map(|state| &state.blob)
    }
}
