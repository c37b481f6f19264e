//! `foil show`.

use counterfoil_core::{alarms, mail, news, orders, requests};
use counterfoil_ledger::index::Page;
use counterfoil_ledger::{Session, lookup};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::Id;
use counterfoil_model::item::Item;
use counterfoil_model::order::{Order, OrderState};
use serde_json::{Value, json};

use crate::context::Context;
use crate::reply::Reply;
use crate::view::{self, quoted};

/// How much of a change or a report a reviewer is shown without asking.
const REVIEW_BYTES: usize = 32 * 1024;
const THREAD: usize = 20;

#[derive(clap::Args)]
pub struct Show {
    /// An id, of which the first eight characters are enough
    id: String,
    /// Print the whole submitted change
    #[arg(long)]
    diff: bool,
    /// Print the gate's signed verdict, as an in-toto statement in a DSSE envelope
    #[arg(long, conflicts_with = "diff")]
    receipt: bool,
}

impl Show {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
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
            return Ok(Reply::new(json!(alarm), text).with("kind", "alarm").with("state", "standing"));
        }
        let item = mail::locate(session, &self.id)?.0;
        news::mark_seen(session, &item);
        match &item {
            Item::Order(order) => with_thread(session, self.order(session, order)?, &order.id),
            Item::Message(message) => with_thread(session, view::mail::tracking(message), &message.thread),
            Item::Request(request) => Ok(view::mail::request(&requests::verified(session, &request.id)?)),
        }
    }

    fn order(&self, session: &Session, order: &Order) -> Result<Reply> {
        let mut reply = view::order::detail(session, order);
        let is_to_be_decided = order.state == OrderState::InReview || order.hold.is_some();
        if !self.diff && !is_to_be_decided {
            return Ok(reply);
        }
        let room = if self.diff { usize::MAX } else { REVIEW_BYTES };
        let diff = orders::submitted_diff(session, order, room);
        let is_shown = matches!(diff, Ok(Some(_)));
        let diff = diff.unwrap_or_else(|error| Some(format!("cannot be shown: {error}")));
        if let Some(diff) = diff.filter(|diff| !diff.is_empty()) {
            reply = reply.line(format!("change\n{}", quoted(&diff))).with("diff", diff);
        }
        if let Some(report) = orders::submitted_report(session, order)? {
            let cut = if report.len() > room { "… (the rest: foil show --diff)\n" } else { "" };
            let report = String::from_utf8_lossy(&report[..report.len().min(room)]).into_owned();
            reply = reply.line(format!("report\n{}{cut}", quoted(&report))).with("report_text", report);
        }
        if is_shown {
            orders::mark_shown_to_reviewer(session, order);
        }
        let (id, commit) = (&order.id, order.commit().unwrap_or_default().short());
        let next = format!("next: foil review {id} --commit {commit} --pass, or --fail -m TEXT");
        Ok(if order.state == OrderState::InReview { reply.line(next) } else { reply })
    }
}

fn with_thread(session: &Session, reply: Reply, root: &Id) -> Result<Reply> {
    let mut items = session.thread(root)?;
    let total = items.len();
    items.drain(..total.saturating_sub(THREAD));
    let reply = reply.with("replies", items.iter().map(view::item_json).collect::<Vec<_>>());
    let lines =
        view::rows(&Page { total: items.len(), items }, |item| format!("  {}", view::item_line(item)));
    Ok(if total == 0 { reply } else { reply.line(format!("{total} in the thread of {root}\n{lines}")) })
}

fn receipt(session: &Session, order: &Order) -> Result<Reply> {
    let verdict = order.verdict.as_ref().ok_or_else(|| {
        Error::new(ErrorCode::NoVerdict, format!("{} is {}, with no verdict to show", order.id, order.state))
            .hint("the gate signs one when the order is submitted")
    })?;
    let envelope: Value = serde_json::from_slice(&session.file(&verdict.receipt)?)?;
    Ok(Reply::new(envelope.clone(), envelope.to_string()))
}
