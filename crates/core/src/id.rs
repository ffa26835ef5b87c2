//! Names that are checked once, where they enter, and are safe in a path or a URL from then on.

use std::{fmt, path::Path, str::FromStr, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The longest session id, in bytes.
pub const MAX_SESSION_ID: usize = 128;

/// Starts the names of the streams that are no sessions. Nobody can type such a name.
const STREAM: char = '$';
/// Stands between a parent's id and the rest of its child's.
pub const CHILD: char = '~';
/// Starts the names of the sessions that schedules and webhooks run in.
const AUTOMATIC: [&str; 2] = ["cron:", "wake:"];
/// Starts those of the sessions that chats run in.
pub const CHATS: &str = "chat:";
const CHAT: &str = "$chat:";
const EXTENSIONS: &str = "$extensions:";
const FAILURE: &str = "$failure:";
const FIRINGS: &str = "$firings:";
const INBOX: &str = "$inbox:";
const KNOWLEDGE: &str = "$knowledge:";
const MEMORY: &str = "$memory:";
const OUTBOX: &str = "$outbox";
const SCHEDULES: &str = "$schedules";
const SPENDING: &str = "$spending:";
const WORKSPACE: &str = "$workspace:";

/// Names a session: letters, digits and `-_.:@+=`, starting with a letter or digit. A child has its parent's
/// id, `~` and such a name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(description = "Letters, digits and `-_.:@+=`, starting with a letter or digit.")]
pub struct SessionId(Arc<str>);

/// Names a blob by the BLAKE3 hash of its content, in lower-case hex.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct BlobId(Arc<str>);

/// Why a text is no id.
#[deny(missing_docs)]
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum IdError {
    /// The text that is no session's id.
    #[error(
        "{0:?} is no session id; use 1 to {MAX_SESSION_ID} letters, digits and `-_.:@+=`, starting with a letter or digit"
    )]
    Session(String),
    /// The text that is no blob's id.
    #[error("{0:?} is no blob id; it must be 64 lower-case hex digits")]
    Blob(String),
}

#[deny(missing_docs)]
impl SessionId {
    /// As it was given.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[doc(hidden)]
impl SessionId {
    /// A stream for `key`, which may hold what no id can.
    fn hashed(prefix: &str, key: impl AsRef<[u8]>) -> Self {
        Self(format!("{prefix}{}", &blake3::hash(key.as_ref()).to_hex()[..32]).into())
    }

    /// The stream of the kill switch.
    pub fn of_switch() -> Self {
        Self(format!("{STREAM}switch").into())
    }

    /// The stream of the gateway's keys.
    pub fn of_access() -> Self {
        Self(format!("{STREAM}access").into())
    }

    pub fn of_schedules() -> Self {
        Self(SCHEDULES.into())
    }

    pub fn of_firings(schedule: &str) -> Self {
        Self::hashed(FIRINGS, schedule)
    }

    pub fn of_outbox() -> Self {
        Self(OUTBOX.into())
    }

    /// The stream of the settings that the daemon has worked with.
    pub fn of_settings() -> Self {
        Self(format!("{STREAM}settings").into())
    }

    /// The stream of the people whom the chat channels know.
    pub fn of_contacts() -> Self {
        Self(format!("{STREAM}contacts").into())
    }

    /// One of the other streams of [`crate::chat::News`]: that of this kind for what `key` names.
    pub fn of_chat(kind: &str, key: &str) -> Self {
        Self::hashed(&format!("{CHAT}{kind}:"), key)
    }

    /// It has no events. The daemon holds its lease.
    pub fn of_daemon() -> Self {
        Self(format!("{STREAM}daemon").into())
    }

    /// It has no events. Its lease is a lock of this name.
    pub fn of_turn(name: &str) -> Self {
        Self::hashed(&format!("{STREAM}turn:"), name)
    }

    /// The stream of what the user has decided about a workspace.
    pub fn of_workspace(path: &Path) -> Self {
        Self::hashed(WORKSPACE, path.as_os_str().as_encoded_bytes())
    }

    /// The stream of what was spent on one day of UTC.
    pub fn of_spending(time: jiff::Timestamp) -> Self {
        Self(format!("{SPENDING}{}", jiff::tz::Offset::UTC.to_datetime(time).date()).into())
    }

    /// The stream of what has mended one failure of a tool, for one principal.
    pub fn of_failure(principal: &str, tool: &str, signature: &str) -> Self {
        Self::hashed(FAILURE, format!("{principal}\n{tool}\n{signature}"))
    }

