//! The board: a read-only web page of a team's work.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

pub mod query;
