//! Builds a view as a root of its own, in which nothing else of the host exists.
//!
//! Invariant: every source is opened, without following links, before the host's root is dropped,
//! and every target is named after that. So no link that a command made can lead outside.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Write},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::fs::{FileTypeExt, PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use pawl_paths::follow;
use rustix::{
    fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat, openat2},
    io::Errno,
    mount::{
        FsMountFlags, FsOpenFlags, MountAttrFlags as Flags, MountPropagationFlags, MoveMountFlags,
        OpenTreeFlags, UnmountFlags, fsconfig_create, fsconfig_set_string, fsmount, fsopen, mount_change,
        move_mount, open_tree, unmount,
    },
    process::{chdir, fchdir, geteuid, pivot_root},
};

use super::process::{Context, checked};
use crate::confine::{
    Plan,
    guards::Shield,
    view::{Access, View},
};

pub const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

/// A folder that only pawl's helpers can enter, and the place in it where folders are pinned.
const VAULT: &str = "/dev/.pawl";
const PINS: &str = "/dev/.pawl/pins";

/// Once process ids have wrapped, Linux gives out none below this.
const RESERVED_IDS: u64 = 300;
const MAX_IDS: u64 = 4 * 1024 * 1024;

const READ_ONLY: Flags = Flags::MOUNT_ATTR_RDONLY;
const PLAIN: Flags = Flags::MOUNT_ATTR_NOSUID.union(Flags::MOUNT_ATTR_NODEV);

enum Step {
    Attach(OwnedFd),
    /// An empty folder, which is made read-only once all that lies in it is there.
    Blank,
    Shield(Shield),
}

pub fn probe() -> io::Result<()> {
    restrict(&new_proc()?, READ_ONLY, 0)
}

pub(in crate::confine) fn build(plan: &Plan<'_>, sockets: &[PathBuf]) -> io::Result<()> {
    let view = plan.view;
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .context("private mounts")?;
    let proc = new_proc()?;
    // Root is exempt from the limit on processes, but not from running out of ids.
    if geteuid().is_root() && plan.confinement.processes > 0 && plan.means.limits_ids() {
        let ids = plan.confinement.processes.saturating_add(RESERVED_IDS).min(MAX_IDS);
        let file = openat(&proc, "sys/kernel/pid_max", OFlags::WRONLY, Mode::empty()).context("pid_max")?;
        File::from(file).write_all(ids.to_string().as_bytes()).context("pid_max")?;
    }
    restrict(&proc, READ_ONLY, 0)?;

    let mut steps: Vec<(PathBuf, Step)> = vec![
        ("/proc".into(), Step::Attach(proc)),
        ("/dev/pts".into(), Step::Attach(new("devpts", &[("ptmxmode", "0666")], Flags::MOUNT_ATTR_NOSUID)?)),
        ("/dev/shm".into(), Step::Attach(new("tmpfs", &[], PLAIN)?)),
        (PINS.into(), Step::Attach(blank()?)),
    ];
    for device in DEVICES.map(Path::new).into_iter().filter(|device| device.exists()) {
        steps.push((device.into(), Step::Attach(copy(device, READ_ONLY)?)));
    }
    for (path, source) in [("/tmp", "tmp"), ("/var/tmp", "var")] {
        if view.access(Path::new(path)) == Access::Hidden {
            steps.push((path.into(), Step::Attach(copy(&view.temp.join(source), PLAIN)?)));
        }
    }
    for (path, access) in &view.layers {
        let step = match access {
            Access::Read => Step::Attach(copy(path, PLAIN | READ_ONLY)?),
            Access::Write => Step::Attach(copy(path, PLAIN)?),
            Access::Hidden if path.is_dir() && !["/tmp", "/var/tmp"].map(Path::new).contains(&&**path) => {
                Step::Blank
            }
            Access::Hidden if path.is_file() => Step::Shield(Shield::Hide),
            Access::Hidden => continue,
        };
        steps.push((path.clone(), step));
    }
    let shields = plan.survey.shields.iter().filter(|(path, _)| !steps.iter().any(|(made, _)| made == *path));
    let shields = shields
        .map(|(path, shield)| (path.clone(), *shield))
        .chain(sockets.iter().map(|path| (path.clone(), Shield::Hide)));
    let shields: Vec<_> = shields.map(|(path, shield)| (path, Step::Shield(shield))).collect();
    steps.extend(shields);
    steps.sort_by(|a, b| a.0.cmp(&b.0));
    // Hiding a file takes `/dev/null`.
    steps.sort_by_key(|(path, _)| !path.starts_with("/dev"));
    let links = view.links.iter().filter(|link| view.access(link) == Access::Hidden);
    let links: Vec<_> = links.filter_map(|link| Some((link.clone(), fs::read_link(link).ok()?))).collect();

    let root = blank()?;
    attach(&root, &open(Path::new("/proc"))?)?;
    fchdir(&root)?;
    pivot_root(".", ".").context("pivot_root")?;
    unmount(".", UnmountFlags::DETACH)?;
    chdir("/")?;

    let mut blanks = vec![root];
    for (path, step) in steps {
        match step {
            Step::Attach(mount) => place(&mount, &path),
            Step::Blank => place(blanks.push_mut(blank()?), &path),
            Step::Shield(kind) => shield(&path, kind),
        }
        .context(path.display())?;
    }
    for (link, target) in
        links.into_iter().chain(DEVICE_LINKS.map(|(link, target)| (link.into(), target.into())))
    {
        // One that is there already, or can't be made, only leaves a second name missing.
        fs::create_dir_all(link.with_file_name("")).and_then(|()| symlink(target, &link)).ok();
    }
    fs::set_permissions(VAULT, fs::Permissions::from_mode(0o000))?;
    blanks.iter().try_for_each(|blank| restrict(blank, READ_ONLY, 0))
}

