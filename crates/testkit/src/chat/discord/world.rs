//! What there is, and what people do to it.

use std::{collections::BTreeMap, time::Instant};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::{mpsc::UnboundedSender, oneshot};

use super::{
    DiscordSetup,
    gateway::{Out, Session},
};
use crate::chat::{Said, Shown, rate::Rate};

pub const TOKEN: &str = "OTAwMDAwMDAwMDAwMDAwMDAx.fake.token-of-the-discord-bot";
pub const BOT: u64 = 900_000_000_000_000_001;
pub const APP: u64 = 900_000_000_000_000_002;
pub const GUILD: u64 = 700_000_000_000_000_001;
pub const CHANNEL: u64 = 700_000_000_000_000_002;
/// It was not made from a message.
pub const THREAD: u64 = 700_000_000_000_000_003;
const CATEGORY: u64 = 700_000_000_000_000_004;
const EPOCH_MS: i64 = 1_420_070_400_000;

#[derive(Default)]
pub struct World {
    pub url: String,
    pub setup: DiscordSetup,
    last_id: u64,
    pub messages: Vec<Message>,
    pub nonces: BTreeMap<String, u64>,
    pub threads: BTreeMap<u64, String>,
    pub files: BTreeMap<u64, Vec<u8>>,
    pub commands: Vec<Value>,
    pub interactions: BTreeMap<u64, Interaction>,
    /// A new one takes the place of the old.
    pub session: Option<Session>,
    pub links: BTreeMap<u64, UnboundedSender<Out>>,
    pub frames: Vec<Value>,
    pub latest: Option<(&'static str, Value)>,
    pub rate: Rate,
    pub swallows: bool,
    /// To drop one cuts the connection of its request.
    pub swallowed: Vec<oneshot::Sender<()>>,
    pub toasts: Vec<String>,
    pub typings: usize,
    pub refusals: Vec<String>,
}

pub struct Message {
    pub id: u64,
    pub channel: u64,
    pub json: Value,
    /// If it is the bot's.
    pub shown: Option<Shown>,
}

pub struct Interaction {
    pub made: Instant,
    pub is_press: bool,
    pub is_answered: bool,
    /// It was replayed, so the bot cannot know whether it may still answer.
    pub is_excused: bool,
}

pub fn person(number: u8) -> u64 {
    800_000_000_000_000_000 + u64::from(number)
}

pub fn direct_chat(number: u8) -> u64 {
    600_000_000_000_000_000 + u64::from(number)
}

pub fn person_in(channel: u64) -> Option<u8> {
    (1..=9).find(|number| direct_chat(*number) == channel)
}

pub fn user(id: u64) -> Value {
    let name = if id == BOT { "pawl_bot".into() } else { format!("person{}", id % 10) };
    let global_name = (id != BOT).then(|| format!("Person {}", id % 10));
    json!({
        "id": id.to_string(), "username": name, "global_name": global_name, "discriminator": "0", "avatar": null,
        "bot": id == BOT,
    })
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn merge(into: &mut Value, more: Value) {
    into.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
}

impl World {
    pub fn new_id(&mut self) -> u64 {
        self.last_id = (((Timestamp::now().as_millisecond() - EPOCH_MS) as u64) << 22).max(self.last_id + 1);
        self.last_id
    }

    pub fn message(&mut self, id: u64) -> Option<&mut Message> {
        self.messages.iter_mut().find(|message| message.id == id)
    }

    pub fn is_thread(&self, channel: u64) -> bool {
        channel == THREAD || self.threads.contains_key(&channel)
    }

    pub fn channel(&self, id: u64) -> Option<Value> {
        let mut channel = match person_in(id) {
            Some(number) => json!({ "type": 1, "recipients": [user(person(number))] }),
            None if id == CHANNEL => json!({
                "type": 0, "guild_id": GUILD.to_string(), "parent_id": CATEGORY.to_string(), "name": "general",
                "position": 0, "permission_overwrites": [],
            }),
            None if self.is_thread(id) => json!({
                "type": 11, "guild_id": GUILD.to_string(), "parent_id": CHANNEL.to_string(), "owner_id": BOT.to_string(),
                "name": self.threads.get(&id).map_or("plans", String::as_str), "message_count": 0, "member_count": 1,
                "thread_metadata": {
                    "archived": false, "locked": false, "auto_archive_duration": 1440, "archive_timestamp": now(),
                },
            }),
            None => return None,
        };
        channel["id"] = json!(id.to_string());
        Some(channel)
    }

    /// As the bot may see it.
    pub fn view(&self, message: &Message) -> Value {
        let mut json = message.json.clone();
        let mentions_bot = list(&json["mentions"]).contains(&user(BOT));
        if message.shown.is_none() && person_in(message.channel).is_none() && !mentions_bot {
            merge(&mut json, json!({ "content": "", "attachments": [] }));
        }
        if self.is_thread(message.id) {
            json["thread"] = self.channel(message.id).unwrap();
        }
        json
    }

    pub fn attach(&mut self, name: &str, bytes: &[u8]) -> Value {
        let id = self.new_id();
        self.files.insert(id, bytes.into());
        let url = format!("{}/attachments/{id}?hm=signed", self.url);
        json!([{ "id": id.to_string(), "filename": name, "size": bytes.len(), "url": url, "proxy_url": url }])
    }

    pub fn add(&mut self, author: u64, channel: u64, more: Value) -> &mut Message {
        let id = self.new_id();
        let mut json = json!({
            "id": id.to_string(), "channel_id": channel.to_string(), "type": 0, "author": user(author), "content": "",
            "timestamp": now(), "edited_timestamp": null, "flags": 0, "tts": false, "pinned": false, "embeds": [],
            "components": [], "attachments": [], "mentions": [], "mention_roles": [], "mention_everyone": false,
        });
        merge(&mut json, more);
        self.messages.push(Message { id, channel, json, shown: None });
        self.messages.last_mut().unwrap()
    }

    /// Tells of the latest message. Only the event says which server it is in.
    pub fn announce(&mut self) -> Value {
        let message = self.messages.last().unwrap();
        let mut event = self.view(message);
        if person_in(message.channel).is_none() {
            merge(
                &mut event,
                json!({ "guild_id": GUILD.to_string(), "member": { "roles": [], "flags": 0 } }),
            );
        }
        self.dispatch("MESSAGE_CREATE", event.clone());
        event
    }

    pub fn hear(&mut self, number: u8, channel: u64, said: &Said, more: Value) {
        let mut json = match said.mentions {
            true => json!({ "content": format!("<@{BOT}> {}", said.text).trim(), "mentions": [user(BOT)] }),
            false => json!({ "content": said.text }),
        };
        if let Some((name, bytes)) = &said.file {
            json["attachments"] = self.attach(name, bytes);
            if name.ends_with(".ogg") {
                json["flags"] = json!(1 << 13);
                merge(&mut json["attachments"][0], json!({ "duration_secs": 1.0, "waveform": "AAAA" }));
            }
        }
        merge(&mut json, more);
        self.add(person(number), channel, json);
        self.latest = Some(("MESSAGE_CREATE", self.announce()));
    }

    pub fn interact(&mut self, number: u8, channel: u64, mut event: Value) {
        let (id, user, is_press) = (self.new_id(), user(person(number)), event["type"] == 3);
        self.interactions.insert(
            id,
            Interaction { made: Instant::now(), is_press, is_answered: false, is_excused: false },
        );
        let common = json!({
            "id": id.to_string(), "application_id": APP.to_string(), "token": format!("ticket-{id}"), "version": 1,
            "channel_id": channel.to_string(), "channel": self.channel(channel), "attachment_size_limit": 10 << 20,
            "entitlements": [], "authorizing_integration_owners": {},
        });
        let who = match person_in(channel) {
            Some(_) => json!({ "user": user }),
            None => {
                json!({ "guild_id": GUILD.to_string(), "member": { "user": user, "roles": [], "flags": 0 } })
            }
        };
        merge(&mut event, common);
        merge(&mut event, who);
        self.latest = Some(("INTERACTION_CREATE", event.clone()));
        self.dispatch("INTERACTION_CREATE", event);
    }

    pub fn excuse(&mut self, event: &Value) {
        if let Some(interaction) =
            text(&event["id"]).parse().ok().and_then(|id| self.interactions.get_mut(&id))
        {
            interaction.is_excused = true;
        }
    }
}

fn now() -> String {
    Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00").to_string()
}
