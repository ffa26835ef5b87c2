//! Discord, with one server that has one channel, and one thread in that. The bot has no privileged intent.

mod checks;
mod gateway;
mod reading;
mod rest;
mod world;

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::{Router, routing::any};
use pawl_core::channel::Account;
use serde_json::{Value, json};

use self::{
    gateway::Out,
    world::{CHANNEL, THREAD, TOKEN, World, direct_chat, person},
};
use super::{Said, Server, Service, Shown};

type Shared = Arc<Mutex<World>>;

pub struct Discord {
    world: Shared,
    server: Server,
}

/// What can be set otherwise than it is at the start.
#[derive(Default)]
pub struct DiscordSetup {
    pub heartbeat_ms: Option<u64>,
    pub ignores_heartbeats: bool,
    pub forbids_making_threads: bool,
    pub forbids_writing_in_threads: bool,
    pub is_in_no_server: bool,
    /// By other programs with the token.
    pub identifies_used: usize,
    /// The next message is taken, and its answer says that it was the last for this long.
    pub empties_bucket: Option<Duration>,
}

impl Discord {
    pub fn start() -> Self {
        let world = Shared::default();
        let server = Server::start(|url| {
            world.lock().unwrap().url = url.into();
            let paths = ["/", "/resume", "/resume/"].into_iter();
            let routes = paths.fold(Router::new(), |routes, path| routes.route(path, any(gateway::open)));
            routes.fallback(rest::answer).with_state(world.clone())
        });
        Self { world, server }
    }

    pub fn set_up(&self, change: impl FnOnce(&mut DiscordSetup)) {
        change(&mut self.world().setup);
    }

    /// Answers a message of the bot's, and notifies it.
    pub fn reply(&self, person: u8, to: &Shown, text: &str) {
        let mut world = self.world();
        let old = world.message(to.id.parse().unwrap()).unwrap();
        let (channel, old) = (old.channel, old.json.clone());
        let more = json!({ "type": 19, "mentions": [old["author"]], "referenced_message": old });
        world.hear(person, channel, &text.into(), more);
    }

    /// Picks the registered command `said.text`, which is written as `/name words`.
    pub fn command(&self, person: u8, said: Said) {
        let (name, words) = said.text[1..].split_once(' ').unwrap_or((&said.text[1..], ""));
        let mut world = self.world();
        let command = world.commands.iter().find(|command| command["name"] == name).unwrap();
        let option = json!({ "type": 3, "name": command["options"][0]["name"], "value": words });
        let options = Vec::from_iter((!words.is_empty()).then_some(option));
        let data = json!({ "id": "1", "type": 1, "name": name, "options": options });
        world.interact(person, channel_of(person, &said), json!({ "type": 2, "data": data }));
    }

    /// The names of those that are registered.
    pub fn commands(&self) -> Vec<String> {
        self.world().commands.iter().map(|command| command["name"].as_str().unwrap().into()).collect()
    }

    /// The names of those that the bot has made.
    pub fn threads(&self) -> Vec<String> {
        self.world().threads.values().cloned().collect()
    }

    /// The frames that the gateway got with this `op`.
    pub fn frames(&self, op: u64) -> Vec<Value> {
        self.world().frames.iter().filter(|frame| frame["op"] == op).cloned().collect()
    }

    pub fn dispatch(&self, kind: &str, data: Value) {
        self.world().dispatch(kind, data);
    }

    pub fn send_frame(&self, frame: Value) {
        self.world().tell_all(&Out::Frame(frame));
    }

    pub fn close(&self, code: u16) {
        self.world().tell_all(&Out::Close(code));
    }

    pub fn has_session(&self) -> bool {
        self.world().session.is_some()
    }

    /// As after some minutes without a connection.
    pub fn forget_session(&self) {
        self.world().session = None;
    }

    /// As after some minutes.
    pub fn forget_nonces(&self) {
        self.world().nonces.clear();
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }
}

fn channel_of(person: u8, said: &Said) -> u64 {
    match (said.in_group, said.in_thread) {
        (_, true) => THREAD,
        (true, false) => CHANNEL,
        (false, false) => direct_chat(person),
    }
}

impl Service for Discord {
    fn kind(&self) -> &'static str {
        "discord"
    }

    fn account(&self) -> Account {
        let api_url = Some(format!("{}/api/v10", self.server.url));
        Account { name: "discord".into(), token: TOKEN.into(), api_url, ..Account::default() }
    }

    fn person(&self, number: u8) -> String {
        person(number).to_string()
    }

    fn group(&self) -> Option<String> {
        Some(CHANNEL.to_string())
    }

    fn is_connected(&self) -> bool {
        self.world().link().is_some()
    }

    fn say(&self, person: u8, said: Said) {
        self.world().hear(person, channel_of(person, &said), &said, json!({}));
    }

    fn press(&self, person: u8, on: &Shown, label: &str) {
        let (_, data) = on.buttons.iter().find(|(shown, _)| shown == label).unwrap();
        let mut world = self.world();
        let message = world.message(on.id.parse().unwrap()).unwrap();
        let press =
            json!({ "type": 3, "message": message.json, "data": { "component_type": 2, "custom_id": data } });
        let channel = message.channel;
        world.interact(person, channel, press);
    }

    fn redeliver(&self) {
        let mut world = self.world();
        let (kind, data) = world.latest.clone().unwrap();
        world.excuse(&data);
        world.dispatch(kind, data);
    }

    fn is_drained(&self) -> bool {
        self.world().session.as_ref().is_none_or(|session| session.sent >= session.events.len())
    }

    fn shown(&self) -> Vec<Shown> {
        self.world().messages.iter().filter_map(|message| message.shown.clone()).collect()
    }

    fn toasts(&self) -> Vec<String> {
        self.world().toasts.clone()
    }

    fn typings(&self) -> Option<usize> {
        Some(self.world().typings)
    }

    fn limit_rate(&self, seconds: u64) {
        self.world().rate.limit(seconds);
    }

    fn swallow_answer(&self) {
        self.world().swallows = true;
    }

    fn drop_connections(&self) {
        let mut world = self.world();
        world.tell_all(&Out::Cut);
        world.links.clear();
        world.swallowed.clear();
    }

    fn refusals(&self) -> Vec<String> {
        self.world().refusals.clone()
    }
}
