//! A run as one JSON event a line.

use pawl_agent::{
    Error, RunResult, SessionId,
    internal::{Passing, Update, event::Event},
};
use serde_json::{Value, json};

use crate::output;

#[derive(Default)]
pub struct Events {
    /// The run that the last event finished.
    finished: Option<String>,
}

impl Events {
    pub fn print(&mut self, update: Update<'_>) -> Result<(), Error> {
        match update {
            Update::Recorded(record) => {
                self.finished = matches!(record.event, Event::RunFinished(_)).then(|| record.run.clone());
                output::json(record)
            }
            live => output::json(&Passing::of(live)),
        }
    }

    /// Where the journal had no new event to end the run with, this prints one without a `seq`.
    pub fn end(&mut self, result: &RunResult) -> Result<(), Error> {
        if self.finished.take().is_some_and(|run| Some(run) == result.run) {
            return Ok(());
        }
        let mut event = json!(result);
        (event["type"], event["time"]) = ("run_finished".into(), json!(jiff::Timestamp::now()));
        output::json(&event)
    }
}

/// Prints an event that is not in the session's journal, and so has no `seq`.
pub fn live(kind: &str, session: &SessionId, fields: Value) -> Result<(), Error> {
    let mut event = json!({ "time": jiff::Timestamp::now(), "session": session, "type": kind });
    if let (Value::Object(event), Value::Object(fields)) = (&mut event, fields) {
        event.extend(fields);
    }
    output::json(&event)
}
