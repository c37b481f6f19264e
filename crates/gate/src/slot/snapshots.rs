//! The saved states of a slot's untracked files, and which of them a run may start from.
//!
//! What a check left behind is used only once the tree that it ran on has landed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use counterfoil_model::log::OrLog;
use serde::{Deserialize, Serialize};

use super::file_store::{FileId, FileStore, RawPath};
use super::setup_inputs::Inputs;
use super::workspace::Workspace;
use crate::user_repo::UserRepo;
use crate::{Result, disk};

const MAX_LANDED: usize = 8;
const MAX_UNLANDED: usize = 6;

/// The code that last wrote to a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Origin {
    Landed,
    /// It is used for versions with exactly the same inputs, whose `setup` would run the same code.
    UnlandedSetup,
    UnlandedCheck,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    /// A digest of `setup`, the environment and the sandbox. A snapshot is used only if that is unchanged.
    #[serde(rename = "surroundings")]
    pub(crate) fingerprint: String,
    /// The family of the last command that ran. None if only `setup` has.
    pub(crate) family: Option<String>,
    /// Whether other families may start from it.
    pub(crate) is_shared: bool,
    #[serde(rename = "author")]
    pub(crate) origin: Origin,
    pub(crate) tree: String,
    /// The tree on which the last command ran, and when.
    pub(crate) built: Option<(String, SystemTime)>,
    pub(crate) inputs: Option<Inputs>,
    /// The programs that `setup` had left running when it ended.
    pub(crate) left_running: Vec<String>,
    made: SystemTime,
    used: SystemTime,
    roots: Vec<Root>,
}

/// A cache, or something else that `setup` made.
#[derive(Clone, Serialize, Deserialize)]
struct Root {
    name: RawPath,
    is_cache: bool,
    manifest: FileId,
}

impl Snapshot {
    pub(crate) fn empty(fingerprint: &str) -> Self {
        Self {
            fingerprint: fingerprint.to_owned(),
            family: None,
            is_shared: true,
            origin: Origin::Landed,
            tree: String::new(),
            built: None,
            inputs: None,
            left_running: Vec::new(),
            made: SystemTime::UNIX_EPOCH,
            used: SystemTime::UNIX_EPOCH,
            roots: Vec::new(),
        }
    }

    /// Without what `setup` made, so that it can run again.
    pub(crate) fn only_caches(mut self) -> Self {
        self.roots.retain(|root| root.is_cache);
        self
    }

    fn replaces(&self, other: &Self) -> bool {
        (&self.fingerprint, &self.family, self.origin) == (&other.fingerprint, &other.family, other.origin)
            && (self.origin == Origin::Landed || self.tree == other.tree)
    }
}

/// Whether `setup` need not run again on a snapshot.
type IsCurrent<'f> = &'f dyn Fn(&Snapshot) -> bool;

pub(crate) struct Snapshots {
    slot: PathBuf,
    dir: PathBuf,
    /// The newest first.
    list: Vec<Snapshot>,
    files: FileStore,
}

impl Snapshots {
    /// A list that is missing or unreadable counts as empty, so that nothing in the slot is trusted.
    pub(crate) fn open(slot: &Path) -> Self {
        let dir = slot.with_extension("saved");
        let list = disk::read_json(&dir.join("snapshots")).unwrap_or_default();
        Self { slot: slot.to_owned(), files: FileStore::open(slot, &dir), dir, list }
    }

    /// The snapshot that a command of this family starts from, and whether `is_current` accepts it. If not, it
    /// is one that landed code wrote.
    pub(crate) fn choose(&self, fingerprint: &str, family: &str, is_current: IsCurrent) -> (Snapshot, bool) {
        let has_own = self.newest(fingerprint, family, Origin::Landed).is_some();
        let usable = |origin: Origin| {
            self.list.iter().filter(move |snapshot| {
                (&*snapshot.fingerprint, snapshot.origin) == (fingerprint, origin)
                    && if has_own { snapshot.family.as_deref() == Some(family) } else { snapshot.is_shared }
            })
        };
        let empty = Snapshot::empty(fingerprint);
        let mut all = usable(Origin::Landed).chain(usable(Origin::UnlandedSetup)).chain([&empty]);
        match all.find(|snapshot| is_current(snapshot)) {
            Some(snapshot) => (snapshot.clone(), true),
            None => (usable(Origin::Landed).next().unwrap_or(&empty).clone(), false),
        }
    }

