//! The team's status: alarms first, then the work in flight.

mod page;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use counterfoil_ledger::index::Page;
use counterfoil_ledger::sharing::RemoteStatus;
use counterfoil_ledger::{Ledger, Session, sharing};
use counterfoil_local::{StateKind, disk};
use counterfoil_model::alarm::{Alarm, TimeLimit};
use counterfoil_model::error::Result;
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::log::OrLog;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::{MemberName, Role};
use counterfoil_model::text::one_line;
use counterfoil_model::verdict::CheckStatus;
use counterfoil_model::{describe, timer};
use jiff::Timestamp;

use crate::alarms::{self, Freshness};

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
    /// Who has to act next.
    pub owner: MemberName,
    pub last_touch: Timestamp,
    /// When a lack of progress raises an alarm.
    pub deadline: Option<Timestamp>,
}

pub fn collect(ledger: &Ledger, limit: usize, freshness: Freshness) -> Result<Status> {
    let alarms = alarms::list(ledger, limit, freshness)?;
    ledger.index().transaction(|| with_alarms(ledger, alarms, limit))
}

fn with_alarms(ledger: &Ledger, alarms: Page<Alarm>, limit: usize) -> Result<Status> {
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

/// Updates STATUS.md and returns the status. Every command and hook ends with this.
pub fn publish(ledger: &Ledger, freshness: Freshness) -> Result<Status> {
    let path = ledger.mirror().status_page();
    let status = collect(ledger, page::ROWS, freshness).inspect_err(|_| remove_page(ledger))?;
    let page = page::render(&status);
    let current = fs::read_to_string(&path).unwrap_or_default();
    if ledger.mirror().exists()
        && (freshness == Freshness::Fresh || !page::differ_only_in_time(&current, &page))
    {
        let write = || disk::replace(&path, page.as_bytes());
        // On a full disk, removing the old page may free enough space for the new one.
        write().inspect_err(|_| remove_page(ledger)).or_else(|_| write()).or_log("write STATUS.md");
    }
    Ok(status)
}

/// A page that cannot be updated must not keep saying that all is well.
fn remove_page(ledger: &Ledger) {
    let path = ledger.mirror().status_page();
    if ledger.mirror().exists() && fs::remove_file(&path).is_err() && !path.is_symlink() {
        fs::File::options().write(true).truncate(true).open(&path).or_log("empty STATUS.md");
    }
}

/// The alarms that the caller has not been shown. They count as shown once the output has been written.
///
/// Terminals are tracked separately, so that a script cannot use up a notice that is meant for a person.
pub fn unseen_alarms<'a>(session: &Session, alarms: &'a [Alarm]) -> Vec<&'a Alarm> {
    let reader = match session.known_actor() {
        _ if session.console.is_terminal() => "terminal",
        Some(_) => "script",
        None => "anyone",
    };
    let shown: BTreeSet<Id> = session.local.load(StateKind::Told, reader);
    let active: BTreeSet<Id> = alarms.iter().map(|alarm| alarm.id.clone()).collect();
    if active != shown {
        session.note_after_output(move |session| session.local.save(StateKind::Told, reader, &active));
    }
    alarms.iter().filter(|alarm| !shown.contains(&alarm.id)).collect()
}

/// Whether what this command prints is meant for the operator.
pub fn is_for_operator(session: &Session) -> bool {
    session.caller.host.is_none() && session.known_actor().is_none_or(|member| member.role == Role::Operator)
        || session.console.is_terminal()
}

/// The size limit for all the rows of a status, and for its alarms alone.
const MAX_BYTES: usize = 7200;
const MAX_ALARM_BYTES: usize = 5600;

impl Status {
    /// Shortens the lists to about 7 KB, given the size of each kind of row. The first alarm of each code is
    /// dropped last.
    pub fn fit(
        &mut self,
        alarm_size: impl Fn(&Alarm) -> usize,
        flight_size: impl Fn(&OrderInProgress) -> usize,
        queued_size: impl Fn(&Order) -> usize,
    ) {
        let alarms = &mut self.alarms.items;
        let mut used: usize = alarms.iter().map(&alarm_size).sum();
        while used > MAX_ALARM_BYTES {
            let repeat = alarms.windows(2).rposition(|pair| pair[0].code == pair[1].code);
            used -= alarm_size(&alarms.remove(repeat.map_or(alarms.len() - 1, |at| at + 1)));
        }
        let mut fits = |size| {
            used += size;
            used <= MAX_BYTES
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
    /// The state of the acceptance criteria, in a few words.
    pub fn acceptance(&self) -> String {
        let order = &self.order;
        let checks = order.spec.checks().count();
        let mut text = match &order.verdict {
            Some(verdict) => {
                let runs = verdict.evaluation.checks.iter().filter_map(|check| check.commit.as_ref());
                let green = runs.filter(|run| run.result == CheckStatus::Green).count();
                let findings = order.findings();
                let problems = describe::finding_codes(&findings);
                let problems = if findings.is_empty() { String::new() } else { format!("; {problems}") };
                format!("{green} of {checks} green{problems}")
            }
            None => {
                let first =
                    order.spec.checks().next().map(ToString::to_string).unwrap_or_else(|| "by review".into());
                let more = if checks > 1 { format!(" and {} more", checks - 1) } else { String::new() };
                format!("{}{more}", one_line(&first.replace('`', ""), 50))
            }
        };
        let flaky = order.verdict.as_ref().is_some_and(|verdict| verdict.flaky);
        let failed_review = order.review.as_ref().is_some_and(|review| !review.pass);
        let labels =
            [(failed_review, "; failed review"), (order.self_ordered, "; self-ordered"), (flaky, "; flaky")];
        text.extend(labels.into_iter().filter_map(|(applies, label)| applies.then_some(label)));
        text
    }
}
