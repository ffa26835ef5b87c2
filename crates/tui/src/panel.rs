//! The whole of one output, on the terminal's second screen.

use std::{
    io::{self, Stdout},
    ops::Range,
};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use pawl_agent::{Pawl, internal::event::Finished};
use ratatui::{
    Terminal,
    backend::CrosstermBackend,
    layout::{Constraint, Layout},
    style::Modifier,
    widgets::Paragraph,
};

use crate::{
    card::diff_style,
    terminal::Alternate,
    text::{FAINT, PLAIN, STRONG, breaks, fit, printed, row},
};

#[derive(Clone)]
pub struct Page {
    pub title: String,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Text(String),
    Diff(String),
    Output(Finished),
}

pub struct Panel {
    terminal: Terminal<CrosstermBackend<Stdout>>,
    _alternate: Alternate,
    /// Never empty.
    pages: Vec<Page>,
    shown: usize,
    lines: Vec<String>,
    /// The line and the part of it in each row, at `width`.
    rows: Vec<(usize, Range<usize>)>,
    width: u16,
    top: usize,
}

impl Panel {
    /// At the last page. `None` if there is none.
    pub async fn open(pages: Vec<Page>, pawl: &Pawl) -> io::Result<Option<Self>> {
        let Some(shown) = pages.len().checked_sub(1) else { return Ok(None) };
        let (_alternate, terminal) =
            (Alternate::enter()?, Terminal::new(CrosstermBackend::new(io::stdout()))?);
        let (lines, rows, width, top) = Default::default();
        let mut panel = Self { terminal, _alternate, pages, shown, lines, rows, width, top };
        panel.turn_to(shown, pawl).await;
        Ok(Some(panel))
    }

    async fn turn_to(&mut self, page: usize, pawl: &Pawl) {
        self.shown = page.min(self.pages.len() - 1);
        let text = match &self.pages[self.shown].content {
            Content::Text(text) | Content::Diff(text) => text.clone(),
            Content::Output(finished) => {
                pawl.whole_output(finished).await.unwrap_or_else(|error| error.to_string())
            }
        };
        (self.lines, self.width, self.top) = (text.lines().map(printed).collect(), 0, 0);
    }

    /// Says whether the panel stays open.
    pub async fn press(&mut self, key: KeyEvent, height: usize, pawl: &Pawl) -> bool {
        let page = height.saturating_sub(3).max(1);
        match key.code {
            KeyCode::Esc | KeyCode::Char('q') => return false,
            KeyCode::Char('o' | 'c') if key.modifiers == KeyModifiers::CONTROL => return false,
            KeyCode::Left | KeyCode::Char('h') => self.turn_to(self.shown.saturating_sub(1), pawl).await,
            KeyCode::Right | KeyCode::Char('l') => self.turn_to(self.shown + 1, pawl).await,
            KeyCode::Up | KeyCode::Char('k') => self.top = self.top.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => self.top += 1,
            KeyCode::PageUp | KeyCode::Char('b') => self.top = self.top.saturating_sub(page),
            KeyCode::PageDown | KeyCode::Char(' ') => self.top += page,
            KeyCode::Home | KeyCode::Char('g') => self.top = 0,
            KeyCode::End | KeyCode::Char('G') => self.top = self.rows.len(),
            _ => {}
        }
        true
    }

    /// `is_asked` says that the run waits for the user meanwhile.
    pub fn draw(&mut self, is_asked: bool) -> io::Result<()> {
        let Self { terminal, pages, shown, lines, rows, width, top, _alternate } = self;
        let drawn = terminal.draw(|frame| {
            let [head, body, foot] =
                Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)])
                    .areas(frame.area());
            if std::mem::replace(width, body.width) != body.width {
                let parts = |(at, line): (usize, &String)| {
                    breaks(line, body.width.into()).into_iter().map(move |part| (at, part))
                };
                *rows = lines.iter().enumerate().flat_map(parts).collect();
            }
            *top = rows.len().saturating_sub(body.height.into()).min(*top);
            let Page { title, content } = &pages[*shown];
            let visible = rows.iter().skip(*top).take(body.height.into()).map(|(at, part)| {
                let style = if matches!(content, Content::Diff(_)) { diff_style(&lines[*at]) } else { PLAIN };
                row(&lines[*at][part.clone()], style)
            });
            frame.render_widget(Paragraph::new(visible.collect::<Vec<_>>()), body);
            let title =
                fit(row(format!("{}/{} {title}", *shown + 1, pages.len()), STRONG), head.width.into());
            frame.render_widget(Paragraph::new(title).style(Modifier::REVERSED), head);
            let line = rows.get(*top).map_or(0, |(at, _)| at + 1);
            let asked = if is_asked { "the run waits for you · " } else { "" };
            let keys =
                format!("{asked}q close · line {line} of {} · ↑↓ scroll · ←→ other outputs", lines.len());
            frame.render_widget(fit(row(keys, FAINT), foot.width.into()), foot);
        });
        drawn.map(drop)
    }
}
