//! Git and the sandbox fail in many ways on a full disk, and most of them do not name it.

use std::path::Path;

use counterfoil_local::io_error::IoError;
use counterfoil_local::{Home, RepoPaths};
use counterfoil_model::error::{Class, Error};

/// With less free space than this, no event can be written.
const MIN_FREE_BYTES: u64 = 32 << 10;

/// Puts a full disk first in the advice for a failure that it could have caused.
pub fn add_hint(error: Error, dir: &Path) -> Error {
    if !matches!(error.class(), Class::CannotTell | Class::Broken)
        || error.cause().is_some_and(IoError::is_disk_full)
    {
        return error;
    }
    let places = [
        RepoPaths::find(dir).ok().map(|paths| paths.store()),
        Some(dir.into()),
        Home::from_environment().ok().map(|home| home.dir),
        Some(std::env::temp_dir()),
    ];
    let Some(place) = places.into_iter().flatten().find(|place| is_full(place)) else { return error };
    let advice = format!("the disk that contains {} is full: free some space", place.display());
    let hint =
        if error.hint.is_empty() { advice } else { format!("{advice}. Apart from that, {}", error.hint) };
    error.hint(hint)
}

fn is_full(place: &Path) -> bool {
    // Some file systems give no size at all, and some no count of files.
    rustix::fs::statvfs(place).is_ok_and(|disk| {
        disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < MIN_FREE_BYTES
            || disk.f_files > 0 && disk.f_favail == 0
    })
}
