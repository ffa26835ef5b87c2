//! What `pawl init` does: finds models, tries one, and writes it into the settings.

use std::{path::PathBuf, time::Duration};

use pawl_config::{Draft, Flag, KeyStore, MAX_KEY_BYTES, ModelSettings, Settings, Sources, StoredKey};
use pawl_models::discover::{self, Known};

use crate::{Error, ErrorKind, Pawl, models::provider_of};

/// What surfaces need to name.
pub mod surface {
    pub use pawl_config::{KeyStore, MAX_KEY_BYTES};

    pub use super::{Candidate, Choice, Needs, Saved};
}

/// Something on this machine that could be the model.
pub struct Candidate {
    /// A model id, or only a provider if pawl knows no model of it to suggest.
    pub id: String,
    /// Why it is offered.
    pub note: String,
    /// Whether it might work without a question or a download.
    pub is_ready: bool,
}

/// What there is to ask about a provider.
#[doc(hidden)]
pub struct Needs {
    pub default_model: Option<String>,
    /// `Some(true)` if it must be given, and `Some(false)` if people often change it.
    pub address: Option<bool>,
    /// Likewise.
    pub key: Option<bool>,
    /// Where the key is that would be used if none is given.
    pub present_key: Option<String>,
}

/// Not `Debug`, since it holds a key.
#[doc(hidden)]
pub struct Choice {
    pub model: String,
    pub base_url: Option<String>,
    pub key: Option<String>,
}

#[doc(hidden)]
pub struct Saved {
    pub file: PathBuf,
    /// Where the key went.
    pub key: Option<String>,
}

impl Pawl {
    /// The likeliest first. Servers are looked for where the settings say, else at their usual addresses.
    #[doc(hidden)]
    pub async fn candidates(&self) -> Vec<Candidate> {
        let (all, variable) = (&self.settings, |name: &str| self.variable(name));
        let known = discover::known(&variable);
        let ready = |id: String, note: String| Candidate { is_ready: id.contains('/'), id, note };
        let mut found = Vec::from_iter(all.model.id.clone().map(|id| ready(id, "your model now".into())));

        let mut variables = Vec::new();
        for row in known.iter().filter(|row| !row.is_server) {
            let Some(name) = row.key_variable.filter(|name| !variables.contains(name)) else { continue };
            variables.push(name);
            let id = row.default_model.map_or(row.name.into(), |model| format!("{}/{model}", row.name));
            found.push(ready(id, format!("{name} is set")));
        }
        let look = |row: &Known| {
            (
                row.name,
                tokio::spawn(discover::running(row.name, self.base_url(row.name).as_deref(), &variable)),
            )
        };
        for (name, look) in known.iter().filter(|row| row.is_server).map(look).collect::<Vec<_>>() {
            if let Ok(Some((origin, model))) = look.await {
                found.push(ready(format!("{name}/{model}"), format!("runs at {origin}")));
            }
        }
        for id in known.iter().map(|row| format!("{}/default", row.name)) {
            if pawl_subscriptions::provides(&id)
                && self.model(all, &all.model.for_fallback(&id)).await.is_ok()
            {
                found.push(ready(id, "its program is installed, and uses your subscription".into()));
            }
        }
        let kinds = [("", "6.8 GB"), (", weak", "0.7 GB")];
        for (id, (limit, size)) in self.own_models().into_iter().zip(kinds) {
            let is_ready = !self.needs_download(&id);
            let download = if is_ready { "downloaded".into() } else { format!("{size} to download") };
            found.push(Candidate { id, note: format!("runs on your CPU{limit}; {download}"), is_ready });
        }
        let mut seen = std::collections::BTreeSet::new();
        found.retain(|candidate| seen.insert(candidate.id.clone()));
        found
    }

    /// The built-in providers, and the user's own.
    #[doc(hidden)]
    pub fn provider_names(&self) -> Vec<String> {
        let mut names: Vec<String> = discover::known(&|_| None).iter().map(|row| row.name.into()).collect();
        let own: Vec<_> =
            self.settings.providers.keys().filter(|name| !names.contains(name)).cloned().collect();
        names.extend(own);
        names
    }

    /// `id` is a model's, or a provider's name. `None` if there is no such provider.
    #[doc(hidden)]
    pub fn needs(&self, id: &str) -> Option<Needs> {
        let (all, name) = (&self.settings, provider_of(id));
        let own = all.providers.get(&name);
        let known = discover::known(&|name| self.variable(name)).into_iter().find(|row| row.name == name);
        let row = known.or(own.map(|_| Known { is_http: true, needs_address: true, ..Known::default() }))?;
        let present_key = match all.stored_keys.get(&name) {
            _ if self.model_at(&name).api_key.is_some() => Some("the settings"),
            Some(StoredKey::File) => Some("pawl's key file"),
            Some(StoredKey::Keyring) => Some("the keyring"),
            Some(StoredKey::Unreadable(_)) => None,
            None => own.and_then(|own| own.api_key.as_ref()).map(|_| "the settings").or(row.key_variable),
        };
        let own_model = self.own_models().into_iter().next().filter(|_| name == "local");
        Some(Needs {
            default_model: own_model.or(row.default_model.map(|model| format!("{name}/{model}"))),
            address: (row.needs_address || row.is_server)
                .then(|| row.needs_address && self.base_url(&name).is_none()),
            key: row.is_http.then_some(row.needs_key && present_key.is_none()),
            present_key: present_key.map(String::from),
        })
    }

