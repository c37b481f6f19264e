//! Reviews, and the record of what each reviewer was shown. The model's rules decide who may review.

use counterfoil_ledger::{Delivery, Session, append, draft};
use counterfoil_local::StateKind;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::Action;
use counterfoil_model::id::CommitId;
use counterfoil_model::log::OrLog;
use counterfoil_model::order::Order;
use counterfoil_model::team::MemberName;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::steps::required_reason;
use super::{base, land};
use crate::transfer;

/// What a reviewer was shown. Research can submit the same commit with different reports.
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

fn state_name(reviewer: &MemberName, order: &Order) -> String {
    format!("{reviewer}.{}", order.id.as_str())
}

/// Records a review. A pass applies to the commit that the reviewer names by its id, or else was last shown.
pub fn review(
    session: &Session,
    order: &Order,
    named: Option<&str>,
    pass: bool,
    note: &str,
) -> Result<Delivery<Order>> {
    let (identity, id) = (session.identity()?, &order.id);
    let note = if pass { note.into() } else { required_reason(note)? };
    let name = state_name(&identity.name, order);
    let shown: Option<Shown> = session.local.load(StateKind::Shown, &name);
    let commit = match (named, &shown) {
        (Some(rev), _) => {
            transfer::fetch_submitted_commit(session, order).or_log("fetch the submitted commit");
            session.paths.git().commit(rev)?.ok_or_else(|| base::unknown_commit(rev))?
        }
        (None, Some(shown)) => shown.commit.clone(),
        (None, None) => order.commit().unwrap_or_default().clone(),
    };
    // A branch name or HEAD does not count: the worker may have moved it since the reviewer looked.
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
    if pass && !is_seen && append::find_repeat(session, &identity.name, Some(&intent))?.is_none() {
        draft::dry_run(session, &identity.name, &|_| Ok(review.clone()))?;
        let message = format!("you have not been shown {id} as it is submitted, at {}", commit.short());
        let hint =
            format!("read it with foil show {id}, or give --commit the id of the commit that you read");
        return Err(Error::new(ErrorCode::CommitUnseen, message).hint(hint));
    }
    append::append(session, &identity, Some(&intent), &|_| Ok(review.clone()))?.and_then(|_| {
        std::fs::remove_file(session.local.path(StateKind::Shown, &name))
            .or_log("forget what the reviewer was shown");
        land::land_if_research(session, id)
    })
}

/// Notes that the submitted change and report were shown, if the caller is the order's reviewer.
pub fn mark_shown_to_reviewer(session: &Session, order: &Order) {
    let reviewer =
        session.known_actor().filter(|actor| order.spec.review.as_deref() == Some(actor.name.as_str()));
    if let (Some(reviewer), Some(shown)) = (reviewer, Shown::of(order).filter(|_| order.review.is_none())) {
        let name = state_name(&reviewer.name, order);
        session.note_after_output(move |session| session.local.save(StateKind::Shown, &name, &shown));
    }
}
