//! A list to choose from, narrowed by what is typed.

use crate::text::{ACCENT, FAINT, PLAIN, Row, STRONG, columns, fit, piece, row};

const MAX_ROWS: usize = 8;

#[derive(Clone)]
pub struct Item {
    pub label: String,
    pub detail: String,
    /// What choosing it gives.
    pub value: String,
}

impl Item {
    pub fn new(label: impl Into<String>, detail: impl Into<String>, value: impl Into<String>) -> Self {
        Self { label: label.into(), detail: detail.into(), value: value.into() }
    }
}

#[derive(Default)]
pub struct Menu {
    items: Vec<Item>,
    at: usize,
    pub was_stepped: bool,
}

impl Menu {
    /// Those that match, the best first, and otherwise in their order.
    pub fn matching(all: &[Item], query: &str) -> Self {
        let query = query.to_lowercase();
        let mut ranked: Vec<_> = all.iter().filter_map(|item| Some((rank(item, &query)?, item))).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        Self {
            items: ranked.into_iter().take(1000).map(|(_, item)| item.clone()).collect(),
            ..Self::default()
        }
    }

    pub fn chosen(&self) -> Option<&Item> {
        self.items.get(self.at)
    }

    pub fn step(&mut self, by: isize) {
        self.was_stepped = true;
        self.at = (self.at as isize + by).rem_euclid(self.items.len().max(1) as isize) as usize;
    }

    pub fn rows(&self, width: usize, height: usize) -> Vec<Row> {
        let height = height.clamp(1, MAX_ROWS);
        let top = (self.at + 1).saturating_sub(height);
        let shown = || self.items.iter().enumerate().skip(top).take(height);
        let room = |item: &Item| if item.detail.is_empty() { width } else { width * 3 / 5 }.saturating_sub(2);
        let widest = shown().map(|(_, item)| columns(&item.label).min(room(item))).max().unwrap_or(0);
        let mut rows = Vec::new();
        for (at, item) in shown() {
            let (mark, style) = if at == self.at { ("▸ ", STRONG.patch(ACCENT)) } else { ("  ", PLAIN) };
            let label = fit(row(&item.label, style), room(item));
            let padding = " ".repeat(widest.saturating_sub(label.width()) + 2);
            let detail = (!item.detail.is_empty()).then(|| piece(padding + item.detail.as_str(), FAINT));
            rows.push([piece(mark, style)].into_iter().chain(label.spans).chain(detail).collect());
        }
        if self.items.len() > height {
            rows.push(row(format!("  {} of {}", self.at + 1, self.items.len()), FAINT));
        }
        rows
    }
}

/// Lower is better. `query` is in lower case.
fn rank(item: &Item, query: &str) -> Option<u8> {
    let label = item.label.to_lowercase();
    let name = label.rsplit('/').next().unwrap_or_default();
    let has_words = || {
        let all = format!("{label} {} {}", item.detail, item.value).to_lowercase();
        query.split_whitespace().all(|word| all.contains(word))
    };
    // In a sentence, nearly any letters can be found in order.
    let has_letters = || {
        let mut letters = label.chars();
        !label.contains(' ') && query.chars().all(|wanted| letters.any(|letter| letter == wanted))
    };
    match () {
        () if query.is_empty() || name == query => Some(0),
        () if name.starts_with(query) => Some(1),
        () if label.contains(query) => Some(2),
        () if query.len() > 2 && has_words() => Some(3),
        () => has_letters().then_some(4),
    }
}
