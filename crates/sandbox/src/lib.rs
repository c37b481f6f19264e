//! Starts processes, bounded and confined.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

mod error;
pub mod process;

pub use error::Error;
