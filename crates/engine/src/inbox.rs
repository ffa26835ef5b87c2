//! Reads a session's inbox, and moves input from there into the run.

use pawl_core::{
    event::{Event, Guarded, Input, Record},
    guardrail::Stage,
    hook::Occasion,
    id::SessionId,
    inbox::Inbox,
    journal::{Durability, Journal, StoreError},
    machine::Run,
};

use crate::{UNTRUSTED, drive::Drive, tape::now};

pub async fn read_inbox(journal: &dyn Journal, session: &SessionId) -> Result<Inbox, StoreError> {
    let last = journal.last(&session.inbox()).await?;
    let mut inbox = Inbox::before(last.as_ref());
    if last.is_some() {
        read_on(journal, session, &mut inbox).await?;
    }
    Ok(inbox)
}

async fn read_on(journal: &dyn Journal, session: &SessionId, inbox: &mut Inbox) -> Result<(), StoreError> {
    journal
        .read(&session.inbox(), inbox.seq(), usize::MAX)
        .await?
        .iter()
        .for_each(|record| inbox.apply(record));
    Ok(())
}

/// Appends what [`Inbox::add`] or [`Inbox::remove`] gave.
pub async fn change_inbox(
    journal: &dyn Journal,
    session: &SessionId,
    event: Event,
) -> Result<(), StoreError> {
    let record = Record { seq: 0, time: now(), session: session.inbox(), run: String::new(), event };
    journal.append(&[record], Durability::Synced).await
}

impl Drive<'_> {
    /// Gives the run what was said to steer it, if it is between two steps.
    pub(crate) async fn take_steering(&mut self) -> Result<(), StoreError> {
        let is_open = |drive: &Self| drive.tape.state().open_run().is_some_and(Run::can_be_steered);
        if !is_open(self) {
            return Ok(());
        }
        read_on(&**self.tape.journal(), self.tape.id(), &mut self.inbox).await?;
        while is_open(self)
            && let Some(queued) = { self.inbox.waiting().find(|queued| queued.steers).cloned() }
        {
            let mut input = queued.input;
            if self.admit_input(&mut input, []).await? {
                if !input.attachments.is_empty() && !self.engine.guard.trusted {
                    self.tape.stage(Event::Tainted { source: UNTRUSTED.into() });
                }
                self.tape.stage(Event::InputReceived(input));
            }
            self.dequeue(&queued.id);
            self.commit(Durability::Written).await?;
        }
        Ok(())
    }

    /// Passes input through the guardrails and the hooks, and says whether it may go to the model.
    pub(crate) async fn admit_input<const N: usize>(
        &mut self,
        input: &mut Input,
        first: [Occasion<'_>; N],
    ) -> Result<bool, StoreError> {
        let screened = self.engine.guard.screen(Stage::Input, &mut input.text).await;
        let mut blocked = screened.blocked().is_some();
        for guarded in screened.0 {
            self.tape.stage(Event::Guarded(Guarded { caller: Some(input.caller.clone()), ..guarded }));
        }
        for occasion in first.into_iter().chain([Occasion::Message { text: &input.text }]) {
            if !blocked {
                self.fire(occasion).await?;
                blocked = self.tape.state().run().is_some_and(Run::is_blocked);
            }
        }
        Ok(!blocked)
    }

    /// Takes this input out of the inbox, if it is there, with the next commit.
    pub(crate) fn dequeue(&mut self, id: &str) {
        if let Some(event) = self.inbox.remove(id, false) {
            self.tape.stage_shared(self.tape.id().inbox(), event);
        }
    }
}
