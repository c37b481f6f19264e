//! Starts processes, bounded and confined.
//!
//! [`process`] runs a job within limits, [`Sandbox`] enforces [`SandboxPolicy`] on it, and [`environment`] decides
//! which variables a check sees. The network is never restricted.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

mod allowed;
pub mod environment;
mod error;
#[cfg(target_os = "linux")]
mod linux;
mod obstacle;
mod policy;
pub mod process;
mod sandbox;
mod seatbelt;
mod user_env;

pub use self::allowed::CREDENTIALS;
pub use self::error::Error;
pub use self::obstacle::Obstacle;
pub use self::policy::SandboxPolicy;
pub use self::sandbox::{Sandbox, SandboxKind};

/// The entries that can be read. A missing folder has none.
fn entries(folder: &std::path::Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten()
}
