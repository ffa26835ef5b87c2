//! What `pawl import` does: tells the planner what pawl has, and carries out its plan.
//!
//! Invariant: each step is whole or not done, and `config.toml` is the last file, so after a crash the next plan holds
//! just the rest.

use std::{fs, io, os::unix::fs::PermissionsExt, path::Path};

use pawl_core::{id::SessionId, memory::Notebook};
use pawl_import::{File, Here, Plan, Source};

use crate::{Error, ErrorKind, Pawl};

/// What surfaces need to name.
pub mod surface {
    pub use pawl_import::{Line, Plan, Source, Verdict};
}

impl Pawl {
    /// Writes nothing, and makes no journal where there is none.
    #[doc(hidden)]
    pub async fn plan_import(&self, source: Source, from: Option<&Path>) -> Result<Plan, Error> {
        let principal = self.caller.principal.clone();
        let (mut schedules, mut records) = (Vec::new(), Vec::new());
        if self.place.exists(&self.settings.home) {
            schedules.extend(self.book().await?.list().await?.into_iter().map(|listed| listed.name));
            records = self.journal().await?.read(&SessionId::of_memory(&principal), 0, usize::MAX).await?;
        }
        let here = Here {
            sources: &self.sources,
            settings: &self.settings,
            providers: self.provider_names(),
            schedules,
            memories: Notebook::fold(records),
            principal,
            now: pawl_engine::now(),
        };
        pawl_import::plan(source, from, &here).map_err(Error::usage)
    }

    #[doc(hidden)]
    pub async fn apply_import(&self, plan: &Plan) -> Result<(), Error> {
        if let Some(file) = plan.files.iter().find(|file| !file.is_as_planned()) {
            let why =
                format!("{} has changed meanwhile, so nothing was imported; try again", file.path.display());
            return Err(Error::new(ErrorKind::Refusal, why));
        }
        // This also makes the home, for its owner alone.
        let library = self.library().await?;
        for file in &plan.files {
            write(file).map_err(|error| {
                let path = file.path.display();
                Error::new(
                    ErrorKind::Store,
                    format!("can't write {path}: {error}; import again for the rest"),
                )
            })?;
        }
        if let Some(first) = plan.memories.first() {
            library.import(&first.scope, &pawl_memory::as_markdown(plan.memories.clone())).await?;
        }
        Ok(())
    }
}

fn write(File { path, was, text, is_secret }: &File) -> io::Result<()> {
    // A new file is private, and one that is replaced keeps its mode.
    if *is_secret && was.is_some() {
        fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
    }
    pawl_files::replace_file(path, text.as_bytes())
}
