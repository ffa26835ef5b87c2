//! Fires each schedule when it is due.

use jiff::{SignedDuration, Timestamp};
use pawl_core::schedule::{Fired, HEARTBEAT};
use pawl_engine::now;
use pawl_schedule::{Listed, Stored};
use tokio::{task::JoinSet, time::timeout};

use super::{Daemon, TICK, report, until};
use crate::{Error, Pawl};

/// How long a schedule is still listed after its last time.
const KEPT: SignedDuration = SignedDuration::from_hours(7 * 24);

impl Daemon {
    pub(super) async fn keep_schedules(self) {
        let (mut stored, mut beats) = (Stored::default(), JoinSet::new());
        loop {
            let fired = report("fire the schedules", self.fire_due(&mut stored, &mut beats).await);
            let next = fired.unwrap_or_else(|| now().checked_add(TICK).ok());
            while next.is_none_or(|next| now() < next) {
                tokio::select! {
                    woken = timeout(until(next), self.0.scheduler.notified()) => if woken.is_ok() { break },
                    Some(_) = beats.join_next() => break,
                }
            }
        }
    }

    /// Says when the next is due. The heartbeat's check takes a while, so that has a task in `beats`.
    async fn fire_due(
        &self,
        stored: &mut Stored,
        beats: &mut JoinSet<()>,
    ) -> Result<Option<Timestamp>, Error> {
        let (pawl, mut first) = (self.current(), None::<Timestamp>);
        while beats.try_join_next().is_some() {}
        // Its times count as missed.
        if pawl.is_halted().await? {
            return Ok(None);
        }
        let book = pawl.book().await?;
        for listed in book.list_from(stored).await? {
            let Ok(timing) = listed.timing() else { continue };
            let (mark, is_known) = listed.bookmark(&*book.journal, now()).await?;
            let mut next = timing.after(mark.through);
            if !is_known || next.is_some_and(|next| next <= now()) {
                next = if listed.name != HEARTBEAT {
                    // A firing wakes this task, which then finds the next time.
                    (!fire(&pawl, &listed).await).then(|| now().checked_add(TICK).ok()).flatten()
                } else {
                    let pawl = pawl.clone();
                    beats.is_empty().then(|| {
                        beats.spawn(async move {
                            if !fire(&pawl, &listed).await {
                                tokio::time::sleep(TICK).await;
                            }
                        })
                    });
                    None
                };
            } else if next.is_none() && listed.added.is_some() && now().duration_since(mark.through) > KEPT {
                book.remove(&listed, pawl.caller.clone()).await?;
            }
            first = first.into_iter().chain(next).min();
        }
        Ok(first)
    }
}

/// Says whether it could.
async fn fire(pawl: &Pawl, listed: &Listed) -> bool {
    let fired = report(&format!("fire `{}`", listed.name), Box::pin(pawl.fire(listed, false)).await);
    if let Some(Some(firing)) =
        fired.as_ref().filter(|firing| firing.as_ref().is_some_and(|firing| firing.outcome != Fired::Armed))
    {
        tracing::info!(schedule = %listed.name, "{}", firing.outcome.as_str());
    }
    if fired.is_none() {
        // Letting go of its lease wakes the scheduler at once.
        tokio::time::sleep(TICK / 10).await;
    }
    fired.is_some()
}
