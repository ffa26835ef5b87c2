//! `pawl sessions rewind`: show what would change, ask, and do it.

use clap::Args;
use pawl_agent::{
    Error, Pawl, SessionId, describe,
    internal::{Conflict, OnConflict, Rewind},
};
use serde_json::{Value, json};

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
    let mut report = report(&rewind, &id, to);
    match (format.output, dry_run) {
        (ListFormat::Text, true) => output::line(&preview(&rewind))?,
        (ListFormat::Json, true) => {}
        (ListFormat::Text | ListFormat::Json, false) => terminal::say(&preview(&rewind)),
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
            match outcome {
                Ok(undo) => report["undo_to"] = json!(undo),
                Err(error) => report["error"] = json!({ "kind": error.kind(), "message": error.to_string() }),
            }
            output::json(&report)?;
        }
    }
    outcome.map(drop)
}

fn preview(rewind: &Rewind) -> String {
    let restoration = rewind.restoration();
    let files =
        restoration.files.iter().map(|change| (describe::change(change), change.path.display().to_string()));
    let explain = |Conflict { path, reason }: &Conflict| format!("{}: {reason}", path.display());
    let mut lines: Vec<_> = files
        .chain(restoration.forced.iter().map(|conflict| ("forced", explain(conflict))))
        .chain(restoration.conflicts.iter().map(|conflict| ("conflict", explain(conflict))))
        .chain(rewind.notes().iter().map(|note| ("note", note.clone())))
        .map(|(label, text)| format!("{label:8}  {}", text.replace('\n', "\\n")))
        .collect();
    if restoration.files.is_empty() {
        lines.insert(0, "no file changes".into());
    }
    lines.join("\n")
}

fn report(rewind: &Rewind, id: &SessionId, to: u64) -> Value {
    let restoration = rewind.restoration();
    let explain = |conflicts: &[Conflict]| -> Value {
        conflicts
            .iter()
            .map(|Conflict { path, reason }| json!({ "path": path, "reason": reason.to_string() }))
            .collect()
    };
    let files = restoration
        .files
        .iter()
        .map(|change| json!({ "path": change.path, "action": describe::change(change) }));
    json!({
        "session": id,
        "to": to,
        "files": files.collect::<Value>(),
        "forced": explain(&restoration.forced),
        "conflicts": explain(&restoration.conflicts),
        "notes": rewind.notes(),
        "undo_to": null,
        "error": null,
    })
}
