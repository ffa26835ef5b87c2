//! A loopback web site that notes every request, and fakes of the search services on top of it.

use std::{
    collections::BTreeMap,
    io::{self, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use serde_json::{Value, json};

use crate::request::{self, Request};

/// The only key that the fakes of Brave and Tavily accept.
pub const SEARCH_KEY: &str = "made-up-search-key";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hit {
    pub method: String,
    /// With the query. A proxy gets the whole URL.
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Hit {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = form_urlencoded::parse(self.path.split_once('?')?.1.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into())
    }

    fn is(&self, method: &str, path: &str) -> bool {
        self.method == method && self.path.split('?').next() == Some(path)
    }
}

#[derive(Clone, Debug)]
pub struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Whole,
    /// The body is repeated until the client leaves.
    Endless,
    /// After the body, nothing comes until the client leaves.
    Stalled,
    /// The connection closes short of the promised length.
    Broken,
    /// Not even the status comes.
    Silent,
}

impl Reply {
    /// An empty `content_type` sends none.
    pub fn new(content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let reply = Self { status: 200, headers: Vec::new(), body: body.into(), ending: Ending::Whole };
        if content_type.is_empty() { reply } else { reply.header("content-type", content_type) }
    }

    pub fn html(body: &str) -> Self {
        Self::new("text/html; charset=utf-8", body)
    }

    pub fn text(body: &str) -> Self {
        Self::new("text/plain; charset=utf-8", body)
    }

    pub fn json(body: &Value) -> Self {
        Self::new("application/json", body.to_string())
    }

    pub fn redirect(status: u16, location: &str) -> Self {
        Self::new("", "").status(status).header("location", location)
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }
}

/// Stops listening when it is dropped.
pub struct Site {
    address: SocketAddr,
    hits: Arc<Mutex<Vec<Hit>>>,
    dropped: Arc<AtomicBool>,
}

/// A search result: title, URL and snippet.
pub type Found<'a> = (&'a str, &'a str, &'a str);

impl Site {
    pub fn serve(answer: impl Fn(&Hit) -> Reply + Send + Sync + 'static) -> Self {
        Self::serve_at("127.0.0.1", answer)
    }

    /// Gives the same reply to every request.
    pub fn of(reply: Reply) -> Self {
        Self::serve(move |_| reply.clone())
    }

