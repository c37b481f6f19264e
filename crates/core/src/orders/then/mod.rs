//! An order's Then: the one command that runs with the operator's credentials.
//!
//! It runs at most once, on a tree that contains only work that has passed, and only with the operator's
//! consent to the command and its scripts. Until then it waits, and the ledger records why.

mod consent;
mod history;
mod unpassed;

use counterfoil_ledger::ledger::index_mismatch;
use counterfoil_ledger::session::SigningIdentity;
use counterfoil_ledger::{Ledger, Session, append, sharing};
use counterfoil_local::{StateKind, outside};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::Action;
use counterfoil_model::id::{CommitId, Id, IdKind};
use counterfoil_model::log::OrLog;
use counterfoil_model::order::Order;
use counterfoil_model::text::{one_line, scrub, tail};
use counterfoil_model::then::ThenWaitCause;
use counterfoil_model::verdict::{CheckRun, CheckStatus};

pub(crate) use self::consent::scripts_to_approve;
use self::consent::{Consent, PendingThen};
pub(crate) use self::unpassed::keep_action;
use super::gate;
use crate::{target, transfer};

const MAX_REASON_CHARS: usize = 2000;

/// Runs a landed order's pending Then, or records why it has to wait.
pub fn run_then(session: &Session, id: &Id, gate: &SigningIdentity) -> Result<Order> {
    if !session.order(id)?.owes_then() {
        return session.order(id);
    }
    let _running = session.local.begin(StateKind::Then, id.as_str())?;
    transfer::fetch_new_landings(session).or_log("fetch the target");
    session.refresh()?;
    let order = session.order(id)?;
    if order.then_wait.is_some() {
        transfer::fetch_target(session).or_log("fetch the target");
    }
    let fingerprint = fingerprint(session)?;
    match try_then(session, &order, gate) {
        // Another process or machine was first.
        Err(error) if error.code == ErrorCode::ThenRan => {}
        tried => tried?,
    }
    session.local.save(StateKind::ThenTried, id.as_str(), &fingerprint);
    session.order(id)
}

fn try_then(session: &Session, order: &Order, gate: &SigningIdentity) -> Result<()> {
    let Some(command) = order.spec.then.as_deref().filter(|_| order.owes_then()) else { return Ok(()) };
    // A request that is still in the outbox must not be made twice.
    if consent::awaits_operator(session, order)? || sharing::queued_subjects(session).contains(&order.id) {
        return Ok(());
    }
    let postpone = |reason: &str, is_broken| {
        let reason = one_line(reason, MAX_REASON_CHARS);
        if order.then_wait.as_ref().is_some_and(|wait| wait.mark.note == reason) {
            return Ok(());
        }
        let held = Action::ThenHeld { order: order.id.clone(), reason, is_broken };
        append::append(session, gate, None, &|_| Ok(held.clone())).map(drop)
    };
    let commit = match commit_for_then(session, order)? {
        Ok(commit) => commit,
        Err(reason) => return postpone(&reason, false),
    };
    let then = PendingThen { session, order, command, commit: &commit };
    match then.consent()? {
        Consent::Given => start_then(&then, gate)?.map_or(Ok(()), |reason| postpone(&reason, true)),
        Consent::AskedIn(id) => {
            postpone(&format!("the operator has yet to answer {id}, for the same command and scripts"), false)
        }
        Consent::Missing { reason, kind } => {
            let ask = Action::Ask { request: outside::new_id(IdKind::Request)?, note: reason, kind };
            append::append(session, gate, None, &|_| Ok(ask.clone())).map(drop)
        }
    }
}

