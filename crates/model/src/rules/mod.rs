//! The state machine: whether an event is allowed where it stands, and what it changes.
//!
//! Writing and replay call the same [`apply`], so an event means the same to both. Who signed the
//! event is checked before it gets here. No rule reads a clock.

mod alarms;
mod approval;
mod attempts;
mod filing;
mod mail;
mod outcome;
mod roster;
mod then;
mod work;
mod writer;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use work::may_claim;
pub use writer::{check_known_checks, check_known_landing, check_known_request};

use crate::alarm;
use crate::error::{ErrorCode, Refusal};
use crate::event::{Action, Event};
use crate::id::{Id, IdKind};
use crate::item::Item;
use crate::message::Message;
use crate::order::{EventRef, Order, OrderState};
use crate::request::Request;
use crate::team::{MemberName, Role, Team};

/// The longest note, reason or command that an event may carry, in bytes.
pub(crate) const MAX_NOTE: usize = 64 * 1024;

/// The state before an event.
pub trait Records {
    fn item(&self, id: &Id) -> Option<Item>;
    /// The items whose [`Item::links`] hold this id.
    fn linked_to(&self, id: &Id) -> Vec<Id>;
}

/// Everything that one event changes.
#[derive(Debug, Default)]
pub struct Changes {
    pub team: Option<Team>,
    /// New and changed items, in the order they were first touched.
    pub items: Vec<Item>,
    /// Who should hear that an item moved, though it is not waiting in their inbox.
    pub news: Vec<(MemberName, Id)>,
    pub raised: Option<alarm::Alarm>,
    /// An alarm that was acknowledged or cleared.
    pub acknowledged: Option<(Id, alarm::AlarmCode, String)>,
    /// Invalid commits that are now accounted for.
    pub repaired: Vec<String>,
}

type Outcome = Result<(), Refusal>;

pub fn apply(event: &Event, team: &Team, records: &dyn Records) -> Result<Changes, Refusal> {
    if let Action::Init { members, policy } = &event.action {
        return roster::init(event, team, members, policy);
    }
    let member = team.member(&event.actor).filter(|member| !member.revoked).ok_or_else(|| {
        Refusal::new(
            ErrorCode::Revoked,
            format!("{} is not on the team, or has been revoked", event.actor),
            "",
        )
    })?;
    if let Some(departure) = team.left.as_ref().filter(|_| event.action != Action::Settle) {
        return Err(departure.refusal());
    }
    let mut turn = Turn {
        event,
        role: member.role,
        team,
        records,
        changes: Changes::default(),
        places: BTreeMap::new(),
    };
    turn.act(&event.action)?;
    Ok(turn.changes)
}

/// One event being applied. It sees its own changes laid over the records.
struct Turn<'a> {
    event: &'a Event,
    role: Role,
    team: &'a Team,
    records: &'a dyn Records,
    changes: Changes,
    /// Where each changed item is in `changes.items`.
    places: BTreeMap<Id, usize>,
}

