//! Listing what runs wait for, and answering it from any process.

use pawl_core::{
    approval::{About, Answer, Approval, Decision, means_yes},
    event::{Event, Status},
    journal::{SessionSummary, StoreError},
};
use pawl_engine::DecideError;
use serde::Serialize;

use crate::{Error, ErrorKind, Pawl, SessionId};

#[derive(Clone, Debug, Serialize)]
pub struct OpenApproval {
    #[serde(flatten)]
    pub approval: Approval,
    pub session: SessionId,
    pub run: String,
    pub workspace: std::path::PathBuf,
}

impl Pawl {
    /// The approvals that can still be answered, the oldest first.
    #[doc(hidden)]
    pub async fn approvals(&self) -> Result<Vec<OpenApproval>, Error> {
        let (mut open, now) = (self.undecided().await?, jiff::Timestamp::now());
        open.retain(|open| open.approval.expires > now);
        Ok(open)
    }

    /// Those too that have expired, which nothing has noticed yet.
    async fn undecided(&self) -> Result<Vec<OpenApproval>, Error> {
        let mut found = Vec::new();
        for session in self.unfinished().await?.into_iter().rev() {
            if let Some(approval) = self.awaited_by(&session).await? {
                let SessionSummary { id, run, workspace, .. } = session;
                found.push(OpenApproval { approval, session: id, run, workspace });
            }
        }
        Ok(found)
    }

    /// The request is the last event of a waiting session, or nearly so.
    pub(crate) async fn awaited_by(&self, session: &SessionSummary) -> Result<Option<Approval>, Error> {
        for before in (0..session.events).rev().take_while(|_| session.status == Status::Waiting) {
            let record = self.journal().await?.read(&session.id, before, 1).await?.pop();
            if let Some(Event::ApprovalRequested(approval)) = record.map(|record| record.event) {
                return Ok(Some(approval));
            }
        }
        Ok(None)
    }

    /// Only records the answer. Returns the session, which can then be resumed.
    #[doc(hidden)]
    pub async fn decide(&self, id: &str, answer: Answer) -> Result<SessionId, Error> {
        let found = self.undecided().await?.into_iter().find(|open| open.approval.id == id.trim());
        let OpenApproval { approval, session, workspace, .. } =
            found.ok_or_else(|| DecideError::Closed(id.into()))?;
        let mut tape = self.existing_tape(&session).await?;
        let decision = Decision { id: approval.id, answer, caller: self.caller.clone() };
        self.guard(&self.settings, &workspace).await?.decide(&mut tape, decision, &mut |_| {}).await?;
        Ok(session)
    }

    /// Answers what `session` waits for, with words as a person types them.
    #[doc(hidden)]
    pub async fn answer(&self, session: &SessionId, words: &str) -> Result<(), Error> {
        let Some(approval) = self.awaited_by(&self.session(session).await?).await? else {
            return Err(Error::usage(format!("session {session} waits for no answer; leave --answer out")));
        };
        if matches!(approval.about, About::Timer { .. }) && !means_yes(words) {
            return Err(Error::usage(format!(
                "session {session} waits for a time, not an answer. `--answer yes` ends the wait, and `pawl stop {session}` the run"
            )));
        }
        self.decide(&approval.id, Answer::typed(words, &approval)).await.map(drop)
    }
}

impl From<DecideError> for Error {
    fn from(error: DecideError) -> Self {
        match error {
            DecideError::Store(error) => StoreError::into(error),
            DecideError::OnlyOnce(_) => Self::usage(error),
            DecideError::Closed(_) | DecideError::Expired { .. } => Self::new(ErrorKind::Refusal, error),
            DecideError::Blocked(_) => Self::new(ErrorKind::Guardrail, error),
        }
    }
}
