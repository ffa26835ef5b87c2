//! Telegram's Bot API. All nine people have started the bot, and their group is a forum with one topic.

mod html;
mod methods;
mod web;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard},
    time::SystemTime,
};

use pawl_core::channel::Account;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::{Said, Server, Service, Shown, rate::Rate};

const TOKEN: &str = "4242:made-up_secret";
const BOT: i64 = 4242;
const BOT_NAME: &str = "pawl_bot";
/// A person's id is this and their number, which needs more than 32 bits.
const PEOPLE: i64 = 7_000_000_000;
const GROUP: i64 = -1_001_000_000_001;
/// The group's id before it became a supergroup.
const OLD_GROUP: i64 = -501;
const TOPIC: i64 = 7;

pub struct Telegram {
    server: Server,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// Not yet confirmed. No offset confirms one that is marked, which it is until it has been delivered again.
    updates: Vec<(Value, bool)>,
    latest: Option<Value>,
    last_update: i64,
    /// Empty means all.
    allowed_updates: Vec<Value>,
    ignores_offsets: bool,
    /// How many polls have begun, and the number of the one that is held.
    polls: usize,
    held_poll: Option<usize>,
    cuts: usize,
    webhook: String,
    is_private: bool,
    blocked_by: BTreeSet<u8>,
    /// Counts messages and presses.
    ids: i64,
    unanswered: BTreeSet<String>,
    /// A file's id is its place here.
    files: Vec<Vec<u8>>,
    /// Each with the form in which its text was sent.
    shown: Vec<(Shown, html::Text)>,
    commands: Vec<String>,
    toasts: Vec<String>,
    typings: usize,
    rate: Rate,
    swallows: bool,
    refusals: Vec<String>,
}

impl Telegram {
    pub fn start() -> Self {
        let shared = Arc::new(Shared::default());
        Self { server: Server::start(|_| web::routes(shared.clone())), shared }
    }

    /// Delivers a message that has these fields, beside or in place of the usual ones.
    pub fn say_fields(&self, person: u8, in_group: bool, fields: Value) {
        self.change(|state| {
            let mut message = message(state.id(), (!in_group).then_some(person), false, user(person));
            message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
            state.queue("message", message);
        });
    }

    /// As after a week without updates.
    pub fn restart_ids_at(&self, id: i64) {
        self.state().last_update = id - 1;
    }

    /// From now on no update is ever confirmed.
    pub fn ignore_offsets(&self) {
        self.state().ignores_offsets = true;
    }

    /// As another program of the owner's would.
    pub fn give_webhook(&self) {
        self.change(|state| state.webhook = "https://elsewhere.example/hook".into());
    }

    /// In the group, the bot then hears only commands.
    pub fn turn_privacy_on(&self) {
        self.state().is_private = true;
    }

    pub fn block(&self, person: u8) {
        self.state().blocked_by.insert(person);
    }

    pub fn old_group(&self) -> String {
        OLD_GROUP.to_string()
    }

    pub fn commands(&self) -> Vec<String> {
        self.state().commands.clone()
    }

    pub fn polls(&self) -> usize {
        self.state().polls
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state()
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        self.shared.changed.notify_waiters();
    }
}

