//! What must be true of a session once it has come to rest, whatever crashes it went through.

use std::collections::BTreeMap;

use pawl_core::{
    commands::JobState,
    event::{Event, Record, Status},
    machine::Session,
    message::{Message, ToolCall},
    tool::OUTCOME_UNKNOWN,
};
use pawl_engine::{Tape, check_requests, read_until};

use super::{
    Broken, Process,
    tools::{DONE, Kind, SCRIPT_ENDED, printed},
    world::Outside,
};

pub async fn check(process: &Process, tape: &Tape) {
    let records = read_until(&process.journal, &process.session, u64::MAX).await.unwrap();
    let outside = process.state().outside.clone();

    for told in &outside.acknowledged {
        let kept = records.get(told.seq as usize - 1) == Some(told);
        process.require(kept, Broken::AcknowledgedButLost, || format!("{told:?}"));
    }
    // The tape was opened from a snapshot, if there was one.
    process.require(*tape.state() == Session::fold(&records), Broken::StateDiffers, String::new);
    let replayed = check_requests(&records);
    process.require(replayed.is_ok(), Broken::ReplayDiffers, || format!("{replayed:?}"));
    check_runs(process, &records);
    check_results(process, &records, &outside);
}

/// Each run ends before the next starts, and starts nothing once it is cancelled.
fn check_runs(process: &Process, records: &[Record]) {
    let (mut open, mut cancelled, mut stopped) = (false, false, false);
    for Record { seq, event, .. } in records {
        let starts =
            matches!(event, Event::RunStarted(_)) || stopped && matches!(event, Event::RunResumed { .. });
        stopped = matches!(event, Event::RunFinished(outcome) if outcome.status == Status::Stopped);
        process.require(starts != open, Broken::NeverEnded, || format!("event {seq}"));
        let works = matches!(event, Event::ModelReplied { .. } | Event::ToolStarted(_));
        process.require(!(cancelled && works), Broken::WentOnAfterCancel, || format!("event {seq}"));
        open = !matches!(event, Event::RunFinished(_));
        cancelled = open && (cancelled || matches!(event, Event::RunCancelling { .. }));
    }
    process.require(!open, Broken::NeverEnded, || "the last run".into());
}

/// What the model was told of each call, or the user of a direct one, is what happened.
fn check_results(process: &Process, records: &[Record], outside: &Outside) {
    let mut results: Vec<(&ToolCall, &str)> = Vec::new();
    for pair in outside.requests.last().unwrap().messages.windows(2) {
        if let [Message::Assistant(reply), Message::Results(answers)] = pair {
            results.extend(reply.tool_calls.iter().zip(answers.iter().map(|answer| &*answer.output)));
        }
    }
    let (mut direct, mut inner) = (None, None);
    for record in records {
        if let Event::CallRequested { call, .. } = &record.event {
            direct = Some(call);
        } else if let Event::CallMade { call, .. } = &record.event {
            process.count("inner calls", 1);
            inner = Some(call);
        } else if let Event::ToolFinished(finished) = &record.event {
            results
                .extend(inner.take_if(|call| call.id == finished.id).map(|call| (call, &*finished.output)));
        } else if let Event::RunFinished(outcome) = &record.event {
            results.extend(direct.take().map(|call| (call, &*outcome.text)));
        }
    }

    let mut told = BTreeMap::new();
    for (call, output) in results {
        let tag = call.arguments["tag"].as_str().unwrap_or_default();
        if call.name == Kind::Read.name() && output == "seen" {
            continue;
        }
        told.insert(tag, output);
        let happened = outside.effects.contains_key(tag);
        let (case, is_true) = if output == OUTCOME_UNKNOWN {
            let lost = call.name == Kind::Command.name() && outside.had_power_cut;
            ("results: outcome unknown", lost || call.name == Kind::Blind.name())
        } else if output.starts_with("wrong arguments") || output.starts_with("there is no tool") {
            ("results: malformed", !happened)
        } else if output.contains("output token limit") {
            ("results: cut off", !happened)
        } else if output.starts_with("not run") || output == printed(tag, JobState::NeverStarted) {
            ("results: not run", !happened)
        } else if output == SCRIPT_ENDED || output.starts_with("stopped part way") {
            let case = if output == SCRIPT_ENDED { "scripts ended" } else { "scripts stopped" };
            (case, call.name == Kind::Script.name())
        } else if output == DONE || output.starts_with(&format!("{tag}: ")) {
            ("results: done", happened)
        } else {
            ("results: cancelled", output == "cancelled" && call.name == Kind::Read.name())
        };
        process.count(case, 1);
        process.require(is_true, Broken::UntrueResult, || format!("{call:?} gave {output:?}"));
    }
    for tag in outside.effects.keys() {
        process.require(told.contains_key(&**tag), Broken::UntrueResult, || format!("nobody heard of {tag}"));
    }
    for (tag, state) in &outside.witnessed {
        let heard = told.get(&**tag).copied();
        let real = printed(tag, *state);
        process.require(heard == Some(&real), Broken::OutputLost, || format!("{heard:?} for {real:?}"));
    }
}
