//! Mail: sending, reading with a receipt, and importing hand-kept mailboxes.

mod import;
mod read;
mod send;

pub use import::Import;
pub use read::{Attached, Moved, Reading};
pub use send::Outgoing;
