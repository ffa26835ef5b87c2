//! A cell on macOS: each command runs under `sandbox-exec` with the cell's Seatbelt profile.
//!
//! This has never run on a Mac. Paths reach the profile as parameters, so none needs quoting.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    ffi::OsString,
    io,
    net::{Ipv4Addr, TcpListener},
    os::{fd::BorrowedFd, unix::process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, ExitStatus},
    time::Instant,
};

use pawl_core::commands::Protection;
use rustix::process::{Pid, Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};

use super::{
    Plan, Variables,
    environment::PROXIES,
    guards::Shield,
    view::{Access, View},
};
use crate::{
    proxy::Proxy,
    supervisor::spawn::{Streams, shell_command, spawn_apart},
};

const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// Of two rules that match, the later one wins.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.trustd.agent"))
(allow network-bind network-inbound (local ip "localhost:*"))
"#;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Means {}

impl Means {
    pub fn probe(_namespaces: bool, _landlock: u32) -> Result<Self, String> {
        Path::new(PROGRAM).exists().then_some(Self {}).ok_or_else(|| format!("this system has no {PROGRAM}"))
    }

    pub fn protection(self) -> Protection {
        Protection::Partial(
            "the macOS sandbox is untested; it has no limit on processes, and commands can't use /tmp or \
             connect to their own servers"
                .into(),
        )
    }

    pub(super) fn temp(self, view: &View) -> PathBuf {
        view.temp.join("tmp")
    }
}

pub struct Network {
    pub proxy: Proxy,
}

/// Servers listen on the user's own loopback, so there are no ports to forward.
impl Network {
    pub fn new(_: Means) -> io::Result<Self> {
        Ok(Self { proxy: Proxy::new(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?)? })
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.proxy.descriptors().into_iter()
    }

    pub fn wake_at(&self) -> Option<Instant> {
        None
    }

    pub fn advance(&self) {
        self.proxy.advance();
    }

    pub fn look(&self) {}

    pub fn taken_ports(&self) -> Vec<u16> {
        Vec::new()
    }
}

pub struct Jail {
    layers: Vec<(PathBuf, Access)>,
    shields: RefCell<BTreeMap<PathBuf, Shield>>,
    proxy: u16,
    workspace: PathBuf,
    variables: Variables,
    file_size: u64,
}

impl Jail {
    pub(super) fn new(plan: &Plan<'_>, network: &Network) -> io::Result<Self> {
        let jail = Self {
            layers: plan.view.layers.clone(),
            shields: plan.survey.shields.clone().into(),
            proxy: network.proxy.port(),
            workspace: plan.view.workspace.clone(),
            variables: plan.variables.clone(),
            file_size: plan.confinement.file_size,
        };
        let script = plan.settings.as_script(&plan.private);
        jail.spawn(&script, "", None, Streams::piped(None)?.0)?.0.wait()?;
        Ok(jail)
    }

    pub fn is_alive(&self) -> bool {
        true
    }

    pub(super) fn shield(&self, shields: &BTreeMap<PathBuf, Shield>, _: &Network) -> io::Result<()> {
        self.shields.replace(shields.clone());
        Ok(())
    }

    /// `sandbox-exec` and its arguments.
    fn wrapper(&self) -> Vec<OsString> {
        let shields = self.shields.borrow();
        let mut rules = Vec::new();
        for (path, access) in &self.layers {
            rules.push((
                path,
                match access {
                    Access::Hidden => "(deny file-read-data file-read-xattr file-write* (subpath @))",
                    Access::Read => "(allow file-read* file-map-executable (subpath @))",
                    Access::Write => "(allow file-read* file-map-executable file-write* (subpath @))",
                },
            ));
        }
        rules.extend(shields.iter().map(|(path, shield)| {
            (
                path,
                match shield {
                    Shield::Pin => "(deny file-write-unlink (literal @))",
                    Shield::Freeze => "(deny file-write* (subpath @))",
                    Shield::Hide => "(deny file-read-data file-read-xattr file-write* (subpath @))",
                },
            )
        }));
        rules.sort_by_key(|(path, _)| *path);
        let mut profile =
            format!("{BASE}(allow network-outbound (remote ip \"localhost:{}\"))\n", self.proxy);
        let mut words = vec![OsString::from(PROGRAM)];
        for (index, (path, rule)) in rules.into_iter().enumerate() {
            profile += &rule.replace('@', &format!("(param \"P{index}\")"));
            words.push_mut(format!("-DP{index}=").into()).push(path);
        }
        words.extend(["-p".into(), profile.into()]);
        words
    }

    #[allow(unsafe_code)]
    pub fn spawn(
        &self,
        command: &str,
        proxy: &str,
        mark: Option<u64>,
        streams: Streams,
    ) -> io::Result<Inmate> {
        let mut command = shell_command(&self.wrapper(), command, &self.variables, &self.workspace, streams)?;
        command.envs(PROXIES.map(|name| (name, proxy)));
        if let limit @ Some(1..) = Some(self.file_size) {
            // SAFETY: this is a bare system call that neither allocates nor locks.
            unsafe {
                command.pre_exec(move || {
                    Ok(setrlimit(Resource::Fsize, Rlimit { current: limit, maximum: limit })?)
                })
            };
        }
        spawn_apart(command, mark).map(Inmate)
    }
}

pub struct Inmate(Child);

impl Inmate {
    pub fn notice(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.0.try_wait()
    }

    pub fn id(&self) -> Option<Pid> {
        Some(Pid::from_child(&self.0))
    }
}
