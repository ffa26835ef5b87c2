//! The audit trail: every decision, derived from the events whenever it is asked for.

use std::collections::HashMap;

use jiff::Timestamp;
use pawl_core::{
    access,
    approval::{Approval, Lasts},
    chat::News,
    event::{Caller, Event, Record, SettingsChange},
    flow::StepStarted,
    journal::SessionFilter,
    message::ToolCall,
    policy::{Rule, Tier},
    standing::Change,
    text::one_line,
};
use serde::Serialize;

use crate::{Error, Pawl, SessionId};

const MAX_SUBJECT: usize = 400;

#[doc(hidden)]
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct AuditEntry {
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// `None` for a decision that belongs to no session.
    pub session: Option<SessionId>,
    pub seq: u64,
    /// Who decided; where a rule did, whose run it was.
    #[serde(flatten)]
    pub caller: Caller,
    pub decision: &'static str,
    pub rule: String,
    pub tier: Option<Tier>,
    pub tool: Option<String>,
    /// What was decided on, on one line.
    pub subject: String,
}

impl Pawl {
    /// The latest `limit` decisions, the oldest first.
    #[doc(hidden)]
    pub async fn audit(&self, only: Option<&SessionId>, limit: usize) -> Result<Vec<AuditEntry>, Error> {
        let mut streams = match only {
            Some(id) => {
                let children =
                    self.find_sessions(SessionFilter { under: Some(id.clone()), ..SessionFilter::default() });
                [vec![self.session(id).await?], children.await?].concat()
            }
            None => {
                self.find_sessions(SessionFilter { all_streams: true, ..SessionFilter::default() }).await?
            }
        };
        streams.retain(|stream| stream.id.holds_decisions());
        streams.sort_by_key(|stream| std::cmp::Reverse(stream.updated));
        let mut entries: Vec<AuditEntry> = Vec::new();
        for stream in streams {
            if entries.len() == limit && entries.first().is_none_or(|oldest| stream.updated < oldest.time) {
                break;
            }
            let records = pawl_engine::read_until(&*self.journal().await?, &stream.id, u64::MAX).await?;
            let mut trail = Trail::default();
            entries.extend(records.iter().filter_map(|record| trail.entry(record)));
            entries.sort_by_key(|entry| entry.time);
            entries.drain(..entries.len().saturating_sub(limit));
        }
        Ok(entries)
    }
}

/// What earlier events of a session say about later ones.
#[derive(Default)]
struct Trail<'a> {
    asker: Option<&'a Caller>,
    calls: HashMap<&'a str, &'a ToolCall>,
    approval: Option<&'a Approval>,
}

