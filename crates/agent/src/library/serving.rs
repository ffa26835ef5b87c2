//! The daemon within a program.

use crate::{Builder, Error, Pawl, daemon::Daemon};

/// The daemon at work, on the program's runtime. Dropping it has it stop, but does not wait for that.
#[must_use = "the daemon stops when this is dropped"]
pub struct Serving(Option<Daemon>);

impl Builder {
    /// Builds the runtime and starts the daemon of `pawl serve`, without its gateway. It connects the chat channels,
    /// fires schedules, and goes on with interrupted runs. It needs one of pawl's own journals, which has room for one
    /// daemon.
    pub async fn serve(self) -> Result<Serving, Error> {
        let daemon = Box::pin(self.into_daemon()).await?;
        if daemon.cluster().is_some() {
            return Err(Error::usage(
                "a program's daemon can't be part of a cluster; take [cluster] out of the settings",
            ));
        }
        let serving = Serving(Some(daemon.clone()));
        let started = async {
            daemon.current().start().await?;
            daemon.start_work().await
        };
        match Box::pin(started).await {
            Ok(()) => Ok(serving),
            Err(error) => {
                serving.stop().await;
                Err(error)
            }
        }
    }
}

impl Serving {
    /// The daemon's runtime, with the settings as they were last read.
    pub fn pawl(&self) -> Pawl {
        Pawl::clone(&self.0.as_ref().expect("only stopping takes it").current())
    }

    /// Disconnects the channels and calls [`Pawl::leave`]. Runs that are under way go on at the next start.
    pub async fn stop(mut self) {
        if let Some(daemon) = self.0.take() {
            daemon.stop().await;
        }
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        if let (Some(daemon), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move { daemon.stop().await });
        }
    }
}
