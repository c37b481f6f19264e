//! Reviews, and the note of what each reviewer was shown. Who may review is decided by the rules.

use counterfoil_ledger::{Delivery, Ledger, Session, append, draft};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::Action;
use counterfoil_model::id::CommitId;
use counterfoil_model::order::Order;
use counterfoil_model::team::MemberName;
use counterfoil_model::text::one_line;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::land;
use super::steps::reason;
use crate::transfer;

/// What a review is of. Research can hand in one commit with many reports.
#[derive(PartialEq, Serialize, Deserialize)]
struct Shown {
    commit: CommitId,
    report: Option<String>,
}

impl Shown {
    fn of(order: &Order) -> Option<Self> {
        let work = &order.submission.as_ref()?.work;
        Some(Self { commit: work.commit.clone(), report: work.report.clone() })
    }
}

fn note_name(reviewer: &MemberName, order: &Order) -> String {
    format!("{reviewer}.{}", order.id.as_str())
}

/// A pass is of the commit that the reviewer names by its id, or else was last shown.
pub fn review(
    session: &Session,
    order: &Order,
    named: Option<&str>,
    pass: bool,
    note: &str,
) -> Result<Delivery<Order>> {
    let (hand, id) = (session.identity()?, &order.id);
    let note = if pass { note.into() } else { reason(note)? };
    let name = note_name(&hand.name, order);
    let shown: Option<Shown> = session.local.load("shown", &name);
    let commit = match (named, &shown) {
        (Some(rev), _) => commit_named(session, order, rev)?,
        (None, Some(shown)) => shown.commit.clone(),
        (None, None) => order.commit().unwrap_or_default().clone(),
    };
    // A branch or HEAD names whatever the worker has put there since the reviewer looked.
    let is_named = named.is_some_and(|rev| commit.starts_with(&rev.to_lowercase()));
    let by_engine =
        order.effort.current().is_some_and(|last| last.attempt.is_review && last.attempt.commit == commit);
    let is_seen = match &shown {
        _ if by_engine && is_named => true,
        Some(shown) if shown.commit == commit => Shown::of(order).as_ref() == Some(shown),
        _ => is_named,
    };
    let submission = order.submission.as_ref().map_or(0, |submission| submission.number);
    let intent = json!(["review", id, pass, note]);
    let review = Action::Review { order: id.clone(), commit: commit.clone(), submission, pass, note };
    if pass && !is_seen && append::find_repeat(session, &hand.name, Some(&intent))?.is_none() {
        draft::dry_run(session, &hand.name, &|_| Ok(review.clone()))?;
        let message = format!("you have not been shown {id} as it is submitted, at {}", commit.short());
        return Err(Error::new(ErrorCode::CommitUnseen, message).hint(format!(
            "read it with foil show {id}, or give --commit the id of the commit that you read"
        )));
    }
    append::append(session, &hand, Some(&intent), &|_| Ok(review.clone()))?.and_then(|_| {
        let _ = std::fs::remove_file(session.local.path("shown", &name));
        land::settle(session, id)
    })
}

fn commit_named(ledger: &Ledger, order: &Order, rev: &str) -> Result<CommitId> {
    let _ = transfer::bring_work(ledger, order);
    ledger.paths.git().commit(rev)?.ok_or_else(|| {
        Error::new(
            ErrorCode::UnknownCommit,
            format!("\"{}\" names no commit in this repository", one_line(rev, 80)),
        )
    })
}

/// Notes that the submitted change and report were shown, if the caller is the order's reviewer.
pub fn show_to_reviewer(session: &Session, order: &Order) {
    let reviewer =
        session.known_actor().filter(|actor| order.spec.review.as_deref() == Some(actor.name.as_str()));
    if let (Some(reviewer), Some(shown)) = (reviewer, Shown::of(order).filter(|_| order.review.is_none())) {
        let name = note_name(&reviewer.name, order);
        session.note_after_output(move |session| session.local.save("shown", &name, &shown));
    }
}
