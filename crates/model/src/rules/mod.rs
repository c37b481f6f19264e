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
use crate::event::{Act, Event};
use crate::id::{Id, Kind};
use crate::item::Item;
use crate::message::Message;
use crate::order::{Mark, Order, State};
use crate::request::Request;
use crate::team::{Role, Team};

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
    pub news: Vec<(String, Id)>,
    pub raised: Option<alarm::Alarm>,
    /// An alarm that was acknowledged or cleared.
    pub acknowledged: Option<(Id, alarm::Code, String)>,
    /// Invalid commits that are now accounted for.
    pub repaired: Vec<String>,
}

type Outcome = Result<(), Refusal>;

pub fn apply(event: &Event, team: &Team, records: &dyn Records) -> Result<Changes, Refusal> {
    if let Act::Init { members, policy } = &event.act {
        return roster::init(event, team, members, policy);
    }
    let member = team.member(&event.actor).filter(|member| !member.revoked).ok_or_else(|| {
        Refusal::new(
            ErrorCode::Revoked,
            format!("{} is not on the team, or has been revoked", event.actor),
            "",
        )
    })?;
    if let Some(departure) = team.left.as_ref().filter(|_| event.act != Act::Settle) {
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
    turn.act(&event.act)?;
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
    fn act(&mut self, act: &Act) -> Outcome {
        self.check_role(act)?;
        match act {
            Act::Init { .. } | Act::Unknown => Ok(()),
            Act::Enrol { member } => self.enrol(member),
            Act::Rotate { name, key, guarded } => self.rotate(name, key, *guarded),
            Act::Revoke { name } => self.revoke(name),
            Act::Policy { key, value } => self.set_policy(key, value),
            Act::Repair { commits, .. } => self.repair(commits),
            Act::Leave { departure } => self.relocate(Some(departure)),
            Act::Settle => self.relocate(None),
            Act::Order { orders, claim } => self.file(orders, claim.as_ref()),
            Act::Amend { order, terms } => self.amend(order, terms),
            Act::Claim { order, start } => self.claim(order, start),
            Act::Repin { order, pins } => self.repin(order, pins),
            Act::Submit { order, claim, work } => self.submit(order, *claim, work),
            Act::Verdict { order, submission, judgement, receipt } => {
                self.verdict(order, *submission, judgement, receipt)
            }
            Act::Review { order, commit, submission, pass, note } => {
                self.review(order, (commit, *submission), *pass, note)
            }
            Act::Land { order, commit, landed_as } => self.land(order, commit, landed_as),
            Act::LandFailed { order, commit, findings } => self.land_failed(order, commit, findings),
            Act::Arrived { order, commit } => self.arrived(order, commit),
            Act::ThenHeld { order, reason, is_broken } => self.then_held(order, reason, *is_broken),
            Act::KeepWork { order, commit, note } => self.keep_work(order, commit, note),
            Act::ThenStarted { order } => self.then_started(order),
            Act::ThenFinished { order, run } => self.then_finished(order, run),
            Act::Recheck { order, findings, .. } => self.recheck(order, findings),
            Act::Attempt { order, attempt } => self.attempt(order, attempt),
            Act::Halt { order, note } => self.halt(order, note),
            Act::Route { order, to, note } => self.route(order, to, note),
            Act::Requeue { order, blocker } => self.requeue(order, blocker),
            Act::Release { order } => self.release(order),
            Act::Resume { order } => self.resume(order),
            Act::Force { order, step, reason } => self.force(order, step, reason),
            Act::Send { letter } => self.send(letter),
            Act::Import { letters } => self.import(letters),
            Act::Read { message } => self.read(message),
            Act::Done { message, note } => self.close(message, crate::message::State::Done, note),
            Act::Refuse { subject, note } if subject.kind() == Kind::Order => self.halt(subject, note),
            Act::Refuse { subject, note } => self.close(subject, crate::message::State::Refused, note),
            Act::Cancel { subject, note } if subject.kind() == Kind::Request => self.withdraw(subject, note),
            Act::Cancel { subject, note } => self.cancel(subject, note),
            Act::Ask { request, note, wish } => self.ask(request, note, wish),
            Act::Answer { subject, hold: Some(hold), approve, note } => {
                self.lift(subject, hold, *approve, note)
            }
            Act::Answer { subject, approve, note, .. } => self.answer(subject, *approve, note),
            Act::Use { request } => self.spend(request),
            Act::Ack { alarm, code, subject, note } => self.acknowledge(alarm, *code, subject, note),
            Act::Raise { alarm } => self.raise(alarm),
            Act::Clear { alarm, code, subject } => self.clear(alarm, *code, subject),
        }
    }

    /// The gate's acts are the gate's alone, and the gate does little else.
    fn check_role(&self, act: &Act) -> Outcome {
        let is_gate = self.role == Role::Gate;
        let allowed = match act {
            Act::Verdict { .. }
            | Act::Land { .. }
            | Act::LandFailed { .. }
            | Act::Arrived { .. }
            | Act::ThenHeld { .. }
            | Act::ThenStarted { .. }
            | Act::ThenFinished { .. }
            | Act::Recheck { .. }
            | Act::Clear { .. } => is_gate,
            // The gate signs for an agent that has no name yet.
            Act::Ask { .. } | Act::Enrol { .. } | Act::Rotate { .. } | Act::Raise { .. } => true,
            Act::Unknown => true,
            _ => !is_gate,
        };
        let who = if is_gate { "a gate cannot" } else { "only a gate can" };
        require(allowed, || {
            Refusal::new(ErrorCode::NotAllowed, format!("{who} {}", crate::describe::act(act)), "")
        })
    }

    fn actor(&self) -> &str {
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

    fn mark(&self, note: &str) -> Result<Mark, Refusal> {
        check_length(note)?;
        let Event { actor, time, id, unattended, .. } = self.event;
        Ok(Mark {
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

    fn check_unused(&self, id: &Id, kind: Kind) -> Outcome {
        require(id.kind() == kind && self.item(id).is_none(), || {
            Refusal::new(ErrorCode::BadId, format!("{id} cannot name a new {kind}"), "")
        })
    }

    fn item(&self, id: &Id) -> Option<Item> {
        self.places.get(id).map(|at| self.changes.items[*at].clone()).or_else(|| self.records.item(id))
    }

    fn order(&self, id: &Id) -> Result<Order, Refusal> {
        self.item(id).and_then(Item::into_order).ok_or_else(|| not_a(Kind::Order, id))
    }

    fn message(&self, id: &Id) -> Result<Message, Refusal> {
        self.item(id).and_then(Item::into_message).ok_or_else(|| not_a(Kind::Message, id))
    }

    fn request(&self, id: &Id) -> Result<Request, Refusal> {
        self.item(id).and_then(Item::into_request).ok_or_else(|| not_a(Kind::Request, id))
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

    fn tell(&mut self, agent: &str, about: &Id) {
        if agent != self.actor() {
            self.changes.news.push((agent.into(), about.clone()));
        }
    }

    /// Gives the order a state, and tells those who have to act on it.
    fn move_to(&mut self, mut order: Order, state: State, note: &str) -> Outcome {
        order.effort.follow_move(order.state, state);
        order.state = state;
        if order.claim.is_none() || state.is_over() {
            order.end_claim(self.event.time);
        }
        order.moved = self.mark(note)?;
        let id = order.id.clone();
        if let Some(worker) = order.worker().filter(|_| !matches!(state, State::InReview | State::Landed)) {
            self.tell(worker, &id);
        }
        if state.may_land() || state.has_landed() || matches!(state, State::Halted | State::Blocked) {
            self.tell(order.author(), &id);
        }
        if order.is_ready() && order.to.is_none() {
            self.tell(crate::team::ANYONE, &id);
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

fn not_a(kind: Kind, id: &Id) -> Refusal {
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
        State::Halted if order.hold.is_some() => {
            format!("only the operator's answer moves it: foil wait {id}")
        }
        State::Halted | State::Blocked => format!("{} or the operator can: foil resume {id}", order.author()),
        State::Open => format!("it has to be claimed first: foil claim {id}"),
        State::Claimed | State::Rejected => format!("its worker has to pass the gate: foil submit {id}"),
        State::Submitted => "it waits for a verdict: foil gate".into(),
        State::InReview => format!("it waits for its review: foil wait {id}"),
        State::Verified | State::Waived => format!("it is ready to land: foil land {id}"),
        State::Landed | State::Regressed | State::Cancelled => "further work needs a new order".into(),
    };
    Refusal::new(ErrorCode::WrongState, format!("cannot {step} {id}: it is {}", order.state), hint)
}
