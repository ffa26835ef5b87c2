//! Confined commands on the real kernel. Every secret is made up, and every file, process and
//! listener that a command aims at is the test's own.
//!
//! Each test runs with all that the kernel offers and with less. Under root it runs again as `nobody`.

mod files;
mod guarded;
mod guests;
mod host;
mod network;
mod work;

use std::{
    ffi::OsString,
    fs,
    os::unix::{fs::symlink, process::CommandExt},
    path::PathBuf,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use libtest_mimic::Trial;
use pawl_core::{
    CancellationToken,
    commands::{Commands, Findings, Hosts, Job, JobState, Protection, Report, Sandbox},
    confinement::Confinement,
    id::SessionId,
};
use pawl_sandbox::Supervisors;
use tempfile::TempDir;

use crate::bench::seen;

const SECRET: &str = "made-up-secret";
const PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const NOBODY: u32 = 65534;

/// The most that a test may use of the kernel.
#[derive(Clone, Copy, PartialEq)]
struct Kernel {
    name: &'static str,
    namespaces: bool,
    landlock: u32,
}

const FULL: Kernel = Kernel { name: "full", namespaces: true, landlock: u32::MAX };
const NO_LANDLOCK: Kernel = Kernel { name: "no_landlock", namespaces: true, landlock: 0 };
const NO_NAMESPACES: Kernel = Kernel { name: "no_namespaces", namespaces: false, landlock: u32::MAX };
const OLDER: Kernel = Kernel { name: "no_namespaces_landlock_6", namespaces: false, landlock: 6 };

const ALL: &[Kernel] = &[FULL, NO_LANDLOCK, NO_NAMESPACES, OLDER];
const MOUNTS: &[Kernel] = &[FULL, NO_LANDLOCK];
const BOTH: &[Kernel] = &[FULL, NO_NAMESPACES];

pub fn trials() -> Vec<Trial> {
    [files::trials(), guarded::trials(), guests::trials(), host::trials(), network::trials(), work::trials()]
        .into_iter()
        .flatten()
        .collect()
}

fn trials_of<F: Future<Output = ()> + 'static>(
    name: &str,
    kernels: &[Kernel],
    test: fn(Site) -> F,
) -> Vec<Trial> {
    let mut trials = Vec::new();
    for &kernel in kernels {
        let name = format!("confined::{name}::{}", kernel.name);
        let lacking = !kernel.is_offered();
        trials.push(crate::trial(&name, move || test(Site::new(kernel))).with_ignored_flag(lacking));
        if rustix::process::geteuid().is_root() {
            let trial = Trial::test(format!("{name}::as_nobody"), move || {
                let mut again = Command::new("/proc/self/exe");
                again.args(["--exact", &name]).env_clear().env("PATH", PATH).current_dir("/");
                let output = again.uid(NOBODY).gid(NOBODY).output()?;
                let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
                if output.status.success() { Ok(()) } else { Err(said.into()) }
            });
            trials.push(trial.with_ignored_flag(lacking));
        }
    }
    trials
}

/// Lists a module's tests, each with the kernels that it runs on.
macro_rules! on_kernels {
    ($($test:ident: $kernels:expr),* $(,)?) => {
        pub fn trials() -> Vec<libtest_mimic::Trial> {
            [$(super::trials_of(stringify!($test), $kernels, $test)),*].into_iter().flatten().collect()
        }
    };
}
use on_kernels;

impl Kernel {
    fn is_offered(self) -> bool {
        static OFFERED: [std::sync::OnceLock<bool>; 2] = [const { std::sync::OnceLock::new() }; 2];
        // Each means is tried without the other.
        let landlock = if self.namespaces { 0 } else { u32::MAX };
        *OFFERED[usize::from(self.namespaces)].get_or_init(|| {
            let commands =
                Supervisors::new(PathBuf::new(), Vec::new()).with_kernel(self.namespaces, landlock);
            !matches!(commands.protection(), Protection::None(_))
        })
    }
}

