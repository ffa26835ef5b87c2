//! Lines that a person types on the terminal, seen or unseen.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
};

use pawl_agent::internal::text::visible;
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};

use crate::terminal::write;

const CTRL_C: u8 = 3;
const CTRL_D: u8 = 4;
const BACKSPACE: u8 = 8;
const CTRL_U: u8 = 21;
const DELETE: u8 = 127;

pub struct Keyboard(File);

impl Keyboard {
    /// `None` where nobody would see a question.
    pub fn open() -> Option<Self> {
        crate::terminal::is_watched().then(|| File::open("/dev/tty").ok().map(Self))?
    }

    /// Trimmed; `None` at the end of input.
    pub fn line(&self, question: &str) -> Option<String> {
        write(&format!("{} ", visible(question)));
        let mut answer = String::new();
        matches!(BufReader::new(&self.0).read_line(&mut answer), Ok(1..)).then(|| answer.trim().into())
    }

    /// Likewise, but without an echo, and `None` after Ctrl-C too. That is read as a key, since as a signal it
    /// would leave the echo off.
    pub fn secret(&self, question: &str) -> Option<String> {
        let usual = tcgetattr(&self.0).ok()?;
        let mut silent = usual.clone();
        silent.local_modes -= LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG;
        silent.special_codes[SpecialCodeIndex::VMIN] = 1;
        tcsetattr(&self.0, OptionalActions::Flush, &silent).ok()?;
        write(&format!("{} ", visible(question)));
        let typed = self.until_enter();
        // Flushed, the rest of a paste of several lines answers no later question.
        let restored = tcsetattr(&self.0, OptionalActions::Flush, &usual);
        write("\n");
        restored.ok().and(typed).map(|typed| String::from_utf8_lossy(&typed).trim().into())
    }

    fn until_enter(&self) -> Option<Vec<u8>> {
        let mut typed = Vec::new();
        for byte in BufReader::new(&self.0).bytes() {
            match byte.ok()? {
                b'\n' | b'\r' => return Some(typed),
                CTRL_C | CTRL_D => break,
                BACKSPACE | DELETE => typed.truncate(typed.len().saturating_sub(1)),
                CTRL_U => typed.clear(),
                byte => typed.push(byte),
            }
        }
        None
    }
}
