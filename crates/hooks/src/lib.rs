//! What `foil hook` does: guards an agent's tool calls, checks its reply at the end of a turn, and announces
//! new mail. A ledger is optional. [`setup`] installs the hooks in a host's settings.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

mod call;
mod claim_check;
mod dispatch;
mod enrol;
mod guard;
mod permission;
mod prove;
mod response;
pub mod setup;
mod state;
mod stop;
mod team;

pub use self::call::{HookOptions, HookViews, project_root};
pub use self::claim_check::LedgerClaimChecker;
pub use self::dispatch::handle;
pub use self::permission::{assign_agent, remove_hooks};
pub use self::prove::DEFAULT_BUDGET;
pub use self::response::HookOutput;
