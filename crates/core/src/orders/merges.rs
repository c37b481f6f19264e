//! Detects merges and squashes on the target, for teams that land work by pull request.

use counterfoil_git::Git;
use counterfoil_ledger::{Ledger, Session, append};
use counterfoil_local::StateKind;
use counterfoil_local::paths::Worktree;
use counterfoil_model::error::Result;
use counterfoil_model::event::Action;
use counterfoil_model::id::CommitId;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::scope::Scope;
use counterfoil_model::spec::Check;

use super::{base, gate, land, location};
use crate::target::Target;
use crate::{target, transfer};

/// How many of the target's latest commits are searched for a squash.
const SQUASH_WINDOW: &str = "--max-count=500";

/// Records the work that has reached the target. It runs git only when something has moved.
pub(crate) fn record_merges(session: &Session) -> Result<()> {
    // A shared ledger does this after each fetch instead: until then, a verdict from another machine may be
    // missing.
    if !session.team()?.policy.lands_by_pull_request() || session.is_shared() {
        return Ok(());
    }
    record_merges_on(session, &target::current(session)?)
}

pub(crate) fn record_merges_on(session: &Session, target: &Target) -> Result<()> {
    let mut orders = base::in_states(session, &OrderState::IN_FLIGHT)?;
    orders.retain(|order| !order.spec.is_research());
    // Landings come first, so that their commits are not mistaken for another order's bypass.
    orders.sort_by_key(|order| !order.state.may_land());
    let mut outcome = Ok(());
    for order in orders {
        let (branch, id) = (branch_tip(session, &order, target), order.id.as_str());
        let seen = format!("{} {} {:?} {branch:?}", target.fingerprint(), order.state, order.commit());
        if session.local.load::<String>(StateKind::Arrival, id) != seen {
            match record_merge(session, &order, target, branch.as_ref()) {
                Ok(()) => session.local.save(StateKind::Arrival, id, &seen),
                failed => outcome = failed,
            }
        }
    }
    outcome
}

fn branch_tip(ledger: &Ledger, order: &Order, target: &Target) -> Option<CommitId> {
    let location = location::work_location(ledger, order).filter(|_| order.claim.is_some())?;
    let current = Worktree::at(&location.root).filter(|_| location.is_own).and_then(|own| own.branch());
    let branch = current.or(location.branch).filter(|branch| *branch != target.name)?;
    ledger.paths.resolve(&format!("refs/heads/{branch}"))
}

fn record_merge(session: &Session, order: &Order, target: &Target, branch: Option<&CommitId>) -> Result<()> {
    let Some(tip) = target.tip()? else { return Ok(()) };
    let git = session.paths.git();
    let work = order.submission.as_ref().map(|submission| &submission.work);
    let is_elsewhere =
        work.map(|work| transfer::withheld_elsewhere(session, work)).transpose()?.flatten().is_some();
    let submitted = order.commit().filter(|_| !is_elsewhere || order.state.may_land());
    submitted.map_or(Ok(()), |_| transfer::fetch_submitted_commit(session, order))?;
    let base = order.claim.as_ref().and_then(|claim| claim.base.as_ref());
    let cleared = order.state.may_land().then(|| land::cleared_commit(session, order)).transpose()?;
    let mut unverified = None;
    for commit in branch.into_iter().chain(submitted).filter(|commit| Some(*commit) != cleared) {
        let own_work = commits_in_scope(session, order, cleared.or(base), commit, &["--first-parent"])?;
        if !own_work.is_empty() && merged_as(&git, target, &tip, commit)?.is_some() {
            unverified = Some(commit.clone());
        }
    }
    let landed_as = cleared.map(|commit| merged_as(&git, target, &tip, commit)).transpose()?.flatten();
    if unverified.is_none() && landed_as.is_none() && order.bypass.is_none() {
        unverified = find_unsubmitted_work(session, order, &tip)?;
    }
    let is_new =
        |commit: &CommitId| order.bypass.as_ref().is_none_or(|mark| !mark.note.starts_with(commit.short()));
    if let Some(commit) = unverified.filter(is_new) {
        let arrived = Action::Arrived { order: order.id.clone(), commit };
        append::append(session, &session.gate_identity()?, None, &|_| Ok(arrived.clone()))?.recorded()?;
    }
    landed_as.map_or(Ok(()), |commit| {
        land::record_landing(session, order, &session.gate_identity()?, None, &commit, &|| Ok(()))
    })
}

