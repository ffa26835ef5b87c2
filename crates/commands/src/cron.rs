//! `pawl cron`.

use std::process::ExitCode;

use clap::{Args, Subcommand, ValueEnum};
use jiff::{Timestamp, tz::TimeZone};
use pawl_agent::{
    Error,
    internal::{
        FiringInfo, Timing,
        outbox::Fate,
        policy::Rule,
        schedule::{Missed, Schedule},
        text::one_line,
    },
};

use crate::{
    args::{Format, ListFormat, RunFormat},
    lists, open, open_anyway, output, run, terminal,
};

const AT: &str =
    r#"Five cron fields, an interval such as "every 30m", or a time such as "2030-01-31 09:00" or "in 2h""#;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum CronCommand {
    /// Add a schedule, which `pawl serve` fires
    Add(Box<AddArgs>),
    /// List the schedules, with their next times
    List(Format),
    /// Remove a schedule; its history stays
    Remove { name: String },
    /// Run a schedule now, besides its times
    Run {
        name: String,
        /// As for `pawl run`
        #[arg(long, value_name = "FORMAT", default_value = "text")]
        output: RunFormat,
    },
    /// List a schedule's firings, the latest first
    History {
        name: String,
        /// At most this many
        #[arg(long, value_name = "N", default_value = "20")]
        limit: u16,
        #[command(flatten)]
        format: Format,
    },
    /// Print the next times that an expression stands for
    Next {
        #[arg(help = AT)]
        at: String,
        /// Such as Europe/Berlin [default: this machine's]
        #[arg(long, value_name = "ZONE")]
        tz: Option<String>,
        /// The times after this one [default: now]
        #[arg(long, value_name = "TIME")]
        from: Option<String>,
        #[arg(long, value_name = "N", default_value = "5", value_parser = clap::value_parser!(u16).range(..=10_000))]
        count: u16,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(Args)]
pub struct AddArgs {
    name: String,
    #[arg(long, value_name = "WHEN", help = AT)]
    at: String,
    /// Such as Europe/Berlin [default: that of the daemon's machine]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
    /// The task, or the input of the workflow
    #[arg(long, value_name = "TEXT", required_unless_present = "workflow")]
    prompt: Option<String>,
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// One that `pawl flow list` shows
    #[arg(long, value_name = "NAME")]
    workflow: Option<String>,
    /// What its runs may do without asking, such as 'http_request(api.example.com)'; may be repeated
    #[arg(long, value_name = "RULE")]
    allow: Vec<Rule>,
    /// Where results go: session:ID, channel:NAME, channel:NAME:CHAT, or the URL of a webhook; may be repeated
    #[arg(long, value_name = "PLACE")]
    deliver: Vec<String>,
    /// What becomes of times that pass while no daemon runs
    #[arg(long, default_value = "once")]
    missed: MissedArg,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum MissedArg {
    /// One run makes up for all
    Once,
    Skip,
}

pub async fn dispatch(command: CronCommand) -> Result<ExitCode, Error> {
    match command {
        CronCommand::Add(args) => add(*args).await?,
        CronCommand::List(format) => {
            let heading = ["NAME", "WHEN", "NEXT", "OF", "TASK"];
            lists::print(&open(vec![]).await?.schedules(None).await?, format, heading, |info| {
                let Schedule { at, tz, prompt, workflow, .. } = &info.schedule;
                let task =
                    workflow.as_ref().map_or_else(|| one_line(prompt, 60), |name| format!("workflow {name}"));
                let when = format!("{at} {}", tz.as_deref().unwrap_or_default());
                [
                    info.name.clone(),
                    when,
                    info.next.map_or("done".into(), local),
                    info.principal.clone(),
                    task,
                ]
            })?;
        }
        CronCommand::Remove { name } => {
            open_anyway().await?.remove_schedule(&name, None).await?;
            output::line(&format!("removed {name}"))?;
        }
        CronCommand::Run { name, output } => {
            let prepared = async {
                let pawl = open(vec![]).await?;
                pawl.see_through(&pawl.fire_now(&name, None).await?).await
            };
            return run::drive(prepared.await, None, output).await;
        }
        CronCommand::History { name, limit, format } => {
            let firings = open_anyway().await?.firings(&name, limit.into()).await?;
            lists::print(&firings, format, ["TIME", "OUTCOME", "RUN", "DELIVERIES"], history_row)?;
        }
        CronCommand::Next { at, tz, from, count, format } => {
            next(&at, tz.as_deref(), from.as_deref(), count, format)?
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn add(
    AddArgs { name, at, tz, prompt, agent, workflow, allow, deliver, missed, format }: AddArgs,
) -> Result<(), Error> {
    let missed = match missed {
        MissedArg::Once => Missed::Once,
        MissedArg::Skip => Missed::Skip,
    };
    let (pawl, prompt) = (open(vec![]).await?, prompt.unwrap_or_default());
    let added = pawl
        .add_schedule(&name, Schedule { at, tz, prompt, agent, workflow, allow, deliver, missed })
        .await?;
    if !pawl.has_daemon().await? {
        terminal::say("pawl: schedules fire only while `pawl serve` runs, and it does not now");
    }
    match format.output {
        ListFormat::Json => output::json(&added),
        ListFormat::Text => output::line(&format!(
            "added {name}; it is next due {}",
            added.next.map_or("never".into(), |time| local(time) + " by this machine's clock")
        )),
    }
}

fn next(at: &str, zone: Option<&str>, from: Option<&str>, count: u16, format: Format) -> Result<(), Error> {
    let now = Timestamp::now();
    let time = |text| Timing::parse(text, zone, Some(now)).ok()?.once();
    let unfit = || Error::usage("--from takes a time, such as 2030-01-31T09:00:00Z");
    let from = from.map_or(Ok(now), |text| time(text).ok_or_else(unfit))?;
    let timing = Timing::parse(at, zone, Some(from)).map_err(Error::usage)?;
    let times = std::iter::successors(timing.after(from), |time| timing.after(*time)).take(count.into());
    match format.output {
        ListFormat::Json => output::json(&Vec::from_iter(times.map(|time| format!("{time:.0}")))),
        ListFormat::Text => times.into_iter().try_for_each(|time| {
            output::line(&format!(
                "{time:.0}  {}",
                timing.zone().to_datetime(time).strftime("%a %Y-%m-%d %H:%M")
            ))
        }),
    }
}

fn history_row(FiringInfo { time, outcome, run, status, deliveries, .. }: &FiringInfo) -> [String; 4] {
    let delivery = |info: &pawl_agent::internal::DeliveryInfo| {
        let fate = match info.fate {
            Some(Fate::Delivered) => "delivered",
            Some(Fate::Silent) => "nothing to say",
            Some(Fate::Failed) => "failed",
            Some(Fate::Postponed | Fate::Underway) | None => "pending",
        };
        format!(
            "{}: {fate}{}",
            info.to,
            info.error.iter().map(|why| format!(" ({})", one_line(why, 200))).collect::<String>()
        )
    };
    let outcome = status.map_or(outcome.as_str(), |status| status.as_str());
    [
        local(*time),
        outcome.into(),
        run.clone().unwrap_or_default(),
        Vec::from_iter(deliveries.iter().map(delivery)).join("; "),
    ]
}

fn local(time: Timestamp) -> String {
    TimeZone::system().to_datetime(time).strftime("%Y-%m-%d %H:%M:%S").to_string()
}
