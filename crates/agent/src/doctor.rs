//! What `pawl doctor` checks. Each check does what a run would do, so its errors are those that a run would meet.

use std::{
    os::unix::fs::PermissionsExt,
    sync::{Arc, Mutex},
};

use pawl_config::{ModelSettings, StoredKey, key_file};
use pawl_core::{
    commands::Protection,
    secrets::Secrets,
    text::{did_you_mean, one_line},
    toolbox::Toolbox,
};
use pawl_mcp::State;
use serde::Serialize;

use crate::{Builder, Error, ErrorKind, Host, Pawl, lock};

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Area {
    Settings,
    Model,
    Sandbox,
    Journal,
    Extensions,
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Ok,
    Warn,
    Fail,
    /// Another fault is in the way.
    Skipped,
}

#[doc(hidden)]
#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: Area,
    pub status: Grade,
    pub message: String,
    /// `None` where there is nothing to mend.
    pub mend: Option<String>,
}

struct Report<'a> {
    area: Area,
    secrets: Secrets,
    notices: Arc<Notices>,
    tell: &'a mut (dyn FnMut(Finding) + Send),
}

/// A run would print these and go on.
#[derive(Default)]
struct Notices(Mutex<Vec<String>>);

impl Host for Notices {
    fn notice(&self, text: &str) {
        lock(&self.0).push(text.into());
    }
}

impl Report<'_> {
    fn add(&mut self, status: Grade, message: &str, mend: Option<&str>) {
        let masked = |text| self.secrets.mask(text).into_owned();
        (self.tell)(Finding { check: self.area, status, message: masked(message), mend: mend.map(masked) });
    }

    fn ok(&mut self, message: &str) {
        self.add(Grade::Ok, message, None);
    }

    fn warn(&mut self, message: &str, mend: &str) {
        self.add(Grade::Warn, message, Some(mend));
    }

    fn fail(&mut self, message: &str, mend: &str) {
        self.add(Grade::Fail, message, Some(mend));
    }

    fn skip(&mut self, areas: &[Area], until: &str) {
        for area in areas {
            self.area = *area;
            self.add(Grade::Skipped, &format!("can't be checked until {until}"), None);
        }
    }

    fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.notices.0))
    }

    fn warn_of_notices(&mut self, mend: &str) {
        self.take_notices().iter().for_each(|notice| self.warn(notice, mend));
    }
}

const MEND_JOURNAL: &str = "see that PAWL_HOME is yours and its disk has room; if pawl.db is damaged, restore a backup, \
     or move it away to start afresh";

impl Builder {
    /// Checks all that a run depends on, and tells of each finding as it is made. Nothing is downloaded.
    #[doc(hidden)]
    pub async fn examine(self, tell: &mut (dyn FnMut(Finding) + Send)) {
        let notices = Arc::new(Notices::default());
        let builder = self.host(notices.clone());
        let mut report = Report { area: Area::Settings, secrets: Secrets::default(), notices, tell };
        let error = match builder.clone().build().await {
            Ok(pawl) => return pawl.examine(&mut report).await,
            Err(error) => error,
        };
        if error.kind() != ErrorKind::Settings {
            report.area = Area::Journal;
            report.fail(&error.to_string(), MEND_JOURNAL);
            return report
                .skip(&[Area::Settings, Area::Model, Area::Sandbox, Area::Extensions], "the journal opens");
        }
        const UNTIL: &str = "the settings load";
        report.fail(&error.to_string(), "correct that, and run `pawl doctor` again; no task runs until then");
        report.skip(&[Area::Model], UNTIL);
        match builder.despite_broken_settings().build().await {
            Ok(pawl) => {
                pawl.examine_sandbox(&mut report);
                pawl.examine_journal(&mut report).await;
            }
            Err(_) => report.skip(&[Area::Sandbox, Area::Journal], UNTIL),
        }
        report.skip(&[Area::Extensions], UNTIL);
    }
}