/// A commit on the target that does the order's work, from a branch that the ledger does not know.
///
/// Others may change the same files, so the order's own `exists:`, `absent:` and `contains:` must have turned
/// green. If it has none, the commit must change only files that the order names exactly.
fn find_unsubmitted_work(session: &Session, order: &Order, tip: &CommitId) -> Result<Option<CommitId>> {
    let (Some(claim), Ok(files)) = (&order.claim, Scope::new(&order.spec.files)) else { return Ok(None) };
    let base = claim.base.as_ref();
    let mut commits = commits_in_scope(session, order, base, tip, &[])?;
    let mut spec = order.spec.clone();
    let reads_files = |check: &Check| check.command().is_none() && *check != Check::Sealed;
    spec.acceptance.retain(|criterion| criterion.check.as_ref().is_some_and(reads_files));
    let is_green = |commit: &CommitId| {
        gate::with_gate(session, |gate| gate.run_checks(&spec, commit, None))
            .map(|run| run.findings.is_empty())
    };
    if commits.is_empty() || !is_green(tip)? {
        return Ok(None);
    }
    if spec.acceptance.is_empty() || base.map_or(Ok(false), is_green)? {
        commits.retain(|(_, paths)| paths.iter().all(|path| files.names_exactly(path)));
    }
    Ok(commits.into_iter().next().map(|(commit, _)| commit))
}

/// The commits since `base` that touch the order's Files and belong to no other order, latest first.
fn commits_in_scope(
    ledger: &Ledger,
    order: &Order,
    base: Option<&CommitId>,
    commit: &CommitId,
    walk: &[&str],
) -> Result<Vec<(CommitId, Vec<String>)>> {
    let Ok(files) = Scope::new(&order.spec.files) else { return Ok(Vec::new()) };
    let range = base.map_or(commit.to_string(), |base| format!("{base}..{commit}"));
    let options = ["log", "--no-merges", "--no-renames", "--no-show-signature", "--name-only", "-z"];
    let log = ledger.paths.git().run(&[&options[..], walk, &["--format=%x01%H", &range, "--"]].concat())?;
    let entry = |entry: &str| {
        let mut fields = entry.split('\0').map(|field| field.trim_start_matches('\n').to_owned());
        let (id, paths): (_, Vec<_>) = (fields.next()?, fields.filter(|path| !path.is_empty()).collect());
        paths.iter().any(|path| files.contains(path)).then_some((CommitId::from(id), paths))
    };
    let mut commits: Vec<_> = String::from_utf8_lossy(&log).split('\u{1}').filter_map(entry).collect();
    if !commits.is_empty() {
        let others = base::commits_of_others(ledger, order, order.filed.time)?;
        commits.retain(|(id, _)| !others.contains(id));
    }
    Ok(commits)
}

/// The target's commit that contains the whole change, whether merged, squashed or rebased.
fn merged_as(git: &Git, target: &Target, tip: &CommitId, commit: &CommitId) -> Result<Option<CommitId>> {
    let Some(base) = target.merge_base(commit)? else { return Ok(None) };
    if base == *commit {
        return Ok(Some(base));
    }
    let patch_ids = |args: &[&str]| -> Result<String> {
        let options = ["-p", "--binary", "--no-renames", "--no-ext-diff", "--no-textconv", "--"];
        let patch = git.run(&[args, &options].concat())?;
        Ok(String::from_utf8_lossy(&git.run_with_input(&["patch-id", "--verbatim"], &patch)?).into_owned())
    };
    let ours = patch_ids(&["diff-tree", &base, commit])?;
    let Some((wanted, _)) = ours.split_once(' ') else { return Ok(None) };
    let theirs = patch_ids(&["log", SQUASH_WINDOW, "--format=commit %H", &format!("{base}..{tip}")])?;
    if let Some(squash) = theirs.lines().find_map(|line| line.strip_prefix(wanted)) {
        return Ok(Some(squash.trim().into()));
    }
    // A rebase, or a squash among other changes, leaves nothing for a merge to add.
    let adds_nothing = git.merge_tree(tip, commit)?.ok() == git.object(tip, "")?;
    Ok(adds_nothing.then(|| tip.clone()))
}
