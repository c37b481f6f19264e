//! How the team stands: alarms first, then the work in flight.

mod page;

use std::collections::{BTreeMap, BTreeSet};

use counterfoil_ledger::index::Page;
use counterfoil_ledger::sharing::RemoteStatus;
use counterfoil_ledger::{Ledger, Session, sharing};
use counterfoil_local::disk;
use counterfoil_model::alarm::{Alarm, TimeLimit};
use counterfoil_model::error::Result;
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::MemberName;
use counterfoil_model::timer;
use jiff::Timestamp;

use crate::alarms;
use crate::alarms::Freshness;

#[derive(Debug, Clone)]
pub struct Status {
    pub as_of: Timestamp,
    pub alarms: Page<Alarm>,
    /// How many there are in each state.
    pub orders: BTreeMap<String, usize>,
    pub messages: BTreeMap<String, usize>,
    pub requests: BTreeMap<String, usize>,
    pub in_flight: Page<OrderInProgress>,
    /// The open orders, which nobody has begun.
    pub queued: Page<Order>,
    /// None on a ledger that is not shared.
    pub remote: Option<RemoteStatus>,
}

/// An order that someone has begun.
#[derive(Debug, Clone)]
pub struct OrderInProgress {
    pub order: Order,
    /// Whose move it is.
    pub owner: MemberName,
    pub last_touch: Timestamp,
    /// When standing still becomes an alarm.
    pub deadline: Option<Timestamp>,
}

pub fn status(session: &Session, limit: usize, look: Freshness) -> Result<Status> {
    let alarms = alarms::list(session, limit, look)?;
    session.index().transaction(|| status_with(session, alarms, limit))
}

fn status_with(ledger: &Ledger, alarms: Page<Alarm>, limit: usize) -> Result<Status> {
    let (team, orders) = (ledger.team()?, ledger.counts(IdKind::Order)?);
    let mut in_flight = Page { items: Vec::new(), total: 0 };
    for state in OrderState::IN_FLIGHT {
        let Some(count) = orders.get(&state.to_string()) else { continue };
        in_flight.total += count;
        for order in ledger.index().orders_in(state, limit - in_flight.items.len())? {
            let (last_touch, deadline) = if state.is_with_worker() {
                let last = alarms::last_progress(ledger, &order);
                (last, Some(TimeLimit::Stale.deadline(last, &team.policy)))
            } else {
                let timers = timer::timers(&order.clone().into());
                let deadlines =
                    timers.iter().map(|timer| timer.limit.deadline(timer.alarm.since, &team.policy));
                (order.touched, deadlines.min())
            };
            let owner =
                order.holder(team.operator()).unwrap_or(order.worker().unwrap_or(order.author())).into();
            in_flight.items.push(OrderInProgress { order, owner, last_touch, deadline });
        }
    }
    let (messages, requests) = (ledger.counts(IdKind::Message)?, ledger.counts(IdKind::Request)?);
    let queued = Page {
        items: ledger.index().orders_in(OrderState::Open, limit - in_flight.items.len())?,
        total: orders.get(&OrderState::Open.to_string()).copied().unwrap_or(0),
    };
    let (as_of, remote) = (Timestamp::now(), sharing::remote_status(ledger)?);
    Ok(Status { as_of, alarms, orders, messages, requests, in_flight, queued, remote })
}

/// Brings STATUS.md up to date, and returns what it says. Every command and hook ends with this.
pub fn publish_status(session: &Session, look: Freshness) -> Result<Status> {
    let path = session.mirror().status_page();
    let status = status(session, page::ROWS, look).inspect_err(|_| withdraw_status(session))?;
    let page = page::render(&status);
    let current = std::fs::read_to_string(&path).unwrap_or_default();
    if session.mirror().is_laid_out() && (look == Freshness::Fresh || !page::says_the_same(&current, &page)) {
        let write = || disk::replace(&path, page.as_bytes());
        // On a full disk, the old page's room may be enough for the new.
        let _ = write().inspect_err(|_| withdraw_status(session)).or_else(|_| write());
    }
    Ok(status)
}

/// A page that cannot be kept true must not go on saying that all is well.
fn withdraw_status(ledger: &Ledger) {
    let path = ledger.mirror().status_page();
    if ledger.mirror().is_laid_out() && std::fs::remove_file(&path).is_err() && !path.is_symlink() {
        let _ = std::fs::File::options().write(true).truncate(true).open(&path);
    }
}

