//! One attempt at an order or at its review, and what follows from it.
//!
//! The attempt is recorded before anything is made of it. A runner that is killed in between leaves
//! the next one to follow it up, and no engine runs twice for one result.

use counterfoil_core::{mail, orders, transfer};
use counterfoil_ledger::session::DeferredWrites;
use counterfoil_ledger::{Delivery, Session, append, draft, lookup};
use counterfoil_model::attempt::{Attempt, Failure};
use counterfoil_model::engine::instruction;
use counterfoil_model::engine::outcome::{self, Outcome};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, SubmittedWork};
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::MemberName;
use counterfoil_model::text::{one_line, scrub};
use counterfoil_model::{describe, team};

use super::workspace::Workspace;
use super::{breaker, custody, dossier};
use crate::engines;
use crate::engines::{Cell, Engine, Engines, Probe, Ran, reading};

const DIFF_BYTES: usize = 128 << 10;
const REPORT_BYTES: usize = 1 << 20;

/// An agent's turn on one engine. `foil` acts as that agent.
pub(super) struct Shift<'a> {
    pub session: &'a Session,
    pub engines: &'a Engines,
    pub engine: &'a Engine,
    pub agent: &'a MemberName,
    /// The engine's breaker is open, and this attempt is its probe.
    pub is_trial: bool,
}

fn moved_on(id: &Id) -> Error {
    Error::new(ErrorCode::OrderMoved, format!("{id} changed while its engine ran, so the engine was stopped"))
}

