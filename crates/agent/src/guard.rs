//! From the settings to what the engine's gate works with.

use std::{path::Path, sync::Arc};

use pawl_config::{GuardrailSettings, Settings};
use pawl_core::{
    BoxFuture,
    guardrail::{Guardrail, Screening, Stage},
    message::ToolCall,
    standing::is_covered,
};
use pawl_engine::{Explanation, Guard};
use regex::{NoExpand, Regex};

use crate::{Error, Pawl, SessionId};

impl Pawl {
    pub(crate) async fn guard(&self, settings: &Settings, workspace: &Path) -> Result<Guard, Error> {
        let safety = &settings.safety;
        let patterns = safety.guardrails.iter().map(|settings| {
            let regex = Regex::new(&settings.pattern).map_err(Error::usage)?;
            Ok::<Arc<dyn Guardrail>, Error>(Arc::new(Pattern { regex, settings: settings.clone() }))
        });
        let trusted = self.trusts(settings, workspace).await?;
        self.keyring.forget_failures().await;
        Ok(Guard {
            policy: Arc::new(safety.policy.clone()),
            confinement: Arc::new(safety.confinement.clone()),
            secrets: self.secrets(settings).await,
            guardrails: patterns.chain(self.guardrails.iter().cloned().map(Ok)).collect::<Result<_, _>>()?,
            hooks: self.hooks(settings).map(|hooks| Arc::new(hooks) as _),
            trusted,
            patience: safety.approval_timeout,
            lineage: Default::default(),
        })
    }

    pub(crate) async fn trusts(&self, settings: &Settings, workspace: &Path) -> Result<bool, Error> {
        // The files that gave these settings are another folder's, if the agent has a workspace of its own.
        let covers = |trusted| workspace != settings.directory || is_covered(&settings.files, &trusted);
        Ok(self.standing(workspace).await?.trusted.is_some_and(covers))
    }

    /// What would happen if a model made this call, next in `session` or first in a new one.
    #[doc(hidden)]
    pub async fn explain(
        &self,
        tool: &str,
        arguments: &str,
        session: Option<&SessionId>,
        agent: Option<&str>,
    ) -> Result<Explanation, Error> {
        let (records, known) = match session {
            Some(id) => (self.events(id).await?, Some(self.session(id).await?)),
            None => (Vec::new(), None),
        };
        let agent = agent.or(known.as_ref().map(|known| known.agent.as_str())).unwrap_or("default");
        let workspace = self.workspace_of(self.settings.agent(agent)?)?;
        let engine = self
            .engine(&self.settings, &workspace, self.toolbox(&self.settings, agent, &workspace).await?)
            .await?;
        let call = ToolCall::parse(String::new(), tool.into(), arguments);
        engine.tools.bind(&call.name, &call.arguments).await.map_err(Error::usage)?;
        Ok(engine.explain(self.journal().await?, &workspace, &records, &call).await?)
    }
}

/// A guardrail from the settings.
struct Pattern {
    regex: Regex,
    settings: GuardrailSettings,
}

impl Guardrail for Pattern {
    fn name(&self) -> &str {
        &self.settings.name
    }

    fn watches(&self, stage: Stage) -> bool {
        self.settings.on.contains(&stage)
    }

    fn check<'a>(&'a self, _: Stage, text: &'a str) -> BoxFuture<'a, Screening> {
        let GuardrailSettings { name, masks, message, .. } = &self.settings;
        let screening = match (self.regex.is_match(text), masks) {
            (false, _) => Screening::Pass,
            (true, true) => {
                Screening::Replace(self.regex.replace_all(text, NoExpand(&format!("[masked:{name}]"))).into())
            }
            (true, false) => {
                Screening::Block(message.clone().unwrap_or_else(|| "it matches the pattern".into()))
            }
        };
        Box::pin(async { screening })
    }
}
