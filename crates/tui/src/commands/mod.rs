//! The slash commands that the terminal has itself. Choosing in a picker runs one too.

mod lists;
mod sessions;

use std::path::PathBuf;

use pawl_agent::{
    Error, Pawl,
    internal::{Conversation, Mode},
};

pub use self::sessions::open;
use crate::{draft::file_path, menu::Item, picker::Picker};

/// Each with its arguments and what it does.
const COMMANDS: [(&str, &str, &str); 17] = [
    ("help", "", "List commands and keys"),
    ("model", "[ID]", "Choose the model"),
    ("agent", "[NAME]", "Choose the agent"),
    ("plan", "", "Turn plan mode on or off"),
    ("new", "[TASK]", "Start a new session"),
    ("sessions", "[WORDS]", "Go to another session"),
    ("resume", "", "Go on with an interrupted run"),
    ("fork", "[NAME]", "Go on in a copy of this session"),
    ("rewind", "", "Go back to an earlier message, files included"),
    ("compact", "", "Sum up the older messages"),
    ("cost", "", "Show tokens and dollars"),
    ("attach", "FILE", "Send a file with the next message"),
    ("memory", "[WORDS | add TEXT | forget ID]", "Show or change memories"),
    ("skills", "", "List skills and plugins"),
    ("mcp", "[SERVER PROMPT KEY=VALUE…]", "List MCP servers, or fetch a prompt"),
    ("trust", "", "Trust this folder"),
    ("quit", "", "Leave; a run can go on later"),
];
/// What other agents call them.
const ALIASES: [(&str, &str); 5] =
    [("exit", "quit"), ("clear", "new"), ("models", "model"), ("agents", "agent"), ("undo", "rewind")];

/// What the screen does about a command.
pub enum Reply {
    Nothing,
    Note(String),
    /// Terms with what is said of them.
    List(Vec<(String, String)>),
    /// The picker comes after the list.
    Pick(Vec<(String, String)>, Picker),
    /// The conversation is in another session, or at another point of it.
    Opened {
        note: String,
        draft: Option<String>,
    },
    Draft(String),
    Attach(PathBuf),
    Quit,
}

/// The command's own name and its arguments, if `line` is one of these. With a space in front it is none.
pub fn parse(line: &str) -> Option<(&'static str, &str)> {
    let typed = line.strip_prefix('/')?;
    let (name, arguments) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    let mut names = COMMANDS.iter().map(|(name, ..)| (*name, *name)).chain(ALIASES);
    names.find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, own)| (own, arguments.trim()))
}

/// Whether the command may be dropped half way.
pub fn only_looks(name: &str) -> bool {
    ["model", "sessions", "cost", "skills", "mcp"].contains(&name)
}

/// These and the user's own.
pub async fn all(pawl: &Pawl) -> Result<Vec<Item>, Error> {
    let item = |name: &str, arguments: &str, about: &str| {
        Item::new(format!("/{name}"), format!("{about}  {arguments}").trim_end(), format!("/{name}"))
    };
    let theirs = pawl.slash_commands().await?;
    let theirs = theirs.iter().filter(|command| parse(&format!("/{}", command.name)).is_none());
    let theirs = theirs.map(|command| item(&command.name, &command.argument_hint, &command.description));
    Ok(COMMANDS.iter().map(|(name, arguments, about)| item(name, arguments, about)).chain(theirs).collect())
}

pub async fn run(conversation: Conversation, name: &str, arguments: String) -> Result<Reply, Error> {
    let (pawl, state) = (conversation.pawl(), conversation.state());
    Ok(match (name, arguments.as_str()) {
        ("model", "") => lists::models(&pawl).await?,
        ("model", id) => {
            conversation.set_model(id).await.map(|()| Reply::Note(format!("the next run uses {id}")))?
        }
        ("agent", "") => lists::agents(&pawl),
        ("agent", name) => {
            conversation.set_agent(name).await?;
            Reply::Note(format!("the next run is the agent {name}'s"))
        }
        ("plan", task) => {
            let is_off = state.mode == Mode::Plan && task.is_empty();
            conversation.set_mode(if is_off { Mode::Default } else { Mode::Plan });
            Reply::Draft(task.into())
        }
        ("new", task) => {
            conversation.open(None).await?;
            Reply::Opened { note: "a new session".into(), draft: Some(task.into()) }
        }
        ("sessions", words) => sessions::find(&conversation, words).await?,
        ("resume", "") if state.resumable => conversation.resume().await.map(|()| Reply::Nothing)?,
        ("resume", words) => sessions::find(&conversation, words).await?,
        ("fork", name) => sessions::fork(&conversation, name).await?,
        ("rewind", words) => sessions::rewind(&conversation, words).await?,
        ("compact", _) => conversation.compact().await.map(|()| Reply::Nothing)?,
        ("cost", _) => lists::costs(&pawl, &state).await?,
        ("attach", name) => match state.workspace.join(file_path(name)) {
            path if path.is_file() => Reply::Attach(path),
            _ => return Err(Error::usage(format!("there is no file `{name}`; write /attach FILE"))),
        },
        ("memory", words) => lists::memory(&pawl, &state, words).await?,
        ("skills", _) => lists::skills(&pawl).await?,
        ("mcp", words) => lists::mcp(&pawl, words).await?,
        ("trust", words) => trust(&conversation, words).await?,
        ("quit", _) => Reply::Quit,
        _ => lists::help(&pawl).await?,
    })
}

/// Only the files that were shown are trusted: the picker's choice names their digest.
async fn trust(conversation: &Conversation, seen: &str) -> Result<Reply, Error> {
    let pawl = conversation.pawl();
    let offer = pawl.trust_offer()?;
    let (folder, digest) = (offer.workspace.display().to_string(), offer.digest());
    if offer.settings.is_empty() || seen == digest {
        pawl.trust(offer).await?;
        conversation.reload().await?;
        return Ok(Reply::Note(format!("trusted {folder}")));
    }
    let exact = pawl_agent::internal::text::exact;
    let settings =
        offer.settings.iter().map(|setting| (exact(&setting.key), exact(&setting.value.to_string())));
    let choices = vec![Item::new("No", "", ""), Item::new("Yes, trust it", "", format!("/trust {digest}"))];
    Ok(Reply::Pick(settings.collect(), Picker::new(format!("Trust {folder} with these settings?"), choices)))
}
