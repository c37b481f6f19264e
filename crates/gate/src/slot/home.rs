//! Tells download caches from everything else that a check may leave in its private folders.

use std::fs;
use std::path::{Path, PathBuf};

use super::sweep::make_usable;
use crate::Error;
use crate::error::At;

/// Where package managers keep what they have downloaded, from the home folder.
const CACHES: [&str; 15] = [
    ".bun",
    ".cache",
    ".cargo",
    ".gem",
    ".gradle",
    ".ivy2",
    ".local/share",
    ".m2",
    ".npm/_cacache",
    ".npm/_npx",
    ".nuget",
    ".pub-cache",
    ".yarn",
    "Library/Caches",
    "go",
];

/// The topmost paths in `private`, each with whether it is a cache.
pub(super) fn survey(private: &Path) -> Result<Vec<(PathBuf, bool)>, Error> {
    let caches = CACHES.map(|cache| private.join("home").join(cache));
    let mut topmost = Vec::new();
    let mut folders: Vec<PathBuf> = private.exists().then(|| private.to_owned()).into_iter().collect();
    while let Some(folder) = folders.pop() {
        for found in make_usable(&folder).and_then(|_| fs::read_dir(&folder)).at(&folder)? {
            let found = found.at(&folder)?;
            let (path, is_folder) = (found.path(), found.file_type().at(&folder)?.is_dir());
            if is_folder && caches.contains(&path) {
                topmost.push((path, true));
            } else if is_folder
                && (path == private.join("tmp") || caches.iter().any(|c| c.starts_with(&path)))
            {
                folders.push(path);
            } else {
                topmost.push((path, false));
            }
        }
    }
    Ok(topmost)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_folders_of_downloads_are_caches() {
        let private = tempfile::tempdir().unwrap();
        for file in [
            "home/.cache/a",
            "home/.local/share/a",
            "home/.local/bin/a",
            "home/.npm",
            "home/.rc",
            "tmp/a/b",
            "x/a",
        ] {
            let path = private.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        let mut found = survey(private.path()).unwrap();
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
