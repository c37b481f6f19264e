//! Landing verified work on the target, and checking it again later.

use std::fs;
use std::time::Duration;

use counterfoil_gate::{Merge, Waived, findings};
use counterfoil_ledger::draft::Intent;
use counterfoil_ledger::ledger::index_mismatch;
use counterfoil_ledger::session::SigningIdentity;
use counterfoil_ledger::{Delivery, Ledger, Session, append, draft};
use counterfoil_local::StateKind;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::Action;
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::log::OrLog;
use counterfoil_model::order::{EventRef, Order, OrderState};
use counterfoil_model::rules::wrong_state;
use counterfoil_model::text::one_line;
use counterfoil_model::verdict::Finding;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::checkout::Checkout;
use super::inputs::Inputs;
use super::{base, checkout, gate, then};
use crate::target::Target;
use crate::{requests, target, transfer};

const RECHECK_WINDOW: Duration = Duration::from_secs(14 * 24 * 3600);
/// How many times to merge and check again when the target keeps moving.
const ATTEMPTS: usize = 5;
/// Higher, because no lock stops other machines from landing in the meantime.
const SHARED_ATTEMPTS: usize = 30;

/// One landed order, checked on the target's tip.
#[derive(Debug)]
pub struct Rechecked {
    pub order: Order,
    pub commit: CommitId,
    pub findings: Vec<Finding>,
}

/// Returns the order, either landed or rejected with findings.
pub fn land(session: &Session, id: &Id) -> Result<Order> {
    session.maybe_actor()?;
    // A refusal needs no key, and is more useful than the error that the key is elsewhere.
    let gate = session.gate_identity();
    let gate = gate.or_else(|no_key| cleared_commit(session, &session.order(id)?).and(Err(no_key)))?;
    let intent = json!(["land", id]);
    let landing = session.local.begin(StateKind::Lock, "land")?;
    session.refresh()?;
    let order = session.order(id)?;
    let repeated =
        || append::find_repeat(session, &gate.name, Some(&intent))?.map(Delivery::recorded).transpose();
    if !order.owes_then() && repeated()?.is_none() {
        let by_pull_request = session.team()?.policy.lands_by_pull_request();
        if by_pull_request && !order.spec.is_research() && !order.state.is_over() {
            return Err(Error::new(ErrorCode::LandsByPr, "policy says that work lands by pull request")
                .hint("merge its pull request and fetch; foil then records the landing by itself"));
        }
        merge_into_target(session, &order, &gate, &intent)?;
    }
    drop(landing);
    then::run_then(session, id, &gate)
}

/// Lands a research order that may land. It changes no file, so there is nothing to merge.
pub(crate) fn land_if_research(session: &Session, id: &Id) -> Result<Order> {
    let order = session.order(id)?;
    let may_land = order.spec.is_research() && order.state.may_land();
    let (true, Ok(gate)) = (may_land, session.gate_identity()) else { return Ok(order) };
    transfer::fetch_submitted_commit(session, &order)?;
    record_landing(session, &order, &gate, None, cleared_commit(session, &order)?, &|| Ok(()))?;
    then::run_then(session, id, &gate)
}

/// The commit that may land, verified against signed events rather than the index.
pub(super) fn cleared_commit<'a>(ledger: &Ledger, order: &'a Order) -> Result<&'a CommitId> {
    let commit =
        order.commit().filter(|_| order.state.may_land()).ok_or_else(|| wrong_state(order, "land"))?;
    let action = |event: Option<&EventRef>| {
        event.map(|event| ledger.signed_event(&event.event).map(|signed| signed.event.action)).transpose()
    };
    let approves = |event: Option<&EventRef>| {
        event.map_or(Ok(false), |event| requests::is_approval_of(ledger, event, &order.id))
    };
    let verdict = order.verdict.as_ref();
    let is_green = match action(verdict.map(|verdict| &verdict.mark))? {
        Some(Action::Verdict { order: id, evaluation, .. })
            if id == order.id && evaluation.commit == *commit =>
        {
            evaluation.findings.is_empty()
                || approves(verdict.and_then(|verdict| verdict.weakening_approved.as_ref()))?
        }
        _ => false,
    };
    let is_reviewed = order.spec.review.is_none()
        || matches!(action(order.review.as_ref().map(|review| &review.mark))?,
            Some(Action::Review { order: id, commit: seen, pass: true, .. }) if id == order.id && seen == *commit);
    if (is_green && is_reviewed) || approves(order.waiver.as_ref())? {
        Ok(commit)
    } else {
        Err(index_mismatch())
    }
}

