//! The current state of a request for approval. Only `rules` changes one.

use serde::{Deserialize, Serialize};

use crate::event::RequestKind;
use crate::id::Id;
use crate::order::EventRef;
use crate::team::MemberName;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Waiting,
    Approved,
    Denied,
    /// Approved, and the approval has been spent.
    Used,
    /// Withdrawn, or overtaken by its order.
    Cancelled,
}

crate::macros::display_as_json_name!(State);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub id: Id,
    pub state: State,
    pub to: MemberName,
    /// It waits for a person, and not for the agent who wrote an order.
    #[serde(default)]
    pub(crate) is_for_operator: bool,
    #[serde(rename = "wish")]
    pub kind: RequestKind,
    /// Its note is the asker's reason.
    pub asked: EventRef,
    pub answer: Option<EventRef>,
    pub used: Option<EventRef>,
}

impl Request {
    /// The order that a waiting request is about.
    pub(crate) fn about(&self) -> Option<&Id> {
        match &self.kind {
            _ if self.state != State::Waiting => None,
            RequestKind::Scope { order, .. } => Some(order),
            RequestKind::Act { act } => match &**act {
                crate::event::Action::Amend { order, .. } => Some(order),
                _ => None,
            },
            RequestKind::Permission { then, .. } => then.as_ref().map(|then| &then.order),
            RequestKind::Unknown(_) => None,
        }
    }
}
