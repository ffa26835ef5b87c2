//! A session's events as rows.
//!
//! Invariant: a finished row is handed out once and forgotten, so a frame costs the same however long the session is.

use std::{collections::VecDeque, path::Path};

use pawl_agent::{
    Pawl, describe,
    internal::{
        Tree,
        approval::{About, Approval},
        event::{Event, Finished, Outcome, Record, Status},
        hook::Moment,
        message::Reply,
        text::{exact, one_line},
    },
};

use crate::{
    card::{Card, diff_style},
    markdown::Markdown,
    panel::{Content, Page},
    text::{ACCENT, BAD, FAINT, NOTABLE, PLAIN, Row, STRONG, breaks, counted, paragraph, piece, row, tail},
};

/// How many outputs the panel can go back to.
const MAX_PAGES: usize = 200;
/// How many lines of the user's own message are shown.
const MAX_ECHO: usize = 30;

#[derive(Default)]
pub struct Transcript {
    pub width: usize,
    finished: Vec<Row>,
    /// Whether the latest finished row has text.
    is_tight: bool,
    markdown: Markdown,
    /// Of the reply that is coming.
    text: String,
    reasoning: String,
    has_thought: bool,
    cards: Vec<Card>,
    /// The run is one call of the user's, whose card tells how it ended.
    is_told: bool,
    tree: Tree,
    is_scripted: bool,
    /// The text of the run's latest reply. A workflow or a team may end with another.
    answer: String,
    pages: VecDeque<Page>,
}

impl Transcript {
    pub fn take(&mut self) -> Vec<Row> {
        std::mem::take(&mut self.finished)
    }

    /// Adds rows after an empty one.
    pub fn block(&mut self, rows: Vec<Row>) {
        self.gap();
        self.extend(rows);
    }

    pub fn note(&mut self, text: &str) {
        self.block(paragraph(piece("· ", FAINT), text, FAINT, self.width));
    }

    pub fn error(&mut self, text: &str) {
        self.block(paragraph(piece("✗ ", BAD), text, BAD, self.width));
    }

    pub fn echo(&mut self, text: &str) {
        let mut rows = paragraph(piece("› ", ACCENT), text, STRONG, self.width);
        if rows.len() > MAX_ECHO {
            let hidden = rows.drain(MAX_ECHO - 1..).count();
            rows.push(row(format!("  … {hidden} more lines"), FAINT));
        }
        self.block(rows);
    }

    fn gap(&mut self) {
        if std::mem::take(&mut self.is_tight) {
            self.finished.push(Row::default());
        }
    }

    fn extend(&mut self, rows: Vec<Row>) {
        self.is_tight = rows.last().map_or(self.is_tight, |last| last.width() > 0);
        self.finished.extend(rows);
    }

    pub fn hear_text(&mut self, text: &str) {
        if self.text.is_empty() && !text.is_empty() {
            self.fold_reasoning();
            self.gap();
        }
        self.text += text;
        let rows = self.markdown.push(text, self.width);
        self.extend(rows);
    }

    pub fn hear_reasoning(&mut self, text: &str) {
        self.reasoning += text;
    }

    pub fn hear_progress(&mut self, call: &str, text: &str) {
        self.card(call).into_iter().for_each(|card| card.hear(text));
    }

    fn card(&mut self, id: &str) -> Option<&mut Card> {
        self.cards.iter_mut().find(|card| card.id == id)
    }

    fn fold_reasoning(&mut self) {
        if !self.has_thought && !self.reasoning.trim().is_empty() {
            let words = counted(self.reasoning.split_whitespace().count(), "word");
            self.block(vec![row(format!("▸ thought for {words} (Ctrl-O)"), FAINT)]);
            self.has_thought = true;
        }
    }

