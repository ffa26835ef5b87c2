//! A request made fit for a provider's rules: files loaded, names and ids valid, turns in an order that it takes.
//!
//! Invariant: a turn depends only on the messages up to its own, so each request extends the last.
//! Text is borrowed wherever it goes out unchanged.

mod files;
mod names;
mod turns;

use std::borrow::Cow;

pub use files::{File, Part};
pub use names::{is_portable, restore_name};
use pawl_core::{catalog::Effort, id::BlobId, message::ToolSpec, model::Request, written_calls};
use serde::Serialize;
use serde_json::Value;
pub use turns::{Call, Earlier, Outcome, Said, Stretch, Tally, Turn};

use crate::{
    dialect::Target,
    extras::{Extra, Extras},
    rules::Rules,
    schema::{self, Answer},
};

/// All of a request but its turns.
pub struct Head<'a> {
    /// The same for all requests of a session, whose name it does not give away.
    pub cache_key: String,
    pub effort: Option<Effort>,
    /// Whether reasoning is to be kept for the next request.
    pub keeps_thoughts: bool,
    pub answer: Option<Answer>,
    pub system: Option<Cow<'a, str>>,
    pub tools: Vec<Tool<'a>>,
    /// The tools whose calls may stand in the reply's text.
    pub written_tools: &'a [ToolSpec],
    /// Whether earlier calls and their results go as text.
    pub writes_calls: bool,
    /// Of all the turns, once they are made.
    pub tally: Tally,
}

#[derive(Serialize)]
pub struct Tool<'a> {
    pub name: Cow<'a, str>,
    /// Never blank.
    pub description: &'a str,
    pub parameters: Cow<'a, Value>,
}

impl<'a> Head<'a> {
    pub fn of(request: Request<'a>, target: &Target, left_out: &Extras) -> Self {
        let Target { rules, facts, .. } = target;
        let keeps = |extra| !left_out.contains(&extra);
        let native = rules.tools.given(facts.tools) && keeps(Extra::Tools);
        let together = native && rules.schema_with_tools;
        let answer = request
            .answer
            .filter(|_| rules.schema.given(facts.schema) && keeps(Extra::Schema))
            .filter(|answer| together || answer.now || request.tools.is_empty())
            .and_then(|answer| schema::answer(answer.schema, rules.schema_form));
        let tools = if answer.is_some() && !together { &[] } else { request.tools };
        let mut system = Some(Cow::from(request.system)).filter(|system| !is_blank(system));
        if !native && !tools.is_empty() {
            append(system.get_or_insert_default(), &written_calls::instructions(tools));
        }
        Self {
            cache_key: BlobId::of(request.session.as_str().as_bytes()).as_str()[..32].into(),
            effort: target.reasoning.filter(|_| facts.reasoning != Some(false) && keeps(Extra::Effort)),
            keeps_thoughts: keeps(Extra::Thoughts),
            answer,
            system,
            tools: tools.iter().filter(|_| native).map(|tool| Tool::of(tool, rules)).collect(),
            written_tools: if !native || rules.leaves_calls_in_text { tools } else { &[] },
            writes_calls: !native || tools.is_empty() && rules.calls_need_tools,
            tally: Tally::default(),
        }
    }

    /// What the request holds that it can do without.
    pub fn extras(&self) -> Extras {
        let settings = [
            (Extra::Tools, !self.tools.is_empty()),
            (Extra::Thoughts, self.keeps_thoughts),
            (Extra::Effort, self.effort.is_some()),
            (Extra::Schema, self.answer.is_some()),
        ];
        let all = settings.into_iter().chain(self.tally.extras());
        all.filter_map(|(extra, held)| held.then_some(extra)).collect()
    }
}

impl<'a> Tool<'a> {
    fn of(tool: &'a ToolSpec, rules: &Rules) -> Self {
        Self {
            name: names::sent_name(&tool.name, rules),
            description: if is_blank(&tool.description) { &tool.name } else { &tool.description },
            parameters: schema::parameters(&tool.parameters),
        }
    }
}

pub fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}

fn append(text: &mut Cow<'_, str>, paragraph: &str) {
    let gap = if text.is_empty() { "" } else { "\n\n" };
    text.to_mut().extend([gap, paragraph]);
}
