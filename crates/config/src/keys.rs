//! The table of settings. Checks, suggestions, variables, masking and trust all follow from it, so
//! a new setting is one row here and one field in its section's struct.

use std::{collections::BTreeMap, fmt, sync::LazyLock};

use pawl_core::{
    catalog::DIALECTS,
    hook::Moment,
    text::{nearest, one_line},
};
use serde_json::Value;

use crate::channels::SERVICE_NAMES;

pub(crate) struct Row {
    /// Dotted; `*` stands for a name that the user chooses.
    pub path: &'static str,
    pub kind: Kind,
    pub stranger: Stranger,
    /// The value belongs to the provider of the model id that it was written beside.
    pub per_provider: bool,
    /// The lists of all layers count together, so that no layer can take another's entries away.
    pub adds: bool,
    /// A short variable, besides `PAWL_SECTION_KEY`.
    pub alias: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Text,
    /// Text that is never shown.
    Secret,
    Url,
    Path,
    ModelId,
    /// A regular expression.
    Pattern,
    /// Dollars.
    Price,
    Switch {
        default: Option<bool>,
    },
    /// Where one is stricter than another, it comes first.
    Choice {
        of: &'static [&'static str],
        default: Option<&'static str>,
    },
    List(Item),
    Number {
        min: u64,
        max: u64,
        default: Option<u64>,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Item {
    Name,
    /// Taken exactly as it is written.
    Text,
    Rule,
    Host,
    ModelId,
    Path,
    /// Of a person or a chat. One alone may stand without brackets, and a number without quotes.
    Id,
    /// Where a result goes. One alone may stand without brackets.
    Target,
    /// One alone may stand without brackets.
    Choice(&'static [&'static str]),
}

/// What a workspace that is not trusted may do with a setting.
#[derive(Clone, Copy)]
pub(crate) enum Stranger {
    Free,
    Never,
    /// Stay at or below the user's value, or the default. Of a switch, on is the lower.
    Lower,
    /// Stay with the provider that the user chose.
    SameProvider,
    /// Name only what the user's list under this sibling key names, if there is one.
    Within(&'static str),
}

pub(crate) const MODEL_ID: &str = "model.id";

pub(crate) const MCP_TIMEOUT_S: u64 = 60;
const TIERS: &[&str] = &["t0", "t1", "t2", "t3", "t4"];

/// The settings that take a list, with `*` for a name of the user's.
pub fn list_keys() -> Vec<&'static str> {
    rows().filter(|row| matches!(row.kind, Kind::List(_))).map(|row| row.path).collect()
}

pub(crate) fn rows() -> impl Iterator<Item = &'static Row> + Clone {
    ROWS.iter().chain(crate::accounts::rows())
}

/// The rows that `key` may lead to, in their order.
fn rows_near(key: &[String]) -> &'static [&'static Row] {
    static BY_SECTION: LazyLock<BTreeMap<&str, Vec<&Row>>> = LazyLock::new(|| {
        let mut lists = BTreeMap::<_, Vec<_>>::new();
        for row in rows() {
            lists
                .entry(row.path.split_once('.').map_or(row.path, |(section, _)| section))
                .or_default()
                .push(row);
        }
        lists
    });
    static ALL: LazyLock<Vec<&Row>> = LazyLock::new(|| rows().collect());
    key.first().map_or(Some(&*ALL), |section| BY_SECTION.get(section.as_str())).map_or(&[], Vec::as_slice)
}

