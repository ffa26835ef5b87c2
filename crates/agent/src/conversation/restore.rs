//! The mode and the model that a session's latest message was sent with, for coming back to it.

use pawl_config::AgentSettings;
use pawl_core::{
    approval::{About, Verdict},
    event::{Event, Record},
    inbox::Manner,
    machine::Run,
};

use super::{Conversation, Mode, state::manner_of};
use crate::{Error, SessionId};

impl Conversation {
    /// `recent` is the end of the session. A choice that no message has used yet stays.
    pub(super) async fn restore(&self, session: &SessionId, recent: &[Record]) -> Result<(), Error> {
        let pawl = self.pawl();
        let manner = match pawl.queued(session).await?.pop() {
            Some(queued) => Some(queued.manner),
            None => latest_manner(recent, pawl.state_of(session).await?.run()),
        };
        let Some(manner) = manner else { return Ok(()) };
        let mut choices = self.choices();
        if !choices.is_mode_new {
            self.0.line.change(|state| state.mode = Mode::of(&manner));
        }
        if !choices.is_model_new {
            // Like an agent's own model, it gives way to a flag or a variable.
            let model = AgentSettings { model: manner.model, ..AgentSettings::default() };
            let in_force = pawl.settings.model_for(&model).id;
            choices.model = model.model.filter(|id| in_force.as_ref() == Some(id));
        }
        Ok(())
    }
}

/// `last` is the session's last run, which may have begun before `recent`.
fn latest_manner(recent: &[Record], last: Option<&Run>) -> Option<Manner> {
    let mut manner = last.and_then(|run| manner_of(run.start(), run.is_planning()));
    let mut is_plan_asked = false;
    for Record { event, .. } in recent {
        if let Event::RunStarted(start) = event {
            manner = manner_of(start, start.plan).or(manner);
        } else if let Event::ApprovalRequested(approval) = event {
            is_plan_asked = approval.about == About::Plan;
        } else if let (Event::ApprovalDecided(decision), Some(manner)) = (event, &mut manner)
            && is_plan_asked
        {
            // A rejected plan ends its run, but not the mode.
            manner.plan = decision.answer.verdict != Verdict::Approved;
        }
    }
    manner
}
