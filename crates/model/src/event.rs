//! Events: the only thing that changes state. One is the `event.json` of one ledger commit.
//!
//! This module is the stored format. Fields are only ever added, with a default.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::alarm;
use crate::attempt::Attempt;
use crate::id::{CommitId, Id};
use crate::policy::Policy;
use crate::spec::Spec;
use crate::team::{Departure, Member, MemberName};
use crate::unknown::{UnknownKind, keep_unknown_kinds};
use crate::verdict::{CheckRun, Evaluation, Finding};

/// The ledger format that this program reads and writes.
pub const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub v: u32,
    pub id: Id,
    pub actor: MemberName,
    /// The signer's clock. It starts alarms' timers and never decides validity.
    pub time: Timestamp,
    #[serde(flatten)]
    pub action: Action,
    /// The operator's key was used with no person at a terminal.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unattended: bool,
    /// A reader that does not know the kind, or the setting, must stop rather than skip it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub critical: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotency: Option<Idempotency>,
    /// Every file that this event's commit adds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileRef>,
}

/// Who did something, when, and in which event.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventRef {
    pub by: MemberName,
    pub time: Timestamp,
    pub event: Id,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unattended: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Idempotency {
    pub key: String,
    /// A digest of the command's request, to distinguish a retry from a reused key.
    pub digest: String,
    /// Whose key it is, where a gate signs the outcome of their command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<MemberName>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRef {
    pub path: String,
    pub sha256: String,
    pub size: u64,
}

/// What an event does. A field named `text`, `report` or `receipt` is the path of a listed file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Action {
    Init {
        members: Vec<Member>,
        policy: Policy,
    },
    Enrol {
        member: Member,
    },
    Rotate {
        name: MemberName,
        key: String,
        guarded: bool,
    },
    Revoke {
        name: MemberName,
    },
    Policy {
        key: String,
        value: String,
    },
    /// Accounts for invalid commits, and for damage outside the history.
    Repair {
        commits: Vec<String>,
        notes: Vec<String>,
    },
    /// Closes the ledger on its current remote.
    Leave {
        departure: Departure,
    },
    /// Reopens it at its new location.
    Settle,

    Order {
        orders: Vec<Filing>,
        claim: Option<ClaimStart>,
    },
    Amend {
        order: Id,
        terms: Terms,
    },
    Claim {
        order: Id,
        start: ClaimStart,
    },
    Repin {
        order: Id,
        pins: Pins,
    },
    Submit {
        order: Id,
        claim: u32,
        work: SubmittedWork,
    },
    Verdict {
        order: Id,
        submission: u32,
        #[serde(rename = "judgement")]
        evaluation: Evaluation,
        receipt: String,
    },
    Review {
        order: Id,
        commit: CommitId,
        submission: u32,
        pass: bool,
        note: String,
    },
    Land {
        order: Id,
        commit: CommitId,
        landed_as: CommitId,
    },
    LandFailed {
        order: Id,
        commit: CommitId,
        findings: Vec<Finding>,
    },
    /// The work was found on the target with no green verdict.
    Arrived {
        order: Id,
        commit: CommitId,
    },
    /// A Then cannot start yet, and why.
    ThenHeld {
        order: Id,
        reason: String,
        /// Its slot could not be prepared, so waiting for other orders will not help.
        is_broken: bool,
    },
    /// The operator accepts an order's unverified work on the target, up to this commit.
    KeepWork {
        order: Id,
        commit: CommitId,
        note: String,
    },
    ThenStarted {
        order: Id,
    },
    ThenFinished {
        order: Id,
        run: CheckRun,
    },
    Recheck {
        order: Id,
        commit: CommitId,
        findings: Vec<Finding>,
    },
    /// One run of an engine, signed by the agent that it ran for.
    Attempt {
        order: Id,
        attempt: Attempt,
    },
    Halt {
        order: Id,
        note: String,
    },
    Route {
        order: Id,
        to: MemberName,
        note: String,
    },
    Requeue {
        order: Id,
        blocker: Blocker,
    },
    Release {
        order: Id,
    },
    Resume {
        order: Id,
    },
    Force {
        order: Id,
        step: ForcedStep,
        reason: String,
    },

    Send {
        #[serde(rename = "letter")]
        content: MessageContent,
    },
    Import {
        #[serde(rename = "letters")]
        messages: Vec<ImportedMessage>,
    },
    Read {
        message: Id,
    },
    Done {
        message: Id,
        note: String,
    },
    Refuse {
        subject: Id,
        note: String,
    },
    Cancel {
        subject: Id,
        note: String,
    },

    Ask {
        request: Id,
        note: String,
        #[serde(rename = "wish")]
        kind: RequestKind,
    },
    /// For an order, `hold` names the event that halted it, so an answer fits one question only.
    Answer {
        subject: Id,
        hold: Option<Id>,
        approve: bool,
        note: String,
    },
    Use {
        request: Id,
    },
    Ack {
        alarm: Id,
        code: alarm::AlarmCode,
        subject: String,
        note: String,
    },
    Raise {
        alarm: alarm::Alarm,
    },
    Clear {
        alarm: Id,
        code: alarm::AlarmCode,
        subject: String,
    },

    /// A kind from a later version, or the reserved `checkpoint`.
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filing {
    pub id: Id,
    pub to: Option<MemberName>,
    #[serde(flatten)]
    pub terms: Terms,
}

