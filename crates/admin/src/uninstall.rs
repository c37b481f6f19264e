//! Removes Counterfoil from a repository. The ledger is archived unless it is purged, and work is never lost.
//!
//! Only what belongs to this copy of the repository is removed. The team's keys always stay: a copy made with
//! `cp` uses the same ones, and cannot be detected.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, io};

use counterfoil_core::{members, remotes, sync};
use counterfoil_ledger::remote::{QueuedEvent, Remote};
use counterfoil_ledger::{Session, mirror, sharing};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::live::LocalState;
use counterfoil_local::paths::Worktree;
use counterfoil_local::{Caller, Console, Home, RepoPaths, StateKind, disk};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::{CommitId, Id, abbreviate};
use counterfoil_model::log::OrLog;
use counterfoil_model::team::{Role, Team};
use counterfoil_runner::run;
use serde::Serialize;

use crate::PINS;

#[derive(Debug)]
pub struct Removal {
    /// Where the ledger now is.
    pub archive: Option<PathBuf>,
    pub work: Vec<UnlandedWork>,
    pub left: Vec<Leftover>,
}

/// Something that is not removed.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Leftover {
    /// `keys`, `sealed`, `worktree`, `workspace`, `outbox` or `remote`.
    #[schemars(extend("examples" = ["worktree", "workspace", "keys", "sealed", "remote", "outbox"]))]
    pub kind: &'static str,
    pub place: String,
    pub reason: &'static str,
}

impl Leftover {
    fn at(kind: &'static str, path: &Path, reason: &'static str) -> Self {
        Self { kind, place: path.to_string_lossy().into_owned(), reason }
    }
}

/// Works on a ledger that is too damaged to open, too.
pub fn uninstall(dir: &Path, purge: bool, caller: Caller, console: Rc<dyn Console>) -> Result<Removal> {
    caller.check_outside_host("uninstall")?;
    let (paths, home) = (RepoPaths::find(dir)?, Home::from_environment()?);
    check_not_a_copied_worktree(&paths)?;
    let session = match sync::start_session(dir, caller, console) {
        Ok(session) => check_may_uninstall(&session).map(|()| Some(session))?,
        Err(error) if matches!(error.code, ErrorCode::LedgerDamaged | ErrorCode::Joining) => None,
        Err(error) => return Err(error),
    };
    check_idle(&paths)?;
    let team = session.as_ref().map(|session| session.team()).transpose()?;
    let saved = session.as_ref().map(run::save_workspaces).transpose()?.unwrap_or_default();
    let _lock = paths.lock_ledger()?;
    let has_events = !QueuedEvent::files_in(&paths.ledger()).is_empty();
    if purge && has_events {
        let message = "events that are queued here would be deleted unrecorded";
        return Err(Error::new(ErrorCode::OutboxNotEmpty, message)
            .hint("without --purge, they are kept with the ledger"));
    }
    // Work that landed as a squash is on the target under another id.
    let has_landed = |order: &str| {
        let order =
            session.as_ref().zip(Id::try_from(order.to_owned()).ok()).map(|(session, id)| session.order(&id));
        order.is_some_and(|order| order.is_ok_and(|order| order.state.has_landed()))
    };
    let work = keep_on_branches(&paths, team.as_ref().map(|team| team.policy.target()), |order, commit| {
        saved.iter().any(|saved| saved == commit) || !has_landed(order)
    })?;
    let mut left = leftovers(&paths, &home, team.as_ref());
    let kept = session.iter().flat_map(|session| run::kept_folders(session));
    left.extend(
        kept.map(|dir| Leftover::at("workspace", &dir, "an engine made these files, and git ignores them")),
    );
    let folder = home.team(team.as_ref().map_or("damaged", |team| &team.ledger));
    let archive = (!purge && paths.ledger().exists()).then(|| archive(&paths, &folder)).transpose()?;
    let outbox = archive
        .as_ref()
        .map(|archive| archive.join("queue"))
        .filter(|queue| has_events || queue.join("undelivered").exists());
    left.extend(outbox.map(|queue| Leftover::at("outbox", &queue, "these events never reached the remote")));
    remove(&paths, &home).map(|()| Removal { archive, work, left })
}

fn check_may_uninstall(session: &Session) -> Result<()> {
    if !sharing::queued(session).is_empty() {
        sync::catch_up(session).or_log("push the outbox");
    }
    remotes::check_nothing_queued(session)?;
    // On a machine that joined, only a copy is removed, and the operator's key may never have been here.
    if session.is_shared() && !members::has_operator_key(session) {
        return Ok(());
    }
    if session.actor()?.role != Role::Operator {
        return Err(crate::operator_only("uninstall"));
    }
    session.identity().map(drop)
}

/// The copy of a linked worktree still points at the original's repository.
fn check_not_a_copied_worktree(paths: &RepoPaths) -> Result<()> {
    if paths.here.git_dir == paths.common || paths.worktrees().contains(&paths.here) {
        return Ok(());
    }
    let (here, common) = (paths.here.root.display(), paths.common.display());
    let message = format!("{here} points at {common}, which does not list it as a worktree");
    Err(Error::new(ErrorCode::CopiedWorktree, message)
        .hint("run foil uninstall in the main checkout of the repository that you mean"))
}

