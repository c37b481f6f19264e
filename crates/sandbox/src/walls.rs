//! What a confined job may touch and use, as its caller asks for it.

use std::path::PathBuf;

use crate::process::Limits;

/// Besides what is named here, a job can read the system's folders and its toolchains, and nothing else.
///
/// Where two paths nest, the deeper one decides. A path that is both hidden and opened is open.
#[derive(Clone, Debug, Default)]
pub struct Walls {
    /// The key folder. Nothing in it is ever readable.
    pub secret: PathBuf,
    /// Unreadable wherever they lie, with any toolchain in them: the ledger, for example.
    pub hidden: Vec<PathBuf>,
    /// Treated like the home folder: unreadable wherever they lie, apart from toolchains in them.
    pub personal: Vec<PathBuf>,
    /// Readable, even inside a hidden folder. A socket can be connected to.
    pub readable: Vec<PathBuf>,
    /// Programs that the operator names, which are opened with their installations as if they were on `PATH`.
    pub programs: Vec<PathBuf>,
    /// Writable. These must exist by the time a job runs.
    pub writable: Vec<PathBuf>,
    /// For publishing and deploying: everything that is not `secret`, `hidden` or `readable` is writable.
    pub wide: bool,
    /// Where the kernel cannot tell one Unix socket from another, allow them all rather than none.
    pub any_socket: bool,
    pub limits: Limits,
}
