//! Judges one attempt at a goal: first the checks that need no model, then a judge, then a person.
//!
//! Invariant: only a clear pass counts as one, and nobody is asked what can't change the verdict.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Check, Goal, Judged, Mark, Ruling, Score,
    desk::{Desk, Order, errand},
    report::Report,
    template::as_text,
};
use crate::{
    compaction::cut,
    delegation::{Brief, Role},
    event::{Event, Finished},
};

/// How many bytes are kept of a command's output, and shown to a judge of the task and of the answer.
const EVIDENCE: usize = 8000;
const SHOWN: usize = 40_000;
/// Weights are decimal fractions, so their sums are not exact.
const SLACK: f64 = 1e-9;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Trial {
    attempt: u32,
    pub answer: String,
    /// The answer as a `schema` criterion read it.
    pub value: Option<Value>,
    /// By the criterion's place; `None` until it has been looked at.
    found: Vec<Option<(Score, String)>>,
    /// The criterion whose call is open.
    open: Option<usize>,
}

/// What is on trial.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub goal: &'a Goal,
    pub task: &'a str,
    pub may_retry: bool,
}

impl Trial {
    pub fn new(goal: &Goal, attempt: u32, answer: String, value: Option<Value>) -> Self {
        Self { attempt, answer, value, found: vec![None; goal.criteria.len()], open: None }
    }

    pub fn on_result(&mut self, goal: &Goal, finished: &Finished, desk: &mut Desk) {
        let Some((at, criterion)) = self.open.take().and_then(|at| Some((at, goal.criteria.get(at)?))) else {
            return;
        };
        let report = Report::of_call(finished);
        let (score, mut evidence) = match (&criterion.check, &self.found[at], report.error()) {
            (_, Some(_), _) => match Report::of_question(finished) {
                said if said.more["approved"] == true => (Score::Pass, "the user says that it holds".into()),
                said => {
                    (Score::Fail, format!("the user says: {}", said.error().unwrap_or(as_text(&said.output))))
                }
            },
            (Check::Judge { .. }, _, Some(error)) => (Score::Unsure, format!("no readable verdict: {error}")),
            (Check::Judge { .. }, _, None) => {
                let evidence = as_text(&report.output["evidence"]);
                match report.output["verdict"].as_str() {
                    Some("pass") if !evidence.trim().is_empty() => (Score::Pass, evidence),
                    Some("fail") => (Score::Fail, evidence),
                    Some(_) | None => (Score::Unsure, evidence),
                }
            }
            (Check::Schema(_), _, None) => {
                self.value = Some(report.output);
                (Score::Pass, String::new())
            }
            (_, _, None) => (Score::Pass, finished.output.trim_end().into()),
            (_, _, Some(_)) => {
                let exit =
                    report.more.get("exit").map(|exit| format!("\nexit status {exit}")).unwrap_or_default();
                (Score::Fail, format!("{}{exit}", finished.output.trim_end()).trim_start().into())
            }
        };
        cut(&mut evidence, EVIDENCE, "run it for the rest");
        let label = format!("check {}", criterion.label());
        desk.finish(&finished.id, &label, (score != Score::Pass).then(|| score.as_str().into()));
        self.found[at] = Some((score, evidence));
    }

    /// Starts the next check, or gives the verdict.
    pub fn advance(&mut self, case: Case<'_>, desk: &mut Desk) -> Option<Judged> {
        let criteria = &case.goal.criteria;
        for (at, criterion) in criteria.iter().enumerate() {
            let order = match (&criterion.check, &self.found[at]) {
                (_, Some(_)) | (Check::Judge { .. }, _) => continue,
                (Check::Contains(text), None) => {
                    let score = if self.answer.contains(text) { Score::Pass } else { Score::Fail };
                    self.found[at] = Some((score, String::new()));
                    continue;
                }
                (Check::Run { command, timeout_s }, None) => Order::command(command, *timeout_s),
                (Check::Matches(pattern), None) => {
                    Order::tool(errand::CHECK, json!({ "text": self.answer, "matches": pattern }), None)
                }
                (Check::Schema(schema), None) => {
                    Order::tool(errand::CHECK, json!({ "text": self.answer, "schema": schema }), None)
                }
            };
            return self.order(at, case, order, desk);
        }
        let meets = |counts: fn(Option<Score>) -> bool| self.meets(case.goal, counts);
        if meets(|score| score == Some(Score::Pass)) {
            return Some(self.judged(case, Ruling::Accept));
        }
        if meets(|score| score != Some(Score::Fail)) {
            let short =
                self.share(case.goal, |score| score == Some(Score::Pass)) + SLACK < case.goal.threshold;
            let with = |score| {
                let matters = |at: &usize| short || criteria[*at].weight.is_none();
                (0..criteria.len()).filter(matters).find(|at| self.score(*at) == score)
            };
            if let Some(at) = with(None) {
                return self.order(at, case, Order::agent(&self.brief(at, case), None), desk);
            }
            if let Some(at) = with(Some(Score::Unsure)) {
                desk.put(Event::Judged(self.judged(case, Ruling::Escalate)));
                let question = format!(
                    "The judge can't tell whether this holds: {}\nIts reason: {}\nThe answer:\n{}\n\
                     Does it hold? Say yes, or what to change.",
                    criteria[at].demand(),
                    self.mark(at, case.goal).evidence,
                    shortened(&self.answer, EVIDENCE / 2)
                );
                return self.order(at, case, Order::question(&question, None), desk);
            }
        }
        let may_retry = case.may_retry && self.attempt < case.goal.attempts;
        Some(self.judged(case, if may_retry { Ruling::Retry } else { Ruling::Unmet }))
    }

