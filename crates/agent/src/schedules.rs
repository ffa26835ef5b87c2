//! Adding, checking and listing schedules, and what came of their firings.

use std::collections::BTreeMap;

use jiff::Timestamp;
use pawl_config::Settings;
use pawl_core::{
    access::OWNER,
    event::{Event, Record, Status},
    outbox::{Delivery, Fate},
    schedule::{Added, Fired, Firing, HEARTBEAT, Schedule, Target},
};
use pawl_engine::now;
use pawl_schedule::{Book, Hours, Listed, Origin, check_name};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Error, Pawl, SessionId, toolset::misspelled};

/// How many of the outbox's latest events are searched for what became of deliveries.
const RECENT_DELIVERIES: u64 = 5000;

#[doc(hidden)]
#[derive(Debug, Serialize, JsonSchema)]
pub struct ScheduleInfo {
    pub name: String,
    /// With secrets masked, and of a webhook only its host.
    #[serde(flatten)]
    pub schedule: Schedule,
    pub principal: String,
    pub origin: Origin,
    /// `None` if it is done.
    #[schemars(with = "Option<String>")]
    pub next: Option<Timestamp>,
    /// `None` for one of the settings.
    #[schemars(with = "Option<String>")]
    pub added: Option<Timestamp>,
    /// Its latest run.
    pub run: Option<String>,
}

#[doc(hidden)]
#[derive(Debug, Serialize, JsonSchema)]
pub struct FiringInfo {
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// `None` if a person asked for it.
    #[schemars(with = "Option<String>")]
    pub due: Option<Timestamp>,
    pub outcome: Fired,
    pub run: Option<String>,
    /// Like the next, `None` also once the session is deleted.
    pub session: Option<SessionId>,
    pub status: Option<Status>,
    /// The latest attempt for each place, if it was recent.
    pub deliveries: Vec<DeliveryInfo>,
}

#[doc(hidden)]
#[derive(Debug, Serialize, JsonSchema)]
pub struct DeliveryInfo {
    pub to: String,
    pub fate: Option<Fate>,
    pub error: Option<String>,
}

impl Pawl {
    pub(crate) async fn book_of(&self, settings: &Settings) -> Result<Book, Error> {
        let fixed = fixed(settings).map(|(listed, _)| listed).collect();
        Ok(Book { journal: self.journal().await?, fixed })
    }

    pub(crate) async fn book(&self) -> Result<Book, Error> {
        self.book_of(&self.settings).await
    }

    /// Those of one principal, or all.
    #[doc(hidden)]
    pub async fn schedules(&self, principal: Option<&str>) -> Result<Vec<ScheduleInfo>, Error> {
        self.check_schedules().await?;
        let mut found = Vec::new();
        for listed in self.book().await?.list().await? {
            if principal.is_none_or(|principal| principal == listed.principal) {
                found.push(self.describe_schedule(listed).await?);
            }
        }
        Ok(found)
    }

    async fn describe_schedule(&self, listed: Listed) -> Result<ScheduleInfo, Error> {
        let (mark, _) = listed.bookmark(&*self.journal().await?, now()).await?;
        let (next, origin) =
            (listed.timing().ok().and_then(|timing| timing.after(mark.through)), listed.origin());
        let Listed { name, mut schedule, principal, added, .. } = listed;
        self.secrets(&self.settings).await.mask_in_place(&mut schedule.prompt);
        schedule.deliver.iter_mut().for_each(|target| *target = Target::shown(target));
        Ok(ScheduleInfo { name, schedule, principal, origin, next, added, run: mark.latest })
    }

    #[doc(hidden)]
    pub async fn add_schedule(&self, name: &str, schedule: Schedule) -> Result<ScheduleInfo, Error> {
        let mut schedule = Book::settle(name, schedule, now()).map_err(Error::usage)?;
        self.check_work(&schedule).await?;
        if let Some(name) = &schedule.workflow {
            self.listed_workflow(name).await.map_err(Error::usage)?;
        }
        self.secrets(&self.settings).await.mask_in_place(&mut schedule.prompt);
        let added =
            self.book().await?.add(name, Added { schedule, taint: None }, self.caller.clone()).await?;
        self.describe_schedule(added).await
    }

    #[doc(hidden)]
    pub async fn remove_schedule(&self, name: &str, principal: Option<&str>) -> Result<(), Error> {
        let book = self.book().await?;
        Ok(book.remove(&book.find(name, principal).await?, self.caller.clone()).await?)
    }

