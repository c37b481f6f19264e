//! Keeping a ledger in step with its remote.

mod batch;
mod exchange;
mod pulse;
mod queue;
mod status;

pub use self::batch::has_arrived;
pub use self::exchange::{Exchange, transport};
pub use self::pulse::{Heard, Pulse, heard};
pub use self::queue::{queued, queued_subjects, restore_lost_events, withdraw};
pub(crate) use self::queue::{queued_again, queued_with_key, still_queued, write_shared};
pub(crate) use self::status::not_fetched;
pub use self::status::{RemoteStatus, remote_status, require_remote_status};
