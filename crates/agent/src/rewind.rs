//! Taking a session back to an earlier event, with its files.
//!
//! Invariant: the lease is held from the plan to the last file, and the `rewound` event, which keeps
//! all that is replaced, is on disk before any file is touched.

use std::{path::PathBuf, sync::Arc};

use pawl_core::{
    commands::JobState,
    event::{Caller, Event, FileChange, Record},
    id::SessionId,
    journal::Journal,
};
use pawl_engine::{Tape, read_until};
use pawl_files::{Conflict, OnConflict, Plan, Reason, Restoration, RestoreError, is_scanned};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Error, ErrorKind, Pawl, describe};

/// A rewind that has been worked out, and has changed nothing yet.
pub struct Rewind {
    restoration: Restoration,
    notes: Vec<String>,
    to: u64,
    on_conflict: OnConflict,
    /// Whether the session's last event is this same rewind, which may have been killed half way.
    is_recorded: bool,
    /// Whether a run is unfinished, so that what its commands changed is not known yet.
    needs_stop: bool,
    tape: Tape,
    journal: Arc<dyn Journal>,
    caller: Caller,
}

/// What a rewind would do, or has done.
#[doc(hidden)]
#[derive(Debug, Serialize, JsonSchema)]
pub struct RewindReport {
    pub session: SessionId,
    pub to: u64,
    pub files: Vec<Restored>,
    /// Files that are replaced in spite of a conflict, and those that stand in the way or are left.
    pub forced: Vec<InTheWay>,
    pub conflicts: Vec<InTheWay>,
    /// What can't be undone, or not exactly.
    pub notes: Vec<String>,
    /// Once it is done: the event to rewind to in order to undo it.
    pub undo_to: Option<u64>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Restored {
    pub path: PathBuf,
    pub action: &'static str,
}

#[doc(hidden)]
#[derive(Debug, Serialize, JsonSchema)]
pub struct InTheWay {
    pub path: PathBuf,
    pub reason: String,
}

impl Pawl {
    /// Whether a rewind to event `to` has to wait for [`Self::stop`]. Fails if there is no such event.
    #[doc(hidden)]
    pub async fn rewind_needs_stop(&self, id: &SessionId, to: u64) -> Result<bool, Error> {
        let session = self.session(id).await?;
        check_range(id, to, session.events)?;
        if session.status.is_final() {
            return Ok(false);
        }
        // A run that a fork or rewind left open has done nothing since.
        let last = self.journal().await?.read(id, session.events - 1, 1).await?;
        Ok(!last.iter().any(is_branch))
    }

    /// Takes the session's lease, and works out what going back to event `to` would change.
    #[doc(hidden)]
    pub async fn plan_rewind(
        &self,
        id: &SessionId,
        to: u64,
        on_conflict: OnConflict,
    ) -> Result<Rewind, Error> {
        let (tape, journal) = (self.existing_tape(id).await?, self.journal().await?);
        check_range(id, to, tape.state().seq())?;
        let records = read_until(&*journal, id, u64::MAX).await?;
        let mut plan = Plan::new(&records, to, is_scanned);
        if self.settings.cluster.as_ref().is_some_and(|cluster| !cluster.has_files)
            && !plan.targets.is_empty()
        {
            let why = "that would change files, which this machine may lack; rewind on one that has the workspace, with `has_files = true` under [cluster], or fork";
            return Err(Error::new(ErrorKind::Refusal, why));
        }
        let mut notes = std::mem::take(&mut plan.notes);
        if self.commands.background(id).await?.iter().any(|job| job.state == JobState::Running) {
            notes.push(format!(
                "background jobs are running, and may change files again; `pawl stop {id}` ends them"
            ));
        }
        let restoration = Restoration::new(plan, on_conflict, &self.settings.safety.confinement.closed());
        let last = records.last();
        let is_recorded = last.is_some_and(|last| records_all(last, to, &restoration.files));
        let caller = self.caller.clone();
        let needs_stop = tape.state().open_run().is_some() && !last.is_some_and(is_branch);
        if needs_stop {
            notes.push("the run is unfinished, so what its commands changed is not listed yet; a rewind stops it and undoes that too".into());
        }
        Ok(Rewind { restoration, notes, to, on_conflict, is_recorded, needs_stop, tape, journal, caller })
    }
}

#[doc(hidden)]
impl Rewind {
    pub fn report(&self) -> RewindReport {
        let Restoration { files, forced, conflicts, .. } = &self.restoration;
        let explain = |Conflict { path, reason }: &Conflict| InTheWay {
            path: path.clone(),
            reason: reason.to_string(),
        };
        let restored =
            |change: &FileChange| Restored { path: change.path.clone(), action: describe::change(change) };
        RewindReport {
            session: self.tape.id().clone(),
            to: self.to,
            files: files.iter().map(restored).collect(),
            forced: forced.iter().map(explain).collect(),
            conflicts: conflicts.iter().map(explain).collect(),
            notes: self.notes.clone(),
            undo_to: None,
        }
    }

    /// Fails if conflicts stand in the way, naming them and the ways on.
    pub fn check(&self) -> Result<(), Error> {
        const MAX_NAMED: usize = 10;
        let conflicts = &self.restoration.conflicts;
        if conflicts.is_empty() || self.on_conflict == OnConflict::Skip {
            return Ok(());
        }
        let mut names: Vec<_> =
            conflicts.iter().take(MAX_NAMED).map(|conflict| conflict.path.display().to_string()).collect();
        if conflicts.len() > MAX_NAMED {
            names.push(format!("and {} more", conflicts.len() - MAX_NAMED));
        }
        let way = if conflicts.iter().any(|conflict| matches!(conflict.reason, Reason::Blocked(_))) {
            "Clear what blocks them"
        } else {
            "Add --force to replace them too (pawl keeps what it replaces)"
        };
        Err(Error::new(
            ErrorKind::Refusal,
            format!(
                "nothing changed, because of conflicts: {}. {way}, or add --skip-conflicts to leave them as they are",
                names.join(", ")
            ),
        ))
    }

    /// Returns the event to rewind to in order to undo this.
    pub async fn apply(mut self) -> Result<u64, Error> {
        self.check()?;
        let id = self.tape.id();
        if self.needs_stop {
            let why = format!(
                "session {id} has an unfinished run, so nothing changed; end it with `pawl stop {id}`"
            );
            return Err(Error::new(ErrorKind::Busy, why));
        }
        self.restoration.keep_replaced(id, &*self.journal).await?;
        if !self.is_recorded {
            self.tape.rewind(self.to, self.restoration.files.clone(), self.caller).await?;
        }
        self.restoration.apply(&*self.journal).await?;
        Ok(self.tape.state().seq() - 1)
    }
}

fn check_range(id: &SessionId, to: u64, events: u64) -> Result<(), Error> {
    if to <= events {
        return Ok(());
    }
    Err(Error::usage(format!(
        "session {id} has no event {to}, its last is {events}; `pawl sessions show {id}` lists them"
    )))
}

fn is_branch(record: &Record) -> bool {
    matches!(record.event, Event::Rewound { .. } | Event::Forked { .. })
}

/// Whether `record` is a rewind to `to` that lists all of `changes`.
fn records_all(record: &Record, to: u64, changes: &[FileChange]) -> bool {
    let Event::Rewound { to: recorded, files, .. } = &record.event else { return false };
    let mut files = files.iter();
    *recorded == to && changes.iter().all(|change| files.any(|file| file == change))
}

#[doc(hidden)]
impl From<RestoreError> for Error {
    fn from(error: RestoreError) -> Self {
        Self::new(ErrorKind::Store, error)
    }
}
