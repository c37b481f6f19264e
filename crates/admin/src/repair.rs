//! Repairs the ledger: fetches what its remote still has, and records the rest of the damage.
//!
//! A shared ledger never abandons an event. The event is still valid on other machines, which would then
//! disagree about who has which order.

use std::path::Path;
use std::rc::Rc;

use counterfoil_core::integrity::{LedgerProblem, ProblemCode};
use counterfoil_core::{remotes, verify};
use counterfoil_ledger::remote::{GitRemote, Remote, Transport};
use counterfoil_ledger::store::{self, Repository, Store};
use counterfoil_ledger::{Delivery, Session, append};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Caller, Console, Home, Progress, RepoPaths};
use counterfoil_model::error::Result;
use counterfoil_model::event::Action;
use counterfoil_model::team::Role;
use serde_json::json;
use tempfile::TempDir;

/// An empty ledger beside the real one, deleted on drop.
pub(crate) struct ScratchLedger {
    pub paths: RepoPaths,
    pub repository: Repository,
    _folder: TempDir,
}

impl ScratchLedger {
    pub fn beside(real: &RepoPaths) -> Result<Self> {
        let folder = TempDir::with_prefix_in("foil-scratch.", &real.common).at("write to", &real.common)?;
        let paths = real.with_store(folder.path().into());
        let repository = Repository { dir: paths.ledger() };
        repository.create(real.hash()?)?;
        Ok(Self { paths, repository, _folder: folder })
    }
}

/// Fetches what a shared ledger has lost, and returns the problems that this fixed.
///
/// It works on a ledger that is too damaged to open. It changes no history, so anyone may run it.
pub fn fetch_lost(dir: &Path, caller: Caller, console: Rc<dyn Console>) -> Result<Vec<LedgerProblem>> {
    let (paths, home) = (RepoPaths::find(dir)?, Home::from_environment()?);
    Remote::restore(&paths, &home)?;
    let Some(remote) = Remote::of(&paths)? else { return Ok(Vec::new()) };
    let verify = || verify::ledger(dir, caller.clone(), console.clone()).map(|found| found.problems);
    let mut problems = verify()?;
    let repository = Repository { dir: paths.ledger() };
    // Git fetches nothing into a repository whose ref is broken.
    if !problems.iter().any(LedgerProblem::is_loss)
        && repository.broken_tip().is_none()
        && Store::open(&paths, &home)?.index.abandoned_objects()?.is_empty()
    {
        return Ok(Vec::new());
    }
    // Git fetches nothing that a ref already leads to, so the copy starts from nothing.
    let copy = ScratchLedger::beside(&paths)?;
    console.progress(Progress::Started { what: "fetching the ledger again" });
    let fetched = GitRemote::new(&copy.paths, &remote).and_then(|transport| transport.tip());
    console.progress(Progress::Finished);
    let tip = fetched.map_err(|error| {
        let message = format!("part of the ledger is lost here, and {error}");
        error
            .with_message(message)
            .hint("repair it once the remote answers, or from a backup: foil restore FOLDER")
    })?;
    repository.complete(paths.hash()?)?;
    repository.copy_lost_objects(&copy.repository, &[])?;
    // Without a tip that was verified here, nothing shows that the remote's ledger is the team's.
    let verified = home.tip_record(&repository.dir).load();
    let broken = repository.broken_tip().filter(|found| verified.is_some() && *found != verified);
    if let Some((found, tip)) = broken.zip(tip) {
        repository.restart_at(&paths, found.as_deref(), &tip)?;
    }
    let remaining = verify()?;
    problems.retain(|problem| remaining.iter().all(|other| other.subject != problem.subject));
    Ok(problems)
}

/// Restores a rewound ledger, and records an event that accounts for all damage. Returns that damage.
pub fn repair(session: &Session) -> Result<Vec<LedgerProblem>> {
    let problems = verify::replay(session, false)?.problems;
    if problems.is_empty() {
        return Ok(problems);
    }
    let loss = problems.iter().find(|problem| problem.is_loss());
    if let Some(loss) = loss.filter(|_| session.is_shared()) {
        return Err(store::damaged(format!("{}, and the remote lacks it too", loss.message))
            .hint("run foil repair on a machine that has it all and then here, or: foil restore FOLDER"));
    }
    let (faults, others): (Vec<&LedgerProblem>, Vec<&LedgerProblem>) =
        problems.iter().partition(|problem| problem.code == ProblemCode::InvalidCommit);
    let commits = faults.iter().map(|problem| problem.subject.clone()).collect();
    let action =
        Action::Repair { commits, notes: others.iter().map(|problem| problem.message.clone()).collect() };
    let intent = json!(["repair"]);
    // With a loss there is no request, since it would be built on the events that it asks to abandon.
    if session.caller.host.is_some() && loss.is_none() {
        return append::append_or_request(session, &intent, &|_| Ok(action.clone()))
            .and_then(Delivery::recorded)
            .map(|_| problems);
    }
    if session.caller.host.is_some() || session.actor()?.role != Role::Operator {
        return Err(crate::operator_only("repair the ledger"));
    }
    let identity = session.identity()?;
    if loss.is_some() {
        verify::replay(session, true)?;
    }
    // The remote comes first: it may have what a rewind removed, and nothing is abandoned if it is
    // unreachable.
    remotes::restore(session)?;
    session.store.restore(&session.store.lock()?)?;
    append::append(session, &identity, Some(&intent), &|_| Ok(action.clone()))?.recorded()?;
    let repository = &session.store.repository;
    repository.history_overrides().iter().try_for_each(|name| repository.remove_history_override(name))?;
    session.mirror().rebuild()?;
    Ok(problems)
}
