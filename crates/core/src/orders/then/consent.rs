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
        wish: RequestKind,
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

pub(super) fn check(session: &Session, order: &Order, command: &str, commit: &CommitId) -> Result<Consent> {
    let is_same = |then: &ThenRequest| {
        scripts_changed(session, command, Some(&then.commit), commit).is_ok_and(|paths| paths.is_empty())
    };
    let own = order.then_request.as_ref().map(|id| requests::verified(session, id)).transpose()?;
    let approved = own.as_ref().filter(|request| request.state == State::Approved);
    let approved =
        approved.and_then(|request| asked_for(request, command)).filter(|then| then.order == order.id);
    let written = written_by_operator(session, order, command)?;
    let concern = match (approved, &written) {
        (Some(then), _) if is_same(then) => return Ok(Consent::Given),
        (Some(then), _) => {
            let reason = "has scripts that changed after its approval";
            concern_since(session, reason, command, Some(&then.commit), commit)?
        }
        (None, _) if own.is_some() => concern_since(session, "is asked for again", command, None, commit)?,
        (None, None) => concern_since(session, &format!("is by {}", order.author()), command, None, commit)?,
        (None, Some(terms)) => {
            let Some(concern) = script_concern(session, order, terms, command, commit)? else {
                return Ok(Consent::Given);
            };
            // A change to a script that several of the operator's orders share is asked about only once.
            let requests = gate_requests(session)?;
            match requests.into_iter().find(|request| asked_for(request, command).is_some_and(is_same)) {
                Some(same) if requests::verified(session, &same.id)?.state == State::Approved => {
                    return Ok(Consent::Given);
                }
                Some(same) => return Ok(Consent::AskedIn(same.id)),
                None => concern,
            }
        }
    };
    let Concern { reason, since, scripts } = concern;
    let listed =
        if scripts.is_empty() { String::new() } else { format!(": {}", one_line(&scripts.join(", "), 300)) };
    let then = ThenRequest { order: order.id.clone(), commit: commit.clone(), since, scripts };
    Ok(Consent::Missing {
        reason: format!("the Then of {} {reason}{listed}", order.id),
        wish: RequestKind::Permission { command: Some(command.into()), then: Some(then) },
    })
}

fn scripts_changed(
    session: &Session,
    command: &str,
    since: Option<&CommitId>,
    commit: &CommitId,
) -> Result<Vec<String>> {
    gate::with_gate(session, |gate| gate.then_scripts_changed(command, since, commit))
}

/// If `since` is no longer in this repository, every script counts as changed.
fn concern_since(
    session: &Session,
    reason: &str,
    command: &str,
    since: Option<&str>,
    commit: &CommitId,
) -> Result<Concern> {
    let since = since.map(|since| session.paths.git().commit(since)).transpose()?.flatten();
    let scripts = scripts_changed(session, command, since.as_ref(), commit)?;
    Ok(Concern { reason: reason.into(), since, scripts })
}

/// For a command that the operator wrote: a concern if anyone else has changed its scripts.
fn script_concern(
    session: &Session,
    order: &Order,
    terms: &Terms,
    command: &str,
    commit: &CommitId,
) -> Result<Option<Concern>> {
    let all =
        concern_since(session, "starts scripts that the operator has not been shown", command, None, commit)?;
    let reason = "has scripts that changed after it was written";
    let mut changed = concern_since(session, reason, command, terms.then_base.as_deref(), commit)?;
    drop_delegated(session, &mut changed.scripts, order, terms, changed.since.as_deref(), commit)?;
    if !changed.scripts.is_empty() {
        return Ok(Some(if changed.since.is_some() { changed } else { all }));
    }
    if all.scripts.is_empty() {
        return Ok(None);
    }
    // An agent's order may have changed one before the operator wrote this.
    for other in session.index().passed_orders_changing(&all.scripts, session.team()?.operator())? {
        let Some(evaluation) =
            other.verdict.filter(|_| other.id != order.id).map(|verdict| verdict.evaluation)
        else {
            continue;
        };
        let Ok(later) = scripts_changed(session, command, Some(&evaluation.commit), commit) else { continue };
        let changed_by_other =
            concern_since(session, "", command, evaluation.base.as_deref(), &evaluation.commit)?.scripts;
        if changed_by_other.iter().any(|path| evaluation.changed.contains(path) && !later.contains(path)) {
            let reason = format!("starts scripts that {} of {} changed", other.id, other.filed.by);
            return Ok(Some(Concern { reason, ..all }));
        }
    }
    Ok(None)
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

/// Leaves out the scripts that the operator named in Files, as long as this order alone changed them.
fn drop_delegated(
    ledger: &Ledger,
    scripts: &mut Vec<String>,
    order: &Order,
    terms: &Terms,
    since: Option<&str>,
    commit: &str,
) -> Result<()> {
    // Whoever wrote an order can widen its Files.
    let files =
        if order.author() == ledger.team()?.operator() { &order.spec.files } else { &terms.spec.files };
    let (Ok(files), Some(verdict)) = (Scope::new(files), &order.verdict) else { return Ok(()) };
    let (git, evaluation) = (ledger.paths.git(), &verdict.evaluation);
    let object =
        |commit: Option<&str>, path: &str| commit.map_or(Ok(None), |commit| git.object(commit, path)).ok();
    let delegated = |path: &&String| {
        let is_same = |one, other| object(one, path).is_some_and(|found| Some(found) == object(other, path));
        files.names_exactly(path)
            && is_same(since, evaluation.base.as_deref())
            && is_same(Some(&evaluation.commit), Some(commit))
    };
    let delegated: Vec<String> = scripts.iter().filter(delegated).cloned().collect();
    scripts.retain(|path| !delegated.contains(path));
    Ok(())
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
    let since = then.since.as_ref().map_or_else(|| git.empty_tree(), |since| Ok(since.to_string()))?;
    let paths: Vec<&str> = then.scripts.iter().map(String::as_str).collect();
    diff::patch(&git, &since, &then.commit, &paths, MAX_PATCH_BYTES)
}
