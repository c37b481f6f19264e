//! Finds and removes what a commit does not hold.
//!
//! `git clean` would not do: it leaves nested `.git` folders, sockets and read-only folders, and it
//! reads what the last check wrote. This walk follows no link and reads no file.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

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

    pub(super) fn lies_below(&self, folder: &Path) -> bool {
        self.paths.iter().any(|path| path.starts_with(folder))
    }
}

/// The topmost paths that the commit does not hold.
#[derive(Default)]
pub(super) struct Survey {
    /// Each with whether it is a cache.
    pub(super) untracked: Vec<(PathBuf, bool)>,
    /// What stands where the commit has a file or a folder, or git its pointer.
    pub(super) obstacles: Vec<PathBuf>,
}

/// The last sweep. A folder in which it kept nothing, and whose entries have not changed since, holds only what the
/// commit does. That rests on the clock, so it serves to find a job's output, and never to remove it.
pub(super) struct Swept {
    /// In seconds, and early enough for a file system that counts them in twos.
    time: i64,
    pub(super) kept: HashSet<PathBuf>,
}

impl Swept {
    pub(super) fn at(time: SystemTime, kept: &HashSet<PathBuf>) -> Self {
        let seconds = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        Self { time: seconds as i64 - 2, kept: kept.clone() }
    }
}

/// The commit's folders, each with those directly in it. All but the root end in a slash.
fn subfolders(files: &Listing) -> HashMap<&[u8], Vec<&[u8]>> {
    let (mut found, mut last) = (HashMap::from([(&b""[..], Vec::new())]), &b""[..]);
    for (path, _) in files.iter() {
        // The paths are sorted, so a folder is new if the last path lay outside it.
        let (shared, mut parent) = (path.iter().zip(last).take_while(|(a, b)| a == b).count(), 0);
        for end in (1..=path.len()).filter(|end| path[end - 1] == b'/') {
            if end > shared {
                found.entry(&path[..parent]).or_default().push(&path[..end]);
                found.insert(&path[..end], Vec::new());
            }
            parent = end;
        }
        last = path;
    }
    found
}

/// Looks through `root`, but not into the submodules at `populated`. With `swept`, it reads few of the folders.
pub(super) fn survey(
    root: &Path,
    files: &Listing,
    populated: &[PathBuf],
    caches: &Caches,
    swept: Option<&Swept>,
) -> Result<Survey, Error> {
    let inner = swept.map(|_| subfolders(files)).unwrap_or_default();
    let with_kept: HashSet<&Path> =
        swept.iter().flat_map(|swept| &swept.kept).flat_map(|path| path.ancestors()).collect();
    let mut survey = Survey::default();
    let mut folders = vec![(Vec::new(), false)];
    while let Some((folder, in_cache)) = folders.pop() {
        let dir = root.join(OsStr::from_bytes(&folder));
        let about = make_usable(&dir).at(&dir)?;
        let is_as_swept = |swept: &Swept| about.ctime() < swept.time && !with_kept.contains(&*dir);
        if let Some(inner) = inner.get(&folder[..]).filter(|_| swept.is_some_and(is_as_swept)) {
            let is_cache = |name| in_cache || caches.is_one(&root.join(OsStr::from_bytes(name)), true);
            folders.extend(inner.iter().map(|name| (name.to_vec(), is_cache(name))));
            continue;
        }
        for found in fs::read_dir(&dir).at(&dir)? {
            let found = found.at(&dir)?;
            let name = [&folder, found.file_name().as_bytes()].concat();
            let mode = files.get(&name).map(|entry| entry.mode);
            let is_folder = found.file_type().at(&dir)?.is_dir();
            if !is_folder && mode.is_some_and(|mode| mode != SUBMODULE) {
                continue;
            }
            let path = found.path();
            let tracked = mode == Some(SUBMODULE) || files.under(&name).next().is_some();
            let cache = in_cache || is_folder && caches.is_one(&path, tracked);
            if is_folder && populated.contains(&path) {
                make_usable(&path).at(&path)?;
                survey.obstacles.push(path.join(".git"));
            } else if is_folder && (tracked || !cache && mode.is_none() && caches.lies_below(&path)) {
                folders.push(([&name, &b"/"[..]].concat(), cache));
            } else if tracked || mode.is_some() || path.ends_with(".git") {
                survey.obstacles.push(path);
            } else {
                survey.untracked.push((path, cache));
            }
        }
    }
    Ok(survey)
}

