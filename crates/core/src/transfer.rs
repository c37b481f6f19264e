//! Moves the project's own commits between machines: submitted work, and the target.

use std::time::Duration;

use counterfoil_ledger::remote::{Link, Remote, RemoteErrorKind, SyncState, is_within, pin_name};
use counterfoil_ledger::sharing::Exchange;
use counterfoil_ledger::{Ledger, Session, remote};
use counterfoil_local::StateKind;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::SubmittedWork;
use counterfoil_model::id::{CommitId, Id, IdKind, abbreviate};
use counterfoil_model::log::OrLog;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::verdict::Finding;

use crate::target::Target;
use crate::{members, target};

/// How often the target is fetched to look for merged pull requests.
const MERGE_POLL_INTERVAL: Duration = Duration::from_secs(10);

/// Fetches a submitted commit, if it was made on another machine.
pub(crate) fn fetch_commit(ledger: &Ledger, order: &Id, commit: &CommitId) -> Result<()> {
    let Some(remote) = Remote::of(&ledger.paths)? else { return Ok(()) };
    let name = pin_name(order.as_str(), commit);
    let is_here = || ledger.paths.git().commit(commit).map(|found| found.is_some());
    if ledger.paths.resolve(&name).as_deref() == Some(commit.as_str()) || is_here()? {
        return Ok(());
    }
    let link = Link::to(&ledger.paths, &remote.address)?;
    link.fetch(&["--no-write-fetch-head"], &[&format!("+{name}:{name}")])?;
    is_here()?.then_some(()).ok_or_else(|| {
        let message =
            format!("commit {} of {order} is neither here nor on {}", commit.short(), remote.name());
        Error::new(ErrorCode::CommitMissing, message)
            .hint(format!("its worker submits it again: foil submit {order}"))
    })
}

/// Fetches the Git LFS files of an order's work and of the target, before checks run on them.
pub(crate) fn fetch_lfs_files(ledger: &Ledger, order: &Order) -> Result<()> {
    let Some(remote) = Remote::of(&ledger.paths)? else { return Ok(()) };
    let (link, team) = (Link::to(&ledger.paths, &remote.address)?, ledger.team()?);
    // Offline, the files that were last fetched have to be enough.
    if let Some(tip) = target::current(ledger)?.tip()? {
        link.fetch_large_files(&tip).or_log("fetch the target's LFS files");
    }
    let is_from_here =
        order.worker().and_then(|name| team.member(name)).is_some_and(|worker| ledger.holds_key(worker));
    let commit = order.commit().filter(|_| !is_from_here);
    commit.map_or(Ok(()), |commit| Ok(link.fetch_large_files(commit)?))
}

/// Fetches an order's submitted commit. Fails if it is withheld on another machine.
pub fn fetch_submitted_commit(ledger: &Ledger, order: &Order) -> Result<()> {
    let Some(work) = order.submission.as_ref().map(|submission| &submission.work) else { return Ok(()) };
    let Some(finding) = withheld_elsewhere(ledger, work)? else {
        return fetch_commit(ledger, &order.id, &work.commit);
    };
    let fetch = || fetch_commit(ledger, &order.id, &work.commit).or_log("fetch released work");
    remote::is_released(order).then(fetch).flatten().ok_or_else(|| withheld_error(&order.id, work, finding))
}

/// Fetches the target's upstream, if the ledger is shared.
pub(crate) fn fetch_target(ledger: &Ledger) -> Result<()> {
    let Some(remote) = Remote::of(&ledger.paths)? else { return Ok(()) };
    if let Some(error) = SyncState::of(&ledger.paths).backoff_error(Duration::MAX) {
        return Err(error.error());
    }
    let upstream = target::upstream_of(ledger, ledger.team()?.policy.target());
    let refspec = format!("+refs/heads/{}:{}", upstream.branch, upstream.tracking);
    let _lock = ledger.local.begin(StateKind::Lock, "target")?;
    let link = Link::to(&ledger.paths, upstream.remote.as_ref().unwrap_or(&remote.address))?;
    Ok(link.fetch(&["--no-write-fetch-head"], &[&refspec]).map(drop)?)
}

