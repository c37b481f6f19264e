//! The current state of a work order. Only `rules` changes one.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::effort::Effort;
pub use crate::event::EventRef;
use crate::event::{Blocker, Filing, ForcedStep, Pins, SubmittedWork};
use crate::id::{CommitId, Id};
use crate::spec::{Check, Spec};
use crate::team::MemberName;
use crate::then::{PastClaim, ThenWait};
use crate::verdict::{CheckResult, CheckRun, Evaluation, Finding};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum OrderState {
    Open,
    Claimed,
    Submitted,
    Rejected,
    InReview,
    Verified,
    Waived,
    Halted,
    Blocked,
    Landed,
    Regressed,
    Cancelled,
}

crate::macros::display_as_json_name!(OrderState);

impl OrderState {
    /// Someone has begun, and it has not landed.
    pub const IN_FLIGHT: [Self; 8] = [
        Self::Halted,
        Self::Rejected,
        Self::Claimed,
        Self::Submitted,
        Self::InReview,
        Self::Verified,
        Self::Waived,
        Self::Blocked,
    ];

    pub fn has_landed(self) -> bool {
        matches!(self, Self::Landed | Self::Regressed)
    }

    pub fn is_over(self) -> bool {
        self.has_landed() || self == Self::Cancelled
    }

    pub fn may_land(self) -> bool {
        matches!(self, Self::Verified | Self::Waived)
    }

