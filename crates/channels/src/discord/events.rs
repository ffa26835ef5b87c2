//! Hands what people did to the router, in order.
//!
//! Invariant: the cursor passes an event only after the router has taken it.

use jiff::Timestamp;
use pawl_core::channel::{Act, Fault, Inbound, Offered, Place, Sink};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::{
    Discord,
    cursor::{Chat, Cursor, Session},
    id, id_at,
    places::in_server,
    text, time_of,
};
use crate::rest::items;

const IS_VOICE: u64 = 1 << 13;
const PAGE: usize = 100;
/// What is older is not fetched.
const BACKFILL_MS: i64 = 24 * 3600 * 1000;

pub enum Event {
    Ready(Value),
    Resumed,
    Message(Value),
    /// `words` is told what the router says to it.
    Interaction {
        inbound: Inbound,
        id: u64,
        channel: u64,
        words: oneshot::Sender<Option<String>>,
    },
}

pub struct Events<'a> {
    pub(super) discord: &'a Discord,
    pub sink: &'a dyn Sink,
    pub bot: u64,
    pub cursor: &'a mut Cursor,
}

impl Events<'_> {
    /// Each event comes with its number.
    pub async fn work(&mut self, mut queue: mpsc::Receiver<(u64, Event)>) -> Result<(), Fault> {
        while let Some((seq, event)) = queue.recv().await {
            if let Event::Ready(ready) = &event {
                let (id, url) =
                    (text(&ready["session_id"]).into(), text(&ready["resume_gateway_url"]).into());
                self.cursor.session = Some(Session { id, url, seq });
                self.cursor.is_behind = !self.cursor.chats.is_empty();
                self.cursor.keep(self.sink).await?;
            }
            if self.cursor.is_behind {
                self.backfill().await?;
            }
            let is_admitted = match event {
                Event::Ready(_) | Event::Resumed => {
                    self.sink.connected();
                    continue;
                }
                Event::Message(message) => self.message(&message, message["guild_id"].is_null()).await?,
                Event::Interaction { inbound, id, channel, words } => {
                    let is_direct = inbound.place.direct;
                    let taken = self.sink.take(inbound).await?;
                    if words.send(taken.words).is_err() {
                        tracing::debug!("an interaction at Discord could not be answered");
                    }
                    if taken.is_admitted {
                        self.cursor.heard(channel, id, is_direct);
                    }
                    taken.is_admitted
                }
            };
            if let Some(session) = &mut self.cursor.session {
                session.seq = seq;
            }
            if is_admitted {
                self.cursor.keep(self.sink).await?;
            }
        }
        Ok(())
    }

    async fn backfill(&mut self) -> Result<(), Fault> {
        for chat in self.cursor.chats.clone() {
            let missed = match self.missed(&chat).await {
                Err(Fault::Refused(_)) => {
                    self.cursor.chats.retain(|other| other.channel != chat.channel);
                    continue;
                }
                missed => missed?,
            };
            for message in missed {
                self.message(&message, chat.is_direct).await?;
            }
        }
        self.cursor.is_behind = false;
        self.cursor.keep(self.sink).await
    }

    /// Those for the bot among a chat's latest page of messages, oldest first.
    async fn missed(&self, chat: &Chat) -> Result<Vec<Value>, Fault> {
        let after =
            chat.after.parse().unwrap_or(0).max(id_at(Timestamp::now().as_millisecond() - BACKFILL_MS));
        let latest = format!("channels/{}/messages?limit={PAGE}", chat.channel);
        let mut page = self.discord.api.get_patiently(&format!("{latest}&after={after}")).await?;
        if items(&page).len() >= PAGE {
            page = self.discord.api.get_patiently(&latest).await?;
        }
        let is_missed =
            |message: &&Value| id(&message["id"]) > Some(after) && is_for(message, self.bot, chat.is_direct);
        let mut missed = Vec::from_iter(items(&page).iter().filter(is_missed).cloned());
        missed.sort_by_key(|message| id(&message["id"]));
        Ok(missed)
    }

    /// Says whether the router let it in.
    async fn message(&mut self, message: &Value, is_direct: bool) -> Result<bool, Fault> {
        let author = &message["author"];
        let (Some(own), Some(channel), Some(sender)) =
            (id(&message["id"]), id(&message["channel_id"]), id(&author["id"]))
        else {
            return Ok(false);
        };
        let (place, answered_in) = if is_direct {
            (Place::with(&sender.to_string()), channel)
        } else {
            match self.discord.parent_of(channel).await {
                Ok(Some(parent)) => (in_server(parent, Some(channel)), channel),
                Ok(None) => (in_server(channel, Some(own)), own),
                Err(Fault::Refused(why)) => {
                    tracing::warn!("a mention in channel {channel} is left out: {why}");
                    return Ok(false);
                }
                Err(fault) => return Err(fault),
            }
        };
        if answered_in == channel {
            self.discord.remember(&place, channel);
        }
        let is_voice = message["flags"].as_u64().is_some_and(|flags| flags & IS_VOICE != 0);
        let offered = |file: &Value| Offered {
            name: text(&file["filename"]).into(),
            handle: text(&file["url"]).into(),
            is_voice,
        };
        let act = Act::Said {
            text: without_name(text(&message["content"]), self.bot),
            files: items(&message["attachments"]).iter().map(offered).collect(),
            to_bot: true,
        };
        let (key, sender, name) = (own.to_string(), sender.to_string(), name_of(author));
        let inbound = Inbound { message: key.clone(), key, place, sender, name, time: time_of(own), act };
        let is_admitted = self.sink.take(inbound).await?.is_admitted;
        if is_admitted {
            self.cursor.heard(answered_in, own, is_direct);
            self.cursor.heard(channel, own, is_direct);
        }
        Ok(is_admitted)
    }
}

/// Whether a person wrote this to the bot, and Discord shows what.
pub fn is_for(message: &Value, bot: u64, is_direct: bool) -> bool {
    let (author, is_bot) = (&message["author"], |user: &Value| id(&user["id"]) == Some(bot));
    // An ordinary message or a reply, and no notice such as of a pin.
    matches!(message["type"].as_u64(), Some(0 | 19))
        && !(author["bot"] == true
            || author["system"] == true
            || is_bot(author)
            || message["webhook_id"].is_string())
        && !(text(&message["content"]).is_empty() && items(&message["attachments"]).is_empty())
        && (is_direct
            || items(&message["mentions"]).iter().any(is_bot)
            || is_bot(&message["referenced_message"]["author"]))
}

pub fn without_name(content: &str, bot: u64) -> String {
    let names = [format!("<@{bot}> "), format!("<@{bot}>"), format!("<@!{bot}> "), format!("<@!{bot}>")];
    names.iter().fold(content.to_owned(), |content, name| content.replace(name, "")).trim().into()
}

pub fn name_of(user: &Value) -> String {
    user["global_name"].as_str().unwrap_or(text(&user["username"])).into()
}
