//! Evaluating a submission with the gate, and signing the verdict.

use counterfoil_gate::{LedgerFacts, Position};
use counterfoil_ledger::{Delivery, Ledger, Session, append, draft, sharing};
use counterfoil_local::StateKind;
use counterfoil_local::live::ActivityGuard;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, RequestKind, SubmittedWork};
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::log::OrLog;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::scope::Scope;
use counterfoil_model::verdict::{Evaluation, FindingCode};

use super::base::Base;
use super::inputs::Inputs;
use super::receipt::ReceiptFiles;
use super::{base, gate, land, proofs, receipt, sealed, withheld};
use crate::{target, transfer};

/// Evaluates every submitted order that no other process is evaluating. One that a suspended process has locked
/// is an error.
pub fn evaluate_waiting(session: &Session) -> Result<Vec<(Id, Result<Order>)>> {
    let (waiting, queued) =
        (base::in_states(session, &[OrderState::Submitted])?, sharing::queued_subjects(session));
    let is_running = |id: &Id| session.local.is_running(StateKind::Gate, id.as_str());
    let evaluate_one = |id: &Id| {
        if session.local.is_busy(StateKind::Gate, id.as_str()) && !is_running(id) {
            let message =
                format!("it cannot be evaluated while it is locked by {}", gate_holder(session, id));
            return Err(Error::new(ErrorCode::GateCannotTell, message)
                .hint("resume or end that process; then: foil gate"));
        }
        evaluate(session, id)
    };
    let remaining =
        waiting.iter().map(|order| &order.id).filter(|id| !is_running(id) && !queued.contains(id));
    Ok(remaining.map(|id| (id.clone(), evaluate_one(id))).collect())
}

/// The submitted orders that other processes are evaluating, each with a description of the process.
pub fn being_evaluated(ledger: &Ledger) -> Result<Vec<(Id, String)>> {
    let waiting = base::in_states(ledger, &[OrderState::Submitted])?.into_iter().map(|order| order.id);
    let held = waiting.filter(|id| ledger.local.is_running(StateKind::Gate, id.as_str()));
    Ok(held.map(|id| (id.clone(), gate_holder(ledger, &id))).collect())
}

fn gate_holder(ledger: &Ledger, id: &Id) -> String {
    counterfoil_local::lock_holder(&ledger.local.path(StateKind::Gate, id.as_str()))
}

pub fn evaluate(session: &Session, id: &Id) -> Result<Order> {
    evaluate_locked(session, id, session.local.begin(StateKind::Gate, id.as_str())?)
}

pub(super) fn evaluate_locked(session: &Session, id: &Id, lock: ActivityGuard) -> Result<Order> {
    session.refresh()?;
    let order = session.order(id)?;
    let Some(submission) = order.submission.as_ref().filter(|_| order.state == OrderState::Submitted) else {
        return Ok(order);
    };
    let (gate, work) = (session.gate_identity()?, &submission.work);
    let files =
        ReceiptFiles { order: session.file(&order.text)?, report: gate::submitted_report(session, &order)? };
    let evaluation = if let Some(rejection) = withheld::verdict_on_withheld(session, &order, work)? {
        rejection
    } else {
        transfer::fetch_submitted_commit(session, &order)?;
        // Offline, the last known target has to be enough. Landing checks the merge anyway.
        transfer::fetch_target(session).or_log("fetch the target");
        transfer::fetch_lfs_files(session, &order)?;
        let base = base::base_of(session, &order, work, &target::current(session)?)?;
        let mut evaluation = evaluate_work(session, &order, work, &base, files.report.as_deref())?;
        withheld::redact_output(&order, work, &mut evaluation);
        target::pin(session, id.as_str(), &work.commit).map(|()| evaluation)?
    };
    let written = append::append(session, &gate, None, &|draft| {
        let receipt = receipt::sign_receipt(&order, &files, &evaluation, draft, &session.team()?, &gate)?;
        let receipt = draft.add("outbox", &gate.name, &draft.name(id, "receipt.json"), &receipt);
        let (submission, evaluation) = (submission.number, evaluation.clone());
        Ok(Action::Verdict { order: id.clone(), submission, evaluation, receipt })
    })
    .and_then(Delivery::recorded);
    drop(lock);
    let has_verdict = |now: Order| now.verdict.is_some() && now.submissions == order.submissions;
    match written {
        // Another machine's gate was first, with the same submission.
        Err(error) if error.code == ErrorCode::WrongState && session.order(id).is_ok_and(has_verdict) => {
            session.order(id)
        }
        Err(error) if matches!(error.code, ErrorCode::CommitMoved | ErrorCode::WrongState) => {
            let message = format!("{id} changed while it was being evaluated, so the verdict is void");
            Err(Error::new(ErrorCode::OrderMovedDuringVerdict, message).hint(format!("foil log {id}")))
        }
        // Another order used the proof during the evaluation. Evaluating again reports that as a finding.
        Err(error) if error.code == ErrorCode::ProofUsed => evaluate(session, id),
        written => written.and_then(|_| land::land_if_research(session, id)),
    }
}

