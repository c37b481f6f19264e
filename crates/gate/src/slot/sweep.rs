//! Finds and removes what a commit does not hold.
//!
//! `git clean` would not do: it leaves nested `.git` folders, sockets and read-only folders, and it
//! reads what the last check wrote. This walk follows no link and reads no file.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::error::At;
use crate::listing::{Listing, SUBMODULE};

/// Policy `cache`. A bare name holds at any depth, and a path with a slash counts from the root.
pub(super) struct Caches {
    names: Vec<String>,
    paths: Vec<PathBuf>,
}

impl Caches {
    pub(super) fn new(work: &Path, policy: &[String]) -> Self {
        let folders = policy.iter().map(|entry| {
            entry
                .trim_start_matches("./")
                .trim_start_matches("**/")
                .trim_end_matches("/**")
                .trim_end_matches('/')
        });
        let folders = folders.filter(|folder| !matches!(*folder, "" | "." | ".git"));
        let paths = folders.clone().map(|folder| work.join(folder.trim_start_matches('/'))).collect();
        Self { names: folders.filter(|folder| !folder.contains('/')).map(str::to_owned).collect(), paths }
    }

    /// A folder of sources that only shares its name with a cache, such as `src/target`, is none.
    fn is_one(&self, folder: &Path, tracked: bool) -> bool {
        self.paths.iter().any(|path| path == folder)
            || !tracked && self.names.iter().any(|name| folder.ends_with(name))
    }

    fn lies_below(&self, folder: &Path) -> bool {
        self.paths.iter().any(|path| path.starts_with(folder))
    }
}

#[derive(Default)]
pub(super) struct Survey {
    /// The topmost paths that are neither tracked nor a cache.
    pub(super) strays: Vec<PathBuf>,
    pub(super) has_cache: bool,
}

/// Looks through `root`, but not into the submodules at `populated`.
pub(super) fn survey(
    root: &Path,
    files: &Listing,
    populated: &[PathBuf],
    caches: &Caches,
) -> Result<Survey, Error> {
    let mut survey = Survey::default();
    let mut folders = vec![(Vec::new(), false)];
    while let Some((folder, in_cache)) = folders.pop() {
        let dir = root.join(OsStr::from_bytes(&folder));
        make_usable(&dir).at(&dir)?;
        for found in fs::read_dir(&dir).at(&dir)? {
            let found = found.at(&dir)?;
            let name = [&folder, found.file_name().as_bytes()].concat();
            let mode = files.get(&name).map(|entry| entry.mode);
            if !found.file_type().at(&dir)?.is_dir() {
                let tracked = mode.is_some_and(|mode| mode != SUBMODULE);
                if !tracked && (!in_cache || mode.is_some() || files.under(&name).next().is_some()) {
                    survey.strays.push(found.path());
                }
                continue;
            }
            let path = found.path();
            let tracked = mode == Some(SUBMODULE) || files.under(&name).next().is_some();
            let cache = in_cache || caches.is_one(&path, tracked);
            survey.has_cache |= cache;
            if populated.contains(&path) {
                make_usable(&path).at(&path)?;
                survey.strays.push(path.join(".git"));
            } else if tracked || !cache && mode.is_none() && caches.lies_below(&path) {
                folders.push(([&name, &b"/"[..]].concat(), cache));
            } else if !cache || mode.is_some() {
                survey.strays.push(path);
            }
        }
    }
    Ok(survey)
}

impl Survey {
    pub(super) fn remove_all_but(&self, spared: &HashSet<PathBuf>) -> Result<(), Error> {
        self.strays.iter().filter(|path| !spared.contains(*path)).try_for_each(|path| remove(path))
    }
}

/// Removes a file, link or folder, if it is there, whatever its permissions.
pub(super) fn remove(path: &Path) -> Result<(), Error> {
    match fs::symlink_metadata(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => {
            fs::remove_dir_all(path).or_else(|_| unlock(path).and_then(|()| fs::remove_dir_all(path)))
        }
        _ => fs::remove_file(path),
    }
    .at(path)
}

fn unlock(top: &Path) -> io::Result<()> {
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        make_usable(&folder)?;
        for found in fs::read_dir(&folder)? {
            let found = found?;
            if found.file_type()?.is_dir() {
                folders.push(found.path());
            }
        }
    }
    Ok(())
}

pub(super) fn make_usable(folder: &Path) -> io::Result<()> {
    let mode = fs::symlink_metadata(folder)?.permissions().mode();
    if mode & 0o700 == 0o700 {
        Ok(())
    } else {
        fs::set_permissions(folder, fs::Permissions::from_mode(0o755))
    }
}
