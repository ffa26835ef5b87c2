//! Forked helpers, and the lines that carry descriptors to and from them.
//!
//! Invariant: a forked child never returns into its parent's code, and takes no lock that another
//! thread may have held, other than the allocator's, which the C library mends on `fork`.

use std::{
    fmt::Display,
    io::{self, ErrorKind, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use rustix::{
    io::retry_on_intr,
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
        SendFlags, recvmsg, sendmsg,
    },
    process::{Pid, WaitOptions, getegid, geteuid, waitpid},
    thread::UnshareFlags,
};

/// How long the supervisor waits for a helper.
const PATIENCE: Duration = Duration::from_secs(10);

pub trait Context<T> {
    /// Names what failed.
    fn context(self, what: impl Display) -> io::Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, what: impl Display) -> io::Result<T> {
        self.map_err(|error| io::Error::other(format!("{what}: {error}")))
    }
}

/// The supervisor's end and the helper's.
pub fn line() -> io::Result<(UnixStream, UnixStream)> {
    let (near, far) = UnixStream::pair()?;
    near.set_read_timeout(Some(PATIENCE))?;
    near.set_write_timeout(Some(PATIENCE))?;
    Ok((near, far))
}

#[allow(unsafe_code)]
pub fn fork(work: impl FnOnce() -> io::Result<()>) -> io::Result<Pid> {
    // SAFETY: see the module's invariant. The child ends without running destructors or exit handlers.
    match unsafe { libc::fork() } {
        0 => unsafe {
            crate::launch::reset_signals();
            libc::_exit(!matches!(catch_unwind(AssertUnwindSafe(work)), Ok(Ok(()))) as i32)
        },
        id => Pid::from_raw(id.max(0)).ok_or_else(io::Error::last_os_error),
    }
}

/// Does the work in a child, and waits for it.
pub fn in_child(work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let (near, far) = line()?;
    let child = fork(|| report(&far, work().map(|()| Vec::new())))?;
    drop(far);
    let outcome = outcome(&near);
    if !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
        reap(child);
    }
    outcome.map(drop)
}

/// A program that hosts the supervisor on a thread may have reaped the child itself.
pub fn reap(child: Pid) {
    retry_on_intr(|| waitpid(Some(child), WaitOptions::empty())).ok();
}

/// Tells the other end how a helper's work went, and fails if that did.
pub fn report(line: &UnixStream, outcome: io::Result<Vec<OwnedFd>>) -> io::Result<()> {
    match outcome {
        Ok(handed) => send(line, &[0], &handed.iter().map(AsFd::as_fd).collect::<Vec<_>>()),
        Err(error) => send(line, error.to_string().as_bytes(), &[]).and(Err(error)),
    }
}

pub fn outcome(line: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    let mut text = [0; 1024];
    match receive(line, &mut text)? {
        (0, _) => Err(io::Error::other("a helper process died")),
        (_, handed) if text[0] == 0 => Ok(handed),
        (length, _) => Err(io::Error::other(String::from_utf8_lossy(&text[..length]))),
    }
}

/// Sends a short message with up to four descriptors.
pub fn send(line: &UnixStream, bytes: &[u8], descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut extra = SendAncillaryBuffer::new(&mut space);
    extra.push(SendAncillaryMessage::ScmRights(descriptors));
    retry_on_intr(|| sendmsg(line, &[IoSlice::new(bytes)], &mut extra, SendFlags::NOSIGNAL))?;
    Ok(())
}

pub fn receive(line: &UnixStream, bytes: &mut [u8]) -> io::Result<(usize, Vec<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut extra = RecvAncillaryBuffer::new(&mut space);
    let got =
        retry_on_intr(|| recvmsg(line, &mut [IoSliceMut::new(bytes)], &mut extra, RecvFlags::CMSG_CLOEXEC))?;
    let mut descriptors = Vec::new();
    for message in extra.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = message {
            descriptors.extend(rights);
        }
    }
    Ok((got.bytes, descriptors))
}

/// Closes all that a forked child inherited but its line. The standard three become the line too,
/// so that no later descriptor takes their numbers.
#[allow(unsafe_code)]
pub fn keep_only(line: &UnixStream) {
    let kept = line.as_raw_fd();
    // SAFETY: the owners of these descriptors are in frames that the child never returns to.
    unsafe {
        (0..3).for_each(|standard| _ = libc::dup2(kept, standard));
        libc::syscall(libc::SYS_close_range, 3, kept.max(3) - 1, 0);
        libc::syscall(libc::SYS_close_range, kept.max(2) + 1, u32::MAX, 0);
    }
}

#[allow(unsafe_code)]
pub fn unshare(namespaces: UnshareFlags) -> io::Result<()> {
    // SAFETY: only namespaces are unshared, not the table of descriptors.
    unsafe { rustix::thread::unshare_unsafe(namespaces) }.context("new namespaces")
}

/// Enters a new user namespace as the same user, and the other namespaces with it.
pub fn unshare_as_self(others: UnshareFlags) -> io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    unshare(UnshareFlags::NEWUSER | others)?;
    [
        ("setgroups", "deny".into()),
        ("uid_map", format!("{user} {user} 1")),
        ("gid_map", format!("{group} {group} 1")),
    ]
    .iter()
    .try_for_each(|(file, text)| std::fs::write(format!("/proc/self/{file}"), text).context(file))
}

/// The result of a raw system call.
pub fn checked(result: impl Into<i64>) -> io::Result<i64> {
    Some(result.into()).filter(|result| *result >= 0).ok_or_else(io::Error::last_os_error)
}
