//! The commands that the simulated team runs, and the outcome that each one reported.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::rc::Rc;
use std::time::Duration;

use counterfoil_ledger::draft::EventDraft;
use counterfoil_ledger::keys::Keys;
use counterfoil_ledger::store::Repository;
use counterfoil_ledger::{Delivery, Ledger, Session, append};
use counterfoil_local::outside::new_id;
use counterfoil_local::{Caller, RepoPaths, Silent, StateKind};
use counterfoil_model::error::{Class, ErrorCode, Result};
use counterfoil_model::event::{Action, ClaimStart, Filing, MessageContent, Terms};
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::order::OrderState;
use counterfoil_model::policy::Policy;
use counterfoil_model::team::{ANYONE, GATE, Member, MemberName, Role};
use serde_json::json;

use super::world::with;
use super::{network, power};
use crate::{join, sync};

const OPERATOR: &str = "ada";
const AGENTS: [&str; 3] = ["rex", "sam", "winnie"];
const ORDER: &str = "# Write a\nObjective: It is there.\nAcceptance:\n- exists: `a`\n\nFiles: a\n";

/// The outcome that a writing command reported.
#[derive(Debug, Clone)]
pub(super) enum Outcome {
    Recorded(Id),
    Queued(Id),
    Refused,
    /// It crashed, or could not tell whether its push arrived.
    Unknown,
    /// An error that no simulated fault explains.
    Broken(String),
}

/// One command, and its repeats under the same idempotency key.
#[derive(Debug, Clone, Default)]
pub(super) struct Record {
    /// Every event that was drafted for it.
    pub events: Vec<Id>,
    pub outcomes: Vec<Outcome>,
}

