//! From how a task is to be done to what is journaled with its run. All that can be wrong shows here, before it starts.

use pawl_config::{ModelSettings, Settings};
use pawl_core::{
    flow::{self, Action, Check, Conduct, Criterion, Flow, Means, Member, Method, Team, errand},
    text::{did_you_mean, one_line},
    toolbox::Toolbox,
};
use pawl_engine::Chain;
use pawl_flow::Known;
use serde_json::Value;

use crate::{Error, Goal, Pawl, task::Way};

impl Pawl {
    /// Takes `schema` where the run's own model gives no answer to hold to it.
    pub(crate) fn conduct(
        &self,
        way: Way,
        goal: Option<Goal>,
        schema: &mut Option<Value>,
        plan: bool,
        tools: &Toolbox,
    ) -> Result<Option<Conduct>, Error> {
        let agents = Vec::from_iter(self.settings.agents.keys().map(String::as_str));
        let known = Known { agents: &agents, tools };
        let mut goal = goal.map(|goal| goal.check(known)).transpose()?;
        if matches!(way, Way::Outline | Way::Direct)
            && self.parts.services.get::<std::sync::Arc<dyn pawl_flow::Planner>>().is_none()
        {
            pawl_engine::can_check().map_err(Error::usage)?;
        }
        let method = match way {
            Way::Converse if goal.is_none() => return Ok(None),
            Way::Converse => Method::Converse,
            Way::Outline => Method::Outline,
            Way::Workflow(workflow) => Method::Flow(workflow.check(Some(known))?),
            Way::Direct => {
                let check = Check::Judge {
                    question: "Has the task been done, fully and correctly?".into(),
                    agent: None,
                };
                goal.get_or_insert_with(|| {
                    flow::Goal::new(vec![Criterion { name: None, check, weight: Some(1.0) }])
                });
                Method::Direct(Means {
                    agents: others(&self.settings),
                    commands: tools.may_have(errand::SHELL),
                })
            }
            Way::Team(_) if plan => {
                return Err(Error::usage("a team makes no plan for you to accept; leave --plan out"));
            }
            Way::Team(name) => Method::Team(self.team(name)?),
        };
        if let Some(schema) = schema.take_if(|_| !method.converses()) {
            let criteria = &mut goal.get_or_insert_with(|| flow::Goal::new(Vec::new())).criteria;
            criteria.push(Criterion::constraint(Check::Schema(schema)));
        }
        Ok(Some(Conduct { confirm: plan && !method.converses(), method, goal }))
    }

    fn team(&self, name: String) -> Result<Team, Error> {
        let Some(team) = self.settings.teams.get(&name) else {
            let hint = did_you_mean(&name, self.settings.teams.keys().map(String::as_str));
            return Err(Error::usage(format!(
                "there is no team `{}`{hint} [teams.NAME] in config.toml adds one, with `supervisor` and `members`",
                one_line(&name, 80)
            )));
        };
        if team.members.len() < 2 {
            return Err(Error::usage(format!(
                "[teams.{name}] needs a `supervisor` and at least one other agent in `members`"
            )));
        }
        let member = |agent: &String| match self.settings.agent(agent) {
            Ok(settings) => Ok(Member::new(agent, &settings.description)),
            Err(error) => Err(Error::usage(format!("[teams.{name}]: {error}"))),
        };
        let members = team.members.iter().map(member).collect::<Result<_, _>>()?;
        Ok(Team { name, members, max_handoffs: team.max_handoffs, max_messages: team.max_messages })
    }

    /// The models that a workflow's agents and judges fall back on. One that has none needs no model at all.
    pub(crate) async fn chain_for(
        &self,
        flow: &Flow,
        goal: Option<&flow::Goal>,
        own: &ModelSettings,
    ) -> Result<Chain, Error> {
        let has_no_model = |agent: &Option<String>| {
            agent
                .as_ref()
                .and_then(|name| self.settings.agents.get(name))
                .is_none_or(|agent| agent.model.is_none())
        };
        let prompts = flow.all_steps().into_iter().any(|step| match &step.action {
            Action::Prompt { agent, .. } => has_no_model(agent),
            Action::Tool { name, .. } => name == "spawn_agent",
            Action::Run(_) | Action::Ask(_) | Action::Wait(_) | Action::Flow { .. } | Action::Value(_) => {
                false
            }
        });
        let mut criteria = goal.iter().flat_map(|goal| &goal.criteria);
        let judges = criteria
            .any(|criterion| matches!(&criterion.check, Check::Judge { agent, .. } if has_no_model(agent)));
        if prompts || judges { self.chain(&self.settings, own).await } else { Ok(Chain::default()) }
    }
}

/// The agents that work can be handed to by name.
pub(crate) fn others(settings: &Settings) -> Vec<Member> {
    let named = settings.agents.iter().filter(|(name, _)| *name != "default");
    named.map(|(name, agent)| Member::new(name, &agent.description)).collect()
}
