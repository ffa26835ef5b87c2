//! Tables as people save them and as spreadsheets open them.

use serde_json::{Map, Value};

pub type Row = Map<String, Value>;

/// The rows of a CSV text, by the names in its first line. The separator is the one most common there.
pub fn rows(text: &str) -> Result<Vec<Row>, String> {
    let text = text.trim_start_matches(['\u{feff}', '\r', '\n']);
    let first_line = |text: &'_ str| text.split(['\r', '\n']).next().unwrap_or_default().to_owned();
    let (separator, text) = match first_line(text).as_bytes() {
        // Excel's way to name it.
        [b's', b'e', b'p', b'=', separator] => (*separator, &text[5..]),
        heading => {
            let unquoted = Vec::from_iter(heading.split(|byte| *byte == b'"').step_by(2).flatten());
            let count = |separator: &u8| unquoted.iter().filter(|byte| **byte == separator).count();
            (b"|\t;,".iter().copied().max_by_key(count).unwrap_or(b','), text)
        }
    };
    let mut reader =
        csv::ReaderBuilder::new().delimiter(separator).flexible(true).from_reader(text.as_bytes());
    let names = Vec::from_iter(
        reader.headers().map_err(|error| error.to_string())?.iter().map(|name| name.trim().to_owned()),
    );
    let mut rows = Vec::new();
    for record in reader.records() {
        let record = record.map_err(|error| error.to_string())?;
        if record.iter().skip(names.len()).any(|field| !field.trim().is_empty()) {
            let line = record.position().map_or(0, csv::Position::line);
            return Err(format!(
                "line {line} has more fields than the heading; put text with a separator in quotes"
            ));
        }
        if record.iter().any(|field| !field.trim().is_empty()) {
            let fields = record.iter().chain(std::iter::repeat("")).map(Value::from);
            rows.push(names.iter().cloned().zip(fields).collect());
        }
    }
    Ok(rows)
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
