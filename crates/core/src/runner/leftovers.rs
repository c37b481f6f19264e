//! What engines left uncommitted, for when no runner will come back to it.

use std::fs;
use std::path::PathBuf;

use counterfoil_model::id::Id;

use super::workspace::Workspace;
use crate::error::Result;
use crate::session::Foil;

impl Foil {
    /// Commits and pins what is unsaved in each workspace, and returns the new commits.
    pub(crate) fn save_workspaces(&self) -> Result<Vec<String>> {
        let mut commits = Vec::new();
        for id in self.orders_with_workspaces() {
            // One of an earlier ledger has no order here, and stays as it is.
            let Some(order) = self.index().item(&id)?.and_then(|item| item.into_order()) else { continue };
            self.follow_move(&id)?;
            let mut workspace = Workspace::of(self, &id);
            let worker = workspace.notes.claim.clone().map_or("engine".into(), |(worker, _)| worker);
            if workspace.notes.commit.is_some() && workspace.save(&order, &worker)? {
                commits.extend(workspace.notes.commit);
            }
        }
        Ok(commits)
    }

    /// The folders to which the ignored files of this ledger's workspaces went.
    pub(crate) fn kept_folders(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.home.dir.join("kept")).into_iter().flatten().flatten();
        let ids = entries.filter_map(|entry| Id::try_from(entry.file_name().into_string().ok()?).ok());
        ids.filter_map(|id| self.kept_files_of(&self.order(&id).ok()?)).collect()
    }
}
