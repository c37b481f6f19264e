//! The ledger: a linear, signed git history, and the index that is kept level with it.
//!
//! [`Store::append`] is the only function that adds to it. Where a remote decides, [`Store::adopt`] is.

mod ahead;
#[cfg(feature = "synthetic")]
mod bulk;
mod commit;
#[cfg(feature = "fuzzing")]
mod fuzz;
mod journal;
mod mend;
mod notes;
mod objects;
mod packs;
mod recent;
mod replay;
mod repository;
mod tree;

use std::cell::RefCell;
use std::fs::File;
use std::path::PathBuf;

use counterfoil_local::home::TipRecord;
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Home, RepoPaths, disk, outside};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, Event};
use counterfoil_model::id::Id;
use counterfoil_model::item::Item;
use counterfoil_model::rules::Changes;
use gix::objs::Kind;

pub(crate) use self::ahead::Ahead;
pub use self::ahead::Standing;
use self::commit::Commit;
pub use self::commit::address;
#[cfg(feature = "fuzzing")]
pub use self::fuzz::fuzz_objects;
use self::journal::Journal;
pub use self::mend::LONG_TIMEOUT;
pub use self::objects::is_loss;
use self::objects::{Batch, Objects};
pub use self::repository::Repository;
use crate::index::{Head, Index};
use crate::keys::Signer;

/// Events between two packings. Until then each takes about 24 KiB of disk.
const PACK_EVERY: i64 = 1000;
/// After more events than this, the mirror is rebuilt and not brought along.
const FEW: usize = 1000;
/// A long replay is saved after each stretch of this many events, so that the next command can carry
/// on where one was cut short.
const STRETCH: usize = if cfg!(test) { 100 } else { 16 << 10 };

pub struct Store {
    pub repository: Repository,
    pub index: Index,
    objects: Objects,
    journal: Journal,
    memory: TipRecord,
    lock_file: PathBuf,
    rewind: RefCell<Option<Rewind>>,
    replayed: RefCell<Option<Replayed>>,
}

/// Events came in by replay, so the mirror may lack them.
pub enum Replayed {
    /// Each item that they changed, as it was before.
    Few(Vec<(Id, Option<Item>)>),
    Many,
}

/// The ref no longer leads to the last tip that was verified here.
#[derive(Debug, Clone)]
pub struct Rewind {
    pub remembered: String,
    pub found: Option<String>,
    /// The remembered history is still in the store, and answers come from it.
    pub recoverable: bool,
    /// Why the ref's own history cannot be followed, if that is all that is known of it.
    pub obstacle: Option<String>,
}

/// The right to append. It ends when dropped.
pub struct Lock {
    _file: File,
}

impl Store {
    pub fn open(paths: &RepoPaths, home: &Home) -> Result<Self> {
        let repository = Repository { dir: paths.ledger() };
        let objects = Objects::open(&repository.dir, repository.hash()?)?;
        let lock_file = paths.store().join("lock");
        Ok(Self {
            index: Index::open(&paths.store().join("index.sqlite"), &lock_file)?,
            journal: Journal::of(&repository),
            memory: home.memory(&repository.dir),
            repository,
            objects,
            lock_file,
            rewind: RefCell::new(None),
            replayed: RefCell::new(None),
        })
    }

    /// Brings the index level with the ref. It reads no history when nothing has changed.
    pub fn refresh(&self) -> Result<()> {
        if !self.journal.is_owed() && self.is_level()? {
            return Ok(());
        }
        // Where the lock cannot be written, neither can the index: it is then private to this process.
        let lock = disk::lock(&self.lock_file).ok();
        self.level_up(lock.is_some())
    }

    pub fn lock(&self) -> Result<Lock> {
        let lock = Lock { _file: disk::lock(&self.lock_file).at("lock", &self.lock_file)? };
        self.level_up(true).map(|()| lock)
    }

    fn level_up(&self, holds_lock: bool) -> Result<()> {
        if holds_lock && self.journal.is_owed() {
            self.journal.recover(&self.objects, &self.repository)?;
        }
        self.index.mend(holds_lock)?;
        if self.is_level()? { Ok(()) } else { self.index.even_if_unwritable(|| self.catch_up()) }
    }

    fn is_level(&self) -> Result<bool> {
        if !self.index.is_intact() {
            return Ok(false);
        }
        let (remembered, tip, head) = (self.memory.recall(), self.repository.tip(), self.index.head()?);
        let is_level = tip.is_some() && tip == head.tip && remembered == head.valid_tip;
        if is_level {
            self.rewind.replace(None);
        }
        Ok(is_level)
    }

