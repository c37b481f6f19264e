//! The saved states of a slot's untracked files, and which of them a run may start from.
//!
//! What a check left is used only once the tree that it ran on has landed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::Loaded;
use super::copies::{Copies, Id, Name};
use crate::error::At;
use crate::host::Host;
use crate::setup_inputs::Inputs;
use crate::{Error, logs};

const MAX_LANDED: usize = 8;
const MAX_UNLANDED: usize = 6;

/// The code that last wrote to a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Author {
    Landed,
    /// It serves versions with the very same inputs, whose `setup` would run the same code.
    UnlandedSetup,
    UnlandedCheck,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    /// A digest of `setup`, the environment and the sandbox. No snapshot serves other surroundings.
    pub(crate) surroundings: String,
    /// The family of the last command that ran. None if only `setup` has.
    pub(crate) family: Option<String>,
    /// Whether other families may start from it.
    pub(crate) is_shared: bool,
    pub(crate) author: Author,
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
    name: Name,
    is_cache: bool,
    manifest: Id,
}

impl Snapshot {
    pub(crate) fn empty(surroundings: &str) -> Self {
        Self {
            surroundings: surroundings.to_owned(),
            family: None,
            is_shared: true,
            author: Author::Landed,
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
        (&self.surroundings, &self.family, self.author) == (&other.surroundings, &other.family, other.author)
            && (self.author == Author::Landed || self.tree == other.tree)
    }
}

pub(crate) struct Snapshots {
    slot: PathBuf,
    dir: PathBuf,
    /// The newest first.
    list: Vec<Snapshot>,
    copies: Copies,
}

impl Snapshots {
    /// A list that is missing or cannot be read is empty, so that nothing in the slot is trusted.
    pub(super) fn open(slot: &Path) -> Self {
        let dir = slot.with_extension("saved");
        let list = fs::read(dir.join("snapshots")).ok().and_then(|text| serde_json::from_slice(&text).ok());
        Self { slot: slot.to_owned(), copies: Copies::open(slot, &dir), dir, list: list.unwrap_or_default() }
    }

    /// Where a command of this family starts, and whether `fits` holds for it. If not, it is landed code's.
    pub(crate) fn choose(
        &self,
        surroundings: &str,
        family: &str,
        fits: &dyn Fn(&Snapshot) -> bool,
    ) -> (Snapshot, bool) {
        let has_own = self.newest(surroundings, family, Author::Landed).is_some();
        let usable = |author: Author| {
            self.list.iter().filter(move |snapshot| {
                (&*snapshot.surroundings, snapshot.author) == (surroundings, author)
                    && if has_own { snapshot.family.as_deref() == Some(family) } else { snapshot.is_shared }
            })
        };
        let empty = Snapshot::empty(surroundings);
        let mut all = usable(Author::Landed).chain(usable(Author::UnlandedSetup)).chain([&empty]);
        match all.find(|snapshot| fits(snapshot)) {
            Some(snapshot) => (snapshot.clone(), true),
            None => (usable(Author::Landed).next().unwrap_or(&empty).clone(), false),
        }
    }

    pub(crate) fn newest(&self, surroundings: &str, family: &str, author: Author) -> Option<&Snapshot> {
        self.list.iter().find(|snapshot| {
            (&*snapshot.surroundings, snapshot.family.as_deref(), snapshot.author)
                == (surroundings, Some(family), author)
        })
    }

    /// Checks the version out, with the snapshot as its only untracked files. False if the version
    /// has no place for a part of it. Damaged copies are all dropped, and then the answer is None.
    pub(crate) fn restore(
        &mut self,
        snapshot: &Snapshot,
        loaded: &mut Loaded,
        host: &Host,
    ) -> Result<Option<bool>, Error> {
        let paths: Vec<PathBuf> =
            snapshot.roots.iter().map(|root| self.slot.join(root.name.path())).collect();
        loaded.reset(host, &paths.iter().cloned().collect())?;
        let mut is_whole = true;
        for (root, path) in snapshot.roots.iter().zip(&paths) {
            if !loaded.make_room(path)? {
                is_whole = false;
            } else if self.copies.restore(&root.name, root.manifest).is_err() {
                return self.clear().map(|()| None);
            }
        }
        self.copies.settle()?;
        let known = self.list.iter_mut().filter(|known| known.made == snapshot.made);
        known.for_each(|known| known.used = SystemTime::now());
        Ok(Some(is_whole))
    }

    /// Copies the slot's caches into `snapshot`, and after `setup` all else that is untracked.
    pub(crate) fn fill(
        &mut self,
        snapshot: &mut Snapshot,
        loaded: &Loaded,
        is_after_setup: bool,
    ) -> Result<(), Error> {
        let before = snapshot.roots.clone();
        snapshot.roots.retain(|root| !root.is_cache && !is_after_setup);
        let mut checkout_differs = false;
        for (path, is_cache) in loaded.untracked()?.into_iter().filter(|found| found.1 || is_after_setup) {
            let name = Name::within(&self.slot, &path);
            let old = before.iter().find(|root| root.name == name).map(|root| root.manifest);
            let (manifest, is_new) = self.copies.save(&name, old)?;
            checkout_differs |= is_new && path.starts_with(loaded.work());
            snapshot.roots.retain(|root| root.name != name);
            snapshot.roots.push(Root { name, is_cache, manifest });
        }
        self.copies.settle()?;
        if checkout_differs {
            loaded.outwait_checkout();
        }
        Ok(())
    }

