//! The live region: what is under way, then the editor or a picker, then the status line.

use pawl_agent::internal::{event::Status, text::one_line};

use crate::{
    app::{App, TICK},
    screen::Frame,
    status,
    text::{ACCENT, FAINT, NOTABLE, PLAIN, Row, STRONG, columns, paragraph, piece, row, wrap},
};

const SPINNER: [&str; 8] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠇"];
const MAX_QUEUED: usize = 5;

pub fn frame(app: &App) -> Frame {
    let (width, height) = (app.screen.width, app.screen.height);
    let input = app.picker.as_ref().map_or_else(|| editor(app), |picker| picker.frame(width, height));
    let foot = match app.is_leaving {
        true => row("  Ctrl-C again to leave", NOTABLE),
        false => status::line(&app.state, width),
    };
    let mut rows = app.transcript.live();
    for part in [status::todos(&app.state.todos), activity(app)] {
        rows.extend((!part.is_empty()).then(Row::default).into_iter().chain(part));
    }
    rows.push(Row::default());
    // One row is left to the scrollback, or a shrinking terminal would push the region's top into it.
    rows.drain(..(rows.len() + input.rows.len() + 2).saturating_sub(height).min(rows.len()));
    let cursor = (rows.len() + input.cursor.0, input.cursor.1);
    Frame { rows: [rows, input.rows, vec![foot]].concat(), cursor }
}

fn editor(app: &App) -> Frame {
    let (width, height) = (app.screen.width, app.screen.height);
    let mark =
        if app.draft.editor.text().starts_with('!') { piece("$ ", NOTABLE) } else { piece("› ", ACCENT) };
    let mut frame = app.draft.editor.frame(mark, width, height / 3);
    frame.rows.extend(app.draft.attached_names().map(|name| row(format!("  + {name}"), FAINT)));
    frame.rows.extend(app.completion.menu.rows(width, height / 3));
    frame
}

/// What pawl is doing or waiting for.
fn activity(app: &App) -> Vec<Row> {
    let (state, width) = (&app.state, app.screen.width);
    let ask = |text: String| paragraph(piece("", PLAIN), &text, NOTABLE, width);
    let queued = state.queued.iter().rev().take(MAX_QUEUED).rev().map(|waiting| {
        let when = if waiting.steers { "next step" } else { "afterwards" };
        Row::from(vec![piece(format!("↳ {when}: "), FAINT), piece(one_line(&waiting.text, width), PLAIN)])
    });
    let doing = if let Some(question) = &app.question {
        question.rows(app.draft.is_empty(), width, app.screen.height)
    } else if let Some(download) = &state.download {
        let (model, size) = (&download.model, download.bytes as f64 / 1e9);
        ask(format!(
            "{model} runs on this machine and needs a download of {size:.1} GB, once. Enter starts it; n and Enter declines."
        ))
    } else if state.busy || app.command.is_some() {
        let elapsed = app.busy_since.elapsed();
        let spinner = SPINNER[(elapsed.as_millis() / TICK.as_millis()) as usize % SPINNER.len()];
        let words = match (&app.command, app.downloaded) {
            (Some((name, _)), _) => format!("/{name}"),
            (None, Some((done, total))) => format!("downloading {}% · Esc interrupts", done * 100 / total),
            (None, None) if app.draft.is_empty() => {
                format!("working {} s · Esc interrupts", elapsed.as_secs())
            }
            (None, None) => format!("working {} s · Enter steers · Tab queues", elapsed.as_secs()),
        };
        vec![vec![piece(format!("{spinner} "), ACCENT), piece(words, FAINT)].into()]
    } else if state.resumable {
        ask("The run is unfinished. Enter goes on with it; Esc ends it.".into())
    } else if let Some(session) = &app.unfinished {
        let how = if session.status == Status::Waiting { "waits for you" } else { "was interrupted" };
        ask(format!(
            "A run of the session “{}” {how}.\nEnter goes on with it; or type a new task.",
            one_line(&session.title, 60)
        ))
    } else {
        Vec::new()
    };
    queued.chain(doing).collect()
}

/// Terms beside what is said of them, or above it where they are long.
pub fn list(lines: &[(String, String)], width: usize) -> Vec<Row> {
    let sizes = lines.iter().map(|(term, _)| columns(term) + 2);
    let margin = sizes.filter(|size| *size <= width / 3).max().unwrap_or(2);
    let indent = [piece(" ".repeat(margin), PLAIN)];
    let entry = |(term, said): &(String, String)| match margin.checked_sub(columns(term)) {
        Some(padding @ 2..) => wrap(
            &[piece(said, PLAIN)],
            width,
            &[piece(format!("{term}{}", " ".repeat(padding)), ACCENT)],
            &indent,
        ),
        _ => [
            wrap(&[piece(term, ACCENT)], width, &[], &[]),
            wrap(&[piece(said, PLAIN)], width, &indent, &indent),
        ]
        .concat(),
    };
    lines.iter().flat_map(entry).collect()
}

pub fn divider(text: &str, width: usize) -> Vec<Row> {
    paragraph(piece("── ", FAINT), text, STRONG, width)
}
