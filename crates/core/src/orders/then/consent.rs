//! Whether the operator wrote or approved a Then, with the scripts that it would start.
//!
//! A yes rests on signed events, and never on the index alone.

use counterfoil_model::event::{Act, Terms, Wish};
use counterfoil_model::id::{Id, abbreviate};
use counterfoil_model::item::Item;
use counterfoil_model::order::{Mark, Order};
use counterfoil_model::request::{Request, State};
use counterfoil_model::scope::Scope;
use counterfoil_model::team::Role;
use counterfoil_model::text::one_line;
use counterfoil_model::then::ThenRequest;

use crate::error::Result;
use crate::orders::inputs::diff;
use crate::session::Foil;
use crate::write::disagreement;

const SHOWN_BYTES: usize = 32 << 10;

pub(super) enum Consent {
    Given,
    /// Another order's request asks the very same.
    AskedIn(Id),
    Missing {
        reason: String,
        wish: Wish,
    },
}

/// One version of an order, as it was signed.
struct Version {
    terms: Terms,
    by_operator: bool,
    /// An agent asked for it, and the operator was shown its Then.
    is_approved: bool,
}

/// What a request for a Then asks, if it is one for this command.
fn asked_for<'a>(request: &'a Request, wanted: &str) -> Option<&'a ThenRequest> {
    match &request.wish {
        Wish::Permission { command: Some(command), then } if command == wanted => then.as_ref(),
        _ => None,
    }
}

impl Foil {
    /// Its request has no answer, or was turned down. Only the operator's own `land` asks again.
    pub(super) fn awaits_operator(&self, order: &Order) -> Result<bool> {
        let Some(id) = &order.then_request else { return Ok(false) };
        Ok(match self.request(id)?.state {
            State::Waiting => true,
            State::Approved => false,
            _ => self.someone().is_none_or(|caller| caller.role != Role::Operator),
        })
    }

    pub(super) fn consent(&self, order: &Order, command: &str, commit: &str) -> Result<Consent> {
        let changed_since =
            |since: Option<&str>| self.with_gate(|gate| gate.then_scripts_changed(command, since, commit));
        let is_here = |commit: &&str| self.site.git().commit(commit).is_ok_and(|found| found.is_some());
        let is_same =
            |then: &ThenRequest| changed_since(Some(&then.commit)).is_ok_and(|paths| paths.is_empty());
        let own = order.then_request.as_ref().map(|id| self.proven(id)).transpose()?;
        let approved = own.as_ref().filter(|request| request.state == State::Approved);
        let approved =
            approved.and_then(|request| asked_for(request, command)).filter(|then| then.order == order.id);
        if approved.is_some_and(is_same) {
            return Ok(Consent::Given);
        }
        let written = self.written_by_operator(order, command)?;
        let since = approved.map(|then| &*then.commit);
        let since = since.filter(is_here);
        let mut scripts = changed_since(since)?;
        if let Some(terms) = written.as_ref().filter(|_| own.is_none()) {
            self.drop_delegated(&mut scripts, order, terms, since, commit)?;
            if scripts.is_empty() {
                return Ok(Consent::Given);
            }
            // One change of a script that many of the operator's orders share is asked about once.
            for request in self.requests_of_gates()? {
                if asked_for(&request, command).is_some_and(is_same) {
                    let is_approved = self.proven(&request.id)?.state == State::Approved;
                    return Ok(if is_approved { Consent::Given } else { Consent::AskedIn(request.id) });
                }
            }
        }
        let (id, listed) = (&order.id, one_line(&scripts.join(", "), 300));
        let reason = match (&written, since) {
            (_, Some(_)) if approved.is_some() => {
                format!("scripts of the Then of {id} changed after its approval: {listed}")
            }
            _ if own.is_some() => format!("the Then of {id} is asked for again"),
            (None, _) => format!("{} wrote the Then of {id}", order.author()),
            (Some(_), Some(_)) => {
                format!("scripts of the Then of {id} changed after it was written: {listed}")
            }
            (Some(_), None) => {
                format!("{id} has no record of its Then's scripts as they were when it was written: {listed}")
            }
        };
        let then =
            ThenRequest { order: id.clone(), commit: commit.into(), since: since.map(Into::into), scripts };
        Ok(Consent::Missing {
            reason,
            wish: Wish::Permission { command: Some(command.into()), then: Some(then) },
        })
    }

