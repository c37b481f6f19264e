//! Verifying the ledger from its root, and naming its damage.

use std::path::Path;
use std::rc::Rc;

use counterfoil_ledger::index::Index;
use counterfoil_ledger::{Ledger, Session, store};
use counterfoil_local::{Caller, Console, Progress, disk};
use counterfoil_model::error::{ErrorCode, Result};
use counterfoil_model::id::abbreviate;
use jiff::Timestamp;
use serde::Serialize;

use crate::alarms::Freshness;
use crate::{alarms, status, sync};

/// One thing that is wrong with the ledger.
#[derive(Debug, Clone, Serialize)]
pub struct LedgerProblem {
    /// `invalid-commit`, `rewound`, `disguised`, `unreadable`, `remote-rewound` or `remote-rewritten`.
    pub code: &'static str,
    /// A commit of the ledger, or a path in it.
    pub subject: String,
    pub message: String,
    #[serde(skip)]
    pub since: Option<Timestamp>,
}

#[derive(Debug, Default)]
pub struct Verification {
    /// Every commit, invalid ones included.
    pub events: usize,
    pub problems: Vec<LedgerProblem>,
    /// The index said something that the events do not, and was rebuilt.
    pub index_was_wrong: bool,
}

impl LedgerProblem {
    /// Part of the ledger cannot be read, which only a backup or the remote mends.
    pub fn is_loss(&self) -> bool {
        self.code == "unreadable" || store::is_loss(&self.message)
    }
}

/// Replays everything from the root, past the index. Damage is an answer here, not an error.
pub fn verify(dir: &Path, caller: Caller, console: Rc<dyn Console>) -> Result<Verification> {
    match sync::start_session(dir, caller, console)
        .and_then(|session| sync::catch_up(&session).and_then(|()| replay_all(&session, false)))
    {
        Err(error) if error.code == ErrorCode::LedgerDamaged => {
            let problem = LedgerProblem {
                code: "unreadable",
                subject: "ledger".into(),
                message: error.message,
                since: None,
            };
            Ok(Verification { problems: vec![problem], ..Verification::default() })
        }
        verified => verified,
    }
}

/// The index may know events whose objects are lost. It keeps them until the loss is accepted.
pub fn replay_all(session: &Session, accepts_loss: bool) -> Result<Verification> {
    let (head, digest) =
        session.index().transaction(|| Ok((session.index().head()?, session.index().digest()?)))?;
    session.console.progress(Progress::Started { what: "replaying the ledger" });
    let report = |done, all| session.console.advance(done, all);
    let fresh = session.store.replay_afresh(&head, &report);
    session.console.progress(Progress::Finished);
    let fresh = fresh?;
    let has_loss = problems_by(session, &fresh)?.iter().any(LedgerProblem::is_loss);
    let index_was_wrong = (accepts_loss || !has_loss) && fresh.digest()? != digest;
    if index_was_wrong {
        session.store.rebuild_index(&session.store.lock()?)?;
    }
    let _ = session.store.lock().and_then(|_lock| session.mirror().rebuild());
    let _ = status::publish_status(session, Freshness::Recent);
    Ok(Verification {
        events: fresh.head()?.position as usize,
        problems: problems_by(session, &fresh)?,
        index_was_wrong,
    })
}

/// The damage that is known without reading history.
pub fn problems(ledger: &Ledger) -> Result<Vec<LedgerProblem>> {
    problems_by(ledger, ledger.index())
}

fn problems_by(ledger: &Ledger, index: &Index) -> Result<Vec<LedgerProblem>> {
    let repository = &ledger.store.repository;
    let mut problems = Vec::new();
    if let Some(rewind) = ledger.store.rewind() {
        let now = rewind.found.as_deref().filter(|found| !found.is_empty()).map_or("nothing", abbreviate);
        let lost = if rewind.recoverable { "" } else { ", and the later events are gone" };
        let was = abbreviate(&rewind.remembered);
        let message = match &rewind.obstacle {
            Some(cause) => format!("the ledger cannot be followed back from {now} to {was}: {cause}"),
            None => format!("the ledger was rewound from {was} to {now}{lost}"),
        };
        let since = disk::modified(&repository.dir.join("refs/heads"));
        problems.push(LedgerProblem { code: "rewound", subject: rewind.remembered, message, since });
    }
    problems.extend(alarms::remote_problem(ledger));
    for fault in index.faults()? {
        let cause = fault.fault.unwrap_or_default();
        let message = format!("ledger commit {} has no effect: {cause}", abbreviate(&fault.commit));
        let since = Some(fault.time.min(Timestamp::now()));
        problems.push(LedgerProblem { code: "invalid-commit", subject: fault.commit, message, since });
    }
    for path in repository.disguises() {
        let message = format!("{path} makes git show other history than the ledger holds; it has no effect");
        let since = disk::modified(&repository.dir.join(&path));
        problems.push(LedgerProblem { code: "disguised", subject: path, message, since });
    }
    Ok(problems)
}
