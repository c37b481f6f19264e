//! The pull request check: whether verified orders back one exact change. It needs no key.

use std::path::Path;
use std::rc::Rc;

use counterfoil_ledger::remote::Remote;
use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Caller, Console, Home, RepoPaths};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::{CommitId, abbreviate};
use counterfoil_model::order::Order;
use counterfoil_model::scope::Scope;
use counterfoil_model::team::MemberName;
use counterfoil_model::text::one_line;
use serde::Serialize;

use crate::integrity::LedgerProblem;
use crate::join::JoinOptions;
use crate::{integrity, join, orders};

/// A change, and where the ledger that should back it is.
#[derive(Debug)]
pub struct ChangeOptions<'a> {
    pub commit: &'a str,
    pub base: &'a str,
    /// Defaults to the remote that this ledger is shared through, then to this ledger, then to `origin`.
    pub remote: Option<&'a str>,
    pub branch: Option<&'a str>,
    pub root: Option<&'a str>,
    pub rerun: bool,
}

/// One reason why the change is not backed.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Gap {
    #[schemars(extend("examples" = [
        "no-order", "not-verified", "unreviewed-work", "commit-moved", "unverified-base", "out-of-scope",
        "no-change", "rerun-failed"
    ]))]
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
    /// The commit's own order, followed by those that it is stacked on.
    pub orders: Vec<Order>,
    pub gaps: Vec<Gap>,
    pub problems: Vec<LedgerProblem>,
    pub revoked: Vec<MemberName>,
}

fn gap(code: &'static str, message: String, hint: impl Into<String>) -> Gap {
    Gap { code, message, hint: hint.into() }
}

/// Replays a fresh copy of the ledger from its root, so that no local index or state affects the result.
pub fn change(dir: &Path, options: &ChangeOptions, console: Rc<dyn Console>) -> Result<Backing> {
    let paths = RepoPaths::find(dir)?;
    let resolve = |rev: &str| {
        paths.git().commit(rev)?.ok_or_else(|| orders::unknown_commit(rev).hint("fetch it first"))
    };
    let (commit, base) = (resolve(options.commit)?, resolve(options.base)?);
    let scratch = tempfile::tempdir().at("create a folder in", &std::env::temp_dir())?;
    let (shared, own) = (Remote::of(&paths)?, paths.ledger().to_string_lossy().into_owned());
    let has_own = paths.ledger().join("HEAD").exists();
    let (remote, branch) = match (options.remote, &shared) {
        (Some(remote), Some(shared)) if remote != shared.address => (remote, options.branch),
        (_, Some(shared)) => {
            (&*shared.address, options.branch.or(shared.reference.strip_prefix("refs/heads/")))
        }
        (None, None) if has_own => (&*own, Some("ledger")),
        (remote, None) => (remote.unwrap_or("origin"), options.branch),
    };
    // A machine that has the ledger knows its root.
    let (mut known, mut seen) = (None, None);
    if has_own {
        let here = Session::open(dir, Caller::default(), console.clone())?;
        (known, seen) = (Some(join::root(&here)?), here.index().head()?.tip);
    }
    let source = JoinOptions { remote, branch, root: options.root.or(known.as_deref()) };
    let home = Home { dir: scratch.path().join("home"), cache: scratch.path().join("cache") };
    let scratch_paths = paths.with_store(scratch.path().join("store"));
    let mut session = join::copy_ledger(&scratch_paths, &home, &source, Caller::default(), console)?;
    // Checks that are rerun must not be able to read this machine's keys.
    session.ledger.home.dir =
        Home::from_environment().ok().map(|real| real.dir).filter(|dir| dir.exists()).unwrap_or(home.dir);
    let (root, events) = (join::root(&session)?, session.index().head()?.position as usize);
    if let Some(seen) = seen.filter(|_| known.as_ref() == Some(&root))
        && !session.index().has_commit(&seen)?
    {
        let message = format!("the remote's ledger lacks {}, which this machine has seen", abbreviate(&seen));
        return Err(Error::new(ErrorCode::RemoteRewound, message).hint("foil sync shows the details"));
    }
    let is_trusted = source.root.is_some();
    let problems = integrity::problems(&session)?;
    let revoked = session.team()?.members.into_iter().filter(|member| member.revoked);
    let revoked = revoked.map(|member| member.name).collect();
    let mut report =
        Backing { commit, base, root, is_trusted, events, problems, revoked, ..Backing::default() };
    trace(&session, &mut report)?;
    if options.rerun && report.gaps.is_empty() {
        rerun(&session, &mut report)?;
    }
    Ok(report)
}