    /// `host` is a loopback address. macOS has only 127.0.0.1 and ::1.
    pub fn serve_at(host: &str, answer: impl Fn(&Hit) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((host, 0)).expect("a free loopback port");
        let address = listener.local_addr().expect("a bound listener");
        let site = Self { address, hits: Arc::default(), dropped: Arc::default() };
        let (hits, dropped, answer) = (Arc::clone(&site.hits), Arc::clone(&site.dropped), Arc::new(answer));
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !dropped.load(Ordering::SeqCst)) {
                let (hits, answer) = (Arc::clone(&hits), Arc::clone(&answer));
                // An I/O error only means that the client went away, which tests bring about on purpose.
                thread::spawn(move || {
                    let hit = read(&stream)?;
                    hits.lock().expect("no panic under the lock").push(hit.clone());
                    write(&stream, &answer(&hit), hit.method == "HEAD")
                });
            }
        });
        site
    }

    /// SearXNG with the JSON format switched on.
    pub fn searxng(found: &[Found<'_>]) -> Self {
        let results = results(found, "content");
        Self::serve(move |hit| {
            match (hit.parameter("q").filter(|query| !query.is_empty()), hit.parameter("format")) {
                _ if !hit.is("GET", "/search") => Reply::html("Page not found").status(404),
                (_, None) => Reply::html("<title>SearXNG</title>"),
                (_, Some(format)) if format != "json" => Reply::html("Forbidden").status(403),
                (None, _) => Reply::json(&json!({ "error": "No query" })).status(400),
                (Some(query), _) => {
                    Reply::json(&json!({ "query": query, "results": results, "unresponsive_engines": [] }))
                }
            }
        })
    }

    pub fn brave(found: &[Found<'_>]) -> Self {
        let results = results(found, "description");
        Self::serve(move |hit| {
            let refuse = |code: &str| {
                let error = json!({ "code": code, "status": 422, "meta": { "input": hit.parameter("q") } });
                Reply::json(&json!({ "type": "ErrorResponse", "error": error })).status(422)
            };
            let count = hit.parameter("count").map_or(Ok(20), |count| count.parse());
            match (hit.parameter("q"), count) {
                _ if !hit.is("GET", "/res/v1/web/search") => Reply::text("Not Found").status(404),
                _ if hit.header("x-subscription-token") != Some(SEARCH_KEY) => {
                    refuse("SUBSCRIPTION_TOKEN_INVALID")
                }
                (Some(query), Ok(count @ 1..=20)) if (1..=50).contains(&query.split_whitespace().count()) => {
                    let mut answer = json!({ "type": "search", "query": { "original": query } });
                    if !results.is_empty() {
                        answer["web"] =
                            json!({ "type": "search", "results": results[..count.min(results.len())] });
                    }
                    Reply::json(&answer)
                }
                _ => refuse("VALIDATION"),
            }
        })
    }

    pub fn tavily(found: &[Found<'_>]) -> Self {
        let results = results(found, "content");
        Self::serve(move |hit| {
            let refuse =
                |status, why: &str| Reply::json(&json!({ "detail": { "error": why } })).status(status);
            let body: Value = serde_json::from_str(&hit.body).unwrap_or_default();
            match (body["query"].as_str(), body["max_results"].as_u64().unwrap_or(5) as usize) {
                _ if !hit.is("POST", "/search") => refuse(404, "not found"),
                _ if hit.header("authorization") != Some(&format!("Bearer {SEARCH_KEY}")) => {
                    refuse(401, "bad key")
                }
                _ if hit.header("content-type") != Some("application/json") => refuse(422, "not JSON"),
                (Some(query), count @ 0..=20) if (1..=400).contains(&query.chars().count()) => {
                    Reply::json(&json!({ "query": query, "results": results[..count.min(results.len())] }))
                }
                _ => refuse(400, "bad query"),
            }
        })
    }

    /// Such as `http://127.0.0.1:4321`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    pub fn hits(&self) -> Vec<Hit> {
        self.hits.lock().expect("no panic under the lock").clone()
    }

    pub fn paths(&self) -> Vec<String> {
        self.hits().into_iter().map(|hit| hit.path).collect()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.dropped.store(true, Ordering::SeqCst);
        if let Err(error) = TcpStream::connect(self.address) {
            eprintln!("the site's listener is already gone: {error}");
        }
    }
}

fn results(found: &[Found<'_>], snippet_key: &str) -> Vec<Value> {
    found
        .iter()
        .map(|(title, url, snippet)| json!({ "title": title, "url": url, snippet_key: snippet }))
        .collect()
}

fn read(stream: &TcpStream) -> io::Result<Hit> {
    let Request { method, path, headers, body } = request::read(&mut BufReader::new(stream))?;
    Ok(Hit { method, path, headers, body: String::from_utf8(body).map_err(io::Error::other)? })
}

fn write(mut stream: &TcpStream, reply: &Reply, head_only: bool) -> io::Result<()> {
    let mut head = format!("HTTP/1.1 {} Scripted\r\nconnection: close\r\n", reply.status);
    head.extend(reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    match reply.ending {
        Ending::Whole => head += &format!("content-length: {}\r\n", reply.body.len()),
        Ending::Broken => head += &format!("content-length: {}\r\n", reply.body.len() + 1),
        Ending::Endless | Ending::Stalled => {}
        Ending::Silent => return stream.read(&mut [0]).map(drop),
    }
    stream.write_all(&[head.as_bytes(), b"\r\n", if head_only { &[] } else { &reply.body }].concat())?;
    match reply.ending {
        Ending::Endless => loop {
            stream.write_all(&reply.body)?;
        },
        Ending::Stalled => stream.read(&mut [0]).map(drop),
        Ending::Whole | Ending::Broken | Ending::Silent => Ok(()),
    }
}
