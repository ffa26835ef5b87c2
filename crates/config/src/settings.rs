//! The settings in force, as typed fields and as a list for people.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::PathBuf,
};

use pawl_core::{
    account::Accounts,
    budget::{Budget, Measure, Period},
    catalog::{Facts, ProviderSettings},
    event::{Difference, Limits},
    extension::{Hook, McpServer},
    secrets::Secrets,
    standing::Fingerprint,
    text::{nearest, one_line},
};
use serde::Serialize;
use serde_json::Value;

use crate::{
    ChatSettings, ConfigError, DaemonSettings, MemorySettings, ModelSettings, Safety, Scripts, Sources,
    StoredKey, WebSettings,
    keys::{Key, MAX_NAME},
    layers::Layers,
    models,
    safety::secret_variables,
    section::Section,
    value::{Layer, Setting},
};

#[derive(Clone, Debug)]
pub struct Settings {
    pub home: PathBuf,
    /// The folder whose `pawl.toml` these include.
    pub directory: PathBuf,
    /// Before any agent's choice; [`Settings::model_for`] gives what a run uses.
    pub model: ModelSettings,
    /// By name, in lower case.
    pub providers: BTreeMap<String, ProviderSettings>,
    /// Likewise.
    pub stored_keys: BTreeMap<String, StoredKey>,
    /// By id.
    pub models: BTreeMap<String, Facts>,
    pub limits: Limits,
    /// Those of days and months.
    pub budgets: Vec<Budget>,
    /// Always has `default`.
    pub agents: BTreeMap<String, AgentSettings>,
    pub teams: BTreeMap<String, TeamSettings>,
    pub safety: Safety,
    pub web: WebSettings,
    pub accounts: Accounts,
    pub memory: MemorySettings,
    /// By name.
    pub mcp: BTreeMap<String, McpServer>,
    pub hooks: Vec<Hook>,
    pub skills: SkillSettings,
    pub daemon: DaemonSettings,
    pub cluster: Option<crate::ClusterSettings>,
    pub chat: ChatSettings,
    /// Whether `directory` is trusted with its files as they are.
    pub trusted: bool,
    /// The workspace's files that gave settings, as they were read.
    pub files: Fingerprint,
    /// What was left out or ignored, for the user to see.
    pub notices: Vec<String>,
    pub scripts: Scripts,
    /// The servers and hooks in the workspace's other files.
    pub(crate) offered: Vec<Entry>,
    /// The secrets that are in no layer.
    pub(crate) secrets: Hidden,
    layers: Layers,
}

#[derive(Clone, Default)]
pub(crate) struct Hidden(pub Vec<(String, String)>);

impl fmt::Debug for Hidden {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(name, _)| name)).finish()
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct AgentSettings {
    pub description: String,
    pub instructions: String,
    pub model: Option<String>,
    /// All that the agent may call; `None` allows every tool.
    pub tools: Option<Vec<String>>,
    /// Further tools to list in each request.
    pub pin: Vec<String>,
    /// Absolute.
    pub workspace: Option<PathBuf>,
    /// In a cluster: the task queue of the workers that have its files.
    pub queue: Option<String>,
    /// How much of the knowledge that bears on a task goes in front of it.
    pub knowledge_tokens: u64,
    /// Whether a model is asked after each run what to remember.
    pub draw_memories: bool,
}

#[derive(Clone, Debug)]
pub struct TeamSettings {
    /// Agents; the supervisor is the first, and none is there twice.
    pub members: Vec<String>,
    pub max_handoffs: u32,
    pub max_messages: u64,
}

#[derive(Clone, Debug)]
pub struct SkillSettings {
    /// The address of a JSON index.
    pub registry: Option<String>,
    /// The public keys whose signatures count.
    pub keys: Vec<String>,
}

/// One setting as `pawl config` shows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    pub key: String,
    /// With secrets masked; null if unset.
    pub value: Value,
    /// `default`, `PATH:LINE`, a variable or a flag.
    pub source: String,
}

