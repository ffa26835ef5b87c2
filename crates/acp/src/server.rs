//! Answers what is about no one session, opens sessions, and hands each its own requests.
//!
//! Invariant: nothing here waits for the editor, as no further message is read meanwhile.

use std::{collections::HashMap, path::Path};

use agent_client_protocol::{
    Client, Error, ErrorCode, Result,
    schema::ProtocolVersion,
    v1::{ConnectionTo, Responder, schema as acp},
};
use futures_util::future::join_all;
use pawl_agent::{
    Builder, SessionId,
    internal::{Conversation, Happenings, extension::McpTransport, journal::SessionFilter, text::one_line},
};

use crate::{
    editor::Editor,
    endings::{fault, invalid},
    session::{Command, Handle, Opening},
};

const PAGE: usize = 100;

pub struct Server {
    builder: Builder,
    agent: Option<String>,
    abilities: acp::ClientCapabilities,
    sessions: HashMap<acp::SessionId, Handle>,
}

impl Server {
    pub fn new(builder: Builder, agent: Option<String>) -> Self {
        Self { builder, agent, abilities: acp::ClientCapabilities::new(), sessions: HashMap::new() }
    }

    pub async fn handle(
        &mut self,
        request: acp::ClientRequest,
        responder: Responder,
        connection: ConnectionTo<Client>,
    ) -> Result<()> {
        use acp::ClientRequest::*;
        let (opened, opening) = match request {
            InitializeRequest(request) => {
                self.abilities = request.client_capabilities;
                return responder.cast().respond(introduction());
            }
            ListSessionsRequest(request) => {
                return responder.cast().respond_with_result(self.list(request).await);
            }
            AuthenticateRequest(_) => {
                let why = "pawl has no login; give it the provider's key in its settings or its environment";
                return responder.respond_with_error(invalid(why));
            }
            PromptRequest(request) => {
                return self
                    .pass(&request.session_id, responder, |to| Command::Prompt(request.prompt, to.cast()));
            }
            SetSessionModeRequest(request) => {
                return self
                    .pass(&request.session_id, responder, |to| Command::SetMode(request.mode_id, to.cast()));
            }
            CloseSessionRequest(request) => {
                return self.pass(&request.session_id, responder, |to| Command::Close(to.cast()));
            }
            NewSessionRequest(request) => {
                (self.open(None, &request.cwd, request.mcp_servers).await, Opening::New)
            }
            LoadSessionRequest(request) => {
                (self.open(Some(&request.session_id), &request.cwd, request.mcp_servers).await, Opening::Load)
            }
            ResumeSessionRequest(request) => (
                self.open(Some(&request.session_id), &request.cwd, request.mcp_servers).await,
                Opening::Resume,
            ),
            _ => return responder.respond_with_error(Error::method_not_found()),
        };
        let (conversation, happenings) = match opened {
            Ok(opened) => opened,
            Err(error) => return responder.respond_with_error(error),
        };
        let id = acp::SessionId::new(conversation.state().session.as_str());
        let editor = Editor::new(connection, id.clone(), &self.abilities);
        self.sessions.retain(|_, session| !session.has_ended());
        self.sessions.insert(id, Handle::start(conversation, happenings, editor, opening, responder));
        Ok(())
    }

    pub fn cancel(&self, id: &acp::SessionId) {
        self.sessions.get(id).into_iter().for_each(|session| session.send(Command::Cancel));
    }

    pub async fn leave(&mut self) {
        join_all(self.sessions.drain().map(|(_, session)| session.leave())).await;
    }

    fn pass(
        &self,
        id: &acp::SessionId,
        responder: Responder,
        command: impl FnOnce(Responder) -> Command,
    ) -> Result<()> {
        match self.sessions.get(id).filter(|session| !session.has_ended()) {
            Some(session) => session.send(command(responder)),
            None => responder
                .respond_with_error(unknown(id, "is not open; send `session/load` or `session/new`"))?,
        }
        Ok(())
    }

