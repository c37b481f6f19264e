//! An order's Then: the one command that runs with the operator's credentials.
//!
//! It runs at most once, on a tree that holds only work which has passed, and only with the operator's
//! consent to the command and its scripts. Until then it waits, and the ledger says why.

mod consent;
mod history;
mod unpassed;

use counterfoil_ledger::ledger::index_mismatch;
use counterfoil_ledger::session::SigningIdentity;
use counterfoil_ledger::{Delivery, Ledger, Session, append, sharing};
use counterfoil_local::outside;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::Action;
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::order::Order;
use counterfoil_model::text::{one_line, scrub, tail};
use counterfoil_model::then::ThenWaitCause;
use counterfoil_model::verdict::{Colour, Run};

use self::consent::Consent;
pub(crate) use self::consent::scripts_to_approve;
pub(crate) use self::unpassed::keeping;
use super::judge;
use crate::{target, transfer};

const MAX_REASON: usize = 2000;

/// Runs the Then that a landed order owes, or records why it has to wait.
pub fn run_then(session: &Session, id: &Id, gate: &SigningIdentity) -> Result<Order> {
    if !session.order(id)?.owes_then() {
        return session.order(id);
    }
    let _running = session.local.begin("then", id.as_str())?;
    let _ = transfer::keep_up_with_landings(session);
    session.refresh()?;
    let order = session.order(id)?;
    let _ = order.then_wait.as_ref().map(|_| transfer::fetch_target(session));
    let circumstances = circumstances(session)?;
    match try_then(session, &order, gate) {
        // Another process or machine was first.
        Err(error) if error.code == ErrorCode::ThenRan => {}
        tried => tried?,
    }
    session.local.save("then-tried", id.as_str(), &circumstances);
    session.order(id)
}

fn try_then(session: &Session, order: &Order, gate: &SigningIdentity) -> Result<()> {
    let Some(command) = order.spec.then.as_deref().filter(|_| order.owes_then()) else { return Ok(()) };
    // A request that is still in the outbox must not be made twice.
    if consent::awaits_operator(session, order)? || sharing::queued_subjects(session).contains(&order.id) {
        return Ok(());
    }
    let commit = match tree_for_then(session, order)? {
        Ok(commit) => commit,
        Err(reason) => return hold_then(session, order, gate, &reason, false),
    };
    match consent::consent(session, order, command, &commit)? {
        Consent::Given => start_then(session, order, gate, command, &commit),
        Consent::AskedIn(request) => {
            let reason =
                format!("the operator has yet to answer {request}, for the same command and scripts");
            hold_then(session, order, gate, &reason, false)
        }
        Consent::Missing { reason, wish } => {
            let request = outside::new_id(counterfoil_model::id::IdKind::Request)?;
            let ask = Action::Ask { request, note: reason, wish };
            append::append(session, gate, None, &|_| Ok(ask.clone())).map(drop)
        }
    }
}

/// The landed commit. If that holds work which has not passed, the target's tip once it holds none.
fn tree_for_then(session: &Session, order: &Order) -> Result<Result<CommitId, String>> {
    let landed = order.landing.as_ref().ok_or_else(index_mismatch)?.commit.clone();
    let target = target::target(session)?;
    let Some(mut found) = unpassed::unpassed_work(session, order, &landed)? else { return Ok(Ok(landed)) };
    if let Some(tip) = target.tip()?.filter(|tip| *tip != landed) {
        match unpassed::unpassed_work(session, order, &tip)? {
            Some(on_tip) => found = on_tip,
            None if still_holds(session, order, &landed, &tip)? => return Ok(Ok(tip)),
            None => {
                let (name, landed) = (&target.name, landed.short());
                return Ok(Err(format!(
                    "{landed} holds work that has not passed, and {name} has lost this order's"
                )));
            }
        }
    }
    Ok(Err(found.reason(&target.name)))
}

/// Failed work may have been taken off the target by a rebase.
fn still_holds(ledger: &Ledger, order: &Order, landed: &CommitId, tip: &CommitId) -> Result<bool> {
    let git = ledger.paths.git();
    let own = order.verdict.iter().flat_map(|verdict| &verdict.judgement.changed).collect::<Vec<_>>();
    Ok(git.is_ancestor(landed, tip)?
        || !git.changes(Some(landed), tip)?.iter().any(|change| own.contains(&&change.path)))
}

fn hold_then(
    session: &Session,
    order: &Order,
    gate: &SigningIdentity,
    reason: &str,
    is_broken: bool,
) -> Result<()> {
    let reason = one_line(reason, MAX_REASON);
    if order.then_wait.as_ref().is_some_and(|wait| wait.mark.note == reason) {
        return Ok(());
    }
    let held = Action::ThenHeld { order: order.id.clone(), reason, is_broken };
    append::append(session, gate, None, &|_| Ok(held.clone())).map(drop)
}

/// The start is recorded first, so a Then runs at most once however it ends.
fn start_then(
    session: &Session,
    order: &Order,
    gate: &SigningIdentity,
    command: &str,
    commit: &CommitId,
) -> Result<()> {
    let id = &order.id;
    let env = [("FOIL_ORDER".into(), id.as_str().into()), ("FOIL_COMMIT".into(), commit.as_str().into())];
    let mut started: Option<Result<()>> = None;
    let ran = judge::with_gate(session, |judge| {
        let mut judge = judge.clone();
        judge.hidden.push(session.home.workspaces(&session.paths.ledger()));
        judge.then(command, commit, &env, &mut || {
            let written =
                append::append(session, gate, None, &|_| Ok(Action::ThenStarted { order: id.clone() }))
                    .and_then(Delivery::recorded);
            started.insert(written.map(drop)).is_ok()
        })
    });
    let run = match (started.transpose()?, ran) {
        (_, Ok(None)) => return Ok(()),
        (_, Ok(Some(run))) => run,
        (Some(()), Err(error)) => broken(&error),
        (None, Err(error)) => {
            return hold_then(
                session,
                order,
                gate,
                &format!("{}; {}", broken(&error).output, error.hint),
                true,
            );
        }
    };
    append::append(session, gate, None, &|_| Ok(Action::ThenFinished { order: id.clone(), run: run.clone() }))
        .and_then(Delivery::recorded)
        .map(drop)
}

/// Changes when a Then that waits is worth another try.
fn circumstances(ledger: &Ledger) -> Result<String> {
    Ok(format!("{} {}", target::target(ledger)?.fingerprint(), ledger.index().last_position_but_holds()?))
}

/// The orders whose Then may be free to run by now, in the order they landed. An `ack` takes one out.
pub fn thens_to_retry(ledger: &Ledger) -> Result<Vec<Order>> {
    let mut orders = ledger.index().orders_with_then_alarm()?;
    let may_end = |cause| matches!(cause, ThenWaitCause::Approved | ThenWaitCause::Blocked);
    orders.retain(|order| order.then_wait.as_ref().is_some_and(|wait| may_end(wait.cause)));
    if !orders.is_empty() {
        let now = circumstances(ledger)?;
        orders.retain(|order| ledger.local.load::<String>("then-tried", order.id.as_str()) != now);
    }
    Ok(orders)
}

fn broken(error: &Error) -> Run {
    let output = tail(&scrub(&error.message), 20, 1500);
    Run { result: Colour::Broken, exit: None, timed_out: false, duration_ms: 0, output_sha256: None, output }
}
