//! Carries out one task, on a thread of its own and with its own hold on the ledger.

use std::path::PathBuf;
use std::rc::Rc;

use counterfoil_core::{orders, sync};
use counterfoil_ledger::{Delivery, Session};
use counterfoil_local::{Caller, Silent};
use counterfoil_model::attempt::Attempt;
use counterfoil_model::error::Result;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::MemberName;

use super::agenda::{Step, Task};
use super::attempt::Shift;
use super::workspace::Workspace;
use super::{attempt, breaker, workspace};
use crate::engines::Engines;

/// What a thread needs to open the ledger.
#[derive(Clone)]
pub(super) struct Way(pub PathBuf);

impl Way {
    /// The runner counts as a host, so it can never act as the operator.
    pub fn open(&self, agent: Option<&MemberName>) -> Result<Session> {
        let caller =
            Caller { acting_as: agent.map(ToString::to_string), host: Some("foil run"), ..Caller::default() };
        sync::start_session(&self.0, caller, Rc::new(Silent))
    }
}

impl Step {
    pub fn agent(&self) -> Option<&MemberName> {
        match self {
            Self::Work { agent, .. } | Self::Review { agent, .. } | Self::FollowUp { agent } => Some(agent),
            Self::Judge | Self::Land | Self::Then => None,
        }
    }

    pub(crate) fn uses_engine(&self) -> bool {
        matches!(self, Self::Work { .. } | Self::Review { .. })
    }

    /// Who is doing what.
    pub fn doing(&self) -> String {
        match self {
            Self::Work { agent, engine } => format!("{agent} works on {}", engine.name),
            Self::Review { agent, engine } => format!("{agent} reviews on {}", engine.name),
            Self::FollowUp { agent } => format!("{agent} hands in"),
            Self::Judge => "the gate judges".into(),
            Self::Land => "the gate lands".into(),
            Self::Then => "the gate tries its Then".into(),
        }
    }
}

/// Returns the order as the task left it, and the attempt if an engine ran.
pub(super) fn carry_out(way: &Way, engines: &Engines, task: Task) -> Result<(Order, Option<Attempt>)> {
    let Task { order, step, locks, is_trial } = task;
    let (session, id) = (way.open(step.agent())?, &order.id);
    let is_spent = order.effort.exhausted(false, &session.team()?.policy).is_some();
    let (order, attempt) = match &step {
        // It was passed around until its budget ran out.
        Step::Work { .. } if is_spent => (follow_up_unclaimed(&session, &order)?, None),
        Step::Work { agent, engine } | Step::Review { agent, engine } => {
            let shift = Shift { session: &session, engines, engine, agent, is_trial };
            let attempt =
                if order.state == OrderState::InReview { shift.review(id) } else { shift.work(id) }?;
            let order = attempt::follow_up(&session, id)?;
            let is_down = |engine: &&crate::engines::Engine| {
                breaker::breaker(&session, engine.credential()).is_some_and(|breaker| breaker.is_open)
            };
            // An order for anyone goes back to the queue, rather than wait for one agent's provider.
            let is_stranded = order.to.is_none()
                && order.state == OrderState::Claimed
                && engines.fleet.route(agent, None).iter().all(is_down);
            (if is_stranded { orders::release(&session, id)?.recorded()? } else { order }, Some(attempt))
        }
        Step::FollowUp { .. } => (attempt::follow_up(&session, id)?, None),
        Step::Judge => (orders::evaluate(&session, id)?, None),
        Step::Land => (orders::land(&session, id)?, None),
        Step::Then => (orders::run_then(&session, id, &session.gate_identity()?)?, None),
    };
    if order.state.is_over() && Workspace::of(&session, id).notes.commit.is_some() {
        workspace::tidy_workspace(&session, &order)?;
    }
    drop(locks);
    Ok((order, attempt))
}

fn follow_up_unclaimed(session: &Session, order: &Order) -> Result<Order> {
    let why = order.effort.exhausted(false, &session.team()?.policy).unwrap_or_default();
    orders::halt(session, &order.id, &format!("{why}, and it is still being passed on"))
        .and_then(Delivery::recorded)
}
