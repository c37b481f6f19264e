//! `foil status` and `foil ack`.

use std::collections::BTreeMap;

use counterfoil_core::alarms::Freshness;
use counterfoil_core::status::OrderInProgress;
use counterfoil_core::{alarms, status};
use counterfoil_ledger::sharing::RemoteStatus;
use counterfoil_model::alarm::Alarm;
use counterfoil_model::event::Action;
use counterfoil_model::order::Order;
use serde_json::{Value, json};

use super::prelude::*;
use crate::view::order::OrderRow;

#[derive(clap::Args, Default)]
pub struct Status {
    /// Exit 1 if any alarm is active, or else 3 if the remote cannot be reached
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Serialize, JsonSchema)]
pub struct Overview {
    /// No alarm is active
    ok: bool,
    as_of: Time,
    summary: String,
    alarms: Vec<Alarm>,
    alarms_total: usize,
    /// How many are in each state, as for messages and requests
    orders: BTreeMap<String, usize>,
    messages: BTreeMap<String, usize>,
    requests: BTreeMap<String, usize>,
    in_flight: Page<InFlight>,
    /// Orders that have not been started
    queued: Page<OrderRow>,
    remote: Option<RemoteStatus>,
}

#[derive(Serialize, JsonSchema)]
struct InFlight {
    id: Id,
    state: OrderState,
    title: String,
    owner: MemberName,
    last_touch: Time,
    deadline: Option<Time>,
    acceptance: String,
}

impl Status {
    pub fn run(&self, context: &Context) -> Result<Reply<Overview>> {
        let session = context.session()?;
        context.shows_alarms();
        context.shows_remote();
        let mut status = context.publish_status(Freshness::Fresh)?.clone();
        if self.listing.is_given() {
            status = status::collect(session, self.listing.limit(), Freshness::Recent)?;
        } else {
            let size = |json: Value, line: String| json.to_string().len().max(line.len()) + 1;
            status.fit(
                |alarm| size(json!(alarm), alarm_lines(alarm)),
                |flight| size(json!(InFlight::from(flight)), flight_line(flight)),
                |order| size(json!(OrderRow::from(order)), queued_line(order)),
            );
        }
        let mut text = format!("As of {}. {}\n", view::clock(status.as_of), status.summary());
        text.extend(status.remote.iter().map(|remote| remote.summary() + "\n"));
        if status.alarms.total > 0 {
            text += &format!("\nAlarms\n{}", view::rows(&status.alarms, alarm_lines));
        }
        if status.in_flight.total > 0 {
            text += &format!("\nIn flight\n{}", view::rows(&status.in_flight, flight_line));
        }
        if status.queued.total > 0 {
            text += &format!("\nNot started\n{}", view::rows(&status.queued, queued_line));
        }
        let ok = status.alarms.total == 0;
        // If the fetch failed, there may be alarms that this machine has not seen.
        let exit =
            if self.check && status.remote.as_ref().is_some_and(|remote| remote.stale) { 3 } else { 0 };
        let output = Overview {
            ok,
            as_of: Time(status.as_of),
            summary: status.summary(),
            alarms: status.alarms.items,
            alarms_total: status.alarms.total,
            orders: status.orders,
            messages: status.messages,
            requests: status.requests,
            in_flight: view::page(&status.in_flight),
            queued: view::page(&status.queued),
            remote: status.remote,
        };
        Ok(Reply::new(output, text).exit(exit).red_if(self.check && !ok))
    }
}

fn alarm_lines(alarm: &Alarm) -> String {
    let (since, hint) = (view::relative(alarm.since), one_line(&alarm.hint, 200));
    format!("  {}\n    since {since}; {hint}", view::alarm_line(alarm))
}

fn queued_line(order: &Order) -> String {
    format!("  {}", view::item_line(&order.clone().into()))
}

impl From<&OrderInProgress> for InFlight {
    fn from(work: &OrderInProgress) -> Self {
        Self {
            id: work.order.id.clone(),
            state: work.order.state,
            title: view::brief(&work.order.spec.title),
            owner: work.owner.clone(),
            last_touch: Time(work.last_touch),
            deadline: work.deadline.map(Time),
            acceptance: work.acceptance(),
        }
    }
}

fn flight_line(flight: &OrderInProgress) -> String {
    let (order, touched) = (&flight.order, view::relative(flight.last_touch));
    let due = flight
        .deadline
        .map(|deadline| format!(", deadline {}", view::relative(deadline)))
        .unwrap_or_default();
    let (title, acceptance) = (view::brief(&order.spec.title), flight.acceptance());
    format!(
        "  {}  {:9}  {}: {title}\n    touched {touched}{due}; {acceptance}",
        order.id, order.state, flight.owner
    )
}

#[derive(clap::Args)]
pub struct Ack {
    /// An alarm, or an item to acknowledge all of its alarms
    id: String,
    /// What is being done about it
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Acknowledged {
    /// The first of ids
    id: Option<Id>,
    ids: Vec<Id>,
    #[schemars(extend("examples" = ["acknowledged"]))]
    state: &'static str,
}

impl Ack {
    pub fn run(&self, context: &Context) -> Result<Reply<Acknowledged>> {
        let (mut text, mut ids) = (String::new(), Vec::new());
        for act in recorded!(alarms::acknowledge(context.session()?, &self.id, &self.message)?) {
            if let Action::Ack { alarm, code, .. } = act {
                text += &format!("acknowledged: {alarm} {code}\n");
                ids.push(alarm);
            }
        }
        Ok(Reply::new(Acknowledged { id: ids.first().cloned(), ids, state: "acknowledged" }, text))
    }
}
