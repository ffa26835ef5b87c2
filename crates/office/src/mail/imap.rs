//! A session with an IMAP server (RFC 3501).
//!
//! Invariant: text from outside enters a command only through [`Command::value`].

use pawl_core::{
    text::one_line,
    tool::{ToolContext, ToolError},
};

use super::{
    connection::{Connection, Security, Server},
    folder_name,
    message_id::MessageId,
    response::{Response, Token},
};
use crate::call::refuse;

/// Of all responses to one command.
const MAX_ANSWER: usize = 50 << 20;
/// The special uses of RFC 6154.
const ROLES: [&str; 7] = ["\\All", "\\Archive", "\\Drafts", "\\Flagged", "\\Junk", "\\Sent", "\\Trash"];

/// What is left to send, after the pieces that each wait for the server's leave to go on.
pub struct Command {
    pieces: Vec<Vec<u8>>,
    rest: Vec<u8>,
}

impl Command {
    pub fn new(words: &str) -> Self {
        Self { pieces: Vec::new(), rest: format!("p {words}").into() }
    }

    pub fn words(mut self, words: &str) -> Self {
        self.rest.extend(format!(" {words}").bytes());
        self
    }

    pub fn value(mut self, value: impl AsRef<[u8]>) -> Self {
        let value = value.as_ref();
        if value.iter().all(|byte| (b' '..=b'~').contains(byte)) {
            let escaped = String::from_utf8_lossy(value).replace('\\', "\\\\").replace('"', "\\\"");
            return self.words(&format!("\"{escaped}\""));
        }
        self = self.words(&format!("{{{}}}\r\n", value.len()));
        self.pieces.push(std::mem::replace(&mut self.rest, value.into()));
        self
    }

    pub fn folder(self, name: &str) -> Self {
        self.value(folder_name::encode(name))
    }
}

pub struct Folder {
    pub name: String,
    /// Such as `Sent` or `Trash`.
    pub role: Option<&'static str>,
}

pub struct Imap(Connection);

impl Imap {
    pub async fn open(cx: &ToolContext) -> Result<Self, ToolError> {
        let server = Server::imap(cx)?;
        let mut imap = Self(server.connect().await?);
        if !imap.0.line().await?.to_ascii_uppercase().starts_with(b"* OK") {
            refuse!("the server does not greet as IMAP does; check `imap_port` under [mail]");
        }
        if server.security == Security::StartTls {
            if imap.attempt(Command::new("STARTTLS")).await?.is_err() {
                refuse!("the IMAP server refuses STARTTLS; check `imap_security` under [mail]");
            }
            imap = Self(server.encrypt(imap.0).await?);
        }
        let login = Command::new("LOGIN").value(&server.user).value(server.password.unwrap_or_default());
        if let Err(why) = imap.attempt(login).await? {
            refuse!("the IMAP server refused the login ({why}); check `user` and `password` under [mail]");
        }
        Ok(imap)
    }

    pub async fn run(&mut self, command: Command) -> Result<Vec<Response>, ToolError> {
        self.attempt(command).await?.map_err(|why| ToolError::new(format!("the IMAP server refused: {why}")))
    }

    /// The inner error holds the words with which the server refused.
    async fn attempt(&mut self, command: Command) -> Result<Result<Vec<Response>, String>, ToolError> {
        let Command { pieces, mut rest } = command;
        rest.extend(b"\r\n");
        let (mut responses, mut left) = (Vec::new(), MAX_ANSWER);
        for piece in pieces.into_iter().chain([rest]) {
            self.0.write(&piece).await?;
            loop {
                let line = self.0.line().await?;
                if line.starts_with(b"+") {
                    break;
                }
                if let Some(end) = line.strip_prefix(b"p ") {
                    let is_ok = end.to_ascii_uppercase().starts_with(b"OK");
                    return Ok(if is_ok {
                        Ok(responses)
                    } else {
                        Err(one_line(&String::from_utf8_lossy(end), 200))
                    });
                }
                responses.push(self.response(line.get(1..).unwrap_or_default().into(), &mut left).await?);
            }
        }
        refuse!("the IMAP server asks for more than a whole command; check `imap_host` under [mail]")
    }

