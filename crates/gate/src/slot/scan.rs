//! Finds the files in a slot that are not in the commit, and separates caches from the rest.
//!
//! `git clean` is not enough: it leaves nested `.git` folders, sockets and read-only folders, and it
//! reads what the last check wrote. This scan follows no link and reads no file.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::Result;
use crate::disk::{ensure_accessible, remove, walk};
use crate::error::At;
use crate::file_list::{FileList, SUBMODULE};

/// Where package managers keep their downloads, from the home folder.
#[rustfmt::skip]
const HOME_CACHES: [&str; 15] = [
    ".bun", ".cache", ".cargo", ".gem", ".gradle", ".ivy2", ".local/share", ".m2", ".npm/_cacache", ".npm/_npx",
    ".nuget", ".pub-cache", ".yarn", "Library/Caches", "go",
];

/// The topmost paths that are not in the commit, each with whether it is a cache.
pub(super) type Untracked = Vec<(PathBuf, bool)>;
/// The untracked paths that a clean-up leaves in place.
pub(super) type Kept = HashSet<PathBuf>;

/// Policy `cache`. A bare name matches at any depth, and a path with a slash is relative to the root.
pub(super) struct Caches {
    names: Vec<String>,
    paths: Vec<PathBuf>,
}

impl Caches {
    pub(super) fn new(work: &Path, policy: &[String]) -> Self {
        let folders = policy.iter().map(|entry| entry.trim_start_matches("./").trim_start_matches("**/"));
        let folders = folders.map(|entry| entry.trim_end_matches("/**").trim_end_matches('/'));
        let folders = folders.filter(|folder| !matches!(*folder, "" | "." | ".git"));
        let paths = folders.clone().map(|folder| work.join(folder.trim_start_matches('/'))).collect();
        Self { names: folders.filter(|folder| !folder.contains('/')).map(str::to_owned).collect(), paths }
    }

    /// A source folder that only shares its name with a cache, such as `src/target`, is not one.
    fn is_cache(&self, folder: &Path, tracked: bool) -> bool {
        self.paths.iter().any(|path| path == folder)
            || !tracked && self.names.iter().any(|name| folder.ends_with(name))
    }

    pub(super) fn has_cache_below(&self, folder: &Path) -> bool {
        self.paths.iter().any(|path| path.starts_with(folder))
    }
}

#[derive(Default)]
pub(super) struct Scan {
    pub(super) untracked: Untracked,
    /// What is in the way of one of the commit's files or folders, or of git's pointer.
    pub(super) conflicts: Vec<PathBuf>,
}

/// The last clean-up. A folder in which it kept nothing, and whose entries have not changed since, has only the
/// commit's files. That relies on the clock, so it is used to find a job's output, and never to remove it.
pub(super) struct LastClean {
    /// In seconds, and early enough for a file system with a resolution of two.
    time: i64,
    pub(super) kept: Kept,
}

impl LastClean {
    pub(super) fn at(time: SystemTime, kept: &Kept) -> Self {
        let seconds = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        Self { time: seconds as i64 - 2, kept: kept.clone() }
    }
}

