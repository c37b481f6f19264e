//! The ledger, keys and the gate behind one API, [`Foil`], that every front end uses.
//!
//! It knows no terminal: questions and progress go through a [`Console`].
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

mod admin;
mod alarms;
mod approval;
pub mod board;
mod console;
mod disk;
mod engines;
mod error;
mod home;
mod hosted;
mod identity;
mod index;
mod keys;
mod ledger;
mod live;
mod lock;
mod mail;
mod mirror;
mod orders;
mod outside;
mod prove;
mod remote;
mod runner;
mod session;
#[cfg(test)]
mod simulation;
mod site;
mod status;
#[cfg(feature = "synthetic")]
mod synthetic;
mod target;
pub mod user_file;
mod wait;
mod watch;
mod write;

pub use admin::{Diagnosis, Founding, Health, Level, Problem, Removal, Verification};
pub use alarms::Look;
pub use console::{Console, Silent};
use counterfoil_model::id::{Id, Kind};
pub use engines::{Bounds, Engines, Exercise, Ran};
pub use error::{Class, Error, ErrorCode, IoError, Result};
pub use home::Home;
pub use hosted::{Briefing, Deed, Denial, Said, Testimony, Told, ToolCall};
pub use identity::Caller;
pub use index::{Entry, Page};
pub use keys::public::fingerprint;
#[cfg(feature = "fuzzing")]
pub use ledger::fuzz::fuzz_objects;
pub use lock::report_lock_waits;
pub use mail::{Attached, Import, Moved, Outgoing, Reading, Receipts};
pub use orders::{Backing, Filed, Forced, Gap, Handing, NewOrders, OrderReading, Proposal, Rechecked};
pub use prove::{ProveOptions, ProveReport, TurnChange, TurnStart, prove};
pub use remote::{Joined, Joining, LEDGER_BRANCH, Queued, Synced, Trouble, View};
pub use runner::{Breaker, Note, Plan, Tally};
pub use session::Foil;
pub use site::{Site, Worktree};
pub use status::{Flight, Status};
pub use wait::Waited;
pub use watch::{Round, Sink};

use self::outside::{now, random, sleep, step};

fn new_id(kind: Kind) -> Result<Id> {
    Ok(Id::new(kind, random()?))
}
