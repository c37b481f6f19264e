//! Asking the gate, and signing what it says.

use std::path::PathBuf;

use counterfoil_gate::{Gate, LedgerFacts, Position, Rules};
use counterfoil_ledger::{Delivery, Ledger, Session, append, draft, sharing};
use counterfoil_local::live::ActivityGuard;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, RequestKind, SubmittedWork};
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::scope::Scope;
use counterfoil_model::verdict::{Code, Finding, Judgement, Run};

use super::base::Base;
use super::inputs::Inputs;
use super::receipt::Papers;
use super::{base, land, proofs, receipt, sealed, withheld};
use crate::{target, transfer};

pub fn with_gate<T>(
    session: &Session,
    ask: impl FnOnce(&Gate) -> Result<T, counterfoil_gate::Error>,
) -> Result<T> {
    let _progress = session.known_actor().and_then(|actor| session.local.join("checking", &actor.name));
    let rules = Rules::of(&session.team()?.policy);
    Ok(ask(&Gate {
        repo: session.paths.git(),
        common_dir: session.paths.common.clone(),
        slots: session.home.slots(&session.paths.ledger()),
        logs: session.paths.store().join("logs"),
        secret: session.home.dir.clone(),
        hidden: session.secret_paths()?,
        rules,
        progress: &|progress| session.console.progress(progress),
    })?)
}

