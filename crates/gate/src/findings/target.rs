//! The findings on how a submission relates to the target branch, and on work that is kept off the remote.

use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::text::one_line;
use counterfoil_model::verdict::{Finding, FindingCode};

pub(crate) fn listed(paths: &[String]) -> String {
    one_line(&paths.join(", "), 200)
}

/// None if no Input is stale.
pub fn stale_inputs(order: &Id, target: &str, paths: Vec<String>) -> Option<Finding> {
    let message = format!("{} changed on {target} since the order", listed(&paths));
    let hint = format!("see what changed with foil read {order}, adapt the work, and submit again");
    (!paths.is_empty()).then(|| Finding::new(FindingCode::StaleInput, message, hint).with_paths(paths))
}

pub(crate) fn conflict(target: &str, message: String) -> Finding {
    let hint = format!("merge or rebase onto {target}, and submit again");
    Finding::new(FindingCode::MergeConflict, message, hint)
}

/// Landing would bring back, unverified, the commits that were taken off the target.
pub fn base_left_target(target: &str) -> Finding {
    conflict(target, format!("{target} no longer contains the commit that the work was verified against"))
}

/// Pushing the work would also publish `commit`, which was withheld.
pub fn builds_on_withheld(commit: &CommitId, target: &str) -> Finding {
    let commit = commit.short();
    let message =
        format!("it builds on {commit}, which was rejected for its scope and is on {target} only here");
    let hint =
        format!("take that commit off {target}, or push {target} if it is intended; then submit again");
    Finding::new(FindingCode::OutOfScope, message, hint)
}

pub fn history_out_of_scope(paths: Vec<String>, base: Option<&CommitId>) -> Finding {
    let message =
        format!("its history contains changes outside Files, which a push would publish: {}", listed(&paths));
    let reset =
        base.map_or("git update-ref -d HEAD".into(), |base| format!("git reset --soft {}", base.short()));
    let hint = format!("make the work one commit, and submit again: {reset} && git commit");
    Finding::new(FindingCode::OutOfScope, message, hint).with_paths(paths)
}