/// A user's home folder with a key in it, pawl's home, and the workspace `home/project`.
struct Site {
    kernel: Kernel,
    root: PathBuf,
    workspace: PathBuf,
    session: SessionId,
    environment: Vec<(OsString, OsString)>,
    confinement: Confinement,
    read_only: bool,
    hosts: Hosts,
    commands: std::sync::OnceLock<Supervisors>,
    next: AtomicU64,
    _folder: TempDir,
}

impl Site {
    fn new(kernel: Kernel) -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let home = root.join("home");
        let site = Self {
            kernel,
            workspace: home.join("project"),
            session: "s1".parse().unwrap(),
            environment: vec![("PATH".into(), PATH.into()), ("HOME".into(), home.clone().into())],
            confinement: Confinement {
                pawl_home: home.join(".pawl"),
                user_home: Some(home),
                ..Confinement::default()
            },
            read_only: false,
            hosts: Hosts::default(),
            commands: Default::default(),
            next: 1.into(),
            root,
            _folder: folder,
        };
        fs::create_dir_all(&site.workspace).unwrap();
        site.put("~/.ssh/id", SECRET);
        site.put("~/.pawl/config.toml", SECRET);
        site.put("~/.gitconfig", "[user]\nname = Ada Example\nemail = ada@example.com\n");
        site
    }

    /// Variables that are set after the first job count for nothing.
    fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.environment.retain(|(other, _)| other != name);
        self.environment.push((name.into(), value.into()));
    }

    fn commands(&self) -> &Supervisors {
        self.commands.get_or_init(|| {
            Supervisors::new(self.confinement.pawl_home.join("run"), self.environment.clone())
                .with_kernel(self.kernel.namespaces, self.kernel.landlock)
        })
    }

    /// A name in the workspace, or with `~/` in the home folder.
    fn path(&self, name: &str) -> PathBuf {
        name.strip_prefix("~/")
            .map_or_else(|| self.workspace.join(name), |name| self.root.join("home").join(name))
    }

    fn put(&self, name: &str, content: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn link(&self, name: &str, target: &str) {
        symlink(self.path(target), self.path(name)).unwrap();
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs a script in the workspace as the user would, outside the sandbox.
    #[track_caller]
    fn user(&self, script: &str) -> String {
        let mut shell = Command::new("bash");
        shell.args(["-ec", script]).env_clear().envs(self.environment.clone()).current_dir(&self.workspace);
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    async fn job(&self, command: &str) -> Job {
        Job {
            epoch: self.commands().epoch(&self.session).await.unwrap(),
            session: self.session.clone(),
            run: "r1".into(),
            keep_from: u64::MAX,
            number: self.next.fetch_add(1, Ordering::Relaxed),
            command: command.into(),
            directory: self.workspace.clone(),
            timeout: Duration::from_secs(120),
            background: false,
            sandbox: Some(Sandbox {
                guest: None,
                confinement: Arc::new(self.confinement.clone()),
                read_only: self.read_only,
                hosts: self.hosts.clone(),
            }),
        }
    }

    async fn report(&self, job: &Job) -> Report {
        self.commands().run(job, &CancellationToken::new()).await.unwrap()
    }

    async fn run(&self, command: &str) -> (JobState, String, Findings) {
        let report = self.report(&self.job(command).await).await;
        let findings = report.findings.clone().unwrap();
        let (state, output) = seen(report);
        (state, output, findings)
    }

    /// The output of a command that must succeed.
    async fn ok(&self, command: &str) -> String {
        let (state, output, _) = self.run(command).await;
        assert_eq!(state, JobState::Exited(0), "{command}: {output}");
        output
    }

    /// Each command must fail, and not for want of a program.
    async fn refused(&self, commands: &[&str]) {
        for command in commands {
            let (state, output, _) = self.run(command).await;
            assert!(matches!(state, JobState::Exited(1..=126 | 128 | 255)), "{command}: {state:?}: {output}");
            assert!(!output.contains(SECRET) && !output.contains("yntax"), "{command}: {output}");
        }
    }

    /// Ends the run, so that the next command's sandbox is built anew.
    async fn release(&self) {
        self.commands().release(&self.session).await.unwrap();
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // The test's own runtime can't be entered twice.
        std::thread::scope(|scope| drop(scope.spawn(|| crate::wait(self.commands().forget(&self.session)))));
    }
}
