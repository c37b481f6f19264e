//! `run`: keeps agents' engines at work, with nobody watching.
//!
//! Its state is in the ledger and in workspaces, and it holds nothing but file locks. So it can
//! be killed at any moment, and several can share the work.

mod attempt;
mod breaker;
mod claims;
mod cleanup;
mod failed;
mod ignored;
mod leaks;
mod prompt_context;
mod scheduler;
mod task;
mod workspace;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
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
use counterfoil_model::error::{Class, Error, ErrorCode, Result};
use counterfoil_model::id::Id;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::MemberName;
use jiff::Timestamp;

pub use self::breaker::{Breaker, breaker};
pub use self::cleanup::{kept_files_of, kept_folders, save_workspaces, tidy_workspace};
use self::scheduler::Scheduler;
use self::task::{Step, open_session};
pub use self::workspace::workspace_of;
use crate::engines::Engines;

const POLL: Duration = Duration::from_millis(50);
/// How often to check what no event announces: backoffs, the engines file, and alarms.
const RESCAN: Duration = Duration::from_millis(500);
const FIRST_PROBES: Duration = Duration::from_secs(10);
const WATCH: Duration = Duration::from_secs(2);
/// How long an order is left alone after a step on it could not be carried out.
const RETRY: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct RunOptions {
    /// Exit when nothing more can move.
    pub once: bool,
    pub jobs: usize,
    pub gate_jobs: usize,
    pub lands: bool,
    /// Start no engine after this long, and exit when the rest is done.
    pub budget: Option<Duration>,
    pub sinks: Vec<Sink>,
}