    /// The stream of one principal's memories.
    pub fn of_memory(principal: &str) -> Self {
        Self::hashed(MEMORY, principal)
    }

    /// The stream of one principal's documents.
    pub fn of_knowledge(principal: &str) -> Self {
        Self::hashed(KNOWLEDGE, principal)
    }

    /// The stream of what was decided about the extensions that `key` stands for.
    pub fn of_extensions(key: &str) -> Self {
        Self::hashed(EXTENSIONS, key)
    }

    /// The stream of the input that waits for this session.
    pub fn inbox(&self) -> Self {
        Self(format!("{INBOX}{}", self.file_name()).into())
    }

    /// `name` is a number or a team member's name. Of a name that no id may hold, a hash stands in.
    pub fn child(&self, name: &str) -> Self {
        let hash = blake3::hash(name.as_bytes()).to_hex();
        Self(format!("{self}{CHILD}{}", if is_name(name) { name } else { &hash[..16] }).into())
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.rsplit_once(CHILD).map(|(parent, _)| Self(parent.into()))
    }

    /// The session that a person started.
    pub fn root(&self) -> Self {
        self.0.split_once(CHILD).map_or_else(|| self.clone(), |(root, _)| Self(root.into()))
    }

    pub fn holds_decisions(&self) -> bool {
        ![CHAT, SPENDING, FAILURE, FIRINGS, INBOX, MEMORY, KNOWLEDGE, OUTBOX]
            .iter()
            .any(|kind| self.0.starts_with(kind))
    }

    /// Whether the name is kept for the runs of schedules and webhooks.
    pub fn is_automatic(&self) -> bool {
        AUTOMATIC.iter().any(|kind| self.0.starts_with(kind))
    }

    /// Whether the name is kept for chats.
    pub fn is_for_chats(&self) -> bool {
        self.0.starts_with(CHATS)
    }

    /// That of the schedules, or of one's firings.
    pub fn is_of_schedules(&self) -> bool {
        self.0.starts_with(FIRINGS) || &*self.0 == SCHEDULES
    }

    /// Whether it holds trust in a workspace, or what is installed.
    pub fn bears_on_settings(&self) -> bool {
        self.0.starts_with(WORKSPACE) || self.0.starts_with(EXTENSIONS)
    }

    pub fn is_inbox(&self) -> bool {
        self.0.starts_with(INBOX)
    }

    pub fn is_spending(&self) -> bool {
        self.0.starts_with(SPENDING)
    }

    pub fn is_session(&self) -> bool {
        !self.0.starts_with(STREAM)
    }

    /// A short file name for this session, distinct also where the file system ignores letter case.
    pub fn file_name(&self) -> String {
        blake3::hash(self.0.as_bytes()).to_hex()[..24].to_owned()
    }
}

impl FromStr for SessionId {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        let valid = text.splitn(crate::delegation::MAX_DEPTH + 1, CHILD).all(is_name);
        if valid { Ok(Self(text.into())) } else { Err(IdError::Session(text.chars().take(140).collect())) }
    }
}

fn is_name(text: &str) -> bool {
    text.len() <= MAX_SESSION_ID
        && text.starts_with(char::is_alphanumeric)
        && text.chars().all(|c| c.is_alphanumeric() || "-_.:@+=".contains(c))
}

#[deny(missing_docs)]
impl BlobId {
    /// The id that these bytes have.
    pub fn of(content: &[u8]) -> Self {
        blake3::hash(content).into()
    }

    /// In lower-case hex.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// How a model names this blob to `read`.
    #[doc(hidden)]
    pub fn reference(&self) -> String {
        format!("{BLOB_SCHEME}{}", &self.0[..16])
    }
}

/// What a [`BlobId::reference`] starts with. The rest is the start of the id.
pub const BLOB_SCHEME: &str = "blob:";

impl From<blake3::Hash> for BlobId {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.to_hex().as_str().into())
    }
}

impl FromStr for BlobId {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        let valid = text.len() == 64 && text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
        if valid { Ok(Self(text.into())) } else { Err(IdError::Blob(text.chars().take(80).collect())) }
    }
}

/// Reads a stored name, which may be that of another stream.
impl TryFrom<String> for SessionId {
    type Error = IdError;

    fn try_from(text: String) -> Result<Self, IdError> {
        text.strip_prefix(STREAM).unwrap_or(&text).parse::<Self>()?;
        Ok(Self(text.into()))
    }
}

impl TryFrom<String> for BlobId {
    type Error = IdError;

    fn try_from(text: String) -> Result<Self, IdError> {
        text.parse()
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Display for BlobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
