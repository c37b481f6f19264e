//! Which claims are a runner's, and where their workspaces are, across a move or a deleted cache.
//!
//! A workspace is found by the repository's path. So the repository keeps a record of it, which moves with
//! the repository and outlives the cache.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::live::WorkLocation;
use counterfoil_local::{StateKind, disk};
use counterfoil_model::error::Result;
use counterfoil_model::id::Id;
use counterfoil_model::order::Order;
use counterfoil_model::team::MemberName;
use serde::{Deserialize, Serialize};

use super::workspace::Workspace;
use crate::files;

#[derive(Debug, Serialize, Deserialize)]
struct ClaimRecord {
    /// The worker, and the number of the claim.
    claim: Option<(MemberName, u32)>,
    /// Where the ledger and the workspace were.
    ledger: PathBuf,
    dir: PathBuf,
}

fn load(ledger: &Ledger, order: &Id) -> Option<ClaimRecord> {
    ledger.local.load(StateKind::Workspace, order.as_str())
}

/// The record came along in a copy of a repository, and the original is still there.
fn is_copied(ledger: &Ledger, record: &ClaimRecord) -> bool {
    record.ledger.canonicalize().is_ok_and(|old| ledger.paths.ledger().canonicalize().ok() != Some(old))
}

pub(super) fn save_claim(
    ledger: &Ledger,
    workspace: &mut Workspace,
    claim: Option<(MemberName, u32)>,
) -> Result<()> {
    workspace.state.claim.clone_from(&claim);
    workspace.save_state()?;
    let record = ClaimRecord { claim, ledger: ledger.paths.ledger(), dir: workspace.dir.clone() };
    let file = ledger.local.path(StateKind::Workspace, workspace.order.as_str());
    disk::save(&file, &record).at("write", &file)
}

pub(super) fn save_location(ledger: &Ledger, workspace: &Workspace) {
    let place = WorkLocation { root: workspace.work(), branch: None, is_own: true };
    ledger.local.save(StateKind::Place, workspace.order.as_str(), &place);
}

/// A runner made the order's claim, so no person's session is at work on it.
pub(super) fn is_runners_claim(session: &Session, order: &Order) -> bool {
    let Some(claim) = &order.claim else { return false };
    let claim = Some((claim.worker.clone(), claim.number));
    // Two copies of a shared ledger would do one order twice.
    let is_ours =
        |record: ClaimRecord| record.claim == claim && !(session.is_shared() && is_copied(session, &record));
    Workspace::of(session, &order.id).state.claim == claim || load(session, &order.id).is_some_and(is_ours)
}

/// Brings an order's workspace from where it was before a move. The caller holds the order's lock.
pub(super) fn follow_move(session: &Session, order: &Id) -> Result<()> {
    let workspace = Workspace::of(session, order);
    let is_left_behind = |record: &ClaimRecord| record.dir != workspace.dir && !is_copied(session, record);
    let Some(record) = load(session, order).filter(is_left_behind) else { return Ok(()) };
    if record.dir.ends_with(order.as_str()) && record.dir.is_dir() && !workspace.dir.exists() {
        files::move_path(&record.dir, &workspace.dir)?;
        // Fails while the folder has other workspaces.
        let _ = record.dir.parent().map(fs::remove_dir);
    }
    if session.local.place(order).is_some_and(|place| place.root.starts_with(&record.dir)) {
        save_location(session, &workspace);
    }
    save_claim(session, &mut Workspace::of(session, order), record.claim)
}

/// The orders that have a workspace, here or where the repository was.
pub(super) fn orders_with_workspaces(ledger: &Ledger) -> BTreeSet<Id> {
    let entries =
        fs::read_dir(ledger.home.workspaces(&ledger.paths.ledger())).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    names.chain(ledger.local.names(StateKind::Workspace)).filter_map(|name| Id::try_from(name).ok()).collect()
}

pub(super) fn forget_workspace(ledger: &Ledger, order: &Id) {
    files::remove_file(&ledger.local.path(StateKind::Workspace, order.as_str()));
}
