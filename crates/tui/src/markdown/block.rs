//! Whole blocks of Markdown as rows.

use std::collections::HashMap;

use pulldown_cmark::{BrokenLink, CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use ratatui::style::{Modifier, Style};

use super::{highlight::Highlighter, table};
use crate::text::{ACCENT, FAINT, PLAIN, Piece, Row, STRONG, piece, row, wrap};

/// How many levels of lists and quotes get a margin.
const MAX_MARGINS: usize = 8;

/// What the blocks so far mean for the next.
#[derive(Default)]
pub struct Before {
    /// The numbered list that they ended in.
    pub list: Option<Numbering>,
    /// Where reference links lead, by their labels in lower case.
    pub addresses: HashMap<String, String>,
}

/// An item that repeats the number `written` is shown as `next`.
#[derive(Clone, Copy)]
pub struct Numbering {
    written: u64,
    next: u64,
}

pub struct Rendered {
    pub rows: Vec<Row>,
    pub list: Option<Numbering>,
    /// Those that this block defines.
    pub addresses: Vec<(String, String)>,
}

#[derive(Default)]
struct Writer {
    width: usize,
    rows: Vec<Row>,
    /// Of the line that is being written.
    pieces: Vec<Piece>,
    styles: Vec<Style>,
    /// For the next row, and for those after it.
    margins: Vec<(Piece, Piece)>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// Of the latest outermost block, if that is a numbered list.
    list: Option<Numbering>,
    /// Each open link's address, and the piece at which its text begins.
    links: Vec<(String, usize)>,
    code: Option<(Highlighter, String)>,
    table: Vec<Vec<Vec<Piece>>>,
}

/// The definition of a reference link is shown too: the link may have been given out before it came.
pub fn render(text: &str, before: &Before, width: usize) -> Rendered {
    let mut writer = Writer { width, list: before.list, ..Writer::default() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let defined = |link: BrokenLink<'_>| {
        before
            .addresses
            .get(&link.reference.to_lowercase())
            .map(|address| (address.clone().into(), "".into()))
    };
    let parser = Parser::new_with_broken_link_callback(text, options, Some(defined));
    let definitions = parser.reference_definitions().iter();
    let (addresses, mut spans): (_, Vec<_>) =
        definitions.map(|(label, to)| ((label.to_lowercase(), to.dest.to_string()), to.span.clone())).unzip();
    spans.sort_by_key(|span| span.start);
    let mut spans = spans.into_iter().peekable();
    for (event, range) in parser.into_offset_iter() {
        while let Some(span) = spans.next_if(|span| writer.styles.is_empty() && span.start < range.start) {
            writer.define(&text[span]);
        }
        writer.take(event);
    }
    writer.end_line();
    spans.for_each(|span| writer.define(&text[span]));
    Rendered { rows: writer.rows, list: writer.list, addresses }
}

impl Writer {
    fn define(&mut self, definition: &str) {
        for line in definition.lines() {
            self.write(line, FAINT);
            self.end_line();
        }
    }

    fn take(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) => match &mut self.code {
                Some((_, code)) => code.push_str(&text),
                None => self.write(&text, PLAIN),
            },
            Event::Code(code) => self.write(&code, ACCENT),
            // Models mean their line breaks.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Html(line) => {
                self.write(line.trim_end(), PLAIN);
                self.end_line();
            }
            Event::Rule => {
                self.list.take_if(|_| self.styles.is_empty());
                self.begin_block();
                self.rows.push(row("─".repeat(self.width.min(40)), FAINT));
            }
            Event::TaskListMarker(done) => self.write(if done { "[x] " } else { "[ ] " }, PLAIN),
            Event::InlineHtml(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text)
            | Event::FootnoteReference(text) => self.write(&text, PLAIN),
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        let mut style = PLAIN;
        let is_outermost = self.styles.is_empty();
        let list_before = self.list.take_if(|_| is_outermost);
        match tag {
            Tag::Paragraph | Tag::HtmlBlock | Tag::Table(_) => self.begin_block(),
            Tag::Heading { .. } => {
                self.begin_block();
                style = STRONG.patch(ACCENT);
            }
            Tag::BlockQuote(_) => {
                self.begin_block();
                self.margins.push((piece("│ ", FAINT), piece("│ ", FAINT)));
            }
            Tag::CodeBlock(kind) => {
                self.begin_block();
                let language = if let CodeBlockKind::Fenced(language) = &kind { language } else { "" };
                self.code = Some((Highlighter::new(language), String::new()));
            }
            Tag::List(first) => {
                self.begin_block();
                let goes_on = list_before.filter(|list| Some(list.written) == first);
                self.lists.push(goes_on.map(|list| list.next).or(first));
                if is_outermost {
                    self.list = first.map(|written| Numbering { written, next: written });
                }
            }
            Tag::Item => {
                let mark = match self.lists.last_mut() {
                    Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
                    Some(None) | None => "• ".into(),
                };
                self.margins.push((piece(&mark, FAINT), piece(" ".repeat(mark.chars().count()), PLAIN)));
            }
            Tag::TableHead | Tag::TableRow => self.table.push(Vec::new()),
            Tag::Emphasis => style = PLAIN.add_modifier(Modifier::ITALIC),
            Tag::Strong => style = STRONG,
            Tag::Strikethrough => style = PLAIN.add_modifier(Modifier::CROSSED_OUT),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.to_string(), self.pieces.len()));
                style = PLAIN.add_modifier(Modifier::UNDERLINED);
            }
            _ => {}
        }
        self.styles.push(self.style().patch(style));
    }

    fn end(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::Paragraph | TagEnd::Heading(_) => self.end_line(),
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                // An empty item still has its mark.
                if self.margins.last().is_some_and(|(next, rest)| next != rest) {
                    self.write("", PLAIN);
                }
                self.end_line();
                self.margins.pop();
            }
            TagEnd::List(_) => {
                if let (Some(Some(next)), Some(list)) = (self.lists.pop(), &mut self.list) {
                    list.next = next;
                }
            }
            TagEnd::CodeBlock => {
                let Some((mut highlighter, code)) = self.code.take() else { return };
                for line in code.lines() {
                    let (margin, _) = self.margins();
                    self.rows.push([margin, highlighter.line(line)].concat().into());
                }
            }
            TagEnd::TableCell => {
                self.table.last_mut().into_iter().for_each(|row| row.push(std::mem::take(&mut self.pieces)))
            }
            TagEnd::Table => self.rows.extend(table::render(std::mem::take(&mut self.table), self.width)),
            TagEnd::Link | TagEnd::Image => {
                let Some((address, start)) = self.links.pop() else { return };
                // The words of a link must not hide where it leads.
                if self.pieces.iter().skip(start).map(|piece| &*piece.content).collect::<String>() != address
                {
                    self.write(&format!(" ({address})"), FAINT);
                }
            }
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn write(&mut self, text: &str, style: Style) {
        self.pieces.push(piece(text, self.style().patch(style)));
    }

    fn begin_block(&mut self) {
        self.end_line();
        if self.margins.is_empty() && !self.rows.is_empty() {
            self.rows.push(Row::default());
        }
    }

    fn end_line(&mut self) {
        if !self.pieces.is_empty() {
            let (first, rest) = self.margins();
            self.rows.extend(wrap(&std::mem::take(&mut self.pieces), self.width, &first, &rest));
        }
    }

    /// Uses up the marks of list items.
    fn margins(&mut self) -> (Vec<Piece>, Vec<Piece>) {
        let used = |(next, rest): &mut (Piece, Piece)| (std::mem::replace(next, rest.clone()), rest.clone());
        self.margins.iter_mut().take(MAX_MARGINS).map(used).unzip()
    }
}