fn merge_into_target(session: &Session, order: &Order, gate: &SigningIdentity, intent: &Value) -> Result<()> {
    let commit = cleared_commit(session, order)?;
    if order.spec.is_research() {
        return record_landing(session, order, gate, Some(intent), commit, &|| Ok(()));
    }
    transfer::fetch_submitted_commit(session, order)?;
    transfer::check_commit_exists(session, order, commit)?;
    for _ in 0..if session.is_shared() { SHARED_ATTEMPTS } else { ATTEMPTS } {
        transfer::fetch_target(session)?;
        transfer::fetch_lfs_files(session, order)?;
        let here = target::current(session)?;
        let target = here.as_published();
        let new_tip = match merge_and_check(session, order, commit, &target)? {
            Ok(new_tip) => new_tip,
            Err(findings) => {
                let failed = Action::LandFailed { order: order.id.clone(), commit: commit.clone(), findings };
                append::append(session, gate, Some(intent), &|_| Ok(failed.clone()))?.recorded()?;
                return Ok(());
            }
        };
        let landed_as = if target.start().as_ref() == Some(&new_tip) { commit } else { &new_tip };
        let advance = || publish(session, &here, &new_tip);
        match record_landing(session, order, gate, Some(intent), landed_as, &advance) {
            Err(error) if error.code == ErrorCode::TargetMoved => {}
            recorded => return recorded,
        }
    }
    Err(Error::new(ErrorCode::TargetMoved, "the target moved each time the merge was checked")
        .hint("land again"))
}

/// `advance` runs once the rules have accepted the landing: under the ledger's lock, unless the ledger is
/// shared.
pub(super) fn record_landing(
    session: &Session,
    order: &Order,
    gate: &SigningIdentity,
    intent: Intent,
    landed_as: &CommitId,
    advance: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let commit = order.commit().unwrap_or_default().clone();
    let land = Action::Land { order: order.id.clone(), commit, landed_as: landed_as.clone() };
    let advance = || {
        session.store.check_not_rewound()?;
        session.store.check_nothing_lost()?;
        draft::dry_run(session, &gate.name, &|_| Ok(land.clone())).and_then(|_| advance())
    };
    if session.is_shared() {
        transfer::fetch_ledger(session).and_then(|()| advance())?;
        append::append(session, gate, intent, &|_| Ok(land.clone()))?.recorded()?;
    } else {
        append::append(session, gate, intent, &|_| advance().map(|()| land.clone()))?.recorded()?;
    }
    session.local.forget(&order.id);
    Ok(())
}

/// What the target's tip should become, or why the work cannot go there.
fn merge_and_check(
    session: &Session,
    order: &Order,
    commit: &CommitId,
    target: &Target,
) -> Result<Result<CommitId, Vec<Finding>>> {
    let (id, name, is_waived) = (&order.id, &target.name, order.state == OrderState::Waived);
    let base = order.verdict.as_ref().and_then(|verdict| verdict.evaluation.base.as_ref());
    let stale = Inputs::on(session, target).stale(order, base.map(CommitId::as_str), commit)?;
    if let Some(finding) = findings::stale_inputs(id, name, stale).filter(|_| !is_waived) {
        return Ok(Err(vec![finding]));
    }
    let Some(tip) = target.tip()? else { return Ok(Ok(commit.clone())) };
    base::unreviewed_under(session, commit, &tip)?.pop().filter(|_| !is_waived).map_or(Ok(()), Err)?;
    if let Some(base) = base
        && !target.contains(base)?
    {
        if !target::current(session)?.contains(base)? {
            return Ok(Err(vec![findings::base_left_target(name)]));
        }
        let message = format!("the work is based on commits of {name} that are only on this machine");
        let hint = format!("push {name}, and land again");
        return Err(Error::new(ErrorCode::TargetUnpushed, message).hint(hint));
    }
    let message = format!("Land {id}: {}", one_line(&order.spec.title, 200));
    let merged = match Merge::of(&session.paths.git(), name, &tip, commit, &message)? {
        Merge::FastForward => return Ok(Ok(commit.clone())),
        Merge::Conflict(finding) => return Ok(Err(vec![*finding])),
        Merge::Commit(merged) => merged,
    };
    let failed = order.findings().into_iter().filter(|_| is_waived).filter_map(|finding| finding.check);
    let waived = if is_waived && order.verdict.is_none() {
        Waived::Everything
    } else {
        Waived::Checks(failed.collect())
    };
    // A tip that contains the work already cannot show what fails without it.
    let without = Some(&tip).filter(|tip| **tip != merged);
    let found = gate::rerun_checks(session, order, without, &merged, |gate, work| {
        gate.check_merge(work, name, &waived)
    })?;
    Ok(if found.is_empty() { Ok(merged) } else { Err(found) })
}

