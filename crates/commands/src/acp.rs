//! `pawl acp`: an agent for editors, on standard input and output.

use clap::Args;
use pawl_agent::Error;

use crate::{
    args::SettingFlags,
    builder,
    lines::{self, TooLong},
};

pub const IN_ZED: &str = r#"In Zed's settings.json:
  "agent_servers": {"pawl": {"type": "custom", "command": "pawl", "args": ["acp"]}}"#;

#[derive(Args)]
pub struct AcpArgs {
    /// An agent from the settings [default: the session's, else `default`]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    #[command(flatten)]
    settings: SettingFlags,
}

pub async fn serve(AcpArgs { agent, settings }: AcpArgs) -> Result<(), Error> {
    pawl_acp::serve(builder().device("acp").flags(settings.flags()), agent, lines::read(text)).await
}

/// A line that can't be read gives way to the reason. That is no JSON, so it comes back in a parse error.
fn text(number: u64, line: Result<&[u8], TooLong>) -> String {
    match line.map(str::from_utf8) {
        Ok(Ok(text)) => text.into(),
        Ok(Err(_)) => format!("line {number} was passed over: it is not UTF-8"),
        Err(long) => format!("line {number} was passed over: {long}; send a link to the file instead"),
    }
}