static ROWS: &[Row] = &[
    row(MODEL_ID, Kind::ModelId, Stranger::SameProvider).alias("PAWL_MODEL"),
    row("model.base_url", Kind::Url, Stranger::Never).per_provider().alias("PAWL_BASE_URL"),
    row("model.api_key", Kind::Secret, Stranger::Never).per_provider().alias("PAWL_API_KEY"),
    row("model.context_tokens", number(1, 1_000_000_000, None), Stranger::Lower).per_provider(),
    row("model.max_tokens", number(1, 1_000_000_000, None), Stranger::Lower),
    row("model.retries", number(0, 100, Some(5)), Stranger::Lower),
    row("model.idle_timeout_s", number(1, 86_400, Some(300)), Stranger::Lower),
    row("model.timeout_s", number(1, 86_400, Some(3600)), Stranger::Lower),
    row("model.reasoning", choice(&["off", "low", "medium", "high"], None), Stranger::Lower),
    row("model.fallbacks", Kind::List(Item::ModelId), Stranger::Never),
    row("providers.*.dialect", choice(DIALECTS, None), Stranger::Never),
    row("providers.*.base_url", Kind::Url, Stranger::Never),
    row("providers.*.api_key", Kind::Secret, Stranger::Never),
    row("providers.*.key_store", choice(&["file", "keyring"], None), Stranger::Never),
    row("providers.*.headers.*", Kind::Secret, Stranger::Never),
    row("providers.*.requests_per_minute", number(1, 1_000_000, None), Stranger::Never),
    row("providers.*.region", Kind::Text, Stranger::Never),
    row("providers.*.profile", Kind::Text, Stranger::Never),
    row("providers.*.command", Kind::Text, Stranger::Never),
    row("models.*.context_tokens", number(1, 1_000_000_000, None), Stranger::Never),
    row("models.*.max_output_tokens", number(1, 1_000_000_000, None), Stranger::Never),
    row("models.*.input_usd", Kind::Price, Stranger::Never),
    row("models.*.cached_usd", Kind::Price, Stranger::Never),
    row("models.*.cache_write_usd", Kind::Price, Stranger::Never),
    row("models.*.output_usd", Kind::Price, Stranger::Never),
    row("models.*.tools", Kind::Switch { default: None }, Stranger::Never),
    row("models.*.images", Kind::Switch { default: None }, Stranger::Never),
    row("models.*.pdfs", Kind::Switch { default: None }, Stranger::Never),
    row("models.*.reasoning", Kind::Switch { default: None }, Stranger::Never),
    row("models.*.schema", Kind::Switch { default: None }, Stranger::Never),
    row("limits.turns", number(1, 1_000_000_000, Some(200)), Stranger::Lower).alias("PAWL_MAX_TURNS"),
    row("limits.tokens", number(1, 1_000_000_000_000_000, Some(5_000_000)), Stranger::Lower),
    row("limits.seconds", number(1, 1_000_000_000, None), Stranger::Never),
    row("limits.usd", Kind::Price, Stranger::Never),
    row("limits.turns_per_day", number(1, 1_000_000_000_000_000, None), Stranger::Never),
    row("limits.tokens_per_day", number(1, 1_000_000_000_000_000, None), Stranger::Never),
    row("limits.seconds_per_day", number(1, 1_000_000_000_000_000, None), Stranger::Never),
    row("limits.usd_per_day", Kind::Price, Stranger::Never),
    row("limits.turns_per_month", number(1, 1_000_000_000_000_000, None), Stranger::Never),
    row("limits.tokens_per_month", number(1, 1_000_000_000_000_000, None), Stranger::Never),
    row("limits.seconds_per_month", number(1, 1_000_000_000_000_000, None), Stranger::Never),
    row("limits.usd_per_month", Kind::Price, Stranger::Never),
    row("security.approve", choice(TIERS, Some("t2")), Stranger::Lower).alias("PAWL_APPROVE"),
    row("security.allow", Kind::List(Item::Rule), Stranger::Never).adds(),
    row("security.ask", Kind::List(Item::Rule), Stranger::Free).adds(),
    row("security.deny", Kind::List(Item::Rule), Stranger::Free).adds(),
    row("security.approval_timeout_s", number(1, 366 * 86_400, Some(7 * 86_400)), Stranger::Lower),
    row("sandbox.enabled", Kind::Switch { default: Some(true) }, Stranger::Lower),
    row("sandbox.allow_hosts", Kind::List(Item::Host), Stranger::Never).adds(),
    row("sandbox.read", Kind::List(Item::Path), Stranger::Never).adds(),
    row("sandbox.write", Kind::List(Item::Path), Stranger::Never).adds(),
    row("sandbox.env", Kind::List(Item::Name), Stranger::Never).adds(),
    row("sandbox.processes", number(16, 1 << 22, Some(4096)), Stranger::Lower),
    row("sandbox.file_size_mb", number(1, 1 << 30, Some(16_384)), Stranger::Lower),
    row("web.allow_private", Kind::List(Item::Name), Stranger::Never).adds(),
    row("web.search", choice(&["searxng", "brave", "tavily"], None), Stranger::Never),
    row("web.search_url", Kind::Url, Stranger::Never),
    row("web.search_key", Kind::Secret, Stranger::Never),
    row("web.max_mb", number(1, 64, Some(5)), Stranger::Lower),
    row("web.timeout_s", number(1, 3600, Some(30)), Stranger::Lower),
    row("memory.embedder", Kind::ModelId, Stranger::Never),
    row("memory.redis_url", Kind::Secret, Stranger::Never),
    row("memory.recall_tokens", number(0, 100_000, Some(600)), Stranger::Never),
    row("mcp.*.command", Kind::Text, Stranger::Never),
    row("mcp.*.args", Kind::List(Item::Text), Stranger::Never),
    row("mcp.*.env.*", Kind::Secret, Stranger::Never),
    row("mcp.*.directory", Kind::Path, Stranger::Never),
    row("mcp.*.sandbox", Kind::Switch { default: Some(false) }, Stranger::Never),
    row("mcp.*.url", Kind::Url, Stranger::Never),
    row("mcp.*.transport", choice(&["http", "sse"], None), Stranger::Never),
    row("mcp.*.headers.*", Kind::Secret, Stranger::Never),
    row("mcp.*.timeout_s", number(1, 86_400, Some(MCP_TIMEOUT_S)), Stranger::Never),
    row("mcp.*.client_id", Kind::Text, Stranger::Never),
    row("mcp.*.client_secret", Kind::Secret, Stranger::Never),
    row("mcp.*.scopes", Kind::List(Item::Name), Stranger::Never),
    row("mcp.*.callback_port", number(1, 65_535, None), Stranger::Never),
    // Written as `[[hooks]]`, and named by their places in that list.
    row("hooks.*.on", choice(&Moment::NAMES, None), Stranger::Never),
    row("hooks.*.match", Kind::Text, Stranger::Never),
    row("hooks.*.command", Kind::Text, Stranger::Never),
    row("hooks.*.timeout_s", number(1, 86_400, Some(60)), Stranger::Never),
    row("hooks.*.env.*", Kind::Secret, Stranger::Never),
    row("hooks.*.sandbox", Kind::Switch { default: Some(false) }, Stranger::Never),
    row("claude.mcp", Kind::Switch { default: Some(true) }, Stranger::Never),
    row("claude.hooks", Kind::Switch { default: Some(true) }, Stranger::Never),
    row("skills.registry", Kind::Url, Stranger::Never),
    row("skills.keys", Kind::List(Item::Name), Stranger::Never).adds(),
    row("guardrails.*.pattern", Kind::Pattern, Stranger::Never),
    row(
        "guardrails.*.on",
        Kind::List(Item::Choice(&["input", "arguments", "results", "output"])),
        Stranger::Never,
    ),
    row("guardrails.*.action", choice(&["block", "mask"], Some("block")), Stranger::Never),
    row("guardrails.*.message", Kind::Text, Stranger::Never),
    row("agents.*.description", Kind::Text, Stranger::Free),
    row("agents.*.instructions", Kind::Text, Stranger::Free),
    row("agents.*.model", Kind::ModelId, Stranger::SameProvider),
    row("agents.*.tools", Kind::List(Item::Name), Stranger::Within("tools")),
    row("agents.*.pin", Kind::List(Item::Name), Stranger::Within("tools")),
    row("agents.*.workspace", Kind::Path, Stranger::Never),
    row("agents.*.queue", Kind::Text, Stranger::Never),
    row("agents.*.knowledge_tokens", number(0, 100_000, Some(0)), Stranger::Never),
    row("agents.*.draw_memories", Kind::Switch { default: Some(false) }, Stranger::Never),
    row("teams.*.supervisor", Kind::Text, Stranger::Free),
    row("teams.*.members", Kind::List(Item::Name), Stranger::Free),
    row("teams.*.max_handoffs", number(0, 100, Some(5)), Stranger::Lower),
    row("teams.*.max_messages", number(1, 100_000, Some(100)), Stranger::Lower),
    row("gateway.bind", Kind::Text, Stranger::Never),
    row("gateway.hosts", Kind::List(Item::Host), Stranger::Never).adds(),
    row("gateway.origins", Kind::List(Item::Name), Stranger::Never).adds(),
    row("gateway.max_body_mb", number(1, 1024, Some(32)), Stranger::Never),
    row("gateway.requests_per_minute", number(1, 100_000_000, Some(3000)), Stranger::Never),
    row("gateway.max_requests", number(1, 1_000_000, Some(256)), Stranger::Never),
    row("gateway.max_queued", number(1, 10_000_000, Some(1000)), Stranger::Never),
    row("gateway.max_runs", number(1, 100_000, Some(64)), Stranger::Never),
    row("schedules.*.at", Kind::Text, Stranger::Never),
    row("schedules.*.tz", Kind::Text, Stranger::Never),
    row("schedules.*.prompt", Kind::Text, Stranger::Never),
    row("schedules.*.agent", Kind::Text, Stranger::Never),
    row("schedules.*.workflow", Kind::Text, Stranger::Never),
    row("schedules.*.allow", Kind::List(Item::Rule), Stranger::Never),
    row("schedules.*.deliver", Kind::List(Item::Target), Stranger::Never),
    row("schedules.*.missed", choice(&["once", "skip"], Some("once")), Stranger::Never),
    row("heartbeat.every", Kind::Text, Stranger::Never),
    row("heartbeat.active_hours", Kind::Text, Stranger::Never),
    row("heartbeat.tz", Kind::Text, Stranger::Never),
    row("heartbeat.agent", Kind::Text, Stranger::Never),
    row("heartbeat.check", Kind::Text, Stranger::Never),
    row("heartbeat.allow", Kind::List(Item::Rule), Stranger::Never),
    row("heartbeat.deliver", Kind::List(Item::Target), Stranger::Never),
    row("webhooks.*.secret", Kind::Secret, Stranger::Never),
    row("webhooks.*.prompt", Kind::Text, Stranger::Never),
    row("webhooks.*.agent", Kind::Text, Stranger::Never),
    row("webhooks.*.allow", Kind::List(Item::Rule), Stranger::Never),
    row("webhooks.*.deliver", Kind::List(Item::Target), Stranger::Never),
    row("channels.*.token", Kind::Secret, Stranger::Never),
    row("channels.*.service", choice(&SERVICE_NAMES, None), Stranger::Never),
    row("channels.*.enabled", Kind::Switch { default: Some(true) }, Stranger::Never),
    row("channels.*.api_url", Kind::Url, Stranger::Never),
    row("channels.*.app_token", Kind::Secret, Stranger::Never),
    row("channels.*.phone_number_id", Kind::Text, Stranger::Never),
    row("channels.*.app_secret", Kind::Secret, Stranger::Never),
    row("channels.*.verify_token", Kind::Secret, Stranger::Never),
    row(
        "channels.*.dm",
        choice(&["disabled", "allowlist", "pairing", "open"], Some("pairing")),
        Stranger::Never,
    ),
    row("channels.*.allow", Kind::List(Item::Id), Stranger::Never),
    row("channels.*.guests", Kind::List(Item::Id), Stranger::Never),
    row("channels.*.groups", Kind::List(Item::Id), Stranger::Never),
    row("channels.*.agent", Kind::Text, Stranger::Never),
    row("channels.*.tools", Kind::List(Item::Name), Stranger::Never),
    row("channels.*.guest_tools", Kind::List(Item::Name), Stranger::Never),
    row("channels.*.approve", choice(TIERS, None), Stranger::Never),
    row("channels.*.gather_ms", number(0, 60_000, Some(700)), Stranger::Never),
    row("channels.*.stream", Kind::Switch { default: Some(true) }, Stranger::Never),
    // Written as `[[routes]]`, like the hooks.
    row("routes.*.agent", Kind::Text, Stranger::Never),
    row("routes.*.session", Kind::Text, Stranger::Never),
    row("routes.*.service", Kind::List(Item::Choice(&SERVICE_NAMES)), Stranger::Never),
    row("routes.*.channel", Kind::List(Item::Id), Stranger::Never),
    row("routes.*.chat", Kind::List(Item::Id), Stranger::Never),
    row("routes.*.thread", Kind::List(Item::Id), Stranger::Never),
    row("routes.*.sender", Kind::List(Item::Id), Stranger::Never),
    row("voice.model", Kind::ModelId, Stranger::Never),
    row("voice.language", Kind::Text, Stranger::Never),
    row("outbox.secret", Kind::Secret, Stranger::Never),
    row("store.url", Kind::Secret, Stranger::Never),
    row("store.ca_file", Kind::Path, Stranger::Never),
    row("store.connections", number(2, 1000, Some(8)), Stranger::Never),
    row("store.lease_s", number(2, 3600, Some(15)), Stranger::Never),
    row("cluster.temporal", Kind::Text, Stranger::Never),
    row("cluster.namespace", Kind::Text, Stranger::Never),
    row("cluster.api_key", Kind::Secret, Stranger::Never),
    row("cluster.has_files", Kind::Switch { default: Some(false) }, Stranger::Never),
    row("cluster.drain_s", number(0, 86_400, Some(15)), Stranger::Never),
    row("retention.days", number(1, 36_500, None), Stranger::Never),
    row("retention.sessions", number(1, 1_000_000_000, None), Stranger::Never),
    row("telemetry.jsonl", Kind::Path, Stranger::Never),
    row("telemetry.otlp", Kind::Url, Stranger::Never),
    row("telemetry.headers.*", Kind::Secret, Stranger::Never),
    row("telemetry.content", Kind::Switch { default: Some(false) }, Stranger::Never),
];

