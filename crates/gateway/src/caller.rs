//! Who makes a request, and what of the journal is theirs to see.

use std::sync::Arc;

use axum::http::{HeaderMap, Request, request::Parts};
use pawl_agent::{
    CancellationToken, Error, Pawl, SessionId,
    internal::{
        Daemon, Submission,
        access::{Key, Role},
        event::Relayed,
        journal::RunEntry,
        text::one_line,
    },
};

use crate::{limits::Pass, refusal::Refusal, server::State};

pub struct Cx {
    pub state: Arc<State>,
    /// It acts in the caller's name.
    pub pawl: Pawl,
    /// `None` on an open route, for a signed webhook, and for the visitor of a share.
    pub key: Option<Key>,
    pub parts: Parts,
    /// Cancelled once nobody waits for the handler.
    pub gone: CancellationToken,
    #[expect(dead_code, reason = "the request counts as open while this lives")]
    pub pass: Option<Pass>,
}

pub fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim).filter(|text| !text.is_empty())
}

impl Cx {
    pub fn daemon(&self) -> &Daemon {
        &self.state.daemon
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        header_text(&self.parts.headers, name)
    }

    /// For a response that lasts. The headers and the address would keep the buffer that they came in.
    pub fn without_head(self) -> Self {
        Self { parts: Request::new(()).into_parts().0, ..self }
    }

    pub fn principal(&self) -> &str {
        self.key.as_ref().map_or("", |key| &key.principal)
    }

    pub fn is_admin(&self) -> bool {
        self.key.as_ref().is_some_and(|key| key.role == Role::Admin)
    }

    /// The principal, if it sees only what is its own.
    pub fn only(&self) -> Option<&str> {
        self.key.as_ref().is_none_or(|key| key.role == Role::Operator).then(|| self.principal())
    }

    /// Whether the caller may see what is `owner`'s.
    pub fn sees(&self, owner: &str) -> bool {
        self.only().is_none_or(|own| own == owner)
    }

    /// Someone else's is told apart from none in no way.
    pub async fn check_session(&self, session: &SessionId) -> Result<(), Refusal> {
        match self.pawl.owner_of(&session.root()).await? {
            Some(owner) if session.is_session() && self.sees(&owner) => Ok(()),
            _ => Err(Refusal::not_found(format!("there is no session {session}"))),
        }
    }

    pub async fn run(&self, id: &str) -> Result<RunEntry, Refusal> {
        let run = self.pawl.run_entry(id).await?;
        let hidden = |_| Refusal::not_found(format!("there is no run {:?}", one_line(id, 80)));
        self.check_session(&run.session).await.map_err(hidden).map(|()| run)
    }

    /// What the caller's words taint a session with. Only an admin's are the owner's.
    pub fn taint(&self) -> Option<String> {
        (!self.is_admin()).then(|| format!("messages from {}", self.principal()))
    }

    /// Puts the caller's words in line, and gives the session and the run.
    pub async fn submit(
        &self,
        mut submission: Submission,
        is_named: bool,
    ) -> Result<(SessionId, String), Refusal> {
        let principal = self.principal();
        let is_kept = submission.session.is_automatic() || submission.session.is_for_chats();
        if is_kept && self.check_session(&submission.session).await.is_err() {
            return Err(Refusal::invalid(
                "names that start with `chat:`, `cron:` or `wake:` are pawl's own; choose another",
            ));
        } else if let taint @ Some(_) = self.taint() {
            submission.relayed = Some(Relayed { from: format!("key {principal}"), taint });
        }
        let repeat = self.idempotency_key().map(|key| (key, submission.text.clone()));
        let submission =
            repeat.iter().fold(submission, |submission, (key, _)| submission.keyed(principal, key));
        let (id, wanted) = (submission.id.clone(), submission.session.clone());
        let (session, is_new) = self.daemon().submit(&self.pawl, submission, !self.is_admin()).await?;
        if let Some((_, text)) = repeat.filter(|_| !is_new)
            && (is_named && session != wanted || !self.daemon().was_given(&self.pawl, &id, text).await?)
        {
            let status = axum::http::StatusCode::UNPROCESSABLE_ENTITY;
            return Err(Refusal::new(
                status,
                "invalid_request",
                "this Idempotency-Key was used for another message; make a new one for each",
            ));
        }
        Ok((session, id))
    }

    pub fn idempotency_key(&self) -> Option<String> {
        let key = self.parts.headers.get("idempotency-key").filter(|key| !key.is_empty());
        key.map(|key| key.as_bytes().escape_ascii().to_string())
    }

    /// Resolves once the caller's key no longer counts.
    pub fn revoked(&self) -> impl Future<Output = ()> + use<> {
        self.daemon().clone().revoked(self.key.as_ref().map(|key| key.id.clone()).unwrap_or_default())
    }

    /// Waits for something only while the caller does, and may.
    pub async fn await_for_caller<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Refusal> {
        tokio::select! {
            biased;
            () = self.revoked() => Err(Refusal::anonymous("the key was revoked")),
            done = work => Ok(done?),
            () = self.gone.cancelled() => Err(Refusal::invalid("the client has gone")),
        }
    }
}
