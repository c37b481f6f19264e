//! `foil show`.

use counterfoil_core::{alarms, mail, news, orders, requests};
use counterfoil_model::alarm::Alarm;
use counterfoil_model::item::Item;
use counterfoil_model::order::Order;
use serde_json::Value;

use super::prelude::*;
use crate::view::mail::{MessageHeader, RequestDetail};
use crate::view::order_detail::{self, OrderDetail};
use crate::view::quoted;

/// How much of a change or a report a reviewer is shown without asking.
const REVIEW_BYTES: usize = 32 * 1024;
const THREAD: usize = 20;

#[derive(clap::Args)]
pub struct Show {
    /// An id; the first eight characters are enough
    id: String,
    /// Print the whole submitted change
    #[arg(long)]
    diff: bool,
    /// Print the gate's signed verdict, as an in-toto statement in a DSSE envelope
    #[arg(long, conflicts_with = "diff")]
    receipt: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[allow(clippy::large_enum_variant)]
pub enum Shown {
    Order {
        #[serde(flatten)]
        order: OrderDetail,
        /// The latest in its thread
        replies: Vec<ItemRow>,
        #[serde(skip_serializing_if = "Option::is_none")]
        diff: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        report_text: Option<String>,
    },
    Message {
        #[serde(flatten)]
        message: MessageHeader,
        /// The latest in its thread
        replies: Vec<ItemRow>,
    },
    Request(RequestDetail),
    Alarm {
        #[serde(flatten)]
        alarm: Alarm,
        #[schemars(extend("const" = "alarm"))]
        kind: &'static str,
        #[schemars(extend("examples" = ["standing"]))]
        state: &'static str,
    },
    /// A DSSE envelope, whose payload is an in-toto statement in base64
    #[schemars(with = "serde_json::Map<String, Value>", extend("required" = ["payloadType", "payload", "signatures"]))]
    #[schemars(extend("properties" = {
        "payloadType": { "type": "string" }, "payload": { "type": "string" }, "signatures": { "type": "array" }
    }))]
    Receipt(Value),
}

impl Show {
    pub fn run(&self, context: &Context) -> Result<Reply<Shown>> {
        match self.find(context.session()?) {
            Err(error) if error.code == ErrorCode::StillQueued => Ok(Reply::still_queued(error)),
            result => result,
        }
    }

    fn find(&self, session: &Session) -> Result<Reply<Shown>> {
        if self.receipt {
            return receipt(session, &lookup::find_order(session, &self.id)?);
        }
        if self.id.starts_with("a-") {
            let alarm = alarms::find(session, &self.id)?.remove(0);
            let text = format!(
                "{}\n  since {}\nhint: {}",
                view::alarm_line(&alarm),
                view::clock(alarm.since),
                alarm.hint
            );
            return Ok(Reply::new(Shown::Alarm { alarm, kind: "alarm", state: "standing" }, text));
        }
        let item = mail::locate(session, &self.id)?.0;
        news::mark_seen(session, &item);
        match &item {
            Item::Order(order) => self.order(session, order),
            Item::Message(message) => {
                let (replies, lines) = thread(session, &message.thread)?;
                Ok(view::mail::tracking(message)
                    .lines(lines)
                    .map(|message| Shown::Message { message, replies }))
            }
            Item::Request(request) => {
                Ok(view::mail::request(&requests::verified(session, &request.id)?).map(Shown::Request))
            }
        }
    }

    fn order(&self, session: &Session, order: &Order) -> Result<Reply<Shown>> {
        let (mut reply, mut diff, mut report_text) = (order_detail::detail(session, order), None, None);
        if self.diff || order.state == OrderState::InReview || order.hold.is_some() {
            let limit = if self.diff { usize::MAX } else { REVIEW_BYTES };
            let found = orders::submitted_diff(session, order, limit);
            let is_shown = matches!(found, Ok(Some(_)));
            diff = found.unwrap_or_else(|error| Some(format!("cannot be shown: {error}")));
            diff = diff.filter(|diff| !diff.is_empty());
            reply = reply.lines(diff.iter().map(|diff| format!("change\n{}", quoted(diff))));
            if let Some(report) = orders::submitted_report(session, order)? {
                let cut = if report.len() > limit { "… (the rest: foil show --diff)\n" } else { "" };
                let report = String::from_utf8_lossy(&report[..report.len().min(limit)]).into_owned();
                reply = reply.line(format!("report\n{}{cut}", quoted(&report)));
                report_text = Some(report);
            }
            if is_shown {
                orders::mark_shown_to_reviewer(session, order);
            }
        }
        if order.state == OrderState::InReview {
            let (id, commit) = (&order.id, order.commit().unwrap_or_default().short());
            reply = reply.line(format!("next: foil review {id} --commit {commit} --pass, or --fail -m TEXT"));
        }
        let (replies, lines) = thread(session, &order.id)?;
        Ok(reply.lines(lines).map(|order| Shown::Order { order, replies, diff, report_text }))
    }
}

/// The latest items in a thread, and their text if there are any.
fn thread(session: &Session, root: &Id) -> Result<(Vec<ItemRow>, Option<String>)> {
    let items = session.thread(root)?;
    let (total, latest) = (items.len(), &items[items.len().saturating_sub(THREAD)..]);
    let lines: String = latest.iter().map(|item| format!("  {}\n", view::item_line(item))).collect();
    let text = (total > 0).then(|| format!("{total} in the thread of {root}\n{lines}"));
    Ok((latest.iter().map(Into::into).collect(), text))
}

fn receipt(session: &Session, order: &Order) -> Result<Reply<Shown>> {
    let verdict = order.verdict.as_ref().ok_or_else(|| {
        Error::new(ErrorCode::NoVerdict, format!("{} is {}, with no verdict to show", order.id, order.state))
            .hint("the gate signs one when the order is submitted")
    })?;
    let envelope: Value = serde_json::from_slice(&session.file(&verdict.receipt)?)?;
    Ok(Reply::new(Shown::Receipt(envelope.clone()), envelope.to_string()))
}
