//! What the machines of this module put into the journal. Their JSON is a stored format: only add to it.

use serde::{Deserialize, Serialize};

use crate::message::ToolCall;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct StepStarted {
    /// Unique in the session, and the id of `call`.
    pub id: String,
    /// Its name, with the item's place where it is mapped, as in `rows[3]`.
    pub step: String,
    /// The `id` of the mapped step or the workflow step that it is a part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<String>,
    /// Counted from 1.
    pub attempt: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<ToolCall>,
    /// After this long, the call is cancelled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_s: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct StepFinished {
    pub id: String,
    pub step: String,
    /// One line, if it failed. The output of a call is in its `tool_finished`.
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Judged {
    pub attempt: u32,
    pub verdict: Ruling,
    /// The weighted share of the criteria that hold.
    pub share: f64,
    pub criteria: Vec<Mark>,
    /// What whoever tries again is told.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub feedback: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Accept,
    Retry,
    /// A person decides a criterion, and another verdict follows.
    Escalate,
    /// The goal is not met, and no attempt is left.
    Unmet,
}

/// How one criterion stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Mark {
    pub criterion: String,
    /// `None` for a constraint.
    pub weight: Option<f64>,
    pub result: Score,
    pub evidence: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Score {
    Pass,
    Fail,
    /// The judge could not tell, or its verdict could not be read.
    Unsure,
    /// The verdict did not depend on it.
    Skipped,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Planned {
    pub steps: Vec<PlanStep>,
    /// The model's own, from 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<String>,
    /// Why the plan before it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub because: Option<String>,
    /// The steps of earlier plans that are done.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<String>,
}

/// A step of a plan. It has one of `prompt`, `run` and `ask`, and none of them is read as a template.
#[deny(missing_docs)]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct PlanStep {
    /// Up to 64 letters, digits and `_`.
    pub name: String,
    /// A job for an agent, who is shown the task too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// Who does that job, if not the run's own agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// A bash command, which must succeed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// A question for the user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ask: Option<String>,
    /// The steps that must finish first, whose outputs an agent is shown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
}

/// A message within a team.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Post {
    pub from: String,
    /// A member. In a call, also `*`.
    pub to: String,
    pub text: String,
    /// Whether the recipient answers in the sender's place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub handoff: bool,
}

impl Score {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Unsure => "unsure",
            Self::Skipped => "skipped",
        }
    }
}

impl Planned {
    /// A line for each step and doubt, with every word that will run.
    pub fn lines(&self) -> Vec<String> {
        let step = |step: &PlanStep| {
            let what = match (&step.prompt, &step.run, &step.ask) {
                (_, Some(command), _) => format!("$ {command}"),
                (_, _, Some(question)) => format!("ask: {question}"),
                (prompt, ..) => prompt.clone().unwrap_or_default(),
            };
            let agent = step.agent.iter().map(|agent| format!("by {agent}"));
            let after = (!step.after.is_empty()).then(|| format!("after {}", step.after.join(", ")));
            match Vec::from_iter(agent.chain(after)).join("; ").as_str() {
                "" => format!("{}: {what}", step.name),
                notes => format!("{} ({notes}): {what}", step.name),
            }
        };
        let kept = (!self.kept.is_empty()).then(|| format!("already done: {}", self.kept.join(", ")));
        let doubts = self.doubts.iter().map(|doubt| format!("doubt: {doubt}"));
        let confidence = self.confidence.map(|share| format!("confidence: {:.0}%", share * 100.0));
        kept.into_iter().chain(self.steps.iter().map(step)).chain(doubts).chain(confidence).collect()
    }
}
