//! What a run has asked a person, and what has come of it.
//!
//! Invariant: a run has at most one open approval, and nothing of the run goes on while it is open.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    approval::{About, Answer, Approval, Decision, Verdict},
    event::Finished,
    policy::Rule,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Asking {
    /// Until the call that it is about has started or has a result.
    latest: Option<(Approval, Option<Decision>)>,
    /// The hosts that were allowed, and refused, for this run.
    allowed_hosts: Vec<Rule>,
    refused_hosts: Vec<Rule>,
}

impl Asking {
    pub fn open(&self) -> Option<&Approval> {
        self.latest.as_ref().filter(|(_, answer)| answer.is_none()).map(|(approval, _)| approval)
    }

    /// The approval that was given for exactly this call.
    pub fn approved(&self, about: &About) -> Option<&Approval> {
        let (approval, answer) = self.own()?;
        (approval.about == *about && answer.verdict == Verdict::Approved).then_some(approval)
    }

    /// What a person said to the child that works for this call.
    pub fn for_child_of(&self, call: &str) -> Option<&Decision> {
        let (approval, decision) = self.latest.as_ref()?;
        let decision = decision.as_ref().filter(|decision| decision.answer.verdict != Verdict::Withdrawn);
        decision.filter(|_| approval.child.is_some() && approval.about.call() == Some(call))
    }

    /// The latest approval and its answer, unless those are a child's.
    fn own(&self) -> Option<(&Approval, &Answer)> {
        let (approval, decision) = self.latest.as_ref().filter(|(approval, _)| approval.child.is_none())?;
        Some((approval, &decision.as_ref()?.answer))
    }

    pub fn allowed_hosts(&self) -> &[Rule] {
        &self.allowed_hosts
    }

    pub fn refused_hosts(&self) -> &[Rule] {
        &self.refused_hosts
    }

    /// What a person said when asked about a host for this call.
    pub fn remark(&self, id: &str) -> Option<String> {
        let (Approval { about: About::Host { call, host }, .. }, answer) = self.own()? else {
            return None;
        };
        (call == id && !answer.text.is_empty())
            .then(|| format!("\nAsked about {host}, the user says: {}", answer.text))
    }

    /// The result of the call that the answer settles, but for the tool's name.
    pub(super) fn result(&self) -> Option<Finished> {
        let (Approval { about, .. }, Answer { verdict, text, .. }) = self.own()?;
        let reason = if text.is_empty() { String::new() } else { format!(" They say: {text}") };
        let (output, is_error) = match (about, verdict) {
            (About::Question { .. }, Verdict::Approved) if text.is_empty() => ("yes".into(), false),
            (About::Question { .. }, Verdict::Approved) => (text.clone(), false),
            (About::Question { .. }, Verdict::Denied) => (format!("the user gave no answer.{reason}"), true),
            (About::Question { .. }, Verdict::Expired) => ("the user gave no answer in time.".into(), true),
            (About::Call { .. }, Verdict::Denied) => (
                format!("not run: the user denied this call. Don't try another way to do the same.{reason}"),
                true,
            ),
            (About::Call { .. }, Verdict::Expired) => {
                ("not run: nobody approved this call in time.".into(), true)
            }
            (About::Timer { .. }, Verdict::Approved) => ("the user cut the wait short".into(), false),
            (About::Timer { .. }, Verdict::Denied) => {
                (format!("not run: the user ended the wait.{reason}"), true)
            }
            (About::Call { .. }, Verdict::Approved)
            | (About::Timer { .. }, Verdict::Expired)
            | (_, Verdict::Withdrawn)
            | (About::Host { .. } | About::Plan, _) => {
                return None;
            }
        };
        let value = if *verdict == Verdict::Denied { json!({ "denied": text }) } else { Value::Null };
        Some(Finished { id: about.call()?.into(), output, is_error, value, ..Finished::default() })
    }

    pub(super) fn on_requested(&mut self, approval: &Approval) {
        self.latest = Some((approval.clone(), None));
    }

    /// Returns the approval that this decides, if it is the open one.
    pub(super) fn on_decided(&mut self, decision: &Decision) -> Option<Approval> {
        let Decision { id, answer, .. } = decision;
        let approval = self.open().filter(|open| open.id == *id)?.clone();
        if let About::Host { .. } = approval.about {
            match answer.verdict {
                Verdict::Approved => self.allowed_hosts.extend_from_slice(&approval.grants),
                Verdict::Denied | Verdict::Expired => self.refused_hosts.extend_from_slice(&approval.grants),
                Verdict::Withdrawn => {}
            }
        }
        self.latest = Some((approval.clone(), Some(decision.clone())));
        Some(approval)
    }

    /// An answer counts for one call, once.
    pub(super) fn on_call_moved(&mut self, id: &str) {
        self.latest.take_if(|(approval, _)| approval.about.call() == Some(id));
    }

    pub(super) fn abandon(&mut self) {
        self.latest = None;
    }
}
