//! `skill`: gives a model the instructions of a skill.

use std::sync::Arc;

use pawl_core::{
    BoxFuture, arguments,
    event::{EffectClass, Intent},
    message::ToolSpec,
    policy::{Assessment, Source, Subject, Tier},
    tool::{AnyTool, Call, Output, ToolContext, ToolError},
    toolbox::Toolbox,
};
use serde_json::{Value, json};

use crate::{Catalog, Invocation, Keeper, Origin, Skill, Want};

pub const NAME: &str = "skill";
pub(crate) const GROUP: &str = "skills";
pub(crate) const PREFIX: &str = "skill__";

/// The tool itself, or one that stands for it with a name filled in, so that a search for tools finds skills too.
#[derive(Clone)]
pub(crate) struct Loader {
    catalog: Arc<Catalog>,
    keeper: Arc<Keeper>,
    name: String,
    /// The name and the description of the one skill.
    fixed: Option<(String, String)>,
}

struct Load {
    tool: Loader,
    name: String,
    arguments: String,
}

impl Loader {
    pub fn new(catalog: Arc<Catalog>, keeper: Arc<Keeper>) -> Self {
        Self { catalog, keeper, name: NAME.into(), fixed: None }
    }

    pub fn of(&self, skill: &Skill) -> Self {
        let name =
            format!("{PREFIX}{}", skill.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"));
        Self { name, fixed: Some((skill.name.clone(), skill.description.clone())), ..self.clone() }
    }

    fn parameters(&self) -> Value {
        let arguments = json!({ "type": "string" });
        match self.fixed {
            Some(_) => json!({ "type": "object", "properties": { "arguments": arguments } }),
            None => json!({
                "type": "object",
                "properties": { "name": { "type": "string" }, "arguments": arguments },
                "required": ["name"],
            }),
        }
    }
}

impl AnyTool for Loader {
    fn name(&self) -> &str {
        &self.name
    }

    fn group(&self) -> &str {
        GROUP
    }

    fn spec(&self, _: &Toolbox) -> ToolSpec {
        let description = match &self.fixed {
            Some((_, description)) => format!("Load instructions: {description}"),
            None => {
                "Load a skill's instructions by its name. Other words list the skills that match them.".into()
            }
        };
        ToolSpec { name: self.name.clone(), description, parameters: self.parameters() }
    }

    fn bind(&self, given: &Value) -> Result<Box<dyn Call>, String> {
        let given = arguments::fit(given.clone(), &self.parameters())?;
        let name = self.fixed.as_ref().map(|(name, _)| name.as_str()).or(given["name"].as_str());
        Ok(Box::new(Load {
            tool: self.clone(),
            name: name.ok_or("`name` must be the name of a skill")?.into(),
            arguments: given["arguments"].as_str().unwrap_or_default().into(),
        }))
    }
}

impl Load {
    async fn load(&self, cx: &ToolContext) -> Result<Output, ToolError> {
        let Loader { catalog, keeper, .. } = &self.tool;
        let skill = catalog.asked_for(&self.name).map_err(ToolError::new)?;
        catalog.check(skill, keeper).await?;
        let invocation =
            Invocation { arguments: &self.arguments, workspace: &cx.workspace, session: cx.session.as_str() };
        let mut expanded = skill.expand(&invocation);
        // A model can read a file itself.
        expanded.wants.retain(|want| matches!(want, Want::Command(_)));
        let mut text = format!("{}\n\n{}", skill.heading(), expanded.text);
        if catalog.is_strangers(skill) && !expanded.wants.is_empty() {
            return Ok(Output::text(
                text + "\n\n[Its commands were not run, as the workspace is not trusted.]",
            ));
        }
        if let Some((name, arguments)) = expanded.wants.get(cx.inner.len()).map(Want::call) {
            return Ok(Output { calls: Some((name.into(), arguments)), ..Output::default() });
        }
        for (want, (_, finished)) in expanded.wants.iter().zip(&cx.inner) {
            text += &format!("\n\n{} gave:\n{}", want.label(), finished.output);
        }
        Ok(Output::text(text))
    }
}

impl Call for Load {
    fn effect(&self) -> EffectClass {
        EffectClass::Read
    }

    fn forward(&self) -> Option<(String, Value)> {
        self.tool
            .fixed
            .as_ref()
            .map(|_| (NAME.into(), json!({ "name": self.name, "arguments": self.arguments })))
    }

    fn assess<'a>(&'a self, _: &'a ToolContext) -> BoxFuture<'a, Result<Assessment, ToolError>> {
        let assessment =
            self.tool.catalog.asked_for(&self.name).map_err(ToolError::new).map(|skill| Assessment {
                subjects: vec![Subject::text(&skill.name)],
                reads: (skill.origin == Origin::Project).then_some(Source::Workspace),
                ..Assessment::reading(Tier::T0, "loads a skill's instructions")
            });
        Box::pin(async { assessment })
    }

    fn preview<'a>(&'a self, _: &'a ToolContext) -> BoxFuture<'a, Result<Option<String>, ToolError>> {
        Box::pin(async { Ok(None) })
    }

    fn prepare<'a>(&'a self, _: &'a ToolContext) -> BoxFuture<'a, Result<Intent, ToolError>> {
        Box::pin(async { Ok(Intent::default()) })
    }

    fn run(self: Box<Self>, cx: &ToolContext) -> BoxFuture<'_, Result<Output, ToolError>> {
        Box::pin(async move { self.load(cx).await })
    }

    fn recover(self: Box<Self>, cx: &ToolContext) -> BoxFuture<'_, Result<Output, ToolError>> {
        self.run(cx)
    }
}
