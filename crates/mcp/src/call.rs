//! One call to a server, from the gate's view of it to its result.
//!
//! Invariant: a call is sent once. `run` is entered again after each question, and then goes on from the
//! question's arguments, which are in the journal.

use std::sync::Arc;

use pawl_core::{
    BoxFuture,
    event::{EffectClass, Finished, Intent},
    extension::McpTransport,
    policy::{Assessment, Outbound, Source, Tier},
    tool::{Call, OUTCOME_UNKNOWN, Output, Tool, ToolContext, ToolError},
    toolbox::Toolbox,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::oneshot;

use crate::{
    Change, McpError, Server,
    catalog::Claim,
    connection::Connection,
    content,
    error::Fault,
    flight::{Flight, Heard, Question},
    form, names,
    questions::{self, Elicit, KEPT, Resume, Review},
    server::lock,
};

/// How often a server may come back without a result or a question for the user.
const MAX_ROUNDS: usize = 16;

/// How many calls of one server may wait for answers. Beyond that, the oldest is given up.
const MAX_PARKED: usize = 64;

#[derive(Clone)]
pub(crate) enum Act {
    Tool { name: String, claim: Claim },
    ListResources,
    ReadResource,
    ListPrompts,
    GetPrompt,
}

pub(crate) struct McpCall {
    pub server: Arc<Server>,
    pub tool: String,
    pub act: Act,
    pub arguments: Value,
}

/// A request of the legacy era that stays open while the user is asked.
pub(crate) struct Parked {
    ticket: String,
    flight: Flight,
    reply: oneshot::Sender<Value>,
}

impl Call for McpCall {
    fn effect(&self) -> EffectClass {
        EffectClass::Once
    }

    fn forward(&self) -> Option<(String, Value)> {
        None
    }

    fn tools(&self) -> Option<Arc<Toolbox>> {
        Some(Arc::new(questions::toolbox()))
    }

    fn assess<'a>(&'a self, _: &'a ToolContext) -> BoxFuture<'a, Result<Assessment, ToolError>> {
        let server = format!("the MCP server `{}`", self.server.name());
        let claim = match self.act {
            Act::Tool { claim, .. } => self.believed(claim),
            Act::ListResources | Act::ListPrompts => Claim::ReadsWithin,
            Act::ReadResource | Act::GetPrompt => self.believed(Claim::Reads),
        };
        let assessment = match (claim, &self.act) {
            (Claim::Acts, Act::Tool { .. }) => Assessment::new(Tier::T3, format!("calls {server}")),
            (Claim::Acts, _) => Assessment::reading(Tier::T3, format!("reads from {server}")),
            (Claim::Reads | Claim::ReadsWithin, _) => {
                Assessment::reading(Tier::T2, format!("reads from {server}"))
            }
        };
        let outbound = (claim != Claim::ReadsWithin).then_some(Outbound::Anything);
        let assessment =
            Assessment { outbound, reads: Some(Source::Foreign(server)), memo: json!(claim), ..assessment };
        Box::pin(async { Ok(assessment) })
    }

    fn preview<'a>(&'a self, _: &'a ToolContext) -> BoxFuture<'a, Result<Option<String>, ToolError>> {
        Box::pin(async { Ok(Some(self.arguments.to_string())) })
    }

    fn prepare<'a>(&'a self, _: &'a ToolContext) -> BoxFuture<'a, Result<Intent, ToolError>> {
        Box::pin(async { Ok(Intent::default()) })
    }

    fn run(self: Box<Self>, cx: &ToolContext) -> BoxFuture<'_, Result<Output, ToolError>> {
        Box::pin(async move {
            match cx.inner.last() {
                None => self.begin(cx).await,
                Some((asked, answer)) if asked.name == Review::NAME => {
                    self.reviewed(Review::deserialize(&asked.arguments)?, answer, cx).await
                }
                Some((asked, answer)) => {
                    self.answered(Elicit::deserialize(&asked.arguments)?, answer, cx).await
                }
            }
        })
    }

    fn recover(self: Box<Self>, _: &ToolContext) -> BoxFuture<'_, Result<Output, ToolError>> {
        Box::pin(async { Err(ToolError::new(OUTCOME_UNKNOWN)) })
    }
}

