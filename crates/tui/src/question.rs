//! An open approval, and which keys answer it.
//!
//! Invariant: only what is begun after the question could be read is an answer. Keys that were on their way go on
//! into the message that they were meant for.

use std::time::Duration;

use pawl_agent::internal::{
    approval::{About, Answer, Approval, Verdict},
    policy::Rule,
    text::exact,
};
use tokio::time::Instant;

use crate::text::{FAINT, NOTABLE, PLAIN, Row, STRONG, paragraph, piece, wrap};

/// How long the question must have been there, with no key pressed.
const PAUSE: Duration = Duration::from_millis(400);
/// How long a `y` or `n` must stay alone, so that it is not the start of a word.
const ALONE: Duration = Duration::from_millis(800);

pub struct Question {
    pub approval: Approval,
    /// How many rows it took in the scrollback.
    rows: usize,
    pub ready_at: Instant,
    /// What is in the editor was typed as an answer.
    pub is_answered: bool,
    /// When the letter in the editor becomes the answer, unless a key comes first.
    pub decides_at: Option<Instant>,
    /// The plan as the user has rewritten it.
    pub edited: Option<String>,
}

impl Question {
    pub fn new(approval: Approval, rows: usize) -> Self {
        Self {
            approval,
            rows,
            ready_at: Instant::now() + PAUSE,
            is_answered: false,
            decides_at: None,
            edited: None,
        }
    }

    /// Call this before each key or paste.
    pub fn note_key(&mut self, is_draft_empty: bool) {
        self.decides_at = None;
        self.is_answered |= is_draft_empty && self.ready_at <= Instant::now();
        if !self.is_answered {
            self.pause();
        }
    }

    pub fn pause(&mut self) {
        self.ready_at = Instant::now() + PAUSE;
    }

    /// Call this after a `y` or `n` on an empty line.
    pub fn note_letter(&mut self) {
        self.decides_at = (self.is_answered && self.takes_yes_or_no()).then(|| Instant::now() + ALONE);
    }

    fn takes_yes_or_no(&self) -> bool {
        !matches!(self.approval.about, About::Question { .. })
    }

    pub fn plan(&self) -> Option<&str> {
        let proposed = self.approval.prompt.split_once('\n').map_or("", |(_, plan)| plan);
        (self.approval.about == About::Plan).then(|| self.edited.as_deref().unwrap_or(proposed))
    }

    pub fn answer(&self, words: &str) -> Answer {
        let number = format!("{}. ", words.trim());
        let is_number = words.trim().parse::<u8>().is_ok() && !self.takes_yes_or_no();
        let option = self.approval.prompt.lines().rev().find_map(|line| line.strip_prefix(&number));
        let mut answer = Answer::typed(option.filter(|_| is_number).unwrap_or(words), &self.approval);
        if let Some(plan) = self.edited.as_ref().filter(|_| answer.verdict == Verdict::Approved) {
            answer.text = format!("I have rewritten it. Follow this version:\n{plan}");
        }
        answer
    }

    pub fn rows(&self, is_draft_empty: bool, width: usize, height: usize) -> Vec<Row> {
        let Approval { about, grants, .. } = &self.approval;
        let (title, mut keys) = match about {
            About::Question { .. } => ("Your answer?", vec![("", "type it or its number, then Enter")]),
            About::Plan => (
                "Carry out this plan?",
                vec![("y", "accept"), ("n", "reject"), ("Ctrl-G", "edit"), ("", "or type what to change")],
            ),
            About::Call { .. } | About::Host { .. } | About::Timer { .. } => {
                ("Allow it?", vec![("y", "yes"), ("n", "no"), ("", "or type why not")])
            }
        };
        if !self.is_answered && !is_draft_empty {
            keys = vec![("", "first send or clear your message")];
        } else if !self.is_answered && Instant::now() < self.ready_at {
            keys.clear();
        }
        let mut pieces = vec![piece(title, STRONG.patch(NOTABLE))];
        if self.rows + 6 > height {
            pieces.push(piece(format!(" It has {} rows; scroll up for all.", self.rows), PLAIN));
        }
        for (key, meaning) in &keys {
            let space = if key.is_empty() { "" } else { "\u{a0}" };
            pieces.extend([
                piece("  ", PLAIN),
                piece(key, STRONG),
                piece(format!("{space}{meaning}"), FAINT),
            ]);
        }
        let mut rows = wrap(&pieces, width, &[], &[]);
        if keys.len() > 1 && !grants.is_empty() {
            let rules = exact(&grants.iter().map(Rule::to_string).collect::<Vec<_>>().join(", "));
            let lasting = format!("s or a, then Enter, allows for this session or always: {rules}");
            rows.extend(paragraph(piece("", FAINT), &lasting, FAINT, width).into_iter().take(4));
        }
        rows
    }
}
