//! `run`: keeps agents' engines at work, with nobody watching.
//!
//! All that it knows is in the ledger and in workspaces, and all that it holds are file locks. So it can
//! be killed at any moment, and several can share the work.

mod agenda;
mod attempt;
mod breaker;
mod custody;
mod dossier;
mod failed;
mod ignored;
mod leaks;
mod leftovers;
mod task;
mod workspace;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use counterfoil_core::alarms::Freshness;
use counterfoil_core::watch::{RoundReport, Sink};
use counterfoil_core::{status, sync, watch};
use counterfoil_ledger::{Session, sharing};
use counterfoil_local::lock::LockWait;
use counterfoil_model::alarm::Alarm;
use counterfoil_model::attempt::Attempt;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::Id;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::MemberName;
use jiff::Timestamp;
use serde::Serialize;

use self::agenda::{Agenda, Step};
pub use self::breaker::{Breaker, breaker};
pub use self::leftovers::{kept_folders, save_workspaces};
use self::task::Way;
pub use self::workspace::{kept_files_of, tidy_workspace, workspace_of};
use crate::engines::Engines;

const POLL: Duration = Duration::from_millis(50);
/// How often to look at what no event announces: pauses, the engines file, and alarms.
const CHORES: Duration = Duration::from_millis(500);
const FIRST_PROBES: Duration = Duration::from_secs(10);
const WATCH: Duration = Duration::from_secs(2);
/// How long an order is left alone after a step on it could not be carried out.
const RETRY: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Plan {
    /// Exit when nothing more can move.
    pub once: bool,
    pub jobs: usize,
    pub gate_jobs: usize,
    pub lands: bool,
    /// Start no engine after this long, and exit when the rest is done.
    pub budget: Option<Duration>,
    pub sinks: Vec<Sink>,
}

