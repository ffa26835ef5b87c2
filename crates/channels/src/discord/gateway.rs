//! The connection to the gateway: its start, its heartbeat and its end.
//!
//! Invariant: it is never closed with 1000 or 1001, which would end the session.

use std::{convert::Infallible, time::Duration};

use futures_util::{StreamExt, future::join3, stream::FuturesUnordered};
use pawl_core::{
    BoxFuture,
    channel::{Fault, Sink},
};
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until, timeout},
};

use super::{
    Discord,
    api::BAD_TOKEN,
    cursor::Cursor,
    events::{Event, Events, is_for},
    text,
};
use crate::{
    lock,
    rest::wait,
    socket::{Frame, Socket},
};

const DISPATCH: u64 = 0;
const HEARTBEAT: u64 = 1;
const IDENTIFY: u64 = 2;
const RESUME: u64 = 6;
const RECONNECT: u64 = 7;
const INVALID_SESSION: u64 = 9;
const HELLO: u64 = 10;
const HEARTBEAT_ACK: u64 = 11;

/// Messages in servers and in direct chats. GUILDS would bring each server's whole state.
const INTENTS: u64 = 1 << 9 | 1 << 12;
/// Of Discord's own count for the day, which other programs with this token draw on too.
const SPARE_IDENTIFIES: u64 = 100;
/// Between heartbeats, as Discord takes 120 frames a minute.
const LEAST_PAUSE: Duration = Duration::from_secs(1);
const QUEUE: usize = 64;

enum End {
    /// Discord asks to be connected to again.
    Moved,
    SessionLost,
    Broken(Fault),
}

/// What is done beside the events, so that it neither waits for them nor holds them up.
type Chore<'a> = BoxFuture<'a, ()>;

impl Discord {
    /// Follows what Discord does in the ordinary run of things. After anything else the router has to wait.
    pub(super) async fn stay_connected(&self, sink: &dyn Sink, kept: Value) -> Result<Infallible, Fault> {
        let bot = self.bot().await?;
        let mut cursor = Cursor::read(kept, bot);
        if let (Some(kept), Some(left)) = (&mut cursor.session, &*lock(&self.session))
            && kept.id == left.id
        {
            kept.seq = kept.seq.max(left.seq);
        }
        let mut last_retry: Option<Instant> = None;
        loop {
            let (socket, interval) = self.connect(sink, &mut cursor).await?;
            let end =
                self.hold(socket, interval, Events { discord: self, sink, bot, cursor: &mut cursor }).await;
            lock(&self.session).clone_from(&cursor.session);
            let why = match end {
                End::Broken(fault) => return Err(fault),
                End::Moved => "Discord asks for a new connection",
                End::SessionLost if cursor.session.take().is_none() => {
                    return Err(Fault::Passing("Discord starts no session just now".into()));
                }
                End::SessionLost => {
                    cursor.keep(sink).await?;
                    "Discord has ended the session"
                }
            };
            if last_retry.replace(Instant::now()).is_some_and(|last| last.elapsed().as_secs() < 60) {
                return Err(Fault::Passing(why.into()));
            }
        }
    }

    /// Resumes or identifies, and gives the interval of heartbeats.
    async fn connect(&self, sink: &dyn Sink, cursor: &mut Cursor) -> Result<(Socket, Duration), Fault> {
        let token = &self.api.token;
        if let Some(session) = &cursor.session {
            let (mut socket, interval) = match self.greet(&session.url).await {
                Err(Fault::Passing(_)) => {
                    self.greet(text(&self.api.get("gateway/bot").await?["url"])).await?
                }
                greeted => greeted?,
            };
            let resume = json!({ "token": token, "session_id": session.id, "seq": session.seq });
            socket.send(&json!({ "op": RESUME, "d": resume })).await?;
            return Ok((socket, interval));
        }
        let (from, gateway) = (cursor.may_identify()?, self.api.get("gateway/bot").await?);
        let limit = &gateway["session_start_limit"];
        if limit["remaining"].as_u64().is_some_and(|left| left < SPARE_IDENTIFIES) {
            return Err(Fault::Wait(wait(limit["reset_after"].as_f64().map(|ms| ms / 1000.0))));
        }
        let (mut socket, interval) = self.greet(text(&gateway["url"])).await?;
        cursor.count_identify(from);
        cursor.keep(sink).await?;
        let properties = json!({ "os": std::env::consts::OS, "browser": "pawl", "device": "pawl" });
        let identify = json!({ "token": token, "intents": INTENTS, "properties": properties });
        socket.send(&json!({ "op": IDENTIFY, "d": identify })).await?;
        Ok((socket, interval))
    }

