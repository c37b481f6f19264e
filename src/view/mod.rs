//! How things are shown, as text and as JSON. The JSON's fields are a promise: they are only added to.

mod attempt;
pub mod backing;
pub mod finding;
pub mod mail;
pub mod order;

use counterfoil_ledger::Pending;
use counterfoil_ledger::index::Page;
use counterfoil_model::alarm::Alarm;
pub use counterfoil_model::describe::{signer as by, utc as clock};
use counterfoil_model::duration::rough;
use counterfoil_model::item::Item;
use counterfoil_model::order::{EventRef, OrderState};
use counterfoil_model::team::MemberName;
use counterfoil_model::text::one_line;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::reply::Reply;

/// The most bytes of an agent's words in one row of a list.
const ROW_BYTES: usize = 120;

pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// "3m ago", or "in 3m".
pub fn relative(time: Timestamp) -> String {
    let since = Timestamp::now().duration_since(time);
    let length = rough(since.unsigned_abs());
    if since.is_negative() { format!("in {length}") } else { format!("{length} ago") }
}

/// Who, when, and what they said.
pub fn marked(mark: &EventRef) -> String {
    let note = if mark.note.is_empty() { String::new() } else { format!(": {}", one_line(&mark.note, 2000)) };
    format!("{} at {}{note}", by(mark), clock(mark.time))
}

pub fn mark_json(mark: &EventRef) -> Value {
    json!({ "by": mark.by, "time": mark.time, "unattended": mark.unattended, "note": mark.note })
}

/// An agent's words, with a bar before each line so that none can pass for ours.
pub fn quoted(text: &str) -> String {
    text.trim_end().lines().map(|line| format!("| {line}\n")).collect()
}

/// An agent's words, cut to fit one row whatever their script.
pub fn brief(text: &str) -> String {
    let line = one_line(text, ROW_BYTES);
    let fits = line[..line.floor_char_boundary(ROW_BYTES)].chars().count();
    one_line(&line, fits)
}

/// A labelled line of a detail view.
pub fn field(label: &str, value: impl AsRef<str>) -> String {
    format!("  {label:<10} {}\n", value.as_ref())
}

pub fn alarm_line(alarm: &Alarm) -> String {
    format!("{} {}: {}", alarm.id, alarm.code, one_line(&alarm.message, 200))
}

/// What an item is to whoever holds it.
fn role(item: &Item) -> String {
    match item {
        Item::Order(order) if order.state == OrderState::InReview => "review".into(),
        _ => item.id().kind().to_string(),
    }
}

pub fn item_json(item: &Item) -> Value {
    let created = item.created();
    let (from, to) = parties(item);
    let mut row = json!({
        "id": item.id(), "kind": role(item), "state": item.state(), "from": from, "to": to,
        "subject": brief(&item.subject()), "time": created.time,
    });
    if created.unattended {
        row["unattended"] = true.into();
    }
    if matches!(item, Item::Message(message) if message.imported.is_some()) {
        row["verified"] = false.into();
        row["unverified"] = true.into();
    }
    row
}

fn parties(item: &Item) -> (&MemberName, Option<&str>) {
    match item {
        Item::Order(order) if order.state == OrderState::InReview => {
            (order.author(), order.spec.review.as_deref())
        }
        Item::Order(order) => (order.author(), order.worker().or(order.to.as_ref()).map(MemberName::as_str)),
        Item::Message(message) => (&message.from, Some(&message.content.to)),
        Item::Request(request) => (&request.asked.by, Some(&request.to)),
    }
}

/// The agent's words come last, so that nothing in them can pass for another column.
pub fn item_line(item: &Item) -> String {
    let (from, to) = parties(item);
    let (from, state) = match item {
        Item::Message(message) if message.imported.is_some() => {
            (format!("unverified \"{}\"", one_line(from, 20)), item.state())
        }
        Item::Order(order) if order.state == OrderState::Open && !order.is_ready() => {
            (by(item.created()), "not ready".into())
        }
        _ => (by(item.created()), item.state()),
    };
    let (id, role, to) = (item.id(), role(item), to.unwrap_or("anyone"));
    format!("{id}  {role:<7}  {state:<9}  {from} -> {to}: {}", brief(&item.subject()))
}

/// The rows of a list, and how many were left out.
pub fn rows<T>(page: &Page<T>, line: impl Fn(&T) -> String) -> String {
    let mut text: String = page.items.iter().map(|item| line(item) + "\n").collect();
    if page.total > page.items.len() {
        text += &format!("… and {} more (--limit N, --all)\n", page.total - page.items.len());
    }
    text
}

pub fn page_json<T>(page: &Page<T>, row: impl Fn(&T) -> Value) -> Value {
    json!({ "items": page.items.iter().map(row).collect::<Vec<_>>(), "total": page.total })
}

/// The answer of a command whose event waits in the outbox.
pub fn queued(Pending { event, ids, pointer, message, hint }: Pending) -> Reply {
    let json =
        json!({ "state": "queued", "event": event, "id": ids.first(), "ids": ids, "message": message });
    let reply = Reply::new(json, format!("queued: {message}\nhint: {hint}"));
    pointer.into_iter().fold(reply, |reply, pointer| reply.with("pointer", pointer))
}

/// The value of a delivery. A command that only records something has done its part once that is queued.
macro_rules! recorded {
    ($delivery:expr) => {
        match $delivery {
            counterfoil_ledger::Delivery::Recorded(value) => value,
            counterfoil_ledger::Delivery::Queued(pending) => return Ok($crate::view::queued(*pending)),
        }
    };
}
pub(crate) use recorded;

pub fn still_queued(error: &counterfoil_model::error::Error) -> Reply {
    let reply = Reply::new(Value::Object((*error.details).clone()), format!("queued: {}", error.message));
    reply.with("message", &error.message).line(format!("hint: {}", error.hint))
}

/// Where a step has left an item.
pub fn moved(item: &Item) -> Reply {
    match item {
        Item::Order(order) => order::step(order),
        _ => {
            Reply::new(item_json(item), format!("{}: {} {}", item.state(), item.id(), brief(&item.subject())))
        }
    }
}
