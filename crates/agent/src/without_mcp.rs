//! Stands for `mcp.rs` in a build without the `mcp` feature.

use std::{path::Path, sync::Arc};

use pawl_config::Settings;
use pawl_core::{text::needs_feature, toolbox::Shelf};

use crate::{Error, Pawl};

#[derive(Default)]
pub(crate) struct Connections {}

impl Pawl {
    /// A server of pawl's own settings is an error. Those of other programs and of plugins are left out.
    pub(crate) async fn mcp_shelf(
        &self,
        settings: &Settings,
        _: &Path,
    ) -> Result<Option<Arc<dyn Shelf>>, Error> {
        for server in settings.mcp.values() {
            let why = needs_feature(&format!("{}: the MCP server `{}`", server.origin, server.name), "mcp");
            if server.origin.contains(".toml") {
                return Err(Error::usage(why));
            }
            self.host.notice(&why);
        }
        Ok(None)
    }
}