/// The commit to run the Then on, or why there is none. It is the landed commit or, if that contains work that
/// has not passed, the target's tip once that contains none.
fn commit_for_then(ledger: &Ledger, order: &Order) -> Result<Result<CommitId, String>> {
    let landed = order.landing.as_ref().ok_or_else(index_mismatch)?.commit.clone();
    let target = target::current(ledger)?;
    let Some(mut found) = unpassed::unpassed_work(ledger, order, &landed)? else { return Ok(Ok(landed)) };
    if let Some(tip) = target.tip()?.filter(|tip| *tip != landed) {
        match unpassed::unpassed_work(ledger, order, &tip)? {
            Some(on_tip) => found = on_tip,
            None if still_contains(ledger, order, &landed, &tip)? => return Ok(Ok(tip)),
            None => {
                let (name, landed) = (&target.name, landed.short());
                let reason = format!(
                    "{landed} contains work that has not passed, and {name} has lost this order's work"
                );
                return Ok(Err(reason));
            }
        }
    }
    Ok(Err(found.reason(&target.name)))
}

/// Whether the tip still has the order's changes. A rebase may have taken failed work off the target.
fn still_contains(ledger: &Ledger, order: &Order, landed: &CommitId, tip: &CommitId) -> Result<bool> {
    let git = ledger.paths.git();
    let own = order.verdict.iter().flat_map(|verdict| &verdict.evaluation.changed).collect::<Vec<_>>();
    Ok(git.is_ancestor(landed, tip)?
        || !git.changes(Some(landed), tip)?.iter().any(|change| own.contains(&&change.path)))
}

/// The start is recorded first, so a Then runs at most once however it ends. Returns the reason if it could
/// not start.
fn start_then(then: &PendingThen, gate: &SigningIdentity) -> Result<Option<String>> {
    let PendingThen { session, order, command, commit } = *then;
    let id = &order.id;
    let env = [("FOIL_ORDER".into(), id.as_str().into()), ("FOIL_COMMIT".into(), commit.as_str().into())];
    let record =
        |action: Action| append::append(session, gate, None, &|_| Ok(action.clone()))?.recorded().map(drop);
    let mut started: Option<Result<()>> = None;
    let ran = gate::with_gate(session, |runner| {
        let mut runner = runner.clone();
        runner.hidden.push(session.home.workspaces(&session.paths.ledger()));
        runner.run_then(command, commit, &env, &mut || {
            started.insert(record(Action::ThenStarted { order: id.clone() })).is_ok()
        })
    });
    let run = match (started.transpose()?, ran) {
        (_, Ok(None)) => return Ok(None),
        (_, Ok(Some(run))) => run,
        (Some(()), Err(error)) => broken_run(&error),
        (None, Err(error)) => return Ok(Some(format!("{}; {}", broken_run(&error).output, error.hint))),
    };
    record(Action::ThenFinished { order: id.clone(), run }).map(|()| None)
}

/// A fingerprint that changes whenever a waiting Then is worth another attempt.
fn fingerprint(ledger: &Ledger) -> Result<String> {
    Ok(format!("{} {}", target::current(ledger)?.fingerprint(), ledger.index().last_position_except_holds()?))
}

/// The orders whose Then may be able to run now, in the order they landed. Acknowledging the alarm excludes
/// one.
pub fn thens_to_retry(ledger: &Ledger) -> Result<Vec<Order>> {
    let mut orders = ledger.index().orders_with_then_alarm()?;
    let may_end = |cause| matches!(cause, ThenWaitCause::Approved | ThenWaitCause::Blocked);
    orders.retain(|order| order.then_wait.as_ref().is_some_and(|wait| may_end(wait.cause)));
    if !orders.is_empty() {
        let now = fingerprint(ledger)?;
        orders.retain(|order| ledger.local.load::<String>(StateKind::ThenTried, order.id.as_str()) != now);
    }
    Ok(orders)
}

fn broken_run(error: &Error) -> CheckRun {
    let output = tail(&scrub(&error.message), 20, 1500);
    CheckRun {
        result: CheckStatus::Broken,
        exit: None,
        timed_out: false,
        duration_ms: 0,
        output_sha256: None,
        output,
    }
}
