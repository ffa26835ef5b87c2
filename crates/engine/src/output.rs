//! Masks a tool's output and cuts it to the size that a model is given, keeping the whole as a blob.
//!
//! Invariant: masking comes first, so that no cut splits a secret.

use std::{
    fs::File,
    io::{self, Cursor, Read},
    path::Path,
    sync::{Arc, Mutex, PoisonError},
};

use pawl_core::{
    commands::MAX_KEPT_OUTPUT,
    id::BlobId,
    journal::{Content, StoreError},
    tool::{MAX_DATA, MAX_OUTPUT, Output, ToolContext},
};

use crate::squeeze::{Line, is_alarming, squeeze};

/// How much of each end is kept, leaving room for the notes between them and a status after them.
const END: usize = MAX_OUTPUT / 2 - 1536;
/// How much of each end is looked at.
const WINDOW: usize = MAX_DATA / 2;
/// How many lines that tell of a fault are kept from the middle, and how many bytes of each.
const ALARMS: (usize, usize) = (10, 200);

/// The text for the model, and the blob with the whole if that text is not.
pub(crate) async fn fit(output: Output, cx: &ToolContext) -> Result<(String, Option<BlobId>), StoreError> {
    let Output { spool, mut text, .. } = output;
    cx.secrets.mask_in_place(&mut text);
    let is_command = spool.is_some();
    let (body, last_line) = match spool {
        Some(path) => (open(&path).map(|file| Box::new(cx.secrets.reader(file)) as Content), text),
        None if text.len() <= if cx.is_errand { MAX_DATA } else { MAX_OUTPUT } => return Ok((text, None)),
        None => (Ok(Box::new(Cursor::new(text.into_bytes())) as Content), String::new()),
    };
    let mut start = Vec::new();
    let body =
        body.and_then(|mut body| (&mut body).take(2 * WINDOW as u64).read_to_end(&mut start).map(|_| body));
    let (mut shown, blob) = match body {
        Ok(_) if cx.is_errand && start.len() < MAX_DATA => {
            (pawl_core::text::decode(&start).replace('\0', "\u{fffd}"), None)
        }
        Ok(rest) => shorten(start, rest, is_command, cx).await?,
        Err(error) => (format!("[the output can't be read: {error}]"), None),
    };
    if !last_line.is_empty() && !shown.is_empty() && !shown.ends_with('\n') {
        shown.push('\n');
    }
    // Without its escape codes, a text may spell a secret.
    cx.secrets.mask_in_place(&mut shown);
    Ok((shown + &last_line, blob))
}

/// The file as long as it is now, as a background job's may grow for ever.
fn open(path: &Path) -> io::Result<impl Read + Send + 'static> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    Ok(file.take(length))
}

async fn shorten(
    start: Vec<u8>,
    rest: Content,
    is_command: bool,
    cx: &ToolContext,
) -> Result<(String, Option<BlobId>), StoreError> {
    let lines_of = |bytes: &[u8]| {
        if is_command { squeeze(&as_text(bytes)) } else { (Line::all(&as_text(bytes)), false) }
    };
    let joined = |lines: &[Line]| lines.iter().map(|line| line.text.as_str()).collect::<String>();
    let (first, lossy) = lines_of(&start);
    let (text, is_whole) = (joined(&first), start.len() < 2 * WINDOW);
    let fits = is_whole && text.len() <= MAX_OUTPUT - if lossy { 200 } else { 0 };
    if fits && !lossy {
        return Ok((text, None));
    }
    let seen = Arc::new(Mutex::new(Seen::default()));
    let tap = Tap { source: Box::new(Cursor::new(start).chain(rest)), seen: seen.clone() };
    let blob = cx.blobs.put(&cx.session, Box::new(tap)).await?;
    let reference = blob.reference();
    if fits {
        return Ok((
            format!(
                "{}\n[For the whole output, call read with path \"{reference}\".]",
                text.trim_end_matches('\n')
            ),
            Some(blob),
        ));
    }
    let Seen { length, end } = std::mem::take(&mut *seen.lock().unwrap_or_else(PoisonError::into_inner));
    let end = if is_whole { text.clone() } else { joined(&lines_of(&end).0) };

    // Both ends are cut between lines, where that loses little.
    let head = &text[..text.floor_char_boundary(END)];
    let head = head.rfind('\n').filter(|at| *at > END / 2).map_or(head, |at| &head[..=at]);
    let tail = &end[end.ceil_char_boundary(end.len().saturating_sub(END))..];
    let tail = tail.find('\n').filter(|at| *at < END / 2).map_or(tail, |at| &tail[at + 1..]);
    let mut shown = 0;
    let next = first.iter().position(|line| {
        shown += line.text.len();
        shown > head.len()
    });
    let offset = next.or(first.len().checked_sub(1)).map_or(1, |at| first[at].number);
    let middle = (
        &text[head.len()..text.len() - if is_whole { tail.len() } else { 0 }],
        if is_whole { "" } else { &end[..end.len() - tail.len()] },
    );
    let alarms = middle.0.lines().chain(middle.1.lines()).filter(|line| is_command && is_alarming(line));
    let alarms: String = alarms
        .take(ALARMS.0)
        .map(|line| format!("{}\n", &line[..line.floor_char_boundary(ALARMS.1)]))
        .collect();
    let alarms = if alarms.is_empty() { alarms } else { format!("[Among what is cut:]\n{alarms}[…]\n") };
    let note = format!(
        "[… cut from {length} bytes. For the rest, call read with path \"{reference}\" and offset {offset} …]"
    );
    Ok((format!("{}\n{note}\n{alarms}{tail}", head.trim_end_matches('\n')), Some(blob)))
}

/// Passes on as much as is kept, and notes the length and the end of all of it.
struct Tap {
    source: Content,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Default)]
struct Seen {
    length: u64,
    end: Vec<u8>,
}

impl Read for Tap {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let got = self.source.read(into)?;
            let room = MAX_KEPT_OUTPUT.saturating_sub(seen.length);
            seen.length += got as u64;
            seen.end.extend_from_slice(&into[..got]);
            if seen.end.len() > 2 * WINDOW {
                let spare = seen.end.len() - WINDOW;
                seen.end.drain(..spare);
            }
            if got == 0 || room > 0 {
                return Ok(got.min(usize::try_from(room).unwrap_or(usize::MAX)));
            }
        }
    }
}

/// What is no text becomes U+FFFD, and so does NUL, which JSON makes six bytes of.
fn as_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "\u{fffd}")
}
