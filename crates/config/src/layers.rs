//! Stacks the layers and picks the value in force.
//!
//! Invariant: a value that belongs to one provider is never picked for another's model.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use pawl_core::standing::{Fingerprint, is_covered};

use crate::{
    ConfigError, Settings, Sources, StoreSettings, document,
    keys::{Key, MODEL_ID, rows},
    programs::{self, Claude, Programs, Scripts},
    section::Section,
    trust,
    value::{Layer, Setting, Written, provider},
};

/// The settings file of a workspace.
pub(crate) const WORKSPACE_FILE: &str = "pawl.toml";

/// The files whose presence means that it matters whether a workspace is trusted.
pub fn workspace_files(workspace: &Path) -> impl Iterator<Item = PathBuf> {
    [WORKSPACE_FILE].into_iter().chain(programs::WORKSPACE_FILES).map(|name| workspace.join(name))
}

/// Reads defaults, `config.toml`, the workspace's `pawl.toml`, `PAWL_*` variables and flags; the last wins.
pub fn load(sources: &Sources) -> Result<Settings, ConfigError> {
    let home = crate::home(sources)?;
    let user = match &sources.settings {
        Some(text) => document::parse(text, &home.join("config.toml"), Layer::User, None)?,
        None => document::read(&home.join("config.toml"), Layer::User)?,
    };
    let workspace = document::read(&sources.directory.join(WORKSPACE_FILE), Layer::Workspace)?;

    let mut layers = Layers::of_user(user.values, sources, &home)?;
    let reads: (bool, bool) = ["mcp", "hooks"].map(|part| Section::new(&layers, "claude").is_on(part)).into();
    let (user_claude, local) = sources
        .user_folder()
        .map(|home| Claude::of_user(home, &sources.directory, reads))
        .unwrap_or_default();
    let reads = (reads.0, reads.1 && !user_claude.disables_hooks);
    let claude = Claude::of_workspace(&sources.directory, sources.user_folder(), reads);
    let (offered, lines): (Vec<_>, Vec<_>) = claude.entries().into_iter().unzip();
    let lines = lines.into_iter().flatten().chain(programs::command_lines(&workspace.values));
    let scripts = Scripts::named_by(lines.collect(), sources);
    let mut files: Fingerprint =
        workspace.hash.into_iter().map(|hash| (WORKSPACE_FILE.into(), hash)).collect();
    files.extend(claude.fingerprint(&sources.directory).into_iter().chain(scripts.hashes.clone()));
    let (mut allowed, mut refused) = (workspace.values, None);
    let mut named = workspace.named;
    let trusted = sources.trusted.as_ref().is_some_and(|trusted| is_covered(&files, trusted));
    let mut guards = Vec::new();
    if !trusted {
        guards = programs::trusted_guards(sources, &files, (&allowed, &named), &claude)?;
        let programs = offered.iter().filter(|entry| entry.key.matches('.').count() == 1);
        let programs = programs.map(|entry| format!("`{}` ({})", entry.key, entry.source)).collect();
        (allowed, refused) = trust::screen(allowed, programs, &layers, sources.trusted.is_some());
        named.retain(|key| ["agents", "teams"].contains(&key.0[0].as_str()));
    }
    layers.add(allowed, sources, &sources.directory)?;
    layers.named.extend(user.named.into_iter().chain(named).chain([Key::dotted("agents.default")]));

    let notices = refused.into_iter().chain(misspelled_variables(sources)).collect();
    let own = |layer| {
        Ok::<_, ConfigError>(Programs { servers: programs::servers(&layers, layer)?, ..Programs::default() })
    };
    let all = [
        Programs { hooks: programs::hooks(&layers)?, ..Programs::default() },
        user_claude.programs(sources),
        own(Layer::User)?,
        if trusted { claude.programs(sources) } else { Programs { hooks: guards, ..claude.faults() } },
        local.programs(sources),
        own(Layer::Workspace)?,
    ];
    let mut settings = Settings::new(sources, home, layers, files, notices)?;
    all.into_iter().for_each(|programs| settings.add_programs(programs));
    (settings.trusted, settings.scripts, settings.offered) = (trusted, scripts, offered);
    Ok(settings)
}

