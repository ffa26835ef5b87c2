use std::{path::Path, sync::Arc};

use pawl_core::journal::{Durability::*, Journal};
use pawl_store::{SqliteJournal, Store};
use tempfile::TempDir;

use crate::{
    contract::{Place, contract},
    fresh, get, id, note, put,
};

impl Place for TempDir {
    async fn open(&self) -> Arc<dyn Store> {
        Arc::new(SqliteJournal::open(self.path()).unwrap())
    }

    fn sql(&self, statements: &str) {
        rusqlite::Connection::open(self.path().join("pawl.db")).unwrap().execute_batch(statements).unwrap();
    }

    fn holds(&self, text: &str) -> bool {
        holds(self.path(), text)
    }
}

fn holds(path: &Path, text: &str) -> bool {
    match std::fs::read_dir(path) {
        Ok(mut entries) => entries.any(|entry| holds(&entry.unwrap().path(), text)),
        Err(_) => String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains(text),
    }
}

contract!(Some(TempDir::new().unwrap()));

#[tokio::test]
async fn writers_that_go_on_appending_go_on_sharing_their_commits() {
    let (home, journal) = fresh();
    // In SQLite's log, the frame that ends a transaction has a size in its second word.
    let commits = || {
        let log = std::fs::read(home.path().join("pawl.db-wal")).unwrap();
        let page = u32::from_be_bytes(log[8..12].try_into().unwrap()) as usize;
        log[32..].chunks(24 + page).filter(|frame| frame[4..8] != [0; 4]).count()
    };
    journal.append(&[note("first", 1, "x")], Synced).await.unwrap();
    let (before, journal, mut writers) = (commits(), Arc::new(journal), tokio::task::JoinSet::new());
    for name in ["a", "b", "c", "d", "e", "f"] {
        let journal = journal.clone();
        writers.spawn(async move {
            for seq in 1..=5 {
                journal.append(&[note(name, seq, "x")], Synced).await.unwrap();
            }
        });
    }
    writers.join_all().await;
    assert_eq!(commits() - before, 5);
}

#[tokio::test]
async fn the_daemon_reads_what_is_committed_while_a_write_is_held_up() {
    let (home, journal) = fresh();
    let (_rings, first) = (journal.listen(false).await.unwrap(), [note("a", 1, "one")]);
    journal.append(&first, Written).await.unwrap();
    let other = rusqlite::Connection::open(home.path().join("pawl.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();

    // It waits for the other's transaction on a thread of its own.
    let writing = put(&journal, "a", "late");
    let reading = async {
        for _ in 0..2000 {
            assert_eq!(journal.read(&id("a"), 0, 10).await.unwrap(), first);
        }
        other.execute_batch("COMMIT").unwrap();
    };
    let (blob, ()) = tokio::join!(biased; writing, reading);
    assert_eq!(get(&journal, &blob).await, "late");

    drop((other, journal));
    assert_eq!(std::fs::read(home.path().join("pawl.db-wal")).unwrap()[..32], [0; 32]);
}

fn as_after_a_crash(home: &TempDir) -> TempDir {
    let crashed = TempDir::new().unwrap();
    for name in ["pawl.db", "pawl.db-wal"] {
        std::fs::copy(home.path().join(name), crashed.path().join(name)).unwrap();
    }
    crashed
}

async fn add_in(home: &Path, seq: u64) {
    SqliteJournal::open(home).unwrap().append(&[note("a", seq, "x")], Synced).await.unwrap();
}

async fn count_in(home: &Path) -> usize {
    let journal = SqliteJournal::open(home).unwrap();
    assert_eq!(journal.verify(None).await.unwrap().damage, []);
    journal.read(&id("a"), 0, 100).await.unwrap().len()
}

#[tokio::test]
async fn a_closed_database_can_be_copied_alone_and_put_back_beside_a_later_log() {
    let (home, elsewhere) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let (file, copy) = (home.path().join("pawl.db"), elsewhere.path().join("pawl.db"));
    add_in(home.path(), 1).await;
    std::fs::copy(&file, &copy).unwrap();
    for seq in 2..=4 {
        add_in(home.path(), seq).await;
    }
    assert_eq!((count_in(home.path()).await, count_in(elsewhere.path()).await), (4, 1));

    assert!(home.path().join("pawl.db-wal").exists());
    std::fs::copy(&copy, &file).unwrap();

    assert_eq!(count_in(home.path()).await, 1);
}

#[tokio::test]
async fn closing_leaves_the_log_alone_while_another_connection_is_open() {
    let (home, staying) = fresh();
    staying.append(&[note("a", 1, "x")], Synced).await.unwrap();
    add_in(home.path(), 2).await;
    staying.append(&[note("a", 3, "x")], Synced).await.unwrap();

    assert_eq!(count_in(as_after_a_crash(&home).path()).await, 3);
}

#[tokio::test]
async fn a_crash_after_a_short_run_brings_back_no_frame_of_a_longer_one_before() {
    let (home, journal) = fresh();
    for seq in 1..=20 {
        journal.append(&[note("a", seq, "x")], Written).await.unwrap();
    }
    drop(journal);
    let journal = SqliteJournal::open(home.path()).unwrap();
    journal.append(&[note("a", 21, "x")], Synced).await.unwrap();

    assert_eq!(count_in(as_after_a_crash(&home).path()).await, 21);
}

#[tokio::test]
async fn a_database_that_was_moved_and_linked_has_its_own_log_voided() {
    let (home, elsewhere) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let (link, file) = (home.path().join("pawl.db"), elsewhere.path().join("pawl.db"));
    add_in(home.path(), 1).await;
    std::fs::rename(&link, &file).unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    let older = std::fs::read(&file).unwrap();

    add_in(home.path(), 2).await;
    std::fs::write(&file, older).unwrap();

    assert_eq!(count_in(home.path()).await, 1);
}
