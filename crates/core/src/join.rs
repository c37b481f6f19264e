//! Joining a team: copying its ledger from the remote, and creating a member's key.

use std::path::Path;
use std::rc::Rc;

use counterfoil_ledger::remote::{LEDGER_BRANCH, LEDGER_REF, Remote, SyncState};
use counterfoil_ledger::store::Repository;
use counterfoil_ledger::{Ledger, Session, sharing, store};
use counterfoil_local::{Caller, Console, Home, Progress, RepoPaths, outside};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::abbreviate;
use counterfoil_model::team::{self, Member, MemberName, Role};

use crate::{init, remotes, sync};

/// The number of digits that `foil` shows of a commit id.
const MIN_ROOT_DIGITS: usize = 12;

/// The remote ledger, as the user specified it.
#[derive(Debug, Default)]
pub struct JoinOptions<'a> {
    pub remote: &'a str,
    pub branch: Option<&'a str>,
    /// The first commit, as the team's operator gave it.
    pub root: Option<&'a str>,
}

#[derive(Debug)]
pub struct Joined {
    pub name: MemberName,
    pub pubkey: String,
    /// The team's member of that name, who may have a different key.
    pub member: Option<Member>,
}

impl JoinOptions<'_> {
    fn pinned_root(&self) -> Result<Option<String>> {
        let root = self.root.map(|root| root.trim().to_lowercase());
        let is_valid =
            |root: &str| root.len() >= MIN_ROOT_DIGITS && root.chars().all(|c| c.is_ascii_hexdigit());
        if !root.as_deref().is_none_or(is_valid) {
            let message = format!("a root is a commit's id, or at least its first {MIN_ROOT_DIGITS} digits");
            return Err(Error::new(ErrorCode::BadRoot, message)
                .hint("foil remote show prints it, on a machine that has the ledger"));
        }
        Ok(root)
    }
}

/// The first commit, from which all trust follows.
pub fn root(ledger: &Ledger) -> Result<String> {
    ledger.index().first_commit()?.ok_or_else(|| store::damaged("the ledger has no first event"))
}

fn check_root(ledger: &Ledger, options: &JoinOptions) -> Result<()> {
    let root = root(ledger)?;
    let Some(pinned) = options.pinned_root()?.filter(|it| !root.starts_with(it)) else { return Ok(()) };
    let message = format!("that ledger begins at {root}, and not at the pinned root {}", abbreviate(&pinned));
    Err(Error::new(ErrorCode::WrongRoot, message)
        .hint("it is another team's, or was replaced: ask the operator"))
}

/// Copies the team's ledger if there is none here, and creates a key for one member.
pub fn join_team(
    dir: &Path,
    options: &JoinOptions,
    name: &str,
    caller: Caller,
    console: Rc<dyn Console>,
) -> Result<(Session, Joined)> {
    let (paths, home, name) =
        (RepoPaths::find(dir)?, Home::from_environment()?, MemberName::from(name.trim().to_lowercase()));
    team::check_name(&name)?;
    options.pinned_root()?;
    let wanted = Remote::named(&paths, options.remote, options.branch)?;
    if paths.ledger().join("HEAD").exists() {
        Remote::restore(&paths, &home)?;
    }
    let is_unshared = !paths.ledger().exists() || Remote::of(&paths).is_ok_and(|remote| remote.is_none());
    if paths.joining_mark().exists() || is_unshared {
        init::with_new_store(&paths, &home, || {
            copy_ledger(&paths, &home, options, caller.clone(), console.clone())?.mirror().rebuild()
        })?;
    }
    let session = sync::start_session(dir, caller, console)?;
    check_root(&session, options)?;
    let is_wanted =
        |remote: Remote| remote == wanted || (options.branch.is_none() && remote.address == wanted.address);
    if !session.remote().is_ok_and(is_wanted) {
        remotes::follow_move(&session, &wanted)?;
    }
    sync::catch_up(&session)?;
    // The ledger may have moved from a branch back to the default ref, which no flag indicates.
    if let Some(departure) = session.team()?.left {
        remotes::follow_move(&session, &wanted).map_err(|_| departure.refusal())?;
        sync::catch_up(&session)?;
    }
    let team = session.team()?;
    let (keys, member) = (session.keys(&team), team.member(&name).cloned());
    let is_taken =
        |member: &Member| member.revoked || (member.role == Role::Operator && !keys.contains(member));
    if member.as_ref().is_some_and(is_taken) {
        let message = format!("the name {name} is taken");
        return Err(Error::new(ErrorCode::NameTaken, message).hint("pick another"));
    }
    let existing = member.as_ref().filter(|member| keys.contains(member)).map(|member| member.key.clone());
    let unused = |key: &String| team.members.iter().all(|member| member.keys().all(|known| known != key));
    let pubkey = existing
        .or_else(|| keys.made_for(&name).into_iter().find(unused))
        .map_or_else(|| keys.generate(&name), Ok)?;
    Ok((session, Joined { name, pubkey, member }))
}

fn follow_branch_moves(session: &Session, remote: &Remote) -> Result<()> {
    while let Some(departure) = session.team()?.left {
        let moved = Remote::named(&session.paths, &remote.address, departure.branch.as_deref());
        moved.and_then(|moved| remotes::follow_move(session, &moved)).map_err(|_| departure.refusal())?;
    }
    Ok(())
}

/// Fetches a ledger into an empty store, and replays it from its root.
pub(crate) fn copy_ledger(
    paths: &RepoPaths,
    home: &Home,
    options: &JoinOptions,
    caller: Caller,
    console: Rc<dyn Console>,
) -> Result<Session> {
    options.pinned_root()?;
    let mut remote = Remote::named(paths, options.remote, options.branch)?;
    Repository { dir: paths.ledger() }.create(paths.hash()?)?;
    // Saved first, so that an interrupted copy is never mistaken for an unshared ledger.
    remote.save(paths, home)?;
    let session = Session::new(Ledger::open_unchecked(paths.clone(), home.clone())?, caller, console);
    let began = outside::now();
    session.console.progress(Progress::Started { what: "fetching and verifying the ledger" });
    let mut copy = || {
        let mut tip = sharing::transport(&session, &remote)?.tip()?;
        if tip.is_none() && remote.reference == LEDGER_REF {
            remote.reference = format!("refs/heads/{LEDGER_BRANCH}");
            remote.save(paths, home)?;
            tip = sharing::transport(&session, &remote)?.tip()?;
        }
        let message = format!("{} has no Counterfoil ledger", remote.name());
        let hint =
            "the operator puts it there with foil remote add; if that named a branch, pass --branch NAME";
        let missing = Error::new(ErrorCode::NoLedger, message).hint(hint);
        session.store.adopt(&session.store.lock()?, Some(&tip.ok_or(missing)?))
    };
    let copied = copy().and_then(|_| follow_branch_moves(&session, &remote));
    session.console.progress(Progress::Finished);
    copied?;
    check_root(&session, options)?;
    if session.team()?.members.is_empty() {
        let message = format!("the ledger on {} does not begin with a valid first event", remote.name());
        return Err(Error::new(ErrorCode::NoLedger, message));
    }
    SyncState { fetched: Some(began), ..SyncState::default() }.save(paths);
    Ok(session)
}
