//! What the daemon has to work with: agents, tools, skills and workflows.

use pawl_agent::internal::{AgentInfo, ToolInfo, WorkflowInfo, skills::SkillInfo};
use schemars::JsonSchema;
use serde::Deserialize;

use super::ByName;
use crate::{
    caller::Cx,
    refusal::Refusal,
    route::{Changed, Json, List, Plain, list},
};

#[derive(Deserialize, JsonSchema)]
pub struct OfAgent {
    /// By default `default`.
    agent: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillSwitch {
    enabled: bool,
}

pub async fn agents(cx: Cx, _: Plain, (): ()) -> Result<Json<List<AgentInfo>>, Refusal> {
    list(cx.pawl.agents())
}

pub async fn tools(cx: Cx, OfAgent { agent }: OfAgent, (): ()) -> Result<Json<List<ToolInfo>>, Refusal> {
    list(cx.pawl.tools(Some(agent.as_deref().unwrap_or("default"))).await?)
}

pub async fn skills(cx: Cx, _: Plain, (): ()) -> Result<Json<List<SkillInfo>>, Refusal> {
    list(cx.pawl.skills().await?)
}

pub async fn switch_skill(
    cx: Cx,
    ByName { name }: ByName,
    Json(switch): Json<SkillSwitch>,
) -> Result<Json<Changed>, Refusal> {
    Ok(Json(Changed { changed: cx.pawl.switch_skill(&name, switch.enabled).await? }))
}

pub async fn workflows(cx: Cx, _: Plain, (): ()) -> Result<Json<List<WorkflowInfo>>, Refusal> {
    list(cx.pawl.workflows().await?)
}
