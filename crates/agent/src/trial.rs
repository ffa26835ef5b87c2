//! One small request that shows whether a model works. It is in no session, so it needs no journal.

use std::time::{Duration, Instant};

use pawl_config::{ModelSettings, Settings};
use pawl_core::{
    id::{BlobId, SessionId},
    journal::{Blobs, Content, StoreError, Stored},
    message::{Message, ToolSpec},
    model::Request,
};
use serde_json::json;

use crate::{Error, ErrorKind, Pawl, random::random_session};

/// A local server may have to load its model first.
const PATIENCE: Duration = Duration::from_secs(120);

impl Pawl {
    /// How long the answer took. There is one attempt, and no fallback.
    pub(crate) async fn try_model(
        &self,
        all: &Settings,
        settings: &ModelSettings,
    ) -> Result<Duration, Error> {
        let model = self.model(all, settings).await?;
        // Some servers refuse a model only when the request has tools, as every run's does.
        let tool = ToolSpec {
            name: "note".into(),
            description: "Not needed here.".into(),
            parameters: json!({ "type": "object", "properties": { "text": { "type": "string" } } }),
        };
        let (session, system) = (random_session(), "This is a test of the connection.");
        let messages = [Message::User { text: "Reply with the word ok.".into(), attachments: Vec::new() }];
        let request =
            Request { tools: &[tool], ..Request::new("trial", &session, system, &messages, &NoBlobs) };
        let (start, patience) = (Instant::now(), settings.timeout.min(PATIENCE));
        match tokio::time::timeout(patience, model.reply(request, &mut |_| {})).await {
            Ok(Ok(_)) => Ok(start.elapsed()),
            Ok(Err(error)) => Err(Error::new(error.kind, error)),
            Err(_) => Err(Error::new(
                ErrorKind::Network,
                format!("{} did not answer in {patience:?}; check its server, or try again", model.id()),
            )),
        }
    }
}

struct NoBlobs;

impl NoBlobs {
    fn refusal<'a, T>() -> Stored<'a, T> {
        Box::pin(async { Err(StoreError::Failed("a trial of a model has no files".into())) })
    }
}

impl Blobs for NoBlobs {
    fn put<'a>(&'a self, _: &'a SessionId, _: Content) -> Stored<'a, BlobId> {
        Self::refusal()
    }

    fn open<'a>(&'a self, _: &'a BlobId) -> Stored<'a, Content> {
        Self::refusal()
    }

    fn find<'a>(&'a self, _: &'a SessionId, _: &'a str) -> Stored<'a, Option<BlobId>> {
        Self::refusal()
    }
}