/// The whole output of a run, if it ran on this machine.
pub fn log_of(ledger: &Ledger, run: &Run) -> Option<PathBuf> {
    let digest =
        run.output_sha256.as_ref().filter(|digest| digest.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
    Some(ledger.paths.store().join("logs").join(format!("{digest}.log"))).filter(|path| path.exists())
}

/// Gives a verdict on every submitted order that no other process is judging. One that a suspended process
/// holds is an error.
pub fn evaluate_waiting(session: &Session) -> Result<Vec<(Id, Result<Order>)>> {
    let waiting =
        session.index().orders_in(OrderState::Submitted, usize::MAX)?.into_iter().map(|order| order.id);
    let queued = sharing::queued_subjects(session);
    let left = waiting.filter(|id| !session.local.is_running("gate", id.as_str()) && !queued.contains(id));
    let judge = |id: &Id| {
        if session.local.is_busy("gate", id.as_str()) && !session.local.is_running("gate", id.as_str()) {
            let message = format!("no verdict can be given while it is held by {}", gate_holder(session, id));
            return Err(Error::new(ErrorCode::GateCannotTell, message)
                .hint("resume or end that process; then: foil gate"));
        }
        evaluate(session, id)
    };
    Ok(left.map(|id| (id.clone(), judge(&id))).collect())
}

/// The submitted orders that another process is judging, each with that process.
pub fn being_evaluated(ledger: &Ledger) -> Result<Vec<(Id, String)>> {
    let waiting =
        ledger.index().orders_in(OrderState::Submitted, usize::MAX)?.into_iter().map(|order| order.id);
    let held = waiting.filter(|id| ledger.local.is_running("gate", id.as_str()));
    Ok(held.map(|id| (id.clone(), gate_holder(ledger, &id))).collect())
}

fn gate_holder(ledger: &Ledger, id: &Id) -> String {
    counterfoil_local::lock_holder(&ledger.local.path("gate", id.as_str()))
}

pub fn evaluate(session: &Session, id: &Id) -> Result<Order> {
    judge_held(session, id, session.local.begin("gate", id.as_str())?)
}

pub(crate) fn judge_held(session: &Session, id: &Id, judging: ActivityGuard) -> Result<Order> {
    session.refresh()?;
    let order = session.order(id)?;
    let Some(submission) = order.submission.as_ref().filter(|_| order.state == OrderState::Submitted) else {
        return Ok(order);
    };
    let (gate, work) = (session.gate_identity()?, &submission.work);
    let papers = Papers { order: session.file(&order.text)?, report: report_of(session, &order)? };
    let judgement = if let Some(rejection) = withheld::verdict_on_withheld(session, &order, work)? {
        rejection
    } else {
        transfer::bring_work(session, &order)?;
        // Offline the target as it was last seen has to do, and landing checks the merge anyway.
        let _ = transfer::fetch_target(session);
        transfer::bring_large_files(session, &order)?;
        let base = base::base_of(session, &order, work, &target::target(session)?)?;
        let mut judgement = findings_on(session, &order, work, &base, papers.report.as_deref())?;
        withheld::drop_output(&order, work, &mut judgement);
        target::pin(session, id.as_str(), &work.commit).map(|()| judgement)?
    };
    let written = append::append(session, &gate, None, &|draft| {
        let receipt = receipt::seal(&order, &papers, &judgement, draft, &session.team()?, &gate)?;
        let receipt = draft.add("outbox", &gate.name, &draft.name(id, "receipt.json"), &receipt);
        Ok(Action::Verdict {
            order: id.clone(),
            submission: submission.number,
            judgement: judgement.clone(),
            receipt,
        })
    })
    .and_then(Delivery::recorded);
    drop(judging);
    match written {
        // Another machine's gate was first, with the same submission.
        Err(error)
            if error.code == ErrorCode::WrongState
                && session
                    .order(id)
                    .is_ok_and(|now| now.verdict.is_some() && now.submissions == order.submissions) =>
        {
            session.order(id)
        }
        Err(error) if matches!(error.code, ErrorCode::CommitMoved | ErrorCode::WrongState) => {
            let message = format!("{id} changed while it was being judged, so the verdict is void");
            Err(Error::new(ErrorCode::OrderMovedDuringVerdict, message).hint(format!("foil log {id}")))
        }
        // It was free when it was looked at. Looked at again, it is a finding.
        Err(error) if error.code == ErrorCode::ProofUsed => evaluate(session, id),
        written => written.and_then(|_| land::settle(session, id)),
    }
}

pub fn report_of(ledger: &Ledger, order: &Order) -> Result<Option<Vec<u8>>> {
    let path = order.submission.as_ref().and_then(|submission| submission.work.report.as_deref());
    path.map(|path| ledger.file(path)).transpose()
}

/// Whether an order's worker wrote it, and if so, the paths of its Files that the operator has agreed to.
pub(super) fn authorship(ledger: &Ledger, order: &Order) -> Result<(bool, Vec<String>)> {
    if order.workers.iter().all(|worker| worker != order.author()) {
        return Ok((false, Vec::new()));
    }
    let team = ledger.team()?;
    if order.amended.as_ref().unwrap_or(&order.filed).by == *team.operator() {
        return Ok((true, order.spec.files.clone()));
    }
    let mut granted = Vec::new();
    for request in ledger.index().approved_scope(&order.id)? {
        if let (RequestKind::Scope { paths, .. }, Some(answer)) = (request.wish, request.answer) {
            granted.extend(paths.into_iter().filter(|_| answer.by == *team.operator()));
        }
    }
    Ok((true, granted))
}

pub(crate) fn findings_on(
    session: &Session,
    order: &Order,
    work: &SubmittedWork,
    base: &Base,
    report: Option<&[u8]>,
) -> Result<Judgement> {
    let (commit, since) = (&work.commit, base.commit.as_ref());
    let (is_self_written, granted) = authorship(session, order)?;
    let sealed = sealed::sealed_files(session, order)?;
    let handed_in = counterfoil_gate::Work {
        sealed: &sealed,
        report,
        foreign: &base.foreign,
        is_self_written,
        granted: &granted,
        ..counterfoil_gate::Work::new(&order.spec, since, commit)
    };
    let facts = |judgement: &Judgement| -> Result<_> {
        let target = target::target(session)?;
        let has = |code| judgement.findings.iter().any(|finding| finding.code == code);
        let position = match (base.is_on_target, &work.since) {
            (false, _) => Position::Branch { tip: if has(Code::OutOfScope) { target.tip()? } else { None } },
            (true, Some(_)) => Position::Range,
            (true, None) => Position::SinceClaim {
                is_unclaimed: has(Code::NoChange) && is_unclaimed_work(session, order, commit)?,
            },
        };
        Ok(LedgerFacts {
            order: &order.id,
            position,
            trusted_ancestor: base::trusted_ancestor(session, order, base, &target)?,
            receipts: proofs::check_proofs(session, order, judgement, report)?,
            stale_inputs: Inputs::on(session, &target).stale(order, since.map(CommitId::as_str), commit)?,
            found_at_submission: work.uncommitted.clone(),
            target: target.name,
        })
    };
    let judgement = with_gate(session, |gate| {
        let judgement = gate.judge(&handed_in)?;
        Ok(facts(&judgement).and_then(|facts| Ok(gate.conclude(&handed_in, judgement, facts)?)))
    })??;
    draft::mask(session, judgement)
}

/// The findings of `rerun` on verified work at another commit. A test that fails on `base` too is excused, unless
/// the work had fixed it. Without a `base`, the verdict's is used.
pub(super) fn findings_again(
    session: &Session,
    order: &Order,
    base: Option<&CommitId>,
    commit: &CommitId,
    rerun: impl FnOnce(&Gate, &counterfoil_gate::Work) -> Result<Vec<Finding>, counterfoil_gate::Error>,
) -> Result<Vec<Finding>> {
    let (judged, report) =
        (order.verdict.as_ref().map(|verdict| &verdict.judgement), report_of(session, order)?);
    let base = base.or_else(|| judged?.base.as_ref());
    let sealed = sealed::sealed_files(session, order)?;
    let work = counterfoil_gate::Work {
        sealed: &sealed,
        report: report.as_deref(),
        fixed: judged.map_or(&[], |judged| &judged.tests.fixed),
        ..counterfoil_gate::Work::new(&order.spec, base, commit)
    };
    draft::mask(session, with_gate(session, |gate| rerun(gate, &work))?)
}

/// Whether a commit was made since the order, keeps to its Files, and is no other order's.
fn is_unclaimed_work(ledger: &Ledger, order: &Order, commit: &CommitId) -> Result<bool> {
    let options = ["diff-tree", "-r", "-z", "--root", "--name-only", "--format=%ct", commit];
    let listing = String::from_utf8_lossy(&ledger.paths.git().run(&options)?).into_owned();
    let mut fields = listing.split_terminator('\0').map(|field| field.trim_start_matches('\n'));
    let is_recent = fields.next().and_then(|time| time.parse().ok()) >= Some(order.filed.time.as_second());
    let files = Scope::new(&order.spec.files).ok().filter(|_| is_recent);
    Ok(files.is_some_and(|files| fields.all(|path| files.contains(path)))
        && !base::commits_of_others(ledger, order, order.filed.time)?.contains(commit))
}
