//! One attempt at an order or at its review, and what follows from it.
//!
//! The attempt is recorded before it is acted on. A runner that is killed in between leaves
//! the next one to follow it up, and no engine runs twice for one result.

use counterfoil_core::{mail, orders, transfer};
use counterfoil_ledger::session::DeferredWrites;
use counterfoil_ledger::{Delivery, Session, append, draft, lookup};
use counterfoil_local::StateKind;
use counterfoil_model::attempt::{Attempt, Failure};
use counterfoil_model::error::{Class, Error, ErrorCode, Result};
use counterfoil_model::event::{Action, SubmittedWork};
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::log::OrLog;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::outcome::{self, Outcome};
use counterfoil_model::policy::Policy;
use counterfoil_model::team::MemberName;
use counterfoil_model::text::{one_line, scrub};
use counterfoil_model::{describe, team};

use super::workspace::Workspace;
use super::{breaker, claims, prompt_context};
use crate::engines::{Engine, EngineRun, Engines, LaunchOptions, Probe, engine_limits, output};
use crate::prompt;

const DIFF_BYTES: usize = 128 << 10;
const REPORT_BYTES: usize = 1 << 20;

/// Runs one attempt. The session acts as the agent.
pub(super) struct AttemptRunner<'a> {
    pub session: &'a Session,
    pub engines: &'a Engines,
    pub engine: &'a Engine,
    pub agent: &'a MemberName,
    /// The engine's breaker is open, and this attempt is its probe.
    pub is_trial: bool,
}

fn order_changed(id: &Id) -> Error {
    Error::new(ErrorCode::OrderMoved, format!("{id} changed while its engine ran, so the engine was stopped"))
}