    pub(crate) fn newest(&self, fingerprint: &str, family: &str, origin: Origin) -> Option<&Snapshot> {
        self.list.iter().find(|snapshot| {
            (&*snapshot.fingerprint, snapshot.family.as_deref(), snapshot.origin)
                == (fingerprint, Some(family), origin)
        })
    }

    /// Checks out the version, with the snapshot as its only untracked files. False if the version's own files
    /// are in the way of a part of it. If a copy is damaged, all snapshots are dropped and this returns None.
    pub(crate) fn restore(
        &mut self,
        snapshot: &Snapshot,
        workspace: &mut Workspace,
        user_repo: &UserRepo,
    ) -> Result<Option<bool>> {
        let paths: Vec<PathBuf> =
            snapshot.roots.iter().map(|root| self.slot.join(root.name.path())).collect();
        workspace.reset(user_repo, &paths.iter().cloned().collect())?;
        let mut is_complete = true;
        for (root, path) in snapshot.roots.iter().zip(&paths) {
            if !workspace.prepare_parent(path)? {
                is_complete = false;
            } else if self.files.restore(&root.name, root.manifest).or_log("restore a cache").is_none() {
                return self.clear().map(|()| None);
            }
        }
        self.files.wait_for_clock()?;
        let known = self.list.iter_mut().filter(|known| known.made == snapshot.made);
        known.for_each(|known| known.used = SystemTime::now());
        Ok(Some(is_complete))
    }

    /// Copies the slot's caches into `snapshot`, and after `setup` every other untracked file too. False if that
    /// failed, which only costs time in later runs.
    pub(crate) fn try_capture(
        &mut self,
        snapshot: &mut Snapshot,
        from: &Workspace,
        after_setup: bool,
    ) -> bool {
        let is_captured = self.capture(snapshot, from, after_setup).or_log("save a snapshot").is_some();
        if !is_captured {
            // A full disk may be the cause, so free what was copied.
            self.collect_garbage().or_log("free unused copies");
        }
        is_captured
    }

    fn capture(&mut self, snapshot: &mut Snapshot, workspace: &Workspace, after_setup: bool) -> Result<()> {
        let before = snapshot.roots.clone();
        snapshot.roots.retain(|root| !root.is_cache && !after_setup);
        let mut checkout_differs = false;
        for (path, is_cache) in workspace.untracked()?.into_iter().filter(|found| found.1 || after_setup) {
            let name = RawPath::within(&self.slot, &path);
            let old = before.iter().find(|root| root.name == name).map(|root| root.manifest);
            let (manifest, is_new) = self.files.save(&name, old)?;
            checkout_differs |= is_new && path.starts_with(&workspace.checkout.work);
            snapshot.roots.retain(|root| root.name != name);
            snapshot.roots.push(Root { name, is_cache, manifest });
        }
        self.files.wait_for_clock()?;
        if checkout_differs {
            workspace.wait_for_next_second();
        }
        Ok(())
    }

    /// The files in the snapshot's caches, with their sizes.
    pub(crate) fn cached_files(&mut self, snapshot: &Snapshot) -> Result<Vec<(PathBuf, u64)>> {
        let caches = snapshot.roots.iter().filter(|root| root.is_cache);
        Ok(caches.map(|root| self.files.files(root.manifest)).collect::<Result<Vec<_>, _>>()?.concat())
    }

    pub(crate) fn add(&mut self, mut snapshot: Snapshot) -> Result<()> {
        (snapshot.made, snapshot.used) = (SystemTime::now(), SystemTime::now());
        self.list.insert(0, snapshot);
        self.prune()
    }

    /// The tree has landed, so what its code wrote can be trusted.
    pub(crate) fn promote(&mut self, tree: &str) -> Result<()> {
        let waiting =
            self.list.iter_mut().filter(|known| known.tree == tree && known.origin != Origin::Landed);
        if waiting.map(|known| known.origin = Origin::Landed).count() > 0 { self.prune() } else { Ok(()) }
    }