#[derive(Debug, Clone)]
enum Command {
    File,
    Send(&'static str),
    Claim(Id),
    Release(Id),
    Cancel(Id),
}

/// Runs `work` as a new process of a machine.
pub(super) fn on<T>(machine: usize, work: impl FnOnce(&Session) -> Result<T>) -> Result<T> {
    with(|world| world.running.push(machine));
    let done = open().and_then(|session| work(&session));
    with(|world| world.running.pop());
    done
}

fn open() -> Result<Session> {
    let (dir, home) = with(|world| (world.machine().dir.clone(), world.home()));
    Ok(Session::new(Ledger::open_at(RepoPaths::find(&dir)?, home)?, Caller::default(), Rc::new(Silent)))
        .inspect(sync::check_in)
}

/// Sets up what `init`, `remote add` and `join` would, without running git.
pub(super) fn create_team() -> Result<()> {
    let (count, home) = with(|world| (world.machines.len(), world.home()));
    for machine in 0..count {
        let dir = with(|world| {
            world.running = vec![machine];
            world.machine().dir.clone()
        });
        fs::create_dir_all(dir.join(".git/objects")).unwrap();
        fs::write(dir.join(".git/HEAD"), "ref: refs/heads/main\n").unwrap();
        let paths = RepoPaths::find(&dir)?;
        Repository { dir: paths.ledger() }.create(gix::hash::Kind::Sha1)?;
        let ledger = Ledger::open_unchecked(paths.clone(), home.clone())?;
        let session = Session::new(ledger, Caller::default(), Rc::new(Silent));
        let transport = network::transport(&paths);
        if machine == 0 {
            let draft = EventDraft::new()?;
            let keys = Keys::of(&home, draft.id.as_str());
            let roles = [(OPERATOR, Role::Operator), (GATE, Role::Gate)]
                .into_iter()
                .chain(AGENTS.map(|name| (name, Role::Agent)));
            let members = roles
                .map(|(name, role)| (MemberName::from(name), role))
                .map(|(name, role)| Ok(Member::new(&name, role, keys.generate(&name)?)))
                .collect::<Result<Vec<_>>>()?;
            let signer = keys.signer(&members[0], &Silent)?;
            let (event, _) =
                draft.into_event(&OPERATOR.into(), Action::Init { members, policy: Policy::default() });
            session.store.initialize(&event, &signer)?;
            transport.push(&join::root(&session)?, &[]).unwrap();
        } else {
            session.store.adopt(&session.store.lock()?, transport.fetch().unwrap().tip.as_deref())?;
        }
        if count > 1 {
            fs::write(paths.ledger().join("remote.json"), r#"{"address":"simulated","ref":"ledger"}"#)
                .unwrap();
            // Nothing lands here, so the target is never fetched.
            session.local.save(StateKind::Remote, "landings", &0);
        }
    }
    with(|world| (world.running, world.faults_disabled) = (Vec::new(), false));
    Ok(())
}

/// Runs one command on a machine that is not already running one.
pub(super) fn run_one() {
    let has_started = with(|world| {
        let free: Vec<usize> =
            (0..world.machines.len()).filter(|machine| !world.running.contains(machine)).collect();
        if free.is_empty() {
            return false;
        }
        let (machine, seconds) = (free[world.below(free.len())], world.below(3));
        world.running.push(machine);
        world.advance_time(Duration::from_secs(seconds as u64));
        world.maybe_jump_clock();
        if world.machine().is_partitioned {
            world.machine().is_partitioned = world.below(3) > 0;
        } else if world.is_shared() && world.fault_occurs(8) {
            world.machine().is_partitioned = true;
            world.count_and_log("partition");
        }
        if !world.steps.is_empty() && world.fault_occurs(4) {
            let step = world.below(world.steps.len());
            world.crash_at = Some(world.steps[step]);
        }
        true
    });
    if !has_started {
        return;
    }
    let (key, may_repeat) = with(|world| (world.below(usize::MAX).to_string(), world.below(2) == 0));
    let (mut record, mut chosen) = (Record::default(), None);
    loop {
        let drafted = RefCell::new(Vec::new());
        let outcome = power::catch_crash(|| attempt(&mut chosen, may_repeat.then(|| key.clone()), &drafted));
        if with(|world| world.fault_occurs(if outcome.is_none() { 2 } else { 12 })) {
            power::cut();
        }
        let outcome = outcome.unwrap_or(Outcome::Unknown);
        with(|world| {
            world.log(&format!("{chosen:?}: {outcome:?}"));
            world.count(match outcome {
                Outcome::Recorded(_) => "recorded",
                Outcome::Queued(_) => "queued",
                Outcome::Refused => "refused",
                Outcome::Unknown | Outcome::Broken(_) => "told nothing",
            });
        });
        record.events.extend(drafted.take());
        record.outcomes.push(outcome);
        if !may_repeat || record.outcomes.len() > 2 || with(|world| world.below(3) > 0) {
            break;
        }
    }
    with(|world| {
        world.records.push(record);
        world.running.pop()
    });
}

fn attempt(
    chosen: &mut Option<(&'static str, Command)>,
    key: Option<String>,
    drafted: &RefCell<Vec<Id>>,
) -> Outcome {
    let mut process = || {
        let idle = with(|world| (world.below(2) == 0).then(|| world.machine().idle.pop()).flatten());
        let mut session = idle.map_or_else(open, Ok)?;
        match with(|world| world.below(3)) {
            0 => sync::if_due(&session)?,
            1 => sync::catch_up(&session)?,
            _ => {}
        }
        let (actor, command) = match chosen {
            Some(chosen) => chosen,
            None => chosen.insert(choose(&session)?),
        };
        session.caller =
            Caller { acting_as: Some((*actor).into()), idempotency_key: key.clone(), ..Caller::default() };
        let written =
            append::append(&session, &session.identity()?, Some(&json!(format!("{command:?}"))), &|draft| {
                drafted.borrow_mut().push(draft.id.clone());
                command.action(draft)
            })
            .and_then(Delivery::recorded);
        with(|world| world.machine().idle.push(session));
        written
    };
    match process() {
        Ok(event) => Outcome::Recorded(event.id),
        Err(error) if error.code == ErrorCode::Queued => {
            Outcome::Queued(serde_json::from_value(error.details["event"].clone()).unwrap())
        }
        Err(error) if error.code == ErrorCode::Unconfirmed => Outcome::Unknown,
        Err(error)
            if error.class() == Class::Refused
                || [ErrorCode::Offline, ErrorCode::Contended].contains(&error.code) =>
        {
            Outcome::Refused
        }
        Err(error) => Outcome::Broken(format!("{}: {error}", error.code)),
    }
}

/// Chooses from the process's own view, which may be stale. It prefers the oldest orders, to cause contention.
fn choose(ledger: &Ledger) -> Result<(&'static str, Command)> {
    let first = |state| Ok::<_, counterfoil_model::error::Error>(ledger.index().orders_in(state, 1)?.pop());
    let (open, claimed) = (first(OrderState::Open)?, first(OrderState::Claimed)?);
    let (agent, roll) = with(|world| (AGENTS[world.below(3)], world.below(12)));
    Ok(match (roll, open, claimed) {
        (0..5, Some(order), _) => (agent, Command::Claim(order.id)),
        (2..7, _, Some(order)) => (
            AGENTS.into_iter().find(|agent| order.worker().is_some_and(|worker| worker == agent)).unwrap(),
            Command::Release(order.id),
        ),
        (7, _, Some(order)) => (OPERATOR, Command::Release(order.id)),
        (8, Some(order), _) | (8, _, Some(order)) => (OPERATOR, Command::Cancel(order.id)),
        (0..9, None, _) => (OPERATOR, Command::File),
        // There are only two texts, so that events share objects.
        _ => (agent, Command::Send(["Yes.", "No."][roll % 2])),
    })
}

impl Command {
    fn action(&self, draft: &mut EventDraft) -> Result<Action> {
        Ok(match self.clone() {
            Self::File => {
                let (id, spec) = (
                    new_id(IdKind::Order)?,
                    counterfoil_order::read(ORDER, &BTreeMap::new()).unwrap().remove(0).spec,
                );
                let text = draft.add("inbox", ANYONE, &format!("{}.md", id.as_str()), ORDER.as_bytes());
                Action::Order {
                    orders: vec![Filing {
                        id,
                        to: None,
                        terms: Terms { spec, text, pins: None, then_base: None },
                    }],
                    claim: None,
                }
            }
            Self::Send(body) => {
                let (id, to, subject) = (new_id(IdKind::Message)?, MemberName::from(OPERATOR), body.into());
                let text = draft.add("inbox", &to, &format!("{}.md", id.as_str()), body.as_bytes());
                let attachments = Vec::new();
                Action::Send {
                    content: MessageContent {
                        id,
                        to,
                        subject,
                        text,
                        attachments,
                        reply_to: None,
                        fyi: false,
                        head: None,
                    },
                }
            }
            Self::Claim(order) => Action::Claim { order, start: ClaimStart { base: None, pins: None } },
            Self::Release(order) => Action::Release { order },
            Self::Cancel(subject) => Action::Cancel { subject, note: "Not needed.".into() },
        })
    }
}
