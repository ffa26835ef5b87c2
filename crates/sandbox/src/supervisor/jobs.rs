//! All the jobs of one session: those that run, and the records of those that ran.
//!
//! Invariant: a command is spawned only by [`Jobs::run`], and only when it provably never was.

use std::{
    io::{self, PipeReader},
    os::fd::{AsFd, BorrowedFd},
    time::Instant,
};

use pawl_core::commands::{Control, JobState};

use super::{
    Host,
    family::{Family, Sweep},
    job::{Job, Remains, read_some},
    spawn::explain,
};
use crate::{
    confine::Cells,
    folder::{Folder, Record},
    protocol::{Choice, Order, Progress, Status},
    spares::Spares,
};

/// How many background jobs of a session may run at once.
const MAX_RUNNING: usize = 32;

/// How many ended background jobs of a session keep their output.
const MAX_ENDED: usize = 32;

pub struct Jobs {
    folder: Folder,
    host: Host,
    cells: Cells,
    running: Vec<Job>,
    remains: Vec<Remains>,
    /// Pipes that lingering processes still write to. They are emptied so that no writer blocks or dies.
    drains: Vec<PipeReader>,
    sweeps: Vec<Sweep>,
    /// Ended foreground jobs whose files are still there.
    spent: Vec<u64>,
    spares: Spares,
}

/// A command that did not start, as opposed to a folder that can't be used.
pub type Refusal = String;

impl Jobs {
    /// Takes over from an earlier supervisor. Nobody can learn how its unfinished jobs end or hold
    /// them to their timeouts, so they are ended.
    pub fn take_over(folder: Folder, host: Host) -> io::Result<Self> {
        Sweep::new(folder.unfinished()?.into_iter().map(|mark| Family { mark, group: None })).finish();
        Ok(Self {
            cells: Cells::new(folder.temp()),
            folder,
            host,
            running: vec![],
            remains: vec![],
            drains: vec![],
            sweeps: vec![],
            spent: vec![],
            spares: Spares::default(),
        })
    }

    /// The job's status, after starting it if that is safe.
    pub fn run(&mut self, order: &Order) -> io::Result<Result<Status, Refusal>> {
        let number = order.number;
        let bare = |state| Status {
            number,
            command: order.command.clone(),
            progress: Progress::without_output(state),
        };
        let record = self.folder.record(number)?;
        // A claim of another epoch is that of an earlier session with the same id.
        let stale = record
            .as_ref()
            .map(|record| record.claim.as_ref().is_some_and(|claim| claim.epoch != order.epoch));
        if stale == Some(false) {
            if order.cancelled {
                self.end(&Choice::Number(number));
            }
            match (self.running.iter().find(|job| job.number == number), &order.sandbox) {
                (Some(job), Some((sandbox, _))) => job.answer(&sandbox.hosts),
                (Some(_), None) => {}
                (None, _) => self.folder.settle(number)?,
            }
            return Ok(Ok(self.status(number, record)?));
        }
        if !self.folder.epoch()?.is_some_and(|epoch| epoch.token == order.epoch && epoch.floor <= number) {
            return Ok(Ok(bare(JobState::Unknown)));
        }
        if order.cancelled {
            return Ok(Ok(bare(JobState::NeverStarted)));
        }
        if self.is_running(&Choice::Number(number)) {
            return Ok(Err(format!(
                "the command did not start: an older job {number} still runs; try again"
            )));
        }
        if order.background && self.running.iter().filter(|job| job.claim.background).count() >= MAX_RUNNING {
            return Ok(Err(format!(
                "the command did not start: {MAX_RUNNING} background jobs run already; end one"
            )));
        }
        if stale.is_some() {
            self.folder.unclaim(number)?;
        }
        let stay = order.sandbox.as_ref().map(|(sandbox, means)| self.cells.admit(order, sandbox, *means));
        match stay
            .transpose()
            .and_then(|stay| Job::start(&self.folder, &mut self.spares, order, self.host, stay))
        {
            Ok(job) => self.running.push(job),
            Err(error)
                if error.kind() == io::ErrorKind::AlreadyExists && self.folder.record(number)?.is_some() =>
            {
                return Ok(Ok(bare(JobState::Unknown)));
            }
            Err(error) => return self.folder.unclaim(number).map(|()| Err(explain(order, &error))),
        }
        // This overlaps with the shell's start-up. What can't be removed now is tried again on release.
        for earlier in self.spent.extract_if(.., |earlier| *earlier < number.min(order.keep_from)) {
            if self.folder.owed_to(earlier).is_none() {
                self.folder.discard(earlier).ok();
            }
        }
        Ok(Ok(bare(JobState::Running)))
    }

