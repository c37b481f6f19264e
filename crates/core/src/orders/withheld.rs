//! Keeps changes outside an order's Files off the remote. A stray file is often a secret, and a push
//! cannot be taken back.
//!
//! So scope is looked at before the submission is recorded. The finding goes into the event, where any
//! gate can reject the work on it, and the commit stays on its worker's machine.

use counterfoil_gate::{findings, withheld};
use counterfoil_ledger::remote::{Remote, is_released, reason};
use counterfoil_ledger::{Ledger, Session, remote};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::SubmittedWork;
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::order::Order;
use counterfoil_model::scope::Scope;
use counterfoil_model::verdict::{Finding, Judgement};

use super::{base, judge};
use crate::target;
use crate::target::Target;

/// Takes what checks printed out of a verdict on withheld work, since it may quote the stray files.
pub(crate) fn drop_output(order: &Order, work: &SubmittedWork, judgement: &mut Judgement) {
    if reason(work).is_some() && !is_released(order) {
        withheld::redact(judgement, &order.id);
    }
}

pub(crate) fn not_here(order: &Id, work: &SubmittedWork, why: &Finding) -> Error {
    let commit = work.commit.short();
    let message = format!("commit {commit} of {order} is only on its worker's machine: {}", why.message);
    Error::new(ErrorCode::CommitMissing, message)
        .hint("once the operator lets it through, foil sync on that machine pushes it")
}

/// The work as it is to be recorded: unchanged, withheld, or as one commit without its history.
pub fn screen(session: &Session, order: &Order, work: SubmittedWork) -> Result<SubmittedWork> {
    let Some(remote) = Remote::of(&session.paths)? else { return Ok(work) };
    let (git, target) = (session.paths.git(), target::target(session)?);
    if target.upstream.as_ref().map(|upstream| git.is_ancestor(&work.commit, upstream)).transpose()?
        == Some(true)
    {
        return Ok(work);
    }
    let found = base::base_of(session, order, &work, &target)?;
    let (base, foreign) = (found.commit.as_ref(), &found.foreign);
    let mut finding = scope_finding(session, order, &work.commit, base, foreign)?;
    if finding.is_none() {
        finding = withheld_below(session, base, &target)?;
    }
    if finding.is_none() {
        let paths = strays_in_history(session, order, &work.commit, base, foreign, &remote)?;
        // The target and a pull request are their owners' to rewrite.
        if !paths.is_empty() && !found.is_on_target && !session.team()?.policy.lands_by_pull_request() {
            return Ok(SubmittedWork { commit: squash(session, &work.commit, base)?, since: None, ..work });
        }
        finding = (!paths.is_empty()).then(|| findings::history_out_of_scope(paths, base));
    }
    remote::note_withheld(session, &work.commit, finding.is_some());
    Ok(SubmittedWork { uncommitted: finding.or(work.uncommitted.clone()), ..work })
}

/// The gate's own finding. Nothing runs.
fn scope_finding(
    session: &Session,
    order: &Order,
    commit: &CommitId,
    base: Option<&CommitId>,
    foreign: &[CommitId],
) -> Result<Option<Finding>> {
    let work = counterfoil_gate::Work { foreign, ..counterfoil_gate::Work::new(&order.spec, base, commit) };
    judge::with_gate(session, |gate| gate.out_of_scope(&work))
}

/// Work that was withheld may sit on the local target, where it would go along with whatever follows it.
fn withheld_below(ledger: &Ledger, base: Option<&CommitId>, target: &Target) -> Result<Option<Finding>> {
    let Some((base, upstream)) = base.zip(target.upstream.as_ref()) else { return Ok(None) };
    let unpushed = ledger.paths.git().commits_between(Some(upstream), base)?;
    let commit = unpushed.iter().find(|commit| remote::is_noted_as_withheld(ledger, commit));
    Ok(commit.map(|commit| findings::builds_on_withheld(commit, &target.name)))
}

/// The paths outside Files that a commit wrote and a later one put back, unless the remote has them.
fn strays_in_history(
    ledger: &Ledger,
    order: &Order,
    commit: &CommitId,
    base: Option<&CommitId>,
    foreign: &[CommitId],
    remote: &Remote,
) -> Result<Vec<String>> {
    let always = if order.spec.is_research() { Vec::new() } else { ledger.team()?.policy.always_in_scope() };
    let allowed = Scope::new(&[&order.spec.files[..], &always].concat())
        .map_err(|bad| Error::new(ErrorCode::BadPath, bad.to_string()))?;
    let git = ledger.paths.git();
    let pushed = format!("--remotes={}", remote.address);
    let range: Vec<&str> = ["rev-list", commit.as_str(), "--not", &pushed]
        .into_iter()
        .chain(base.map(CommitId::as_str))
        .collect();
    let mut strays = Vec::new();
    for commit in git.line(&range)?.lines().filter(|commit| !foreign.iter().any(|other| *other == *commit)) {
        // With `-c`, a merge counts for what it changed beyond all its parents.
        let options =
            ["diff-tree", "-r", "-c", "-z", "--root", "--no-commit-id", "--name-only", "--no-renames"];
        let changed = String::from_utf8_lossy(&git.run(&[&options[..], &[commit]].concat())?).into_owned();
        let outside: Vec<&str> =
            changed.split_terminator('\0').filter(|path| !allowed.contains(path)).collect();
        if !outside.is_empty() && !has_passed_the_gate(ledger, commit)? {
            strays.extend(outside.into_iter().map(str::to_owned));
        }
    }
    strays.sort();
    strays.dedup();
    Ok(strays)
}

/// Whether the commit is part of work that passed, as on a branch that is used for a second order.
fn has_passed_the_gate(ledger: &Ledger, commit: &str) -> Result<bool> {
    let list = ["for-each-ref", "--format=%(refname:lstrip=3)", "--contains", commit, "refs/foil/orders/"];
    Ok(ledger.paths.git().line(&list)?.lines().filter_map(|pin| pin.split_once('/')).any(|(id, pinned)| {
        let order = Id::try_from(id.to_owned()).ok().and_then(|id| ledger.order(&id).ok());
        order.is_some_and(|order| {
            order.commit().is_some_and(|commit| commit == pinned)
                && (order.state.may_land() || order.state.has_landed())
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
    let as_them = names
        .iter()
        .flatten()
        .zip(people.lines())
        .fold(git.clone(), |git, (name, value)| git.with_env(name, value));
    let tree = format!("{commit}^{{tree}}");
    let parent = base.iter().flat_map(|base| ["-p", base.as_str()]);
    let args: Vec<&str> = ["commit-tree", "--no-gpg-sign", &tree].into_iter().chain(parent).collect();
    let made = as_them.feed(&args, format!("{message}\n").as_bytes())?;
    Ok(String::from_utf8_lossy(&made).trim().into())
}

/// Why an order's commit is on another machine alone, if it is.
pub(crate) fn withheld_elsewhere<'a>(
    ledger: &Ledger,
    work: &'a SubmittedWork,
) -> Result<Option<&'a Finding>> {
    let Some(why) = reason(work) else { return Ok(None) };
    Ok(ledger.paths.git().commit(&work.commit)?.is_none().then_some(why))
}

/// The verdict of a gate that cannot have the commit. It can only be a rejection, and no check runs.
pub(crate) fn verdict_on_withheld(
    ledger: &Ledger,
    order: &Order,
    work: &SubmittedWork,
) -> Result<Option<Judgement>> {
    let why = withheld_elsewhere(ledger, work)?.filter(|_| !is_released(order));
    Ok(why.map(|why| withheld::rejection(&order.spec, &work.commit, why)))
}
