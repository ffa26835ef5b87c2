//! The person at the terminal: messages on standard error, questions, and the download bar.

use std::{
    io::{self, IsTerminal, Write},
    sync::{LazyLock, Mutex, PoisonError},
};

use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};
use pawl_agent::{
    BoxFuture, Error, ErrorKind, Host,
    internal::{
        approval::{Answer, Approval},
        text::visible,
    },
};

use crate::{question, typing::Keyboard};

/// Whether standard error is a terminal. Each event of a run asks.
pub fn is_watched() -> bool {
    static IS_WATCHED: LazyLock<bool> = LazyLock::new(|| io::stderr().is_terminal());
    *IS_WATCHED
}

/// Prints a line on standard error.
pub fn say(text: &str) {
    write(&format!("{}\n", visible(text)));
}

/// Likewise, but faint where a terminal shows it.
pub fn aside(text: &str) {
    let plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    if is_watched() && !plain { write(&format!("\x1b[2m{}\x1b[0m\n", visible(text))) } else { say(text) }
}

pub fn write(text: &str) {
    // There is nowhere left to report a failure of standard error.
    io::stderr().write_all(text.as_bytes()).ok();
}

/// Asks on the terminal and returns the answer in lower case; `None` where there is no terminal.
/// The end of input reads as "no".
pub fn ask(question: &str) -> Option<String> {
    Some(Keyboard::open()?.line(question).map_or("no".into(), |answer| answer.to_lowercase()))
}

/// Goes on only after `--yes` or a yes on the terminal.
pub fn confirm(question: &str, yes: bool) -> Result<(), Error> {
    match (!yes).then(|| ask(&format!("{question} [y/N]"))) {
        None => Ok(()),
        Some(Some(answer)) if answer == "y" || answer == "yes" => Ok(()),
        Some(Some(_)) => Err(Error::new(ErrorKind::Refusal, "not confirmed; nothing changed")),
        Some(None) => Err(Error::usage("there is no terminal to confirm on, so nothing changed; add --yes")),
    }
}

#[derive(Default)]
pub struct Terminal {
    download: Mutex<Option<ProgressBar>>,
}

impl Host for Terminal {
    fn notice(&self, text: &str) {
        if let Some(bar) = self.download.lock().unwrap_or_else(PoisonError::into_inner).take() {
            bar.finish_and_clear();
        }
        say(&format!("pawl: {text}"));
    }

    fn can_ask(&self) -> bool {
        question::keyboard().is_some()
    }

    fn ask<'a>(&'a self, approval: &'a Approval) -> BoxFuture<'a, Option<Answer>> {
        Box::pin(question::ask(approval))
    }

    fn allow_download<'a>(&'a self, model: &'a str, bytes: u64) -> BoxFuture<'a, bool> {
        self.notice(&format!(
            "{model} runs on this machine and needs a download of {}, once.",
            DecimalBytes(bytes)
        ));
        Box::pin(async {
            ask("Download it? [Y/n]").is_none_or(|answer| matches!(answer.as_str(), "" | "y" | "yes"))
        })
    }

    fn download_progress(&self, done: u64, total: u64) {
        let mut download = self.download.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = download.get_or_insert_with(|| {
            let style =
                ProgressStyle::with_template("{wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left");
            ProgressBar::new(total)
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
                .with_position(done)
        });
        // Without a terminal there is no bar, so a log gets a line for each quarter.
        let quarter = |bytes: u64| bytes * 4 / total.max(1);
        if bar.is_hidden() && quarter(done) > quarter(bar.position()) {
            say(&format!("pawl: downloaded {} of {}", DecimalBytes(done), DecimalBytes(total)));
        }
        bar.set_position(done);
        if done >= total {
            bar.finish_and_clear();
            *download = None;
        }
    }
}