impl AttemptRunner<'_> {
    /// Claims the order if it is open, and runs the engine on it once.
    pub fn work(&self, id: &Id) -> Result<Attempt> {
        let (session, agent) = (self.session, self.agent);
        claims::follow_move(session, id)?;
        let (mut workspace, mut order) = (Workspace::of(session, id), session.order(id)?);
        if order.state == OrderState::Open {
            claims::save_claim(session, &mut workspace, Some((agent.clone(), order.claims + 1)))?;
            order = match orders::claim(session, &order, false) {
                // Another machine may run the same agent, and its claim is not ours to work on.
                Err(error) if error.code != ErrorCode::Unconfirmed => {
                    return claims::save_claim(session, &mut workspace, None).and(Err(error));
                }
                claimed => claimed?.0,
            };
            claims::save_claim(session, &mut workspace, Some((agent.clone(), order.claims)))?;
        }
        let has_claim = order.state.is_with_worker() && order.worker() == Some(agent);
        if !(has_claim && claims::is_runners_claim(session, &order)) {
            let message = format!("{id} was taken before its engine could start");
            return Err(Error::new(ErrorCode::OrderMoved, message));
        }
        claims::save_claim(session, &mut workspace, Some((agent.clone(), order.claims)))?;
        claims::save_location(session, &workspace);
        let _progress = session.local.begin(StateKind::Check, id.as_str())?;
        transfer::fetch_new_landings(session).or_log("fetch new landings");
        workspace.secrets = draft::secrets(session)?;
        workspace.prepare(&order, agent)?;
        let start = workspace.state.commit.clone().unwrap_or_default();
        let ((mut context, messages), receipts) =
            session.collect_deferred(|| prompt_context::gather(session, &order, agent, &start))?;
        if order.review.is_some() {
            context.add("The reviewer's report", prompt_context::latest_report(session, &order, true)?);
        }
        let team = session.team()?;
        let agents = team.in_role(team::Role::Agent).map(|member| &*member.name);
        let others: Vec<&str> = agents.filter(|name| *name != agent).collect();
        let setup = team.policy.setup().unwrap_or_default();
        let text = prompt::work(agent, &order, &context, &workspace.state.conflicts, setup, &others);
        let launch = LaunchOptions {
            timeout: Some(order.effort.time_left(&team.policy)),
            ..workspace.launch_options(false)?
        };
        let run = self.launch(&order, &launch, &text, receipts);
        if let Ok(run) = &run {
            workspace.secrets = workspace.secrets.and(run.secrets.clone());
        }
        let has_changed = workspace.save(&order, agent)?;
        let (mut run, unresolved) = (run?, workspace.unresolved()?);
        if run.output.failure.is_none() && !has_changed {
            run.output.failure = self.idle_failure(&run)?;
        }
        let has_outcome = outcome::read(&run.output.report).is_some();
        if run.output.failure.is_none() && !unresolved.is_empty() && !has_outcome {
            let detail = one_line(&format!("it left conflict markers in {}", unresolved.join(", ")), 200);
            run.output.failure = Some((Failure::Empty, detail));
        }
        if let Some(leak) = workspace.leaks.first().filter(|_| run.output.failure.is_none()) {
            let detail = format!("it wrote {leak}, where it is now masked; read the variable instead");
            run.output.failure = Some((Failure::Empty, detail));
        }
        if self.is_trial && !run.was_cancelled {
            run.output.failure = breaker::end_trial(session, self.engine, run.output.failure, has_changed)?;
        }
        let (commit, base) = (workspace.state.commit.unwrap_or_default(), workspace.state.base);
        self.record(&order, run, Attempt { commit, base, ..Attempt::default() }, &messages)
    }

    pub fn review(&self, id: &Id) -> Result<Attempt> {
        let (session, order) = (self.session, self.session.order(id)?);
        let commit = order.commit().ok_or_else(|| order_changed(id))?.clone();
        transfer::fetch_submitted_commit(session, &order)?;
        Workspace::for_review(session, id).remove();
        let mut workspace = Workspace::for_review(session, id);
        workspace.check_out(&commit)?;
        let ((mut context, messages), receipts) =
            session.collect_deferred(|| prompt_context::gather(session, &order, self.agent, &commit))?;
        let diff = orders::submitted_diff(session, &order, DIFF_BYTES)?.filter(|diff| !diff.is_empty());
        context.add("The change", diff);
        let report = prompt_context::latest_report(session, &order, false)?;
        context.add("The worker's report, which is unverified", report);
        let text = prompt::review(self.agent, &order, &context);
        let run = self.launch(&order, &workspace.launch_options(true)?, &text, receipts);
        workspace.remove();
        let mut run = run?;
        let outcome = outcome::read(&run.output.report);
        let is_answer = matches!(outcome, Some(Outcome::Pass | Outcome::Fail(_) | Outcome::Halt(_)));
        if run.output.failure.is_none() && !is_answer {
            let silence = (Failure::Empty, "its report does not end in OUTCOME: pass or fail".into());
            run.output.failure = Some(self.idle_failure(&run)?.unwrap_or(silence));
        }
        if self.is_trial && !run.was_cancelled {
            run.output.failure = breaker::end_trial(session, self.engine, run.output.failure, false)?;
        }
        self.record(&order, run, Attempt { is_review: true, commit, ..Attempt::default() }, &messages)
    }

    /// The messages in the prompt count as read only once the engine has started.
    fn launch(
        &self,
        order: &Order,
        launch: &LaunchOptions,
        input: &str,
        receipts: DeferredWrites,
    ) -> Result<EngineRun> {
        let pending = std::cell::Cell::new(receipts);
        let run = self.engines.launch(self.engine, launch, input, &|| {
            // A receipt that cannot be written leaves its message unread, which raises an alarm.
            self.session.run_deferred(pending.take()).or_log("record read receipts");
            self.is_unchanged(order)
        })?;
        if !run.output.failure.as_ref().is_some_and(|(class, _)| class.is_provider_error()) {
            self.session.run_deferred(pending.take())?;
        }
        Ok(run)
    }

    /// For a run that exited 0 with nothing to show. A short report may well be about a 401, so the
    /// provider is blamed only after a probe.
    fn idle_failure(&self, run: &EngineRun) -> Result<Option<(Failure, String)>> {
        match output::idle_failure(&run.output.report, &run.stderr) {
            Some((class, detail)) if class.is_provider_error() => {
                Ok(match self.engines.probe(self.engine, &engine_limits(self.session)?)? {
                    Probe::Answered | Probe::Silent => None,
                    Probe::Refused(class, detail) => Some((class, detail)),
                    Probe::Failed { .. } => Some((class, detail)),
                })
            }
            other => Ok(other),
        }
    }

    /// Nobody has cancelled, released, amended or submitted the order meanwhile.
    fn is_unchanged(&self, order: &Order) -> bool {
        self.session.local.heartbeat(self.agent);
        let now = self.session.refresh().and_then(|()| self.session.order(&order.id));
        now.map_or(true, |now| now.moved.event == order.moved.event)
    }

    fn record(&self, order: &Order, run: EngineRun, attempt: Attempt, messages: &[Id]) -> Result<Attempt> {
        let (session, id) = (self.session, &order.id);
        if run.was_cancelled {
            return Err(order_changed(id));
        }
        let (failure, detail) =
            breaker::record_result(session, self.engines, self.engine, order, run.output.failure)?.unzip();
        let mut attempt = Attempt {
            engine: self.engine.name.clone(),
            duration_ms: run.duration.as_millis() as u64,
            cost_micro_usd: run.output.cost_micro_usd,
            tokens: run.output.tokens,
            failure,
            detail: detail.unwrap_or_default(),
            ..attempt
        };
        attempt.is_last =
            failure.is_some() && order.effort.would_exhaust(&attempt, &order.moved, &session.team()?.policy);
        // The end is kept, since the outcome is there.
        let report = &run.output.report;
        let report = scrub(&report[report.ceil_char_boundary(report.len().saturating_sub(REPORT_BYTES))..]);
        append::append(session, &session.identity()?, None, &|draft| {
            if session.order(id)?.moved.event != order.moved.event {
                return Err(order_changed(id));
            }
            let name = draft.name(id, "report.md");
            let report = (!report.is_empty())
                .then(|| draft.add("outbox", self.agent, &name, format!("{report}\n").as_bytes()));
            Ok(Action::Attempt { order: id.clone(), attempt: Attempt { report, ..attempt.clone() } })
        })?
        .recorded()?;
        for given in messages.iter().filter(|given| {
            failure.is_none() && mail::message(session, given).is_ok_and(|message| message.is_open())
        }) {
            mail::close(session, given, &format!("given to the engine with {id}"))?.recorded()?;
        }
        Ok(attempt)
    }
}

