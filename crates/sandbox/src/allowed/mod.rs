//! The allow-list: what every job may read without being asked for, and what stays hidden within that.

pub(crate) mod credentials;
pub(crate) mod parents;
pub(crate) mod system;
pub(crate) mod toolchains;

use std::path::{Path, PathBuf};

use crate::host::Host;

/// Paths to open, and paths within them to hide. Many will not exist.
#[derive(Debug, Default)]
pub(crate) struct Allowed {
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) hidden: Vec<PathBuf>,
}

/// Whether a folder holds many unrelated things, so that no guess may open all of it.
pub(crate) fn is_too_broad(path: &Path, host: &Host) -> bool {
    const SHARED: [&str; 5] = ["/dev/shm", "/private/tmp", "/private/var", "/private/var/tmp", "/var/tmp"];
    const IN_HOME: [&str; 7] =
        [".cache/", ".config/", ".local/share/", ".local", "Library", "Library/Application Support", ""];
    let holds = |other: PathBuf| other.canonicalize().unwrap_or(other).starts_with(path);
    path.parent().is_none_or(|parent| ["/", "/home", "/Users"].iter().any(|top| parent == *top))
        || SHARED.iter().any(|shared| path == *shared)
        || IN_HOME.iter().filter_map(|place| host.in_home(place)).any(holds)
}

fn entries(folder: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten()
}
