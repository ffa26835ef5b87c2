//! `pawl completions` and `pawl man`, both made from the parser.

use std::io;

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use pawl_agent::{Error, ErrorKind};

use crate::{output, parse::parser};

const ENDING: &str = "\
.SH FILES
.TP
.B ~/.pawl/config.toml
The settings. PAWL_HOME names another folder for them and for the journal.
.TP
.B pawl.toml
A project's settings, which count in full after \\fBpawl trust\\fR.
";

pub fn completions(shell: Shell) -> Result<(), Error> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut parser(), "pawl", &mut script);
    output::text(&String::from_utf8_lossy(&script))
}

/// One page holds every command, so that there is one file to install and to search.
pub fn page() -> Result<(), Error> {
    let mut pawl = parser().disable_help_subcommand(true);
    pawl.build();
    let (man, mut page) = (Man::new(pawl.clone()), Vec::new());
    let written = [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_options_section,
    ]
    .iter()
    .try_for_each(|render| render(&man, &mut page))
    .and_then(|()| {
        page.extend(format!("{}.SH COMMANDS\n", verbatim(&pawl)).bytes());
        pawl.get_subcommands().try_for_each(|command| describe(command, &mut page))
    });
    written.map_err(|error| Error::new(ErrorKind::Server, format!("can't make the page: {error}")))?;
    // Hyphenated or justified, a command line can't be copied.
    let page =
        String::from_utf8_lossy(&page).replacen(".SH NAME", ".nr HY 0\n.ds AD l\n.nh\n.ad l\n.SH NAME", 1);
    output::text(&format!("{page}{ENDING}"))
}

fn describe(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    let man = Man::new(command.clone());
    page.extend(format!(".SS {}\n", command.get_bin_name().unwrap_or_default()).bytes());
    for render in [Man::render_description_section, Man::render_synopsis_section, Man::render_options_section]
    {
        let mut part = Vec::new();
        render(&man, &mut part)?;
        // Up to its heading, a part is made for a page of its own.
        for line in String::from_utf8_lossy(&part).lines().skip_while(|line| !line.starts_with(".SH")).skip(1)
        {
            page.extend(format!("{line}\n").bytes());
        }
        page.extend(b".PP\n");
    }
    page.extend(verbatim(command).bytes());
    command.get_subcommands().try_for_each(|command| describe(command, page))
}

/// The end of a command's help, with its lines and quotes as they are.
fn verbatim(command: &Command) -> String {
    let Some(text) = command.get_after_help() else { return String::new() };
    let text = text
        .to_string()
        .replace('\\', "\\e")
        .replace('-', "\\-")
        .replace('\'', "\\(aq")
        .replace('~', "\\(ti");
    format!(".PP\n{}", text.lines().map(|line| format!("\\&{line}\n.br\n")).collect::<String>())
}
