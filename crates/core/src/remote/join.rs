//! Taking a copy of a team's ledger from its remote.

use std::path::Path;
use std::rc::Rc;

use counterfoil_gate::Progress;
use counterfoil_model::error::ErrorCode;
use counterfoil_model::id::abbreviate;
use counterfoil_model::team::{self, Member, Role};

use super::contact::Contact;
use super::{LEDGER_BRANCH, LEDGER_REF, Remote};
use crate::console::Console;
use crate::error::{Error, Result};
use crate::home::Home;
use crate::identity::Caller;
use crate::ledger::Repository;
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
            return Err(Error::new(ErrorCode::BadRoot, message)
                .hint("foil remote show prints it, on a machine that has the ledger"));
        }
        Ok(root)
    }
}

impl Foil {
    /// The first commit, from which all trust follows.
    pub fn root(&self) -> Result<String> {
        self.index().first_commit()?.ok_or_else(|| crate::error::damaged("the ledger has no first event"))
    }

    pub(crate) fn check_root(&self, joining: &Joining) -> Result<()> {
        let root = self.root()?;
        match joining.pin()? {
            Some(pinned) if !root.starts_with(&pinned) => {
                let message = format!(
                    "that ledger begins at {root}, and not at the pinned root {}",
                    abbreviate(&pinned)
                );
                Err(Error::new(ErrorCode::WrongRoot, message)
                    .hint("it is another team's, or was replaced: ask the operator"))
            }
            _ => Ok(()),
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
        if site.ledger().join("HEAD").exists() {
            Remote::put_back(&site, &home)?;
        }
        let is_unshared = !site.ledger().exists() || Remote::of(&site).is_ok_and(|remote| remote.is_none());
        if site.joining_mark().exists() || is_unshared {
            crate::admin::with_new_store(&site, &home, || {
                let foil = Self::copy_from(&site, &home, joining, (caller.clone(), console.clone()))?;
                foil.mirror().rebuild()
            })?;
        }
        let foil = Self::open(dir, caller, console)?;
        foil.check_root(joining)?;
        let is_wanted = |remote: Remote| {
            remote == wanted || (joining.branch.is_none() && remote.address == wanted.address)
        };
        if !foil.remote().is_ok_and(is_wanted) {
            foil.follow_to(&wanted)?;
        }
        foil.catch_up()?;
        // From a branch back to the usual ref, there is no flag to tell by.
        if let Some(departure) = foil.team()?.left {
            foil.follow_to(&wanted).map_err(|_| departure.refusal())?;
            foil.catch_up()?;
        }
        let team = foil.team()?;
        let (keys, member) = (foil.keys(&team), team.member(&name).cloned());
        if member
            .as_ref()
            .is_some_and(|member| member.revoked || (member.role == Role::Operator && !keys.holds(member)))
        {
            return Err(
                Error::new(ErrorCode::NameTaken, format!("the name {name} is taken")).hint("pick another")
            );
        }
        let held = member.as_ref().filter(|member| keys.holds(member)).map(|member| member.key.clone());
        let unused = |key: &String| team.members.iter().all(|member| member.keys().all(|known| known != key));
        let pubkey = held
            .or_else(|| keys.made_for(&name).into_iter().find(unused))
            .map_or_else(|| keys.generate(&name), Ok)?;
        Ok((foil, Joined { name, pubkey, member }))
    }

    fn follow_on_the_same_remote(&self, remote: &Remote) -> Result<()> {
        while let Some(departure) = self.team()?.left {
            let moved = Remote::named(&self.site, &remote.address, departure.branch.as_deref());
            moved.and_then(|moved| self.follow_to(&moved)).map_err(|_| departure.refusal())?;
        }
        Ok(())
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
        remote.keep(site, home)?;
        let foil = Self::attach(site.clone(), home.clone(), caller, console)?;
        let began = crate::now();
        foil.console.progress(Progress::Started { what: "fetching and verifying the ledger" });
        let mut copy = || {
            let mut tip = foil.transport(&remote)?.tip()?;
            if tip.is_none() && remote.reference == LEDGER_REF {
                remote.reference = format!("refs/heads/{LEDGER_BRANCH}");
                remote.keep(site, home)?;
                tip = foil.transport(&remote)?.tip()?;
            }
            let missing = Error::new(
                ErrorCode::NoLedger,
                format!("{} holds no Counterfoil ledger", remote.name()),
            )
            .hint(
                "the operator puts it there with foil remote add; if that named a branch, pass --branch NAME",
            );
            foil.ledger.adopt(&foil.ledger.lock()?, Some(&tip.ok_or(missing)?))
        };
        let copied = copy().and_then(|_| foil.follow_on_the_same_remote(&remote));
        foil.console.progress(Progress::Finished);
        copied?;
        foil.check_root(joining)?;
        if foil.team()?.members.is_empty() {
            return Err(Error::new(
                ErrorCode::NoLedger,
                format!("what {} holds does not begin with a valid first event", remote.name()),
            ));
        }
        Contact { fetched: Some(began), ..Contact::default() }.keep(site);
        Ok(foil)
    }
}