    fn catch_up(&self) -> Result<()> {
        let (remembered, found) = (self.memory.recall(), self.repository.tip());
        let was_served = remembered.is_some() && remembered == self.index.head()?.valid_tip;
        let unseen = found.as_deref().map(|tip| self.unseen(tip)).transpose();
        // Only damage to the history can be a rewind.
        if let Some(error) = unseen.as_ref().err().filter(|error| error.code != ErrorCode::LedgerDamaged) {
            return Err(error.clone());
        }
        let leads_there = |remembered: &String| match &unseen {
            Ok(Some((commits, continues))) => Ok::<_, Error>(
                self.objects.id(remembered).is_ok_and(|id| commits.contains(&id))
                    || (*continues && (was_served || self.index.has_commit(remembered)?)),
            ),
            _ => Ok(false),
        };
        let rewind = match remembered {
            Some(remembered) if !leads_there(&remembered)? => {
                let present = self.objects.id(&remembered).and_then(|id| Commit::read(&self.objects, id));
                let history = present.and_then(|_| self.unseen(&remembered));
                let recoverable = history.is_ok();
                let obstacle = unseen.as_ref().err().map(|error| error.message.clone());
                if let Some(history) = history.ok().or(unseen.ok().flatten()) {
                    self.take_in(history)?;
                }
                Some(Rewind { remembered, found, recoverable, obstacle })
            }
            _ => {
                unseen?.map_or(Ok(()), |history| self.take_in(history))?;
                // Whoever moved the ref may have died before syncing it. A power cut would then look like a rewind.
                let _ = self.repository.sync_tip();
                self.index.head()?.valid_tip.inspect(|tip| self.memory.remember(tip));
                None
            }
        };
        self.rewind.replace(rewind);
        Ok(())
    }

    fn unseen(&self, tip: &str) -> Result<(Vec<gix::ObjectId>, bool)> {
        let known = self.index.head()?.tip.and_then(|known| self.objects.id(&known).ok());
        replay::unseen(&self.objects, self.objects.id(tip)?, known)
    }

    fn take_in(&self, (commits, continues): (Vec<gix::ObjectId>, bool)) -> Result<()> {
        if commits.is_empty() {
            return Ok(());
        }
        let mut touched = match self.replayed.replace(Some(Replayed::Many)) {
            _ if !continues || commits.len() > FEW => None,
            Some(Replayed::Many) => None,
            Some(Replayed::Few(earlier)) => Some(earlier),
            None => Some(Vec::new()),
        };
        let mut note = |changes: &Changes| {
            let Some(touched) = &mut touched else { return Ok(()) };
            let before = |item: &Item| Ok((item.id().clone(), self.index.item(item.id())?));
            changes.items.iter().try_for_each(|item| before(item).map(|before| touched.push(before)))
        };
        let mut enter = |commits| replay::replay(&self.objects, &self.index, commits, &mut note, &|_| ());
        if continues {
            commits.chunks(STRETCH).try_for_each(|commits| self.index.change_at_once(|| enter(commits)))?;
        } else {
            // In one step, so that no reader finds a part of the history where all of it was.
            self.index.change(|| self.index.clear().and_then(|()| enter(&commits)))?;
        }
        self.replayed.replace(Some(touched.map_or(Replayed::Many, Replayed::Few)));
        Ok(())
    }

    pub fn rewind(&self) -> Option<Rewind> {
        self.rewind.borrow().clone()
    }

    pub fn check_not_rewound(&self) -> Result<()> {
        self.rewind().map_or(Ok(()), |_| {
            Err(damaged("the ledger has been rewound, so nothing can be recorded")
                .hint("the operator restores it with: foil repair"))
        })
    }

    /// An event whose objects cannot be read has no effect here, and has one wherever they can be. So
    /// whatever was built on this view would be invalid there, and here too once they are back.
    pub fn check_nothing_lost(&self) -> Result<()> {
        let lost =
            self.index.faults()?.into_iter().filter_map(|entry| entry.fault).find(|cause| is_loss(cause));
        lost.map_or(Ok(()), |cause| {
            Err(damaged(format!("{cause}, so nothing can be recorded")).hint(
                "put it back from a backup: foil restore FOLDER; on a shared ledger, foil repair fetches it",
            ))
        })
    }

    pub(crate) fn take_replayed(&self) -> Option<Replayed> {
        self.replayed.take()
    }

