//! Restores a backup. It only adds: readable local data and later events are kept.
//!
//! One procedure therefore covers a new machine, lost keys and a lost object, and an interrupted restore can
//! be run again.

use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use counterfoil_core::integrity::LedgerProblem;
use counterfoil_core::join::JoinOptions;
use counterfoil_core::{sync, verify};
use counterfoil_ledger::keys::Keys;
use counterfoil_ledger::remote::{GitRemote, LEDGER_BRANCH, QueuedEvent, Remote, Transport};
use counterfoil_ledger::sharing;
use counterfoil_ledger::store::{LONG_TIMEOUT, Repository, Store};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Caller, Console, Home, Progress, RepoPaths, disk};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::Action;
use counterfoil_model::team::{Member, Role};

use super::{CONTENTS, KEYS, LEDGER, LEDGER_REF, PINS, REMOTE, WORK, bad_backup, keys, large_files};
use crate::operator_only;
use crate::repair::ScratchLedger;

/// Where the restored ledger is shared.
#[derive(Clone, Copy)]
enum Sharing<'a> {
    At(&'a JoinOptions<'a>),
    /// As configured here or in the backup, or else on whichever remote has it.
    AsFound,
    /// The operator knows that no remote holds it.
    Nowhere,
}

#[derive(Debug, Default)]
pub struct Restored {
    /// Keys and settings that were restored.
    pub files: Vec<PathBuf>,
    /// Those that differ from the backup's, and were left as they are.
    pub kept: Vec<PathBuf>,
    pub objects: usize,
    pub queued: usize,
    /// The ledger's length afterwards. None if only the keys were restored.
    pub events: Option<usize>,
    pub remote: Option<String>,
    pub problems: Vec<LedgerProblem>,
}

/// A backup's ledger, unpacked and replayed from its root.
struct BackupLedger {
    ledger: Store,
    tip: String,
    team: String,
    scratch: ScratchLedger,
}

/// Restores the keys and the engines, and leaves the ledger as it is.
pub fn restore_keys(dir: &Path, from: &Path, caller: Caller, console: Rc<dyn Console>) -> Result<Restored> {
    let (paths, home) = check_may_restore(dir, caller, console)?;
    let archive = paths.dir.join(from).join(KEYS);
    let unpacked = keys::list(&archive).and_then(|_| keys::unpack(&archive, &home))?;
    Ok(Restored { files: unpacked.restored, kept: unpacked.kept, ..Restored::default() })
}

/// Without a ledger there is no roster, so only an agent's host can be refused.
fn check_may_restore(dir: &Path, caller: Caller, console: Rc<dyn Console>) -> Result<(RepoPaths, Home)> {
    caller.check_outside_host("restore a backup")?;
    let actor = match sync::start_session(dir, caller, console) {
        Ok(session) => session.maybe_actor()?,
        Err(error) if matches!(error.code, ErrorCode::NoLedger | ErrorCode::LedgerDamaged) => None,
        Err(error) => return Err(error),
    };
    if actor.is_some_and(|actor| actor.role != Role::Operator) {
        return Err(operator_only("restore a backup"));
    }
    Ok((RepoPaths::find(dir)?, Home::from_environment()?))
}

/// `place` overrides the backup's remote. `is_unshared` states that the ledger has none.
pub fn restore(
    dir: &Path,
    from: &Path,
    (place, is_unshared): (Option<&JoinOptions>, bool),
    caller: Caller,
    console: Rc<dyn Console>,
) -> Result<Restored> {
    let (paths, home) = check_may_restore(dir, caller.clone(), console.clone())?;
    let sharing = place.map_or(if is_unshared { Sharing::Nowhere } else { Sharing::AsFound }, Sharing::At);
    let (from, mut restored) = (paths.dir.join(from), Restored::default());
    let archived = keys::list(&from.join(KEYS))?;
    console.progress(Progress::Started { what: "verifying and restoring the backup" });
    let done = restore_ledger(&paths, &home, (&from, &archived), sharing, &mut restored);
    console.progress(Progress::Finished);
    let unpacked = done.and_then(|()| keys::unpack(&from.join(KEYS), &home))?;
    (restored.files, restored.kept) = (unpacked.restored, unpacked.kept);
    if let Ok(session) = sync::start_session(dir, caller.clone(), console.clone()) {
        restored.queued += sharing::restore_lost_events(&session, &QueuedEvent::files_in(&from))?;
    }
    let damaged = large_files::unpack(&paths, &from)?;
    let verified = verify::ledger(dir, caller, console)?;
    check_complete(&from, damaged)?;
    let remote = Remote::of(&paths)?.map(|remote| remote.name());
    Ok(Restored { events: Some(verified.events), problems: verified.problems, remote, ..restored })
}

