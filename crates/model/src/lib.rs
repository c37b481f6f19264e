//! Counterfoil's rules, as pure functions: no I/O, and time and randomness are arguments.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

pub mod duration;
pub mod judge;
pub mod mailbox;
pub mod scope;
pub mod spec;
pub mod syntax;
pub mod text;
pub mod verdict;
