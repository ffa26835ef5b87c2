//! Firing a schedule: its input, its deliveries and its bookmark go to disk together.

use jiff::tz::Offset;
use pawl_core::{
    access::{OWNER, Role},
    event::{Caller, Event, Record, Relayed},
    inbox::{Manner, Orders},
    journal::Durability,
    outbox::Delivery,
    schedule::{Bookmark, Fired, Firing, HEARTBEAT, Schedule},
};
use pawl_engine::now;
use pawl_schedule::Listed;

use crate::{Error, ErrorKind, Pawl, Prepared, SessionId, inbox::Submission};

impl Pawl {
    /// Fires a schedule now, besides its times, and gives the run.
    #[doc(hidden)]
    pub async fn fire_now(&self, name: &str, principal: Option<&str>) -> Result<String, Error> {
        self.check_switch().await?;
        let listed = self.book().await?.find(name, principal).await?;
        let why = match self.fire(&listed, true).await? {
            Some(Firing { outcome: Fired::Started, mark: Bookmark { latest: Some(run), .. }, .. }) => {
                return Ok(run);
            }
            Some(Firing { outcome: Fired::Quiet, .. }) => {
                "HEARTBEAT.md is empty, or the check reports nothing new"
            }
            Some(Firing { outcome: Fired::Overlapped, .. }) => "its last run has not ended",
            Some(_) | None => "its principal has no key any more with which to run it",
        };
        Err(Error::new(ErrorKind::Refusal, format!("`{name}` did not run: {why}")))
    }

    /// Prepares to follow a queued run, or with no daemon, to drive it.
    #[doc(hidden)]
    pub async fn see_through(&self, run: &str) -> Result<Prepared, Error> {
        let session = self.run_entry(run).await?.session;
        let own = if self.has_daemon().await? { None } else { self.prepare_queued(&session, run).await? };
        match own {
            Some(prepared) => Ok(prepared),
            None => self.attach(run).await,
        }
    }

    /// Deals with the times that have passed. `None` if there are none.
    pub(crate) async fn fire(&self, listed: &Listed, by_hand: bool) -> Result<Option<Firing>, Error> {
        let (journal, stream, time) = (self.journal().await?, SessionId::of_firings(&listed.name), now());
        let busy = |_| Error::new(ErrorKind::Busy, format!("`{}` is being fired; try again", listed.name));
        let _turn = journal.lease(&stream).await.map_err(busy)?;
        let (timing, (mut mark, is_known)) =
            (listed.timing().map_err(Error::usage)?, listed.bookmark(&*journal, time).await?);
        let due = timing.due(mark.through, time, listed.schedule.missed).filter(|_| !by_hand);
        mark.through = due.map_or(mark.through, |due| due.through);
        let mut firing = Firing { outcome: Fired::Refused, due: due.map(|due| due.time), mark };
        let record = |firing: &Firing| Record::shared(stream.clone(), now(), Event::Fired(firing.clone()));
        let device = if by_hand { self.caller.device.clone() } else { "schedule".into() };
        let pawl = self.acting_as(Caller { principal: listed.principal.clone(), device });
        firing.outcome = match due {
            None if !by_hand && is_known => return Ok(None),
            None if !by_hand => Fired::Armed,
            Some(due) if !due.runs => Fired::Missed,
            _ if self.is_under_way(firing.mark.latest.as_deref()).await? => Fired::Overlapped,
            _ if self.role_of(&listed.principal).await? < Some(Role::Operator) => Fired::Refused,
            _ => {
                let mut work = submission(
                    "cron",
                    (&listed.name, &listed.principal),
                    &listed.schedule,
                    listed.taint.clone(),
                )?;
                let mut started = Firing { outcome: Fired::Started, ..firing.clone() };
                if listed.name == HEARTBEAT
                    && !pawl.beat(&mut work, &mut started.mark, timing.zone(), by_hand).await?
                {
                    if started.mark.latest.is_none() {
                        firing.mark = started.mark;
                    }
                    Fired::Quiet
                } else {
                    started.mark.latest = Some(work.id.clone());
                    work.with.push(record(&started));
                    match pawl.enqueue(work).await {
                        Ok(_) => return Ok(Some(started)),
                        Err(error) if by_hand || error.kind() == ErrorKind::Store => return Err(error),
                        Err(error) => {
                            self.host.notice(&format!("schedule `{}` did not run: {error}", listed.name))
                        }
                    }
                    Fired::Refused
                }
            }
        };
        journal.append(&[record(&firing)], Durability::Synced).await?;
        Ok(Some(firing))
    }

    async fn is_under_way(&self, run: Option<&str>) -> Result<bool, Error> {
        match self.result(run.unwrap_or_default()).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            result => Ok(!result?.outcome.status.is_final()),
        }
    }
}

/// A run of a schedule or a webhook. Each has a session for each month, in which every run starts afresh.
pub(crate) fn submission(
    kind: &str,
    (name, principal): (&str, &str),
    work: &Schedule,
    taint: Option<String>,
) -> Result<Submission, Error> {
    let whose = if principal == OWNER { String::new() } else { format!("@{principal}") };
    let session = format!("{kind}:{name}{whose}:{}", Offset::UTC.to_datetime(now()).strftime("%Y-%m"));
    let from = format!("{} {name}", if kind == "cron" { "schedule" } else { "webhook" });
    let blank = Submission::new(Some(session.parse().map_err(Error::usage)?), work.prompt.clone())?;
    let delivery = |to: &String| Delivery { from: from.clone(), to: to.clone(), ..Delivery::default() };
    Ok(Submission {
        manner: Manner {
            agent: Some(work.agent.clone().unwrap_or_else(|| "default".into())),
            ..Manner::default()
        },
        orders: Orders {
            unattended: true,
            workflow: work.workflow.clone(),
            schema: None,
            allow: work.allow.clone(),
            afresh: true,
            chat: None,
        },
        deliveries: work.deliver.iter().map(delivery).collect(),
        relayed: taint.map(|taint| Relayed { from, taint: Some(taint) }),
        ..blank
    })
}
