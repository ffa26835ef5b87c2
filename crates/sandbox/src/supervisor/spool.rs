//! A job's output on disk: all of it while it fits, and after that its head, a note and its tail.
//!
//! Invariant: the file never exceeds `MAX_KEPT_OUTPUT`, memory never exceeds `TAIL`, and a failed
//! write loses output but never holds up the command.

use std::{
    collections::VecDeque,
    fs::File,
    io,
    os::unix::fs::FileExt,
    time::{Duration, Instant},
};

use pawl_core::commands::{Gap, JobState, MAX_KEPT_OUTPUT};

use crate::protocol::Progress;

const TAIL: usize = 1024 * 1024;
const NOTE_ROOM: u64 = 128;
const HEAD: u64 = MAX_KEPT_OUTPUT - TAIL as u64 - NOTE_ROOM;

/// How stale the tail on disk may get. It is also how long a reader has before it is rewritten.
const REFRESH: Duration = Duration::from_secs(1);

pub struct Spool {
    file: File,
    /// How many of the first bytes are in the file.
    head: u64,
    written: u64,
    /// The newest bytes beyond the head.
    tail: VecDeque<u8>,
    /// Why the head ended early.
    fault: Option<io::Error>,
    length: u64,
    gap: Option<Gap>,
    refresh_at: Option<Instant>,
}

impl Spool {
    pub fn new(file: File) -> Self {
        let tail = VecDeque::new();
        Self { file, head: 0, written: 0, tail, fault: None, length: 0, gap: None, refresh_at: None }
    }

    /// Takes at most `TAIL` bytes.
    pub fn push(&mut self, mut bytes: &[u8]) {
        self.written += bytes.len() as u64;
        if self.fault.is_none() && self.head < HEAD {
            let (fitting, rest) = bytes.split_at(bytes.len().min((HEAD - self.head) as usize));
            match self.file.write_all_at(fitting, self.head) {
                Ok(()) => (self.head, bytes) = (self.head + fitting.len() as u64, rest),
                Err(error) => self.fault = Some(error),
            }
            self.length = self.head;
        }
        if !bytes.is_empty() {
            self.tail.drain(..(self.tail.len() + bytes.len()).saturating_sub(TAIL));
            self.tail.extend(bytes);
            self.refresh_at.get_or_insert_with(|| Instant::now() + REFRESH);
        }
    }

    /// When the tail should next be saved.
    pub fn refresh_at(&self) -> Option<Instant> {
        self.refresh_at
    }

    /// Saves the tail, and describes the file as it then is.
    pub fn progress(&mut self, state: JobState) -> Progress {
        self.refresh();
        Progress { state, length: self.length, gap: self.gap.clone(), findings: None }
    }

    pub fn refresh(&mut self) {
        if self.refresh_at.take().is_none() {
            return;
        }
        let saved = self.save_tail(self.tail.len()).or_else(|error| {
            // With no room to grow, the end of the output takes the place of part of the head.
            self.fault = Some(error);
            let owned = self.length.max(self.head);
            self.head = self.head.min(owned - (owned / 2).min(TAIL as u64));
            self.save_tail(self.tail.len().min((owned - self.head).saturating_sub(NOTE_ROOM) as usize))
        });
        if let Err(error) = saved {
            self.length = self.file.metadata().map_or(self.head, |file| file.len());
            let (dropped, cause) = (self.head..self.written, error.to_string());
            self.gap = Some(Gap { dropped, resumes_at: self.length, cause });
        }
    }

    fn save_tail(&mut self, count: usize) -> io::Result<()> {
        let tail = self.tail.make_contiguous();
        let tail = &tail[tail.len() - count..];
        let dropped = self.head..self.written - count as u64;
        let note = match dropped.end - dropped.start {
            0 => String::new(),
            bytes => format!("\n[{bytes} bytes dropped]\n"),
        };
        let resumes_at = self.head + note.len() as u64;
        self.file.write_all_at(note.as_bytes(), self.head)?;
        self.file.write_all_at(tail, resumes_at)?;
        self.length = resumes_at + count as u64;
        self.file.set_len(self.length)?;
        let cause = match &self.fault {
            Some(error) => error.to_string(),
            None => format!("only {} MB are kept", MAX_KEPT_OUTPUT >> 20),
        };
        self.gap = (!dropped.is_empty()).then_some(Gap { dropped, resumes_at, cause });
        Ok(())
    }
}
