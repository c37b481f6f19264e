//! Whether the operator wrote or approved a Then, including the scripts that it would run.
//!
//! Consent is always verified against signed events, never the index alone.

use counterfoil_ledger::ledger::index_mismatch;
use counterfoil_ledger::{Ledger, Session};
use counterfoil_model::error::Result;
use counterfoil_model::event::{Action, RequestKind, Terms, ThenRequest};
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::item::Item;
use counterfoil_model::log::OrLog;
use counterfoil_model::order::{EventRef, Order};
use counterfoil_model::request::{Request, State};
use counterfoil_model::scope::Scope;
use counterfoil_model::team::Role;
use counterfoil_model::text::one_line;

use crate::orders::{diff, gate};
use crate::{requests, transfer};

const MAX_PATCH_BYTES: usize = 32 << 10;

pub(super) enum Consent {
    Given,
    /// Another order's request covers the same command and scripts.
    AskedIn(Id),
    Missing {
        reason: String,
        kind: RequestKind,
    },
}

/// Why the operator has to be asked, and the scripts to show them.
struct Concern {
    reason: String,
    since: Option<CommitId>,
    scripts: Vec<String>,
}

/// One version of an order, as it was signed.
struct Version {
    terms: Terms,
    by_operator: bool,
    /// An agent requested this version, and the operator approved it after seeing its Then.
    is_approved: bool,
}

/// The details of a request to run a Then, if it is for this command.
fn asked_for<'a>(request: &'a Request, wanted: &str) -> Option<&'a ThenRequest> {
    match &request.kind {
        RequestKind::Permission { command: Some(command), then } if command == wanted => then.as_ref(),
        _ => None,
    }
}

/// Whether the Then's request is unanswered or was denied. Only the operator's own `land` asks again.
pub(super) fn awaits_operator(session: &Session, order: &Order) -> Result<bool> {
    let Some(id) = &order.then_request else { return Ok(false) };
    Ok(match requests::get(session, id)?.state {
        State::Waiting => true,
        State::Approved => false,
        _ => session.known_actor().is_none_or(|caller| caller.role != Role::Operator),
    })
}

/// An order's Then, and the commit that it would run on.
pub(super) struct PendingThen<'a> {
    pub session: &'a Session,
    pub order: &'a Order,
    pub command: &'a str,
    pub commit: &'a CommitId,
}

impl PendingThen<'_> {
    pub fn consent(&self) -> Result<Consent> {
        let Self { session, order, command, commit } = *self;
        let is_same = |then: &ThenRequest| {
            self.changed_scripts(Some(&then.commit), commit).is_ok_and(|it| it.is_empty())
        };
        let own = order.then_request.as_ref().map(|id| requests::verified(session, id)).transpose()?;
        let approved = own.as_ref().filter(|request| request.state == State::Approved);
        let approved =
            approved.and_then(|request| asked_for(request, command)).filter(|then| then.order == order.id);
        let Concern { reason, since, scripts } =
            match (approved, written_by_operator(session, order, command)?) {
                (Some(then), _) if is_same(then) => return Ok(Consent::Given),
                (Some(then), _) => {
                    self.concern("has scripts that changed after its approval", Some(&then.commit))?
                }
                (None, _) if own.is_some() => self.concern("needs approval again", None)?,
                (None, None) => self.concern(&format!("is by {}", order.author()), None)?,
                (None, Some(terms)) => {
                    let Some(concern) = self.script_concern(&terms)? else { return Ok(Consent::Given) };
                    // A change to a script that several of the operator's orders share is asked about only once.
                    let requests = gate_requests(session)?;
                    match requests
                        .into_iter()
                        .find(|request| asked_for(request, command).is_some_and(is_same))
                    {
                        Some(same) if requests::verified(session, &same.id)?.state == State::Approved => {
                            return Ok(Consent::Given);
                        }
                        Some(same) => return Ok(Consent::AskedIn(same.id)),
                        None => concern,
                    }
                }
            };
        let listed = if scripts.is_empty() {
            String::new()
        } else {
            format!(": {}", one_line(&scripts.join(", "), 300))
        };
        let then = ThenRequest { order: order.id.clone(), commit: commit.clone(), since, scripts };
        Ok(Consent::Missing {
            reason: format!("the Then of {} {reason}{listed}", order.id),
            kind: RequestKind::Permission { command: Some(command.into()), then: Some(then) },
        })
    }

    fn changed_scripts(&self, since: Option<&CommitId>, commit: &CommitId) -> Result<Vec<String>> {
        gate::with_gate(self.session, |gate| gate.then_scripts_changed(self.command, since, commit))
    }

    /// If `since` is no longer in this repository, every script counts as changed.
    fn concern(&self, reason: &str, since: Option<&str>) -> Result<Concern> {
        let since = since.map(|since| self.session.paths.git().commit(since)).transpose()?.flatten();
        let scripts = self.changed_scripts(since.as_ref(), self.commit)?;
        Ok(Concern { reason: reason.into(), since, scripts })
    }

    /// For a command that the operator wrote: a concern if anyone else has changed its scripts.
    fn script_concern(&self, terms: &Terms) -> Result<Option<Concern>> {
        let Self { session, order, commit, .. } = *self;
        let all = self.concern("runs scripts that the operator has not been shown", None)?;
        let reason = "has scripts that changed after it was written";
        let mut changed = self.concern(reason, terms.then_base.as_deref())?;
        self.drop_delegated(&mut changed, terms)?;
        if !changed.scripts.is_empty() {
            return Ok(Some(if changed.since.is_some() { changed } else { all }));
        }
        if all.scripts.is_empty() {
            return Ok(None);
        }
        // An agent's order may have changed one before the operator wrote this.
        for other in session.index().passed_orders_changing(&all.scripts, session.team()?.operator())? {
            let Some(verdict) = other.verdict.filter(|_| other.id != order.id) else { continue };
            let work = verdict.evaluation;
            let Ok(later) = self.changed_scripts(Some(&work.commit), commit) else { continue };
            let theirs = PendingThen { commit: &work.commit, ..*self }.concern("", work.base.as_deref())?;
            if theirs.scripts.iter().any(|path| work.changed.contains(path) && !later.contains(path)) {
                let reason = format!("runs scripts that {} of {} changed", other.id, other.filed.by);
                return Ok(Some(Concern { reason, ..all }));
            }
        }
        Ok(None)
    }

    /// Leaves out the scripts that the operator named in Files, as long as this order alone changed them.
    fn drop_delegated(&self, concern: &mut Concern, terms: &Terms) -> Result<()> {
        let Self { session, order, commit, .. } = *self;
        // Whoever wrote an order can widen its Files.
        let spec = if order.author() == session.team()?.operator() { &order.spec } else { &terms.spec };
        let (Ok(files), Some(verdict)) = (Scope::new(&spec.files), &order.verdict) else { return Ok(()) };
        let (git, evaluation) = (session.paths.git(), &verdict.evaluation);
        concern.scripts.retain(|path| {
            let object = |commit: Option<&str>| commit.map_or(Ok(None), |it| git.object(it, path)).ok();
            let is_same = |one, other| object(one).is_some_and(|found| Some(found) == object(other));
            !(files.names_exactly(path)
                && is_same(concern.since.as_deref(), evaluation.base.as_deref())
                && is_same(Some(&evaluation.commit), Some(commit)))
        });
        Ok(())
    }
}

