//! The state machine: whether an event is allowed in the current state, and what it changes.
//!
//! Writing and replay call the same [`apply`], so an event means the same to both. Who signed the
//! event is checked before it gets here. No rule reads a clock.

mod alarms;
mod approval;
mod attempts;
mod compatibility;
mod filing;
mod mail;
mod outcome;
mod roster;
mod then;
mod work;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use compatibility::{check_known_checks, check_known_landing, check_known_request};
pub use work::may_claim;

use crate::alarm;
use crate::error::{ErrorCode, Refusal};
use crate::event::{Action, Event, Pins};
use crate::id::{Id, IdKind};
use crate::item::Item;
use crate::macros::refusal;
use crate::message::{Message, MessageState};
use crate::order::{EventRef, Order, OrderState};
use crate::request::Request;
use crate::team::{MemberName, Role, Team};

/// The longest note, reason or command that an event may carry, in bytes.
pub(crate) const MAX_NOTE: usize = 64 * 1024;

/// The state before an event.
pub trait Records {
    fn item(&self, id: &Id) -> Option<Item>;
    /// The items whose [`Item::links`] include this id.
    fn linked_to(&self, id: &Id) -> Vec<Id>;
}

/// Everything that one event changes.
#[derive(Debug, Default)]
pub struct Changes {
    pub team: Option<Team>,
    /// New and changed items, in the order they were first touched.
    pub items: Vec<Item>,
    /// Who should be notified that an item changed, although it is not in their inbox.
    pub news: Vec<(MemberName, Id)>,
    pub raised: Option<alarm::Alarm>,
    /// An alarm that was acknowledged or cleared.
    pub acknowledged: Option<(Id, alarm::AlarmCode, String)>,
    /// Invalid commits that are now accounted for.
    pub repaired: Vec<String>,
}

type Result<T = ()> = std::result::Result<T, Refusal>;

pub fn apply(event: &Event, team: &Team, records: &dyn Records) -> Result<Changes> {
    if let Action::Init { members, policy } = &event.action {
        return roster::init(event, team, members, policy);
    }
    let member = team.member(&event.actor).filter(|member| !member.revoked);
    let role = member.ok_or_else(|| not_a_member(&event.actor))?.role;
    if let Some(departure) = team.left.as_ref().filter(|_| event.action != Action::Settle) {
        return Err(departure.refusal());
    }
    let mut transaction =
        Transaction { event, role, team, records, changes: Changes::default(), positions: BTreeMap::new() };
    transaction.apply(&event.action)?;
    Ok(transaction.changes)
}

/// One event being applied. It sees its own changes laid over the records.
struct Transaction<'a> {
    event: &'a Event,
    role: Role,
    team: &'a Team,
    records: &'a dyn Records,
    changes: Changes,
    /// Where each changed item is in `changes.items`.
    positions: BTreeMap<Id, usize>,
}

