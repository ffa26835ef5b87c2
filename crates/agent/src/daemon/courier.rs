//! Empties the outbox. A session gets each result once. A webhook gets it at least once, always with the same id.

use std::{collections::HashSet, sync::atomic::Ordering};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::{SignedDuration, Timestamp};
use pawl_core::{
    access::Role,
    event::{Event, Notice},
    outbox::{Attempt, Delivery, Fate, Outbox, Pending},
    schedule::Target,
};
use pawl_engine::now;
use serde_json::json;
use tokio::{task::JoinSet, time::timeout};

use super::{Daemon, TICK, report, until, wake::standard_signature};
use crate::{
    Error, ErrorKind, Pawl, RunResult, SessionId,
    inbox::{read_on, read_outbox},
};

/// The waits between them grow from a second to an hour, so these take about a day.
const MAX_TRIES: u32 = 30;
const MAX_AT_ONCE: usize = 16;
const MAX_NOTICE: usize = 32 * 1024;

impl Daemon {
    pub(super) async fn deliver_results(self) {
        let (mut outbox, mut posts, mut busy) = (None, JoinSet::new(), HashSet::new());
        loop {
            let next = report("deliver results", self.deliver_due(&mut outbox, &mut posts, &mut busy).await)
                .flatten();
            loop {
                tokio::select! {
                    woken = timeout(until(next), self.0.courier.notified()) => {
                        if woken.is_ok() || next.is_some() { break }
                    }
                    Some(posted) = posts.join_next() => {
                        match posted {
                            Ok(place) => drop(busy.remove(&place)),
                            Err(_) => busy.clear(),
                        }
                        break;
                    }
                }
            }
        }
    }

    /// Says when the next is due. `busy` holds the places that a task in `posts` posts to.
    async fn deliver_due(
        &self,
        outbox: &mut Option<Outbox>,
        posts: &mut JoinSet<String>,
        busy: &mut HashSet<String>,
    ) -> Result<Option<Timestamp>, Error> {
        let pawl = self.current();
        let outbox = match outbox {
            Some(outbox) => outbox,
            None => outbox.insert(read_outbox(&*pawl.journal().await?).await?),
        };
        read_on(&*pawl.journal().await?, outbox).await?;
        self.0.has_deliveries.store(!outbox.pending().is_empty(), Ordering::Relaxed);
        if outbox.pending().is_empty() || pawl.is_halted().await? {
            return Ok(None);
        }
        // A place that is down is tried with one delivery at a time, and gets its results in order.
        let (floor, mut first, mut held) = (outbox.floor(), None::<Timestamp>, busy.clone());
        for Pending { delivery, tries, tried, .. } in outbox.pending().to_vec() {
            let wait = SignedDuration::from_secs(if tries == 0 {
                0
            } else {
                4_i64.saturating_pow(tries - 1).min(3600)
            });
            if held.contains(&delivery.to) {
                continue;
            } else if let Some(due) = tried.checked_add(wait).ok().filter(|due| tries > 0 && *due > now()) {
                first = first.into_iter().chain([due]).min();
                held.insert(delivery.to);
                continue;
            }
            let receipt = Receipt { id: delivery.id.clone(), floor };
            let result = match pawl.result(&delivery.of).await {
                Ok(result) if !result.outcome.status.is_final() => continue,
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    receipt.record(&pawl, Fate::Failed, Some("its session was deleted".into())).await?;
                    continue;
                }
                result => result?,
            };
            let Some(text) = pawl.words_for(&delivery, &result).await else {
                receipt.record(&pawl, Fate::Silent, None).await?;
                continue;
            };
            match Target::parse(&delivery.to) {
                Ok(Target::Session(session)) => held.extend(
                    (!pawl.notify(&session, &delivery, &result, text, receipt).await?).then_some(delivery.to),
                ),
                Ok(Target::Webhook(_)) if posts.len() >= MAX_AT_ONCE => drop(held.insert(delivery.to)),
                Ok(Target::Webhook(_)) => {
                    held.insert(delivery.to.clone());
                    busy.insert(delivery.to.clone());
                    let pawl = pawl.clone();
                    posts.spawn(async move {
                        let (fate, error) = pawl.post(&delivery, result, text).await;
                        let fate = if fate == Fate::Postponed && tries + 1 >= MAX_TRIES {
                            Fate::Failed
                        } else {
                            fate
                        };
                        error.iter().for_each(|error| {
                            tracing::warn!(
                                to = Target::shown(&delivery.to),
                                ?fate,
                                "the result of {} was not delivered: {error}",
                                delivery.from
                            )
                        });
                        if report("journal a delivery", receipt.record(&pawl, fate, error).await).is_none() {
                            tokio::time::sleep(TICK).await;
                        }
                        delivery.to
                    });
                }
                Err(why) => receipt.record(&pawl, Fate::Failed, Some(why)).await?,
            }
        }
        Ok(first)
    }
}