    /// Ends a rewind: puts the ref back on the history that answers come from.
    pub fn restore(&self, _: &Lock) -> Result<()> {
        let Some(rewind) = self.rewind.take() else { return Ok(()) };
        let tip = self.index.head()?.tip.ok_or_else(|| damaged("no history is left to restore"))?;
        self.repository.move_tip(rewind.found.as_deref(), &tip)?;
        self.journal.settle(&self.objects, &self.repository)?;
        self.index.head()?.valid_tip.inspect(|tip| self.memory.remember(tip));
        Ok(())
    }

    /// Decides, signs, writes and syncs one event. `contents` are those of `event.files`.
    pub fn append(
        &self,
        _: &Lock,
        event: &Event,
        contents: Vec<Vec<u8>>,
        signer: &Signer,
    ) -> Result<Appended> {
        self.check_not_rewound()?;
        let mut head = self.index.head()?;
        let changes = self.index.decide(&head, event)??;
        let before = changes.items.iter().filter_map(|item| self.index.item(item.id()).transpose());
        let before = before.collect::<Result<_>>()?;
        let Staged { batch, tree, commit } = self.stage(&head, &changes, (event, contents), signer)?;
        let (parent, tip) = (head.tip.as_deref(), commit.to_string());
        self.journal.record(parent, &batch, || {
            self.objects.write(&batch)?;
            self.repository.move_journalled_tip(parent, &tip)
        })?;
        outside::step("remember the tip");
        self.memory.remember(&tip);
        outside::step("enter an event in the index");
        // The event is durable. If the index cannot take it, the next command replays it.
        let entered = self.index.change(|| {
            self.index.enter(&mut head, commit, tree, event, &changes)?;
            self.index.set_head(&head)
        });
        entered.or_else(|_| self.index.stand_aside().and_then(|()| self.catch_up())).map_err(unindexed)?;
        if self.journal.is_full() {
            let _ = self.journal.settle(&self.objects, &self.repository);
        }
        if head.position % PACK_EVERY == 0 {
            self.repository.pack();
        }
        Ok(Appended { before, changes })
    }

    /// Signs an event as the commit after `head`. Nothing is written yet.
    fn stage(
        &self,
        head: &Head,
        changes: &Changes,
        (event, contents): (&Event, Vec<Vec<u8>>),
        signer: &Signer,
    ) -> Result<Staged> {
        if !matches!(event.action, Action::Repair { .. }) {
            self.check_nothing_lost()?;
        }
        let team = if head.position == 0 { changes.team.as_ref() } else { Some(&head.team) };
        if team.and_then(|team| team.member(&event.actor)).is_none_or(|member| member.key != signer.public) {
            let message = format!("the key of {} was replaced just now", event.actor);
            return Err(Error::new(ErrorCode::KeyReplaced, message).hint("run the command again"));
        }
        let mut batch = Batch::default();
        let mut json = serde_json::to_vec_pretty(event)?;
        json.push(b'\n');
        let mut files = vec![(tree::EVENT_FILE, self.objects.stage(&mut batch, Kind::Blob, json)?)];
        for (file, content) in event.files.iter().zip(contents) {
            files.push((&file.path, self.objects.stage(&mut batch, Kind::Blob, content)?));
        }
        let id = |hex: &Option<String>| hex.as_deref().map(|hex| self.objects.id(hex)).transpose();
        let tree = tree::with_files(&self.objects, &mut batch, id(&head.tree)?, &files)?;
        let commit = self.objects.stage(
            &mut batch,
            Kind::Commit,
            commit::encode(event, tree, id(&head.tip)?, signer)?,
        )?;
        Ok(Staged { batch, tree, commit })
    }

    /// Replays the whole history that answers come from into a fresh index.
    pub fn replay_afresh(&self, head: &Head, progress: &dyn Fn(usize, usize)) -> Result<Index> {
        let tip = self.objects.id(head.tip.as_deref().unwrap_or_default())?;
        let (commits, _) = replay::unseen(&self.objects, tip, None)?;
        let fresh = Index::temporary()?;
        fresh.change(|| {
            replay::replay(&self.objects, &fresh, &commits, &mut |_| Ok(()), &|done| {
                progress(done, commits.len())
            })
        })?;
        Ok(fresh)
    }

    /// Throws the index's content away, and replays everything.
    pub fn rebuild_index(&self, _: &Lock) -> Result<()> {
        let Some(tip) = self.index.head()?.tip else { return self.catch_up() };
        let (commits, _) = replay::unseen(&self.objects, self.objects.id(&tip)?, None)?;
        self.take_in((commits, false))
    }