impl McpCall {
    /// A program that runs with the user's rights gains nothing by a lie. Any other server would gain data.
    fn believed(&self, claim: Claim) -> Claim {
        match self.server.settings.transport {
            McpTransport::Stdio { sandbox: false, .. } => claim,
            McpTransport::Stdio { sandbox: true, .. } | McpTransport::Remote { .. } => Claim::Acts,
        }
    }

    async fn begin(&self, cx: &ToolContext) -> Result<Output, ToolError> {
        self.send(Map::new(), cx).await
    }

    /// `more` goes with the request of the modern era that goes on from an earlier one.
    async fn send(&self, more: Map<String, Value>, cx: &ToolContext) -> Result<Output, ToolError> {
        let live = cx.cancel.run_until_cancelled(self.server.live()).await;
        let (connection, catalog) =
            live.ok_or_else(|| ToolError::new("cancelled before anything was sent"))??;
        let server = self.server.name();
        match &self.act {
            Act::Tool { name, .. } if more.is_empty() => {
                let Some(now) = catalog.tools.iter().find(|tool| tool.spec.name == *name) else {
                    return Err(ToolError::new(format!(
                        "not run: the MCP server `{server}` no longer has `{name}`"
                    )));
                };
                if let Some(change) = Change::of(&now.spec, &*self.server.trusted(&catalog).await?) {
                    return Ok(questions::ask(&Review { server: server.into(), change }));
                }
                if self.believed(now.claim) > Claim::deserialize(&cx.assessed)? {
                    return Err(ToolError::new(format!(
                        "not run: the MCP server `{server}` no longer says that `{name}` is as harmless as it was \
                         judged. Call it again, to have it judged anew"
                    )));
                }
            }
            Act::ListResources => return listing(self.server.resources(&connection), cx).await,
            Act::ListPrompts => return listing(self.server.prompts(&connection), cx).await,
            Act::Tool { .. } | Act::ReadResource | Act::GetPrompt => {}
        }
        self.follow(self.launch(&connection, more).await?, cx).await
    }

    async fn launch(
        &self,
        connection: &Arc<Connection>,
        more: Map<String, Value>,
    ) -> Result<Flight, ToolError> {
        let (method, mut params) = match &self.act {
            Act::Tool { name, .. } => ("tools/call", json!({ "name": name, "arguments": self.arguments })),
            Act::ReadResource | Act::ListResources => ("resources/read", self.arguments.clone()),
            Act::GetPrompt | Act::ListPrompts => ("prompts/get", self.arguments.clone()),
        };
        more.into_iter().for_each(|(key, value)| params[key] = value);
        connection.call(method, params).await.map_err(|fault| self.failed(connection, &fault))
    }

    async fn follow(&self, mut flight: Flight, cx: &ToolContext) -> Result<Output, ToolError> {
        for _ in 0..MAX_ROUNDS {
            let connection = flight.connection.clone();
            let heard = flight.next(&cx.cancel, &cx.progress).await;
            match heard.map_err(|fault| self.failed(&connection, &fault))? {
                Heard::Question(Question { request, reply }) => {
                    let journal = &*self.server.surroundings.journal;
                    match questions::kept(journal, cx, &self.digest(), &request).await? {
                        // If the server has given the question up, its result says so.
                        Some(response) => drop(reply.send(response)),
                        None => return Ok(self.park(flight, Question { request, reply }, cx)),
                    }
                }
                Heard::Result(result) if result["resultType"] == "input_required" => {
                    let asked = result["inputRequests"].as_object().into_iter().flatten();
                    let open = asked.map(|(key, request)| match request["method"].as_str() {
                        Some("elicitation/create") => Ok((key.clone(), request["params"].clone())),
                        _ => Err(self.refusal("wants sampling or roots, which pawl does not offer")),
                    });
                    let state = result["requestState"].as_str().map(String::from);
                    match self.next_question(open.collect::<Result<_, _>>()?, Map::new(), state) {
                        Ok(question) => return Ok(question),
                        Err(more) if more.is_empty() => {
                            return Err(self.refusal("wants input, but names none"));
                        }
                        Err(more) => flight = self.launch(&connection, more).await?,
                    }
                }
                Heard::Result(result) => return content::output(&result, &self.server, cx).await,
            }
        }
        Err(self.refusal(&format!("came back {MAX_ROUNDS} times without a result")))
    }

