//! The user's own commits across machines: submitted work, and the target.

use std::time::Duration;

use counterfoil_model::error::ErrorCode;
use counterfoil_model::event::{Act, Step};
use counterfoil_model::id::{Id, Kind, abbreviate};
use counterfoil_model::order::{Order, State};
use counterfoil_model::team::Role;

use super::contact::{Contact, is_within};
use super::exchange::Exchange;
use super::git::Link;
use super::trouble::Cause;
use super::{Remote, withheld};
use crate::error::{Error, Result};
use crate::session::Foil;
use crate::target::{Target, pin_name};

/// How often the target is fetched to look for merged pull requests.
const MERGES: Duration = Duration::from_secs(10);

/// How many refs one push deletes.
const DELETIONS: usize = 200;

impl Exchange<'_> {
    pub fn may_carry(&self, act: &Act, order: &Id) -> bool {
        let (Act::Submit { work, .. } | Act::Force { step: Step::Submit { work }, .. }) = act else {
            return false;
        };
        withheld::reason(work).is_none() && !self.foil.order(order).is_ok_and(|order| order.state.is_over())
    }

    /// Pushes withheld work that the operator has let through, if it is here.
    pub fn push_released_work(&self) -> Result<()> {
        let foil = self.foil;
        for state in [State::Submitted, State::Waived] {
            for order in foil.index().orders_in(state, usize::MAX)?.into_iter().filter(withheld::is_released)
            {
                let Some(commit) = order.commit().filter(|commit| foil.is_noted_as_withheld(commit)) else {
                    continue;
                };
                let pin = pin_name(order.id.as_str(), commit);
                self.transport.carry(commit, &pin).map_err(|failure| failure.trouble.error())?;
                foil.note_withheld(commit, false);
            }
        }
        Ok(())
    }

    /// Every machine looks once after each cancellation, since it may have pushed just as that was recorded.
    pub fn remove_cancelled_work(&self) -> Result<()> {
        let foil = self.foil;
        let cancelled = foil.counts(Kind::Order)?.get(&State::Cancelled.to_string()).copied().unwrap_or(0);
        // `foil sync` asks again for what the remote has refused.
        if cancelled == 0 || (cancelled == foil.live.load::<usize>("remote", "cancelled") && !self.may_ask) {
            return Ok(());
        }
        let is_cancelled = |name: &String| {
            let id = name.split('/').nth(3).and_then(|id| Id::try_from(id.to_owned()).ok());
            id.and_then(|id| foil.order(&id).ok()).is_some_and(|order| order.state == State::Cancelled)
        };
        let names = self.transport.carried().map_err(|trouble| trouble.error())?;
        let gone: Vec<_> = names.into_iter().filter(is_cancelled).map(|name| (name, None)).collect();
        for some in gone.chunks(DELETIONS) {
            match self.transport.post(some).map_err(|failure| failure.trouble) {
                Err(trouble) if trouble.code == Cause::PushRefused => {
                    foil.console.tell(&format!(
                        "warning: cancelled work is still on the remote: {}\n",
                        trouble.message
                    ));
                }
                posted => posted.map_err(|trouble| trouble.error())?,
            }
        }
        foil.live.save("remote", "cancelled", &cancelled);
        Ok(())
    }
}

impl Foil {
    /// Fetches a submitted commit, if it was made on another machine.
    pub(crate) fn bring(&self, order: &Id, commit: &str) -> Result<()> {
        let Some(remote) = Remote::of(&self.site)? else { return Ok(()) };
        let name = pin_name(order.as_str(), commit);
        let is_here = || self.site.git().commit(commit).map(|found| found.is_some());
        if self.site.resolve(&name).as_deref() == Some(commit) || is_here()? {
            return Ok(());
        }
        let link = Link::to(&self.site, &remote.address)?;
        link.fetch(&["--no-write-fetch-head"], &[&format!("+{name}:{name}")])
            .map_err(|trouble| trouble.error())?;
        is_here()?.then_some(()).ok_or_else(|| {
            let message =
                format!("commit {} of {order} is neither here nor on {}", abbreviate(commit), remote.name());
            Error::new(ErrorCode::CommitMissing, message)
                .hint(format!("its worker submits it again: foil submit {order}"))
        })
    }

