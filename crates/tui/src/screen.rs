//! Prints finished rows once, into the terminal's own scrollback, and redraws a live region below them.
//!
//! ratatui's inline viewport has a fixed height and waits for the terminal to tell where the cursor is. This moves
//! only relative to its own rows, so the region may grow and shrink, and the first frame waits for nothing.
//!
//! Invariant: all text passes [`inert`] here, whatever was done to it before.

use std::io::{self, Write};

use crossterm::{
    cursor::{Hide, MoveTo, MoveToColumn, MoveUp, Show},
    queue,
    style::{Print, PrintStyledContent},
    terminal::{
        self, BeginSynchronizedUpdate, Clear, ClearType, DisableLineWrap, EnableLineWrap,
        EndSynchronizedUpdate,
    },
};
use ratatui::backend::IntoCrossterm;

use crate::text::{Row, fit, inert};

/// The live region.
#[derive(Default)]
pub struct Frame {
    pub rows: Vec<Row>,
    /// The row and the column.
    pub cursor: (usize, usize),
}

#[derive(Default)]
pub struct Screen {
    pub width: usize,
    pub height: usize,
    drawn: Frame,
}

impl Screen {
    /// Call this first, and whenever the size may have changed.
    pub fn measure(&mut self) {
        let size = terminal::size().ok().filter(|(width, height)| *width > 0 && *height > 0);
        let (width, height) = size.map_or((80, 24), |(width, height)| (width.into(), height.into()));
        if (width, height) != (self.width, self.height) {
            // Nearly all terminals break the rows that no longer fit, which moves the top of the region.
            let Frame { rows, cursor: (row, column) } = std::mem::take(&mut self.drawn);
            let above: usize = rows.iter().take(row).map(|row| row.width().div_ceil(width).max(1)).sum();
            self.drawn.cursor = (above + column / width, 0);
            (self.width, self.height) = (width, height);
        }
    }

    pub fn draw(&mut self, finished: &[Row], Frame { mut rows, cursor }: Frame) -> io::Result<()> {
        let over = rows.len().saturating_sub(self.height).min(cursor.0);
        rows = rows.into_iter().skip(over).take(self.height).map(|row| fit(row, self.width)).collect();
        let cursor = (cursor.0 - over, cursor.1.min(self.width - 1));
        if finished.is_empty() && rows == self.drawn.rows && cursor == self.drawn.cursor {
            return Ok(());
        }
        let mut out = Vec::new();
        queue!(out, BeginSynchronizedUpdate, Hide, MoveToColumn(0))?;
        up(&mut out, self.drawn.cursor.0)?;
        if !finished.is_empty() || rows.len() < self.drawn.rows.len() || self.drawn.rows.is_empty() {
            // From the top left corner, tmux would copy what is cleared into the scrollback.
            queue!(out, Print(" "), Clear(ClearType::FromCursorDown), MoveToColumn(0))?;
            self.drawn.rows.clear();
        }
        for row in finished {
            print(&mut out, row)?;
            queue!(out, Print("\r\n"))?;
        }
        // If the terminal takes a character for wider than it is, its row must still stay one row.
        queue!(out, DisableLineWrap)?;
        for (at, row) in rows.iter().enumerate() {
            queue!(out, Print(if at > 0 { "\r\n" } else { "" }))?;
            if self.drawn.rows.get(at) != Some(row) {
                queue!(out, Clear(ClearType::UntilNewLine))?;
                print(&mut out, row)?;
            }
        }
        up(&mut out, rows.len().saturating_sub(cursor.0 + 1))?;
        queue!(out, MoveToColumn(cursor.1 as u16), EnableLineWrap, Show, EndSynchronizedUpdate)?;
        self.drawn = Frame { rows, cursor };
        let mut stdout = io::stdout().lock();
        stdout.write_all(&out).and_then(|()| stdout.flush())
    }

    pub fn clear(&mut self) -> io::Result<()> {
        self.drawn = Frame::default();
        crossterm::execute!(io::stdout(), Clear(ClearType::All), MoveTo(0, 0))
    }
}

fn up(out: &mut Vec<u8>, rows: usize) -> io::Result<()> {
    if rows > 0 { queue!(out, MoveUp(rows as u16)) } else { Ok(()) }
}

/// crossterm leaves the colours out under `NO_COLOR`.
fn print(out: &mut Vec<u8>, row: &Row) -> io::Result<()> {
    row.spans.iter().try_for_each(|piece| {
        queue!(out, PrintStyledContent(piece.style.into_crossterm().apply(inert(&piece.content))))
    })
}