    fn order(&mut self, at: usize, case: Case<'_>, order: Order, desk: &mut Desk) -> Option<Judged> {
        desk.start(&format!("check {}", case.goal.criteria[at].label()), None, 1, Some(order));
        self.open = Some(at);
        None
    }

    fn score(&self, at: usize) -> Option<Score> {
        self.found[at].as_ref().map(|(score, _)| *score)
    }

    /// Whether the goal is met if the criteria hold whose score `counts`.
    fn meets(&self, goal: &Goal, counts: fn(Option<Score>) -> bool) -> bool {
        let mut criteria = goal.criteria.iter().enumerate();
        criteria.all(|(at, criterion)| criterion.weight.is_some() || counts(self.score(at)))
            && self.share(goal, counts) + SLACK >= goal.threshold
    }

    fn share(&self, goal: &Goal, counts: fn(Option<Score>) -> bool) -> f64 {
        let weights = || goal.criteria.iter().enumerate().filter_map(|(at, one)| Some((at, one.weight?)));
        let total: f64 = weights().map(|(_, weight)| weight).sum();
        let held =
            weights().filter(|(at, _)| counts(self.score(*at))).fold(0.0, |sum, (_, weight)| sum + weight);
        if total > 0.0 { held / total } else { 1.0 }
    }

    fn mark(&self, at: usize, goal: &Goal) -> Mark {
        let (result, evidence) = self.found[at].clone().unwrap_or((Score::Skipped, String::new()));
        Mark { criterion: goal.criteria[at].label(), weight: goal.criteria[at].weight, result, evidence }
    }

    /// A paragraph for each criterion with this score.
    fn account(&self, goal: &Goal, score: Score) -> String {
        let entry = |at: usize| format!("- {}\n{}", goal.criteria[at].demand(), self.mark(at, goal).evidence);
        let places = (0..self.found.len()).filter(|at| self.score(*at) == Some(score));
        places.map(|at| entry(at).trim_end().to_owned() + "\n").collect()
    }

    fn judged(&self, Case { goal, .. }: Case<'_>, verdict: Ruling) -> Judged {
        let feedback = match verdict {
            Ruling::Retry => format!(
                "The goal is not met after attempt {} of {}. These do not hold:\n{}Mend that, and answer again.",
                self.attempt,
                goal.attempts,
                self.account(goal, Score::Fail)
            ),
            Ruling::Accept | Ruling::Escalate | Ruling::Unmet => String::new(),
        };
        Judged {
            attempt: self.attempt,
            verdict,
            share: self.share(goal, |score| score == Some(Score::Pass)),
            criteria: (0..self.found.len()).map(|at| self.mark(at, goal)).collect(),
            feedback,
        }
    }

    fn brief(&self, at: usize, Case { goal, task, .. }: Case<'_>) -> Brief {
        let mut text = format!(
            "<task>\n{}\n</task>\n<answer>\n{}\n</answer>\n",
            shortened(task, SHOWN),
            shortened(&self.answer, SHOWN)
        );
        for (score, tag) in [(Score::Pass, "checks_that_passed"), (Score::Fail, "checks_that_failed")] {
            let account = self.account(goal, score);
            text.extend((!account.is_empty()).then(|| format!("<{tag}>\n{account}</{tag}>\n")));
        }
        text += &format!("The question for you: {}", goal.criteria[at].demand());
        let schema = json!({
            "type": "object",
            "properties": { "evidence": { "type": "string" }, "verdict": { "enum": ["pass", "fail", "unsure"] } },
            "required": ["evidence", "verdict"],
        });
        let agent =
            if let Check::Judge { agent, .. } = &goal.criteria[at].check { agent.clone() } else { None };
        Brief { agent, schema: Some(schema), role: Some(Role::Judge), attach: true, ..Brief::new(text) }
    }
}

fn shortened(text: &str, limit: usize) -> String {
    let mut text = text.to_owned();
    cut(&mut text, limit, "left out");
    text
}
