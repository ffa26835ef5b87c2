//! `pawl mcp serve`.

use std::sync::Arc;

use pawl_agent::{Error, Host};

use crate::{args::SettingFlags, terminal};

#[derive(clap::Args)]
pub struct ServeArgs {
    /// Offer only this agent and its tools [default: all agents, and the tools of `default`]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    #[command(flatten)]
    settings: SettingFlags,
}

/// The terminal, if there is one, is the client's, so nobody is asked on it.
struct Unattended;

impl Host for Unattended {
    fn notice(&self, text: &str) {
        terminal::say(&format!("pawl: {text}"));
    }
}

pub async fn run(ServeArgs { agent, settings }: ServeArgs) -> Result<(), Error> {
    let pawl = crate::builder().device("mcp").host(Arc::new(Unattended)).flags(settings.flags());
    pawl.build().await?.serve_mcp(agent).await
}
