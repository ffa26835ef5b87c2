//! The agents in the settings, and the tools that each has.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use pawl_config::{AgentSettings, Settings};
use pawl_core::{
    account::Accounts,
    chat::Venue,
    policy::{HOST, Rule, UNSANDBOXED, matches_name},
    text::did_you_mean,
    todo,
    toolbox::{Entry, Toolbox},
};
use pawl_engine::Engine;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Pawl};

/// Pinned in a chat.
const FOR_CHATS: [&str; 4] = ["memory_write", "memory_search", "web_search", "cron_add"];

#[doc(hidden)]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AgentInfo {
    pub name: String,
    pub description: String,
    /// `None` where pawl will choose.
    pub model: Option<String>,
    /// `None` for all.
    pub tools: Option<Vec<String>>,
    pub workspace: Option<PathBuf>,
}

#[doc(hidden)]
#[derive(Debug, Serialize, JsonSchema)]
pub struct ToolInfo {
    pub name: String,
    pub group: String,
    pub description: String,
    /// In every request, rather than behind `find_tools`.
    pub pinned: bool,
    pub parameters: Value,
}

impl Pawl {
    #[doc(hidden)]
    pub fn agents(&self) -> Vec<AgentInfo> {
        if let Some(remote) = &self.remote {
            return remote.agents.clone();
        }
        let describe = |(name, agent): (&String, &AgentSettings)| AgentInfo {
            name: name.clone(),
            description: agent.description.clone(),
            model: self.settings.model_for(agent).id,
            tools: agent.tools.clone(),
            workspace: agent.workspace.clone(),
        };
        self.settings.agents.iter().map(describe).collect()
    }

    /// The tools of one agent, or all that there are, also those that are not set up.
    #[doc(hidden)]
    pub async fn tools(&self, agent: Option<&str>) -> Result<Vec<ToolInfo>, Error> {
        let workspace = self.workspace_of(self.settings.agent(agent.unwrap_or("default"))?)?;
        let tools = match agent {
            Some(name) => self.toolbox(&self.settings, name, &workspace).await?,
            None => self.installed(&self.settings, &workspace).await?.all_listed(),
        };
        let (tools, faults) = tools.unpacked().await;
        faults.iter().for_each(|fault| self.host.notice(fault));
        let described = tools.entries().iter().map(|entry| {
            let (spec, group) = (entry.tool.spec(&tools), entry.tool.group().to_owned());
            ToolInfo {
                name: spec.name,
                group,
                description: spec.description,
                pinned: entry.pinned,
                parameters: spec.parameters,
            }
        });
        Ok(described.collect())
    }

    /// Every tool that there is for work in `workspace`.
    pub(crate) async fn installed(&self, settings: &Settings, workspace: &Path) -> Result<Toolbox, Error> {
        let ready: Toolbox = builtin_for(settings, Some(&settings.accounts)).collect();
        // These answer a call by saying how they are set up.
        let dormant = crate::toolbox::tools(None).map(|entry| entry.tool);
        let dormant = Vec::from_iter(dormant.filter(|tool| !ready.may_have(tool.name())));
        let tools = self
            .with_skills(self.parts.add_tools(ready.with_unlisted(dormant))?, settings, workspace)
            .await?;
        Ok(self.mcp_shelf(settings, workspace).await?.into_iter().fold(tools, Toolbox::with_shelf))
    }

    /// The tools of the agent `name`.
    pub(crate) async fn toolbox(
        &self,
        settings: &Settings,
        name: &str,
        workspace: &Path,
    ) -> Result<Toolbox, Error> {
        let (agent, tools) = (settings.agent(name)?, self.installed(settings, workspace).await?);
        check_rules(settings, &tools)?;
        check_names(&format!("agents.{name}"), agent.tools.iter().flatten().chain(&agent.pin), &tools)?;
        let for_people = ["ask_user", todo::TOOL].into_iter().filter(|_| self.is_attended);
        Ok(self.narrow(tools, agent, for_people).await)
    }

    /// Holds a run to what its chat allows, and lets its tools know where they are.
    pub(crate) async fn fit_to_chat(&self, engine: &mut Engine, venue: Option<&Venue>) {
        let Some(venue) = venue else { return };
        let mut tools = Toolbox::clone(&engine.tools);
        for only in venue.tools.iter().cloned().map(Some).chain([None]) {
            let limit = AgentSettings { tools: only, ..AgentSettings::default() };
            let pins = if limit.tools.is_none() { &FOR_CHATS[..] } else { &[] };
            tools = self.narrow(tools, &limit, pins.iter().copied()).await;
        }
        (engine.tools, engine.services) = (Arc::new(tools), engine.services.clone().with(venue.clone()));
    }

