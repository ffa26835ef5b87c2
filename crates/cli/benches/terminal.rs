//! How long the terminal UI takes for its first frame, and for a frame in a new session and in a long one.
//!
//! A time runs from starting pawl, or from writing a key to its pseudo-terminal, until the frame has been read back.

#[allow(dead_code)]
#[path = "../tests/it/harness.rs"]
mod harness;
#[path = "shared/median.rs"]
mod median;
#[allow(dead_code)]
#[path = "../tests/it/screen.rs"]
mod screen;

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::{Duration, Instant},
};

use pawl_testkit::model::{FakeModel, says};
use serde_json::json;

use crate::{harness::TestPawl, screen::Screen};

use crate::median::median_ms;

const EVENTS: usize = 10_000;
/// In one reply. The scripted model keeps every request, and a large process is slow to start another.
const CALLS: usize = 100;
const STARTS: usize = 50;
const KEYS: usize = 300;

fn main() {
    let turns = AtomicUsize::new(0);
    let model = FakeModel::script(move |_| match turns.fetch_add(1, Ordering::Relaxed) {
        turn if turn % 10 == 9 => says("Done."),
        turn => (0..CALLS).fold(says("Reading."), |reply, call| {
            reply.and_calls(
                &format!("c{turn}-{call}"),
                "read",
                json!({ "path": "list", "offset": turn * CALLS + call + 1, "limit": 1 }),
            )
        }),
    });
    let list: String = (0..EVENTS).map(|line| format!("{line}\n")).collect();
    let pawl = TestPawl::with_settings(&model, "context_tokens = 10000000\n[limits]\ntokens = 1000000000")
        .with_file("list", list);
    let mut events = 0;
    while events < EVENTS {
        pawl.run(&["run", "--session", "long", "go"]).exits(0);
        events = pawl.events("long").len();
    }

    for (session, name) in
        [("new", "a new session".into()), ("long", format!("a session of {events} events"))]
    {
        let first = median_ms((0..STARTS).map(|_| {
            let began = Instant::now();
            let screen = pawl.on_terminal(&["--session", session]);
            screen.sees("scripted");
            screen.shown.lock().unwrap().first_frame.unwrap() - began
        }));
        println!("first frame in {name}: {first:.1} ms (median of {STARTS}; target: under 50 ms)");
    }
    let mut screens = ["new", "long"].map(|session| pawl.on_terminal(&["--session", session]));
    screens[1].sees("Done.");
    let times: Vec<_> = (0..KEYS).map(|key| screens.each_mut().map(|screen| frame(screen, key))).collect();
    let [new, long] = [0, 1].map(|side| median_ms(times.iter().map(|pair| pair[side])));
    println!(
        "a key's frame: {new:.3} ms in the new session, {long:.3} ms in the long one (medians of {KEYS})"
    );
}

fn frame(screen: &mut Screen, key: usize) -> Duration {
    screen.shown.lock().unwrap().unread.clear();
    let began = Instant::now();
    screen.types(if key.is_multiple_of(2) { "x" } else { "\x7f" });
    screen.shows("\x1b[?2026l");
    screen.shown.lock().unwrap().at - began
}
