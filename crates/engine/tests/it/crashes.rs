use std::collections::BTreeSet;

use crate::sim::{
    Broken, Flaw, Tally,
    family::{self, Shape},
    simulate,
};

const SEEDS: u64 = 30;

#[test]
fn every_promise_holds_at_every_crash_point() {
    let halves = std::thread::scope(|scope| {
        [0, 1]
            .map(|half| scope.spawn(move || simulate((half..SEEDS).step_by(2), None)))
            .map(|thread| thread.join().unwrap())
    });
    let Tally { broken, counts } = halves.into_iter().reduce(Tally::and).unwrap();

    println!("{counts:#?}");
    assert!(broken.is_empty(), "{broken:#?}");
    assert!(counts["crash points"] >= 10_000);
    // A change to the generator must not leave a case untried.
    for case in [
        "kills",
        "power cuts",
        "power cuts that lost writes",
        "crashes during recovery",
        "went on by resume",
        "went on by new input",
        "went on by stop",
        "opened from a snapshot",
        "reads side by side",
        "idempotent calls run again",
        "once calls found done",
        "once calls made up for",
        "commands joined",
        "commands started late",
        "commands lost",
        "commands ended",
        "results: outcome unknown",
        "results: malformed",
        "results: cut off",
        "results: not run",
        "model retries",
        "direct calls",
        "inner calls",
        "scripts ended",
        "scripts stopped",
        "approved",
        "denied",
        "waits that survived a crash",
        "stops by token",
        "stops by request",
        "completed",
        "failed",
        "stopped",
        "cancelled",
    ] {
        assert!(counts.get(case).is_some_and(|count| *count >= 5), "too few: {case}");
    }
}

fn broken_by(flaw: Flaw) -> BTreeSet<Broken> {
    simulate(1..4, Some(flaw)).broken.into_keys().collect()
}

#[test]
fn writing_the_intent_after_the_effect_is_caught() {
    let broken = broken_by(Flaw::IntentAfterEffect);
    assert!(broken.is_superset(&[Broken::EffectTwice, Broken::EffectWithoutIntent].into()), "{broken:?}");
}

#[test]
fn not_syncing_the_intent_is_caught() {
    let broken = broken_by(Flaw::IntentNotSynced);
    assert!(broken.is_superset(&[Broken::EffectTwice, Broken::EffectWithoutIntent].into()), "{broken:?}");
}

#[test]
fn acknowledging_before_the_sync_is_caught() {
    assert!(broken_by(Flaw::OnlyIntentSynced).contains(&Broken::AcknowledgedButLost));
}

fn check_family(shape: Shape, cases: &[&str]) {
    let Tally { broken, counts } = family::simulate(shape, 0..6, 3, None);

    println!("{counts:#?}");
    assert!(broken.is_empty(), "{broken:#?}");
    let always =
        ["crash points", "crashes during recovery", "completed", "cancelled", "children", "commands joined"];
    for case in always.iter().chain(cases) {
        assert!(counts.get(case).is_some_and(|count| *count >= 3), "too few: {case}");
    }
}

#[test]
fn no_finished_step_of_a_workflow_runs_again() {
    check_family(Shape::Workflow, &["commands lost", "commands started late", "failed"]);
}

#[test]
fn no_child_starts_twice_or_is_left_behind() {
    check_family(Shape::Children, &["approvals of children"]);
}

#[test]
fn no_message_of_a_team_is_delivered_twice() {
    check_family(Shape::Team, &["handoffs", "approvals of children"]);
}

#[test]
fn a_family_that_writes_its_intents_late_is_caught() {
    let broken = family::simulate(Shape::Team, 0..1, 6, Some(Flaw::IntentAfterEffect)).broken;
    assert!(broken.contains_key(&Broken::EffectWithoutIntent), "{broken:#?}");
}
