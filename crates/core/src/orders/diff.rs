//! Diffs that are safe to show to a reviewer or the operator.

use counterfoil_git::Git;
use counterfoil_ledger::Ledger;
use counterfoil_local::io_error::IoContext;
use counterfoil_model::error::Result;
use counterfoil_model::id::abbreviate;
use counterfoil_model::order::Order;
use tempfile::TempDir;

use crate::transfer;

/// The submitted change, as the gate evaluated it.
pub fn submitted_diff(ledger: &Ledger, order: &Order, max_bytes: usize) -> Result<Option<String>> {
    let Some(evaluation) = order.verdict.as_ref().map(|verdict| &verdict.evaluation) else { return Ok(None) };
    transfer::fetch_submitted_commit(ledger, order)?;
    transfer::check_commit_exists(ledger, order, &evaluation.commit)?;
    patch(&ledger.paths.git(), evaluation.base.as_deref(), &evaluation.commit, &[], max_bytes).map(Some)
}

/// A patch that the worker's attributes and diff drivers cannot affect. A long one is cut at the end of a line.
pub(super) fn patch(git: &Git, old: Option<&str>, new: &str, paths: &[&str], limit: usize) -> Result<String> {
    let old = &old.map_or_else(|| git.empty_tree(), |old| Ok(old.into()))?;
    let (root, _empty) = without_attributes(git)?;
    let options = ["diff-tree", "-p", "-M", "--stat", "--no-ext-diff", "--no-textconv", old, new, "--"];
    let mut patch = String::from_utf8_lossy(&root.run(&[&options[..], paths].concat())?).into_owned();
    if patch.len() > limit {
        let (total, end) = (patch.lines().count(), patch.floor_char_boundary(limit));
        patch.truncate(patch[..end].rfind('\n').map_or(0, |at| at + 1));
        let left = total - patch.lines().count();
        patch += &format!("… {left} more lines: git diff {} {}\n", abbreviate(old), abbreviate(new));
    }
    Ok(patch)
}

/// The same repository, seen from an empty folder with no index, where git finds no `.gitattributes`.
/// `GIT_ATTR_SOURCE` would not do, since git before 2.40 ignores it.
pub fn without_attributes(git: &Git) -> Result<(Git, TempDir)> {
    let empty = tempfile::tempdir().at("create a folder in", &std::env::temp_dir())?;
    let isolated = Git::at(empty.path())
        .with_env("GIT_DIR", git.line(&["rev-parse", "--absolute-git-dir"])?)
        .with_env("GIT_WORK_TREE", empty.path())
        .with_env("GIT_INDEX_FILE", empty.path().join("index"))
        .with_env("GIT_ATTR_SOURCE", git.empty_tree()?);
    Ok((isolated, empty))
}
