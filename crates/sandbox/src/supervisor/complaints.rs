//! The end of a guest's standard error, kept in memory.

use std::io::PipeReader;

use super::job::read_some;

const KEPT: usize = 16 * 1024;

pub struct Complaints {
    /// `None` where there is none, or once every writer has closed it.
    pub pipe: Option<PipeReader>,
    end: Vec<u8>,
    is_cut: bool,
}

impl Complaints {
    pub fn new(pipe: Option<PipeReader>) -> Self {
        Self { pipe, end: Vec::new(), is_cut: false }
    }

    pub fn read(&mut self, buffer: &mut [u8]) {
        match self.pipe.as_mut().and_then(|pipe| read_some(pipe, buffer)) {
            Some(bytes) => self.end.extend_from_slice(bytes),
            None => self.pipe = None,
        }
        self.is_cut |= self.end.len() > KEPT;
        self.end.drain(..self.end.len().saturating_sub(KEPT));
    }

    pub fn text(&self) -> String {
        let text = String::from_utf8_lossy(&self.end);
        if !self.is_cut {
            return text.into();
        }
        // Half of a secret would no longer be recognised.
        format!("[…] {}", text.split_once(char::is_whitespace).map_or("", |(_, rest)| rest))
    }
}