/// A file that is gone by now, or that even a helper can't reach, needs no shield.
pub(in crate::confine) fn shield(path: &Path, shield: Shield) -> io::Result<()> {
    let target = match open(path) {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => return Ok(()),
        target => target.context(path.display())?,
    };
    let mount = match shield {
        Shield::Pin if is_folder(&target)? => return pin(&target).context(path.display()),
        Shield::Pin => copy_of(&target, Flags::empty())?,
        Shield::Freeze => copy_of(&target, READ_ONLY)?,
        Shield::Hide if is_folder(&target)? => new("tmpfs", &[("mode", "0")], PLAIN | READ_ONLY)?,
        // A device on a mount without devices can't be opened.
        Shield::Hide => copy(Path::new("/dev/null"), PLAIN | READ_ONLY)?,
    };
    attach(&mount, &target).context(path.display())
}

/// A folder can't be moved or removed while something is mounted on it, under any of its names. So
/// that is done under a second name out of reach. A mount in plain sight would make moving a file out
/// of the folder a move between file systems, which `git mv` and many others can't do.
fn pin(folder: &OwnedFd) -> io::Result<()> {
    let alias = Path::new(PINS).join(format!("{:x}", crate::random()));
    place(&copy_of(folder, READ_ONLY)?, &alias)?;
    place(&blank()?, &alias)
}

/// The sockets in the view that something on the host has bound by now.
pub(in crate::confine) fn host_sockets(view: &View) -> io::Result<Vec<PathBuf>> {
    let table = fs::read("/proc/net/unix")?;
    let table = String::from_utf8_lossy(&table);
    let named: BTreeSet<_> = table.lines().filter_map(|line| Some(&line[line.find(" /")? + 1..])).collect();
    let paths = named.into_iter().map(|path| follow(Path::new(path)).end);
    let is_socket = |path: &PathBuf| path.metadata().is_ok_and(|file| file.file_type().is_socket());
    Ok(paths.filter(|path| view.access(path) != Access::Hidden).filter(is_socket).collect())
}

pub fn open(path: &Path) -> Result<OwnedFd, Errno> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

pub fn is_folder(file: &OwnedFd) -> io::Result<bool> {
    Ok(FileType::from_raw_mode(fstat(file)?.st_mode).is_dir())
}

fn new_proc() -> io::Result<OwnedFd> {
    new("proc", &[("hidepid", "ptraceable")], PLAIN | Flags::MOUNT_ATTR_NOEXEC)
}

fn blank() -> io::Result<OwnedFd> {
    new("tmpfs", &[("mode", "0755")], PLAIN)
}

fn new(kind: &str, options: &[(&str, &str)], flags: Flags) -> io::Result<OwnedFd> {
    let make = || {
        let system = fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
        options.iter().try_for_each(|(key, value)| fsconfig_set_string(&system, *key, *value))?;
        fsconfig_create(&system)?;
        fsmount(&system, FsMountFlags::FSMOUNT_CLOEXEC, flags)
    };
    make().context(format_args!("mounting {kind}"))
}

fn copy(path: &Path, flags: Flags) -> io::Result<OwnedFd> {
    copy_of(&open(path).context(path.display())?, flags).context(path.display())
}

fn copy_of(source: &OwnedFd, flags: Flags) -> io::Result<OwnedFd> {
    let how =
        OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_EMPTY_PATH;
    let mount = open_tree(source, "", how | OpenTreeFlags::AT_RECURSIVE)?;
    restrict(&mount, flags, libc::AT_RECURSIVE)?;
    Ok(mount)
}

#[allow(unsafe_code)]
fn restrict(mount: &OwnedFd, flags: Flags, reach: i32) -> io::Result<()> {
    let change =
        libc::mount_attr { attr_set: flags.bits().into(), attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (mount, how) = (mount.as_raw_fd(), libc::AT_EMPTY_PATH | reach);
    // SAFETY: the path ends in NUL, and the size is that of `change`. rustix lacks this call.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount,
            c"".as_ptr(),
            how,
            &raw const change,
            size_of_val(&change),
        )
    })
    .map(drop)
}

/// Attaches a mount, after making a place for it where there is none.
fn place(mount: &OwnedFd, path: &Path) -> io::Result<()> {
    if is_folder(mount)? {
        fs::create_dir_all(path)?;
    } else if !path.exists() {
        fs::create_dir_all(path.with_file_name(""))?;
        File::create_new(path)?;
    }
    attach(mount, &open(path)?)
}

fn attach(mount: &OwnedFd, target: &OwnedFd) -> io::Result<()> {
    let how = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(move_mount(mount, "", target, "", how)?)
}
