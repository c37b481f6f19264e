//! The rules alone, with no ledger behind them. Every world starts with one order.

mod alarms;
mod attempts;
mod describe;
mod filing;
mod mail;
mod outcome;
mod properties;
mod requests;
mod roster;
mod table;
mod work;

use std::collections::BTreeMap;

use super::{Changes, Records, apply};
use crate::alarm;
use crate::error::Refusal;
use crate::event::{
    Action, Blocker, ClaimStart, Event, FileRef, Filing, ForcedStep, Pins, SubmittedWork, Terms, VERSION,
};
use crate::id::{CommitId, Id, IdKind};
use crate::item::Item;
use crate::order::Order;
use crate::policy::Policy;
use crate::spec::Spec;
use crate::team::{Member, MemberName, Role, Team};
use crate::verdict::{Evaluation, Finding, FindingCode};

/// The operator, the gate, the order's author, its worker, its reviewer and a bystander.
const NAMES: [&str; 6] = ["ada", "gate", "sam", "rex", "winnie", "kit"];
const FILE: &str = "inbox/anyone/2026-01-01/file.md";

/// What can be done to the order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Move {
    Claim,
    Submit,
    Green,
    Red,
    Weakened,
    Pass,
    Fail,
    Land,
    Conflict,
    RecheckRed,
    RecheckGreen,
    Ack,
    Halt,
    Refuse,
    Requeue,
    Route,
    Release,
    Resume,
    Cancel,
    Amend,
    Repin,
    ForceClaim,
    ForceSubmit,
    ForceRoute,
    ForceLand,
    Approve,
    Deny,
}

impl Move {
    /// Who would make it.
    fn actor(self) -> &'static str {
        use Move::*;
        match self {
            Green | Red | Weakened | Land | Conflict | RecheckRed | RecheckGreen => "gate",
            Pass | Fail => "winnie",
            Release | Resume | Cancel | Amend => "sam",
            Ack | Approve | Deny => "ada",
            _ => "rex",
        }
    }
}

#[derive(Clone, Default)]
struct World {
    team: Team,
    items: BTreeMap<Id, Item>,
    /// The events that the rules allowed.
    history: Vec<Event>,
    has_review: bool,
}

impl Records for World {
    fn item(&self, id: &Id) -> Option<Item> {
        self.items.get(id).cloned()
    }

    fn linked_to(&self, id: &Id) -> Vec<Id> {
        self.items.values().filter(|item| item.links().contains(&id)).map(|item| item.id().clone()).collect()
    }
}

fn id() -> Id {
    Id::new(IdKind::Order, [1; 10])
}

/// The id of another item than the first order.
fn other(kind: IdKind, number: u8) -> Id {
    Id::derived(kind, &[&number.to_string()])
}

fn after(has_review: bool, path: &[Move]) -> World {
    let mut world = World::new(has_review);
    world.walk(path);
    world
}

fn commit(number: u32) -> CommitId {
    format!("{number:040}").into()
}

impl World {
    fn new(has_review: bool) -> Self {
        let role = |name| match name {
            "ada" => Role::Operator,
            "gate" => Role::Gate,
            _ => Role::Agent,
        };
        let members =
            NAMES.map(|name| Member::new(&name.into(), role(name), format!("ssh-ed25519 {name}"))).into();
        let mut world = Self { has_review, ..Self::default() };
        world.act("ada", Action::Init { members, policy: Policy::default() }).unwrap();
        let orders = vec![Filing { id: id(), to: None, terms: world.terms() }];
        world.act("sam", Action::Order { orders, claim: None }).unwrap();
        world
    }

    fn terms(&self) -> Terms {
        let spec = Spec {
            files: vec!["a".into()],
            review: self.has_review.then(|| "winnie".into()),
            ..Spec::default()
        };
        Terms { spec, text: FILE.into(), pins: None, then_base: None }
    }

    fn order(&self) -> Order {
        self.item(&id()).and_then(Item::into_order).unwrap()
    }

    fn other_order(&self, number: u8) -> Order {
        self.item(&other(IdKind::Order, number)).and_then(Item::into_order).unwrap()
    }

    fn filing(&self, number: u8, after: &[Id]) -> Filing {
        let mut terms = self.terms();
        terms.spec.after = after.iter().map(|id| id.as_str().into()).collect();
        Filing { id: other(IdKind::Order, number), to: None, terms }
    }

    /// Sam files another order.
    fn file(&mut self, number: u8, after: &[Id]) {
        self.act("sam", Action::Order { orders: vec![self.filing(number, after)], claim: None }).unwrap();
    }

    fn set(&mut self, key: &str, value: &str) {
        self.act("ada", Action::Policy { key: key.into(), value: value.into() }).unwrap();
    }