impl Service for Telegram {
    fn kind(&self) -> &'static str {
        "telegram"
    }

    fn account(&self) -> Account {
        let api_url = Some(self.server.url.clone());
        Account { name: "telegram".into(), token: TOKEN.into(), api_url, ..Account::default() }
    }

    fn person(&self, number: u8) -> String {
        user(number)["id"].to_string()
    }

    fn group(&self) -> Option<String> {
        Some(GROUP.to_string())
    }

    fn is_connected(&self) -> bool {
        self.state().held_poll.is_some()
    }

    fn say(&self, person: u8, said: Said) {
        let Said { text, in_group, mentions, in_thread, file } = said;
        self.change(|state| {
            let to = (!in_group && !in_thread).then_some(person);
            let mut message = message(state.id(), to, in_thread, user(person));
            let text = if mentions { format!("@{BOT_NAME} {text}").trim_end().into() } else { text };
            if state.is_private && to.is_none() && !text.starts_with('/') {
                return;
            }
            let fields = if file.is_some() { ["caption", "caption_entities"] } else { ["text", "entities"] };
            let entities = html::found_in(&text);
            if !text.is_empty() {
                message[fields[0]] = text.into();
            }
            if !entities.is_empty() {
                message[fields[1]] = entities.into();
            }
            if let Some((name, bytes)) = file {
                let field = match name.rsplit('.').next() {
                    Some("png" | "jpg" | "jpeg" | "webp") => "photo",
                    Some("ogg") => "voice",
                    _ => "document",
                };
                message[field] = state.store(field, &name, bytes);
            }
            state.queue("message", message);
        });
    }

    fn press(&self, person: u8, on: &Shown, label: &str) {
        let (_, data) = on.buttons.iter().find(|(text, _)| text == label).expect("no button has this label");
        self.change(|state| {
            let (id, from, message) = (state.id().to_string(), user(person), bots_message(on));
            let press =
                json!({ "id": id, "from": from, "message": message, "chat_instance": "1", "data": data });
            state.queue("callback_query", press);
        });
    }

    fn redeliver(&self) {
        self.change(|state| {
            let latest = state.latest.clone().expect("nothing was delivered");
            state.updates.retain(|(update, _)| *update != latest);
            state.updates.push((latest, true));
        });
    }

    fn is_drained(&self) -> bool {
        self.state().updates.is_empty()
    }

    fn shown(&self) -> Vec<Shown> {
        self.state().shown.iter().map(|(shown, _)| shown.clone()).collect()
    }

    fn toasts(&self) -> Vec<String> {
        self.state().toasts.clone()
    }

    fn typings(&self) -> Option<usize> {
        Some(self.state().typings)
    }

    fn limit_rate(&self, seconds: u64) {
        self.state().rate.limit(seconds);
    }

    fn swallow_answer(&self) {
        self.state().swallows = true;
    }

    fn drop_connections(&self) {
        self.change(|state| (state.cuts, state.held_poll) = (state.cuts + 1, None));
    }

    fn refusals(&self) -> Vec<String> {
        self.state().refusals.clone()
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl State {
    fn id(&mut self) -> i64 {
        self.ids += 1;
        TOPIC + self.ids
    }

    fn queue(&mut self, kind: &str, content: Value) {
        if self.allowed_updates.is_empty() || self.allowed_updates.contains(&kind.into()) {
            self.last_update += 1;
            let update = json!({ "update_id": self.last_update, kind: content });
            self.updates.push((update.clone(), false));
            self.latest = Some(update);
        }
    }

    /// Gives what a message holds in `field`. A photo comes with a thumbnail.
    fn store(&mut self, field: &str, name: &str, bytes: Vec<u8>) -> Value {
        let mut keep = |bytes: Vec<u8>, mut file: Value| {
            let id = format!("file-{}", self.files.len());
            (file["file_id"], file["file_unique_id"], file["file_size"]) =
                (json!(id), json!(id), json!(bytes.len()));
            self.files.push(bytes);
            file
        };
        match field {
            "photo" => json!([
                keep(b"thumbnail".into(), json!({ "width": 90, "height": 60 })),
                keep(bytes, json!({ "width": 1280, "height": 853 })),
            ]),
            "voice" => keep(bytes, json!({ "duration": 1, "mime_type": "audio/ogg" })),
            _ => keep(bytes, json!({ "file_name": name })),
        }
    }
}

fn user(person: u8) -> Value {
    json!({ "id": PEOPLE + i64::from(person), "is_bot": false, "first_name": "Person", "last_name": person.to_string() })
}

fn bot() -> Value {
    json!({ "id": BOT, "is_bot": true, "first_name": "pawl", "username": BOT_NAME })
}

/// In the chat with the person `to`, or else in the group.
fn message(id: i64, to: Option<u8>, in_topic: bool, from: Value) -> Value {
    let chat = match to {
        Some(person) => json!({ "id": user(person)["id"], "type": "private", "first_name": "Person" }),
        None => json!({ "id": GROUP, "type": "supergroup", "title": "Group", "is_forum": true }),
    };
    let date = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let mut message = json!({ "message_id": id, "date": date, "chat": chat, "from": from });
    if in_topic {
        (message["message_thread_id"], message["is_topic_message"]) = (json!(TOPIC), json!(true));
        message["reply_to_message"] = self::message(TOPIC, None, false, bot());
        message["reply_to_message"]["forum_topic_created"] =
            json!({ "name": "Topic", "icon_color": 7322096 });
    }
    message
}

fn bots_message(shown: &Shown) -> Value {
    let mut message = message(shown.id.parse().unwrap(), shown.to, shown.thread.is_some(), bot());
    if shown.file.is_none() {
        message["text"] = json!(shown.text);
    }
    message
}
