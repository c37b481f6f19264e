//! The signed ledger: its storage, index and keys, and sharing it through a remote.
//!
//! A [`Ledger`] can only be read. Appending takes a [`Session`], and goes through [`append`].
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

pub mod append;
mod delivery;
pub mod draft;
mod idempotency;
pub mod index;
pub mod keys;
pub mod ledger;
pub mod lookup;
pub mod mirror;
pub mod remote;
pub mod session;
pub mod sharing;
pub mod store;

pub use self::delivery::{Delivery, Pending};
pub use self::ledger::Ledger;
pub use self::session::Session;
