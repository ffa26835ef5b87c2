//! Finds what is worth reading in a page.
//!
//! Invariant: the article stands for the page only if little is lost by that, and no page takes more than
//! the limits below. Parsing can take quadratic time, so it goes piece by piece.

use std::time::{Duration, Instant};

use dom_query::Document;
use dom_smoothie::{Config, Readability};
use html5ever::{ParseOpts, parse_document, tendril::TendrilSink};
use pawl_core::text::one_line;
use reqwest::Url;

use crate::{
    markdown::{self, Rendered},
    readable::Page,
};

const PIECE: usize = 1024;
const MAX_NODES: usize = 500_000;
const MAX_NESTING: usize = 2_000;
const MAX_PARSE_TIME: Duration = Duration::from_secs(10);
/// Beyond these, no article is looked for.
const ARTICLE_NODES: usize = 100_000;
const ARTICLE_DEPTH: usize = 64;
/// A page with fewer bytes of prose is shown whole.
const MIN_ARTICLE: usize = 500;

pub fn read(html: &str, url: &Url) -> Page {
    read_with(html, url, article)
}

pub fn read_whole(html: &str, url: &Url) -> Page {
    read_with(html, url, |_, _, _| None)
}

/// A piece of HTML without its markup.
pub fn text_of(fragment: String) -> String {
    Document::fragment(fragment).text().to_string()
}

/// `part` may give what stands for the page.
fn read_with(html: &str, url: &Url, part: fn(Document, &Rendered, &Url) -> Option<Rendered>) -> Page {
    let (document, cut) = parse(html);
    let title = one_line(&document.select_single("head > title").text(), 300);
    let mut base = document.base_uri().and_then(|base| url.join(&base).ok()).unwrap_or_else(|| url.clone());
    // Links don't inherit a password. This fails only for URLs that can't hold one.
    let _ = (base.set_username(""), base.set_password(None));
    let whole = markdown::render(&document, &base);
    let chosen = part(document, &whole, &base).unwrap_or(whole);
    let overflow = (chosen.text.len() >= markdown::MAX_TEXT).then(|| "the page's text is too long".into());
    Page { title, markdown: chosen.text, cut: cut.or(overflow) }
}

fn parse(html: &str) -> (Document, Option<String>) {
    let mut options = ParseOpts::default();
    options.tree_builder.scripting_enabled = false;
    let mut parser = parse_document(Document::default(), options);
    let (started, mut rest, mut cut) = (Instant::now(), html, None);
    while !rest.is_empty() && cut.is_none() {
        let piece;
        (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE));
        parser.process(piece.into());
        let document = &parser.tokenizer.sink.sink;
        let mut open = std::iter::successors(Some(document.root()), |node| node.last_child());
        if document.tree.len() > MAX_NODES {
            cut = Some(format!("the page has more than {MAX_NODES} parts"));
        } else if open.nth(MAX_NESTING).is_some() {
            cut = Some(format!("the page nests more than {MAX_NESTING} levels deep"));
        } else if started.elapsed() > MAX_PARSE_TIME {
            cut = Some(format!("the page was not parsed after {MAX_PARSE_TIME:?}"));
        }
    }
    (parser.finish(), cut)
}

fn article(document: Document, whole: &Rendered, base: &Url) -> Option<Rendered> {
    let is_index = whole.tally.linked > whole.tally.prose;
    if is_index
        || whole.tally.prose < MIN_ARTICLE
        || whole.depth > ARTICLE_DEPTH
        || document.tree.len() > ARTICLE_NODES
    {
        return None;
    }
    document.select("template").remove();
    // Readability takes class names such as `comment` in code, and `header` on a heading, for clutter.
    document
        .select("pre span, h1, h2, h3, h4, h5, h6, :is(h1, h2, h3, h4, h5, h6) *")
        .remove_attrs(&["class", "id"]);
    let config = Config { keep_classes: true, disable_json_ld: true, ..Config::default() };
    let found = Readability::with_document(document, None, Some(config)).ok()?.parse().ok()?;
    let article = markdown::render(&parse(&found.content).0, base);
    let (kept, all) = (&article.tally, &whole.tally);
    let keeps_text = (kept.prose + kept.linked) * 3 >= (all.prose + all.linked) * 2;
    (keeps_text && kept.code_and_tables >= all.code_and_tables).then_some(article)
}
