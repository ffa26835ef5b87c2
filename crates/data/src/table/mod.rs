//! From a CSV file or a sheet, as people save it, to named and typed columns.
//!
//! Invariant: every row that is left out and every guess that changes a value is stated in a note.

mod column;
mod dates;
mod heading;
mod number;
mod split;
#[cfg(test)]
mod tests;
mod totals;
mod xlsx;
mod xlsx_formats;

use pawl_core::{
    text::one_line,
    tool::{ToolContext, ToolError},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{column::Column, xlsx::ReadSheet};
use self::{heading::unique, number::Decimal};
use crate::{
    formats::json::mask_strings,
    input::{Input, extension, given},
    package::{is_old_office, is_zip},
    worker::{self, DEFAULT_S, Job},
};

/// As in SQLite.
const MAX_COLUMNS: usize = 2000;

/// Only to correct a wrong guess.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Layout {
    /// The row with the column names, from 1; 0 if there is none.
    header_row: Option<usize>,
    separator: Option<char>,
    /// The decimal mark.
    decimal: Option<Decimal>,
    /// Whether 01/02/2026 is the first of February.
    day_first: Option<bool>,
    /// Keep totals, footers, units and repeated headings as rows.
    #[serde(default)]
    all_rows: bool,
    /// Keep every cell as it is written.
    #[serde(default)]
    as_text: bool,
    #[serde(skip)]
    keeps_versions: bool,
}

/// A row that is not empty. Its cells are null, text or numbers, and the last is not null.
#[derive(Debug, Serialize, Deserialize)]
pub struct Line {
    /// As a spreadsheet counts, from 1.
    number: usize,
    cells: Vec<Value>,
}

impl Line {
    fn new(number: usize, mut cells: Vec<Value>) -> Option<Self> {
        cells.truncate(cells.iter().rposition(|cell| !cell.is_null())? + 1);
        Some(Self { number, cells })
    }

    fn filled(&self) -> impl Iterator<Item = &Value> {
        self.cells.iter().filter(|cell| !cell.is_null())
    }
}

fn text_cell(text: &str) -> Value {
    Some(text.trim()).filter(|text| !text.is_empty()).into()
}

/// Cells whose meaning is not known yet.
#[derive(Default, Serialize, Deserialize)]
pub struct Grid {
    lines: Vec<Line>,
    separator: Option<char>,
    notes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Value>>,
    /// Also of those that were not asked for.
    pub count: usize,
    pub notes: Vec<String>,
}

/// Makes a table of an input that [`Self::of`] has prepared.
#[derive(Serialize, Deserialize)]
pub struct Load {
    layout: Layout,
    /// Whether the input is a [`Grid`] in JSON rather than CSV.
    is_grid: bool,
    /// How many rows are wanted.
    pub limit: usize,
}

impl Load {
    /// A column in which `1.1` and `1.10` would become the same stays text.
    pub fn keeping_versions(mut self) -> Self {
        self.layout.keeps_versions = true;
        self
    }

    /// The job and its input, which is masked.
    pub async fn of(
        cx: &ToolContext,
        input: Input<'_>,
        sheet: &Option<String>,
        layout: Option<Layout>,
    ) -> Result<(Self, Vec<u8>), ToolError> {
        let bytes = input.bytes(cx).await?;
        let load = Self { layout: layout.unwrap_or_default(), is_grid: is_zip(&bytes), limit: usize::MAX };
        if is_old_office(&bytes) {
            return Err(
                input.unreadable("it is an old .xls file or has a password; save it as plain .xlsx or CSV")
            );
        }
        if !load.is_grid {
            return Ok((load, input.text_of(&bytes, cx)?.into()));
        }
        let job = ReadSheet { name: given(sheet).map(Into::into) };
        let grid = worker::run(cx, &job, &bytes, DEFAULT_S).await.map_err(|error| input.unreadable(error))?;
        Ok((load, mask_strings(grid, &cx.secrets).into()))
    }
}

impl Job for Load {
    const NAME: &'static str = "table";
    const WHAT: &'static str = "reading the table";
    type Answer = Table;

    fn work(self, input: Vec<u8>) -> Result<Table, String> {
        let grid = if self.is_grid {
            serde_json::from_slice(&input).map_err(|error| error.to_string())?
        } else {
            split::grid(&String::from_utf8_lossy(&input), self.layout.separator)?
        };
        drop(input);
        let mut table = Table::new(grid, self.layout)?;
        table.rows.truncate(self.limit);
        Ok(table)
    }
}

