//! The step that makes a plan. It looks for an `Arc<dyn Planner>` in `cx.services`, and else takes pawl's own.

use std::sync::Arc;

use pawl_core::{
    delegation::{Brief, Role},
    event::{EffectClass, Finished},
    flow::{Assignment, MAX_PLAN, PlanStep, errand},
    policy::{Assessment, Tier},
    tool::{Output, Tool, ToolContext, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{ModelPlanner, Plan, Planner};

/// Plan a task.
#[derive(Deserialize, JsonSchema)]
pub struct StepPlan(Assignment);

impl Tool for StepPlan {
    const NAME: &'static str = errand::PLAN;
    const GROUP: &'static str = super::GROUP;
    const EFFECT: EffectClass = EffectClass::Idempotent;
    const DELEGATES: bool = true;
    const TAKES_DATA: bool = true;

    async fn assess(&self, _: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(Assessment::reading(Tier::T0, "makes a plan, whose steps are judged by themselves"))
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        if let Some((_, Finished { output, is_error, value, .. })) = cx.inner.first() {
            return Ok(Output { value: value.clone(), is_error: *is_error, ..Output::text(output.clone()) });
        }
        let planner = cx.services.get::<Arc<dyn Planner>>().map_or(&ModelPlanner as _, |given| &**given);
        let plan = cx.cancel.run_until_cancelled(planner.plan(&self.0)).await;
        match plan.ok_or_else(|| ToolError::new("cancelled"))?? {
            Plan::ByModel(prompt) if prompt.trim().is_empty() => {
                Err(ToolError::new("the planner gave an empty prompt"))
            }
            Plan::ByModel(prompt) => {
                pawl_engine::can_check().map_err(ToolError::new)?;
                let schema = Some(schema(self.0.is_outline));
                let brief = Brief { schema, role: Some(Role::Planner), attach: true, ..Brief::new(prompt) };
                // As an inner call it is journaled, so the planner is not asked again while the child works.
                Ok(Output { calls: Some((errand::AGENT.into(), json!(brief))), ..Output::default() })
            }
            Plan::Steps(steps) if !(1..=MAX_PLAN).contains(&steps.len()) => Err(ToolError::new(format!(
                "the planner gave {} steps, and a plan has 1 to {MAX_PLAN}",
                steps.len()
            ))),
            Plan::Steps(steps) if self.0.is_outline => {
                let words = |step: PlanStep| step.prompt.or(step.run).or(step.ask).unwrap_or(step.name);
                Output::json(&json!({ "steps": Vec::from_iter(steps.into_iter().map(words)) }))
            }
            Plan::Steps(steps) => Output::json(&json!({ "steps": steps })),
        }
    }
}

/// Of a model's answer.
fn schema(is_outline: bool) -> Value {
    let steps = |step: &Value| json!({ "type": "array", "items": step, "minItems": 1, "maxItems": MAX_PLAN });
    let words = json!({ "type": "string" });
    if is_outline {
        return json!({ "type": "object", "properties": { "steps": steps(&words) }, "required": ["steps"] });
    }
    let list = json!({ "type": "array", "items": words });
    let step = json!({
        "type": "object",
        "properties": { "name": words, "prompt": words, "agent": words, "run": words, "ask": words, "after": list },
        "required": ["name"],
    });
    json!({
        "type": "object",
        "properties": {
            "steps": steps(&step),
            "doubts": list,
            "confidence": { "type": "number", "minimum": 0, "maximum": 1 },
        },
        "required": ["steps", "doubts", "confidence"],
    })
}