    /// The files in the snapshot's caches, with their sizes.
    pub(crate) fn cached_files(&mut self, snapshot: &Snapshot) -> Result<Vec<(PathBuf, u64)>, Error> {
        let caches = snapshot.roots.iter().filter(|root| root.is_cache);
        Ok(caches.map(|root| self.copies.files(root.manifest)).collect::<Result<Vec<_>, _>>()?.concat())
    }

    pub(crate) fn add(&mut self, mut snapshot: Snapshot) -> Result<(), Error> {
        (snapshot.made, snapshot.used) = (SystemTime::now(), SystemTime::now());
        self.list.insert(0, snapshot);
        self.tidy()
    }

    /// The tree has landed, so what its code wrote can be trusted.
    pub(crate) fn promote(&mut self, tree: &str) -> Result<(), Error> {
        let waiting =
            self.list.iter_mut().filter(|known| known.tree == tree && known.author != Author::Landed);
        if waiting.map(|known| known.author = Author::Landed).count() > 0 { self.tidy() } else { Ok(()) }
    }

    /// Drops those that a newer one replaces, and beyond the limits those that were unused for longest.
    fn tidy(&mut self) -> Result<(), Error> {
        let before = self.list.len();
        for snapshot in std::mem::take(&mut self.list) {
            if !self.list.iter().any(|newer| newer.replaces(&snapshot)) {
                self.list.push(snapshot);
            }
        }
        for (is_landed, limit) in [(true, MAX_LANDED), (false, MAX_UNLANDED)] {
            let counts = |snapshot: &Snapshot| (snapshot.author == Author::Landed) == is_landed;
            let mut times: Vec<_> =
                self.list.iter().filter(|known| counts(known)).map(|known| known.used).collect();
            times.sort_by(|a, b| b.cmp(a));
            if let Some(&too_old) = times.get(limit) {
                self.list.retain(|known| !counts(known) || known.used > too_old);
            }
        }
        self.write()?;
        if self.list.len() < before { self.collect() } else { Ok(()) }
    }

    /// Frees the copies that no snapshot needs, and all if one is damaged.
    pub(crate) fn collect(&mut self) -> Result<(), Error> {
        let needed: HashSet<Id> =
            self.list.iter().flat_map(|known| &known.roots).map(|root| root.manifest).collect();
        self.copies.retain(needed).or_else(|_| self.clear())
    }

    fn clear(&mut self) -> Result<(), Error> {
        self.list.clear();
        self.write().and_then(|()| self.copies.retain(HashSet::new()))
    }

    fn write(&self) -> Result<(), Error> {
        let text = serde_json::to_vec(&self.list).map_err(io::Error::from).at(&self.dir)?;
        logs::write_private(&self.dir, "snapshots", &text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn snapshot(tree: &str, family: &str, is_shared: bool, author: Author) -> Snapshot {
        Snapshot {
            tree: tree.into(),
            family: Some(family.into()),
            is_shared,
            author,
            ..Snapshot::empty("here")
        }
    }

    #[test]
    fn a_run_starts_from_what_landed_code_left_for_its_family_or_for_all() {
        let top = tempfile::tempdir().unwrap();
        let mut snapshots = Snapshots::open(&top.path().join("0"));
        let start = |snapshots: &Snapshots, family| snapshots.choose("here", family, &|_| true).0.tree;
        snapshots.add(snapshot("base", "cargo test", true, Author::Landed)).unwrap();
        snapshots.add(snapshot("odd", "sh odd", false, Author::Landed)).unwrap();
        snapshots.add(snapshot("work", "cargo test", true, Author::UnlandedCheck)).unwrap();
        assert_eq!(
            ["cargo test", "sh odd", "go test"].map(|family| start(&snapshots, family)),
            ["base", "odd", "base"]
        );
        assert_eq!(snapshots.choose("elsewhere", "cargo test", &|_| true).0.tree, "");
        snapshots.promote("work").unwrap();
        assert_eq!(start(&Snapshots::open(&top.path().join("0")), "cargo test"), "work");
    }

    #[test]
    fn setup_never_runs_on_top_of_an_unlanded_setup() {
        let top = tempfile::tempdir().unwrap();
        let mut snapshots = Snapshots::open(&top.path().join("0"));
        snapshots.add(snapshot("base", "a", true, Author::Landed)).unwrap();
        snapshots.add(snapshot("work", "a", true, Author::UnlandedSetup)).unwrap();
        for (fitting, expected) in [("work", ("work", true)), ("other", ("base", false))] {
            let (start, fits) = snapshots.choose("here", "a", &|snapshot| snapshot.tree == fitting);
            assert_eq!((&*start.tree, fits), expected);
        }
    }

    #[test]
    fn attempts_never_crowd_out_what_has_landed() {
        let top = tempfile::tempdir().unwrap();
        let mut snapshots = Snapshots::open(&top.path().join("0"));
        snapshots.add(snapshot("base", "a", true, Author::Landed)).unwrap();
        for attempt in 0..20 {
            snapshots.add(snapshot(&attempt.to_string(), "a", true, Author::UnlandedCheck)).unwrap();
        }
        assert_eq!(snapshots.list.len(), 1 + MAX_UNLANDED);
        assert_eq!([&snapshots.list[0].tree, &snapshots.list[MAX_UNLANDED].tree], ["19", "base"]);
    }
}
