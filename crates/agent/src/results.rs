//! Finding a run by its id, and how it stands.

use pawl_core::{
    event::{Event, Failure, Outcome, Status},
    journal::{RunEntry, RunFilter},
    text::one_line,
};

use crate::{Error, ErrorKind, Pawl, RunResult, SessionId};

impl Pawl {
    /// For input that steered a run, that run's.
    #[doc(hidden)]
    pub async fn run_entry(&self, id: &str) -> Result<RunEntry, Error> {
        let store = self.store().await?;
        let mut entry = store.runs(RunFilter::Id(id)).await?.pop();
        if let Some(taker) = entry.as_ref().and_then(|entry| entry.taken_by.clone()) {
            entry = store.runs(RunFilter::Id(&taker)).await?.pop();
        }
        entry
            .ok_or_else(|| Error::new(ErrorKind::NotFound, format!("there is no run {:?}", one_line(id, 80))))
    }

    /// The last few whose ids start so.
    #[doc(hidden)]
    pub async fn runs_like(&self, start: &str) -> Result<Vec<RunEntry>, Error> {
        Ok(self.store().await?.runs(RunFilter::Prefix(start)).await?)
    }

    /// Who began the session, or has input waiting to. `None` if there is no such session.
    #[doc(hidden)]
    pub async fn owner_of(&self, session: &SessionId) -> Result<Option<String>, Error> {
        Ok(match self.find_session(session).await? {
            Some(row) => Some(row.principal),
            None => self.store().await?.runs(RunFilter::In(session)).await?.pop().map(|run| run.principal),
        })
    }

    /// How the run ended, or how it stands.
    #[doc(hidden)]
    pub async fn result(&self, id: &str) -> Result<RunResult, Error> {
        if let Some(remote) = &self.remote {
            return remote.result(id).await;
        }
        let (RunEntry { id, session, started, ended, is_withdrawn, .. }, journal) =
            (self.run_entry(id).await?, self.journal().await?);
        let blank = |status, error| Outcome::new(status, String::new(), Default::default(), error);
        let cancelled = |why: &str| {
            blank(Status::Cancelled, Some(Failure { kind: ErrorKind::Cancelled, message: why.into() }))
        };
        let outcome = match (started, ended) {
            (_, Some(seq))
                if let Some(Event::RunFinished(outcome)) =
                    journal.read(&session, seq - 1, 1).await?.pop().map(|record| record.event) =>
            {
                outcome
            }
            (Some(_), _) => match self.state_of(&session).await?.run().filter(|run| run.id() == id) {
                Some(run) => run.outcome(),
                // It may have ended, and the next begun, since it was looked up.
                None if self.run_entry(&id).await?.ended != ended => return Box::pin(self.result(&id)).await,
                None => cancelled("its session went on without it"),
            },
            (None, _) if is_withdrawn => cancelled("it was cancelled before it began"),
            (None, _) => blank(Status::Queued, None),
        };
        Ok(RunResult::of_run(session, id, outcome))
    }

    /// What that run had read that may be an attacker's words. Where that can no longer be told, it counts as tainted.
    pub(crate) async fn taint_of(&self, session: &SessionId, run: &str) -> Result<Option<String>, Error> {
        let state = self.state_of(session).await?;
        let is_known = state.run().is_some_and(|latest| latest.id() == run || latest.is_direct());
        Ok(if is_known { state.taint().any_source() } else { Some(format!("session {session}")) })
    }
}
