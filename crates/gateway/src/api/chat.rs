//! Starting runs, and asking after them.

use axum::{http::StatusCode, response::Response};
use base64::{Engine, prelude::BASE64_STANDARD};
use pawl_agent::{
    RunResult, SessionId,
    internal::{Attached, Submission, inbox::Manner, policy::Tier, text::one_line},
};
use schemars::{JsonSchema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ById, ByName};
use crate::{
    caller::Cx,
    refusal::Refusal,
    route::{Json, Plain, Reply, content, json_response},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Chat {
    message: String,
    /// It is created or continued. Without one, a new one is.
    session: Option<SessionId>,
    /// By default the session's, else `default`.
    agent: Option<String>,
    /// If false, the answer is 202 once the message is on disk.
    wait: Option<bool>,
    /// Whether a run that is under way takes the message at its next step.
    #[serde(default)]
    steer: bool,
    /// Whether nothing may change until a plan is accepted.
    #[serde(default)]
    plan: bool,
    /// The highest tier that runs without asking, if that is stricter than the settings.
    approve: Option<Tier>,
    /// For an admin, in place of the agent's.
    model: Option<String>,
    /// The JSON Schema that the answer must fit.
    schema: Option<Value>,
    #[serde(default)]
    attachments: Vec<File>,
}

/// Text, an image or a PDF.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct File {
    name: String,
    /// In base64.
    data: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkflowRun {
    #[serde(default)]
    input: String,
    session: Option<SessionId>,
    agent: Option<String>,
    wait: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct Accepted {
    pub session: SessionId,
    pub run: String,
}

pub enum Started {
    Settled(Box<RunResult>),
    Accepted(Accepted),
}

impl Reply for Accepted {
    fn respond(self) -> Response {
        json_response(StatusCode::ACCEPTED, &self)
    }

    fn describe(schemas: &mut SchemaGenerator) -> Value {
        json!({ "202": { "description": "The input is on disk.", "content": content::<Self>(schemas) } })
    }
}

impl Reply for Started {
    fn respond(self) -> Response {
        match self {
            Self::Settled(result) => Json(result).respond(),
            Self::Accepted(accepted) => accepted.respond(),
        }
    }

    fn describe(schemas: &mut SchemaGenerator) -> Value {
        let mut responses = Accepted::describe(schemas);
        responses["200"] = json!({ "description": "The run has ended, or waits.", "content": content::<RunResult>(schemas) });
        responses
    }
}

pub fn attached(name: &str, data: &str) -> Result<Attached, Refusal> {
    let name = one_line(name, 200);
    let bytes = BASE64_STANDARD.decode(data.replace(['\r', '\n'], ""));
    Ok(Attached::Content {
        bytes: bytes.map_err(|error| Refusal::invalid(format!("{name:?} is not in base64: {error}")))?,
        name,
    })
}

pub async fn send(cx: Cx, _: Plain, Json(chat): Json<Chat>) -> Result<Started, Refusal> {
    let Chat { message, session, agent, wait, steer, plan, approve, model, schema, attachments } = chat;
    if model.is_some() && !cx.is_admin() {
        return Err(Refusal::forbidden("only an admin may choose the model; name an agent instead"));
    }
    let (is_named, mut submission) = (session.is_some(), Submission::new(session, message)?);
    submission.attachments =
        attachments.into_iter().map(|file| attached(&file.name, &file.data)).collect::<Result<_, _>>()?;
    (submission.steers, submission.manner, submission.orders.schema) =
        (steer, Manner { agent, model, plan, approve }, schema);
    start(&cx, submission, is_named, wait).await
}

pub async fn run_workflow(
    cx: Cx,
    ByName { name }: ByName,
    Json(run): Json<WorkflowRun>,
) -> Result<Started, Refusal> {
    let (is_named, mut submission) = (run.session.is_some(), Submission::new(run.session, run.input)?);
    (submission.orders.workflow, submission.manner.agent) = (Some(name), run.agent);
    start(&cx, submission, is_named, run.wait).await
}

async fn start(
    cx: &Cx,
    submission: Submission,
    is_named: bool,
    wait: Option<bool>,
) -> Result<Started, Refusal> {
    let (session, run) = Box::pin(cx.submit(submission, is_named)).await?;
    Ok(match wait {
        Some(false) => Started::Accepted(Accepted { session, run }),
        Some(true) | None => {
            Started::Settled(Box::new(cx.await_for_caller(cx.daemon().settled(&session, &run)).await?))
        }
    })
}

pub async fn result(cx: Cx, ById { id }: ById, (): ()) -> Result<Json<RunResult>, Refusal> {
    Ok(Json(cx.pawl.result(&cx.run(&id).await?.id).await?))
}

pub async fn cancel(cx: Cx, ById { id }: ById, (): ()) -> Result<Json<RunResult>, Refusal> {
    Ok(Json(cx.daemon().cancel(&cx.pawl, &cx.run(&id).await?).await?))
}

pub async fn resume(cx: Cx, ById { id }: ById, (): ()) -> Result<Json<RunResult>, Refusal> {
    Ok(Json(cx.daemon().resume(&cx.pawl, &cx.run(&id).await?).await?))
}
