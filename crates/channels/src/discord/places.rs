//! Between places and Discord's channels. A direct chat and a thread are each a channel with an id of its own, and a
//! thread that is made from a message has that message's id.

use std::collections::HashMap;

use pawl_core::channel::{Fault, Place};
use serde_json::{Value, json};

use super::{
    Discord,
    api::{THREAD_EXISTS, UNKNOWN_CHANNEL, UNKNOWN_MESSAGE},
    events::without_name,
    id, id_of, parse_id, text,
};
use crate::lock;

const MAX_KNOWN: usize = 1000;
/// Discord takes 100 characters, and these are as many in any unit.
const MAX_TITLE: usize = 50;

/// All of it can be found out again.
#[derive(Default)]
pub struct Places {
    channels: HashMap<Place, u64>,
    /// By a server's channel: its parent, if it is a thread.
    parents: HashMap<u64, Option<u64>>,
}

/// Of a channel object that is a thread. The parent of any other is its category.
pub fn parent(channel: &Value) -> Option<u64> {
    id(&channel["parent_id"]).filter(|_| matches!(channel["type"].as_u64(), Some(10..=12)))
}

pub fn in_server(chat: u64, thread: Option<u64>) -> Place {
    Place { chat: chat.to_string(), direct: false, thread: thread.map(|thread| thread.to_string()) }
}

impl Discord {
    pub(super) fn remember(&self, place: &Place, channel: u64) {
        let channels = &mut lock(&self.places).channels;
        if channels.len() >= MAX_KNOWN {
            channels.clear();
        }
        channels.insert(place.clone(), channel);
    }

    pub(super) fn known(&self, place: &Place) -> Option<u64> {
        lock(&self.places).channels.get(place).copied()
    }

    /// Opens the direct chat or makes the thread, if need be.
    pub(super) async fn channel_of(&self, place: &Place) -> Result<u64, Fault> {
        if let Some(channel) = self.known(place) {
            return Ok(channel);
        }
        let chat = parse_id(&place.chat)?;
        let channel = match &place.thread {
            _ if place.direct => {
                id_of(&self.api.post("users/@me/channels", json!({ "recipient_id": place.chat })).await?)?
            }
            Some(thread) => self.thread(chat, parse_id(thread)?).await?,
            None => chat,
        };
        self.remember(place, channel);
        Ok(channel)
    }

    /// `None` if it is no thread.
    pub(super) async fn parent_of(&self, channel: u64) -> Result<Option<u64>, Fault> {
        if let Some(parent) = lock(&self.places).parents.get(&channel) {
            return Ok(*parent);
        }
        let parent = parent(&self.api.get_patiently(&format!("channels/{channel}")).await?);
        let parents = &mut lock(&self.places).parents;
        if parents.len() >= MAX_KNOWN {
            parents.clear();
        }
        parents.insert(channel, parent);
        Ok(parent)
    }

    /// The message that a thread is or would be made from, if the bot finds it in the channel.
    pub(super) async fn starter(&self, chat: u64, thread: u64) -> Result<Option<Value>, Fault> {
        match self.api.get(&format!("channels/{chat}/messages/{thread}")).await {
            Ok(message) => Ok(Some(message)),
            Err(failure) if failure.is_final() => Ok(None),
            Err(failure) => Err(failure.fault),
        }
    }

    /// The thread, or `chat` where none can be made. What belongs in a private thread never goes to `chat`.
    async fn thread(&self, chat: u64, thread: u64) -> Result<u64, Fault> {
        let starter = match self.starter(chat, thread).await? {
            Some(message) if message["thread"].is_object() => return Ok(thread),
            Some(message) => message,
            None => match self.api.get(&format!("channels/{thread}")).await {
                Ok(_) => return Ok(thread),
                Err(failure) if failure.code == UNKNOWN_CHANNEL => Value::Null,
                Err(failure) => return Err(failure.fault),
            },
        };
        let words = without_name(text(&starter["content"]), self.bot().await?);
        let title = String::from_iter(words.lines().next().unwrap_or("pawl").chars().take(MAX_TITLE));
        match self
            .api
            .post(&format!("channels/{chat}/messages/{thread}/threads"), json!({ "name": title }))
            .await
        {
            Ok(_) => Ok(thread),
            Err(failure) if failure.code == THREAD_EXISTS => Ok(thread),
            Err(failure) if failure.is_final() && failure.code != UNKNOWN_MESSAGE => Ok(chat),
            Err(failure) => Err(failure.fault),
        }
    }
}
