//! The line between a conversation's runs and its surface: happenings go out, answers come in.

use std::sync::{
    Mutex, OnceLock,
    atomic::{AtomicU64, Ordering},
};

use pawl_core::{
    BoxFuture, CancellationToken,
    approval::{Answer, Approval},
    model::Delta,
};
use pawl_engine::Update;
use tokio::sync::{Notify, mpsc::UnboundedSender};

use super::{Download, Happening, State};
use crate::{Host, lock};

pub(super) struct Line {
    out: UnboundedSender<Happening>,
    /// Set once the settings are read, which may already give notices.
    pub state: OnceLock<Mutex<State>>,
    /// With the id of its approval.
    pub answer: Slot<(String, Answer)>,
    pub consent: Slot<bool>,
    pub hung_up: CancellationToken,
    /// The last event of the session that the surface has.
    pub seen: AtomicU64,
}

/// Holds a value that may come before anyone waits for it.
pub(super) struct Slot<T>(Mutex<Option<T>>, Notify);

impl<T> Slot<T> {
    fn new() -> Self {
        Self(Mutex::new(None), Notify::new())
    }

    pub fn put(&self, value: T) {
        *lock(&self.0) = Some(value);
        self.1.notify_one();
    }

    pub fn take(&self) -> Option<T> {
        lock(&self.0).take()
    }
}

impl Line {
    pub fn new(out: UnboundedSender<Happening>) -> Self {
        let (answer, consent, hung_up) = (Slot::new(), Slot::new(), CancellationToken::new());
        Self { out, state: OnceLock::new(), answer, consent, hung_up, seen: AtomicU64::new(0) }
    }

    pub fn tell(&self, happening: Happening) {
        // A surface that has stopped listening is no reason to stop a run.
        self.out.send(happening).ok();
    }

    /// Tells the surface if anything changed.
    pub fn change(&self, change: impl FnOnce(&mut State)) {
        let Some(state) = self.state.get() else { return };
        let mut state = lock(state);
        let before = state.clone();
        change(&mut state);
        if *state != before {
            self.tell(Happening::State(Box::new(state.clone())));
        }
    }

    pub fn relay(&self, update: Update<'_>) {
        match update {
            Update::Recorded(record) => {
                self.seen.store(record.seq, Ordering::Relaxed);
                self.tell(Happening::Recorded(Box::new(record.clone())));
                self.change(|state| state.apply(record));
            }
            Update::Child(record) => self.tell(Happening::Child(Box::new(record.clone()))),
            Update::Streaming { run, delta: Delta::Text(text), .. } => {
                self.tell(Happening::Text { run: run.into(), text: text.into() })
            }
            Update::Streaming { run, delta: Delta::Reasoning(text), .. } => {
                self.tell(Happening::Reasoning { run: run.into(), text: text.into() })
            }
            Update::Progress { run, call, text, .. } => {
                self.tell(Happening::Progress { run: run.into(), call: call.into(), text: text.into() })
            }
        }
    }

    /// Waits for `slot` to hold what `accept` takes, calling `announce` only if it does not yet.
    async fn wait<T, U>(
        &self,
        slot: &Slot<T>,
        accept: impl Fn(T) -> Option<U>,
        announce: impl Fn(&mut State),
    ) -> Option<U> {
        loop {
            if let Some(value) = slot.take().and_then(&accept) {
                return Some(value);
            } else if self.hung_up.is_cancelled() {
                return None;
            }
            self.change(&announce);
            self.hung_up.run_until_cancelled(slot.1.notified()).await;
        }
    }
}

impl Host for Line {
    fn notice(&self, text: &str) {
        self.tell(Happening::Notice(text.into()));
    }

    fn allow_download<'a>(&'a self, model: &'a str, bytes: u64) -> BoxFuture<'a, bool> {
        let announce =
            move |state: &mut State| state.download = Some(Download { model: model.into(), bytes });
        Box::pin(async move { self.wait(&self.consent, Some, announce).await == Some(true) })
    }

    fn download_progress(&self, done: u64, total: u64) {
        self.tell(Happening::Downloading { done, total });
    }

    fn can_ask(&self) -> bool {
        true
    }

    fn ask<'a>(&'a self, approval: &'a Approval) -> BoxFuture<'a, Option<Answer>> {
        let accept = |(id, answer): (String, Answer)| (id == approval.id).then_some(answer);
        Box::pin(self.wait(&self.answer, accept, |state| state.asking = Some(approval.clone())))
    }
}
