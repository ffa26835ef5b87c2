//! Group commit: appends that want a sync at about the same time share one. In the daemon, all share a transaction.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pawl_core::{
    event::Record,
    journal::{Durability, StoreError},
};
use tokio::sync::oneshot;

use crate::{database::Database, events};

type Waiting = (Vec<Record>, Durability, oneshot::Sender<Result<(), StoreError>>);

#[derive(Default)]
pub struct Committer {
    queue: Mutex<Vec<Waiting>>,
}

impl Committer {
    pub async fn append(
        &self,
        database: &Database,
        records: &[Record],
        durability: Durability,
        is_among_many: bool,
    ) -> Result<(), StoreError> {
        if durability == Durability::Written && !is_among_many {
            return database.write(durability, |connection| events::append(connection, records))?;
        }
        let (done, mut outcome) = oneshot::channel();
        self.queue().push((records.to_vec(), durability, done));
        // Every task that is ready gets to join the group. The first to come back commits for all.
        tokio::task::yield_now().await;
        // Whatever is queued by now belongs to the next group, which is still gathering.
        if let Ok(committed) = outcome.try_recv() {
            return committed;
        }
        let group = std::mem::take(&mut *self.queue());
        commit(database, group);
        outcome.await.unwrap_or_else(|_| Err(StoreError::Failed("a journal write ended early".into())))
    }

    fn queue(&self) -> MutexGuard<'_, Vec<Waiting>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn commit(database: &Database, mut group: Vec<Waiting>) {
    // An append whose future was dropped may have lost its lease too.
    group.retain(|(.., done)| !done.is_closed());
    let Some(durability) = group.iter().map(|(_, durability, _)| *durability).max() else { return };
    let outcomes: Vec<_> = database
        .write(durability, |connection| {
            group.iter().map(|(records, ..)| events::append(connection, records)).collect()
        })
        .unwrap_or_else(|error| group.iter().map(|_| Err(StoreError::Failed(error.to_string()))).collect());
    for ((.., done), outcome) in group.into_iter().zip(outcomes) {
        // Fails only if the appender has stopped listening.
        done.send(outcome).ok();
    }
}
