//! Reads an HTTP/1.1 request.

use std::{
    collections::BTreeMap,
    io::{self, BufRead},
};

pub struct Request {
    pub method: String,
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

pub fn read(reader: &mut impl BufRead) -> io::Result<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut slots = [httparse::EMPTY_HEADER; 128];
    let mut parsed = httparse::Request::new(&mut slots);
    parsed.parse(&head).map_err(io::Error::other)?;
    let pair = |header: &httparse::Header| {
        (header.name.to_lowercase(), pawl_core::text::decode(header.value).into())
    };
    let headers: BTreeMap<String, String> = parsed.headers.iter().map(pair).collect();
    let length =
        headers.get("content-length").map_or(Ok(0), |length| length.parse()).map_err(io::Error::other)?;
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;
    let [method, path] = [parsed.method, parsed.path].map(|part| part.unwrap_or_default().into());
    Ok(Request { method, path, headers, body })
}
