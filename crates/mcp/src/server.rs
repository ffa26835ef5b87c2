//! One server of the settings, connected on first use and again after a fault.

use std::{
    collections::{BTreeMap, VecDeque},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::Ordering},
    time::Duration,
};

use futures_util::{FutureExt, future::Shared};
use pawl_core::{
    BoxFuture,
    commands::Hosts,
    confinement::Confinement,
    event::Caller,
    extension::{McpServer, McpTransport},
    journal::Journal,
};
use reqwest::{ClientBuilder, Url};
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use crate::{
    McpError, call::Parked, catalog::Catalog, connection::Connection, error::Fault, files, names,
    oauth::Account, process::Process, trust::Trusted,
};

/// How old a connected server's list may get, as not every server tells of changes.
const FRESH: Duration = Duration::from_secs(300);

/// How long a search for tools waits for a server that has never been seen.
const PATIENCE: Duration = Duration::from_secs(15);

/// For how long searches leave a server alone that has failed. A call always tries again.
const REST: Duration = Duration::from_secs(60);

/// For how long the searches of all processes leave a server alone that has kept one waiting in vain.
const SILENT_REST: Duration = Duration::from_secs(600);

/// The gate looks one call's tool up several times in a row, and each try may take a whole timeout.
const SAME_CALL: Duration = Duration::from_millis(250);

/// What a server is started in, and where pawl keeps what it knows of it.
pub struct Surroundings {
    pub home: PathBuf,
    pub workspace: PathBuf,
    /// The variables that every program gets.
    pub inherited: BTreeMap<String, String>,
    /// For a program in the sandbox, like `hosts`.
    pub confinement: Confinement,
    pub hosts: Hosts,
    /// Asked before each start of a program. The error says why not.
    pub may_start: Box<Veto>,
    pub http: Box<dyn Fn() -> Result<ClientBuilder, String> + Send + Sync>,
    pub journal: Arc<dyn Journal>,
    pub caller: Caller,
}

type Veto = dyn Fn(&McpServer) -> Result<(), String> + Send + Sync;

pub struct Server {
    pub(crate) settings: McpServer,
    pub(crate) surroundings: Arc<Surroundings>,
    pub(crate) prefix: String,
    pub(crate) trusted: tokio::sync::Mutex<Trusted>,
    pub(crate) parked: Mutex<VecDeque<Parked>>,
    live: tokio::sync::Mutex<Option<Live>>,
    catalog: Mutex<Option<Arc<Catalog>>>,
    look: Mutex<Option<(Instant, Look)>>,
    failed_lookup: Mutex<Option<(Instant, McpError)>>,
}

/// Connecting for a search, which goes on when the search has given up.
type Look = Shared<BoxFuture<'static, Result<Arc<Catalog>, McpError>>>;

struct Live {
    connection: Arc<Connection>,
    catalog: Arc<Catalog>,
    listed: Instant,
    /// How many changes the server had told of by then.
    list_changes: u64,
}

impl Live {
    fn is_current(&self) -> bool {
        self.list_changes == self.connection.inbox.list_changes.load(Ordering::Relaxed)
            && self.listed.elapsed() < FRESH
    }
}

impl Server {
    pub fn new(settings: McpServer, surroundings: Arc<Surroundings>) -> Self {
        let prefix = names::prefix(&settings.name);
        let (trusted, parked, live, catalog, look, failed_lookup) = Default::default();
        Self { settings, surroundings, prefix, trusted, parked, live, catalog, look, failed_lookup }
    }

    pub fn name(&self) -> &str {
        &self.settings.name
    }

    /// Whether work in `workspace` under these settings can share this one's connection.
    pub fn serves(&self, settings: &McpServer, workspace: &Path) -> bool {
        self.settings == *settings
            && (self.surroundings.workspace == workspace
                || matches!(settings.transport, McpTransport::Remote { .. }))
    }

