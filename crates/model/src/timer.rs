//! Timers: the alarms that an item will raise if it stays in its current state.
//!
//! Inactivity produces no event, so each item carries timers that become alarms when their limits pass.

use jiff::Timestamp;

use crate::alarm::{Alarm, AlarmCode, Hint, HintCommand as Command, TimeLimit};
use crate::describe;
use crate::event::{Blocker, EventRef};
use crate::id::Id;
use crate::item::Item;
use crate::message::{Message, MessageState};
use crate::order::{Order, OrderState};
use crate::policy::Policy;
use crate::request::Request;
use crate::team::{ANYONE, MemberName};
use crate::text::one_line;
use crate::then::ThenWaitCause;
use crate::verdict::CheckStatus;

/// An alarm that becomes active once `limit` has passed since `alarm.since`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Timer {
    pub limit: TimeLimit,
    pub alarm: Alarm,
}

/// The timers that run on an item in its current state.
pub fn timers(item: &Item) -> Vec<Timer> {
    match item {
        Item::Order(order) => [state_timer, bypass_timer, then_timer, engine_timer]
            .iter()
            .filter_map(|timer| timer(order))
            .collect(),
        Item::Message(message) => message_timer(message).into_iter().collect(),
        Item::Request(request) if item.is_open() => vec![request_timer(request)],
        Item::Request(_) => Vec::new(),
    }
}

fn alarm_since(code: AlarmCode, subject: &Id, start: &EventRef) -> Alarm {
    Alarm::new(code, subject.as_str(), start.event.as_str(), start.time)
}

fn approve_or_deny(id: &Id) -> Hint {
    Hint::from(Command::Approve(id.clone())).and(", or ").and(Command::Deny(id.clone()))
}

fn show_and(id: &Id, text: &str, command: impl Into<Hint>) -> Hint {
    Hint::from(Command::Show(id.clone())).and(text).and(command)
}

fn request_timer(request: &Request) -> Timer {
    let (id, asker, to) = (&request.id, &request.asked.by, &request.to);
    let message = format!("{asker} asks {to} in {id}: {}", one_line(&describe::request(request), 100));
    let alarm = alarm_since(AlarmCode::RequestWaiting, id, &request.asked).waiting_on(to);
    // An agent finds a request in its inbox. Only a person has to be alerted immediately.
    let limit = if request.is_for_operator { TimeLimit::Now } else { TimeLimit::Pickup };
    Timer { limit, alarm: alarm.with_message(message, approve_or_deny(id)) }
}

fn message_timer(message: &Message) -> Option<Timer> {
    let (id, to) = (message.id(), &message.content.to);
    let tell = Hint::from(format!("tell {to}: "));
    let (limit, code, start, problem, hint) = match (message.state, &message.read) {
        (MessageState::Sent, _) => {
            let hint = tell.and(Command::Read(id.clone()));
            (TimeLimit::Unread, AlarmCode::Unread, &message.sent, "has not read", hint)
        }
        // A reply expects no answer, or two polite agents would never finish.
        (MessageState::Read, Some(receipt)) if message.content.reply_to.is_none() => {
            let hint = tell.and("reply, or ").and(Command::Done(id.clone()));
            (TimeLimit::Answer, AlarmCode::Unanswered, &receipt.mark, "read but never closed", hint)
        }
        _ => return None,
    };
    let unverified = if message.imported.is_some() { " (unverified)" } else { "" };
    let subject = one_line(&message.content.subject, 60);
    let text = format!("{to} {problem} {id} from {}{unverified}: {subject}", message.from);
    Some(Timer { limit, alarm: alarm_since(code, id, start).waiting_on(to).with_message(text, hint) })
}

fn state_timer(order: &Order) -> Option<Timer> {
    use TimeLimit::{Now, Pickup, Stale};
    let id = || order.id.clone();
    let name = format!("{} ({})", order.id, one_line(&order.spec.title, 50));
    let mut agent = None;
    let (limit, code, message, hint) = match order.state {
        OrderState::Open | OrderState::Blocked if !order.cancelled_deps.is_empty() => {
            let retry = match order.state {
                OrderState::Open => Command::Amend(id()).written_as("foil amend"),
                _ => Command::Resume(id()).written_as("foil resume"),
            };
            let cancel = Command::Cancel(id()).written_as(format!("foil cancel {}", order.id));
            let message = format!("{name} waits for {}, which was cancelled", order.cancelled_deps[0]);
            (Now, AlarmCode::BlockedForever, message, retry.and(" or ").and(cancel))
        }
        OrderState::Open if order.is_ready() => {
            let to = agent.insert(order.to.clone().unwrap_or_else(|| ANYONE.into()));
            let message = format!("{name} is ready for {to}, and unclaimed");
            (Pickup, AlarmCode::Unclaimed, message, Command::Claim(id()).into())
        }
        OrderState::Blocked => {
            let blocker = order.blocker.as_ref().filter(|blocker| !matches!(blocker, Blocker::Order(_)))?;
            let message =
                format!("{name} is blocked by {}, which no order will clear", describe::blocker(blocker));
            let hint = Hint::from("clear it, then ").and(Command::Resume(id()));
            (Stale, AlarmCode::BlockedForever, message, hint)
        }
        OrderState::Submitted => {
            (Pickup, AlarmCode::GateWaiting, format!("{name} has no verdict"), Command::Gate.into())
        }
        OrderState::InReview => {
            let reviewer = agent.insert(MemberName::from(order.spec.review.as_deref()?));
            let hint = Hint::from(format!("tell {reviewer}: ")).and(Command::Show(id()));
            (Pickup, AlarmCode::ReviewWaiting, format!("{name} waits for a review by {reviewer}"), hint)
        }
        OrderState::Verified | OrderState::Waived => {
            let message = format!("{name} is {} and has not landed", order.state);
            (Pickup, AlarmCode::Unlanded, message, Command::Land(id()).into())
        }
        OrderState::Halted => match order.hold.as_ref().map(|hold| (&hold.forced, &hold.mark)) {
            Some((Some(step), EventRef { by, note, .. })) => {
                agent = Some(by.clone());
                let message = format!("{by} tried to force {name}: {}: {note}", describe::step(step));
                (Now, AlarmCode::Bypass, message, approve_or_deny(&order.id))
            }
            Some((None, _)) => {
                let message = format!("{name} {}", describe::halt(&order.findings()));
                (Now, AlarmCode::Halted, message, approve_or_deny(&order.id))
            }
            None => {
                let message = format!("{} halted {name}: {}", order.moved.by, order.moved.note);
                let hint = Hint::from(Command::Resume(id())).and(", or amend or cancel it");
                (Now, AlarmCode::Halted, message, hint)
            }
        },
        OrderState::Regressed => {
            let hint = show_and(&order.id, "; once it is fixed, ", Command::Recheck(id()));
            (Now, AlarmCode::Regressed, format!("{name} landed, and its checks now fail"), hint)
        }
        _ => return None,
    };
    let alarm = alarm_since(code, &order.id, &order.moved).with_message(message, hint);
    Some(Timer { limit, alarm: Alarm { agent, ..alarm } })
}

