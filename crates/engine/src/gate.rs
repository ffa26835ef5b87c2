//! The one place where it is decided whether a call runs.
//!
//! Invariant: every call passes the kill switch, its schema, the hooks, the guardrails, its tool's own limits and
//! the policy, in this order. Hooks are effects, so their answer is journaled first and only read here.
//! An error or a panic on the way refuses it.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use pawl_core::{
    approval::About,
    commands::Hosts,
    confinement::Confinement,
    delegation::{MAX_CHILDREN, MAX_DEPTH},
    event::Clearance,
    guardrail::Guardrail,
    hook::Hooks,
    id::BlobId,
    machine::{Run, Session},
    message::ToolCall,
    policy::{Action, Assessment, Circumstances, Outbound, PLAN_MODE, Policy, Rule, Ruling, Source, Tier},
    secrets::Secrets,
    standing::Standing,
    tool::{ToolContext, ToolError},
    toolbox::Bound,
};

use crate::Lineage;

/// How many links from outside content a run may follow without asking. Each choice of a link can leak a few bits.
const MAX_LINKS_FOLLOWED: u32 = 20;

/// The rule that asks about a question, which is no matter of policy.
pub(crate) const QUESTION: &str = "question";

const HOOK: &str = "hook";

/// What keeps an agent's runs within bounds.
#[derive(Clone)]
pub struct Guard {
    pub policy: Arc<Policy>,
    pub confinement: Arc<Confinement>,
    pub secrets: Secrets,
    pub guardrails: Vec<Arc<dyn Guardrail>>,
    pub hooks: Option<Arc<dyn Hooks>>,
    /// Whether the workspace's files and command output leave a session untainted.
    pub trusted: bool,
    /// How long an approval stays open.
    pub patience: Duration,
    pub lineage: Lineage,
}

impl Default for Guard {
    fn default() -> Self {
        let (policy, confinement, secrets, guardrails) = Default::default();
        Self {
            policy,
            confinement,
            secrets,
            guardrails,
            hooks: None,
            trusted: false,
            patience: Duration::from_secs(3600),
            lineage: Lineage::default(),
        }
    }
}

/// The gate as it stands for one session at one moment.
pub(crate) struct Gate<'a> {
    pub guard: &'a Guard,
    pub session: &'a Session,
    pub workspace: &'a Standing,
    pub halted: bool,
}

pub(crate) enum Judgement {
    Run(Bound, Clearance),
    Ask(Ruling, Question),
    Refuse(Refusal),
}

pub(crate) struct Question {
    pub about: About,
    pub prompt: String,
    /// If not the guard's.
    pub patience: Option<Duration>,
}

pub(crate) struct Refusal {
    pub tier: Option<Tier>,
    /// `None` for a call that is merely wrong.
    pub rule: Option<String>,
    /// What the model is told.
    pub why: String,
    /// Set where that may quote a source of taint.
    pub taints: Option<String>,
}

impl Refusal {
    pub fn wrong(error: ToolError) -> Self {
        Self { tier: None, rule: None, why: error.to_string(), taints: None }
    }

    fn by(rule: impl Into<String>, why: impl Into<String>) -> Self {
        Self { tier: None, rule: Some(rule.into()), why: why.into(), taints: None }
    }
}

