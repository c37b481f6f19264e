//! The working tree as a commit, whose objects are kept outside the repository.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use counterfoil_git::Git;
use tempfile::TempDir;

use crate::error::{At, Error, Result};
use crate::home::Home;
use crate::site::Site;

/// A folder this old was left by a run that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(48 * 3600);

pub(super) struct Snapshot {
    pub commit: String,
    /// The repository, with the snapshot's objects added.
    pub git: Git,
    _folder: TempDir,
}

impl Snapshot {
    pub fn take(site: &Site, slots: &Path) -> Result<Self> {
        if site.here.is_bare() {
            return Err(Error::bad("no-working-tree", "a bare repository has no working tree to prove")
                .hint("name a commit: foil prove HEAD"));
        }
        let existing = slots.ancestors().find_map(|folder| folder.canonicalize().ok());
        if existing.is_some_and(|folder| folder.starts_with(&site.here.root)) {
            return Err(counterfoil_gate::Error::SlotsInside { slots: slots.to_owned() }.into());
        }
        let all = slots.join("snapshots");
        Home::make_private(&all)
            .map_err(|error| error.hint("set FOIL_CACHE to a folder that can be written"))?;
        remove_abandoned(&all);
        let folder = tempfile::tempdir_in(&all).at("write to", &all)?;
        let objects = folder.path().join("objects");
        let alternate = [site.common.join("objects").as_os_str().as_bytes(), b"\n"].concat();
        fs::create_dir_all(objects.join("info"))
            .and_then(|()| fs::write(objects.join("info/alternates"), alternate))
            .at("write to", &objects)?;

        let git = site.git().with_objects(objects);
        // Git LFS would copy a changed file into the repository.
        let without_lfs =
            [("filter.lfs.clean", ""), ("filter.lfs.process", ""), ("filter.lfs.required", "false")];
        let reader = without_lfs.iter().fold(git.clone(), |git, (key, value)| git.with_config(key, value));
        let commit = counterfoil_gate::snapshot(&reader).map_err(super::cannot_tell)?;
        Ok(Self { commit, git, _folder: folder })
    }
}

/// Another run may be doing the same, so it cannot fail.
fn remove_abandoned(all: &Path) {
    for entry in fs::read_dir(all).into_iter().flatten().flatten() {
        let age =
            entry.metadata().and_then(|about| about.modified()).ok().and_then(|time| time.elapsed().ok());
        if age > Some(ABANDONED_AFTER) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