fn bypass_timer(order: &Order) -> Option<Timer> {
    let (id, bypass) = (&order.id, order.bypass.as_ref()?);
    let alarm = alarm_since(AlarmCode::Bypass, id, bypass);
    let hint = show_and(id, "; revert or accept it, then ", alarm.ack_hint());
    Some(Timer { limit: TimeLimit::Now, alarm: alarm.with_message(format!("{id}: {}", bypass.note), hint) })
}

/// The engine failed on the last attempt that the budget allowed.
fn engine_timer(order: &Order) -> Option<Timer> {
    let (id, last) = (&order.id, order.effort.given_up()?);
    let alarm = alarm_since(AlarmCode::EngineFailed, id, &last.mark).waiting_on(&last.mark.by);
    let (task, retry) = match order.state {
        OrderState::InReview => (
            "the review of",
            Command::Ack(alarm.id.clone()).written_as(format!("foil ack {id}")).and(" to try again"),
        ),
        _ => ("the work on", Command::Resume(id.clone()).into()),
    };
    let message = format!("{task} {id} by {} failed {}", last.mark.by, last.attempt);
    let hint = show_and(id, "; fix the engine, and ", retry);
    Some(Timer { limit: TimeLimit::Now, alarm: alarm.with_message(message, hint) })
}

fn then_timer(order: &Order) -> Option<Timer> {
    let id = &order.id;
    order.spec.then.as_ref().filter(|_| order.state.has_landed())?;
    let land = Command::Land(id.clone());
    if let Some(wait) = &order.then_wait {
        let limit = match wait.cause {
            // The request has an alarm of its own, and a denial is the operator's answer.
            ThenWaitCause::Asked | ThenWaitCause::Denied => return None,
            ThenWaitCause::Approved => TimeLimit::Pickup,
            ThenWaitCause::Blocked | ThenWaitCause::Broken => TimeLimit::Now,
        };
        let message = format!("the Then of {id} waits: {}", wait.mark.note);
        let alarm = alarm_since(AlarmCode::ThenFailed, id, &wait.mark);
        let hint = show_and(id, "; once it can run, ", land);
        return Some(Timer { limit, alarm: alarm.with_message(message, hint) });
    }
    let (limit, start, problem) = match order.then.as_ref().map(|then| (&then.started, &then.run)) {
        None => (TimeLimit::Pickup, &order.moved, "never started"),
        Some((started, None)) => (TimeLimit::Command, started, "started and never finished"),
        Some((started, Some(run))) if run.result != CheckStatus::Green => (TimeLimit::Now, started, "failed"),
        Some(_) => return None,
    };
    let alarm = alarm_since(AlarmCode::ThenFailed, id, start);
    let hint = match order.then {
        None => land.into(),
        Some(_) => show_and(id, "; finish the step by hand, then ", alarm.ack_hint()),
    };
    Some(Timer { limit, alarm: alarm.with_message(format!("the Then of {id} {problem}"), hint) })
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
pub fn stall_alarm(
    order: &Order,
    activity: WorkerActivity,
    policy: &Policy,
    now: Timestamp,
) -> Option<Alarm> {
    let worker = order.worker().filter(|_| order.state.is_with_worker())?;
    let progress = activity.progress.map_or(order.touched, |seen| seen.max(order.touched));
    let is_recent = |time| now < TimeLimit::Stale.deadline(time, policy);
    if is_recent(progress) {
        return None;
    }
    let (code, problem) = match activity.heartbeat {
        Some(heartbeat) if is_recent(heartbeat) => {
            (AlarmCode::Spinning, "is alive, but has made no check, commit or edit")
        }
        _ => (AlarmCode::Silent, "shows no sign of life"),
    };
    let id = &order.id;
    let message = format!("{worker} {problem} on {} {id} ({})", order.state, one_line(&order.spec.title, 50));
    let alarm = Alarm::new(code, id.as_str(), &progress.to_string(), progress);
    let hint = Hint::from(format!("check on {worker}, or ")).and(Command::Release(id.clone()));
    Some(alarm.waiting_on(worker).with_message(message, hint))
}