pub(crate) const fn row(path: &'static str, kind: Kind, stranger: Stranger) -> Row {
    Row { path, kind, stranger, per_provider: false, adds: false, alias: None }
}

pub(crate) const fn number(min: u64, max: u64, default: Option<u64>) -> Kind {
    Kind::Number { min, max, default }
}

pub(crate) const fn choice(of: &'static [&'static str], default: Option<&'static str>) -> Kind {
    Kind::Choice { of, default }
}

impl Row {
    const fn adds(self) -> Self {
        Self { adds: true, ..self }
    }

    const fn alias(self, name: &'static str) -> Self {
        Self { alias: Some(name), ..self }
    }

    const fn per_provider(self) -> Self {
        Self { per_provider: true, ..self }
    }

    /// Null where there is none.
    pub fn default(&self) -> Value {
        match self.kind {
            Kind::Number { default, .. } => default.into(),
            Kind::Switch { default } => default.into(),
            Kind::Choice { default, .. } => default.into(),
            Kind::Text
            | Kind::Secret
            | Kind::Url
            | Kind::Path
            | Kind::ModelId
            | Kind::Pattern
            | Kind::Price
            | Kind::List(_) => Value::Null,
        }
    }

    pub fn leaf(&self) -> &'static str {
        self.path.rsplit_once('.').map_or(self.path, |(_, leaf)| leaf)
    }

    /// The variables that give this setting; a later one wins.
    pub fn variables(&self) -> impl Iterator<Item = String> {
        let general = || format!("PAWL_{}", self.path.replace('.', "_").to_uppercase());
        (!self.path.contains('*')).then(general).into_iter().chain(self.alias.map(String::from))
    }

    /// The parts of this row's path that follow `key`, if `key` leads to it.
    fn after(&self, key: &[String]) -> Option<impl Iterator<Item = &'static str> + use<>> {
        let mut parts = self.path.split('.');
        key.iter().all(|name| parts.next().is_some_and(|part| part == "*" || part == name)).then_some(parts)
    }
}