    async fn greet(&self, url: &str) -> Result<(Socket, Duration), Fault> {
        let url = format!("{}/?v=10&encoding=json", url.trim_end_matches('/'));
        let mut socket = Socket::open(&self.api.rest, &url).await?;
        let hello = async {
            loop {
                match socket.next().await? {
                    Frame::Json(frame) if frame["op"] == HELLO => {
                        return Ok(frame["d"]["heartbeat_interval"].as_u64());
                    }
                    Frame::Json(_) | Frame::Alive => {}
                    Frame::Closed(code) => return Err(closed(code)),
                }
            }
        };
        let interval = timeout(Duration::from_secs(30), hello).await.unwrap_or(Ok(None))?;
        let interval =
            interval.ok_or_else(|| Fault::Passing("Discord's gateway does not say hello".into()))?;
        Ok((socket, Duration::from_millis(interval).clamp(LEAST_PAUSE, Duration::from_secs(600))))
    }

    /// Returns when the connection has ended and all that came over it is dealt with.
    async fn hold(&self, mut socket: Socket, interval: Duration, mut events: Events<'_>) -> End {
        let ((queue, queued), (chores, mut new_chores)) = (mpsc::channel(QUEUE), mpsc::unbounded_channel());
        let (bot, mut seq) = (events.bot, events.cursor.session.as_ref().map(|session| session.seq));
        let read = async {
            let end = self.read(&mut socket, interval, bot, &mut seq, queue, chores).await;
            socket.close(4000).await;
            end.unwrap_or_else(End::Broken)
        };
        let do_chores = async {
            let mut running = FuturesUnordered::new();
            loop {
                tokio::select! {
                    Some(chore) = new_chores.recv() => running.push(chore),
                    Some(()) = running.next() => {}
                    else => break,
                }
            }
        };
        let (end, worked, ()) = join3(read, events.work(queued), do_chores).await;
        if let Err(fault) = worked {
            return End::Broken(fault);
        }
        if let (Some(session), Some(seq)) = (&mut events.cursor.session, seq) {
            session.seq = seq;
        }
        end
    }

    async fn read<'a>(
        &'a self,
        socket: &mut Socket,
        interval: Duration,
        bot: u64,
        seq: &mut Option<u64>,
        queue: mpsc::Sender<(u64, Event)>,
        chores: mpsc::UnboundedSender<Chore<'a>>,
    ) -> Result<End, Fault> {
        let (mut due, mut is_acked) = (Instant::now() + interval.mul_f64(fastrand::f64()), true);
        let mut last_asked: Option<Instant> = None;
        let stopped = || Fault::Passing("events are no longer taken".into());
        let start = |chore: Chore<'a>| chores.send(chore).map_err(|_| stopped());
        loop {
            let frame = tokio::select! {
                frame = socket.next() => frame?,
                () = queue.closed() => return Err(stopped()),
                () = sleep_until(due) => {
                    if !std::mem::take(&mut is_acked) {
                        return Err(Fault::Passing("Discord no longer answers heartbeats".into()));
                    }
                    socket.send(&json!({ "op": HEARTBEAT, "d": seq })).await?;
                    due = Instant::now() + interval;
                    continue;
                }
            };
            let mut frame = match frame {
                Frame::Json(frame) => frame,
                Frame::Alive => continue,
                Frame::Closed(Some(4003 | 4007 | 4009)) => return Ok(End::SessionLost),
                Frame::Closed(code) => return Err(closed(code)),
            };
            let data = frame.get_mut("d").map(Value::take).unwrap_or_default();
            match frame["op"].as_u64() {
                Some(DISPATCH) => {
                    *seq = frame["s"].as_u64().max(*seq);
                    let event = match text(&frame["t"]) {
                        "READY" => {
                            start(Box::pin(self.register_commands(data["application"]["id"].clone())))?;
                            Event::Ready(data)
                        }
                        "RESUMED" => Event::Resumed,
                        "MESSAGE_CREATE" if is_for(&data, bot, data["guild_id"].is_null()) => {
                            Event::Message(data)
                        }
                        "INTERACTION_CREATE" => {
                            let Some((event, answer)) = self.interaction(&data) else { continue };
                            start(answer)?;
                            event
                        }
                        _ => continue,
                    };
                    queue.send((seq.unwrap_or(0), event)).await.map_err(|_| stopped())?;
                }
                Some(HEARTBEAT) if last_asked.is_none_or(|last| last.elapsed() > LEAST_PAUSE) => {
                    last_asked = Some(Instant::now());
                    socket.send(&json!({ "op": HEARTBEAT, "d": seq })).await?;
                }
                Some(HEARTBEAT_ACK) => is_acked = true,
                Some(INVALID_SESSION) if data != true => return Ok(End::SessionLost),
                Some(RECONNECT | INVALID_SESSION) => return Ok(End::Moved),
                _ => {}
            }
        }
    }
}

fn closed(code: Option<u16>) -> Fault {
    let fatal = |words: &str| Fault::Auth(words.into());
    match code {
        Some(4004) => fatal(BAD_TOKEN),
        Some(4010 | 4011) => {
            fatal("the bot is in too many servers for one connection; make an app for pawl alone")
        }
        Some(4012 | 4013) => fatal("Discord no longer takes this version of its protocol; update pawl"),
        Some(4014) => fatal(
            "Discord does not let the bot get messages; check its intents under Bot in the developer portal",
        ),
        Some(code) => Fault::Passing(format!("Discord closed the connection with code {code}")),
        None => Fault::Passing("Discord closed the connection".into()),
    }
}
