//! What an engine must not have while it probes a service in a trial.

use std::path::{Path, PathBuf};

use counterfoil_local::RepoPaths;
use counterfoil_model::error::{Error, ErrorCode, Result};

use super::config::Engine;

/// Refuses an engine that is given the variable with the notary's secret.
pub fn refuse_secret(engine: &Engine, variable: &str) -> Result<()> {
    if engine.env.iter().any(|entry| entry.starts_with(variable)) {
        let message = format!("engine {} is given {variable}, and could forge its proofs", engine.name);
        return Err(Error::new(ErrorCode::BadPlan, message));
    }
    Ok(())
}

/// The real paths that a probe's sandbox hides: `folders` with the repositories around them, and `files`.
pub fn paths_to_hide(folders: &[&Path], files: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let repos = folders.iter().filter_map(|folder| RepoPaths::find(folder).ok());
    let around = repos
        .flat_map(|repo| repo.worktrees().into_iter().map(|worktree| worktree.root).chain([repo.common]));
    let private = around.chain(folders.iter().map(PathBuf::from)).chain(files);
    // The sandbox hides the home folder and /tmp anyway. Naming them here would hide their toolchains too.
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_default();
    let real = private.filter_map(|path| path.canonicalize().ok());
    real.filter(|path| !home.starts_with(path) && path != Path::new("/tmp")).collect()
}
