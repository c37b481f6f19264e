//! Reviews, and the note of what each reviewer was shown. Who may review is decided by the rules.

use counterfoil_model::error::ErrorCode;
use counterfoil_model::event::Act;
use counterfoil_model::id::abbreviate;
use counterfoil_model::order::Order;
use counterfoil_model::text::one_line;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::steps::reason;
use crate::error::{Error, Result};
use crate::session::Foil;

/// What a review is of. Research can hand in one commit with many reports.
#[derive(PartialEq, Serialize, Deserialize)]
struct Shown {
    commit: String,
    report: Option<String>,
}

impl Shown {
    fn of(order: &Order) -> Option<Self> {
        let work = &order.submission.as_ref()?.work;
        Some(Self { commit: work.commit.clone(), report: work.report.clone() })
    }
}

fn note_name(reviewer: &str, order: &Order) -> String {
    format!("{reviewer}.{}", order.id.as_str())
}

impl Foil {
    /// A pass is of the commit that the reviewer names by its id, or else was last shown.
    pub fn review(&self, order: &Order, named: Option<&str>, pass: bool, note: &str) -> Result<Order> {
        let (hand, id) = (self.hand()?, &order.id);
        let note = if pass { note.into() } else { reason(note)? };
        let name = note_name(&hand.name, order);
        let shown: Option<Shown> = self.live.load("shown", &name);
        let commit = match (named, &shown) {
            (Some(rev), _) => self.commit_named(order, rev)?,
            (None, Some(shown)) => shown.commit.clone(),
            (None, None) => order.commit().unwrap_or_default().into(),
        };
        // A branch or HEAD names whatever the worker has put there since the reviewer looked.
        let is_named = named.is_some_and(|rev| commit.starts_with(&rev.to_lowercase()));
        let by_engine = order
            .effort
            .current()
            .is_some_and(|last| last.attempt.is_review && last.attempt.commit == commit);
        let is_seen = match &shown {
            _ if by_engine && is_named => true,
            Some(shown) if shown.commit == commit => Shown::of(order).as_ref() == Some(shown),
            _ => is_named,
        };
        let submission = order.submission.as_ref().map_or(0, |submission| submission.number);
        let intent = json!(["review", id, pass, note]);
        let review = Act::Review { order: id.clone(), commit: commit.clone(), submission, pass, note };
        if pass && !is_seen && self.repeated(&hand.name, Some(&intent))?.is_none() {
            self.rehearse(&hand.name, &|_| Ok(review.clone()))?;
            let message =
                format!("you have not been shown {id} as it is submitted, at {}", abbreviate(&commit));
            return Err(Error::new(ErrorCode::CommitUnseen, message).hint(format!(
                "read it with foil show {id}, or give --commit the id of the commit that you read"
            )));
        }
        self.write(&hand, Some(&intent), &|_| Ok(review.clone()))?;
        let _ = std::fs::remove_file(self.live.path("shown", &name));
        self.settle(id)
    }

    fn commit_named(&self, order: &Order, rev: &str) -> Result<String> {
        let _ = self.bring_work(order);
        self.site.git().commit(rev)?.ok_or_else(|| {
            Error::new(
                ErrorCode::UnknownCommit,
                format!("\"{}\" names no commit in this repository", one_line(rev, 80)),
            )
        })
    }

    /// Notes that the submitted change and report were shown, if the caller is the order's reviewer.
    pub fn show_to_reviewer(&self, order: &Order) {
        let reviewer = self.someone().filter(|actor| order.spec.review.as_ref() == Some(&actor.name));
        if let (Some(reviewer), Some(shown)) = (reviewer, Shown::of(order).filter(|_| order.review.is_none()))
        {
            let name = note_name(&reviewer.name, order);
            self.note_once_shown(move |foil| foil.live.save("shown", &name, &shown));
        }
    }
}