impl Turn<'_> {
    fn act(&mut self, act: &Action) -> Outcome {
        self.check_role(act)?;
        match act {
            Action::Init { .. } | Action::Unknown => Ok(()),
            Action::Enrol { member } => self.enrol(member),
            Action::Rotate { name, key, guarded } => self.rotate(name, key, *guarded),
            Action::Revoke { name } => self.revoke(name),
            Action::Policy { key, value } => self.set_policy(key, value),
            Action::Repair { commits, .. } => self.repair(commits),
            Action::Leave { departure } => self.relocate(Some(departure)),
            Action::Settle => self.relocate(None),
            Action::Order { orders, claim } => self.file(orders, claim.as_ref()),
            Action::Amend { order, terms } => self.amend(order, terms),
            Action::Claim { order, start } => self.claim(order, start),
            Action::Repin { order, pins } => self.repin(order, pins),
            Action::Submit { order, claim, work } => self.submit(order, *claim, work),
            Action::Verdict { order, submission, judgement, receipt } => {
                self.verdict(order, *submission, judgement, receipt)
            }
            Action::Review { order, commit, submission, pass, note } => {
                self.review(order, (commit, *submission), *pass, note)
            }
            Action::Land { order, commit, landed_as } => self.land(order, commit, landed_as),
            Action::LandFailed { order, commit, findings } => self.land_failed(order, commit, findings),
            Action::Arrived { order, commit } => self.arrived(order, commit),
            Action::ThenHeld { order, reason, is_broken } => self.then_held(order, reason, *is_broken),
            Action::KeepWork { order, commit, note } => self.keep_work(order, commit, note),
            Action::ThenStarted { order } => self.then_started(order),
            Action::ThenFinished { order, run } => self.then_finished(order, run),
            Action::Recheck { order, findings, .. } => self.recheck(order, findings),
            Action::Attempt { order, attempt } => self.attempt(order, attempt),
            Action::Halt { order, note } => self.halt(order, note),
            Action::Route { order, to, note } => self.route(order, to, note),
            Action::Requeue { order, blocker } => self.requeue(order, blocker),
            Action::Release { order } => self.release(order),
            Action::Resume { order } => self.resume(order),
            Action::Force { order, step, reason } => self.force(order, step, reason),
            Action::Send { letter } => self.send(letter),
            Action::Import { letters } => self.import(letters),
            Action::Read { message } => self.read(message),
            Action::Done { message, note } => self.close(message, crate::message::MessageState::Done, note),
            Action::Refuse { subject, note } if subject.kind() == IdKind::Order => self.halt(subject, note),
            Action::Refuse { subject, note } => {
                self.close(subject, crate::message::MessageState::Refused, note)
            }
            Action::Cancel { subject, note } if subject.kind() == IdKind::Request => {
                self.withdraw(subject, note)
            }
            Action::Cancel { subject, note } => self.cancel(subject, note),
            Action::Ask { request, note, wish } => self.ask(request, note, wish),
            Action::Answer { subject, hold: Some(hold), approve, note } => {
                self.lift(subject, hold, *approve, note)
            }
            Action::Answer { subject, approve, note, .. } => self.answer(subject, *approve, note),
            Action::Use { request } => self.spend(request),
            Action::Ack { alarm, code, subject, note } => self.acknowledge(alarm, *code, subject, note),
            Action::Raise { alarm } => self.raise(alarm),
            Action::Clear { alarm, code, subject } => self.clear(alarm, *code, subject),
        }
    }

    /// The gate's acts are the gate's alone, and the gate does little else.
    fn check_role(&self, act: &Action) -> Outcome {
        let is_gate = self.role == Role::Gate;
        let allowed = match act {
            Action::Verdict { .. }
            | Action::Land { .. }
            | Action::LandFailed { .. }
            | Action::Arrived { .. }
            | Action::ThenHeld { .. }
            | Action::ThenStarted { .. }
            | Action::ThenFinished { .. }
            | Action::Recheck { .. }
            | Action::Clear { .. } => is_gate,
            // The gate signs for an agent that has no name yet.
            Action::Ask { .. } | Action::Enrol { .. } | Action::Rotate { .. } | Action::Raise { .. } => true,
            Action::Unknown => true,
            _ => !is_gate,
        };
        let who = if is_gate { "a gate cannot" } else { "only a gate can" };
        require(allowed, || {
            Refusal::new(ErrorCode::NotAllowed, format!("{who} {}", crate::describe::act(act)), "")
        })
    }

    fn actor(&self) -> &MemberName {
        &self.event.actor
    }

    fn is_operator(&self) -> bool {
        self.role == Role::Operator
    }

    fn operator_only(&self, what: &str) -> Outcome {
        require(self.is_operator(), || {
            let hint = format!("ask {}: foil ask -m \"…\"", self.team.operator());
            Refusal::new(ErrorCode::OperatorOnly, format!("only the operator can {what}"), hint)
        })
    }

    fn mark(&self, note: &str) -> Result<EventRef, Refusal> {
        check_length(note)?;
        let Event { actor, time, id, unattended, .. } = self.event;
        Ok(EventRef {
            by: actor.clone(),
            time: *time,
            event: id.clone(),
            unattended: *unattended,
            note: note.into(),
        })
    }

    /// A name in an event is exact: no alias, no other case.
    fn check_recipient(&self, name: &str) -> Outcome {
        let found = &self.team.recipient(name)?.name;
        require(found == name, || Refusal::new(ErrorCode::UnknownName, format!("nobody is named {name}"), ""))
    }

    fn check_listed(&self, path: &str) -> Outcome {
        require(self.event.files.iter().any(|file| file.path == path), || {
            Refusal::new(ErrorCode::MissingFile, format!("the event does not list {path}"), "")
        })
    }

    fn check_unused(&self, id: &Id, kind: IdKind) -> Outcome {
        require(id.kind() == kind && self.item(id).is_none(), || {
            Refusal::new(ErrorCode::BadId, format!("{id} cannot name a new {kind}"), "")
        })
    }

    fn item(&self, id: &Id) -> Option<Item> {
        self.places.get(id).map(|at| self.changes.items[*at].clone()).or_else(|| self.records.item(id))
    }

    fn order(&self, id: &Id) -> Result<Order, Refusal> {
        self.item(id).and_then(Item::into_order).ok_or_else(|| not_a(IdKind::Order, id))
    }

    fn message(&self, id: &Id) -> Result<Message, Refusal> {
        self.item(id).and_then(Item::into_message).ok_or_else(|| not_a(IdKind::Message, id))
    }

    fn request(&self, id: &Id) -> Result<Request, Refusal> {
        self.item(id).and_then(Item::into_request).ok_or_else(|| not_a(IdKind::Request, id))
    }

    fn put(&mut self, item: impl Into<Item>) -> Outcome {
        let mut item = item.into();
        if let Item::Order(order) = &mut item {
            order.touched = self.event.time;
        }
        match self.places.get(item.id()) {
            Some(at) => self.changes.items[*at] = item,
            None => {
                self.places.insert(item.id().clone(), self.changes.items.len());
                self.changes.items.push(item);
            }
        }
        Ok(())
    }

    fn tell(&mut self, agent: &MemberName, about: &Id) {
        if agent != self.actor() {
            self.changes.news.push((agent.clone(), about.clone()));
        }
    }

    /// Gives the order a state, and tells those who have to act on it.
    fn move_to(&mut self, mut order: Order, state: OrderState, note: &str) -> Outcome {
        order.effort.on_transition(order.state == OrderState::Halted, state == OrderState::Halted);
        order.state = state;
        if order.claim.is_none() || state.is_over() {
            order.end_claim(self.event.time);
        }
        order.moved = self.mark(note)?;
        let id = order.id.clone();
        if let Some(worker) =
            order.worker().filter(|_| !matches!(state, OrderState::InReview | OrderState::Landed))
        {
            self.tell(worker, &id);
        }
        if state.may_land() || state.has_landed() || matches!(state, OrderState::Halted | OrderState::Blocked)
        {
            self.tell(order.author(), &id);
        }
        if order.is_ready() && order.to.is_none() {
            self.tell(&crate::team::ANYONE.into(), &id);
        }
        self.put(order)
    }
}

