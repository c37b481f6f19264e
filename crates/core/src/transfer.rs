//! The user's own commits across machines: submitted work, and the target.

use std::time::Duration;

use counterfoil_ledger::remote::{Contact, Link, Remote, RemoteErrorKind, is_within, pin_name};
use counterfoil_ledger::sharing::Exchange;
use counterfoil_ledger::{Ledger, Session, remote};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::{CommitId, Id, IdKind};
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::Role;

use crate::target::Target;
use crate::{orders, target};

/// How often the target is fetched to look for merged pull requests.
const MERGES: Duration = Duration::from_secs(10);

/// Fetches a submitted commit, if it was made on another machine.
pub(crate) fn bring(ledger: &Ledger, order: &Id, commit: &CommitId) -> Result<()> {
    let Some(remote) = Remote::of(&ledger.paths)? else { return Ok(()) };
    let name = pin_name(order.as_str(), commit);
    let is_here = || ledger.paths.git().commit(commit).map(|found| found.is_some());
    if ledger.paths.resolve(&name).as_deref() == Some(commit.as_str()) || is_here()? {
        return Ok(());
    }
    let link = Link::to(&ledger.paths, &remote.address)?;
    link.fetch(&["--no-write-fetch-head"], &[&format!("+{name}:{name}")])
        .map_err(|trouble| trouble.error())?;
    is_here()?.then_some(()).ok_or_else(|| {
        let message =
            format!("commit {} of {order} is neither here nor on {}", commit.short(), remote.name());
        Error::new(ErrorCode::CommitMissing, message)
            .hint(format!("its worker submits it again: foil submit {order}"))
    })
}

/// Fetches the Git LFS files of an order's work and of the target, before checks run on them.
pub(crate) fn bring_large_files(ledger: &Ledger, order: &Order) -> Result<()> {
    let Some(remote) = Remote::of(&ledger.paths)? else { return Ok(()) };
    let (link, team) = (Link::to(&ledger.paths, &remote.address)?, ledger.team()?);
    // As with the target itself, what was last seen has to do offline.
    let _ = target::target(ledger)?.tip()?.map(|tip| link.fetch_large_files(&tip));
    let is_from_here =
        order.worker().and_then(|name| team.member(name)).is_some_and(|worker| ledger.holds_key(worker));
    let commit = order.commit().filter(|_| !is_from_here);
    commit.map_or(Ok(()), |commit| link.fetch_large_files(commit)).map_err(|trouble| trouble.error())
}

pub fn bring_work(ledger: &Ledger, order: &Order) -> Result<()> {
    let Some(work) = order.submission.as_ref().map(|submission| &submission.work) else { return Ok(()) };
    let Some(why) = orders::withheld_elsewhere(ledger, work)? else {
        return bring(ledger, &order.id, &work.commit);
    };
    let brought = remote::is_released(order).then(|| bring(ledger, &order.id, &work.commit));
    brought.filter(Result::is_ok).unwrap_or_else(|| Err(orders::not_here(&order.id, work, why)))
}

/// Brings the target's upstream up to date, where others land on it too.
pub(crate) fn fetch_target(ledger: &Ledger) -> Result<()> {
    let Some(remote) = Remote::of(&ledger.paths)? else { return Ok(()) };
    if let Some(trouble) = Contact::of(&ledger.paths).resting(Duration::MAX) {
        return Err(trouble.error());
    }
    let upstream = target::upstream_of(ledger, ledger.team()?.policy.target());
    let refspec = format!("+refs/heads/{}:{}", upstream.branch, upstream.tracking);
    let _alone = ledger.local.begin("lock", "target")?;
    let link = Link::to(&ledger.paths, upstream.remote.as_ref().unwrap_or(&remote.address))?;
    link.fetch(&["--no-write-fetch-head"], &[&refspec]).map(drop).map_err(|trouble| trouble.error())
}

/// Fast-forwards the target's upstream. Of two machines that land at once, one hears `target-moved`.
pub(crate) fn push_target(ledger: &Ledger, target: &Target, to: &CommitId) -> Result<()> {
    let (remote, upstream) = (ledger.remote()?, target::upstream_of(ledger, &target.name));
    let link = Link::to(&ledger.paths, upstream.remote.as_ref().unwrap_or(&remote.address))?;
    let _alone = ledger.local.begin("lock", "target")?;
    link.push_commit(to, &format!("refs/heads/{}", upstream.branch)).map_err(|failure| {
        match failure.trouble {
            trouble if trouble.code == RemoteErrorKind::Contended => {
                Error::new(ErrorCode::TargetMoved, trouble.message)
            }
            trouble if trouble.code == RemoteErrorKind::PushRefused => trouble
                .error()
                .hint("where the branch is protected, land by pull request: foil policy set land pr"),
            trouble => trouble.error().hint("land again once the remote answers"),
        }
    })?;
    Ok(ledger.paths.git().run(&["update-ref", &upstream.tracking, to]).map(drop)?)
}

/// Fetches, before a step outside the ledger that an old view must not allow.
pub(crate) fn check_in_touch(session: &Session) -> Result<()> {
    Exchange::begin(session, session.remote()?)?.fetch()
}

pub fn holds_a_gate(ledger: &Ledger) -> bool {
    ledger.team().is_ok_and(|team| team.in_role(Role::Gate).any(|gate| ledger.holds_key(gate)))
}

/// The target as it stands, if this machine is one that records merged pull requests.
pub(crate) fn look_for_merges(ledger: &Ledger, at_once: bool) -> Option<Target> {
    let counts = ledger.counts(IdKind::Order).ok()?;
    let has_work = OrderState::IN_FLIGHT.iter().any(|state| counts.contains_key(&state.to_string()));
    if !(ledger.team().ok()?.policy.lands_by_pull_request() && has_work && holds_a_gate(ledger)) {
        return None;
    }
    if at_once || !is_within(ledger.local.last("remote", "merges"), MERGES) {
        ledger.local.touch("remote", "merges");
        let _ = fetch_target(ledger);
    }
    target::target(ledger).ok()
}

/// Fetches the target after each landing, since later orders start from it and pin their Inputs on it.
pub fn keep_up_with_landings(ledger: &Ledger) -> Result<()> {
    let (seen, position) =
        (ledger.local.load::<Option<i64>>("remote", "landings"), ledger.index().head()?.position);
    if seen != Some(position) {
        if seen.is_none_or(|seen| ledger.index().has_landing_after(seen).unwrap_or(true)) {
            fetch_target(ledger)?;
        }
        ledger.local.save("remote", "landings", &position);
    }
    Ok(())
}
