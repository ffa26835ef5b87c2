//! The bad luck that a test orders for the next message, at Slack or WhatsApp.

use tokio::sync::watch;

use super::rate::Rate;

#[derive(Default)]
pub(super) struct Mishaps {
    pub rate: Rate,
    pub swallows: bool,
    pub cuts: watch::Sender<()>,
}

impl Mishaps {
    /// The seconds that are left, if a message is refused for its rate now.
    pub fn wait(&mut self) -> Option<u64> {
        Some(self.rate.refuses_message()?.as_secs_f64().ceil() as u64)
    }

    /// If this answer is to be swallowed: what its handler awaits in its place.
    pub fn swallow(&mut self) -> Option<impl Future<Output = ()> + use<>> {
        let mut cuts = self.cuts.subscribe();
        std::mem::take(&mut self.swallows).then_some(async move {
            cuts.changed().await.ok();
            // A handler can close its connection only by ending its task. Unlike `panic!`, this prints nothing.
            std::panic::resume_unwind(Box::new(()))
        })
    }
}
