//! Discord: events come over the gateway, and all else is REST.
//!
//! No privileged intent is asked for, so Discord shows only direct messages and those that mention the bot.

mod api;
mod cursor;
mod events;
mod gateway;
mod interactions;
mod limits;
mod places;
mod send;

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use jiff::Timestamp;
use pawl_core::{
    BoxFuture,
    channel::{
        Account, Called, Channel, Fault, Habits, Identity, Offered, Once, Outgoing, Part, Place, Sink,
    },
};
use reqwest::Method;
use serde_json::Value;

use self::{
    api::{Api, Body},
    cursor::Session,
    places::Places,
};
use crate::{
    Builder,
    markup::{self, Dialect, Limit},
};

/// An embed holds more, but an edit moves its text into the message.
const MAX_TEXT: usize = 2000;
/// An id counts milliseconds from here, above its lowest 22 bits.
const EPOCH_MS: i64 = 1_420_070_400_000;
/// To see a channel and its history, to write there with embeds and files, and to make threads and write in them.
const PERMISSIONS: u64 = 1 << 10 | 1 << 16 | 1 << 11 | 1 << 14 | 1 << 15 | 1 << 35 | 1 << 38;

struct Discord {
    api: Api,
    bot: OnceLock<u64>,
    places: Mutex<Places>,
    /// As the last connection left it, which is ahead of the cursor by events that were not worth a write.
    session: Mutex<Option<Session>>,
}

pub(crate) fn open(account: Account, builder: Builder) -> Result<Arc<dyn Channel>, String> {
    let api = Api::new(account, builder)?;
    Ok(Arc::new(Discord { api, bot: OnceLock::new(), places: Mutex::default(), session: Mutex::default() }))
}

impl Channel for Discord {
    fn habits(&self) -> Habits {
        let pause = Duration::from_secs(1);
        Habits { pause, group_pause: pause, can_edit: true, window: None }
    }

    fn identify(&self) -> Called<'_, Identity> {
        Box::pin(async {
            let (user, app) = (self.api.get("users/@me").await?, self.api.get("applications/@me").await?);
            let mut warnings = Vec::new();
            if self.api.get("users/@me/guilds?limit=1").await?.get(0).is_none() {
                warnings.push(format!(
                    "the bot is in no server, so nobody can write to it; invite it at \
                     https://discord.com/oauth2/authorize?client_id={}&scope=bot+applications.commands&permissions={PERMISSIONS}",
                    text(&app["id"])
                ));
            }
            if !text(&app["interactions_endpoint_url"]).is_empty() {
                let warning = "buttons and commands go to the app's Interactions Endpoint URL; \
                               clear it under General Information in the developer portal";
                warnings.push(warning.into());
            }
            Ok(Identity { name: format!("@{}", text(&user["username"])), warnings })
        })
    }

    fn listen<'a>(&'a self, sink: &'a dyn Sink, cursor: Value) -> BoxFuture<'a, Fault> {
        Box::pin(async move {
            let Err(fault) = self.stay_connected(sink, cursor).await;
            fault
        })
    }

    fn parts(&self, markdown: &str, _: bool) -> Vec<Part> {
        markup::parts(markdown, Dialect::Discord, Limit::Utf16(MAX_TEXT))
    }

    fn send<'a>(&'a self, to: &'a Place, message: Outgoing<'a>, once: Once<'a>) -> Called<'a, String> {
        Box::pin(self.deliver(to, message, once))
    }

    fn edit<'a>(&'a self, at: &'a Place, message: &'a str, part: &'a Part) -> Called<'a, ()> {
        Box::pin(self.replace(at, message, part))
    }

    fn show_typing<'a>(&'a self, at: &'a Place, _: &'a str) -> Called<'a, ()> {
        Box::pin(async {
            let path = format!("channels/{}/typing", self.channel_of(at).await?);
            self.api.call(Method::POST, &path, Body::Empty).await?;
            Ok(())
        })
    }

    fn download<'a>(&'a self, file: &'a Offered) -> Called<'a, Vec<u8>> {
        Box::pin(self.api.download(&file.handle))
    }
}

impl Discord {
    async fn bot(&self) -> Result<u64, Fault> {
        if let Some(bot) = self.bot.get() {
            return Ok(*bot);
        }
        let bot = id_of(&self.api.get("users/@me").await?)?;
        Ok(*self.bot.get_or_init(|| bot))
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn id(value: &Value) -> Option<u64> {
    text(value).parse().ok()
}

fn id_of(answer: &Value) -> Result<u64, Fault> {
    id(&answer["id"]).ok_or_else(|| Fault::Passing("Discord's answer holds no id".into()))
}

fn parse_id(text: &str) -> Result<u64, Fault> {
    text.parse().map_err(|_| Fault::Refused(format!("`{text}` is no id at Discord, where ids are numbers")))
}

fn time_of(id: u64) -> Timestamp {
    Timestamp::from_millisecond((id >> 22) as i64 + EPOCH_MS).unwrap_or_default()
}

/// The lowest id of that time.
fn id_at(milliseconds: i64) -> u64 {
    ((milliseconds - EPOCH_MS).clamp(0, (1 << 42) - 1) as u64) << 22
}
