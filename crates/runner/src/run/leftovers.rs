//! What engines left uncommitted, for when no runner will come back to it.

use std::fs;
use std::path::PathBuf;

use counterfoil_ledger::{Ledger, Session};
use counterfoil_model::error::Result;
use counterfoil_model::id::{CommitId, Id};

use super::workspace::Workspace;
use super::{custody, workspace};

/// Commits and pins what is unsaved in each workspace, and returns the new commits.
pub fn save_workspaces(session: &Session) -> Result<Vec<CommitId>> {
    let mut commits = Vec::new();
    for id in custody::orders_with_workspaces(session) {
        // One of an earlier ledger has no order here, and stays as it is.
        let Some(order) = session.index().item(&id)?.and_then(|item| item.into_order()) else { continue };
        custody::follow_move(session, &id)?;
        let mut workspace = Workspace::of(session, &id);
        let worker = workspace.notes.claim.clone().map_or("engine".into(), |(worker, _)| worker);
        if workspace.notes.commit.is_some() && workspace.save(&order, &worker)? {
            commits.extend(workspace.notes.commit);
        }
    }
    Ok(commits)
}

/// The folders to which the ignored files of this ledger's workspaces went.
pub fn kept_folders(ledger: &Ledger) -> Vec<PathBuf> {
    let entries = fs::read_dir(ledger.home.dir.join("kept")).into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| Id::try_from(entry.file_name().into_string().ok()?).ok());
    ids.filter_map(|id| workspace::kept_files_of(ledger, &ledger.order(&id).ok()?)).collect()
}
