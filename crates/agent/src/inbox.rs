//! Input for a session that is busy: putting it in line, taking it back, and starting it.

use pawl_core::{
    event::Input,
    inbox::{MAX_QUEUED, Manner, Queued},
};
use pawl_engine::{change_inbox, read_inbox};

use crate::{
    Error, ErrorKind, Pawl, Prepared, SessionId, Task,
    attachments::{self, Attached},
    run::{check_prompt, random_id},
};

impl Pawl {
    /// Returns once the input is on disk.
    pub(crate) async fn enqueue(
        &self,
        session: &SessionId,
        (mut text, attached): (String, Vec<Attached>),
        steers: bool,
        manner: Manner,
    ) -> Result<Queued, Error> {
        check_prompt(&text)?;
        let journal = self.journal().await?;
        let inbox = read_inbox(&*journal, session).await?;
        if inbox.waiting().count() >= MAX_QUEUED {
            let why = format!(
                "{MAX_QUEUED} messages wait for session {session} already; let it catch up, or cancel"
            );
            return Err(Error::new(ErrorKind::Busy, why));
        }
        let workspace =
            self.workspace_of(self.settings.agent(manner.agent.as_deref().unwrap_or("default"))?)?;
        let guard = self.guard(&self.settings, &workspace).await?;
        let screened = guard.screen_attachment(&mut text).await;
        screened.map_err(|blocked| Error::new(ErrorKind::Guardrail, format!("the message was {blocked}")))?;
        let attachments =
            attachments::store(attachments::load(attached, &guard).await?, &*journal, session).await?;
        // A slash command is expanded only where it starts a run.
        let steers = steers && !self.is_slash_command(&text, &workspace);
        let input = Input { text, attachments, caller: self.caller.clone(), relayed: None };
        let queued = Queued { id: random_id(16), input, steers, manner };
        change_inbox(&*journal, session, inbox.add(queued.clone())).await?;
        Ok(queued)
    }

    /// Oldest first.
    pub(crate) async fn queued(&self, session: &SessionId) -> Result<Vec<Queued>, Error> {
        Ok(read_inbox(&*self.journal().await?, session).await?.waiting().cloned().collect())
    }

    /// Says whether the input was still waiting.
    pub(crate) async fn withdraw(&self, session: &SessionId, id: &str) -> Result<bool, Error> {
        let journal = self.journal().await?;
        let Some(event) = read_inbox(&*journal, session).await?.remove(id, true) else { return Ok(false) };
        change_inbox(&*journal, session, event).await?;
        Ok(true)
    }

    /// `None` if it waits no longer. That is looked up under the lease, so no two processes start it.
    pub(crate) async fn prepare_queued(
        &self,
        session: &SessionId,
        id: &str,
    ) -> Result<Option<Prepared>, Error> {
        self.check_switch().await?;
        let tape = self.tape(session).await?;
        let Some(queued) = self.queued(session).await?.into_iter().find(|queued| queued.id == id) else {
            return Ok(None);
        };
        let task = Task { manner: queued.manner.clone(), ..Task::new(&queued.input.text) };
        self.prepare_in(tape, task, Some(queued)).await.map(Some)
    }
}
