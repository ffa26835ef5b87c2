//! Measures a local model: `cargo run --release -p pawl-local --example speed -- CACHE OWNER/REPO`.
//! Recordings after that are transcribed.

use std::{error::Error, time::Instant};

use pawl_core::{
    channel::Transcriber,
    id::{BlobId, SessionId},
    journal::{Blobs, Content, Stored},
    message::Message,
    model::{Delta, Model, Request},
};
use pawl_local::{Downloads, Options};

struct Unattended;

impl Downloads for Unattended {
    fn consent<'a>(&'a self, model: &'a str, bytes: u64) -> pawl_core::BoxFuture<'a, bool> {
        eprintln!("downloading {bytes} bytes of {model}");
        Box::pin(async { true })
    }

    fn progress(&self, _: u64, _: u64) {}

    fn notice(&self, text: &str) {
        eprintln!("{text}");
    }
}

impl Blobs for Unattended {
    fn put<'a>(&'a self, _: &'a SessionId, _: Content) -> Stored<'a, BlobId> {
        unreachable!("nothing is attached")
    }

    fn open<'a>(&'a self, _: &'a BlobId) -> Stored<'a, Content> {
        unreachable!("nothing is attached")
    }

    fn find<'a>(&'a self, _: &'a SessionId, _: &'a str) -> Stored<'a, Option<BlobId>> {
        unreachable!("nothing is attached")
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, cache, name, recordings @ ..] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: speed CACHE OWNER/REPO [RECORDING…]".into());
    };
    let options = Options {
        cache: cache.into(),
        endpoint: None,
        token: None,
        client: reqwest::Client::new(),
        context_tokens: None,
        max_tokens: Some(64),
    };
    if !recordings.is_empty() {
        let whisper = pawl_local::open_transcriber(name, None, &options, &Unattended).await?;
        for path in recordings {
            let start = Instant::now();
            let heard = whisper.transcribe(path, std::fs::read(path)?).await;
            println!("{path} in {:.2} s: {heard:?}", start.elapsed().as_secs_f64());
        }
        return Ok(());
    }
    let model = pawl_local::open(name, &options, &Unattended).await?;
    let session = "speed".parse()?;
    let filler = "The ratchet turns one way and the catch holds it. ".repeat(78);
    // The first round loads the model. The others start differently, so that the cache is of no use.
    for (round, filler) in ["", &filler, &filler, &filler].into_iter().enumerate() {
        let text = format!("{round}. {filler}\nWrite a long story about a lighthouse.");
        let messages = &[Message::User { text, attachments: Vec::new() }];
        let request = Request::new("turn", &session, "", messages, &Unattended);
        let (start, mut first) = (Instant::now(), None);
        let usage =
            model.reply(request, &mut |_: Delta<'_>| first = first.or(Some(start.elapsed()))).await?.usage;
        let reading = first.ok_or("the model wrote no text")?.as_secs_f64();
        let writing = start.elapsed().as_secs_f64() - reading;
        let (read, written) = (usage.input_tokens - usage.cached_tokens, usage.output_tokens - 1);
        println!(
            "prompt: {read} tokens in {reading:.2} s ({:.0}/s); reply: {written} tokens ({:.1}/s)",
            read as f64 / reading,
            written as f64 / writing
        );
    }
    Ok(())
}
