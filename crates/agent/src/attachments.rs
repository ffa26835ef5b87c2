//! Files that a user sends with a task.

use std::{
    fs::File,
    io::{Cursor, Read},
    path::{Path, PathBuf},
};

use pawl_core::{
    id::SessionId,
    journal::Blobs,
    message::{Attachment, media_type},
    text,
};

use pawl_engine::Guard;

use crate::{Error, ErrorKind};

const MAX_BYTES: u64 = 20 * 1024 * 1024;
pub(crate) const MAX_FILES: usize = 20;
const TEXT: &str = "text/plain";

/// Text, an image or a PDF.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub enum Attached {
    File(PathBuf),
    Content { name: String, bytes: Vec<u8> },
}

pub(crate) struct Loaded {
    name: String,
    media_type: &'static str,
    content: Vec<u8>,
}

pub(crate) async fn load(all: Vec<Attached>, guard: &Guard) -> Result<Vec<Loaded>, Error> {
    if all.len() > MAX_FILES {
        return Err(Error::usage(format!("{} files are attached; the limit is {MAX_FILES}", all.len())));
    }
    let mut files = Vec::new();
    for attached in all {
        let (label, file) = match attached {
            Attached::File(path) => (path.display().to_string(), read(&path)),
            Attached::Content { name, bytes } => (name.clone(), identify(name, bytes)),
        };
        let unfit = |kind, why| Error::new(kind, format!("can't attach {label}: {why}"));
        let mut file = file.map_err(|why| unfit(ErrorKind::Settings, why))?;
        if file.media_type == TEXT {
            let mut text = String::from_utf8_lossy(&file.content).into_owned();
            let screened = guard.screen_attachment(&mut text).await;
            screened.map_err(|blocked| unfit(ErrorKind::Guardrail, format!("it was {blocked}")))?;
            file.content = text.into_bytes();
        }
        files.push(file);
    }
    Ok(files)
}

impl Attached {
    /// Its name and content.
    pub(crate) fn read(&self) -> Result<(String, Vec<u8>), Error> {
        match self {
            Self::Content { name, bytes } => Ok((name.clone(), bytes.clone())),
            Self::File(path) => match read(path) {
                Ok(file) => Ok((file.name, file.content)),
                Err(why) => Err(Error::usage(format!("can't attach {}: {why}", path.display()))),
            },
        }
    }
}

fn read(path: &Path) -> Result<Loaded, String> {
    let mut content = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut content));
    read.map_err(|error| error.to_string())?;
    identify(path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned(), content)
}

fn identify(name: String, mut content: Vec<u8>) -> Result<Loaded, String> {
    if content.len() as u64 > MAX_BYTES {
        return Err(format!(
            "it is over {} MiB; name it in the task instead, and pawl reads it in parts",
            MAX_BYTES >> 20
        ));
    }
    let media_type = match media_type(&content) {
        Some(media_type) => media_type,
        None => {
            let text = text::decode(&content).into_owned();
            if text.contains('\0') {
                return Err("it is not text, PDF, PNG, JPEG, GIF or WebP; convert it to one of those".into());
            }
            content = text.into_bytes();
            TEXT
        }
    };
    Ok(Loaded { name, media_type, content })
}

pub(crate) async fn store(
    files: Vec<Loaded>,
    blobs: &dyn Blobs,
    session: &SessionId,
) -> Result<Vec<Attachment>, Error> {
    let mut stored = Vec::new();
    for Loaded { name, media_type, content } in files {
        let blob = blobs.put(session, Box::new(Cursor::new(content))).await?;
        stored.push(Attachment { name, media_type: media_type.into(), blob });
    }
    Ok(stored)
}
