//! Beginning and ending the sharing of a ledger: on the machine that has it, and on one that has not.

use std::path::Path;
use std::rc::Rc;

use counterfoil_gate::Progress;
use counterfoil_model::id::abbreviate;
use counterfoil_model::team::{self, Member, Role};

use super::contact::Contact;
use super::exchange::Exchange;
use super::follow::View;
use super::outbox::Outbox;
use super::{LEDGER_BRANCH, LEDGER_REF, Remote};
use crate::console::Console;
use crate::error::{Error, Result};
use crate::home::Home;
use crate::identity::Caller;
use crate::ledger::{Repository, Standing};
use crate::session::Foil;
use crate::site::Site;

/// As many as `foil` itself shows of a commit.
const SHORTEST_ROOT: usize = 12;

/// A ledger on a remote, as a person names it.
#[derive(Debug, Default)]
pub struct Joining<'a> {
    pub remote: &'a str,
    pub branch: Option<&'a str>,
    /// The first commit, as the team's operator gave it.
    pub root: Option<&'a str>,
}

#[derive(Debug)]
pub struct Joined {
    pub name: String,
    pub pubkey: String,
    /// The member of that name on the roster, whose key may be another.
    pub member: Option<Member>,
}

impl Joining<'_> {
    fn pin(&self) -> Result<Option<String>> {
        let root = self.root.map(|root| root.trim().to_lowercase());
        if root.as_ref().is_some_and(|root| {
            root.len() < SHORTEST_ROOT || !root.bytes().all(|byte| byte.is_ascii_hexdigit())
        }) {
            let message = format!("a root is a commit's id, or at least its first {SHORTEST_ROOT} digits");
            return Err(Error::bad("bad-root", message)
                .hint("foil remote show prints it, on a machine that has the ledger"));
        }
        Ok(root)
    }
}

impl Foil {
    /// The first commit, from which all trust follows.
    pub fn root(&self) -> Result<String> {
        self.index().first_commit()?.ok_or_else(|| Error::damaged("the ledger has no first event"))
    }

    pub(crate) fn check_root(&self, joining: &Joining) -> Result<()> {
        let root = self.root()?;
        match joining.pin()? {
            Some(pinned) if !root.starts_with(&pinned) => {
                let message = format!(
                    "that ledger begins at {root}, and not at the pinned root {}",
                    abbreviate(&pinned)
                );
                Err(Error::refused("wrong-root", message)
                    .hint("it is another team's, or was replaced: ask the operator"))
            }
            _ => Ok(()),
        }
    }

    /// Sharing publishes the mail, and leaving can split the team, so neither is for an agent.
    fn check_may_share(&self) -> Result<()> {
        if self.caller.host.is_some() || self.maybe_actor()?.is_some_and(|actor| actor.role != Role::Operator)
        {
            return Err(Error::refused(
                "operator-only",
                "only the operator can change where the ledger is shared",
            )
            .hint("foil ask -m TEXT"));
        }
        Ok(())
    }

    /// Puts the ledger on a remote, which decides from then on. It also moves a shared one to another.
    pub fn add_remote(&self, typed: &str, branch: Option<&str>) -> Result<View> {
        self.check_may_share()?;
        let remote = Remote::named(&self.site, typed, branch)?;
        let mut exchange = Exchange::begin(self, remote.clone())?;
        let found = exchange.transport.fetch().map_err(|trouble| trouble.error())?.tip;
        // Held over the push, so that no event is recorded here alone in between.
        let lock = self.ledger.lock()?;
        self.ledger.check_not_rewound()?;
        match self.ledger.adopt(&lock, found.as_deref())? {
            Standing::Level => {}
            Standing::Behind => exchange.put_back()?,
            Standing::Apart => {
                let message =
                    format!("{} of {} holds other history than this ledger", remote.reference, remote.name());
                return Err(Error::refused("remote-taken", message)
                    .hint("to work with that team, foil uninstall and then foil join; to keep both, use --branch NAME"));
            }
        }
        remote.keep(&self.site)?;
        drop(lock);
        exchange.contact = Contact::default();
        exchange.fetch()?;
        drop(exchange);
        self.bring_waiting_work_along()?;
        self.view()?.ok_or_else(crate::write::disagreement)
    }

    /// What was submitted before there was a remote has to reach other machines too.
    fn bring_waiting_work_along(&self) -> Result<()> {
        let transport = self.transport(&self.remote()?)?;
        for state in counterfoil_model::order::State::IN_FLIGHT {
            for order in self.index().orders_in(state, usize::MAX)? {
                let _ = order.commit().map(|commit| {
                    transport.carry(commit, &crate::target::pin_name(order.id.as_str(), commit))
                });
            }
        }
        Ok(())
    }

