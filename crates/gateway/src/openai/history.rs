//! A client sends its whole conversation each time. This finds the session that holds it, so that the agent keeps its
//! calls and their results.
//!
//! A run's id starts with a digest of all that the client had said up to it.

use jiff::Timestamp;
use pawl_agent::{
    SessionId,
    internal::{Attached, Submission, Subscription, event::Status, id::BlobId},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::answer;
use crate::{api::chat::attached, caller::Cx, refusal::Refusal};

/// Answers to approvals start no run, so this many of the client's messages are looked back over.
const LOOK_BACK: usize = 16;

#[derive(Deserialize, JsonSchema)]
pub struct Message {
    role: String,
    /// Text, or a list of parts of type `text`, `image_url` or `file`. Files and images must be `data:` URLs.
    #[serde(default)]
    content: Value,
}

/// The run that answers a request, and what happens in its session from before it began.
pub struct Turn {
    pub session: SessionId,
    pub run: String,
    pub news: Subscription,
}

impl Message {
    fn text(&self) -> String {
        let parts = self.content.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
        Vec::from_iter(self.content.as_str().into_iter().chain(parts)).join("\n")
    }

    fn files(&self) -> Result<Vec<Attached>, Refusal> {
        let file = |part: &Value| {
            let url =
                part["image_url"]["url"].as_str().or(part["file"]["file_data"].as_str()).unwrap_or_default();
            let data = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
            let (_, data) = data.ok_or_else(|| {
                Refusal::invalid("a part must be text, or an image or a file as a `data:` URL in base64")
            })?;
            attached(part["file"]["filename"].as_str().unwrap_or("image"), data)
        };
        self.content
            .as_array()
            .into_iter()
            .flatten()
            .filter(|part| part["type"] != "text")
            .map(file)
            .collect()
    }
}

impl Turn {
    pub async fn start(
        cx: &Cx,
        agent: &str,
        messages: Vec<Message>,
        schema: Option<Value>,
    ) -> Result<Self, Refusal> {
        let Some((last, earlier)) = messages.split_last().filter(|(last, _)| last.role == "user") else {
            return Err(Refusal::invalid("the last of `messages` must be the user's"));
        };
        let (mut digest, mut starts) = (format!("{} {agent}", cx.principal()), Vec::new());
        for message in messages.iter().filter(|message| message.role != "assistant") {
            digest =
                BlobId::of(format!("{digest} {} {}", message.role, message.content).as_bytes()).to_string();
            starts.extend((message.role == "user").then(|| format!("v1{}", &digest[..20])));
        }
        let own = starts.pop().unwrap_or_default();
        let said = earlier.last().filter(|said| said.role == "assistant").map(Message::text);
        let session = match cx.header("x-pawl-session") {
            Some(name) => Some(name.parse().map_err(Refusal::invalid)?),
            None => find(cx, &starts, said.as_deref()).await?,
        };
        let row = match &session {
            Some(session) if cx.check_session(session).await.is_ok() => cx.pawl.session(session).await.ok(),
            Some(_) | None => None,
        };
        let text = if row.is_some() { last.text() } else { retold(earlier) + last.text().as_str() };
        let mut submission = Submission::new(session, text)?;
        let after = row.as_ref().map_or(0, |row| row.events);
        let news = cx.daemon().subscribe(submission.session.clone(), after);
        if let Some(row) = row.filter(|row| row.status == Status::Waiting) {
            // A client may send a request again by itself, and a yes must not pass to a question that nobody saw.
            let Some((id, _)) = row.asks.filter(|(id, _)| said.is_some_and(|said| said.contains(id))) else {
                let start = cx.pawl.run_entry(&row.run).await?.started.unwrap_or(0);
                return Ok(Self {
                    news: cx.daemon().subscribe(row.id.clone(), start),
                    session: row.id,
                    run: row.run,
                });
            };
            cx.pawl.answer_for_now((&row.id, &id), &last.text()).await?;
            return Ok(Self { session: row.id, run: row.run, news });
        }
        submission.id = format!("{own}{:012x}{}", Timestamp::now().as_millisecond(), &submission.id[..6]);
        (submission.attachments, submission.manner.agent, submission.orders.schema) =
            (last.files()?, Some(agent.into()), schema);
        let wanted = submission.session.clone();
        let (session, run) = cx.submit(submission, cx.header("x-pawl-session").is_some()).await?;
        // A repeat is told the run from its start.
        let start =
            cx.pawl.run_entry(&run).await?.started.filter(|start| session != wanted || *start <= after);
        let news = if session != wanted || start.is_some() {
            cx.daemon().subscribe(session.clone(), start.unwrap_or(0))
        } else {
            news
        };
        Ok(Self { session, run, news })
    }
}

/// The session whose latest run gave the answer `said`.
async fn find(cx: &Cx, starts: &[String], said: Option<&str>) -> Result<Option<SessionId>, Refusal> {
    let Some(said) = said else { return Ok(None) };
    for start in starts.iter().rev().take(LOOK_BACK) {
        for run in cx.pawl.runs_like(start).await? {
            let outcome = cx.pawl.result(&run.id).await?.outcome;
            let is_it = match &outcome.waiting {
                Some(waiting) => said.contains(&waiting.id),
                None => {
                    outcome.status.is_final()
                        && !outcome.text.trim().is_empty()
                        && said.trim_end().ends_with(answer(&outcome).trim())
                }
            };
            if is_it
                && cx.pawl.session(&run.session).await?.run == run.id
                && cx.pawl.queued(&run.session).await?.is_empty()
            {
                return Ok(Some(run.session));
            }
        }
    }
    Ok(None)
}

/// For a new session.
fn retold(earlier: &[Message]) -> String {
    let told = |message: &Message| match message.role.as_str() {
        "system" | "developer" => format!("[Instructions from the user's program:]\n{}\n\n", message.text()),
        "assistant" => format!("[You said earlier:]\n{}\n\n", message.text()),
        "user" => format!("[The user said earlier:]\n{}\n\n", message.text()),
        _ => format!("[A tool of the user's program gave:]\n{}\n\n", message.text()),
    };
    earlier.iter().map(told).chain((!earlier.is_empty()).then(|| "[The user says now:]\n".into())).collect()
}
