//! `file_list`, `file_info` and `file_wait`.

use std::{io::BufRead, time::Duration};

use jiff::{Timestamp, tz::TimeZone};
use pawl_core::{
    event::{EffectClass, Intent},
    message::media_type,
    policy::Assessment,
    text::sniff,
    tool::{Output, Tool, ToolContext, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{count, size};
use crate::{
    disk::{Entry, Kind, Opened, Place, Target, blocking},
    results::Results,
    text::Text,
};

const MAX_LINES: usize = 500;
const MAX_WAIT_S: u64 = 3600;
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

/// List the files in a folder (directory) with their sizes and dates: as a tree, or the largest or newest first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileList {
    /// Default: the workspace.
    path: Option<String>,
    /// How many levels of folders; default 1.
    depth: Option<usize>,
    sort: Option<Order>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Order {
    Name,
    Size,
    Modified,
}

/// Tell how big a file or a folder is, when it was last modified, its permissions, type, encoding and number of lines.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileInfo {
    path: String,
}

/// Wait until a file appears, changes or goes, or until anything in a folder does: watch it for a change.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileWait {
    path: String,
    /// Default 60, and 3600 at most.
    timeout_s: Option<u64>,
}

fn time(entry: &Entry) -> String {
    let time = Timestamp::from_second(entry.modified).unwrap_or_default();
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

impl Tool for FileList {
    const NAME: &'static str = "file_list";
    const GROUP: &'static str = "files";
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(Target::new(cx, self.path.as_deref().unwrap_or("."))?.looking())
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        /// How many names are looked at.
        const MAX_SEEN: usize = 200_000;
        let (top, cx) = (Place::cleared(cx)?, cx.clone());
        blocking(move || {
            let (mut all, mut results, mut open) =
                (Vec::new(), Results::new(MAX_LINES), vec![(top.existing()?, 0)]);
            while let Some((entry, depth)) = open.pop().filter(|_| !cx.cancel.is_cancelled()) {
                let is_entered =
                    depth == 0 || depth < self.depth.unwrap_or(1) && !entry.place.path().ends_with(".git");
                match (entry.kind == Kind::Folder && is_entered).then(|| entry.place.children()) {
                    Some(_) if all.len() > MAX_SEEN => {
                        results.skipped(format!("`{}`, as there are too many", entry.place))
                    }
                    Some(Ok(children)) => {
                        open.extend(children.into_iter().rev().map(|child| (child, depth + 1)))
                    }
                    Some(Err(error)) => results.skipped(error),
                    None => {}
                }
                all.extend((depth > 0 || entry.kind != Kind::Folder).then_some(entry));
            }
            all.retain(|entry| entry.place.denied_by(&cx.policy).is_none());
            match self.sort.unwrap_or(Order::Name) {
                Order::Name => {}
                Order::Size => {
                    all.sort_by_key(|entry| std::cmp::Reverse((entry.kind == Kind::File, entry.size)))
                }
                Order::Modified => all.sort_by_key(|entry| std::cmp::Reverse(entry.modified)),
            }
            for entry in all.iter().take(MAX_LINES + 1) {
                results.push(&match entry.kind {
                    Kind::Folder => format!("{}/", entry.place),
                    Kind::File => format!("{}  {}  {}", entry.place, size(entry.size), time(entry)),
                    Kind::Link => format!("{}  (a link)", entry.place),
                    Kind::Other => format!("{}  (no regular file)", entry.place),
                });
            }
            results.finish(
                &cx.cancel,
                &format!("`{top}` is empty"),
                "Name a folder within it, or lower `depth`.",
            )
        })
        .await
    }
}

impl Tool for FileInfo {
    const NAME: &'static str = "file_info";
    const GROUP: &'static str = "files";
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(Target::new(cx, &self.path)?.looking())
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let (place, cx) = (Place::cleared(cx)?, cx.clone());
        blocking(move || {
            let entry = place.existing()?;
            let what = match entry.kind {
                Kind::File => format!("{}, {} bytes", file(&place, &cx)?, entry.size),
                Kind::Folder => folder(&place, &cx),
                Kind::Link | Kind::Other => "no regular file".into(),
            };
            Ok(Output::text(format!(
                "{place}: {what}\nmodified {}, permissions {:o}",
                time(&entry),
                entry.mode & 0o7777
            )))
        })
        .await
    }
}

