//! Input that waits for its turn: putting it in line, taking it back, and starting it.

use pawl_core::{
    event::{Event, Input, Record, Relayed},
    inbox::{MAX_QUEUED, Manner, Orders, Queued},
    journal::{Durability, RunEntry, RunFilter},
    outbox::{Delivery, Outbox},
    schedule::Target,
};
use pawl_engine::{Tape, change_inbox, now, read_inbox};

use crate::{
    Error, ErrorKind, Pawl, Prepared, SessionId, Task, Workflow,
    attachments::{self, Attached},
    pawl::refuse_child,
    random::{random_id, random_session},
    run::{check_prompt, check_schema, check_size},
    task::{Way, What},
};

/// Input on its way into an inbox.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Submission {
    /// Also that of its run.
    pub id: String,
    pub session: SessionId,
    pub text: String,
    pub attachments: Vec<Attached>,
    pub steers: bool,
    pub manner: Manner,
    pub orders: Orders,
    pub relayed: Option<Relayed>,
    /// They get their ids when it is queued.
    pub(crate) deliveries: Vec<Delivery>,
    /// What goes to disk together with it.
    pub(crate) with: Vec<Record>,
}

impl Submission {
    /// In a new session, unless one is named.
    pub fn new(session: Option<SessionId>, text: String) -> Result<Self, Error> {
        let session = session.unwrap_or_else(random_session);
        let (attachments, steers, manner, orders, relayed, deliveries, with) = Default::default();
        Ok(Self {
            id: random_id(16),
            session,
            text,
            attachments,
            steers,
            manner,
            orders,
            relayed,
            deliveries,
            with,
        })
    }

    pub(crate) fn of_task(task: Task, session: SessionId) -> Result<Self, Error> {
        let (What::Prompt(text), Way::Converse, None) = (task.what, task.way, task.goal) else {
            return Err(Error::usage(
                "with --remote, a task can only be a message: no goal, team, workflow or call",
            ));
        };
        let orders = Orders { schema: task.schema, ..Orders::default() };
        Ok(Self {
            attachments: task.attachments,
            manner: task.manner,
            orders,
            ..Self::new(Some(session), text)?
        })
    }
}

impl Pawl {
    /// Returns once the input is on disk.
    pub(crate) async fn enqueue(&self, submission: Submission) -> Result<Queued, Error> {
        if let Some(remote) = &self.remote {
            let id = remote.send(&submission).await?;
            let Submission { session: to, text, steers, manner, orders, .. } = submission;
            let input = Input { text, attachments: Vec::new(), caller: self.caller.clone(), relayed: None };
            return Ok(Queued { id, to, input, steers, manner, orders });
        }
        let Submission { id, session, text, attachments, steers, manner, orders, relayed, deliveries, with } =
            submission;
        refuse_child(&session.as_str().parse().map_err(Error::usage)?)?;
        let has_files = orders.chat.as_ref().is_some_and(|arrival| !arrival.files.is_empty());
        if orders.workflow.is_some() || has_files { check_size(&text) } else { check_prompt(&text) }?;
        orders.schema.iter().try_for_each(check_schema)?;
        let journal = self.journal().await?;
        let inbox = read_inbox(&*journal, &session).await?;
        if inbox.waiting().count() >= MAX_QUEUED {
            let why = format!(
                "{MAX_QUEUED} messages wait for session {session} already; let it catch up, or cancel"
            );
            return Err(Error::new(ErrorKind::RateLimit, why));
        }
        let workspace = match self.workspace_for(&manner, &orders).await {
            // Nobody is there to hear of it, so it becomes a failed run, whose result is delivered.
            Err(_) if orders.afresh => self.sources.directory.clone(),
            found => found?,
        };
        let guard = self.guard(&self.settings, &workspace).await?;
        let text = screened(text, &guard).await?;
        let attachments =
            attachments::store(attachments::load(attachments, &guard).await?, &*journal, &session).await?;
        // A slash command is expanded only where it starts a run.
        let steers = steers && !self.is_slash_command(&text, &workspace);
        let input = Input { text, attachments, caller: self.caller.clone(), relayed };
        let queued = Queued { id, to: session.clone(), input, steers, manner, orders };
        let mut records = vec![Record::shared(session.inbox(), now(), inbox.add(queued.clone()))];
        let floor = if deliveries.is_empty() { 0 } else { self.look_in_outbox(Outbox::floor).await? };
        for (mut delivery, number) in deliveries.into_iter().map(Box::new).zip(1..) {
            (delivery.id, delivery.of) = (format!("{}-{number}", queued.id), queued.id.clone());
            if self.settings.daemon.targets().any(|target| *target == delivery.to) {
                delivery.to = Target::sealed(&delivery.to);
            }
            records.push(Record::shared(
                SessionId::of_outbox(),
                now(),
                Event::DeliveryQueued { delivery, floor },
            ));
        }
        records.extend(with);
        journal.append(&records, Durability::Synced).await?;
        Ok(queued)
    }