impl Settings {
    pub(crate) fn new(
        sources: &Sources,
        home: PathBuf,
        layers: Layers,
        files: Fingerprint,
        notices: Vec<String>,
    ) -> Result<Self, ConfigError> {
        let (limits, skills) = (Section::new(&layers, "limits"), Section::new(&layers, "skills"));
        let agents =
            Section::each(&layers, "agents").map(|(name, at)| (name.to_owned(), agent(&at))).collect();
        let teams = Section::each(&layers, "teams").map(|(name, at)| (name.to_owned(), team(&at))).collect();
        let (safety, web) = (Safety::new(&layers, sources, home.clone())?, WebSettings::new(&layers));
        let shared = [Period::Day, Period::Month]
            .into_iter()
            .flat_map(|period| Measure::ALL.map(|measure| Budget { measure, period, limit: 0.0 }));
        let budgets = shared
            .filter_map(|budget| Some(Budget { limit: limits.value(&budget.key()).as_f64()?, ..budget }))
            .collect();
        let limits = Limits {
            seconds: limits.optional_number("seconds"),
            usd: limits.value("usd").as_f64(),
            turns: limits.number("turns"),
            tokens: limits.number("tokens"),
            approve: safety.policy.approve,
            sandbox: !safety.confinement.unsandboxed,
        };
        let mut settings = Self {
            accounts: crate::accounts::read(&layers, &home),
            home,
            directory: sources.directory.clone(),
            model: ModelSettings::new(&layers, None),
            providers: models::providers(&layers),
            stored_keys: BTreeMap::new(),
            models: models::facts(&layers),
            limits,
            budgets,
            agents,
            teams,
            safety,
            web,
            memory: MemorySettings::new(&layers),
            mcp: BTreeMap::new(),
            hooks: Vec::new(),
            skills: SkillSettings {
                registry: skills.text("registry"),
                keys: skills.all("keys").map(String::from).collect(),
            },
            daemon: DaemonSettings::new(&layers),
            cluster: crate::ClusterSettings::new(&layers)?,
            chat: ChatSettings::new(&layers, &sources.channels)?,
            trusted: false,
            scripts: Scripts::default(),
            offered: Vec::new(),
            secrets: Hidden::default(),
            files,
            notices,
            layers: Layers::default(),
        };
        settings.add_stored_keys(&layers);
        Ok(Self { layers, ..settings })
    }

    /// The names and values of pawl's own keys.
    pub fn keys(&self) -> impl Iterator<Item = (String, String)> {
        let with_password = |(name, value): (String, String)| {
            // A short one may be a common word, such as the server's own name.
            let login =
                value.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@')?.0.split_once(':'));
            let password = login.map(|(_, password)| password).filter(|password| password.len() >= 12);
            let decoded = password.map(|password| {
                percent_encoding::percent_decode_str(password).decode_utf8_lossy().into_owned()
            });
            let parts = Vec::from_iter(password.map(String::from).into_iter().chain(decoded));
            [value].into_iter().chain(parts).map(move |value| (name.clone(), value))
        };
        self.layers.secrets().flat_map(with_password).chain(self.secrets.0.iter().cloned())
    }

    /// Those, and the other secrets in the environment.
    pub fn secrets(&self, sources: &Sources) -> Secrets {
        self.secrets_and(sources, [])
    }

    /// Those, and the keys that were read from the keyring.
    pub fn secrets_and(
        &self,
        sources: &Sources,
        more: impl IntoIterator<Item = (String, String)>,
    ) -> Secrets {
        Secrets::new(secret_variables(sources).chain(self.keys()).chain(more))
    }

    /// What the workspace's files give, and the scripts that they name.
    pub fn workspace_entries(&self) -> Vec<Entry> {
        let own = self.layers.given_by(Layer::Workspace).map(|(key, setting)| entry(key, setting));
        let script = |name: &String| Entry {
            key: "script".into(),
            value: name.as_str().into(),
            source: "as it is now".into(),
        };
        let unclear = self.scripts.unclear().map(|line| Entry {
            key: "warning".into(),
            value: line.as_str().into(),
            source: "pawl can't tell which files this runs, and won't notice when they change".into(),
        });
        let scripts = self.scripts.hashes.keys().map(script);
        own.chain(self.offered.iter().cloned()).chain(scripts).chain(unclear).collect()
    }

    pub fn agent(&self, name: &str) -> Result<&AgentSettings, ConfigError> {
        self.agents.get(name).ok_or_else(|| {
            let hint = match nearest(name, self.agents.keys().map(String::as_str)) {
                Some(near) => format!("; did you mean `{near}`?"),
                None => "; `pawl agents` lists them, and [agents.NAME] in config.toml adds one".into(),
            };
            ConfigError::UnknownAgent { name: one_line(name, MAX_NAME), hint }
        })
    }

    /// The model that `config.toml` names.
    pub(crate) fn users_model(&self) -> Option<&str> {
        self.layers.model_id(Layer::User, None).map(|(_, id)| id)
    }

    /// The model of a run. The agent's choice beats the files', but not a variable or a flag.
    pub fn model_for(&self, agent: &AgentSettings) -> ModelSettings {
        ModelSettings::new(&self.layers, agent.model.as_deref())
    }

