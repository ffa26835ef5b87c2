//! What all runs have used in a day or a month, as the fold of the spending streams.

use std::collections::BTreeMap;

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use pawl_core::{
    budget::{Budget, Period, Used},
    event::Event,
    id::SessionId,
    journal::{Journal, StoreError},
};
use serde::{Deserialize, Serialize};

use crate::{Engine, tape::now};

/// Every time zone's midnight is a multiple of this.
const SLOT_S: i64 = 15 * 60;
const SNAPSHOT_EVERY: usize = 256;

/// What all runs have used in this day or month.
pub async fn used_in(journal: &dyn Journal, period: Period) -> Result<Used, StoreError> {
    Ledger::default().since(journal, start_of(period, now())).await
}

fn start_of(period: Period, now: Timestamp) -> Timestamp {
    let zone = TimeZone::system();
    let today = zone.to_datetime(now).date();
    let first = if period == Period::Month { today.first_of_month() } else { today };
    zone.to_timestamp(first.into()).unwrap_or(now)
}

/// What all runs of this home have used, as far as it has been read.
#[derive(Default)]
pub(crate) struct Ledger(BTreeMap<SessionId, Day>);

/// The fold of one spending stream.
#[derive(Default, Serialize, Deserialize)]
struct Day {
    seq: u64,
    /// By the second at which each slot starts.
    slots: BTreeMap<i64, Used>,
}

impl Ledger {
    const FORMAT: &str = "spending/1";

    /// The budgets that a run shares with others, and how much of each is used.
    pub async fn shares(
        &mut self,
        engine: &Engine,
        journal: &dyn Journal,
    ) -> Result<Vec<(Budget, f64)>, StoreError> {
        let mut shares = Vec::from_iter(engine.guard.lineage.pot.iter().flat_map(|pot| pot.shares()));
        for budget in &engine.budgets {
            shares.push((*budget, budget.share(self.since(journal, start_of(budget.period, now())).await?)));
        }
        Ok(shares)
    }

    async fn since(&mut self, journal: &dyn Journal, start: Timestamp) -> Result<Used, StoreError> {
        let (mut sum, now) = (Used::default(), now());
        let yesterday = SessionId::of_spending(now - 24.hours());
        let last = SessionId::of_spending(now);
        for stream in
            start.series(24.hours()).map(SessionId::of_spending).take_while(|stream| *stream <= last)
        {
            let is_new = !self.0.contains_key(&stream);
            let day = self.0.entry(stream.clone()).or_default();
            if is_new {
                let snapshot = journal.snapshot(&stream, Self::FORMAT).await?;
                *day = snapshot.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
            }
            // Earlier days no longer change.
            if is_new || stream >= yesterday {
                day.read_on(journal, &stream).await?;
            }
            day.slots.range(start.as_second()..).for_each(|(_, used)| sum += *used);
        }
        Ok(sum)
    }
}

impl Day {
    async fn read_on(&mut self, journal: &dyn Journal, stream: &SessionId) -> Result<(), StoreError> {
        let records = journal.read(stream, self.seq, usize::MAX).await?;
        for record in &records {
            self.seq = record.seq;
            if let Event::Spent(spent) = &record.event {
                let second = record.time.as_second();
                *self.slots.entry(second - second.rem_euclid(SLOT_S)).or_default() += spent.used();
            }
        }
        if records.len() >= SNAPSHOT_EVERY
            && let Ok(state) = serde_json::to_string(self)
        {
            // Only a cache.
            journal.save_snapshot(stream, Ledger::FORMAT, self.seq, &state).await.ok();
        }
        Ok(())
    }
}
