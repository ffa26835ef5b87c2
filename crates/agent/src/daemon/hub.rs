//! Tells subscribers of a session what happens in it.
//!
//! Invariant: a subscriber reads events from the journal, at its own pace, so it has no gap and no repeat. Only what is
//! not journaled is passed on, and but for a reply's text is dropped for one that lags. No run waits for any of them.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
};

use pawl_core::{event::Record, model::Delta};
use pawl_engine::Update;
use pawl_store::Store;
use serde::{Deserialize, Serialize};
use tokio::sync::{
    broadcast::{self, error::RecvError},
    watch,
};

use super::{Daemon, drafts::Drafts, lock};
use crate::{
    Error, SessionId,
    live::{Passing, Told},
};

/// How far a subscriber may lag before it loses what is not journaled.
const ROOM: usize = 64;
const PAGE: usize = 32;

#[derive(Default)]
pub(super) struct Hub {
    channels: Mutex<HashMap<SessionId, broadcast::Sender<News>>>,
    /// For those who only wait for a result, and whom the steps on the way need not wake.
    turnings: Mutex<HashMap<SessionId, watch::Sender<()>>>,
    drafts: Mutex<Drafts>,
    /// For those who watch all sessions.
    pulse: watch::Sender<()>,
}

/// Passes on what one run says that is not journaled.
pub(super) struct Teller<'a> {
    hub: &'a Hub,
    session: &'a SessionId,
    others: Option<Arc<dyn Store>>,
    /// The latest event, and how many bytes of the next reply's text have come.
    after: u64,
    offset: usize,
}

/// Tells when a run of a session may have come to rest, or left it.
pub(super) struct Turning<'a> {
    hub: &'a Hub,
    session: &'a SessionId,
    changes: watch::Receiver<()>,
}

#[derive(Clone)]
enum News {
    /// Up to this event, if that is known.
    Moved { seq: Option<u64> },
    /// It comes after this event, and after this many bytes of the next reply's text.
    Passing { after: u64, offset: usize, passing: Arc<Passing> },
}

/// From a worker to the gateways.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Said {
    Passing { after: u64, offset: usize, passing: Passing },
    Replied(SessionId),
}

#[doc(hidden)]
pub struct Subscription {
    daemon: Daemon,
    session: SessionId,
    news: broadcast::Receiver<News>,
    /// The last event that was read, and up to which there may be more.
    after: u64,
    known: u64,
    read: VecDeque<Record>,
    /// What comes after those.
    held: Option<(u64, usize, Arc<Passing>)>,
    /// How much of the next reply's text was told.
    had: usize,
}

impl Hub {
    /// `turns` says that a run may have come to rest, or left it.
    pub fn moved(&self, session: &SessionId, seq: Option<u64>, turns: bool) {
        lock(&self.channels).get(session).iter().for_each(|channel| drop(channel.send(News::Moved { seq })));
        self.pulse.send(()).ok();
        if turns {
            lock(&self.turnings).get(session).iter().for_each(|turning| turning.send_replace(()));
        }
    }

    pub fn turning<'a>(&'a self, session: &'a SessionId) -> Turning<'a> {
        let changes = lock(&self.turnings).entry(session.clone()).or_default().subscribe();
        Turning { hub: self, session, changes }
    }

    /// In case a ring was lost.
    pub fn move_all(&self) {
        self.pulse.send(()).ok();
        lock(&self.channels).values().for_each(|channel| drop(channel.send(News::Moved { seq: None })));
        lock(&self.turnings).values().for_each(|turning| turning.send_replace(()));
    }

    /// With `others`, it tells the other daemons of that journal instead.
    pub fn teller<'a>(&'a self, session: &'a SessionId, others: Option<Arc<dyn Store>>) -> Teller<'a> {
        Teller { hub: self, session, others, after: 0, offset: 0 }
    }

    /// What another daemon's teller has said.
    pub fn hear(&self, line: &str) {
        match serde_json::from_str(line) {
            Ok(Said::Passing { after, offset, passing }) => {
                self.pass(&passing.session, (after, offset), passing.update())
            }
            Ok(Said::Replied(session)) => lock(&self.drafts).remove(&session),
            // It may be from a newer pawl.
            Err(_) => {}
        }
    }

    /// For when their ends may not have been heard of.
    pub fn drop_drafts(&self) {
        *lock(&self.drafts) = Drafts::default();
    }

