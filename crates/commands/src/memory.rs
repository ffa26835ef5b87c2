//! `pawl memory`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use jiff::{civil::Date, tz::TimeZone};
use pawl_agent::{
    Error, Pawl,
    internal::{
        Draft,
        memory::{Note, Scope},
        text::{decode, one_line},
    },
};

use crate::{
    args::{Format, ListFormat},
    input, lists, output, terminal,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum MemoryCommand {
    /// Remember something, and print its id
    Add {
        #[arg(required = true)]
        text: Vec<String>,
        /// The memory that this corrects
        #[arg(long, value_name = "ID")]
        replaces: Option<String>,
        /// Add it to today's notes
        #[arg(long)]
        daily: bool,
        #[command(flatten)]
        audience: Audience,
    },
    /// Find memories, the best first
    Search {
        #[command(flatten)]
        search: Search,
        #[command(flatten)]
        view: View,
    },
    /// List memories, the oldest first
    List {
        /// Only the notes of this day
        #[arg(long, value_name = "YYYY-MM-DD")]
        day: Option<Date>,
        #[command(flatten)]
        view: View,
        #[command(flatten)]
        format: Format,
    },
    /// Have memories no longer recalled or found; the journal keeps their text
    Forget {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Print memories as Markdown that you can edit and import
    Export(View),
    /// Store each item of a Markdown list; an edited one corrects its original
    Import {
        /// `-` for standard input
        file: PathBuf,
        #[command(flatten)]
        audience: Audience,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(Args)]
pub struct Audience {
    /// Only for this agent [default: all]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// For every project, not just this folder
    #[arg(long)]
    pub global: bool,
}

#[derive(Args)]
pub struct View {
    /// Only what this agent sees
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Of every project, not just this folder
    #[arg(long)]
    all: bool,
}

#[derive(Args)]
#[group(skip)]
pub struct Search {
    /// Plain words; nothing is an operator
    #[arg(required = true)]
    query: Vec<String>,
    /// At most this many
    #[arg(long, value_name = "N", default_value = "10", value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: u16,
    #[command(flatten)]
    pub format: Format,
}

impl View {
    pub fn scope(self, pawl: &Pawl) -> Result<Scope, Error> {
        pawl.scope(self.agent, self.all)
    }
}

impl Search {
    pub fn query(&self) -> String {
        self.query.join(" ")
    }

    pub fn limit(&self) -> usize {
        self.limit.into()
    }
}

pub async fn dispatch(pawl: &Pawl, command: MemoryCommand) -> Result<(), Error> {
    let library = pawl.library().await?;
    match command {
        MemoryCommand::Add { text, replaces, daily, audience: Audience { agent, global } } => {
            let draft = Draft { text: text.join(" "), daily, replaces, global };
            output::line(&library.remember(&pawl.scope(agent, global)?, draft).await?)
        }
        MemoryCommand::Search { search, view } => {
            let found = library.search_memories(&view.scope(pawl)?, &search.query(), search.limit()).await?;
            print(&found, search.format)
        }
        MemoryCommand::List { day, view, format } => {
            let mut notes = library.memories(&view.scope(pawl)?).await?;
            notes.retain(|note| day.is_none() || note.day == day);
            print(&notes, format)
        }
        MemoryCommand::Forget { ids } => {
            library.forget(&pawl.scope(None, true)?, &ids, "user").await?;
            output::line(&format!("forgot {}", ids.join(", ")))
        }
        MemoryCommand::Export(view) => output::text(&library.export(&view.scope(pawl)?).await?),
        MemoryCommand::Import { file, audience: Audience { agent, global }, format } => {
            let scope = pawl.scope(agent, global)?;
            let list = input::read(&file, 64 << 20, "is over 64 MiB; split it")?;
            let done = library.import(&scope, &decode(&list)).await?;
            for line in &done.outdated {
                terminal::say(&format!(
                    "pawl: left out line {line}, as that memory was forgotten or corrected after the export; \
                     remove its comment to add it anew"
                ));
            }
            match format.output {
                ListFormat::Json => output::json(&done),
                ListFormat::Text => output::line(&format!(
                    "added {}, corrected {}, unchanged {}",
                    done.added, done.corrected, done.unchanged
                )),
            }
        }
    }
}

/// Whom an item is for, and whether it taints.
pub fn audience(scope: &Scope, taint: Option<&String>) -> String {
    let folder =
        scope.project.as_ref().map(|path| path.file_name().unwrap_or(path.as_os_str()).to_string_lossy());
    let agent = scope.agent.as_ref().map(|agent| format!(", {agent}")).unwrap_or_default();
    format!(
        "{}{agent}{}",
        folder.unwrap_or("(global)".into()),
        if taint.is_some() { ", tainted" } else { "" }
    )
}

fn print(notes: &[Note], format: Format) -> Result<(), Error> {
    let zone = TimeZone::system();
    lists::print(notes, format, ["ID", "WRITTEN", "FOR", "TEXT"], |note| {
        let written = zone.to_datetime(note.written).date().to_string();
        [note.id.clone(), written, audience(&note.scope, note.taint.as_ref()), one_line(&note.text, 200)]
    })
}
