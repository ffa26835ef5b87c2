//! What a turn costs, early and late in a session, and what the gate adds to a call.
//!
//! A turn is the time from the end of a reply until the model has all of the next request. The model parses nothing.

#[allow(dead_code)]
#[path = "../tests/it/harness.rs"]
mod harness;
#[path = "shared/median.rs"]
mod median;

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    ops::Range,
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{harness::TestPawl, median::median_ms};

/// Turns around the 10th message and around the 5,000th. Each adds two.
const EARLY: Range<usize> = 3..23;
const LATE: Range<usize> = 2400..2600;
const AT_ONCE: usize = 50;

/// The wait for a request, and its size.
type Turn = (Duration, usize);

fn main() {
    let read = |line: usize| ("read", json!({ "path": "lines", "offset": line % AT_ONCE + 1, "limit": 4 }));
    let (_, turns) = run(LATE.end, |turn| vec![read(turn)]);
    for (name, range) in [("10", EARLY), ("5,000", LATE)] {
        let (turns, bytes) = (&turns[range.clone()], turns[range.start.midpoint(range.end)].1);
        let mean = turns.iter().map(|turn| turn.0).sum::<Duration>() / turns.len() as u32;
        println!(
            "turn with a read near {name} messages: {:.2} ms, {:.2} on average; a bare client sends its {} KB in {:.2} ms",
            median_ms(turns.iter().map(|turn| turn.0)),
            mean.as_secs_f64() * 1e3,
            bytes / 1000,
            send_bare(bytes),
        );
    }

    let (pawl, _) = run(100, |turn| {
        vec![("shell", json!({ "command": format!("echo {turn} | wc -c && true # {turn}") }))]
    });
    println!("gate of a command: {:.3} ms", median_ms(spans(&pawl, "tool_started")));
    let (pawl, _) = run(100, |turn| vec![read(turn)]);
    println!("gate of a read: {:.3} ms", median_ms(spans(&pawl, "tool_started")));
    let (pawl, _) = run(40, |turn| Vec::from_iter((0..AT_ONCE).map(|call| read(turn + call))));
    let each = median_ms(spans(&pawl, "tool_finished")) / AT_ONCE as f64;
    println!("gate, dispatch, journal and work of each of {AT_ONCE} reads in one reply: {each:.3} ms");
}

/// One run, whose model makes `calls` for so many turns.
fn run(turns: usize, calls: impl Fn(usize) -> Vec<(&'static str, Value)> + Send) -> (TestPawl, Vec<Turn>) {
    let event = |delta: Value, stop: &str| {
        format!(
            "data: {}\n\ndata: [DONE]\n\n",
            json!({ "choices": [{ "delta": delta, "finish_reason": stop }] })
        )
    };
    let calling = (0..turns).map(|turn| {
        let calls = calls(turn).into_iter().enumerate().map(|(index, (name, arguments))| {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            json!({ "index": index, "id": format!("c{turn}-{index}"), "function": function })
        });
        event(json!({ "tool_calls": Vec::from_iter(calls) }), "tool_calls")
    });
    let replies = Vec::from_iter(calling.chain([event(json!({ "content": "done" }), "stop")]));
    let (pawl, listener) = (TestPawl::bare(), TcpListener::bind("127.0.0.1:0").unwrap());
    pawl.settings(&format!(
        "[model]\nid = 'openai-compatible/m'\nbase_url = 'http://{}/v1'\ncontext_tokens = 100000000\n\
         [limits]\nturns = 10000\ntokens = 100000000000",
        listener.local_addr().unwrap()
    ));
    pawl.put(
        "lines",
        String::from_iter((0..AT_ONCE + 4).map(|line| format!("{line} {}\n", "word ".repeat(16)))),
    );
    let model = thread::spawn(move || serve(&listener, &replies));
    assert_eq!(pawl.run(&["run", "--session", "s", "go"]).exits(0).stdout, "done\n");
    (pawl, model.join().unwrap())
}

/// Gives the replies in turn, on one connection.
fn serve(listener: &TcpListener, replies: &[String]) -> Vec<Turn> {
    let mut stream = BufReader::new(listener.accept().unwrap().0);
    stream.get_ref().set_nodelay(true).unwrap();
    let (mut body, mut answered) = (vec![1; 16 << 20], Instant::now());
    let exchange = |reply: &String| {
        let length = read_message(&mut stream, &mut body);
        let waited = answered.elapsed();
        let head =
            format!("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {}", reply.len());
        let response = format!("{head}\r\n\r\n{reply}");
        answered = Instant::now();
        stream.get_mut().write_all(response.as_bytes()).unwrap();
        (waited, length)
    };
    replies.iter().map(exchange).collect()
}

/// Returns the length of its body.
fn read_message(stream: &mut BufReader<TcpStream>, body: &mut [u8]) -> usize {
    let mut head = String::new();
    while stream.read_line(&mut head).unwrap() > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap();
    stream.read_exact(&mut body[..length]).unwrap();
    length
}

/// The turn of a client that does nothing but send so many bytes.
fn send_bare(bytes: usize) -> f64 {
    const ROUNDS: usize = 200;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut stream = BufReader::new(TcpStream::connect(listener.local_addr().unwrap()).unwrap());
    stream.get_ref().set_nodelay(true).unwrap();
    let model = thread::spawn(move || serve(&listener, &vec![String::new(); ROUNDS]));
    let request = format!("POST / HTTP/1.1\r\ncontent-length: {bytes}\r\n\r\n{}", "a".repeat(bytes));
    for _ in 0..ROUNDS {
        stream.get_mut().write_all(request.as_bytes()).unwrap();
        read_message(&mut stream, &mut []);
    }
    median_ms(model.join().unwrap().into_iter().map(|turn| turn.0))
}

/// By the journal's times: from each reply with calls to the last event of this type before the next reply.
fn spans(pawl: &TestPawl, end: &str) -> Vec<Duration> {
    let time = |event: &Value| event["time"].as_str().unwrap().parse::<Timestamp>().unwrap();
    let events = pawl.events("s");
    assert!(events.iter().all(|event| event["is_error"] != true));
    let span = |turn: &[Value]| {
        let last = turn.iter().rfind(|event| event["type"] == end)?;
        Some(time(last).duration_since(time(&turn[0])).unsigned_abs())
    };
    events.chunk_by(|_, next| next["type"] != "model_replied").filter_map(span).collect()
}
