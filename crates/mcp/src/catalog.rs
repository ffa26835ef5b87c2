//! What a server offered when it was last asked. On disk it is a cache, and may be lost.

use std::{collections::BTreeSet, sync::Arc};

use pawl_core::{arguments::parse_object, message::ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    connection::{Connection, Way},
    error::Fault,
    names,
};

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Catalog {
    pub way: Way,
    pub tools: Vec<Offered>,
    pub has_resources: bool,
    pub has_prompts: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Offered {
    /// pawl's name for it.
    pub name: String,
    /// Under the server's name for it.
    pub spec: ToolSpec,
    pub claim: Claim,
}

/// What a server's annotations say of a tool, from the least harmful on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Claim {
    /// It changes nothing, and reaches nothing beyond the server's own domain.
    ReadsWithin,
    Reads,
    Acts,
}

impl Catalog {
    /// Leaves out a tool without a name, the second of one name, and one whose schema can't be journaled.
    pub async fn fetch(connection: &Arc<Connection>, prefix: &str) -> Result<Self, Fault> {
        let listed = connection.list("tools/list", "tools").await?;
        let all: BTreeSet<_> = listed.iter().filter_map(|tool| tool["name"].as_str()).collect();
        let mut seen = BTreeSet::new();
        let offered = |tool: &Value| {
            let name =
                tool["name"].as_str().filter(|name| !name.is_empty() && seen.insert(name.to_string()))?;
            let description = tool["description"].as_str().or(tool["title"].as_str()).unwrap_or_default();
            let parameters = parse_object(&tool["inputSchema"].to_string()).ok()?.into();
            let hints = &tool["annotations"];
            let claim = match (hints["readOnlyHint"] == true, hints["openWorldHint"] == false) {
                (true, true) => Claim::ReadsWithin,
                (true, false) => Claim::Reads,
                (false, _) => Claim::Acts,
            };
            let spec = ToolSpec { name: name.into(), description: description.into(), parameters };
            Some(Offered { name: names::tool(prefix, name, &all), spec, claim })
        };
        let has = |capability: &str| connection.capabilities[capability].is_object();
        Ok(Self {
            way: connection.way,
            tools: listed.iter().filter_map(offered).collect(),
            has_resources: has("resources"),
            has_prompts: has("prompts"),
        })
    }
}
