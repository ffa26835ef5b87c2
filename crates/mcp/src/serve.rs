//! The server side: offers tools to another client on standard input and output, in either era of the protocol.

use std::sync::Arc;

use pawl_core::{BoxFuture, CancellationToken, message::ToolSpec, tool::Progress};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig,
        Tool,
    },
    service::{RequestContext, ServerInitializeError},
};
use serde_json::Value;
use tokio::sync::mpsc;

pub trait Offer: Send + Sync + 'static {
    fn tools(&self) -> &[ToolSpec];

    /// `name` is one of [`Self::tools`]. Either text is for the client's model.
    fn call<'a>(
        &'a self,
        name: &'a str,
        arguments: Value,
        progress: Progress,
        cancel: CancellationToken,
    ) -> BoxFuture<'a, Result<String, String>>;
}

/// Serves until the client closes its end.
pub async fn serve(offer: impl Offer) -> Result<(), String> {
    match Handler(offer).serve(rmcp::transport::stdio()).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|error| error.to_string()),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(format!("the client did not start as MCP asks: {error}")),
    }
}

struct Handler<T>(T);

impl<T: Offer> ServerHandler for Handler<T> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("pawl", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = |spec: &ToolSpec| {
            Tool::new(
                spec.name.clone(),
                spec.description.clone(),
                Arc::new(spec.parameters.as_object().cloned().unwrap_or_default()),
            )
        };
        Ok(ListToolsResult::with_all_items(self.0.tools().iter().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if !self.0.tools().iter().any(|tool| tool.name == request.name) {
            return Err(ErrorData::invalid_params(format!("there is no tool `{}`", request.name), None));
        }
        let (sender, mut reports) = mpsc::unbounded_channel();
        let progress = Progress::new(move |text| drop(sender.send(text.trim_end().to_owned())));
        let tell = async {
            let mut count = 0.0;
            while let (Some(text), Some(token)) = (reports.recv().await, context.meta.get_progress_token()) {
                count += 1.0;
                // A client that has gone away cancels the call.
                context
                    .peer
                    .notify_progress(ProgressNotificationParam::new(token, count).with_message(text))
                    .await
                    .ok();
            }
        };
        let arguments = request.arguments.unwrap_or_default().into();
        let (result, ()) =
            tokio::join!(self.0.call(&request.name, arguments, progress, context.ct.clone()), tell);
        Ok(match result {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(text) => CallToolResult::error(vec![ContentBlock::text(text)]),
        }
        .into())
    }
}
