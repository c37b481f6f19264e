//! Tells download caches from everything else that a check may leave in its private folders.

use std::fs;
use std::path::{Path, PathBuf};

use super::sweep::make_usable;
use crate::Error;
use crate::error::At;

/// Where package managers keep what they have downloaded, from the home folder.
const CACHES: [&str; 14] = [
    ".bun",
    ".cache",
    ".cargo",
    ".gem",
    ".gradle",
    ".ivy2",
    ".local/share",
    ".m2",
    ".npm",
    ".nuget",
    ".pub-cache",
    ".yarn",
    "Library/Caches",
    "go",
];

/// The topmost paths in `private` that are no cache.
pub(super) fn strays(private: &Path) -> Result<Vec<PathBuf>, Error> {
    let caches = CACHES.map(|cache| private.join("home").join(cache));
    let mut strays = Vec::new();
    let mut folders: Vec<PathBuf> = private.exists().then(|| private.to_owned()).into_iter().collect();
    while let Some(folder) = folders.pop() {
        for found in make_usable(&folder).and_then(|()| fs::read_dir(&folder)).at(&folder)? {
            let found = found.at(&folder)?;
            let (path, is_folder) = (found.path(), found.file_type().at(&folder)?.is_dir());
            if is_folder && caches.contains(&path) {
            } else if is_folder
                && (path == private.join("tmp") || caches.iter().any(|c| c.starts_with(&path)))
            {
                folders.push(path);
            } else {
                strays.push(path);
            }
        }
    }
    Ok(strays)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn everything_but_a_download_cache_is_a_stray() {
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
        let mut found = strays(private.path()).unwrap();
        found.sort();
        assert_eq!(
            found,
            ["home/.local/bin", "home/.npm", "home/.rc", "tmp/a", "x"].map(|path| private.path().join(path))
        );
    }
}