/// The path of a setting or a section, with the user's names in place of `*`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key(pub Vec<String>);

impl Key {
    pub fn dotted(path: &str) -> Self {
        Self(path.split('.').map(String::from).collect())
    }

    pub fn child(&self, name: &str) -> Self {
        Self(self.0.iter().cloned().chain([name.to_owned()]).collect())
    }

    pub fn parent(&self) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].to_vec())
    }

    /// Whether it is, or is within, a list of sections in double brackets.
    pub fn is_listed(&self) -> bool {
        self.0.first().is_some_and(|root| ["hooks", "routes"].contains(&root.as_str()))
    }

    pub fn row(&self) -> Option<&'static Row> {
        let last = self.0.last()?.as_str();
        // Most rows end otherwise, which shows without splitting them.
        let mut likely =
            rows_near(&self.0).iter().filter(|row| row.path.ends_with(last) || row.path.ends_with('*'));
        likely.find(|row| row.after(&self.0).is_some_and(|mut rest| rest.next().is_none())).copied()
    }

    /// Whether the value is to be masked wherever it turns up. Of headers, that goes by their names.
    pub fn is_secret(&self) -> bool {
        let sounds_so = || self.0.last().is_some_and(|name| crate::value::sounds_secret(name));
        self.row().is_some_and(|row| row.kind == Kind::Secret && (row.leaf() != "*" || sounds_so()))
    }

    /// The names that may stand in this section; none if it is no section.
    pub fn children(&self) -> Vec<&'static str> {
        let mut names: Vec<_> =
            rows_near(&self.0).iter().filter_map(|row| row.after(&self.0)?.next()).collect();
        names.dedup();
        names
    }

    /// Ends the sentence that calls this key unknown.
    pub fn hint(&self) -> String {
        let name = self.0.last().map_or("", String::as_str);
        let siblings = self.parent().children();
        let homes = |leaf: &str| {
            let rows = self::rows().filter(|row| row.leaf() == leaf);
            let sections = rows.filter_map(|row| row.path.rsplit_once('.'));
            sections
                .map(|(section, _)| {
                    format!(
                        "[{}]",
                        if section == "hooks.*" { "[hooks]".into() } else { section.replace('*', "NAME") }
                    )
                })
                .collect::<Vec<_>>()
        };
        // A key that is spelled right for another section is more likely misplaced than misspelled.
        let misplaced = homes(name);
        if !misplaced.is_empty() {
            return format!("; it belongs under {}", misplaced.join(" or "));
        }
        if let Some(near) = nearest(name, siblings.iter().copied()) {
            return format!("; did you mean `{near}`?");
        }
        match nearest(name, rows().map(Row::leaf)) {
            Some(near) => format!("; did you mean `{near}` under {}?", homes(near).join(" or ")),
            None => format!("; valid here: {}", siblings.join(", ")),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, name) in self.0.iter().enumerate() {
            let dot = if index == 0 { "" } else { "." };
            let bare = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            if bare && (1..=MAX_NAME).contains(&name.len()) {
                write!(f, "{dot}{name}")?;
            } else {
                write!(f, "{dot}{:?}", one_line(name, MAX_NAME))?;
            }
        }
        Ok(())
    }
}

/// The most characters in a name that the user chooses.
pub(crate) const MAX_NAME: usize = 128;