    /// The connection, and what the server offers now.
    pub(crate) async fn live(&self) -> Result<(Arc<Connection>, Arc<Catalog>), McpError> {
        let mut slot = self.live.lock().await;
        slot.take_if(|live| !live.connection.is_usable());
        let connection = match &*slot {
            Some(live) if live.is_current() => return Ok((live.connection.clone(), live.catalog.clone())),
            Some(live) => live.connection.clone(),
            None => Arc::new(Connection::open(self, self.known().map(|known| known.way)).await?),
        };
        let list_changes = connection.inbox.list_changes.load(Ordering::Relaxed);
        let catalog = Catalog::fetch(&connection, &self.prefix).await;
        let catalog = Arc::new(catalog.map_err(|fault| self.failed(&connection, &fault))?);
        if lock(&self.catalog).replace(catalog.clone()).as_ref() != Some(&catalog) {
            // Without the cache, the next process only has to ask the server.
            files::replace(&self.cache(), json!(catalog).to_string().as_bytes()).ok();
        }
        *slot = Some(Live {
            connection: connection.clone(),
            catalog: catalog.clone(),
            listed: Instant::now(),
            list_changes,
        });
        Ok((connection, catalog))
    }

    /// What the server offered when this or another process last asked.
    pub(crate) fn known(&self) -> Option<Arc<Catalog>> {
        let mut catalog = lock(&self.catalog);
        if catalog.is_none() {
            *catalog = files::read(&self.cache());
        }
        catalog.clone()
    }

    /// What the server offers now, for a call to a tool that is not known.
    pub(crate) async fn lookup(&self) -> Result<Arc<Catalog>, McpError> {
        if let Some((_, error)) = lock(&self.failed_lookup).clone().filter(|(at, _)| at.elapsed() < SAME_CALL)
        {
            return Err(error);
        }
        let catalog = self.live().await.map(|(_, catalog)| catalog);
        catalog.inspect_err(|error| *lock(&self.failed_lookup) = Some((Instant::now(), error.clone())))
    }

    /// What the server offers, for a search: it is started only if nothing is known of it.
    pub(crate) async fn browse(self: &Arc<Self>) -> Result<Arc<Catalog>, McpError> {
        let outdated = |live: &Live| live.connection.is_usable() && !live.is_current();
        let outdated = self.live.try_lock().is_ok_and(|slot| slot.as_ref().is_some_and(outdated));
        let known = match self.known() {
            Some(known) if !outdated => return Ok(known),
            known => known,
        };
        let (since, look) = {
            let mut look = lock(&self.look);
            look.take_if(|(since, look)| {
                look.clone().now_or_never().is_some_and(|seen| seen.is_ok() || since.elapsed() > REST)
            });
            if look.is_none() && self.was_silent() {
                let name = self.name();
                let why = format!(
                    "the MCP server `{name}` did not answer a short while ago; `pawl mcp list` tries again"
                );
                return Err(McpError::new(why));
            }
            look.get_or_insert_with(|| (Instant::now(), self.clone().look())).clone()
        };
        let slow =
            || McpError::new(format!("the MCP server `{}` is still starting; look again later", self.name()));
        let seen = timeout_at(since + PATIENCE, look).await.unwrap_or_else(|_| Err(slow()));
        if seen.is_err()
            && known.is_none()
            && since.elapsed() >= PATIENCE.min(self.settings.timeout)
            && !self.was_silent()
        {
            // Without the mark, the next process only has to wait.
            files::replace(&self.cache().with_extension("silent"), b"").ok();
        }
        seen.or_else(|error| known.ok_or(error))
    }

