//! Results on their way to a session or a webhook, as events of one stream.
//!
//! Invariant: a delivery is queued together with the input of its run, and leaves only by an event.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::event::{Event, Record};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    pub id: String,
    /// The run whose result it is.
    pub of: String,
    /// What started that, such as `schedule NAME`.
    pub from: String,
    /// A [`crate::schedule::Target`], sealed if it is one of the settings.
    pub to: String,
    /// Set for the heartbeat, which says nothing if all is well or if one of these runs has said the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unless: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub id: String,
    pub fate: Fate,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Delivered,
    /// There was nothing to say.
    Silent,
    /// It stays in the outbox.
    Postponed,
    Failed,
}

#[derive(Clone, Debug)]
pub struct Pending {
    pub delivery: Delivery,
    /// How often it was postponed, and when last.
    pub tries: u32,
    pub tried: Timestamp,
    seq: u64,
}

/// The fold of the stream. It may start at any event's `floor`.
#[derive(Clone, Debug, Default)]
pub struct Outbox {
    seq: u64,
    pending: Vec<Pending>,
}

impl Outbox {
    /// The state from which to read on, given the stream's last record.
    pub fn before(last: Option<&Record>) -> Self {
        let seq = match last.map(|record| &record.event) {
            Some(Event::DeliveryQueued { floor, .. } | Event::DeliveryTried { floor, .. }) => *floor,
            _ => 0,
        };
        Self { seq, pending: Vec::new() }
    }

    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// Oldest first.
    pub fn pending(&self) -> &[Pending] {
        &self.pending
    }

    pub fn apply(&mut self, record: &Record) {
        self.seq = record.seq;
        if let Event::DeliveryQueued { delivery, .. } = &record.event {
            let delivery = delivery.clone();
            self.pending.push(Pending { delivery, tries: 0, tried: record.time, seq: record.seq });
        } else if let Event::DeliveryTried { attempt, .. } = &record.event {
            self.pending.retain_mut(|pending| {
                if pending.delivery.id == attempt.id {
                    (pending.tries, pending.tried) = (pending.tries + 1, record.time);
                }
                pending.delivery.id != attempt.id || attempt.fate == Fate::Postponed
            });
        }
    }

    /// No delivery that was queued up to this event is pending.
    pub fn floor(&self) -> u64 {
        self.pending.first().map_or(self.seq, |first| first.seq - 1)
    }
}