    /// The schedules, the heartbeat and the webhooks of the settings.
    pub(crate) async fn check_schedules(&self) -> Result<(), Error> {
        let daemon = &self.settings.daemon;
        let at = |place: &str, why: String| Error::usage(format!("{place}: {why}"));
        if let Some((_, place)) = daemon.schedules.get(HEARTBEAT) {
            return Err(at(place, format!("the name is that of [{HEARTBEAT}]; choose another")));
        }
        for (listed, place) in fixed(&self.settings) {
            listed.check().map_err(|why| at(place, why))?;
            self.check_work(&listed.schedule).await.map_err(|error| at(place, error.to_string()))?;
        }
        if let Some(heartbeat) = &daemon.heartbeat {
            heartbeat
                .active_hours
                .as_deref()
                .map(Hours::parse)
                .transpose()
                .map_err(|why| at(&heartbeat.place, why))?;
        }
        for (name, webhook) in &daemon.webhooks {
            check_name(name).map_err(|why| at(&webhook.place, why))?;
            if webhook.secret.is_none() {
                return Err(at(&webhook.place, "it needs a `secret`, with which its senders sign".into()));
            }
            self.check_work(&webhook.work).await.map_err(|error| at(&webhook.place, error.to_string()))?;
        }
        Ok(())
    }

    /// Files and folders come and go, so one that is missing only fails the runs that need it.
    async fn check_work(&self, Schedule { agent, allow, deliver, .. }: &Schedule) -> Result<(), Error> {
        for target in deliver {
            if let Ok(Target::Channel(name, _)) = Target::parse(target) {
                self.channel(&name).map_err(Error::usage)?;
            }
        }
        let agent = self.settings.agent(agent.as_deref().unwrap_or("default"))?;
        let workspace = self.workspace_of(agent).unwrap_or_else(|_| self.sources.directory.clone());
        if !allow.is_empty()
            && let Some((rule, hint)) = misspelled(allow, &self.installed(&self.settings, &workspace).await?)
        {
            return Err(Error::usage(format!(
                "the rule `{rule}` names no tool{hint} `pawl tools list` shows all"
            )));
        }
        Ok(())
    }

    /// The latest firings, the newest first. They outlast their schedule.
    #[doc(hidden)]
    pub async fn firings(&self, name: &str, limit: usize) -> Result<Vec<FiringInfo>, Error> {
        let (journal, stream) = (self.journal().await?, SessionId::of_firings(name));
        let Some(last) = journal.last(&stream).await? else {
            return self.book().await?.find(name, None).await.map(|_| Vec::new()).map_err(Error::from);
        };
        let (mut found, mut deliveries) = (Vec::new(), self.recent_deliveries().await?);
        for Record { time, event, .. } in
            journal.read(&stream, last.seq.saturating_sub(limit as u64), limit).await?.into_iter().rev()
        {
            let Event::Fired(Firing { outcome, due, mark }) = event else { continue };
            let run = mark.latest.filter(|_| outcome == Fired::Started);
            let result = match &run {
                Some(run) => self.result(run).await.ok(),
                None => None,
            };
            let (session, status) = result.map(|result| (result.session, result.outcome.status)).unzip();
            let deliveries = run
                .as_ref()
                .and_then(|run| deliveries.remove(run))
                .unwrap_or_default()
                .into_values()
                .collect();
            found.push(FiringInfo {
                time,
                due,
                outcome,
                run,
                session: session.flatten(),
                status,
                deliveries,
            });
        }
        Ok(found)
    }

    /// By run, and then by id.
    async fn recent_deliveries(&self) -> Result<BTreeMap<String, BTreeMap<String, DeliveryInfo>>, Error> {
        let (mut by_id, mut by_run) = (BTreeMap::new(), BTreeMap::<_, BTreeMap<_, _>>::new());
        for record in self.tail(&SessionId::of_outbox(), RECENT_DELIVERIES).await? {
            if let Event::DeliveryQueued { delivery, .. } = record.event {
                let Delivery { id, of, to, .. } = *delivery;
                by_id.insert(id, (of, DeliveryInfo { to: Target::shown(&to), fate: None, error: None }));
            } else if let Event::DeliveryTried { attempt, .. } = record.event
                && let Some((_, info)) = by_id.get_mut(&attempt.id)
            {
                (info.fate, info.error) = (Some(attempt.fate), attempt.error);
            }
        }
        by_id.into_iter().for_each(|(id, (run, info))| drop(by_run.entry(run).or_default().insert(id, info)));
        Ok(by_run)
    }
}

/// Those of the settings, each with its place there.
fn fixed(settings: &Settings) -> impl Iterator<Item = (Listed, &str)> {
    let own = |name: &str, schedule| Listed {
        name: name.into(),
        schedule,
        principal: OWNER.into(),
        taint: None,
        added: None,
    };
    let heartbeat = settings.daemon.heartbeat.iter().map(move |heartbeat| {
        let every = heartbeat.schedule.at.to_lowercase();
        let (at, prompt) =
            (format!("every {}", every.trim_start_matches("every ")), crate::heartbeat::FILE.into());
        (own(HEARTBEAT, Schedule { at, prompt, ..heartbeat.schedule.clone() }), heartbeat.place.as_str())
    });
    let named = settings
        .daemon
        .schedules
        .iter()
        .map(move |(name, (schedule, place))| (own(name, schedule.clone()), place.as_str()));
    named.chain(heartbeat)
}
