//! Giving unlanded work a branch, before the refs that keep it from garbage collection go.

use std::collections::BTreeSet;

use counterfoil_local::RepoPaths;
use counterfoil_model::error::Result;
use counterfoil_model::id::abbreviate;
use serde::Serialize;

const PINS: &str = "refs/foil/orders/";
const KEPT: &str = "foil-kept";

/// A commit that was made for an order, and is not on the target.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct UnlandedWork {
    pub order: String,
    pub commit: String,
    pub branch: String,
}

/// Finds or makes a branch for each pinned commit that `is_wanted`, which is given the order and the commit.
pub(crate) fn keep_on_branches(
    paths: &RepoPaths,
    target: Option<&str>,
    is_wanted: impl Fn(&str, &str) -> bool,
) -> Result<Vec<UnlandedWork>> {
    let git = paths.git();
    // Newest first, so that one branch serves for a commit and its ancestors.
    let pins =
        git.line(&["for-each-ref", "--sort=-committerdate", "--format=%(objectname) %(refname)", PINS])?;
    let (mut kept, mut listed) = (Vec::new(), BTreeSet::new());
    for (commit, name) in pins.lines().filter_map(|line| line.split_once(' ')) {
        let order = name.trim_start_matches(PINS).split('/').next().unwrap_or_default();
        if !is_wanted(order, commit) {
            continue;
        }
        let holders =
            git.line(&["for-each-ref", "--format=%(refname:lstrip=2)", "--contains", commit, "refs/heads/"])?;
        let branch = match holders.lines().next() {
            _ if holders.lines().any(|branch| Some(branch) == target) => continue,
            Some(branch) => branch.to_owned(),
            None => {
                let branch =
                    format!("{KEPT}/{}-{}", &order[..order.floor_char_boundary(10)], abbreviate(commit));
                git.with_config("core.fsync", "reference").run(&["branch", "--no-track", &branch, commit])?;
                branch
            }
        };
        if listed.insert((order, branch.clone())) {
            kept.push(UnlandedWork { order: order.into(), commit: commit.into(), branch });
        }
    }
    Ok(kept)
}
