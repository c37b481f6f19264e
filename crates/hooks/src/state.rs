//! The state that a hook keeps between calls. It holds excerpts of transcripts, so it is private to the user.

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use counterfoil_local::{Home, disk};
use counterfoil_model::id::sha256;
use counterfoil_model::log::OrLog;

const RETENTION: Duration = Duration::from_secs(30 * 24 * 3600);

/// One conversation's state, in one file for each kind.
pub(crate) struct StateStore {
    folder: Option<PathBuf>,
    name: String,
}

impl StateStore {
    pub fn of(conversation: &str) -> Self {
        let uid = rustix::process::geteuid().as_raw();
        let is_usable = |folder: &PathBuf| {
            let is_mine = || {
                fs::symlink_metadata(folder).is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == uid)
            };
            is_mine() || (DirBuilder::new().recursive(true).mode(0o700).create(folder).is_ok() && is_mine())
        };
        let home = Home::from_environment().ok().map(|home| home.dir.join("sessions"));
        let folder =
            home.into_iter().chain([std::env::temp_dir().join(format!("counterfoil-{uid}"))]).find(is_usable);
        Self { folder, name: sha256(conversation.as_bytes())[..32].into() }
    }

    fn path(&self, kind: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{}.{kind}", self.name)))
    }

    pub fn load(&self, kind: &str) -> Vec<u8> {
        self.path(kind).and_then(|path| fs::read(path).ok()).unwrap_or_default()
    }

    /// Returns whether `new` is now on disk.
    pub fn save(&self, kind: &str, old: &[u8], new: &[u8]) -> bool {
        let write = |path: &Path| {
            let mut file =
                tempfile::NamedTempFile::new_in(self.folder.as_ref()?).or_log("create a hook's state")?;
            file.write_all(new).or_log("write a hook's state")?;
            // ext4 flushes a file that is renamed over another, which costs more than the whole hook.
            fs::remove_file(path).or_log("remove a hook's previous state");
            file.persist(path).or_log("save a hook's state")
        };
        old == new || self.path(kind).and_then(|path| write(&path)).is_some()
    }

    pub fn remove_expired(&self) {
        for path in self.folder.iter().flat_map(|folder| disk::entries(folder)) {
            let modified = path.symlink_metadata().and_then(|metadata| metadata.modified());
            if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > RETENTION)) {
                fs::remove_file(path).or_log("remove a hook's expired state");
            }
        }
    }
}
