//! The text and the output types that several commands share.

mod attempt;

pub mod finding;
pub mod mail;
pub mod order;
pub mod order_detail;

use counterfoil_core::integrity::LedgerProblem;
use counterfoil_ledger::index::Page;
use counterfoil_model::alarm::Alarm;
pub use counterfoil_model::describe::{signer as by, utc as clock};
use counterfoil_model::duration::rough;
use counterfoil_model::id::Id;
use counterfoil_model::item::Item;
use counterfoil_model::message::MessageState;
use counterfoil_model::order::{EventRef, OrderState};
use counterfoil_model::request;
use counterfoil_model::team::MemberName;
use counterfoil_model::text::one_line;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::reply::Reply;

/// The most bytes of an agent's text in one row of a list.
const ROW_BYTES: usize = 120;

const LISTED_PROBLEMS: usize = 20;

#[derive(Serialize, JsonSchema)]
#[schemars(inline, with = "String", extend("format" = "date-time"))]
pub struct Time(pub Timestamp);

/// Who did something, when, and what they said.
#[derive(Serialize, JsonSchema)]
pub struct Attribution {
    by: MemberName,
    time: Time,
    /// A script used the operator's key
    unattended: bool,
    note: String,
}

impl From<&EventRef> for Attribution {
    fn from(EventRef { by, time, unattended, note, .. }: &EventRef) -> Self {
        Self { by: by.clone(), time: Time(*time), unattended: *unattended, note: note.clone() }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ItemState {
    Order(OrderState),
    Message(MessageState),
    Request(request::State),
}

impl From<&Item> for ItemState {
    fn from(item: &Item) -> Self {
        match item {
            Item::Order(order) => Self::Order(order.state),
            Item::Message(message) => Self::Message(message.state),
            Item::Request(request) => Self::Request(request.state),
        }
    }
}

/// An order, a message or a request in a list.
#[derive(Serialize, JsonSchema)]
pub struct ItemRow {
    id: Id,
    #[schemars(extend("examples" = ["order", "review", "message", "request"]))]
    kind: String,
    state: ItemState,
    from: MemberName,
    /// Null means anyone
    to: Option<String>,
    subject: String,
    time: Time,

    /// A script used the operator's key
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unattended: bool,

    /// False for an imported message
    #[serde(skip_serializing_if = "Option::is_none")]
    verified: Option<bool>,

    /// True for an imported message
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unverified: bool,
}

impl From<&Item> for ItemRow {
    fn from(item: &Item) -> Self {
        let ((from, to), created) = (parties(item), item.created());
        let is_imported = matches!(item, Item::Message(message) if message.imported.is_some());
        Self {
            id: item.id().clone(),
            kind: role(item),
            state: item.into(),
            from: from.clone(),
            to: to.map(Into::into),
            subject: brief(&item.subject()),
            time: Time(created.time),
            unattended: created.unattended,
            verified: is_imported.then_some(false),
            unverified: is_imported,
        }
    }
}

pub fn path(path: impl AsRef<std::path::Path>) -> String {
    path.as_ref().to_string_lossy().into_owned()
}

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
pub fn attribution(mark: &EventRef) -> String {
    let note = if mark.note.is_empty() { String::new() } else { format!(": {}", one_line(&mark.note, 2000)) };
    format!("{} at {}{note}", by(mark), clock(mark.time))
}

/// An agent's text, with a bar before each line so that none can pass for ours.
pub fn quoted(text: &str) -> String {
    text.trim_end().lines().map(|line| format!("| {line}\n")).collect()
}

/// An agent's text, cut to fit one row in any writing system.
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

/// An item's kind, except that an order in review is a review.
fn role(item: &Item) -> String {
    match item {
        Item::Order(order) if order.state == OrderState::InReview => "review".into(),
        _ => item.id().kind().to_string(),
    }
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

/// The agent's text comes last, so that nothing in it can pass for another column.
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

pub fn page<T, Row: for<'a> From<&'a T>>(page: &Page<T>) -> Page<Row> {
    Page { items: page.items.iter().map(Row::from).collect(), total: page.total }
}

pub fn problems(problems: &[LedgerProblem]) -> String {
    let listed = problems.iter().take(LISTED_PROBLEMS);
    let lines = listed.map(|problem| format!("  {}\n", one_line(&problem.message, 300)));
    lines.chain((problems.len() > LISTED_PROBLEMS).then(|| "  … (--json lists all)\n".into())).collect()
}

/// A message's or a request's state after a command changed it.
pub fn step(item: &Item) -> Reply<ItemRow> {
    Reply::new(item.into(), format!("{}: {} {}", item.state(), item.id(), brief(&item.subject())))
}
