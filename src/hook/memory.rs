//! What a hook keeps between calls. It holds excerpts of transcripts, so it is private to the user.

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use counterfoil_local::Home;
use counterfoil_model::id::sha256;

const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct Memory {
    folder: Option<PathBuf>,
    name: String,
}

impl Memory {
    pub fn of(conversation: &str) -> Self {
        let me = rustix::process::geteuid().as_raw();
        let is_usable = |folder: &PathBuf| {
            let is_mine =
                || fs::symlink_metadata(folder).is_ok_and(|about| about.is_dir() && about.uid() == me);
            is_mine() || (DirBuilder::new().recursive(true).mode(0o700).create(folder).is_ok() && is_mine())
        };
        let home = Home::from_environment().ok().map(|home| home.dir.join("sessions"));
        let folder =
            home.into_iter().chain([std::env::temp_dir().join(format!("counterfoil-{me}"))]).find(is_usable);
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
            let mut file = tempfile::NamedTempFile::new_in(self.folder.as_ref()?).ok()?;
            file.write_all(new).ok()?;
            // ext4 flushes a file that is renamed over another, which costs more than the whole hook.
            let _ = fs::remove_file(path);
            file.persist(path).ok()
        };
        old == new || self.path(kind).and_then(|path| write(&path)).is_some()
    }

    pub fn forget_old(&self) {
        for entry in self.folder.iter().flat_map(fs::read_dir).flatten().flatten() {
            let age =
                entry.metadata().and_then(|about| about.modified()).ok().and_then(|time| time.elapsed().ok());
            let _ = (age > Some(KEPT_FOR)).then(|| fs::remove_file(entry.path()));
        }
    }
}
