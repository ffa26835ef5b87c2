//! `pawl verify`, `pawl backup` and `pawl store`.

use std::{
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
};

use clap::{Subcommand, ValueEnum};
use pawl_agent::{
    Error, ErrorKind, Pawl,
    internal::{Copied, StoreKind, Verdict},
};

use crate::{
    args::{ListFormat, VerifyArgs},
    output, terminal,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum StoreCommand {
    /// Copy the journal between this home's pawl.db and the database that `url` under [store] names
    Copy {
        #[arg(long)]
        to: Target,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Target {
    #[value(alias = "postgresql")]
    Postgres,
    Sqlite,
}

pub async fn verify(pawl: &Pawl, VerifyArgs { session, rebuild, format }: VerifyArgs) -> Result<(), Error> {
    if rebuild {
        pawl.rebuild().await?;
    }
    show(&pawl.verify(session.as_ref()).await?, format.output)
}

fn show(verdict: &Verdict, format: ListFormat) -> Result<(), Error> {
    match format {
        ListFormat::Json => output::json(verdict)?,
        ListFormat::Text if verdict.damage.is_empty() => output::line(&format!(
            "intact: sessions {}, events {}, blobs {}",
            verdict.sessions, verdict.events, verdict.blobs
        ))?,
        ListFormat::Text => {
            for damage in &verdict.damage {
                output::line(&match damage.session.as_ref().zip(damage.seq) {
                    Some((session, seq)) => format!("session {session}: event {seq} {}", damage.problem),
                    None => format!("pawl.db: {}", damage.problem),
                })?;
            }
        }
    }
    if verdict.damage.is_empty() {
        return Ok(());
    }
    let mend =
        "restore a backup, or keep the events before a fault with `pawl sessions fork ID --at SEQ --as NEW`";
    Err(Error::new(ErrorKind::Store, format!("the journal is damaged; {mend}")))
}

pub async fn backup(pawl: &Pawl, to: &Path) -> Result<(), Error> {
    pawl.backup(to).await?;
    output::line(&format!("backed up to {0}; to use it, set PAWL_HOME={0}", to.display()))
}

pub async fn store(pawl: &Pawl, StoreCommand::Copy { to }: StoreCommand) -> Result<(), Error> {
    let (kind, next) = match to {
        Target::Postgres => (
            StoreKind::Postgres,
            "While `url` under [store] is set, pawl uses the database; pawl.db is left as it was.",
        ),
        Target::Sqlite => {
            (StoreKind::Sqlite, "To use pawl.db, remove [store] and [cluster] from the settings.")
        }
    };
    // A line at each tenth suits a log as well as a terminal.
    let told = AtomicU64::new(0);
    let progress = |Copied { blobs, events }| {
        let tenths = 10 * (blobs.0 + events.0) / (blobs.1 + events.1).max(1);
        if told.fetch_max(tenths, Ordering::Relaxed) < tenths {
            terminal::say(&format!(
                "copied {} of {} blobs, {} of {} events",
                blobs.0, blobs.1, events.0, events.1
            ));
        }
    };
    show(&pawl.copy_store(kind, &progress).await?, ListFormat::Text)?;
    output::line(next)
}
