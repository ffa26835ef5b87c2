//! What a delivery says of its run, and how that is given to a session or a webhook.

use base64::{Engine, prelude::BASE64_STANDARD};
use pawl_core::{
    access::Role,
    event::{Notice, Status},
    outbox::{Content, Delivery, Fate},
    schedule::Target,
};
use pawl_engine::now;
use serde_json::json;

use super::{courier::Receipt, wake::standard_signature};
use crate::{Error, ErrorKind, Pawl, RunResult, SessionId};

const MAX_NOTICE: usize = 32 * 1024;

pub(super) enum Readiness {
    NotYet,
    Over(Fate, Option<String>),
    /// With the result and the words for it, if it is a result.
    Ready(Option<Box<RunResult>>, String),
}

impl Pawl {
    pub(super) async fn readiness(&self, delivery: &Delivery) -> Result<Readiness, Error> {
        let is_reply = match delivery.content {
            Some(Content::Words { .. } | Content::Ask { .. } | Content::Stored { .. }) => {
                return Ok(Readiness::Ready(None, String::new()));
            }
            Some(Content::Reply { .. }) => true,
            None => false,
        };
        let run = match self.run_entry(&delivery.of).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(Readiness::Over(Fate::Failed, Some("its session was deleted".into())));
            }
            run => run?,
        };
        // A burst of messages has one reply, that of its first.
        if is_reply && (run.id != delivery.of || run.is_withdrawn) {
            return Ok(Readiness::Over(Fate::Silent, None));
        } else if self
            .session(&run.session)
            .await
            .is_ok_and(|row| row.run == run.id && !row.status.is_final())
        {
            return Ok(Readiness::NotYet);
        }
        let result = self.result(&run.id).await?;
        if !result.outcome.status.is_final() {
            return Ok(Readiness::NotYet);
        }
        Ok(match self.words_for(delivery, &result).await {
            Some(text) => Readiness::Ready(Some(Box::new(result)), text),
            None => Readiness::Over(Fate::Silent, None),
        })
    }

    /// `None` if there is nothing to say.
    async fn words_for(&self, delivery: &Delivery, RunResult { outcome, .. }: &RunResult) -> Option<String> {
        if let Some(told) = &delivery.unless {
            return self.new_alert(outcome, told).await;
        }
        Some(match (&delivery.content, &outcome.error) {
            (Some(_), _) if outcome.status == Status::Cancelled => "Stopped.".into(),
            (Some(Content::Reply { is_shared: true }), Some(_)) => {
                "I could not finish that. The owner can see why.".into()
            }
            (Some(_), Some(failure)) => format!("I could not finish that: {}", failure.message),
            (None, Some(failure)) => format!("The run {}: {}", outcome.status.as_verb(), failure.message),
            (Some(_), None) if outcome.text.trim().is_empty() => "Done.".into(),
            (_, None) => outcome.text.clone(),
        })
    }

    /// Says whether it could, as it can only between two of the session's runs.
    pub(super) async fn notify(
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
            receipt.event(Fate::Delivered, None, None),
        )
        .await?;
        Ok(true)
    }

    pub(super) async fn post(
        &self,
        delivery: &Delivery,
        result: RunResult,
        text: String,
    ) -> (Fate, Option<String>) {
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
