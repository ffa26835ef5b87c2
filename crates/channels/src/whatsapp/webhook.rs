//! Meta's calls.
//!
//! Invariant: no body is parsed before its signature is found right.

use aws_lc_rs::{constant_time::verify_slices_are_equal, hmac};
use pawl_core::{
    channel::{Call, Fault, Sink},
    text::hex,
};
use serde_json::Value;

use super::{WhatsApp, inbound};
use crate::rest::items;

impl WhatsApp {
    /// Gives back the challenge with which Meta tries the address.
    pub(super) fn verify(&self, query: &str) -> Result<String, Fault> {
        let field = |wanted: &str| {
            let found = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == wanted);
            found.map(|(_, value)| value.into_owned()).unwrap_or_default()
        };
        if !is_same(&field("hub.verify_token"), &self.account.verify_token) {
            return Err(Fault::Auth("the verify token is not the channel's `verify_token`".into()));
        }
        let challenge = field("hub.challenge");
        match field("hub.mode") == "subscribe" && !challenge.is_empty() {
            true => Ok(challenge),
            false => Err(Fault::Refused("`hub.mode=subscribe` and `hub.challenge` are needed".into())),
        }
    }

    /// After a fault Meta delivers all of it again.
    pub(super) async fn receive(&self, sink: &dyn Sink, call: Call<'_>) -> Result<(), Fault> {
        if !self.is_signed(call) {
            return Err(Fault::Auth("the signature is not made with the channel's `app_secret`".into()));
        }
        let body: Value = serde_json::from_slice(call.body)
            .map_err(|error| Fault::Refused(format!("the body is no JSON: {error}")))?;
        for entry in items(&body["entry"]) {
            for change in items(&entry["changes"]) {
                let value = &change["value"];
                // One app's webhook serves all of its numbers.
                let is_ours = value["metadata"]["phone_number_id"] == self.account.phone_number_id;
                if change["field"] != "messages" || !is_ours {
                    continue;
                }
                for message in items(&value["messages"]) {
                    if let Some(inbound) = inbound::read(message, items(&value["contacts"])) {
                        sink.take(inbound).await?;
                    }
                }
                for status in items(&value["statuses"]) {
                    self.statuses.note(sink, status).await?;
                }
            }
        }
        Ok(())
    }

    fn is_signed(&self, call: Call) -> bool {
        let tag =
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, self.account.app_secret.as_bytes()), call.body);
        let expected = format!("sha256={}", hex(tag));
        let given = call.headers.iter().find(|(name, _)| name == "x-hub-signature-256");
        given.is_some_and(|(_, given)| is_same(&given.to_ascii_lowercase(), &expected))
    }
}

fn is_same(given: &str, secret: &str) -> bool {
    verify_slices_are_equal(given.as_bytes(), secret.as_bytes()).is_ok()
}