/// What an order asks for. `spec.after` contains full ids.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub spec: Spec,
    pub text: String,
    /// None without Inputs, and while an After that may write them has yet to land.
    pub pins: Option<Pins>,
    /// With a Then, the target's tip: its scripts as its author could see them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub then_base: Option<CommitId>,
}

/// The versions of the Inputs on the target.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pins {
    pub commit: Option<CommitId>,
    /// Each Input's git object. None where it did not exist.
    pub objects: BTreeMap<String, Option<String>>,
}

/// Where a claim begins.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClaimStart {
    /// The target's tip.
    pub base: Option<CommitId>,
    /// Taken only by an order that has none yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pins: Option<Pins>,
}

/// What a worker submits.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SubmittedWork {
    pub commit: CommitId,
    /// The start of `--range`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<CommitId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
    /// Found at submission, since the gate may never see the cause: work left in the working tree,
    /// or changes outside Files, for which the commit is not pushed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uncommitted: Option<Finding>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(remote = "Self", rename_all = "lowercase")]
#[schemars(rename = "Blocker")]
pub enum Blocker {
    Order(Id),
    Note(String),
    #[serde(skip)]
    Unknown(UnknownKind),
}

keep_unknown_kinds!(Blocker, None);

/// The step that someone tried to force.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(remote = "Self", tag = "step", rename_all = "lowercase")]
pub enum ForcedStep {
    Claim {
        start: ClaimStart,
    },
    Submit {
        work: SubmittedWork,
    },
    Route {
        to: MemberName,
    },
    Land,
    #[serde(skip)]
    Unknown(UnknownKind),
}

keep_unknown_kinds!(ForcedStep, Some("step"));

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MessageContent {
    pub id: Id,
    pub to: MemberName,
    pub subject: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<Id>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fyi: bool,
    /// The state of the sender's checkout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub head: Option<CheckoutState>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    /// Relative to the sender's checkout, or absolute if it was outside.
    pub source: String,
    /// The copy in the ledger.
    pub copy: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckoutState {
    pub commit: CommitId,
    pub branch: Option<String>,
}

/// A message from a hand-kept mailbox. Its sender is unverified.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImportedMessage {
    #[serde(rename = "letter")]
    pub content: MessageContent,
    pub from: MemberName,
    pub source: String,
    pub open: bool,
}

/// The one thing that a request asks for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(remote = "Self", tag = "for", rename_all = "lowercase")]
pub enum RequestKind {
    /// Permission to do what the note says, or to run exactly this command.
    Permission {
        command: Option<String>,
        /// The command is an order's Then, and the gate asks.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        then: Option<ThenRequest>,
    },
    Scope {
        order: Id,
        paths: Vec<String>,
    },
    /// An action that only the operator may take. Approving the request applies it.
    Act {
        act: Box<Action>,
    },
    #[serde(skip)]
    Unknown(UnknownKind),
}

keep_unknown_kinds!(RequestKind, Some("for"));

/// The Then that a request is for. This is stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThenRequest {
    pub order: Id,
    /// An approval covers the command's scripts as they are here.
    pub commit: CommitId,
    /// The last commit at which the operator wrote or approved those scripts, if any.
    pub since: Option<CommitId>,
    /// The scripts that differ from there.
    pub scripts: Vec<String>,
}
