//! Sends one delivery to a chat, message by message, and takes back what the service could not deliver.
//!
//! Invariant: each message is journaled once the service has taken it, so after a crash at most one is in doubt.

use std::{io::Read, sync::Mutex};

use jiff::Timestamp;
use pawl_core::{
    channel::{Button, Fault, Once, Outgoing, Place},
    chat::{News, target},
    event::{Event, Record},
    id::BlobId,
    journal::Durability,
    memory::item_id,
    outbox::{Content, Delivery, Fate, Outbox, Pending, Progress},
    schedule::Target,
};
use pawl_engine::now;

use super::{heard, links::Link, shown};
use crate::{
    Error, ErrorKind, Pawl, SessionId,
    chat::ask,
    daemon::{Daemon, courier::Receipt},
    lock,
};

/// Of one reply, in bytes. The session has the rest.
const MAX_TEXT: usize = 64 << 10;
/// How many of the outbox's latest events are searched for a message that has failed late.
const RECENT: u64 = 2000;

/// Whether a chat may be written to now.
#[derive(PartialEq, Eq)]
pub(in crate::daemon) enum Window {
    Open,
    Closed,
}

#[derive(Default)]
struct Letter {
    text: String,
    buttons: Vec<Button>,
    file: Option<(String, Vec<u8>)>,
}

impl Daemon {
    /// The chat that a [`Target::Channel`] stands for now.
    pub(in crate::daemon) async fn chat_at(
        &self,
        channel: &str,
        place: Option<Place>,
    ) -> Result<(Place, Window), Error> {
        let pawl = self.current();
        let place = match place {
            Some(place) => pawl.channel(channel).map(|_| place)?,
            None => pawl.owners_chat(&*self.contacts().await?, Some(channel))?.1,
        };
        let window = self.link(channel).and_then(|link| link.adapter.as_ref().ok()?.habits().window);
        let Some(window) = window else { return Ok((place, Window::Open)) };
        let is_open = matches!(pawl.last_news(&heard(channel, &place)).await?,
            Some(News::Received { heard, .. }) if now().duration_since(heard).unsigned_abs() < window);
        Ok((place, if is_open { Window::Open } else { Window::Closed }))
    }