    /// As the journal has it now.
    pub(crate) async fn look_in_outbox<T>(&self, look: impl FnOnce(&Outbox) -> T) -> Result<T, Error> {
        let (journal, stream, mut known) =
            (self.journal().await?, SessionId::of_outbox(), self.outbox.lock().await);
        let outbox = match &mut *known {
            Some(outbox) => outbox,
            none => none.insert(Outbox::before(journal.last(&stream).await?.as_ref())),
        };
        journal.read(&stream, outbox.seq(), usize::MAX).await?.iter().for_each(|record| outbox.apply(record));
        Ok(look(outbox))
    }

    /// Fails if the agent or the workflow does not exist.
    async fn workspace_for(&self, manner: &Manner, orders: &Orders) -> Result<std::path::PathBuf, Error> {
        if let Some(name) = &orders.workflow {
            self.listed_workflow(name).await?;
        }
        self.workspace_of(self.settings.agent(manner.agent.as_deref().unwrap_or("default"))?)
    }

    /// Oldest first.
    #[doc(hidden)]
    pub async fn queued(&self, session: &SessionId) -> Result<Vec<Queued>, Error> {
        match &self.remote {
            Some(remote) => remote.queued(session).await,
            None => Ok(read_inbox(&*self.journal().await?, session).await?.waiting().cloned().collect()),
        }
    }

    /// The input with this id, as it was queued.
    pub(crate) async fn queued_as(&self, id: &str) -> Result<Option<Queued>, Error> {
        let Some(RunEntry { session, queued: Some(seq), .. }) =
            self.store().await?.runs(RunFilter::Id(id)).await?.pop()
        else {
            return Ok(None);
        };
        let event = self.events_after(&session.inbox(), seq - 1, 1).await?.pop().map(|record| record.event);
        Ok(if let Some(Event::InputQueued { queued, .. }) = event { Some(*queued) } else { None })
    }

    /// Says whether the input was still waiting.
    pub(crate) async fn withdraw(&self, session: &SessionId, id: &str) -> Result<bool, Error> {
        if let Some(remote) = &self.remote {
            return remote.withdraw(session, id).await;
        }
        let journal = self.journal().await?;
        let Some(event) = read_inbox(&*journal, session).await?.remove(id, true) else { return Ok(false) };
        change_inbox(&*journal, session, event).await?;
        // Whoever holds the lease may be starting it.
        journal.request_stop(session, id).await?;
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
        match self.queued(session).await?.into_iter().find(|queued| queued.id == id) {
            Some(queued) => self.start_queued(tape, queued, Vec::new()).await.map(Some),
            None => Ok(None),
        }
    }

    /// `gathered` are the further inputs whose words it holds.
    pub(crate) async fn start_queued(
        &self,
        tape: Tape,
        queued: Queued,
        gathered: Vec<String>,
    ) -> Result<Prepared, Error> {
        let Orders { workflow, schema, allow, afresh, chat, .. } = queued.orders.clone();
        let way = match workflow {
            Some(name) => Way::Workflow(Box::new(Workflow::load(&self.listed_workflow(&name).await?)?)),
            None => Way::Converse,
        };
        let task = Task {
            manner: queued.manner.clone(),
            way,
            schema,
            allow,
            afresh,
            chat: chat.map(|arrival| Box::new(arrival.venue)),
            gathered,
            ..Task::new(&queued.input.text)
        };
        self.prepare_in(tape, task, Some(queued)).await
    }
}

pub(crate) async fn screened(mut text: String, guard: &pawl_engine::Guard) -> Result<String, Error> {
    match guard.screen_attachment(&mut text).await {
        Ok(()) => Ok(text),
        Err(blocked) => Err(Error::new(ErrorKind::Guardrail, format!("the message was {blocked}"))),
    }
}
