//! The parent of a cell's commands, and the supervisor's handle on one of them.
//!
//! Each job has a line of its own. The supervisor writes the request; the spawner answers with an
//! error number, which is 0 and comes with a pidfd if the shell runs, and later with its wait status.

use std::{
    fs,
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
        unix::{net::UnixStream, process::ExitStatusExt},
    },
    process::ExitStatus,
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::retry_on_intr,
    process::{Pid, PidfdFlags, Signal, WaitOptions, kill_process_group, pidfd_open, wait},
};

use super::process::{checked, receive, send};
use crate::{
    confine::{Plan, environment::PROXIES},
    protocol::line,
    supervisor::spawn::{Streams, shell_command, spawn_as_heir},
};

pub struct Inmate {
    line: UnixStream,
    /// `None` where the spawner did not answer, so that nobody knows whether the command runs.
    process: Option<OwnedFd>,
}

impl Inmate {
    pub(super) fn start(
        mut channel: UnixStream,
        command: &str,
        proxy: &str,
        mark: Option<u64>,
    ) -> io::Result<Self> {
        channel.write_all(&line(&(command, proxy, mark))?)?;
        let mut number = [0; 4];
        let process = receive(&channel, &mut number).ok().and_then(|(_, mut handed)| handed.pop());
        match i32::from_ne_bytes(number) {
            0 => {
                Ok(Self { process: process.filter(|_| channel.set_nonblocking(true).is_ok()), line: channel })
            }
            number => Err(io::Error::from_raw_os_error(number)),
        }
    }

    /// Readable once the shell has exited.
    pub fn notice(&self) -> Option<BorrowedFd<'_>> {
        Some(self.line.as_fd())
    }

    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        let mut status = [0; 4];
        self.process.as_ref().ok_or(ErrorKind::BrokenPipe)?;
        match self.line.read_exact(&mut status) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            read => read.map(|()| Some(ExitStatus::from_raw(i32::from_ne_bytes(status)))),
        }
    }

    /// The shell's id outside its namespace, until it is reaped.
    pub fn id(&self) -> Option<Pid> {
        let facts =
            fs::read_to_string(format!("/proc/self/fdinfo/{}", self.process.as_ref()?.as_raw_fd())).ok()?;
        let id: i32 = facts.lines().find_map(|line| line.strip_prefix("Pid:"))?.trim().parse().ok()?;
        Pid::from_raw(id.max(0))
    }
}

/// Serves until the supervisor closes its line.
pub(in crate::confine) fn serve(supervisor: &UnixStream, plan: &Plan<'_>) -> io::Result<()> {
    plan.settings.write(&plan.private);
    let deaths = deaths()?;
    let mut jobs: Vec<(Pid, UnixStream)> = Vec::new();
    loop {
        hold_deaths(libc::SIG_BLOCK);
        while let Ok(Some((child, status))) = wait(WaitOptions::NOHANG) {
            for (_, line) in jobs.extract_if(.., |(shell, _)| *shell == child) {
                // The supervisor may have given up on the job.
                send(&line, &status.as_raw().to_ne_bytes(), &[]).ok();
            }
        }
        let mut interests = [PollFd::new(supervisor, PollFlags::IN), PollFd::new(&deaths, PollFlags::IN)];
        retry_on_intr(|| poll(&mut interests, None))?;
        if !interests[1].revents().is_empty() {
            rustix::io::read(&deaths, &mut [0; size_of::<libc::signalfd_siginfo>()])?;
            continue;
        }
        let mut handed = receive(supervisor, &mut [0])?.1.into_iter();
        let (Some(line), Some(output), Some(errors)) = (handed.next(), handed.next(), handed.next()) else {
            // Without namespaces, they would outlive the cell. One may have ended just now.
            jobs.iter().for_each(|(shell, _)| _ = kill_process_group(*shell, Signal::KILL));
            return Ok(());
        };
        let line = UnixStream::from(line);
        // A shell would inherit the mask.
        hold_deaths(libc::SIG_UNBLOCK);
        match start(&line, Streams { input: handed.next(), output, errors }, plan) {
            Ok(shell) => {
                let process = pidfd_open(shell, PidfdFlags::empty()).ok();
                send(&line, &[0; 4], process.as_ref().map(AsFd::as_fd).as_slice()).ok();
                jobs.push((shell, line));
            }
            Err(error) => drop(send(&line, &error.raw_os_error().unwrap_or(libc::EINVAL).to_ne_bytes(), &[])),
        }
    }
}

fn start(line: &UnixStream, streams: Streams, plan: &Plan<'_>) -> io::Result<Pid> {
    let mut request = Vec::new();
    BufReader::new(line).read_until(b'\n', &mut request)?;
    let (text, proxy, mark): (String, String, Option<u64>) = serde_json::from_slice(&request)?;
    let mut command = shell_command(&[], &text, &plan.variables, &plan.view.workspace, streams)?;
    command.envs(PROXIES.map(|name| (name, &proxy)));
    spawn_as_heir(command, mark).map(|shell| Pid::from_child(&shell))
}

#[allow(unsafe_code)]
fn child_signal() -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: the set is emptied before it is read.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), libc::SIGCHLD);
        set.assume_init()
    }
}

/// Readable when a child has died while its signal was held.
#[allow(unsafe_code)]
fn deaths() -> io::Result<OwnedFd> {
    // SAFETY: the call makes a new descriptor.
    unsafe {
        Ok(OwnedFd::from_raw_fd(checked(libc::signalfd(-1, &child_signal(), libc::SFD_CLOEXEC))? as i32))
    }
}

#[allow(unsafe_code)]
fn hold_deaths(how: i32) {
    // SAFETY: the call only reads the set.
    unsafe { libc::sigprocmask(how, &child_signal(), std::ptr::null_mut()) };
}
