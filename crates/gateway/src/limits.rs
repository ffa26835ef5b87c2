//! How often each principal may ask, and how many requests it may have open.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Instant,
};

use axum::http::StatusCode;
use pawl_agent::internal::GatewaySettings;

use crate::refusal::Refusal;

#[derive(Default)]
pub struct Limits(Mutex<HashMap<String, Bucket>>);

struct Bucket {
    /// Requests that were not yet made up for by time.
    used: f64,
    at: Instant,
    open: Arc<()>,
}

/// A request or a stream counts as open while this lives.
#[derive(Clone)]
pub struct Pass(#[expect(dead_code, reason = "it is only counted")] Arc<()>);

impl Limits {
    pub fn admit(&self, who: &str, settings: &GatewaySettings) -> Result<Pass, Refusal> {
        let (mut all, now) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        let bucket =
            all.entry(who.into()).or_insert_with(|| Bucket { used: 0.0, at: now, open: Arc::default() });
        let GatewaySettings { requests_per_minute: rate, max_requests, .. } = *settings;
        let per_second = rate as f64 / 60.0;
        (bucket.used, bucket.at) =
            ((bucket.used - (now - bucket.at).as_secs_f64() * per_second).max(0.0), now);
        let refusal = |why: String| Refusal::new(StatusCode::TOO_MANY_REQUESTS, "rate_limit", why);
        let excess = bucket.used + 1.0 - rate as f64;
        if excess > 0.0 {
            let why = format!(
                "over {rate} requests a minute; slow down, or raise `requests_per_minute` under [gateway]"
            );
            return Err(Refusal { retry_after_s: (excess / per_second).ceil() as u64, ..refusal(why) });
        } else if Arc::strong_count(&bucket.open) as u64 > max_requests {
            return Err(refusal(format!(
                "{max_requests} of your requests and streams are open; close some, or raise `max_requests` under [gateway]"
            )));
        }
        bucket.used += 1.0;
        Ok(Pass(bucket.open.clone()))
    }
}
