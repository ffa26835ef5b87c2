//! `pawl knowledge`.

use clap::Subcommand;
use indicatif::ProgressBar;
use pawl_agent::{
    Error, Pawl,
    internal::{Added, Step},
};

use crate::{
    args::{Format, ListFormat},
    lists,
    memory::{Audience, Search, View, audience},
    output, terminal,
};

/// Without a terminal, a log gets a line after this many files.
const LOG_EVERY: usize = 200;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum KnowledgeCommand {
    /// Add Markdown, text, code, HTML, PDF or CSV, or bring it up to date
    Add {
        /// A file, a folder or a URL
        #[arg(required = true, value_name = "PATH|URL")]
        sources: Vec<String>,
        #[command(flatten)]
        audience: Audience,
        #[command(flatten)]
        format: Format,
    },
    /// Find passages, the best first
    Search {
        #[command(flatten)]
        search: Search,
        #[command(flatten)]
        view: View,
    },
    /// List the documents
    List {
        #[command(flatten)]
        view: View,
        #[command(flatten)]
        format: Format,
    },
    /// Have a document, or all under a folder, no longer found
    Remove {
        #[arg(value_name = "PATH|URL")]
        source: String,
        #[command(flatten)]
        view: View,
    },
}

pub async fn dispatch(pawl: &Pawl, command: KnowledgeCommand) -> Result<(), Error> {
    match command {
        KnowledgeCommand::Add { sources, audience, format } => add(pawl, &sources, audience, format).await,
        KnowledgeCommand::Search { search, view } => {
            let scope = view.scope(pawl)?;
            let found =
                pawl.library().await?.search_knowledge(&scope, &search.query(), search.limit()).await?;
            match search.format.output {
                ListFormat::Json => output::json(&found),
                ListFormat::Text if found.is_empty() => output::line("nothing matches"),
                ListFormat::Text => found.iter().try_for_each(|excerpt| {
                    let place = excerpt.place(scope.project.as_deref());
                    output::text(&format!("{place}\n    {}\n\n", excerpt.text.replace('\n', "\n    ")))
                }),
            }
        }
        KnowledgeCommand::List { view, format } => {
            let documents = pawl.library().await?.documents(&view.scope(pawl)?).await?;
            lists::print(&documents, format, ["SOURCE", "PASSAGES", "FOR"], |document| {
                let readers = audience(&document.scope, document.taint.as_ref());
                [document.source.clone(), document.passages.to_string(), readers]
            })
        }
        KnowledgeCommand::Remove { source, view } => {
            output::line(&format!("removed {}", pawl.remove_knowledge(&view.scope(pawl)?, &source).await?))
        }
    }
}

async fn add(pawl: &Pawl, sources: &[String], audience: Audience, format: Format) -> Result<(), Error> {
    let (scope, mut sum) = (pawl.scope(audience.agent, audience.global)?, Added::default());
    for source in sources {
        let bar = ProgressBar::no_length();
        let progress = |Step { done, total }| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
            if done == total {
                bar.finish_and_clear();
            } else if bar.is_hidden() && done > 0 && done % LOG_EVERY == 0 {
                terminal::say(&format!("pawl: read {done} of {total} files"));
            }
        };
        let Added { added, updated, unchanged, removed, skipped } =
            pawl.add_knowledge(&scope, source, &progress).await?;
        skipped.iter().for_each(|why| terminal::say(&format!("pawl: skipped {why}")));
        sum.added += added;
        sum.updated += updated;
        sum.unchanged += unchanged;
        sum.removed += removed;
        sum.skipped.extend(skipped);
    }
    let Added { added, updated, unchanged, removed, skipped } = &sum;
    match format.output {
        ListFormat::Json => output::json(&sum),
        ListFormat::Text => output::line(&format!(
            "added {added}, updated {updated}, unchanged {unchanged}, removed {removed}, skipped {}",
            skipped.len()
        )),
    }
}