    /// The next move is the worker's.
    pub fn is_with_worker(self) -> bool {
        matches!(self, Self::Claimed | Self::Rejected)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    pub id: Id,
    pub state: OrderState,
    pub spec: Spec,
    /// The ledger path of the order's current Markdown.
    pub text: String,
    pub to: Option<MemberName>,
    pub filed: EventRef,
    pub amended: Option<EventRef>,
    /// The event that gave the order its state, or made it ready.
    pub moved: EventRef,
    /// The time of the latest event about it.
    pub touched: Timestamp,
    pub pins: Option<Pins>,
    /// The After orders that have not landed.
    pub waiting_for: Vec<Id>,
    /// Cancelled orders that it waits for.
    #[serde(rename = "dead_ends")]
    pub(crate) cancelled_deps: Vec<Id>,
    pub blocker: Option<Blocker>,
    /// Everyone who ever claimed it. None of them may review it.
    pub workers: Vec<MemberName>,
    pub self_ordered: bool,
    pub claims: u32,
    pub claim: Option<Claim>,
    pub submissions: u32,
    pub submission: Option<Submission>,
    pub verdict: Option<Verdict>,
    /// The latest commits on which a check failed, to notice a flaky one.
    pub(crate) red_commits: Vec<CommitId>,
    pub review: Option<Review>,
    pub hold: Option<Hold>,
    /// The operator's permission for the submitted commit to proceed although it is red.
    pub waiver: Option<EventRef>,
    /// A bypass of the gate that no answer can undo.
    pub bypass: Option<EventRef>,
    pub landing: Option<Landing>,
    /// Why the merge failed, or the latest recheck.
    pub later_findings: Vec<Finding>,
    pub then: Option<Then>,
    /// The amendment that gave it its present Then. None if it was filed with that.
    pub then_amended: Option<EventRef>,
    /// The gate's latest request to run its Then.
    pub then_request: Option<Id>,
    pub then_wait: Option<ThenWait>,
    /// Every claim so far, the present one included.
    #[serde(default)]
    pub past_claims: Vec<PastClaim>,
    /// The operator's permission for its unverified work to stay on the target.
    pub kept: Option<EventRef>,
    pub effort: Effort,
    /// The target's tip at the first claim since its author last intervened. The checks' own files come from there.
    #[serde(rename = "judges_at")]
    pub checks_base: Option<CommitId>,
    /// The proofs that green verdicts on it have used, each under [`proof_id`].
    pub(crate) proofs: Vec<Id>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub worker: MemberName,
    pub number: u32,
    pub base: Option<CommitId>,
    pub time: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Submission {
    pub number: u32,
    #[serde(flatten)]
    pub work: SubmittedWork,
    /// The operator approved forcing this very submission.
    pub approved: Option<EventRef>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    #[serde(flatten)]
    pub evaluation: Evaluation,
    #[serde(flatten)]
    pub mark: EventRef,
    pub receipt: String,
    /// Green on a commit where it had been red.
    pub flaky: bool,
    /// The operator accepted the findings that halted the work.
    pub weakening_approved: Option<EventRef>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    pub commit: CommitId,
    pub pass: bool,
    #[serde(flatten)]
    pub mark: EventRef,
}

/// A halt that only the operator's answer ends.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    /// None when the gate's findings halted the work.
    pub forced: Option<ForcedStep>,
    /// Where a denial returns the order.
    pub(crate) before: OrderState,
    #[serde(flatten)]
    pub mark: EventRef,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landing {
    /// The target's commit that first contained the work.
    pub commit: CommitId,
    pub time: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Then {
    pub(crate) started: EventRef,
    pub run: Option<CheckRun>,
}

/// Names a proof so that the order that used it can be looked up.
pub fn proof_id(nonce: &str) -> Id {
    Id::derived(crate::id::IdKind::Event, &["proof", nonce])
}

impl Order {
    pub(crate) fn new(filing: &Filing, filed: EventRef) -> Self {
        Self {
            id: filing.id.clone(),
            state: OrderState::Open,
            spec: filing.terms.spec.clone(),
            text: filing.terms.text.clone(),
            to: filing.to.clone(),
            amended: None,
            moved: filed.clone(),
            touched: filed.time,
            filed,
            pins: filing.terms.pins.clone(),
            waiting_for: Vec::new(),
            cancelled_deps: Vec::new(),
            blocker: None,
            workers: Vec::new(),
            self_ordered: false,
            claims: 0,
            claim: None,
            submissions: 0,
            submission: None,
            verdict: None,
            red_commits: Vec::new(),
            review: None,
            hold: None,
            waiver: None,
            bypass: None,
            landing: None,
            later_findings: Vec::new(),
            then: None,
            then_amended: None,
            then_request: None,
            then_wait: None,
            past_claims: Vec::new(),
            kept: None,
            effort: Effort::default(),
            checks_base: None,
            proofs: Vec::new(),
        }
    }

    pub fn author(&self) -> &MemberName {
        &self.filed.by
    }

    pub fn worker(&self) -> Option<&MemberName> {
        self.claim.as_ref().map(|claim| &claim.worker)
    }

    /// The submitted commit.
    pub fn commit(&self) -> Option<&CommitId> {
        self.submission.as_ref().map(|submission| &submission.work.commit)
    }

    /// It has landed, and its Then has not started.
    pub fn owes_then(&self) -> bool {
        self.state.has_landed() && self.spec.then.is_some() && self.then.is_none()
    }

    pub(crate) fn end_claim(&mut self, time: Timestamp) {
        if let Some(claim) = self.past_claims.last_mut() {
            claim.ended.get_or_insert(time);
        }
    }
    /// Discards the submission and everything that depends on it.
    pub(crate) fn clear_submission(&mut self) {
        self.submission = None;
        self.verdict = None;
        self.review = None;
        self.waiver = None;
        self.later_findings.clear();
    }

    pub fn is_ready(&self) -> bool {
        self.state == OrderState::Open && self.waiting_for.is_empty()
    }

    /// The orders that must land before this one can move.
    pub fn waits_on(&self) -> impl Iterator<Item = &Id> {
        let blocker = match &self.blocker {
            Some(Blocker::Order(id)) => Some(id),
            _ => None,
        };
        self.waiting_for.iter().chain(blocker).filter(|_| !self.state.is_over())
    }

    /// The unresolved findings on the submitted commit.
    pub fn findings(&self) -> Vec<Finding> {
        let judged = self.verdict.iter().flat_map(|verdict| &verdict.evaluation.findings);
        let accepted = self.verdict.as_ref().is_some_and(|verdict| verdict.weakening_approved.is_some());
        judged.filter(|_| !accepted).chain(&self.later_findings).cloned().collect()
    }

    /// The findings that halted the work, and the operator's acceptance of them.
    pub fn accepted(&self) -> Option<(&[Finding], &EventRef)> {
        let verdict = self.verdict.as_ref()?;
        Some((&verdict.evaluation.findings, verdict.weakening_approved.as_ref()?))
    }

    /// How a check went at the latest verdict.
    pub fn result_of(&self, check: &Check) -> Option<&CheckResult> {
        self.verdict.as_ref()?.evaluation.checks.iter().find(|result| result.check == *check)
    }

    /// The checks of the latest verdict that policy `required` added to the order's own.
    pub fn required_results(&self) -> impl Iterator<Item = &CheckResult> {
        let results = self.verdict.iter().flat_map(|verdict| &verdict.evaluation.checks);
        results.filter(|result| self.spec.checks().all(|check| *check != result.check))
    }

    /// Whose inbox it is in.
    pub fn holder<'a>(&'a self, operator: &'a MemberName) -> Option<&'a str> {
        match self.state {
            OrderState::Open => self.to.as_deref(),
            OrderState::Claimed | OrderState::Rejected => self.worker().map(MemberName::as_str),
            OrderState::InReview => self.spec.review.as_deref(),
            OrderState::Halted if self.hold.is_some() => Some(operator),
            OrderState::Halted => Some(self.author()),
            _ => None,
        }
    }
}
