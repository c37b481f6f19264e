//! Rules for an order's author: filing, amending and cancelling.

use std::collections::BTreeSet;

use super::{Result, Transaction, check_pins, require, wrong_state};
use crate::error::{ErrorCode, Refusal};
use crate::event::{ClaimStart, Filing, RequestKind, Terms};
use crate::id::{Id, IdKind};
use crate::item::Item;
use crate::macros::refusal;
use crate::order::{Order, OrderState};
use crate::request;
use crate::scope::Scope;

impl Transaction<'_> {
    pub(super) fn file(&mut self, filings: &[Filing], claim: Option<&ClaimStart>) -> Result {
        let listed: BTreeSet<&str> = self.event.files.iter().map(|file| &*file.path).collect();
        // All are placed first, since an After may name a later order of the same file.
        for filing in filings {
            self.check_unused(&filing.id, IdKind::Order)?;
            if !listed.contains(&*filing.terms.text) {
                self.check_listed(&filing.terms.text)?;
            }
            self.put(Order::new(filing, self.event_ref("")?))?;
        }
        for filing in filings {
            let mut order = self.order(&filing.id)?;
            self.set_terms(&mut order, &filing.terms)?;
            filing.to.as_ref().map_or(Ok(()), |to| self.check_worker(&order, to))?;
            self.move_to(order, OrderState::Open, "")?;
        }
        self.check_no_cycle(filings.iter().map(|filing| &filing.id))?;
        claim.map_or(Ok(()), |start| filings.iter().try_for_each(|filing| self.claim(&filing.id, start)))
    }

    fn set_terms(&self, order: &mut Order, terms: &Terms) -> Result {
        check_pins(terms.pins.as_ref())?;
        if let Some(reviewer) = &terms.spec.review {
            self.check_recipient(reviewer)?;
            require(order.to.iter().chain(&order.workers).all(|worker| worker != reviewer), || {
                let message = format!("{reviewer} cannot both do and review \"{}\"", terms.spec.title);
                Refusal::new(ErrorCode::ReviewerIsWorker, message, "name someone else under Review")
            })?;
        }
        order.waiting_for.clear();
        order.cancelled_deps.retain(|id| order.blocker == Some(crate::event::Blocker::Order(id.clone())));
        for after in &terms.spec.after {
            let id =
                Id::try_from(after.clone()).map_err(|cause| Refusal::new(ErrorCode::BadId, cause, ""))?;
            let state = self.order(&id)?.state;
            require(state != OrderState::Cancelled, || {
                refusal!(BlockedForever, "After names {id}, which was cancelled", "take it out")
            })?;
            if !state.has_landed() && !order.waiting_for.contains(&id) {
                order.waiting_for.push(id);
            }
        }
        order.spec = terms.spec.clone();
        order.text = terms.text.clone();
        order.pins = terms.pins.clone();
        Ok(())
    }

    /// Walks After from each start, without recursion: a chain may be thousands long.
    fn check_no_cycle<'a>(&self, starts: impl Iterator<Item = &'a Id>) -> Result {
        let (mut on_path, mut cleared) = (BTreeSet::new(), BTreeSet::new());
        let mut stack: Vec<(Id, bool)> = starts.map(|id| (id.clone(), false)).collect();
        while let Some((id, is_leaving)) = stack.pop() {
            if is_leaving {
                on_path.remove(&id);
                cleared.insert(id);
            } else if !cleared.contains(&id) {
                let order = self.order(&id)?;
                require(on_path.insert(id.clone()), || {
                    let message = format!("\"{}\" comes After itself, through a cycle", order.spec.title);
                    Refusal::new(ErrorCode::AfterCycle, message, "one of the orders has to come first")
                })?;
                stack.push((id, true));
                stack.extend(order.waiting_for.into_iter().map(|next| (next, false)));
            }
        }
        Ok(())
    }

    pub(super) fn amend(&mut self, id: &Id, terms: &Terms) -> Result {
        let order = self.order(id)?;
        self.author_or_operator(&order, "amend")?;
        if order.self_ordered {
            self.operator_only("amend an order that its worker wrote")?;
        }
        self.check_listed(&terms.text)?;
        self.replace_terms(order, terms)
    }

    pub(super) fn replace_terms(&mut self, mut order: Order, terms: &Terms) -> Result {
        require(!order.state.is_over() && order.hold.is_none(), || wrong_state(&order, "amend"))?;
        let (id, waited_for) = (order.id.clone(), order.waiting_for.clone());
        if order.spec.then != terms.spec.then {
            order.then_amended = Some(self.event_ref("")?);
        }
        self.set_terms(&mut order, terms)?;
        let has_new_after = order.waiting_for.iter().any(|after| !waited_for.contains(after));
        order.amended = Some(self.event_ref("")?);
        order.red_commits.clear();
        order.effort.renew();
        order.checks_base = None;
        order.clear_submission();
        match order.state {
            OrderState::Halted | OrderState::Blocked => self.put(order),
            OrderState::Open => self.move_to(order, OrderState::Open, "amended"),
            // Keeping the claim would let the work land ahead of its new After.
            _ if has_new_after => self.reopen(order, "amended"),
            _ => self.move_to(order, OrderState::Claimed, "amended"),
        }?;
        self.check_no_cycle([&id].into_iter())?;
        let scope = Scope::new(&terms.spec.files).ok();
        self.close_requests(&id, |kind| match (kind, &scope) {
            (RequestKind::Scope { paths, .. }, Some(scope)) => paths.iter().all(|path| scope.contains(path)),
            _ => false,
        })
    }

    pub(super) fn cancel(&mut self, id: &Id, note: &str) -> Result {
        let mut order = self.order(id)?;
        self.author_or_operator(&order, "cancel")?;
        // Otherwise whoever forced their own order could cancel the alarm with it.
        let is_held = order.hold.is_some() && !self.is_operator();
        require(!order.state.is_over() && !is_held, || wrong_state(&order, "cancel"))?;
        order.hold = None;
        self.move_to(order, OrderState::Cancelled, note)?;
        for mut waiting in self.dependants(id) {
            waiting.cancelled_deps.push(id.clone());
            self.put(waiting)?;
        }
        self.close_requests(id, |_| true)
    }

    pub(super) fn dependants(&self, id: &Id) -> Vec<Order> {
        let orders = self.records.linked_to(id).into_iter().filter(|linked| linked.kind() == IdKind::Order);
        orders.filter_map(|linked| self.item(&linked).and_then(Item::into_order)).collect()
    }

    /// Closes the waiting requests about an order that need no answer any more.
    pub(super) fn close_requests(
        &mut self,
        order: &Id,
        is_obsolete: impl Fn(&RequestKind) -> bool,
    ) -> Result {
        for id in self.records.linked_to(order).iter().filter(|id| id.kind() == IdKind::Request) {
            let mut request = self.request(id)?;
            if request.state == request::State::Waiting && is_obsolete(&request.kind) {
                request.state = request::State::Cancelled;
                request.answer = Some(self.event_ref("overtaken by a change to the order")?);
                self.put(request)?;
            }
        }
        Ok(())
    }
}
