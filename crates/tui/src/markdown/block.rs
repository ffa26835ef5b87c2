//! Whole blocks of Markdown as rows.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use ratatui::style::{Modifier, Style};

use super::{highlight::Highlighter, table};
use crate::text::{ACCENT, FAINT, PLAIN, Piece, Row, STRONG, piece, row, wrap};

/// How many levels of lists and quotes get a margin.
const MAX_MARGINS: usize = 8;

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
    /// Each open link's address, and the piece at which its text begins.
    links: Vec<(String, usize)>,
    code: Option<(Highlighter, String)>,
    table: Vec<Vec<Vec<Piece>>>,
}

pub fn render(text: &str, width: usize) -> Vec<Row> {
    let mut writer = Writer { width, ..Writer::default() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    Parser::new_ext(text, options).for_each(|event| writer.take(event));
    writer.end_line();
    writer.rows
}

impl Writer {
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
                self.lists.push(first);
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
            TagEnd::List(_) => drop(self.lists.pop()),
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
