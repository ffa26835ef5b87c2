//! `pawl worker`, and how `pawl serve` joins a cluster.

use clap::Args;
use pawl_agent::{Error, internal::Daemon};

use crate::args::SettingFlags;

#[derive(Args)]
pub struct WorkerArgs {
    /// Take the runs of the agents with this `queue` [default: the default agent's, else pawl]
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,
    /// How many runs to drive at once [default: `max_runs` under [gateway], else 64]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    slots: Option<u32>,
    #[command(flatten)]
    settings: SettingFlags,
}

#[cfg(feature = "cluster")]
pub async fn run(WorkerArgs { queue, slots, settings }: WorkerArgs) -> Result<(), Error> {
    let mut signals = crate::serve::settle_in()?;
    let daemon = crate::builder().flags(settings.flags()).daemon().await?;
    let queue = queue.unwrap_or_else(|| daemon.default_queue());
    daemon.check_queue(&queue)?;
    let slots = slots.map_or(daemon.current().gateway().max_runs, |slots| slots as usize);
    // With nobody reading, it works all the same.
    let ready = || drop(crate::output::line(&format!("pawl works on the queue {queue}, with {slots} slots")));
    let (stop, stopped) = tokio::sync::oneshot::channel();
    let hear = async {
        signals.until_stop(&daemon).await;
        stop.send(()).ok();
        signals.interrupt.recv().await;
    };
    tokio::select! {
        worked = pawl_cluster::work(&daemon, (&queue, slots), ready, async { drop(stopped.await) }) => worked,
        () = hear => Ok(()),
    }
}

#[cfg(feature = "cluster")]
pub fn join(daemon: &Daemon) {
    pawl_cluster::join_as_gateway(daemon);
}

#[cfg(not(feature = "cluster"))]
pub async fn run(_: WorkerArgs) -> Result<(), Error> {
    Err(Error::usage(format!("a worker needs Temporal's SDK, but {}", pawl_agent::internal::NO_CLUSTER)))
}

/// Settings with a cluster have failed before this, as they also name a database.
#[cfg(not(feature = "cluster"))]
pub fn join(_: &Daemon) {}