    /// Fetches the Git LFS files of an order's work and of the target, before checks run on them.
    pub(crate) fn bring_large_files(&self, order: &Order) -> Result<()> {
        let Some(remote) = Remote::of(&self.site)? else { return Ok(()) };
        let (link, team) = (Link::to(&self.site, &remote.address)?, self.team()?);
        // As with the target itself, what was last seen has to do offline.
        let _ = self.target()?.tip()?.map(|tip| link.fetch_large_files(&tip));
        let is_from_here =
            order.worker().and_then(|name| team.member(name)).is_some_and(|worker| self.holds_key(worker));
        let commit = order.commit().filter(|_| !is_from_here);
        commit.map_or(Ok(()), |commit| link.fetch_large_files(commit)).map_err(|trouble| trouble.error())
    }

    pub(crate) fn bring_work(&self, order: &Order) -> Result<()> {
        let Some(work) = order.submission.as_ref().map(|submission| &submission.work) else { return Ok(()) };
        let Some(why) = self.withheld_elsewhere(work)? else { return self.bring(&order.id, &work.commit) };
        let brought = withheld::is_released(order).then(|| self.bring(&order.id, &work.commit));
        brought.filter(Result::is_ok).unwrap_or_else(|| Err(withheld::not_here(&order.id, work, why)))
    }

    /// Brings the target's upstream up to date, where others land on it too.
    pub(crate) fn fetch_target(&self) -> Result<()> {
        let Some(remote) = Remote::of(&self.site)? else { return Ok(()) };
        if let Some(trouble) = Contact::of(&self.site).resting(Duration::MAX) {
            return Err(trouble.error());
        }
        let upstream = self.upstream_of(self.team()?.policy.target());
        let refspec = format!("+refs/heads/{}:{}", upstream.branch, upstream.tracking);
        let _alone = self.live.begin("lock", "target")?;
        let link = Link::to(&self.site, upstream.remote.as_ref().unwrap_or(&remote.address))?;
        link.fetch(&["--no-write-fetch-head"], &[&refspec]).map(drop).map_err(|trouble| trouble.error())
    }

    /// Fast-forwards the target's upstream. Of two machines that land at once, one hears `target-moved`.
    pub(crate) fn push_target(&self, target: &Target, to: &str) -> Result<()> {
        let (remote, upstream) = (self.remote()?, self.upstream_of(&target.name));
        let link = Link::to(&self.site, upstream.remote.as_ref().unwrap_or(&remote.address))?;
        let _alone = self.live.begin("lock", "target")?;
        link.push_commit(to, &format!("refs/heads/{}", upstream.branch)).map_err(|failure| match failure
            .trouble
        {
            trouble if trouble.code == Cause::Contended => {
                Error::new(ErrorCode::TargetMoved, trouble.message)
            }
            trouble if trouble.code == Cause::PushRefused => trouble
                .error()
                .hint("where the branch is protected, land by pull request: foil policy set land pr"),
            trouble => trouble.error().hint("land again once the remote answers"),
        })?;
        Ok(self.site.git().run(&["update-ref", &upstream.tracking, to]).map(drop)?)
    }

    /// Fetches, before a step outside the ledger that an old view must not allow.
    pub(crate) fn check_in_touch(&self) -> Result<()> {
        Exchange::begin(self, self.remote()?)?.fetch()
    }

    pub fn holds_a_gate(&self) -> bool {
        self.team().is_ok_and(|team| team.in_role(Role::Gate).any(|gate| self.holds_key(gate)))
    }

    /// The target as it stands, if this machine is one that records merged pull requests.
    pub(super) fn look_for_merges(&self, at_once: bool) -> Option<Target> {
        let counts = self.counts(Kind::Order).ok()?;
        let has_work = State::IN_FLIGHT.iter().any(|state| counts.contains_key(&state.to_string()));
        if !(self.team().ok()?.policy.lands_by_pull_request() && has_work && self.holds_a_gate()) {
            return None;
        }
        if at_once || !is_within(self.live.last("remote", "merges"), MERGES) {
            self.live.touch("remote", "merges");
            let _ = self.fetch_target();
        }
        self.target().ok()
    }

    /// Fetches the target after each landing, since later orders start from it and pin their Inputs on it.
    pub(crate) fn keep_up_with_landings(&self) -> Result<()> {
        let (seen, position) =
            (self.live.load::<Option<i64>>("remote", "landings"), self.index().head()?.position);
        if seen != Some(position) {
            if seen.is_none_or(|seen| self.index().has_landing_after(seen).unwrap_or(true)) {
                self.fetch_target()?;
            }
            self.live.save("remote", "landings", &position);
        }
        Ok(())
    }
}
