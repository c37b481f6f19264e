//! Runs agents' engines on orders, with nobody watching.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

pub mod engines;
mod files;
mod prompt;
pub mod run;
