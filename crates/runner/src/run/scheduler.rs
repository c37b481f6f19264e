//! Picks the tasks that can start now. Each comes with locks that keep other runners from taking it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use counterfoil_core::{members, orders};
use counterfoil_ledger::Session;
use counterfoil_local::StateKind;
use counterfoil_local::live::ActivityGuard;
use counterfoil_model::attempt::Failure;
use counterfoil_model::error::Result;
use counterfoil_model::id::Id;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::{MemberName, Role, Team};
use jiff::Timestamp;

use super::task::{Step, Task};
use super::{attempt, breaker, claims};
use crate::engines::{Engine, EngineConfig};

/// How far down each agent's queue to look for an order whose engine is free.
const LOOKAHEAD: usize = 32;

/// One scheduling pass over the ledger.
pub(super) struct Scheduler<'a> {
    pub session: &'a Session,
    pub config: &'a EngineConfig,
    pub team: Team,
    pub lands: bool,
    pub free_jobs: usize,
    pub free_gates: usize,
    /// False for an order that this runner is working on, or has recently failed on in its current state.
    pub is_eligible: &'a dyn Fn(&Order) -> bool,
    /// How many tasks each agent has.
    pub load: BTreeMap<MemberName, usize>,
    pub tasks: Vec<Task>,
    /// A task will become available later: after a backoff, or when another runner is done.
    pub must_wait: bool,
    /// The locks that other runners held.
    pub held: BTreeSet<PathBuf>,
}

