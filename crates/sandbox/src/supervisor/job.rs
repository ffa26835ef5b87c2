//! One running command, from its claim to its recorded ending.
//!
//! Invariant: no method blocks, and each reads a bounded amount, so one job can't starve another.

use std::{
    fs::File,
    io::{self, ErrorKind, PipeReader, Read, Write},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::process::ExitStatusExt,
    },
    time::{Duration, Instant},
};

use pawl_core::commands::{Findings, Hosts, JobState};
use rustix::process::{Pid, test_kill_process_group};

use super::{
    Host, after,
    complaints::Complaints,
    family::{Family, Sweep, mark},
    input::Input,
    spawn::{Process, spawn},
    spool::Spool,
};
use crate::{
    confine::Stay,
    folder::{Claim, Folder},
    protocol::{Order, Progress, Status, line},
    spares::Spares,
};

/// How long a foreground job waits for output that is still on its way, as through `> >(tee log)`.
const STRAGGLERS: Duration = Duration::from_millis(50);

/// How long, in all, a job's timeout stands still while it waits for a person.
const MAX_PAUSE: Duration = Duration::from_secs(3600);

pub struct Job {
    pub number: u64,
    pub run: String,
    pub claim: Claim,
    pub input: Input,
    record: File,
    spool: Spool,
    /// `None` once every writer has closed it.
    pipe: Option<PipeReader>,
    complaints: Complaints,
    /// Kept only for want of a mark.
    group: Option<Pid>,
    stay: Option<Stay>,
    shell: Shell,
    started: Instant,
    deadline: Instant,
    /// Since when the job waits for a person, and how long it has before.
    paused: Option<Instant>,
    waited: Duration,
    stopping: Option<Stopping>,
}

enum Shell {
    Running(Process),
    Exited { state: JobState, at: Instant },
}

struct Stopping {
    verdict: JobState,
    sweep: Sweep,
}

/// What an ended job may have left running.
pub struct Remains {
    pub number: u64,
    pub run: String,
    pub family: Family,
    _stay: Option<Stay>,
}

impl Job {
    /// If this fails, the command has not run and the caller takes back the claim.
    pub fn start(
        folder: &Folder,
        spares: &mut Spares,
        order: &Order,
        host: Host,
        stay: Option<Stay>,
    ) -> io::Result<Self> {
        let (epoch, command) = (order.epoch.clone(), order.command.clone());
        let claim = Claim { epoch, command, background: order.background, mark: mark::new() };
        let record = folder.claim(order.number, &claim, spares)?;
        let spool = Spool::new(folder.create_output(order.number, spares)?);
        let (process, pipes) = spawn(order, claim.mark, host, stay.as_ref())?;
        Ok(Self {
            number: order.number,
            run: order.run.clone(),
            group: claim.mark.is_none().then(|| process.group()).flatten(),
            claim,
            record,
            spool,
            input: pipes.input,
            pipe: Some(pipes.output),
            complaints: Complaints::new(pipes.errors),
            stay,
            shell: Shell::Running(process),
            started: Instant::now(),
            deadline: after(order.timeout),
            paused: None,
            waited: Duration::ZERO,
            stopping: None,
        })
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let notice = match &self.shell {
            Shell::Running(process) => process.notice(),
            Shell::Exited { .. } => None,
        };
        self.pipe.iter().chain(&self.complaints.pipe).map(AsFd::as_fd).chain(notice)
    }

    /// When [`Self::advance`] has work even if no descriptor is ready.
    pub fn wake_at(&self) -> Instant {
        let limit = self.paused.map_or(self.deadline, |since| since + MAX_PAUSE.saturating_sub(self.waited));
        let due = self.stopping.as_ref().map_or(limit, |stopping| stopping.sweep.next_step());
        let shell = match &self.shell {
            Shell::Running(process) if process.notice().is_none() => Some(after(
                (self.started.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(100)),
            )),
            Shell::Exited { at, .. } if !self.claim.background && self.stopping.is_none() => {
                Some(*at + STRAGGLERS)
            }
            Shell::Running(_) | Shell::Exited { .. } => None,
        };
        [shell, self.spool.refresh_at()].into_iter().flatten().fold(due, Instant::min)
    }

    /// Begins to end the job's processes. The first verdict stands.
    pub fn stop(&mut self, verdict: JobState) {
        let family = self.family();
        self.stopping.get_or_insert_with(|| Stopping { verdict, sweep: Sweep::new([family]) });
    }

    pub fn kill(&mut self) {
        self.stop(JobState::Ended);
        self.stopping.iter_mut().for_each(|stopping| stopping.sweep.hurry());
    }

    pub fn answer(&self, hosts: &Hosts) {
        self.stay.iter().for_each(|stay| stay.pass.answer(hosts));
    }

