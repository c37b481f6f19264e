//! What sharing needs from a remote. The simulation has a second implementation.

use std::cell::Cell;
use std::rc::Rc;

use counterfoil_local::RepoPaths;
use counterfoil_model::error::Result;

use super::error::RemoteError;

/// Members' heartbeats, as `<name>/<nonce>`.
pub const HEARTBEAT_REFS: &str = "refs/foil/pulse/";
/// The tickets of machines that wait to push.
pub(crate) const TICKET_REFS: &str = "refs/foil/line/";

/// A remote's refs at the time of a fetch.
#[derive(Debug, Default, Clone)]
pub struct RemoteRefs {
    pub tip: Option<String>,
    /// Heartbeats and tickets: the full name of each ref, and its commit.
    pub others: Vec<(String, String)>,
}

/// A push that is not known to have arrived.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{error}")]
pub struct PushFailure {
    pub error: RemoteError,
    /// The connection broke at a point where the remote may have had it all.
    pub may_have_arrived: bool,
}

pub trait Transport {
    /// Fetches the objects of the returned refs into the ledger's store, durably. No local ref moves.
    fn fetch(&self) -> Result<RemoteRefs, RemoteError>;

    /// Fetches, for a caller that does not record the outcome.
    fn tip(&self) -> Result<Option<String>> {
        Ok(self.fetch()?.tip)
    }

    /// Fast-forwards the remote's ledger to `tip`, and deletes the `spent` refs.
    fn push(&self, tip: &str, spent: &[String]) -> Result<(), PushFailure>;

    /// Creates refs other than the ledger's, and deletes those that have no commit.
    fn update_refs(&self, refs: &[(String, Option<String>)]) -> Result<(), PushFailure>;

    /// Pushes a commit of the user's repository to a new ref.
    fn push_pin(&self, commit: &str, name: &str) -> Result<(), PushFailure>;

    /// The names of the refs that [`Self::push_pin`] has made.
    fn pins(&self) -> Result<Vec<String>, RemoteError>;
}

pub fn pin_name(order: &str, commit: &str) -> String {
    format!("refs/foil/orders/{order}/{commit}")
}

type Connect = fn(&RepoPaths) -> Rc<dyn Transport>;

thread_local! {
    /// Replaces git on the thread that installs it. Only tests use it.
    pub static SIMULATED_TRANSPORT: Cell<Option<Connect>> = const { Cell::new(None) };
}