enum Choice<'a> {
    Now(&'a Engine),
    /// Its credential is down, and only an order can tell whether it is back.
    Trial(&'a Engine),
    Later,
    /// Every credential of the agent's is down.
    Never,
}

impl<'a> Scheduler<'a> {
    /// Work that is further along comes first, so that orders finish rather than pile up.
    pub fn fill(&mut self, pinned: Option<&MemberName>) -> Result<()> {
        let (index, policy) = (self.session.index(), self.team.policy.clone());
        let agents = self.team.in_role(Role::Agent).filter(|member| {
            self.config.agents.contains_key(member.name.as_str())
                && pinned.is_none_or(|name| *name == member.name)
                && self.session.holds_key(member)
        });
        let agents: BTreeSet<MemberName> = agents.map(|member| member.name.clone()).collect();
        let landing: &[OrderState] = if self.lands && !policy.lands_by_pull_request() {
            &[OrderState::Verified, OrderState::Waived]
        } else {
            &[]
        };
        // On a shared ledger the gate may well be another machine's.
        let is_gate = !self.session.is_shared() || members::has_gate_key(self.session);
        let active = [OrderState::Submitted, OrderState::InReview, OrderState::Rejected, OrderState::Claimed];
        for state in landing.iter().chain(&active) {
            for order in index.orders_in(*state, usize::MAX)?.into_iter().filter(self.is_eligible) {
                let holder = order.holder(self.team.operator()).and_then(|name| agents.get(name)).cloned();
                let is_ours =
                    || *state == OrderState::InReview || claims::is_runners_claim(self.session, &order);
                match (state, holder.filter(|_| is_ours())) {
                    (OrderState::Verified | OrderState::Waived | OrderState::Submitted, _) if !is_gate => {}
                    (OrderState::Verified | OrderState::Waived, _) => {
                        self.schedule_at_gate(order, Step::Land)
                    }
                    (OrderState::Submitted, _) => self.schedule_at_gate(order, Step::Judge),
                    (_, Some(agent)) => self.schedule_for_agent(order, agent),
                    (_, None) => {}
                }
            }
        }
        if self.lands && is_gate {
            for order in orders::thens_to_retry(self.session)?.into_iter().filter(self.is_eligible) {
                self.schedule_at_gate(order, Step::RetryThen);
            }
        }
        self.offer_ready(&agents)
    }

    fn offer_ready(&mut self, agents: &BTreeSet<MemberName>) -> Result<()> {
        let mut ready: BTreeMap<(Timestamp, Id), (Order, Vec<&MemberName>)> = BTreeMap::new();
        for agent in agents.iter().filter(|_| self.free_jobs > 0) {
            let may_do_own = self.team.policy.self_order();
            let queue = self.session.index().ready(Some((agent, may_do_own)), LOOKAHEAD + self.free_jobs)?;
            for order in queue.items {
                let key = (order.filed.time, order.id.clone());
                ready.entry(key).or_insert((order, Vec::new())).1.push(agent);
            }
        }
        for (order, mut agents) in ready.into_values().filter(|(order, _)| (self.is_eligible)(order)) {
            let domain = order.spec.domain.as_deref();
            let is_expert = |agent: &str| {
                domain.is_some_and(|domain| {
                    self.config.route(agent, None).iter().any(|engine| engine.serves(domain))
                })
            };
            agents.sort_by_key(|agent| (!is_expert(agent), self.load.get(*agent).copied().unwrap_or(0)));
            let started = self.tasks.len();
            for agent in agents {
                if self.tasks.len() == started && self.free_jobs > 0 {
                    self.schedule_attempt(order.clone(), agent.clone());
                }
            }
        }
        Ok(())
    }

    /// Locks the order, unless it has changed since it was listed.
    fn lock(&mut self, order: &Order) -> Option<ActivityGuard> {
        let lock = self.session.local.try_begin(StateKind::Run, order.id.as_str());
        self.held.extend(lock.is_none().then(|| self.session.local.path(StateKind::Run, order.id.as_str())));
        let is_unchanged = |_: &ActivityGuard| {
            self.session.refresh().and_then(|()| self.session.order(&order.id)).is_ok_and(|now| now == *order)
        };
        let lock = lock.filter(is_unchanged);
        self.must_wait |= lock.is_none();
        lock
    }

    fn schedule_at_gate(&mut self, order: Order, step: Step) {
        if let Some(lock) = (self.free_gates > 0).then(|| self.lock(&order)).flatten() {
            self.free_gates -= 1;
            self.tasks.push(Task { order, step, locks: vec![lock], is_trial: false });
        }
    }

    fn schedule_for_agent(&mut self, order: Order, agent: MemberName) {
        if attempt::needs_follow_up(&order, &self.team.policy) {
            let Some(lock) = self.lock(&order) else { return };
            let step = Step::FollowUp { agent };
            self.tasks.push(Task { order, step, locks: vec![lock], is_trial: false });
        } else if order.effort.given_up().is_none() && self.free_jobs > 0 {
            self.schedule_attempt(order, agent);
        }
    }

    fn schedule_attempt(&mut self, order: Order, agent: MemberName) {
        let (engine, is_trial) = match self.choose(&order, &agent) {
            Choice::Now(engine) => (engine, false),
            Choice::Trial(engine) => (engine, true),
            Choice::Later => return self.must_wait = true,
            Choice::Never => return,
        };
        let Some(lock) = self.lock(&order) else { return };
        let Some(mut locks) = self.admit(engine) else { return self.must_wait = true };
        if is_trial && !breaker::begin_trial(self.session, engine.credential()) {
            return self.must_wait = true;
        }
        locks.push(lock);
        self.free_jobs -= 1;
        *self.load.entry(agent.clone()).or_default() += 1;
        let engine = Box::new(engine.clone());
        let step = if order.state == OrderState::InReview {
            Step::Review { agent, engine }
        } else {
            Step::Work { agent, engine }
        };
        self.tasks.push(Task { order, step, locks, is_trial });
    }

    /// The first engine whose credential works, skipping one that has just failed on this order.
    fn choose(&self, order: &Order, agent: &MemberName) -> Choice<'a> {
        let mut engines = self.config.route(agent, order.spec.domain.as_deref());
        let latest = order.effort.attempts.iter().rev().map(|earlier| &earlier.attempt);
        let failed =
            latest.take_while(|attempt| order.effort.current().is_some() && attempt.failure.is_some());
        let own = failed.filter(|attempt| !attempt.failure.is_some_and(Failure::is_provider_error));
        engines.sort_by_key(|engine| own.clone().filter(|attempt| attempt.engine == engine.name).count());
        let mut choice = Choice::Never;
        for engine in engines {
            match breaker::breaker(self.session, engine.credential()) {
                Some(breaker) if breaker.allows_trial => return Choice::Trial(engine),
                Some(breaker) if breaker.is_open => {}
                Some(breaker) if breaker.retry > Timestamp::now() => choice = Choice::Later,
                _ => return Choice::Now(engine),
            }
        }
        choice
    }

    /// Takes a slot within the engine's `jobs` and `rate` limits, which all runners share.
    fn admit(&mut self, engine: &Engine) -> Option<Vec<ActivityGuard>> {
        let live = &self.session.local;
        let names = (0..engine.jobs.unwrap_or(0)).map(|number| format!("{}.{number}", engine.name));
        let seats = Vec::from_iter(names.clone().find_map(|name| live.try_begin(StateKind::Seat, &name)));
        if engine.jobs.is_some() && seats.is_empty() {
            self.held.extend(names.map(|name| live.path(StateKind::Seat, &name)));
            return None;
        }
        if let Some((most, span)) = engine.rate() {
            let (_lock, now) = (live.begin(StateKind::Lock, "rates").ok()?, Timestamp::now());
            let mut starts: Vec<Timestamp> = live.load(StateKind::Rate, &engine.name);
            starts.retain(|start| *start <= now && start.checked_add(span).is_ok_and(|end| end > now));
            (starts.len() < most).then(|| starts.push(now))?;
            live.save(StateKind::Rate, &engine.name, &starts);
        }
        Some(seats)
    }
}
