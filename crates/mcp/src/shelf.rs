//! The servers' tools, resources and prompts as tools of pawl.

use std::sync::Arc;

use futures_util::future::join_all;
use pawl_core::{
    BoxFuture, arguments,
    message::ToolSpec,
    text::{did_you_mean, one_line},
    tool::{AnyTool, Call, ToolError},
    toolbox::{Shelf, Stock, Toolbox},
};
use serde_json::{Value, json};

use crate::{
    McpError, Server,
    call::{Act, McpCall},
    catalog::Catalog,
};

/// The most of a description that the model is shown, in characters.
const MAX_DESCRIPTION: usize = 8000;

pub fn shelf(servers: Vec<Arc<Server>>) -> Arc<dyn Shelf> {
    Arc::new(Servers(servers))
}

struct Servers(Vec<Arc<Server>>);

struct McpTool {
    server: Arc<Server>,
    spec: ToolSpec,
    act: Act,
}

impl Servers {
    fn owner(&self, tool: &str) -> Option<&Arc<Server>> {
        self.0.iter().find(|server| tool.starts_with(&server.prefix))
    }
}

impl Shelf for Servers {
    fn groups(&self) -> Vec<String> {
        self.0.iter().map(|server| server.name().into()).collect()
    }

    fn may_hold(&self, name: &str) -> bool {
        self.owner(name).is_some()
    }

    fn find<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Option<Arc<dyn AnyTool>>, ToolError>> {
        Box::pin(async move {
            let Some(server) = self.owner(name) else { return Ok(None) };
            if let Some(known) = server.known()
                && let Some(tool) = tools(server, &known, |offered| offered == name).await?.pop()
            {
                return Ok(Some(tool));
            }
            let mut all = tools(server, &*server.lookup().await?, |_| true).await?;
            match all.iter().position(|tool| tool.name() == name) {
                Some(at) => Ok(Some(all.swap_remove(at))),
                None => Err(ToolError::new(format!(
                    "the MCP server `{}` has no tool `{}`{} `find_tools` shows those that it has",
                    server.name(),
                    one_line(name, 80),
                    did_you_mean(name, all.iter().map(|tool| tool.name())),
                ))),
            }
        })
    }

    fn list(&self) -> BoxFuture<'_, Stock> {
        Box::pin(async move {
            let mut stock = Stock::default();
            for offered in join_all(self.0.iter().map(all_tools)).await {
                match offered {
                    Ok(tools) => stock.tools.extend(tools),
                    Err(error) => stock.faults.push(error.headline),
                }
            }
            stock
        })
    }
}

async fn all_tools(server: &Arc<Server>) -> Result<Vec<Arc<dyn AnyTool>>, McpError> {
    tools(server, &*server.browse().await?, |_| true).await
}

/// Each has its trusted description, which may not be the catalog's.
async fn tools(
    server: &Arc<Server>,
    catalog: &Catalog,
    wanted: impl Fn(&str) -> bool,
) -> Result<Vec<Arc<dyn AnyTool>>, McpError> {
    let trusted = server.trusted(catalog).await?;
    let offered = catalog.tools.iter().filter(|tool| wanted(&tool.name)).filter_map(|tool| {
        let ToolSpec { name, description, parameters } = trusted.get(&tool.spec.name)?;
        let spec = ToolSpec {
            name: tool.name.clone(),
            description: description.chars().take(MAX_DESCRIPTION).collect(),
            parameters: of_an_object(parameters.clone()),
        };
        Some((spec, Act::Tool { name: name.clone(), claim: tool.claim }))
    });
    let is_free = |name: &str| wanted(name) && catalog.tools.iter().all(|tool| tool.name != name);
    let all = offered.chain(own(server, catalog).into_iter().filter(|(spec, _)| is_free(&spec.name)));
    Ok(all.map(|(spec, act)| Arc::new(McpTool { server: server.clone(), spec, act }) as _).collect())
}

/// The tools by which a model reaches resources and prompts.
fn own(server: &Server, catalog: &Catalog) -> Vec<(ToolSpec, Act)> {
    let tool = |name: &str, does: &str, parameters, act| {
        let description = format!("{does} of the MCP server `{}`.", server.name());
        (
            ToolSpec {
                name: format!("{}{name}", server.prefix),
                description,
                parameters: of_an_object(parameters),
            },
            act,
        )
    };
    let (text, mut tools) = (json!({ "type": "string" }), Vec::new());
    if catalog.has_resources {
        let uri =
            json!({ "properties": { "uri": text }, "required": ["uri"], "additionalProperties": false });
        tools.push(tool(
            "list_resources",
            "List the resources and resource templates",
            json!({}),
            Act::ListResources,
        ));
        tools.push(tool("read_resource", "Read a resource", uri, Act::ReadResource));
    }
    if catalog.has_prompts {
        let properties =
            json!({ "name": text, "arguments": { "type": "object", "additionalProperties": text } });
        let prompt = json!({ "properties": properties, "required": ["name"], "additionalProperties": false });
        tools.push(tool("list_prompts", "List the prompts", json!({}), Act::ListPrompts));
        tools.push(tool("get_prompt", "Get the text of a prompt", prompt, Act::GetPrompt));
    }
    tools
}

/// As providers want a schema of arguments.
fn of_an_object(mut schema: Value) -> Value {
    if let Value::Object(schema) = &mut schema {
        schema.shift_remove("$schema");
        schema.insert("type".into(), "object".into());
        schema.entry("properties").or_insert_with(|| json!({}));
    }
    schema
}

impl AnyTool for McpTool {
    fn name(&self) -> &str {
        &self.spec.name
    }

    fn group(&self) -> &str {
        self.server.name()
    }

    fn spec(&self, _: &Toolbox) -> ToolSpec {
        self.spec.clone()
    }

    fn bind(&self, given: &Value) -> Result<Box<dyn Call>, String> {
        let schema = &self.spec.parameters;
        // Fitting takes a null for an argument left out, but to some tools it means "clear this".
        let means_null = given.is_object() && holds(given, &Value::Null) && holds(schema, &"null".into());
        let arguments = if means_null { given.clone() } else { arguments::fit(given.clone(), schema)? };
        let (server, tool, act) = (self.server.clone(), self.spec.name.clone(), self.act.clone());
        Ok(Box::new(McpCall { server, tool, act, arguments }))
    }
}

fn holds(value: &Value, leaf: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| holds(item, leaf)),
        Value::Object(fields) => fields.values().any(|field| holds(field, leaf)),
        other => other == leaf,
    }
}