    /// Why no key can be put into the keyring, if that is plain without asking it.
    #[doc(hidden)]
    pub fn keyring_fault(&self) -> Option<String> {
        self.keyring.program().err()
    }

    /// Asks the model as a run would after [`Self::save_choice`], and says how long it took. Nothing is written.
    #[doc(hidden)]
    pub async fn try_choice(&self, choice: &Choice) -> Result<Duration, Error> {
        let (_, mut all) = self.draft(choice)?;
        if let Some(key) = &choice.key {
            let name = provider_of(&choice.model);
            all.stored_keys.remove(&name);
            all.providers.entry(name).or_default().api_key = Some(key.clone());
            all.model.api_key = None;
        }
        self.try_model(&all, &all.model).await.map_err(|error| match choice.key {
            Some(_) => {
                Error::new(error.kind(), error.to_string().replace("key in `api_key`", "key that you gave"))
            }
            None => error,
        })
    }

    /// The key is stored first, so that the settings never name one that is missing.
    #[doc(hidden)]
    pub async fn save_choice(&self, choice: &Choice, store: KeyStore) -> Result<Saved, Error> {
        let ((mut draft, _), name, mut place) = (self.draft(choice)?, provider_of(&choice.model), None);
        if let Some(key) = &choice.key {
            draft.set_key_store(&name, store);
            draft.settings(&self.sources)?;
            place = Some(self.store_key(&name, key, store).await?);
        }
        pawl_files::replace_file(&draft.path, draft.text().as_bytes()).map_err(|error| {
            Error::new(ErrorKind::Store, format!("can't write {}: {error}", draft.path.display()))
        })?;
        if choice.key.is_some() {
            self.drop_key_outside(&name, store).await;
        }
        self.name_overrides(choice)?;
        Ok(Saved { file: draft.path, key: place })
    }

    /// The file with the choice in it, but for the key, and the settings that follow.
    fn draft(&self, Choice { model, base_url, key }: &Choice) -> Result<(Draft, Settings), Error> {
        let flags =
            [("--model", "model.id", Some(model)), ("--base-url", "model.base_url", base_url.as_ref())];
        let flags = flags
            .into_iter()
            .filter_map(|(name, key, value)| Some(Flag { name, key, value: value?.clone() }));
        // As flags, the values are checked by the usual rules, and win over variables.
        let sources = Sources { flags: flags.collect(), ..Sources::clone(&self.sources) };
        let (mut draft, name) = (Draft::read(&sources)?, provider_of(model));
        if !model.contains('/') {
            return Err(Error::usage("the model is empty; write PROVIDER/NAME"));
        }
        if self.needs(model).is_some_and(|needs| needs.key.is_none()) && (key.is_some() || base_url.is_some())
        {
            return Err(Error::usage(format!("{model} takes neither a key nor an address; leave them out")));
        }
        if let Some(key) = key {
            check_key(key)?;
        }
        draft.set_model(model);
        if let Some(url) = base_url {
            draft.set_base_url(&name, url);
        }
        let settings = draft.settings(&sources)?;
        Ok((draft, settings))
    }

    /// Says what still wins over the file.
    fn name_overrides(&self, choice: &Choice) -> Result<(), Error> {
        let now = pawl_config::load(&self.sources)?;
        let model = now.model_for(now.agent("default")?);
        let agents = now.agent("default")?.model.is_some() && model.id != now.model.id;
        let overrides = [
            (
                if agents { "agents.default.model" } else { "model.id" },
                model.id.as_ref() != Some(&choice.model),
            ),
            (
                "model.base_url",
                choice.base_url.is_some() && model.base_url.is_some() && model.base_url != choice.base_url,
            ),
            ("model.api_key", choice.key.is_some() && model.api_key.is_some()),
        ];
        for entry in now.entries().iter().filter(|entry| overrides.contains(&(&entry.key, true))) {
            self.host.notice(&format!(
                "`{}` from {} wins over your choice; remove it there",
                entry.key, entry.source
            ));
        }
        Ok(())
    }

    /// The settings under [model] as far as they hold for this provider.
    fn model_at(&self, provider: &str) -> ModelSettings {
        self.settings.model.for_fallback(&format!("{provider}/any"))
    }

    fn base_url(&self, provider: &str) -> Option<String> {
        self.model_at(provider).base_url.or_else(|| self.settings.providers.get(provider)?.base_url.clone())
    }
}

fn check_key(key: &str) -> Result<(), Error> {
    let fault = match key {
        "" => "is empty",
        _ if key.len() as u64 >= MAX_KEY_BYTES => "is too long to be one",
        _ if !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
            "holds a space, a line break or a character outside ASCII"
        }
        _ => return Ok(()),
    };
    Err(Error::usage(format!("the key {fault}; copy it again")))
}
