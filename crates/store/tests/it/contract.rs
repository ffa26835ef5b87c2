//! What every store must do. Each [`Place::open`] stands for another process.

use std::sync::Arc;

use pawl_core::{
    event::Record,
    id::{BlobId, SessionId},
    journal::{Durability::*, Journal, RunFilter, SessionFilter, StoreError},
};
use pawl_store::{Copied, Ring, Store, copy};

use crate::{fresh, get, id, note, put, started};

const UNIX_EPOCH: jiff::Timestamp = jiff::Timestamp::UNIX_EPOCH;

pub trait Place {
    async fn open(&self) -> Arc<dyn Store>;

    fn sql(&self, statements: &str);

    /// Whether the text can still be read there.
    fn holds(&self, text: &str) -> bool;
}

/// Declares a test of each behaviour. `$fixture` gives a place, or nothing to skip.
macro_rules! contract {
    ($fixture:expr) => {
        crate::contract::contract!($fixture;
            events_come_back_in_order_after_reopening,
            an_append_out_of_order_writes_nothing_and_spares_its_group,
            a_lease_is_exclusive_until_it_is_dropped,
            blobs_are_addressed_by_content_and_found_only_by_their_sessions,
            deleting_leaves_no_text_and_keeps_what_other_sessions_share,
            appends_of_one_group_number_a_shared_stream_one_after_another,
            a_lease_keeps_other_processes_out_and_carries_their_wish_to_stop,
            a_daemon_hears_of_what_others_append,
            processes_number_a_shared_stream_without_a_gap,
            sessions_and_runs_are_listed_and_listed_again_after_a_rebuild,
            damage_is_named_and_a_snapshot_of_it_is_not_believed,
            a_copy_goes_on_where_it_was_and_never_joins_two_histories);
    };
    ($fixture:expr; $($name:ident),*) => {$(
        #[tokio::test]
        async fn $name() {
            if let Some(place) = $fixture {
                crate::contract::$name(&place).await;
            }
        }
    )*};
}
pub(crate) use contract;

pub async fn events_come_back_in_order_after_reopening(place: &impl Place) {
    let journal = place.open().await;
    let records = [note("a", 1, "one"), note("a", 2, "two\0\"🦀"), note("a", 3, "three")];
    journal.append(&records[..2], Written).await.unwrap();
    journal.append(&[note("b", 1, "other")], Written).await.unwrap();
    journal.append(&records[2..], Synced).await.unwrap();
    drop(journal);

    let journal = place.open().await;
    assert_eq!(journal.read(&id("a"), 0, 10).await.unwrap(), records);
    assert_eq!(journal.read(&id("a"), 1, 1).await.unwrap(), records[1..2]);
}

pub async fn an_append_out_of_order_writes_nothing_and_spares_its_group(place: &impl Place) {
    let journal = place.open().await;
    let (good, gapped) = ([note("a", 1, "good")], [note("b", 1, "fits"), note("b", 3, "gap")]);
    let (refused, kept) = tokio::join!(journal.append(&gapped, Synced), journal.append(&good, Synced));

    assert!(matches!(refused, Err(StoreError::Conflict { seq: 3, .. })));
    kept.unwrap();
    assert_eq!(journal.read(&id("a"), 0, 10).await.unwrap(), good);
    assert_eq!(journal.read(&id("b"), 0, 10).await.unwrap(), []);
}

pub async fn a_lease_is_exclusive_until_it_is_dropped(place: &impl Place) {
    let journal = place.open().await;
    let lease = journal.lease(&id("a")).await.unwrap();
    assert!(matches!(journal.lease(&id("a")).await, Err(StoreError::Busy(_))));
    journal.lease(&id("b")).await.unwrap();
    drop(lease);
    journal.lease(&id("a")).await.unwrap();
}

pub async fn blobs_are_addressed_by_content_and_found_only_by_their_sessions(place: &impl Place) {
    let journal = place.open().await;
    for content in [String::new(), "small".into(), "large ".repeat(50_000), "x".repeat(2 << 20)] {
        let blob = put(&*journal, "a", &content).await;
        assert_eq!(blob, BlobId::of(content.as_bytes()));
        assert_eq!(get(&*journal, &blob).await, content);
        assert_eq!(journal.find(&id("a"), "").await.unwrap(), None);
        assert_eq!(journal.find(&id("b"), &blob.as_str()[..16]).await.unwrap(), None);
        assert_eq!(journal.find(&id("a"), &blob.as_str()[..16]).await.unwrap(), Some(blob));
    }
}

