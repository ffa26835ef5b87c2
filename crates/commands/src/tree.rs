//! Shows a run's steps and children on standard error: a tree that is redrawn in a terminal, and lines in a log.

use std::io;

use pawl_agent::internal::{
    Tree,
    event::{Event, Record},
    text::visible,
};
use rustix::termios::tcgetwinsize;
use unicode_width::UnicodeWidthChar;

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
        let (begun, is_live) = (self.tree.apply(record), terminal::is_watched());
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
        let size = tcgetwinsize(io::stderr()).ok().filter(|size| size.ws_row > 0 && size.ws_col > 0);
        let (width, height) =
            size.map_or((80, 24), |size| (usize::from(size.ws_col), usize::from(size.ws_row)));
        let lines = self.tree.lines();
        let shown = &lines[lines.len().saturating_sub(height.saturating_sub(2))..];
        self.rows = shown.len();
        // A line that wrapped could not be erased.
        let fitted = |line: &String| {
            let mut used = 0;
            let fits = |c: &char| {
                used += c.width().unwrap_or(1);
                used < width
            };
            visible(line).chars().take_while(fits).chain(['\n']).collect::<String>()
        };
        terminal::write(&shown.iter().map(fitted).collect::<String>());
    }
}