    /// The limits of a run that goes on: those it `began` with, unless a variable or a flag sets others, or
    /// a file does once the run was stopped. Of the guards, the stricter of then and now counts, so neither a dropped
    /// flag nor an imported session loosens one.
    pub fn limits_for(&self, began: Limits, was_stopped: bool) -> Limits {
        let layer = |key| self.layers.pick(&Key::dotted(key), None).map(|setting| setting.layer);
        let given = |key| layer(key) >= Some(Layer::Variable);
        let counts = |key| given(key) || was_stopped && layer(key).is_some();
        let now = self.limits;
        Limits {
            turns: if counts("limits.turns") { now.turns } else { began.turns },
            tokens: if counts("limits.tokens") { now.tokens } else { began.tokens },
            seconds: if was_stopped || counts("limits.seconds") { now.seconds } else { began.seconds },
            usd: if was_stopped || counts("limits.usd") { now.usd } else { began.usd },
            approve: if given("security.approve") { now.approve } else { now.approve.min(began.approve) },
            sandbox: now.sandbox || began.sandbox && !given("sandbox.enabled"),
        }
    }

    /// Every setting with the place that it came from.
    pub fn entries(&self) -> Vec<Entry> {
        self.entries_under(&Key::default())
    }

    /// The settings whose values are not as in `old`, or with none, as the defaults.
    pub fn changes_from(&self, old: Option<&Self>) -> Vec<Difference> {
        let none = Layers::default();
        let (old, new) = (old.map_or(&none, |old| &old.layers), &self.layers);
        let differs = |key: &&Key| {
            !old.of(key).iter().map(|one| &one.value).eq(new.of(key).iter().map(|one| &one.value))
        };
        let shown =
            |layers: &Layers, key| layers.of(key).last().map(|one| one.shown.clone()).unwrap_or_default();
        let changed = BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter().filter(differs);
        changed
            .map(|key| Difference { key: key.to_string(), from: shown(old, key), to: shown(new, key) })
            .collect()
    }

    /// What `config.toml` gives for this key, as it is shown.
    pub(crate) fn users(&self, key: &Key) -> Option<&Value> {
        self.layers.of(key).iter().find(|one| one.layer == Layer::User).map(|one| &one.shown)
    }

    fn entries_under(&self, key: &Key) -> Vec<Entry> {
        if let Some(row) = key.row() {
            return match self.layers.pick(key, None) {
                Some(_) if row.adds => {
                    self.layers.of(key).iter().map(|setting| entry(key, setting)).collect()
                }
                Some(setting) => vec![entry(key, setting)],
                None => vec![Entry { key: key.to_string(), value: row.default(), source: "default".into() }],
            };
        }
        let children = key.children();
        let names: Vec<_> = if children == ["*"] { self.layers.names(key).collect() } else { children };
        names.into_iter().flat_map(|name| self.entries_under(&key.child(name))).collect()
    }
}

fn entry(key: &Key, setting: &Setting) -> Entry {
    Entry { key: key.to_string(), value: setting.shown.clone(), source: setting.place.clone() }
}

pub(crate) fn agent(section: &Section) -> AgentSettings {
    AgentSettings {
        description: section.text("description").unwrap_or_default(),
        instructions: section.text("instructions").unwrap_or_default(),
        model: section.text("model"),
        tools: section.names("tools"),
        pin: section.names("pin").unwrap_or_default(),
        workspace: section.text("workspace").map(PathBuf::from),
        queue: section.text("queue").map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()),
        knowledge_tokens: section.number("knowledge_tokens"),
        draw_memories: section.is_on("draw_memories"),
    }
}

fn team(section: &Section) -> TeamSettings {
    let mut members = Vec::from_iter(section.text("supervisor"));
    for member in section.names("members").unwrap_or_default() {
        if !members.contains(&member) {
            members.push(member);
        }
    }
    let max_handoffs = section.number("max_handoffs").try_into().unwrap_or(u32::MAX);
    TeamSettings { members, max_handoffs, max_messages: section.number("max_messages") }
}

/// Leaves out the free text, into which a secret may have been expanded.
impl fmt::Debug for AgentSettings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            description: _,
            instructions: _,
            model,
            tools,
            pin,
            workspace,
            queue,
            knowledge_tokens,
            draw_memories,
        } = self;
        f.debug_struct("AgentSettings")
            .field("model", model)
            .field("tools", tools)
            .field("pin", pin)
            .field("workspace", workspace)
            .field("queue", queue)
            .field("knowledge_tokens", knowledge_tokens)
            .field("draw_memories", draw_memories)
            .finish_non_exhaustive()
    }
}
