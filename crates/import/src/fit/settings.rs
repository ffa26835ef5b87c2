//! Adds sections to a draft of `config.toml`, each whole or not at all.

use pawl_config::{Draft, Settings};
use pawl_core::secrets::Secrets;
use serde_json::{Map, Value};

use super::{Outcome, work};
use crate::{
    File, Here, Result, Verdict, files,
    found::Found,
    node::Document,
    section::{Given, Section},
    variables::Vault,
};

const MAX_FILE: usize = 1 << 20;
/// The keys whose text goes to a model, so that a secret in it is masked rather than kept.
const PROSE: [&str; 3] = ["prompt", "instructions", "description"];

pub struct Merger<'a> {
    found: &'a Found,
    here: &'a Here<'a>,
    secrets: &'a Secrets,
    /// The file before the import, as text and as values.
    was: Option<String>,
    written: Document,
    draft: Draft,
    vault: Vault,
    /// What the draft gives.
    settings: Settings,
    /// The paths of the sections that were added, and of those that pawl will not have as the source gives them.
    added: Vec<Vec<String>>,
    missed: Vec<Vec<String>>,
}

type Values = Vec<(Vec<String>, Value)>;

impl<'a> Merger<'a> {
    pub fn new(found: &'a Found, here: &'a Here, secrets: &'a Secrets) -> Result<Self> {
        let was = files::read(&here.settings.home.join("config.toml"))?;
        let draft = Draft::read(here.sources).map_err(|error| error.to_string())?;
        let settings = draft.settings(here.sources).map_err(|error| error.to_string())?;
        let (written, vault) = (Document::toml(&draft.path)?, Vault::new(here)?);
        Ok(Self {
            found,
            here,
            secrets,
            was,
            written,
            draft,
            vault,
            settings,
            added: Vec::new(),
            missed: Vec::new(),
        })
    }

    pub fn merge(&mut self, mut section: Section, files: &mut Vec<File>) -> Outcome {
        let outcome = self.add(&mut section, files).unwrap_or_else(|why| (Verdict::Cannot, vec![why]));
        match outcome.0 {
            Verdict::Add => self.added.push(section.path),
            Verdict::Present => {}
            // A model may as well use the user's own row.
            Verdict::Kept if section.path[0] == "providers" => {}
            Verdict::Kept | Verdict::Cannot => self.missed.push(section.path),
        }
        outcome
    }