    /// Does ahead of the next job what it would wait for.
    pub fn prepare(&mut self) {
        self.spares.refill(self.folder.path());
    }

    /// The status of a job that waits for a person. Its result is then kept until it is fetched.
    pub fn question(&mut self, number: u64) -> io::Result<Option<Status>> {
        let Some(job) = self.running.iter_mut().find(|job| job.number == number && job.wants_host()) else {
            return Ok(None);
        };
        self.folder.owe(number, &job.run)?;
        Ok(Some(job.status(JobState::Running)))
    }

    /// Gives up the results that are kept for the chosen jobs' callers.
    pub fn write_off(&self, choice: &Choice) -> io::Result<()> {
        let chosen =
            |number: &u64| self.folder.owed_to(*number).is_some_and(|run| choice.includes(*number, &run));
        self.folder.numbers()?.into_iter().filter(chosen).try_for_each(|number| self.folder.settle(number))
    }

    /// Begins to kill everything, and gives the jobs that were running.
    pub fn halt(&mut self) -> Vec<Status> {
        self.end_remains(&Choice::All);
        self.sweeps.iter_mut().for_each(Sweep::hurry);
        self.running.iter_mut().for_each(Job::kill);
        self.running.iter_mut().map(|job| job.status(JobState::Ended)).collect()
    }

    /// Ends what has slipped out of its job but not out of its cell.
    pub fn close_cells(&mut self) {
        self.end_remains(&Choice::All);
        self.cells.close();
    }

    /// The status of every background job, oldest first.
    pub fn list(&mut self) -> io::Result<Vec<Status>> {
        self.folder.numbers()?.into_iter().filter_map(|number| self.background(number).transpose()).collect()
    }

    pub fn background(&mut self, number: u64) -> io::Result<Option<Status>> {
        let record = self.folder.record(number)?;
        record.filter(is_background).map(|record| self.status(number, Some(record))).transpose()
    }

    fn status(&mut self, number: u64, record: Option<Record>) -> io::Result<Status> {
        if let Some(job) = self.running.iter_mut().find(|job| job.number == number) {
            return Ok(job.status(JobState::Running));
        }
        let (claim, ending) = record.map_or((None, None), |record| (record.claim, record.ending));
        let unknown = Progress {
            length: self.folder.output_length(number)?,
            ..Progress::without_output(JobState::Unknown)
        };
        let command = claim.map(|claim| claim.command).unwrap_or_default();
        Ok(Status { number, command, progress: ending.unwrap_or(unknown) })
    }

    /// Gives the status of the job that it was about.
    pub fn control(&mut self, control: Control) -> Result<Status, Refusal> {
        match control {
            Control::Write { number, call, text, close } => {
                let job = self.running.iter_mut().find(|job| job.number == number);
                let job = job.ok_or_else(|| format!("job {number} has ended, and takes no more input"))?;
                job.input
                    .write(call, &text, close)
                    .map_err(|why| format!("job {number} got nothing: {why}"))?;
                Ok(job.status(JobState::Running))
            }
            Control::Signal { process, force } => {
                let left = self.remains.iter().map(|remains| (remains.number, remains.family));
                let mut families = self.running.iter().map(|job| (job.number, job.family())).chain(left);
                let (number, _) =
                    families.find(|(_, family)| family.signal(process, force)).ok_or_else(|| {
                        format!("no command of this session started the process {process}, or it has ended")
                    })?;
                Ok(Status {
                    number,
                    command: String::new(),
                    progress: Progress::without_output(JobState::Running),
                })
            }
        }
    }