fn require(holds: bool, refusal: impl FnOnce() -> Refusal) -> Outcome {
    if holds { Ok(()) } else { Err(refusal()) }
}

fn check_length(note: &str) -> Outcome {
    require(note.len() <= MAX_NOTE, || {
        let message = format!("the text has {} bytes, and the limit is {MAX_NOTE}", note.len());
        Refusal::new(ErrorCode::TooLarge, message, "send long text as a message, and name it here")
    })
}

/// Commit ids reach git's command line, so nothing else may pass for one.
fn check_commit(commit: &str) -> Outcome {
    let is_id = [40, 64].contains(&commit.len()) && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    require(is_id, || Refusal::new(ErrorCode::BadCommit, "a commit must be named by its whole id", ""))
}

fn not_a(kind: IdKind, id: &Id) -> Refusal {
    Refusal::new(
        ErrorCode::UnknownId,
        format!("there is no {kind} {id}"),
        format!("foil show {id} says what it is"),
    )
}

/// Refuses a step that the order's state does not allow, and names the one that it does.
pub fn wrong_state(order: &Order, step: &str) -> Refusal {
    let id = &order.id;
    let hint = match order.state {
        OrderState::Halted if order.hold.is_some() => {
            format!("only the operator's answer moves it: foil wait {id}")
        }
        OrderState::Halted | OrderState::Blocked => {
            format!("{} or the operator can: foil resume {id}", order.author())
        }
        OrderState::Open => format!("it has to be claimed first: foil claim {id}"),
        OrderState::Claimed | OrderState::Rejected => {
            format!("its worker has to pass the gate: foil submit {id}")
        }
        OrderState::Submitted => "it waits for a verdict: foil gate".into(),
        OrderState::InReview => format!("it waits for its review: foil wait {id}"),
        OrderState::Verified | OrderState::Waived => format!("it is ready to land: foil land {id}"),
        OrderState::Landed | OrderState::Regressed | OrderState::Cancelled => {
            "further work needs a new order".into()
        }
    };
    Refusal::new(ErrorCode::WrongState, format!("cannot {step} {id}: it is {}", order.state), hint)
}