/// The settings outside any workspace, if `config.toml` held `text`. Hooks and servers are left out.
pub(crate) fn load_draft(sources: &Sources, text: &str) -> Result<Settings, ConfigError> {
    let home = crate::home(sources)?;
    let user = document::parse(text, &home.join("config.toml"), Layer::User, None)?;
    let mut layers = Layers::of_user(user.values, sources, &home)?;
    layers.named.extend(user.named.into_iter().chain([Key::dotted("agents.default")]));
    Settings::new(sources, home, layers, Fingerprint::new(), Vec::new())
}

/// Where the journal is, whatever is wrong with other settings. No workspace has a say, as trust is in the journal.
pub fn load_store(sources: &Sources) -> Result<StoreSettings, ConfigError> {
    let (home, mut layers) = (crate::home(sources)?, Layers::default());
    let path = home.join("config.toml");
    // Most files name no store, and need not be parsed twice, or even be valid.
    let names_it = |text: &String| {
        text.lines().any(|line| line.trim_start_matches([' ', '\t', '[', '"', '\'']).starts_with("store"))
    };
    if let Some(text) =
        sources.settings.clone().or_else(|| crate::file::read(&path).ok().flatten()).filter(names_it)
    {
        layers.add(document::parse(&text, &path, Layer::User, Some(&["store"]))?.values, sources, &home)?;
    }
    if sources.env.keys().any(|name| name.starts_with("PAWL_STORE_")) {
        let own = variables(sources).into_iter().filter(|written| written.key.0[0] == "store");
        layers.add(own.collect(), sources, &sources.directory)?;
    }
    Ok(StoreSettings::new(&layers))
}

/// The settings of someone who has made none.
pub fn load_defaults(sources: &Sources) -> Result<Settings, ConfigError> {
    let layers = Layers { named: [Key::dotted("agents.default")].into(), ..Layers::default() };
    Settings::new(sources, crate::home(sources)?, layers, Fingerprint::new(), Vec::new())
}

/// Every value that was given, also those that a later layer hides.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layers {
    /// Each list runs from the lowest layer to the highest.
    values: BTreeMap<Key, Vec<Setting>>,
    pub named: BTreeSet<Key>,
}

impl Layers {
    /// All but a workspace's: the `values` of `config.toml`, the variables and the flags.
    fn of_user(values: Vec<Written>, sources: &Sources, home: &Path) -> Result<Self, ConfigError> {
        let mut layers = Self::default();
        layers.add(values, sources, home)?;
        layers.add(variables(sources), sources, &sources.directory)?;
        layers.add(flags(sources)?, sources, &sources.directory)?;
        Ok(layers)
    }

    pub fn add(&mut self, values: Vec<Written>, sources: &Sources, folder: &Path) -> Result<(), ConfigError> {
        for written in values {
            if let Some(setting) = written.settle(sources, folder)? {
                let stack = self.values.entry(written.key).or_default();
                stack.insert(stack.partition_point(|lower| lower.layer <= setting.layer), setting);
            }
        }
        Ok(())
    }

    /// The values of one layer alone.
    pub fn only(&self, layer: Layer) -> Self {
        let values =
            self.given_by(layer).map(|(key, setting)| (key.clone(), vec![setting.clone()])).collect();
        Self { values, named: self.named.clone() }
    }

