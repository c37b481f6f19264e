//! Counterfoil's rules, as pure functions: no I/O, and time and randomness are arguments.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

pub mod alarm;
pub mod attempt;
pub mod describe;
pub mod duration;
pub mod effort;
pub mod error;
pub mod event;
pub mod id;
pub mod item;
pub mod log;
mod macros;
pub mod message;
pub mod order;
pub mod outcome;
pub mod policy;
pub mod request;
pub mod rules;
pub mod scope;
pub mod spec;
pub mod team;
pub mod text;
pub mod then;
pub mod timer;
pub mod unknown;
pub mod verdict;
