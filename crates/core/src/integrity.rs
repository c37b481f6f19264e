//! Damage to the ledger that can be detected without replaying it. [`crate::verify`] does the replay.

use counterfoil_ledger::Ledger;
use counterfoil_ledger::index::Index;
use counterfoil_ledger::remote::{RemoteErrorKind, SyncState};
use counterfoil_local::disk;
use counterfoil_model::error::Result;
use counterfoil_model::id::abbreviate;
use jiff::Timestamp;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ProblemCode {
    InvalidCommit,
    Rewound,
    Disguised,
    Unreadable,
    RemoteRewound,
    RemoteRewritten,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct LedgerProblem {
    pub code: ProblemCode,
    /// A commit of the ledger, or a path in it.
    pub subject: String,
    pub message: String,
    #[serde(skip)]
    pub since: Option<Timestamp>,
    #[serde(skip)]
    is_loss: bool,
}

impl LedgerProblem {
    fn new(code: ProblemCode, subject: String, message: String, since: Option<Timestamp>) -> Self {
        Self { code, subject, message, since, is_loss: code == ProblemCode::Unreadable }
    }

    pub(crate) fn unreadable(message: String) -> Self {
        Self::new(ProblemCode::Unreadable, "ledger".into(), message, None)
    }

    /// Whether part of the ledger cannot be read, which only a backup or the remote can fix.
    pub fn is_loss(&self) -> bool {
        self.is_loss
    }

    /// Whether the damage is to the remote's copy rather than this machine's.
    pub fn is_remote(&self) -> bool {
        matches!(self.code, ProblemCode::RemoteRewound | ProblemCode::RemoteRewritten)
    }
}

/// The damage that is known without reading the history.
pub fn problems(ledger: &Ledger) -> Result<Vec<LedgerProblem>> {
    problems_in(ledger, ledger.index())
}

pub(crate) fn problems_in(ledger: &Ledger, index: &Index) -> Result<Vec<LedgerProblem>> {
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
        let is_loss = rewind.is_loss;
        let problem = LedgerProblem::new(ProblemCode::Rewound, rewind.remembered, message, since);
        problems.push(LedgerProblem { is_loss, ..problem });
    }
    problems.extend(remote_problem(ledger));
    for fault in index.faults()? {
        let cause = fault.fault.unwrap_or_default();
        let message = format!("ledger commit {} has no effect: {cause}", abbreviate(&fault.commit));
        let since = Some(fault.time.min(Timestamp::now()));
        let problem = LedgerProblem::new(ProblemCode::InvalidCommit, fault.commit.into(), message, since);
        problems.push(LedgerProblem { is_loss: fault.is_loss, ..problem });
    }
    for path in repository.history_overrides() {
        let message = format!("{path} makes git show a history that is not the ledger's; it has no effect");
        let since = disk::modified(&repository.dir.join(&path));
        problems.push(LedgerProblem::new(ProblemCode::Disguised, path, message, since));
    }
    Ok(problems)
}

/// Reported if the remote was last seen without history that it had accepted.
fn remote_problem(ledger: &Ledger) -> Option<LedgerProblem> {
    let (error, since) = SyncState::of(&ledger.paths).damage.filter(|_| ledger.is_shared())?;
    let is_rewound = error.code == RemoteErrorKind::RemoteRewound;
    let code = if is_rewound { ProblemCode::RemoteRewound } else { ProblemCode::RemoteRewritten };
    let subject = abbreviate(&ledger.index().head().ok()?.tip?).into();
    Some(LedgerProblem::new(code, subject, error.message, Some(since)))
}