impl Transaction<'_> {
    fn apply(&mut self, action: &Action) -> Result {
        self.check_role(action)?;
        match action {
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
            Action::Verdict { order, submission, evaluation, receipt } => {
                self.verdict(order, *submission, evaluation, receipt)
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
            Action::Send { content } => self.send(content),
            Action::Import { messages } => self.import(messages),
            Action::Read { message } => self.read(message),
            Action::Done { message, note } => self.close(message, MessageState::Done, note),
            Action::Refuse { subject, note } if subject.kind() == IdKind::Order => self.halt(subject, note),
            Action::Refuse { subject, note } => self.close(subject, MessageState::Refused, note),
            Action::Cancel { subject, note } if subject.kind() == IdKind::Request => {
                self.withdraw(subject, note)
            }
            Action::Cancel { subject, note } => self.cancel(subject, note),
            Action::Ask { request, note, kind } => self.ask(request, note, kind),
            Action::Answer { subject, hold: Some(hold), approve, note } => {
                self.answer_hold(subject, hold, *approve, note)
            }
            Action::Answer { subject, approve, note, .. } => self.answer(subject, *approve, note),
            Action::Use { request } => self.use_approval(request),
            Action::Ack { alarm, code, subject, note } => self.acknowledge(alarm, *code, subject, note),
            Action::Raise { alarm } => self.raise(alarm),
            Action::Clear { alarm, code, subject } => self.clear(alarm, *code, subject),
        }
    }

    /// Only a gate may take a gate's actions, and it may take few others.
    fn check_role(&self, action: &Action) -> Result {
        let is_gate = self.role == Role::Gate;
        let allowed = match action {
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
            Refusal::new(ErrorCode::NotAllowed, format!("{who} {}", crate::describe::action(action)), "")
        })
    }

    fn actor(&self) -> &MemberName {
        &self.event.actor
    }

    fn is_operator(&self) -> bool {
        self.role == Role::Operator
    }

    fn operator_only(&self, what: &str) -> Result {
        require(self.is_operator(), || {
            let hint = format!("ask {}: foil ask -m \"…\"", self.team.operator());
            Refusal::new(ErrorCode::OperatorOnly, format!("only the operator can {what}"), hint)
        })
    }
    fn author_or_operator(&self, order: &Order, step: &str) -> Result {
        require(self.is_operator() || order.author() == self.actor(), || {
            let (id, author) = (&order.id, order.author());
            let message = format!("only its author, {author}, or the operator can {step} {id}");
            Refusal::new(ErrorCode::NotYours, message, format!("foil send {author} --reply-to {id} -m \"…\""))
        })
    }

    fn event_ref(&self, note: &str) -> Result<EventRef> {
        check_length(note)?;
        let Event { ref actor, time, ref id, unattended, .. } = *self.event;
        Ok(EventRef { by: actor.clone(), time, event: id.clone(), unattended, note: note.into() })
    }

    /// A name in an event is exact: no alias, no other case.
    fn check_recipient(&self, name: &str) -> Result {
        let found = &self.team.recipient(name)?.name;
        require(found == name, || refusal!(UnknownName, "nobody is named {name}"))
    }

    fn check_listed(&self, path: &str) -> Result {
        require(self.event.files.iter().any(|file| file.path == path), || {
            refusal!(MissingFile, "the event does not list {path}")
        })
    }

    fn check_unused(&self, id: &Id, kind: IdKind) -> Result {
        require(id.kind() == kind && self.item(id).is_none(), || {
            refusal!(BadId, "{id} cannot name a new {kind}")
        })
    }

    fn item(&self, id: &Id) -> Option<Item> {
        self.positions.get(id).map(|at| self.changes.items[*at].clone()).or_else(|| self.records.item(id))
    }

    fn order(&self, id: &Id) -> Result<Order> {
        self.item(id).and_then(Item::into_order).ok_or_else(|| not_a(IdKind::Order, id))
    }

    fn message(&self, id: &Id) -> Result<Message> {
        self.item(id).and_then(Item::into_message).ok_or_else(|| not_a(IdKind::Message, id))
    }

    fn request(&self, id: &Id) -> Result<Request> {
        self.item(id).and_then(Item::into_request).ok_or_else(|| not_a(IdKind::Request, id))
    }

    fn put(&mut self, item: impl Into<Item>) -> Result {
        let mut item = item.into();
        if let Item::Order(order) = &mut item {
            order.touched = self.event.time;
        }
        match self.positions.get(item.id()) {
            Some(at) => self.changes.items[*at] = item,
            None => {
                self.positions.insert(item.id().clone(), self.changes.items.len());
                self.changes.items.push(item);
            }
        }
        Ok(())
    }

    fn notify(&mut self, agent: &MemberName, about: &Id) {
        if agent != self.actor() {
            self.changes.news.push((agent.clone(), about.clone()));
        }
    }

    /// Gives the order a state, and notifies those who have to act on it.
    fn move_to(&mut self, mut order: Order, state: OrderState, note: &str) -> Result {
        order.effort.on_transition(order.state == OrderState::Halted, state == OrderState::Halted);
        order.state = state;
        if order.claim.is_none() || state.is_over() {
            order.end_claim(self.event.time);
        }
        order.moved = self.event_ref(note)?;
        let id = order.id.clone();
        if let Some(worker) =
            order.worker().filter(|_| !matches!(state, OrderState::InReview | OrderState::Landed))
        {
            self.notify(worker, &id);
        }
        if state.may_land() || state.has_landed() || matches!(state, OrderState::Halted | OrderState::Blocked)
        {
            self.notify(order.author(), &id);
        }
        if order.is_ready() && order.to.is_none() {
            self.notify(&crate::team::ANYONE.into(), &id);
        }
        self.put(order)
    }
}

fn require(condition: bool, refusal: impl FnOnce() -> Refusal) -> Result {
    if condition { Ok(()) } else { Err(refusal()) }
}

fn check_length(note: &str) -> Result {
    require(note.len() <= MAX_NOTE, || {
        let message = format!("the text has {} bytes, and the limit is {MAX_NOTE}", note.len());
        Refusal::new(ErrorCode::TooLarge, message, "send long text as a message, and name it here")
    })
}

/// Commit ids reach git's command line, so nothing else is accepted.
fn check_commit(commit: &str) -> Result {
    let is_id = [40, 64].contains(&commit.len()) && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    require(is_id, || refusal!(BadCommit, "a commit must be named by its whole id"))
}

fn check_pins(pins: Option<&Pins>) -> Result {
    let ids = pins
        .iter()
        .flat_map(|pins| pins.objects.values().map(Option::as_deref).chain([pins.commit.as_deref()]));
    ids.flatten().try_for_each(check_commit)
}

fn not_a_member(name: &str) -> Refusal {
    refusal!(Revoked, "{name} is not on the team, or has been revoked")
}

fn not_a(kind: IdKind, id: &Id) -> Refusal {
    refusal!(UnknownId, "there is no {kind} {id}", "foil show {id} says what it is")
}

/// Refuses a step that the order's state does not allow, and names the one that it does.
pub fn wrong_state(order: &Order, step: &str) -> Refusal {
    let id = &order.id;
    let hint = match order.state {
        OrderState::Halted if order.hold.is_some() => {
            format!("it needs the operator's decision: foil wait {id}")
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
