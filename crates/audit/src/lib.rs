//! Finds made-up reports in agents' transcripts. It knows no ledger.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.
