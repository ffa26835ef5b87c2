//! Layered settings, and the instruction files that make the user's part of the system prompt.
//!
//! Invariant: nothing here reads the process environment or writes a file. All that comes from
//! outside is in [`Sources`], and no secret leaves in an error, an [`Entry`] or `Debug` output.

mod accounts;
mod channels;
mod cluster;
mod daemon;
mod document;
mod draft;
mod error;
mod expand;
mod file;
mod instructions;
mod keys;
mod layers;
mod memory;
mod models;
mod programs;
mod safety;
mod section;
mod settings;
mod sources;
mod stored;
mod trust;
mod value;
mod variables;

pub use channels::{Admission, ChannelSettings, ChatSettings, PROGRAM, Route, SERVICES};
pub use cluster::{ClusterSettings, DEFAULT_QUEUE, StoreSettings};
pub use daemon::{DaemonSettings, GatewaySettings, HeartbeatSettings, TelemetrySettings, WebhookSettings};
pub use document::read_toml;
pub use draft::Draft;
pub use error::ConfigError;
pub use file::read_text;
pub use instructions::{Audience, Instructions, instructions};
pub use keys::list_keys;
pub use layers::{load, load_defaults, load_store, workspace_files};
pub use memory::MemorySettings;
pub use models::ModelSettings;
pub use programs::Scripts;
pub use safety::{GuardrailSettings, Safety, WebSettings};
pub use settings::{AgentSettings, Entry, Settings, SkillSettings, TeamSettings};
pub use sources::{Flag, Sources, home};
pub use stored::{KeyStore, MAX_KEY_BYTES, StoredKey, key_file};
pub use variables::{VARIABLES, add_variables};