    pub fn wants_host(&self) -> bool {
        self.stopping.is_none() && self.stay.as_ref().is_some_and(|stay| stay.pass.wanted().is_some())
    }

    /// Moves the deadline by the time spent waiting for a person, and says whether it has passed.
    fn is_late(&mut self, now: Instant) -> bool {
        if let Some(since) = self.paused.take() {
            self.deadline += now - since;
            self.waited += now - since;
        }
        if self.waited >= MAX_PAUSE {
            self.stay.iter().for_each(|stay| stay.pass.stop_asking());
        }
        self.paused = self.wants_host().then_some(now);
        now >= self.deadline
    }

    /// Does what is due, and gives the job's last state once it has one.
    pub fn advance(&mut self, buffer: &mut [u8]) -> Option<JobState> {
        self.read(buffer);
        self.complaints.read(buffer);
        self.reap();
        let now = Instant::now();
        if self.spool.refresh_at().is_some_and(|due| due <= now) {
            self.spool.refresh();
        }
        let late = self.is_late(now);
        match (&mut self.stopping, &self.shell) {
            (Some(Stopping { verdict, sweep }), _) => return sweep.step().then_some(*verdict),
            // A background job lasts while anything writes to it, as after `server &`.
            (None, Shell::Exited { state, at }) => {
                if self.pipe.is_none() || (!self.claim.background && now >= *at + STRAGGLERS) {
                    return Some(*state);
                }
                if self.claim.background && late {
                    self.stop(JobState::TimedOut);
                }
            }
            (None, Shell::Running(_)) if late => self.stop(JobState::TimedOut),
            (None, Shell::Running(_)) => {}
        }
        None
    }

    pub fn status(&mut self, state: JobState) -> Status {
        Status {
            number: self.number,
            command: self.claim.command.clone(),
            progress: Progress {
                findings: self
                    .stay
                    .as_mut()
                    .map(|stay| Findings { errors: self.complaints.text(), ..stay.findings() }),
                ..self.spool.progress(state)
            },
        }
    }

    /// Records the ending. The pipe comes back if something still holds its other end.
    pub fn finish(mut self, state: JobState, buffer: &mut [u8]) -> (Status, Remains, Option<PipeReader>) {
        // Only what is in the pipe now: a lingering writer could go on for ever.
        let mut waiting =
            self.pipe.as_ref().and_then(|pipe| rustix::io::ioctl_fionread(pipe).ok()).unwrap_or(0);
        while waiting > 0 {
            waiting = waiting.saturating_sub(self.read(buffer).map_or(waiting, |count| count as u64));
        }
        self.complaints.read(buffer);
        self.reap();
        self.stay.iter().for_each(|stay| stay.pass.stop_asking());
        let status = self.status(state);
        self.stay.iter_mut().for_each(Stay::end);
        // A waiting client is told either way, and a later one finds no ending, which means `Unknown`.
        line(&status.progress).and_then(|ending| self.record.write_all(&ending)).ok();
        (
            status,
            Remains { number: self.number, family: self.family(), run: self.run, _stay: self.stay },
            self.pipe,
        )
    }

    pub fn family(&self) -> Family {
        // Once the shell is reaped its id can go to a stranger, so the group counts only for want of a mark.
        let group = match &self.shell {
            Shell::Running(process) => process.group(),
            Shell::Exited { .. } => self.group.filter(|group| test_kill_process_group(*group).is_ok()),
        };
        Family { mark: self.claim.mark, group }
    }

    fn read(&mut self, buffer: &mut [u8]) -> Option<usize> {
        match read_some(self.pipe.as_mut()?, buffer) {
            Some(bytes) => {
                self.spool.push(bytes);
                Some(bytes.len()).filter(|count| *count > 0)
            }
            None => {
                self.pipe = None;
                None
            }
        }
    }

    fn reap(&mut self) {
        let Shell::Running(process) = &mut self.shell else { return };
        let state = match process.try_wait().map(|exit| exit.map(|exit| (exit.code(), exit.signal()))) {
            Ok(None) => return,
            Ok(Some((Some(code), _))) => JobState::Exited(code),
            Ok(Some((None, Some(signal)))) => JobState::Signalled(signal),
            // A program that hosts the supervisor on a thread may reap all children itself, and a
            // cell's spawner may be killed.
            Ok(Some((None, None))) | Err(_) => JobState::Unknown,
        };
        if state == JobState::Unknown && self.stay.is_some() {
            self.stop(state);
        }
        self.shell = Shell::Exited { state, at: Instant::now() };
    }
}

/// What a non-blocking source has now, which may be nothing. `None` at its end.
pub fn read_some<'a>(source: &mut impl Read, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    match source.read(buffer) {
        Ok(count @ 1..) => Some(&buffer[..count]),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Some(&[]),
        Ok(_) | Err(_) => None,
    }
}
