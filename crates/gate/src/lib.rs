//! Judges one commit by one order's checks. It knows no ledger and holds no key.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.