/// Whether an order's worker wrote it, and if so, the paths of its Files that the operator has agreed to.
fn authorship(ledger: &Ledger, order: &Order) -> Result<(bool, Vec<String>)> {
    if order.workers.iter().all(|worker| worker != order.author()) {
        return Ok((false, Vec::new()));
    }
    let team = ledger.team()?;
    if order.amended.as_ref().unwrap_or(&order.filed).by == *team.operator() {
        return Ok((true, order.spec.files.clone()));
    }
    let mut granted = Vec::new();
    for request in ledger.index().approved_scope(&order.id)? {
        if let (RequestKind::Scope { paths, .. }, Some(answer)) = (request.kind, request.answer) {
            granted.extend(paths.into_iter().filter(|_| answer.by == *team.operator()));
        }
    }
    Ok((true, granted))
}

pub(crate) fn evaluate_work(
    session: &Session,
    order: &Order,
    work: &SubmittedWork,
    base: &Base,
    report: Option<&[u8]>,
) -> Result<Evaluation> {
    let (commit, since) = (&work.commit, base.commit.as_ref());
    let (is_self_written, granted) = authorship(session, order)?;
    let sealed = sealed::load_files(session, order)?;
    let submitted = counterfoil_gate::Work {
        sealed: &sealed,
        report,
        foreign: &base.foreign,
        is_self_written,
        granted: &granted,
        ..counterfoil_gate::Work::new(&order.spec, since, commit)
    };
    let facts = |evaluation: &Evaluation| -> Result<_> {
        let target = target::current(session)?;
        let has = |code| evaluation.findings.iter().any(|finding| finding.code == code);
        let position = match (base.is_on_target, &work.since) {
            (false, _) => {
                Position::Branch { tip: if has(FindingCode::OutOfScope) { target.tip()? } else { None } }
            }
            (true, Some(_)) => Position::Range,
            (true, None) => Position::SinceClaim {
                is_unclaimed: has(FindingCode::NoChange) && is_unclaimed_work(session, order, commit)?,
            },
        };
        Ok(LedgerFacts {
            order: &order.id,
            position,
            trusted_ancestor: base::trusted_ancestor(session, order, base, &target)?,
            receipts: proofs::check_proofs(session, order, evaluation, report)?,
            stale_inputs: Inputs::on(session, &target).stale(order, since.map(CommitId::as_str), commit)?,
            found_at_submission: work.uncommitted.clone(),
            target: target.name,
        })
    };
    let evaluation = gate::with_gate(session, |gate| {
        let evaluation = gate.evaluate(&submitted)?;
        Ok(facts(&evaluation).and_then(|facts| Ok(gate.conclude(&submitted, evaluation, facts)?)))
    })??;
    draft::mask(session, evaluation)
}

/// Whether a commit was made after the order, stays within its Files, and belongs to no other order.
fn is_unclaimed_work(ledger: &Ledger, order: &Order, commit: &CommitId) -> Result<bool> {
    let options = ["diff-tree", "-r", "-z", "--root", "--name-only", "--format=%ct", commit];
    let listing = ledger.paths.git().fields(&options)?;
    let mut fields = listing.iter().map(|field| field.trim_start_matches('\n'));
    let is_recent = fields.next().and_then(|time| time.parse().ok()) >= Some(order.filed.time.as_second());
    let files = Scope::new(&order.spec.files).ok().filter(|_| is_recent);
    Ok(files.is_some_and(|files| fields.all(|path| files.contains(path)))
        && !base::commits_of_others(ledger, order, order.filed.time)?.contains(commit))
}