    /// Reads the rest of the response that starts with `line`.
    async fn response(&mut self, mut line: Vec<u8>, left: &mut usize) -> Result<Response, ToolError> {
        let mut response = Response::default();
        loop {
            let literal = line.strip_suffix(b"}").and_then(|line| {
                let open = line.iter().rposition(|byte| *byte == b'{')?;
                Some((open, std::str::from_utf8(&line[open + 1..]).ok()?.parse::<usize>().ok()?))
            });
            let size = literal.map_or(0, |(_, size)| size).saturating_add(line.len() + 64);
            let Some(rest) = left.checked_sub(size) else {
                refuse!(
                    "the IMAP server's answer is over {} MB, which is too large to read",
                    MAX_ANSWER >> 20
                );
            };
            *left = rest;
            response.extend(&line[..literal.map_or(line.len(), |(open, _)| open)]);
            let Some((_, size)) = literal else { return Ok(response) };
            response.0.push(Token::Bytes(self.0.bytes(size).await?));
            line = self.0.line().await?;
        }
    }

    pub async fn capabilities(&mut self) -> Result<Vec<String>, ToolError> {
        let responses = self.run(Command::new("CAPABILITY")).await?;
        Ok(responses.iter().flat_map(Response::words).map(str::to_ascii_uppercase).collect())
    }

    /// Those that can hold messages.
    pub async fn folders(&mut self) -> Result<Vec<Folder>, ToolError> {
        let responses = self.run(Command::new(r#"LIST "" "*""#)).await?;
        let folder = |response: &Response| {
            let has = |attribute: &str| response.lists("LIST", attribute);
            // The name follows the attributes and the delimiter.
            let name = response.0.iter().skip_while(|token| **token != Token::Close).nth(2)?.text()?;
            let role = ROLES.into_iter().find(|role| has(role)).map(|role| &role[1..]);
            (response.is("LIST") && !has("\\Noselect"))
                .then(|| Folder { name: folder_name::decode(name), role })
        };
        Ok(responses.iter().filter_map(folder).collect())
    }

    /// The folder with this name, else that with this role.
    pub async fn find_folder(&mut self, wanted: &str) -> Result<Option<String>, ToolError> {
        let folders = self.folders().await?;
        let exact = folders.iter().find(|folder| folder.name == wanted);
        let by_role = || {
            folders.iter().find(|folder| folder.role.is_some_and(|role| role.eq_ignore_ascii_case(wanted)))
        };
        let by_name = || folders.iter().find(|folder| folder.name.to_lowercase() == wanted.to_lowercase());
        Ok(exact.or_else(by_role).or_else(by_name).map(|folder| folder.name.clone()))
    }

    pub async fn folder(&mut self, wanted: &str) -> Result<String, ToolError> {
        self.find_folder(wanted).await?.ok_or_else(|| no_folder(wanted))
    }

    /// Opens a folder so that nothing in it can change, and gives its validity.
    pub async fn examine(&mut self, folder: &str) -> Result<u32, ToolError> {
        self.enter("EXAMINE", folder).await
    }

    pub async fn select(&mut self, folder: &str) -> Result<u32, ToolError> {
        self.enter("SELECT", folder).await
    }

    async fn enter(&mut self, verb: &str, folder: &str) -> Result<u32, ToolError> {
        let responses =
            self.attempt(Command::new(verb).folder(folder)).await?.map_err(|_| no_folder(folder))?;
        Ok(responses.iter().find_map(|response| response.number("[UIDVALIDITY")).unwrap_or(0))
    }

    /// In the open folder; `command` is a `UID SEARCH`.
    pub async fn search(&mut self, command: Command) -> Result<Vec<u32>, ToolError> {
        let responses = self.run(command).await?;
        let found = responses.iter().filter(|response| response.is("SEARCH")).flat_map(Response::words);
        Ok(found.filter_map(|word| word.parse().ok()).collect())
    }

    /// A section of a message, such as `HEADER`; the empty one is all of it.
    pub async fn section(&mut self, id: &MessageId, section: &str) -> Result<Vec<u8>, ToolError> {
        if self.examine(&id.folder).await? != id.validity {
            return Err(id.gone());
        }
        let responses =
            self.run(Command::new(&format!("UID FETCH {} (BODY.PEEK[{section}])", id.uid))).await?;
        let mut fetched = responses.into_iter().filter(|response| response.is("FETCH"));
        fetched.find_map(Response::into_body).ok_or_else(|| id.gone())
    }
}

/// Several messages, as a command names them.
pub fn uid_set(uids: &[u32]) -> String {
    Vec::from_iter(uids.iter().map(u32::to_string)).join(",")
}

fn no_folder(name: &str) -> ToolError {
    ToolError::new(format!("there is no folder `{}`; mail_folders lists them", one_line(name, 100)))
}
