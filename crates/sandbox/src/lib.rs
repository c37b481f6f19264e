//! Starts processes, bounded and confined.
//!
//! [`process`] bounds a job, [`Sandbox`] puts [`Walls`] around it, and [`environment`] decides which
//! variables a check sees. The network is never restricted.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

mod allowed;
pub mod environment;
mod error;
mod host;
mod layout;
#[cfg(target_os = "linux")]
mod linux;
mod obstacle;
pub mod process;
mod sandbox;
mod seatbelt;
mod walls;

pub use error::Error;
pub use obstacle::Obstacle;
pub use sandbox::{Kind, Sandbox};
pub use walls::Walls;