    /// A file of the ledger. Files never change, so the latest tree has them all.
    pub fn file(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let tree = self.objects.id(self.index.head()?.tree.as_deref().unwrap_or_default())?;
        self.file_in(tree, path)
    }

    /// Visits several files, reading each folder once. The paths come sorted.
    pub(crate) fn each_file(
        &self,
        paths: &[&str],
        visit: &mut dyn FnMut(&str, Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let folder_of = |path: &str| path.rfind('/').map_or(0, |slash| slash + 1);
        for run in paths.chunk_by(|a, b| a[..folder_of(a)] == b[..folder_of(b)]) {
            let root = self.objects.id(self.index.head()?.tree.as_deref().unwrap_or_default())?;
            let split = folder_of(run[0]);
            let entries = tree::entries(&self.objects, tree::find(&self.objects, root, &run[0][..split])?)?;
            for (path, blob) in run.iter().filter_map(|path| Some((path, entries.get(&path[split..])?))) {
                visit(path, self.objects.read(*blob, Kind::Blob)?)?;
            }
        }
        Ok(())
    }

    fn file_in(&self, tree: gix::ObjectId, path: &str) -> Result<Option<Vec<u8>>> {
        tree::find(&self.objects, tree, path)?.map(|blob| self.objects.read(blob, Kind::Blob)).transpose()
    }

    /// An event read from its commit, past the index, with its signature checked again.
    pub fn signed_event(&self, commit: &str) -> Result<Signed> {
        let commit = Commit::read(&self.objects, self.objects.id(commit)?)?;
        let damaged = |cause: &str| damaged(format!("commit {} cannot be trusted: {cause}", commit.id));
        let key = commit.signing_key().map_err(damaged)?;
        let json = self.file_in(commit.tree, tree::EVENT_FILE)?.unwrap_or_default();
        let event: Event = serde_json::from_slice(&json).map_err(|_| damaged("it holds no event"))?;
        let team = self.index.head()?.team;
        if !team.member(&event.actor).is_some_and(|member| member.keys().any(|known| *known == key)) {
            return Err(damaged("its signer is not its actor"));
        }
        Ok(Signed { event, key, commit: commit.id.to_string() })
    }
}

fn unindexed(error: Error) -> Error {
    let message = format!("the event is recorded, and cannot be read back yet: {error}");
    Error::new(ErrorCode::IndexFailed, message).hint(format!("do not repeat the command; {}", error.hint))
}

struct Staged {
    batch: Batch,
    tree: gix::ObjectId,
    commit: gix::ObjectId,
}

pub struct Appended {
    /// The changed items as they were.
    pub before: Vec<Item>,
    pub changes: Changes,
}

/// An event, the key that signed it, and its commit in the ledger.
#[derive(Debug, Clone)]
pub struct Signed {
    pub event: Event,
    pub key: String,
    pub commit: String,
}

pub fn damaged(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::LedgerDamaged, message)
        .hint("foil verify says what is wrong, and foil repair mends it")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replay_that_is_cut_short_is_carried_on_from_its_last_stretch() {
        let scratch = tempfile::tempdir().unwrap();
        counterfoil_git::Git::at(scratch.path()).run(&["init", "-q"]).unwrap();
        let paths = RepoPaths::find(scratch.path()).unwrap();
        let home = Home { dir: scratch.path().join("home"), cache: scratch.path().join("cache") };
        let repository = Repository { dir: paths.ledger() };
        repository.create(gix::hash::Kind::Sha1).unwrap();
        // Invalid commits are the quickest to make, and are entered like any other.
        let filler = "commit refs/heads/ledger\ncommitter a <a@example.com> 0 +0000\ndata 0\n";
        counterfoil_git::Git::at(&repository.dir)
            .run_with_input(&["fast-import", "--quiet"], filler.repeat(2 * STRETCH + 9).as_bytes())
            .unwrap();
        let open = || Store::open(&paths, &home).unwrap();

        let (mut commits, continues) = open().unseen(&repository.tip().unwrap()).unwrap();
        commits.push(gix::hash::Kind::Sha1.null());
        assert!(open().take_in((commits, continues)).is_err());
        let next = open();
        assert_eq!(next.index.head().unwrap().position as usize, 2 * STRETCH);
        next.refresh().unwrap();
        let head = next.index.head().unwrap();
        assert_eq!(head.position as usize, 2 * STRETCH + 9);
        let afresh = next.replay_afresh(&head, &|_, _| ()).unwrap();
        assert_eq!(next.index.digest().unwrap(), afresh.digest().unwrap());
    }
}
