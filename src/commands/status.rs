//! `foil status` and `foil ack`.

use counterfoil_core::alarms::Freshness;
use counterfoil_core::status::OrderInProgress;
use counterfoil_core::{alarms, status};
use counterfoil_model::alarm::Alarm;
use counterfoil_model::error::Result;
use counterfoil_model::event::Action;
use counterfoil_model::order::Order;
use counterfoil_model::text::one_line;
use serde_json::{Value, json};

use crate::context::Context;
use crate::input::Listing;
use crate::reply::Reply;
use crate::view;

#[derive(clap::Args, Default)]
pub struct Status {
    /// Exit 1 if any alarm stands, or else 3 if the remote cannot be reached
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    listing: Listing,
}

impl Status {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        context.shows_alarms();
        context.shows_view();
        let mut status = context.publish_status(Freshness::Fresh)?.clone();
        if self.listing.is_given() {
            status = status::collect(session, self.listing.limit(), Freshness::Recent)?;
        } else {
            let size = |json: Value, line: String| json.to_string().len().max(line.len()) + 1;
            status.fit(
                |alarm| size(json!(alarm), alarm_lines(alarm)),
                |flight| size(flight_json(flight), flight_line(flight)),
                |order| size(view::order::row(order), queued_line(order)),
            );
        }
        let mut text = format!("As of {}. {}\n", view::clock(status.as_of), status.summary());
        text.extend(status.remote.iter().map(|view| view.summary() + "\n"));
        if status.alarms.total > 0 {
            text += &format!("\nAlarms\n{}", view::rows(&status.alarms, alarm_lines));
        }
        if status.in_flight.total > 0 {
            text += &format!("\nIn flight\n{}", view::rows(&status.in_flight, flight_line));
        }
        if status.queued.total > 0 {
            text += &format!("\nNot begun\n{}", view::rows(&status.queued, queued_line));
        }
        let json = json!({
            "ok": status.alarms.total == 0, "as_of": status.as_of, "summary": status.summary(),
            "alarms": status.alarms.items, "alarms_total": status.alarms.total,
            "orders": status.orders, "messages": status.messages, "requests": status.requests,
            "in_flight": view::page_json(&status.in_flight, flight_json),
            "queued": view::page_json(&status.queued, view::order::row), "remote": status.remote,
        });
        // With an old view, no alarm here does not mean that there is none.
        let cannot_tell = self.check && status.remote.is_some_and(|view| view.stale);
        Ok(Reply::new(json, text)
            .exit(if cannot_tell { 3 } else { 0 })
            .red_if(self.check && status.alarms.total > 0))
    }
}

fn alarm_lines(alarm: &Alarm) -> String {
    let (since, hint) = (view::relative(alarm.since), one_line(&alarm.hint, 200));
    format!("  {}\n    since {since}; {hint}", view::alarm_line(alarm))
}

fn queued_line(order: &Order) -> String {
    format!("  {}", view::item_line(&order.clone().into()))
}

fn flight_json(flight: &OrderInProgress) -> Value {
    json!({
        "id": flight.order.id, "state": flight.order.state, "title": view::brief(&flight.order.spec.title),
        "owner": flight.owner, "last_touch": flight.last_touch, "deadline": flight.deadline,
        "acceptance": flight.acceptance(),
    })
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
    /// An alarm, or an item whose alarms are all meant
    id: String,
    /// What is being done about it
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: String,
}

impl Ack {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let (mut text, mut ids) = (String::new(), Vec::new());
        for act in view::recorded!(alarms::acknowledge(context.session()?, &self.id, &self.message)?) {
            if let Action::Ack { alarm, code, .. } = act {
                text += &format!("acknowledged: {alarm} {code}\n");
                ids.push(alarm);
            }
        }
        Ok(Reply::new(json!({ "id": ids.first(), "ids": ids, "state": "acknowledged" }), text))
    }
}