/// Whether an order needs a step that takes no engine.
pub(super) fn needs_follow_up(order: &Order, policy: &Policy) -> bool {
    let has_result = order.effort.current().is_some_and(|last| last.attempt.failure.is_none());
    has_result || (order.state.is_with_worker() && order.effort.exhausted(false, policy).is_some())
}

/// Takes that step, as the order's worker or reviewer.
pub(super) fn follow_up(session: &Session, id: &Id) -> Result<Order> {
    let (order, policy) = (session.order(id)?, session.team()?.policy);
    let halt = |why: &str| orders::halt(session, id, why)?.recorded();
    let last = order.effort.current().map(|last| &last.attempt);
    let Some(last) = last.filter(|last| last.failure.is_none()) else {
        let why = order.effort.exhausted(false, &policy).filter(|_| order.state.is_with_worker());
        return why.map_or(Ok(order.clone()), |why| halt(&format!("{why}; {}", last_failure(&order))));
    };
    let report = last.report.as_deref().map(|path| session.file(path)).transpose()?.unwrap_or_default();
    let review =
        |pass, note: &str| orders::review(session, &order, Some(&last.commit), pass, note)?.recorded();
    let short = |why: &str| one_line(why, 2000);
    let step = match outcome::read(&String::from_utf8_lossy(&report)) {
        Some(Outcome::Pass) if last.is_review => return review(true, ""),
        Some(Outcome::Fail(why)) if last.is_review => return review(false, &short(&why)),
        Some(Outcome::Pass) | None => return submit(session, &order, last, &report),
        Some(Outcome::Halt(why) | Outcome::Fail(why)) => orders::halt(session, id, &short(&why)),
        Some(Outcome::Route { to, why }) => orders::route(session, id, &to, &short(&why)),
        Some(Outcome::Requeue(why)) => {
            let is_order =
                |word: &&str| IdKind::of(word).is_some() && lookup::find_order(session, word).is_ok();
            let blocker = why.split([' ', ':', ',']).next().filter(is_order);
            orders::requeue(session, id, &short(blocker.unwrap_or(&why)))
        }
    };
    // Giving up must not fail because of a misspelt name.
    step.and_then(Delivery::recorded).or_else(|error| match error.class() {
        Class::Refused | Class::BadInput => halt(&format!("the engine could not pass it on: {error}")),
        _ => Err(error),
    })
}

fn submit(session: &Session, order: &Order, attempt: &Attempt, report: &[u8]) -> Result<Order> {
    let (signer, claim) = (session.identity()?, order.claim.as_ref().map_or(0, |claim| claim.number));
    // Unchanged work is a commit of the target's, and the range keeps others' commits out of it.
    let since = attempt.base.clone().filter(|base| *base == attempt.commit);
    let work = SubmittedWork { commit: attempt.commit.clone(), since, report: None, uncommitted: None };
    let work = orders::screen(session, order, work)?;
    append::append(session, &signer, None, &|draft| {
        let name = draft.name(&order.id, "report.md");
        let report = order.spec.is_research().then(|| draft.add("outbox", &signer.name, &name, report));
        Ok(Action::Submit { order: order.id.clone(), claim, work: SubmittedWork { report, ..work.clone() } })
    })?
    .recorded()?;
    session.local.touch(StateKind::Freed, &signer.name);
    session.order(&order.id)
}

fn last_failure(order: &Order) -> String {
    match (order.effort.current(), &order.review) {
        (Some(last), _) => format!("the last failed {}", last.attempt),
        (_, Some(review)) if !review.pass => {
            format!("{} failed it in review: {}", review.mark.by, one_line(&review.mark.note, 500))
        }
        _ if order.findings().is_empty() => "none reached the gate".into(),
        _ => format!("the gate found {}", describe::finding_codes(&order.findings())),
    }
}
