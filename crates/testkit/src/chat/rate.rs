//! The rate limit that a test orders.

use std::time::{Duration, Instant};

#[derive(Default)]
pub(super) struct Rate {
    ordered: Option<Duration>,
    until: Option<Instant>,
}

impl Rate {
    /// The seconds start with the next message.
    pub fn limit(&mut self, seconds: u64) {
        self.ordered = Some(Duration::from_secs(seconds));
    }

    pub fn refuse_for(&mut self, time: Option<Duration>) {
        self.until = time.map(|time| Instant::now() + time);
    }

    /// The time that is left, if a message is refused now.
    pub fn refuses_message(&mut self) -> Option<Duration> {
        self.ordered.take().inspect(|time| self.refuse_for(Some(*time))).or_else(|| self.left())
    }

    pub fn left(&self) -> Option<Duration> {
        self.until?.checked_duration_since(Instant::now())
    }
}
