//! Looking at sessions, compacting and deleting them.

use pawl_config::AgentSettings;
use pawl_core::{
    CancellationToken,
    event::{Event, Record, RunStart},
    id::{BlobId, SessionId},
    journal::{Content, SessionFilter, SessionSummary},
    toolbox::Toolbox,
};
use pawl_engine::{Engine, Tape};

use crate::{Error, ErrorKind, Pawl, chores::Chore, pawl::refuse_child};

impl Pawl {
    /// The most recently used first.
    #[doc(hidden)]
    pub async fn sessions(&self, limit: Option<usize>) -> Result<Vec<SessionSummary>, Error> {
        self.find_sessions(SessionFilter { limit, ..SessionFilter::default() }).await
    }

    #[doc(hidden)]
    pub async fn session(&self, id: &SessionId) -> Result<SessionSummary, Error> {
        self.find_session(id).await?.ok_or_else(|| Error::no_session(id))
    }

    pub(crate) async fn find_session(&self, id: &SessionId) -> Result<Option<SessionSummary>, Error> {
        let filter = SessionFilter { id: Some(id.clone()), ..SessionFilter::default() };
        Ok(self.find_sessions(filter).await?.pop())
    }

    /// The conversation that was last used in the workspace of this agent, or of the default one.
    pub async fn latest_session(&self, agent: Option<&str>) -> Result<SessionId, Error> {
        let workspace = self.workspace_of(self.settings.agent(agent.unwrap_or("default"))?)?;
        let none =
            Error::usage(format!("there is no session to continue in {}; start one", workspace.display()));
        let filter = SessionFilter {
            workspace: Some(workspace),
            conversations: true,
            limit: Some(1),
            ..SessionFilter::default()
        };
        self.find_sessions(filter).await?.pop().map(|session| session.id).ok_or(none)
    }

    /// Those of this folder that hold messages, the most recently used first.
    #[doc(hidden)]
    pub async fn conversations(&self, limit: usize) -> Result<Vec<SessionSummary>, Error> {
        let workspace = Some(self.workspace_of(self.settings.agent("default")?)?);
        let filter =
            SessionFilter { workspace, conversations: true, limit: Some(limit), ..SessionFilter::default() };
        self.find_sessions(filter).await
    }

    #[doc(hidden)]
    pub async fn find_sessions(&self, filter: SessionFilter) -> Result<Vec<SessionSummary>, Error> {
        Ok(self.journal().await?.sessions(&filter).await?)
    }

    #[doc(hidden)]
    pub async fn events(&self, id: &SessionId) -> Result<Vec<Record>, Error> {
        let records = pawl_engine::read_until(&*self.journal().await?, id, u64::MAX).await?;
        if records.is_empty() { Err(Error::no_session(id)) } else { Ok(records) }
    }

    /// Up to `limit` that follow event `after`.
    #[doc(hidden)]
    pub async fn events_after(&self, id: &SessionId, after: u64, limit: usize) -> Result<Vec<Record>, Error> {
        Ok(self.journal().await?.read(id, after, limit).await?)
    }

    /// The last `count` events of a stream that is no session.
    pub(crate) async fn tail(&self, stream: &SessionId, count: u64) -> Result<Vec<Record>, Error> {
        let Some(last) = self.journal().await?.last(stream).await? else { return Ok(Vec::new()) };
        self.events_after(stream, last.seq.saturating_sub(count), usize::MAX).await
    }

    /// One that this session holds.
    #[doc(hidden)]
    pub async fn blob(&self, session: &SessionId, id: &BlobId) -> Result<Content, Error> {
        let journal = self.journal().await?;
        let none = || Error::new(ErrorKind::NotFound, format!("session {session} has no blob {id}"));
        Ok(journal.open(&journal.find(session, id.as_str()).await?.ok_or_else(none)?).await?)
    }

    /// The session's last `count` events, leaving out those that a rewind has undone.
    #[doc(hidden)]
    pub async fn recent_events(&self, id: &SessionId, count: usize) -> Result<Vec<Record>, Error> {
        let journal = self.journal().await?;
        let mut end = journal.last(id).await?.map_or(0, |last| last.seq);
        let mut found = Vec::new();
        while end > 0 && found.len() < count {
            let wanted = (count - found.len()).min(usize::try_from(end).unwrap_or(usize::MAX));
            let page = journal.read(id, end - wanted as u64, wanted).await?;
            end -= wanted as u64;
            for record in page.into_iter().rev() {
                let back_to = if let Event::Rewound { to, .. } = record.event { Some(to) } else { None };
                let seq = record.seq;
                found.push(record);
                if let Some(to) = back_to {
                    end = to.min(seq - 1);
                    break;
                }
            }
        }
        found.reverse();
        Ok(found)
    }

    /// Has the session's model sum up its older messages now. Gives the estimated tokens of a request before and after.
    #[doc(hidden)]
    pub async fn compact(&self, id: &SessionId) -> Result<(u64, u64), Error> {
        let mut tape = self.tape_at_rest(id).await?;
        let before = tape.state().transcript().tokens();
        let Some(start) = tape.state().run().map(|run| run.start().clone()) else {
            return Ok((before, before));
        };
        let engine = self.engine_after(start).await?;
        if let Some(why) = engine.compact(&mut tape, &CancellationToken::new(), &mut |_| {}).await? {
            return Err(Error::new(
                ErrorKind::Server,
                format!("session {id} is unchanged, as no summary could be had: {why}"),
            ));
        }
        Ok((before, tape.state().transcript().tokens()))
    }

    /// Takes the lease of a session that a model is to be asked about, between two of its runs.
    pub(crate) async fn tape_at_rest(&self, id: &SessionId) -> Result<Tape, Error> {
        self.check_switch().await?;
        let tape = self.existing_tape(id).await?;
        if tape.state().open_run().is_some() {
            let why = format!("session {id} has an unfinished run; resume or stop it first");
            return Err(Error::new(ErrorKind::Busy, why));
        }
        Ok(tape)
    }

    /// With the workspace and the model of this run, and no tools.
    pub(crate) async fn engine_after(&self, start: RunStart) -> Result<Engine, Error> {
        let settings = self.settings_in(&start.workspace).await?;
        let model = Some(start.model).filter(|model| !model.is_empty());
        let chosen = settings.model_for(&AgentSettings { model, ..Default::default() });
        let mut engine = self.engine(&settings, &start.workspace, Toolbox::default()).await?;
        engine.models = self.chain(&settings, &chosen).await?;
        Ok(engine)
    }

    /// Ends the session's commands and removes its text, and its sub-agents', from every file under the home folder.
    pub async fn delete_session(&self, id: &SessionId) -> Result<(), Error> {
        refuse_child(id)?;
        let _lease = self.journal().await?.lease(id).await?;
        self.session(id).await?;
        self.drop_session(id).await?;
        self.scrub().await
    }

    /// The caller holds its lease. Its text is gone only after [`Self::scrub`].
    pub(crate) async fn drop_session(&self, id: &SessionId) -> Result<(), Error> {
        let children =
            self.find_sessions(SessionFilter { under: Some(id.clone()), ..SessionFilter::default() }).await?;
        for session in children.iter().map(|child| &child.id).chain([id]) {
            self.do_everywhere(Chore::Forget(session.clone())).await?;
        }
        Ok(self.store().await?.drop_session(id).await?)
    }

    pub(crate) async fn scrub(&self) -> Result<(), Error> {
        let scrubbed = self.store().await?.scrub().await;
        self.library().await?.drop_deleted_sessions().await?;
        Ok(scrubbed?)
    }
}
