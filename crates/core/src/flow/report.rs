//! What came of a step, and how templates see that.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    approval::means_yes,
    event::{Failure, Finished},
    model::ErrorKind,
    text::one_line,
    tool::OUTCOME_UNKNOWN,
};

/// What may follow `steps.NAME.` in a template.
pub const FIELDS: [&str; 11] =
    ["output", "value", "ok", "error", "exit", "approved", "branch", "count", "results", "failed", CUT];
/// The field that says that an output is only the head and tail.
pub(super) const CUT: &str = "cut";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Report {
    pub output: Value,
    pub fault: Option<Fault>,
    /// The fields that only some kinds of step have.
    pub more: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Fault {
    pub kind: ErrorKind,
    pub message: String,
    /// It is an answer that routes may act on: an exit status, or a person's no.
    pub is_answer: bool,
    pub may_retry: bool,
}

impl Fault {
    /// One that another try would not mend.
    pub fn lasting(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), is_answer: false, may_retry: false }
    }

    pub fn failure(&self) -> Failure {
        Failure { kind: self.kind, message: self.message.clone() }
    }
}

impl From<Fault> for Report {
    fn from(fault: Fault) -> Self {
        Self { fault: Some(fault), ..Self::default() }
    }
}

impl Report {
    pub fn of(output: Value) -> Self {
        Self { output, ..Self::default() }
    }

    /// Of a command, a tool, a timer or a child.
    pub fn of_call(finished: &Finished) -> Self {
        let Finished { output, is_error, refused_by, value, blob, .. } = finished;
        let exit = value["exit"].as_i64();
        let fault = is_error.then(|| {
            let last_words = output.lines().rfind(|line| !line.trim().is_empty());
            Fault {
                kind: ErrorKind::deserialize(&value["kind"]).unwrap_or(ErrorKind::Tool),
                message: match (exit, last_words) {
                    (Some(exit), Some(words)) => format!("exit status {exit}: {}", one_line(words, 300)),
                    (Some(exit), None) => format!("exit status {exit}"),
                    (None, Some(words)) if finished.name == super::errand::SHELL && value.is_object() => {
                        one_line(words, 300)
                    }
                    (None, _) => one_line(output, 500),
                },
                is_answer: exit.is_some(),
                // What may have happened once must not happen twice, and a no stays a no.
                may_retry: refused_by.is_none()
                    && !output.starts_with("not run:")
                    && !output.contains(OUTCOME_UNKNOWN),
            }
        });
        let output = match value.get("answer") {
            Some(answer) => answer.clone(),
            None => output.trim_end_matches(['\n', '\r']).into(),
        };
        let more =
            ["exit", "branch"].into_iter().filter_map(|name| Some((name.into(), value.get(name)?.clone())));
        let is_cut = blob.is_some() && value.get("answer").is_none();
        Self { output, fault, more: more.collect() }.cut_if(is_cut)
    }

    pub fn cut_if(mut self, is_cut: bool) -> Self {
        self.more.extend(is_cut.then(|| (CUT.into(), true.into())));
        self
    }

    pub fn of_question(finished: &Finished) -> Self {
        let (output, fault) = match (finished.is_error, finished.value["denied"].as_str()) {
            (false, _) => (finished.output.as_str(), None),
            (true, Some(reason)) => {
                let fault =
                    Fault::lasting(ErrorKind::Refusal, format!("the answer was no. {reason}").trim_end());
                (if reason.is_empty() { "no" } else { reason }, Some(Fault { is_answer: true, ..fault }))
            }
            (true, None) => ("", Some(Fault::lasting(ErrorKind::Tool, &finished.output))),
        };
        let approved = fault.is_none() && means_yes(output);
        Self { output: output.into(), fault, more: Map::from_iter([("approved".into(), approved.into())]) }
    }

    pub fn error(&self) -> Option<String> {
        self.fault.as_ref().map(|fault| fault.message.clone())
    }

    /// As `steps.NAME`. `value` is another name for `output`, which templates resolve.
    pub fn into_fields(self) -> Map<String, Value> {
        let (ok, error) = (self.fault.is_none(), self.error());
        let common = [("output", self.output), ("ok", ok.into()), ("error", error.into())];
        common.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(self.more).collect()
    }
}