impl Survey {
    pub(super) fn remove_all_but(&self, kept: &HashSet<PathBuf>) -> Result<(), Error> {
        let untracked = self.untracked.iter().map(|(path, _)| path).filter(|path| !kept.contains(*path));
        untracked.chain(&self.obstacles).try_for_each(|path| remove(path))
    }
}

/// No link leads to it, so whatever is written or removed in it is in the slot.
pub(crate) fn is_real_folder(path: &Path) -> bool {
    path.is_dir() && path.canonicalize().is_ok_and(|real| real == path)
}

/// Removes a file, link or folder, if it is there, whatever its permissions.
pub(crate) fn remove(path: &Path) -> Result<(), Error> {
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

/// Returns what the folder was like before.
pub(super) fn make_usable(folder: &Path) -> io::Result<fs::Metadata> {
    let about = fs::symlink_metadata(folder)?;
    if about.permissions().mode() & 0o700 != 0o700 {
        fs::set_permissions(folder, fs::Permissions::from_mode(0o755))?;
    }
    Ok(about)
}

#[cfg(test)]
mod tests {
    use counterfoil_git::{Change, Entry, Git};

    use super::*;

    /// The caches, and all else that is untracked. A tracked name that ends in `@` is a submodule.
    fn surveyed(tracked: &str, on_disk: &str) -> [String; 2] {
        surveyed_since(tracked, on_disk, None)
    }

    /// `swept` is the time of the last sweep, and the one path that it kept.
    fn surveyed_since(tracked: &str, on_disk: &str, swept: Option<(i64, &str)>) -> [String; 2] {
        let root = tempfile::tempdir().unwrap();
        let swept = swept.map(|(time, kept)| Swept { time, kept: [root.path().join(kept)].into() });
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
        let Survey { untracked, obstacles } =
            survey(root.path(), &files, &[], &caches, swept.as_ref()).unwrap();
        let found = [untracked, obstacles.into_iter().map(|path| (path, false)).collect()].concat();
        [true, false].map(|is_cache| {
            let paths = found.iter().filter(|found| found.1 == is_cache);
            let mut names: Vec<_> =
                paths.map(|(path, _)| path.strip_prefix(&root).unwrap().to_str().unwrap()).collect();
            names.sort();
            names.join(" ")
        })
    }

    #[test]
    fn caches_are_told_from_all_else_that_is_untracked() {
        for (tracked, on_disk, caches, others) in [
            ("a", "a b c/d", "", "b c"),
            ("", "build/cache/a build/b target/c", "build/cache target", "build/b"),
            ("target/a", "target/a target/b", "target/b", ""),
            ("sub@", "sub", "", "sub"),
            // Where the commit needs a file or a folder, not even a cache may keep the other.
            ("target/a/b target/sub@", "target/a target/sub", "", "target/a target/sub"),
            ("target", "target/a", "", "target"),
            ("build", "build/cache/a", "", "build"),
        ] {
            assert_eq!(surveyed(tracked, on_disk), [caches, others], "{tracked}; {on_disk}");
        }
    }

    #[test]
    fn after_a_sweep_only_the_folders_are_read_that_changed_or_hold_what_it_kept() {
        let (tracked, on_disk) =
            ("a/b/c a/b.c a/d/e f/g", "a/b/c a/b/new a/b.c a/d/e a/d/target/x f/g f/new");
        let since = |time| surveyed_since(tracked, on_disk, Some((time, "a/d/target")));
        assert_eq!(since(0), ["a/d/target", "a/b/new f/new"]);
        assert_eq!(since(i64::MAX), ["a/d/target", ""]);
    }

    #[test]
    fn a_folder_behind_a_link_is_not_the_slots_own() {
        let top = tempfile::tempdir().unwrap();
        let top = top.path().canonicalize().unwrap();
        fs::create_dir_all(top.join("real/inner")).unwrap();
        fs::write(top.join("file"), "").unwrap();
        std::os::unix::fs::symlink("real", top.join("link")).unwrap();
        let found = ["real/inner", "link", "link/inner", "file"].map(|path| is_real_folder(&top.join(path)));
        assert_eq!(found, [true, false, false, false]);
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