    /// Makes this machine the arbiter of its own copy again. The remote keeps what it has.
    pub fn remove_remote(&self) -> Result<String> {
        self.check_may_share()?;
        let (remote, _alone) = (self.remote()?, self.live.begin("lock", "remote")?);
        let _lock = self.ledger.lock()?;
        match Outbox::of(&self.site).paths().len() {
            0 => Remote::forget(&self.site).map(|()| remote.name()),
            count => {
                Err(Error::refused("still-queued", format!("{count} queued here would never be recorded"))
                    .hint("push them with foil sync, or through another remote: foil remote add REMOTE"))
            }
        }
    }

    /// Pushes to a remote that was rewound what it has lost. Nothing has to be forced for that.
    pub(crate) fn restore_remote(&self) -> Result<()> {
        let Some(remote) = Remote::of(&self.site)? else { return Ok(()) };
        let mut exchange = Exchange::begin(self, remote)?;
        match exchange.fetch() {
            Err(error) if error.code == "remote-rewound" => {
                exchange.put_back().and_then(|()| exchange.fetch())
            }
            fetched => fetched,
        }
    }

    /// Takes a copy of the team's ledger if there is none here, and makes a key for one member.
    pub fn join(
        dir: &Path,
        joining: &Joining,
        name: &str,
        caller: Caller,
        console: Rc<dyn Console>,
    ) -> Result<(Self, Joined)> {
        let (site, home, name) = (Site::find(dir)?, Home::from_environment()?, name.trim().to_lowercase());
        team::check_name(&name)?;
        joining.pin()?;
        let wanted = Remote::named(&site, joining.remote, joining.branch)?;
        if site.joining_mark().exists() || Remote::of(&site)?.is_none() {
            crate::admin::with_new_store(&site, &home, || {
                let foil = Self::copy_from(&site, &home, joining, (caller.clone(), console.clone()))?;
                foil.mirror().rebuild()
            })?;
        }
        let foil = Self::open(dir, caller, console)?;
        let remote = foil.remote()?;
        if remote.address != wanted.address {
            return Err(Error::refused(
                "already-initialised",
                format!("this repository shares a ledger through {}", remote.name()),
            )
            .hint("name that remote to make another key; to leave that team, first: foil uninstall"));
        }
        foil.check_root(joining)?;
        foil.catch_up()?;
        let team = foil.team()?;
        let (keys, member) = (foil.keys(&team), team.member(&name).cloned());
        if member
            .as_ref()
            .is_some_and(|member| member.revoked || (member.role == Role::Operator && !keys.holds(member)))
        {
            return Err(Error::bad("name-taken", format!("the name {name} is taken")).hint("pick another"));
        }
        let held = member.as_ref().filter(|member| keys.holds(member)).map(|member| member.key.clone());
        let unused = |key: &String| team.members.iter().all(|member| member.keys().all(|known| known != key));
        let pubkey = held
            .or_else(|| keys.made_for(&name).into_iter().find(unused))
            .map_or_else(|| keys.generate(&name), Ok)?;
        Ok((foil, Joined { name, pubkey, member }))
    }

    /// Fetches a ledger into an empty store, and replays it from its root.
    pub(crate) fn copy_from(
        site: &Site,
        home: &Home,
        joining: &Joining,
        (caller, console): (Caller, Rc<dyn Console>),
    ) -> Result<Self> {
        joining.pin()?;
        let mut remote = Remote::named(site, joining.remote, joining.branch)?;
        Repository { dir: site.ledger() }.create(site.hash()?)?;
        // From the first moment on, so that a copy that is cut short can never pass for a ledger of its own.
        remote.keep(site)?;
        let foil = Self::attach(site.clone(), home.clone(), caller, console)?;
        let (began, fetch) = (crate::now(), |remote: &Remote| {
            foil.transport(remote)?.fetch().map_err(|trouble| trouble.error())
        });
        foil.console.progress(Progress::Started { what: "fetching and verifying the ledger" });
        let mut copy = || {
            let mut tip = fetch(&remote)?.tip;
            if tip.is_none() && remote.reference == LEDGER_REF {
                remote.reference = format!("refs/heads/{LEDGER_BRANCH}");
                remote.keep(site)?;
                tip = fetch(&remote)?.tip;
            }
            let missing = Error::bad("no-ledger", format!("{} holds no Counterfoil ledger", remote.name()))
                .hint("the operator puts it there with foil remote add; if that named a branch, pass --branch NAME");
            foil.ledger.adopt(&foil.ledger.lock()?, Some(&tip.ok_or(missing)?))
        };
        let copied = copy();
        foil.console.progress(Progress::Finished);
        copied?;
        foil.check_root(joining)?;
        if foil.team()?.members.is_empty() {
            return Err(Error::bad(
                "no-ledger",
                format!("what {} holds does not begin with a valid first event", remote.name()),
            ));
        }
        Contact { fetched: Some(began), ..Contact::default() }.keep(site);
        Ok(foil)
    }
}

impl Exchange<'_> {
    fn put_back(&self) -> Result<()> {
        let tip = self.foil.index().head()?.tip.unwrap_or_default();
        self.transport.push(&tip, &[]).map_err(|failure| failure.trouble.error())
    }
}
