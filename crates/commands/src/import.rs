//! `pawl import`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use pawl_agent::{
    Error, Pawl,
    internal::import::{Plan, Source, Verdict},
};
use serde_json::json;

use crate::{
    args::{Format, ListFormat},
    output, terminal,
};

#[derive(Args)]
pub struct ImportArgs {
    /// The program to take from; its files stay as they are
    #[arg(ignore_case = true)]
    source: Program,
    /// Its folder [default: ~/.openclaw, ~/.ryvos or ~/.codex]
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// Only show the plan
    #[arg(long)]
    dry_run: bool,
    /// Don't ask
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Program {
    Openclaw,
    Ryvos,
    Codex,
}

pub async fn run(
    pawl: &Pawl,
    ImportArgs { source, from, dry_run, yes, format }: ImportArgs,
) -> Result<(), Error> {
    let source = match source {
        Program::Openclaw => Source::OpenClaw,
        Program::Ryvos => Source::Ryvos,
        Program::Codex => Source::Codex,
    };
    let plan = pawl.plan_import(source, from.as_deref()).await?;
    let text = format!("{source}, in {}\n{plan}", plan.from.display());
    let adds = plan.lines.iter().any(|line| line.verdict == Verdict::Add);
    let (goes_on, is_json) = (adds && !dry_run, matches!(format.output, ListFormat::Json));
    if !is_json {
        output::line(&text)?;
    } else if goes_on && !yes {
        terminal::say(&text);
    }
    let done = if goes_on { carry_out(pawl, &plan, source, yes).await } else { Ok(()) };
    if is_json {
        let (source, from) = (source.to_string().to_lowercase(), plan.from.to_string_lossy());
        output::json(
            &json!({ "source": source, "from": from, "imported": goes_on && done.is_ok(), "items": plan.lines }),
        )?;
    }
    if !adds {
        terminal::say("\nThere is nothing to add.");
    }
    done
}

async fn carry_out(pawl: &Pawl, plan: &Plan, source: Source, yes: bool) -> Result<(), Error> {
    terminal::say("");
    terminal::confirm("Import this?", yes)?;
    pawl.apply_import(plan).await?;
    terminal::say(&format!(
        "Imported. Channels and schedules run in `pawl serve`; stop them in {source}, or both will answer."
    ));
    Ok(())
}
