//! Listing what runs wait for, and answering it from any process.

use std::time::{Duration, Instant};

use pawl_core::{
    approval::{About, Answer, Approval, Decision, Lasts, Verdict, means_yes},
    event::{Event, Status},
    journal::{SessionFilter, SessionSummary, StoreError},
};
use pawl_engine::DecideError;
use serde::Serialize;

use crate::{Error, ErrorKind, Pawl, SessionId};

/// How long a process that has just asked may still hold the session.
const LETTING_GO: Duration = Duration::from_secs(3);

/// What a run waits for: a yes, or the answer to a question.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct OpenApproval {
    #[doc(hidden)]
    #[serde(flatten)]
    pub approval: Approval,
    /// The one to resume afterwards.
    pub session: SessionId,
    /// The id of the run that waits.
    pub run: String,
    /// Where that works.
    pub workspace: std::path::PathBuf,
}

impl OpenApproval {
    /// For [`Pawl::approve`], [`Pawl::deny`] and [`Pawl::reply`].
    pub fn id(&self) -> &str {
        &self.approval.id
    }

    /// A line that says what is asked and why, and then the exact call.
    pub fn prompt(&self) -> &str {
        &self.approval.prompt
    }
}

impl Pawl {
    /// Lets a call run once. Like the next two, it only records that; [`Self::resume`] or a daemon goes on.
    pub async fn approve(&self, id: &str) -> Result<(), Error> {
        self.decide(id, Answer::once(Verdict::Approved, "")).await.map(drop)
    }

    /// Refuses a call. The model is told the reason.
    pub async fn deny(&self, id: &str, reason: &str) -> Result<(), Error> {
        self.decide(id, Answer::once(Verdict::Denied, reason)).await.map(drop)
    }

    /// Answers with a person's words. To a call, anything but a clear yes is a no.
    pub async fn reply(&self, id: &str, words: &str) -> Result<(), Error> {
        let asker = self.asker(id).await?.ok_or_else(|| DecideError::Closed(id.into()))?;
        self.answer_for_now((&asker.id, id), words).await
    }

    /// The approvals that can still be answered, the oldest first.
    pub async fn approvals(&self) -> Result<Vec<OpenApproval>, Error> {
        let waiting = SessionFilter { status: Some(Status::Waiting), ..SessionFilter::default() };
        let mut open = self.approvals_of(self.find_sessions(waiting).await?).await?;
        open.reverse();
        Ok(open)
    }

    /// Those of these sessions that can still be answered.
    #[doc(hidden)]
    pub async fn approvals_of(&self, sessions: Vec<SessionSummary>) -> Result<Vec<OpenApproval>, Error> {
        let (mut found, now) = (Vec::new(), jiff::Timestamp::now());
        for session in sessions {
            if let Some(approval) = self.awaited_by(&session).await?.filter(|approval| approval.expires > now)
            {
                let SessionSummary { id, run, workspace, .. } = session;
                found.push(OpenApproval { approval, session: id, run, workspace });
            }
        }
        Ok(found)
    }

    /// The session that waits for this approval, also if that has expired unnoticed.
    #[doc(hidden)]
    pub async fn asker(&self, id: &str) -> Result<Option<SessionSummary>, Error> {
        Ok(self
            .find_sessions(SessionFilter { asks: Some(id.trim().into()), ..SessionFilter::default() })
            .await?
            .pop())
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
        if let Some(remote) = &self.remote {
            return remote.decide(id, answer).await;
        }
        let deadline = Instant::now() + LETTING_GO;
        loop {
            let session = self.asker(id).await?.ok_or_else(|| DecideError::Closed(id.into()))?;
            let mut tape = match self.existing_tape(&session.id).await {
                Err(busy) if busy.kind() == ErrorKind::Busy && Instant::now() < deadline => continue,
                tape => tape?,
            };
            let decision = Decision { id: id.trim().into(), answer, caller: self.caller.clone() };
            self.guard(&self.settings, &session.workspace)
                .await?
                .decide(&mut tape, decision, &mut |_| {})
                .await?;
            return Ok(session.id);
        }
    }

    /// Answers what `session` waits for, with words as a person types them.
    #[doc(hidden)]
    pub async fn answer(&self, session: &SessionId, words: &str) -> Result<(), Error> {
        let (id, answer) = self.typed(session, words).await?;
        self.decide(&id, answer).await.map(drop)
    }

    /// Likewise, but only the approval with this id, and `always` counts only for the session.
    #[doc(hidden)]
    pub async fn answer_for_now(&self, (session, id): (&SessionId, &str), words: &str) -> Result<(), Error> {
        let (_, mut answer) = self.typed(session, words).await?;
        if answer.lasts == Lasts::Always {
            answer.lasts = Lasts::Session;
        }
        self.decide(id, answer).await.map(drop)
    }

    async fn typed(&self, session: &SessionId, words: &str) -> Result<(String, Answer), Error> {
        let Some(approval) = self.awaited_by(&self.session(session).await?).await? else {
            return Err(Error::usage(format!("session {session} waits for no answer; leave --answer out")));
        };
        if matches!(approval.about, About::Timer { .. }) && !means_yes(words) {
            return Err(Error::usage(format!(
                "session {session} waits for a time, not an answer. `--answer yes` ends the wait, and `pawl stop {session}` the run"
            )));
        }
        Ok((approval.id.clone(), Answer::typed(words, &approval)))
    }
}

#[doc(hidden)]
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
