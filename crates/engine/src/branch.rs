//! Gives a session another past: a copy of someone else's, or an earlier point of its own.

use pawl_core::{
    event::{Caller, Event, FileChange, Record, Status},
    id::SessionId,
    journal::{Durability, StoreError},
    machine::{Run, Session},
};

use crate::tape::{Tape, read_until};

impl Tape {
    /// Fills an empty session with a copy of `records`, the first events of the session `from`.
    ///
    /// A run that they leave open can be resumed by a person, but its open calls stay with the original,
    /// as do the answers that were given for the session.
    pub async fn adopt(&mut self, mut records: Vec<Record>, from: SessionId) -> Result<(), StoreError> {
        records.iter_mut().for_each(|record| record.session = self.id().clone());
        let state = Session::fold(&records);
        let has_grants =
            !state.granted().is_empty() || state.run().is_some_and(|run| !run.start().allow.is_empty());
        let holds_on = state.open_run().is_some() || has_grants;
        self.stage_folded(records, state);
        if holds_on {
            self.stage(Event::Forked { from });
        }
        self.commit(Durability::Synced, &mut |_| {}).await
    }

    /// Takes on the state that `session` had after event `to`. That is this session, or one whose copy it is to be.
    pub(crate) async fn go_back_to(
        &mut self,
        session: &SessionId,
        to: u64,
        caller: Caller,
    ) -> Result<(), StoreError> {
        if self.state().seq() > to {
            return self.rewind(to, Vec::new(), caller).await;
        }
        let records = read_until(&**self.journal(), session, to).await?;
        // The original may have been deleted since.
        if self.state().seq() == 0 && !records.is_empty() {
            self.adopt(records, session.clone()).await?;
        }
        Ok(())
    }

    pub async fn clear_taint(&mut self, caller: Caller) -> Result<(), StoreError> {
        self.stage(Event::TaintCleared(caller));
        self.commit(Durability::Synced, &mut |_| {}).await
    }

    /// Goes back to the state after event `to`, and records the intent to restore `files`.
    pub async fn rewind(
        &mut self,
        to: u64,
        files: Vec<FileChange>,
        caller: Caller,
    ) -> Result<(), StoreError> {
        let mut state = Session::fold(&read_until(&**self.journal(), self.id(), to).await?);
        let status = state.run().map_or(Status::Completed, |run| run.outcome().status);
        let status = if status.is_final() { status } else { Status::Running };
        let run = state.run().map_or("", Run::id).to_owned();
        let record = self.next_record(run, Event::Rewound { to, status, files, caller });
        state.apply(&record);
        self.stage_folded(vec![record], state);
        self.commit(Durability::Synced, &mut |_| {}).await
    }
}
