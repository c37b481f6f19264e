//! Looking after a ledger: backups, diagnosis, repair, and removing it.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

mod backup;
mod doctor;
mod repair;
mod try_policy;
mod uninstall;
mod unlanded;

pub use self::backup::{Backup, Restored, backup, restore, restore_keys};
pub use self::doctor::{Diagnosis, Health, doctor};
pub use self::repair::{fetch_lost, repair};
pub use self::uninstall::{Leftover, Removal, uninstall};
pub use self::unlanded::UnlandedWork;
