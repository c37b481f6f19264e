//! Work orders, from filing to landing. Each step gathers facts here, and the rules decide.

mod arrival;
mod backing;
mod base;
mod checkout;
mod claim;
mod filing;
pub(crate) mod inputs;
mod judge;
mod land;
mod overlap;
mod proofs;
pub(crate) mod receipt;
mod review;
mod sealed;
pub(crate) mod steps;
mod submit;
mod then;

pub use backing::{Backing, Gap, Proposal};
pub use filing::{Filed, NewOrders};
pub use inputs::OrderReading;
pub use land::Rechecked;
pub use steps::Forced;
pub use submit::Handing;
