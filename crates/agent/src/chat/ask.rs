//! An approval or a question as a message with buttons, and what a press means.

use pawl_core::{
    approval::{About, Approval},
    channel::Button,
    text::{exact, one_line},
};

/// Nobody reads more on a telephone, in bytes. What is not shown whole can't be approved there.
const MAX_SHOWN: usize = 12_000;
const MAX_OPTIONS: usize = 9;

pub(crate) fn is_shown_whole(approval: &Approval) -> bool {
    approval.prompt.len() <= MAX_SHOWN
}

/// Whether whoever the run works for may answer. All else is for the owner to decide.
pub(crate) fn is_question(approval: &Approval) -> bool {
    // A child's plan comes up as a question too.
    matches!(approval.about, About::Question { .. }) && approval.child.is_none()
}

/// `from` names the run, unless it is that of the chat itself.
pub(crate) fn markdown(approval: &Approval, from: &str) -> String {
    let Approval { id, prompt, about, .. } = approval;
    let whose = if from.is_empty() { String::new() } else { format!(" for {}", code(from)) };
    if matches!(about, About::Question { .. }) && prompt.len() <= MAX_SHOWN {
        return match from.is_empty() {
            true => prompt.clone(),
            false => format!("**A question**{whose}\n\n{prompt}\n\nTo type an answer: `/answer {id} TEXT`"),
        };
    }
    let shown = exact(&prompt[..prompt.floor_char_boundary(MAX_SHOWN)]);
    let fence = "`".repeat(shown.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    let cut = match prompt.len() > MAX_SHOWN {
        true => {
            format!("\n\nThis is only its start. Read it with `pawl approvals`, then `pawl approve {id}`.")
        }
        false => String::new(),
    };
    format!("**Approval needed**{whose}\n\n{fence}\n{shown}\n{fence}{cut}")
}

/// Text that stays text.
pub(crate) fn code(text: &str) -> String {
    format!("`{}`", one_line(text, 200).replace('`', "'"))
}

/// Each with the words that it stands for, as if they were typed.
pub(crate) fn choices(approval: &Approval) -> Vec<(Button, String)> {
    let all: Vec<(String, String)> = if matches!(approval.about, About::Question { .. }) {
        let options = options(&approval.prompt).into_iter().zip(1..);
        let numbered =
            options.map(|(option, number)| (one_line(&format!("{number}. {option}"), 19), option.into()));
        numbered.chain([("Skip".into(), String::new())]).collect()
    } else {
        let is_whole = is_shown_whole(approval);
        let offered = [
            ("Approve", "yes", is_whole),
            ("For this session", "session", is_whole && !approval.grants.is_empty()),
            ("Deny", "no", true),
        ];
        offered
            .into_iter()
            .filter(|(.., is_offered)| *is_offered)
            .map(|(label, words, _)| (label.into(), words.into()))
            .collect()
    };
    let button = |((label, words), number): (_, usize)| {
        (Button::new(label, format!("{}:{number}", approval.id)), words)
    };
    all.into_iter().zip(0..).map(button).collect()
}

/// The approval that a button's data names.
pub(crate) fn approval_of(data: &str) -> &str {
    data.split(':').next().unwrap_or_default()
}

/// The numbered lines at the end of a question.
fn options(prompt: &str) -> Vec<&str> {
    let start = prompt.rfind("\n1. ").map_or(prompt.len(), |at| at + 1);
    let lines = prompt[start..].lines().zip(1..);
    let options: Option<Vec<_>> =
        lines.map(|(line, number)| line.strip_prefix(&format!("{number}. "))).collect();
    options.filter(|options| options.len() <= MAX_OPTIONS).unwrap_or_default()
}