/// Follows verdicts back from the commit until one has a base that the target already contains.
fn trace(ledger: &Ledger, report: &mut Backing) -> Result<()> {
    let (git, commit, base) = (ledger.paths.git(), report.commit.clone(), report.base.clone());
    if git.merge_base(&base, &commit)?.is_none()
        && git.line(&["rev-parse", "--is-shallow-repository"])? == "true"
    {
        let message = "this clone is too shallow to tell what the change is";
        return Err(Error::new(ErrorCode::NoMergeBase, message).hint("git fetch --unshallow"));
    }
    let commits = git.commits_between(Some(&base), &commit)?;
    let submitted =
        ledger.index().orders_at(&[&commits[..], std::slice::from_ref(&commit)].concat(), true)?;
    let submitted: Vec<&Order> = submitted.iter().filter(|order| !order.spec.is_research()).collect();
    let mut next = Some(commit.clone());
    while let Some(at) = next.take() {
        let here = submitted.iter().filter(|order| order.commit().is_some_and(|commit| *commit == at));
        let Some(&order) = here.max_by_key(|order| (orders::is_cleared(order), order.waiver.is_none()))
        else {
            let earlier = submitted.iter().find(|order| orders::is_cleared(order)).copied();
            report.gaps.push(unbacked(report, &at, earlier, commits.is_empty()));
            break;
        };
        report.orders.push(order.clone());
        if !orders::is_cleared(order) {
            let message = format!("{} is {} at {}, and not verified", order.id, order.state, abbreviate(&at));
            report.gaps.push(gap("not-verified", message, format!("foil show {}", order.id)));
            break;
        }
        let verdict_base = order.verdict.as_ref().and_then(|verdict| verdict.evaluation.base.clone());
        next = verdict_base.filter(|earlier| *earlier != at && commits.contains(earlier));
    }
    if report.gaps.is_empty() {
        let carried = orders::unreviewed_under(ledger, &commit, &base)?.into_iter();
        report.gaps.extend(carried.map(|refusal| gap(refusal.code.into(), refusal.message, refusal.hint)));
    }
    let cleared: Vec<&Order> = submitted.into_iter().filter(|order| orders::is_cleared(order)).collect();
    if report.gaps.is_empty() && cleared.iter().all(|order| order.waiver.is_none()) {
        report.gaps.extend(out_of_scope(ledger, report, &cleared)?);
    }
    Ok(())
}

/// Changes that no verified order allows. On a shared branch the gate ignores other orders' commits, although
/// they may still be in review.
fn out_of_scope(ledger: &Ledger, report: &Backing, cleared: &[&Order]) -> Result<Option<Gap>> {
    let (git, commit) = (ledger.paths.git(), &report.commit);
    let mut allowed = ledger.team()?.policy.always_in_scope();
    allowed.extend(cleared.iter().flat_map(|order| order.spec.files.clone()));
    let Ok(scope) = Scope::new(&allowed) else { return Ok(None) };
    let changes = git.changes(git.merge_base(&report.base, commit)?.as_deref(), commit)?;
    let out_of_scope: Vec<String> =
        changes.into_iter().map(|change| change.path).filter(|path| !scope.contains(path)).collect();
    let message =
        format!("no verified order allows the change to {}", one_line(&out_of_scope.join(", "), 300));
    Ok((!out_of_scope.is_empty())
        .then(|| gap("out-of-scope", message, "take it out, or wait until its own order is verified")))
}

fn rerun(session: &Session, report: &mut Backing) -> Result<()> {
    for order in report.orders.iter().filter(|order| order.verdict.is_some()) {
        let waived = order.findings().into_iter().filter(|_| order.waiver.is_some());
        let waived: Vec<_> = waived.filter_map(|finding| finding.check).collect();
        let mut findings = orders::rerun_checks(session, order, None, &report.commit, |gate, work| {
            gate.recheck(work, &order.id)
        })?;
        findings.retain(|finding| finding.check.as_ref().is_none_or(|check| !waived.contains(check)));
        for finding in findings {
            let message = format!("{}, run again here: {}\n{}", order.id, finding.message, finding.output);
            let hint = "the check is flaky, or needs something that only the gate's machine has";
            report.gaps.push(gap("rerun-failed", message.trim().into(), hint));
        }
    }
    Ok(())
}

fn unbacked(report: &Backing, at: &str, earlier: Option<&Order>, is_empty: bool) -> Gap {
    let short = abbreviate(at);
    match (report.orders.last(), earlier) {
        (Some(Order { id, .. }), _) => gap(
            "unverified-base",
            format!(
                "{id} was evaluated against {short}, which is not in the base branch or in any verified order"
            ),
            format!(
                "bring {short} onto the base first, or rebase the work onto the base and submit it again"
            ),
        ),
        _ if is_empty => {
            gap("no-change", format!("the base already contains {short}"), "name the pull request's head")
        }
        (None, Some(order)) => {
            let (id, verified) = (&order.id, order.commit().unwrap_or_default().short());
            let message = format!("{id} was verified at {verified}, and commits were added since");
            gap("commit-moved", message, format!("foil submit {id} --commit {short}"))
        }
        (None, None) => gap(
            "no-order",
            format!("no order was submitted at {short}"),
            "submit this exact commit: foil submit ID",
        ),
    }
}
