//! A skill's tools, as the toolbox sees them.

use std::{path::Path, sync::Arc};

use pawl_core::{
    arguments,
    message::ToolSpec,
    tool::{AnyTool, Call},
    toolbox::Toolbox,
};
use serde_json::Value;

use crate::{Grant, Manifest, Program, ToolManifest, capabilities::Skill, command::CommandCall, script};

/// The tools of the skill in `folder`, which is absolute. They are in the group `skills`.
pub fn tools(manifest: &Manifest, folder: &Path, grant: Grant) -> Vec<Arc<dyn AnyTool>> {
    let skill = Arc::new(Skill::new(&manifest.name, folder, &manifest.capabilities, grant));
    let erase =
        |tool: &ToolManifest| Arc::new(SkillTool { skill: skill.clone(), tool: tool.clone().into() }) as _;
    manifest.tools.iter().map(erase).collect()
}

struct SkillTool {
    skill: Arc<Skill>,
    tool: Arc<ToolManifest>,
}

/// One call of a skill's tool.
pub struct Invocation {
    pub skill: Arc<Skill>,
    pub tool: Arc<ToolManifest>,
    pub arguments: Value,
}

impl Invocation {
    pub fn timed_out(&self) -> String {
        format!(
            "the skill `{}` timed out after {} s and was ended. `timeout_secs` in its skill.toml sets the limit",
            self.skill.name,
            self.tool.timeout.as_secs()
        )
    }
}

impl AnyTool for SkillTool {
    fn name(&self) -> &str {
        &self.tool.name
    }

    fn group(&self) -> &str {
        "skills"
    }

    fn spec(&self, _: &Toolbox) -> ToolSpec {
        let ToolManifest { name, description, schema, .. } = &*self.tool;
        ToolSpec { name: name.clone(), description: description.clone(), parameters: schema.clone() }
    }

    fn bind(&self, given: &Value) -> Result<Box<dyn Call>, String> {
        let arguments = arguments::fit(given.clone(), &self.tool.schema)?;
        let call = Invocation { skill: self.skill.clone(), tool: self.tool.clone(), arguments };
        match self.tool.program.clone() {
            Program::Command(command) => Ok(Box::new(CommandCall { call, command })),
            Program::Lua(_) | Program::Rhai(_) | Program::Wasm(_) => script::bind(call),
        }
    }
}
