//! `pawl replay`: shows a session as it ran, from its events alone.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use pawl_agent::{
    Error, ErrorKind, Pawl, RunResult, describe,
    internal::{
        Update, check_requests,
        event::{Event, Record},
        model::Delta,
    },
};
use tokio::time::Instant;

use crate::{
    args::{ReplayArgs, RunFormat},
    output,
    progress::Progress,
    terminal,
};

/// At the recorded pace, the time between runs, or that a run lay interrupted, is cut to this.
const LONGEST_IDLE: Duration = Duration::from_secs(1);

pub async fn run(pawl: &Pawl, ReplayArgs { session, check, pace, output }: ReplayArgs) -> Result<(), Error> {
    let records = pawl.events(&session).await?;
    if check {
        let count = check_requests(&records)
            .map_err(|divergence| Error::new(ErrorKind::Store, format!("session {session}: {divergence}")))?;
        return match output {
            RunFormat::Text => {
                output::line(&format!("session {session}: all {count} requests are as recorded"))
            }
            RunFormat::Json | RunFormat::StreamJson => {
                output::json(&serde_json::json!({ "session": session, "requests": count }))
            }
        };
    }
    let mut progress = Progress::new(output);
    let mut previous: Option<Timestamp> = None;
    for record in &records {
        let began = Instant::now();
        let gap = previous.replace(record.time).map(|before| record.time.duration_since(before));
        let gap = if pace {
            gap.unwrap_or_default().max(SignedDuration::ZERO).unsigned_abs()
        } else {
            Duration::ZERO
        };
        stream(record, began, gap, &mut progress).await;
        let idle = matches!(
            record.event,
            Event::RunStarted(_) | Event::RunResumed { .. } | Event::Forked { .. } | Event::Rewound { .. }
        );
        wait(began, if idle { gap.min(LONGEST_IDLE) } else { gap }).await;

        progress.show(Update::Recorded(record));
        if let Event::RunFinished(outcome) = &record.event {
            let result = RunResult::of_run(session.clone(), record.run.clone(), outcome.clone());
            std::mem::replace(&mut progress, Progress::new(output)).finish(&result)?;
        } else if output == RunFormat::Text {
            describe::request(&record.event)
                .iter()
                .flatten()
                .for_each(|line| terminal::say(&format!("> {line}")));
        }
    }
    Ok(())
}

/// Shows a reply in the pieces in which it arrived, none later than `gap`.
async fn stream(record: &Record, began: Instant, gap: Duration, progress: &mut Progress) {
    let Event::ModelReplied { reply, chunks, .. } = &record.event else { return };
    let mut shown = 0;
    for &(end, after_ms) in chunks.iter().chain(&[(reply.text.len(), 0)]) {
        if let Some(piece) = reply.text.get(shown..end).filter(|piece| !piece.is_empty()) {
            wait(began, Duration::from_millis(after_ms).min(gap)).await;
            progress.show(Update::Streaming {
                session: &record.session,
                run: &record.run,
                delta: Delta::Text(piece),
            });
            shown = end;
        }
    }
}

async fn wait(began: Instant, until: Duration) {
    if let Some(left) = until.checked_sub(began.elapsed()) {
        tokio::time::sleep(left).await;
    }
}
