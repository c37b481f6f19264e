//! Saves what is left in workspaces, and removes those of finished orders.

use std::fs;
use std::path::PathBuf;

use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::StateKind;
use counterfoil_model::error::Result;
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::order::Order;

use super::claims;
use super::workspace::Workspace;

/// Commits and pins what is unsaved in each workspace, and returns the new commits.
pub fn save_workspaces(session: &Session) -> Result<Vec<CommitId>> {
    let mut commits = Vec::new();
    for id in claims::orders_with_workspaces(session) {
        // One of an earlier ledger has no order here, and stays as it is.
        let Some(order) = session.index().item(&id)?.and_then(|item| item.into_order()) else { continue };
        claims::follow_move(session, &id)?;
        let mut workspace = Workspace::of(session, &id);
        let worker = workspace.state.claim.clone().map_or("engine".into(), |(worker, _)| worker);
        if workspace.state.commit.is_some() && workspace.save(&order, &worker)? {
            commits.extend(workspace.state.commit);
        }
    }
    Ok(commits)
}

/// The folders to which the ignored files of this ledger's workspaces went.
pub fn kept_folders(ledger: &Ledger) -> Vec<PathBuf> {
    let entries = fs::read_dir(ledger.home.dir.join("kept")).into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| Id::try_from(entry.file_name().into_string().ok()?).ok());
    ids.filter_map(|id| kept_files_of(ledger, &ledger.order(&id).ok()?)).collect()
}

/// Where the ignored files of an order's workspace went, if it had any.
pub fn kept_files_of(ledger: &Ledger, order: &Order) -> Option<PathBuf> {
    Some(kept_folder(ledger, order)).filter(|kept| kept.is_dir())
}

fn kept_folder(ledger: &Ledger, order: &Order) -> PathBuf {
    ledger.home.dir.join("kept").join(order.id.as_str())
}

/// Removes the workspace of an order that is over, unless it has uncommitted work.
pub fn tidy_workspace(session: &Session, order: &Order) -> Result<()> {
    if !order.state.is_over() {
        return Ok(());
    }
    claims::follow_move(session, &order.id)?;
    let workspace = Workspace::of(session, &order.id);
    if workspace.unsaved(order)?.is_empty() {
        workspace.keep_ignored(order, &kept_folder(session, order))?;
        Workspace::for_review(session, &order.id).remove();
        workspace.remove();
        claims::forget_workspace(session, &order.id);
    }
    Ok(())
}

pub(super) fn tidy_workspaces(session: &Session) -> Result<()> {
    for id in claims::orders_with_workspaces(session) {
        if let Some(order) = session.order(&id).ok().filter(|order| order.state.is_over())
            && let Some(_lock) = session.local.try_begin(StateKind::Run, id.as_str())
        {
            tidy_workspace(session, &order)?;
        }
    }
    Ok(())
}
