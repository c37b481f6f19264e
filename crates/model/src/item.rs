//! Anything in the ledger that has an id and a state.

use serde::{Deserialize, Serialize};

use crate::id::Id;
use crate::message::{self, Message};
use crate::order::{self, EventRef, Order};
use crate::request::{self, Request};
use crate::team::MemberName;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Item {
    Order(Box<Order>),
    Message(Box<Message>),
    Request(Box<Request>),
}

impl Item {
    pub fn id(&self) -> &Id {
        match self {
            Self::Order(order) => &order.id,
            Self::Message(message) => message.id(),
            Self::Request(request) => &request.id,
        }
    }

    pub fn state(&self) -> String {
        match self {
            Self::Order(order) => order.state.to_string(),
            Self::Message(message) => message.state.to_string(),
            Self::Request(request) => request.state.to_string(),
        }
    }

    pub fn created(&self) -> &EventRef {
        match self {
            Self::Order(order) => &order.filed,
            Self::Message(message) => &message.sent,
            Self::Request(request) => &request.asked,
        }
    }

    pub fn subject(&self) -> String {
        match self {
            Self::Order(order) => order.spec.title.clone(),
            Self::Message(message) => message.content.subject.clone(),
            Self::Request(request) => crate::describe::request(request),
        }
    }

    pub fn is_open(&self) -> bool {
        match self {
            Self::Order(order) => !order.state.is_over(),
            Self::Message(message) => message.is_open(),
            Self::Request(request) => request.state == request::State::Waiting,
        }
    }

    /// Whose inbox it is in.
    pub fn holder<'a>(&'a self, operator: &'a MemberName) -> Option<&'a str> {
        match self {
            Self::Order(order) => order.holder(operator),
            Self::Message(message) => message.is_open().then_some(&*message.content.to),
            Self::Request(request) => self.is_open().then_some(&*request.to),
        }
    }

    /// Its holder has not picked it up yet, so it ends their `foil wait`.
    pub fn is_fresh(&self) -> bool {
        match self {
            Self::Order(order) => order.is_ready() || order.state == order::OrderState::InReview,
            Self::Message(message) => message.state == message::MessageState::Sent,
            Self::Request(_) => self.is_open(),
        }
    }

    /// The ids that it refers to: the orders it waits for and the proofs it used, the order it asks about, or its thread.
    pub fn links(&self) -> Vec<&Id> {
        match self {
            Self::Order(order) => order.waits_on().chain(&order.proofs).collect(),
            Self::Message(message) => {
                Some(&message.thread).filter(|id| *id != self.id()).into_iter().collect()
            }
            Self::Request(request) => request.about().into_iter().collect(),
        }
    }

    /// Its files in the ledger.
    pub fn paths(&self) -> Vec<&str> {
        match self {
            Self::Order(order) => {
                let report =
                    order.submission.as_ref().and_then(|submission| submission.work.report.as_deref());
                let attempts =
                    order.effort.attempts.iter().filter_map(|earlier| earlier.attempt.report.as_deref());
                [&*order.text].into_iter().chain(report).chain(attempts).collect()
            }
            Self::Message(message) => message.files.iter().map(|file| &*file.path).collect(),
            Self::Request(_) => Vec::new(),
        }
    }

    pub fn into_order(self) -> Option<Order> {
        if let Self::Order(order) = self { Some(*order) } else { None }
    }

    pub fn into_message(self) -> Option<Message> {
        if let Self::Message(message) = self { Some(*message) } else { None }
    }

    pub fn into_request(self) -> Option<Request> {
        if let Self::Request(request) = self { Some(*request) } else { None }
    }
}

impl From<Order> for Item {
    fn from(order: Order) -> Self {
        Self::Order(Box::new(order))
    }
}

impl From<Message> for Item {
    fn from(message: Message) -> Self {
        Self::Message(Box::new(message))
    }
}

impl From<Request> for Item {
    fn from(request: Request) -> Self {
        Self::Request(Box::new(request))
    }
}
