//! The object folders that a repository borrows from, as after `git clone --shared` or `--reference`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// `objects` and every folder that git reads through it, with links followed.
pub fn object_folders(objects: &Path) -> Vec<PathBuf> {
    let mut found: Vec<PathBuf> = Vec::new();
    let mut waiting = vec![objects.to_owned()];
    while let Some(next) = waiting.pop() {
        let Some(folder) = next.canonicalize().ok().filter(|folder| !found.contains(folder)) else {
            continue;
        };
        let listed = fs::read(folder.join("info/alternates")).unwrap_or_default();
        let lines = listed.split(|byte| *byte == b'\n').filter(|line| !line.starts_with(b"#"));
        let alternates = lines.map(|line| folder.join(OsStr::from_bytes(line)));
        // These become readable in a sandbox, so a line must not name anything but an object folder.
        waiting.extend(alternates.filter(|it| it.canonicalize().is_ok_and(|real| real.ends_with("objects"))));
        found.push(folder);
    }
    found
}
