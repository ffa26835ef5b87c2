//! Opening a conversation from the command line, and plain `pawl`, which shows it in the terminal.

use std::io::{IsTerminal, stdin, stdout};

use clap::Args;
use pawl_agent::{
    Error, SessionId,
    internal::{Conversation, Happenings, Mode},
};

use crate::{
    args::{RemoteFlag, SettingFlags},
    builder,
};

#[derive(Args)]
pub struct ConverseArgs {
    /// Create this session or continue it
    #[arg(long, value_name = "ID")]
    session: Option<SessionId>,
    /// Continue the latest session of this folder
    #[arg(long = "continue", short = 'c', conflicts_with = "session")]
    latest: bool,
    /// An agent from the settings [default: the session's, else `default`]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Start in plan mode
    #[arg(long)]
    plan: bool,
    #[command(flatten)]
    settings: SettingFlags,
    #[command(flatten)]
    remote: RemoteFlag,
}

impl ConverseArgs {
    pub async fn open(self, device: &str) -> Result<(Conversation, Happenings), Error> {
        let Self { session, latest, agent, plan, settings, remote: RemoteFlag { remote } } = self;
        let (conversation, happenings) = builder()
            .device(device)
            .flags(settings.flags_for(remote.as_ref())?)
            .remote(remote)
            .converse(session)
            .await?;
        if latest {
            conversation.open(Some(conversation.pawl().latest_session(agent.as_deref()).await?)).await?;
        }
        if let Some(agent) = agent {
            conversation.set_agent(&agent).await?;
        }
        if plan {
            conversation.set_mode(Mode::Plan);
        }
        Ok((conversation, happenings))
    }
}

pub async fn in_terminal(args: ConverseArgs) -> Result<(), Error> {
    if !stdin().is_terminal()
        || !stdout().is_terminal()
        || std::env::var_os("TERM").is_some_and(|name| name == "dumb")
    {
        return Err(Error::usage(
            "plain `pawl` needs a terminal; use `pawl run \"TASK\"` in scripts, and `pawl --help` for the rest",
        ));
    }
    let (conversation, happenings) = args.open("terminal").await?;
    pawl_tui::run(conversation, happenings).await
}
