//! The pull request check: whether one exact change is backed by verified orders. It needs no key.

use std::path::Path;
use std::rc::Rc;

use counterfoil_ledger::remote::Remote;
use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Caller, Console, Home, RepoPaths};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::{CommitId, Id, abbreviate};
use counterfoil_model::order::Order;
use counterfoil_model::scope::Scope;
use counterfoil_model::team::MemberName;
use counterfoil_model::text::one_line;
use serde::Serialize;

use super::judge;
use crate::integrity::LedgerProblem;
use crate::join::JoinOptions;
use crate::{integrity, join};

/// A change, and where the ledger that should back it is.
#[derive(Debug)]
pub struct Proposal<'a> {
    pub commit: &'a str,
    pub base: &'a str,
    /// Without one: the remote that this ledger is shared through, else this ledger, else `origin`.
    pub remote: Option<&'a str>,
    pub branch: Option<&'a str>,
    pub root: Option<&'a str>,
    pub rerun: bool,
}

/// One reason why the change is not backed.
#[derive(Debug, Serialize)]
pub struct Gap {
    pub code: &'static str,
    pub message: String,
    pub hint: String,
}

#[derive(Debug, Default)]
pub struct Backing {
    pub commit: CommitId,
    pub base: CommitId,
    pub root: String,
    /// The root was given, or the ledger is this machine's own.
    pub is_trusted: bool,
    pub events: usize,
    /// The order of the commit itself comes first, and then those that it is stacked on.
    pub orders: Vec<Order>,
    pub gaps: Vec<Gap>,
    pub problems: Vec<LedgerProblem>,
    pub revoked: Vec<MemberName>,
}

fn gap(code: &'static str, message: String, hint: impl Into<String>) -> Gap {
    Gap { code, message, hint: hint.into() }
}

fn is_cleared(order: &Order) -> bool {
    order.state.may_land() || order.state.has_landed()
}

/// It replays a copy of the ledger from its root, so no index or note of this machine has a say.
pub fn backing(dir: &Path, proposal: &Proposal, console: Rc<dyn Console>) -> Result<Backing> {
    let paths = RepoPaths::find(dir)?;
    let resolve = |rev: &str| {
        paths.git().commit(rev)?.ok_or_else(|| {
            Error::new(
                ErrorCode::UnknownCommit,
                format!("\"{}\" names no commit in this repository", one_line(rev, 80)),
            )
            .hint("fetch it first")
        })
    };
    let (commit, base) = (resolve(proposal.commit)?, resolve(proposal.base)?);
    let scratch = tempfile::tempdir().at("create a folder in", &std::env::temp_dir())?;
    let (shared, own) = (Remote::of(&paths)?, paths.ledger().to_string_lossy().into_owned());
    let has_own = paths.ledger().join("HEAD").exists();
    let (remote, branch) = match (proposal.remote, &shared) {
        (Some(remote), Some(shared)) if remote != shared.address => (remote, proposal.branch),
        (_, Some(shared)) => {
            (&*shared.address, proposal.branch.or(shared.reference.strip_prefix("refs/heads/")))
        }
        (None, None) if has_own => (&*own, Some("ledger")),
        (remote, None) => (remote.unwrap_or("origin"), proposal.branch),
    };
    // A machine that has the ledger knows its root.
    let here = has_own.then(|| Session::open(dir, Caller::default(), console.clone()));
    let here = here
        .map(|here| here.and_then(|here| Ok((crate::join::root(&here)?, here.index().head()?.tip))))
        .transpose()?;
    let (known, seen) = here.unzip();
    let joining = JoinOptions { remote, branch, root: proposal.root.or(known.as_deref()) };
    let home = Home { dir: scratch.path().join("home"), cache: scratch.path().join("cache") };
    let apart = paths.with_store(scratch.path().join("store"));
    let mut session = join::copy_from(&apart, &home, &joining, (Caller::default(), console))?;
    // Checks that run again must not read whatever keys this machine has.
    session.ledger.home.dir =
        Home::from_environment().ok().map(|real| real.dir).filter(|dir| dir.exists()).unwrap_or(home.dir);
    let (root, events) = (join::root(&session)?, session.index().head()?.position as usize);
    if let Some(seen) = seen.flatten().filter(|_| known.as_ref() == Some(&root))
        && !session.index().has_commit(&seen)?
    {
        let message = format!("the remote's ledger lacks {}, which this machine has seen", abbreviate(&seen));
        return Err(Error::new(ErrorCode::RemoteRewound, message).hint("foil sync says more"));
    }
    let is_trusted = joining.root.is_some();
    let mut backing = Backing {
        commit,
        base,
        root,
        is_trusted,
        events,
        problems: integrity::problems(&session)?,
        ..Backing::default()
    };
    backing.revoked = session
        .team()?
        .members
        .into_iter()
        .filter(|member| member.revoked)
        .map(|member| member.name)
        .collect();
    trace(&session, &mut backing)?;
    if proposal.rerun && backing.gaps.is_empty() {
        rerun(&session, &mut backing)?;
    }
    Ok(backing)
}