/// Progress that the runner reports to its caller.
#[derive(Debug)]
pub enum RunEvent<'a> {
    Started { order: &'a Order, doing: &'a str },
    Finished { order: &'a Order, agent: Option<&'a MemberName>, attempt: Option<&'a Attempt> },
    Failed { order: Option<&'a Id>, error: &'a Error },
    CredentialRestored(&'a str),
    Alarm(&'a Alarm),
}

#[derive(Debug, Default)]
pub struct RunSummary {
    pub attempts: usize,
    pub cost_micro_usd: u64,
    /// How many orders landed during the run.
    pub landed: usize,
    /// The steps that could not be carried out, and still have not been.
    pub stuck: BTreeMap<String, String>,
    /// The orders that are left halted or failed, and why.
    pub failed: BTreeMap<String, String>,
}

enum Completion {
    Task(Id, Box<Result<(Order, Option<Attempt>)>>),
    Probe(String, Result<bool>),
    Watch(Result<RoundReport>),
}

struct Runner<'a> {
    session: Session,
    dir: PathBuf,
    options: &'a RunOptions,
    on_event: &'a dyn Fn(RunEvent),
    engines: Arc<Engines>,
    pinned: Option<MemberName>,
    done: Sender<Completion>,
    running: BTreeMap<Id, Step>,
    probing: BTreeSet<String>,
    /// The orders on which a step failed, with the order's latest event and the time.
    failed_steps: BTreeMap<Id, (Id, Instant)>,
    /// The orders that this run took a step on.
    handled: BTreeSet<Id>,
    /// The locks of other runners that this one is waiting for.
    waits: BTreeMap<PathBuf, LockWait>,
    last_error: String,
    summary: RunSummary,
}

pub fn run(session: &Session, options: &RunOptions, on_event: &dyn Fn(RunEvent)) -> Result<RunSummary> {
    let (done, results) = mpsc::channel();
    let pinned =
        session.caller.pinned.as_ref().map(|_| session.actor().map(|member| member.name)).transpose()?;
    let mut runner = Runner {
        session: open_session(&session.paths.dir, None)?,
        engines: Arc::new(Engines::load()?),
        running: BTreeMap::new(),
        probing: BTreeSet::new(),
        failed_steps: BTreeMap::new(),
        handled: BTreeSet::new(),
        waits: BTreeMap::new(),
        last_error: String::new(),
        summary: RunSummary::default(),
        dir: session.paths.dir.clone(),
        options,
        on_event,
        pinned,
        done,
    };
    runner.engines.recover_logins().unwrap_or_else(|error| runner.report_error(&error));
    runner.start_probes(true)?;
    // Whether a credential has come back decides which engine the first orders get.
    let asked = Instant::now();
    while !runner.probing.is_empty() && asked.elapsed() < FIRST_PROBES {
        results.recv_timeout(POLL).into_iter().for_each(|done| runner.handle(done));
    }
    let (started, mut scanned, mut watched) = (Instant::now(), Instant::now(), Some(Instant::now() - WATCH));
    let mut seen = None;
    loop {
        let is_closing = options.budget.is_some_and(|budget| started.elapsed() >= budget);
        let tip = Some(runner.session.store.repository.tip());
        if tip != seen || scanned.elapsed() >= RESCAN {
            (seen, scanned) = (tip, Instant::now());
            let must_wait = runner.start_tasks(is_closing).or_else(|error| runner.recover(error))?;
            let is_idle = runner.running.is_empty() && runner.probing.is_empty();
            let may_exit = options.once && !must_wait;
            if is_idle && (is_closing || (may_exit && !runner.has_remote_changes(seen.as_ref())?)) {
                break;
            }
        }
        if watched.take_if(|last| last.elapsed() >= WATCH).is_some() {
            runner.start_watch();
        }
        for done in results.recv_timeout(POLL).into_iter().chain(results.try_iter()) {
            if matches!(done, Completion::Watch(_)) {
                watched = Some(Instant::now())
            } else {
                seen = None
            }
            runner.handle(done);
        }
    }
    results.iter().take(usize::from(watched.is_none())).for_each(|done| runner.handle(done));
    runner.finish()
}

impl Runner<'_> {
    fn spawn(&self, work: impl FnOnce(&Path, &Engines) -> Completion + Send + 'static) {
        let (dir, engines, done) = (self.dir.clone(), self.engines.clone(), self.done.clone());
        std::thread::spawn(move || done.send(work(&dir, &engines)));
    }

    /// Whether other machines have recorded anything since the ledger was at `seen`.
    fn has_remote_changes(&self, seen: Option<&Option<String>>) -> Result<bool> {
        sync::catch_up(&self.session)?;
        Ok(self.session.is_shared() && seen != Some(&self.session.store.repository.tip()))
    }

    /// Returns whether something will be able to move later.
    fn start_tasks(&mut self, is_closing: bool) -> Result<bool> {
        // Read first: an event leaves the outbox only once it is in the ledger.
        let queued = sharing::queued_subjects(&self.session);
        self.session.refresh()?;
        let outage =
            sharing::remote_status(&self.session)?.filter(|view| view.stale).and_then(|view| view.trouble);
        outage.iter().for_each(|cause| self.report_error(&cause.error()));
        // A typo in the file must not stop an unattended run, so the last good one stays in use.
        match Engines::load() {
            Ok(engines) => self.engines = Arc::new(engines),
            Err(error) => self.report_error(&error),
        }
        if !self.options.once {
            self.start_probes(false)?;
        }
        let is_eligible = |order: &Order| {
            let is_recent = |(event, at): &(Id, Instant)| {
                *event == order.moved.event && (self.options.once || at.elapsed() < RETRY)
            };
            // Work that this machine has claimed continues offline. Claims and landings have to wait.
            let needs_remote = order.state == OrderState::Open || order.state.may_land() || order.owes_then();
            let is_busy = self.running.contains_key(&order.id) || queued.contains(&order.id);
            let has_failed = self.failed_steps.get(&order.id).is_some_and(is_recent);
            !(is_busy || has_failed || (needs_remote && outage.is_some()))
        };
        let mut load = BTreeMap::new();
        for agent in self.running.values().filter_map(Step::agent) {
            *load.entry(agent.to_owned()).or_default() += 1;
        }
        let in_use = |uses: &dyn Fn(&Step) -> bool| self.running.values().filter(|step| uses(step)).count();
        let jobs = if is_closing { 0 } else { self.options.jobs };
        let mut scheduler = Scheduler {
            session: &self.session,
            config: &self.engines.config,
            team: self.session.team()?,
            lands: self.options.lands,
            free_jobs: jobs.saturating_sub(in_use(&Step::uses_engine)),
            free_gates: self.options.gate_jobs.saturating_sub(in_use(&|step| step.agent().is_none())),
            is_eligible: &is_eligible,
            load,
            tasks: Vec::new(),
            must_wait: false,
            held: BTreeSet::new(),
        };
        scheduler.fill(self.pinned.as_ref())?;
        let Scheduler { tasks, must_wait, held, .. } = scheduler;
        for task in tasks {
            let id = task.order.id.clone();
            (self.on_event)(RunEvent::Started { order: &task.order, doing: &task.step.doing() });
            self.running.insert(id.clone(), task.step.clone());
            self.spawn(move |dir, engines| Completion::Task(id, Box::new(task::execute(dir, engines, task))));
        }
        self.report_lock_holders(held);
        Ok(must_wait)
    }

    /// A run that is only waiting for other runners reports which ones.
    fn report_lock_holders(&mut self, mut held: BTreeSet<PathBuf>) {
        if !(self.options.once && self.running.is_empty()) {
            held.clear();
        }
        self.waits.retain(|path, _| held.contains(path));
        for path in held {
            self.waits.entry(path).or_insert_with_key(|path| LockWait::on(path)).report();
        }
    }

    fn start_probes(&mut self, at_once: bool) -> Result<()> {
        for (credential, due) in breaker::credentials_down(&self.session, &self.engines.config)? {
            if (at_once || due <= Timestamp::now()) && self.probing.insert(credential.clone()) {
                self.spawn(move |dir, engines| {
                    let works = open_session(dir, None)
                        .and_then(|session| breaker::probe_credential(&session, engines, &credential));
                    Completion::Probe(credential, works)
                });
            }
        }
        Ok(())
    }

    fn start_watch(&self) {
        let sinks = self.options.sinks.clone();
        self.spawn(move |dir, _| {
            Completion::Watch(open_session(dir, None).and_then(|session| {
                let round = watch::run_round(&session, &sinks, false)?;
                status::publish(&session, Freshness::Recent)
                    .and_then(|_| cleanup::tidy_workspaces(&session))
                    .map(|()| round)
            }))
        });
    }

    fn handle(&mut self, done: Completion) {
        match done {
            Completion::Task(id, result) => self.end_task(&id, *result),
            Completion::Probe(credential, works) => {
                self.probing.remove(&credential);
                match works {
                    Ok(true) => (self.on_event)(RunEvent::CredentialRestored(&credential)),
                    Ok(false) => {}
                    Err(error) => self.report_error(&error),
                }
            }
            Completion::Watch(Ok(round)) => {
                round.pushed.iter().for_each(|alarm| (self.on_event)(RunEvent::Alarm(alarm)));
                for cause in &round.failures {
                    self.report_error(&Error::new(ErrorCode::WatchFailed, cause));
                }
            }
            Completion::Watch(Err(error)) => {
                watch::push_own_failure(&self.session.paths.dir, &self.options.sinks, &error);
                self.report_error(&error);
            }
        }
    }

    fn end_task(&mut self, id: &Id, result: Result<(Order, Option<Attempt>)>) {
        let step = self.running.remove(id);
        self.handled.insert(id.clone());
        match result {
            Ok((order, attempt)) => {
                self.failed_steps.remove(id);
                self.summary.stuck.remove(id.as_str());
                self.summary.attempts += usize::from(attempt.is_some());
                self.summary.cost_micro_usd +=
                    attempt.as_ref().and_then(|attempt| attempt.cost_micro_usd).unwrap_or(0);
                self.summary.landed += usize::from(order.state.has_landed() && step != Some(Step::RetryThen));
                let agent = step.as_ref().and_then(Step::agent);
                (self.on_event)(RunEvent::Finished { order: &order, agent, attempt: attempt.as_ref() });
            }
            Err(error) => {
                (self.on_event)(RunEvent::Failed { order: Some(id), error: &error });
                // Somebody else moved the order, and the next pass starts from where it is now.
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
                            && error.class() == Class::CannotTell
                            && (step == Some(Step::Land)
                                || self.session.order(id).is_ok_and(|order| order.state == OrderState::Open))
                    });
                if !has_moved && !waits_for_remote {
                    let now = self.session.refresh().and_then(|()| self.session.order(id));
                    self.failed_steps
                        .extend(now.ok().map(|order| (id.clone(), (order.moved.event, Instant::now()))));
                    self.summary.stuck.insert(id.as_str().into(), error.message);
                }
            }
        }
    }

    fn report_error(&mut self, error: &Error) {
        if error.message != self.last_error {
            (self.on_event)(RunEvent::Failed { order: None, error });
            self.last_error.clone_from(&error.message);
        }
    }

    /// A long run continues after a ledger error, which its watcher reports.
    fn recover(&mut self, error: Error) -> Result<bool> {
        if self.options.once && self.running.is_empty() {
            return Err(error);
        }
        self.report_error(&error);
        if let Ok(session) = open_session(&self.dir, None) {
            self.session = session;
        }
        Ok(true)
    }

    /// Nobody is left to wait an outage out, so it is raised, and everything is pushed.
    fn finish(mut self) -> Result<RunSummary> {
        for credential in breaker::credentials_down(&self.session, &self.engines.config)?.into_keys() {
            breaker::raise_pending_alarm(&self.session, &self.engines, &credential)?;
        }
        cleanup::tidy_workspaces(&self.session)?;
        self.handle(Completion::Watch(watch::run_round(&self.session, &self.options.sinks, true)));
        self.summary.failed = failed::left_failed(&self.session, &self.handled)?;
        Ok(self.summary)
    }
}
