//! A team's ledger, opened for reading. Nothing here appends an event or knows who is calling.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use counterfoil_local::live::LocalState;
use counterfoil_local::{Home, RepoPaths};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::Action;
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::item::Item;
use counterfoil_model::log::OrLog;
use counterfoil_model::order::Order;
use counterfoil_model::team::{Member, MemberName, Team};

use crate::index::{Index, LogEntry, Page};
use crate::keys::Keys;
use crate::mirror::Mirror;
use crate::remote::Remote;
use crate::store::{self, Signed, Store};

pub struct Ledger {
    pub paths: RepoPaths,
    pub home: Home,
    pub store: Store,
    pub local: LocalState,
}

impl Ledger {
    /// The ledger of the repository that holds `dir`.
    pub fn discover(dir: &Path) -> Result<Self> {
        Self::open_at(RepoPaths::find(dir)?, Home::from_environment()?)
    }

    /// Opens the ledger, and brings its index and mirror up to date. No event is recorded.
    pub fn open_at(paths: RepoPaths, home: Home) -> Result<Self> {
        if paths.joining_mark().exists() {
            return Err(Error::new(ErrorCode::Joining, "foil join has not finished here")
                .hint("wait for it, or run it again if it was interrupted"));
        }
        if !paths.ledger().join("HEAD").exists() {
            return Err(no_ledger(&paths, &home));
        }
        Remote::restore(&paths, &home)?;
        let open = || {
            let ledger = Self::open_unchecked(paths.clone(), home.clone())?;
            ledger.refresh().map(|()| ledger)
        };
        let ledger = open().or_else(|error| match error.code {
            ErrorCode::IndexCorrupt => Self::discard_index(&paths.dir).and_then(|()| open()),
            _ => Err(error),
        })?;
        if ledger.team()?.members.is_empty() {
            return Err(store::damaged("the ledger has no valid first event")
                .hint("restore it from a backup, or start a new one: foil uninstall, then foil init"));
        }
        Ok(ledger)
    }

    /// For a ledger that may be empty, or whose index need not be current.
    pub fn open_unchecked(paths: RepoPaths, home: Home) -> Result<Self> {
        Ok(Self { store: Store::open(&paths, &home)?, local: LocalState::of(&paths), paths, home })
    }

    /// Deletes the index, which the next command rebuilds.
    pub fn discard_index(dir: &Path) -> Result<()> {
        let paths = RepoPaths::find(dir)?;
        let _lock = paths.lock_ledger();
        Index::remove(&paths.index_file());
        Ok(())
    }

    /// Reads the events that other processes have written.
    pub fn refresh(&self) -> Result<()> {
        self.store.refresh()?;
        let replayed = self.store.take_replayed();
        if replayed.is_some() || !self.mirror().exists() {
            // The mirror is optional: a caller that cannot write it still gets answers.
            self.store.lock().and_then(|_lock| self.mirror().catch_up(replayed)).or_log("update the mirror");
        }
        Ok(())
    }

    /// Whether a query found damage, which its caller may have mistaken for an empty result.
    pub fn found_index_damage(&self) -> bool {
        self.index().is_damaged()
    }

    pub fn index(&self) -> &Index {
        &self.store.index
    }

    pub fn mirror(&self) -> Mirror<'_> {
        Mirror { paths: &self.paths, store: &self.store }
    }

    pub fn keys(&self, team: &Team) -> Keys {
        Keys::of(&self.home, &team.ledger)
    }

    pub fn team(&self) -> Result<Team> {
        self.index().team()
    }

    pub fn item(&self, id: &Id) -> Result<Item> {
        self.index().item(id)?.ok_or_else(|| Error::new(ErrorCode::UnknownId, format!("there is no {id}")))
    }

    pub fn order(&self, id: &Id) -> Result<Order> {
        self.item(id)?.into_order().ok_or_else(|| wrong_kind(id, IdKind::Order))
    }

    /// The latest events, or those about one item.
    pub fn log(&self, about: Option<&Id>, limit: usize) -> Result<Page<LogEntry>> {
        self.index().log(about, limit)
    }

    /// How many items of a kind are in each state.
    pub fn counts(&self, kind: IdKind) -> Result<BTreeMap<String, usize>> {
        self.index().tallies(&kind.to_string())
    }

    /// The replies and open requests that are linked to an item, oldest first.
    pub fn thread(&self, id: &Id) -> Result<Vec<Item>> {
        let linked = self.index().linked_to(id)?;
        linked.iter().filter(|id| id.kind() != IdKind::Order).map(|id| self.item(id)).collect()
    }

    /// A file of the ledger, never of the mirror.
    pub fn file(&self, path: &str) -> Result<Vec<u8>> {
        self.store.file(path)?.ok_or_else(|| store::damaged(format!("the ledger lacks {path}")))
    }

    pub fn is_shared(&self) -> bool {
        Remote::files(&self.paths).iter().any(|path| path.exists())
    }

    pub fn remote(&self) -> Result<Remote> {
        Remote::of(&self.paths)?.ok_or_else(|| {
            Error::new(ErrorCode::NoRemote, "this ledger is on one machine only")
                .hint("foil remote add REMOTE")
        })
    }

    pub fn holds_key(&self, member: &Member) -> bool {
        self.team().is_ok_and(|team| self.keys(&team).contains(member))
    }

    /// Reads an event from its commit, and verifies its signature again.
    pub fn signed_event(&self, event: &Id) -> Result<Signed> {
        let commit = self.index().commit_of(event)?;
        let signed = commit.map(|commit| self.store.signed_event(&commit)).transpose()?;
        signed.filter(|signed| signed.event.id == *event).ok_or_else(index_mismatch)
    }

    /// What a valid commit of the log did.
    pub fn action_of(&self, entry: &LogEntry) -> Result<Action> {
        Ok(self.store.signed_event(&entry.commit)?.event.action)
    }

    /// The orders that a member has claimed, and whose next move is theirs.
    pub fn orders_with_worker(&self, agent: &MemberName) -> Result<Vec<Order>> {
        let held = self.index().claimed(agent)?.into_iter().filter_map(Item::into_order);
        Ok(held.filter(|order| order.state.is_with_worker()).collect())
    }

    /// Secrets outside the key folder: members' own keys, and the sources of sealed tests.
    pub fn secret_paths(&self) -> Result<Vec<PathBuf>> {
        let team = self.team()?;
        let keys = team.members.iter().filter_map(|member| self.keys(&team).own_file(member));
        Ok(keys.chain(self.home.sealed_sources()).collect())
    }
}

pub fn wrong_kind(id: &Id, wanted: IdKind) -> Error {
    let article = |kind| if kind == IdKind::Order { "an" } else { "a" };
    let found = id.kind();
    let message = format!("{id} is {} {found}, not {} {wanted}", article(found), article(wanted));
    Error::new(ErrorCode::WrongKind, message).hint(format!("foil show {id}"))
}

/// The index contradicts the signed event.
pub fn index_mismatch() -> Error {
    Error::new(ErrorCode::IndexCorrupt, "the index disagrees with the ledger").hint("foil verify rebuilds it")
}

fn no_ledger(paths: &RepoPaths, home: &Home) -> Error {
    if home.tip_record(&paths.ledger()).load().is_none() {
        return Error::new(ErrorCode::NoLedger, "this repository has no Counterfoil ledger")
            .hint("foil init starts one, and foil join REMOTE --name NAME joins the team's");
    }
    store::damaged(format!("the ledger that was at {} is gone", paths.ledger().display())).hint(
        "restore it from a backup: foil restore FOLDER; foil repair fetches a shared one, and foil init \
         starts a new one",
    )
}
