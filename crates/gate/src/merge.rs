//! Merges verified work with the target, and checks the result before it lands.

use counterfoil_git::{Error as GitError, Git};
use counterfoil_model::id::CommitId;
use counterfoil_model::verdict::Finding;

use crate::{Gate, RerunReason, Result, Work, findings};

/// What landing a commit on the target's tip would do.
pub enum Merge {
    /// The tip becomes the verified commit itself, so there is nothing to check.
    FastForward,
    /// The tip becomes this commit, once [`Gate::check_merge`] has found nothing.
    Commit(CommitId),
    Conflict(Box<Finding>),
}

impl Merge {
    /// Creates a merge commit with this message if one is needed. No file or ref changes.
    pub fn of(
        git: &Git,
        target: &str,
        tip: &CommitId,
        commit: &CommitId,
        message: &str,
    ) -> Result<Self, GitError> {
        if git.is_ancestor(tip, commit)? {
            return Ok(Self::FastForward);
        }
        if git.is_ancestor(commit, tip)? {
            return Ok(Self::Commit(tip.clone()));
        }
        Ok(match git.merge_tree(tip, commit)? {
            Ok(tree) => Self::Commit(git.merge_commit(&tree, &[tip, commit], message)?),
            Err(paths) => Self::Conflict(
                findings::conflict(target, format!("it conflicts with {target}")).with_paths(paths).into(),
            ),
        })
    }
}

/// The failures that the operator has accepted.
pub enum Waived {
    /// The checks that the operator saw fail, as the order writes them. Empty without a waiver.
    Checks(Vec<String>),
    /// The work was waived without a verdict.
    Everything,
}

impl Gate<'_> {
    /// The reasons that a merge, which is `work.commit`, may not land on `target`.
    pub fn check_merge(&self, work: &Work, target: &str, waived: &Waived) -> Result<Vec<Finding>> {
        let mut found = self.rerun(work, RerunReason::Landing)?.findings;
        found.retain(|finding| match waived {
            Waived::Checks(checks) => finding.check.as_ref().is_none_or(|check| !checks.contains(check)),
            Waived::Everything => false,
        });
        for finding in &mut found {
            finding.message = format!("once merged with {target}: {}", finding.message);
            finding.hint = format!("merge {target} into the work, fix it, and submit again");
        }
        Ok(found)
    }
}