/// The order's terms, if the operator wrote its Then. An amendment that leaves a Then unchanged does not
/// approve it or its scripts.
fn written_by_operator(ledger: &Ledger, order: &Order, command: &str) -> Result<Option<Terms>> {
    let current = version(ledger, order, order.amended.as_ref().unwrap_or(&order.filed))?;
    let has_command = |version: &Version| version.terms.spec.then.as_deref() == Some(command);
    if !has_command(&current) {
        return Err(index_mismatch());
    }
    if current.is_approved || !current.by_operator {
        return Ok(current.is_approved.then_some(current.terms));
    }
    let first = version(ledger, order, order.then_amended.as_ref().unwrap_or(&order.filed))?;
    let is_own = first.by_operator && has_command(&first);
    Ok(is_own.then_some(Terms { then_base: first.terms.then_base, ..current.terms }))
}

fn version(ledger: &Ledger, order: &Order, reference: &EventRef) -> Result<Version> {
    let event = ledger.signed_event(&reference.event)?.event;
    let by_operator = event.actor == *ledger.team()?.operator();
    let (action, is_approved) = match event.action {
        Action::Answer { subject, approve: true, .. } => match requests::verified(ledger, &subject)?.kind {
            RequestKind::Act { act } => (*act, true),
            _ => return Err(index_mismatch()),
        },
        action => (action, false),
    };
    let terms = match action {
        Action::Order { orders, .. } => {
            orders.into_iter().find(|filing| filing.id == order.id).map(|filing| filing.terms)
        }
        Action::Amend { order: id, terms } if id == order.id => Some(terms),
        _ => None,
    };
    let mut terms = terms.ok_or_else(index_mismatch)?;
    // An agent's request could name any commit, and the operator is not shown which.
    terms.then_base.take_if(|_| is_approved);
    Ok(Version { terms, by_operator, is_approved })
}

/// The gates' approved requests, latest first, followed by their waiting ones.
fn gate_requests(ledger: &Ledger) -> Result<Vec<Request>> {
    let (mut approved, mut waiting) = (Vec::new(), Vec::new());
    for gate in ledger.team()?.in_role(Role::Gate) {
        approved.extend(ledger.index().approved_commands(&gate.name)?.into_iter().rev());
        let outstanding = ledger.index().outstanding(&gate.name, usize::MAX)?.items;
        waiting.extend(outstanding.into_iter().filter_map(Item::into_request));
    }
    Ok([approved, waiting].concat())
}

/// The scripts that approving a request would let run, as a patch.
pub(crate) fn scripts_to_approve(ledger: &Ledger, then: &ThenRequest) -> Result<String> {
    if then.scripts.is_empty() {
        return Ok(String::new());
    }
    let git = ledger.paths.git();
    transfer::fetch_target(ledger).or_log("fetch the target");
    if then.since.iter().chain([&then.commit]).any(|commit| !matches!(git.commit(commit), Ok(Some(_)))) {
        let (commit, paths) = (then.commit.short(), one_line(&then.scripts.join(", "), 1000));
        return Ok(format!("Commit {commit} is not here, so these cannot be shown: {paths}\n"));
    }
    let paths: Vec<&str> = then.scripts.iter().map(String::as_str).collect();
    diff::patch(&git, then.since.as_deref(), &then.commit, &paths, MAX_PATCH_BYTES)
}
