//! Joins the orders' worktrees to their repository again after it has moved.

use std::fs;
use std::path::PathBuf;

use counterfoil_ledger::Ledger;
use counterfoil_local::paths::Worktree;

/// Git links a worktree and its repository by absolute paths, so a move cuts a worker off from their claim.
///
/// Only a worktree that leads nowhere is touched: one that works belongs to the repository that this is a
/// copy of.
pub(super) fn relink_worktrees(ledger: &Ledger) {
    let mut beside = ledger.paths.main().root.into_os_string();
    beside.push("-worktrees");
    for entry in fs::read_dir(ledger.paths.common.join("worktrees")).into_iter().flatten().flatten() {
        let Ok(link) = fs::read_to_string(entry.path().join("gitdir")) else { continue };
        let Some(old) = PathBuf::from(link.trim_end()).parent().map(PathBuf::from) else { continue };
        let places = [PathBuf::from(&beside).join(old.file_name().unwrap_or_default()), old];
        let is_cut_off = |place: &&PathBuf| place.join(".git").is_file() && Worktree::at(place).is_none();
        let is_agents = entry.path().join("foil-agent").exists();
        if let Some(place) = places.iter().filter(|_| is_agents).find(is_cut_off) {
            // `git worktree repair` would also take over the worktrees that work.
            let _ = fs::write(entry.path().join("gitdir"), format!("{}\n", place.join(".git").display()))
                .and_then(|()| {
                    fs::write(place.join(".git"), format!("gitdir: {}\n", entry.path().display()))
                });
        }
    }
}
