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

#[cfg(test)]
mod tests {
    use super::*;
    use counterfoil_git::{Change, Entry, Git};

    /// The strays, and whether there is a cache. A tracked name that ends in `@` is a submodule.
    fn surveyed(tracked: &str, on_disk: &str) -> (String, bool) {
        let root = tempfile::tempdir().unwrap();
        for file in on_disk.split(' ').map(|file| root.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        let mut files = Listing::of(&Git::at(root.path()), None).unwrap();
        for name in tracked.split_whitespace() {
            let entry =
                Entry { mode: if name.ends_with('@') { SUBMODULE } else { 0o100_644 }, id: String::new() };
            files.apply(&[Change { path: name.trim_end_matches('@').into(), old: None, new: Some(entry) }]);
        }
        let caches = Caches::new(root.path(), &["target".into(), "build/cache".into()]);
        let Survey { strays, has_cache } = survey(root.path(), &files, &[], &caches).unwrap();
        let mut names: Vec<_> =
            strays.iter().map(|path| path.strip_prefix(&root).unwrap().to_str().unwrap()).collect();
        names.sort();
        (names.join(" "), has_cache)
    }

    #[test]
    fn what_is_neither_tracked_nor_cached_is_a_stray() {
        for (tracked, on_disk, strays, has_cache) in [
            ("a", "a b c/d", "b c", false),
            ("", "build/cache/a build/b target/c", "build/b", true),
            ("target/a", "target/a target/b", "", true),
            ("sub@", "sub", "sub", false),
            // Where the commit needs a file or a folder, not even a cache may keep the other.
            ("target/a/b target/sub@", "target/a target/sub", "target/a target/sub", true),
            ("target", "target/a", "target", true),
            ("build", "build/cache/a", "build", false),
        ] {
            assert_eq!(surveyed(tracked, on_disk), (strays.to_owned(), has_cache), "{tracked}; {on_disk}");
        }
    }

    #[test]
    fn a_folder_is_opened_only_if_its_owner_is_locked_out() {
        for (before, after) in [(0o700, 0o700), (0o500, 0o755), (0, 0o755)] {
            let folder = tempfile::tempdir().unwrap();
            fs::set_permissions(&folder, fs::Permissions::from_mode(before)).unwrap();
            make_usable(folder.path()).unwrap();
            assert_eq!(fs::metadata(&folder).unwrap().permissions().mode() & 0o777, after);
        }
    }

    #[test]
    fn what_cannot_be_looked_at_does_not_pass_for_removed() {
        let folder = tempfile::tempdir().unwrap();
        assert!(remove(&folder.path().join("gone")).is_ok());
        assert!(remove(&folder.path().join("a".repeat(300))).is_err());
    }
}