    /// A server that has answered since has a cache.
    fn was_silent(&self) -> bool {
        let marked = self.cache().with_extension("silent").metadata().and_then(|mark| mark.modified());
        self.known().is_none() && marked.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < SILENT_REST))
    }

    fn look(self: Arc<Self>) -> Look {
        let task = tokio::spawn(async move { Ok(self.live().await?.1) });
        task.map(|ended| ended.unwrap_or_else(|error| Err(McpError::new(error)))).boxed().shared()
    }

    /// Gives up a connection that can't be relied on, and says what went wrong.
    pub(crate) fn failed(&self, connection: &Connection, fault: &Fault) -> McpError {
        if !matches!(fault, Fault::Refused { .. } | Fault::Cancelled) {
            connection.retire();
        }
        self.explain(fault, connection.process.as_ref())
    }

    pub(crate) fn explain(&self, fault: &Fault, process: Option<&Process>) -> McpError {
        let (name, origin) = (self.name(), &self.settings.origin);
        let has_own_key = matches!(&self.settings.transport, McpTransport::Remote { headers, .. }
            if headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")));
        let what = match fault {
            Fault::Unauthorized if has_own_key => {
                format!("{fault}; check its `Authorization` header in {origin}")
            }
            Fault::Unauthorized => {
                format!("needs a login, or one with more rights; run `pawl mcp login {name}`")
            }
            Fault::Unreachable(_) => format!("{fault} ({origin})"),
            Fault::Silent(_) => format!("{fault} (its `timeout_s`), and is connected anew at the next call"),
            Fault::Closed => {
                let ending = process.and_then(Process::ending).unwrap_or_else(|| fault.to_string());
                format!("{ending}, and is connected anew at the next call")
            }
            Fault::Refused { .. } | Fault::NoToken(_) | Fault::Broken(_) | Fault::Cancelled => {
                fault.to_string()
            }
        };
        let mut message = format!("the MCP server `{name}` {what}");
        let quotes = matches!(fault, Fault::Refused { .. } | Fault::NoToken(_) | Fault::Broken(_));
        let headline = if quotes {
            format!("the MCP server `{name}` failed; `pawl mcp list` shows why")
        } else {
            message.clone()
        };
        let helps = matches!(fault, Fault::Silent(_) | Fault::Closed | Fault::Broken(_));
        if let Some(tail) = process.map(Process::tail).filter(|tail| helps && !tail.is_empty()) {
            message += &format!(". It last printed:\n{tail}");
        }
        self.mask(&mut message);
        McpError { message, headline, needs_login: matches!(fault, Fault::Unauthorized) && !has_own_key }
    }

    /// Takes the server's tokens out of `text`.
    pub(crate) fn mask(&self, text: &mut String) {
        if let Ok(Some(account)) = self.account() {
            account.secrets().mask_in_place(text);
        }
    }

    /// `None` for a program.
    pub(crate) fn account(&self) -> Result<Option<Account>, Fault> {
        let McpTransport::Remote { url, oauth, .. } = &self.settings.transport else { return Ok(None) };
        let file = self.file("tokens", &names::digest(&json!([self.name(), url, oauth.client_id])));
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| Fault::Unreachable("has a `url` that is no http(s) address; mend it".into()))?;
        Ok(Some(Account { url, settings: oauth.clone(), file, surroundings: self.surroundings.clone() }))
    }

    /// Stays the same when keys are changed or lines move, and differs between projects' servers of one name.
    pub(crate) fn identity(&self) -> String {
        let file = self.settings.origin.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':');
        let what = match &self.settings.transport {
            McpTransport::Stdio { command, args, .. } => json!([command, args]),
            McpTransport::Remote { url, .. } => json!(url),
        };
        json!(["mcp", self.name(), file, what]).to_string()
    }

    fn cache(&self) -> PathBuf {
        let given = match &self.settings.transport {
            McpTransport::Stdio { env, .. } => env,
            McpTransport::Remote { headers, .. } => headers,
        };
        self.file("tools", &names::digest(&json!([self.identity(), given])))
    }

    fn file(&self, kind: &str, key: &str) -> PathBuf {
        self.surroundings.home.join("mcp").join(kind).join(format!("{key}.json"))
    }
}

/// No section under these locks leaves its value half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