impl Shift<'_> {
    /// Claims the order if it is open, and runs the engine on it once.
    pub fn work(&self, id: &Id) -> Result<Attempt> {
        let (session, agent) = (self.session, self.agent);
        custody::follow_move(session, id)?;
        let (mut workspace, mut order) = (Workspace::of(session, id), session.order(id)?);
        if order.state == OrderState::Open {
            custody::note_claim(session, &mut workspace, Some((agent.clone(), order.claims + 1)))?;
            order = match orders::claim(session, &order, false) {
                // Another machine may run the same agent, and its claim is not ours to work on.
                Err(error) if error.code != ErrorCode::Unconfirmed => {
                    return custody::note_claim(session, &mut workspace, None).and(Err(error));
                }
                claimed => claimed?.0,
            };
            custody::note_claim(session, &mut workspace, Some((agent.clone(), order.claims)))?;
        }
        if !(order.state.is_with_worker()
            && order.worker() == Some(agent)
            && custody::is_runners_claim(session, &order))
        {
            return Err(Error::new(
                ErrorCode::OrderMoved,
                format!("{id} was taken before its engine could start"),
            ));
        }
        custody::note_claim(session, &mut workspace, Some((agent.clone(), order.claims)))?;
        custody::note_place(session, &workspace);
        let _progress = session.local.begin("check", id.as_str())?;
        let _ = transfer::fetch_new_landings(session);
        workspace.secrets = draft::secrets(session)?;
        workspace.prepare(&order, agent)?;
        let start = workspace.notes.commit.clone().unwrap_or_default();
        let ((mut dossier, letters), receipts) =
            session.collect_deferred(|| dossier::dossier(session, &order, agent, &start))?;
        if order.review.is_some() {
            dossier.more.extend(
                dossier::latest_report(session, &order, true)?
                    .map(|report| ("The reviewer's report".into(), report)),
            );
        }
        let team = session.team()?;
        let others: Vec<&str> = team
            .in_role(team::Role::Agent)
            .map(|member| &*member.name)
            .filter(|name| *name != agent)
            .collect();
        let text = instruction::work(
            agent,
            &order,
            &dossier,
            &workspace.notes.conflicts,
            team.policy.setup().unwrap_or_default(),
            &others,
        );
        let cell = Cell { timeout: Some(order.effort.time_left(&team.policy)), ..workspace.cell(false)? };
        let ran = self.launch(&order, &cell, &text, receipts);
        if let Ok(ran) = &ran {
            workspace.secrets = workspace.secrets.and(ran.secrets.clone());
        }
        let has_changed = workspace.save(&order, agent)?;
        let (mut ran, unresolved) = (ran?, workspace.unresolved()?);
        if ran.reading.failure.is_none() && !has_changed {
            ran.reading.failure = self.idle(&ran)?;
        }
        if ran.reading.failure.is_none()
            && !unresolved.is_empty()
            && outcome::read(&ran.reading.report).is_none()
        {
            ran.reading.failure = Some((
                Failure::Empty,
                one_line(&format!("it left conflict markers in {}", unresolved.join(", ")), 200),
            ));
        }
        if let Some(leak) = workspace.leaks.first().filter(|_| ran.reading.failure.is_none()) {
            let detail = format!("it wrote {leak}, where it is now masked; read the variable instead");
            ran.reading.failure = Some((Failure::Empty, detail));
        }
        if self.is_trial && !ran.was_called_off {
            ran.reading.failure = breaker::end_trial(session, self.engine, ran.reading.failure, has_changed)?;
        }
        let (commit, base) = (workspace.notes.commit.unwrap_or_default(), workspace.notes.base);
        self.record(&order, ran, Attempt { commit, base, ..Attempt::default() }, &letters)
    }

    pub fn review(&self, id: &Id) -> Result<Attempt> {
        let (session, order) = (self.session, self.session.order(id)?);
        let commit = order.commit().ok_or_else(|| moved_on(id))?.clone();
        transfer::fetch_submitted_commit(session, &order)?;
        Workspace::for_review(session, id).remove();
        let mut workspace = Workspace::for_review(session, id);
        workspace.check_out(&commit)?;
        let ((mut dossier, letters), receipts) =
            session.collect_deferred(|| dossier::dossier(session, &order, self.agent, &commit))?;
        let diff = orders::submitted_diff(session, &order, DIFF_BYTES)?.filter(|diff| !diff.is_empty());
        dossier.more.extend(diff.map(|diff| ("The change".into(), diff)));
        dossier.more.extend(
            dossier::latest_report(session, &order, false)?
                .map(|report| ("The worker's report, which nothing vouches for".into(), report)),
        );
        let text = instruction::review(self.agent, &order, &dossier);
        let ran = self.launch(&order, &workspace.cell(true)?, &text, receipts);
        workspace.remove();
        let mut ran = ran?;
        let is_answer = matches!(
            outcome::read(&ran.reading.report),
            Some(Outcome::Pass | Outcome::Fail(_) | Outcome::Halt(_))
        );
        if ran.reading.failure.is_none() && !is_answer {
            let silence = (Failure::Empty, "its report does not end in OUTCOME: pass or fail".into());
            ran.reading.failure = Some(self.idle(&ran)?.unwrap_or(silence));
        }
        if self.is_trial && !ran.was_called_off {
            ran.reading.failure = breaker::end_trial(session, self.engine, ran.reading.failure, false)?;
        }
        self.record(&order, ran, Attempt { is_review: true, commit, ..Attempt::default() }, &letters)
    }

    /// What the instruction holds counts as read once the engine is at work on it, and not if it never starts.
    fn launch(&self, order: &Order, cell: &Cell, instruction: &str, receipts: DeferredWrites) -> Result<Ran> {
        let owed = std::cell::Cell::new(receipts);
        let ran = self.engines.launch(self.engine, cell, instruction, &|| {
            // A receipt that cannot be written leaves its message unread, which raises an alarm.
            let _ = self.session.run_deferred(owed.take());
            self.is_still_due(order)
        })?;
        if !ran.reading.failure.as_ref().is_some_and(|(class, _)| class.is_providers()) {
            self.session.run_deferred(owed.take())?;
        }
        Ok(ran)
    }

    /// For a run that exited 0 with nothing to show. A short report may well be about a 401, so only a
    /// probe lays it at the provider's door.
    fn idle(&self, ran: &Ran) -> Result<Option<(Failure, String)>> {
        match reading::idle(&ran.reading.report, &ran.stderr) {
            Some((class, detail)) if class.is_providers() => {
                Ok(match self.engines.probe(self.engine, &engines::engine_bounds(self.session)?)? {
                    Probe::Answered | Probe::Silent => None,
                    Probe::Refused(class, detail) => Some((class, detail)),
                    Probe::Failed { .. } => Some((class, detail)),
                })
            }
            other => Ok(other),
        }
    }

    /// Nobody has cancelled, released, amended or submitted the order meanwhile.
    fn is_still_due(&self, order: &Order) -> bool {
        self.session.local.heartbeat(self.agent);
        let now = self.session.refresh().and_then(|()| self.session.order(&order.id));
        now.map_or(true, |now| now.moved.event == order.moved.event)
    }

    fn record(&self, order: &Order, ran: Ran, attempt: Attempt, letters: &[Id]) -> Result<Attempt> {
        let (session, id) = (self.session, &order.id);
        if ran.was_called_off {
            return Err(moved_on(id));
        }
        let (failure, detail) =
            breaker::weigh(session, self.engines, self.engine, order, ran.reading.failure)?.unzip();
        let mut attempt = Attempt {
            engine: self.engine.name.clone(),
            duration_ms: ran.duration.as_millis() as u64,
            cost_micro_usd: ran.reading.cost_micro_usd,
            tokens: ran.reading.tokens,
            failure,
            detail: detail.unwrap_or_default(),
            ..attempt
        };
        attempt.is_last =
            failure.is_some() && order.effort.would_exhaust(&attempt, &order.moved, &session.team()?.policy);
        // The end is kept, since the outcome is there.
        let report = &ran.reading.report;
        let report = scrub(&report[report.ceil_char_boundary(report.len().saturating_sub(REPORT_BYTES))..]);
        append::append(session, &session.identity()?, None, &|draft| {
            if session.order(id)?.moved.event != order.moved.event {
                return Err(moved_on(id));
            }
            let name = draft.name(id, "report.md");
            let report = (!report.is_empty())
                .then(|| draft.add("outbox", self.agent, &name, format!("{report}\n").as_bytes()));
            Ok(Action::Attempt { order: id.clone(), attempt: Attempt { report, ..attempt.clone() } })
        })?
        .recorded()?;
        for letter in letters.iter().filter(|letter| {
            failure.is_none() && mail::message(session, letter).is_ok_and(|message| message.is_open())
        }) {
            mail::close(session, letter, &format!("given to the engine with {id}"))?.recorded()?;
        }
        Ok(attempt)
    }
}

