//! A model that parses no request, so as to leave the cores to the daemon.

use std::{io, sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpSocket, TcpStream},
    sync::Barrier,
    time::sleep,
};

use crate::{READS, STREAMS};

/// Returns its port.
pub fn start() -> u16 {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (listener, halfway) = (socket.listen(4096).unwrap(), Arc::new(Barrier::new(STREAMS)));
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(reply(BufReader::new(stream), halfway.clone()));
        }
    });
    port
}

pub fn piece(mark: &str) -> String {
    format!("{mark} {}", "a".repeat(251))
}

async fn reply(mut stream: BufReader<TcpStream>, halfway: Arc<Barrier>) -> io::Result<()> {
    stream.get_ref().set_nodelay(true)?;
    let event = |delta: Value, stop: Option<&str>| {
        format!("data: {}\n\n", json!({ "choices": [{ "delta": delta, "finish_reason": stop }] }))
    };
    let end = |delta, stop| event(delta, Some(stop)) + "data: [DONE]\n\n";
    let call = |name: &str, arguments: Value| {
        let call = json!({ "index": 0, "id": format!("c{}", fastrand::u64(..)), "function": { "name": name, "arguments": arguments.to_string() } });
        end(json!({ "tool_calls": [call] }), "tool_calls")
    };
    loop {
        let mut head = String::new();
        while stream.read_line(&mut head).await? > 2 {}
        let Some(length) = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
        else {
            return Ok(());
        };
        let mut request = vec![0; length];
        stream.read_exact(&mut request).await?;
        let request = String::from_utf8(request).map_err(io::Error::other)?;
        let marked = |start: &str| {
            request.rsplit_once(start).map(|(_, rest)| rest.split('"').next().unwrap_or_default())
        };
        let events = if head.contains("x-pawl-purpose: summary") {
            vec![end(json!({ "content": "Lines were read." }), "stop")]
        } else if request.contains("read-lines") {
            let latest = request.rsplit_once(r#"{"role":"#).map_or("", |(_, message)| message);
            match latest.split_once("line-").map_or(0, |(_, rest)| rest[..2].parse().unwrap()) {
                READS => vec![end(json!({ "content": format!("read {READS}") }), "stop")],
                done => vec![call("read", json!({ "path": "lines", "offset": done + 1, "limit": 1 }))],
            }
        } else if let Some(mark) = marked(" stream-") {
            [vec![event(json!({ "content": piece(mark) }), None); 64], vec![end(json!({}), "stop")]].concat()
        } else if let Some(mark) = marked("echo-") {
            vec![end(json!({ "content": format!("echo-{mark}") }), "stop")]
        } else {
            vec![call("shell", json!({ "command": "true" }))]
        };
        let length: usize = events.iter().map(String::len).sum();
        let mut head =
            format!("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {length}\r\n\r\n");
        for (at, event) in events.iter().enumerate() {
            if at == 32 {
                halfway.wait().await;
            } else if at > 0 {
                sleep(Duration::from_millis(20)).await;
            }
            stream.write_all((std::mem::take(&mut head) + event.as_str()).as_bytes()).await?;
        }
    }
}
