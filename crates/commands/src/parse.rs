//! Reads the command line.

use clap::{Args, Command, CommandFactory, FromArgMatches};

use crate::{
    args::{self, Cli, RunArgs},
    examples::with_examples,
};

pub fn parser() -> Command {
    with_examples(Cli::command()).mut_subcommands(with_examples)
}

/// Exits after a usage error or the help.
pub fn parse() -> args::Command {
    plain_run().unwrap_or_else(|| {
        let cli = Cli::from_arg_matches_mut(&mut parser().get_matches()).unwrap_or_else(|error| error.exit());
        cli.command.unwrap_or(args::Command::Converse(cli.conversation))
    })
}

/// Building the list of all commands would take a twentieth of a short run. Help and errors are left to it.
fn plain_run() -> Option<args::Command> {
    std::env::args_os().nth(1).filter(|word| word == "run")?;
    let parser = RunArgs::augment_args(Command::new("run"));
    let mut matches = parser.try_get_matches_from(std::env::args_os().skip(1)).ok()?;
    RunArgs::from_arg_matches_mut(&mut matches).ok().map(args::Command::Run)
}
