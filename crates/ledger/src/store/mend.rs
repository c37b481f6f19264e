//! Putting back objects that are lost or corrupt, from another copy of the ledger.

use std::time::Duration;

use counterfoil_local::io_error::IoContext;
use counterfoil_local::{disk, outside};
use counterfoil_model::error::Result;
use gix::objs::Kind;

use super::Store;
use super::objects::{Objects, is_loss};
use super::repository::Repository;

/// For git commands that read the whole history.
pub const LONG_TIMEOUT: Duration = Duration::from_secs(6 * 3600);

impl Repository {
    /// Copies the objects that cannot be read here, except those that `withheld` mentions, and counts
    /// them. No ref moves. `source` is on the same file system.
    pub fn mend_from(&self, source: &Self, withheld: &[String]) -> Result<usize> {
        let objects = Objects::open(&self.dir, self.hash()?)?.in_bulk()()?;
        let git = source.git().with_timeout(LONG_TIMEOUT).with_config("core.fsync", "pack,pack-metadata");
        let listing = git.line(&[
            "cat-file",
            "--batch-all-objects",
            "--unordered",
            "--batch-check=%(objectname) %(objecttype)",
        ])?;
        let mut lost = Vec::new();
        for (hex, kind) in listing.lines().filter_map(|line| line.split_once(' ')) {
            let (id, kind) = (objects.id(hex)?, Kind::from_bytes(kind.as_bytes()).unwrap_or(Kind::Tag));
            if objects.read(id, kind).is_err() && !withheld.iter().any(|text| text.contains(hex)) {
                lost.push(id);
            }
        }
        if lost.is_empty() {
            return Ok(0);
        }
        // Git names a pack for its content, and would keep a damaged one that has the same name.
        let packs = self.dir.join("objects/pack");
        let name = packs.join(format!("pack-{}", counterfoil_model::id::hex(&outside::random::<4>()?)));
        let wanted: String = lost.iter().map(|id| format!("{id}\n")).collect();
        std::fs::create_dir_all(&packs).at("create", &packs)?;
        git.run_with_input(
            &["pack-objects", "-q", "--delta-base-offset", &name.to_string_lossy()],
            wanted.as_bytes(),
        )?;
        disk::sync(&packs).at("sync", &packs)?;
        lost.iter().for_each(|id| drop(std::fs::remove_file(objects.path(*id))));
        Ok(lost.len())
    }
}

impl Store {
    /// The complaints about lost objects whose events a repair gave up. Later events were built without those.
    pub fn losses_given_up(&self) -> Result<Vec<String>> {
        Ok(self.index.repaired_faults()?.into_iter().filter(|cause| is_loss(cause)).collect())
    }
}
