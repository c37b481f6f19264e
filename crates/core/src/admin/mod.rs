//! Looking after a team: starting it, its roster and policy, its health, and taking it away.

mod backup;
mod doctor;
mod init;
mod integrity;
mod repair;
mod roster;
mod try_policy;
mod uninstall;
mod unlanded;

pub use doctor::{Diagnosis, Health};
pub use init::Founding;
pub(crate) use init::with_new_store;
pub use integrity::{Problem, Verification};
pub use roster::Level;
pub use uninstall::Removal;
