//! The outcome of an append. On a shared ledger an event may have to wait for the remote, which is not a
//! failure.

use counterfoil_model::describe;
use counterfoil_model::error::{Class, Error, ErrorCode, Result};
use counterfoil_model::event::{Action, Event};
use counterfoil_model::id::Id;

use crate::remote;

#[derive(Debug)]
#[must_use]
pub enum Delivery<T> {
    Recorded(T),
    Queued(Box<Pending>),
}

/// An event that waits in the outbox, and has reached nobody.
#[derive(Debug)]
pub struct Pending {
    pub event: Id,
    /// The items that it makes or changes.
    pub ids: Vec<Id>,
    /// For a message, the command that its recipient reads it with.
    pub pointer: Option<String>,
    pub message: String,
    pub hint: String,
}

impl<T> Delivery<T> {
    /// `failure` is why the push did not succeed, if one was tried.
    pub(crate) fn queued(event: &Event, failure: Option<&Error>) -> Self {
        let cause = failure.map_or("the remote does not have it yet", |error| &error.message);
        let stuck = failure.filter(|error| error.class() != Class::CannotTell);
        let next =
            stuck.map_or("the next foil command that reaches the remote pushes it", |error| &error.hint);
        Self::Queued(Box::new(Pending {
            event: event.id.clone(),
            ids: remote::subjects(&event.action).into_iter().cloned().collect(),
            pointer: match &event.action {
                Action::Send { content } => Some(format!("foil read {}", content.id.as_str())),
                _ => None,
            },
            message: format!("\"{}\" waits in the outbox: {cause}", describe::action(&event.action)),
            hint: format!("nobody else can see it yet; {next}"),
        }))
    }

    /// Continues with `next` if the event is recorded.
    pub fn and_then<U>(self, next: impl FnOnce(T) -> Result<U>) -> Result<Delivery<U>> {
        match self {
            Self::Recorded(value) => next(value).map(Delivery::Recorded),
            Self::Queued(pending) => Ok(Delivery::Queued(pending)),
        }
    }

    /// For a caller that cannot do its job until the event is recorded.
    pub fn recorded(self) -> Result<T> {
        self.recorded_or(ErrorCode::Queued)
    }

    pub fn recorded_or(self, code: ErrorCode) -> Result<T> {
        let pending = match self {
            Self::Recorded(value) => return Ok(value),
            Self::Queued(pending) => *pending,
        };
        let error = Error::new(code, pending.message).hint(pending.hint).detail("state", "queued");
        Err(error.detail("event", pending.event).detail("id", pending.ids.first()).detail("ids", pending.ids))
    }
}
