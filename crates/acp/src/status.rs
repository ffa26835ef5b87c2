//! What an editor shows around the conversation: modes, commands, the to-do list and the use of the context.

use agent_client_protocol::v1::schema::{self as acp, SessionUpdate};
use pawl_agent::{
    Error, Pawl,
    internal::{Mode, State, todo::Progress},
};

pub const RESUME: &str = "/resume";
pub const COMPACT: &str = "/compact";

pub fn modes(current: Mode) -> acp::SessionModeState {
    let describe = |mode: Mode| {
        let (name, description) = match mode {
            Mode::Default => ("Default", "Asks where the settings say so"),
            Mode::Ask => ("Ask", "Asks before every change and command"),
            Mode::Plan => ("Plan", "Changes nothing until you accept a plan"),
        };
        acp::SessionMode::new(mode.as_str(), name).description(description)
    };
    acp::SessionModeState::new(current.as_str(), Mode::ALL.map(describe).into())
}

/// pawl's own hide the user's of the same name.
pub async fn commands(pawl: &Pawl) -> Result<Vec<acp::AvailableCommand>, Error> {
    let own = [(RESUME, "Go on with the unfinished run"), (COMPACT, "Sum up the older messages")]
        .map(|(name, description)| acp::AvailableCommand::new(&name[1..], description));
    let mut users = pawl.slash_commands().await?;
    users.retain(|command| own.iter().all(|own| own.name != command.name));
    let users = users.into_iter().map(|command| {
        let hint =
            if command.argument_hint.is_empty() { "arguments, if any".into() } else { command.argument_hint };
        let input = acp::AvailableCommandInput::Unstructured(acp::UnstructuredCommandInput::new(hint));
        acp::AvailableCommand::new(command.name, command.description).input(input)
    });
    Ok(own.clone().into_iter().chain(users).collect())
}

/// What an editor that was shown `before` has to be told.
pub fn changes(before: &State, now: &State) -> impl Iterator<Item = SessionUpdate> {
    let mode = (now.mode != before.mode).then(|| acp::CurrentModeUpdate::new(now.mode.as_str()));
    let plan = (now.todos != before.todos).then(|| plan(now));
    let usage = usage(now).filter(|now| Some(now) != usage(before).as_ref());
    [mode.map(SessionUpdate::CurrentModeUpdate), plan, usage].into_iter().flatten()
}

/// What an editor has to be told of a session that it has just opened.
pub fn first(state: &State) -> impl Iterator<Item = SessionUpdate> {
    [(!state.todos.is_empty()).then(|| plan(state)), usage(state)].into_iter().flatten()
}

fn plan(state: &State) -> SessionUpdate {
    let entries = state.todos.iter().map(|todo| {
        let status = match todo.status {
            Progress::Pending => acp::PlanEntryStatus::Pending,
            Progress::InProgress => acp::PlanEntryStatus::InProgress,
            Progress::Completed => acp::PlanEntryStatus::Completed,
        };
        acp::PlanEntry::new(&todo.text, acp::PlanEntryPriority::Medium, status)
    });
    SessionUpdate::Plan(acp::Plan::new(entries.collect()))
}

fn usage(state: &State) -> Option<SessionUpdate> {
    let cost = state.tally.usd.filter(|_| !state.tally.unpriced).map(|usd| acp::Cost::new(usd, "USD"));
    Some(SessionUpdate::UsageUpdate(
        acp::UsageUpdate::new(state.context_tokens, state.window_tokens?).cost(cost),
    ))
}
