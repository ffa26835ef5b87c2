//! Standard output. Text reaches a pipe as it is, and a terminal without control characters.

use std::io::{self, IsTerminal, Write};

use pawl_agent::{Error, ErrorKind, internal::text::visible};
use serde::Serialize;

pub fn text(text: &str) -> Result<(), Error> {
    if io::stdout().is_terminal() { write(visible(text).as_bytes()) } else { write(text.as_bytes()) }
}

/// Prints `line` so that it ends with exactly one newline.
pub fn line(line: &str) -> Result<(), Error> {
    text(&format!("{}\n", line.trim_end_matches(['\r', '\n'])))
}

pub fn json(value: &impl Serialize) -> Result<(), Error> {
    let mut line = serde_json::to_vec(value).map_err(|error| failed(error.into()))?;
    line.push(b'\n');
    write(&line)
}

/// Prints rows in columns under a heading.
pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<(), Error> {
    let rows: Vec<_> = std::iter::once(heading.map(str::to_owned)).chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let mut table = String::new();
    for row in rows {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        table += cells.join("  ").trim_end();
        table.push('\n');
    }
    text(&table)
}

fn write(bytes: &[u8]) -> Result<(), Error> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        // The reader has seen enough, as `head` does.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(failed(error)),
        _ => Ok(()),
    }
}

fn failed(error: io::Error) -> Error {
    Error::new(ErrorKind::Store, format!("can't write to standard output: {error}"))
}
