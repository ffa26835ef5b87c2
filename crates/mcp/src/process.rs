//! A server that is a program, spoken to on its standard input and output.
//!
//! Invariant: it shares a process group with a watcher that ends the whole group once pawl lets go of it, or
//! dies. So pawl never waits for a server to end, and Ctrl-C at the terminal does not reach one.

use std::{
    collections::{BTreeMap, VecDeque},
    io,
    path::Path,
    process::Stdio,
    sync::{Arc, Mutex},
    time::Duration,
};

use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    sync::mpsc,
    time::{sleep, timeout},
};

use crate::{error::Fault, server::lock};

const MAX_LINE: u64 = 16 << 20;
const MAX_TAIL: usize = 1500;

/// How long the last words of a server that has ended are waited for.
const LAST_WORDS: Duration = Duration::from_millis(300);

/// Being in the group, the watcher also keeps the group's id from being given to another.
const WATCHER: &str = "trap '' TERM HUP; read _; sleep 1; kill -TERM 0; sleep 2; kill -KILL 0";

/// Dropping this ends the server.
pub(crate) struct Process {
    _watcher: Child,
    log: Arc<Mutex<Log>>,
}

#[derive(Default)]
struct Log {
    /// The end of what it printed that was no message.
    tail: VecDeque<u8>,
    ending: Option<String>,
}

pub(crate) struct Pipes {
    input: Option<Arc<tokio::sync::Mutex<ChildStdin>>>,
    output: mpsc::Receiver<ServerJsonRpcMessage>,
}

impl Process {
    /// `program` has its arguments, variables and directory set.
    pub fn start(
        program: std::process::Command,
        inherited: &BTreeMap<String, String>,
    ) -> io::Result<(Self, Pipes)> {
        let path = inherited.get("PATH").map(|path| format!(":{path}")).unwrap_or_default();
        let watcher = Command::new("/bin/sh")
            .args(["-c", WATCHER])
            .env_clear()
            .env("PATH", format!("/usr/bin:/bin{path}"))
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let group = watcher.id().and_then(|id| id.try_into().ok()).ok_or(io::ErrorKind::BrokenPipe)?;
        let mut child = Command::from(program)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(group)
            .spawn()?;
        let (Some(input), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let (log, (messages, output)) = (Arc::<Mutex<Log>>::default(), mpsc::channel(16));
        tokio::spawn(attend(child, stdout, stderr, messages, log.clone()));
        Ok((Self { _watcher: watcher, log }, Pipes { input: Some(Arc::new(input.into())), output }))
    }

    /// Completes "the server …", once it has ended.
    pub fn ending(&self) -> Option<String> {
        lock(&self.log).ending.clone()
    }

    pub fn tail(&self) -> String {
        String::from_utf8_lossy(lock(&self.log).tail.make_contiguous()).trim().to_owned()
    }
}

pub(crate) fn unstartable(command: &str, directory: &Path, error: impl std::fmt::Display) -> Fault {
    Fault::Unreachable(format!(
        "can't be started: `{command}` in {}: {error}; check its settings",
        directory.display()
    ))
}

/// Drops `messages`, which tells that the server has ended, only when the log is complete.
async fn attend(
    mut child: Child,
    stdout: ChildStdout,
    stderr: ChildStderr,
    messages: mpsc::Sender<ServerJsonRpcMessage>,
    log: Arc<Mutex<Log>>,
) {
    let logging = tokio::spawn(drain(stderr, log.clone()));
    // A program that the server started may keep the pipe open.
    let exit = async {
        child.wait().await.ok();
        sleep(LAST_WORDS).await;
    };
    let overlong = tokio::select! {
        overlong = forward(stdout, &messages, &log) => overlong,
        () = exit => false,
    };
    let ending = match timeout(LAST_WORDS, child.wait()).await {
        _ if overlong => format!("printed a line of more than {} MB", MAX_LINE >> 20),
        Ok(Ok(status)) => format!("ended ({status})"),
        Ok(Err(_)) | Err(_) => "closed its output".into(),
    };
    timeout(LAST_WORDS, logging).await.ok();
    lock(&log).ending = Some(ending);
}

/// Says whether it stopped at a line that was too long.
async fn forward(
    stdout: ChildStdout,
    messages: &mpsc::Sender<ServerJsonRpcMessage>,
    log: &Mutex<Log>,
) -> bool {
    let mut stdout = BufReader::new(stdout);
    loop {
        let mut line = Vec::new();
        match (&mut stdout).take(MAX_LINE).read_until(b'\n', &mut line).await {
            Ok(0) | Err(_) => return false,
            Ok(length) if length as u64 == MAX_LINE => return true,
            Ok(_) => {}
        }
        // Noise without a line end may stand before a message.
        let start = line.iter().position(|byte| *byte == b'{');
        match start.and_then(|start| serde_json::from_slice(&line[start..]).ok()) {
            // With nobody listening, the server may still have something to finish.
            Some(message) => drop(messages.send(message).await),
            None => lock(log).note(&line),
        }
        tokio::task::yield_now().await;
    }
}

async fn drain(mut stderr: ChildStderr, log: Arc<Mutex<Log>>) {
    let mut piece = vec![0; 64 << 10];
    while let Ok(length @ 1..) = stderr.read(&mut piece).await {
        lock(&log).note(&piece[..length]);
    }
}

impl Log {
    fn note(&mut self, bytes: &[u8]) {
        self.tail.extend(&bytes[bytes.len().saturating_sub(MAX_TAIL)..]);
        self.tail.drain(..self.tail.len().saturating_sub(MAX_TAIL));
    }
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let input = self.input.clone();
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            // A server that has stopped reading is reported by its end, which says more than a broken pipe.
            input.ok_or(io::ErrorKind::BrokenPipe)?.lock().await.write_all(&line).await.ok();
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.output.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.input = None;
        Ok(())
    }
}
