//! Decisions that outlast any session: the kill switch, trust in a workspace, and what is always allowed there.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use pawl_config::{Entry, Sources};
use pawl_core::{
    event::Status,
    policy::Rule,
    standing::{Change, Fingerprint, Standing},
};
use pawl_engine::{change_standing, read_standing};
use tokio::time::Instant;

use crate::{Error, ErrorKind, Pawl, SessionId};

/// How long [`Pawl::halt`] waits to see the runs end.
const HALT_PATIENCE: Duration = Duration::from_secs(10);

/// What trusting a workspace would let in.
#[doc(hidden)]
pub struct TrustOffer {
    pub workspace: PathBuf,
    pub settings: Vec<Entry>,
    files: Fingerprint,
}

impl TrustOffer {
    /// Differs when any of the files does.
    pub fn digest(&self) -> String {
        pawl_core::id::BlobId::of(format!("{:?}", self.files).as_bytes()).to_string()
    }
}

/// What the kill switch found running.
#[derive(Debug)]
#[non_exhaustive]
pub struct Halted {
    /// How many runs it stopped.
    pub runs: usize,
    /// How many commands it ended.
    pub commands: usize,
}

impl Pawl {
    pub(crate) async fn standing(&self, workspace: &Path) -> Result<Standing, Error> {
        Ok(read_standing(&*self.journal().await?, &SessionId::of_workspace(workspace)).await?)
    }

    async fn change(&self, change: Change) -> Result<(), Error> {
        Ok(change_standing(&*self.journal().await?, change, self.caller.clone()).await?)
    }

    #[doc(hidden)]
    pub async fn is_halted(&self) -> Result<bool, Error> {
        Ok(read_standing(&*self.journal().await?, &SessionId::of_switch()).await?.halted)
    }

    pub(crate) async fn check_switch(&self) -> Result<(), Error> {
        if self.is_halted().await? {
            return Err(Error::new(
                ErrorKind::Halted,
                "the kill switch is on; `pawl stop --release` turns it off",
            ));
        }
        Ok(())
    }

    /// Turns the kill switch on: ends every run and command of this home, and refuses new ones until [`Self::release`].
    pub async fn halt(&self) -> Result<Halted, Error> {
        // Even if the journal can't be written, what runs is stopped.
        let recorded = self.change(Change::Halted).await;
        let asked = self.ask_all_to_stop().await;
        let commands = self.end_programs().await;
        recorded?;
        let (runs, commands, deadline) = (asked?.len(), commands?, Instant::now() + HALT_PATIENCE);
        while let [session, ..] = self.ask_all_to_stop().await?.as_slice() {
            if Instant::now() > deadline {
                let why = "may be suspended. It can start nothing more, and stops when it wakes";
                return Err(Error::new(
                    ErrorKind::Busy,
                    format!("the kill switch is on, but the process of session {session} {why}"),
                ));
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(Halted { runs, commands })
    }

    /// Ends this home's commands and browsers, and counts the commands.
    pub(crate) async fn end_programs(&self) -> Result<usize, Error> {
        let commands = self.commands.halt().await;
        crate::toolbox::halt_browsers(self.home()).await.map_err(|error| {
            let why = format!("a browser did not end ({error}); end the process `pawl-browser`");
            Error::new(ErrorKind::Busy, format!("the kill switch is on, but {why}"))
        })?;
        Ok(commands?)
    }

    /// Returns the sessions that a process is driving.
    async fn ask_all_to_stop(&self) -> Result<Vec<SessionId>, Error> {
        let mut driven = self.unfinished().await?;
        driven.retain(|session| session.status == Status::Running && !session.interrupted);
        for session in &driven {
            self.journal().await?.request_stop(&session.id, &session.run).await?;
        }
        Ok(driven.into_iter().map(|session| session.id).collect())
    }

    /// Turns the kill switch off, and says whether it was on.
    pub async fn release(&self) -> Result<bool, Error> {
        let halted = self.is_halted().await?;
        if halted {
            self.change(Change::Released).await?;
        }
        Ok(halted)
    }

    /// Reads the workspace's files as if they were trusted, to show them.
    #[doc(hidden)]
    pub fn trust_offer(&self) -> Result<TrustOffer, Error> {
        let files = pawl_config::load(&Sources { trusted: None, ..Sources::clone(&self.sources) })?.files;
        let settings =
            pawl_config::load(&Sources { trusted: Some(files.clone()), ..Sources::clone(&self.sources) })?;
        Ok(TrustOffer {
            workspace: self.sources.directory.clone(),
            settings: settings.workspace_entries(),
            files,
        })
    }

    /// Trusts the workspace with its files as they were shown. It takes effect in a newly built [`Pawl`].
    #[doc(hidden)]
    pub async fn trust(&self, TrustOffer { workspace, files, .. }: TrustOffer) -> Result<(), Error> {
        self.change(Change::Trusted { workspace, files }).await
    }

    #[doc(hidden)]
    pub async fn distrust(&self) -> Result<&Path, Error> {
        self.change(Change::Distrusted { workspace: self.sources.directory.clone() }).await?;
        Ok(&self.sources.directory)
    }

    /// What has been allowed "always" in this folder.
    #[doc(hidden)]
    pub async fn granted(&self) -> Result<Vec<Rule>, Error> {
        Ok(self.standing(&self.sources.directory).await?.granted)
    }

    /// Takes back one of those, or all. Returns how many.
    #[doc(hidden)]
    pub async fn revoke(&self, only: Option<&str>) -> Result<usize, Error> {
        let mut rules = self.granted().await?;
        rules.retain(|rule| only.is_none_or(|only| rule.to_string() == only));
        let count = rules.len();
        match (count, only) {
            (0, Some(rule)) => Err(Error::usage(format!(
                "no answer allows `{rule}` here; `pawl policy list` shows those that do"
            ))),
            (0, None) => Ok(0),
            _ => self
                .change(Change::Revoked { workspace: self.sources.directory.clone(), rules })
                .await
                .map(|()| count),
        }
    }

    /// Vouches for all that a session has read, and says whether it was tainted.
    pub async fn clear_taint(&self, session: &SessionId) -> Result<bool, Error> {
        let mut tape = self.existing_tape(session).await?;
        let tainted = !tape.state().taint().is_clean();
        if tainted {
            tape.clear_taint(self.caller.clone()).await?;
        }
        Ok(tainted)
    }
}
