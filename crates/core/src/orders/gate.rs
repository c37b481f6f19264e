//! Access to the gate: setting it up for this repository, and rerunning an order's checks.

use std::path::PathBuf;

use counterfoil_gate::{Gate, Rules};
use counterfoil_ledger::{Ledger, Session, draft};
use counterfoil_local::StateKind;
use counterfoil_model::error::Result;
use counterfoil_model::id::CommitId;
use counterfoil_model::order::Order;
use counterfoil_model::verdict::{CheckRun, Finding};

use super::sealed;

/// Runs `ask` with a gate that is set up for this repository and policy.
pub fn with_gate<T>(
    session: &Session,
    ask: impl FnOnce(&Gate) -> Result<T, counterfoil_gate::Error>,
) -> Result<T> {
    let _progress =
        session.known_actor().and_then(|actor| session.local.join(StateKind::Checking, &actor.name));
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

/// The findings of `rerun` on verified work at another commit. A test that fails on `base` too is excused, unless
/// the work had fixed it. Without a `base`, the verdict's is used.
pub(crate) fn rerun_checks(
    session: &Session,
    order: &Order,
    base: Option<&CommitId>,
    commit: &CommitId,
    rerun: impl FnOnce(&Gate, &counterfoil_gate::Work) -> Result<Vec<Finding>, counterfoil_gate::Error>,
) -> Result<Vec<Finding>> {
    let (evaluation, report) =
        (order.verdict.as_ref().map(|verdict| &verdict.evaluation), submitted_report(session, order)?);
    let base = base.or_else(|| evaluation?.base.as_ref());
    let sealed = sealed::load_files(session, order)?;
    let work = counterfoil_gate::Work {
        sealed: &sealed,
        report: report.as_deref(),
        fixed: evaluation.map_or(&[], |evaluation| &evaluation.tests.fixed),
        ..counterfoil_gate::Work::new(&order.spec, base, commit)
    };
    draft::mask(session, with_gate(session, |gate| rerun(gate, &work))?)
}

/// The report that was submitted with the order, if any.
pub fn submitted_report(ledger: &Ledger, order: &Order) -> Result<Option<Vec<u8>>> {
    let path = order.submission.as_ref().and_then(|submission| submission.work.report.as_deref());
    path.map(|path| ledger.file(path)).transpose()
}

/// The file with the full output of a run, if it ran on this machine.
pub fn log_path(ledger: &Ledger, run: &CheckRun) -> Option<PathBuf> {
    let digest =
        run.output_sha256.as_ref().filter(|digest| digest.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
    Some(ledger.paths.store().join("logs").join(format!("{digest}.log"))).filter(|path| path.exists())
}
