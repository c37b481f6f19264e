//! Where an order is worked on: a worktree created for it, or the checkout that it was claimed from.

use std::fs;
use std::path::PathBuf;

use counterfoil_ledger::Ledger;
use counterfoil_local::io_error::IoContext;
use counterfoil_local::live::{ActivityGuard, NewsCursor, WorkLocation};
use counterfoil_local::paths::Worktree;
use counterfoil_local::{StateKind, disk};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::log::OrLog;
use counterfoil_model::order::Order;
use counterfoil_model::rules::wrong_state;

use crate::target::{self, Target};

/// Where the order is being worked on. If that was not saved or the repository has moved, searches the
/// worktrees.
pub fn work_location(ledger: &Ledger, order: &Order) -> Option<WorkLocation> {
    let saved = ledger.local.place(&order.id);
    if saved.as_ref().is_some_and(|location| location.root.exists()) {
        return saved;
    }
    let Some(worker) = order.worker() else { return saved };
    let (worktrees, name) = (ledger.paths.worktrees(), worktree_name(order));
    let is_bound = |worktree: &&Worktree| worktree.bound_agent().as_deref() == Some(worker.as_str());
    if let Some(own) = worktrees.iter().filter(is_bound).find(|worktree| worktree.root.ends_with(&name)) {
        return Some(location(own, true));
    }
    match saved {
        Some(moved) if !moved.is_own => Some(WorkLocation { root: ledger.paths.main().root, ..moved }),
        Some(removed) => Some(removed),
        None => worktrees.iter().find(is_bound).map(|worktree| location(worktree, false)),
    }
}

fn location(worktree: &Worktree, is_own: bool) -> WorkLocation {
    WorkLocation { root: worktree.root.clone(), branch: worktree.branch(), is_own }
}

/// Saves where the order is being worked on, which is where progress is looked for.
pub(super) fn save_location(ledger: &Ledger, order: &Order, worktree: &Worktree, is_own: bool) {
    ledger.local.save(StateKind::Place, order.id.as_str(), &location(worktree, is_own));
    let Some(worker) = order.worker() else { return };
    let seen: NewsCursor = ledger.local.load(StateKind::Seen, worker);
    if seen.offers.is_some() {
        ledger.local.save(StateKind::Seen, worker, &NewsCursor { offers: None, ..seen });
    }
}

/// The worktree that was created for an order, if it still exists.
pub fn worktree_of(ledger: &Ledger, order: &Order) -> Option<Worktree> {
    // If the repository has moved, the worktree is still beside the old location.
    let name = worktree_name(order);
    let elsewhere = || work_location(ledger, order).filter(|it| it.is_own && it.root.ends_with(&name));
    Worktree::at(&worktrees_folder(ledger).join(&name)).or_else(|| Worktree::at(&elsewhere()?.root))
}

/// The worktree of a claimed order, created if it has none.
pub fn ensure_worktree(ledger: &Ledger, order: &Order) -> Result<PathBuf> {
    create_worktree(ledger, order, &ledger.local.begin(StateKind::Lock, "worktree")?)
}

/// Takes a lock, because git cannot safely add two worktrees at once.
pub(super) fn create_worktree(ledger: &Ledger, order: &Order, _lock: &ActivityGuard) -> Result<PathBuf> {
    let (id, default) = (&order.id, worktrees_folder(ledger).join(worktree_name(order)));
    let path = worktree_of(ledger, order).map_or(default, |worktree| worktree.root);
    let worker = order.worker().ok_or_else(|| wrong_state(order, "make a worktree for"))?;
    if Worktree::at(&path).is_none() {
        let (git, branch) = (ledger.paths.git(), format!("foil/{}", worktree_name(order)));
        let (folder, tip) = (path.to_string_lossy(), target::current(ledger)?.tip()?);
        let add = |args: &[&str]| git.run(&[&["worktree", "add", "--quiet"], args].concat());
        let reference = format!("refs/heads/{branch}");
        let added = match (ledger.paths.resolve(&reference), &tip) {
            (Some(_), _) => add(&["--force", &folder, &branch]),
            (None, Some(tip)) => add(&["--no-track", "-b", &branch, &folder, tip]),
            // `worktree add --orphan` needs git 2.42, so start from an empty commit and then leave it.
            (None, None) => git.empty_tree().and_then(|tree| {
                add(&["--detach", &folder, &git.scratch_commit(&tree, &[], "empty")?])?;
                git.run(&["-C", &folder, "symbolic-ref", "HEAD", &reference])
            }),
        };
        added.map_err(|error| {
            Error::caused_by(
                ErrorCode::WorktreeFailed,
                format!("{id} is yours, but it has no worktree"),
                error,
            )
            .hint(format!("work on a branch of your own, or try again: foil claim {id} --worktree"))
        })?;
    }
    let worktree = Worktree::at(&path).ok_or_else(|| {
        Error::new(ErrorCode::WorktreeFailed, format!("git made no worktree at {}", path.display()))
    })?;
    fs::write(worktree.binding_file(), format!("{worker}\n")).at("write", &worktree.binding_file())?;
    save_location(ledger, order, &worktree, true);
    Ok(worktree.root)
}

/// Beside the repository, so that no tool run in one finds the other's files above it.
fn worktrees_folder(ledger: &Ledger) -> PathBuf {
    let mut folder = ledger.paths.main().root.into_os_string();
    folder.push("-worktrees");
    folder.into()
}

/// A later worker gets a separate worktree, since an earlier one may still be working in theirs.
fn worktree_name(order: &Order) -> String {
    match order.worker().filter(|worker| order.workers.first().is_some_and(|first| first != *worker)) {
        Some(later) => format!("{}-{}", order.id, later.replace('.', "+")),
        None => order.id.to_string(),
    }
}

/// Relinks the orders' worktrees after the repository has moved, since git links them by absolute paths.
///
/// Only broken links are changed: a working one belongs to the repository that this one was copied from.
pub(crate) fn relink_worktrees(ledger: &Ledger) {
    for git_dir in disk::entries(&ledger.paths.common.join("worktrees")) {
        let Ok(link) = fs::read_to_string(git_dir.join("gitdir")) else { continue };
        let Some(old) = PathBuf::from(link.trim_end()).parent().map(PathBuf::from) else { continue };
        let candidates = [worktrees_folder(ledger).join(old.file_name().unwrap_or_default()), old];
        let is_broken = |root: &&PathBuf| root.join(".git").is_file() && Worktree::at(root).is_none();
        let has_agent = git_dir.join("foil-agent").exists();
        if let Some(root) = candidates.iter().filter(|_| has_agent).find(is_broken) {
            // `git worktree repair` would also take over the worktrees that work.
            let link = root.join(".git");
            fs::write(git_dir.join("gitdir"), format!("{}\n", link.display()))
                .and_then(|()| fs::write(&link, format!("gitdir: {}\n", git_dir.display())))
                .or_log("relink a worktree");
        }
    }
}

/// Whether the order's worker commits directly to the target.
pub(crate) fn works_on_target(ledger: &Ledger, order: &Order, target: &Target) -> bool {
    let location = work_location(ledger, order);
    order.claim.is_some() && location.is_some_and(|location| location.branch.as_deref() == Some(&target.name))
}
