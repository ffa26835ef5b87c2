//! The HTTP+SSE transport of revision 2024-11-05: one stream of events, and an address for messages.

use std::{collections::HashMap, sync::Arc};

use futures_util::StreamExt;
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::{Transport, streamable_http_client::StreamableHttpClient},
};

use crate::{
    error::Fault,
    http::{Events, HttpError, Remote},
};

pub(crate) struct EventStream {
    remote: Remote,
    endpoint: Arc<str>,
    events: Events,
}

impl EventStream {
    pub async fn open(remote: Remote) -> Result<Self, Fault> {
        let mut events =
            remote.get_stream(remote.url.as_str().into(), None, None, None, HashMap::new()).await?;
        while let Some(event) = events.next().await {
            let event = event.map_err(HttpError::Sse)?;
            if event.event.as_deref() == Some("endpoint") {
                return match remote.url.join(event.data.unwrap_or_default().trim()) {
                    Ok(endpoint) if endpoint.origin() == remote.url.origin() => {
                        Ok(Self { remote, endpoint: endpoint.as_str().into(), events })
                    }
                    Ok(_) | Err(_) => Err(Fault::Broken("it wants messages sent to another origin".into())),
                };
            }
        }
        Err(Fault::Closed)
    }
}

impl Transport<RoleClient> for EventStream {
    type Error = HttpError;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), HttpError>> + Send + 'static {
        let (remote, endpoint) = (self.remote.clone(), self.endpoint.clone());
        async move {
            match remote.post_message(endpoint, message, None, None, HashMap::new()).await {
                // The answer comes as an event, so any body of a successful POST will do.
                Ok(_) | Err(HttpError::UnexpectedContentType(_)) => Ok(()),
                Err(error) => Err(error),
            }
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let data = self.events.next().await?.ok()?.data;
            if let Some(message) = data.and_then(|data| serde_json::from_str(&data).ok()) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), HttpError> {
        Ok(())
    }
}
