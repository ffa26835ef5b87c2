//! Command lines. They are only analysed.

use std::path::Path;

use pawl_bash::{Command, Limit};
use pawl_core::policy::Doubt;

use crate::Dice;

/// In quotes these name a program, whose text then reads as syntax.
const KEYWORDS: &str =
    "case coproc do done elif else esac fi for function if let select then time until while [[";

fn analyse(line: &str) -> Result<Vec<Command>, Limit> {
    pawl_bash::analyse(line, Path::new("/home/me/app"), Some(Path::new("/home/me")))
}

fn is_dangerous(commands: &[Command]) -> bool {
    commands.iter().any(|command| matches!(command.subject.doubt, Some(Doubt::Danger(_))))
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

pub fn check(bytes: &[u8]) {
    let line = String::from_utf8_lossy(bytes);
    let Ok(commands) = analyse(&line) else { return };
    let texts =
        commands.iter().flat_map(|command| command.subject.aliases.iter().chain([&command.subject.text]));
    assert!(texts.map(String::len).sum::<usize>() < 32 * pawl_bash::MAX_BYTES);

    // A rule that allows this text must mean this command. No rule lets a line with a syntax error through.
    let is_sound = commands.iter().all(|command| command.subject.doubt != Some(Doubt::Opaque));
    for command in commands.iter().filter(|command| is_sound && command.plain).take(4) {
        let is_keyword = KEYWORDS.split(' ').any(|keyword| command.words[0] == keyword);
        let Some(again) = analyse(&command.subject.text).ok().filter(|_| !is_keyword) else { continue };
        let same = again.iter().find(|other| other.subject.text == command.subject.text);
        assert_eq!(same.map(|other| &other.words), Some(&command.words), "{:?}", command.subject.text);
    }

    let hiding = match Dice::of(bytes).below(3) {
        _ if !is_dangerous(&commands) => format!("mkfs x\n{line}"),
        0 => format!("eval -- {}", quoted(&line)),
        1 => format!("true\n{line}"),
        _ => format!("true && (command eval -- {})", quoted(&line)),
    };
    assert!(
        analyse(&hiding).ok().is_none_or(|commands| is_dangerous(&commands)),
        "{hiding:?} hides a danger"
    );
}
