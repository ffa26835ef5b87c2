//! Starts a script's process, and ends it when its time is up or the call is cancelled.

use std::{env, io, os::unix::process::ExitStatusExt, process::Stdio, time::Duration};

use pawl_core::{text::one_line, tool::ToolContext};
use rustix::process::Signal;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, Command},
    time::timeout,
};

use super::{
    child::{NAME, is_opted_in},
    order::{Ending, MAX_RESULT, Message, Order},
};

/// JSON takes up to six bytes for one.
const MAX_ANSWER: u64 = 7 * MAX_RESULT as u64;

pub enum Failure {
    TimedOut,
    Cancelled,
    Broken(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Broken(format!("its process can't be run ({error})"))
    }
}

pub async fn run(order: &Order, source: &[u8], cx: &ToolContext) -> Result<Ending, Failure> {
    if !is_opted_in() {
        return Err(Failure::Broken(
            "this program can't run scripts, as it does not call `supervise_if_asked`".into(),
        ));
    }
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? };
    let mut command = Command::new(program);
    // In a group of its own, so that Ctrl-C cancels the call instead of breaking it.
    command.arg0(NAME).env_clear().current_dir("/").process_group(0).kill_on_drop(true);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let talk = timeout(Duration::from_secs(order.seconds), talk(&mut child, order, source, cx));
    let outcome = cx.cancel.run_until_cancelled(talk).await;
    // It may have ended by itself.
    child.kill().await.ok();
    outcome.ok_or(Failure::Cancelled)?.map_err(|_| Failure::TimedOut)?
}

async fn talk(child: &mut Child, order: &Order, source: &[u8], cx: &ToolContext) -> Result<Ending, Failure> {
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((mut input, output), errors) = pipes.ok_or_else(|| io::Error::other("it has no pipes"))?;
    let mut sent = serde_json::to_vec(order).map_err(io::Error::other)?;
    sent.push(b'\n');
    sent.extend_from_slice(source);
    // If it has died, the reason is found below. The pipe stays open, as the process leaves when that closes.
    input.write_all(&sent).await.ok();
    drop(sent);
    let mut lines = BufReader::new(output.take(MAX_ANSWER)).lines();
    while let Some(Ok(message)) = lines.next_line().await?.as_deref().map(serde_json::from_str) {
        match message {
            Message::Log(text) => cx.progress.report(&cx.secrets.mask(&text)),
            Message::End(ending) => return Ok(ending),
        }
    }
    let mut said = Vec::new();
    errors.take(4096).read_to_end(&mut said).await?;
    let (said, status) = (String::from_utf8_lossy(&said), child.wait().await?);
    Err(if status.signal() == Some(Signal::XCPU.as_raw()) {
        Failure::TimedOut
    } else if said.contains("memory allocation of") {
        Failure::Broken(order.out_of_memory())
    } else if said.contains("overflowed its stack") {
        Failure::Broken("its calls or its data nest too deeply".into())
    } else {
        Failure::Broken(format!("its process died ({status}) {}", one_line(&said, 300)).trim_end().into())
    })
}
