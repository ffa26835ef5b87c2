//! A seeded crash simulation.
//!
//! A crash leaves nothing of a process but its mark on the [`World`]. So a session runs once, the
//! world is copied before and after each write and effect, and each copy is then struck by every
//! crash that could come there. A new process goes on from each, and some of those crash in turn.

mod audit;
mod commands;
pub mod family;
mod journal;
mod model;
mod process;
mod tools;
mod world;

use std::collections::BTreeMap;

use fastrand::Rng;
use tokio::runtime::{Builder, Runtime};

pub use self::{
    journal::Flaw,
    process::{Job, Process},
    world::World,
};

/// One recovery in this many is itself crashed at every point.
const RECRASH_ONE_IN: u32 = 150;
/// With more crashes in a row, the engine may give a step up.
const MAX_CRASHES: u32 = 3;
/// One session in this many passes its first snapshot while it is being crashed.
const LONG_ONE_IN: u64 = 17;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Broken {
    EffectTwice,
    EffectWithoutIntent,
    EffectWithoutApproval,
    AcknowledgedButLost,
    InvalidRequest,
    RequestDoesNotExtend,
    OutputLost,
    UntrueResult,
    WentOnAfterCancel,
    NeverEnded,
    StateDiffers,
    ReplayDiffers,
    FinishedStepRanAgain,
    DeliveredTwice,
    NotDelivered,
    WorkLeftOut,
    UsageDiffers,
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// The first breach of each promise, with the seed and the crashes that led to it.
    pub broken: BTreeMap<Broken, String>,
    pub counts: BTreeMap<&'static str, u64>,
}

impl Tally {
    pub fn and(mut self, other: Self) -> Self {
        other.counts.into_iter().for_each(|(what, count)| self.add(what, count));
        for (promise, how) in other.broken {
            self.broken.entry(promise).or_insert(how);
        }
        self
    }

    fn add(&mut self, what: &'static str, count: u64) {
        *self.counts.entry(what).or_default() += count;
    }
}

/// Its clock jumps over every wait.
pub fn runtime() -> Runtime {
    Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

pub fn simulate(seeds: impl Iterator<Item = u64>, flaw: Option<Flaw>) -> Tally {
    let runtime = runtime();
    seeds.map(|seed| runtime.block_on(session(seed, flaw))).fold(Tally::default(), Tally::and)
}

async fn session(seed: u64, flaw: Option<Flaw>) -> Tally {
    let mut rng = Rng::with_seed(seed);
    let first = Process::new(World::new(seed), flaw);
    if seed.is_multiple_of(LONG_ONE_IN) {
        first.perform(&Job::reading(6)).await;
    }
    first.copy_worlds();
    for number in 0..rng.u64(2..=3) {
        first.perform(&Job::generate(number, &mut rng)).await;
    }
    audit::check(&first, &first.perform(&Job::closing()).await).await;

    let mut tally = first.tally();
    let mut moments: Vec<_> = first.copies().into_iter().map(|world| (world, 1)).collect();
    while let Some((moment, crashes)) = moments.pop() {
        for world in moment.crashes() {
            tally.add("crash points", 1);
            tally.add("crashes during recovery", u64::from(crashes > 1));
            let next = Process::new(world, flaw);
            if crashes < MAX_CRASHES && rng.u32(..RECRASH_ONE_IN) == 0 {
                next.copy_worlds();
            }
            audit::check(&next, &next.go_on(&mut rng).await).await;
            moments.extend(next.copies().into_iter().map(|world| (world, crashes + 1)));
            tally = tally.and(next.tally());
        }
    }
    tally
}
