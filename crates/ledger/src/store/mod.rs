//! The ledger's storage: a linear, signed git history, and the index that is kept up to date with it.
//!
//! A local ledger grows only by `Store::append`, and a shared one only by [`Store::adopt`].

#[cfg(feature = "synthetic")]
mod bulk;
mod cache;
mod commit;
mod error;
#[cfg(feature = "fuzzing")]
mod fuzz;
mod journal;
mod notes;
mod objects;
mod packs;
mod refresh;
mod replay;
mod repository;
mod speculation;
mod tree;

use std::cell::RefCell;
use std::fs::File;
use std::path::PathBuf;

use counterfoil_local::home::TipRecord;
use counterfoil_local::{Home, RepoPaths, outside};
use counterfoil_model::describe;
use counterfoil_model::error::Result;
use counterfoil_model::event::{Action, Event};
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::item::Item;
use counterfoil_model::log::OrLog;
use counterfoil_model::rules::Changes;
use gix::ObjectId;
use gix::objs::Kind;

use self::commit::Commit;
pub use self::commit::address;
pub(crate) use self::error::StoreError;
pub use self::error::damaged;
#[cfg(feature = "fuzzing")]
pub use self::fuzz::fuzz_objects;
use self::journal::Journal;
use self::objects::{Batch, Objects};
pub use self::repository::{LONG_TIMEOUT, Repository};
pub(crate) use self::speculation::Speculation;
pub use self::speculation::TipRelation;
use crate::index::{Head, Index};
use crate::keys::Signer;

/// Events between two packings. Until then each takes about 24 KiB of disk.
const PACK_EVERY: i64 = 1000;

pub struct Store {
    pub repository: Repository,
    pub index: Index,
    objects: Objects,
    journal: Journal,
    tip_record: TipRecord,
    lock_file: PathBuf,
    rewind: RefCell<Option<Rewind>>,
    replayed: RefCell<Option<Replayed>>,
}

/// Events were added by replay, so the mirror may lack them.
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
    /// The verified history is still in the store, and queries are answered from it.
    pub recoverable: bool,
    /// Why the ref's own history cannot be followed, if that is all that is known of it.
    pub obstacle: Option<String>,
    /// The obstacle is a missing or corrupt object.
    pub is_loss: bool,
}

/// The ledger's write lock, released on drop.
pub struct Lock {
    _file: File,
}

impl Store {
    pub fn open(paths: &RepoPaths, home: &Home) -> Result<Self> {
        let repository = Repository { dir: paths.ledger() };
        let objects = Objects::open(&repository.dir, repository.hash()?)?;
        let lock_file = paths.lock_file();
        Ok(Self {
            index: Index::open(&paths.index_file(), &lock_file)?,
            journal: Journal::of(&repository),
            tip_record: home.tip_record(&repository.dir),
            repository,
            objects,
            lock_file,
            rewind: RefCell::new(None),
            replayed: RefCell::new(None),
        })
    }

    /// An event whose objects are unreadable has no effect here, but does on machines that can read them. An
    /// event built on this state would be invalid there, and here too once the objects are restored.
    pub fn check_nothing_lost(&self) -> Result<()> {
        let lost = self.index.faults()?.into_iter().find_map(|entry| entry.fault.filter(|_| entry.is_loss));
        lost.map_or(Ok(()), |cause| Err(StoreError::Incomplete { cause }.into()))
    }

    /// Writes the `Init` event of a new ledger. Every later one goes through [`crate::append::append`].
    pub fn initialize(&self, event: &Event, signer: &Signer) -> Result<()> {
        debug_assert!(matches!(event.action, Action::Init { .. }));
        self.append(&self.lock()?, event, Vec::new(), signer).map(drop)
    }

    /// Decides, signs, writes and syncs one event. `contents` are those of `event.files`. Returns the changed
    /// items as they were before, and the changes.
    pub(crate) fn append(
        &self,
        _: &Lock,
        event: &Event,
        contents: Vec<Vec<u8>>,
        signer: &Signer,
    ) -> Result<(Vec<Item>, Changes)> {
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
        outside::crash_point("remember the tip");
        self.tip_record.save(&tip);
        outside::crash_point("enter an event in the index");
        // The event is durable. If the index cannot take it, the next command replays it.
        let entered = self.index.write(|| {
            self.index.insert_event(&mut head, commit, tree, event, &changes)?;
            self.index.set_head(&head)
        });
        if entered.or_log("index an event").is_none() {
            self.index.use_private().and_then(|()| self.catch_up()).map_err(StoreError::Unindexed)?;
        }
        if self.journal.is_full() {
            self.journal.checkpoint(&self.objects, &self.repository).or_log("checkpoint the journal");
        }
        if head.position % PACK_EVERY == 0 {
            self.repository.pack();
        }
        Ok((before, changes))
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
            return Err(StoreError::KeyReplaced(event.actor.clone()).into());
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
        let subject = describe::action(&event.action);
        let signed = commit::sign((&event.actor, event.time), &subject, tree, id(&head.tip)?, signer)?;
        let commit = self.objects.stage(&mut batch, Kind::Commit, signed)?;
        Ok(Staged { batch, tree, commit })
    }

    /// A file of the ledger. Files never change, so the latest tree has them all.
    pub fn file(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.file_in(self.root_tree()?, path)
    }

    fn root_tree(&self) -> Result<ObjectId> {
        self.objects.id(self.index.head()?.tree.as_deref().unwrap_or_default())
    }

    /// Visits several files, reading each folder once. The paths come sorted.
    pub(crate) fn each_file(
        &self,
        paths: &[&str],
        visit: &mut dyn FnMut(&str, Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let folder_of = |path: &str| path.rfind('/').map_or(0, |slash| slash + 1);
        for run in paths.chunk_by(|a, b| a[..folder_of(a)] == b[..folder_of(b)]) {
            let (root, split) = (self.root_tree()?, folder_of(run[0]));
            let entries = tree::entries(&self.objects, tree::find(&self.objects, root, &run[0][..split])?)?;
            for (path, blob) in run.iter().filter_map(|path| Some((path, entries.get(&path[split..])?))) {
                visit(path, self.objects.read(*blob, Kind::Blob)?)?;
            }
        }
        Ok(())
    }

    fn file_in(&self, tree: ObjectId, path: &str) -> Result<Option<Vec<u8>>> {
        tree::find(&self.objects, tree, path)?.map(|blob| self.objects.read(blob, Kind::Blob)).transpose()
    }

    /// Reads an event from its commit, bypassing the index, and verifies its signature again.
    pub fn signed_event(&self, commit: &str) -> Result<Signed> {
        let commit = Commit::read(&self.objects, self.objects.id(commit)?)?;
        let damaged = |cause: &str| damaged(format!("commit {} cannot be trusted: {cause}", commit.id));
        let key = commit.signing_key().map_err(damaged)?;
        let json = self.file_in(commit.tree, tree::EVENT_FILE)?.unwrap_or_default();
        let event: Event = serde_json::from_slice(&json).map_err(|_| damaged("it contains no event"))?;
        let team = self.index.head()?.team;
        if !team.member(&event.actor).is_some_and(|member| member.keys().any(|known| *known == key)) {
            return Err(damaged("its signer is not its actor"));
        }
        Ok(Signed { event, key, commit: commit.id.to_string().into() })
    }
}

struct Staged {
    batch: Batch,
    tree: ObjectId,
    commit: ObjectId,
}

/// An event, the key that signed it, and its commit in the ledger.
#[derive(Debug, Clone)]
pub struct Signed {
    pub event: Event,
    pub key: String,
    pub commit: CommitId,
}
