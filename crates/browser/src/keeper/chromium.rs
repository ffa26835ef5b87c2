//! The Chromium process.
//!
//! Invariant: it has no debugging port, looks up no name, and has no way to the network but the proxy.

use std::{
    fs::{self, File},
    io,
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::Path,
    time::Duration,
};

use pawl_core::text::one_line;
use pawl_paths::if_found;
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use tokio::{
    process::{Child, Command},
    time::timeout,
};

use crate::{launch::environment, protocol::Setup};

const LOG: &str = "log";
/// How long it may take to write its cookies and leave.
const GRACE: Duration = Duration::from_secs(10);
/// Chromium wants the pipe as descriptors 3 and 4, where only a shell can put it without `unsafe`.
const REDIRECT: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#;

/// No flag turns off the loading of pages ahead of time, which passes by the interception.
const PREFERENCES: &str =
    r#"{"net": {"network_prediction_options": 2}, "credentials_enable_service": false}"#;

const FLAGS: [&str; 25] = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--window-size=1280,900",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-component-extensions-with-background-pages",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-gpu",
    // With these, requests would pass by the interception, or a page would come back without loading.
    "--disable-features=BackForwardCache,Reporting,NetworkErrorLogging,BackgroundFetch,MediaRouter,\
     Translate,OptimizationHints,AutofillServerCommunication,HttpsUpgrades",
    "--deny-permission-prompts",
    "--no-pings",
    "--no-first-run",
    "--mute-audio",
    "--password-store=basic",
    "--use-mock-keychain",
];

pub struct Chromium {
    child: Child,
    group: Option<Pid>,
}

impl Chromium {
    /// Also gives the pipe. It is a socket, which unlike a real pipe can't be opened anew through `/proc`.
    pub fn start(
        Setup { folder, program, .. }: &Setup,
        proxy: u16,
    ) -> io::Result<(Self, tokio::net::UnixStream)> {
        let (profile, temp) = (folder.join("profile"), folder.join("temp"));
        if_found(fs::remove_file(profile.join("SingletonLock")))?;
        if_found(fs::remove_dir_all(&temp))?;
        fs::create_dir(&temp)?;
        fs::create_dir_all(profile.join("Default"))?;
        fs::write(profile.join("Default/Preferences"), PREFERENCES)?;
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", REDIRECT]).arg(program).args(FLAGS);
        command.arg(format!("--proxy-server=socks5://127.0.0.1:{proxy}"));
        command.arg(format!("--user-data-dir={}", profile.display()));
        command.args(geteuid().is_root().then_some("--no-sandbox"));
        // Chromium takes orders on a socket in its temp folder, whose path must be short.
        let short = if cfg!(target_os = "linux") { Path::new("/proc/self/cwd") } else { &temp };
        command.current_dir(&temp).env_clear().envs(environment()).env("HOME", folder).env("TMPDIR", short);
        command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs));
        let child = command.stderr(File::create(folder.join(LOG))?).process_group(0).spawn()?;
        let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        ours.set_nonblocking(true)?;
        Ok((Self { child, group }, tokio::net::UnixStream::from_std(ours)?))
    }

    /// Gives it a while to end by itself.
    pub async fn end(mut self) {
        if timeout(GRACE, self.child.wait()).await.is_err() {
            self.child.kill().await.ok();
        }
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // This fails only if none of its processes is left.
        self.group.map(|group| kill_process_group(group, Signal::KILL));
    }
}

/// What it printed last, which may say why it did not start.
pub fn last_words(folder: &Path) -> String {
    let log = fs::read(folder.join(LOG)).unwrap_or_default();
    one_line(&String::from_utf8_lossy(&log[log.len().saturating_sub(600)..]), 600)
}