    /// The order's terms, if its Then is the operator's. An amendment that keeps a Then adopts neither it nor its scripts.
    fn written_by_operator(&self, order: &Order, command: &str) -> Result<Option<Terms>> {
        let current = self.version(order, order.amended.as_ref().unwrap_or(&order.filed))?;
        let has_it = |version: &Version| version.terms.spec.then.as_deref() == Some(command);
        if !has_it(&current) {
            return Err(disagreement());
        }
        if current.is_approved || !current.by_operator {
            return Ok(current.is_approved.then_some(current.terms));
        }
        let first = self.version(order, order.then_amended.as_ref().unwrap_or(&order.filed))?;
        let is_own = first.by_operator && has_it(&first);
        Ok(is_own.then_some(current.terms))
    }

    fn version(&self, order: &Order, mark: &Mark) -> Result<Version> {
        let event = self.signed(&mark.event)?.event;
        let by_operator = event.actor == self.team()?.operator();
        let (act, is_approved) = match event.act {
            Act::Answer { subject, approve: true, .. } => match self.proven(&subject)?.wish {
                Wish::Act { act } => (*act, true),
                _ => return Err(disagreement()),
            },
            act => (act, false),
        };
        let terms = match act {
            Act::Order { orders, .. } => {
                orders.into_iter().find(|filing| filing.id == order.id).map(|filing| filing.terms)
            }
            Act::Amend { order: id, terms } if id == order.id => Some(terms),
            _ => None,
        };
        let terms = terms.ok_or_else(disagreement)?;
        Ok(Version { terms, by_operator, is_approved })
    }

    /// Leaves out the scripts that the operator named in Files, as long as this order alone changed them.
    fn drop_delegated(
        &self,
        scripts: &mut Vec<String>,
        order: &Order,
        terms: &Terms,
        since: Option<&str>,
        commit: &str,
    ) -> Result<()> {
        // Whoever wrote an order can widen its Files.
        let files =
            if order.author() == self.team()?.operator() { &order.spec.files } else { &terms.spec.files };
        let (Ok(files), Some(verdict)) = (Scope::new(files), &order.verdict) else { return Ok(()) };
        let (git, judged) = (self.site.git(), &verdict.judgement);
        let object = |commit: Option<&str>, path: &str| {
            commit.map_or(Ok(None), |commit| git.object(commit, path)).ok()
        };
        let delegated = |path: &&String| {
            let is_same =
                |one, other| object(one, path).is_some_and(|found| Some(found) == object(other, path));
            files.names_exactly(path)
                && is_same(since, judged.base.as_deref())
                && is_same(Some(&judged.commit), Some(commit))
        };
        let delegated: Vec<String> = scripts.iter().filter(delegated).cloned().collect();
        scripts.retain(|path| !delegated.contains(path));
        Ok(())
    }

    /// The gates' approved requests, latest first, and then those that wait.
    fn requests_of_gates(&self) -> Result<Vec<Request>> {
        let (mut approved, mut waiting) = (Vec::new(), Vec::new());
        for gate in self.team()?.in_role(Role::Gate) {
            approved.extend(self.index().approved_commands(&gate.name)?.into_iter().rev());
            waiting.extend(
                self.index()
                    .outstanding(&gate.name, usize::MAX)?
                    .items
                    .into_iter()
                    .filter_map(Item::into_request),
            );
        }
        Ok([approved, waiting].concat())
    }

    /// The scripts that approving a request would let run, as a patch.
    pub(crate) fn scripts_to_approve(&self, then: &ThenRequest) -> Result<String> {
        if then.scripts.is_empty() {
            return Ok(String::new());
        }
        let git = self.site.git();
        let _ = self.fetch_target();
        if then.since.iter().chain([&then.commit]).any(|commit| !matches!(git.commit(commit), Ok(Some(_)))) {
            let paths = one_line(&then.scripts.join(", "), 1000);
            return Ok(format!(
                "Commit {} is not here, so these cannot be shown: {paths}\n",
                abbreviate(&then.commit)
            ));
        }
        let since = then.since.clone().map_or_else(|| git.empty_tree(), Ok)?;
        let paths: Vec<&str> = then.scripts.iter().map(String::as_str).collect();
        diff(&git, &since, &then.commit, &paths, SHOWN_BYTES)
    }
}
