//! A home and a workspace, and a way to watch processes without sleeping.

use std::{
    fs,
    os::fd::AsFd,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use pawl_core::{
    CancellationToken,
    commands::{Commands, Job, JobState, Report},
    id::SessionId,
};
use pawl_sandbox::Supervisors;
use tempfile::TempDir;
use tokio::{io::AsyncReadExt, net::unix::pipe};

/// Too deep for the path of a socket.
fn run_folder(root: &Path) -> PathBuf {
    root.join("deep".repeat(30)).join("run")
}

/// What a new pawl process would have.
pub fn client(root: &Path) -> Supervisors {
    Supervisors::new(run_folder(root), std::env::vars_os().filter(|(name, _)| name == "PATH").collect())
}

pub async fn job_in(root: &Path, number: u64, command: &str) -> Job {
    let session = "s1".parse().unwrap();
    Job {
        epoch: client(root).epoch(&session).await.unwrap(),
        session,
        run: "r1".into(),
        keep_from: u64::MAX,
        number,
        command: command.into(),
        directory: root.into(),
        timeout: Duration::from_secs(60),
        background: false,
        sandbox: None,
    }
}

pub struct Bench {
    pub commands: Supervisors,
    pub session: SessionId,
    pub root: TempDir,
    next: AtomicU64,
}

impl Bench {
    pub fn new() -> Self {
        let root = TempDir::new().unwrap();
        Self { commands: client(root.path()), session: "s1".parse().unwrap(), root, next: 1.into() }
    }

    pub async fn job(&self, command: &str) -> Job {
        job_in(self.root.path(), self.next.fetch_add(1, Ordering::Relaxed), command).await
    }

    pub async fn background(&self, command: &str) -> Job {
        let job = Job { background: true, ..self.job(command).await };
        assert_eq!(self.run(&job).await.0, JobState::Running);
        job
    }

    pub async fn report(&self, job: &Job) -> Report {
        self.commands.run(job, &CancellationToken::new()).await.unwrap()
    }

    pub async fn run(&self, job: &Job) -> (JobState, String) {
        seen(self.report(job).await)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.root.path().join("log")).unwrap_or_default()
    }

    pub fn session_folder(&self) -> PathBuf {
        run_folder(self.root.path()).join(self.session.file_name())
    }

    pub fn fifo(&self, name: &str) -> PathBuf {
        let path = self.root.path().join(name);
        assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
        path
    }

    pub fn pulse(&self, name: &str) -> Pulse {
        Pulse(pipe::OpenOptions::new().open_receiver(self.fifo(name)).unwrap())
    }
}

pub fn seen(report: Report) -> (JobState, String) {
    (report.state, report.output.map(|path| fs::read_to_string(path).unwrap()).unwrap_or_default())
}

/// A named pipe that processes hold open for as long as they live.
pub struct Pulse(pipe::Receiver);

impl Pulse {
    /// Waits for a line.
    pub async fn beat(&mut self) {
        assert_eq!(self.0.read_u8().await.unwrap(), b'\n');
    }

    pub fn is_alive(&self) -> bool {
        rustix::io::read(self.0.as_fd(), &mut [0]) != Ok(0)
    }

    pub async fn stop(&mut self) {
        let end = tokio::time::timeout(Duration::from_secs(60), self.0.read(&mut [0])).await;
        assert_eq!(end.unwrap().unwrap(), 0);
    }
}
