//! Fakes of the chat services, over real HTTP and WebSockets. Each refuses what its service refuses, and shows what a
//! person would see.

mod discord;
mod mishaps;
mod mrkdwn;
mod rate;
mod server;
mod slack;
mod telegram;
mod whatsapp;

use pawl_core::channel::Account;

pub use self::{
    discord::{Discord, DiscordSetup},
    server::Server,
    slack::Slack,
    telegram::Telegram,
    whatsapp::WhatsApp,
};

/// A service, as the people in it and the bad luck around it act on a bot. People are numbered from 1 to 9.
pub trait Service: Send + Sync {
    /// As the settings name it.
    fn kind(&self) -> &'static str;

    /// With the bot's tokens and the fake's address.
    fn account(&self) -> Account;

    /// A person's id, as the settings list it.
    fn person(&self, number: u8) -> String;

    /// The id of the one group that the bot and all people are in. `None` if the service has no groups.
    fn group(&self) -> Option<String>;

    /// Where a service that calls a webhook finds it. It then verifies the address, and delivers what it has kept.
    fn set_webhook(&self, _url: &str) {}

    /// Whether the bot would hear of a message now.
    fn is_connected(&self) -> bool;

    /// If the bot is away, the service does with it what the real one does.
    fn say(&self, person: u8, said: Said);

    /// Presses the button with this label, even if it has been taken away since `on` was seen.
    fn press(&self, person: u8, on: &Shown, label: &str);

    /// Delivers the latest message or press once more, as if its acknowledgement had been lost.
    fn redeliver(&self);

    /// Whether the bot has acknowledged, or where there is no such thing has been sent, all that there is for it.
    fn is_drained(&self) -> bool;

    /// The bot's messages as they stand now, oldest first.
    fn shown(&self) -> Vec<Shown>;

    /// The words that people were shown, outside the chat, for their presses.
    fn toasts(&self) -> Vec<String>;

    /// How often typing was shown. `None` if the service has no such sign for bots.
    fn typings(&self) -> Option<usize>;

    /// Refuses the next message for its rate, and all others until this many seconds have passed.
    fn limit_rate(&self, seconds: u64);

    /// Takes the next message and never answers its request.
    fn swallow_answer(&self);

    /// Cuts every connection without a word.
    fn drop_connections(&self);

    /// Each request that was refused for another reason than [`Self::limit_rate`], with that reason.
    fn refusals(&self) -> Vec<String>;
}

#[derive(Clone, Debug, Default)]
pub struct Said {
    pub text: String,
    pub in_group: bool,
    /// Whether the bot's name stands in front of the text.
    pub mentions: bool,
    /// Whether it is in the group's one thread or topic.
    pub in_thread: bool,
    /// Its name and content. An image goes as a photo, and `.ogg` as a voice note.
    pub file: Option<(String, Vec<u8>)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shown {
    pub id: String,
    /// The person whose direct chat it is in. `None` in the group.
    pub to: Option<u8>,
    pub thread: Option<String>,
    /// As it reads, without markup, and with the text of its embeds or blocks.
    pub text: String,
    /// The stretches of `text` that are bold, and those that are code.
    pub bold: Vec<String>,
    pub code: Vec<String>,
    /// Their labels and data.
    pub buttons: Vec<(String, String)>,
    pub file: Option<(String, Vec<u8>)>,
    pub edits: usize,
    /// Whether it, or any of its versions, has notified someone by a mention, or made the service fetch a link.
    pub pinged: bool,
    pub previewed: bool,
}

/// A channel's section, in which person 1 is the owner unless `more` has its own `allow`.
pub fn section(service: &(impl Service + ?Sized), more: &str) -> String {
    let (account, own) = (service.account(), |key: &str| {
        more.lines().take_while(|line| !line.starts_with('[')).any(|line| line.starts_with(key))
    });
    let keys = [
        ("token", account.token),
        ("api_url", account.api_url.unwrap()),
        ("app_token", account.app_token),
        ("phone_number_id", account.phone_number_id),
        ("app_secret", account.app_secret),
        ("verify_token", account.verify_token),
        ("allow", service.person(1)),
        ("gather_ms", "0".into()),
    ];
    let lines = keys.iter().filter(|(key, value)| !value.is_empty() && !own(&format!("{key} =")));
    let lines: String = lines.map(|(key, value)| format!("{key} = {value:?}\n")).collect();
    format!("\n[channels.{}]\n{lines}{more}\n", service.kind())
}

impl From<&str> for Said {
    fn from(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}
