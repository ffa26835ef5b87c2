//! Plain `pawl`, in a pseudo-terminal.

mod approvals;
mod commands;
mod editor;
mod screens;
mod survival;

use std::os::unix::fs::PermissionsExt;

use crate::{harness::TestPawl, screen::Screen};

const ASKS: &str = "[security]\napprove = 't0'";

impl TestPawl {
    /// In the session `s1`, once it takes keys.
    fn in_tui(&self, width: u16, height: u16) -> Screen {
        let screen = Screen::of(&self.command(&["--session", "s1"]), width, height);
        screen.sees("scripted");
        screen
    }

    fn with_program(self, name: &str, script: &str) -> Self {
        let file = self.user_home().join(name);
        std::fs::write(&file, format!("#!/bin/sh\n{script}")).unwrap();
        std::fs::set_permissions(file, PermissionsExt::from_mode(0o755)).unwrap();
        let path = format!("{}:/usr/bin:/bin", self.user_home().display());
        self.with_variable("PATH", &path)
    }
}

impl Screen {
    fn enters(&mut self, line: &str) {
        self.types(&format!("{line}\r"));
    }

    /// Waits for `words` with nothing under way.
    #[track_caller]
    fn rests_at(&self, words: &str) -> String {
        self.until(words, |text| text.contains(words) && !text.contains("working "))
    }

    #[track_caller]
    fn loses(&self, words: &str) {
        self.until(&format!("no more {words}"), |text| !text.contains(words));
    }
}

/// Without the banner, which names the folder, and with what differs between runs and machines masked.
fn snapshot(text: &str) -> String {
    let body = text.split_once(" yours.\n").map_or(text, |(_, body)| body);
    let masked = |line: &str| match line.split_once(" context") {
        _ if line.contains(" working ") => "* working".into(),
        Some((before, after)) => format!("{} N context{after}", before.rsplit_once(' ').unwrap().0),
        None => line.to_owned(),
    };
    body.lines().map(|line| masked(line) + "\n").collect()
}
