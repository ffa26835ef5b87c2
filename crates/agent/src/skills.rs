//! Skills and plugins, as tools and as the operations of `pawl skills`.

use std::path::Path;

use pawl_config::Settings;
use pawl_core::toolbox::Toolbox;

use crate::{Error, Pawl};

/// What surfaces need to name.
pub mod surface {}

impl Pawl {
    /// Adds `skill`, and the skills that are programs.
    pub(crate) async fn with_skills(
        &self,
        tools: Toolbox,
        _settings: &Settings,
        _workspace: &Path,
    ) -> Result<Toolbox, Error> {
        Ok(tools)
    }
}
