//! One live connection, and the search for the way to make it.

use std::{
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use pawl_core::extension::McpTransport;
use pawl_sandbox::{Confined, confined};
use rmcp::{
    RoleClient,
    model::{ProtocolVersion, SubscriptionFilter},
    service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle},
    transport::{
        StreamableHttpClientTransport, Transport, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{
    McpError, Server,
    error::Fault,
    flight::{Client, Inbox},
    http::Remote,
    process::{Pipes, Process, unstartable},
    sse::EventStream,
};

/// How long the SDK lets `server/discover` go unanswered before it tries `initialize`.
const DISCOVERY: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Way {
    /// `server/discover`, and `initialize` if that is refused.
    Discover,
    Initialize,
    /// `initialize`, over HTTP+SSE.
    Sse,
}

pub(crate) struct Connection {
    pub service: RunningService<RoleClient, Client>,
    pub inbox: Arc<Inbox>,
    pub process: Option<Process>,
    pub timeout: Duration,
    /// What to try first next time.
    pub way: Way,
    pub revision: String,
    pub capabilities: Value,
    retired: AtomicBool,
}

impl Connection {
    pub async fn open(server: &Server, remembered: Option<Way>) -> Result<Self, McpError> {
        let patience = server.settings.timeout;
        let mut ways = match server.settings.transport {
            McpTransport::Stdio { .. } | McpTransport::Remote { sse: Some(false), .. } => {
                vec![Way::Discover, Way::Initialize]
            }
            McpTransport::Remote { sse: Some(true), .. } => vec![Way::Sse],
            McpTransport::Remote { sse: None, .. } => vec![Way::Discover, Way::Initialize, Way::Sse],
        };
        ways.sort_by_key(|way| Some(*way) != remembered);
        let mut error = server.explain(&Fault::Closed, None);
        for (tried, way) in ways.into_iter().enumerate() {
            let (mut process, inbox) = (None, Arc::<Inbox>::default());
            let fault = match timeout(patience, attempt(server, way, &inbox, &mut process)).await {
                Ok(Ok(service)) => return Ok(Self::new(service, inbox, process, patience, way)),
                Ok(Err(fault)) => fault,
                Err(_) => Fault::Silent(patience),
            };
            // That a server lacks the oldest transport says less than its earlier answer.
            if tried == 0 || way != Way::Sse || matches!(fault, Fault::Unauthorized) {
                error = server.explain(&fault, process.as_ref());
            }
            match fault {
                Fault::Silent(_) if way == Way::Discover && patience <= DISCOVERY => {}
                Fault::Closed | Fault::Refused { .. } | Fault::Broken(_) => {}
                Fault::Silent(_)
                | Fault::Unreachable(_)
                | Fault::Unauthorized
                | Fault::NoToken(_)
                | Fault::Cancelled => break,
            }
        }
        Err(error)
    }

    fn new(
        service: RunningService<RoleClient, Client>,
        inbox: Arc<Inbox>,
        process: Option<Process>,
        timeout: Duration,
        way: Way,
    ) -> Self {
        let info = service.peer_info();
        let modern = info.as_ref().is_some_and(|info| !info.protocol_version.has_initialize());
        let capabilities = json!(info.as_ref().map(|info| &info.capabilities));
        if modern && capabilities["tools"]["listChanged"] == true {
            let (peer, inbox, mut filter) =
                (service.peer().clone(), inbox.clone(), SubscriptionFilter::default());
            filter.tools_list_changed = Some(true);
            tokio::spawn(async move {
                // Without notices, the list is still fetched again when it is old.
                let Ok(mut notices) = peer.listen(filter).await else { return };
                while let Ok(Some(_)) = notices.next().await {
                    inbox.list_changes.fetch_add(1, Ordering::Relaxed);
                }
            });
        }
        let way = if way == Way::Discover && !modern { Way::Initialize } else { way };
        let revision = info.map(|info| info.protocol_version.to_string()).unwrap_or_default();
        Self { service, inbox, process, timeout, way, revision, capabilities, retired: false.into() }
    }

    /// Requests in flight go on, but the next one gets a new connection.
    pub fn retire(&self) {
        self.retired.store(true, Ordering::Relaxed);
    }

    pub fn is_usable(&self) -> bool {
        !self.retired.load(Ordering::Relaxed) && !self.service.is_transport_closed()
    }
}

async fn attempt(
    server: &Server,
    way: Way,
    inbox: &Arc<Inbox>,
    process: &mut Option<Process>,
) -> Result<RunningService<RoleClient, Client>, Fault> {
    let (McpTransport::Remote { headers, .. }, Some(account)) =
        (&server.settings.transport, server.account()?)
    else {
        let (started, pipes) = start(server)?;
        *process = Some(started);
        return greet(pipes, way, inbox).await;
    };
    let remote = Remote::new(account, headers)?;
    if way == Way::Sse {
        return greet(EventStream::open(remote).await?, way, inbox).await;
    }
    let config = StreamableHttpClientTransportConfig::with_uri(remote.url.as_str());
    greet(StreamableHttpClientTransport::with_client(remote, config), way, inbox).await
}

fn start(server: &Server) -> Result<(Process, Pipes), Fault> {
    let McpTransport::Stdio { command, args, env, directory, sandbox } = &server.settings.transport else {
        return Err(Fault::Unreachable("is no program".into()));
    };
    let place = &server.surroundings;
    (place.may_start)(&server.settings)
        .map_err(|why| Fault::Unreachable(format!("was not started: {why}")))?;
    let directory =
        directory.as_ref().map_or_else(|| place.workspace.clone(), |own| place.workspace.join(own));
    let variables = place.inherited.clone().into_iter().chain(env.clone());
    let program = if *sandbox {
        let program = Confined {
            program: command.clone(),
            args: args.clone(),
            directory: directory.clone(),
            confinement: place.confinement.clone(),
            variables: variables.collect(),
            hosts: place.hosts.clone(),
        };
        confined(program).map_err(|error| Fault::Unreachable(format!("can't be confined: {error}")))?
    } else {
        let mut program = Command::new(command);
        program.args(args).env_clear().envs(variables).current_dir(&directory);
        program
    };
    Process::start(program, &place.inherited).map_err(|error| unstartable(command, &directory, error))
}

async fn greet(
    transport: impl Transport<RoleClient> + 'static,
    way: Way,
    inbox: &Arc<Inbox>,
) -> Result<RunningService<RoleClient, Client>, Fault> {
    let lifecycle = match way {
        Way::Discover => ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: None,
        },
        Way::Initialize | Way::Sse => ClientLifecycleMode::Initialize,
    };
    Ok(Box::pin(serve_client_with_lifecycle(Client(inbox.clone()), transport, lifecycle)).await?)
}
