//! Keeps changes outside an order's Files off the remote. A stray file is often a secret, and a push cannot be
//! undone.
//!
//! So scope is checked before the submission is recorded. The finding goes into the event, so that any gate can
//! reject the work, and the commit stays on its worker's machine.

use std::collections::BTreeSet;

use counterfoil_gate::withheld::{redact, rejection};
use counterfoil_gate::{Work, findings};
use counterfoil_ledger::remote::{Remote, is_released, reason};
use counterfoil_ledger::{Ledger, Session, remote};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::SubmittedWork;
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::order::Order;
use counterfoil_model::scope::Scope;
use counterfoil_model::verdict::{Evaluation, Finding};

use super::{base, gate};
use crate::target::Target;
use crate::{target, transfer};

/// Removes the checks' output from a verdict on withheld work, since it may quote the stray files.
pub(super) fn redact_output(order: &Order, work: &SubmittedWork, evaluation: &mut Evaluation) {
    if reason(work).is_some() && !is_released(order) {
        redact(evaluation, &order.id);
    }
}

/// Screens work before it is pushed. Returns it unchanged, marked as withheld, or squashed to drop its history.
pub fn screen(session: &Session, order: &Order, work: SubmittedWork) -> Result<SubmittedWork> {
    let Some(remote) = Remote::of(&session.paths)? else { return Ok(work) };
    let (git, target) = (session.paths.git(), target::current(session)?);
    if target.upstream.as_ref().map_or(Ok(false), |upstream| git.is_ancestor(&work.commit, upstream))? {
        return Ok(work);
    }
    let found = base::base_of(session, order, &work, &target)?;
    let (base, foreign) = (found.commit.as_ref(), &found.foreign);
    let change = Work { foreign, ..Work::new(&order.spec, base, &work.commit) };
    let mut finding = gate::with_gate(session, |gate| gate.out_of_scope(&change))?;
    if finding.is_none() {
        finding = withheld_ancestor(session, base, &target)?;
    }
    if finding.is_none() {
        let paths = strays_in_history(session, &change, &remote)?;
        // Only their owners may rewrite the target or a pull request.
        if !paths.is_empty() && !found.is_on_target && !session.team()?.policy.lands_by_pull_request() {
            return Ok(SubmittedWork { commit: squash(session, &work.commit, base)?, since: None, ..work });
        }
        finding = (!paths.is_empty()).then(|| findings::history_out_of_scope(paths, base));
    }
    remote::note_withheld(&session.local, &work.commit, finding.is_some());
    Ok(SubmittedWork { uncommitted: finding.or(work.uncommitted.clone()), ..work })
}

/// Withheld work may be on the local target, where it would be pushed along with anything built on it.
fn withheld_ancestor(ledger: &Ledger, base: Option<&CommitId>, target: &Target) -> Result<Option<Finding>> {
    let Some((base, upstream)) = base.zip(target.upstream.as_ref()) else { return Ok(None) };
    let unpushed = ledger.paths.git().commits_between(Some(upstream), base)?;
    let commit = unpushed.iter().find(|commit| remote::is_noted_as_withheld(&ledger.local, commit));
    Ok(commit.map(|commit| findings::builds_on_withheld(commit, &target.name)))
}

/// The paths outside Files that one commit changed and a later one restored, unless the remote has them
/// already.
fn strays_in_history(ledger: &Ledger, work: &Work, remote: &Remote) -> Result<Vec<String>> {
    let Work { spec, base, commit, foreign, .. } = *work;
    let always = if spec.is_research() { Vec::new() } else { ledger.team()?.policy.always_in_scope() };
    let allowed = Scope::new(&[&spec.files[..], &always].concat())
        .map_err(|bad| Error::new(ErrorCode::BadPath, bad.to_string()))?;
    let git = ledger.paths.git();
    let pushed = format!("--remotes={}", remote.address);
    let mut range = vec!["rev-list", commit, "--not", &pushed];
    range.extend(base.map(CommitId::as_str));
    let mut strays = BTreeSet::new();
    for commit in git.line(&range)?.lines().filter(|commit| !foreign.iter().any(|other| *other == *commit)) {
        // With `-c`, a merge counts for what it changed beyond all its parents.
        let options =
            ["diff-tree", "-r", "-c", "-z", "--root", "--no-commit-id", "--name-only", "--no-renames"];
        let mut outside = git.fields(&[&options[..], &[commit]].concat())?;
        outside.retain(|path| !allowed.contains(path));
        if !outside.is_empty() && !has_passed_the_gate(ledger, commit)? {
            strays.extend(outside);
        }
    }
    Ok(Vec::from_iter(strays))
}

/// Whether the commit is part of work that passed, as on a branch that is used for a second order.
fn has_passed_the_gate(ledger: &Ledger, commit: &str) -> Result<bool> {
    let list = ["for-each-ref", "--format=%(refname:lstrip=3)", "--contains", commit, "refs/foil/orders/"];
    Ok(ledger.paths.git().line(&list)?.lines().filter_map(|pin| pin.split_once('/')).any(|(id, pinned)| {
        let order = Id::try_from(id.to_owned()).ok().and_then(|id| ledger.order(&id).ok());
        order.is_some_and(|order| {
            order.commit().is_some_and(|commit| commit == pinned) && base::is_cleared(&order)
        })
    }))
}

/// The same tree as one commit on the base. The same work always gives the same commit.
fn squash(ledger: &Ledger, commit: &CommitId, base: Option<&CommitId>) -> Result<CommitId> {
    let git = ledger.paths.git();
    let log = |options: &[&str]| git.line(&[&["log", "--no-show-signature"], options, &["--"]].concat());
    let range = base.map_or(commit.to_string(), |base| format!("{base}..{commit}"));
    let message = log(&["--reverse", "--no-merges", "--format=%B", &range])?;
    let people = log(&["-1", "--format=%an%n%ae%n%aI%n%cn%n%ce%n%cI", commit])?;
    let names = ["AUTHOR", "COMMITTER"]
        .map(|role| ["NAME", "EMAIL", "DATE"].map(|part| format!("GIT_{role}_{part}")));
    let variables = names.iter().flatten().zip(people.lines());
    let with_identities = variables.fold(git.clone(), |git, (name, value)| git.with_env(name, value));
    let tree = format!("{commit}^{{tree}}");
    let parent = base.iter().flat_map(|base| ["-p", base.as_str()]);
    let args: Vec<&str> = ["commit-tree", "--no-gpg-sign", &tree].into_iter().chain(parent).collect();
    let made = with_identities.run_with_input(&args, format!("{message}\n").as_bytes())?;
    Ok(String::from_utf8_lossy(&made).trim().into())
}

/// The verdict of a gate that cannot fetch the commit. It is always a rejection, and no check runs.
pub(super) fn verdict_on_withheld(
    ledger: &Ledger,
    order: &Order,
    work: &SubmittedWork,
) -> Result<Option<Evaluation>> {
    let finding = transfer::withheld_elsewhere(ledger, work)?.filter(|_| !is_released(order));
    Ok(finding.map(|finding| rejection(&order.spec, &work.commit, finding)))
}
