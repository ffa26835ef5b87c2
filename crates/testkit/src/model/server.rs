//! HTTP/1.1 with keep-alive, on one thread for each connection.

use std::{
    io::{self, BufRead, BufReader, BufWriter, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    thread,
};

use pawl_core::message::Usage;

use super::{
    DIALECTS, Scripted, Seen, Shared, chat, quirks, refuses,
    scripted::{Body, Delivery},
};
use crate::request::{self, Request};

pub(super) fn spawn(listener: TcpListener, shared: Arc<Shared>) {
    thread::spawn(move || {
        for stream in listener.incoming().flatten().take_while(|_| !shared.state().dropped) {
            shared.update(|state| state.connections += 1);
            let shared = Arc::clone(&shared);
            // An I/O error only means that the client went away, which tests bring about on purpose.
            thread::spawn(move || converse(&stream, &shared));
        }
    });
}

/// Makes the listening thread look at the state again.
pub(super) fn wake(address: SocketAddr) {
    if let Err(error) = TcpStream::connect(address) {
        eprintln!("the model's listener is already gone: {error}");
    }
}

fn converse(stream: &TcpStream, shared: &Shared) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let (mut reader, mut writer) = (BufReader::new(stream), BufWriter::new(stream));
    loop {
        let request = read(&mut reader)?;
        if shared.state().dropped {
            return Ok(());
        }
        shared.update(|state| state.requests.push(request.clone()));
        let (reply, [content, finish]) = answer(&request, shared);
        if reply.delivery == Delivery::Stalled {
            shared.stall()?;
        }
        write!(writer, "HTTP/1.1 {} Scripted\r\ntransfer-encoding: chunked\r\n", reply.status)?;
        for (name, value) in &reply.headers {
            write!(writer, "{name}: {value}\r\n")?;
        }
        writer.write_all(b"\r\n")?;
        write_chunks(&mut writer, &content, reply.piece)?;
        match reply.delivery {
            Delivery::Whole | Delivery::Stalled => {}
            Delivery::CutOff => return writer.flush(),
            Delivery::StalledMidway => writer.flush().and_then(|()| shared.stall())?,
        }
        write_chunks(&mut writer, &[&reply.late[..], &finish].concat(), reply.piece)?;
        writer.write_all(b"0\r\n\r\n")?;
        writer.flush()?;
    }
}

fn read(reader: &mut impl BufRead) -> io::Result<Seen> {
    let Request { path, headers, body, .. } = request::read(reader)?;
    let json = serde_json::from_slice(&body).unwrap_or_default();
    Ok(Seen { path, headers, body, json })
}

/// The reply, and its body in two parts: the content, and what finishes it.
fn answer(request: &Seen, shared: &Shared) -> (Scripted, [Vec<u8>; 2]) {
    let path = request.path.split('?').next().unwrap_or_default();
    let dialect = DIALECTS.iter().find(|dialect| path.ends_with(dialect.path));
    let provider =
        if path.ends_with(chat::DIALECT.path) { shared.state().provider.clone() } else { String::new() };
    let checked = dialect.map_or(Ok(()), |dialect| (dialect.check)(request));
    let scripted = checked.and_then(|()| quirks::check(&provider, request)).and_then(|()| {
        catch_unwind(AssertUnwindSafe(|| (shared.script)(request))).map_err(|_| "the script panicked".into())
    });
    let mut reply = scripted.unwrap_or_else(|fault| {
        let refusal = refuses(400, &fault);
        shared.update(|state| state.faults.push(fault));
        refusal
    });
    let parts = match (&mut reply.body, dialect) {
        (Body::Raw(bytes), _) => [std::mem::take(bytes), Vec::new()],
        (Body::Answer(answer), Some(dialect)) => {
            let usual = Usage {
                input_tokens: request.body.len() as u64 / 4,
                cached_tokens: 0,
                output_tokens: 10,
                ..Usage::default()
            };
            (dialect.render)(answer, answer.usage.unwrap_or(usual))
        }
        (Body::Answer(_), None) => return (refuses(404, ""), [b"{}".into(), Vec::new()]),
    };
    (reply, parts)
}

fn write_chunks(writer: &mut impl Write, bytes: &[u8], piece: usize) -> io::Result<()> {
    bytes.chunks(piece).try_for_each(|chunk| {
        write!(writer, "{:x}\r\n", chunk.len())?;
        writer.write_all(chunk)?;
        writer.write_all(b"\r\n")
    })
}
