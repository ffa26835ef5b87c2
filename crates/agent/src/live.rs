//! What is told of a run as it goes, and is not in its session's journal.

use std::sync::Arc;

use jiff::Timestamp;
use pawl_core::{
    event::{Event, Record},
    model::Delta,
};
use pawl_engine::Update;
use serde::{Deserialize, Serialize};

use crate::SessionId;

/// It has no `seq`.
#[doc(hidden)]
#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Passing {
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub session: SessionId,
    #[serde(flatten)]
    pub live: Live,
}

#[doc(hidden)]
#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Live {
    TextDelta { run: String, text: String },
    ReasoningDelta { run: String, text: String },
    ToolProgress { run: String, id: String, text: String },
    ChildEvent { event: Box<Record> },
}

#[doc(hidden)]
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Told {
    Recorded(Box<Record>),
    Passing(Arc<Passing>),
}

impl Passing {
    /// `None` for an event of the journal.
    pub fn of(update: Update<'_>) -> Option<Self> {
        let (session, live) = match update {
            Update::Recorded(_) => return None,
            Update::Child(record) => {
                (record.session.root(), Live::ChildEvent { event: Box::new(record.clone()) })
            }
            Update::Streaming { session, run, delta: Delta::Text(text) } => {
                (session.clone(), Live::TextDelta { run: run.into(), text: text.into() })
            }
            Update::Streaming { session, run, delta: Delta::Reasoning(text) } => {
                (session.clone(), Live::ReasoningDelta { run: run.into(), text: text.into() })
            }
            Update::Progress { session, run, call, text } => {
                (session.clone(), Live::ToolProgress { run: run.into(), id: call.into(), text: text.into() })
            }
        };
        Some(Self { time: Timestamp::now(), session, live })
    }

    pub(crate) fn update(&self) -> Update<'_> {
        let session = &self.session;
        match &self.live {
            Live::TextDelta { run, text } => Update::Streaming { session, run, delta: Delta::Text(text) },
            Live::ReasoningDelta { run, text } => {
                Update::Streaming { session, run, delta: Delta::Reasoning(text) }
            }
            Live::ToolProgress { run, id, text } => Update::Progress { session, run, call: id, text },
            Live::ChildEvent { event } => Update::Child(event),
        }
    }

    /// For someone who has had the first `had` bytes of the reply that `record` holds: the rest.
    pub(crate) fn rest_of(record: &Record, had: usize) -> Option<Self> {
        let Event::ModelReplied { reply, .. } = &record.event else { return None };
        let text = reply.text.get(had..).filter(|rest| had > 0 && !rest.is_empty())?;
        Self::of(Update::Streaming { session: &record.session, run: &record.run, delta: Delta::Text(text) })
    }

    /// How many bytes of a reply's text it holds.
    pub(crate) fn text_len(&self) -> usize {
        if let Live::TextDelta { text, .. } = &self.live { text.len() } else { 0 }
    }
}