struct Receipt {
    id: String,
    floor: u64,
}

impl Receipt {
    fn event(self, fate: Fate, error: Option<String>) -> Event {
        Event::DeliveryTried { attempt: Attempt { id: self.id, fate, error }, floor: self.floor }
    }

    async fn record(self, pawl: &Pawl, fate: Fate, error: Option<String>) -> Result<(), Error> {
        pawl.record_shared(SessionId::of_outbox(), self.event(fate, error)).await
    }
}

impl Pawl {
    /// `None` if there is nothing to say.
    async fn words_for(&self, delivery: &Delivery, RunResult { outcome, .. }: &RunResult) -> Option<String> {
        match (&delivery.unless, &outcome.error) {
            (Some(told), _) => self.new_alert(outcome, told).await,
            (None, Some(failure)) => {
                Some(format!("The run is {}: {}", outcome.status.as_str(), failure.message))
            }
            (None, None) => Some(outcome.text.clone()),
        }
    }

    /// Says whether it could, as it can only between two of the session's runs.
    async fn notify(
        &self,
        session: &SessionId,
        delivery: &Delivery,
        result: &RunResult,
        mut text: String,
        receipt: Receipt,
    ) -> Result<bool, Error> {
        let entry = self.run_entry(&delivery.of).await?;
        // Anybody who may chat can take a name that is still free.
        if let Some(owner) = self.owner_of(session).await?.filter(|owner| *owner != entry.principal)
            && self.role_of(&owner).await? != Some(Role::Admin)
        {
            let why = format!("session {session} belongs to {owner}; deliver to another");
            return receipt.record(self, Fate::Failed, Some(why)).await.map(|()| true);
        } else if self.session(session).await.is_ok_and(|row| !row.status.is_final()) {
            return Ok(false);
        }
        let mut tape = match self.tape(session).await {
            Ok(tape) if tape.state().open_run().is_none() => tape,
            Err(error) if error.kind() != ErrorKind::Busy => return Err(error),
            Ok(_) | Err(_) => return Ok(false),
        };
        let Delivery { of, from, .. } = delivery.clone();
        pawl_core::compaction::cut(&mut text, MAX_NOTICE, "left out");
        let taint = self.taint_of(result.session.as_ref().unwrap_or(&entry.session), &of).await?;
        tape.notify(
            Notice { from, of, principal: entry.principal, text, taint },
            receipt.event(Fate::Delivered, None),
        )
        .await?;
        Ok(true)
    }

    async fn post(&self, delivery: &Delivery, result: RunResult, text: String) -> (Fate, Option<String>) {
        let (daemon, secrets) = (&self.settings.daemon, self.secrets(&self.settings).await);
        let url = daemon.targets().find(|url| Target::sealed(url) == delivery.to).unwrap_or(&delivery.to);
        if Target::is_sealed(url) {
            return (Fate::Failed, Some("the settings no longer have its address".into()));
        }
        let mut body = json!(result);
        (body["id"], body["from"], body["text"]) = (json!(delivery.id), json!(delivery.from), json!(text));
        let (body, time) = (body.to_string(), now().as_second().to_string());
        let mut headers = vec![
            ("content-type", "application/json".into()),
            ("webhook-id", delivery.id.clone()),
            ("webhook-timestamp", time.clone()),
        ];
        if let Some(secret) = &daemon.outbox_secret {
            let signature = standard_signature(secret, &delivery.id, &time, body.as_bytes());
            headers.push(("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature))));
        }
        let posted = match self.web(&self.settings.web) {
            Ok(web) => web.post(url, &headers, body).await,
            Err(error) => Err(error.to_string()),
        };
        match posted {
            Ok(200..=299) => (Fate::Delivered, None),
            Ok(status @ (408 | 425 | 429 | 500..)) => {
                (Fate::Postponed, Some(format!("the server answered {status}")))
            }
            Ok(status) => (Fate::Failed, Some(format!("the server answered {status}"))),
            Err(why) => (Fate::Postponed, Some(secrets.mask(&why).into())),
        }
    }
}
