//! Taking Counterfoil out of a repository. The ledger is moved aside unless it is purged, and work is never lost.
//!
//! Only what belongs to this copy of the repository goes. The team's keys always stay: a copy that was
//! made with `cp` uses the same ones, and leaves no trace by which it could be found.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, io};

use counterfoil_model::error::ErrorCode;
use counterfoil_model::id::Id;
use counterfoil_model::team::{Role, Team};
use serde::Serialize;

use super::unlanded::{UnlandedWork, keep_on_branches};
use crate::console::Console;
use crate::disk;
use crate::error::{At, Error, Result};
use crate::home::Home;
use crate::identity::Caller;
use crate::live::Live;
use crate::remote::{Queued, Remote};
use crate::session::Foil;
use crate::site::{Site, Worktree};

#[derive(Debug)]
pub struct Removal {
    /// Where the ledger now is.
    pub archive: Option<PathBuf>,
    pub work: Vec<UnlandedWork>,
    pub left: Vec<Leftover>,
}

/// Something that stays.
#[derive(Debug, Serialize)]
pub struct Leftover {
    /// `keys`, `sealed`, `worktree`, `workspace`, `outbox` or `remote`.
    pub kind: &'static str,
    pub place: String,
    pub reason: &'static str,
}

impl Leftover {
    fn at(kind: &'static str, path: &Path, reason: &'static str) -> Self {
        Self { kind, place: path.to_string_lossy().into_owned(), reason }
    }
}

impl Foil {
    pub(crate) fn holds_operator(&self) -> bool {
        self.team().is_ok_and(|team| team.in_role(Role::Operator).any(|member| self.holds_key(member)))
    }

    /// Works on a ledger that is too damaged to open, too.
    pub fn uninstall(dir: &Path, purge: bool, caller: Caller, console: Rc<dyn Console>) -> Result<Removal> {
        caller.check_outside_host("uninstall")?;
        let (site, home) = (Site::find(dir)?, Home::from_environment()?);
        check_not_a_copied_worktree(&site)?;
        let foil = match Self::open(dir, caller, console) {
            Ok(foil) => foil.check_may_uninstall().map(|()| Some(foil))?,
            Err(error) if matches!(error.code, ErrorCode::LedgerDamaged | ErrorCode::Joining) => None,
            Err(error) => return Err(error),
        };
        check_idle(&site)?;
        let team = foil.as_ref().map(Foil::team).transpose()?;
        let saved = foil.as_ref().map(Foil::save_workspaces).transpose()?.unwrap_or_default();
        let lock_file = site.store().join("lock");
        let _lock = disk::lock(&lock_file).at("lock", &lock_file)?;
        let has_events = !Queued::files_in(&site.ledger()).is_empty();
        if purge && has_events {
            return Err(Error::new(
                ErrorCode::OutboxNotEmpty,
                "events that are queued here would be deleted unrecorded",
            )
            .hint("without --purge, they are kept with the ledger"));
        }
        // Work that landed as a squash is on the target under another id.
        let has_landed = |order: &str| {
            let order =
                foil.as_ref().zip(Id::try_from(order.to_owned()).ok()).map(|(foil, id)| foil.order(&id));
            order.is_some_and(|order| order.is_ok_and(|order| order.state.has_landed()))
        };
        let work =
            keep_on_branches(&site, team.as_ref().map(|team| team.policy.target()), |order, commit| {
                saved.iter().any(|saved| saved == commit) || !has_landed(order)
            })?;
        let mut left = leftovers(&site, &home, team.as_ref());
        let kept = foil.iter().flat_map(Foil::kept_folders);
        left.extend(
            kept.map(|dir| {
                Leftover::at("workspace", &dir, "an engine made these files, and git ignores them")
            }),
        );
        let folder = home.team(team.as_ref().map_or("damaged", |team| &team.ledger));
        let archive = (!purge && site.ledger().exists()).then(|| archive(&site, &folder)).transpose()?;
        let outbox = archive
            .as_ref()
            .map(|archive| archive.join("queue"))
            .filter(|queue| has_events || queue.join("undelivered").exists());
        left.extend(
            outbox.map(|queue| Leftover::at("outbox", &queue, "these events never reached the remote")),
        );
        remove(&site, &home).map(|()| Removal { archive, work, left })
    }

    fn check_may_uninstall(&self) -> Result<()> {
        let _ = (!self.queued().is_empty()).then(|| self.catch_up());
        self.check_nothing_queued()?;
        // On a machine that joined, only a copy goes, and the operator's key may never have been here.
        if self.is_shared() && !self.holds_operator() {
            return Ok(());
        }
        if self.actor()?.role != Role::Operator {
            return Err(Error::new(ErrorCode::OperatorOnly, "only the operator can uninstall")
                .hint("foil ask -m TEXT"));
        }
        self.hand().map(drop)
    }
}

