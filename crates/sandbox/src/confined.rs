//! Runs a program with pipes of its own in the sandbox, such as a hook or an MCP server.
//!
//! A copy of this program, the keeper, holds the cell and its proxy, and hands its own three streams to the program.
//!
//! Invariant: the keeper leaves when the program or its own parent has, and the cell ends with the keeper.

use std::{
    collections::BTreeMap,
    env, io,
    os::{
        fd::AsFd,
        unix::process::{CommandExt, ExitStatusExt},
    },
    path::{Path, PathBuf},
    process::{self, Command},
    time::{Duration, Instant},
};

use pawl_core::{
    commands::{CommandError, Guest, Hosts, Sandbox},
    confinement::Confinement,
    text::single_quoted,
};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::retry_on_intr,
    process::{Pid, Signal, getppid, kill_process_group},
};
use serde::{Deserialize, Serialize};

use crate::{
    confine::{Cells, Means},
    launch::{is_opted_in, own_program},
    protocol::{Order, OsText},
    supervisor::spawn::{Streams, exit_notice},
};

/// The program name that asks a process to be a keeper.
pub const NAME: &str = "pawl-confined";

/// The variable that holds its charge. Unlike a command line, no other user can read it.
const CHARGE: &str = "PAWL_CONFINED";

/// How a keeper ends that could not run its program, as a shell does.
const CANT_RUN: i32 = 126;

/// How often the keeper looks where the system gives no notice of an exit.
const LOOK: Duration = Duration::from_millis(50);

/// A program and all that it is given.
pub struct Confined {
    /// A name that is looked for in the `PATH` of `variables`, or a path.
    pub program: String,
    pub args: Vec<String>,
    /// Where it starts. It may write here, as commands may in the workspace.
    pub directory: PathBuf,
    /// It is confined even if this says that the sandbox is off.
    pub confinement: Confinement,
    /// Its environment. The sandbox sets `TMPDIR`, the proxy and the places of caches itself.
    pub variables: BTreeMap<String, String>,
    /// Nobody is asked about any other.
    pub hosts: Hosts,
}

#[derive(Serialize, Deserialize)]
struct Charge {
    order: Order,
    temp: PathBuf,
    parent: u32,
}

/// A command that runs the program in the sandbox. The caller sets its three streams, and leaves its arguments,
/// variables and directory as they are.
///
/// Killing the child ends the program and all that it started, and so does the end of this process. The child's exit
/// code is the program's; 128 and the signal if one killed it; or 126, with the reason on standard error.
pub fn confined(program: Confined) -> Result<Command, CommandError> {
    let Confined { program, args, directory, mut confinement, variables, hosts } = program;
    let refused = |why: String| CommandError(format!("`{program}` was not started: {why}"));
    if !is_opted_in() {
        return Err(refused(
            "this program can't confine it, as it does not call `supervise_if_asked`".into(),
        ));
    }
    let means = Means::probe(true, u32::MAX).map_err(|why| {
        refused(format!("there is no sandbox, as {why}. Remove `sandbox = true` to run it without"))
    })?;
    confinement.read.extend(Path::new(&program).is_absolute().then(|| program.clone().into()));
    let quoted = |word: &String| format!(" {}", single_quoted(word));
    let command = format!("exec{}", [&program].into_iter().chain(&args).map(quoted).collect::<String>());
    let name = format!("{command} in {}", directory.display());
    let temp =
        confinement.pawl_home.join(format!("run/{}.tmp", &blake3::hash(name.as_bytes()).to_hex()[..24]));
    // The sandbox's proxy goes by way of the user's.
    let proxies =
        env::vars_os().filter(|(name, _)| name.to_string_lossy().to_uppercase().ends_with("_PROXY"));
    let given = variables.iter().map(|(name, value)| (name.into(), value.into()));
    let environment =
        proxies.chain(given).map(|(name, value)| (OsText::new(name), OsText::new(value))).collect();
    let sandbox = Sandbox {
        confinement: confinement.into(),
        read_only: false,
        hosts: Hosts { ask: false, ..hosts },
        guest: Some(Guest { name, sees_directory: true, variables, input: String::new() }),
    };
    let order = Order {
        number: 0,
        keep_from: 0,
        run: String::new(),
        epoch: String::new(),
        command,
        directory: OsText::new(directory),
        environment,
        timeout: Duration::ZERO,
        background: true,
        sandbox: Some((sandbox, means)),
        cancelled: false,
    };
    let charge = serde_json::to_string(&Charge { order, temp, parent: process::id() });
    let mut keeper = Command::new(own_program().map_err(|error| refused(error.to_string()))?);
    keeper.arg0(NAME).env_clear().env(CHARGE, charge.map_err(|error| refused(error.to_string()))?);
    Ok(keeper)
}

pub fn keep() -> ! {
    process::exit(serve().unwrap_or_else(|error| {
        eprintln!("the sandbox could not be set up: {error}");
        CANT_RUN
    }))
}

fn serve() -> io::Result<i32> {
    let Charge { order, temp, parent } = serde_json::from_str(&env::var(CHARGE).map_err(io::Error::other)?)?;
    let (sandbox, means) = order.sandbox.as_ref().ok_or(io::ErrorKind::InvalidInput)?;
    let parent = Pid::from_raw(parent.cast_signed()).ok_or(io::ErrorKind::InvalidInput)?;
    let orphaned = exit_notice(parent);
    let mut cells = Cells::new(temp);
    let stay = cells.admit(&order, sandbox, *means)?;
    let streams = Streams {
        input: Some(io::stdin().as_fd().try_clone_to_owned()?),
        output: io::stdout().as_fd().try_clone_to_owned()?,
        errors: io::stderr().as_fd().try_clone_to_owned()?,
    };
    let mut inmate = stay.spawn(&order.command, None, streams)?;
    while getppid() == Some(parent) {
        cells.advance();
        if let Some(status) = inmate.try_wait()? {
            return Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(CANT_RUN));
        }
        let notices = [inmate.notice(), orphaned.as_ref().map(AsFd::as_fd)];
        let due = cells.wake_at().map(|due| due.saturating_duration_since(Instant::now()));
        let pause = due.into_iter().chain(notices.iter().any(Option::is_none).then_some(LOOK)).min();
        let pause = pause.map(Timespec::try_from).transpose().map_err(io::Error::other)?;
        let sources = cells.descriptors().chain(notices.into_iter().flatten());
        let mut interests =
            Vec::from_iter(sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)));
        retry_on_intr(|| poll(&mut interests, pause.as_ref()))?;
    }
    // Where a cell has no process of its own, nothing else would end it. It may have ended by itself.
    inmate.id().inspect(|group| _ = kill_process_group(*group, Signal::KILL));
    Ok(CANT_RUN)
}
