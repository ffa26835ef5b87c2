//! Stands for `script` in a build without the `scripts` feature.

use pawl_core::{text::needs_feature, tool::Call, toolbox::Entry};

use crate::tool::Invocation;

pub fn bind(call: Invocation) -> Result<Box<dyn Call>, String> {
    Err(needs_feature(&format!("the skill `{}`", call.skill.name), "scripts"))
}

pub fn run_script() -> Option<Entry> {
    None
}

pub fn run_script_if_asked() {}
