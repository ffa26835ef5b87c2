//! `pawl sessions rewind`: show what would change, ask, and do it.

use clap::Args;
use pawl_agent::{
    Error, Pawl, SessionId,
    internal::{InTheWay, OnConflict, RewindReport},
};
use serde_json::json;

use crate::{
    args::{Format, ListFormat},
    output, terminal,
};

#[derive(Args)]
pub struct RewindArgs {
    id: SessionId,
    /// The last event to keep; 0 goes back to before the first
    #[arg(long, value_name = "SEQ")]
    to: u64,
    /// Don't ask
    #[arg(long, short)]
    yes: bool,
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
    /// Also replace files that someone else edited, and those outside the workspace
    #[arg(long, conflicts_with = "skip_conflicts")]
    force: bool,
    /// Leave such files as they are, and rewind the rest
    #[arg(long)]
    skip_conflicts: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn run(pawl: &Pawl, args: RewindArgs) -> Result<(), Error> {
    let RewindArgs { id, to, yes, dry_run, force, skip_conflicts, format } = args;
    let on_conflict = match (force, skip_conflicts) {
        (true, _) => OnConflict::Force,
        (false, true) => OnConflict::Skip,
        (false, false) => OnConflict::Refuse,
    };
    if !dry_run && pawl.rewind_needs_stop(&id, to).await? {
        terminal::confirm(&format!("Session {id} has an unfinished run. Stop it?"), yes)?;
        pawl.stop(id.as_str()).await?.iter().for_each(|done| terminal::say(done));
    }
    let rewind = pawl.plan_rewind(&id, to, on_conflict).await?;
    let planned = rewind.report();
    match (format.output, dry_run) {
        (ListFormat::Text, true) => output::line(&preview(&planned))?,
        (ListFormat::Json, true) => {}
        (ListFormat::Text | ListFormat::Json, false) => terminal::say(&preview(&planned)),
    }
    let outcome = async {
        rewind.check()?;
        if dry_run {
            return Ok(None);
        }
        terminal::confirm(&format!("Rewind session {id} to event {to}?"), yes)?;
        rewind.apply().await.map(Some)
    };
    let outcome: Result<Option<u64>, Error> = outcome.await;
    match (format.output, &outcome) {
        (ListFormat::Text, Ok(Some(undo))) => output::line(&format!(
            "session {id} is back at event {to}; to undo this, run `pawl sessions rewind {id} --to {undo}`"
        ))?,
        (ListFormat::Text, Ok(None) | Err(_)) => {}
        (ListFormat::Json, outcome) => {
            let mut report = json!(RewindReport { undo_to: *outcome.as_ref().unwrap_or(&None), ..planned });
            let failure = |error: &Error| json!({ "kind": error.kind(), "message": error.to_string() });
            report["error"] = json!(outcome.as_ref().err().map(failure));
            output::json(&report)?;
        }
    }
    outcome.map(drop)
}

fn preview(report: &RewindReport) -> String {
    let files = report.files.iter().map(|file| (file.action, file.path.display().to_string()));
    let explain = |InTheWay { path, reason }: &InTheWay| format!("{}: {reason}", path.display());
    let mut lines: Vec<_> = files
        .chain(report.forced.iter().map(|conflict| ("forced", explain(conflict))))
        .chain(report.conflicts.iter().map(|conflict| ("conflict", explain(conflict))))
        .chain(report.notes.iter().map(|note| ("note", note.clone())))
        .map(|(label, text)| format!("{label:8}  {}", text.replace('\n', "\\n")))
        .collect();
    if report.files.is_empty() {
        lines.insert(0, "no file changes".into());
    }
    lines.join("\n")
}
