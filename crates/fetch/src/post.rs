//! Delivers to a webhook, under the address guard and without following redirects.

use reqwest::{
    Method,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use tokio::time::Instant;

use crate::{
    Web, target,
    transfer::{self, Request},
};

impl Web {
    /// Gives the status of the answer.
    pub async fn post(
        &self,
        url: &str,
        headers: &[(&'static str, String)],
        body: String,
    ) -> Result<u16, String> {
        let url = target::parse(url, None).map_err(|fault| format!("the URL {fault}"))?;
        let header = |(name, value): &(&'static str, String)| {
            Some((HeaderName::from_static(name), HeaderValue::try_from(value).ok()?))
        };
        let headers = HeaderMap::from_iter(headers.iter().filter_map(header));
        let request = Request { method: Method::POST, url, headers, body: Some(body) };
        let answer = transfer::hop(&request, Instant::now() + self.timeout, self).await;
        answer.map(|answer| answer.status().as_u16()).map_err(|error| error.to_string())
    }
}