/// Whether an order is owed a step that takes no engine.
pub(super) fn is_owed_a_step(order: &Order, policy: &counterfoil_model::policy::Policy) -> bool {
    let has_result = order.effort.current().is_some_and(|last| last.attempt.failure.is_none());
    has_result || (order.state.is_with_worker() && order.effort.exhausted(false, policy).is_some())
}

/// Takes that step, as the order's worker or reviewer.
pub(super) fn follow_up(session: &Session, id: &Id) -> Result<Order> {
    let (order, policy) = (session.order(id)?, session.team()?.policy);
    let Some(last) = order.effort.current().map(|last| &last.attempt).filter(|last| last.failure.is_none())
    else {
        let why = order.effort.exhausted(false, &policy).filter(|_| order.state.is_with_worker());
        return why.map_or(Ok(order.clone()), |why| {
            orders::halt(session, id, &format!("{why}; {}", last_trouble(&order)))
                .and_then(Delivery::recorded)
        });
    };
    let report = last.report.as_deref().map(|path| session.file(path)).transpose()?.unwrap_or_default();
    let said = outcome::read(&String::from_utf8_lossy(&report));
    let short = |why: &str| one_line(why, 2000);
    let step = match said {
        Some(Outcome::Halt(why)) => orders::halt(session, id, &short(&why)).and_then(Delivery::recorded),
        Some(Outcome::Pass) if last.is_review => {
            return orders::review(session, &order, Some(&last.commit), true, "")
                .and_then(Delivery::recorded);
        }
        Some(Outcome::Fail(why)) if last.is_review => {
            return orders::review(session, &order, Some(&last.commit), false, &short(&why))
                .and_then(Delivery::recorded);
        }
        Some(Outcome::Fail(why)) => orders::halt(session, id, &short(&why)).and_then(Delivery::recorded),
        Some(Outcome::Route { to, why }) => {
            orders::route(session, id, &to, &short(&why)).and_then(Delivery::recorded)
        }
        Some(Outcome::Requeue(why)) => {
            let first = why
                .split([' ', ':', ','])
                .next()
                .filter(|word| IdKind::of(word).is_some() && lookup::find_order(session, word).is_ok());
            orders::requeue(session, id, &short(first.unwrap_or(&why))).and_then(Delivery::recorded)
        }
        Some(Outcome::Pass) | None => return hand_in(session, &order, last, &report),
    };
    // Giving up must not fail for a misspelt name.
    step.or_else(|error| match error.class() {
        counterfoil_model::error::Class::Refused | counterfoil_model::error::Class::BadInput => {
            orders::halt(session, id, &format!("the engine could not pass it on: {error}"))
                .and_then(Delivery::recorded)
        }
        _ => Err(error),
    })
}

fn hand_in(session: &Session, order: &Order, attempt: &Attempt, report: &[u8]) -> Result<Order> {
    let (hand, claim) = (session.identity()?, order.claim.as_ref().map_or(0, |claim| claim.number));
    // Unchanged work is a commit of the target's, and the range keeps others' commits out of it.
    let since = attempt.base.clone().filter(|base| *base == attempt.commit);
    let work = orders::screen(
        session,
        order,
        SubmittedWork { commit: attempt.commit.clone(), since, report: None, uncommitted: None },
    )?;
    append::append(session, &hand, None, &|draft| {
        let name = draft.name(&order.id, "report.md");
        let report = order.spec.is_research().then(|| draft.add("outbox", &hand.name, &name, report));
        Ok(Action::Submit { order: order.id.clone(), claim, work: SubmittedWork { report, ..work.clone() } })
    })?
    .recorded()?;
    session.local.touch("freed", &hand.name);
    session.order(&order.id)
}

fn last_trouble(order: &Order) -> String {
    match (order.effort.current(), &order.review) {
        (Some(last), _) => format!("the last failed {}", last.attempt),
        (_, Some(review)) if !review.pass => {
            format!("{} failed it in review: {}", review.mark.by, one_line(&review.mark.note, 500))
        }
        _ if order.findings().is_empty() => "none reached the gate".into(),
        _ => format!("the gate found {}", describe::colour(&order.findings())),
    }
}