/// A running engine or gate would go on making commits that no ref keeps.
fn check_idle(paths: &RepoPaths) -> Result<()> {
    let live = LocalState::of(paths);
    let per_order = [StateKind::Run, StateKind::Gate, StateKind::Then]
        .into_iter()
        .flat_map(|kind| live.names(kind).into_iter().map(move |name| (kind, name)));
    let busy =
        per_order.chain([(StateKind::Lock, "land".into())]).find(|(kind, name)| live.is_busy(*kind, name));
    busy.map_or(Ok(()), |(kind, name)| {
        let holder = counterfoil_local::lock_holder(&live.path(kind, &name));
        Err(Error::new(ErrorCode::InUse, format!("{holder} is working on an order"))
            .hint("let it finish, or stop it"))
    })
}

fn leftovers(paths: &RepoPaths, home: &Home, team: Option<&Team>) -> Vec<Leftover> {
    let mut made_here = paths.main().root.into_os_string();
    made_here.push("-worktrees");
    let is_for_an_order = |worktree: &Worktree| {
        worktree.root.starts_with(&made_here)
            || worktree.branch().is_some_and(|branch| branch.starts_with("foil/o-"))
    };
    let worktrees = paths.worktrees().into_iter().filter(is_for_an_order).map(|worktree| {
        let changes = worktree.git().run(&["status", "--porcelain", "-unormal"]);
        let is_clean = changes.is_ok_and(|changes| changes.is_empty());
        let reason = if is_clean { "git worktree remove deletes it" } else { "it has uncommitted changes" };
        Leftover::at("worktree", &worktree.root, reason)
    });
    let workspaces = disk::entries(&home.workspaces(&paths.ledger())).filter(|dir| dir.join("work").is_dir());
    let workspaces =
        workspaces.map(|dir| Leftover::at("workspace", &dir, "an engine's files may be in no commit"));
    let keys = team.map_or(home.dir.join("teams"), |team| home.team(&team.ledger).join("keys"));
    let keys = keys
        .exists()
        .then(|| Leftover::at("keys", &keys, "delete them once no copy of this repository is in use"));
    let sealed = team.map(|team| home.sealed(&team.ledger)).filter(|folder| folder.exists());
    let sealed = sealed
        .map(|folder| Leftover::at("sealed", &folder, "these may be the only copy of the sealed tests"));
    let remote = Remote::of(paths).ok().flatten();
    let remote = remote.map(|remote| Leftover {
        kind: "remote",
        place: remote.name(),
        reason: "it keeps its copy of the ledger",
    });
    worktrees.chain(workspaces).chain(keys).chain(sealed).chain(remote).collect()
}

fn archive(paths: &RepoPaths, folder: &Path) -> Result<PathBuf> {
    let archive = folder.join(format!("ledger-{}.git", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.f")));
    Home::make_private(folder)?;
    fs::rename(paths.ledger(), &archive)
        .or_else(|_| {
            copy_folder(&paths.ledger(), &archive).inspect_err(|_| drop(fs::remove_dir_all(&archive)))
        })
        .and_then(|()| disk::sync(folder))
        .at("write", &archive)?;
    Ok(archive)
}

fn remove(paths: &RepoPaths, home: &Home) -> Result<()> {
    let git = paths.git();
    let pins = git.run(&["for-each-ref", "--format=delete %(refname)", "refs/foil/"])?;
    git.run_with_input(&["update-ref", "--stdin"], &pins)?;
    mirror::remove(paths)?;
    paths.worktrees().iter().for_each(|worktree| disk::discard(&worktree.binding_file()));
    home.tip_record(&paths.ledger()).forget();
    fs::remove_dir_all(home.slots(&paths.ledger())).or_log("remove the gate's slots");
    fs::remove_dir_all(paths.store()).at("remove", &paths.store())
}

/// The original is about to be deleted, so the copy is synced.
fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let copy = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_folder(&entry.path(), &copy)?;
        } else {
            fs::copy(entry.path(), &copy).and_then(|_| disk::sync(&copy))?;
        }
    }
    disk::sync(to)
}

const KEPT: &str = "foil-kept";

/// A commit that was made for an order, and is not on the target.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct UnlandedWork {
    pub order: String,
    pub commit: CommitId,
    pub branch: String,
}

/// Gives a branch to each pinned commit that `is_wanted`, before the pins that keep it from garbage
/// collection are deleted. `is_wanted` gets the order and the commit.
fn keep_on_branches(
    paths: &RepoPaths,
    target: Option<&str>,
    is_wanted: impl Fn(&str, &str) -> bool,
) -> Result<Vec<UnlandedWork>> {
    let git = paths.git();
    // Newest first, so that one branch serves for a commit and its ancestors.
    let pins =
        git.line(&["for-each-ref", "--sort=-committerdate", "--format=%(objectname) %(refname)", PINS])?;
    let (mut kept, mut listed) = (Vec::new(), BTreeSet::new());
    for (commit, name) in pins.lines().filter_map(|line| line.split_once(' ')) {
        let order = name.trim_start_matches(PINS).split('/').next().unwrap_or_default();
        if !is_wanted(order, commit) {
            continue;
        }
        let holders =
            git.line(&["for-each-ref", "--format=%(refname:lstrip=2)", "--contains", commit, "refs/heads/"])?;
        let branch = match holders.lines().next() {
            _ if holders.lines().any(|branch| Some(branch) == target) => continue,
            Some(branch) => branch.to_owned(),
            None => {
                let branch =
                    format!("{KEPT}/{}-{}", &order[..order.floor_char_boundary(10)], abbreviate(commit));
                git.with_config("core.fsync", "reference").run(&["branch", "--no-track", &branch, commit])?;
                branch
            }
        };
        if listed.insert((order, branch.clone())) {
            kept.push(UnlandedWork { order: order.into(), commit: commit.into(), branch });
        }
    }
    Ok(kept)
}