    /// Begins to end the chosen jobs and whatever they left running.
    pub fn end(&mut self, choice: &Choice) {
        for job in self.running.iter_mut().filter(|job| choice.includes(job.number, &job.run)) {
            job.stop(JobState::Ended);
        }
        self.end_remains(choice);
    }

    pub fn end_remains(&mut self, choice: &Choice) {
        let chosen = self.remains.extract_if(.., |remains| choice.includes(remains.number, &remains.run));
        self.sweeps.push(Sweep::new(chosen.map(|remains| remains.family)));
    }

    pub fn is_running(&self, choice: &Choice) -> bool {
        self.running.iter().any(|job| choice.includes(job.number, &job.run))
    }

    pub fn is_sweeping(&self) -> bool {
        !self.sweeps.is_empty()
    }

    /// Closes the epoch and removes the ended jobs, but for the newest `keep` background ones.
    /// Says whether that left nothing, in which case the folder is gone too.
    fn clear(&mut self, keep: usize) -> io::Result<bool> {
        self.folder.close_epoch()?;
        self.spent.clear();
        let (mut kept, mut owed) = (0, false);
        for number in self.folder.numbers()?.into_iter().rev() {
            if self.is_running(&Choice::Number(number)) {
                continue;
            }
            match self.folder.record(number)? {
                Some(record) if kept < keep && is_background(&record) => kept += 1,
                Some(_) if self.folder.owed_to(number).is_some() => owed = true,
                Some(_) | None => self.folder.discard(number)?,
            }
        }
        let empty = kept == 0 && !owed && self.running.is_empty();
        if empty {
            self.cells.close();
            self.cells.tidy();
            self.folder.remove()?;
        }
        Ok(empty)
    }

    /// Says whether the folder is gone.
    pub fn release(&mut self) -> io::Result<bool> {
        self.clear(MAX_ENDED)
    }

    /// Says whether the folder is gone.
    pub fn forget(&mut self) -> io::Result<bool> {
        self.write_off(&Choice::All)?;
        self.clear(0)
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let pipes = self.running.iter().flat_map(Job::descriptors).chain(self.drains.iter().map(AsFd::as_fd));
        pipes.chain(self.cells.descriptors())
    }

    pub fn wake_at(&self) -> Option<Instant> {
        let steps = self.running.iter().map(Job::wake_at).chain(self.sweeps.iter().map(Sweep::next_step));
        steps.chain(self.cells.wake_at()).min()
    }

    /// Does what is due, and gives the jobs that have now ended.
    pub fn advance(&mut self, buffer: &mut [u8]) -> Vec<Status> {
        self.cells.advance();
        self.drains.retain_mut(|pipe| read_some(pipe, buffer).is_some());
        self.sweeps.retain_mut(|sweep| !sweep.step());
        let mut ended = Vec::new();
        for index in (0..self.running.len()).rev() {
            let Some(state) = self.running[index].advance(buffer) else { continue };
            let job = self.running.remove(index);
            self.spent.extend((!job.claim.background).then_some(job.number));
            let (status, remains, pipe) = job.finish(state, buffer);
            self.remains.push(remains);
            self.drains.extend(pipe);
            ended.push(status);
        }
        ended
    }

    /// Ends everything that is left. No process is to outlive its supervisor.
    pub fn leave(self) {
        let running = self.running.iter().map(Job::family);
        Sweep::new(self.remains.iter().map(|remains| remains.family).chain(running)).finish();
        self.sweeps.into_iter().for_each(Sweep::finish);
    }
}

fn is_background(record: &Record) -> bool {
    record.claim.as_ref().is_some_and(|claim| claim.background)
}