    /// Drops the snapshots that a newer one replaces, and beyond the limits the least recently used.
    fn prune(&mut self) -> Result<()> {
        let before = self.list.len();
        for snapshot in std::mem::take(&mut self.list) {
            if !self.list.iter().any(|newer| newer.replaces(&snapshot)) {
                self.list.push(snapshot);
            }
        }
        for (is_landed, limit) in [(true, MAX_LANDED), (false, MAX_UNLANDED)] {
            let counts = |snapshot: &Snapshot| (snapshot.origin == Origin::Landed) == is_landed;
            let mut times: Vec<_> =
                self.list.iter().filter(|known| counts(known)).map(|known| known.used).collect();
            times.sort_by(|a, b| b.cmp(a));
            if let Some(&too_old) = times.get(limit) {
                self.list.retain(|known| !counts(known) || known.used > too_old);
            }
        }
        self.write()?;
        if self.list.len() < before { self.collect_garbage() } else { Ok(()) }
    }

    /// Frees the copies that no snapshot needs, or all of them if one is damaged.
    fn collect_garbage(&mut self) -> Result<()> {
        let needed = self.list.iter().flat_map(|known| &known.roots).map(|root| root.manifest).collect();
        self.files.retain(needed).or_log("read the saved copies").map_or_else(|| self.clear(), Ok)
    }

    fn clear(&mut self) -> Result<()> {
        self.list.clear();
        self.write().and_then(|()| self.files.retain(HashSet::new()))
    }

    fn write(&self) -> Result<()> {
        disk::write_json(&self.dir, "snapshots", &self.list)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn snapshot(tree: &str, family: &str, is_shared: bool, origin: Origin) -> Snapshot {
        let (tree, family) = (tree.into(), Some(family.into()));
        Snapshot { tree, family, is_shared, origin, ..Snapshot::empty("here") }
    }

    #[test]
    fn a_run_starts_from_what_landed_code_left_for_its_family_or_for_all() {
        let top = tempfile::tempdir().unwrap();
        let mut snapshots = Snapshots::open(&top.path().join("0"));
        let start = |snapshots: &Snapshots, family| snapshots.choose("here", family, &|_| true).0.tree;
        snapshots.add(snapshot("base", "cargo test", true, Origin::Landed)).unwrap();
        snapshots.add(snapshot("odd", "sh odd", false, Origin::Landed)).unwrap();
        snapshots.add(snapshot("work", "cargo test", true, Origin::UnlandedCheck)).unwrap();
        let starts = ["cargo test", "sh odd", "go test"].map(|family| start(&snapshots, family));
        assert_eq!(starts, ["base", "odd", "base"]);
        assert_eq!(snapshots.choose("elsewhere", "cargo test", &|_| true).0.tree, "");
        snapshots.promote("work").unwrap();
        assert_eq!(start(&Snapshots::open(&top.path().join("0")), "cargo test"), "work");
    }

    #[test]
    fn setup_never_runs_on_top_of_an_unlanded_setup() {
        let top = tempfile::tempdir().unwrap();
        let mut snapshots = Snapshots::open(&top.path().join("0"));
        snapshots.add(snapshot("base", "a", true, Origin::Landed)).unwrap();
        snapshots.add(snapshot("work", "a", true, Origin::UnlandedSetup)).unwrap();
        for (fitting, expected) in [("work", ("work", true)), ("other", ("base", false))] {
            let (start, is_current) = snapshots.choose("here", "a", &|snapshot| snapshot.tree == fitting);
            assert_eq!((&*start.tree, is_current), expected);
        }
    }

    #[test]
    fn unlanded_snapshots_never_evict_landed_ones() {
        let top = tempfile::tempdir().unwrap();
        let mut snapshots = Snapshots::open(&top.path().join("0"));
        snapshots.add(snapshot("base", "a", true, Origin::Landed)).unwrap();
        for attempt in 0..20 {
            snapshots.add(snapshot(&attempt.to_string(), "a", true, Origin::UnlandedCheck)).unwrap();
        }
        assert_eq!(snapshots.list.len(), 1 + MAX_UNLANDED);
        assert_eq!([&snapshots.list[0].tree, &snapshots.list[MAX_UNLANDED].tree], ["19", "base"]);
    }
}
