//! The board: a read-only web page of a team's work.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

mod pages;
mod query;

pub use self::pages::{Export, Routes, export};
pub use self::query::read_only_session;
