//! Tasks, and running one on its own thread.

use std::path::Path;
use std::rc::Rc;

use counterfoil_core::{orders, sync};
use counterfoil_ledger::Session;
use counterfoil_local::live::ActivityGuard;
use counterfoil_local::{Caller, Silent};
use counterfoil_model::attempt::Attempt;
use counterfoil_model::error::Result;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::MemberName;

use super::attempt::AttemptRunner;
use super::workspace::Workspace;
use super::{attempt, breaker, cleanup};
use crate::engines::{Engine, Engines};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Step {
    Work { agent: MemberName, engine: Box<Engine> },
    Review { agent: MemberName, engine: Box<Engine> },
    FollowUp { agent: MemberName },
    Judge,
    Land,
    RetryThen,
}

pub(super) struct Task {
    pub order: Order,
    pub step: Step,
    pub locks: Vec<ActivityGuard>,
    /// It tests a credential that is down.
    pub is_trial: bool,
}

/// Each thread opens its own session. The runner counts as a host, so it can never act as the operator.
pub(super) fn open_session(dir: &Path, agent: Option<&MemberName>) -> Result<Session> {
    let acting_as = agent.map(ToString::to_string);
    let caller = Caller { acting_as, host: Some("foil run"), ..Caller::default() };
    sync::start_session(dir, caller, Rc::new(Silent))
}

impl Step {
    pub fn agent(&self) -> Option<&MemberName> {
        match self {
            Self::Work { agent, .. } | Self::Review { agent, .. } | Self::FollowUp { agent } => Some(agent),
            Self::Judge | Self::Land | Self::RetryThen => None,
        }
    }

    pub fn uses_engine(&self) -> bool {
        matches!(self, Self::Work { .. } | Self::Review { .. })
    }

    /// Who is doing what.
    pub fn doing(&self) -> String {
        match self {
            Self::Work { agent, engine } => format!("{agent} works on {}", engine.name),
            Self::Review { agent, engine } => format!("{agent} reviews on {}", engine.name),
            Self::FollowUp { agent } => format!("{agent} submits"),
            Self::Judge => "the gate evaluates it".into(),
            Self::Land => "the gate lands".into(),
            Self::RetryThen => "the gate tries its Then".into(),
        }
    }
}

/// Returns the order as the task left it, and the attempt if an engine ran.
pub(super) fn execute(dir: &Path, engines: &Engines, task: Task) -> Result<(Order, Option<Attempt>)> {
    let Task { order, step, locks, is_trial } = task;
    let (session, id) = (open_session(dir, step.agent())?, &order.id);
    let exhausted = order.effort.exhausted(false, &session.team()?.policy);
    let (order, attempt) = match &step {
        // It was passed around until its budget ran out.
        Step::Work { .. } if exhausted.is_some() => {
            let why = format!("{}, and it is still being passed on", exhausted.unwrap_or_default());
            (orders::halt(&session, id, &why)?.recorded()?, None)
        }
        Step::Work { agent, engine } | Step::Review { agent, engine } => {
            let runner = AttemptRunner { session: &session, engines, engine, agent, is_trial };
            let attempt =
                if order.state == OrderState::InReview { runner.review(id) } else { runner.work(id) }?;
            let order = attempt::follow_up(&session, id)?;
            let is_down = |engine: &&Engine| {
                breaker::breaker(&session, engine.credential()).is_some_and(|breaker| breaker.is_open)
            };
            // An order for anyone goes back to the queue, rather than wait for one agent's provider.
            let is_stranded = order.to.is_none()
                && order.state == OrderState::Claimed
                && engines.config.route(agent, None).iter().all(is_down);
            (if is_stranded { orders::release(&session, id)?.recorded()? } else { order }, Some(attempt))
        }
        Step::FollowUp { .. } => (attempt::follow_up(&session, id)?, None),
        Step::Judge => (orders::evaluate(&session, id)?, None),
        Step::Land => (orders::land(&session, id)?, None),
        Step::RetryThen => (orders::run_then(&session, id, &session.gate_identity()?)?, None),
    };
    if order.state.is_over() && Workspace::of(&session, id).state.commit.is_some() {
        cleanup::tidy_workspace(&session, &order)?;
    }
    drop(locks);
    Ok((order, attempt))
}
