//! Starts one hook, feeds it its input and collects what it says, within its timeout.

use std::{
    collections::BTreeMap,
    os::unix::process::{CommandExt, ExitStatusExt},
    path::Path,
    process::Stdio,
    time::Duration,
};

use pawl_core::{
    extension::{Hook, HookAction},
    hook::Setting,
    text::decode,
};
use pawl_sandbox::{Confined, confined};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
    time::timeout,
};

use crate::{Runner, claude};

/// The most bytes that are kept of each of a hook's outputs. An answer may hold a whole file as an argument.
const MAX_OUTPUT: usize = 16 << 20;
/// How long the outputs of a hook that has exited are read. What it left running in the background holds them open.
const LAST_WORDS: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Exit {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Runner {
    /// An error says why the hook has no exit status.
    pub(crate) async fn run(&self, hook: &Hook, setting: Setting<'_>, input: &Value) -> Result<Exit, String> {
        let input = format!("{input}\n");
        let work = async {
            let (program, args) = match &hook.action {
                HookAction::Shell(line) => (shell().into(), vec!["-c".into(), line.clone()]),
                HookAction::Program(program, args) => (program.clone(), args.clone()),
                HookAction::Post { url, headers } => return self.post(url, headers, input).await,
            };
            let mut command = self.command(hook, setting, &program, args)?;
            let detached = claude::is_detached(hook);
            let output = || if detached { Stdio::null() } else { Stdio::piped() };
            let child = command.stdin(Stdio::piped()).stdout(output()).stderr(output()).spawn();
            let child = child.map_err(|error| format!("{program} did not start: {error}"))?;
            if detached { let_go(child, input, hook.timeout).await } else { converse(child, input).await }
        };
        let late = || format!("it timed out after {} s and was ended", hook.timeout.as_secs_f64());
        timeout(hook.timeout, work).await.map_err(|_| late())?
    }

    fn command(
        &self,
        hook: &Hook,
        setting: Setting<'_>,
        program: &str,
        args: Vec<String>,
    ) -> Result<Command, String> {
        let mut variables = self.variables.clone();
        variables.extend(hook.env.clone());
        variables.extend(
            ["PAWL_WORKSPACE", "CLAUDE_PROJECT_DIR"]
                .map(|name| (name.into(), setting.workspace.display().to_string())),
        );
        let mut command = if hook.sandbox {
            let (mut confinement, hosts) = (self.confinement.clone(), self.hosts.clone());
            confinement.read.extend(hook.env.get("PAWL_PLUGIN_ROOT").map(Into::into));
            let program = Confined {
                program: program.into(),
                args,
                directory: setting.workspace.into(),
                confinement,
                variables,
                hosts,
            };
            confined(program).map_err(|error| error.to_string())?
        } else {
            let mut command = std::process::Command::new(program);
            command.args(args).env_clear().envs(variables).current_dir(setting.workspace);
            command
        };
        command.process_group(0);
        Ok(command.into())
    }

    async fn post(
        &self,
        url: &str,
        headers: &BTreeMap<String, String>,
        input: String,
    ) -> Result<Exit, String> {
        let cause = |error: reqwest::Error| error.without_url().to_string();
        let client = (self.client)()?.redirect(reqwest::redirect::Policy::none()).build().map_err(cause)?;
        let request = client.post(url).header("content-type", "application/json").body(input);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let (mut response, mut body) =
            (request.send().await.and_then(reqwest::Response::error_for_status).map_err(cause)?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(cause)?.filter(|_| body.len() < MAX_OUTPUT) {
            body.extend_from_slice(&chunk);
        }
        Ok(Exit { stdout: decode(&body).into(), ..Exit::default() })
    }
}

fn shell() -> &'static str {
    ["/bin/bash", "/usr/bin/bash"].into_iter().find(|bash| Path::new(bash).exists()).unwrap_or("/bin/sh")
}

/// A hook that is ended, with all that it started, unless it has exited by the time this is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        end(&self.0);
    }
}

fn end(child: &Child) {
    // There is an id only until the child is reaped, so it names no other process.
    if let Some(group) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
        kill_process_group(group, Signal::KILL).ok();
    }
}

async fn converse(mut child: Child, input: String) -> Result<Exit, String> {
    let (stdin, out, err) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (mut running, mut stdout, mut stderr) = (Running(child), Vec::new(), Vec::new());
    let status = {
        let talk = async { tokio::join!(feed(stdin, input), keep(out, &mut stdout), keep(err, &mut stderr)) };
        tokio::pin!(talk);
        tokio::select! {
            _ = &mut talk => running.0.wait().await,
            status = running.0.wait() => {
                timeout(LAST_WORDS, talk).await.ok();
                status
            }
        }
    };
    let status = status.map_err(|error| error.to_string())?;
    let code = status
        .code()
        .ok_or_else(|| format!("it was killed by signal {}", status.signal().unwrap_or_default()))?;
    Ok(Exit { code, stdout: decode(&stdout).into(), stderr: decode(&stderr).into() })
}

/// Such a hook goes on after pawl has exited. Until then its timeout holds.
async fn let_go(mut child: Child, input: String, limit: Duration) -> Result<Exit, String> {
    let mut fed = tokio::spawn(feed(child.stdin.take(), input));
    tokio::spawn(async move {
        if timeout(limit, child.wait()).await.is_err() {
            end(&child);
        }
    });
    timeout(LAST_WORDS, &mut fed).await.ok();
    Ok(Exit::default())
}

async fn feed(stdin: Option<tokio::process::ChildStdin>, input: String) {
    if let Some(mut stdin) = stdin {
        // A hook need not read its input.
        stdin.write_all(input.as_bytes()).await.ok();
    }
}

async fn keep(stream: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let (Some(mut stream), mut piece) = (stream, vec![0; 16 << 10]) else { return };
    while let Ok(length @ 1..) = stream.read(&mut piece).await {
        kept.extend(&piece[..length.min(MAX_OUTPUT - kept.len())]);
    }
}