/// Follows verdicts back from the commit until one was judged against something that the base holds.
fn trace(ledger: &Ledger, backing: &mut Backing) -> Result<()> {
    let (git, commit, base) = (ledger.paths.git(), backing.commit.clone(), backing.base.clone());
    if git.merge_base(&base, &commit)?.is_none()
        && git.line(&["rev-parse", "--is-shallow-repository"])? == "true"
    {
        return Err(Error::new(
            ErrorCode::NoMergeBase,
            "this clone is too shallow to tell what the change is",
        )
        .hint("git fetch --unshallow"));
    }
    let commits = git.commits_between(Some(&base), &commit)?;
    let submitted =
        ledger.index().orders_at(&[&commits[..], std::slice::from_ref(&commit)].concat(), true)?;
    let submitted: Vec<&Order> = submitted.iter().filter(|order| !order.spec.is_research()).collect();
    let mut next = Some(commit.clone());
    while let Some(at) = next.take() {
        let here = submitted.iter().filter(|order| order.commit().is_some_and(|commit| *commit == at));
        let Some(&order) = here.max_by_key(|order| (is_cleared(order), order.waiver.is_none())) else {
            let earlier = submitted.iter().find(|order| is_cleared(order)).copied();
            backing.gaps.push(unbacked(backing, &at, earlier, commits.is_empty()));
            break;
        };
        backing.orders.push(order.clone());
        if !is_cleared(order) {
            let message = format!("{} is {} at {}, and not verified", order.id, order.state, abbreviate(&at));
            backing.gaps.push(gap("not-verified", message, format!("foil show {}", order.id)));
            break;
        }
        let judged_against = order.verdict.as_ref().and_then(|verdict| verdict.judgement.base.clone());
        next = judged_against.filter(|earlier| *earlier != at && commits.contains(earlier));
    }
    if backing.gaps.is_empty() {
        let carried = unreviewed_under(ledger, &commit, &base)?.into_iter();
        backing.gaps.extend(carried.map(|refusal| gap(refusal.code.into(), refusal.message, refusal.hint)));
    }
    let cleared: Vec<&Order> = submitted.into_iter().filter(|order| is_cleared(order)).collect();
    if backing.gaps.is_empty() && cleared.iter().all(|order| order.waiver.is_none()) {
        backing.gaps.extend(strays(ledger, backing, &cleared)?);
    }
    Ok(())
}

