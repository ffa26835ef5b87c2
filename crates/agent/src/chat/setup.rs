//! Adding, listing and checking channels.

use std::sync::Arc;

use pawl_config::{ChannelSettings, Draft, SERVICES, Sources};
use pawl_core::{
    channel::{Channel, Fault, Once, Outgoing},
    chat::News,
    schedule::Target,
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::contacts::known;
use crate::{Error, ErrorKind, Pawl, SessionId, random::random_id, toolset::check_names};

/// For each service, how to begin.
pub const GUIDES: [(&str, &str); 4] = [
    ("telegram", "In Telegram, write /newbot to @BotFather. It asks for a name, and gives you a token."),
    (
        "discord",
        "At discord.com/developers/applications, make an application. Under Bot, `Reset Token` gives its token.\nUnder OAuth2, make a link with the scopes `bot` and `applications.commands`, and open it to add the bot to a server.",
    ),
    (
        "slack",
        "At api.slack.com/apps, make an app from the manifest in docs/slack.md, and install it. OAuth & Permissions has the\nbot token (xoxb-). Under Basic Information, make an app-level token (xapp-) with the scope `connections:write`.",
    ),
    (
        "whatsapp",
        "Meta's terms bar general-purpose AI assistants from this API, so the account is at risk; see docs/whatsapp.md.\nAt developers.facebook.com, make an app with WhatsApp. API Setup has the token and the phone number id, and App settings\nthe app secret. The verify token is any secret that you make up.",
    ),
];

/// Of the keys that a service needs.
pub fn is_secret(key: &str) -> bool {
    !key.ends_with("_id")
}

#[doc(hidden)]
#[derive(Debug, Serialize, JsonSchema)]
pub struct ChannelInfo {
    pub name: String,
    pub service: String,
    /// Who may write directly.
    pub dm: String,
    /// How many people it knows, and how many wait to be paired.
    pub people: usize,
    pub pairing: usize,
    pub connected: bool,
    /// Why it is not, if the daemon has tried.
    pub fault: Option<String>,
}

#[doc(hidden)]
#[derive(Debug, Serialize, JsonSchema)]
pub struct Checked {
    pub name: String,
    pub bot: String,
    pub warnings: Vec<String>,
}

impl Pawl {
    /// It connects to nothing yet.
    pub(crate) fn adapter(&self, channel: &ChannelSettings) -> Result<Arc<dyn Channel>, Fault> {
        let name = &channel.account.name;
        if channel.service == pawl_config::PROGRAM {
            let none = || {
                Fault::Auth(format!(
                    "only a program that gives `{name}` to `Builder::channel` can connect it"
                ))
            };
            return self.parts.channels.get(name).cloned().ok_or_else(none);
        }
        self.own_adapter(channel)
    }

    #[cfg(not(feature = "channels"))]
    fn own_adapter(&self, channel: &ChannelSettings) -> Result<Arc<dyn Channel>, Fault> {
        Err(Fault::Auth(pawl_core::text::needs_feature(channel.service, "channels")))
    }

    #[cfg(feature = "channels")]
    fn own_adapter(&self, channel: &ChannelSettings) -> Result<Arc<dyn Channel>, Fault> {
        let sources = self.sources.clone();
        let builder = move || {
            pawl_models::http1_builder(&|name| sources.env.get(name).cloned())
                .map_err(|error| error.to_string())
        };
        let row = pawl_channels::SERVICES.iter().find(|(service, _)| *service == channel.service);
        let (_, open) =
            row.ok_or_else(|| Fault::Auth(format!("this pawl has no adapter for {}", channel.service)))?;
        open(channel.account.clone(), Arc::new(builder)).map_err(Fault::Auth)
    }

    #[doc(hidden)]
    pub async fn channels(&self) -> Result<Vec<ChannelInfo>, Error> {
        let (contacts, mut all) = (self.contacts().await?, Vec::new());
        let is_served = self.resident.is_some() || self.has_daemon().await?;
        for (name, channel) in &self.settings.chat.channels {
            let health = match self.last_news(&SessionId::of_chat("health", name)).await? {
                Some(News::Connection { fault }) if is_served => Some(fault),
                Some(_) | None => None,
            };
            all.push(ChannelInfo {
                name: name.clone(),
                service: channel.service.into(),
                dm: format!("{:?}", channel.dm).to_lowercase(),
                people: known(channel, &contacts).count(),
                pairing: contacts
                    .knocks(pawl_engine::now())
                    .filter(|knock| knock.who.channel == *name)
                    .count(),
                connected: health == Some(None),
                fault: health.flatten(),
            });
        }
        Ok(all)
    }

    /// Checks its tokens with the service. With `greets`, it also writes to the owner.
    #[doc(hidden)]
    pub async fn test_channel(&self, name: &str, greets: bool) -> Result<Checked, Error> {
        let channel = self.channel(name)?;
        let checked = self.identify(channel).await?;
        if greets {
            let (_, place) = self.owners_chat(&self.contacts().await?, Some(name))?;
            let adapter = self.adapter(channel).map_err(failed(channel))?;
            for part in adapter.parts("This is a test. pawl can write to you here.", false) {
                let key = random_id(16);
                let once = Once::new(&key, None);
                adapter.send(&place, Outgoing::Text(&part, &[]), once).await.map_err(failed(channel))?;
            }
        }
        Ok(checked)
    }

    async fn identify(&self, channel: &ChannelSettings) -> Result<Checked, Error> {
        let adapter = self.adapter(channel).map_err(failed(channel))?;
        let identity = adapter.identify().await.map_err(failed(channel))?;
        Ok(Checked { name: channel.account.name.clone(), bot: identity.name, warnings: identity.warnings })
    }

    /// Writes a channel's section, but only once the service has taken its tokens. Those go into the file of variables.
    #[doc(hidden)]
    pub async fn add_channel(
        &self,
        name: &str,
        service: &str,
        mut section: Map<String, Value>,
    ) -> Result<Checked, Error> {
        let (mut sources, mut variables) = (Sources::clone(&self.sources), Vec::new());
        section.extend((!name.eq_ignore_ascii_case(service)).then(|| ("service".into(), json!(service))));
        let keys = SERVICES.iter().filter(|(known, _)| *known == service).flat_map(|(_, keys)| *keys);
        for &key in keys.filter(|key| is_secret(key)) {
            let Some(Value::String(secret)) = section.shift_remove(key) else { continue };
            let variable = format!("CHANNEL_{name}_{key}")
                .to_uppercase()
                .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            section.insert(key.into(), format!("${{{variable}}}").into());
            sources.env.insert(variable.clone(), secret.clone());
            variables.push((variable, secret));
        }
        let mut draft = Draft::to_mend(&sources)?;
        let changes = Map::from_iter([("channels".into(), json!({ name: section }))]);
        draft.change(&changes, &pawl_config::load_defaults(&sources)?)?;
        let settings = draft.settings(&sources)?;
        let channel = settings.chat.channels.get(&name.to_lowercase());
        let off = || Error::usage(format!("[channels.{name}] has `enabled = false`; remove that line first"));
        let checked = self.identify(channel.ok_or_else(off)?).await?;
        self.set_variables(&variables)?;
        let unwritable =
            |error| Error::new(ErrorKind::Refusal, format!("can't write {}: {error}", draft.path.display()));
        pawl_files::replace_file(&draft.path, draft.text().as_bytes()).map_err(unwritable)?;
        Ok(checked)
    }

    /// The agents, tools and sessions that the channels and the routes name.
    pub(crate) async fn check_channels(&self) -> Result<(), Error> {
        let (settings, chat) = (&self.settings, &self.settings.chat);
        let at = |place: &str, error: &dyn std::fmt::Display| Error::usage(format!("{place}: {error}"));
        for (name, channel) in &chat.channels {
            if cfg!(not(feature = "channels")) && channel.service != pawl_config::PROGRAM {
                self.own_adapter(channel).map_err(|fault| at(&channel.place, &fault))?;
            }
            let agent = settings.agent(channel.agent.as_deref().unwrap_or("default"));
            let workspace = self.workspace_of(agent.map_err(|error| at(&channel.place, &error))?);
            let tools =
                self.installed(settings, &workspace.unwrap_or_else(|_| settings.directory.clone())).await?;
            let named = channel.tools.iter().flatten().chain(&channel.guest_tools);
            check_names(&format!("channels.{name}"), named, &tools)?;
        }
        for route in &chat.routes {
            route
                .agent
                .iter()
                .try_for_each(|agent| settings.agent(agent).map(drop))
                .map_err(|error| at(&route.name, &error))?;
            for session in route.session.iter().map(|session| format!("session:{session}")) {
                Target::parse(&session).map_err(|why| at(&route.name, &why))?;
            }
        }
        Ok(())
    }
}

fn failed(channel: &ChannelSettings) -> impl Fn(Fault) -> Error {
    move |fault| {
        let kind = match fault {
            Fault::Auth(_) => ErrorKind::Auth,
            Fault::Wait(_) => ErrorKind::RateLimit,
            Fault::Passing(_) => ErrorKind::Network,
            Fault::Refused(_) | Fault::WindowClosed => ErrorKind::Refusal,
        };
        Error::new(kind, format!("{}: {fault}", channel.account.name))
    }
}
