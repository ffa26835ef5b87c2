//! The MCP servers of the settings, as tools and as the operations of `pawl mcp`.

use std::{path::Path, sync::Arc};

use pawl_config::Settings;
use pawl_core::toolbox::Shelf;

use crate::{Error, Pawl};

/// What surfaces need to name.
pub mod surface {}

/// The connections that a [`Pawl`]'s runs share.
#[derive(Default)]
pub(crate) struct Connections {}

impl Pawl {
    /// `None` if there are no servers.
    pub(crate) async fn mcp_shelf(
        &self,
        _settings: &Settings,
        _workspace: &Path,
    ) -> Result<Option<Arc<dyn Shelf>>, Error> {
        let Connections {} = self.mcp;
        Ok(None)
    }
}
