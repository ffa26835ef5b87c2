//! Starts a supervisor: as a detached copy of this program where it has opted in, else on a thread.
//!
//! Invariant: a supervisor process holds nothing of its parent's but the listener, which it gets as
//! its standard input. No pipe, terminal or lease stays open because of it.

use std::{
    env,
    ffi::OsString,
    fs, io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net::UnixListener, process::CommandExt},
    },
    path::PathBuf,
    process::{self, Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use crate::{
    confined,
    folder::{Folder, boot_id},
    supervisor::{Host, serve},
};

/// The program name that asks a process to be a supervisor.
const NAME: &str = "pawl-supervisor";

static OPTED_IN: AtomicBool = AtomicBool::new(false);

/// Lets commands outlive this process. Call it first in `main`.
///
/// In a process that was started as a supervisor, or to keep a [confined](crate::confined) program, it serves
/// and never returns.
pub fn supervise_if_asked() {
    let mut arguments = env::args_os();
    match (arguments.next(), arguments.next()) {
        (Some(name), Some(folder)) if name == NAME => {
            let served =
                settle().and_then(|listener| serve(Folder::new(folder.into()), listener, Host::Process));
            process::exit(served.is_err().into())
        }
        (Some(name), None) if name == confined::NAME => confined::keep(),
        _ => OPTED_IN.store(true, Ordering::Relaxed),
    }
}

pub fn is_opted_in() -> bool {
    OPTED_IN.load(Ordering::Relaxed)
}

pub fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() }
}

pub fn launch(
    folder: &Folder,
    listener: UnixListener,
    environment: &[(OsString, OsString)],
) -> io::Result<()> {
    // Without a boot id, two processes can't agree on an epoch.
    if !is_opted_in() || boot_id().is_err() {
        let folder = folder.clone();
        return thread::Builder::new()
            .name(NAME.into())
            .spawn(|| serve(folder, listener, Host::Thread))
            .map(drop);
    }
    let mut command = Command::new(own_program()?);
    command.arg0(NAME).arg(std::path::absolute(folder.path())?).current_dir("/");
    // The dynamic loader may need some of these; pawl's own keys are not among them.
    command.env_clear().envs(environment.iter().map(|(name, value)| (name, value)));
    command.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(Stdio::null());
    detach(&mut command);
    command.spawn()?.wait().map(drop)
}

/// Makes the program a grandchild in a session of its own: out of reach of signals to pawl's process
/// group, and not pawl's to reap.
#[allow(unsafe_code)]
fn detach(command: &mut Command) {
    // SAFETY: `setsid`, `fork` and `_exit` may all be called between fork and exec.
    unsafe {
        command.pre_exec(|| {
            rustix::process::setsid()?;
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => Ok(()),
                _ => libc::_exit(0),
            }
        });
    }
}

/// Sheds what this process inherited, and takes the listener.
#[allow(unsafe_code)]
fn settle() -> io::Result<UnixListener> {
    extern "C" fn carry_on(_: libc::c_int) {}

    let listing = fs::read_dir(if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" })?;
    let open: Vec<i32> = listing.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
    // SAFETY: this is the top of `main`, so nothing owns these descriptors. The handler does nothing.
    unsafe {
        for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
            libc::close(descriptor);
        }
        reset_signals();
        // Caught rather than ignored, since commands would inherit being deaf to them.
        for signal in [libc::SIGHUP, libc::SIGPIPE, libc::SIGXFSZ] {
            libc::signal(signal, carry_on as *const () as libc::sighandler_t);
        }
        #[cfg(target_os = "linux")]
        libc::prctl(libc::PR_SET_NAME, c"pawl-supervisor".as_ptr());
    }
    let listener = io::stdin().as_fd().try_clone_to_owned()?;
    // SAFETY: standard input is not read again. Left open, it would keep the socket listening.
    unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDIN_FILENO) };
    Ok(listener.into())
}

/// Unblocks every signal and gives each its default effect. Safe between fork and exec.
#[allow(unsafe_code)]
pub fn reset_signals() {
    // SAFETY: no handler is installed, and the set is emptied before it is read.
    unsafe {
        for signal in (1..32).filter(|signal| ![libc::SIGKILL, libc::SIGSTOP].contains(signal)) {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut none = std::mem::MaybeUninit::uninit();
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
    }
}