pub async fn deleting_leaves_no_text_and_keeps_what_other_sessions_share(place: &impl Place) {
    let journal = place.open().await;
    for seq in 1..=200 {
        for name in ["zebrapox", "kept", "walruspox"] {
            journal.append(&[note(name, seq, &name.repeat(seq as usize % 70 * 9))], Written).await.unwrap();
        }
    }
    let shared = "shared ".repeat(50_000);
    for content in ["zebrapox", &"zebrapox".repeat(50_000), &shared] {
        put(&*journal, "zebrapox", content).await;
    }
    let blob = put(&*journal, "kept", &shared).await;

    journal.delete(&id("walruspox")).await.unwrap();
    journal.delete(&id("zebrapox")).await.unwrap();

    assert_eq!(journal.read(&id("kept"), 0, 500).await.unwrap().len(), 200);
    assert_eq!(get(&*journal, &blob).await, shared);
    assert!(place.holds("keptkept") && !place.holds("pox"));
}

pub async fn appends_of_one_group_number_a_shared_stream_one_after_another(place: &impl Place) {
    let journal = place.open().await;
    let shared = |text| Record { session: SessionId::of_switch(), ..note("a", 0, text) };
    let (first, refused, last) =
        ([note("a", 1, "x"), shared("one")], [note("b", 2, "gap"), shared("lost")], [shared("two")]);
    let outcomes = tokio::join!(
        journal.append(&first, Synced),
        journal.append(&refused, Synced),
        journal.append(&last, Synced)
    );
    journal.append(&[shared("three")], Written).await.unwrap();

    assert!(matches!(outcomes, (Ok(()), Err(StoreError::Conflict { .. }), Ok(()))));
    let wanted = (1..).zip(["one", "two", "three"]).map(|(seq, text)| Record { seq, ..shared(text) });
    assert_eq!(journal.read(&SessionId::of_switch(), 0, 10).await.unwrap(), Vec::from_iter(wanted));
    assert_eq!(journal.verify(None).await.unwrap().damage, []);
}

pub async fn a_lease_keeps_other_processes_out_and_carries_their_wish_to_stop(place: &impl Place) {
    let (holder, other, session) = (place.open().await, place.open().await, id("a"));
    let lease = holder.lease(&session).await.unwrap();
    holder.append(&[started("a", 1, "r1")], Synced).await.unwrap();
    assert!(matches!(other.lease(&session).await, Err(StoreError::Busy(_))));
    let is_interrupted = async || other.sessions(&SessionFilter::default()).await.unwrap()[0].interrupted;
    assert!(other.is_held(&session).await.unwrap() && !is_interrupted().await);

    other.request_stop(&session, "r1").await.unwrap();
    tokio::select! {
        biased;
        () = lease.stop_requested("r0") => panic!("another run was stopped"),
        () = lease.stop_requested("r1") => {}
    }
    drop(lease);
    holder.settle().await;
    assert!(is_interrupted().await);
    other.lease(&session).await.unwrap();
}

pub async fn a_daemon_hears_of_what_others_append(place: &impl Place) {
    let (daemon, other) = (place.open().await, place.open().await);
    let mut rings = daemon.listen(true).await.unwrap();
    other.append(&[note("a", 1, "x")], Synced).await.unwrap();
    while rings.next().await != Ring::Stream(id("a")) {}
}

pub async fn processes_number_a_shared_stream_without_a_gap(place: &impl Place) {
    let mut writers = tokio::task::JoinSet::new();
    for name in ["a", "b", "c"] {
        let journal = place.open().await;
        writers.spawn(async move {
            for seq in 1..=20 {
                let mut shared = [SessionId::of_switch(), SessionId::of_outbox()];
                shared.rotate_left(seq as usize % 2);
                let [one, two] = shared.map(|session| Record { session, ..note(name, 0, "x") });
                journal.append(&[note(name, seq, "x"), one, two], Synced).await.unwrap();
            }
        });
    }
    writers.join_all().await;
    let journal = place.open().await;
    assert_eq!(journal.last(&SessionId::of_switch()).await.unwrap().unwrap().seq, 60);
    let verdict = journal.verify(None).await.unwrap();
    assert_eq!((verdict.events, verdict.damage), (180, vec![]));
}

