//! `pawl mcp`.

use clap::Subcommand;
use pawl_agent::Error;

#[derive(Subcommand)]
pub enum McpCommand {
    /// Offer pawl's agents and tools to another client, on standard input and output
    Serve(crate::mcp_serve::ServeArgs),
}

pub async fn dispatch(command: McpCommand) -> Result<(), Error> {
    match command {
        McpCommand::Serve(args) => crate::mcp_serve::run(args).await,
    }
}
