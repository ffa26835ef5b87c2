//! Makes one input of a burst of messages, with their files fetched and their voice notes transcribed.
//!
//! Nothing is written here. The messages leave the inbox together when their run starts.

use std::time::Duration;

use jiff::Timestamp;
use pawl_core::{
    CancellationToken,
    channel::{Fault, Offered},
    chat::Arrival,
    inbox::Queued,
    text::one_line,
};
use pawl_engine::now;
use tokio::time::sleep;

use crate::{
    Error, Pawl,
    attachments::{self, Attached, MAX_FILES},
    daemon::Daemon,
};

/// Someone who writes on and on is answered after this many times the usual wait.
const PATIENCE: u32 = 8;
const DOWNLOAD_TRIES: u32 = 4;

impl Daemon {
    /// Gives the first with the words and files of all, and the ids of the others. `None` if it is cancelled.
    pub(in crate::daemon) async fn gather(
        &self,
        pawl: &Pawl,
        first: Queued,
        cancel: &CancellationToken,
    ) -> Result<Option<(Queued, Vec<String>)>, Error> {
        let Some(arrival) = first.orders.chat.clone() else { return Ok(Some((first, Vec::new()))) };
        let gathered = async {
            let quiet = pawl.channel(&arrival.venue.channel).map_or(Duration::ZERO, |channel| channel.gather);
            let left = |since: Timestamp, wait: Duration| {
                wait.saturating_sub(now().duration_since(since).try_into().unwrap_or(wait))
            };
            let burst = loop {
                let burst = burst(&first, pawl.queued(&first.to).await?);
                let last =
                    burst.last().and_then(|last| last.orders.chat.as_ref()).unwrap_or(&arrival).received;
                match left(last, quiet).min(left(arrival.received, quiet * PATIENCE)) {
                    Duration::ZERO => break burst,
                    wait => sleep(wait).await,
                }
            };
            self.merge(pawl, &arrival, burst).await
        };
        cancel.run_until_cancelled(gathered).await.unwrap_or(Ok(None))
    }

    async fn merge(
        &self,
        pawl: &Pawl,
        arrival: &Arrival,
        burst: Vec<Queued>,
    ) -> Result<Option<(Queued, Vec<String>)>, Error> {
        let Some(mut first) = burst.first().cloned() else { return Ok(None) };
        let (guard, mut lines, mut files) =
            (pawl.guard(&pawl.settings, &pawl.sources.directory).await?, Vec::new(), Vec::new());
        for queued in &burst {
            lines.extend(Some(queued.input.text.clone()).filter(|text| !text.is_empty()));
            for file in queued.orders.chat.iter().flat_map(|arrival| &arrival.files) {
                let name = one_line(&file.name, 100);
                let line = async {
                    let bytes = self
                        .download(&arrival.venue.channel, file)
                        .await
                        .map_err(|fault| fault.to_string())?;
                    if file.is_voice {
                        let id = pawl
                            .settings
                            .chat
                            .voice
                            .clone()
                            .ok_or("no `model` is set under [voice] in the settings")?;
                        // A model of this process takes all of the cores.
                        let _turn = self.0.turns.take("voice".into()).await;
                        let transcriber =
                            Box::pin(pawl.transcriber(id)).await.map_err(|error| error.to_string())?;
                        let words = transcriber.transcribe(&file.name, bytes).await?;
                        return Ok(format!("[voice note] {}", words.trim()));
                    }
                    let loaded =
                        attachments::load(vec![Attached::Content { name: name.clone(), bytes }], &guard)
                            .await;
                    files.extend(loaded.map_err(|error| error.to_string())?);
                    Ok::<_, String>(format!("[attached: {name}]"))
                };
                lines.push(line.await.unwrap_or_else(|why| {
                    tracing::warn!(channel = arrival.venue.channel, "a file was not taken: {why}");
                    let what =
                        if file.is_voice { "a voice note".into() } else { format!("the file {name:?}") };
                    let why = if arrival.venue.is_shared { String::new() } else { format!(": {why}") };
                    format!("[Tell the sender that {what} could not be read{why}]")
                }));
            }
        }
        first.input.relayed = burst.iter().find_map(|queued| queued.input.relayed.clone());
        first.input.text = lines.join("\n");
        first.input.attachments = attachments::store(files, &*pawl.journal().await?, &first.to).await?;
        Ok(Some((first, burst.into_iter().skip(1).map(|queued| queued.id).collect())))
    }

    async fn download(&self, channel: &str, file: &Offered) -> Result<Vec<u8>, Fault> {
        let link = self.link(channel).ok_or_else(|| Fault::Refused("its channel was removed".into()))?;
        let (adapter, mut tries) = (link.adapter.clone()?, 1);
        loop {
            match adapter.download(file).await {
                Err(Fault::Passing(_)) if tries < DOWNLOAD_TRIES => {
                    sleep(Duration::from_secs(1 << tries)).await
                }
                Err(Fault::Wait(wait)) if tries < DOWNLOAD_TRIES && wait.as_secs() < 60 => sleep(wait).await,
                done => return done,
            }
            tries += 1;
        }
    }
}

/// `first`, if it still waits, and what its sender wrote right after it in the same chat. A skill's command stands alone.
fn burst(first: &Queued, waiting: Vec<Queued>) -> Vec<Queued> {
    let whence = |queued: &Queued| {
        queued.orders.chat.as_ref().map(|arrival| (arrival.venue.clone(), arrival.sender.clone()))
    };
    let is_words = |queued: &Queued| !queued.input.text.starts_with('/');
    let mut files = 0;
    let belongs = |queued: &Queued| {
        files += queued.orders.chat.as_ref().map_or(0, |arrival| arrival.files.len());
        let is_alike = whence(queued) == whence(first) && queued.manner == first.manner;
        queued.id == first.id || is_alike && is_words(first) && is_words(queued) && files <= MAX_FILES
    };
    waiting.into_iter().skip_while(|queued| queued.id != first.id).take_while(belongs).collect()
}
