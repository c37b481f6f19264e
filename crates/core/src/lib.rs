//! What a team does with its ledger: orders, mail, approvals, alarms and landing.
//!
//! A function that takes a `Ledger` records no event. One that takes a `Session` acts for the caller.
//! Nothing here knows a terminal: questions and progress go through a `Console`.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

pub mod alarms;
pub mod approval;
pub mod init;
pub mod integrity;
pub mod join;
pub mod mail;
pub mod members;
pub mod orders;
pub mod remotes;
#[cfg(test)]
pub mod simulation;
pub mod status;
pub mod sync;
#[cfg(feature = "synthetic")]
pub mod synthetic;
pub mod target;
pub mod transfer;
pub mod wait;
pub mod watch;
