//! What the router needs from a chat service. An adapter only translates: it decides nothing and stores nothing.

#![deny(missing_docs)]

use std::{fmt, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::BoxFuture;

/// What a request to a chat service, or to the router, gives.
pub type Called<'a, T> = BoxFuture<'a, Result<T, Fault>>;

/// The largest file that is taken or sent, in bytes.
pub const MAX_FILE: usize = 20 << 20;

/// Starts the text of a message whose words its sender only passes on.
pub const FORWARDED: &str = "[forwarded]";

/// One account at one chat service. It only translates: who may speak, and what is stored, is the router's business.
pub trait Channel: Send + Sync {
    /// By default there is no pause between messages, and none is edited.
    fn habits(&self) -> Habits {
        Habits::default()
    }

    /// Checks every token, and says who the bot is. It takes no message and disturbs no connection.
    #[doc(hidden)]
    fn identify(&self) -> Called<'_, Identity> {
        unsupported("be tested")
    }

    /// Holds one connection and hands what comes to `sink`, until it breaks. `cursor` is what [`Sink::keep`] was last
    /// given, by this process or an earlier one, or null. The router calls it again, after a growing wait.
    fn listen<'a>(&'a self, sink: &'a dyn Sink, cursor: Value) -> BoxFuture<'a, Fault>;

    /// Answers a request to the channel's public address, if its service calls one. `Ok` is the body of a 200.
    #[doc(hidden)]
    fn answer<'a>(&'a self, _: &'a dyn Sink, _: Call<'a>) -> Called<'a, String> {
        Box::pin(async { Err(Fault::Auth("no channel of this name takes this request".into())) })
    }

    /// Markdown as messages that each fit the service, the last also with buttons if `with_buttons`. The same text always
    /// gives the same parts, and a blank one gives none. By default it is one message, as it is.
    fn parts(&self, markdown: &str, _with_buttons: bool) -> Vec<Part> {
        Part::whole(markdown)
    }

    /// Sends one message and gives its id.
    fn send<'a>(&'a self, to: &'a Place, message: Outgoing<'a>, once: Once<'a>) -> Called<'a, String>;

    /// Replaces the text of a message and takes its buttons away. To change nothing is no fault.
    fn edit<'a>(&'a self, _at: &'a Place, _message: &'a str, _part: &'a Part) -> Called<'a, ()> {
        unsupported("edit messages")
    }

    /// Shows that `message` is being answered, for at least five seconds.
    fn show_typing<'a>(&'a self, _at: &'a Place, _message: &'a str) -> Called<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    /// The content of a file that came with a message. It refuses what is over 20 MiB.
    fn download<'a>(&'a self, _file: &'a Offered) -> Called<'a, Vec<u8>> {
        unsupported("fetch files")
    }
}

fn unsupported<'a, T>(what: &'static str) -> Called<'a, T> {
    Box::pin(async move { Err(Fault::Refused(format!("this channel can't {what}"))) })
}

/// The router, as an adapter sees it.
pub trait Sink: Send + Sync {
    /// Returns once this is on disk, known already, or turned away; only then may it be acknowledged. It waits for no
    /// network.
    fn take(&self, inbound: Inbound) -> Called<'_, Taken>;

    /// A message that the service had accepted did not arrive. `key` is that of its [`Once`].
    fn bounce<'a>(&'a self, key: &'a str, why: Fault) -> Called<'a, ()>;

    /// Journals how far the adapter has got. Each call is a write, so an idle adapter makes none.
    fn keep(&self, cursor: Value) -> Called<'_, ()>;

    /// The connection stands.
    fn connected(&self);
}

/// What the router made of an [`Inbound`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Taken {
    /// If not, an adapter keeps nothing of it, so that strangers cost no write.
    pub is_admitted: bool,
    /// For a press: a few words to show to whoever pressed.
    pub words: Option<String>,
}

impl Taken {
    /// For a sink in a test.
    pub fn new(is_admitted: bool, words: Option<String>) -> Self {
        Self { is_admitted, words }
    }
}

/// How a service wants to be spoken to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Habits {
    /// The least time between two messages or edits in one direct chat.
    pub pause: Duration,
    /// Likewise in one group.
    pub group_pause: Duration,
    /// Whether [`Channel::edit`] works, so that a reply can grow as it is written.
    pub can_edit: bool,
    /// For how long after a person's last message one may write to them.
    pub window: Option<Duration>,
}

#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// As people find it, such as `@my_bot`.
    pub name: String,
    /// What will keep the channel from working, each with its mend.
    pub warnings: Vec<String>,
}

/// Where messages appear. It is written `@USER`, `CHAT` or either with `/THREAD`.
///
/// An id is up to 200 ASCII letters, digits and `-_.+`, and ends in a letter or digit. [`Sink::take`] refuses others.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Place {
    /// Of a direct chat, the person's id: the adapter finds the chat with them.
    pub chat: String,
    /// Whether it is a chat with one person, rather than a group.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub direct: bool,
    /// Each has a session of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
}

/// What a person did. The bot's own messages and those of other bots are never passed on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inbound {
    /// The same for every copy of it, and for nothing else that this account or one that replaces it gets.
    pub key: String,
    /// Where the answer belongs.
    pub place: Place,
    /// The person's id, as `allow` and `guests` name it.
    pub sender: String,
    /// As the sender chose it.
    pub name: String,
    /// The service's id of the message; for a press, of that with the button.
    pub message: String,
    /// When it was done. A time that is yet to come counts as now.
    pub time: Timestamp,
    /// What was done.
    pub act: Act,
}

