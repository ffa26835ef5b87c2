//! Blobs held in memory, for tests of code that needs no journal.

use std::{
    collections::BTreeMap,
    io::{Cursor, Read},
    sync::{Arc, Mutex, MutexGuard},
};

use pawl_core::{
    id::{BlobId, SessionId},
    journal::{Blobs, Content, StoreError, Stored},
};

type Held = BTreeMap<(SessionId, BlobId), Arc<[u8]>>;

#[derive(Default)]
pub struct MemoryBlobs(Mutex<Held>);

impl MemoryBlobs {
    fn held(&self) -> MutexGuard<'_, Held> {
        self.0.lock().expect("no test panics while it holds the blobs")
    }
}

impl Blobs for MemoryBlobs {
    fn put<'a>(&'a self, session: &'a SessionId, mut content: Content) -> Stored<'a, BlobId> {
        Box::pin(async move {
            let mut bytes = Vec::new();
            content.read_to_end(&mut bytes).map_err(|error| StoreError::Failed(error.to_string()))?;
            let id = BlobId::of(&bytes);
            self.held().insert((session.clone(), id.clone()), bytes.into());
            Ok(id)
        })
    }

    fn open<'a>(&'a self, id: &'a BlobId) -> Stored<'a, Content> {
        Box::pin(async move {
            let held = self.held();
            let found = held.iter().find(|((_, held), _)| held == id);
            let (_, bytes) = found.ok_or_else(|| StoreError::Failed(format!("there is no blob {id}")))?;
            Ok(Box::new(Cursor::new(bytes.clone())) as Content)
        })
    }

    fn find<'a>(&'a self, session: &'a SessionId, prefix: &'a str) -> Stored<'a, Option<BlobId>> {
        Box::pin(async move {
            let held = self.held();
            let found = held.keys().find(|(owner, id)| owner == session && id.as_str().starts_with(prefix));
            Ok(found.filter(|_| !prefix.is_empty()).map(|(_, id)| id.clone()))
        })
    }
}
