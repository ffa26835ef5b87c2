//! What `pawl mcp serve` offers: each agent as a tool, and one agent's own tools.
//!
//! Invariant: every call is a run, so it passes the gate. The client can't answer an approval; only a person can.

use pawl_core::{
    BoxFuture, CancellationToken, event::Event, message::ToolSpec, text::one_line, tool::Progress,
};
use pawl_engine::Update;
use pawl_mcp::serve::{Offer, serve};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::{Error, ErrorKind, Pawl, Prepared, RunResult, SessionId, Task};

const RESUME: &str = "resume";
/// These are about a conversation with pawl's own model.
const WITHHELD: [&str; 5] = ["find_tools", "use_tool", "ask_user", "history_search", "history_read"];

struct Offered {
    pawl: Pawl,
    agent: String,
    specs: Vec<ToolSpec>,
    /// The tool that stands for each agent, and its name.
    agents: Vec<(String, String)>,
    /// Calls of tools share a session, so that one finds another's background job.
    shared: Mutex<Option<SessionId>>,
    /// A client may go on with its own sessions, but not look into the user's.
    device: String,
}

#[derive(Deserialize)]
struct Request {
    #[serde(default)]
    task: String,
    session: Option<SessionId>,
}

impl Pawl {
    /// Serves MCP on standard input and output until the client leaves. With `only`, no other agent is offered.
    #[doc(hidden)]
    pub async fn serve_mcp(self, only: Option<String>) -> Result<(), Error> {
        let agent = only.clone().unwrap_or_else(|| "default".into());
        // One of pawl's servers may be this very command, and asking it for its tools would never end.
        let mut settings = pawl_config::Settings::clone(&self.settings);
        settings.mcp.clear();
        let tools = self
            .toolbox(&settings, &agent, &self.workspace_of(settings.agent(&agent)?)?)
            .await?
            .unpacked()
            .await
            .0;
        let own = tools.entries().iter().filter(|entry| !WITHHELD.contains(&entry.tool.name()));
        let mut specs: Vec<_> = own.map(|entry| entry.tool.spec(&tools)).collect();

        let session = json!({ "type": "string", "description": "From an earlier result." });
        let mut agents = Vec::new();
        for (name, agent) in
            settings.agents.iter().filter(|(name, _)| only.as_ref().is_none_or(|only| only == *name))
        {
            let tool =
                format!("agent_{}", name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"));
            specs.push(ToolSpec {
                name: tool.clone(),
                description: format!("Give pawl's agent `{name}` a task, and get its answer. {}", agent.description).trim_end().into(),
                parameters: json!({ "type": "object", "properties": { "task": { "type": "string" }, "session": session }, "required": ["task"] }),
            });
            agents.push((tool, name.clone()));
        }
        specs.push(ToolSpec {
            name: RESUME.into(),
            description: "Go on with a call that waited, once the user has answered it.".into(),
            parameters: json!({ "type": "object", "properties": { "session": session }, "required": ["session"] }),
        });
        let device = self.caller.device.clone();
        let offered = Offered { pawl: self, agent, specs, agents, shared: Mutex::default(), device };
        serve(offered).await.map_err(|why| Error::new(ErrorKind::Server, why))
    }
}

impl Offer for Offered {
    fn tools(&self) -> &[ToolSpec] {
        &self.specs
    }

    fn call<'a>(
        &'a self,
        name: &'a str,
        arguments: Value,
        progress: Progress,
        cancel: CancellationToken,
    ) -> BoxFuture<'a, Result<String, String>> {
        Box::pin(async move {
            let agent = self.agents.iter().find(|(tool, _)| tool == name).map(|(_, agent)| agent);
            let run =
                async |prepared: Prepared| prepared.run(&cancel, |update| report(&progress, update)).await;
            let result = async {
                if agent.is_none() && name != RESUME {
                    let mut shared = self.shared.lock().await;
                    let task = shared
                        .take()
                        .into_iter()
                        .fold(Task::call(name, arguments).agent(&self.agent), Task::session);
                    let result = run(self.pawl.prepare(task).await?).await?;
                    // The next call would cancel one that waits.
                    *shared = result.session.clone().filter(|_| result.outcome.waiting.is_none());
                    return Ok(result);
                }
                let Request { task, session } = serde_json::from_value(arguments).map_err(Error::usage)?;
                if let Some(session) = &session {
                    self.check_is_own(session).await?;
                }
                run(match (agent, session) {
                    (Some(agent), session) => {
                        self.pawl
                            .prepare(session.into_iter().fold(Task::new(task).agent(agent), Task::session))
                            .await?
                    }
                    (None, Some(session)) => self.pawl.resume(&session).await?,
                    (None, None) => return Err(Error::usage("give the `session` that waits")),
                })
                .await
            };
            worded(result.await.map_err(|error: Error| error.to_string())?, agent.is_some())
        })
    }
}

impl Offered {
    async fn check_is_own(&self, session: &SessionId) -> Result<(), Error> {
        /// The first input follows the start, the prompt and a few notes.
        const NEAR_THE_START: usize = 32;
        let first = self.pawl.journal().await?.read(session, 0, NEAR_THE_START).await?;
        let caller = first.iter().find_map(|record| match &record.event {
            Event::InputReceived(input) => Some(&input.caller),
            Event::CallRequested { caller, .. } => Some(caller),
            _ => None,
        });
        match caller.is_some_and(|caller| caller.device == self.device) {
            true => Ok(()),
            false => Err(Error::usage(format!(
                "no MCP client started a session {session}; leave `session` out to start one"
            ))),
        }
    }
}

fn report(progress: &Progress, update: Update<'_>) {
    match update {
        Update::Recorded(record) if let Event::ToolStarted(started) = &record.event => {
            progress.report(&started.name)
        }
        Update::Progress { text, .. } => progress.report(&one_line(text, 200)),
        Update::Recorded(_) | Update::Child(_) | Update::Streaming { .. } => {}
    }
}

fn worded(RunResult { session, outcome, .. }: RunResult, is_agent: bool) -> Result<String, String> {
    let session = session.map(|id| id.to_string()).unwrap_or_default();
    match (outcome.waiting, outcome.error) {
        (Some(waiting), _) => Err(format!(
            "waiting for the user: {}\nAsk them to run `pawl approve {id}` or `pawl deny {id}`, and then call `{RESUME}` with the session {session}",
            waiting.prompt,
            id = waiting.id
        )),
        (None, Some(error)) if error.kind == ErrorKind::Tool => Err(outcome.text),
        (None, Some(error)) => Err(format!("{}\n{}", error.message, outcome.text).trim_end().into()),
        (None, None) if is_agent => Ok(format!("{}\n\n[session {session}]", outcome.text)),
        (None, None) => Ok(outcome.text),
    }
}
