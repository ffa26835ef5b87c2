//! From the settings to the hooks that the engine fires.

use std::sync::Arc;

use pawl_config::Settings;
use pawl_core::hook::Hooks;

use crate::Pawl;

/// The sessions that this process has taken up.
#[derive(Default)]
pub(crate) struct Visits {}

impl Pawl {
    pub(crate) fn hooks(&self, _settings: &Settings) -> Option<Arc<dyn Hooks>> {
        let Visits {} = self.visits;
        None
    }
}