    /// `text` is the result of the delivery's run, if it has no other content. Gives the fate to journal.
    pub(in crate::daemon) async fn send_to_chat(
        &self,
        (channel, place): (&str, &Place),
        id: &str,
        text: String,
    ) -> Result<(Fate, Option<String>), Error> {
        let (pawl, _turn) = (self.current(), self.turn(target(channel, place)).await?);
        // A draft may have been sent since the courier looked.
        let own =
            |outbox: &Outbox| outbox.pending().iter().find(|pending| pending.delivery.id == id).cloned();
        let (pending, floor) = pawl.look_in_outbox(|outbox| (own(outbox), outbox.floor())).await?;
        let (Some(pending), Some(link)) = (&pending, self.link(channel)) else {
            return Ok((Fate::Postponed, Some("its channel is being set up".into())));
        };
        let letter = match letter(&pawl, &pending.delivery, text).await {
            Ok(Some(letter)) => letter,
            Ok(None) => return Ok((Fate::Silent, None)),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok((Fate::Failed, Some("its session was deleted".into())));
            }
            Err(error) => return Err(error),
        };
        let receipt = Receipt { id: id.into(), floor };
        Ok(match self.send_letter(&link, place, pending, &letter, &receipt).await? {
            Ok(()) => (Fate::Delivered, None),
            Err(fault @ Fault::Refused(_)) => (Fate::Failed, Some(fault.to_string())),
            Err(fault @ Fault::WindowClosed) => {
                pawl.record_news(heard(channel, place), News::WindowClosed).await?;
                (Fate::Postponed, Some(fault.to_string()))
            }
            Err(fault @ (Fault::Wait(_) | Fault::Passing(_) | Fault::Auth(_))) => {
                (Fate::Postponed, Some(fault.to_string()))
            }
        })
    }

    async fn send_letter(
        &self,
        link: &Link,
        place: &Place,
        pending: &Pending,
        Letter { text, buttons, file }: &Letter,
        receipt: &Receipt,
    ) -> Result<Result<(), Fault>, Error> {
        let parts = match &link.adapter {
            Ok(adapter) => adapter.parts(text, !buttons.is_empty()),
            Err(fault) => return Ok(Err(fault.clone())),
        };
        let texts = parts
            .iter()
            .zip(1..)
            .map(|(part, number)| Outgoing::Text(part, if number == parts.len() { buttons } else { &[] }));
        let all =
            Vec::from_iter(texts.chain(file.iter().map(|(name, bytes)| Outgoing::File { name, bytes })));
        let Progress { sent, draft } = &pending.progress;
        let mut in_doubt = (pending.tries > 0 || pending.queued < self.0.started).then_some(pending.queued);
        let last_try = Mutex::new(now());
        for (number, message) in all.iter().enumerate().skip(*sent) {
            let key = format!("{}.{number}", receipt.id);
            let once = Once::new(&key, in_doubt.take());
            let edited = match (message, draft) {
                (Outgoing::Text(part, []), Some(draft)) if number == 0 => {
                    Some(link.paced(place, |adapter| adapter.edit(place, draft, part)).await)
                }
                _ => None,
            };
            let done = match edited {
                // The draft may have been deleted.
                None | Some(Err(Fault::Refused(_))) => {
                    let sent = link.paced(place, |adapter| {
                        *lock(&last_try) = now();
                        adapter.send(place, *message, once)
                    });
                    sent.await.map(drop)
                }
                Some(done) => done,
            };
            if done.is_err() {
                return Ok(done);
            } else if number + 1 < all.len() {
                receipt.progress(&self.current(), Progress { sent: number + 1, draft: None }).await?;
            }
        }
        if let Some(Content::Ask { approval }) = &pending.delivery.content {
            let record =
                News::Posted { id: approval.clone() }.to(shown(&target(&link.name, place)), *lock(&last_try));
            self.current().journal().await?.append(&[record], Durability::Synced).await?;
        }
        Ok(Ok(()))
    }

    /// Journals the failure. What may yet arrive is queued once more, whole, as failures come in any order.
    pub(super) async fn bounced(&self, channel: &str, key: &str, why: Fault) -> Result<(), Error> {
        let (pawl, stream, _turn) =
            (self.current(), SessionId::of_outbox(), self.turn("bounces".into()).await?);
        let id = key.rsplit_once('.').map_or(key, |(id, _)| id);
        let journal = pawl.journal().await?;
        let (again, mut found, mut sent) = (item_id(id), None::<Delivery>, Timestamp::MIN);
        for Record { event, time, .. } in pawl.tail(&stream, RECENT).await? {
            if let Event::DeliveryQueued { delivery, .. } = event {
                if delivery.id == again {
                    return Ok(());
                } else if delivery.id == id {
                    (found, sent) = (Some(*delivery), time);
                }
            } else if matches!(&event, Event::DeliveryTried { attempt, .. } if attempt.id == id && attempt.fate != Fate::Failed)
            {
                sent = time;
            }
        }
        let Some(delivery) = found else { return Ok(()) };
        let Ok(Target::Channel(_, place)) = Target::parse(&delivery.to) else { return Ok(()) };
        tracing::warn!(channel, "a message of {} was accepted, and then not delivered: {why}", delivery.from);
        let floor = pawl.look_in_outbox(Outbox::floor).await?;
        let shared = |event| Record::shared(stream.clone(), now(), event);
        let mut records =
            vec![shared(Receipt { id: id.into(), floor }.event(Fate::Failed, Some(why.to_string()), None))];
        if matches!(why, Fault::WindowClosed | Fault::Wait(_))
            && let Ok((place, _)) = self.chat_at(channel, place).await
        {
            let chat = heard(channel, &place);
            if why == Fault::WindowClosed && journal.last(&chat).await?.is_none_or(|last| last.time <= sent) {
                records.push(News::WindowClosed.to(chat, now()));
            }
            let receipt = Receipt { id: again.clone(), floor };
            records.push(pawl.to_outbox(Delivery { id: again, ..delivery }).await?);
            if why != Fault::WindowClosed {
                records.push(shared(receipt.event(Fate::Postponed, Some(why.to_string()), None)));
            }
        }
        Ok(journal.append(&records, Durability::Synced).await?)
    }
}

/// `None` if there is nothing to say any more.
async fn letter(pawl: &Pawl, delivery: &Delivery, result: String) -> Result<Option<Letter>, Error> {
    let mut letter = match &delivery.content {
        None | Some(Content::Reply { .. }) => Letter { text: result, ..Letter::default() },
        Some(Content::Words { text }) => Letter { text: text.clone(), ..Letter::default() },
        Some(Content::Ask { approval }) => {
            let Some(row) = pawl.asker(approval).await? else { return Ok(None) };
            let Some(approval) = pawl.awaited_by(&row).await? else { return Ok(None) };
            let buttons = ask::choices(&approval).into_iter().map(|(button, _)| button).collect();
            return Ok(Some(Letter { text: ask::markdown(&approval, &delivery.from), buttons, file: None }));
        }
        Some(Content::Stored { holder, text, file }) => {
            let mut letter = Letter {
                text: String::from_utf8_lossy(&stored(pawl, holder, text).await?).into(),
                ..Letter::default()
            };
            if let Some((name, blob)) = file {
                letter.file = Some((name.clone(), stored(pawl, holder, blob).await?));
            }
            letter
        }
    };
    pawl_core::compaction::cut(&mut letter.text, MAX_TEXT, "`pawl sessions show` has all of it");
    Ok((!letter.text.trim().is_empty() || letter.file.is_some()).then_some(letter))
}

async fn stored(pawl: &Pawl, holder: &SessionId, blob: &BlobId) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    pawl.blob(holder, blob)
        .await?
        .read_to_end(&mut bytes)
        .map_err(|error| Error::new(ErrorKind::Store, error))?;
    Ok(bytes)
}
