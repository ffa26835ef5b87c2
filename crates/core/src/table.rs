//! Tables as people save them and as spreadsheets open them.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

pub type Row = Map<String, Value>;

/// How many lines are looked at to find the separator and the heading.
const SAMPLE: usize = 20;

/// The rows of a CSV text, by the names in its heading. Titles above that, and a code fence, are left out.
pub fn rows(text: &str) -> Result<Vec<Row>, String> {
    let mut text = text.trim_start_matches(['\u{feff}', '\r', '\n']);
    if let Some((_, fenced)) = text.strip_prefix("```").and_then(|rest| rest.split_once('\n')) {
        text = fenced.trim_end().trim_end_matches("```");
    }
    let (separator, text) = match text.split(['\r', '\n']).next().unwrap_or_default().as_bytes() {
        // Excel's way to name it.
        [b's', b'e', b'p', b'=', separator] => (*separator, &text[5..]),
        _ => (
            b"|\t;,".iter().copied().max_by_key(|separator| heading(text, *separator).fit).unwrap_or(b','),
            text,
        ),
    };
    let mut records = records(text, separator).skip(heading(text, separator).at);
    let Some(names) = records.next() else { return Ok(Vec::new()) };
    let named = |at: usize| names.get(at).filter(|name| !name.is_empty());
    let mut seen = BTreeSet::new();
    if let Some(twice) = names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
        return Err(format!("two columns are named {:?}; rename one", crate::text::one_line(twice, 80)));
    }
    let mut rows = Vec::new();
    for record in records {
        if record.iter().skip(names.len()).any(|field| !field.is_empty()) {
            let line = record.position().map_or(0, csv::Position::line);
            return Err(format!(
                "line {line} has more fields than the heading; put text with a separator in quotes"
            ));
        }
        let field = |at: usize| match (named(at), record.get(at).unwrap_or_default()) {
            (Some(name), text) => Some((name.to_owned(), text.into())),
            (None, "") => None,
            (None, text) => Some((format!("column {}", at + 1), text.into())),
        };
        rows.push((0..names.len()).filter_map(field).collect());
    }
    Ok(rows)
}

/// Those that are not empty.
fn records(text: &str, separator: u8) -> impl Iterator<Item = csv::StringRecord> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).flexible(true).has_headers(false).trim(csv::Trim::All);
    // Text is valid UTF-8 and in memory, so reading can't fail.
    let records = reader.from_reader(text.as_bytes()).into_records().flatten();
    records.filter(|record| record.iter().any(|field| !field.is_empty()))
}

struct Heading {
    /// Among the records.
    at: usize,
    /// How many records are as wide as it, and how wide that is. Nothing, with one column.
    fit: (usize, usize),
}

/// The first record with several names, if most of the rest are as wide. Otherwise the table has one column.
fn heading(text: &str, separator: u8) -> Heading {
    let sample = Vec::from_iter(records(text, separator).take(SAMPLE));
    let is_wide = |record: &csv::StringRecord| record.iter().skip(1).any(|field| !field.is_empty());
    let at = sample.iter().position(is_wide).unwrap_or(0);
    let width = sample.get(at).map_or(0, csv::StringRecord::len);
    let alike = sample[at..].iter().filter(|record| record.len() == width).count();
    let start = sample.get(at).and_then(csv::StringRecord::position).map_or(0, |place| place.byte() as usize);
    let line = text.get(start..).and_then(|rest| rest.trim_start().lines().next()).unwrap_or_default();
    let is_sentence = line.as_bytes().windows(2).any(|pair| pair == [separator, b' ']);
    let is_table = width > 1 && (at == 0 || !is_sentence && alike > 1 && 2 * alike > sample.len() - at);
    if is_table { Heading { at, fit: (alike, width) } } else { Heading { at: 0, fit: (0, 0) } }
}

/// CSV with a heading. Text that a spreadsheet would take for a formula gets a `'` in front.
pub fn text(rows: &[Row]) -> Result<String, String> {
    let names = rows.iter().flat_map(Row::keys).map(|name| (name.clone(), Value::Null)).collect::<Row>();
    let cell = |text: String| {
        let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
        if is_formula { format!("'{text}") } else { text }
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    let heading = (!names.is_empty()).then(|| Vec::from_iter(names.keys().cloned()));
    let field = |row: &Row, name| row.get(name).map(crate::flow::template::as_text).unwrap_or_default();
    for line in
        heading.into_iter().chain(rows.iter().map(|row| names.keys().map(|name| field(row, name)).collect()))
    {
        writer.write_record(line.into_iter().map(cell)).map_err(|error| error.to_string())?;
    }
    let bytes = writer.into_inner().map_err(|error| error.to_string())?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