impl<'a> Trail<'a> {
    fn entry(&mut self, record: &'a Record) -> Option<AuditEntry> {
        let entry = |decision, rule: &str, call: Option<&str>, caller: Option<&Caller>| {
            let call = call.and_then(|id| self.calls.get(id));
            let nobody = || Caller { principal: "pawl".into(), device: "pawl".into() };
            AuditEntry {
                time: record.time,
                session: record.session.is_session().then(|| record.session.clone()),
                seq: record.seq,
                caller: caller.or(self.asker).cloned().unwrap_or_else(nobody),
                decision,
                rule: rule.into(),
                tier: None,
                tool: call.map(|call| call.name.clone()),
                subject: call.map(|call| call.arguments.to_string()).unwrap_or_default(),
            }
        };
        let made = match &record.event {
            Event::ToolStarted(started) => AuditEntry {
                tier: Some(started.gate.tier),
                tool: Some(started.name.clone()),
                ..entry("allowed", &started.gate.rule, Some(&started.id), None)
            },
            Event::ToolFinished(finished) => {
                entry("refused", finished.refused_by.as_ref()?, Some(&finished.id), None)
            }
            Event::ApprovalRequested(asked) => {
                let made = AuditEntry {
                    subject: asked.prompt.clone(),
                    ..entry("asked", &asked.rule, asked.about.call(), None)
                };
                self.approval = Some(asked);
                made
            }
            Event::ApprovalDecided(decision) => {
                let lasts = match decision.answer.lasts {
                    Lasts::Once => "",
                    Lasts::Session => ", for the session",
                    Lasts::Always => ", always",
                };
                let (asked, rule) = (self.approval?, format!("approval {}{lasts}", decision.id));
                let made = entry(
                    decision.answer.verdict.as_str(),
                    &rule,
                    asked.about.call(),
                    Some(&decision.caller),
                );
                AuditEntry { subject: asked.prompt.clone(), ..made }
            }
            Event::Guarded(guarded) => {
                let decision = if guarded.blocked.is_some() { "blocked" } else { "masked" };
                let subject = format!("{:?}", guarded.stage).to_lowercase();
                AuditEntry {
                    subject,
                    ..entry(
                        decision,
                        &format!("guardrail {}", guarded.guardrail),
                        None,
                        guarded.caller.as_ref(),
                    )
                }
            }
            Event::TaintCleared(caller) => entry("untainted", "taint", None, Some(caller)),
            Event::StandingChanged { change, caller } => {
                let (decision, rule, subject) = describe(change);
                AuditEntry { subject, ..entry(decision, &rule, None, Some(caller)) }
            }
            Event::AccessChanged { change: access::Change::Issued { key, .. }, by } => {
                let what = match (key.is_code(), &key.device) {
                    (true, _) => "a pairing code".into(),
                    (false, Some(device)) => format!("a key for the device {device}"),
                    (false, None) => "a key".into(),
                };
                let subject = format!("{what} of {}, as {}", key.principal, key.role.as_str());
                AuditEntry { subject, ..entry("issued", &format!("key {}", key.id), None, Some(by)) }
            }
            Event::AccessChanged { change: access::Change::Shared { share, .. }, by } => {
                let what = if share.interactive { "see and answer" } else { "see" };
                let subject = format!(
                    "{what} the canvas {} of session {}, until {:.0}",
                    share.canvas, share.session, share.expires
                );
                AuditEntry { subject, ..entry("shared", &format!("key {}", share.id), None, Some(by)) }
            }
            Event::AccessChanged { change: access::Change::Revoked { ids }, by } => {
                entry("revoked", &format!("key {}", ids.join(", ")), None, Some(by))
            }
            Event::Chat(news) if let News::Linked { who, principal, by } = &**news => {
                let rule = format!("channel {}", who.channel);
                AuditEntry {
                    subject: format!("{} as {principal}", who.id),
                    ..entry("paired", &rule, None, Some(by))
                }
            }
            Event::Chat(news) if let News::Unlinked { who, by } = &**news => {
                let rule = format!("channel {}", who.channel);
                AuditEntry { subject: who.id.clone(), ..entry("unpaired", &rule, None, Some(by)) }
            }
            Event::ScheduleChanged { name, added, caller } => {
                let subject = added.iter().map(|added| {
                    let allowed = added.schedule.allow.iter().map(|rule| format!(", allowing {rule}"));
                    format!("{}{}", added.schedule.at, allowed.collect::<String>())
                });
                let decision = if added.is_some() { "scheduled" } else { "unscheduled" };
                AuditEntry {
                    subject: subject.collect(),
                    ..entry(decision, &format!("schedule {name}"), None, Some(caller))
                }
            }
            Event::SettingsChanged(SettingsChange { changes, refused, caller, .. }) => {
                let changes =
                    Vec::from_iter(changes.iter().map(|change| format!("{} = {}", change.key, change.to)));
                let decision = if refused.is_some() { "refused" } else { "changed" };
                let subject = refused.clone().unwrap_or_else(|| changes.join(", "));
                AuditEntry { subject, ..entry(decision, "settings", None, Some(caller)) }
            }
            other => {
                self.remember(other);
                return None;
            }
        };
        Some(AuditEntry { subject: one_line(&made.subject, MAX_SUBJECT), ..made })
    }

    fn remember(&mut self, event: &'a Event) {
        if let Event::InputReceived(input) = event {
            self.asker = Some(&input.caller);
        } else if let Event::CallRequested { call, caller } = event {
            (self.asker, self.calls) = (Some(caller), [(call.id.as_str(), call)].into());
        } else if let Event::CallMade { call, .. }
        | Event::StepStarted(StepStarted { call: Some(call), .. }) = event
        {
            self.calls.insert(&call.id, call);
        } else if let Event::ModelReplied { reply, .. } = event {
            self.calls = reply.tool_calls.iter().map(|call| (call.id.as_str(), call)).collect();
        }
    }
}

/// The decision, the rule and the subject.
fn describe(change: &Change) -> (&'static str, String, String) {
    let listed = |rules: &[Rule]| rules.iter().map(Rule::to_string).collect::<Vec<_>>().join(", ");
    match change {
        Change::Halted => ("halted", "kill switch".into(), String::new()),
        Change::Released => ("released", "kill switch".into(), String::new()),
        Change::Trusted { workspace, .. } => ("trusted", "trust".into(), workspace.display().to_string()),
        Change::Distrusted { workspace } => ("distrusted", "trust".into(), workspace.display().to_string()),
        Change::Granted { workspace, rules } => ("granted", listed(rules), workspace.display().to_string()),
        Change::Revoked { workspace, rules } => ("revoked", listed(rules), workspace.display().to_string()),
    }
}
