//! A team's ledger, opened for reading. Nothing here appends an event or knows who is calling.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use counterfoil_local::live::LocalState;
use counterfoil_local::{Home, RepoPaths, disk};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::item::Item;
use counterfoil_model::order::Order;
use counterfoil_model::team::{Member, MemberName, Team};

use crate::index::{Index, LogEntry, Page};
use crate::keys::Keys;
use crate::mirror::Mirror;
use crate::remote::Remote;
use crate::store;
use crate::store::{Signed, Store};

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

    /// Opens the ledger, and brings its index up to date.
    pub fn open_at(paths: RepoPaths, home: Home) -> Result<Self> {
        if paths.joining_mark().exists() {
            return Err(Error::new(ErrorCode::Joining, "foil join has not finished here")
                .hint("wait for it, or run it again if it was cut short"));
        }
        if !paths.ledger().join("HEAD").exists() {
            return Err(match home.memory(&paths.ledger()).recall() {
                Some(_) => {
                    store::damaged(format!("the ledger that was at {} is gone", paths.ledger().display()))
                        .hint("put it back from a backup: foil restore FOLDER; foil repair fetches a shared one, and foil init starts anew")
                }
                None => Error::new(ErrorCode::NoLedger, "this repository has no Counterfoil ledger")
                    .hint("foil init starts one, and foil join REMOTE --name NAME takes the team's"),
            });
        }
        Remote::put_back(&paths, &home)?;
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
                .hint("put it back from a backup, or start a new one: foil uninstall, then foil init"));
        }
        Ok(ledger)
    }

    /// For a ledger that may be empty, or whose index need not be current.
    pub fn open_unchecked(paths: RepoPaths, home: Home) -> Result<Self> {
        Ok(Self { store: Store::open(&paths, &home)?, local: LocalState::of(&paths), paths, home })
    }

    /// Deletes the index, which the next command rebuilds.
    pub fn discard_index(dir: &Path) -> Result<()> {
        let store = RepoPaths::find(dir)?.store();
        let _lock = disk::lock(&store.join("lock"));
        Index::remove(&store.join("index.sqlite"));
        Ok(())
    }
}

impl Ledger {
    /// Takes in what others have written.
    pub fn refresh(&self) -> Result<()> {
        self.store.refresh()?;
        let replayed = self.store.take_replayed();
        if replayed.is_some() || !self.mirror().is_laid_out() {
            // The mirror is a convenience: a caller that cannot write it still gets answers.
            let _ = self.store.lock().and_then(|_lock| self.mirror().catch_up(replayed));
        }
        Ok(())
    }
}

impl Ledger {
    /// Whether a query has come upon damage, which its caller may have taken for an empty answer.
    pub fn has_met_index_damage(&self) -> bool {
        self.index().is_damaged()
    }
}

impl Ledger {
    pub fn index(&self) -> &Index {
        &self.store.index
    }
}

impl Ledger {
    pub fn mirror(&self) -> Mirror<'_> {
        Mirror { paths: &self.paths, store: &self.store }
    }
}

impl Ledger {
    pub fn keys(&self, team: &Team) -> Keys {
        Keys::of(&self.home, &team.ledger)
    }
}

impl Ledger {
    /// The folder that holds this machine's keys.
    pub fn home(&self) -> &Path {
        &self.home.dir
    }
}

impl Ledger {
    pub fn team(&self) -> Result<Team> {
        self.index().team()
    }
}

impl Ledger {
    pub fn item(&self, id: &Id) -> Result<Item> {
        self.index().item(id)?.ok_or_else(|| Error::new(ErrorCode::UnknownId, format!("there is no {id}")))
    }
}

impl Ledger {
    pub fn order(&self, id: &Id) -> Result<Order> {
        self.item(id)?.into_order().ok_or_else(|| wrong_kind(id, IdKind::Order))
    }
}

impl Ledger {
    /// The latest events, or those about one item.
    pub fn log(&self, about: Option<&Id>, limit: usize) -> Result<Page<LogEntry>> {
        self.index().log(about, limit)
    }
}

impl Ledger {
    /// How many items of a kind are in each state.
    pub fn counts(&self, kind: IdKind) -> Result<BTreeMap<String, usize>> {
        self.index().tallies(&kind.to_string())
    }
}

impl Ledger {
    /// The replies and waiting requests that hang on an item, oldest first.
    pub fn thread(&self, id: &Id) -> Result<Vec<Item>> {
        let linked = self.index().linked_to(id)?;
        linked.iter().filter(|id| id.kind() != IdKind::Order).map(|id| self.item(id)).collect()
    }
}

impl Ledger {
    /// A file of the ledger, never of the mirror.
    pub fn file(&self, path: &str) -> Result<Vec<u8>> {
        self.store.file(path)?.ok_or_else(|| store::damaged(format!("the ledger lacks {path}")))
    }
}

pub fn wrong_kind(id: &Id, wanted: IdKind) -> Error {
    let article = |kind| if kind == IdKind::Order { "an" } else { "a" };
    let found = id.kind();
    Error::new(
        ErrorCode::WrongKind,
        format!("{id} is {} {found}, not {} {wanted}", article(found), article(wanted)),
    )
    .hint(format!("foil show {id}"))
}

impl Ledger {
    pub fn is_shared(&self) -> bool {
        Remote::files(&self.paths).iter().any(|path| path.exists())
    }
}

impl Ledger {
    pub fn remote(&self) -> Result<Remote> {
        Remote::of(&self.paths)?.ok_or_else(|| {
            Error::new(ErrorCode::NoRemote, "this ledger is on one machine only")
                .hint("foil remote add REMOTE")
        })
    }
}

impl Ledger {
    pub fn holds_key(&self, member: &Member) -> bool {
        self.team().is_ok_and(|team| self.keys(&team).holds(member))
    }
}

impl Ledger {
    /// The event behind a mark, read from its commit with its signature checked again.
    pub fn signed_event(&self, event: &Id) -> Result<Signed> {
        let commit = self.index().commit_of(event)?;
        let signed = commit.map(|commit| self.store.signed_event(&commit)).transpose()?;
        signed.filter(|signed| signed.event.id == *event).ok_or_else(index_mismatch)
    }
}

/// The index says something that the signed event does not.
pub fn index_mismatch() -> Error {
    Error::new(ErrorCode::IndexCorrupt, "the index disagrees with the ledger").hint("foil verify rebuilds it")
}

impl Ledger {
    /// The orders that a member has claimed, and whose next move is theirs.
    pub fn orders_with_worker(&self, agent: &MemberName) -> Result<Vec<Order>> {
        let held = self.index().held(agent)?.into_iter().filter_map(Item::into_order);
        Ok(held.filter(|order| order.state.is_with_worker()).collect())
    }
}

impl Ledger {
    /// What lies outside the key folder, and is as secret: members' own keys, and authors' sealed tests.
    pub fn secret_paths(&self) -> Result<Vec<PathBuf>> {
        let team = self.team()?;
        let keys = team.members.iter().filter_map(|member| self.keys(&team).own_file(member));
        Ok(keys.chain(self.home.sealed_sources()).collect())
    }
}