impl Inbound {
    /// Words that a person has just written in their direct chat. `key` is the message's id too, and `sender` must
    /// be an id that a [`Place`] can have.
    pub fn said(key: &str, sender: &str, text: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            place: Place::with(sender),
            sender: sender.into(),
            name: sender.into(),
            message: key.into(),
            time: Timestamp::MAX,
            act: Act::Said { text: text.into(), files: Vec::new(), to_bot: true },
        }
    }
}

/// A message, or the press of a button.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Act {
    /// A message.
    Said {
        /// As it was typed, less the bot's name. A command is `/name words`.
        text: String,
        /// They are fetched when the run starts.
        files: Vec<Offered>,
        /// Whether it mentions the bot, replies to it or is a command for it. In a group, others are ignored.
        to_bot: bool,
    },
    /// With the button's [`Button::data`], or whatever the sender's client made of that.
    Pressed(String),
}

/// A file that the service holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offered {
    /// With its extension.
    pub name: String,
    /// By which [`Channel::download`] finds it. It is journaled, so it holds no token.
    pub handle: String,
    /// Whether it is a voice note, which is transcribed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_voice: bool,
}

/// One message's worth of text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Part {
    /// In the service's own markup.
    pub marked: String,
    /// What the adapter sends instead if the service refuses that.
    pub plain: String,
}

impl Part {
    #[doc(hidden)]
    pub fn whole(markdown: &str) -> Vec<Self> {
        Vec::from_iter(
            (!markdown.trim().is_empty()).then(|| Self { marked: markdown.into(), plain: markdown.into() }),
        )
    }
}

/// One message to send.
#[derive(Clone, Copy, Debug)]
pub enum Outgoing<'a> {
    /// With at most ten buttons.
    Text(&'a Part, &'a [Button]),
    /// An image is shown as one.
    File {
        /// With its extension.
        name: &'a str,
        /// At most 20 MiB.
        bytes: &'a [u8],
    },
}

/// An answer to an approval or a question. Where there are no buttons, a person types the answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Button {
    /// At most 20 characters.
    pub label: String,
    /// At most 64 bytes of ASCII.
    pub data: String,
}

impl Button {
    /// For a test of a channel.
    pub fn new(label: String, data: String) -> Self {
        Self { label, data }
    }
}

/// What lets a service, or an adapter, see that a message is sent again.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Once<'a> {
    /// The same on each try of one message: at most 64 bytes of ASCII.
    pub key: &'a str,
    /// Set if an earlier try, made since then, may have arrived.
    pub in_doubt: Option<Timestamp>,
}

impl<'a> Once<'a> {
    /// For a test of a channel.
    pub const fn new(key: &'a str, in_doubt: Option<Timestamp>) -> Self {
        Self { key, in_doubt }
    }
}

/// A request from outside. Nobody has checked it.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub is_post: bool,
    pub query: &'a str,
    /// With names in lower case.
    pub headers: &'a [(String, String)],
    pub body: &'a [u8],
}

/// Why a request to a chat service failed. Its words name the cause and the mend, and hold no token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// It was not done, and may be asked for again after this time.
    #[error("the service asks for a wait of {:.1} s", .0.as_secs_f32())]
    Wait(Duration),
    /// A later try may work. This one may have been done.
    #[error("{0}")]
    Passing(String),
    /// Nothing works until the owner mends a token or the app's settings.
    // Of a `Call`: it is not from the service.
    #[error("{0}")]
    Auth(String),
    /// This request will never work.
    #[error("{0}")]
    Refused(String),
    /// See [`Habits::window`]. The message is kept until the person writes.
    #[error("the person has not written for too long, so nothing may be sent until they do")]
    WindowClosed,
}

impl Place {
    /// The direct chat with this person.
    pub fn with(person: &str) -> Self {
        Self { chat: person.into(), direct: true, thread: None }
    }

    #[doc(hidden)]
    pub fn is_valid(&self) -> bool {
        Self::parse(&self.to_string()).as_ref() == Some(self)
    }

    /// `None` if it is not written as one.
    pub fn parse(text: &str) -> Option<Self> {
        let (chat, thread) = text.split_once('/').map_or((text, None), |(chat, thread)| (chat, Some(thread)));
        let (direct, chat) = chat.strip_prefix('@').map_or((false, chat), |person| (true, person));
        let is_id = |id: &str| {
            id.len() <= 200
                && id.ends_with(|c: char| c.is_ascii_alphanumeric())
                && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c))
        };
        (is_id(chat) && thread.is_none_or(is_id)).then(|| Self {
            chat: chat.into(),
            direct,
            thread: thread.map(String::from),
        })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.direct { "@" } else { "" }, self.chat)?;
        self.thread.iter().try_for_each(|thread| write!(f, "/{thread}"))
    }
}

/// Turns speech into text.
pub trait Transcriber: Send + Sync {
    /// `audio` is a whole file, and `name` its name. The error names the cause and the mend.
    fn transcribe<'a>(&'a self, name: &'a str, audio: Vec<u8>) -> BoxFuture<'a, Result<String, String>>;
}

/// The settings of one account that its adapter needs. The service's own are all there.
#[doc(hidden)]
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Account {
    /// Of its section in the settings.
    pub name: String,
    pub token: String,
    /// Without a slash at its end. It replaces the service's own address.
    pub api_url: Option<String>,
    /// Whether the settings list any group.
    pub has_groups: bool,
    /// Slack's.
    pub app_token: String,
    /// WhatsApp's, like the next two.
    pub phone_number_id: String,
    pub app_secret: String,
    pub verify_token: String,
}