/// The copy of a linked worktree still points at the original's repository.
fn check_not_a_copied_worktree(site: &Site) -> Result<()> {
    if site.here.git_dir == site.common || site.worktrees().contains(&site.here) {
        return Ok(());
    }
    let (here, common) = (site.here.root.display(), site.common.display());
    Err(Error::new(
        ErrorCode::CopiedWorktree,
        format!("{here} points at {common}, which does not list it as a worktree"),
    )
    .hint("run foil uninstall in the main checkout of the repository that you mean"))
}

/// An engine or a gate that is at work would go on making commits that nothing keeps.
fn check_idle(site: &Site) -> Result<()> {
    let live = Live::of(site);
    let per_order = ["run", "gate", "then"]
        .into_iter()
        .flat_map(|kind| live.names(kind).into_iter().map(move |name| (kind, name)));
    let busy = per_order.chain([("lock", "land".into())]).find(|(kind, name)| live.is_busy(kind, name));
    busy.map_or(Ok(()), |(kind, name)| {
        let holder = counterfoil_gate::lock_holder(&live.path(kind, &name));
        Err(Error::new(ErrorCode::InUse, format!("{holder} is at work on an order"))
            .hint("let it finish, or stop it"))
    })
}

fn leftovers(site: &Site, home: &Home, team: Option<&Team>) -> Vec<Leftover> {
    let mut made_here = site.main().root.into_os_string();
    made_here.push("-worktrees");
    let is_for_an_order = |worktree: &Worktree| {
        worktree.root.starts_with(&made_here)
            || worktree.branch().is_some_and(|branch| branch.starts_with("foil/o-"))
    };
    let worktrees = site.worktrees().into_iter().filter(is_for_an_order).map(|worktree| {
        let is_clean = worktree
            .git()
            .run(&["status", "--porcelain", "-unormal"])
            .is_ok_and(|changes| changes.is_empty());
        let reason = if is_clean { "git worktree remove deletes it" } else { "it has uncommitted changes" };
        Leftover::at("worktree", &worktree.root, reason)
    });
    let workspaces = fs::read_dir(home.workspaces(&site.ledger())).into_iter().flatten().flatten();
    let workspaces = workspaces.map(|entry| entry.path()).filter(|dir| dir.join("work").is_dir());
    let workspaces =
        workspaces.map(|dir| Leftover::at("workspace", &dir, "an engine's files may be in no commit"));
    let keys = team.map_or(home.dir.join("teams"), |team| home.team(&team.ledger).join("keys"));
    let keys = keys
        .exists()
        .then(|| Leftover::at("keys", &keys, "delete them once no copy of this repository is in use"));
    let sealed = team.map(|team| home.sealed(&team.ledger)).filter(|folder| folder.exists());
    let sealed = sealed
        .map(|folder| Leftover::at("sealed", &folder, "these may be the only copy of the sealed tests"));
    let remote = Remote::of(site).ok().flatten();
    let remote = remote.map(|remote| Leftover {
        kind: "remote",
        place: remote.name(),
        reason: "it keeps its copy of the ledger",
    });
    worktrees.chain(workspaces).chain(keys).chain(sealed).chain(remote).collect()
}

fn archive(site: &Site, folder: &Path) -> Result<PathBuf> {
    let archive = folder.join(format!("ledger-{}.git", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.f")));
    Home::make_private(folder)?;
    fs::rename(site.ledger(), &archive)
        .or_else(|_| {
            copy_folder(&site.ledger(), &archive).inspect_err(|_| drop(fs::remove_dir_all(&archive)))
        })
        .and_then(|()| disk::sync(folder))
        .at("write", &archive)?;
    Ok(archive)
}

fn remove(site: &Site, home: &Home) -> Result<()> {
    let git = site.git();
    let pins = git.run(&["for-each-ref", "--format=delete %(refname)", "refs/foil/"])?;
    git.feed(&["update-ref", "--stdin"], &pins)?;
    crate::mirror::remove(site)?;
    site.worktrees().iter().for_each(|worktree| drop(fs::remove_file(worktree.binding_file())));
    home.memory(&site.ledger()).forget();
    let _ = fs::remove_dir_all(home.slots(&site.ledger()));
    fs::remove_dir_all(site.store()).at("remove", &site.store())
}

/// The original is about to go, so the copy is synced.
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
