//! The catalog's formats for numbers and dates, in English.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use pawl_core::flow::template::as_text;
use serde_json::Value;

use crate::view::number_of;

pub fn number(arguments: &Value, usual_decimals: Option<f64>) -> String {
    let Some(value) = number_of(&arguments["value"]) else { return String::new() };
    let digits = match number_of(&arguments["decimals"]).or(usual_decimals) {
        Some(decimals) => format!("{:.*}", decimals.clamp(0.0, 20.0) as usize, value.abs()),
        None => format!("{:.3}", value.abs()).trim_end_matches('0').trim_end_matches('.').into(),
    };
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let mut text = String::from(if value < 0.0 { "-" } else { "" });
    for (place, digit) in whole.char_indices() {
        if place > 0 && (whole.len() - place) % 3 == 0 && arguments["grouping"] != false {
            text.push(',');
        }
        text.push(digit);
    }
    text + fraction
}

pub fn currency(arguments: &Value) -> String {
    let code = as_text(&arguments["currency"]).to_uppercase();
    let amount = number(arguments, Some(if code == "JPY" { 0.0 } else { 2.0 }));
    let signs = [("USD", "$"), ("EUR", "€"), ("GBP", "£"), ("JPY", "¥"), ("INR", "₹")];
    let sign =
        signs.iter().find(|(own, _)| *own == code).map_or(format!("{code} "), |(_, sign)| (*sign).into());
    match amount.strip_prefix('-') {
        _ if amount.is_empty() => amount,
        Some(size) => format!("-{sign}{size}"),
        None => format!("{sign}{amount}"),
    }
}

pub fn plural(arguments: &Value) -> String {
    let exact = [(0.0, "zero"), (1.0, "one"), (2.0, "two")].into_iter();
    let mut fitting = exact.filter(|(count, _)| number_of(&arguments["value"]) == Some(*count));
    as_text(fitting.find_map(|(_, form)| arguments.get(form)).unwrap_or(&arguments["other"]))
}

/// `pattern` is one of Unicode's TR35. A time is shown as it is written, in its own zone.
pub fn date(written: &str, pattern: &str) -> String {
    let in_utc = || Some(TimeZone::UTC.to_datetime(written.parse::<Timestamp>().ok()?));
    let Some(time) = written.parse::<DateTime>().ok().or_else(in_utc) else { return written.into() };
    let (mut rest, mut text) = (pattern, String::new());
    while let Some(first) = rest.chars().next() {
        if let Some(quoted) = rest.strip_prefix('\'') {
            let (literal, after) = quoted.split_once('\'').unwrap_or((quoted, ""));
            text += if literal.is_empty() { "'" } else { literal };
            rest = after;
            continue;
        }
        let (symbol, after) = rest.split_at(rest.find(|other| other != first).unwrap_or(rest.len()));
        match directive(symbol) {
            Some(directive) => text += &time.strftime(directive).to_string(),
            None => text += symbol,
        }
        rest = after;
    }
    text
}

fn directive(symbol: &str) -> Option<&'static str> {
    #[rustfmt::skip]
    const ALL: [(&str, &str); 22] = [
        ("y", "%Y"), ("yyyy", "%Y"), ("YYYY", "%Y"), ("M", "%-m"), ("MM", "%m"), ("MMM", "%b"), ("MMMM", "%B"),
        ("d", "%-d"), ("dd", "%d"), ("E", "%a"), ("EE", "%a"), ("EEE", "%a"), ("EEEE", "%A"), ("h", "%-I"),
        ("hh", "%I"), ("H", "%-H"), ("HH", "%H"), ("m", "%-M"), ("mm", "%M"), ("ss", "%S"), ("a", "%p"), ("yy", "%y"),
    ];
    ALL.iter().find(|(own, _)| *own == symbol).map(|(_, directive)| *directive)
}