    /// Ends the reply that was coming. What was printed of it can't be taken back.
    fn end_reply(&mut self) {
        self.fold_reasoning();
        let rows = self.markdown.finish(self.width);
        self.extend(rows);
        if std::mem::take(&mut self.has_thought) {
            let content = Content::Text(self.reasoning.clone());
            self.keep(Page { title: "reasoning".into(), content });
        }
        (self.text, self.reasoning) = Default::default();
    }

    fn keep(&mut self, page: Page) {
        if self.pages.len() == MAX_PAGES {
            self.pages.pop_front();
        }
        self.pages.push_back(page);
    }

    /// The oldest first, and last those that still grow.
    pub fn pages(&self) -> Vec<Page> {
        let thinking = Some(("reasoning", &self.reasoning)).filter(|(_, text)| !text.is_empty());
        let running = self.running().map(|card| (card.title.as_str(), &card.live));
        let page = |(title, text): (&str, &String)| Page {
            title: format!("{title} (so far)"),
            content: Content::Text(text.clone()),
        };
        self.pages.iter().cloned().chain(thinking.into_iter().chain(running).map(page)).collect()
    }

    fn running(&self) -> impl Iterator<Item = &Card> {
        self.cards.iter().filter(|card| card.is_started)
    }

    /// What is not finished yet.
    pub fn live(&self) -> Vec<Row> {
        let mut rows = self.markdown.unfinished(self.width);
        let thought = tail(&self.reasoning, 400).lines().rfind(|line| !line.trim().is_empty());
        let thought =
            thought.filter(|_| !self.has_thought).map(|line| row(format!("▸ {}", line.trim()), FAINT));
        let cards = self.running().flat_map(|card| card.running(self.width));
        let more: Vec<_> = thought.into_iter().chain(cards).chain(self.branches(PLAIN)).collect();
        rows.extend((self.is_tight && !more.is_empty()).then(Row::default).into_iter().chain(more));
        rows
    }

    /// Forgets what was under way, as when another session is opened.
    pub fn reset(&mut self) {
        self.end_reply();
        self.cards.clear();
        self.tree = Tree::default();
    }

    fn branches(&self, style: ratatui::style::Style) -> impl Iterator<Item = Row> {
        self.tree.lines().into_iter().map(move |line| row(line, style))
    }

    /// The tree of steps and sub-agents goes into the scrollback once nothing in it is under way.
    pub fn show_branch(&mut self, record: &Record) {
        self.tree.apply(record);
        let rows = if self.tree.is_at_work() { Vec::new() } else { Vec::from_iter(self.branches(FAINT)) };
        if !rows.is_empty() {
            self.tree = Tree::default();
            self.block(rows);
        }
    }

    pub async fn show(&mut self, record: &Record, pawl: &Pawl, workspace: &Path) {
        self.show_branch(record);
        let event = &record.event;
        match event {
            Event::RunStarted(_) => (self.is_told, self.is_scripted, self.answer) = Default::default(),
            Event::StepStarted(_) | Event::StepFinished(_) => self.is_scripted = true,
            Event::ChildReported(_) => {}
            Event::ApprovalRequested(timer @ Approval { about: About::Timer { .. }, .. }) => {
                self.note(&timer.prompt)
            }
            Event::InputReceived(_) => self.echo(&describe::request(event).unwrap_or_default().join("\n")),
            Event::CallRequested { call, .. } => self.cards.push(Card { is_own: true, ..Card::new(call) }),
            Event::CallMade { call, .. } => self.cards.push(Card::new(call)),
            Event::ModelReplied { reply, .. } => self.show_reply(reply),
            Event::ToolStarted(started) => {
                if let Some(card) = self.card(&started.id) {
                    (card.is_started, card.files) = (true, started.intent.files.clone());
                }
            }
            Event::ToolFinished(finished) => self.show_result(finished, pawl, workspace).await,
            Event::RunFinished(outcome) => {
                if self.is_scripted && outcome.text != self.answer {
                    self.hear_text(&outcome.text);
                    self.end_reply();
                }
                self.show_end(outcome)
            }
            // A blocked call or message has an error of its own.
            Event::Hooked(hooked)
                if matches!(hooked.on, Moment::BeforeTool | Moment::Message)
                    && hooked.reaction.blocked.is_some() => {}
            // An approval is shown only while it is open, and its answer by what follows.
            Event::ApprovalRequested(_)
            | Event::ApprovalDecided(_)
            | Event::RunCancelling { .. }
            | Event::Tainted { .. }
            | Event::FilesChanged(_) => {}
            other => {
                let Some(notice) = describe::notice(other) else { return };
                let is_void = !self.text.is_empty();
                self.end_reply();
                self.note(&if is_void { format!("the reply above was dropped; {notice}") } else { notice });
            }
        }
    }

