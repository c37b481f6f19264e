//! Everything that is particular to an agent CLI (a host): its environment markers, folders, settings
//! files, hook protocol, transcript format, and how it runs as an engine.
//!
//! Each host is one module that fills in a [`Host`], and one entry in [`HOSTS`]. Other crates read those
//! tables, and never ask which host they have.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

mod claude;
mod codex;
pub mod engine;
pub mod excerpt;
mod gemini;
pub mod hook;
mod hook_input;
pub mod hook_settings;
mod host;
mod preset;
mod reader;
mod registry;
pub mod settings;
mod tool;
pub mod transcript;

pub use self::hook_input::{HookInput, ToolAction, ToolRequest};
pub use self::host::Host;
pub use self::preset::Preset;
pub use self::reader::{TranscriptError, TranscriptReader};
pub use self::registry::{HOSTS, alternatives, find, markers, subagent_folders, tool_kind};
pub use self::tool::ToolKind;
