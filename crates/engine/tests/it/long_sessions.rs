use crate::sim::{Job, Process, World, runtime};

/// The session's length and the KB of its state, then the events read and the appends made to open it and run a task of one turn.
async fn cost_after(turns: u64) -> (u64, u64, u64, u64) {
    let writer = Process::new(World::new(0), None);
    let state = writer.perform(&Job::reading(turns)).await.state().clone();
    let (events, kb) = (state.seq(), serde_json::to_vec(&state).unwrap().len() as u64 / 1024);

    let reader = Process::new(writer.world(), None);
    reader.perform(&Job::closing()).await;

    let tally = writer.tally().and(reader.tally());
    assert!(tally.broken.is_empty(), "{tally:#?}");
    let counts = reader.tally().counts;
    (events, kb, counts["events read"], counts["appends"])
}

#[test]
fn a_turn_in_a_session_of_ten_thousand_events_reads_a_bounded_number_of_them() {
    runtime().block_on(async {
        let (_, _, _, appends_when_short) = cost_after(0).await;
        let (events, kb, read, appends) = cost_after(250).await;

        assert!(events >= 10_000, "{events}");
        assert!(read <= kb.max(256) && read < events / 10, "{read}, {kb} KB");
        assert_eq!(appends, appends_when_short);
    });
}
