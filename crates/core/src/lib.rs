//! What a team does with its ledger: orders, mail, approvals, alarms and landing.
//!
//! A function that takes a `Ledger` records no event. One that takes a `Session` acts for the caller.
//! Nothing here uses a terminal: questions and progress go through a `Console`.
//!
//! The modules are layered, and none uses a later one:
//!
//! 1. [`target`], [`transfer`], [`members`], [`mail`], [`requests`], [`news`], [`integrity`]
//! 2. [`orders`]
//! 3. [`approval`], [`alarms`], [`remotes`]
//! 4. [`status`], [`sync`]
//! 5. [`wait`], [`watch`], [`init`], [`join`], [`verify`]
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

pub mod alarms;
pub mod approval;
pub mod init;
pub mod integrity;
pub mod join;
pub mod mail;
pub mod members;
pub mod news;
pub mod orders;
pub mod remotes;
pub mod requests;
#[cfg(test)]
mod simulation;
pub mod status;
pub mod sync;
pub mod target;
pub mod transfer;
pub mod verify;
pub mod wait;
pub mod watch;
