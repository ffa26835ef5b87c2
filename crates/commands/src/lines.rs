//! Standard input as the lines of a protocol.

use std::{fmt, io};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    sync::mpsc,
};

const MAX_LINE: u64 = 32 * 1024 * 1024;

pub struct TooLong;

impl fmt::Display for TooLong {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "it is over {} MiB", MAX_LINE >> 20)
    }
}

/// What `parse` makes of each line that is not blank, and its number. It ends with the input, or when that can't be read.
pub fn read<T: Send + 'static>(parse: fn(u64, Result<&[u8], TooLong>) -> T) -> mpsc::Receiver<T> {
    let (sender, parsed) = mpsc::channel(1);
    tokio::spawn(async move {
        let mut input = BufReader::new(tokio::io::stdin());
        for number in 1u64.. {
            let mut line = Vec::new();
            if (&mut input).take(MAX_LINE).read_until(b'\n', &mut line).await? == 0 {
                break;
            }
            let is_cut = |line: &[u8]| line.len() as u64 == MAX_LINE && !line.ends_with(b"\n");
            let item = if is_cut(&line) {
                while is_cut(&line) {
                    line.clear();
                    (&mut input).take(MAX_LINE).read_until(b'\n', &mut line).await?;
                }
                parse(number, Err(TooLong))
            } else {
                match line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&line).trim_ascii() {
                    [] => continue,
                    line => parse(number, Ok(line)),
                }
            };
            if sender.send(item).await.is_err() {
                break;
            }
        }
        io::Result::Ok(())
    });
    parsed
}