impl Table {
    fn new(Grid { mut lines, separator, mut notes }: Grid, layout: Layout) -> Result<Self, String> {
        let header = heading::take(&mut lines, layout.header_row, &mut notes)?;
        if !layout.all_rows {
            heading::drop_repeats(&mut lines, &header, &mut notes);
            heading::drop_units(&mut lines, &mut notes);
            totals::drop_footer(&mut lines, &header, &mut notes);
        }
        let width = lines.iter().map(|line| line.cells.len()).fold(header.len(), usize::max);
        if width > MAX_COLUMNS {
            return Err(format!(
                "the table has {width} columns, and {MAX_COLUMNS} is the most; check `layout.separator`"
            ));
        }
        if let Some(wide) = lines.iter().find(|line| line.cells.len() > header.len() && !header.is_empty()) {
            notes.push(format!(
                "Row {} has more cells than the heading. If a separator in it lacks quotes, its values are shifted.",
                wide.number
            ));
        }
        let marks = number::Marks::new(&lines, separator, layout.decimal);
        if !layout.all_rows {
            totals::drop_totals(&mut lines, marks, &mut notes);
        }
        let is_used = |at: &usize| {
            [&header]
                .into_iter()
                .chain(lines.iter().map(|line| &line.cells))
                .any(|cells| cells.get(*at).is_some_and(|cell| !cell.is_null()))
        };
        let used = Vec::from_iter((0..width).filter(is_used));
        let written =
            |at: &usize| header.get(*at).map(pawl_core::flow::template::as_text).unwrap_or_default();
        let names = unique(used.iter().map(written));
        let mut rows = vec![Vec::new(); lines.len()];
        let mut columns = Vec::new();
        for (at, name) in used.into_iter().zip(names) {
            let take = |line: &mut Line| line.cells.get_mut(at).map(Value::take).unwrap_or_default();
            let mut cells = Vec::from_iter(lines.iter_mut().map(take));
            columns.push(Column::settle(name, &mut cells, marks, layout, &mut notes));
            rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
        }
        Ok(Self { columns, count: rows.len(), rows, notes })
    }
}

/// Names rows in a note, as in `row 7 ("Total 12")`.
fn cite<'a>(lines: impl IntoIterator<Item = &'a Line>) -> String {
    let mut lines = lines.into_iter();
    let one = |line: &Line| {
        let words = Vec::from_iter(line.filled().map(pawl_core::flow::template::as_text)).join(" ");
        format!("row {} ({:?})", line.number, one_line(&words, 60))
    };
    let first = Vec::from_iter(lines.by_ref().take(3).map(one)).join(", ");
    match lines.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// With a heading. No cell is a formula.
pub fn csv(names: impl IntoIterator<Item = String>, rows: Vec<Vec<Value>>) -> Result<String, String> {
    let names = unique(names);
    let is_empty = rows.is_empty();
    let rows = if is_empty { vec![vec![Value::Null; names.len()]] } else { rows };
    let named = Vec::from_iter(rows.into_iter().map(|row| names.iter().cloned().zip(row).collect()));
    let mut text = pawl_core::table::text(&named)?;
    if is_empty {
        text.truncate(text.find('\n').map_or(0, |at| at + 1));
    }
    Ok(text)
}

/// CSV that pawl has written, with tabs for commas if it is saved as `.tsv`.
pub fn separated_for(save: &Option<String>, csv: String) -> String {
    if given(save).is_none_or(|path| extension(path) != "tsv") {
        return csv;
    }
    let mut is_quoted = false;
    let ends_cell = |c: char| {
        is_quoted ^= c == '"';
        !is_quoted && matches!(c, ',' | '\n')
    };
    let mut tsv = String::new();
    for piece in csv.split_inclusive(ends_cell) {
        let cell = piece.strip_suffix([',', '\n']).unwrap_or(piece);
        let inner = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell);
        // An empty cell has quotes only where it is the whole row.
        let quote = if inner.contains(['\t', '"', '\r', '\n']) || cell == "\"\"" { "\"" } else { "" };
        tsv.extend([quote, inner, quote, if piece.ends_with(',') { "\t" } else { "\n" }]);
    }
    tsv
}
