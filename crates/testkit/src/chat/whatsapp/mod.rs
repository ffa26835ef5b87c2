//! WhatsApp's Cloud API: one business number, and the people who write to it.

mod graph;
mod messages;
mod webhook;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{Arc, Mutex, MutexGuard},
    time::{Instant, SystemTime},
};

use pawl_core::channel::Account;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::{Said, Server, Service, Shown, mishaps::Mishaps};

const TOKEN: &str = "EAAGfakeWhatsAppToken";
const NUMBER_ID: &str = "106540352242922";
const APP_SECRET: &str = "fake-whatsapp-app-secret";
const VERIFY_TOKEN: &str = "fake-whatsapp-verify-token";
const DAY: u64 = 24 * 3600;

pub struct WhatsApp {
    server: Server,
    state: Shared,
}

type Shared = Arc<Mutex<State>>;

#[derive(Default)]
struct State {
    url: String,
    webhook: Option<String>,
    is_verified: bool,
    /// The bodies that the webhook has not taken, each with the time of its first try.
    queue: VecDeque<(Instant, String)>,
    wake: Arc<Notify>,
    latest: Option<String>,
    count: usize,
    /// The ids of people's messages, and when each person last wrote.
    received: BTreeSet<String>,
    windows: BTreeMap<u8, u64>,
    hidden: BTreeSet<u8>,
    media: BTreeMap<String, Media>,
    media_host: Option<String>,
    shown: Vec<Shown>,
    typings: usize,
    refusals: Vec<String>,
    failing: Option<u32>,
    failed: Vec<u32>,
    mishaps: Mishaps,
}

struct Media {
    name: String,
    media_type: String,
    bytes: Vec<u8>,
}

impl WhatsApp {
    pub fn start() -> Self {
        let state = Shared::default();
        let server = Server::start(|url| {
            state.lock().unwrap().url = url.into();
            graph::routes().with_state(state.clone())
        });
        server.runtime().spawn(webhook::deliver(state.clone()));
        Self { server, state }
    }

    /// Shuts the person's window until they write. So is that of one who has never written.
    pub fn age_window(&self, person: u8) {
        self.state().windows.remove(&person);
    }

    /// Delivers a message that is 25 hours old, and so opens no window.
    pub fn say_long_ago(&self, person: u8, text: &str) {
        self.state().receive(person, now() - DAY - 3600, "text", json!({ "body": text }), None);
    }

    /// Delivers a message of any type, such as a location.
    pub fn say_other(&self, person: u8, kind: &str, content: Value) {
        self.state().receive(person, now(), kind, content, None);
    }

    /// The next message is accepted, and then a status says that it failed with this code.
    pub fn fail_next(&self, code: u32) {
        self.state().failing = Some(code);
    }

    /// The codes of all that were accepted and then failed. They are not among the refusals.
    pub fn failed(&self) -> Vec<u32> {
        self.state().failed.clone()
    }

    /// The person takes a username, and from now on has only a business-scoped id.
    pub fn hide_number(&self, person: u8) {
        self.state().hidden.insert(person);
    }

    /// From now on it says that the files are at this server.
    pub fn move_files(&self, url: &str) {
        self.state().media_host = Some(url.into());
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Service for WhatsApp {
    fn kind(&self) -> &'static str {
        "whatsapp"
    }

    fn account(&self) -> Account {
        Account {
            name: "whatsapp".into(),
            token: TOKEN.into(),
            api_url: Some(self.server.url.clone()),
            phone_number_id: NUMBER_ID.into(),
            app_secret: APP_SECRET.into(),
            verify_token: VERIFY_TOKEN.into(),
            ..Account::default()
        }
    }

    fn person(&self, number: u8) -> String {
        if self.state().hidden.contains(&number) { user_id(number) } else { format!("+{}", phone(number)) }
    }

    fn group(&self) -> Option<String> {
        None
    }

    fn set_webhook(&self, url: &str) {
        let mut state = self.state();
        (state.webhook, state.is_verified) = (Some(url.into()), false);
        state.wake.notify_one();
    }

    fn is_connected(&self) -> bool {
        let state = self.state();
        let addresses =
            state.webhook.as_ref().and_then(|url| reqwest::Url::parse(url).ok()?.socket_addrs(|| None).ok());
        state.is_verified
            && addresses.is_some_and(|addresses| std::net::TcpStream::connect(&*addresses).is_ok())
    }

    fn say(&self, person: u8, said: Said) {
        assert!(!said.in_group, "WhatsApp has no group");
        let mut state = self.state();
        let Some((name, bytes)) = said.file else {
            return state.receive(person, now(), "text", json!({ "body": said.text }), None);
        };
        let (kind, media_type, mut content) = match name.rsplit('.').next() {
            Some("png") => ("image", "image/png", json!({})),
            Some("jpg" | "jpeg") => ("image", "image/jpeg", json!({})),
            Some("ogg") => ("audio", "audio/ogg; codecs=opus", json!({ "voice": true })),
            Some("pdf") => ("document", "application/pdf", json!({ "filename": name })),
            _ => ("document", "text/plain", json!({ "filename": name })),
        };
        content["id"] = state.store(Media { name, media_type: media_type.into(), bytes }).into();
        (content["mime_type"], content["sha256"]) = (media_type.into(), "c2hhMjU2".into());
        if !said.text.is_empty() && kind != "audio" {
            content["caption"] = said.text.into();
        }
        state.receive(person, now(), kind, content, None);
    }

    fn press(&self, person: u8, on: &Shown, label: &str) {
        let (_, data) = on.buttons.iter().find(|(shown, _)| shown == label).expect("no such button");
        let kind = if on.buttons.len() > 3 { "list_reply" } else { "button_reply" };
        let content = json!({ "type": kind, kind: { "id": data, "title": label } });
        self.state().receive(person, now(), "interactive", content, Some(&on.id));
    }

    fn redeliver(&self) {
        let mut state = self.state();
        let body = state.latest.clone().expect("nothing was said");
        state.enqueue(Instant::now(), body);
    }

    fn is_drained(&self) -> bool {
        self.state().queue.is_empty()
    }

    fn shown(&self) -> Vec<Shown> {
        self.state().shown.clone()
    }

    fn toasts(&self) -> Vec<String> {
        Vec::new()
    }

    fn typings(&self) -> Option<usize> {
        Some(self.state().typings)
    }

    fn limit_rate(&self, seconds: u64) {
        self.state().mishaps.rate.limit(seconds);
    }

    /// The message's statuses follow only once its request has ended.
    fn swallow_answer(&self) {
        self.state().mishaps.swallows = true;
    }

    fn drop_connections(&self) {
        self.state().mishaps.cuts.send_replace(());
    }

    fn refusals(&self) -> Vec<String> {
        self.state().refusals.clone()
    }
}

impl State {
    fn new_message_id(&mut self) -> String {
        self.count += 1;
        format!("wamid.HBgLMTU1NTAxMDAVAgASGBQzQ{:06}/A==", self.count)
    }

    fn store(&mut self, media: Media) -> String {
        let id = (900_000_000_000 + self.media.len()).to_string();
        self.media.insert(id.clone(), media);
        id
    }
}

fn phone(person: u8) -> String {
    format!("1202555010{person}")
}

fn user_id(person: u8) -> String {
    format!("US.1349120865530274191{person}")
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}
