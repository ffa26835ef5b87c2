//! A menu that takes the editor's place until something is chosen.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::{
    editor::Editor,
    menu::{Item, Menu},
    screen::Frame,
    text::{FAINT, NOTABLE, STRONG, paragraph, piece, row},
};

pub struct Picker {
    title: String,
    all: Vec<Item>,
    query: Editor,
    menu: Menu,
    /// Whether a value is put into the editor. If not, it is a command to run.
    pub gives_text: bool,
}

pub enum Picked {
    NotYet,
    Nothing,
    Value(String),
}

impl Picker {
    pub fn new(title: impl Into<String>, all: Vec<Item>) -> Self {
        Self {
            title: title.into(),
            menu: Menu::matching(&all, ""),
            all,
            query: Editor::default(),
            gives_text: false,
        }
    }

    pub fn paste(&mut self, text: &str) {
        self.query.insert(&pawl_agent::internal::text::one_line(text, 200));
        self.menu = Menu::matching(&self.all, self.query.text());
    }

    pub fn press(&mut self, key: KeyEvent) -> Picked {
        match (key.code, key.modifiers == KeyModifiers::CONTROL) {
            (KeyCode::Esc, _) | (KeyCode::Char('c'), true) => return Picked::Nothing,
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => {
                return self.menu.chosen().map_or(Picked::NotYet, |item| Picked::Value(item.value.clone()));
            }
            (KeyCode::Up, _) | (KeyCode::Char('p'), true) => self.menu.step(-1),
            (KeyCode::Down | KeyCode::Tab, _) | (KeyCode::Char('n' | 'r'), true) => self.menu.step(1),
            _ => {
                self.query.press(key);
                self.menu = Menu::matching(&self.all, self.query.text());
            }
        }
        Picked::NotYet
    }

    pub fn frame(&self, width: usize, height: usize) -> Frame {
        let mut rows = paragraph(piece("", STRONG), &self.title, STRONG, width);
        let query = self.query.frame(piece("? ", NOTABLE), width, 1);
        let cursor = (rows.len(), query.cursor.1);
        rows.extend(query.rows);
        if self.query.text().is_empty() {
            rows[cursor.0].spans.push(piece("type to search · Enter chooses · Esc closes", FAINT));
        }
        match self.menu.chosen() {
            Some(_) => rows.extend(self.menu.rows(width, height.saturating_sub(rows.len() + 2))),
            None => rows.push(row("  nothing matches", FAINT)),
        }
        Frame { rows, cursor }
    }
}
