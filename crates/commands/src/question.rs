//! Puts a run's approval to the person at the terminal.
//!
//! Invariant: only what is typed after the question counts, and the end of input means no.

use std::{
    fs::File,
    io::{self, ErrorKind, IsTerminal, Read},
    time::Duration,
};

use pawl_agent::internal::{
    approval::{About, Answer, Approval},
    policy::Rule,
    text::{exact, one_line},
};
use rustix::{
    fs::{Mode, OFlags},
    process::getpgrp,
    termios::{QueueSelector, tcflush, tcgetpgrp},
};

use crate::terminal;

/// A terminal can't be waited on in the same way on every system, and a blocked thread would steal the next answer.
const BETWEEN_LOOKS: Duration = Duration::from_millis(25);

/// The terminal, if someone can see a question on it and this process may read from it.
pub fn keyboard() -> Option<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let tty =
        crate::terminal::is_watched().then(|| rustix::fs::open("/dev/tty", flags, Mode::empty()).ok())??;
    (tcgetpgrp(&tty).ok()? == getpgrp()).then(|| tty.into())
}

pub async fn ask(approval: &Approval) -> Option<Answer> {
    let mut keyboard = keyboard()?;
    tcflush(&keyboard, QueueSelector::IFlush).ok()?;
    terminal::write(&words(approval));
    // Ends the question's line also when it is abandoned.
    let mut line = OpenLine(Vec::new());
    while !line.0.ends_with(b"\n") {
        let mut piece = [0; 1024];
        match keyboard.read(&mut piece) {
            Ok(got @ 1..) => line.0.extend_from_slice(&piece[..got]),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                tokio::time::sleep(BETWEEN_LOOKS).await;
            }
            Ok(0) | Err(_) => return Some(Answer::typed("", approval)),
        }
    }
    Some(Answer::typed(&String::from_utf8_lossy(&line.0), approval))
}

fn words(Approval { prompt, about, grants, .. }: &Approval) -> String {
    let (heading, body) = prompt.split_once('\n').unwrap_or((prompt, ""));
    // The plan itself has just been streamed.
    let body = if *about == About::Plan && io::stdout().is_terminal() { "" } else { body };
    // The margin keeps a command from posing as pawl's own words.
    let body: String = body.split_terminator('\n').map(|line| format!("  │ {}\n", exact(line))).collect();
    let choices = match about {
        About::Question { .. } => "Your answer:".into(),
        About::Plan => "[y]es, [N]o, or what to change:".into(),
        About::Call { .. } | About::Host { .. } | About::Timer { .. } if grants.is_empty() => {
            "Allow it? [y]es, [N]o, or why not:".into()
        }
        About::Call { .. } | About::Host { .. } | About::Timer { .. } => {
            let rules = exact(&grants.iter().map(Rule::to_string).collect::<Vec<_>>().join(", "));
            format!(
                "A lasting answer allows: {}\nAllow it? [y]es once, for this [s]ession, [a]lways in this project, [N]o, or why not:",
                one_line(&rules, 400)
            )
        }
    };
    format!("\n{}\n{body}{choices} ", exact(heading))
}

struct OpenLine(Vec<u8>);

impl Drop for OpenLine {
    fn drop(&mut self) {
        if !self.0.ends_with(b"\n") {
            terminal::write("\n");
        }
    }
}
