//! `pawl flow`.

use std::{path::PathBuf, process::ExitCode};

use clap::Subcommand;
use pawl_agent::{Error, ErrorKind, Task, Workflow, internal::text::one_line};

use crate::{
    args::{EXIT_CODES, Format, ListFormat, RunFlags},
    exit_code, open, output, prompt, run, terminal,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum FlowCommand {
    /// Run a workflow
    #[command(after_help = EXIT_CODES)]
    Run {
        /// A file, or a name from `pawl flow list`
        file: PathBuf,
        /// What templates see as `input`. Piped input is appended to it
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        input: Option<String>,
        #[command(flatten)]
        flags: Box<RunFlags>,
    },
    /// Find a workflow's mistakes, without running any of it
    Check {
        /// A file, or a name from `pawl flow list`
        file: PathBuf,
        /// Check it for this agent's tools
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Print a workflow as a Mermaid flowchart
    Graph {
        /// A file, or a name from `pawl flow list`
        file: PathBuf,
    },
    /// List the workflows of this project, your own, and those of plugins
    List(Format),
}

pub async fn dispatch(command: FlowCommand) -> Result<ExitCode, Error> {
    match command {
        FlowCommand::Run { file, input, flags } => {
            return run::start(*flags, None, async |pawl, _| {
                let workflow = Workflow::load(pawl.workflow_file(&file).await?)?;
                Ok(Task::workflow(workflow, prompt::read(input.as_slice())?))
            })
            .await;
        }
        FlowCommand::Check { file, agent, format } => return check(file, agent, format).await,
        FlowCommand::Graph { file } => {
            output::text(&Workflow::load(open(vec![]).await?.workflow_file(&file).await?)?.mermaid()?)?
        }
        FlowCommand::List(format) => list(format).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn check(file: PathBuf, agent: Option<String>, format: Format) -> Result<ExitCode, Error> {
    let pawl = open(vec![]).await?;
    let file = pawl.workflow_file(&file).await?;
    let flaws = match Workflow::load(&file) {
        Ok(workflow) => pawl.check_workflow(&workflow, agent.as_deref()).await?,
        Err(unreadable) => unreadable.0,
    };
    match format.output {
        ListFormat::Json => output::json(&flaws)?,
        ListFormat::Text if flaws.is_empty() => output::line(&format!("{} has no mistakes", file.display()))?,
        ListFormat::Text => flaws.iter().for_each(|flaw| terminal::say(&flaw.to_string())),
    }
    Ok(if flaws.is_empty() { ExitCode::SUCCESS } else { exit_code(ErrorKind::Settings) })
}

async fn list(format: Format) -> Result<(), Error> {
    let workflows = open(vec![]).await?.workflows().await?;
    if format.output == ListFormat::Json {
        return output::json(&workflows);
    } else if workflows.is_empty() {
        terminal::say(
            "There are no workflows in .pawl/workflows, in the `workflows` folder of pawl's home, or in a plugin.",
        );
        return Ok(());
    }
    let rows =
        workflows.into_iter().map(|info| [info.name, info.origin.into(), one_line(&info.description, 100)]);
    output::table(["NAME", "ORIGIN", "DESCRIPTION"], rows)
}
