//! `pawl sessions`.

use pawl_agent::{Error, Pawl, SessionId, describe, internal::text};

use crate::{
    args::{ExportFormat, Format, ListFormat, SessionsCommand},
    input, lists, markdown, output, terminal,
};

pub async fn dispatch(pawl: &Pawl, command: SessionsCommand) -> Result<(), Error> {
    match command {
        SessionsCommand::List { limit, format } => list(pawl, limit, format).await,
        SessionsCommand::Search(search) => {
            let (library, scope) = (pawl.library().await?, pawl.scope(None, true)?);
            let found =
                library.search_sessions(Some(&scope.principal), &search.query(), search.limit()).await?;
            lists::print(&found, search.format, ["SESSION", "SEQ", "FROM", "TEXT"], |said| {
                [
                    said.session.to_string(),
                    said.seq.to_string(),
                    said.from.clone(),
                    text::one_line(&said.text, 200),
                ]
            })
        }
        SessionsCommand::Show { id, format } => show(pawl, &id, format).await,
        SessionsCommand::Fork { id, at, new } => {
            let at = pawl.fork(&id, at, &new).await?;
            output::line(&format!("session {new} holds events 1 to {at} of {id}"))
        }
        SessionsCommand::Rewind(args) => crate::rewind::run(pawl, args).await,
        SessionsCommand::Compact { id, settings } => {
            match crate::open(settings.flags()).await?.compact(&id).await? {
                (before, after) if after == before => {
                    output::line(&format!("session {id} is too short to compact"))
                }
                (before, after) => {
                    output::line(&format!("compacted {id} from about {before} to {after} tokens"))
                }
            }
        }
        SessionsCommand::Untaint { id } => {
            let state = if pawl.clear_taint(&id).await? { "is no longer" } else { "was not" };
            output::line(&format!("session {id} {state} tainted"))
        }
        SessionsCommand::Export { id, output: ExportFormat::Jsonl } => {
            pawl.export(&id, |line| output::json(&line)).await
        }
        SessionsCommand::Export { id, output: ExportFormat::Markdown } => {
            output::line(&markdown::document(&pawl.events(&id).await?))
        }
        SessionsCommand::Import { file, new } => {
            let export =
                input::read(&file, 2 << 30, "is over 2 GiB; move such a session with `pawl backup`")?;
            let id = pawl.import(&text::decode(&export), new).await?;
            output::line(&format!("imported {id}"))
        }
        SessionsCommand::Delete { id, yes } => {
            let session = pawl.session(&id).await?;
            terminal::confirm(&format!("Delete session {id} ({:?}) for good?", session.title), yes)?;
            pawl.delete_session(&id).await?;
            output::line(&format!("deleted {id}"))
        }
    }
}

async fn list(pawl: &Pawl, limit: Option<usize>, format: Format) -> Result<(), Error> {
    let zone = jiff::tz::TimeZone::system();
    lists::print(
        &pawl.sessions(limit).await?,
        format,
        ["SESSION", "UPDATED", "STATUS", "AGENT", "TASK"],
        |session| {
            [
                session.id.to_string(),
                zone.to_datetime(session.updated).strftime("%Y-%m-%d %H:%M").to_string(),
                if session.interrupted { "interrupted" } else { session.status.as_str() }.into(),
                session.agent.clone(),
                if session.title.is_empty() { "(tool calls)".into() } else { session.title.clone() },
            ]
        },
    )
}

async fn show(pawl: &Pawl, id: &SessionId, format: Format) -> Result<(), Error> {
    let records = pawl.events(id).await?;
    match format.output {
        ListFormat::Text => {
            records.iter().filter_map(describe::entry).try_for_each(|entry| output::line(&entry))
        }
        ListFormat::Json => output::json(&records),
    }
}
