//! Mail: sending, reading with a receipt, and importing mailboxes that were kept by hand.

mod import;
mod mailbox;
mod read;
mod send;

pub use self::import::import;
pub use self::read::{
    Attached, MessageView, Moved, close, inbox, locate, message, open_count, outstanding, read,
    unaddressed_orders,
};
pub use self::send::{NewMessage, send};