/// The commit's folders, each with its direct subfolders. All except the root end in a slash.
fn subfolders(files: &FileList) -> HashMap<&[u8], Vec<&[u8]>> {
    let (mut found, mut last) = (HashMap::from([(&b""[..], Vec::new())]), &b""[..]);
    for (path, _) in files.iter() {
        // The paths are sorted, so a folder is new if the last path was outside it.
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

/// Scans `root`, except the submodules at `populated`. With `last_clean`, it skips the unchanged folders.
pub(super) fn checkout(
    root: &Path,
    files: &FileList,
    populated: &[PathBuf],
    caches: &Caches,
    last_clean: Option<&LastClean>,
) -> Result<Scan> {
    let inner = last_clean.map(|_| subfolders(files)).unwrap_or_default();
    let with_kept: HashSet<&Path> =
        last_clean.iter().flat_map(|last_clean| &last_clean.kept).flat_map(|path| path.ancestors()).collect();
    let mut result = Scan::default();
    let mut folders = vec![(Vec::new(), false)];
    while let Some((folder, in_cache)) = folders.pop() {
        let dir = root.join(OsStr::from_bytes(&folder));
        let metadata = ensure_accessible(&dir).at(&dir)?;
        let is_unchanged =
            |last_clean: &LastClean| metadata.ctime() < last_clean.time && !with_kept.contains(&*dir);
        if let Some(inner) = inner.get(&folder[..]).filter(|_| last_clean.is_some_and(is_unchanged)) {
            let is_cache = |name| in_cache || caches.is_cache(&root.join(OsStr::from_bytes(name)), true);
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
            let cache = in_cache || is_folder && caches.is_cache(&path, tracked);
            if is_folder && populated.contains(&path) {
                ensure_accessible(&path).at(&path)?;
                result.conflicts.push(path.join(".git"));
            } else if is_folder && (tracked || !cache && mode.is_none() && caches.has_cache_below(&path)) {
                folders.push(([&name, &b"/"[..]].concat(), cache));
            } else if tracked || mode.is_some() || path.ends_with(".git") {
                result.conflicts.push(path);
            } else {
                result.untracked.push((path, cache));
            }
        }
    }
    Ok(result)
}

/// The topmost paths in a slot's private folder, each with whether it is a cache.
pub(super) fn private_folder(private: &Path) -> Result<Untracked> {
    let (caches, mut topmost) = (HOME_CACHES.map(|cache| private.join("home").join(cache)), Vec::new());
    walk(private, &mut |path, metadata| {
        let is_cache = metadata.is_dir() && caches.iter().any(|cache| cache == path);
        let is_ours = path == private.join("tmp") || caches.iter().any(|cache| cache.starts_with(path));
        let descends = metadata.is_dir() && !is_cache && is_ours;
        topmost.extend((!descends).then(|| (path.to_owned(), is_cache)));
        Ok(descends)
    })?;
    Ok(topmost)
}

impl Scan {
    pub(super) fn remove_all_but(&self, kept: &Kept) -> Result<()> {
        let untracked = self.untracked.iter().map(|(path, _)| path).filter(|path| !kept.contains(*path));
        untracked.chain(&self.conflicts).try_for_each(|path| remove(path))
    }
}

#[cfg(test)]
mod tests {
    use counterfoil_git::{Change, Entry, Git};

    use super::*;

    /// The caches, and the other untracked paths. A tracked name that ends in `@` is a submodule.
    fn scanned(tracked: &str, on_disk: &str) -> [String; 2] {
        scanned_since(tracked, on_disk, None)
    }

    /// `last_clean` is the time of the last clean-up, and the one path that it kept.
    fn scanned_since(tracked: &str, on_disk: &str, last_clean: Option<(i64, &str)>) -> [String; 2] {
        let root = tempfile::tempdir().unwrap();
        let last_clean =
            last_clean.map(|(time, kept)| LastClean { time, kept: [root.path().join(kept)].into() });
        for file in on_disk.split(' ').map(|file| root.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        let mut files = FileList::of(&Git::at(root.path()), None).unwrap();
        for name in tracked.split_whitespace() {
            let entry =
                Entry { mode: if name.ends_with('@') { SUBMODULE } else { 0o100_644 }, id: String::new() };
            files.apply(&[Change { path: name.trim_end_matches('@').into(), old: None, new: Some(entry) }]);
        }
        let caches = Caches::new(root.path(), &["target".into(), "build/cache".into()]);
        let Scan { untracked, conflicts } =
            checkout(root.path(), &files, &[], &caches, last_clean.as_ref()).unwrap();
        let found = [untracked, conflicts.into_iter().map(|path| (path, false)).collect()].concat();
        [true, false].map(|is_cache| {
            let paths = found.iter().filter(|found| found.1 == is_cache);
            let mut names: Vec<_> =
                paths.map(|(path, _)| path.strip_prefix(&root).unwrap().to_str().unwrap()).collect();
            names.sort();
            names.join(" ")
        })
    }

    #[test]
    fn caches_are_separated_from_other_untracked_files() {
        for (tracked, on_disk, caches, others) in [
            ("a", "a b c/d", "", "b c"),
            ("", "build/cache/a build/b target/c", "build/cache target", "build/b"),
            ("target/a", "target/a target/b", "target/b", ""),
            ("sub@", "sub", "", "sub"),
            // If the commit needs a file or a folder there, not even a cache may be in the way.
            ("target/a/b target/sub@", "target/a target/sub", "", "target/a target/sub"),
            ("target", "target/a", "", "target"),
            ("build", "build/cache/a", "", "build"),
        ] {
            assert_eq!(scanned(tracked, on_disk), [caches, others], "{tracked}; {on_disk}");
        }
    }

    #[test]
    fn after_a_clean_up_only_changed_folders_and_those_with_kept_files_are_read() {
        let (tracked, on_disk) =
            ("a/b/c a/b.c a/d/e f/g", "a/b/c a/b/new a/b.c a/d/e a/d/target/x f/g f/new");
        let since = |time| scanned_since(tracked, on_disk, Some((time, "a/d/target")));
        assert_eq!(since(0), ["a/d/target", "a/b/new f/new"]);
        assert_eq!(since(i64::MAX), ["a/d/target", ""]);
    }

    #[test]
    fn only_the_folders_of_downloads_are_caches() {
        let private = tempfile::tempdir().unwrap();
        let files = "home/.cache/a home/.local/share/a home/.local/bin/a home/.npm home/.rc tmp/a/b x/a";
        for file in files.split(' ') {
            let path = private.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        let mut found = private_folder(private.path()).unwrap();
        found.sort();
        let expected = [
            ("home/.cache", true),
            ("home/.local/bin", false),
            ("home/.local/share", true),
            ("home/.npm", false),
            ("home/.rc", false),
            ("tmp/a", false),
            ("x", false),
        ];
        assert_eq!(found, expected.map(|(path, is_cache)| (private.path().join(path), is_cache)));
    }
}
