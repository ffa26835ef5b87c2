//! What has been spent, summed from the spending streams, which outlive the sessions.

use std::collections::BTreeMap;

use jiff::{Timestamp, tz::TimeZone};
use pawl_core::{event::Event, journal::SessionFilter, message::Usage};
use serde::Serialize;

use crate::{Error, Pawl, SessionId};

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CostKey {
    Run,
    Session,
    Agent,
    Model,
    /// In the local time zone.
    Day,
}

#[doc(hidden)]
#[derive(Clone, Debug, Default, Serialize, schemars::JsonSchema)]
pub struct Cost {
    /// The run, session, agent, model or day.
    pub key: String,
    pub requests: u64,
    #[serde(flatten)]
    pub usage: Usage,
    /// Of the requests whose price is known; `None` if there are none.
    pub cost_usd: Option<f64>,
    pub unpriced_requests: u64,
}

#[doc(hidden)]
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct BudgetInfo {
    /// Its name under `[limits]`, such as `usd_per_day`.
    pub key: String,
    pub limit: f64,
    pub used: f64,
}

impl Pawl {
    /// Those for a day or a month.
    #[doc(hidden)]
    pub async fn budgets(&self) -> Result<Vec<BudgetInfo>, Error> {
        let mut all = Vec::new();
        for budget in &self.settings.budgets {
            let used = pawl_engine::used_in(&*self.journal().await?, budget.period).await?;
            all.push(BudgetInfo { key: budget.key(), limit: budget.limit, used: budget.amount(used) });
        }
        Ok(all)
    }

    /// In order of first use.
    #[doc(hidden)]
    pub async fn costs(
        &self,
        by: CostKey,
        since: Timestamp,
        only: Option<&SessionId>,
    ) -> Result<Vec<Cost>, Error> {
        let mut streams =
            self.find_sessions(SessionFilter { all_streams: true, ..SessionFilter::default() }).await?;
        streams.retain(|stream| stream.id.is_spending() && stream.updated >= since);
        streams.sort_by(|a, b| a.id.cmp(&b.id));
        let (zone, mut places, mut costs) = (TimeZone::system(), BTreeMap::new(), Vec::new());
        for stream in streams {
            for record in pawl_engine::read_until(&*self.journal().await?, &stream.id, u64::MAX).await? {
                let Event::Spent(spent) = record.event else { continue };
                if record.time < since || only.is_some_and(|only| *only != spent.by) {
                    continue;
                }
                let key = match by {
                    CostKey::Run => record.run,
                    CostKey::Session => spent.by.to_string(),
                    CostKey::Agent => spent.agent,
                    CostKey::Model => spent.model,
                    CostKey::Day => zone.to_datetime(record.time).date().to_string(),
                };
                let place = *places.entry(key).or_insert_with_key(|key| {
                    costs.push(Cost { key: key.clone(), ..Cost::default() });
                    costs.len() - 1
                });
                let (usage, cost_usd, unpriced_requests) =
                    (spent.usage, spent.cost_usd, spent.cost_usd.is_none().into());
                costs[place].add(&Cost {
                    key: String::new(),
                    requests: 1,
                    usage,
                    cost_usd,
                    unpriced_requests,
                });
            }
        }
        Ok(costs)
    }
}

#[doc(hidden)]
impl Cost {
    pub fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.unpriced_requests += other.unpriced_requests;
        self.usage += other.usage;
        self.cost_usd = self.cost_usd.into_iter().chain(other.cost_usd).reduce(|a, b| a + b);
    }
}
