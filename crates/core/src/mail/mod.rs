//! Mail: sending, reading with a receipt, and importing hand-kept mailboxes.

mod import;
mod read;
mod receipts;
mod send;

pub use import::Import;
pub use read::{Attached, Moved, Reading};
pub use receipts::Receipts;
pub use send::Outgoing;