impl Pawl {
    async fn examine(&self, report: &mut Report<'_>) {
        report.secrets = self.secrets(&self.settings).await;
        self.examine_settings(report);
        self.examine_models(report).await;
        self.examine_sandbox(report);
        if !self.examine_journal(report).await {
            return report.skip(&[Area::Extensions], "the journal opens");
        }
        report.area = Area::Extensions;
        if let Err(error) = self.examine_extensions(report).await {
            report.fail(&error.to_string(), "correct that, and run `pawl doctor` again");
        }
    }

    fn examine_settings(&self, report: &mut Report<'_>) {
        let file = self.settings.home.join("config.toml");
        match file.exists() {
            true => report.ok(&format!("{} is valid", file.display())),
            false => report.ok(&format!("there is no {}, so the defaults hold", file.display())),
        }
        report.warn_of_notices("do as that says; `pawl config` shows what is in force");
        for (name, _) in self.settings.stored_keys.iter().filter(|(_, key)| **key == StoredKey::File) {
            let path = key_file(&self.settings.home, name);
            if path.metadata().is_ok_and(|file| file.permissions().mode() & 0o077 != 0) {
                let path = path.display();
                report.warn(
                    &format!("the key file {path} is open to other users"),
                    &format!("chmod 600 {path}"),
                );
            }
        }
    }

    /// Those of all agents, and their fallbacks.
    async fn examine_models(&self, report: &mut Report<'_>) {
        report.area = Area::Model;
        let mut models: Vec<ModelSettings> = Vec::new();
        for agent in self.settings.agents.get("default").into_iter().chain(self.settings.agents.values()) {
            let main = self.settings.model_for(agent);
            let fallbacks: Vec<_> = main.fallbacks.iter().map(|id| main.for_fallback(id)).collect();
            for model in [main].into_iter().chain(fallbacks) {
                if models.iter().all(|known| known.id != model.id) {
                    models.push(model);
                }
            }
        }
        for model in models {
            self.examine_model(model, report).await;
        }
        // They are about downloads, and would be taken for faults of the extensions.
        report.take_notices();
    }

    async fn examine_model(&self, mut model: ModelSettings, report: &mut Report<'_>) {
        if model.id.is_none() && model.base_url.is_none() && model.api_key.is_none() {
            let downloaded = || self.own_models().into_iter().find(|id| !self.needs_download(id));
            model.id = pawl_models::detect(&|name| self.variable(name)).await.or_else(downloaded);
            if model.id.is_none() {
                return report
                    .warn("no model is set, and no key and no running Ollama was found", "run `pawl init`");
            }
        }
        let id = model.id.as_deref().unwrap_or("the model");
        if self.needs_download(id) {
            let mend = format!("`pawl run --model {id} hello` downloads it");
            return report.warn(&format!("{id} is not downloaded yet"), &mend);
        }
        match self.try_model(&self.settings, &model).await {
            Ok(took) => report.ok(&format!("{id} answered in {} ms", took.as_millis())),
            Err(error) => report.fail(&about(id, &error), mend_of_model(error.kind())),
        }
    }

    fn examine_sandbox(&self, report: &mut Report<'_>) {
        report.area = Area::Sandbox;
        let mend =
            "it is whole on Linux 7.1 or later, with Landlock, for a user who may make user namespaces";
        match self.commands.protection() {
            _ if self.settings.safety.confinement.unsandboxed => report.warn(
                "it is turned off, so commands can do all that you can",
                "remove `sandbox.enabled`; `pawl config` shows where it is set",
            ),
            Protection::Full => report.ok("the kernel confines commands fully"),
            Protection::Partial(gap) => {
                report.warn(&format!("commands are confined, with gaps: {gap}"), mend)
            }
            Protection::None(why) => {
                report.warn(&format!("there is none, as {why}, so every command asks first"), mend)
            }
        }
    }

