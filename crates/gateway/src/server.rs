//! Accepts connections.

use std::{
    net::SocketAddr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use pawl_agent::{Error, internal::Daemon};
use tokio::net::{TcpListener, TcpSocket};

use crate::{door, limits::Limits};

/// How long a connection may take to send a request's head, and so how long it may idle.
const HEAD_TIMEOUT: Duration = Duration::from_secs(60);
/// Also the most that a connection keeps as its buffer.
const MAX_HEAD: usize = 16 * 1024;
const BACKLOG: u32 = 4096;

pub struct Gateway {
    listener: TcpListener,
    state: Arc<State>,
}

pub(crate) struct State {
    pub daemon: Daemon,
    pub limits: Limits,
    /// For the requests that come over a WebSocket.
    pub router: OnceLock<Router>,
}

impl Gateway {
    /// `address` is `HOST:PORT`, or a port of this machine. Port 0 takes a free one.
    pub async fn bind(daemon: Daemon, address: &str) -> Result<Self, Error> {
        let address = address.trim().trim_start_matches("http://").trim_end_matches('/');
        let whole = address
            .trim_start_matches(':')
            .parse::<u16>()
            .map_or(address.into(), |port| format!("127.0.0.1:{port}"));
        let listen = async {
            let found = tokio::net::lookup_host(&whole).await?.min_by_key(SocketAddr::is_ipv6);
            let found = found.ok_or_else(|| std::io::Error::other("it names no address"))?;
            let socket = if found.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(found).and_then(|()| socket.listen(BACKLOG))
        };
        let listener = listen.await.map_err(|error| {
            Error::usage(format!(
                "can't listen on {address:?}: {error}. Give another address, as in --bind 127.0.0.1:18789"
            ))
        })?;
        Ok(Self {
            listener,
            state: Arc::new(State { daemon, limits: Limits::default(), router: OnceLock::new() }),
        })
    }

    pub fn address(&self) -> Option<SocketAddr> {
        self.listener.local_addr().ok()
    }

    /// Goes on until it is dropped.
    pub async fn serve(self) {
        let router = self.state.router.get_or_init(|| door::router(&self.state));
        loop {
            match self.listener.accept().await {
                Ok((stream, _)) => {
                    stream.set_nodelay(true).ok();
                    let mut http = http1::Builder::new();
                    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD);
                    let service = TowerToHyperService::new(router.clone());
                    tokio::spawn(http.serve_connection(TokioIo::new(stream), service).with_upgrades());
                }
                Err(error) => {
                    tracing::warn!("can't accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(250)).await;
                }
            }
        }
    }
}
