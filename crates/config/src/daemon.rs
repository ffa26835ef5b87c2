//! The sections that the daemon works by.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use pawl_core::schedule::{Missed, Schedule};

use crate::{layers::Layers, section::Section};

#[derive(Clone)]
pub struct DaemonSettings {
    pub gateway: GatewaySettings,
    /// By name, each with the place where it stands. Their times are not checked here.
    pub schedules: BTreeMap<String, (Schedule, String)>,
    pub heartbeat: Option<HeartbeatSettings>,
    pub webhooks: BTreeMap<String, WebhookSettings>,
    /// Signs what is delivered to webhooks.
    pub outbox_secret: Option<String>,
    /// How long sessions are kept after their last event, and how many.
    pub keep_days: Option<u64>,
    pub keep_sessions: Option<u64>,
    pub telemetry: TelemetrySettings,
}

#[derive(Clone, Debug)]
pub struct GatewaySettings {
    pub bind: String,
    /// The names that may stand in `Host`, and the pages of other sites that may call.
    pub hosts: Vec<String>,
    pub origins: Vec<String>,
    pub max_body: usize,
    /// For each principal, like the next two.
    pub requests_per_minute: u64,
    pub max_requests: u64,
    pub max_queued: u64,
    pub max_runs: usize,
}

#[derive(Clone)]
pub struct HeartbeatSettings {
    pub schedule: Schedule,
    pub place: String,
    pub active_hours: Option<String>,
    pub check: Option<String>,
}

#[derive(Clone)]
pub struct WebhookSettings {
    pub secret: Option<String>,
    /// It has no times.
    pub work: Schedule,
    pub place: String,
}

#[derive(Clone, PartialEq, Eq)]
pub struct TelemetrySettings {
    /// A folder.
    pub jsonl: Option<PathBuf>,
    pub otlp: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// Whether traces hold prompts, answers, arguments and results.
    pub content: bool,
}

impl DaemonSettings {
    /// Every place that these deliver to.
    pub fn targets(&self) -> impl Iterator<Item = &String> {
        let schedules = self.schedules.values().map(|(schedule, _)| schedule);
        let others = self
            .heartbeat
            .iter()
            .map(|beat| &beat.schedule)
            .chain(self.webhooks.values().map(|hook| &hook.work));
        schedules.chain(others).flat_map(|work| &work.deliver)
    }

    pub(crate) fn new(layers: &Layers) -> Self {
        let [gateway, heartbeat, retention, telemetry] =
            ["gateway", "heartbeat", "retention", "telemetry"].map(|name| Section::new(layers, name));
        let size = |name| usize::try_from(gateway.number(name)).unwrap_or(usize::MAX);
        let webhook = |section: &Section| WebhookSettings {
            secret: section.text("secret"),
            work: schedule(section),
            place: place(section),
        };
        Self {
            gateway: GatewaySettings {
                bind: gateway.text("bind").unwrap_or_else(|| "127.0.0.1:18789".into()),
                hosts: gateway.all("hosts").map(String::from).collect(),
                origins: gateway.all("origins").map(|origin| origin.trim_end_matches('/').into()).collect(),
                max_body: size("max_body_mb") << 20,
                requests_per_minute: gateway.number("requests_per_minute"),
                max_requests: gateway.number("max_requests"),
                max_queued: gateway.number("max_queued"),
                max_runs: size("max_runs"),
            },
            schedules: Section::each(layers, "schedules")
                .map(|(name, at)| (name.to_owned(), (schedule(&at), place(&at))))
                .collect(),
            heartbeat: text(&heartbeat, "every").map(|at| HeartbeatSettings {
                schedule: Schedule { at, ..schedule(&heartbeat) },
                place: place(&heartbeat),
                active_hours: text(&heartbeat, "active_hours"),
                check: text(&heartbeat, "check"),
            }),
            webhooks: Section::each(layers, "webhooks")
                .map(|(name, section)| (name.to_owned(), webhook(&section)))
                .collect(),
            outbox_secret: Section::new(layers, "outbox").text("secret"),
            keep_days: retention.optional_number("days"),
            keep_sessions: retention.optional_number("sessions"),
            telemetry: TelemetrySettings {
                jsonl: telemetry.text("jsonl").map(PathBuf::from),
                otlp: telemetry.text("otlp"),
                headers: telemetry.table("headers"),
                content: telemetry.is_on("content"),
            },
        }
    }
}

fn schedule(section: &Section) -> Schedule {
    Schedule {
        at: text(section, "at").unwrap_or_default(),
        tz: text(section, "tz"),
        prompt: text(section, "prompt").unwrap_or_default(),
        agent: text(section, "agent"),
        workflow: text(section, "workflow"),
        allow: section.names("allow").into_iter().flatten().filter_map(|rule| rule.parse().ok()).collect(),
        deliver: section.names("deliver").unwrap_or_default(),
        missed: if section.value("missed") == "skip" { Missed::Skip } else { Missed::Once },
    }
}

/// Blank counts as unset.
fn text(section: &Section, name: &str) -> Option<String> {
    section.text(name).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn place(section: &Section) -> String {
    section
        .place()
        .map_or_else(|| format!("[{}]", section.key), |place| format!("{place}: [{}]", section.key))
}

/// Leaves out all that may hold a secret.
impl fmt::Debug for DaemonSettings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("DaemonSettings").field("gateway", &self.gateway).finish_non_exhaustive()
    }
}
