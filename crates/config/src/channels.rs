//! The chat channels, and the rules that lead their messages to agents.

use std::{collections::BTreeMap, fmt, time::Duration};

use pawl_core::{channel::Account, policy::Tier};

use crate::{ConfigError, keys::Key, layers::Layers, section::Section};

/// Each with the keys that its section must have.
pub const SERVICES: [(&str, &[&str]); 4] = [
    ("telegram", &["token"]),
    ("discord", &["token"]),
    ("slack", &["token", "app_token"]),
    ("whatsapp", &["token", "phone_number_id", "app_secret", "verify_token"]),
];

/// The service of a channel whose adapter a program gives the library.
pub const PROGRAM: &str = "program";
/// What `service` may be: one of [`SERVICES`], or [`PROGRAM`].
pub(crate) const SERVICE_NAMES: [&str; SERVICES.len() + 1] = {
    let (mut names, mut at) = ([PROGRAM; SERVICES.len() + 1], 0);
    while at < SERVICES.len() {
        names[at] = SERVICES[at].0;
        at += 1;
    }
    names
};

/// None of them reaches a file, a command or anything of the owner's.
const GUEST_TOOLS: [&str; 7] =
    ["memory_write", "memory_search", "memory_get", "memory_delete", "web_search", "web_fetch", "ask_user"];

#[derive(Clone, Default)]
pub struct ChatSettings {
    /// By name.
    pub channels: BTreeMap<String, ChannelSettings>,
    /// The first that fits counts.
    pub routes: Vec<Route>,
    /// The model that transcribes voice notes, and the language that it expects.
    pub voice: Option<String>,
    pub language: Option<String>,
}

#[derive(Clone, PartialEq)]
pub struct ChannelSettings {
    /// One of [`SERVICES`], or [`PROGRAM`].
    pub service: &'static str,
    pub account: Account,
    pub place: String,
    pub dm: Admission,
    /// The owner's ids, those of others who may write, and the groups in which anyone may.
    pub allow: Vec<String>,
    pub guests: Vec<String>,
    pub groups: Vec<String>,
    pub agent: Option<String>,
    /// All that its runs may call, of the agent's tools.
    pub tools: Option<Vec<String>>,
    /// Likewise, wherever anyone but the owner writes or reads.
    pub guest_tools: Vec<String>,
    pub approve: Option<Tier>,
    /// How long a chat must have been quiet before its messages start a run.
    pub gather: Duration,
    pub streams: bool,
}

/// Who may write to the bot directly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Pairing,
    Allowlist,
    Open,
    Disabled,
}

#[derive(Clone, Debug)]
pub struct Route {
    /// Such as `routes.2`.
    pub name: String,
    /// For a service, a channel, a chat, a thread and a sender: those that fit. `None` is any.
    pub only: [Option<Vec<String>>; 5],
    pub agent: Option<String>,
    pub session: Option<String>,
}

impl ChatSettings {
    pub(crate) fn new(layers: &Layers, given: &[String]) -> Result<Self, ConfigError> {
        let (mut channels, mut named) = (BTreeMap::new(), Vec::from_iter(Section::each(layers, "channels")));
        for name in given {
            if !named.iter().any(|(known, _)| known.eq_ignore_ascii_case(name)) {
                named.push((name, Section::at(layers, Key::dotted("channels").child(name))));
            }
        }
        for (name, section) in named.into_iter().filter(|(_, at)| at.is_on("enabled")) {
            channels
                .insert(name.to_lowercase(), channel(name, &section, given.contains(&name.to_lowercase()))?);
        }
        let route = |section: &Section| Route {
            name: section.key.to_string(),
            only: ["service", "channel", "chat", "thread", "sender"].map(|name| section.names(name)),
            agent: section.text("agent"),
            session: section.text("session"),
        };
        let voice = Section::new(layers, "voice");
        Ok(Self {
            channels,
            routes: Section::listed(layers, "routes").iter().map(route).collect(),
            voice: voice.text("model"),
            language: voice.text("language").filter(|language| !language.trim().is_empty()),
        })
    }
}

fn channel(name: &str, section: &Section, is_given: bool) -> Result<ChannelSettings, ConfigError> {
    let place = section.place().unwrap_or_else(|| "config.toml".into());
    let invalid = |key: &Key, expected: String, found: &str| ConfigError::Invalid {
        place: place.clone(),
        key: key.to_string(),
        expected,
        found: found.into(),
    };
    if name.len() > 32 || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
        return Err(invalid(
            &section.key,
            "named with up to 32 letters, digits and `-_`".into(),
            "like this",
        ));
    }
    let wanted = section.text("service").unwrap_or_else(|| name.to_lowercase());
    let own = (is_given || wanted == PROGRAM).then_some((PROGRAM, &[][..]));
    let Some((service, needs)) = own.or(SERVICES.into_iter().find(|(service, _)| *service == wanted)) else {
        let all = SERVICES.map(|(service, _)| service).join(", ");
        let expected = format!("one of {all}, unless the section is named so");
        return Err(invalid(&section.key.child("service"), expected, "unset"));
    };
    let text = |name: &str| section.text(name).unwrap_or_default().trim().to_owned();
    if let Some(missing) = needs.iter().find(|name| text(name).is_empty()) {
        let expected = format!("set (`pawl channels add {service}` says where to get it)");
        return Err(invalid(&section.key.child(missing), expected, "unset or empty"));
    }
    let ids = |name| section.names(name).unwrap_or_default();
    // A name can pass to someone else, and no message carries it as its sender.
    let is_id = |id: &String| match service {
        "telegram" | "discord" => id.trim_start_matches('-').parse::<u64>().is_ok(),
        "slack" => id.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit()),
        _ => !id.contains('@'),
    };
    if let Some(list) = ["allow", "guests", "groups"].into_iter().find(|list| !ids(list).iter().all(is_id)) {
        let expected = "a list of ids (to find one, pair the person, or send /status in the group)".into();
        return Err(invalid(&section.key.child(list), expected, "one with a name in it"));
    }
    Ok(ChannelSettings {
        service,
        account: Account {
            name: name.to_lowercase(),
            token: text("token"),
            api_url: section.text("api_url").map(|url| url.trim_end_matches('/').into()),
            has_groups: !ids("groups").is_empty(),
            app_token: text("app_token"),
            phone_number_id: text("phone_number_id"),
            app_secret: text("app_secret"),
            verify_token: text("verify_token"),
        },
        dm: match &*text("dm") {
            "allowlist" => Admission::Allowlist,
            "open" => Admission::Open,
            "disabled" => Admission::Disabled,
            _ => Admission::Pairing,
        },
        allow: ids("allow"),
        guests: ids("guests"),
        groups: ids("groups"),
        agent: section.text("agent").filter(|agent| !agent.trim().is_empty()),
        tools: section.names("tools"),
        guest_tools: section.names("guest_tools").unwrap_or_else(|| GUEST_TOOLS.map(String::from).into()),
        approve: serde_json::from_value(section.value("approve")).ok(),
        gather: Duration::from_millis(section.number("gather_ms")),
        streams: section.is_on("stream"),
        place,
    })
}

/// Leaves out the tokens.
impl fmt::Debug for ChatSettings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.channels.keys()).finish()
    }
}
