//! Transcribes through OpenAI's `/audio/transcriptions` API, which Groq, Mistral and others have too.

use std::sync::Arc;

use pawl_core::{BoxFuture, channel::Transcriber, id::BlobId, model::ErrorKind};
use serde::Deserialize;

use crate::{
    Options, SetupError,
    client::Client,
    failure::{Failure, Mend},
    side,
};

const MAX_REPLY: usize = 4 << 20;
/// Where a format's mark is, the mark, and the extension that every provider knows it by.
const FORMATS: [(usize, &[u8], &str); 9] = [
    (0, b"OggS", "ogg"),
    (4, b"ftyp", "m4a"),
    (0, b"\x1a\x45\xdf\xa3", "webm"),
    (8, b"WAVE", "wav"),
    (0, b"fLaC", "flac"),
    (0, b"ID3", "mp3"),
    (0, b"\xff\xfb", "mp3"),
    (0, b"\xff\xf3", "mp3"),
    (0, b"\xff\xe3", "mp3"),
];

/// Makes the transcriber that `options` names. Nothing is connected until its first use.
pub fn connect_transcriber(
    options: Options,
    language: Option<&str>,
    env: &dyn Fn(&str) -> Option<String>,
) -> Result<Arc<dyn Transcriber>, SetupError> {
    let client =
        side::client(options, env, "/audio/transcriptions", |id| SetupError::NoTranscriptions { id })?;
    Ok(Arc::new(Remote { client, language: language.map(str::to_owned) }))
}

struct Remote {
    client: Client,
    language: Option<String>,
}

impl Transcriber for Remote {
    fn transcribe<'a>(&'a self, name: &'a str, audio: Vec<u8>) -> BoxFuture<'a, Result<String, String>> {
        Box::pin(async move {
            self.attempt(name, audio).await.map_err(|failure| self.client.explain(for_audio(failure)).message)
        })
    }
}

impl Remote {
    async fn attempt(&self, name: &str, audio: Vec<u8>) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct Reply {
            text: String,
        }
        // No file holds its own hash.
        let boundary = BlobId::of(&audio).to_string();
        let part = |name: &str| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
        let mut head = format!("{}\r\n\r\n{}\r\n", part("model"), self.client.target.name);
        head.extend(
            self.language.iter().map(|language| format!("{}\r\n\r\n{language}\r\n", part("language"))),
        );
        head += &format!(
            "{}; filename=\"voice.{}\"\r\nContent-Type: application/octet-stream\r\n\r\n",
            part("file"),
            extension(name, &audio)
        );
        let body = [head.into_bytes(), audio, format!("\r\n--{boundary}--\r\n").into_bytes()].concat();
        let media_type = format!("multipart/form-data; boundary={boundary}");
        let response = self.client.send_as(&media_type, "transcribe", "transcribe", body.into()).await?;
        let Reply { text } = side::read(&self.client, response, MAX_REPLY).await?;
        Ok(text.trim().into())
    }
}

/// Providers go by the extension, and refuse some true ones: Groq `.oga`, and OpenAI `.opus`.
fn extension(name: &str, audio: &[u8]) -> String {
    let known =
        FORMATS.iter().find(|(at, mark, _)| audio.get(*at..).is_some_and(|rest| rest.starts_with(mark)));
    let named = name
        .rsplit_once('.')
        .map(|(_, end)| end)
        .filter(|end| end.bytes().all(|b| b.is_ascii_alphanumeric()));
    known.map(|(_, _, extension)| *extension).or(named).unwrap_or("bin").to_lowercase()
}

/// The usual advice is about prompts and chat servers.
fn for_audio(failure: Failure) -> Failure {
    let mend = match failure.status {
        Some(413) => "Send a shorter recording; most providers take 25 MB",
        Some(404 | 405) => "Check `model` under [voice], and that its provider has `/audio/transcriptions`",
        Some(400 | 415 | 422) if failure.kind == ErrorKind::InvalidRequest => {
            "Send OGG, M4A, WebM, MP3 or WAV, and check `model` and `language` under [voice]"
        }
        _ => return failure,
    };
    Failure { mend: Mend::Other(mend), ..failure }
}
