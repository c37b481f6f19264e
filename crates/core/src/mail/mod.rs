//! Mail: sending, reading with a receipt, and importing hand-kept mailboxes.

mod import;
mod mailbox;
mod read;
mod send;

pub use self::import::import;
pub use self::read::{Reading, done, inbox, locate, message, open_mail, outstanding, read, unaddressed};
pub use self::send::{Outgoing, send};