pub async fn sessions_and_runs_are_listed_and_listed_again_after_a_rebuild(place: &impl Place) {
    let journal = place.open().await;
    for (name, run) in [("B", "r1"), ("a", "r2"), ("a~1", "r3"), ("c", "s1")] {
        journal.append(&[started(name, 1, run)], Synced).await.unwrap();
    }
    for _ in 0..2 {
        let names = async |filter| {
            Vec::from_iter(journal.sessions(&filter).await.unwrap().iter().map(|row| row.id.to_string()))
                .join(" ")
        };
        let all = SessionFilter::default;
        assert_eq!(names(SessionFilter { unfinished: true, ..all() }).await, "c a B");
        assert_eq!(
            names(SessionFilter { after: Some((UNIX_EPOCH, "c".into())), limit: Some(1), ..all() }).await,
            "a"
        );
        assert_eq!(names(SessionFilter { under: Some(id("a")), ..all() }).await, "a~1");
        assert_eq!(names(SessionFilter { principal: Some("ann\0'".into()), ..all() }).await, "");
        let runs = journal.runs(RunFilter::Prefix("r")).await.unwrap();
        assert_eq!(
            Vec::from_iter(runs.iter().map(|run| (run.id.as_str(), run.started))),
            [("r2", Some(1)), ("r1", Some(1))]
        );
        journal.rebuild().await.unwrap();
    }
}

pub async fn damage_is_named_and_a_snapshot_of_it_is_not_believed(place: &impl Place) {
    let journal = place.open().await;
    for name in ["altered", "blob", "cut", "fine", "gap"] {
        journal.append(&[1, 2, 3].map(|seq| note(name, seq, "tea")), Synced).await.unwrap();
        journal.save_snapshot(&id(name), "1", 3, "state").await.unwrap();
    }
    assert_eq!(journal.snapshot(&id("fine"), "2").await.unwrap(), None);
    place.sql(
        "UPDATE events SET json = replace(json, 'tea', 'rye') WHERE stream = 'altered' AND seq = 2;
         DELETE FROM events WHERE (stream, seq) IN (VALUES ('cut', 3), ('gap', 2));
         UPDATE snapshots SET state = 'other' WHERE stream = 'blob'",
    );
    let damage = journal.verify(None).await.unwrap().damage.into_iter();
    let damage = damage
        .map(|damage| format!("{} {} {}", damage.session.unwrap(), damage.seq.unwrap(), damage.problem));
    assert_eq!(Vec::from_iter(damage), ["altered 2 was altered", "cut 3 is missing", "gap 2 is missing"]);
    assert!(matches!(journal.read(&id("gap"), 0, 10).await, Err(StoreError::Unreadable { seq: 2, .. })));
    for (name, state) in [("blob", None), ("cut", None), ("fine", Some("state"))] {
        assert_eq!(journal.snapshot(&id(name), "1").await.unwrap().as_deref(), state);
    }
}

pub async fn a_copy_goes_on_where_it_was_and_never_joins_two_histories(place: &impl Place) {
    let ((_home, source), target, long) = (fresh(), place.open().await, "long ".repeat(500_000));
    source.append(&Vec::from_iter((1..=300).map(|seq| note("a", seq, "x"))), Synced).await.unwrap();
    let blob = put(&source, "a", &long).await;
    target.import(&id("a"), &source.export(&id("a"), 0, 7).await.unwrap()).await.unwrap();

    let copied = copy(&source, &*target, &|_| {}).await.unwrap();
    assert_eq!(copied, Copied { blobs: (1, 1), events: (300, 300) });
    assert_eq!(
        target.export(&id("a"), 0, 500).await.unwrap(),
        source.export(&id("a"), 0, 500).await.unwrap()
    );
    assert_eq!(get(&*target, &blob).await, long);

    source.append(&[note("a", 301, "here")], Synced).await.unwrap();
    target.append(&[note("a", 301, "there")], Synced).await.unwrap();
    let refusal = copy(&source, &*target, &|_| {}).await.unwrap_err().to_string();
    assert!(refusal.contains("that the source lacks"), "{refusal}");
}
