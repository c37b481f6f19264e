//! `foil` as its users run it: the real binary, on real git, in a cleared environment.

#![allow(clippy::disallowed_methods, reason = "tests start and stop processes of their own")]

mod support;
mod terminal;
mod waiting;

mod alarms;
mod approvals;
mod board;
mod docs;
mod drill;
mod faults;
mod guides;
mod help;
mod hidden_stalls;
mod hosts;
mod ledger;
mod logging;
mod mail;
mod notary;
mod orders;
mod output;
mod proofs;
mod prove;
mod remote;
mod runner;
mod sandbox;
mod schemas;
mod secrets;
mod snapshots;
mod variants;
