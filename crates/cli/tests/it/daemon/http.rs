//! A client that sends exactly what it is told to.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    time::Duration,
};

use serde_json::{Value, json};
use tungstenite::{WebSocket, client::IntoClientRequest};

use super::{text, until};

#[derive(Clone)]
pub struct Client {
    pub port: u16,
    pub key: String,
    headers: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
    pub json: Value,
}

pub struct Events(BufReader<TcpStream>);

pub struct Socket(pub WebSocket<TcpStream>);

impl Client {
    pub fn new(port: u16, key: &str) -> Self {
        Self { port, key: key.into(), headers: Vec::new() }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        Self { headers: [self.headers.clone(), vec![(name.into(), value.into())]].concat(), ..self.clone() }
    }

    pub fn with_secret(&self, key: &str) -> Self {
        Self::new(self.port, key)
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream
    }

    /// In HTTP/1.0, so that a body is never in chunks. Gives the head, and the rest to read.
    fn open(&self, method: &str, path: &str, body: &[u8]) -> (String, BufReader<TcpStream>) {
        let mut request = format!("{method} {path} HTTP/1.0\r\ncontent-length: {}\r\n", body.len());
        request.extend((!self.key.is_empty()).then(|| format!("authorization: Bearer {}\r\n", self.key)));
        request.extend(
            self.headers
                .iter()
                .all(|(name, _)| name != "host")
                .then(|| format!("host: 127.0.0.1:{}\r\n", self.port)),
        );
        request.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        let (mut stream, mut head) = (BufReader::new(self.connect()), String::new());
        stream.get_mut().write_all(&[request.as_bytes(), b"\r\n", body].concat()).unwrap();
        while stream.read_line(&mut head).unwrap() > 2 {}
        (head.to_lowercase(), stream)
    }

    pub fn ask(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Answer {
        let ((head, mut rest), mut body) = (self.open(method, path, body.as_ref()), String::new());
        rest.read_to_string(&mut body).unwrap();
        Answer {
            status: head[9..12].parse().unwrap(),
            head,
            json: serde_json::from_str(&body).unwrap_or_default(),
            body,
        }
    }

    pub fn get(&self, path: &str) -> Answer {
        self.ask("GET", path, "")
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.ask("POST", path, body.to_string())
    }

    pub fn put(&self, path: &str, body: Value) -> Answer {
        self.ask("PUT", path, body.to_string())
    }

    #[track_caller]
    pub fn chat(&self, session: &str, message: &str) -> Value {
        self.post("/api/chat", json!({ "session": session, "message": message })).is(200).json
    }

    /// Gives the run, without waiting for it.
    #[track_caller]
    pub fn send(&self, session: &str, message: &str) -> String {
        text(
            &self
                .post("/api/chat", json!({ "session": session, "message": message, "wait": false }))
                .is(202)
                .json["run"],
        )
    }

    pub fn status(&self, run: &str) -> String {
        text(&self.get(&format!("/api/runs/{run}")).is(200).json["status"])
    }

    #[track_caller]
    pub fn reaches(&self, run: &str, status: &str) -> Value {
        until(&format!("the run is {status}"), || {
            std::thread::sleep(Duration::from_millis(20));
            self.status(run) == status
        });
        self.get(&format!("/api/runs/{run}")).json
    }

    #[track_caller]
    pub fn stream(&self, method: &str, path: &str, body: &str) -> Events {
        let (head, rest) = self.with("accept", "text/event-stream").open(method, path, body.as_bytes());
        assert!(head.contains(" 200 ") && head.contains("text/event-stream"), "{head}");
        Events(rest)
    }

    /// As a browser opens it.
    pub fn socket(&self) -> Result<Socket, String> {
        let mut request = format!("ws://127.0.0.1:{}/ws", self.port).into_client_request().unwrap();
        request
            .headers_mut()
            .insert("sec-websocket-protocol", format!("pawl, key.{}", self.key).parse().unwrap());
        for (name, value) in &self.headers {
            request
                .headers_mut()
                .insert(name.parse::<tungstenite::http::HeaderName>().unwrap(), value.parse().unwrap());
        }
        tungstenite::client(request, self.connect())
            .map(|(socket, _)| Socket(socket))
            .map_err(|error| error.to_string())
    }
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.body);
        self
    }

    #[track_caller]
    pub fn refuses(self, status: u16, words: &str) -> Self {
        assert!(
            text(&self.json["error"]["message"]).contains(words) && self.json["error"]["kind"].is_string(),
            "{}",
            self.body
        );
        self.is(status)
    }

    #[track_caller]
    pub fn items(self) -> Vec<Value> {
        self.is(200).json["items"].as_array().unwrap().clone()
    }
}

/// What is no JSON comes as text.
impl Iterator for Events {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        let mut id = None;
        for line in self.0.by_ref().lines().map(Result::unwrap) {
            id = id.or(line.strip_prefix("id: ").map(|id| id.parse::<u64>().unwrap()));
            if let Some(data) = line.strip_prefix("data: ") {
                let event = serde_json::from_str(data).unwrap_or_else(|_| json!(data));
                assert_eq!(event["seq"].as_u64(), id);
                return Some(event);
            }
        }
        None
    }
}

impl Socket {
    pub fn say(&mut self, message: Value) {
        self.0.send(message.to_string().into()).unwrap();
    }
}

impl Iterator for Socket {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        loop {
            match self.0.read().unwrap() {
                tungstenite::Message::Text(text) => return Some(serde_json::from_str(&text).unwrap()),
                tungstenite::Message::Close(_) => return None,
                _ => {}
            }
        }
    }
}

/// The events up to the first of this type, with that.
pub fn through(events: &mut impl Iterator<Item = Value>, kind: &str) -> Vec<Value> {
    let mut seen = Vec::<Value>::new();
    while seen.last().is_none_or(|last| last["type"] != kind) {
        seen.push(events.next().unwrap_or_else(|| panic!("no {kind} came after {seen:?}")));
    }
    seen
}