    async fn open(
        &mut self,
        id: Option<&acp::SessionId>,
        cwd: &Path,
        servers: Vec<acp::McpServer>,
    ) -> Result<(Conversation, Happenings)> {
        let mut builder = self.builder.clone().directory(absolute(cwd)?);
        for server in servers {
            let (name, transport) = transport(server)?;
            builder = builder.mcp_server(name, transport);
        }
        let (conversation, happenings) = builder.converse(None).await.map_err(fault)?;
        if let Some(id) = id {
            let missing = || unknown(id, "does not exist; `session/list` gives those that do");
            let stored: SessionId = id.0.parse().map_err(|_| missing())?;
            let filter = SessionFilter { id: Some(stored.clone()), ..SessionFilter::default() };
            // One that has had no prompt yet is open, but not stored.
            match self.sessions.remove(id) {
                Some(before) => before.leave().await,
                None if conversation.pawl().find_sessions(filter).await.map_err(fault)?.is_empty() => {
                    return Err(missing());
                }
                None => {}
            }
            conversation.open(Some(stored)).await.map_err(fault)?;
        }
        if let Some(agent) = &self.agent {
            conversation.set_agent(agent).await.map_err(fault)?;
        }
        Ok((conversation, happenings))
    }

    async fn list(&self, request: acp::ListSessionsRequest) -> Result<acp::ListSessionsResponse> {
        let skipped = request.cursor.map_or(Ok(0), |cursor| cursor.parse::<u32>());
        let skipped =
            skipped.map_err(|_| invalid("`cursor` is no `nextCursor` of pawl's; leave it out"))? as usize;
        let cwd = request.cwd.as_deref().map(absolute).transpose()?;
        let filter = SessionFilter {
            // A folder that is gone may still have sessions.
            workspace: cwd.map(|cwd| cwd.canonicalize().unwrap_or_else(|_| cwd.into())),
            conversations: true,
            limit: Some(skipped + PAGE + 1),
            ..SessionFilter::default()
        };
        let pawl = self.builder.clone().despite_broken_settings().build().await.map_err(fault)?;
        let found = pawl.find_sessions(filter).await.map_err(fault)?;
        let next = (found.len() > skipped + PAGE).then(|| (skipped + PAGE).to_string());
        let page = found.into_iter().skip(skipped).take(PAGE).map(|session| {
            acp::SessionInfo::new(session.id.to_string(), cwd.unwrap_or(&session.workspace))
                .title(session.title)
                .updated_at(session.updated.to_string())
        });
        Ok(acp::ListSessionsResponse::new(page.collect()).next_cursor(next))
    }
}

fn introduction() -> acp::InitializeResponse {
    let sessions = acp::SessionCapabilities::new()
        .list(acp::SessionListCapabilities::new())
        .resume(acp::SessionResumeCapabilities::new())
        .close(acp::SessionCloseCapabilities::new());
    let abilities = acp::AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(acp::McpCapabilities::new().http(true).sse(true))
        .session_capabilities(sessions);
    acp::InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(abilities)
        .agent_info(acp::Implementation::new("pawl", env!("CARGO_PKG_VERSION")))
}

fn transport(server: acp::McpServer) -> Result<(String, McpTransport)> {
    let remote = |url, sse, headers: Vec<acp::HttpHeader>| McpTransport::Remote {
        url,
        sse: Some(sse),
        headers: headers.into_iter().map(|header| (header.name, header.value)).collect(),
        oauth: Default::default(),
    };
    Ok(match server {
        acp::McpServer::Http(server) => (server.name, remote(server.url, false, server.headers)),
        acp::McpServer::Sse(server) => (server.name, remote(server.url, true, server.headers)),
        acp::McpServer::Stdio(acp::McpServerStdio { name, command, args, env, .. }) => {
            let env = env.into_iter().map(|variable| (variable.name, variable.value)).collect();
            let command = command.display().to_string();
            (name, McpTransport::Stdio { command, args, env, directory: None, sandbox: false })
        }
        _ => return Err(invalid("pawl reaches MCP servers by stdio, http and sse; leave the others out")),
    })
}

fn absolute(cwd: &Path) -> Result<&Path> {
    let relative = || invalid(format!("`cwd` is `{}`; give an absolute path", cwd.display()));
    cwd.is_absolute().then_some(cwd).ok_or_else(relative)
}

fn unknown(id: &acp::SessionId, why: &str) -> Error {
    Error::new(ErrorCode::RESOURCE_NOT_FOUND, format!("session `{}` {why}", one_line(&id.0, 140)))
}
