//! Shows a run's steps and children on standard error: a tree that is redrawn in a terminal, and lines in a log.

use std::io::{self, IsTerminal};

use pawl_agent::internal::{
    Tree,
    event::{Event, Record},
    text::visible,
};
use rustix::termios::tcgetwinsize;

use crate::terminal;

#[derive(Default)]
pub struct Branches {
    tree: Tree,
    /// How many rows of the screen the tree has now.
    rows: usize,
}

impl Branches {
    /// Takes the tree off the screen, so that something else can be printed.
    pub fn erase(&mut self) {
        if let rows @ 1.. = std::mem::take(&mut self.rows) {
            terminal::write(&format!("\x1b[{rows}A\x1b[J"));
        }
    }

    /// A tree is printed for good once nothing in it is under way, or the run waits.
    pub fn show(&mut self, record: &Record) {
        let (begun, is_live) = (self.tree.apply(record), io::stderr().is_terminal());
        begun.iter().filter(|_| !is_live).for_each(|line| terminal::say(line));
        let waits = matches!(record.event, Event::ApprovalRequested(_)) && record.session.parent().is_none();
        self.erase();
        if !self.tree.is_at_work() {
            std::mem::take(&mut self.tree).lines().iter().for_each(|line| terminal::aside(line));
        } else if is_live && waits {
            self.tree.lines().iter().for_each(|line| terminal::aside(line));
        } else if is_live && !matches!(record.event, Event::ApprovalDecided(_)) {
            self.draw();
        }
    }

    fn draw(&mut self) {
        let height =
            tcgetwinsize(io::stderr()).ok().map(|size| usize::from(size.ws_row)).filter(|rows| *rows > 0);
        let lines = self.tree.lines();
        let shown = &lines[lines.len().saturating_sub(height.unwrap_or(24).saturating_sub(2))..];
        self.rows = shown.len();
        let text: String = shown.iter().map(|line| format!("{}\n", visible(line))).collect();
        // Lines that wrapped could not be counted.
        terminal::write(&format!("\x1b[?7l{text}\x1b[?7h"));
    }
}