    /// Says whether it can be read at all.
    async fn examine_journal(&self, report: &mut Report<'_>) -> bool {
        report.area = Area::Journal;
        let verdict = match self.verify(None).await {
            Ok(verdict) => verdict,
            Err(error) => {
                report.fail(&error.to_string(), MEND_JOURNAL);
                return false;
            }
        };
        match verdict.damage.first() {
            None => report.ok(&format!("intact: sessions {}, events {}", verdict.sessions, verdict.events)),
            Some(damage) => {
                let place = damage.session.as_ref().zip(damage.seq);
                let place =
                    place.map_or("pawl.db:".into(), |(id, seq)| format!("event {seq} of session {id}"));
                report.fail(
                    &format!("{place} {}", damage.problem),
                    "`pawl verify` lists all damage; restore a backup, or keep the events before it with `pawl \
                     sessions fork ID --at SEQ --as NEW`",
                );
            }
        }
        if self.is_halted().await.is_ok_and(|halted| halted) {
            report.fail("the kill switch is on, so no task runs", "pawl stop --release");
        }
        true
    }

    async fn examine_extensions(&self, report: &mut Report<'_>) -> Result<(), Error> {
        let (all, servers, skills) = (&self.settings, self.mcp_statuses().await?, self.skills().await?);
        let ready = servers.iter().filter(|server| server.state == State::Ready).count();
        let enabled = skills.iter().filter(|skill| skill.status == "enabled").count();
        report.ok(&format!(
            "MCP servers ready {ready}, skills and plugins enabled {enabled}, hooks {}",
            all.hooks.len()
        ));
        for server in &servers {
            let (name, message) = (&server.name, server.error.as_deref().unwrap_or_default());
            match server.state {
                State::Ready => {}
                State::Changed => report.warn(message, &format!("pawl mcp trust {name}")),
                State::NeedsLogin => report.fail(message, &format!("pawl mcp login {name}")),
                State::Failed => report.fail(
                    message,
                    &format!("correct `{name}` in {}, or run `pawl mcp remove {name}`", server.origin),
                ),
            }
        }
        for skill in skills.iter().filter(|skill| !["enabled", "disabled"].contains(&skill.status)) {
            let (name, status) = (&skill.name, skill.status);
            let mend = match status {
                "quarantined" => format!(
                    "look at its files, then `pawl skills update {name}` or `pawl skills remove {name}`"
                ),
                _ => "give it what it lacks, or remove it; `pawl skills list` shows where it is from".into(),
            };
            report.warn(&format!("the skill {name} is {status}: {}", skill.reason), &mend);
        }
        report.warn_of_notices("correct or remove the file that it names");

        // The servers that failed would be waited for again.
        let mut working = pawl_config::Settings::clone(all);
        let has_failed =
            |name: &String| servers.iter().any(|server| server.name == *name && server.tools.is_none());
        working.mcp.retain(|name, _| !has_failed(name));
        let (tools, _) = self.installed(&working, &self.sources.directory).await?.unpacked().await;
        self.examine_hooks(&tools, working.mcp.len() == all.mcp.len(), report);
        for (name, agent) in &all.agents {
            self.toolbox(&working, name, &self.workspace_of(agent)?).await?;
        }
        Ok(())
    }

    /// None is run, since each would take it for a real occasion.
    fn examine_hooks(&self, tools: &Toolbox, knows_all_servers: bool, report: &mut Report<'_>) {
        let names: Vec<_> = tools.entries().iter().map(|entry| entry.tool.name()).collect();
        for hook in &self.settings.hooks {
            let parts = pawl_hooks::unmatched(hook, &names);
            for part in parts.into_iter().filter(|part| knows_all_servers || !part.contains("mcp")) {
                report.warn(
                    &format!(
                        "the hook of {} matches `{}`, which names no tool{}",
                        hook.origin,
                        one_line(part, 100),
                        did_you_mean(part, names.iter().copied())
                    ),
                    "correct its `match`; `pawl tools list --all` shows the names",
                );
            }
        }
    }
}

fn about(id: &str, error: &Error) -> String {
    let message = error.to_string();
    if message.contains(id) { message } else { format!("{id}: {message}") }
}

fn mend_of_model(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Auth => "give a working key with `pawl init`",
        ErrorKind::Network => {
            "start its server or check the network, or choose another model with `pawl init`"
        }
        ErrorKind::RateLimit | ErrorKind::Overloaded | ErrorKind::Server => {
            "try again later, or name `fallbacks` under [model]"
        }
        _ => "correct that, or choose another model with `pawl init`",
    }
}
