//! Runs an order's Then, and finds the scripts that it depends on. The caller decides whether it may run.

use std::path::{Component, PathBuf};

use counterfoil_model::id::CommitId;
use counterfoil_model::log::OrLog;
use counterfoil_model::verdict::CheckRun;
use counterfoil_shell::trace::Reach;

use crate::diff::changed_then_scripts;
use crate::file_list::FileList;
use crate::runner::CheckRunner;
use crate::slot::Slot;
use crate::user_repo::UserRepo;
use crate::{Gate, Result};

impl Gate<'_> {
    /// Runs a Then at a commit, with the caller's environment and `env`, in a slot that nothing has used.
    ///
    /// `may_start` is called once policy `setup` has succeeded. If it returns false, nothing more runs.
    pub fn run_then(
        &self,
        command: &str,
        commit: &CommitId,
        env: &[(String, String)],
        may_start: &mut dyn FnMut() -> bool,
    ) -> Result<Option<CheckRun>> {
        let user_repo = UserRepo::of(&self.repo, &self.common_dir)?;
        let parent = Slot::acquire(&self.slots.join("then"), &user_repo, self.progress)?;
        parent.empty()?;
        let mut isolated = Gate { slots: parent.dir.clone(), ..self.clone() };
        isolated.hidden.push(self.slots.clone());
        let files = FileList::of(&self.repo, Some(commit));
        let outcome = files.and_then(|files| {
            CheckRunner::open(&isolated, &files, None)?.run_then(commit, command, env, may_start)
        });
        // Whatever cannot be removed here stops the next Then before it starts.
        parent.empty().or_log("empty the slot of a Then");
        outcome
    }

    /// The scripts of a Then, and of policy `setup` before it, that differ between two commits.
    pub fn then_scripts_changed(
        &self,
        command: &str,
        since: Option<&CommitId>,
        commit: &CommitId,
    ) -> Result<Vec<String>> {
        let after = FileList::of(&self.repo, Some(commit))?;
        let search = search_path(&UserRepo::of(&self.repo, &self.common_dir)?);
        let sides = [&after.derive(&self.repo, since)?, &after];
        changed_then_scripts(command, &self.rules, &search, Reach::Mentioned, sides).map(Vec::from_iter)
    }
}

/// The entries of `PATH` that will lead into the slot, from the repository's root.
fn search_path(user_repo: &UserRepo) -> Vec<String> {
    let inner =
        |entry: PathBuf| if entry.is_relative() { Some(entry) } else { user_repo.relative_path(&entry) };
    let plain = |entry: PathBuf| PathBuf::from_iter(entry.components().filter(|it| *it != Component::CurDir));
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).filter_map(inner).map(|entry| plain(entry).display().to_string()).collect()
}
