//! The schedules of a home: those that were added, which are in the journal, and those of the settings.

use std::{collections::BTreeMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use pawl_core::{
    event::{Caller, Event, Record},
    id::SessionId,
    journal::{Durability, Journal, Lease, StoreError},
    memory::item_id,
    schedule::{Added, Bookmark, HEARTBEAT, Schedule, Target},
    text::{did_you_mean, one_line},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Timing;

const MAX_SCHEDULES: usize = 1000;
const MAX_PROMPT: usize = 64 * 1024;
const MAX_TARGETS: usize = 10;
const MAX_RULES: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unfit(String),
    #[error("{0}")]
    Unknown(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The service that the tools look for.
#[derive(Clone)]
pub struct Book {
    pub journal: Arc<dyn Journal>,
    /// Those of the settings.
    pub fixed: Vec<Listed>,
}

#[derive(Clone, Debug)]
pub struct Listed {
    pub name: String,
    pub schedule: Schedule,
    pub principal: String,
    pub taint: Option<String>,
    /// When it was added; `None` for one of the settings.
    pub added: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Settings,
    Added,
}

/// The fold of the stream of schedules.
#[derive(Default)]
pub struct Stored {
    seq: u64,
    by_name: BTreeMap<String, Listed>,
}

impl Listed {
    pub fn timing(&self) -> Result<Timing, String> {
        Timing::parse(&self.schedule.at, self.schedule.tz.as_deref(), None)
    }

    pub fn origin(&self) -> Origin {
        if self.added.is_some() { Origin::Added } else { Origin::Settings }
    }

    /// What can be told without the settings.
    pub fn check(&self) -> Result<(), String> {
        let Schedule { prompt, workflow, allow, deliver, .. } = &self.schedule;
        check_name(&self.name)?;
        if prompt.trim().is_empty() && workflow.is_none() {
            return Err("it needs a `prompt` or a `workflow`".into());
        } else if prompt.len() > MAX_PROMPT || deliver.len() > MAX_TARGETS || allow.len() > MAX_RULES {
            let size = MAX_PROMPT >> 10;
            return Err(format!(
                "it may have {size} KiB of prompt, {MAX_TARGETS} places to deliver to and {MAX_RULES} rules"
            ));
        }
        deliver.iter().try_for_each(|target| Target::parse(target).map(drop))?;
        self.timing().map(drop)
    }

    /// How far it has got, and whether the journal knows that. One of the settings counts from when it is first seen.
    pub async fn bookmark(
        &self,
        journal: &dyn Journal,
        now: Timestamp,
    ) -> Result<(Bookmark, bool), StoreError> {
        let timing = item_id(&format!("{:?}", (&self.schedule.at, &self.schedule.tz, self.added)));
        let last = journal.last(&SessionId::of_firings(&self.name)).await?;
        let mark = match last.map(|record| record.event) {
            Some(Event::Fired(firing)) => firing.mark,
            _ => Bookmark::default(),
        };
        if mark.timing == timing {
            return Ok((mark, true));
        }
        let is_once = self.timing().is_ok_and(|timing| timing.once().is_some());
        let through = if is_once { Timestamp::UNIX_EPOCH } else { self.added.unwrap_or(now) };
        Ok((Bookmark { timing, through, ..mark }, self.added.is_some()))
    }

    pub async fn next(&self, journal: &dyn Journal) -> Result<Option<Timestamp>, StoreError> {
        let (mark, _) = self.bookmark(journal, Timestamp::now()).await?;
        Ok(self.timing().ok().and_then(|timing| timing.after(mark.through)))
    }
}

pub fn check_name(name: &str) -> Result<(), String> {
    let fits = name.len() <= 48
        && name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    if fits {
        Ok(())
    } else {
        Err(format!("{:?} is no name; use up to 48 letters, digits and `-_.`", one_line(name, 60)))
    }
}

impl Book {
    /// By name. One of the settings hides an added one of its name.
    pub async fn list(&self) -> Result<Vec<Listed>, StoreError> {
        self.list_from(&mut Stored::default()).await
    }

    /// Likewise, reading only what `stored` lacks.
    pub async fn list_from(&self, stored: &mut Stored) -> Result<Vec<Listed>, StoreError> {
        for record in self.journal.read(&SessionId::of_schedules(), stored.seq, usize::MAX).await? {
            stored.seq = record.seq;
            let Event::ScheduleChanged { name, added, caller } = record.event else { continue };
            stored.by_name.remove(&name);
            if let Some(Added { schedule, taint }) = added.map(|added| *added) {
                let (principal, added) = (caller.principal, Some(record.time));
                stored.by_name.insert(name.clone(), Listed { name, schedule, principal, taint, added });
            }
        }
        let all = stored.by_name.values().chain(&self.fixed).map(|listed| (&listed.name, listed.clone()));
        Ok(BTreeMap::from_iter(all).into_values().collect())
    }

    /// With `principal`, those of others are told apart from none in no way.
    pub async fn find(&self, name: &str, principal: Option<&str>) -> Result<Listed, Error> {
        let mut all = self.list().await?;
        all.retain(|listed| principal.is_none_or(|principal| principal == listed.principal));
        let hint = did_you_mean(name, all.iter().map(|listed| listed.name.as_str()));
        let unknown =
            || format!("there is no schedule `{}`{hint} `pawl cron list` shows all", one_line(name, 60));
        all.into_iter().find(|listed| listed.name == name).ok_or_else(|| Error::Unknown(unknown()))
    }

    /// Checks a schedule, and writes its one time, if that is all it has, so that it means the same later.
    pub fn settle(name: &str, mut schedule: Schedule, now: Timestamp) -> Result<Schedule, String> {
        let timing = Timing::parse(&schedule.at, schedule.tz.as_deref(), Some(now))?;
        match timing.once() {
            Some(time) if now.duration_since(time) > SignedDuration::from_secs(60) => {
                return Err(format!("{time:.0} has passed; give a time to come"));
            }
            Some(time) => schedule.at = format!("{time:.0}"),
            None if timing.after(now).is_none() => return Err(format!("{:?} never comes", schedule.at)),
            None => schedule.at = schedule.at.trim().into(),
        }
        if name == HEARTBEAT {
            return Err(format!(
                "`{HEARTBEAT}` is the name of [{HEARTBEAT}] in the settings; choose another"
            ));
        }
        let listed =
            Listed { name: name.into(), schedule, principal: String::new(), taint: None, added: None };
        listed.check().map(|()| listed.schedule)
    }

    /// `added` has been through [`Self::settle`]. Adding the same again changes nothing, and a schedule whose last time
    /// has passed is replaced.
    pub async fn add(&self, name: &str, added: Added, caller: Caller) -> Result<Listed, Error> {
        let _turn = self.turn().await?;
        let all = self.list().await?;
        match all.iter().find(|listed| listed.name == name) {
            Some(old) if (&old.schedule, &old.principal) == (&added.schedule, &caller.principal) => {
                return Ok(old.clone());
            }
            Some(old) if old.added.is_none() || old.next(&*self.journal).await?.is_some() => {
                return Err(Error::Unfit(format!(
                    "there is a schedule `{name}` already; remove it, or choose another name"
                )));
            }
            None if all.len() >= MAX_SCHEDULES => {
                return Err(Error::Unfit(format!(
                    "there are {MAX_SCHEDULES} schedules already; remove some"
                )));
            }
            Some(_) | None => {}
        }
        self.record(name, Some(Box::new(added)), caller).await?;
        self.find(name, None).await
    }

    /// A run that it has started goes on, and its history stays.
    pub async fn remove(&self, listed: &Listed, caller: Caller) -> Result<(), Error> {
        if listed.added.is_none() {
            return Err(Error::Unfit(format!("`{}` is in the settings; remove it there", listed.name)));
        }
        Ok(self.record(&listed.name, None, caller).await?)
    }

    async fn turn(&self) -> Result<Box<dyn Lease>, StoreError> {
        let stream = SessionId::of_schedules();
        for _ in 0..100 {
            match self.journal.lease(&stream).await {
                Err(StoreError::Busy(_)) => {}
                taken => return taken,
            }
        }
        Err(StoreError::Failed("another process keeps the schedules locked; try again".into()))
    }

    async fn record(&self, name: &str, added: Option<Box<Added>>, caller: Caller) -> Result<(), StoreError> {
        let event = Event::ScheduleChanged { name: name.into(), added, caller };
        self.journal
            .append(&[Record::shared(SessionId::of_schedules(), Timestamp::now(), event)], Durability::Synced)
            .await
    }
}