    /// The next event, a second after the last.
    fn event(&self, actor: &str, act: Action) -> Event {
        Event {
            v: VERSION,
            id: Id::derived(IdKind::Event, &[&self.history.len().to_string()]),
            actor: actor.into(),
            time: jiff::Timestamp::from_second(self.history.len() as i64).unwrap(),
            action: act,
            unattended: false,
            critical: false,
            idempotency: None,
            files: vec![FileRef { path: FILE.into(), sha256: String::new(), size: 0 }],
        }
    }

    /// What the action would change.
    fn changes(&self, actor: &str, act: Action) -> Result<Changes, Refusal> {
        apply(&self.event(actor, act), &self.team, self)
    }

    /// The code of the action's refusal, or "allowed".
    fn answer(&self, actor: &str, act: Action) -> &'static str {
        self.changes(actor, act).map_or_else(|refusal| refusal.code.into(), |_| "allowed")
    }

    fn who_may(&self, act: &Action) -> Vec<&str> {
        NAMES.into_iter().filter(|name| self.changes(name, act.clone()).is_ok()).collect()
    }

    fn who_is_notified(&self, actor: &str, act: Action) -> Vec<MemberName> {
        self.changes(actor, act).unwrap().news.into_iter().map(|(name, _)| name).collect()
    }

    fn act(&mut self, actor: &str, act: Action) -> Result<(), Refusal> {
        let event = self.event(actor, act);
        let changes = apply(&event, &self.team, self)?;
        self.team = changes.team.unwrap_or(self.team.clone());
        self.items.extend(changes.items.into_iter().map(|item| (item.id().clone(), item)));
        self.history.push(event);
        Ok(())
    }

    /// The action for a move. A `mistake` other than 0 submits or names another commit (1), or an earlier number (2).
    fn action(&self, step: Move, mistake: u32) -> Action {
        let (now, order, note) = (self.order(), id(), String::from("why"));
        let number = |current: u32| current.saturating_sub(u32::from(mistake == 2));
        let (claim, submission) = (number(now.claims), number(now.submissions));
        let is_first = now.commit().is_none_or(|known| *known == commit(0));
        let commit = commit(u32::from(is_first == (mistake == 1)));
        let work = SubmittedWork { commit: commit.clone(), since: None, report: None, uncommitted: None };
        let findings = match step {
            Move::Red | Move::Conflict | Move::RecheckRed => {
                vec![Finding::new(FindingCode::CheckFailed, "", "")]
            }
            Move::Weakened => vec![Finding::new(FindingCode::TestsWeakened, "", "")],
            _ => Vec::new(),
        };
        let force = |step| Action::Force { order: id(), step, reason: note.clone() };
        match step {
            Move::Claim => Action::Claim { order, start: ClaimStart::default() },
            Move::Submit => Action::Submit { order, claim, work },
            Move::Green | Move::Red | Move::Weakened => {
                let evaluation = Evaluation { findings, ..Evaluation::empty(&commit, []) };
                Action::Verdict { order, submission, evaluation, receipt: FILE.into() }
            }
            Move::Pass | Move::Fail => {
                Action::Review { order, commit, submission, pass: step == Move::Pass, note }
            }
            Move::Land => Action::Land { order, landed_as: commit.clone(), commit },
            Move::Conflict => Action::LandFailed { order, commit, findings },
            Move::RecheckRed | Move::RecheckGreen => Action::Recheck { order, commit, findings },
            Move::Ack => {
                let alarm = Id::new(IdKind::Alarm, [2; 10]);
                Action::Ack { alarm, code: alarm::AlarmCode::Regressed, subject: order.as_str().into(), note }
            }
            Move::Halt => Action::Halt { order, note },
            Move::Refuse => Action::Refuse { subject: order, note },
            Move::Requeue => Action::Requeue { order, blocker: Blocker::Note(note) },
            Move::Route => Action::Route { order, to: "rex".into(), note },
            Move::Release => Action::Release { order },
            Move::Resume => Action::Resume { order },
            Move::Cancel => Action::Cancel { subject: order, note },
            Move::Amend => Action::Amend { order, terms: self.terms() },
            Move::Repin => Action::Repin { order, pins: Pins { commit: None, objects: BTreeMap::new() } },
            Move::ForceClaim => force(ForcedStep::Claim { start: ClaimStart::default() }),
            Move::ForceSubmit => force(ForcedStep::Submit { work }),
            Move::ForceRoute => force(ForcedStep::Route { to: "rex".into() }),
            Move::ForceLand => force(ForcedStep::Land),
            Move::Approve | Move::Deny => {
                let hold = now
                    .hold
                    .filter(|_| mistake == 0)
                    .map_or(self.history[0].id.clone(), |hold| hold.mark.event);
                Action::Answer { subject: order, hold: Some(hold), approve: step == Move::Approve, note }
            }
        }
    }

    fn play(&mut self, step: Move) -> Result<(), Refusal> {
        self.act(step.actor(), self.action(step, 0))
    }

    fn walk(&mut self, path: &[Move]) {
        path.iter().for_each(|step| self.play(*step).unwrap_or_else(|refusal| panic!("{path:?}: {refusal}")));
    }
}
