//! A file or a stored output as a stream of UTF-8.
//!
//! Invariants: memory does not grow with the size of the source. Known secrets are masked before
//! anything is searched, counted or cut.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, UTF_8};
use pawl_core::{
    CancellationToken,
    journal::Content,
    secrets::{Masker, Secrets},
    text::sniff,
};

use crate::results::CANCELLED;

const CHUNK: usize = 64 * 1024;

/// Each buffer holds whole characters. Reading fails once the call is cancelled.
pub struct Text {
    source: Content,
    cancel: CancellationToken,
    /// `None` while all was ASCII, which leaves the encoding open.
    decoder: Option<Decoder>,
    masker: Option<Masker>,
    raw: Vec<u8>,
    decoded: String,
    consumed: usize,
    ended: bool,
}

impl Text {
    pub fn new(source: Content, cancel: &CancellationToken, secrets: &Secrets) -> Self {
        let (raw, decoded) = (Vec::with_capacity(CHUNK / 4), String::new());
        let masker = (!secrets.is_empty()).then(|| secrets.masker());
        Self {
            source,
            cancel: cancel.clone(),
            decoder: None,
            masker,
            raw,
            decoded,
            consumed: 0,
            ended: false,
        }
    }

    /// Whether there is a zero character near the start. Call it before reading.
    pub fn is_binary(&mut self) -> io::Result<bool> {
        Ok(self.fill_buf()?.contains(&0))
    }

    /// The text that is next, which is empty only at the end.
    pub fn peek(&mut self) -> io::Result<&str> {
        self.fill_buf()?;
        self.decoded.get(self.consumed..).ok_or_else(|| io::Error::other("stopped inside a character"))
    }

    fn decode_chunk(&mut self) -> io::Result<()> {
        if self.cancel.is_cancelled() {
            return Err(io::Error::other(CANCELLED));
        }
        self.raw.clear();
        self.ended = self.source.by_ref().take(CHUNK as u64).read_to_end(&mut self.raw)? < CHUNK;
        self.decoded.clear();
        self.consumed = 0;
        let (mut decoder, mark, settled) = match self.decoder.take() {
            Some(decoder) => (decoder, 0, true),
            None => {
                let (encoding, mark) = sniff(&self.raw, self.ended);
                (encoding.new_decoder_without_bom_handling(), mark, encoding != UTF_8 || !self.raw.is_ascii())
            }
        };
        let mut rest = &self.raw[mark..];
        loop {
            self.decoded.reserve(rest.len() + 16);
            let (result, read, _replaced) = decoder.decode_to_string(rest, &mut self.decoded, self.ended);
            rest = &rest[read..];
            if result == encoding_rs::CoderResult::InputEmpty {
                break;
            }
        }
        self.decoder = settled.then_some(decoder);
        if let Some(masker) = &mut self.masker {
            let mut masked = masker.push(self.decoded.as_bytes());
            if self.ended {
                masked.extend(masker.finish());
            }
            self.decoded = String::from_utf8(masked).map_err(io::Error::other)?;
        }
        Ok(())
    }
}

impl BufRead for Text {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.consumed == self.decoded.len() && !self.ended {
            self.decode_chunk()?;
        }
        Ok(&self.decoded.as_bytes()[self.consumed..])
    }

    fn consume(&mut self, amount: usize) {
        self.consumed += amount;
    }
}

impl Read for Text {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(into)?;
        self.consume(amount);
        Ok(amount)
    }
}
