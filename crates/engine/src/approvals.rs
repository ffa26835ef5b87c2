//! Asks a person and records their answer. In between, a run is nothing but its events.

use jiff::Timestamp;
use pawl_core::{
    approval::{About, Answer, Approval, Decision, Lasts, Verdict},
    confinement::REGISTRIES,
    event::{Caller, Event, Limits},
    guardrail::Stage,
    id::BlobId,
    journal::{Durability, StoreError},
    policy::{HOST, PLAN_MODE, Rule},
    standing::Change,
};

use crate::{
    Guard, Tape, change_standing,
    drive::Drive,
    gate::{Judgement, Question},
    tape::now,
    watch::Watcher,
};

/// Stands for the rule of a wait, which is no matter of policy.
const TIMER: &str = "timer";

#[derive(Debug, thiserror::Error)]
pub enum DecideError {
    #[error("approval {0} is no longer open; `pawl approvals` lists those that are")]
    Closed(String),
    #[error("approval {id} expired at {at:.0}, which counts as no; `pawl resume {session}` tells the model")]
    Expired { id: String, at: Timestamp, session: String },
    #[error("approval {0} can only be answered once, not for the session or always")]
    OnlyOnce(String),
    #[error("the answer was {0}. The approval is still open")]
    Blocked(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Guard {
    /// Records the answer to the session's open approval `id`. Whoever resumes the run acts on it.
    pub async fn decide(
        &self,
        tape: &mut Tape,
        Decision { id, mut answer, caller }: Decision,
        watcher: Watcher<'_>,
    ) -> Result<(), DecideError> {
        let open =
            tape.state().open_run().and_then(|run| Some((run.asking().open()?, &run.start().workspace)));
        let Some((approval, workspace)) = open.filter(|(open, _)| open.id == id) else {
            return Err(DecideError::Closed(id));
        };
        let (rules, workspace, at) = (approval.grants.clone(), workspace.clone(), approval.expires);
        if at <= now() {
            tape.stage(lapse(id.clone(), Verdict::Expired));
            tape.commit(Durability::Synced, watcher).await?;
            return Err(DecideError::Expired { id, at, session: tape.id().to_string() });
        }
        if answer.lasts != Lasts::Once && rules.is_empty() {
            return Err(DecideError::OnlyOnce(id));
        }
        if let Some(blocked) = self.screen(Stage::Input, &mut answer.text).await.blocked() {
            return Err(DecideError::Blocked(blocked));
        }
        let always = answer.verdict == Verdict::Approved && answer.lasts == Lasts::Always;
        tape.stage(Event::ApprovalDecided(Decision { id, answer, caller: caller.clone() }));
        tape.commit(Durability::Synced, watcher).await?;
        if always {
            change_standing(&**tape.journal(), Change::Granted { workspace, rules }, caller).await?;
        }
        Ok(())
    }
}

impl Drive<'_> {
    pub(crate) async fn ask(
        &mut self,
        question: Question,
        rule: String,
        mut grants: Vec<Rule>,
    ) -> Result<(), StoreError> {
        let Question { about, mut prompt, patience } = question;
        // What the user edits while the run waits is not the run's doing, unless a command or a child is still at work.
        let mut open = self.tape.state().run().into_iter().flat_map(|run| run.calls().steps());
        let is_at_rest = !open.any(|step| step.started.intent.unlisted_files);
        drop(open);
        if is_at_rest {
            self.compare_files().await?;
        }
        let (tape, guard) = (&*self.tape, &self.engine.guard);
        guard.secrets.mask_in_place(&mut prompt);
        grants.retain(|grant| !guard.secrets.occur_in(grant.to_string().as_bytes()));
        let place = format!("{} {} {}", tape.id(), tape.run_id(), tape.state().seq());
        let id = BlobId::of(place.as_bytes()).as_str()[..10].to_owned();
        let expires = now().saturating_add(patience.unwrap_or(guard.patience)).unwrap_or(Timestamp::MAX);
        self.tape.stage(Event::ApprovalRequested(Approval {
            id,
            prompt,
            about,
            rule,
            grants,
            expires,
            child: None,
        }));
        Ok(())
    }

    /// Asks whether the running `call` may connect to `host`. One answer covers all the usual registries.
    pub(crate) async fn ask_for_host(&mut self, call: String, host: String) -> Result<(), StoreError> {
        let (what, grants) = if REGISTRIES.contains(&host.as_str()) {
            let all = REGISTRIES.iter().map(|registry| Rule::host(registry)).collect();
            (format!("{host}; yes allows all the usual package registries"), all)
        } else {
            (
                format!("{host}, which could then be sent anything that commands can read"),
                vec![Rule::host(&host)],
            )
        };
        let mut shown = String::new();
        if let Some(open) = self.tape.state().run().and_then(|run| run.calls().get(&call)) {
            let cx = self.context_of(&call).await;
            let preview = async { cx.tools.bind(&open.name, &open.arguments).await?.call.preview(&cx).await };
            shown = preview.await.ok().flatten().unwrap_or_else(|| open.arguments.to_string());
        }
        let prompt = format!("A command wants to connect to {what}:\n{shown}");
        self.ask(Question { about: About::Host { call, host }, prompt, patience: None }, HOST.into(), grants)
            .await
    }

    pub(crate) async fn wait_until(&mut self, call: String, time: Timestamp) -> Result<(), StoreError> {
        let prompt =
            format!("The run waits until {time:.0}, and can be resumed then. A yes ends the wait now.");
        let patience = Some(time.duration_since(now()).try_into().unwrap_or_default());
        self.ask(Question { about: About::Timer { call }, prompt, patience }, TIMER.into(), Vec::new()).await
    }

    pub(crate) async fn propose_plan(&mut self) -> Result<(), StoreError> {
        let plan = self.tape.state().run().map(|run| run.outcome().text).unwrap_or_default();
        let question = Question {
            about: About::Plan,
            prompt: format!("Carry out this plan?\n{}", plan.trim()),
            patience: None,
        };
        self.ask(question, PLAN_MODE.into(), Vec::new()).await
    }

    /// Closes the open approval if it has expired, or if it is no longer what the gate would ask.
    /// Returns whether the run still waits.
    pub(crate) async fn review_approval(&mut self, limits: Limits) -> bool {
        let Some((run, open)) =
            self.tape.state().open_run().and_then(|run| Some((run, run.asking().open()?)))
        else {
            return false;
        };
        let stands = match (&open.about, open.about.call().and_then(|id| run.calls().get(id))) {
            // Only the child can judge its call afresh.
            _ if open.child.is_some() => {
                (limits.approve, limits.sandbox) == (run.start().limits.approve, run.start().limits.sandbox)
            }
            (About::Call { .. }, Some(call)) => {
                let cx = self.context_of(&call.id).await;
                let judged = self.gate().judge(call, &cx).await;
                matches!(judged, Judgement::Ask(_, question) if question.about == open.about)
            }
            (About::Host { host, .. }, _) => {
                let hosts = self.gate().hosts();
                let (name, port) = host
                    .rsplit_once(':')
                    .and_then(|(name, port)| Some((name, port.parse().ok()?)))
                    .unwrap_or((host, 443));
                !hosts.allows(name, port) && !hosts.refuses(name, port)
            }
            (About::Call { .. } | About::Question { .. } | About::Plan | About::Timer { .. }, _) => true,
        };
        let verdict = match (open.expires <= now(), stands) {
            (true, _) => Verdict::Expired,
            (false, false) => Verdict::Withdrawn,
            (false, true) => return true,
        };
        self.tape.stage(lapse(open.id.clone(), verdict));
        false
    }
}

fn lapse(id: String, verdict: Verdict) -> Event {
    let caller = Caller { principal: "pawl".into(), device: "pawl".into() };
    Event::ApprovalDecided(Decision { id, answer: Answer::once(verdict, ""), caller })
}
