//! The owner of one session's commands: a loop around `poll`. Only connections get threads.
//!
//! Invariant: it listens for as long as a job runs, and has recorded every ending before it stops.
//! So when nobody listens, a claim without an ending means that its supervisor died.

mod complaints;
mod family;
mod input;
mod job;
mod jobs;
mod peer;
pub mod spawn;
mod spool;

use std::{
    io::{self, ErrorKind},
    os::unix::net::UnixListener,
    time::{Duration, Instant},
};

use pawl_core::commands::JobState;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
};

use self::{
    jobs::Jobs,
    peer::{Awaited, Peer},
};
use crate::{
    folder::Folder,
    protocol::{Choice, Reply, Request, Status},
};

/// The most that is read from one source before the others get their turn.
const CHUNK: usize = 64 * 1024;

/// Where a supervisor runs.
#[derive(Clone, Copy)]
pub enum Host {
    Process,
    /// Inside another program, whose signals, limits and children are not its to touch.
    Thread,
}

struct Supervisor {
    folder: Folder,
    listener: UnixListener,
    jobs: Jobs,
    /// Whether the folder has been removed, and the socket with it.
    retired: bool,
}

/// Serves until no client is connected and no job runs.
pub fn serve(folder: Folder, listener: UnixListener, host: Host) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let jobs = Jobs::take_over(folder.clone(), host)?;
    let mut supervisor = Supervisor { folder, listener, jobs, retired: false };
    let outcome = supervisor.work();
    drop(supervisor.listener);
    supervisor.jobs.leave();
    outcome
}

impl Supervisor {
    fn work(&mut self) -> io::Result<()> {
        let mut peers = Vec::new();
        let mut buffer = vec![0; CHUNK];
        loop {
            self.accept(&mut peers)?;
            for peer in &mut peers {
                peer.flush();
                for request in peer.receive(&mut buffer) {
                    let reply = match request {
                        Ok(request) => self.begin(peer, request),
                        Err(error) => Ok(Some(Err(format!(
                            "this session's supervisor is from another version of pawl ({error}); let its jobs end"
                        )))),
                    };
                    self.answer(peer, reply);
                }
            }
            let ended = self.jobs.advance(&mut buffer);
            for peer in &mut peers {
                let reply = self.complete(peer, &ended);
                self.answer(peer, reply);
                if self.retired {
                    return Ok(());
                }
            }
            peers.retain(Peer::is_open);
            if peers.is_empty() && !self.jobs.is_running(&Choice::All) {
                return Ok(());
            }
            if !ended.is_empty() {
                self.jobs.prepare();
            }
            self.wait(&peers)?;
        }
    }

    fn accept(&self, peers: &mut Vec<Peer>) -> io::Result<()> {
        loop {
            match self.listener.accept() {
                // A connection that can't be set up is dropped, and its client asks again.
                Ok((stream, _)) => peers.extend(Peer::new(stream)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Answers a request, or notes what its answer waits for.
    fn begin(&mut self, peer: &mut Peer, request: Request) -> io::Result<Option<Reply>> {
        let running = |status: &Status| status.progress.state == JobState::Running;
        peer.awaits = Some(match request {
            Request::Run(order) => match self.jobs.run(&order)? {
                Ok(status) if running(&status) && (order.cancelled || !order.background) => {
                    Awaited::Job { number: order.number, until: None }
                }
                settled => return Ok(Some(settled.map(|status| vec![status]))),
            },
            Request::Cancel => {
                if let Some(Awaited::Job { number, .. }) = peer.awaits {
                    self.jobs.end(&Choice::Number(number));
                }
                return Ok(None);
            }
            Request::List => return Ok(Some(Ok(self.jobs.list()?))),
            Request::Watch { number, wait } => match self.jobs.background(number)? {
                Some(status) if running(&status) => Awaited::Job { number, until: Some(after(wait)) },
                settled => return Ok(Some(Ok(settled.into_iter().collect()))),
            },
            Request::End(choice) => {
                self.jobs.end(&choice);
                self.jobs.write_off(&choice)?;
                Awaited::Ended(choice)
            }
            Request::Control(control) => {
                return Ok(Some(self.jobs.control(control).map(|status| vec![status])));
            }
            Request::Halt => Awaited::Halted(self.jobs.halt()),
            Request::Release => {
                self.jobs.end_remains(&Choice::All);
                Awaited::Release
            }
            Request::Forget => {
                self.jobs.end(&Choice::All);
                Awaited::Forget
            }
        });
        Ok(None)
    }

    /// The answer that a client waits for, once it is due.
    fn complete(&mut self, peer: &Peer, ended: &[Status]) -> io::Result<Option<Reply>> {
        let swept = !self.jobs.is_sweeping();
        match &peer.awaits {
            Some(Awaited::Job { number, until }) => {
                return Ok(match ended.iter().find(|status| status.number == *number) {
                    Some(status) => {
                        self.folder.settle(*number)?;
                        Some(Ok(vec![status.clone()]))
                    }
                    None if until.is_some_and(|until| until <= Instant::now()) => {
                        Some(Ok(self.jobs.background(*number)?.into_iter().collect()))
                    }
                    None => self.jobs.question(*number)?.map(|status| Ok(vec![status])),
                });
            }
            Some(Awaited::Ended(choice)) if swept && !self.jobs.is_running(choice) => {}
            Some(Awaited::Halted(jobs))
                if swept && !jobs.iter().any(|job| self.jobs.is_running(&Choice::Number(job.number))) =>
            {
                self.jobs.close_cells();
                return Ok(Some(Ok(jobs.clone())));
            }
            Some(Awaited::Release) if swept => self.retired = self.jobs.release()?,
            Some(Awaited::Forget) if swept && !self.jobs.is_running(&Choice::All) => {
                self.retired = self.jobs.forget()?;
            }
            Some(Awaited::Ended(_) | Awaited::Halted(_) | Awaited::Release | Awaited::Forget) | None => {
                return Ok(None);
            }
        }
        Ok(Some(Ok(Vec::new())))
    }

    fn answer(&self, peer: &mut Peer, reply: io::Result<Option<Reply>>) {
        if let Some(reply) = reply.unwrap_or_else(|error| Some(Err(self.folder.explain(&error)))) {
            peer.answer(&reply);
        }
    }

    fn wait(&self, peers: &[Peer]) -> io::Result<()> {
        let mut interests = vec![PollFd::new(&self.listener, PollFlags::IN)];
        interests.extend(peers.iter().map(Peer::interest));
        interests
            .extend(self.jobs.descriptors().map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)));
        let watches = peers.iter().filter_map(|peer| match peer.awaits {
            Some(Awaited::Job { until, .. }) => until,
            Some(Awaited::Ended(_) | Awaited::Halted(_) | Awaited::Release | Awaited::Forget) | None => None,
        });
        let due = watches.chain(self.jobs.wake_at()).min();
        // An hour at most, as some systems count the timeout in 32 bits of milliseconds.
        let pause =
            due.map(|due| due.saturating_duration_since(Instant::now()).min(Duration::from_secs(3600)));
        match poll(
            &mut interests,
            pause.map(Timespec::try_from).transpose().map_err(io::Error::other)?.as_ref(),
        ) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

/// The moment when `wait` has passed. Beyond a century it makes no difference.
fn after(wait: Duration) -> Instant {
    Instant::now() + wait.min(Duration::from_secs(100 * 365 * 24 * 3600))
}
