//! `foil` as its users run it: the real binary, on real git, in a cleared environment.

#![allow(clippy::disallowed_methods, reason = "tests start and stop processes of their own")]

mod support;

mod alarms;
mod docs;
mod drill;
mod hosts;
mod ledger;
mod notary;
mod orders;
