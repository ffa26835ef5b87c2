//! WASI preview 1 with three streams, a clock and random numbers, and nothing else: no file, variable or socket.
//!
//! Invariant: nothing here asks the system, so a module does the same each time it is run.

use std::sync::Arc;

use wasmi::Error;

use super::{order::MAX_RESULT, replay::Replay};

pub const MODULE: &str = "wasi_snapshot_preview1";

const SUCCESS: i32 = 0;
const BADF: i32 = 8;
const FAULT: i32 = 21;
const INVAL: i32 = 28;
const NOSYS: i32 = 52;
const SPIPE: i32 = 70;

const CHARACTER_DEVICE: u8 = 2;
/// `fd_read`, `fd_write` and `poll_fd_readwrite`.
const STREAM_RIGHTS: u64 = 1 << 1 | 1 << 6 | 1 << 27;
const SUBSCRIPTION: usize = 48;
const EVENT: usize = 32;
/// How many nanoseconds pass each time the clock is read.
const TICK: u64 = 1000;
/// How much of standard error is held back for want of a line end.
const MAX_LINE: usize = 4096;

/// A module's memory. `None` means that an address lies outside it.
pub struct Memory<'a>(pub &'a mut [u8]);

impl Memory<'_> {
    pub fn get(&self, at: usize, length: usize) -> Option<&[u8]> {
        self.0.get(at..at.checked_add(length)?)
    }

    pub fn put(&mut self, at: usize, bytes: &[u8]) -> Option<()> {
        self.0.get_mut(at..at.checked_add(bytes.len())?).map(|place| place.copy_from_slice(bytes))
    }

    fn word(&self, at: usize) -> Option<usize> {
        Some(u32::from_le_bytes(self.get(at, 4)?.try_into().ok()?) as usize)
    }

    fn put_word(&mut self, at: usize, word: usize) -> Option<()> {
        self.put(at, &(word as u32).to_le_bytes())
    }

    /// The address and length of one buffer in a list of them.
    fn buffer(&self, list: usize, index: usize) -> Option<(usize, usize)> {
        self.word(list + 8 * index).zip(self.word(list + 8 * index + 4))
    }
}

pub struct Wasi {
    replay: Arc<Replay>,
    input: Vec<u8>,
    read: usize,
    output: Vec<u8>,
    errors: Vec<u8>,
    /// Nanoseconds since 1970.
    clock: u64,
}

impl Wasi {
    pub fn new(replay: Arc<Replay>) -> Self {
        let input = format!("{}\n", replay.order.arguments).into_bytes();
        let clock = replay.order.start.now.saturating_mul(1_000_000_000);
        Self { replay, input, read: 0, output: Vec::new(), errors: Vec::new(), clock }
    }

    /// Gives standard output.
    pub fn finish(mut self) -> String {
        self.flush_errors();
        String::from_utf8_lossy(&self.output).into_owned()
    }

    /// `words` are the arguments; those of 64 bits are not needed.
    pub fn call(&mut self, name: &str, words: [usize; 6], mut memory: Memory<'_>) -> Result<i32, Error> {
        let number = self.perform(name, words, &mut memory).unwrap_or(FAULT);
        if self.output.len() > MAX_RESULT {
            return Err(Error::new(format!("it printed over {} MB; make it print less", MAX_RESULT >> 20)));
        }
        Ok(number)
    }

    fn perform(&mut self, name: &str, words: [usize; 6], memory: &mut Memory<'_>) -> Option<i32> {
        let tool = &self.replay.order.tool;
        match (name, words) {
            ("args_sizes_get", [count, size, ..]) => {
                memory.put_word(count, 1).and(memory.put_word(size, tool.len() + 1))?
            }
            ("args_get", [list, text, ..]) => {
                memory.put_word(list, text).and(memory.put(text, format!("{tool}\0").as_bytes()))?
            }
            ("environ_sizes_get", [count, size, ..]) => {
                memory.put_word(count, 0).and(memory.put_word(size, 0))?
            }
            ("clock_res_get", [_, at, ..]) => memory.put(at, &TICK.to_le_bytes())?,
            ("clock_time_get", [_, _, at, ..]) => {
                self.clock = self.clock.saturating_add(TICK);
                memory.put(at, &self.clock.to_le_bytes())?
            }
            ("random_get", [at, length, ..]) => {
                let place = memory.0.get_mut(at..at.checked_add(length)?)?;
                self.replay.random(|random| random.fill(place))
            }
            ("fd_read", [0, list, count, total, ..]) => {
                let before = self.read;
                for index in 0..count {
                    let ((at, room), rest) = (memory.buffer(list, index)?, &self.input[self.read..]);
                    memory.put(at, &rest[..rest.len().min(room)])?;
                    self.read += rest.len().min(room);
                }
                memory.put_word(total, self.read - before)?
            }
            ("fd_write", [stream @ (1 | 2), list, count, total, ..]) => {
                let sink = if stream == 1 { &mut self.output } else { &mut self.errors };
                let before = sink.len();
                for index in 0..count {
                    let (at, length) = memory.buffer(list, index)?;
                    let room = (MAX_RESULT + 1).saturating_sub(sink.len());
                    sink.extend_from_slice(memory.get(at, length.min(room))?);
                }
                memory.put_word(total, sink.len() - before)?;
                if self.errors.ends_with(b"\n") || self.errors.len() > MAX_LINE {
                    self.flush_errors();
                }
            }
            ("fd_fdstat_get", [0..=2, at, ..]) => {
                let mut facts = [0; 24];
                facts[0] = CHARACTER_DEVICE;
                facts[8..16].copy_from_slice(&STREAM_RIGHTS.to_le_bytes());
                memory.put(at, &facts)?
            }
            ("fd_filestat_get", [0..=2, at, ..]) => {
                let mut facts = [0; 64];
                facts[16] = CHARACTER_DEVICE;
                memory.put(at, &facts)?
            }
            ("poll_oneoff", [_, _, 0, ..]) => return Some(INVAL),
            ("poll_oneoff", [asked, events, count, total, ..]) => {
                for index in 0..count {
                    let event = self.wait_for(memory.get(asked + index * SUBSCRIPTION, SUBSCRIPTION)?)?;
                    memory.put(events + index * EVENT, &event)?;
                }
                memory.put_word(total, count)?
            }
            ("environ_get" | "sched_yield", _)
            | ("fd_close" | "fd_fdstat_set_flags" | "fd_sync", [0..=2, ..]) => {}
            ("fd_seek" | "fd_tell", [0..=2, ..]) => return Some(SPIPE),
            // This also tells a C library that no folder is open to it.
            _ if name.starts_with("fd_") || name.starts_with("path_") => return Some(BADF),
            _ => return Some(NOSYS),
        }
        Some(SUCCESS)
    }

    /// Streams are always ready, and sleeping only moves the clock.
    fn wait_for(&mut self, subscription: &[u8]) -> Option<[u8; EVENT]> {
        let (kind, is_absolute) = (subscription[8], subscription[40] & 1 == 1);
        if kind == 0 {
            let time = u64::from_le_bytes(subscription[24..32].try_into().ok()?);
            self.clock = if is_absolute { self.clock.max(time) } else { self.clock.saturating_add(time) };
        }
        let mut event = [0; EVENT];
        event[..8].copy_from_slice(&subscription[..8]);
        event[10] = kind;
        Some(event)
    }

    fn flush_errors(&mut self) {
        if !self.errors.is_empty() {
            self.replay.log(&String::from_utf8_lossy(&std::mem::take(&mut self.errors)));
        }
    }
}
