//! Reaches a session's supervisor, starting one where none listens.
//!
//! Invariant: a socket is replaced only under the folder's lock and only after it has refused a
//! connection, so a session has one listening supervisor at most.

use std::{
    collections::HashMap,
    ffi::OsString,
    fs::{self, File, TryLockError},
    io::{self, ErrorKind},
    os::unix::net::UnixStream,
    path::PathBuf,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
    time::Duration,
};

use futures_util::future::join_all;
use pawl_core::{
    CancellationToken,
    commands::{CommandError, Commands, Control, Job, JobState, Jobs, Protection, Report, Supervised},
    id::SessionId,
};
use pawl_paths::if_found;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    time::{sleep, timeout},
};

use crate::{
    confine::{Means, remove_temp},
    folder::Folder,
    launch::launch,
    protocol::{Choice, Order, OsText, Reply, Request, Status, line},
};

/// How long a supervisor or a lock may take, beyond the time that a request asks to wait.
const PATIENCE: Duration = Duration::from_secs(15);

/// How often a request is sent before its supervisor counts as unable to run.
const ATTEMPTS: usize = 5;

/// The supervisors of one home. Its methods need a tokio runtime with I/O and timers.
pub struct Supervisors {
    folder: PathBuf,
    environment: Vec<(OsString, OsString)>,
    /// Whether namespaces may be used, and the newest version of Landlock that may.
    ceiling: (bool, u32),
    means: OnceLock<Result<Means, String>>,
    /// The connection of each session's last job, which keeps its supervisor for the next one.
    held: Mutex<HashMap<SessionId, UnixStream>>,
}

impl Supervisors {
    /// Keeps the records of jobs under `folder`. Unconfined commands get `environment` without its
    /// `PAWL_` variables, so the caller leaves pawl's own keys out of it. Confined ones get a part.
    pub fn new(folder: PathBuf, mut environment: Vec<(OsString, OsString)>) -> Self {
        environment.retain(|(name, _)| !name.as_encoded_bytes().starts_with(b"PAWL_"));
        Self {
            folder,
            environment,
            ceiling: (true, u32::MAX),
            means: OnceLock::new(),
            held: Mutex::default(),
        }
    }

    /// Acts as on a kernel that offers no more than this, for tests.
    #[doc(hidden)]
    pub fn with_kernel(self, namespaces: bool, landlock: u32) -> Self {
        Self { ceiling: (namespaces, landlock), means: OnceLock::new(), ..self }
    }

    fn means(&self) -> Result<Means, String> {
        self.means.get_or_init(|| Means::probe(self.ceiling.0, self.ceiling.1)).clone()
    }

    fn folder_of(&self, session: &SessionId) -> Folder {
        Folder::new(self.folder.join(session.file_name()))
    }

    fn held(&self) -> MutexGuard<'_, HashMap<SessionId, UnixStream>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends a request that names no new job.
    async fn tell(&self, session: &SessionId, request: Request) -> Result<Vec<Report>, CommandError> {
        self.ask(session, request, &CancellationToken::new()).await
    }

    async fn ask(
        &self,
        session: &SessionId,
        request: Request,
        cancel: &CancellationToken,
    ) -> Result<Vec<Report>, CommandError> {
        let runs = matches!(request, Request::Run(_));
        let (reports, stream) = self.ask_at(&self.folder_of(session), request, cancel).await?;
        if let Some(stream) = stream.filter(|_| runs) {
            self.held().insert(session.clone(), stream);
        }
        reports
    }

