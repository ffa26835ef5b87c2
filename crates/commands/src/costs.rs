//! `pawl costs`.

use clap::{Args, ValueEnum};
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use pawl_agent::{
    Error, Pawl, SessionId, describe,
    internal::{Cost, CostKey},
};
use serde_json::{Value, json};

use crate::{
    args::{Format, ListFormat},
    output, terminal,
};

#[derive(Args)]
pub struct CostsArgs {
    /// What each row sums
    #[arg(long, default_value = "day")]
    by: By,
    /// From this day on, such as 2026-12-01
    #[arg(long, value_name = "DATE")]
    since: Option<Date>,
    /// Only this session, also if it was deleted
    #[arg(long, value_name = "ID")]
    session: Option<SessionId>,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum By {
    Run,
    Session,
    Agent,
    Model,
    Day,
}

pub async fn list(pawl: &Pawl, CostsArgs { by, since, session, format }: CostsArgs) -> Result<(), Error> {
    let (key, name) = match by {
        By::Run => (CostKey::Run, "run"),
        By::Session => (CostKey::Session, "session"),
        By::Agent => (CostKey::Agent, "agent"),
        By::Model => (CostKey::Model, "model"),
        By::Day => (CostKey::Day, "day"),
    };
    let since = since
        .map_or(Ok(Timestamp::MIN), |day| TimeZone::system().to_timestamp(day.into()))
        .map_err(Error::usage)?;
    let costs = pawl.costs(key, since, session.as_ref()).await?;
    if format.output == ListFormat::Json {
        let named = |cost: &Cost| {
            let mut row = json!(cost);
            row[name] = cost.key.as_str().into();
            row
        };
        return output::json(&costs.iter().map(named).collect::<Value>());
    }
    let mut total = Cost { key: "total".into(), ..Cost::default() };
    costs.iter().for_each(|cost| total.add(cost));
    let rows = costs.iter().chain((costs.len() > 1).then_some(&total)).map(|cost| {
        let usd = cost.cost_usd.map_or("unknown".into(), |usd| {
            format!(
                "{}{}",
                describe::dollars(usd),
                if cost.unpriced_requests > 0 { " + unknown" } else { "" }
            )
        });
        let [requests, input, cached, out] =
            [cost.requests, cost.usage.input_tokens, cost.usage.cached_tokens, cost.usage.output_tokens]
                .map(|count| count.to_string());
        [cost.key.clone(), requests, input, cached, out, usd]
    });
    output::table([&name.to_uppercase(), "REQUESTS", "IN", "CACHED", "OUT", "COST"], rows)?;
    if total.unpriced_requests > 0 {
        terminal::aside(
            "To price a model from now on, set `input_usd` and `output_usd` under [models.\"PROVIDER/NAME\"].",
        );
    }
    Ok(())
}