    pub fn of(&self, key: &Key) -> &[Setting] {
        self.values.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn given_by(&self, layer: Layer) -> impl Iterator<Item = (&Key, &Setting)> {
        let all = self.values.iter().flat_map(|(key, stack)| stack.iter().map(move |setting| (key, setting)));
        all.filter(move |(_, setting)| setting.layer == layer)
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.values.keys()
    }

    /// Each secret that was given, with the name of its setting.
    pub fn secrets(&self) -> impl Iterator<Item = (String, String)> {
        let secret = self.values.iter().filter(|(key, _)| key.is_secret());
        secret.flat_map(|(key, stack)| {
            stack.iter().filter_map(|setting| Some((key.to_string(), setting.value.as_str()?.into())))
        })
    }

    /// The names that the user chose under `section`.
    pub fn names<'a>(&'a self, section: &Key) -> impl Iterator<Item = &'a str> {
        let parts = self.named.iter().filter_map(|key| key.0.split_last());
        parts.filter(|(_, parent)| *parent == section.0).map(|(name, _)| name.as_str())
    }

    /// The model id in force at `top`, and the layer that gives it.
    pub fn model_id<'a>(&'a self, top: Layer, agent_model: Option<&'a str>) -> Option<(Layer, &'a str)> {
        let given = self.of(&Key::dotted(MODEL_ID)).iter();
        let ids = given.filter_map(|id| Some((id.layer, id.value.as_str()?)));
        let ids = ids.chain(agent_model.map(|id| (Layer::Agent, id)));
        ids.filter(|(layer, _)| *layer <= top).max_by_key(|(layer, _)| *layer)
    }

    /// The value in force for an agent with this model, unless that is the default.
    pub fn pick(&self, key: &Key, agent_model: Option<&str>) -> Option<&Setting> {
        let provider_at = |layer| self.model_id(layer, agent_model).map(|(_, id)| provider(id));
        let given = self.values.get(key)?;
        let per_provider = key.row().is_some_and(|row| row.per_provider);
        given.iter().rfind(|setting| {
            !per_provider
                || provider_at(setting.layer).is_none_or(|own| Some(own) == provider_at(Layer::Flag))
        })
    }
}

fn variables(sources: &Sources) -> Vec<Written> {
    if !sources.env.keys().any(|name| name.starts_with("PAWL_") && name != "PAWL_HOME") {
        return Vec::new();
    }
    let names = rows().flat_map(|row| row.variables().map(move |name| (row, name)));
    let given = names.filter_map(|(row, name)| {
        let value = sources.variable(&name)?.into();
        Some(Written { key: Key::dotted(row.path), row, value, layer: Layer::Variable, place: name })
    });
    given.collect()
}

fn flags(sources: &Sources) -> Result<Vec<Written>, ConfigError> {
    let given = sources.flags.iter().map(|flag| {
        let (key, place) = (Key::dotted(flag.key), flag.name.to_owned());
        match key.row() {
            Some(row) => {
                Ok(Written { key, row, value: flag.value.as_str().into(), layer: Layer::Flag, place })
            }
            None => Err(ConfigError::UnknownKey { place, key: key.to_string(), hint: key.hint() }),
        }
    });
    given.collect()
}

/// Scripts and other programs use the prefix too, so only a name that is nearly a setting's is worth a word.
fn misspelled_variables(sources: &Sources) -> Vec<String> {
    let known = || rows().flat_map(|row| row.variables()).chain(["PAWL_HOME".to_owned()]);
    let notice = |name: &String| {
        let typed = name.strip_prefix("PAWL_").filter(|typed| typed.len() < 64)?.to_uppercase();
        sources.variable(name)?;
        let distances = known().filter_map(|real| {
            let wanted = real.strip_prefix("PAWL_")?;
            let distance = strsim::damerau_levenshtein(&typed, wanted);
            let lacks_section = wanted.split_once('_').is_some_and(|(_, key)| key == typed && key.len() > 3);
            (lacks_section || distance <= (wanted.len() / 5).max(1)).then_some((distance, real))
        });
        let (_, near) = distances.min().filter(|(_, near)| near != name)?;
        Some(format!("{name} is no setting and was ignored; did you mean {near}?"))
    };
    sources.env.keys().filter_map(notice).collect()
}