    fn pass(&self, session: &SessionId, (after, offset): (u64, usize), update: Update<'_>) {
        if let Update::Streaming { run, delta: Delta::Text(text), .. } = update {
            lock(&self.drafts).add(session, run, (after, offset), text);
        }
        let channel = lock(&self.channels).get(session).cloned();
        if let Some((channel, passing)) = channel.and_then(|channel| Some((channel, Passing::of(update)?))) {
            channel.send(News::Passing { after, offset, passing: Arc::new(passing) }).ok();
        }
    }
}

impl Teller<'_> {
    pub fn tell(&mut self, update: Update<'_>) {
        let Self { after, offset, .. } = *self;
        if let Update::Recorded(record) = update {
            self.end_draft();
            self.after = record.seq;
        } else if let Update::Streaming { delta: Delta::Text(text), .. } = update {
            self.offset += text.len();
        }
        match &self.others {
            Some(others) => Passing::of(update)
                .into_iter()
                .for_each(|passing| say(&**others, &Said::Passing { after, offset, passing })),
            None => self.hub.pass(self.session, (after, offset), update),
        }
    }

    fn end_draft(&mut self) {
        match &self.others {
            _ if std::mem::take(&mut self.offset) == 0 => {}
            Some(others) => say(&**others, &Said::Replied(self.session.clone())),
            None => lock(&self.hub.drafts).remove(self.session),
        }
    }
}

fn say(others: &dyn Store, said: &Said) {
    serde_json::to_string(said).into_iter().for_each(|line| others.say(line));
}

impl Drop for Teller<'_> {
    fn drop(&mut self) {
        self.end_draft();
    }
}

impl Daemon {
    /// Changes whenever any session, or the kill switch, may have.
    pub fn pulse(&self) -> watch::Receiver<()> {
        self.0.hub.pulse.subscribe()
    }

    /// All that happens in a session after event `after`. The session need not exist yet.
    pub fn subscribe(&self, session: SessionId, after: u64) -> Subscription {
        let news = lock(&self.0.hub.channels)
            .entry(session.clone())
            .or_insert_with(|| broadcast::Sender::new(ROOM))
            .subscribe();
        Subscription {
            daemon: self.clone(),
            session,
            news,
            after,
            known: u64::MAX,
            read: VecDeque::new(),
            held: None,
            had: 0,
        }
    }
}

impl Subscription {
    /// Of a reply, it gives either no pieces of text or all, in order. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Told, Error> {
        loop {
            if let Some(record) = self.read.front() {
                if let Some(rest) = Passing::rest_of(record, std::mem::take(&mut self.had)) {
                    return Ok(Told::Passing(Arc::new(rest)));
                }
                return Ok(Told::Recorded(Box::new(self.read.pop_front().expect("it has a front"))));
            } else if self.after < self.known {
                let wanted = (self.known - self.after).min(PAGE as u64) as usize;
                self.read =
                    self.daemon.current().events_after(&self.session, self.after, wanted).await?.into();
                self.after += self.read.len() as u64;
                self.known = if self.read.len() < wanted { self.after } else { self.known };
            } else if let Some((after, offset, passing)) = self.held.take() {
                if after == self.after && (passing.text_len() == 0 || offset == self.had) {
                    self.had += passing.text_len();
                    return Ok(Told::Passing(passing));
                }
            } else if let Some(missed) = self.missed() {
                self.had += missed.text_len();
                return Ok(Told::Passing(Arc::new(missed)));
            } else {
                match self.news.recv().await {
                    Ok(News::Passing { after, offset, passing }) => {
                        (self.known, self.held) = (after, Some((after, offset, passing)))
                    }
                    Ok(News::Moved { seq }) => self.known = seq.unwrap_or(u64::MAX),
                    Err(RecvError::Lagged(_) | RecvError::Closed) => self.known = u64::MAX,
                }
            }
        }
    }

    /// What the model has written so far, for one who came late or lagged.
    fn missed(&self) -> Option<Passing> {
        let drafts = self.news.is_empty().then(|| lock(&self.daemon.0.hub.drafts))?;
        drafts.rest(&self.session, self.after, self.had)
    }
}

impl Turning<'_> {
    pub async fn turned(&mut self) {
        self.changes.changed().await.ok();
    }
}

impl Drop for Turning<'_> {
    fn drop(&mut self) {
        let mut turnings = lock(&self.hub.turnings);
        // As for a subscription.
        self.changes = watch::channel(()).1;
        if turnings.get(self.session).is_some_and(watch::Sender::is_closed) {
            turnings.remove(self.session);
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut channels = lock(&self.daemon.0.hub.channels);
        // Its own receiver must go while the lock is held, or two that leave together would both count the other.
        self.news = broadcast::channel(1).1;
        if channels.get(&self.session).is_some_and(|channel| channel.receiver_count() == 0) {
            channels.remove(&self.session);
        }
    }
}