/// What the runner has to tell, as it happens.
#[derive(Debug)]
pub enum Note<'a> {
    Began { order: &'a Order, doing: &'a str },
    Ended { order: &'a Order, agent: Option<&'a MemberName>, attempt: Option<&'a Attempt> },
    Trouble { order: Option<&'a Id>, error: &'a Error },
    CredentialBack(&'a str),
    Alarm(&'a Alarm),
}

#[derive(Debug, Default, Serialize)]
pub struct Tally {
    pub attempts: usize,
    pub cost_micro_usd: u64,
    /// How many orders landed during the run.
    pub landed: usize,
    /// The steps that could not be carried out, and still have not been.
    pub stuck: BTreeMap<String, String>,
    /// The orders that are left halted or failed, and why.
    pub failed: BTreeMap<String, String>,
}

enum Done {
    Task(Id, Box<Result<(Order, Option<Attempt>)>>),
    Probe(String, Result<bool>),
    Watch(Result<RoundReport>),
}

struct Runner<'a> {
    session: Session,
    way: Way,
    plan: &'a Plan,
    tell: &'a dyn Fn(Note),
    engines: Arc<Engines>,
    pinned: Option<MemberName>,
    done: Sender<Done>,
    running: BTreeMap<Id, Step>,
    probing: BTreeSet<String>,
    /// The orders that met with trouble: as they stood, and when.
    troubled: BTreeMap<Id, (Id, Instant)>,
    /// The orders that this run took a step on.
    handled: BTreeSet<Id>,
    /// The locks of other runners that this one is waiting for.
    waits: BTreeMap<PathBuf, LockWait>,
    last_trouble: String,
    tally: Tally,
}

pub fn run(session: &Session, plan: &Plan, tell: &dyn Fn(Note)) -> Result<Tally> {
    let (way, (done, results)) = (Way(session.paths.dir.clone()), mpsc::channel());
    let pinned =
        session.caller.pinned.as_ref().map(|_| session.actor().map(|member| member.name)).transpose()?;
    let mut runner = Runner {
        session: way.open(None)?,
        engines: Arc::new(Engines::load()?),
        running: BTreeMap::new(),
        probing: BTreeSet::new(),
        troubled: BTreeMap::new(),
        handled: BTreeSet::new(),
        waits: BTreeMap::new(),
        last_trouble: String::new(),
        tally: Tally::default(),
        way,
        plan,
        tell,
        pinned,
        done,
    };
    runner.engines.recover_logins().unwrap_or_else(|error| runner.complain(&error));
    runner.start_probes(true)?;
    // Whether a credential has come back decides which engine the first orders get.
    let asked = Instant::now();
    while !runner.probing.is_empty() && asked.elapsed() < FIRST_PROBES {
        results.recv_timeout(POLL).into_iter().for_each(|done| runner.take_in(done));
    }
    let (started, mut chores, mut watched) = (Instant::now(), Instant::now(), Some(Instant::now() - WATCH));
    let mut seen = None;
    loop {
        let is_closing = plan.budget.is_some_and(|budget| started.elapsed() >= budget);
        let tip = Some(runner.session.store.repository.tip());
        if tip != seen || chores.elapsed() >= CHORES {
            (seen, chores) = (tip, Instant::now());
            let must_wait = runner.start_tasks(is_closing).or_else(|error| runner.survive(error))?;
            let is_idle = runner.running.is_empty() && runner.probing.is_empty();
            if is_idle && (is_closing || (plan.once && !must_wait && !runner.has_news(seen.as_ref())?)) {
                break;
            }
        }
        if watched.take_if(|last| last.elapsed() >= WATCH).is_some() {
            runner.start_watch();
        }
        for done in results.recv_timeout(POLL).into_iter().chain(results.try_iter()) {
            if matches!(done, Done::Watch(_)) {
                watched = Some(Instant::now())
            } else {
                seen = None
            }
            runner.take_in(done);
        }
    }
    results.iter().take(usize::from(watched.is_none())).for_each(|done| runner.take_in(done));
    runner.finish()
}

impl Runner<'_> {
    fn spawn(&self, work: impl FnOnce(&Way, &Engines) -> Done + Send + 'static) {
        let (way, engines, done) = (self.way.clone(), self.engines.clone(), self.done.clone());
        std::thread::spawn(move || done.send(work(&way, &engines)));
    }

    /// Whether other machines have recorded anything since the ledger stood at `seen`.
    fn has_news(&self, seen: Option<&Option<String>>) -> Result<bool> {
        sync::catch_up(&self.session)?;
        Ok(self.session.is_shared() && seen != Some(&self.session.store.repository.tip()))
    }

    /// Returns whether something will be able to move later.
    fn start_tasks(&mut self, is_closing: bool) -> Result<bool> {
        // Read first: an event leaves the outbox only once it is in the ledger.
        let queued = sharing::queued_subjects(&self.session);
        self.session.refresh()?;
        let cut_off =
            sharing::remote_status(&self.session)?.filter(|view| view.stale).and_then(|view| view.trouble);
        cut_off.iter().for_each(|trouble| self.complain(&trouble.error()));
        // A slip in the file must not stop a night's work, so the last good one stays in use.
        match Engines::load() {
            Ok(engines) => self.engines = Arc::new(engines),
            Err(error) => self.complain(&error),
        }
        if !self.plan.once {
            self.start_probes(false)?;
        }
        let passes_over = |order: &Order| {
            let is_fresh = |(event, at): &(Id, Instant)| {
                *event == order.moved.event && (self.plan.once || at.elapsed() < RETRY)
            };
            // What this machine holds goes on offline. Claims and landings have to wait.
            let needs_remote = order.state == OrderState::Open || order.state.may_land() || order.owes_then();
            self.running.contains_key(&order.id)
                || queued.contains(&order.id)
                || (needs_remote && cut_off.is_some())
                || self.troubled.get(&order.id).is_some_and(is_fresh)
        };
        let mut load = BTreeMap::new();
        self.running
            .values()
            .filter_map(Step::agent)
            .for_each(|agent| *load.entry(agent.to_owned()).or_default() += 1);
        let in_use = |uses: &dyn Fn(&Step) -> bool| self.running.values().filter(|step| uses(step)).count();
        let mut agenda = Agenda {
            session: &self.session,
            fleet: &self.engines.fleet,
            team: self.session.team()?,
            lands: self.plan.lands,
            free_jobs: if is_closing { 0 } else { self.plan.jobs.saturating_sub(in_use(&Step::uses_engine)) },
            free_gates: self.plan.gate_jobs.saturating_sub(in_use(&|step| step.agent().is_none())),
            passes_over: &passes_over,
            load,
            tasks: Vec::new(),
            must_wait: false,
            held: BTreeSet::new(),
        };
        agenda.fill(self.pinned.as_ref())?;
        let Agenda { tasks, must_wait, held, .. } = agenda;
        for task in tasks {
            let id = task.order.id.clone();
            (self.tell)(Note::Began { order: &task.order, doing: &task.step.doing() });
            self.running.insert(id.clone(), task.step.clone());
            self.spawn(move |way, engines| Done::Task(id, Box::new(task::carry_out(way, engines, task))));
        }
        self.name_holders(held);
        Ok(must_wait)
    }

    /// A run that could end but for other runners says which they are.
    fn name_holders(&mut self, mut held: BTreeSet<PathBuf>) {
        if !(self.plan.once && self.running.is_empty()) {
            held.clear();
        }
        self.waits.retain(|path, _| held.contains(path));
        for path in held {
            self.waits.entry(path).or_insert_with_key(|path| LockWait::on(path)).report();
        }
    }

    fn start_probes(&mut self, at_once: bool) -> Result<()> {
        for (credential, due) in agenda::credentials_down(&self.session, &self.engines.fleet)? {
            if (at_once || due <= Timestamp::now()) && self.probing.insert(credential.clone()) {
                self.spawn(move |way, engines| {
                    let works = way
                        .open(None)
                        .and_then(|session| breaker::probe_credential(&session, engines, &credential));
                    Done::Probe(credential, works)
                });
            }
        }
        Ok(())
    }

    fn start_watch(&self) {
        let sinks = self.plan.sinks.clone();
        self.spawn(move |way, _| {
            Done::Watch(way.open(None).and_then(|session| {
                let round = watch::run_round(&session, &sinks, false)?;
                status::publish(&session, Freshness::Recent)
                    .and_then(|_| workspace::tidy_workspaces(&session))
                    .map(|()| round)
            }))
        });
    }

    fn take_in(&mut self, done: Done) {
        match done {
            Done::Task(id, result) => self.end_task(&id, *result),
            Done::Probe(credential, works) => {
                self.probing.remove(&credential);
                match works {
                    Ok(true) => (self.tell)(Note::CredentialBack(&credential)),
                    Ok(false) => {}
                    Err(error) => self.complain(&error),
                }
            }
            Done::Watch(Ok(round)) => {
                round.pushed.iter().for_each(|alarm| (self.tell)(Note::Alarm(alarm)));
                round
                    .failures
                    .iter()
                    .for_each(|cause| self.complain(&Error::new(ErrorCode::WatchFailed, cause)));
            }
            Done::Watch(Err(error)) => {
                watch::push_own_failure(&self.session.paths.dir, &self.plan.sinks, &error);
                self.complain(&error);
            }
        }
    }

    fn end_task(&mut self, id: &Id, result: Result<(Order, Option<Attempt>)>) {
        let step = self.running.remove(id);
        self.handled.insert(id.clone());
        match result {
            Ok((order, attempt)) => {
                self.troubled.remove(id);
                self.tally.stuck.remove(id.as_str());
                self.tally.attempts += usize::from(attempt.is_some());
                self.tally.cost_micro_usd +=
                    attempt.as_ref().and_then(|attempt| attempt.cost_micro_usd).unwrap_or(0);
                self.tally.landed += usize::from(order.state.has_landed() && step != Some(Step::Then));
                (self.tell)(Note::Ended {
                    order: &order,
                    agent: step.as_ref().and_then(Step::agent),
                    attempt: attempt.as_ref(),
                });
            }
            Err(error) => {
                (self.tell)(Note::Trouble { order: Some(id), error: &error });
                // Somebody else moved the order, and the next look starts from where it is now.
                let has_moved = matches!(
                    error.code,
                    ErrorCode::OrderMoved
                        | ErrorCode::OrderMovedDuringVerdict
                        | ErrorCode::WrongState
                        | ErrorCode::AlreadyClaimed
                        | ErrorCode::CommitMoved
                );
                // The order is left alone until the remote is back, and no longer.
                let waits_for_remote = error.code == ErrorCode::Queued
                    || sharing::remote_status(&self.session).ok().flatten().is_some_and(|view| {
                        view.stale
                            && error.class() == counterfoil_model::error::Class::CannotTell
                            && (step == Some(Step::Land)
                                || self.session.order(id).is_ok_and(|order| order.state == OrderState::Open))
                    });
                if !has_moved && !waits_for_remote {
                    let now = self.session.refresh().and_then(|()| self.session.order(id));
                    self.troubled
                        .extend(now.ok().map(|order| (id.clone(), (order.moved.event, Instant::now()))));
                    self.tally.stuck.insert(id.as_str().into(), error.message);
                }
            }
        }
    }

    fn complain(&mut self, error: &Error) {
        if error.message != self.last_trouble {
            (self.tell)(Note::Trouble { order: None, error });
            self.last_trouble.clone_from(&error.message);
        }
    }

    /// A loop outlasts trouble with the ledger, which its watcher reports.
    fn survive(&mut self, error: Error) -> Result<bool> {
        if self.plan.once && self.running.is_empty() {
            return Err(error);
        }
        self.complain(&error);
        if let Ok(session) = self.way.open(None) {
            self.session = session;
        }
        Ok(true)
    }

    /// Nobody is left to wait an outage out, so it is raised, and everything is pushed.
    fn finish(mut self) -> Result<Tally> {
        for credential in agenda::credentials_down(&self.session, &self.engines.fleet)?.into_keys() {
            breaker::sound_breaker(&self.session, &self.engines, &credential)?;
        }
        workspace::tidy_workspaces(&self.session)?;
        self.take_in(Done::Watch(watch::run_round(&self.session, &self.plan.sinks, true)));
        self.tally.failed = failed::left_failed(&self.session, &self.handled)?;
        Ok(self.tally)
    }
}
