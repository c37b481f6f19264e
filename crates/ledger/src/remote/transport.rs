//! What sharing needs of a remote. Git is the real one, and the simulation has another.

use std::cell::Cell;
use std::rc::Rc;

use counterfoil_local::RepoPaths;
use counterfoil_model::error::Result;

use super::trouble::RemoteError;

/// Members' signs of life, as `<name>/<nonce>`.
pub const PULSES: &str = "refs/foil/pulse/";
/// The tickets of machines that wait to push.
pub(crate) const LINE: &str = "refs/foil/line/";

/// What a remote held when it was asked.
#[derive(Debug, Default, Clone)]
pub struct Seen {
    pub tip: Option<String>,
    /// Pulses and tickets: the whole name of each ref, and its commit.
    pub others: Vec<(String, String)>,
}

/// A push that is not known to have arrived.
#[derive(Debug, Clone)]
pub struct Failure {
    pub trouble: RemoteError,
    /// The connection broke at a point where the remote may have had it all.
    pub may_have_arrived: bool,
}

pub trait Transport {
    /// Brings the objects of what it reports into the ledger's store, durably. It moves no ref of ours.
    fn fetch(&self) -> Result<Seen, RemoteError>;

    /// Fetches, for a caller that keeps no note of how it went.
    fn tip(&self) -> counterfoil_model::error::Result<Option<String>> {
        self.fetch().map(|seen| seen.tip).map_err(|trouble| trouble.error())
    }

    /// Moves the remote's ledger on to `tip`, if that follows what it holds. `spent` refs go as well.
    fn push(&self, tip: &str, spent: &[String]) -> Result<(), Failure>;

    /// Makes refs other than the ledger's, and deletes those that are given no commit.
    fn post(&self, refs: &[(String, Option<String>)]) -> Result<(), Failure>;

    /// Gives the remote a commit of the user's repository, under a new ref.
    fn carry(&self, commit: &str, name: &str) -> Result<(), Failure>;

    /// The names of the refs that [`Self::carry`] has made.
    fn carried(&self) -> Result<Vec<String>, RemoteError>;
}

pub fn pin_name(order: &str, commit: &str) -> String {
    format!("refs/foil/orders/{order}/{commit}")
}

type Connect = fn(&RepoPaths) -> Rc<dyn Transport>;

thread_local! {
    /// Stands in for git, on the thread that installs it. Only tests do.
    pub static SIMULATED_TRANSPORT: Cell<Option<Connect>> = const { Cell::new(None) };
}