/// Work that is stacked on another order's would take that past its reviewer.
pub(super) fn unreviewed_under(ledger: &Ledger, commit: &str, base: &str) -> Result<Vec<Error>> {
    let git = ledger.paths.git();
    let mut others = ledger.index().orders_at(&git.commits_between(Some(base), commit)?, false)?;
    others.retain(|order| order.spec.review.is_some() && !order.spec.is_research() && !is_cleared(order));
    if others.is_empty() {
        return Ok(Vec::new());
    }
    let changes = git.changes(git.merge_base(base, commit)?.as_deref(), commit)?;
    let refusal = |order: &Order| {
        let (scope, judged) =
            (Scope::new(&order.spec.files).ok()?, order.verdict.as_ref().map(|verdict| &verdict.judgement));
        let listed = judged
            .filter(|judged| judged.changed.len() == judged.changed_total)
            .map(|judged| &judged.changed);
        let is_its =
            |path: &String| listed.map_or_else(|| scope.contains(path), |listed| listed.contains(path));
        let path = changes.iter().map(|change| &change.path).find(|path| is_its(path))?;
        let message = format!(
            "it carries the change of {} to {}, which has not passed its review",
            order.id,
            one_line(path, 200)
        );
        Some(
            Error::new(ErrorCode::UnreviewedWork, message)
                .hint("wait for that review, or take that change out and submit again"),
        )
    };
    Ok(others.iter().filter_map(refusal).collect())
}

/// The gate leaves other orders' commits out of work on a shared branch, though they may still be in review.
fn strays(ledger: &Ledger, backing: &Backing, cleared: &[&Order]) -> Result<Option<Gap>> {
    let (git, commit) = (ledger.paths.git(), &backing.commit);
    let mut allowed = ledger.team()?.policy.always_in_scope();
    allowed.extend(cleared.iter().flat_map(|order| order.spec.files.clone()));
    let Ok(scope) = Scope::new(&allowed) else { return Ok(None) };
    let changes = git.changes(git.merge_base(&backing.base, commit)?.as_deref(), commit)?;
    let strays: Vec<String> =
        changes.into_iter().map(|change| change.path).filter(|path| !scope.contains(path)).collect();
    let message = format!("no verified order allows the change to {}", one_line(&strays.join(", "), 300));
    Ok((!strays.is_empty())
        .then(|| gap("out-of-scope", message, "take it out, or wait until its own order is verified")))
}

fn rerun(session: &Session, backing: &mut Backing) -> Result<()> {
    for order in backing.orders.iter().filter(|order| order.verdict.is_some()) {
        let waived: Vec<_> = order
            .findings()
            .into_iter()
            .filter(|_| order.waiver.is_some())
            .filter_map(|finding| finding.check)
            .collect();
        let red = judge::findings_again(session, order, None, &backing.commit, |gate, work| {
            gate.recheck(work, &order.id)
        })?
        .into_iter()
        .filter(|finding| finding.check.as_ref().is_none_or(|check| !waived.contains(check)));
        backing.gaps.extend(red.map(|finding| {
            let message = format!("{}, run again here: {}\n{}", order.id, finding.message, finding.output);
            gap(
                "rerun-failed",
                message.trim().into(),
                "the check is flaky, or needs something that only the gate's machine has",
            )
        }));
    }
    Ok(())
}

fn unbacked(backing: &Backing, at: &str, earlier: Option<&Order>, is_empty: bool) -> Gap {
    let (short, stacked): (_, Option<&Id>) = (abbreviate(at), backing.orders.last().map(|order| &order.id));
    match (stacked, earlier) {
        (Some(id), _) => gap(
            "unverified-base",
            format!("{id} was judged against {short}, which the base lacks and no verified order backs"),
            format!(
                "bring {short} onto the base first, or rebase the work onto the base and submit it again"
            ),
        ),
        _ if is_empty => {
            gap("no-change", format!("the base holds {short} already"), "name the pull request's head")
        }
        (None, Some(order)) => gap(
            "commit-moved",
            format!(
                "{} was verified at {}, and commits were added since",
                order.id,
                order.commit().unwrap_or_default().short()
            ),
            format!("foil submit {} --commit {short}", order.id),
        ),
        (None, None) => {
            gap("no-order", format!("no order stands at {short}"), "submit this very commit: foil submit ID")
        }
    }
}