    /// A session without a folder has no jobs, and gives no reports and no connection.
    async fn ask_at(
        &self,
        folder: &Folder,
        mut request: Request,
        cancel: &CancellationToken,
    ) -> Result<(Result<Vec<Report>, CommandError>, Option<UnixStream>), CommandError> {
        let mut outcome = Err(ErrorKind::UnexpectedEof.into());
        for _ in 0..ATTEMPTS {
            let stream = match self.connect(folder).await {
                Ok(Some(stream)) => stream,
                Ok(None) => return Ok((Ok(Vec::new()), None)),
                Err(error) => return Err(CommandError(folder.explain(&error))),
            };
            if let Request::Run(order) = &mut request {
                order.cancelled = cancel.is_cancelled();
            }
            outcome = exchange(stream, &request, cancel).await;
            // Anything but silence means that the supervisor was just leaving, or was killed.
            if !outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::TimedOut) {
                break;
            }
        }
        let (reply, stream) = outcome.map_err(|error| {
            CommandError(format!(
                "a session's supervisor does not answer ({error}), so a command may or may not \
                 have run. End the process `pawl-supervisor {}` and try again",
                folder.path().display()
            ))
        })?;
        let reports = reply.map(|jobs| jobs.into_iter().map(|status| report(folder, status)).collect());
        Ok((reports.map_err(CommandError), Some(stream)))
    }

    /// Where a supervisor has died, starting another ends the jobs that it left.
    async fn halt_at(&self, folder: Folder) -> Result<usize, CommandError> {
        let explain = |error| CommandError(folder.explain(&error));
        if folder.socket().dial().map_err(explain)?.is_none()
            && folder.unfinished().map_err(explain)?.is_empty()
        {
            return Ok(0);
        }
        Ok(self.ask_at(&folder, Request::Halt, &CancellationToken::new()).await?.0?.len())
    }

    async fn connect(&self, folder: &Folder) -> io::Result<Option<UnixStream>> {
        if let Some(stream) = folder.socket().dial()? {
            return Ok(Some(stream));
        }
        let Some(_lock) = if_found(Lock::take(folder).await)? else { return Ok(None) };
        if let Some(stream) = folder.socket().dial()? {
            return Ok(Some(stream));
        }
        let Some(listener) = if_found(folder.socket().listen())? else { return Ok(None) };
        // Connecting first gives the supervisor a client from its first moment, so it does not leave.
        let stream = folder.socket().dial()?.ok_or(ErrorKind::ConnectionRefused)?;
        launch(folder, listener, &self.environment)?;
        Ok(Some(stream))
    }

    /// Sends a request after which this process has no more use for the supervisor.
    async fn part(&self, session: &SessionId, request: Request) -> Result<(), CommandError> {
        let _held = self.held().remove(session);
        self.tell(session, request).await.map(drop)
    }
}

impl Commands for Supervisors {
    fn protection(&self) -> Protection {
        self.means().map_or_else(Protection::None, Means::protection)
    }

    fn halt(&self) -> Supervised<'_, usize> {
        Box::pin(async move {
            let entries = if_found(fs::read_dir(&self.folder));
            let entries =
                entries.map_err(|error| CommandError(Folder::new(self.folder.clone()).explain(&error)))?;
            let paths = entries.into_iter().flatten().flatten().map(|entry| entry.path());
            let folders = paths.filter(|path| path.extension().is_none() && path.is_dir()).map(Folder::new);
            join_all(folders.map(|folder| self.halt_at(folder))).await.into_iter().sum()
        })
    }

    fn epoch<'a>(&'a self, session: &'a SessionId) -> Supervised<'a, String> {
        Box::pin(async move {
            let folder = self.folder_of(session);
            epoch_of(&folder).await.map_err(|error| CommandError(folder.explain(&error)))
        })
    }

    fn run<'a>(&'a self, job: &'a Job, cancel: &'a CancellationToken) -> Supervised<'a, Report> {
        Box::pin(async move {
            let sandbox = job.sandbox.clone().map(|sandbox| Ok((sandbox, self.means()?))).transpose();
            let sandbox = sandbox.map_err(|why: String| {
                CommandError(format!(
                    "the command did not start: there is no sandbox, as {why}. `unsandboxed: true` asks the user to run it without"
                ))
            })?;
            let order = Order {
                number: job.number,
                keep_from: job.keep_from,
                run: job.run.clone(),
                epoch: job.epoch.clone(),
                command: job.command.clone(),
                directory: OsText::new(&job.directory),
                environment: self.environment.iter().map(|(k, v)| (OsText::new(k), OsText::new(v))).collect(),
                timeout: job.timeout,
                background: job.background,
                sandbox,
                cancelled: false,
            };
            Ok(self.ask(&job.session, Request::Run(order.into()), cancel).await?.pop().unwrap_or_else(|| {
                Report {
                    number: job.number,
                    command: job.command.clone(),
                    state: JobState::Unknown,
                    output: None,
                    gap: None,
                    findings: None,
                }
            }))
        })
    }

    fn spool(&self, session: &SessionId, number: u64) -> Option<PathBuf> {
        Some(self.folder_of(session).output(number))
    }

    fn background<'a>(&'a self, session: &'a SessionId) -> Supervised<'a, Vec<Report>> {
        Box::pin(self.tell(session, Request::List))
    }

    fn watch<'a>(
        &'a self,
        session: &'a SessionId,
        number: u64,
        wait: Duration,
    ) -> Supervised<'a, Option<Report>> {
        Box::pin(async move { Ok(self.tell(session, Request::Watch { number, wait }).await?.pop()) })
    }

    fn end<'a>(&'a self, session: &'a SessionId, which: Jobs<'a>) -> Supervised<'a, ()> {
        let choice = match which {
            Jobs::Number(number) => Choice::Number(number),
            Jobs::OfRun(run) => Choice::OfRun(run.into()),
        };
        Box::pin(async move { self.tell(session, Request::End(choice)).await.map(drop) })
    }

    fn control<'a>(&'a self, session: &'a SessionId, control: Control) -> Supervised<'a, ()> {
        Box::pin(async move {
            let none = || CommandError("this session has no command running".into());
            self.tell(session, Request::Control(control)).await?.pop().map(drop).ok_or_else(none)
        })
    }

    fn release<'a>(&'a self, session: &'a SessionId) -> Supervised<'a, ()> {
        Box::pin(async move {
            let folder = self.folder_of(session);
            // No command has been asked for since the last release, so no supervisor is started for it.
            if !self.held().contains_key(session) && !folder.has_epoch() {
                return Ok(());
            }
            self.part(session, Request::Release).await
        })
    }

    fn forget<'a>(&'a self, session: &'a SessionId) -> Supervised<'a, ()> {
        Box::pin(async move {
            self.part(session, Request::Forget).await?;
            let temp = self.folder_of(session).temp();
            remove_temp(&temp).map_err(|error| {
                CommandError(format!("can't remove {}: {error}; remove it by hand", temp.display()))
            })
        })
    }
}

