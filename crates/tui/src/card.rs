//! One call of a tool: while it runs, and what is left of it afterwards.

use pawl_agent::{
    describe,
    internal::{
        event::{FileChange, Finished},
        message::ToolCall,
        todo,
    },
};
use ratatui::style::Style;

use crate::text::{ACCENT, BAD, FAINT, GOOD, PLAIN, Row, STRONG, counted, fit, piece, printed, tail, wrap};

/// How many lines are shown of a running call, a finished one, a diff, and a command that the user typed.
const LIVE_LINES: usize = 5;
const RESULT_LINES: usize = 5;
const DIFF_LINES: usize = 40;
const OWN_LINES: usize = 200;
/// How many bytes are kept of what a running call prints.
const MAX_LIVE: usize = 64 << 10;
/// Their results are for the model, and only their size is told.
const QUIET: [&str; 8] =
    ["read", "grep", "glob", "find_tools", "skill", "web_fetch", "web_search", todo::TOOL];

pub struct Card {
    pub id: String,
    pub title: String,
    pub is_started: bool,
    /// The user typed it.
    pub is_own: bool,
    /// Its change has just been shown, in an approval.
    pub was_shown: bool,
    pub files: Vec<FileChange>,
    pub live: String,
}

impl Card {
    pub fn new(call: &ToolCall) -> Self {
        let title = match (call.name.as_str(), call.arguments["name"].as_str()) {
            (todo::TOOL, _) | ("use_tool", Some(todo::TOOL)) => todo::TOOL.into(),
            ("use_tool", Some(name)) => {
                let given = &call.arguments["arguments"];
                let parsed = given.as_str().and_then(|text| serde_json::from_str(text).ok());
                let arguments =
                    parsed.unwrap_or_else(|| given.as_object().cloned().unwrap_or_default().into());
                describe::call(&ToolCall { id: String::new(), name: name.into(), arguments })
            }
            _ => describe::call(call),
        };
        let (is_started, is_own, was_shown, files, live) = Default::default();
        Self { id: call.id.clone(), title, is_started, is_own, was_shown, files, live }
    }

    pub fn hear(&mut self, text: &str) {
        self.live += text;
        if self.live.len() > 2 * MAX_LIVE {
            self.live = tail(&self.live, MAX_LIVE).into();
        }
    }

    pub fn running(&self, width: usize) -> Vec<Row> {
        let mut lines: Vec<_> = tail(&self.live, 4096).lines().rev().take(LIVE_LINES).collect();
        lines.reverse();
        let output = lines.into_iter().map(|line| inset(&printed(line), FAINT, width));
        self.heading("○", ACCENT, "", width).into_iter().chain(output).collect()
    }

    /// `diff` is of the files that it changed.
    pub fn finished(&self, finished: &Finished, diff: &str, width: usize) -> Vec<Row> {
        let (mark, style) = if finished.is_error { ("✗", BAD) } else { ("●", GOOD) };
        let lines: Vec<_> = finished.output.lines().collect();
        let changes: Vec<_> = diff.lines().skip_while(|line| !line.starts_with("@@")).collect();
        let count = |sign: char| changes.iter().filter(|line| line.starts_with(sign)).count();
        let (summary, body) = if !changes.is_empty() {
            let shown = if self.was_shown { &[][..] } else { &changes };
            let body = folded(shown, DIFF_LINES, 0, width, |line| inset(line, diff_style(line), width));
            (format!("  +{} -{}", count('+'), count('-')), body)
        } else if !finished.is_error && QUIET.contains(&finished.name.as_str()) {
            let noun = if finished.name == todo::TOOL { "item" } else { "line" };
            (format!("  {}", counted(lines.len(), noun)), Vec::new())
        } else {
            let (limit, style) = if self.is_own { (OWN_LINES, PLAIN) } else { (RESULT_LINES, FAINT) };
            let body = match lines[..] {
                // The one line of a failure is its cause.
                [only] if finished.is_error && only.len() < 1000 => wrap(
                    &[piece(printed(only), BAD)],
                    width,
                    &[piece("  │ ", FAINT)],
                    &[piece("  │ ", FAINT)],
                ),
                _ => folded(&lines, 2, limit - 2, width, |line| inset(&printed(line), style, width)),
            };
            (String::new(), body)
        };
        [self.heading(mark, style, &summary, width), body].concat()
    }

    fn heading(&self, mark: &str, style: Style, summary: &str, width: usize) -> Vec<Row> {
        let (tool, subject) = self.title.split_at(self.title.find(' ').unwrap_or(self.title.len()));
        let pieces = [piece(tool, STRONG), piece(subject, PLAIN), piece(summary, FAINT)];
        wrap(&pieces, width, &[piece(format!("{mark} "), style)], &[piece("  ", PLAIN)])
    }
}

pub fn diff_style(line: &str) -> Style {
    match line.as_bytes() {
        [b'@', b'@', ..] => ACCENT,
        [b'+', ..] => GOOD,
        [b'-', ..] => BAD,
        _ => PLAIN,
    }
}

fn inset(line: &str, style: Style, width: usize) -> Row {
    fit(vec![piece("  │ ", FAINT), piece(line, style)].into(), width)
}

/// The first `head` and the last `end` lines.
fn folded(lines: &[&str], head: usize, end: usize, width: usize, show: impl Fn(&str) -> Row) -> Vec<Row> {
    let rows = |lines: &[&str]| lines.iter().map(|line| show(line)).collect::<Vec<_>>();
    match lines.len().saturating_sub(head + end) {
        0 | 1 => rows(lines),
        hidden => {
            let note = inset(&format!("… {hidden} more lines (Ctrl-O)"), FAINT, width);
            [rows(&lines[..head]), vec![note], rows(&lines[head + hidden..])].concat()
        }
    }
}
