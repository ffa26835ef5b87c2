//! `session_list`, `session_read` and `session_send`: the other sessions of the same principal.

use std::sync::Arc;

use pawl_core::{
    event::{Caller, EffectClass, Event, Input, Intent, Relayed},
    id::SessionId,
    inbox::{MAX_QUEUED, Manner, Orders, Queued},
    journal::{Journal, SessionFilter},
    machine::{Run, Session},
    message::Message,
    policy::{Assessment, Source, Subject, Tier},
    text::one_line,
    tool::{Output, Tool, ToolContext, ToolError},
};
use pawl_engine::{change_inbox, read_inbox, read_state};
use schemars::JsonSchema;
use serde::Deserialize;

const GROUP: &str = "sessions";
const LISTED: usize = 30;
/// How many of the latest sessions are looked through for those.
const SEARCHED: usize = 200;
const MESSAGES: usize = 20;
const MAX_MESSAGE: usize = 64 * 1024;

/// The service that these tools look for.
pub struct Sessions(pub Arc<dyn Journal>);

/// List the user's other conversations in this folder, the latest first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SessionList {
    /// Those of other folders too.
    all: Option<bool>,
}

/// Read the latest messages of another conversation of the user's.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SessionRead {
    /// As session_list gives it.
    session: String,
    /// How many; default 20.
    limit: Option<usize>,
}

/// Send a message to another conversation of the user's. Its agent reads it at its next step.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SessionSend {
    /// As session_list gives it.
    session: String,
    text: String,
}

impl Tool for SessionList {
    const NAME: &'static str = "session_list";
    const GROUP: &'static str = GROUP;
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, _: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(match self.all {
            Some(true) => Assessment::reading(Tier::T3, "lists the conversations of other folders"),
            Some(false) | None => Assessment::reading(Tier::T0, "lists this folder's conversations"),
        })
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let workspace = (self.all != Some(true)).then(|| cx.workspace.clone());
        let filter = SessionFilter {
            workspace,
            conversations: true,
            limit: Some(SEARCHED),
            ..SessionFilter::default()
        };
        let mut lines = Vec::new();
        for row in journal(cx)?.sessions(&filter).await? {
            if lines.len() < LISTED && other(row.id.as_str(), cx).await.is_ok() {
                lines.push(format!(
                    "{} ({}, {}, {:.0}): {}",
                    row.id,
                    row.agent,
                    row.status.as_str(),
                    row.updated,
                    row.title
                ));
            }
        }
        Ok(Output::text(if lines.is_empty() {
            "There is no other conversation.".into()
        } else {
            lines.join("\n")
        }))
    }
}

impl Tool for SessionRead {
    const NAME: &'static str = "session_read";
    const GROUP: &'static str = GROUP;
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        let (id, state) = other(&self.session, cx).await?;
        let call = match state.run().is_some_and(|run| run.start().workspace == cx.workspace) {
            true => Assessment::reading(Tier::T0, "reads another conversation of this folder"),
            false => Assessment::reading(Tier::T3, "reads a conversation of another folder"),
        };
        let reads = state.taint().any_source().map(Source::Foreign);
        Ok(Assessment { subjects: vec![Subject::text(id.as_str())], reads, ..call })
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let (_, state) = other(&self.session, cx).await?;
        let said = state.transcript().messages().iter().rev().filter_map(|message| match message {
            Message::User { text, .. } => Some(format!("user: {text}")),
            Message::Assistant(reply) if !reply.text.trim().is_empty() => {
                Some(format!("agent: {}", reply.text))
            }
            Message::Assistant(_) | Message::Results(_) => None,
        });
        let mut said = Vec::from_iter(said.take(self.limit.unwrap_or(MESSAGES).max(1)));
        said.reverse();
        Ok(Output { taints: state.taint().any_source(), ..Output::text(said.join("\n\n")) })
    }
}

impl Tool for SessionSend {
    const NAME: &'static str = "session_send";
    const GROUP: &'static str = GROUP;
    const EFFECT: EffectClass = EffectClass::Idempotent;

    /// The other session's agent may have tools and leave that this one lacks.
    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        let (id, _) = other(&self.session, cx).await?;
        Ok(Assessment {
            subjects: vec![Subject::text(id.as_str())],
            ..Assessment::new(Tier::T3, "writes to another conversation")
        })
    }

    async fn preview(&self, _: &ToolContext) -> Result<Option<String>, ToolError> {
        Ok(Some(format!("To {}:\n{}", self.session, self.text)))
    }

    async fn prepare(&self, cx: &ToolContext) -> Result<Intent, ToolError> {
        let inbox = read_inbox(journal(cx)?, &other(&self.session, cx).await?.0).await?;
        if self.text.trim().is_empty() || self.text.len() > MAX_MESSAGE {
            return Err(ToolError::new(format!("not sent: give a `text` of 1 to {MAX_MESSAGE} bytes")));
        } else if inbox.waiting().count() >= MAX_QUEUED {
            return Err(ToolError::new(format!("not sent: {MAX_QUEUED} messages wait there already")));
        }
        Ok(Intent { memo: inbox.seq().into(), ..Intent::default() })
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let (journal, (to, _), id) =
            (journal(cx)?, other(&self.session, cx).await?, format!("{}-{}", cx.run, cx.seq));
        let since = journal.read(&to.inbox(), cx.intent.memo.as_u64().unwrap_or(0), usize::MAX).await?;
        if !since
            .iter()
            .any(|record| matches!(&record.event, Event::InputQueued { queued, .. } if queued.id == id))
        {
            let input = Input {
                text: format!("[From the agent of session {}:]\n{}", cx.session.root(), self.text),
                attachments: Vec::new(),
                caller: Caller { principal: cx.scope.principal.clone(), device: "agent".into() },
                relayed: Some(Relayed { from: cx.session.to_string(), taint: cx.taint.clone() }),
            };
            let queued = Queued {
                id,
                to: to.clone(),
                input,
                steers: true,
                manner: Manner::default(),
                orders: Orders::default(),
            };
            change_inbox(journal, &to, read_inbox(journal, &to).await?.add(queued)).await?;
        }
        Ok(Output::text(format!(
            "sent; the agent of {to} reads it when it next works. session_read shows its answer"
        )))
    }
}

fn journal(cx: &ToolContext) -> Result<&dyn Journal, ToolError> {
    cx.services
        .get()
        .map(|Sessions(journal)| &**journal)
        .ok_or_else(|| ToolError::new("this program keeps no sessions"))
}

/// One that is someone else's is told apart from none in no way.
async fn other(name: &str, cx: &ToolContext) -> Result<(SessionId, Session), ToolError> {
    let unknown = || {
        ToolError::new(format!(
            "there is no other conversation `{}`; session_list shows them",
            one_line(name, 140)
        ))
    };
    let id = name
        .trim()
        .parse::<SessionId>()
        .ok()
        .filter(|id| id.parent().is_none() && *id != cx.session.root())
        .ok_or_else(unknown)?;
    let state = read_state(journal(cx)?, &id).await?;
    if state.run().map(Run::principal) == Some(&cx.scope.principal) {
        Ok((id, state))
    } else {
        Err(unknown())
    }
}
