//! The commands that change which session the conversation is in, or where.

use jiff::Timestamp;
use pawl_agent::{
    Error, ErrorKind, SessionId,
    internal::{
        Conversation, OnConflict, RewindReport,
        event::{Event, Record, Status},
        journal::SessionSummary,
        text::one_line,
    },
};

use super::Reply;
use crate::{menu::Item, picker::Picker, text::counted};

const MAX_SESSIONS: usize = 1000;
/// How many events are searched for messages to go back to.
const REWIND_EVENTS: usize = 5000;

pub async fn open(conversation: &Conversation, id: SessionId) -> Result<Reply, Error> {
    conversation.open(Some(id.clone())).await?;
    Ok(Reply::Opened { note: format!("session {id}"), draft: None })
}

/// `words` are a session's id, or were said in the sessions to choose from.
pub async fn find(conversation: &Conversation, words: &str) -> Result<Reply, Error> {
    let pawl = conversation.pawl();
    let mut sessions = pawl.conversations(MAX_SESSIONS).await?;
    if let Ok(id) = words.parse()
        && pawl.session(&id).await.is_ok()
    {
        return open(conversation, id).await;
    } else if !words.is_empty() {
        let principal = pawl.scope(None, true)?.principal;
        let found = pawl.library().await?.search_sessions(Some(&principal), words, 200).await?;
        sessions.retain(|session| found.iter().any(|mention| mention.session == session.id));
    }
    let item = |session: &SessionSummary| {
        let state = match session.status {
            Status::Completed => String::new(),
            Status::Running if session.interrupted => " · interrupted".into(),
            other => format!(" · {}", other.as_str()),
        };
        let detail = format!("{}{state} · {}", ago(session.updated), session.id);
        Item::new(&session.title, detail, format!("/sessions {}", session.id))
    };
    Ok(match sessions.is_empty() {
        true => Reply::Note("no such session is in this folder; `pawl sessions list` shows all".into()),
        false => Reply::Pick(Vec::new(), Picker::new("Which session?", sessions.iter().map(item).collect())),
    })
}

pub async fn fork(conversation: &Conversation, name: &str) -> Result<Reply, Error> {
    let (pawl, from) = (conversation.pawl(), at_rest(conversation, "fork").await?);
    let mut new = name.to_owned();
    let stem: String = from.as_str().chars().take(40).collect();
    for number in (2..).take_while(|_| name.is_empty()) {
        new = format!("{stem}-{number}");
        if pawl.session(&new.parse().map_err(Error::usage)?).await.is_err() {
            break;
        }
    }
    let new: SessionId = new.parse().map_err(Error::usage)?;
    pawl.fork(&from, None, &new).await?;
    conversation.open(Some(new.clone())).await?;
    Ok(Reply::Note(format!("this is now session {new}, a copy of {from}; both work on the same files")))
}

/// With no words it offers the messages; with an event's number, shows what would change; and with a choice after
/// that, does it.
pub async fn rewind(conversation: &Conversation, words: &str) -> Result<Reply, Error> {
    let (pawl, id) = (conversation.pawl(), at_rest(conversation, "rewind").await?);
    let turns = turns(&pawl.recent_events(&id, REWIND_EVENTS).await?);
    if words.is_empty() {
        let item = |(to, time, text): &(u64, Timestamp, String)| {
            Item::new(one_line(text, 200), ago(*time), format!("/rewind {to}"))
        };
        return Ok(Reply::Pick(
            Vec::new(),
            Picker::new("Go back to before which message?", turns.iter().rev().map(item).collect()),
        ));
    }
    let (to, choice) = words.split_once(' ').unwrap_or((words, ""));
    let to: u64 = to.parse().map_err(|_| Error::usage("/rewind alone lists the messages to go back to"))?;
    let on_conflict = match choice {
        "keep" => OnConflict::Skip,
        "force" => OnConflict::Force,
        _ => OnConflict::Refuse,
    };
    if ["yes", "keep", "force"].contains(&choice) {
        if pawl.rewind_needs_stop(&id, to).await? {
            pawl.stop(id.as_str()).await?;
        }
        let undo = pawl.plan_rewind(&id, to, on_conflict).await?.apply().await?;
        conversation.open(Some(id)).await?;
        let draft = turns.into_iter().find(|(before, ..)| *before == to).map(|(.., text)| text);
        return Ok(Reply::Opened { note: format!("rewound; /rewind {undo} undoes this"), draft });
    }
    let RewindReport { files, conflicts, notes, .. } = pawl.plan_rewind(&id, to, on_conflict).await?.report();
    let workspace = conversation.state().workspace;
    let name = |path: &std::path::Path| path.strip_prefix(&workspace).unwrap_or(path).display().to_string();
    let changes = files.iter().map(|file| (file.action.into(), name(&file.path)));
    let clashes =
        conflicts.iter().map(|clash| ("conflict".into(), format!("{}: {}", name(&clash.path), clash.reason)));
    let notes = notes.into_iter().map(|note| ("note".into(), note));
    let choice = |label: &str, word: &str| Item::new(label, "", format!("/rewind {to} {word}"));
    let mut choices = match conflicts.is_empty() {
        true => vec![choice("Rewind", "yes")],
        false => vec![
            choice("Rewind, and leave the conflicts", "keep"),
            choice("Rewind, and replace them too", "force"),
        ],
    };
    choices.push(Item::new("Cancel", "", ""));
    let picker = Picker::new(format!("This changes {}.", counted(files.len(), "file")), choices);
    Ok(Reply::Pick(changes.chain(clashes).chain(notes).collect(), picker))
}

/// Each run's first message, with the last event before the run.
fn turns(records: &[Record]) -> Vec<(u64, Timestamp, String)> {
    let (mut turns, mut before) = (Vec::new(), None);
    for Record { seq, time, event, .. } in records {
        if let Event::RunStarted(_) = event {
            before = Some(seq - 1);
        } else if let Event::InputReceived(input) = event {
            turns.extend(before.take().map(|before| (before, *time, input.text.clone())));
        }
    }
    turns
}

async fn at_rest(conversation: &Conversation, verb: &str) -> Result<SessionId, Error> {
    let state = conversation.state();
    if state.busy {
        return Err(Error::new(
            ErrorKind::Busy,
            format!("can't {verb} during a run; wait for it, or press Esc"),
        ));
    }
    let known = conversation.pawl().session(&state.session).await;
    known
        .map(|session| session.id)
        .map_err(|_| Error::usage(format!("there is nothing to {verb} yet; send a message")))
}

fn ago(time: Timestamp) -> String {
    match Timestamp::now().duration_since(time).as_mins() {
        ..1 => "just now".into(),
        minutes @ 1..60 => format!("{minutes} min ago"),
        minutes @ 60..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}
