//! The settings that keep a run within bounds, as typed fields.

use std::{path::PathBuf, time::Duration};

use pawl_core::{
    confinement::Confinement,
    guardrail::Stage,
    policy::{Policy, Rule},
};
use serde::de::DeserializeOwned;

use crate::{ConfigError, Sources, keys::Kind, layers::Layers, section::Section};

#[derive(Clone, Debug)]
pub struct Safety {
    /// `[sandbox] allow_hosts` are among its `allow` rules.
    pub policy: Policy,
    pub approval_timeout: Duration,
    pub confinement: Confinement,
    pub guardrails: Vec<GuardrailSettings>,
}

#[derive(Clone, Debug)]
pub struct GuardrailSettings {
    pub name: String,
    pub on: Vec<Stage>,
    /// A regular expression that compiles.
    pub pattern: String,
    /// Whether matches are replaced, rather than the whole text blocked.
    pub masks: bool,
    pub message: Option<String>,
}

#[derive(Clone)]
pub struct WebSettings {
    pub allow_private: Vec<String>,
    /// `searxng`, `brave` or `tavily`.
    pub search: Option<String>,
    pub search_url: Option<String>,
    pub search_key: Option<String>,
    pub max_bytes: u64,
    pub timeout: Duration,
}

impl Safety {
    pub(crate) fn new(layers: &Layers, sources: &Sources, home: PathBuf) -> Result<Self, ConfigError> {
        let (security, sandbox) = (Section::new(layers, "security"), Section::new(layers, "sandbox"));
        let rules = |name| security.all(name).filter_map(|rule| rule.parse::<Rule>().ok());
        let policy = Policy {
            approve: security.text("approve").and_then(named).expect("the row has a default tier"),
            allow: rules("allow").chain(sandbox.all("allow_hosts").map(Rule::host)).collect(),
            ask: rules("ask").collect(),
            deny: rules("deny").collect(),
        };
        let confinement = Confinement {
            unsandboxed: !sandbox.is_on("enabled"),
            user_home: sources.user_folder().map(PathBuf::from),
            pawl_home: home,
            read: sandbox.all("read").map(PathBuf::from).collect(),
            write: sandbox.all("write").map(PathBuf::from).collect(),
            env: sandbox.all("env").map(String::from).collect(),
            processes: sandbox.number("processes"),
            file_size: sandbox.number("file_size_mb") << 20,
        };
        let guardrails = Section::each(layers, "guardrails").map(|(name, section)| guardrail(name, &section));
        Ok(Self {
            policy,
            approval_timeout: Duration::from_secs(security.number("approval_timeout_s")),
            confinement,
            guardrails: guardrails.collect::<Result<_, _>>()?,
        })
    }
}

fn guardrail(name: &str, section: &Section) -> Result<GuardrailSettings, ConfigError> {
    let Some(pattern) = section.text("pattern") else {
        return Err(ConfigError::Invalid {
            place: section.place().unwrap_or_else(|| "the settings".into()),
            key: section.key.child("pattern").to_string(),
            expected: Kind::Pattern.expected(),
            found: "nothing".into(),
        });
    };
    let everywhere = || vec![Stage::Input, Stage::Arguments, Stage::Results, Stage::Output];
    Ok(GuardrailSettings {
        name: name.into(),
        on: section
            .names("on")
            .map_or_else(everywhere, |stages| stages.into_iter().filter_map(named).collect()),
        pattern,
        masks: section.text("action").is_some_and(|action| action == "mask"),
        message: section.text("message"),
    })
}

impl WebSettings {
    pub(crate) fn new(layers: &Layers) -> Self {
        let web = Section::new(layers, "web");
        Self {
            allow_private: web.all("allow_private").map(String::from).collect(),
            search: web.text("search"),
            search_url: web.text("search_url"),
            search_key: web.text("search_key"),
            max_bytes: web.number("max_mb") << 20,
            timeout: Duration::from_secs(web.number("timeout_s")),
        }
    }
}

impl std::fmt::Debug for WebSettings {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("WebSettings").field("search", &self.search).finish_non_exhaustive()
    }
}

fn named<T: DeserializeOwned>(name: String) -> Option<T> {
    serde_json::from_value(name.into()).ok()
}

/// The variables that hold a secret, going by their names and by how their values look.
pub(crate) fn secret_variables(sources: &Sources) -> impl Iterator<Item = (String, String)> {
    const WORDS: [&str; 9] =
        ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "PAT", "CREDENTIALS"];
    let is_secret = |(name, value): &(&String, &String)| {
        // A password such as `postgres` is also a word, which would be masked wherever it stands.
        let is_word = value.len() < 16 && !value.contains(|c: char| c.is_ascii_digit());
        name.split('_').any(|word| WORDS.iter().any(|known| known.eq_ignore_ascii_case(word)))
            && !value.starts_with(['/', '~'])
            && (!is_word || name.ends_with("_API_KEY"))
    };
    sources.env.iter().filter(is_secret).map(|(name, value)| (name.clone(), value.clone()))
}
