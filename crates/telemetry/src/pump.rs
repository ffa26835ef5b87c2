//! Feeds one exporter from a bounded queue, on a task of its own.

use std::{
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures_util::FutureExt;
use pawl_core::export::{Exported, Exporter};
use tokio::{
    sync::{mpsc, oneshot},
    time::{sleep, timeout},
};

const MAX_WAITING: usize = 8192;
const MAX_BATCH: usize = 512;
/// How long events gather before they go.
const GATHERING: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_secs(10);

/// Tells the user something.
pub type Notice = Arc<dyn Fn(&str) + Send + Sync>;

/// Once it is dropped, its task exports what waits and ends.
pub struct Pump {
    name: String,
    events: mpsc::Sender<Arc<Exported>>,
    flushes: mpsc::UnboundedSender<oneshot::Sender<()>>,
    lost: Arc<AtomicU64>,
}

impl Pump {
    pub fn start(exporter: Arc<dyn Exporter>, notice: Notice) -> Self {
        let ((events, waiting), (flushes, asked)) = (mpsc::channel(MAX_WAITING), mpsc::unbounded_channel());
        let pump = Self { name: exporter.name().into(), events, flushes, lost: Arc::default() };
        tokio::spawn(run(exporter, waiting, asked, pump.lost.clone(), notice));
        pump
    }

    pub fn put(&self, event: Arc<Exported>) {
        if self.events.try_send(event).is_err() {
            self.lost.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Resolves when all that was put has been tried.
    pub fn flush(&self) -> impl Future<Output = ()> + use<> {
        let (done, heard) = oneshot::channel();
        self.flushes.send(done).ok();
        heard.map(drop)
    }

    /// Its exporter's name, and how many events that did not get or failed at.
    pub fn lost(&self) -> (String, u64) {
        (self.name.clone(), self.lost.load(Ordering::Relaxed))
    }
}

async fn run(
    exporter: Arc<dyn Exporter>,
    mut waiting: mpsc::Receiver<Arc<Exported>>,
    mut asked: mpsc::UnboundedReceiver<oneshot::Sender<()>>,
    lost: Arc<AtomicU64>,
    notice: Notice,
) {
    let mut was_failing = false;
    loop {
        let mut batch = Vec::new();
        let flush = tokio::select! {
            Some(first) = waiting.recv() => {
                batch.push(first);
                tokio::select! { () = sleep(GATHERING) => None, flush = asked.recv() => flush }
            }
            Some(flush) = asked.recv() => Some(flush),
            else => return,
        };
        batch.extend(std::iter::from_fn(|| waiting.try_recv().ok()).take(MAX_WAITING));
        for events in batch.chunks(MAX_BATCH) {
            let export = AssertUnwindSafe(async { exporter.export(events).await }).catch_unwind();
            let failure = match timeout(PATIENCE, export).await {
                Ok(Ok(done)) => done.err(),
                Ok(Err(_)) => Some("it panicked".into()),
                Err(_) => Some(format!("it took over {PATIENCE:?}")),
            };
            if let Some(why) = &failure {
                lost.fetch_add(events.len() as u64, Ordering::Relaxed);
                if !was_failing {
                    notice(&format!(
                        "the exporter `{}` loses events, and runs go on: {why}",
                        exporter.name()
                    ));
                }
            }
            was_failing = failure.is_some();
        }
        flush.map(|done| done.send(()));
    }
}