    fn add(&mut self, section: &mut Section, files: &mut Vec<File>) -> Result<Outcome> {
        section.fault.take().map_or(Ok(()), Err)?;
        work::address(section, &self.settings);
        let (mut vault, mut names, mut values) = (self.vault.clone(), Vec::new(), Values::new());
        for (keys, given) in &section.values {
            let place = format!(
                "{}_{}_{}",
                self.found.source,
                section.path.last().map_or("", |name| name),
                keys.join("_")
            );
            let value = match section.text(&keys[0]).filter(|_| PROSE.contains(&&*keys[0])) {
                Some(prose) => literal(&self.secrets.mask(prose)),
                None => self.written(given, &place, &mut vault, &mut names)?,
            };
            values.push((keys.clone(), value));
        }
        if let Some(outcome) = self.taken(section, &values) {
            return Ok(outcome);
        }
        let models = values.iter().filter(|(keys, _)| ["id", "model", "fallbacks"].contains(&&*keys[0]));
        let models =
            models.flat_map(|(_, ids)| ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice));
        for (at, id) in models.filter_map(Value::as_str).enumerate() {
            section.needs.extend(id.split_once('/').map(|(name, _)| vec!["providers".into(), name.into()]));
            section.notes.insert(at, if at == 0 { id.into() } else { format!("then {id}") });
        }
        if let Some(path) = section.needs.iter().find(|path| self.missed.contains(path)) {
            return Err(format!("it needs [{}], which is not brought over", path.join(".")));
        } else if section.path != ["routes"] && self.added.contains(&section.path) {
            return Err("pawl has only one, and this is a second".into());
        }
        let checklist = work::check(section, self.here, self.found, self.secrets)?;
        let draft = self.drafted(section, values);
        if draft.text().len() > MAX_FILE {
            return Err("it would take pawl's settings over 1 MiB; shorten it".into());
        }
        self.settings = draft.settings(&vault.sources).map_err(|error| {
            // Its place is a line that was never written.
            let error = error.to_string();
            format!("in pawl, {}", error.find('`').map_or(&*error, |at| &error[at..]))
        })?;
        (self.draft, self.vault) = (draft, vault);
        files.extend(checklist);
        let mut notes = std::mem::take(&mut section.notes);
        notes.extend(
            section.rules.iter().map(|(list, rule)| format!("adds {rule} to `{list}` under [security]")),
        );
        notes.extend((!names.is_empty()).then(|| format!("kept in pawl's file `env`: {}", names.join(", "))));
        Ok((Verdict::Add, notes))
    }

    /// As it stands in the file. `names` gains the variables that it refers to.
    fn written(
        &self,
        given: &Given,
        place: &str,
        vault: &mut Vault,
        names: &mut Vec<String>,
    ) -> Result<Value> {
        Ok(match given {
            Given::Plain(Value::String(text)) if !self.secrets.occur_in(text.as_bytes()) => literal(text),
            Given::Template(text) => text.as_str().into(),
            Given::Plain(Value::String(secret)) | Given::Secret(secret) => {
                let name = vault.keep(place, secret)?;
                names.push(name.clone());
                format!("${{{name}}}").into()
            }
            Given::Plain(value) => value.clone(),
            Given::List(items) => {
                items.iter().map(|item| self.written(item, place, vault, names)).collect::<Result<_>>()?
            }
        })
    }

    /// If pawl has this, or something in its place.
    fn taken(&self, section: &Section, values: &Values) -> Option<Outcome> {
        let (path, mine) = (Vec::from_iter(section.path.iter().map(String::as_str)), self.here.settings);
        let at = path.iter().fold(self.written.root(), |node, name| node.child(name));
        let is_same = |at: &crate::node::Node| {
            values
                .iter()
                .all(|(keys, value)| keys.iter().fold(at.clone(), |node, key| node.child(key)).raw() == value)
        };
        let kept = |why: String| Some((Verdict::Kept, vec![why]));
        let is_taken = match path[..] {
            ["routes"] => {
                let is_there = at.items().is_ok_and(|routes| routes.iter().any(is_same));
                return is_there.then(|| (Verdict::Present, section.notes.clone()));
            }
            _ if at.is_set() && is_same(&at) => return Some((Verdict::Present, Vec::new())),
            // An address or a key without a model would hold for the new one.
            ["model"] => ["id", "base_url", "api_key", "fallbacks"].iter().any(|key| at.at(key).is_set()),
            ["limits"] | ["agents", "default"] => values.iter().any(|(keys, _)| at.child(&keys[0]).is_set()),
            _ if at.is_set() => true,
            ["providers", name] => {
                let agents = mine.agents.values().filter_map(|agent| agent.model.as_ref());
                let mut ids = mine.model.id.iter().chain(&mine.model.fallbacks).chain(agents);
                ids.any(|id| id.split('/').next().is_some_and(|used| used.eq_ignore_ascii_case(name)))
            }
            ["mcp", name] => mine.mcp.keys().any(|known| known.eq_ignore_ascii_case(name)),
            ["schedules", name] => self.here.schedules.iter().any(|known| known == name),
            ["channels", _] => {
                let mut all = self.settings.chat.channels.iter();
                let (name, _) =
                    all.find(|(_, channel)| section.text("token") == Some(&channel.account.token))?;
                return kept(format!("it is the same bot as [channels.{name}]"));
            }
            _ => false,
        };
        is_taken.then(|| (Verdict::Kept, Vec::new()))
    }

    fn drafted(&self, section: &Section, values: Values) -> Draft {
        let mut draft = self.draft.clone();
        if section.path == ["routes"] {
            draft.add_route(&Map::from_iter(values.into_iter().map(|(keys, value)| (keys.concat(), value))));
            return draft;
        }
        for (keys, value) in &values {
            let path = Vec::from_iter(section.path.iter().chain(keys).map(String::as_str));
            path.split_last().into_iter().for_each(|(name, path)| draft.add(path, name, value));
        }
        for (list, rule) in &section.rules {
            draft.add(&["security"], list, &vec![rule.as_str()].into());
        }
        draft
    }

    /// The variables, then the settings.
    pub fn files(self) -> Result<Vec<File>> {
        if self.added.is_empty() {
            return Ok(Vec::new());
        }
        let text = self.draft.text();
        pawl_config::load(&pawl_config::Sources {
            settings: Some(text.clone()),
            ..self.vault.sources.clone()
        })
        .map_err(|error| error.to_string())?;
        let settings = File { path: self.draft.path, was: self.was, text, is_secret: false };
        Ok(self.vault.file(&self.here.settings.home)?.into_iter().chain([settings]).collect())
    }
}

fn literal(text: &str) -> Value {
    text.replace("${", "$${").into()
}
