//! The agents, and the engines that they run on.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use counterfoil_core::alarms;
use counterfoil_ledger::index::Page;
use counterfoil_ledger::{Ledger, sharing};
use counterfoil_local::StateKind;
use counterfoil_local::live::Waiter;
use counterfoil_model::alarm::{Alarm, AlarmCode};
use counterfoil_model::error::Result;
use counterfoil_model::order::Order;
use counterfoil_model::team::{MemberName, Role, Team};
use counterfoil_runner::engines::Engines;
use counterfoil_runner::run;
use counterfoil_runner::run::Breaker;
use jiff::Timestamp;

const AGENTS: usize = 40;
const MAX_ASSIGNED: usize = 3;

#[derive(Debug)]
pub struct Agent {
    pub name: MemberName,
    /// The latest command, hook or event.
    pub last_seen: Option<Timestamp>,
    /// `Silent` or `Spinning`, while that alarm is active.
    pub stall: Option<AlarmCode>,
    /// It is in `foil wait`.
    pub is_waiting: bool,
    /// The first few orders that it has to act on.
    pub assigned: Vec<Order>,
    pub inbox: usize,
}

/// Engines that fail together. Their commands and variables are left out, as they may hold secrets.
#[derive(Debug)]
pub struct Credential {
    pub label: String,
    pub engines: Vec<String>,
    pub agents: Vec<String>,
    /// The agents with no fallback on another credential.
    pub stranded: Vec<String>,
    pub breaker: Option<Breaker>,
    /// Its breaker is open here, or its alarm is active.
    pub is_down: bool,
}

/// By name. Where there are too many, the stalled and then the latest seen are kept.
pub(super) fn agents(
    ledger: &Ledger,
    team: &Team,
    waiters: &[Waiter],
    alarms: &[Alarm],
) -> Result<Page<Agent>> {
    let (mut items, heard) = (Vec::new(), sharing::peer_times(ledger));
    for name in team.in_role(Role::Agent).map(|member| &member.name) {
        let is_stall = |alarm: &&Alarm| {
            matches!(alarm.code, AlarmCode::Silent | AlarmCode::Spinning)
                && alarm.agent.as_ref() == Some(name)
        };
        let last_event = ledger.index().last_event(name)?.map(|time| heard.local(time));
        items.push(Agent {
            name: name.clone(),
            last_seen: ledger.local.last(StateKind::Heartbeat, name).max(last_event),
            stall: alarms.iter().find(is_stall).map(|alarm| alarm.code),
            is_waiting: waiters.iter().any(|waiter| waiter.agent == *name),
            assigned: Vec::new(),
            inbox: 0,
        });
    }
    let total = items.len();
    items.sort_by_key(|agent| Reverse((agent.stall.is_some(), agent.last_seen)));
    items.truncate(AGENTS);
    items.sort_by(|a, b| a.name.cmp(&b.name));
    for agent in &mut items {
        agent.assigned = ledger.index().in_progress(&agent.name, MAX_ASSIGNED)?;
        agent.inbox = ledger.index().inbox(&agent.name, 0)?.total;
    }
    Ok(Page { items, total })
}

pub(super) fn credentials(ledger: &Ledger, team: &Team) -> Result<Vec<Credential>> {
    let (config, raised) = (Engines::load()?.config, alarms::raised(ledger, AlarmCode::ProviderDown)?);
    let members: Vec<&str> = team.in_role(Role::Agent).map(|member| &*member.name).collect();
    let mut labels: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for engine in config.engines.values() {
        labels.entry(engine.credential()).or_default().push(engine.name.clone());
    }
    let credential = |(label, engines): (&str, _)| {
        let ((agents, stranded), breaker) = (config.dependants(label, &members), run::breaker(ledger, label));
        let owned = |names: Vec<&str>| names.into_iter().map(Into::into).collect();
        let is_down = breaker.as_ref().is_some_and(|breaker| breaker.is_open)
            || raised.iter().any(|alarm| alarm.subject == label);
        let (agents, stranded) = (owned(agents), owned(stranded));
        Credential { label: label.into(), engines, agents, stranded, breaker, is_down }
    };
    Ok(labels.into_iter().map(credential).collect())
}
