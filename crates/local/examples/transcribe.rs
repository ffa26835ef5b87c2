//! Times transcription: `cargo run -p pawl-local --example transcribe -- CACHE MODEL RECORDING…`.

use std::{error::Error, time::Instant};

use pawl_core::channel::Transcriber;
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

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, cache, name, recordings @ ..] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: transcribe CACHE MODEL RECORDING…".into());
    };
    let options = Options {
        cache: cache.into(),
        endpoint: None,
        token: None,
        client: reqwest::Client::new(),
        context_tokens: None,
        max_tokens: None,
    };
    let whisper = pawl_local::open_transcriber(name, None, &options, &Unattended).await?;
    for path in recordings {
        let start = Instant::now();
        let heard = whisper.transcribe(path, std::fs::read(path)?).await;
        println!("{path} in {:.2} s: {heard:?}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
