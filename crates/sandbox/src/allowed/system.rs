//! The operating system's own programs, libraries and settings.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Allowed;
use crate::entries;

/// `/opt` and `/var` are left out, since applications keep their data and passwords there.
#[rustfmt::skip]
pub(crate) const FOLDERS: &[&str] = &[
    "/bin", "/etc", "/lib", "/lib32", "/lib64", "/libx32", "/sbin", "/sys", "/usr",
    // Package stores.
    "/gnu/store", "/nix/store", "/run/current-system", "/snap",
    // macOS.
    "/Applications", "/Library/Apple", "/Library/Developer", "/Library/Frameworks", "/Library/Java",
    "/Library/Preferences", "/Library/Keychains", "/System", "/private/var/db", "/private/var/run/mDNSResponder",
    "/private/var/select",
];

/// Files elsewhere that are needed to look up hosts, users, certificates and fonts. Links are followed.
const LOOKUPS: &[&str] = &[
    "/etc/hosts",
    "/etc/localtime",
    "/etc/resolv.conf",
    "/run/nscd",
    "/run/systemd/resolve",
    "/var/cache/fontconfig",
    "/var/lib/ca-certificates",
    "/var/lib/sss/mc",
    "/var/lib/sss/pipes/nss",
];

/// System folders that often contain projects and secrets. On macOS, `Data` is the whole user disk.
const HIDDEN: &[&str] = &["/System/Volumes/Data", "/etc/environment", "/usr/local/src", "/usr/src"];

pub(crate) fn allowed() -> Allowed {
    let mut hidden: Vec<PathBuf> = HIDDEN.iter().map(PathBuf::from).collect();
    if rustix::process::geteuid().is_root() {
        add_private(Path::new("/etc"), &mut hidden);
    }
    Allowed { readable: FOLDERS.iter().chain(LOOKUPS).map(PathBuf::from).collect(), hidden }
}

/// Finds what other users may not read. Root owns such files, so it needs no capability to read them.
fn add_private(folder: &Path, found: &mut Vec<PathBuf>) {
    for entry in entries(folder).filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())) {
        match entry.metadata() {
            Ok(metadata) if metadata.permissions().mode() & 0o004 == 0 => found.push(entry.path()),
            Ok(metadata) if metadata.is_dir() => add_private(&entry.path(), found),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_what_other_users_cannot_read_is_private() {
        let top = tempfile::tempdir().unwrap();
        fs::create_dir_all(top.path().join("ssl/private")).unwrap();
        for (name, mode) in [("passwd", 0o644), ("shadow", 0o640), ("ssl/private", 0o710), ("ssl", 0o755)] {
            let path = top.path().join(name);
            if !path.exists() {
                fs::write(&path, "").unwrap();
            }
            fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
        }
        let mut found = Vec::new();
        add_private(top.path(), &mut found);
        found.sort();
        assert_eq!(found, ["shadow", "ssl/private"].map(|name| top.path().join(name)));
    }
}