fn file(place: &Place, cx: &ToolContext) -> Result<String, ToolError> {
    use std::io::{Read, Seek};
    let Opened::File(mut file) = place.open()? else { return Err(place.changed().into()) };
    let mut head = Vec::new();
    let is_whole = file.by_ref().take(1 << 16).read_to_end(&mut head)? < 1 << 16;
    file.rewind()?;
    let mut text = Text::new(Box::new(file), &cx.cancel, &Default::default());
    if let Some(kind) = media_type(&head).or(text.is_binary()?.then_some("binary")) {
        return Ok(kind.into());
    }
    let (mut lines, mut last, has_crlf) = (0, b'\n', text.peek()?.contains("\r\n"));
    while let piece @ [.., end] = text.fill_buf()? {
        let length = piece.len();
        (lines, last) = (lines + piece.iter().filter(|byte| **byte == b'\n').count(), *end);
        text.consume(length);
    }
    let (encoding, mark) = sniff(&head, is_whole);
    let notes = [(mark > 0, " with a byte order mark"), (has_crlf, ", CRLF line ends")];
    let notes = String::from_iter(notes.iter().filter(|(holds, _)| *holds).map(|(_, note)| *note));
    Ok(format!("text in {}{notes}, {}", encoding.name(), count(lines + usize::from(last != b'\n'), "line")))
}

fn folder(place: &Place, cx: &ToolContext) -> String {
    let (mut files, mut bytes, mut unread, mut open) = (0, 0, 0, vec![place.clone()]);
    while let Some(folder) = open.pop().filter(|_| !cx.cancel.is_cancelled()) {
        for entry in folder.children().inspect_err(|_| unread += 1).unwrap_or_default() {
            if entry.kind == Kind::Folder {
                open.push(entry.place);
            } else {
                (files, bytes) = (files + 1, bytes + entry.size);
            }
        }
    }
    let note = if unread > 0 {
        format!(", and {} that can't be read", count(unread, "folder"))
    } else {
        String::new()
    };
    format!("a folder with {}, {} in all{note}", count(files, "file"), size(bytes))
}

impl Tool for FileWait {
    const NAME: &'static str = "file_wait";
    const GROUP: &'static str = "files";
    const EFFECT: EffectClass = EffectClass::Read;
    const TIMEOUT_S: Option<u64> = None;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(Target::new(cx, &self.path)?.looking())
    }

    /// So a change while pawl is down is seen too.
    async fn prepare(&self, cx: &ToolContext) -> Result<Intent, ToolError> {
        let place = Place::cleared(cx)?;
        Ok(Intent { memo: blocking(move || stamp(&place)).await?.into(), ..Intent::default() })
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let (place, seconds) = (Place::cleared(cx)?, self.timeout_s.unwrap_or(60).min(MAX_WAIT_S));
        let (before, deadline) =
            (cx.intent.memo.as_str(), tokio::time::Instant::now() + Duration::from_secs(seconds));
        loop {
            let own = place.clone();
            let what = match (before, blocking(move || stamp(&own)).await?) {
                (None, Some(_)) => "has appeared".into(),
                (Some(_), None) => "has gone".into(),
                (before, now) if before != now.as_deref() => "has changed".into(),
                (None, _) if tokio::time::Instant::now() >= deadline => {
                    format!("is still not there after {seconds} s")
                }
                _ if tokio::time::Instant::now() >= deadline => format!("has not changed in {seconds} s"),
                _ => {
                    tokio::time::sleep(BETWEEN_LOOKS).await;
                    continue;
                }
            };
            return Ok(Output::text(format!("`{place}` {what}")));
        }
    }
}

/// It differs after any change. `None` where nothing is there.
fn stamp(place: &Place) -> Result<Option<String>, ToolError> {
    if place.entry()?.is_none() {
        return Ok(None);
    }
    let seen: String = match place.tree() {
        Ok(tree) => {
            tree.iter().map(|entry| format!("{} {} {}\0", entry.place, entry.size, entry.changed)).collect()
        }
        Err(error @ crate::disk::DiskError::TooMany { .. }) => return Err(error.into()),
        // Something went while it was looked at, or can't be read.
        Err(error) => error.to_string(),
    };
    Ok(Some(blake3::hash(seen.as_bytes()).to_string()))
}
