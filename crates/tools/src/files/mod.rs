//! The tools for files beyond reading and writing one.

pub mod arrange;
pub mod hunks;
pub mod look;
pub mod patch;
pub mod replace;

use pawl_core::text::one_line;

use crate::disk::Entry;

/// `3 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..10_000 => format!("{bytes} bytes"),
        10_000..10_000_000 => format!("{:.1} KB", bytes as f64 / 1e3),
        10_000_000..10_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

/// Ends a report with a line on what was left out, if anything was.
pub fn left_out(what: &str, names: &[String]) -> String {
    match names {
        [] => String::new(),
        _ => format!("\n[{} left out, as {what}: {}]", names.len(), one_line(&names.join(", "), 600)),
    }
}

pub fn names(entries: &[Entry]) -> Vec<String> {
    entries.iter().map(|entry| entry.place.to_string()).collect()
}
