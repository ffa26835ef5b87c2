//! Markdown as the messages of each chat service.

mod read;

use pawl_channels::markup::{Dialect, Limit, parts};
use pulldown_cmark::{Event, Options, Parser};

use crate::Dice;

pub fn check(bytes: &[u8]) {
    let (markdown, mut dice) = (String::from_utf8_lossy(bytes), Dice::of(bytes));
    let dialect = dice.pick(&[Dialect::Telegram, Dialect::Discord, Dialect::Slack, Dialect::WhatsApp]);
    // Small limits bring many cuts into a small input.
    let most = if bytes.len() < 512 { dice.pick(&[16, 40, 120, 2000]) } else { 2000 };
    let (limit, size): (_, fn(&str) -> usize) = match dialect {
        Dialect::Slack => (Limit::Bytes(most), str::len),
        _ => (Limit::Utf16(most), |text| text.encode_utf16().count()),
    };
    let parts = parts(&markdown, dialect, limit);
    assert_eq!(parts.is_empty(), markdown.trim().is_empty());
    let mut sent = String::new();
    for part in &parts {
        let context = || format!("{dialect:?} within {most}: {part:?}");
        assert!(!part.plain.trim().is_empty() && size(&part.plain) <= most, "{}", context());
        assert!(dialect == Dialect::Telegram || size(&part.marked) <= most, "{}", context());
        let shown =
            read::as_shown(&part.marked, dialect).unwrap_or_else(|why| panic!("{why}: {}", context()));
        // WhatsApp has no links, so a piece of an address can't lead to the whole, as it does in the plain form.
        let may_differ = dialect == Dialect::WhatsApp && parts.len() > 1 && part.plain.contains(" (http");
        assert!(may_differ || read::ink(&shown, dialect) == read::ink(&part.plain, dialect), "{}", context());
        sent += &shown;
    }

    let mut sent = sent.chars();
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    for event in Parser::new_ext(&markdown, options) {
        if let Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text) = event {
            let is_kept = text.chars().filter(|c| c.is_alphanumeric()).all(|c| sent.any(|other| other == c));
            assert!(is_kept, "{text:?} is lost for {dialect:?} within {most}: {parts:?}");
        }
    }
}