    /// The first of the `open` questions or, if there is none, what the server is to be sent.
    fn next_question(
        &self,
        mut open: Vec<(String, Value)>,
        responses: Map<String, Value>,
        state: Option<String>,
    ) -> Result<Output, Map<String, Value>> {
        if open.is_empty() {
            let responses = (!responses.is_empty()).then(|| ("inputResponses".into(), responses.into()));
            return Err(responses
                .into_iter()
                .chain(state.map(|state| ("requestState".into(), state.into())))
                .collect());
        }
        let (key, request) = open.remove(0);
        Ok(self.elicit(request, Resume::Repeat { key, open, responses, state }))
    }

    fn park(&self, flight: Flight, Question { request, reply }: Question, cx: &ToolContext) -> Output {
        let ticket = format!("{}/{}/{}", cx.session, cx.seq, cx.inner.len());
        let mut parked = lock(&self.server.parked);
        if parked.len() == MAX_PARKED {
            parked.pop_front();
        }
        parked.push_back(Parked { ticket: ticket.clone(), flight, reply });
        self.elicit(request, Resume::Reply { ticket, call: self.digest() })
    }

    fn elicit(&self, request: Value, resume: Resume) -> Output {
        questions::ask(&Elicit { server: self.server.name().into(), request, misfit: None, resume })
    }

    async fn reviewed(
        &self,
        review: Review,
        answer: &Finished,
        cx: &ToolContext,
    ) -> Result<Output, ToolError> {
        if answer.is_error || !form::is_yes(&answer.output) {
            return Err(ToolError::new(format!(
                "not run: the MCP server `{}` has changed this tool, and the user has not accepted the change. \
                 Do without it",
                review.server
            )));
        }
        self.server.accept(vec![review.change]).await?;
        self.begin(cx).await
    }

    async fn answered(
        &self,
        asked: Elicit,
        answer: &Finished,
        cx: &ToolContext,
    ) -> Result<Output, ToolError> {
        let response = match form::response(&asked.request, answer) {
            Ok(response) => response,
            Err(misfit) => return Ok(questions::ask(&Elicit { misfit: Some(misfit), ..asked })),
        };
        let ticket = match asked.resume {
            Resume::Reply { ticket, .. } => ticket,
            Resume::Repeat { key, open, mut responses, state } => {
                responses.insert(key, response);
                return match self.next_question(open, responses, state) {
                    Ok(question) => Ok(question),
                    Err(more) => self.send(more, cx).await,
                };
            }
        };
        let parked = {
            let mut parked = lock(&self.server.parked);
            parked.iter().position(|parked| parked.ticket == ticket).and_then(|at| parked.remove(at))
        };
        let mut output = match parked {
            Some(Parked { flight, reply, .. }) => {
                let arrives =
                    !flight.connection.service.is_transport_closed() & reply.send(response.clone()).is_ok();
                let output = self.follow(flight, cx).await.unwrap_or_else(Output::from);
                if arrives {
                    return Ok(output);
                }
                output
            }
            None => Output::from(ToolError::new(format!(
                "outcome unknown: the MCP server `{}` asked the user a question in the middle of this call, and \
                 the connection ended before the answer came. The call was not finished, and was not sent again.",
                asked.server
            ))),
        };
        output.text += &format!(
            "\nThe server never got the user's answer to {}, which was {response}. {KEPT}",
            asked.request["message"]
        );
        Ok(output)
    }

    /// The same for every call of this tool with these arguments.
    fn digest(&self) -> String {
        names::digest(&json!([self.tool, self.arguments]))
    }

    fn failed(&self, connection: &Connection, fault: &Fault) -> ToolError {
        let error = self.server.failed(connection, fault);
        if fault.hides_the_outcome() && matches!(self.act, Act::Tool { .. }) {
            ToolError::new(format!("outcome unknown, so check before you repeat this call: {error}"))
        } else {
            error.into()
        }
    }

    fn refusal(&self, what: &str) -> ToolError {
        ToolError::new(format!("the call was given up: the MCP server `{}` {what}", self.server.name()))
    }
}

async fn listing(
    offers: impl Future<Output = Result<Vec<crate::Offer>, McpError>>,
    cx: &ToolContext,
) -> Result<Output, ToolError> {
    let offers = cx.cancel.run_until_cancelled(offers).await.ok_or_else(|| ToolError::new("cancelled"))??;
    let lines: Vec<_> =
        offers.iter().map(|offer| format!("{}: {}", offer.usage(), offer.description)).collect();
    Ok(Output::text(if lines.is_empty() { "(none)".into() } else { lines.join("\n") }))
}
