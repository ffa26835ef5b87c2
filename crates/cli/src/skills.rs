//! `pawl skills`.

#[derive(clap::Subcommand)]
pub enum SkillsCommand {}

pub async fn dispatch(command: SkillsCommand) -> Result<(), pawl_agent::Error> {
    match command {}
}
