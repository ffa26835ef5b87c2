//! The `pawl` command. Results go to standard output, and everything else to standard error.

mod acp;
mod approvals;
mod args;
mod channels;
mod converse;
mod costs;
mod cron;
mod doctor;
mod events;
mod examples;
mod flow;
mod import;
mod init;
mod input;
mod keys;
mod knowledge;
mod lines;
mod lists;
mod login;
mod manual;
mod markdown;
mod mcp;
mod mcp_serve;
mod memory;
mod output;
mod parse;
mod policy;
mod progress;
mod prompt;
mod question;
mod replay;
mod rewind;
mod run;
mod serve;
mod service;
mod sessions;
mod skills;
mod stdio;
mod terminal;
mod tree;
mod typing;
mod upkeep;
mod worker;

use std::{
    process::ExitCode,
    sync::{Arc, LazyLock},
};

use pawl_agent::{
    Builder, Error, ErrorKind, Pawl,
    internal::{Flag, Taps},
};
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};

use crate::args::{Command, ToolsCommand};

static TAPS: LazyLock<Arc<Taps>> = LazyLock::new(Arc::default);

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    pawl_agent::supervise_if_asked();
    let command = parse::parse();
    let mut runtime = match command {
        Command::Serve(_) | Command::Worker(_) => serve::runtime(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let done = match runtime.enable_all().build() {
        Ok(runtime) => {
            let done = runtime.block_on(Box::pin(dispatch(command)));
            runtime.block_on(TAPS.flush());
            // A cancelled search or a local model may still be winding down on another thread.
            runtime.shutdown_background();
            done
        }
        Err(error) => Err(Error::new(ErrorKind::Server, format!("can't start: {error}"))),
    };
    done.unwrap_or_else(|error| {
        terminal::say(&format!("error: {error}"));
        exit_code(error.kind())
    })
}

async fn dispatch(command: Command) -> Result<ExitCode, Error> {
    // Caught, a file size limit is a failed write like any other. The handler outlasts the stream.
    signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).ok();
    match command {
        Command::Converse(args) => converse::in_terminal(args).await?,
        Command::Run(args) => return run::task(args).await,
        Command::Flow(command) => return flow::dispatch(command).await,
        Command::Resume(args) => return run::resume(args).await,
        Command::Attach(args) => return run::attach(args).await,
        Command::Serve(args) => serve::run(args).await?,
        Command::Worker(args) => worker::run(args).await?,
        Command::Keys(command) => keys::dispatch(&open_anyway().await?, command).await?,
        Command::Cron(command) => return cron::dispatch(command).await,
        Command::Channels(command) => channels::dispatch(command).await?,
        Command::Service(command) => service::dispatch(command).await?,
        Command::Stdio(args) => return stdio::serve(args).await,
        Command::Acp(args) => acp::serve(args).await?,
        Command::Doctor { settings, format } => return doctor::run(settings, format).await,
        Command::Init(args) => init::run(&open(vec![]).await?, args).await?,
        Command::Import(args) => import::run(&open(vec![]).await?, args).await?,
        Command::Completions { shell } => manual::completions(shell)?,
        Command::Man => manual::page()?,
        Command::Stop(args) => run::stop(&open_anyway().await?, args).await?,
        Command::Approvals(format) => approvals::list(&open_anyway().await?, format).await?,
        Command::Approve(args) => approvals::approve(args).await?,
        Command::Deny(args) => approvals::deny(args).await?,
        Command::Trust(args) => policy::trust(&open_anyway().await?, args).await?,
        Command::Policy(command) => policy::dispatch(command).await?,
        Command::Audit(args) => policy::audit(&open_anyway().await?, args).await?,
        Command::Costs(args) => costs::list(&open_anyway().await?, args).await?,
        Command::Replay(args) => replay::run(&open_anyway().await?, args).await?,
        Command::Verify(args) => upkeep::verify(&open_anyway().await?, args).await?,
        Command::Backup { folder } => upkeep::backup(&open_anyway().await?, &folder).await?,
        Command::Store(command) => upkeep::store(&open_anyway().await?, command).await?,
        Command::Tools(ToolsCommand::Call(args)) => return run::tool(args).await,
        Command::Tools(ToolsCommand::List { agent, all, format }) => {
            lists::tools(&open(vec![]).await?, (!all).then_some(&agent), format).await?
        }
        Command::Mcp(command) => mcp::dispatch(command).await?,
        Command::Login { account } => login::log_in(&open(vec![]).await?, account).await?,
        Command::Logout { account } => login::log_out(&open(vec![]).await?, account).await?,
        Command::Skills(command) => skills::dispatch(command).await?,
        Command::Sessions(command) => sessions::dispatch(&open_anyway().await?, command).await?,
        Command::Memory(command) => memory::dispatch(&open(vec![]).await?, command).await?,
        Command::Knowledge(command) => knowledge::dispatch(&open(vec![]).await?, command).await?,
        Command::Models { filter, settings, format } => {
            lists::models(&open(settings.flags()).await?, &filter, format).await?
        }
        Command::Agents(format) => lists::agents(&open(vec![]).await?, format)?,
        Command::Config { settings, format } => lists::settings(&open(settings.flags()).await?, format)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn builder() -> Builder {
    Pawl::builder().device("cli").taps(TAPS.clone()).host(Arc::new(terminal::Terminal::default()))
}

async fn open(flags: Vec<Flag>) -> Result<Pawl, Error> {
    builder().flags(flags).build().await
}

/// For commands that need only the journal, and must work in a shell that lacks a variable of the settings.
async fn open_anyway() -> Result<Pawl, Error> {
    builder().despite_broken_settings().build().await
}

fn exit_code(kind: ErrorKind) -> ExitCode {
    ExitCode::from(match kind {
        ErrorKind::Settings | ErrorKind::NotFound => 2,
        ErrorKind::Waiting => 3,
        ErrorKind::Limit => 4,
        ErrorKind::Cancelled => 130,
        _ => 1,
    })
}
