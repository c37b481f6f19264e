//! One command's hold on a team's ledger, and looking things up in it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use counterfoil_model::error::ErrorCode;
use counterfoil_model::id::{self, Id, Kind};
use counterfoil_model::item::Item;
use counterfoil_model::order::Order;
use counterfoil_model::team::Team;
use counterfoil_model::text::one_line;

use crate::console::Console;
use crate::error::{Error, Result};
use crate::home::Home;
use crate::identity::Caller;
use crate::index::{Entry, Index, Page};
use crate::keys::Keys;
use crate::ledger::Ledger;
use crate::live::Live;
use crate::mail::Receipts;
use crate::mirror::Mirror;
use crate::remote::Remote;
use crate::site::Site;

/// A team's ledger, as one caller sees it.
pub struct Foil {
    pub site: Site,
    pub(crate) home: Home,
    pub(crate) ledger: Ledger,
    pub(crate) live: Live,
    pub(crate) caller: Caller,
    pub(crate) console: Rc<dyn Console>,
    pub(crate) has_written: Cell<bool>,
    /// None unless the front end holds them back.
    pub(crate) receipts: RefCell<Option<Receipts>>,
}

impl Foil {
    pub fn open(dir: &Path, caller: Caller, console: Rc<dyn Console>) -> Result<Self> {
        Self::open_with(Site::find(dir)?, Home::from_environment()?, caller, console)
    }

    pub(crate) fn open_with(
        site: Site,
        home: Home,
        caller: Caller,
        console: Rc<dyn Console>,
    ) -> Result<Self> {
        if site.joining_mark().exists() {
            return Err(Error::new(ErrorCode::Joining, "foil join has not finished here")
                .hint("wait for it, or run it again if it was cut short"));
        }
        if !site.ledger().join("HEAD").exists() {
            return Err(match home.memory(&site.ledger()).recall() {
                Some(_) => {
                    crate::error::damaged(format!("the ledger that was at {} is gone", site.ledger().display()))
                        .hint("put it back from a backup: foil restore FOLDER; foil repair fetches a shared one, and foil init starts anew")
                }
                None => Error::new(ErrorCode::NoLedger, "this repository has no Counterfoil ledger")
                    .hint("foil init starts one, and foil join REMOTE --name NAME takes the team's"),
            });
        }
        Remote::put_back(&site, &home)?;
        let attach = || {
            let foil = Self::attach(site.clone(), home.clone(), caller.clone(), console.clone())?;
            foil.refresh().map(|()| foil)
        };
        let foil = attach().or_else(|error| match error.code {
            ErrorCode::IndexCorrupt => Self::discard_index(&site.dir).and_then(|()| attach()),
            _ => Err(error),
        })?;
        if foil.team()?.members.is_empty() {
            return Err(crate::error::damaged("the ledger has no valid first event")
                .hint("put it back from a backup, or start a new one: foil uninstall, then foil init"));
        }
        if let Some(member) = foil.someone() {
            foil.live.beat(&member.name);
        }
        // An outage of git or of the gate's key must not stop the command that was asked for.
        let _ = foil.notice_arrivals();
        Ok(foil)
    }

    pub(crate) fn attach(site: Site, home: Home, caller: Caller, console: Rc<dyn Console>) -> Result<Self> {
        let (ledger, live) = (Ledger::open(&site, &home)?, Live::of(&site));
        Ok(Self {
            site,
            home,
            ledger,
            live,
            caller,
            console,
            has_written: Cell::new(false),
            receipts: RefCell::default(),
        })
    }

    /// Deletes the index, which the next command rebuilds.
    pub fn discard_index(dir: &Path) -> Result<()> {
        let store = Site::find(dir)?.store();
        let _lock = crate::disk::lock(&store.join("lock"));
        Index::remove(&store.join("index.sqlite"));
        Ok(())
    }

    /// Takes in what others have written.
    pub fn refresh(&self) -> Result<()> {
        self.ledger.refresh()?;
        let replayed = self.ledger.take_replayed();
        if replayed.is_some() || !self.mirror().is_laid_out() {
            // The mirror is a convenience: a caller that cannot write it still gets answers.
            let _ = self.ledger.lock().and_then(|_lock| self.mirror().catch_up(replayed));
        }
        Ok(())
    }

