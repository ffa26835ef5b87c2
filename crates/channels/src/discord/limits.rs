//! The rate limits that Discord has told of. It blocks an address that runs into them too often.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use reqwest::{Method, StatusCode};

use crate::rest::{Answer, wait};

const PER_SECOND: u32 = 50;
/// The key of the limit on all requests.
const GLOBAL: &str = "";

#[derive(Default)]
pub struct Limits {
    /// By the name of a route. Routes may share one.
    buckets: HashMap<String, String>,
    /// Until when, by bucket and channel.
    closed: HashMap<String, Instant>,
    /// The end of the current second, and the requests in it.
    second: Option<(Instant, u32)>,
}

pub struct Route {
    /// The method, and the path without its ids.
    name: String,
    channel: String,
}

impl Route {
    pub fn new(method: &Method, path: &str) -> Self {
        let path = path.split('?').next().unwrap_or_default();
        let channel = path.strip_prefix("channels/").and_then(|tail| tail.split('/').next());
        let name = format!("{method} {}", path.replace(|c: char| c.is_ascii_digit(), ""));
        Self { name, channel: channel.unwrap_or_default().into() }
    }
}

impl Limits {
    /// Counts a request, or says how long it has to wait.
    pub fn admit(&mut self, route: &Route) -> Result<(), Duration> {
        let now = Instant::now();
        self.closed.retain(|_, until| *until > now);
        let (end, count) =
            self.second.filter(|(end, _)| *end > now).unwrap_or((now + Duration::from_secs(1), 0));
        let closed = [GLOBAL, &self.key(route)].map(|key| self.closed.get(key).copied());
        if let Some(until) = closed.into_iter().flatten().chain((count >= PER_SECOND).then_some(end)).max() {
            return Err(until - now);
        }
        self.second = Some((end, count + 1));
        Ok(())
    }

    pub fn note(&mut self, route: &Route, answer: &Answer) {
        if let Some(bucket) = answer.header("x-ratelimit-bucket") {
            self.buckets.insert(route.name.clone(), bucket.into());
        }
        let (key, wait) = if answer.status == StatusCode::TOO_MANY_REQUESTS {
            // One that is no JSON is the firewall's, and is meant for the whole address.
            let is_global = answer.json()["global"] != false;
            (if is_global { GLOBAL.into() } else { self.key(route) }, asked_wait(answer))
        } else if answer.header("x-ratelimit-remaining") == Some("0") {
            (self.key(route), wait(answer.seconds("x-ratelimit-reset-after")))
        } else {
            return;
        };
        self.closed.insert(key, Instant::now() + wait);
    }

    fn key(&self, route: &Route) -> String {
        format!("{} {}", self.buckets.get(&route.name).unwrap_or(&route.name), route.channel)
    }
}

/// Of a 429.
pub fn asked_wait(answer: &Answer) -> Duration {
    wait(answer.json()["retry_after"].as_f64().or_else(|| answer.seconds("retry-after")))
}