/// Fast-forwards the target's upstream. If two machines land at once, one gets `target-moved`.
pub(crate) fn push_target(ledger: &Ledger, target: &Target, to: &CommitId) -> Result<()> {
    let (remote, upstream) = (ledger.remote()?, target::upstream_of(ledger, &target.name));
    let link = Link::to(&ledger.paths, upstream.remote.as_ref().unwrap_or(&remote.address))?;
    let _lock = ledger.local.begin(StateKind::Lock, "target")?;
    let pushed = link.push_commit(to, &format!("refs/heads/{}", upstream.branch));
    let by_pull_request = "where the branch is protected, land by pull request: foil policy set land pr";
    pushed.map_err(|failure| match failure.error.code {
        RemoteErrorKind::Contended => Error::new(ErrorCode::TargetMoved, failure.error.message),
        RemoteErrorKind::PushRefused => failure.error.error().hint(by_pull_request),
        _ => failure.error.error().hint("land again once the remote answers"),
    })?;
    Ok(ledger.paths.git().run(&["update-ref", &upstream.tracking, to]).map(drop)?)
}

/// Fetches the ledger, before a step outside it that must not be taken on stale state.
pub(crate) fn fetch_ledger(session: &Session) -> Result<()> {
    Exchange::begin(session, session.remote()?)?.fetch()
}

/// The current target, if this machine is one that records merged pull requests.
pub(crate) fn poll_for_merges(ledger: &Ledger, force: bool) -> Option<Target> {
    let counts = ledger.counts(IdKind::Order).ok()?;
    let has_work = OrderState::IN_FLIGHT.iter().any(|state| counts.contains_key(&state.to_string()));
    if !(ledger.team().ok()?.policy.lands_by_pull_request() && has_work && members::has_gate_key(ledger)) {
        return None;
    }
    if force || !is_within(ledger.local.last(StateKind::Remote, "merges"), MERGE_POLL_INTERVAL) {
        ledger.local.touch(StateKind::Remote, "merges");
        fetch_target(ledger).or_log("fetch the target");
    }
    target::current(ledger).ok()
}

/// Fetches the target after each landing, since later orders start from it and pin their Inputs on it.
pub fn fetch_new_landings(ledger: &Ledger) -> Result<()> {
    let (seen, position) =
        (ledger.local.load::<Option<i64>>(StateKind::Remote, "landings"), ledger.index().head()?.position);
    if seen != Some(position) {
        if seen.is_none_or(|seen| ledger.index().has_landing_after(seen).unwrap_or(true)) {
            fetch_target(ledger)?;
        }
        ledger.local.save(StateKind::Remote, "landings", &position);
    }
    Ok(())
}

pub(crate) fn check_commit_exists(ledger: &Ledger, order: &Order, commit: &str) -> Result<()> {
    ledger.paths.git().commit(commit)?.map(drop).ok_or_else(|| {
        let (id, commit) = (&order.id, abbreviate(commit));
        Error::new(ErrorCode::CommitMissing, format!("commit {commit} of {id} is no longer in this repository"))
            .hint(format!("fetch it from a copy that has it, restore a backup (foil restore FOLDER), or redo the work: foil submit {id}"))
    })
}

/// The finding for which a commit is withheld, if the commit is not on this machine.
pub(crate) fn withheld_elsewhere<'a>(
    ledger: &Ledger,
    work: &'a SubmittedWork,
) -> Result<Option<&'a Finding>> {
    let Some(finding) = remote::reason(work) else { return Ok(None) };
    Ok(ledger.paths.git().commit(&work.commit)?.is_none().then_some(finding))
}

pub(crate) fn withheld_error(order: &Id, work: &SubmittedWork, finding: &Finding) -> Error {
    let commit = work.commit.short();
    let message = format!("commit {commit} of {order} is only on its worker's machine: {}", finding.message);
    Error::new(ErrorCode::CommitMissing, message)
        .hint("once the operator lets it through, foil sync on that machine pushes it")
}
