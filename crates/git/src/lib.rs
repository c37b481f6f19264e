//! Composes every git command that Counterfoil runs.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.
