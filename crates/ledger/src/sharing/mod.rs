//! Synchronises a ledger with its remote.

mod batch;
mod exchange;
mod heartbeat;
mod queue;

pub use self::batch::has_arrived;
pub(crate) use self::batch::{OwnEvent, claims_of};
pub use self::exchange::{Exchange, transport};
pub use self::heartbeat::{Heartbeat, PeerTimes, peer_times};
pub use self::queue::{
    RemoteStatus, queued, queued_subjects, remote_status, require_remote_status, restore_lost_events,
    withdraw,
};
