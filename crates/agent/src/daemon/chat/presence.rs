//! Shows in a chat that its run is at work: by typing, and by a draft of the reply that grows by edits.
//!
//! Invariant: the draft's id is journaled with the reply's delivery, which then replaces it. Nothing here is needed
//! for the reply to arrive.

use std::{sync::Arc, time::Duration};

use pawl_core::{
    channel::{Channel, Fault, Once, Outgoing, Part},
    chat::Arrival,
    event::Event,
    model::Delta,
    outbox::{Content, Delivery, Progress},
};
use pawl_engine::Update;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::links::Link;
use crate::{
    Error,
    daemon::{Daemon, courier::Receipt, report},
    random::random_id,
};

const TYPING_EVERY: Duration = Duration::from_millis(4500);
/// A reply that takes less has no draft.
const EDIT_EVERY: Duration = Duration::from_millis(1500);
/// More does not fit a draft on any service.
const MAX_DRAFT: usize = 16 << 10;

/// It ends when it is dropped.
pub(in crate::daemon) struct Presence(watch::Sender<Written>);

#[derive(Clone, Default)]
struct Written {
    /// Of the reply that is arriving, and since when.
    text: String,
    since: Option<Instant>,
    /// How many replies have ended in calls, and the words of each that was slow enough for a draft.
    steps: usize,
    said: Option<(usize, String)>,
}

impl Presence {
    pub fn see(&self, update: Update<'_>) {
        self.0.send_modify(|written| match update {
            Update::Streaming { delta: Delta::Text(text), .. } if written.text.len() < MAX_DRAFT => {
                written.since.get_or_insert_with(Instant::now);
                written.text.push_str(text);
            }
            Update::Recorded(record) => {
                if let Event::ModelReplied { reply, .. } = &record.event
                    && !reply.tool_calls.is_empty()
                {
                    if written.since.is_some_and(|since| since.elapsed() >= EDIT_EVERY) {
                        written.said = Some((written.steps, reply.text.clone()));
                    }
                    written.steps += 1;
                }
                if matches!(
                    record.event,
                    Event::ModelReplied { .. } | Event::ModelRetrying { .. } | Event::ModelSwitched { .. }
                ) {
                    (written.text, written.since) = Default::default();
                }
            }
            Update::Streaming { .. } | Update::Child(_) | Update::Progress { .. } => {}
        });
    }
}

struct Drafter {
    daemon: Daemon,
    link: Arc<Link>,
    adapter: Arc<dyn Channel>,
    arrival: Arrival,
    run: String,
    written: watch::Receiver<Written>,
    /// The step whose words the draft holds, and those.
    shown: Option<(usize, Part)>,
}

impl Daemon {
    pub(in crate::daemon) fn show_presence(&self, run: &str, arrival: Arrival) -> Option<Presence> {
        let link = self.link(&arrival.venue.channel)?;
        let (adapter, (sender, written)) = (link.adapter.clone().ok()?, watch::channel(Written::default()));
        let streams = adapter.habits().can_edit
            && self.current().channel(&link.name).is_ok_and(|channel| channel.streams);
        let (typist, watched, Arrival { venue, message, .. }) =
            (adapter.clone(), written.clone(), arrival.clone());
        tokio::spawn(async move {
            while watched.has_changed().is_ok() {
                // It is only a courtesy.
                let shown = typist.show_typing(&venue.place, &message).await;
                sleep(if let Err(Fault::Wait(wait)) = shown { wait.max(TYPING_EVERY) } else { TYPING_EVERY })
                    .await;
            }
        });
        if streams {
            let drafter = Drafter {
                daemon: self.clone(),
                link,
                adapter,
                arrival,
                run: run.into(),
                written,
                shown: None,
            };
            tokio::spawn(drafter.run());
        }
        Some(Presence(sender))
    }
}

impl Drafter {
    async fn run(mut self) {
        loop {
            let mut watched = self.written.clone();
            let ended = async { while watched.changed().await.is_ok() {} };
            let is_over = tokio::time::timeout(EDIT_EVERY, ended).await.is_ok();
            if report("journal a draft", self.update().await) != Some(true) || is_over {
                break;
            }
        }
    }

    /// Says whether to go on.
    async fn update(&mut self) -> Result<bool, Error> {
        let Written { text, since, steps, said } = self.written.borrow().clone();
        // Words before a call stay as they are, and the answer gets a message of its own, which rings.
        let closing = self.shown.as_ref().map(|(step, _)| *step).filter(|step| *step < steps);
        let text = match closing {
            Some(step) => said.filter(|(of, _)| *of == step).map(|(_, text)| text).unwrap_or_default(),
            None if self.written.has_changed().is_ok()
                && since.is_some_and(|since| since.elapsed() >= EDIT_EVERY) =>
            {
                text
            }
            None => return Ok(true),
        };
        let part = self.adapter.parts(&text, false).into_iter().next();
        let part = part.filter(|part| self.shown.as_ref().is_none_or(|(_, shown)| shown != part));
        if part.is_none() && closing.is_none() {
            return Ok(true);
        }
        let (to, place, pawl) =
            (self.arrival.venue.target(), &self.arrival.venue.place, self.daemon.current());
        let _turn = self.daemon.turn(to.clone()).await?;
        let (here, floor) = pawl.pending_for(&to).await?;
        let is_own = |delivery: &Delivery| {
            delivery.of == self.run && matches!(delivery.content, Some(Content::Reply { .. }))
        };
        let Some(own) = here.iter().find(|pending| is_own(&pending.delivery) && pending.progress.sent == 0)
        else {
            return Ok(false);
        };
        let (receipt, mut draft) =
            (Receipt { id: own.delivery.id.clone(), floor }, own.progress.draft.clone());
        if let Some(part) = part {
            let key = random_id(16);
            let done = match &draft {
                Some(message) => self
                    .link
                    .paced_once(place, |adapter| adapter.edit(place, message, &part))
                    .await
                    .map(|()| None),
                // It must not overtake a message that could not be sent, or one of its own run.
                None if here.iter().any(|pending| {
                    pending.tries > 0 || pending.delivery.of == self.run && !is_own(&pending.delivery)
                }) =>
                {
                    return Ok(true);
                }
                None => {
                    let once = Once::new(&key, None);
                    self.link
                        .paced_once(place, |adapter| adapter.send(place, Outgoing::Text(&part, &[]), once))
                        .await
                        .map(Some)
                }
            };
            match done {
                Ok(sent) => (draft, self.shown) = (sent.or(draft), Some((steps, part))),
                Err(Fault::Wait(_)) => return Ok(true),
                Err(_) => return Ok(false),
            }
        }
        if closing.is_some() {
            (draft, self.shown) = (None, None);
        }
        if draft != own.progress.draft {
            receipt.progress(&pawl, Progress { sent: 0, draft }).await?;
        }
        Ok(true)
    }
}
