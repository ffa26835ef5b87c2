//! Skills that are programs: commands, Lua, Rhai and Wasm. Also the scripts that models write.
//!
//! Invariant: a skill reaches only what its manifest declares and the user granted. Nothing is compiled or
//! started before a call.

mod capabilities;
mod command;
#[cfg(feature = "scripts")]
mod host;
mod manifest;
#[cfg_attr(not(feature = "scripts"), path = "without_scripts.rs")]
mod script;
mod skill_dir;
mod tool;

pub use self::{
    capabilities::{Capabilities, Grant},
    manifest::{MANIFEST, Manifest, ManifestError, Prerequisites, Program, ToolManifest},
    script::{run_script, run_script_if_asked},
    tool::tools,
};
