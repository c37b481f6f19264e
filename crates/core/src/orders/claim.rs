//! Claiming an order, and the worktree that can come with it.

use std::fs;
use std::path::PathBuf;

use counterfoil_ledger::index::Page;
use counterfoil_ledger::{Ledger, Session, append};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::live::{ActivityGuard, NewsCursor, WorkLocation};
use counterfoil_local::paths::Worktree;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, ClaimStart};
use counterfoil_model::order::Order;
use counterfoil_model::rules::{may_claim, wrong_state};
use serde_json::json;

use super::inputs::Inputs;
use crate::{target, transfer};

/// The orders that the caller, or without one anybody, can claim now.
pub fn ready(session: &Session, limit: usize) -> Result<Page<Order>> {
    let team = session.team()?;
    let agent = session.maybe_actor()?.map(|actor| actor.name).filter(|name| name != team.operator());
    let Some(agent) = agent else { return session.index().ready(None, limit) };
    session.index().ready(Some((&agent, team.policy.self_order())), limit)
}

pub(crate) fn start(session: &Session, order: Option<&Order>) -> Result<ClaimStart> {
    let target = target::target(session)?;
    let unpinned = order.filter(|order| order.pins.is_none());
    let pins = unpinned.map(|order| Inputs::on(session, &target).pin(&order.spec)).transpose()?.flatten();
    Ok(ClaimStart { base: target.tip()?, pins })
}

/// Returns the order, and its worktree if one was asked for.
pub fn claim(session: &Session, order: &Order, wants_worktree: bool) -> Result<(Order, Option<PathBuf>)> {
    let (hand, id) = (session.identity()?, &order.id);
    let making = wants_worktree.then(|| session.local.begin("lock", "worktree")).transpose()?;
    session.refresh()?;
    let order = session.order(id)?;
    // A worker whose worktree could not be made, or was removed, asks again.
    let asks_again = wants_worktree
        && order.state.is_with_worker()
        && order.worker() == Some(&hand.name)
        && worktree_of(session, &order).is_none();
    if !asks_again {
        // Offline, the claim itself says what is wrong.
        let _ = may_claim(&order, &hand.name, &session.team()?).map(|()| transfer::fetch_target(session));
        append::append(session, &hand, Some(&json!(["claim", id])), &|_| {
            let order = session.order(id)?;
            may_claim(&order, &hand.name, &session.team()?)?;
            Ok(Action::Claim { order: id.clone(), start: start(session, Some(&order))? })
        })?
        .recorded()?;
    }
    let order = session.order(id)?;
    if order.worker() != Some(&hand.name) {
        return Ok((order, None));
    }
    let worktree = making.map(|making| make_worktree(session, &order, &making)).transpose()?;
    if worktree.is_none() {
        take_up(session, &order, &session.paths.here, false);
    }
    Ok((order, worktree))
}

/// The worktree of a claimed order, made now if it has none.
pub fn provide_worktree(ledger: &Ledger, order: &Order) -> Result<PathBuf> {
    make_worktree(ledger, order, &ledger.local.begin("lock", "worktree")?)
}

/// Notes where the work goes on, which is where progress is looked for.
pub(crate) fn take_up(ledger: &Ledger, order: &Order, worktree: &Worktree, is_own: bool) {
    let place = WorkLocation { root: worktree.root.clone(), branch: worktree.branch(), is_own };
    ledger.local.save("place", order.id.as_str(), &place);
    let Some(worker) = order.worker() else { return };
    let seen: NewsCursor = ledger.local.load("seen", worker);
    if seen.offers.is_some() {
        ledger.local.save("seen", worker, &NewsCursor { offers: None, ..seen });
    }
}

/// Where the work goes on. If the note is lost or the repository has moved, the worktrees say.
pub fn work_location(ledger: &Ledger, order: &Order) -> Option<WorkLocation> {
    let noted = ledger.local.place(&order.id);
    if noted.as_ref().is_some_and(|place| place.root.exists()) {
        return noted;
    }
    let Some(worker) = order.worker() else { return noted };
    let (worktrees, name) = (ledger.paths.worktrees(), workplace_name(order));
    let is_bound = |worktree: &&Worktree| worktree.bound_agent().as_deref() == Some(worker.as_str());
    let place = |worktree: &Worktree, is_own| WorkLocation {
        root: worktree.root.clone(),
        branch: worktree.branch(),
        is_own,
    };
    if let Some(own) = worktrees.iter().filter(is_bound).find(|worktree| worktree.root.ends_with(&name)) {
        return Some(place(own, true));
    }
    match noted {
        Some(moved) if !moved.is_own => Some(WorkLocation { root: ledger.paths.main().root, ..moved }),
        Some(removed) => Some(removed),
        None => worktrees.iter().find(is_bound).map(|worktree| place(worktree, false)),
    }
}

/// The worktree that was made for an order, while it is there.
pub fn worktree_of(ledger: &Ledger, order: &Order) -> Option<Worktree> {
    // After a move of the repository it still lies beside the old place.
    let elsewhere = || {
        work_location(ledger, order)
            .filter(|place| place.is_own && place.root.ends_with(workplace_name(order)))
    };
    Worktree::at(&worktree_path(ledger, order)).or_else(|| Worktree::at(&elsewhere()?.root))
}

/// Beside the repository, so that no tool run in one finds the other's files above it.
fn worktree_path(ledger: &Ledger, order: &Order) -> PathBuf {
    let mut folder = ledger.paths.main().root.into_os_string();
    folder.push("-worktrees");
    PathBuf::from(folder).join(workplace_name(order))
}

/// Git's own bookkeeping of worktrees does not bear two at once, hence the lock.
fn make_worktree(ledger: &Ledger, order: &Order, _lock: &ActivityGuard) -> Result<PathBuf> {
    let (found, id) = (worktree_of(ledger, order), &order.id);
    let path = found.map_or_else(|| worktree_path(ledger, order), |worktree| worktree.root);
    let worker = order.worker().ok_or_else(|| wrong_state(order, "make a worktree for"))?;
    if Worktree::at(&path).is_none() {
        let (git, branch) = (ledger.paths.git(), format!("foil/{}", workplace_name(order)));
        let (place, tip) = (path.to_string_lossy(), target::target(ledger)?.tip()?);
        let args = match (ledger.paths.resolve(&format!("refs/heads/{branch}")), &tip) {
            (Some(_), _) => vec!["--force", &place, &branch],
            (None, Some(tip)) => vec!["--no-track", "-b", &branch, &place, tip],
            (None, None) => vec!["--orphan", "-b", &branch, &place],
        };
        git.run(&[&["worktree", "add", "--quiet"], &args[..]].concat()).map_err(|error| {
            Error::new(ErrorCode::WorktreeFailed, format!("{id} is yours, but it has no worktree: {error}"))
                .hint(format!("work on a branch of your own, or try again: foil claim {id} --worktree"))
        })?;
    }
    let worktree = Worktree::at(&path).ok_or_else(|| {
        Error::new(ErrorCode::WorktreeFailed, format!("git made no worktree at {}", path.display()))
    })?;
    fs::write(worktree.binding_file(), format!("{worker}\n")).at("write", &worktree.binding_file())?;
    take_up(ledger, order, &worktree, true);
    Ok(worktree.root)
}

/// A later worker gets a place of their own: an earlier one may still be at work in theirs.
fn workplace_name(order: &Order) -> String {
    match order.worker().filter(|worker| order.workers.first().is_some_and(|first| first != *worker)) {
        Some(later) => format!("{}-{}", order.id, later.replace('.', "+")),
        None => order.id.to_string(),
    }
}
