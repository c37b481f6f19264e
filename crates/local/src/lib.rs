//! What Counterfoil keeps on this machine apart from the ledger: paths, the key folder, locks and local
//! state.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

pub mod caller;
mod console;
pub mod disk;
pub mod home;
pub mod io_error;
pub mod live;
pub mod lock;
pub mod outside;
pub mod paths;
mod state_kind;
pub mod user_file;

pub use self::caller::Caller;
pub use self::console::{Console, Progress, Silent};
pub use self::home::Home;
pub use self::lock::{lock_holder, note_lock_holder};
pub use self::paths::RepoPaths;
pub use self::state_kind::StateKind;
