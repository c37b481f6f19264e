//! Alarms: problems that stay visible until someone deals with them.
//!
//! Most come from an item's [timers](crate::timer). Those that depend on the machine's state are built in core.

mod hint;

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::hint::CommandSpan;
pub use self::hint::{Hint, HintCommand, HintPart};
use crate::id::{Id, IdKind};
use crate::policy::Policy;
use crate::team::MemberName;
use crate::text::one_line;
use crate::unknown::UnknownCode;

/// In order of urgency.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum AlarmCode {
    LedgerDamaged,
    Bypass,
    Fabrication,
    WatchFailed,
    Offline,
    Undelivered,
    Queued,
    ProviderDown,
    EngineFailed,
    Regressed,
    ThenFailed,
    Deadlock,
    Halted,
    RequestWaiting,
    Silent,
    Spinning,
    StaleInput,
    Drift,
    BlockedForever,
    GateWaiting,
    ReviewWaiting,
    Unlanded,
    Unread,
    Unanswered,
    Unclaimed,
    #[serde(untagged)]
    Unknown(UnknownCode),
}

crate::macros::display_as_json_name!(AlarmCode);

// Replay calls these. They must not list codes that were added later, so that all versions agree on what is valid.
impl AlarmCode {
    /// Only means that someone is slow to pick an item up, so the item's author may acknowledge it.
    pub fn is_mild(self) -> bool {
        matches!(self, Self::Unread | Self::Unanswered | Self::Unclaimed | Self::Unlanded)
    }

    /// Reports what a hook, runner or probe observed, so only an event can raise it.
    pub fn is_raised(self) -> bool {
        matches!(self, Self::Fabrication | Self::ProviderDown | Self::Drift | Self::Unknown(_))
    }

    /// An event may raise it.
    pub(crate) fn can_raise(self) -> bool {
        !self.is_mild()
            && !matches!(
                self,
                Self::LedgerDamaged
                    | Self::Bypass
                    | Self::WatchFailed
                    | Self::Offline
                    | Self::Undelivered
                    | Self::Queued
                    | Self::EngineFailed
                    | Self::Regressed
                    | Self::ThenFailed
                    | Self::Deadlock
                    | Self::Halted
                    | Self::RequestWaiting
                    | Self::Silent
                    | Self::Spinning
                    | Self::StaleInput
                    | Self::BlockedForever
                    | Self::GateWaiting
                    | Self::ReviewWaiting
            )
    }

    /// A gate may clear it once its cause has gone, without a person.
    pub(crate) fn can_clear(self) -> bool {
        self.can_raise() && self != Self::Fabrication
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Alarm {
    /// The same on every machine, and new for each fresh occurrence.
    pub id: Id,
    pub code: AlarmCode,
    /// The id of the order, message or request; otherwise a commit, or names.
    pub subject: String,
    /// Who it waits on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<MemberName>,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub since: Timestamp,
    pub message: String,
    pub hint: Hint,
    /// For a deadlock, the members and the items that its cycle runs through. It is never stored.
    #[serde(skip)]
    pub cycle: Vec<String>,
}

impl Alarm {
    /// `episode` distinguishes this occurrence from an earlier one that was acknowledged.
    pub fn new(code: AlarmCode, subject: &str, episode: &str, since: Timestamp) -> Self {
        Self {
            id: Id::derived(IdKind::Alarm, &[&code.to_string(), subject, episode]),
            code,
            subject: subject.into(),
            agent: None,
            since,
            message: String::new(),
            hint: Hint::default(),
            cycle: Vec::new(),
        }
    }

    pub fn with_message(self, message: impl AsRef<str>, hint: impl Into<Hint>) -> Self {
        Self { message: one_line(message.as_ref(), 200), hint: hint.into(), ..self }
    }

    /// `foil ack` in a hint, linked to the full command that acknowledges this alarm.
    pub fn ack_hint(&self) -> Hint {
        HintCommand::Ack(self.id.clone()).written_as("foil ack")
    }

    pub fn through(self, cycle: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { cycle: cycle.into_iter().map(|node| node.to_string()).collect(), ..self }
    }

    pub fn waiting_on(self, agent: &MemberName) -> Self {
        Self { agent: Some(agent.clone()), ..self }
    }
}

/// An alarm as the index stores it. Unlike an event or JSON output, it keeps the commands of the hint.
#[derive(Serialize, Deserialize)]
pub struct IndexedAlarm {
    #[serde(flatten)]
    alarm: Alarm,
    commands: Vec<CommandSpan>,
}

impl From<Alarm> for IndexedAlarm {
    fn from(mut alarm: Alarm) -> Self {
        Self { commands: std::mem::take(&mut alarm.hint.commands), alarm }
    }
}

impl From<IndexedAlarm> for Alarm {
    fn from(IndexedAlarm { mut alarm, commands }: IndexedAlarm) -> Self {
        alarm.hint.commands = commands;
        alarm
    }
}

/// Which policy sets a timer's length.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TimeLimit {
    Now,
    Stale,
    Unread,
    Answer,
    /// Work that waits to be picked up is both unread and stalled, so the shorter limit applies.
    Pickup,
    /// The time limit of a command.
    Command,
}

crate::macros::display_as_json_name!(TimeLimit);

impl TimeLimit {
    pub fn length(self, policy: &Policy) -> Duration {
        match self {
            Self::Now => Duration::ZERO,
            Self::Stale => policy.stale_after(),
            Self::Unread => policy.unread_after(),
            Self::Answer => policy.answer_after(),
            Self::Pickup => Self::Stale.length(policy).min(Self::Unread.length(policy)),
            Self::Command => policy.check_timeout(),
        }
    }

    pub fn deadline(self, since: Timestamp, policy: &Policy) -> Timestamp {
        since.checked_add(self.length(policy)).unwrap_or(Timestamp::MAX)
    }
}
