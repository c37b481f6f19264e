//! Administration of a ledger: backups, diagnosis, repair and removal.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

mod backup;
mod doctor;
mod repair;
mod uninstall;

use counterfoil_model::error::{Error, ErrorCode};

pub use self::backup::{Backup, Restored, backup, restore, restore_keys};
pub use self::doctor::{Diagnosis, Health, doctor};
pub use self::repair::{fetch_lost, repair};
pub use self::uninstall::UnlandedWork;
pub use self::uninstall::{Leftover, Removal, uninstall};

/// The refs that keep submitted commits from garbage collection.
const PINS: &str = "refs/foil/orders/";

fn operator_only(action: &str) -> Error {
    Error::new(ErrorCode::OperatorOnly, format!("only the operator can {action}")).hint("foil ask -m TEXT")
}