/// Those of the alarms that the caller has not been shown. Its receipt counts them as shown.
///
/// A terminal has a note of its own, so that no script can use up what a person is to be told.
pub fn unseen_alarms<'a>(session: &Session, alarms: &'a [Alarm]) -> Vec<&'a Alarm> {
    let reader = match session.known_actor() {
        _ if session.console.is_terminal() => "terminal",
        Some(_) => "script",
        None => "anyone",
    };
    let told: BTreeSet<Id> = session.local.load("told", reader);
    let standing: BTreeSet<Id> = alarms.iter().map(|alarm| alarm.id.clone()).collect();
    if standing != told {
        session.note_after_output(move |session| session.local.save("told", reader, &standing));
    }
    alarms.iter().filter(|alarm| !told.contains(&alarm.id)).collect()
}

/// Whether what this command prints is meant for the operator.
pub fn is_operators_command(session: &Session) -> bool {
    let is_operator =
        |member: counterfoil_model::team::Member| member.role == counterfoil_model::team::Role::Operator;
    session.caller.host.is_none() && session.known_actor().is_none_or(is_operator)
        || session.console.is_terminal()
}

/// The bytes that the rows of a status may take, and how many of them alarms may.
const ROOM: usize = 7200;
const ROOM_FOR_ALARMS: usize = 5600;

impl Status {
    /// Shortens the lists to about 7 KB, given the size of a row of each. The first alarm of a code goes last.
    pub fn fit(
        &mut self,
        alarm_size: impl Fn(&Alarm) -> usize,
        flight_size: impl Fn(&OrderInProgress) -> usize,
        queued_size: impl Fn(&Order) -> usize,
    ) {
        let alarms = &mut self.alarms.items;
        let mut used: usize = alarms.iter().map(&alarm_size).sum();
        while used > ROOM_FOR_ALARMS {
            let repeat = alarms.windows(2).rposition(|pair| pair[0].code == pair[1].code);
            used -= alarm_size(&alarms.remove(repeat.map_or(alarms.len() - 1, |at| at + 1)));
        }
        let mut fits = |size| {
            used += size;
            used <= ROOM
        };
        self.in_flight.items.retain(|flight| fits(flight_size(flight)));
        self.queued.items.retain(|order| fits(queued_size(order)));
    }

    /// The counts, as one paragraph.
    pub fn summary(&self) -> String {
        let count = |n: usize, noun: &str| format!("{n} {noun}{}", if n == 1 { "" } else { "s" });
        let among = |counts: &BTreeMap<String, usize>, states: &[&str]| -> usize {
            states.iter().filter_map(|state| counts.get(*state)).sum()
        };
        let alarms =
            if self.alarms.total == 0 { "No alarms".into() } else { count(self.alarms.total, "alarm") };
        let states: Vec<String> = self.orders.iter().map(|(state, n)| format!("{n} {state}")).collect();
        let states = if states.is_empty() { String::new() } else { format!(": {}", states.join(", ")) };
        format!(
            "{alarms}. {}{states}. {} open of {}. {} waiting.",
            count(self.orders.values().sum(), "order"),
            among(&self.messages, &["sent", "read"]),
            count(self.messages.values().sum(), "message"),
            count(among(&self.requests, &["waiting"]), "request"),
        )
    }
}

impl OrderInProgress {
    /// How the acceptance criteria stand, in a few words.
    pub fn acceptance(&self) -> String {
        let order = &self.order;
        let checks = order.spec.checks().count();
        let mut words = match &order.verdict {
            Some(verdict) => {
                let runs = verdict.judgement.checks.iter().filter_map(|check| check.commit.as_ref());
                let green =
                    runs.filter(|run| run.result == counterfoil_model::verdict::Colour::Green).count();
                let findings = order.findings();
                let against = counterfoil_model::describe::colour(&findings);
                format!(
                    "{green} of {checks} green{}",
                    if findings.is_empty() { String::new() } else { format!("; {against}") }
                )
            }
            None => {
                let first =
                    order.spec.checks().next().map(ToString::to_string).unwrap_or_else(|| "by review".into());
                let more = if checks > 1 { format!(" and {} more", checks - 1) } else { String::new() };
                format!("{}{more}", counterfoil_model::text::one_line(&first.replace('`', ""), 50))
            }
        };
        let flaky = order.verdict.as_ref().is_some_and(|verdict| verdict.flaky);
        for (_, mark) in [
            (order.review.as_ref().is_some_and(|review| !review.pass), "failed review"),
            (order.self_ordered, "self-ordered"),
            (flaky, "flaky"),
        ]
        .iter()
        .filter(|(holds, _)| *holds)
        {
            words += &format!("; {mark}");
        }
        words
    }
}
