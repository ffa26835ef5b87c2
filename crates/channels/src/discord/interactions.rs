//! Presses and slash commands. Discord tells the person of a failure unless each is answered within three seconds.

use std::time::Duration;

use pawl_core::{
    BoxFuture,
    channel::{Act, Inbound, Place},
};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::{sync::oneshot, time::timeout};

use super::{
    Discord,
    api::{Body, Failure},
    events::{Event, name_of},
    id,
    places::{in_server, parent},
    send::{NO_EMBEDS, payload},
    text, time_of,
};
use crate::{COMMANDS, rest::items};

const COMMAND: u64 = 2;
const PRESS: u64 = 3;
/// The kinds of answer.
const REPLY: u64 = 4;
const ACKNOWLEDGE: u64 = 6;
const EPHEMERAL: u64 = 1 << 6;
/// For the router's words. Later ones follow in a message of their own.
const PATIENCE: Duration = Duration::from_millis(1500);

impl Discord {
    /// Without them, commands still work as text.
    pub(super) async fn register_commands(&self, app: Value) {
        let Some(app) = id(&app) else { return };
        let commands = COMMANDS.map(|(name, description, option)| {
            let options = Vec::from_iter(option.map(|about| json!({ "type": 3, "name": "name", "description": about })));
            // In servers, and in direct chats with the bot.
            json!({ "type": 1, "name": name, "description": description, "options": options, "contexts": [0, 1] })
        });
        let path = format!("applications/{app}/commands");
        if let Err(failure) = self.api.call(Method::PUT, &path, Body::Json(json!(commands))).await {
            tracing::warn!("the slash commands are not registered: {}", failure.fault);
        }
    }

    /// The event for the router, and the work of answering it. `None` if it is of no known kind.
    pub(super) fn interaction(&self, data: &Value) -> Option<(Event, BoxFuture<'_, ()>)> {
        let user = data["member"].get("user").unwrap_or(&data["user"]);
        let (own, sender) = (id(&data["id"])?, id(&user["id"])?.to_string());
        let channel = id(&data["channel"]["id"]).or(id(&data["channel_id"]))?;
        let place = match parent(&data["channel"]) {
            _ if data["guild_id"].is_null() => Place::with(&sender),
            Some(parent) => in_server(parent, Some(channel)),
            None => in_server(channel, None),
        };
        let (act, message, echo) = match data["type"].as_u64()? {
            PRESS => {
                (Act::Pressed(text(&data["data"]["custom_id"]).into()), id(&data["message"]["id"])?, None)
            }
            COMMAND => {
                let words = items(&data["data"]["options"]).iter().map(|option| text(&option["value"]));
                let line =
                    words.fold(format!("/{}", text(&data["data"]["name"])), |line, word| line + " " + word);
                (Act::Said { text: line.clone(), files: Vec::new(), to_bot: true }, own, Some(line))
            }
            _ => return None,
        };
        let (key, message, name) = (own.to_string(), message.to_string(), name_of(user));
        let inbound = Inbound { key, place, sender, name, message, time: time_of(own), act };
        let (app, token) = (id(&data["application_id"])?, text(&data["token"]).to_owned());
        let (words, told) = oneshot::channel();
        let answer = async move {
            // One that is replayed after a break is too old to be answered.
            if let Err(failure) = self.acknowledge(own, app, &token, echo, told).await {
                tracing::debug!("an interaction is not answered: {}", failure.fault);
            }
        };
        Some((Event::Interaction { inbound, id: own, channel, words }, Box::pin(answer)))
    }

    /// A command cannot be acknowledged in silence, so it is shown to its sender as `echo`.
    async fn acknowledge(
        &self,
        interaction: u64,
        app: u64,
        token: &str,
        echo: Option<String>,
        mut told: oneshot::Receiver<Option<String>>,
    ) -> Result<(), Failure> {
        let (words, is_late) = match timeout(PATIENCE, &mut told).await {
            Ok(Ok(words)) => (words, false),
            // It was not stored, so Discord may well call it failed.
            Ok(Err(_)) => return Ok(()),
            Err(_) => (None, true),
        };
        let answer = match words.or(echo) {
            Some(words) => json!({ "type": REPLY, "data": ephemeral(&words) }),
            None => json!({ "type": ACKNOWLEDGE }),
        };
        self.api.respond(&format!("interactions/{interaction}/{token}/callback"), answer).await?;
        if is_late && let Ok(Some(words)) = told.await {
            self.api.respond(&format!("webhooks/{app}/{token}"), ephemeral(&words)).await?;
        }
        Ok(())
    }
}

fn ephemeral(words: &str) -> Value {
    let mut json = payload(&String::from_iter(words.chars().take(1000)), &[]);
    json["flags"] = json!(NO_EMBEDS | EPHEMERAL);
    json
}
