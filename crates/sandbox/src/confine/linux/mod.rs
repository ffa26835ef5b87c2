//! A cell on Linux: a confined [spawner](spawner) whose children inherit its mounts, Landlock domain
//! and seccomp filter, so that a command costs only a spawn.
//!
//! Invariant: the spawner holds no privilege and no descriptor but its line to the supervisor, and
//! leaves when that closes. With namespaces it is their first process, so all in them ends with it.

mod means;
mod mounts;
mod network;
mod ports;
mod process;
mod rules;
mod seccomp;
mod spawner;

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashSet},
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    path::{Path, PathBuf},
};

use rustix::{
    fs::{AtFlags, Statx, StatxAttributes, StatxFlags, statx},
    net::{RecvFlags, recv},
    process::{DumpableBehavior, Resource, Rlimit, getrlimit, set_dumpable_behavior, setrlimit, setsid},
    thread::{
        self, CapabilitySet, CapabilitySets, LinkNameSpaceType, UnshareFlags, move_into_link_name_space,
    },
};

use self::process::{Context, fork, in_child, send, unshare};
pub use self::{means::Means, network::Network, spawner::Inmate};
use super::{Plan, guards::Shield};
use crate::supervisor::spawn::Streams;

pub struct Jail {
    line: UnixStream,
    mounts: Option<Mounts>,
}

struct Mounts {
    root: OwnedFd,
    namespace: OwnedFd,
    /// The folders that are pinned, which does not show on them.
    pinned: RefCell<HashSet<(u32, u32, u64)>>,
}

impl Mounts {
    fn look_at(&self, path: &Path) -> Option<Statx> {
        statx(&self.root, path.strip_prefix("/").ok()?, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::INO).ok()
    }

    fn lacks(&self, path: &Path, shield: Shield) -> bool {
        self.look_at(path).is_some_and(|file| {
            let is_pinned = shield == Shield::Pin && self.pinned.borrow().contains(&identity(file));
            !is_pinned && !file.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)
        })
    }

    fn note_pins(&self, shields: &BTreeMap<PathBuf, Shield>) {
        let pins = shields.iter().filter(|(_, shield)| **shield == Shield::Pin);
        // A pin keeps a folder's number from being used again, but not a link's.
        let is_folder = |file: &Statx| u32::from(file.stx_mode) & libc::S_IFMT == libc::S_IFDIR;
        let folders = pins.filter_map(|(path, _)| self.look_at(path)).filter(is_folder);
        self.pinned.borrow_mut().extend(folders.map(identity));
    }
}

fn identity(file: Statx) -> (u32, u32, u64) {
    (file.stx_dev_major, file.stx_dev_minor, file.stx_ino)
}

impl Jail {
    pub(super) fn new(plan: &Plan<'_>, network: &Network) -> io::Result<Self> {
        let (line, far) = process::line()?;
        let hides_sockets = plan.means.namespaces && !plan.means.guards_sockets();
        let sockets = if hides_sockets { mounts::host_sockets(plan.view)? } else { Vec::new() };
        // The spawner is a grandchild, as only a child enters a new namespace of process ids.
        in_child(|| {
            if plan.means.namespaces {
                network.enter()?;
                unshare(UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC)?;
            }
            fork(|| {
                process::keep_only(&far);
                process::report(&far, confine(plan, &sockets, network.proxy.port()))?;
                spawner::serve(&far, plan)
            })
            .map(drop)
        })?;
        drop(far);
        let mut handed = process::outcome(&line)?.into_iter();
        let mounts = match (handed.next(), handed.next()) {
            (Some(root), Some(namespace)) => Some(Mounts { root, namespace, pinned: RefCell::default() }),
            (Some(requests), None) => seccomp::supply_sockets(requests).map(|()| None)?,
            (None, _) => None,
        };
        mounts.iter().for_each(|mounts| mounts.note_pins(&plan.survey.shields));
        Ok(Self { line, mounts })
    }

    pub fn is_alive(&self) -> bool {
        recv(&self.line, &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT) == Err(rustix::io::Errno::AGAIN)
    }

    /// Mounts the shields that are missing: new ones, and those that fell off a file which was
    /// replaced from outside.
    pub(super) fn shield(&self, shields: &BTreeMap<PathBuf, Shield>, network: &Network) -> io::Result<()> {
        let Some(made) = &self.mounts else { return Ok(()) };
        let missing: Vec<_> = shields.iter().filter(|(path, shield)| made.lacks(path, **shield)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        // Landlock keeps the spawner from mounting.
        in_child(|| {
            network.enter()?;
            move_into_link_name_space(made.namespace.as_fd(), Some(LinkNameSpaceType::Mount))?;
            missing.iter().try_for_each(|(path, shield)| mounts::shield(path, **shield))
        })?;
        made.note_pins(shields);
        Ok(())
    }

    pub fn spawn(
        &self,
        command: &str,
        proxy: &str,
        mark: Option<u64>,
        streams: Streams,
    ) -> io::Result<Inmate> {
        let (line, far) = process::line()?;
        let outputs = [far.as_fd(), streams.output.as_fd(), streams.errors.as_fd()];
        let handed = Vec::from_iter(outputs.into_iter().chain(streams.input.as_ref().map(AsFd::as_fd)));
        send(&self.line, &[0], &handed)?;
        drop(far);
        Inmate::start(line, command, proxy, mark)
    }
}

/// Confines this process for good, and gives the descriptors that the supervisor needs.
fn confine(plan: &Plan<'_>, sockets: &[PathBuf], proxy: u16) -> io::Result<Vec<OwnedFd>> {
    let (means, limits) = (plan.means, plan.confinement);
    setsid()?;
    let mut handed = Vec::new();
    let mut processes = limits.processes;
    if means.namespaces {
        mounts::build(plan, sockets)?;
        handed.extend([File::open("/")?, File::open("/proc/self/ns/mnt")?].map(OwnedFd::from));
    } else if processes > 0 {
        // Outside a user namespace, the limit counts all of the user's threads.
        let load = fs::read_to_string("/proc/loadavg")?;
        processes = processes
            .saturating_add(load.split([' ', '/']).nth(4).and_then(|all| all.parse().ok()).unwrap_or(0));
    }
    for (resource, limit) in [(Resource::Nproc, processes), (Resource::Fsize, limits.file_size)] {
        if limit > 0 {
            lower(resource, limit)?;
        }
    }
    // A dump would be handed to a program outside.
    lower(Resource::Core, 0)?;
    thread::set_no_new_privs(true)?;
    rules::enforce(plan.view, means, proxy).context("Landlock")?;
    let none = CapabilitySet::empty();
    thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    // This process is a copy of the supervisor, with the user's whole environment in its memory.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    handed.extend(seccomp::enforce(means).context("seccomp")?);
    Ok(handed)
}

fn lower(resource: Resource, limit: u64) -> io::Result<()> {
    let limit = Some(getrlimit(resource).maximum.map_or(limit, |most| most.min(limit)));
    Ok(setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}
