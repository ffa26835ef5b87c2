//! A table in columns, or where those would be too narrow, as one list for each row.

use crate::text::{FAINT, PLAIN, Piece, Row, STRONG, piece, row, wrap};

const GAP: &str = "  ";
const MIN_COLUMN: usize = 10;

/// The first row is the heading.
pub fn render(mut table: Vec<Vec<Vec<Piece>>>, width: usize) -> Vec<Row> {
    table.iter_mut().take(1).flatten().flatten().for_each(|piece| piece.style = piece.style.patch(STRONG));
    let Some((heading, body)) = table.split_first() else { return Vec::new() };
    let size = |cell: &Vec<Piece>| cell.iter().map(Piece::width).sum::<usize>();
    let widest = |at: usize| table.iter().filter_map(|cells| cells.get(at)).map(size).max().unwrap_or(0);
    let wanted: Vec<_> = (0..heading.len()).map(widest).collect();
    let total = |cap: usize| wanted.iter().map(|size| cap.min(*size) + GAP.len()).sum::<usize>();
    let Some(cap) = (MIN_COLUMN..=width).rfind(|cap| total(*cap) <= width + GAP.len()) else {
        let field = |(name, value): (&Vec<Piece>, &Vec<Piece>)| {
            wrap(&[name, &[piece(": ", FAINT)][..], value].concat(), width, &[], &[])
        };
        let records = body.iter().map(|cells| heading.iter().zip(cells).flat_map(field).collect());
        return records.collect::<Vec<Vec<Row>>>().join(&Row::default());
    };
    let sizes: Vec<_> = wanted.iter().map(|size| cap.min(*size)).collect();
    let rule = row(sizes.iter().map(|size| "─".repeat(*size)).collect::<Vec<_>>().join(GAP), FAINT);
    let body = body.iter().flat_map(|cells| side_by_side(cells, &sizes));
    side_by_side(heading, &sizes).into_iter().chain([rule]).chain(body).collect()
}

fn side_by_side(cells: &[Vec<Piece>], sizes: &[usize]) -> Vec<Row> {
    let cells: Vec<_> = cells.iter().zip(sizes).map(|(cell, size)| wrap(cell, *size, &[], &[])).collect();
    let line = |at: usize| {
        let (mut pieces, mut padding) = (Vec::new(), 0);
        for (cell, size) in cells.iter().zip(sizes) {
            let part = cell.get(at).cloned().unwrap_or_default();
            pieces.push(piece(" ".repeat(padding), PLAIN));
            padding = size.saturating_sub(part.width()) + GAP.len();
            pieces.extend(part.spans);
        }
        pieces.into()
    };
    (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(line).collect()
}
