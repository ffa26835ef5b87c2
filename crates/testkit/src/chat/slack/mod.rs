//! Slack: one workspace with one app, whose bot is in one channel.

mod api;
mod chat;
mod files;
mod people;
mod sockets;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard},
    time::SystemTime,
};

use axum::{
    Router,
    routing::{any, get, post},
};
use pawl_core::channel::Account;
use serde_json::Value;

use self::{files::File, sockets::Sockets};
use super::{Said, Server, Service, Shown, mishaps::Mishaps};

const TOKEN: &str = "xoxb-fake-bot-token";
const APP_TOKEN: &str = "xapp-fake-app-token";
const BOT: &str = "U0PAWLBOT";
const GROUP: &str = "C0GROUP01";
/// The message, long ago, with which the group's thread began.
const THREAD: &str = "1700000000.000100";

pub struct Slack {
    server: Server,
    state: Shared,
}

type Shared = Arc<Mutex<State>>;

#[derive(Default)]
struct State {
    url: String,
    revoked: BTreeSet<String>,
    /// The latest `ts`, in microseconds.
    clock: u128,
    posts: Vec<Post>,
    files: BTreeMap<String, File>,
    file_host: Option<String>,
    is_locking_files: bool,
    sockets: Sockets,
    /// The types and payloads of the envelopes of the latest message or press.
    latest: Vec<(&'static str, Value)>,
    toasts: Vec<String>,
    refusals: Vec<String>,
    mishaps: Mishaps,
}

struct Post {
    chat: String,
    /// As the history gives it.
    json: Value,
    /// Of the bot's.
    shown: Option<Shown>,
}

impl Slack {
    pub fn start() -> Self {
        let state = Shared::default();
        state.lock().unwrap().begin_thread();
        let server = Server::start(|url| {
            state.lock().unwrap().url = url.into();
            Router::new()
                .route("/api/{method}", any(api::call))
                .route("/link/", get(sockets::open))
                .route("/upload/{id}", post(files::upload))
                .route("/files-pri/{id}", get(files::download))
                .with_state(state.clone())
        });
        Self { server, state }
    }

    /// Gives up the events that are not acknowledged, as Slack does after five minutes. Until then they wait for a socket.
    pub fn give_up(&self) {
        self.state().sockets.pending.clear();
    }

    /// Sends `disconnect` on each socket. They stay open, and get the events until there is a newer one.
    pub fn disconnect(&self, reason: &str) {
        self.state().sockets.disconnect(reason);
    }

    /// The open sockets stay so, but nothing passes through them any more.
    pub fn stall(&self) {
        self.state().sockets.stall();
    }

    pub fn sockets(&self) -> usize {
        self.state().sockets.links.len()
    }

    /// Sends any envelope, such as `events_api`.
    pub fn deliver(&self, kind: &'static str, payload: Value) {
        self.state().sockets.push(kind, payload);
    }

    pub fn revoke_scope(&self, scope: &str) {
        self.state().revoked.insert(scope.into());
    }

    /// From now on it says that the files are at this server.
    pub fn move_files(&self, url: &str) {
        self.state().file_host = Some(url.into());
    }

    /// From now on each download is the login page.
    pub fn lock_files(&self) {
        self.state().is_locking_files = true;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Service for Slack {
    fn kind(&self) -> &'static str {
        "slack"
    }

    fn account(&self) -> Account {
        Account {
            name: "slack".into(),
            token: TOKEN.into(),
            app_token: APP_TOKEN.into(),
            api_url: Some(self.server.url.clone()),
            ..Account::default()
        }
    }

    fn person(&self, number: u8) -> String {
        user(number)
    }

    fn group(&self) -> Option<String> {
        Some(GROUP.into())
    }

    fn is_connected(&self) -> bool {
        self.sockets() > 0
    }

    /// `/name words` goes as the slash command `/pawl name words`, unless it is in the thread or after a mention. Like
    /// a press, that is lost if the bot is away.
    fn say(&self, person: u8, said: Said) {
        self.state().say(person, said);
    }

    fn press(&self, person: u8, on: &Shown, label: &str) {
        self.state().press(person, on, label);
    }

    fn redeliver(&self) {
        let mut state = self.state();
        let latest = state.latest.clone();
        state.announce(latest);
    }

    fn is_drained(&self) -> bool {
        self.state().sockets.pending.is_empty()
    }

    fn shown(&self) -> Vec<Shown> {
        self.state().posts.iter().filter_map(|post| post.shown.clone()).collect()
    }

    fn toasts(&self) -> Vec<String> {
        self.state().toasts.clone()
    }

    fn typings(&self) -> Option<usize> {
        None
    }

    fn limit_rate(&self, seconds: u64) {
        self.state().mishaps.rate.limit(seconds);
    }

    fn swallow_answer(&self) {
        self.state().mishaps.swallows = true;
    }

    fn drop_connections(&self) {
        let mut state = self.state();
        state.mishaps.cuts.send_replace(());
        state.sockets.cut(|_| true);
    }

    fn refusals(&self) -> Vec<String> {
        self.state().refusals.clone()
    }
}

impl State {
    fn new_ts(&mut self) -> String {
        self.clock = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros().max(self.clock + 1);
        format!("{}.{:06}", self.clock / 1_000_000, self.clock % 1_000_000)
    }

    fn find(&mut self, chat: &str, ts: &Value) -> Option<&mut Post> {
        self.posts.iter_mut().find(|post| post.chat == chat && post.json["ts"] == *ts)
    }

    /// A thread that does not exist is passed over, as Slack does.
    fn add(&mut self, chat: &str, thread: &Value, mut json: Value, shown: Option<Shown>) -> Value {
        let ts = self.new_ts();
        (json["type"], json["ts"]) = ("message".into(), ts.clone().into());
        if let Some(Post { json: parent, .. }) = self.find(chat, thread) {
            parent["thread_ts"] = parent.get("thread_ts").unwrap_or(thread).clone();
            (json["thread_ts"], json["parent_user_id"]) =
                (parent["thread_ts"].clone(), parent["user"].clone());
        }
        let (to, thread) = (person_by(direct, chat), json["thread_ts"].as_str().map(String::from));
        let shown = shown.map(|shown| Shown { id: ts, to, thread, ..shown });
        self.posts.push(Post { chat: chat.into(), json: json.clone(), shown });
        json
    }
}

fn user(person: u8) -> String {
    format!("U0PERSON{person}")
}

fn direct(person: u8) -> String {
    format!("D0DIRECT{person}")
}

/// Whose [`user`] or [`direct`] this is.
fn person_by(id: fn(u8) -> String, wanted: &str) -> Option<u8> {
    (1..=9).find(|person| id(*person) == wanted)
}