/// Read each time: another process may have closed the epoch since, and the read takes microseconds.
async fn epoch_of(folder: &Folder) -> io::Result<String> {
    if let Some(epoch) = folder.epoch()? {
        return Ok(epoch.token);
    }
    folder.create()?;
    let _lock = Lock::take(folder).await?;
    folder.epoch()?.map_or_else(|| folder.open_epoch(), |epoch| Ok(epoch.token))
}

async fn exchange(
    stream: UnixStream,
    request: &Request,
    cancel: &CancellationToken,
) -> io::Result<(Reply, UnixStream)> {
    let wait = match request {
        Request::Run(order) if !order.background => order.timeout,
        Request::Watch { wait, .. } => *wait,
        Request::Run(_)
        | Request::Cancel
        | Request::List
        | Request::End(_)
        | Request::Control(_)
        | Request::Halt
        | Request::Release
        | Request::Forget => Duration::ZERO,
    };
    stream.set_nonblocking(true)?;
    // The socket is empty, so most requests fit without a turn of the event loop.
    let sent = line(request)?;
    let written = io::Write::write(&mut &stream, &sent)?;
    let mut stream = BufReader::new(tokio::net::UnixStream::from_std(stream)?);
    timeout(PATIENCE, stream.write_all(&sent[written..])).await??;

    let mut answer = Vec::new();
    let answered = timeout(wait.saturating_add(PATIENCE), stream.read_until(b'\n', &mut answer));
    match cancel.run_until_cancelled(answered).await {
        Some(answered) => answered??,
        None => {
            stream.write_all(&line(&Request::Cancel)?).await?;
            timeout(PATIENCE, stream.read_until(b'\n', &mut answer)).await??
        }
    };
    if answer.last() != Some(&b'\n') {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok((serde_json::from_slice(&answer)?, stream.into_inner().into_std()?))
}

fn report(folder: &Folder, Status { number, command, progress }: Status) -> Report {
    let output = (progress.length > 0).then(|| folder.output(number));
    Report { number, command, state: progress.state, output, gap: progress.gap, findings: progress.findings }
}

/// Held for the moment that it takes to open an epoch or to start a supervisor.
struct Lock {
    _folder: File,
}

impl Lock {
    async fn take(folder: &Folder) -> io::Result<Self> {
        let folder = File::open(folder.path())?;
        let taken = async {
            loop {
                match folder.try_lock() {
                    Err(TryLockError::WouldBlock) => sleep(Duration::from_millis(1)).await,
                    other => return other,
                }
            }
        };
        timeout(PATIENCE, taken).await??;
        Ok(Self { _folder: folder })
    }
}
