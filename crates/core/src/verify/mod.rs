//! Verification from the root of trust: of the whole ledger, and of one change against it.

use std::path::Path;
use std::rc::Rc;

use counterfoil_ledger::Session;
use counterfoil_local::{Caller, Console, Progress};
use counterfoil_model::error::{ErrorCode, Result};
use counterfoil_model::log::OrLog;

use crate::alarms::Freshness;
use crate::integrity::LedgerProblem;
use crate::{integrity, status, sync};

mod change;

pub use self::change::{Backing, ChangeOptions, Gap, change};

#[derive(Debug, Default)]
pub struct Verification {
    /// The number of commits, including invalid ones.
    pub events: usize,
    pub problems: Vec<LedgerProblem>,
    /// The index disagreed with the events, and was rebuilt.
    pub index_was_wrong: bool,
}

/// Replays the ledger from its root, ignoring the index. Damage is reported in the result, not as an error.
pub fn ledger(dir: &Path, caller: Caller, console: Rc<dyn Console>) -> Result<Verification> {
    let replayed = sync::start_session(dir, caller, console)
        .and_then(|session| sync::catch_up(&session).and_then(|()| replay(&session, false)));
    match replayed {
        Err(error) if error.code == ErrorCode::LedgerDamaged => Ok(Verification {
            problems: vec![LedgerProblem::unreadable(error.message)],
            ..Verification::default()
        }),
        replayed => replayed,
    }
}

/// Replays an open ledger and rebuilds the index if it is wrong. The index keeps events whose objects are lost,
/// unless `accepts_loss` is set.
pub fn replay(session: &Session, accepts_loss: bool) -> Result<Verification> {
    let (head, digest) =
        session.index().transaction(|| Ok((session.index().head()?, session.index().digest()?)))?;
    session.console.progress(Progress::Started { what: "replaying the ledger" });
    let report = |done, all| session.console.advance(done, all);
    let replayed = session.store.replay_afresh(&head, &report);
    session.console.progress(Progress::Finished);
    let replayed = replayed?;
    let has_loss = integrity::problems_in(session, &replayed)?.iter().any(LedgerProblem::is_loss);
    let index_was_wrong = (accepts_loss || !has_loss) && replayed.digest()? != digest;
    if index_was_wrong {
        session.store.rebuild_index(&session.store.lock()?)?;
    }
    session.store.lock().and_then(|_lock| session.mirror().rebuild()).or_log("rebuild the mirror");
    status::publish(session, Freshness::Recent).or_log("update STATUS.md");
    Ok(Verification {
        events: replayed.head()?.position as usize,
        problems: integrity::problems_in(session, &replayed)?,
        index_was_wrong,
    })
}
