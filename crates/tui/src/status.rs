//! The banner, the status line and the to-do list, each with as much as the width has room for.

use pawl_agent::{
    describe::dollars,
    internal::{
        Mode, Sandboxing, State,
        todo::{Progress, Todo},
    },
};

use crate::text::{
    ACCENT, BAD, FAINT, GOOD, NOTABLE, PLAIN, Row, STRONG, columns, paragraph, piece, row, wrap,
};

const MAX_TODOS: usize = 6;

pub fn banner(state: &State, width: usize) -> Vec<Row> {
    let in_home =
        std::env::home_dir().and_then(|home| Some(state.workspace.strip_prefix(home).ok()?.to_owned()));
    let folder = in_home.map_or(state.workspace.clone(), |rest| std::path::Path::new("~").join(rest));
    let name = [
        piece("pawl", STRONG.patch(ACCENT)),
        piece(concat!(" ", env!("CARGO_PKG_VERSION"), " in "), FAINT),
        piece(folder.to_string_lossy(), PLAIN),
    ];
    let trust = if state.trusted { "" } else { "\nThis folder is not trusted; /trust if it is yours." };
    let hints = match width {
        70.. => "/help lists commands and keys · @ names a file · ! runs a command",
        _ => "/help lists commands and keys",
    };
    [wrap(&name, width, &[], &[]), paragraph(piece("", FAINT), &format!("{hints}{trust}"), FAINT, width)]
        .concat()
}

/// The parts that matter least go first when there is no room.
pub fn line(state: &State, width: usize) -> Row {
    let model = state.model.as_deref().unwrap_or("no model yet");
    let context = match state.window_tokens.filter(|window| *window > 0) {
        Some(window) => format!("{}% context", state.context_tokens * 100 / window),
        None => format!("{:.1}k context", state.context_tokens as f64 / 1000.0),
    };
    let cost = state.tally.usd.map(|usd| dollars(usd) + if state.tally.unpriced { "+" } else { "" });
    let sandbox = match state.sandbox {
        Sandboxing::On => (4, "sandbox", FAINT),
        Sandboxing::Partial => (1, "partial sandbox", NOTABLE),
        Sandboxing::Off => (0, "no sandbox", BAD),
    };
    let next = state.mode.as_str();
    let mode = match state.run_mode.filter(|now| *now != state.mode) {
        None if state.mode == Mode::Default => String::new(),
        None => format!("{next} mode"),
        Some(Mode::Default) => format!("{next} mode from next run"),
        Some(now) => format!("{} mode, {next} from next run", now.as_str()),
    };
    let mut parts = vec![
        (0, mode, NOTABLE),
        (if state.agent == "default" { 6 } else { 2 }, state.agent.clone(), FAINT),
        (1, model.into(), ACCENT),
        (2, context, FAINT),
        (3, cost.unwrap_or_default(), FAINT),
        (sandbox.0, sandbox.1.into(), sandbox.2),
        (5, state.session.to_string(), FAINT),
    ];
    parts.retain(|(_, text, _)| !text.is_empty());
    let is_over =
        |parts: &[(u8, String, _)]| parts.iter().map(|part| columns(&part.1) + 3).sum::<usize>() > width + 1;
    if is_over(&parts) {
        let name = model.rsplit('/').next().unwrap_or(model);
        parts.iter_mut().filter(|part| part.1 == model).for_each(|part| part.1 = name.into());
    }
    for rank in (2..=6).rev() {
        if is_over(&parts) {
            parts.retain(|part| part.0 != rank);
        }
    }
    let pieces = parts.into_iter().enumerate().flat_map(|(at, (_, text, style))| {
        [piece(if at == 0 { "  " } else { " · " }, FAINT), piece(text, style)]
    });
    pieces.collect()
}

/// The items around the first that is open. A finished list is not shown.
pub fn todos(todos: &[Todo]) -> Vec<Row> {
    let Some(open) = todos.iter().position(|todo| todo.status != Progress::Completed) else {
        return Vec::new();
    };
    let top = open.saturating_sub(1).min(todos.len().saturating_sub(MAX_TODOS));
    let item = |todo: &Todo| {
        let (mark, text) = match todo.status {
            Progress::Completed => (piece("  ✓ ", GOOD), FAINT),
            Progress::InProgress => (piece("  ▸ ", ACCENT), STRONG),
            Progress::Pending => (piece("  ○ ", FAINT), PLAIN),
        };
        Row::from(vec![mark, piece(&todo.text, text)])
    };
    let done = todos.iter().filter(|todo| todo.status == Progress::Completed).count();
    let heading = row(format!("To do: {done} of {} done", todos.len()), FAINT);
    [heading].into_iter().chain(todos.iter().skip(top).take(MAX_TODOS).map(item)).collect()
}
