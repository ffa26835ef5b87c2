//! pawl as an agent for editors, over version 1 of the Agent Client Protocol.
//!
//! Invariant: standard output holds only the protocol, and no line of input ends the stream.

mod asking;
mod calls;
mod editor;
mod endings;
mod prompt;
mod server;
mod session;
mod status;
mod story;

use agent_client_protocol::{
    Agent, Lines, on_receive_notification, on_receive_request,
    v1::schema::{CancelNotification, ClientRequest},
};
use futures_util::{sink, stream};
use pawl_agent::{Builder, Error, ErrorKind};
use tokio::{
    io::AsyncWriteExt,
    sync::{Mutex, mpsc},
};

use crate::server::Server;

/// Serves one editor until its `lines` end. Runs that are under way then are left interrupted.
pub async fn serve(
    builder: Builder,
    agent: Option<String>,
    mut lines: mpsc::Receiver<String>,
) -> Result<(), Error> {
    let incoming = stream::poll_fn(move |cx| lines.poll_recv(cx).map(|line| line.map(Ok)));
    let outgoing = sink::unfold(tokio::io::stdout(), |mut out, line: String| async move {
        out.write_all((line + "\n").as_bytes()).await?;
        out.flush().await.map(|()| out)
    });
    let server = Mutex::new(Server::new(builder, agent));
    let served = Agent
        .v1()
        .on_receive_request(
            async |request: ClientRequest, responder, connection| {
                server.lock().await.handle(request, responder, connection).await
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |cancel: CancelNotification, _| {
                server.lock().await.cancel(&cancel.session_id);
                Ok(())
            },
            on_receive_notification!(),
        )
        // What the sessions still have to say is written before the connection ends.
        .on_close(|_| async {
            server.lock().await.leave().await;
            Ok(())
        })
        .connect_to(Lines::new(outgoing, incoming))
        .await;
    // After an error, that was not called.
    server.into_inner().leave().await;
    served.map_err(|error| Error::new(ErrorKind::Network, format!("lost the editor: {error}")))
}