impl Gate<'_> {
    pub async fn judge(&self, call: &ToolCall, cx: &ToolContext) -> Judgement {
        let judged = AssertUnwindSafe(self.try_judge(call, cx)).catch_unwind().await;
        let failed = || Refusal::by("error", "not run: pawl failed while checking this call");
        judged.unwrap_or_else(|_| Err(failed())).unwrap_or_else(Judgement::Refuse)
    }

    async fn try_judge(&self, call: &ToolCall, cx: &ToolContext) -> Result<Judgement, Refusal> {
        if self.halted {
            return Err(Refusal::by("kill switch", "not run: the kill switch is on"));
        }
        let bound = cx.bind(call).await.map_err(Refusal::wrong)?;
        let hooked =
            self.session.run().and_then(|run| run.calls().hooked(&call.id)).cloned().unwrap_or_default();
        if let Some(why) = hooked.blocked {
            return Err(Refusal::by(HOOK, format!("not run: a hook of the user's blocked it: {why}")));
        }
        let delegates = bound.call.delegates();
        if let Some(why) = delegates.then(|| self.bars_a_child(&call.id)).flatten() {
            return Err(Refusal::by("limit", format!("not run: {why}. Do the work yourself")));
        }
        let screened = self.guard.screen_arguments(&call.arguments).await;
        if let (Some(blocked), Some(last)) = (screened.blocked(), screened.0.last()) {
            return Err(Refusal::by(format!("guardrail {}", last.guardrail), format!("not run: {blocked}")));
        }
        let assessed = bound.call.assess(cx).await.map_err(|error| Refusal::by("tool", error.to_string()))?;
        let (mut ruling, mut follows) = self.rule_on(&self.guard.policy, &bound.name, &assessed);
        match (ruling.action, hooked.ask) {
            (Action::Run | Action::Ask, Some(why)) => {
                let reason = format!("{}, and a hook asks: {why}", ruling.reason);
                ruling =
                    Ruling { action: Action::Ask, rule: HOOK.into(), reason, grants: Vec::new(), ..ruling };
            }
            (Action::Ask, None) if hooked.allow => {
                let lenient = Policy {
                    approve: self.guard.policy.approve.max(Tier::T3),
                    ..(*self.guard.policy).clone()
                };
                if let (allowed @ Ruling { action: Action::Run, .. }, link) =
                    self.rule_on(&lenient, &bound.name, &assessed)
                {
                    (ruling, follows) = (Ruling { rule: HOOK.into(), ..allowed }, link);
                }
            }
            (Action::Run | Action::Ask, None) | (Action::Deny, _) => {}
        }
        let (tier, mut rule) = (ruling.tier, ruling.rule.clone());
        match (ruling.action, &assessed.question) {
            (Action::Deny, _) => return Err(Refusal { tier: Some(tier), ..denial(&ruling) }),
            (Action::Run | Action::Ask, Some(question)) => {
                let about = About::Question { call: call.id.clone() };
                let ruling =
                    Ruling { action: Action::Ask, rule: QUESTION.into(), grants: Vec::new(), ..ruling };
                return Ok(Judgement::Ask(
                    ruling,
                    Question { about, prompt: question.clone(), patience: assessed.patience },
                ));
            }
            (Action::Ask, None) => {
                let cx = ToolContext { assessed: assessed.memo.clone(), ..cx.clone() };
                let preview = match bound.call.preview(&cx).await {
                    Ok(preview) => preview,
                    Err(error) if tier <= Tier::T1 => {
                        return Err(Refusal {
                            taints: self.source(assessed.reads).0,
                            ..Refusal::wrong(error)
                        });
                    }
                    // The error may quote what the model has no leave to see yet.
                    Err(error) => Some(format!("{}\nIt would fail: {error}", call.arguments)),
                };
                let question = question(call, &bound.name, &assessed, &ruling, preview);
                match self.session.run().and_then(|run| run.asking().approved(&question.about)) {
                    Some(approval) => rule = format!("approval {}", approval.id),
                    None => return Ok(Judgement::Ask(ruling, question)),
                }
            }
            (Action::Run, None) => {}
        }
        let (taints, outside) = self.source(assessed.reads);
        Ok(Judgement::Run(
            bound,
            Clearance { tier, rule, memo: assessed.memo, taints, outside, follows, delegates },
        ))
    }

    fn bars_a_child(&self, call: &str) -> Option<String> {
        let is_over = |run: &Run| {
            run.spawned() >= MAX_CHILDREN
                && !run.calls().is_errand(call)
                && !run.calls().is_within_delegation(call)
        };
        if self.guard.lineage.elders.len() >= MAX_DEPTH {
            Some(format!("sub-agents go only {MAX_DEPTH} deep"))
        } else {
            self.session
                .run()
                .is_some_and(is_over)
                .then(|| format!("a run may start only {MAX_CHILDREN} sub-agents"))
        }
    }

    /// Also says whether the call runs only because it follows a link from outside content.
    fn rule_on(&self, policy: &Policy, tool: &str, call: &Assessment) -> (Ruling, bool) {
        let (taint, run) = (self.session.taint(), self.session.open_run());
        // The arguments of a direct call are the user's own words.
        let source = taint.source().filter(|_| !run.is_some_and(Run::is_direct));
        let judge = |taint| {
            let now =
                Circumstances { granted: self.granted().collect(), planning: self.is_planning(), taint };
            policy.judge(tool, call, &now)
        };
        let ruling = judge(source.as_deref());
        let (Action::Ask, Some(Outbound::Url(url))) = (ruling.action, &call.outbound) else {
            return (ruling, false);
        };
        if taint.user_said(url) || self.guard.lineage.elders.iter().any(|elder| elder.user_said(url)) {
            (judge(None), false)
        } else if run.is_none_or(|run| run.links_followed() < MAX_LINKS_FOLLOWED)
            && taint.outside_said(url, self.session.transcript().messages())
        {
            (judge(None), true)
        } else {
            (ruling, false)
        }
    }

    /// By what name a result taints, and whether the model can't have written it.
    fn source(&self, reads: Option<Source>) -> (Option<String>, bool) {
        match reads.filter(|_| !self.session.open_run().is_some_and(Run::is_direct)) {
            None => (None, false),
            Some(Source::Workspace) => ((!self.guard.trusted).then(|| UNTRUSTED.into()), false),
            Some(Source::Foreign(name)) => (Some(name), false),
            Some(Source::Outside(name)) => (Some(name), true),
            Some(Source::Stored(prefix)) => (None, self.session.taint().is_outside_blob(&prefix)),
        }
    }

    pub fn is_planning(&self) -> bool {
        self.session.open_run().is_some_and(Run::is_planning)
    }

    pub fn granted(&self) -> impl Iterator<Item = &Rule> {
        let for_the_run = self
            .session
            .open_run()
            .into_iter()
            .flat_map(|run| run.asking().allowed_hosts().iter().chain(&run.start().allow));
        self.workspace
            .granted
            .iter()
            .chain(&self.guard.lineage.granted)
            .chain(self.session.granted())
            .chain(for_the_run)
    }

    /// What commands may connect to.
    pub fn hosts(&self) -> Hosts {
        if self.is_planning() {
            return Hosts::default();
        }
        let (policy, run) = (&self.guard.policy, self.session.open_run());
        let any = policy.approve == Tier::T4;
        let allowed =
            policy.allow.iter().chain(self.granted()).filter_map(Rule::hosts).chain(any.then_some("*"));
        let refused = policy.deny.iter().chain(run.into_iter().flat_map(|run| run.asking().refused_hosts()));
        Hosts {
            allowed: allowed.map(String::from).collect(),
            doubted: policy.ask.iter().filter_map(Rule::hosts).map(String::from).collect(),
            answered: self.granted().filter_map(Rule::hosts).map(String::from).collect(),
            refused: refused.filter_map(Rule::hosts).map(String::from).collect(),
            ask: run.is_some_and(|run| run.cancelling().is_none()),
        }
    }
}

/// The source of taint in a workspace that is not trusted.
pub const UNTRUSTED: &str = "files of this workspace (see `pawl trust`)";

fn denial(Ruling { rule, .. }: &Ruling) -> Refusal {
    let why = if rule == PLAN_MODE {
        "not run: in plan mode nothing may change. Answer with your plan".into()
    } else {
        format!("not run: the user's rule `{rule}` forbids this. Don't try another way to do the same")
    };
    Refusal::by(rule, why)
}

fn question(
    call: &ToolCall,
    tool: &str,
    assessed: &Assessment,
    ruling: &Ruling,
    preview: Option<String>,
) -> Question {
    let shown = preview.unwrap_or_else(|| call.arguments.to_string());
    let prompt = format!("`{tool}` {} ({}):\n{}", ruling.reason, ruling.tier, shown.trim_end_matches('\n'));
    let bound = serde_json::json!([call.name, call.arguments, assessed.memo, prompt]);
    let binding = BlobId::of(bound.to_string().as_bytes()).to_string();
    Question { about: About::Call { call: call.id.clone(), binding }, prompt, patience: None }
}