    /// Whether a query has come upon damage, which its caller may have taken for an empty answer.
    pub fn has_met_index_damage(&self) -> bool {
        self.index().is_damaged()
    }

    pub fn has_written(&self) -> bool {
        self.has_written.get()
    }

    pub(crate) fn index(&self) -> &Index {
        &self.ledger.index
    }

    pub(crate) fn mirror(&self) -> Mirror<'_> {
        Mirror { site: &self.site, ledger: &self.ledger }
    }

    pub(crate) fn keys(&self, team: &Team) -> Keys {
        Keys::of(&self.home, &team.ledger)
    }

    /// The folder that holds this machine's keys.
    pub fn home(&self) -> &Path {
        &self.home.dir
    }

    pub fn team(&self) -> Result<Team> {
        self.index().team()
    }

    /// Finds an order, message or request by its id, or the start of it.
    pub fn find(&self, typed: &str) -> Result<Item> {
        let prefix = typed_id(typed)?;
        match &self.index().ids_starting(&prefix)?[..] {
            [id] => self.item(id),
            [] => {
                Err(self.still_queued(&prefix).or_else(|| self.not_fetched(&prefix)).unwrap_or_else(|| {
                    Error::new(ErrorCode::UnknownId, format!("nothing in the ledger has the id {prefix}")).hint(
                        "it was never recorded, whatever anyone says; foil inbox and foil log list what was",
                    )
                }))
            }
            _ => Err(Error::new(ErrorCode::AmbiguousId, format!("several ids start with {prefix}"))
                .hint("type more of it")),
        }
    }

    pub fn item(&self, id: &Id) -> Result<Item> {
        self.index().item(id)?.ok_or_else(|| Error::new(ErrorCode::UnknownId, format!("there is no {id}")))
    }

    pub fn order(&self, id: &Id) -> Result<Order> {
        self.item(id)?.into_order().ok_or_else(|| wrong_kind(id, Kind::Order))
    }

    pub fn find_order(&self, typed: &str) -> Result<Order> {
        let item = self.find(typed)?;
        let id = item.id().clone();
        item.into_order().ok_or_else(|| wrong_kind(&id, Kind::Order))
    }

    /// The latest events, or those about one item.
    pub fn log(&self, about: Option<&Id>, limit: usize) -> Result<Page<Entry>> {
        self.index().log(about, limit)
    }

    /// How many items of a kind are in each state.
    pub fn counts(&self, kind: Kind) -> Result<BTreeMap<String, usize>> {
        self.index().tallies(&kind.to_string())
    }

    /// The replies and waiting requests that hang on an item, oldest first.
    pub fn thread(&self, id: &Id) -> Result<Vec<Item>> {
        let linked = self.index().linked_to(id)?;
        linked.iter().filter(|id| id.kind() != Kind::Order).map(|id| self.item(id)).collect()
    }

    /// A file of the ledger, never of the mirror.
    pub fn file(&self, path: &str) -> Result<Vec<u8>> {
        self.ledger.file(path)?.ok_or_else(|| crate::error::damaged(format!("the ledger lacks {path}")))
    }
}

/// An id as people paste it, out of its quotes and in lower case.
pub(crate) fn typed_id(typed: &str) -> Result<String> {
    let prefix = typed.trim_matches(|c: char| !c.is_ascii_alphanumeric()).to_lowercase();
    if Kind::of(&prefix).is_none() {
        return Err(Error::new(ErrorCode::UnknownId, format!("\"{}\" is not an id", one_line(typed, 60)))
            .hint("ids look like o-7f3k2a9x (order), m-… (message), q-… (request) or a-… (alarm)"));
    }
    if prefix.len() < id::MIN_TYPED {
        return Err(Error::new(
            ErrorCode::UnknownId,
            format!("{} is too short for an id", one_line(&prefix, 60)),
        )
        .hint(format!("type at least its first {} characters", id::MIN_TYPED)));
    }
    Ok(one_line(&prefix, 60))
}

pub(crate) fn wrong_kind(id: &Id, wanted: Kind) -> Error {
    let article = |kind| if kind == Kind::Order { "an" } else { "a" };
    let found = id.kind();
    Error::new(
        ErrorCode::WrongKind,
        format!("{id} is {} {found}, not {} {wanted}", article(found), article(wanted)),
    )
    .hint(format!("foil show {id}"))
}
