//! `pawl serve`.

use std::{net::SocketAddr, num::NonZero};

use clap::Args;
use pawl_agent::{
    Error, ErrorKind,
    internal::{
        Daemon,
        access::{OWNER, Role},
    },
};
use pawl_gateway::Gateway;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::{args::SettingFlags, builder, keys, output};

/// The journal has one writer, so more would only wait for it.
const MAX_THREADS: usize = 4;
/// Each run and each connection has a few files open.
const OPEN_FILES: u64 = 65_536;

#[derive(Args)]
pub struct ServeArgs {
    /// Where to listen [default: `bind` under [gateway], else 127.0.0.1:18789]
    #[arg(long, value_name = "HOST:PORT")]
    bind: Option<String>,
    #[command(flatten)]
    settings: SettingFlags,
}

pub fn runtime() -> tokio::runtime::Builder {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime
        .worker_threads(std::thread::available_parallelism().map_or(1, NonZero::get).clamp(2, MAX_THREADS));
    // As much as the main thread of any other command has. It takes memory only when it is used.
    runtime.thread_stack_size(8 << 20);
    runtime
}

pub async fn run(ServeArgs { bind, settings }: ServeArgs) -> Result<(), Error> {
    let mut signals = settle_in()?;
    let daemon = builder().flags(settings.flags()).daemon().await?;
    let pawl = daemon.pawl().await;
    let gateway = Gateway::bind(daemon.clone(), bind.as_ref().unwrap_or(&pawl.gateway().bind)).await?;
    crate::worker::join(&daemon);
    daemon.start().await?;
    let address = gateway.address().map(reachable).unwrap_or_default();
    // Only the link of `pawl keys pair` needs it.
    std::fs::write(pawl.home().join(keys::ADDRESS), &address).ok();
    output::line(&format!("pawl serves {address}"))?;
    if gateway.address().is_some_and(|address| !address.ip().is_loopback()) {
        tracing::warn!(
            "other machines can connect, and nothing is encrypted; put a proxy with TLS or a VPN in front"
        );
    }
    if !pawl.keys().await?.iter().any(|key| key.role == Role::Admin && !key.is_code()) {
        let (_, code) = pawl.create_code(OWNER, Role::Admin).await?;
        output::line(&format!("Sign in within ten minutes: {}", keys::link(&address, &code)))?;
    }
    drop(pawl);

    let serving = tokio::spawn(gateway.serve());
    signals.until_stop(&daemon).await;
    tracing::info!("stopping; runs that are under way go on at the next start");
    serving.abort();
    tokio::select! {
        () = daemon.stop() => {}
        _ = signals.interrupt.recv() => {}
    }
    Ok(())
}

pub struct Signals {
    terminate: Signal,
    pub interrupt: Signal,
    hang_up: Signal,
}

/// What a process that runs for months does first.
pub fn settle_in() -> Result<Signals, Error> {
    start_logs()?;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(OPEN_FILES, |most| most.min(OPEN_FILES));
    if current.is_some_and(|now| now < wanted) {
        // With fewer, it serves fewer at once.
        setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).ok();
    }
    let hear = |kind| {
        signal(kind).map_err(|error| Error::new(ErrorKind::Server, format!("can't hear signals: {error}")))
    };
    Ok(Signals {
        terminate: hear(SignalKind::terminate())?,
        interrupt: hear(SignalKind::interrupt())?,
        hang_up: hear(SignalKind::hangup())?,
    })
}

impl Signals {
    /// Reloads the settings on each SIGHUP meanwhile.
    pub async fn until_stop(&mut self, daemon: &Daemon) {
        loop {
            tokio::select! {
                _ = self.hang_up.recv() => daemon.reload().await,
                _ = self.terminate.recv() => break,
                _ = self.interrupt.recv() => break,
            }
        }
    }
}

/// A URL by which this machine reaches it.
fn reachable(address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        format!("http://localhost:{}", address.port())
    } else {
        format!("http://{address}")
    }
}

/// Other crates' logs may hold secrets, so only pawl's own are written.
fn start_logs() -> Result<(), Error> {
    let level = std::env::var("PAWL_LOG").ok().filter(|level| !level.trim().is_empty());
    let level = level.map_or(Ok(LevelFilter::INFO), |level| level.trim().parse());
    let level = level.map_err(|_| Error::usage("PAWL_LOG must be off, error, warn, info or debug"))?;
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .with_ansi(false)
        .log_internal_errors(false);
    let logs = tracing_subscriber::registry().with(lines).with(Targets::new().with_target("pawl", level));
    tracing::subscriber::set_global_default(logs).map_err(|error| Error::new(ErrorKind::Server, error))
}
