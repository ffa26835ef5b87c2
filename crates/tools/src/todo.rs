//! `todo`: the list that an agent keeps of its work.

use pawl_core::{
    event::EffectClass,
    policy::{Assessment, Tier},
    todo::{TOOL, Todo},
    tool::{Output, Tool, ToolContext, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;

const MAX_ITEMS: usize = 100;

/// Replace your to-do list, which the user sees. Keep it current during work of several steps.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetTodos {
    #[serde(alias = "todos")]
    items: Vec<Todo>,
}

impl Tool for SetTodos {
    const NAME: &'static str = TOOL;
    const GROUP: &'static str = "user";
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, _cx: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(Assessment::reading(Tier::T0, "updates the to-do list"))
    }

    async fn run(self, _cx: &ToolContext) -> Result<Output, ToolError> {
        if self.items.len() > MAX_ITEMS || self.items.iter().any(|item| item.text.trim().is_empty()) {
            return Err(ToolError::new(format!(
                "the list is unchanged; give at most {MAX_ITEMS} `items`, each with a `text`"
            )));
        }
        let list: String = self.items.iter().map(Todo::line).collect();
        Ok(Output::text(if list.is_empty() { "the list is empty" } else { list.trim_end() }))
    }
}
