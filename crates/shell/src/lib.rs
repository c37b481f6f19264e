//! Parses shell command lines, and says what they would run, read and write. Nothing is run here.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.
