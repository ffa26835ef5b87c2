//! Reads and appends to the streams of the kill switch and of workspaces.

use pawl_core::{
    event::{Caller, Event, Record},
    id::SessionId,
    journal::{Durability, Journal, StoreError},
    standing::{Change, Standing},
};

use crate::tape::now;

pub async fn read_standing(journal: &dyn Journal, stream: &SessionId) -> Result<Standing, StoreError> {
    let mut standing = Standing::default();
    refresh(journal, stream, &mut standing).await?;
    Ok(standing)
}

pub(crate) async fn refresh(
    journal: &dyn Journal,
    stream: &SessionId,
    standing: &mut Standing,
) -> Result<(), StoreError> {
    journal.read(stream, standing.seq, usize::MAX).await?.iter().for_each(|record| standing.apply(record));
    Ok(())
}

pub async fn change_standing(
    journal: &dyn Journal,
    change: Change,
    caller: Caller,
) -> Result<(), StoreError> {
    let record = Record::shared(change.stream(), now(), Event::StandingChanged { change, caller });
    journal.append(&[record], Durability::Synced).await
}