/// This is checked last, since a partial backup may be all that is left.
fn check_complete(from: &Path, mut lost: Vec<String>) -> Result<()> {
    // A backup with no list was made by a script, which always wrote both bundles.
    let contents = fs::read_to_string(from.join(CONTENTS)).unwrap_or_else(|_| WORK.into());
    lost.extend(contents.lines().filter(|name| !from.join(name).exists()).map(str::to_owned));
    if lost.is_empty() {
        return Ok(());
    }
    let lost = counterfoil_model::text::one_line(&lost.join(", "), 300);
    let message =
        format!("{} was restored only in part, since this is missing or damaged: {lost}", from.display());
    Err(Error::new(ErrorCode::BadBackup, message)
        .hint("try another backup too (restoring never removes data), and submit any work that is still missing again"))
}

fn restore_ledger(
    paths: &RepoPaths,
    home: &Home,
    (from, archived): (&Path, &[PathBuf]),
    sharing: Sharing,
    done: &mut Restored,
) -> Result<()> {
    let source = BackupLedger::read(paths, &from.join(LEDGER))?;
    let (repository, recorded) = (Repository { dir: paths.ledger() }, Remote::read(&from.join(REMOTE))?);
    let is_new = !repository.has_tip();
    let abandoned = if is_new { Vec::new() } else { source.check_same_ledger(paths, home)? };
    let remote = match (sharing, Remote::of(paths)?) {
        (Sharing::At(place), _) => {
            let missing = || {
                let message =
                    format!("{} does not hold this ledger", counterfoil_git::without_login(place.remote));
                Error::new(ErrorCode::NoLedger, message)
                    .hint("if it is on a branch there, pass --branch NAME")
            };
            Some(source.find_on(paths, &[place.remote], place.branch)?.ok_or_else(missing)?)
        }
        (_, Some(current)) => Some(current),
        (Sharing::Nowhere, None) => None,
        (_, None) if !source.is_later_than(&repository)? => None,
        (_, None) if recorded.is_some() => recorded.clone(),
        // The ledger may have been shared since, or the backup may not record its remote.
        (_, None) => {
            match source.find_on(paths, &paths.git().line(&["remote"])?.lines().collect::<Vec<_>>(), None)? {
                None => source.check_one_machine(home, archived).map(|()| None)?,
                found => found,
            }
        }
    };
    if from.join(WORK).exists() {
        let (bundle, pins) = (from.join(WORK), format!("{PINS}*:{PINS}*"));
        let options = ["fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
        paths
            .git()
            .with_timeout(LONG_TIMEOUT)
            .run(&[&options[..], &[&bundle.to_string_lossy(), &pins]].concat())
            .map_err(|error| bad_backup(&bundle, error))?;
    }
    // Saved before the ledger exists, so that an interrupted restore never leaves a shared ledger looking
    // local.
    match (&remote, sharing) {
        (Some(remote), _) => remote.save(paths, home)?,
        (None, Sharing::Nowhere) => Remote::forget(paths, home)?,
        (None, _) => {}
    }
    repository.complete(paths.hash()?)?;
    done.objects = repository.copy_lost_objects(&source.scratch.repository, &abandoned)?;
    if is_new {
        for file in QueuedEvent::files_in(from) {
            let path = repository.dir.join("queue").join(file.file_name().unwrap_or_default());
            if !path.exists() {
                disk::put(&path, &[&fs::read(&file).at("read", &file)?]).at("write", &path)?;
                done.queued += 1;
            }
        }
        return repository.start_at(paths, &source.tip);
    }
    // A shared ledger adopts only events that its remote has accepted. `verify` reports any damage.
    if remote.is_none() || recorded.is_some() {
        let ledger = Store::open(paths, home)?;
        match ledger.lock().and_then(|lock| ledger.adopt(&lock, Some(&source.tip))) {
            Err(error) if error.code != ErrorCode::LedgerDamaged => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

impl BackupLedger {
    fn read(paths: &RepoPaths, bundle: &Path) -> Result<Self> {
        let scratch = ScratchLedger::beside(paths)?;
        let git = scratch.repository.git().with_timeout(LONG_TIMEOUT);
        let refs = git
            .line(&["bundle", "unbundle", &bundle.to_string_lossy()])
            .map_err(|error| bad_backup(bundle, error))?;
        let tip =
            refs.lines().find_map(|line| line.strip_suffix(LEDGER_REF)).map(|tip| tip.trim().to_owned());
        let tip = tip.ok_or_else(|| bad_backup(bundle, "it holds no ledger"))?;
        scratch.repository.move_tip(None, &tip)?;
        let store = scratch.paths.store();
        let ledger =
            Store::open(&scratch.paths, &Home { dir: store.join("home"), cache: store.join("cache") })?;
        ledger.refresh()?;
        match ledger.index.faults()?.pop().and_then(|entry| entry.fault) {
            Some(fault) => Err(bad_backup(bundle, format!("one of its commits has no effect: {fault}"))),
            None => Ok(Self { team: ledger.index.team()?.ledger, ledger, tip, scratch }),
        }
    }

    /// Refuses another team's backup. Returns the objects that a repair here has abandoned, which must stay
    /// lost.
    fn check_same_ledger(&self, paths: &RepoPaths, home: &Home) -> Result<Vec<String>> {
        Repository { dir: paths.ledger() }.complete(paths.hash()?)?;
        let ledger = Store::open(paths, home)?;
        let team = ledger.index.team()?.ledger;
        if !team.is_empty() && team != self.team {
            let message = "that is a backup of a different ledger";
            return Err(Error::new(ErrorCode::WrongLedger, message)
                .hint("restore it in a new clone, or first: foil uninstall"));
        }
        if Remote::of(paths)?.is_some() { Ok(Vec::new()) } else { ledger.index.abandoned_objects() }
    }

    /// Whether the backup has events that come after all those here, so that its settings are the newer ones.
    fn is_later_than(&self, here: &Repository) -> Result<bool> {
        match here.tip().filter(|_| here.has_tip()) {
            Some(tip) => Ok(tip != self.tip && self.ledger.index.has_commit(&tip)?),
            None => Ok(true),
        }
    }

    /// Finds the remote and ref where this ledger continues. Fails if an unreachable remote could be the one.
    fn find_on(&self, paths: &RepoPaths, remotes: &[&str], branch: Option<&str>) -> Result<Option<Remote>> {
        let branches = if branch.is_some() { vec![branch] } else { vec![None, Some(LEDGER_BRANCH)] };
        let mut unreachable = None;
        for typed in remotes {
            for branch in &branches {
                let remote = Remote::named(paths, typed, *branch)?;
                match GitRemote::new(&self.scratch.paths, &remote)?.tip() {
                    Ok(Some(tip)) if self.continues_at(&tip)? => return Ok(Some(remote)),
                    Ok(_) => {}
                    Err(error) => {
                        unreachable = Some(error);
                        break;
                    }
                }
            }
        }
        unreachable.map_or(Ok(None), |error| {
            let message = format!("this ledger may be shared, and {error}");
            Err(error.with_message(message).hint(
                "restore it when the remote is reachable; if the ledger is not shared, pass --no-remote",
            ))
        })
    }

    /// A member whose key is neither in the backup nor here is most likely at work on another machine.
    fn check_one_machine(&self, home: &Home, archived: &[PathBuf]) -> Result<()> {
        let (team, keys) = (self.ledger.index.team()?, Keys::of(home, &self.team));
        let is_elsewhere = |member: &&Member| {
            let file = keys.file(&member.name, &member.key);
            let is_its = |path: PathBuf| path == file || path == file.with_added_extension("path");
            !member.revoked
                && !keys.contains(member)
                && !archived.iter().any(|path| is_its(home.dir.join(path)))
        };
        team.members.iter().find(is_elsewhere).map_or(Ok(()), |Member { name, .. }| {
            let message = format!("this ledger may be shared, since the key of {name} is not in the backup");
            Err(Error::new(ErrorCode::RemoteUnknown, message)
                .hint("say where with --remote REMOTE; if the ledger is not shared, pass --no-remote"))
        })
    }

    /// Whether a remote's tip belongs to this ledger, and is not the event by which the team left that
    /// remote.
    fn continues_at(&self, tip: &str) -> Result<bool> {
        if self.ledger.index.has_commit(tip)? {
            let signed = self.ledger.signed_event(tip);
            return Ok(!signed.is_ok_and(|signed| matches!(signed.event.action, Action::Leave { .. })));
        }
        Ok(self.scratch.repository.git().merge_base(tip, &self.tip)?.is_some())
    }
}
