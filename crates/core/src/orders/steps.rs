//! The steps of an order that need no gate: stopping, passing on and forcing.

use counterfoil_model::error::ErrorCode;
use counterfoil_model::event::{Act, Blocker, Step};
use counterfoil_model::id::{self, Id, Kind, sha256};
use counterfoil_model::item::Item;
use counterfoil_model::order::Order;
use serde_json::json;

use super::Handing;
use crate::error::{Error, Result};
use crate::session::{Foil, wrong_kind};

/// The step that `--force` was given to.
#[derive(Debug)]
pub enum Forced<'a> {
    Claim,
    Submit(Handing<'a>),
    Route(&'a str),
    Land,
}

/// A step that stops or redirects work says why.
pub(crate) fn reason(note: &str) -> Result<String> {
    match note.trim() {
        "" => Err(Error::new(ErrorCode::NoReason, "the reason is empty").hint("say why in a few words")),
        note => Ok(note.into()),
    }
}

impl Foil {
    fn step(&self, order: &Id, act: Act) -> Result<Order> {
        let event = self.act(act)?;
        self.live.touch("freed", &event.actor);
        self.order(order)
    }

    pub fn halt(&self, id: &Id, note: &str) -> Result<Order> {
        self.step(id, Act::Halt { order: id.clone(), note: reason(note)? })
    }

    pub fn route(&self, id: &Id, to: &str, note: &str) -> Result<Order> {
        let to = self.team()?.recipient(to)?.name.clone();
        self.step(id, Act::Route { order: id.clone(), to, note: reason(note)? })
    }

    /// The blocker is an order's id, or words.
    pub fn requeue(&self, id: &Id, blocker: &str) -> Result<Order> {
        let word = blocker.trim();
        let is_id = Kind::of(word) == Some(Kind::Order) && word.len() >= id::MIN_TYPED && !word.contains(' ');
        let blocker =
            if is_id { Blocker::Order(self.find_order(word)?.id) } else { Blocker::Note(reason(word)?) };
        self.step(id, Act::Requeue { order: id.clone(), blocker })
    }

    pub fn release(&self, id: &Id) -> Result<Order> {
        self.step(id, Act::Release { order: id.clone() })
    }

    pub fn resume(&self, id: &Id) -> Result<Order> {
        self.step(id, Act::Resume { order: id.clone() })
    }

    /// Turns down an order or a message.
    pub fn refuse(&self, id: &Id, note: &str) -> Result<Item> {
        if id.kind() == Kind::Request {
            return Err(wrong_kind(id, Kind::Message).hint(format!("foil deny {id}")));
        }
        self.act(Act::Refuse { subject: id.clone(), note: reason(note)? })?;
        self.item(id)
    }

    /// Ends an order, or withdraws a request.
    pub fn cancel(&self, id: &Id, note: &str) -> Result<Item> {
        if id.kind() == Kind::Message {
            return Err(wrong_kind(id, Kind::Order).hint("a message cannot be taken back: send another"));
        }
        self.act(Act::Cancel { subject: id.clone(), note: reason(note)? })?;
        self.live.forget(id);
        self.item(id)
    }

    /// Records the attempt and halts the order. It never takes the step.
    pub fn force(&self, order: &Order, forced: &Forced, why: &str) -> Result<Order> {
        let (hand, id, why) = (self.hand()?, &order.id, reason(why)?);
        let (step, report) = match forced {
            Forced::Claim => (Step::Claim { start: self.start(Some(order))? }, None),
            Forced::Route(to) => (Step::Route { to: self.team()?.recipient(to)?.name.clone() }, None),
            Forced::Land => (Step::Land, None),
            Forced::Submit(handing) => {
                let work = self.gather(order, &self.where_work_is(order)?, handing)?;
                self.pin(id.as_str(), &work.commit)?;
                (Step::Submit { work }, handing.report)
            }
        };
        let intent = json!(["force", id, counterfoil_model::describe::step(&step), why, report.map(sha256)]);
        self.write(&hand, Some(&intent), &|draft| {
            let step = match (&step, forced) {
                (Step::Submit { work }, Forced::Submit(handing)) => {
                    Step::Submit { work: handing.record(work, order, &hand.name, draft) }
                }
                _ => step.clone(),
            };
            Ok(Act::Force { order: id.clone(), step, reason: why.clone() })
        })
        .map_err(|error| {
            if error.code == ErrorCode::Queued { error.with_code(ErrorCode::Forced) } else { error }
        })?;
        self.order(id)
    }
}
