//! Alarms: things that stay red until someone deals with them.
//!
//! A stall makes no event, so an item carries timers instead: each becomes an alarm when its limit
//! has passed. Alarms that need a look at the machine are put together in core.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::describe;
use crate::event::Blocker;
use crate::id::{Id, IdKind};
use crate::item::Item;
use crate::message::{self, Message};
use crate::order::{EventRef, Order, OrderState};
use crate::policy::Policy;
use crate::team::{ANYONE, MemberName};
use crate::text::one_line;
use crate::then::ThenWaitCause;
use crate::unknown::UnknownCode;
use crate::verdict::Colour;

/// In order of urgency.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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

crate::verdict::display_as_json_name!(AlarmCode);

// Replay asks these. They name no later code, so a version that knows it and one that does not judge alike.
impl AlarmCode {
    /// Only says that someone is slow to pick a thing up, so its author may acknowledge it.
    pub fn is_mild(self) -> bool {
        matches!(self, Self::Unread | Self::Unanswered | Self::Unclaimed | Self::Unlanded)
    }

    /// Says what a hook, a runner or a probe saw, so an event has to raise it.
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

    /// A gate may end it when its cause is seen to have gone, with no need for a person.
    pub(crate) fn can_clear(self) -> bool {
        self.can_raise() && self != Self::Fabrication
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alarm {
    /// The same on every machine, and new for each fresh occurrence.
    pub id: Id,
    pub code: AlarmCode,
    /// The id of the order, message or request; otherwise a commit, or names.
    pub subject: String,
    /// Who it waits on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<MemberName>,
    pub since: Timestamp,
    pub message: String,
    pub hint: String,
}

impl Alarm {
    /// `episode` tells this occurrence from an earlier one that was acknowledged.
    pub fn new(code: AlarmCode, subject: &str, episode: &str, since: Timestamp) -> Self {
        Self {
            id: Id::derived(IdKind::Alarm, &[&code.to_string(), subject, episode]),
            code,
            subject: subject.into(),
            agent: None,
            since,
            message: String::new(),
            hint: String::new(),
        }
    }

    pub fn with_message(self, message: impl AsRef<str>, hint: impl Into<String>) -> Self {
        Self { message: one_line(message.as_ref(), 200), hint: hint.into(), ..self }
    }

    pub fn waiting_on(self, agent: &MemberName) -> Self {
        Self { agent: Some(agent.clone()), ..self }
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
    /// Work that waits to be picked up is both unread and standing still: the shorter limit holds.
    Pickup,
    /// The time limit of a command.
    Command,
}

crate::verdict::display_as_json_name!(TimeLimit);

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

/// An alarm that is raised once its limit has passed since `alarm.since`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Timer {
    pub limit: TimeLimit,
    pub alarm: Alarm,
}

/// The timers that run on an item in its present state.
pub fn timers(item: &Item) -> Vec<Timer> {
    match item {
        Item::Order(order) => {
            [state_timer(order), bypass(order), then(order), engine(order)].into_iter().flatten().collect()
        }
        Item::Message(message) => message_timer(message).into_iter().collect(),
        Item::Request(request) if item.is_open() => {
            let (id, asker) = (&request.id, &request.asked.by);
            let alarm =
                from(AlarmCode::RequestWaiting, id, &request.asked).waiting_on(&request.to).with_message(
                    format!("{asker} asks {} in {id}: {}", request.to, one_line(&item.subject(), 100)),
                    format!("foil approve {id}, or foil deny {id}"),
                );
            // An agent answers as it would mail. Only a person needs calling at once.
            vec![Timer {
                limit: if request.is_for_operator { TimeLimit::Now } else { TimeLimit::Pickup },
                alarm,
            }]
        }
        Item::Request(_) => Vec::new(),
    }
}

fn from(code: AlarmCode, subject: &Id, mark: &EventRef) -> Alarm {
    Alarm::new(code, subject.as_str(), mark.event.as_str(), mark.time)
}

fn message_timer(message: &Message) -> Option<Timer> {
    let (id, to) = (message.id(), &message.letter.to);
    let doubt = if message.imported.is_some() { " (unverified)" } else { "" };
    let what = format!("{id} from {}{doubt}: {}", message.from, one_line(&message.letter.subject, 60));
    match (message.state, &message.read) {
        (message::MessageState::Sent, _) => {
            let alarm = from(AlarmCode::Unread, id, &message.sent)
                .with_message(format!("{to} has not read {what}"), format!("tell {to}: foil read {id}"));
            Some(Timer { limit: TimeLimit::Unread, alarm: alarm.waiting_on(to) })
        }
        // A reply expects no answer, or two polite agents would never finish.
        (message::MessageState::Read, Some(receipt)) if message.letter.reply_to.is_none() => {
            let alarm = from(AlarmCode::Unanswered, id, &receipt.mark).with_message(
                format!("{to} read but never closed {what}"),
                format!("tell {to}: reply, or foil done {id}"),
            );
            Some(Timer { limit: TimeLimit::Answer, alarm: alarm.waiting_on(to) })
        }
        _ => None,
    }
}

fn state_timer(order: &Order) -> Option<Timer> {
    let id = &order.id;
    let name = format!("{id} ({})", one_line(&order.spec.title, 50));
    let timer = |limit, code, message: String, hint: String| Timer {
        limit,
        alarm: from(code, id, &order.moved).with_message(message, hint),
    };
    let on = |agent: &MemberName, timer: Timer| Timer { alarm: timer.alarm.waiting_on(agent), ..timer };
    let answer = || format!("foil approve {id}, or foil deny {id}");
    Some(match order.state {
        OrderState::Open | OrderState::Blocked if !order.dead_ends.is_empty() => {
            let step = if order.state == OrderState::Open { "amend" } else { "resume" };
            let message = format!("{name} waits for {}, which was cancelled", order.dead_ends[0]);
            timer(
                TimeLimit::Now,
                AlarmCode::BlockedForever,
                message,
                format!("foil {step} or foil cancel {id}"),
            )
        }
        OrderState::Open if order.is_ready() => {
            let to = &order.to.clone().unwrap_or_else(|| ANYONE.into());
            let message = format!("{name} is ready for {to}, and unclaimed");
            on(to, timer(TimeLimit::Pickup, AlarmCode::Unclaimed, message, format!("foil claim {id}")))
        }
        OrderState::Blocked => {
            let blocker = order.blocker.as_ref().filter(|blocker| !matches!(blocker, Blocker::Order(_)))?;
            let message =
                format!("{name} is blocked by {}, which no order will clear", describe::blocker(blocker));
            timer(
                TimeLimit::Stale,
                AlarmCode::BlockedForever,
                message,
                format!("clear it, then foil resume {id}"),
            )
        }
        OrderState::Submitted => timer(
            TimeLimit::Pickup,
            AlarmCode::GateWaiting,
            format!("{name} has no verdict"),
            "foil gate".into(),
        ),
        OrderState::InReview => {
            let reviewer = &MemberName::from(order.spec.review.as_deref()?);
            let message = format!("{name} waits for a review by {reviewer}");
            let hint = format!("tell {reviewer}: foil show {id}");
            on(reviewer, timer(TimeLimit::Pickup, AlarmCode::ReviewWaiting, message, hint))
        }
        OrderState::Verified | OrderState::Waived => {
            let message = format!("{name} is {} and has not landed", order.state);
            timer(TimeLimit::Pickup, AlarmCode::Unlanded, message, format!("foil land {id}"))
        }
        OrderState::Halted => match order.hold.as_ref().map(|hold| (&hold.forced, &hold.mark)) {
            Some((Some(step), mark)) => {
                let message =
                    format!("{} tried to force {name}: {}: {}", mark.by, describe::step(step), mark.note);
                on(&mark.by, timer(TimeLimit::Now, AlarmCode::Bypass, message, answer()))
            }
            Some((None, _)) => {
                let message = format!("{name} {}", describe::halt(&order.findings()));
                timer(TimeLimit::Now, AlarmCode::Halted, message, answer())
            }
            None => {
                let message = format!("{} halted {name}: {}", order.moved.by, order.moved.note);
                timer(
                    TimeLimit::Now,
                    AlarmCode::Halted,
                    message,
                    format!("foil resume {id}, or amend or cancel it"),
                )
            }
        },
        OrderState::Regressed => {
            let message = format!("{name} landed, and its checks now fail");
            timer(
                TimeLimit::Now,
                AlarmCode::Regressed,
                message,
                format!("foil show {id}; once mended, foil recheck {id}"),
            )
        }
        _ => return None,
    })
}

fn bypass(order: &Order) -> Option<Timer> {
    let (id, mark) = (&order.id, order.bypass.as_ref()?);
    let hint = format!("foil show {id}; revert or accept it, then foil ack");
    Some(Timer {
        limit: TimeLimit::Now,
        alarm: from(AlarmCode::Bypass, id, mark).with_message(format!("{id}: {}", mark.note), hint),
    })
}

/// The last attempt that there was room for ended in its engine's failure.
fn engine(order: &Order) -> Option<Timer> {
    let (id, last) = (&order.id, order.effort.given_up()?);
    let (what, hint) = match order.state {
        OrderState::InReview => {
            ("the review of", format!("foil show {id}; mend the engine, and foil ack {id} to try again"))
        }
        _ => ("the work on", format!("foil show {id}; mend the engine, and foil resume {id}")),
    };
    let message = format!("{what} {id} by {} failed {}", last.mark.by, last.attempt);
    Some(Timer {
        limit: TimeLimit::Now,
        alarm: from(AlarmCode::EngineFailed, id, &last.mark)
            .waiting_on(&last.mark.by)
            .with_message(message, hint),
    })
}

fn then(order: &Order) -> Option<Timer> {
    let id = &order.id;
    order.spec.then.as_ref().filter(|_| order.state.has_landed())?;
    if let Some(wait) = &order.then_wait {
        let limit = match wait.cause {
            // The request has an alarm of its own, and a denial is the operator's answer.
            ThenWaitCause::Asked | ThenWaitCause::Denied => return None,
            ThenWaitCause::Approved => TimeLimit::Pickup,
            ThenWaitCause::Blocked | ThenWaitCause::Broken => TimeLimit::Now,
        };
        let alarm = from(AlarmCode::ThenFailed, id, &wait.mark).with_message(
            format!("the Then of {id} waits: {}", wait.mark.note),
            format!("foil show {id}; once it can run, foil land {id}"),
        );
        return Some(Timer { limit, alarm });
    }
    let (limit, mark, cause) = match order.then.as_ref().map(|then| (&then.started, &then.run)) {
        None => (TimeLimit::Pickup, &order.moved, "never started"),
        Some((started, None)) => (TimeLimit::Command, started, "started and never finished"),
        Some((started, Some(run))) if run.result != Colour::Green => (TimeLimit::Now, started, "failed"),
        Some(_) => return None,
    };
    let hint = match order.then {
        None => format!("foil land {id}"),
        Some(_) => format!("foil show {id}; finish the step by hand, then foil ack"),
    };
    Some(Timer {
        limit,
        alarm: from(AlarmCode::ThenFailed, id, mark).with_message(format!("the Then of {id} {cause}"), hint),
    })
}

/// What this machine has seen of a worker since the order last moved.
#[derive(Debug, Clone, Copy, Default)]
pub struct WorkerActivity {
    /// The latest command or hook.
    pub heartbeat: Option<Timestamp>,
    /// The latest step on the order, commit, edit or check.
    pub progress: Option<Timestamp>,
}

/// Whether the worker of a claimed or rejected order has stopped. Progress decides, not heartbeats.
pub fn stall(order: &Order, signs: WorkerActivity, policy: &Policy, now: Timestamp) -> Option<Alarm> {
    let worker = order.worker().filter(|_| order.state.is_with_worker())?;
    let progress = signs.progress.map_or(order.touched, |seen| seen.max(order.touched));
    let is_recent = |time| now < TimeLimit::Stale.deadline(time, policy);
    if is_recent(progress) {
        return None;
    }
    let (code, what) = match signs.heartbeat {
        Some(beat) if is_recent(beat) => {
            (AlarmCode::Spinning, "is alive, but has made no check, commit or edit")
        }
        _ => (AlarmCode::Silent, "shows no sign of life"),
    };
    let id = &order.id;
    let message = format!("{worker} {what} on {} {id} ({})", order.state, one_line(&order.spec.title, 50));
    let alarm = Alarm::new(code, id.as_str(), &progress.to_string(), progress);
    Some(alarm.waiting_on(worker).with_message(message, format!("look in on {worker}, or foil release {id}")))
}
