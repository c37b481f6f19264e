//! Repairing the ledger: fetching what its remote still has, and accounting for the rest.
//!
//! A shared ledger never gives an event up. It still counts on the other machines, so the two would
//! disagree about who holds what.

use std::path::Path;
use std::rc::Rc;

use counterfoil_core::integrity::{LedgerProblem, ProblemCode};
use counterfoil_core::{remotes, verify};
use counterfoil_ledger::remote::{GitRemote, Remote, Transport};
use counterfoil_ledger::store::{Repository, Store};
use counterfoil_ledger::{Delivery, Session, append, store};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Caller, Console, Home, Progress, RepoPaths};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::Action;
use counterfoil_model::team::Role;
use serde_json::json;
use tempfile::TempDir;

/// An empty ledger beside the real one, which goes when this is dropped.
pub(crate) struct ScratchLedger {
    pub paths: RepoPaths,
    pub repository: Repository,
    _folder: TempDir,
}

impl ScratchLedger {
    pub fn beside(real: &RepoPaths) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("foil-scratch.").tempdir_in(&real.common);
        let folder = folder.at("write to", &real.common)?;
        let paths = real.with_store(folder.path().into());
        let repository = Repository { dir: paths.ledger() };
        repository.create(real.hash()?)?;
        Ok(Self { paths, repository, _folder: folder })
    }
}

/// Puts back from the remote what a shared ledger has lost, and returns the problems that this ended.
///
/// It works on a ledger that is too damaged to open. It changes no history, so anyone may.
pub fn fetch_lost(dir: &Path, caller: Caller, console: Rc<dyn Console>) -> Result<Vec<LedgerProblem>> {
    let (paths, home) = (RepoPaths::find(dir)?, Home::from_environment()?);
    Remote::put_back(&paths, &home)?;
    let Some(remote) = Remote::of(&paths)? else { return Ok(Vec::new()) };
    let verify = || verify::ledger(dir, caller.clone(), console.clone()).map(|found| found.problems);
    let mut problems = verify()?;
    let repository = Repository { dir: paths.ledger() };
    // Git fetches nothing into a repository whose ref is broken.
    if !problems.iter().any(LedgerProblem::is_loss)
        && repository.broken_tip().is_none()
        && Store::open(&paths, &home)?.losses_given_up()?.is_empty()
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
    repository.mend_from(&copy.repository, &[])?;
    // Without a tip that was verified here, nothing says that the remote's ledger is the team's.
    let verified = home.memory(&repository.dir).recall();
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
    let act =
        Action::Repair { commits, notes: others.iter().map(|problem| problem.message.clone()).collect() };
    let intent = json!(["repair"]);
    // A request would be built on the very events that it asks to give up.
    if session.caller.host.is_some() && loss.is_none() {
        return append::append_or_request(session, &intent, &|_| Ok(act.clone()))
            .and_then(Delivery::recorded)
            .map(|_| problems);
    }
    if session.caller.host.is_some() || session.actor()?.role != Role::Operator {
        return Err(Error::new(ErrorCode::OperatorOnly, "only the operator can repair the ledger")
            .hint("foil ask -m TEXT"));
    }
    let hand = session.identity()?;
    if loss.is_some() {
        verify::replay(session, true)?;
    }
    // The remote comes first: it may have what a rewind took, and if it is silent nothing is given up.
    remotes::restore(session)?;
    session.store.restore(&session.store.lock()?)?;
    append::append(session, &hand, Some(&intent), &|_| Ok(act.clone()))?.recorded()?;
    let repository = &session.store.repository;
    repository.disguises().iter().try_for_each(|name| repository.remove_disguise(name))?;
    session.mirror().rebuild()?;
    Ok(problems)
}
