//! Composes the git commands that Counterfoil runs on a repository.
//!
//! Replace refs, grafts, hooks and fsmonitor are off, because whoever can write to `.git` could use
//! them to change an answer or to run a program. Otherwise the user's configuration applies.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

mod alternates;
mod changes;
mod command;
mod error;
mod query;

pub use alternates::object_folders;
pub use changes::{Change, Entry};
pub use command::{Git, without_login};
pub use counterfoil_sandbox::process::Outcome;
pub use error::Error;
