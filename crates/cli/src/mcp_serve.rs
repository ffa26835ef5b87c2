//! `pawl mcp serve`.

#[derive(clap::Args)]
pub struct ServeArgs {}

pub async fn run(_: ServeArgs) -> Result<(), pawl_agent::Error> {
    Err(pawl_agent::Error::new(pawl_agent::ErrorKind::Settings, "not built yet"))
}
