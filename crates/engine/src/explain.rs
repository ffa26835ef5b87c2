//! Says what the gate would do with a call, without doing it.

use std::{path::Path, sync::Arc};

use pawl_core::{
    event::Record,
    id::SessionId,
    journal::{Journal, StoreError},
    machine::Session,
    message::ToolCall,
    policy::{Action, Rule, Tier},
};
use serde::Serialize;

use crate::{
    Engine,
    gate::{Gate, Judgement, Refusal},
    read_standing,
};

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub action: Action,
    /// `None` if the call was refused before it had one.
    pub tier: Option<Tier>,
    pub rule: String,
    /// The question that would be asked, or the refusal that the model would get.
    pub message: String,
    /// What a lasting answer would allow.
    pub grants: Vec<Rule>,
    /// By what name the result of a call that runs would taint.
    #[serde(skip)]
    pub taints: Option<String>,
}

impl Engine {
    /// Judges `call` as if a model made it next in `workspace`, in a session with these `records`.
    pub async fn explain(
        &self,
        journal: Arc<dyn Journal>,
        workspace: &Path,
        records: &[Record],
        call: &ToolCall,
    ) -> Result<Explanation, StoreError> {
        let stream = SessionId::of_workspace(workspace);
        let gate = Gate {
            guard: &self.guard,
            session: &Session::fold(records),
            workspace: &read_standing(&*journal, &stream).await?,
            halted: read_standing(&*journal, &SessionId::of_switch()).await?.halted,
        };
        // A tool may put the id into its question, as `cron_add` does, so it must be one that a session can have.
        let session = match records.first() {
            Some(record) => record.session.clone(),
            None => "new-session".parse().expect("it is a session's id"),
        };
        let cx = self.context(&gate, journal, session, workspace.into());
        let mut taints = None;
        let (action, tier, rule, message, grants) = match gate.judge(call, &cx).await {
            Judgement::Run(_, cleared) => {
                taints = cleared.taints;
                (Action::Run, Some(cleared.tier), cleared.rule, String::new(), Vec::new())
            }
            Judgement::Ask(ruling, question) => {
                (Action::Ask, Some(ruling.tier), ruling.rule, question.prompt, ruling.grants)
            }
            Judgement::Refuse(Refusal { tier, rule, why, .. }) => {
                (Action::Deny, tier, rule.unwrap_or_else(|| "arguments".into()), why, Vec::new())
            }
        };
        Ok(Explanation {
            action,
            tier,
            rule,
            message: self.guard.secrets.mask(&message).into_owned(),
            grants,
            taints,
        })
    }
}