/// If other machines land too, the push is the landing. The local branch follows if it can.
fn publish(ledger: &Ledger, target: &Target, to: &CommitId) -> Result<()> {
    if !target.is_published {
        return advance(ledger, target, to);
    }
    if target.upstream.as_ref() != Some(to) {
        transfer::push_target(ledger, target, to)?;
    }
    let follows = |local: &CommitId| ledger.paths.git().is_ancestor(local, to).unwrap_or(false);
    if target.local.as_ref().is_some_and(follows) {
        advance(ledger, target, to).or_log("fast-forward the local target");
    }
    Ok(())
}

/// Fast-forwards the target, in the worktree that has it checked out if one does.
fn advance(ledger: &Ledger, target: &Target, to: &CommitId) -> Result<()> {
    if target::current(ledger)?.local != target.local {
        return Err(Error::new(ErrorCode::TargetMoved, "the target moved"));
    }
    let worktrees = ledger.paths.worktrees();
    let checkout = |worktree| Checkout { worktree, common_dir: &ledger.paths.common };
    worktrees.iter().try_for_each(|worktree| checkout(worktree).recover())?;
    if target.local.as_ref() == Some(to) {
        return Ok(());
    }
    let (name, branch) = (&target.name, format!("refs/heads/{}", target.name));
    let cannot_move = |mut error: Error| {
        error.message = format!("{name} cannot move to {}: {}", to.short(), error.message);
        error
    };
    let busy_error = |cause: String| cannot_move(checkout::busy_error(cause));
    for worktree in &worktrees {
        let rebasing =
            |kind| fs::read_to_string(worktree.git_dir.join(kind).join("head-name")).unwrap_or_default();
        if ["rebase-merge", "rebase-apply"].into_iter().any(|kind| rebasing(kind).trim() == branch) {
            return Err(busy_error(format!("it is being rebased in {}", worktree.root.display())));
        }
        if worktree.branch().as_ref() == Some(name) {
            return checkout(worktree).fast_forward(name, target.local.as_deref(), to).map_err(cannot_move);
        }
    }
    let old = target.local.as_deref().unwrap_or("");
    let updated = ledger.paths.git().run(&["update-ref", "-m", "foil land", &branch, to, old]);
    updated.map(drop).map_err(|error| busy_error(error.to_string()))
}

/// Runs the checks of one landed order, or of the recent ones, on the target's tip.
pub fn recheck(session: &Session, only: Option<Order>) -> Result<Vec<Rechecked>> {
    session.maybe_actor()?;
    let orders = match only {
        Some(order) if order.state.has_landed() => vec![order],
        Some(order) => return Err(wrong_state(&order, "recheck").into()),
        None => {
            let since = Timestamp::now() - RECHECK_WINDOW;
            let mut orders =
                session.index().orders_touched(OrderState::Landed, since..Timestamp::MAX, usize::MAX)?;
            orders.retain(|order| order.landing.as_ref().is_some_and(|landing| landing.time >= since));
            orders.extend(session.index().orders_in(OrderState::Regressed, usize::MAX)?);
            orders.retain(|order| !order.spec.is_research());
            orders
        }
    };
    let gate = session.gate_identity()?;
    transfer::fetch_target(session)?;
    let target = target::current(session)?;
    let recheck = |order: Order| {
        let missing = || Error::new(ErrorCode::TargetMissing, format!("there is no branch {}", target.name));
        let commit = target.tip()?.ok_or_else(missing)?;
        let findings =
            gate::rerun_checks(session, &order, None, &commit, |gate, work| gate.recheck(work, &order.id))?;
        // Only a change is recorded, so a nightly recheck of healthy work adds no events.
        let has_recovered = findings.is_empty() && !order.later_findings.is_empty();
        let has_regressed = !findings.is_empty() && order.state == OrderState::Landed;
        if has_recovered || has_regressed {
            let (commit, findings) = (commit.clone(), findings.clone());
            let action = Action::Recheck { order: order.id.clone(), commit, findings };
            append::append(session, &gate, None, &|_| Ok(action.clone())).map(drop)?;
        }
        Ok(Rechecked { order: session.order(&order.id)?, commit, findings })
    };
    // Collected first, so that the rest are rechecked even if one fails.
    orders.into_iter().map(recheck).collect::<Vec<_>>().into_iter().collect()
}