    fn show_reply(&mut self, reply: &Reply) {
        if !reply.text.starts_with(&self.text) {
            self.end_reply();
            self.note("the reply as it was kept:");
        }
        self.reasoning.clone_from(&reply.reasoning);
        self.answer.clone_from(&reply.text);
        self.hear_text(&reply.text[self.text.len()..]);
        self.end_reply();
        self.cards = reply.tool_calls.iter().map(Card::new).collect();
    }

    async fn show_result(&mut self, finished: &Finished, pawl: &Pawl, workspace: &Path) {
        let Some(at) = self.cards.iter().position(|card| card.id == finished.id) else { return };
        let (card, mut diff) = (self.cards.remove(at), String::new());
        for file in card.files.iter().filter(|_| !finished.is_error) {
            let name = file.path.strip_prefix(workspace).unwrap_or(&file.path).to_string_lossy();
            match pawl.changed(file).await {
                Ok(changed) => diff.extend(changed.map(|changed| changed.diff(&name))),
                Err(error) => self.error(&error.to_string()),
            }
        }
        self.is_told = card.is_own;
        self.block(card.finished(finished, &diff, self.width));
        let content = if diff.is_empty() { Content::Output(finished.clone()) } else { Content::Diff(diff) };
        self.keep(Page { title: card.title, content });
    }

    pub fn show_end(&mut self, outcome: &Outcome) {
        self.reset();
        match (outcome.status, &outcome.error) {
            _ if std::mem::take(&mut self.is_told) => {}
            (Status::Cancelled, _) => self.note("interrupted"),
            (_, Some(failure)) => self.error(&failure.message),
            (Status::Completed, None) if outcome.text.trim().is_empty() => {
                self.note("the model ended its turn without a word")
            }
            (_, None) => {}
        }
    }

    /// All that is approved goes into the scrollback, so that no part is hidden by the height of the screen.
    /// Gives its number of rows.
    pub fn show_approval(&mut self, Approval { prompt, about, .. }: &Approval) -> usize {
        let (heading, body) = prompt.split_once('\n').unwrap_or((prompt, ""));
        let rows = match about {
            // The plan is the reply above.
            About::Plan => return 0,
            About::Question { .. } | About::Timer { .. } => {
                paragraph(piece("? ", NOTABLE), prompt, PLAIN, self.width)
            }
            About::Call { call, .. } | About::Host { call, .. } => {
                self.card(call).into_iter().for_each(|card| card.was_shown = true);
                let mut rows =
                    paragraph(piece("? ", NOTABLE), &exact(&one_line(heading, 2000)), STRONG, self.width);
                let is_diff = body.starts_with("--- ");
                // The margin keeps a command from posing as pawl's own words.
                for line in body.split_terminator('\n').map(exact) {
                    let style = if is_diff { diff_style(&line) } else { PLAIN };
                    let parts = breaks(&line, self.width.saturating_sub(4)).into_iter();
                    rows.extend(parts.map(|part| {
                        let margin = if part.start == 0 { "  │ " } else { "  ┆ " };
                        Row::from(vec![piece(margin, NOTABLE), piece(&line[part], style)])
                    }));
                }
                rows
            }
        };
        let count = rows.len();
        self.block(rows);
        count
    }
}