    /// Those of `tools` that the agent may call, with its own and `more` pinned.
    pub(crate) async fn narrow(
        &self,
        mut tools: Toolbox,
        agent: &AgentSettings,
        more: impl Iterator<Item = &str>,
    ) -> Toolbox {
        let mut pinned = &agent.pin;
        if let Some(only) = &agent.tools {
            // It does nothing by itself, and models that know it call it whether they are shown it or not.
            let forwarder = tools
                .entries()
                .iter()
                .find(|entry| entry.tool.name() == "use_tool")
                .map(|entry| entry.tool.clone());
            tools = tools.only(only).with_unlisted(forwarder);
            // An agent that can't search for tools is shown all that it has.
            if !["find_tools", "use_tool"].iter().all(|tool| only.iter().any(|name| matches_name(name, tool)))
            {
                pinned = only;
            }
        }
        let pinned: Vec<_> = pinned
            .iter()
            .cloned()
            .chain(more.filter(|name| tools.may_have(name)).map(String::from))
            .collect();
        let (tools, faults) = tools.pin(&pinned).await;
        faults.iter().for_each(|fault| self.host.notice(fault));
        tools
    }
}

/// The tools that are part of pawl.
pub(crate) fn builtin(settings: &Settings) -> impl Iterator<Item = Entry> + use<> {
    builtin_for(settings, None)
}

/// With `accounts`, only those that work with them.
fn builtin_for(settings: &Settings, accounts: Option<&Accounts>) -> impl Iterator<Item = Entry> + use<> {
    let for_agents = pawl_flow::tools::installed(&crate::conduct::others(settings));
    let own = pawl_tools::builtin().into_iter().chain(pawl_fetch::tools()).chain(pawl_memory::tools());
    own.chain(for_agents)
        .chain(pawl_schedule::tools())
        .chain(pawl_canvas::tools())
        .chain([crate::chat::notify::tool()])
        .chain(pawl_programs::run_script())
        .chain(crate::toolbox::tools(accounts))
}

/// The tools that a section of the settings names.
pub(crate) fn check_names<'a>(
    section: &str,
    mut named: impl Iterator<Item = &'a String>,
    tools: &Toolbox,
) -> Result<(), Error> {
    named.find(|tool| !may_name_a_tool(tools, tool)).map_or(Ok(()), |unknown| {
        Err(Error::usage(format!(
            "[{section}] names the tool `{unknown}`, which does not exist{} `pawl tools list` shows all{}",
            did_you_mean(unknown, tools.entries().iter().map(|entry| entry.tool.name())),
            left_out(),
        )))
    })
}

/// A sentence on the tools that this build lacks, if it does.
fn left_out() -> &'static str {
    match (cfg!(feature = "toolbox"), cfg!(feature = "scripts")) {
        (true, true) => "",
        (true, false) => ". This program lacks the tools of pawl-agent's `scripts` feature",
        (false, true) => ". This program lacks the tools of pawl-agent's `toolbox` feature",
        (false, false) => ". This program lacks the tools of pawl-agent's `toolbox` and `scripts` features",
    }
}

/// A name with a wildcard, or of an MCP tool, may be meant for tools that come and go.
fn may_name_a_tool(tools: &Toolbox, name: &str) -> bool {
    name.contains('*') || name.starts_with("mcp__") || tools.may_have(name)
}

/// A rule with a misspelled name would silently protect nothing.
fn check_rules(settings: &Settings, tools: &Toolbox) -> Result<(), Error> {
    let policy = &settings.safety.policy;
    for (list, rules) in [("allow", &policy.allow), ("ask", &policy.ask), ("deny", &policy.deny)] {
        if let Some((rule, hint)) = misspelled(rules, tools) {
            return Err(Error::usage(format!(
                "the rule `{rule}` in `security.{list}` names no tool{hint} `pawl tools list` shows all, and \
                 `pawl config` where the rule stands{}",
                left_out()
            )));
        }
    }
    Ok(())
}

/// The first rule that names no tool, and the end of a sentence that suggests one.
pub(crate) fn misspelled<'a>(rules: &'a [Rule], tools: &Toolbox) -> Option<(&'a Rule, String)> {
    let names = || tools.entries().iter().map(|entry| entry.tool.name()).chain([HOST, UNSANDBOXED]);
    let rule = rules
        .iter()
        .find(|rule| !names().any(|name| rule.names(name)) && !may_name_a_tool(tools, rule.name()))?;
    Some((rule, did_you_mean(if rule.names("bash") { "shell" } else { rule.name() }, names())))
}
