//! The user's own commits across machines: submitted work, and the target.

use std::time::Duration;

use counterfoil_model::id::{Id, abbreviate};
use counterfoil_model::order::{Order, State};
use counterfoil_model::team::Role;

use super::Remote;
use super::contact::{Contact, is_within};
use super::git::Link;
use super::trouble::Cause;
use crate::error::{Error, Result};
use crate::session::Foil;
use crate::target::{Target, pin_name};

/// How often the target is fetched to look for merged pull requests.
const MERGES: Duration = Duration::from_secs(10);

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
            Error::cannot_tell("commit-missing", message)
                .hint(format!("its worker submits it again: foil submit {order}"))
        })
    }

    pub(crate) fn bring_work(&self, order: &Order) -> Result<()> {
        order.commit().map_or(Ok(()), |commit| self.bring(&order.id, commit))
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
        link.push(&[&format!("{to}:refs/heads/{}", upstream.branch)]).map_err(|failure| {
            match failure.trouble {
                trouble if trouble.code == Cause::Contended => {
                    Error::cannot_tell("target-moved", trouble.message)
                }
                trouble if trouble.code == Cause::PushRefused => trouble
                    .error()
                    .hint("where the branch is protected, land by pull request: foil policy set land pr"),
                trouble => trouble.error().hint("land again once the remote answers"),
            }
        })?;
        Ok(self.site.git().run(&["update-ref", &upstream.tracking, to]).map(drop)?)
    }

    /// Fetches, before a step outside the ledger that an old view must not allow.
    pub(crate) fn check_in_touch(&self) -> Result<()> {
        super::exchange::Exchange::begin(self, self.remote()?)?.fetch()
    }

    pub fn holds_a_gate(&self) -> bool {
        self.team().is_ok_and(|team| team.in_role(Role::Gate).any(|gate| self.holds_key(gate)))
    }

    /// The target as it stands, if this machine is one that records merged pull requests.
    pub(super) fn look_for_merges(&self, at_once: bool) -> Option<Target> {
        let counts = self.counts(counterfoil_model::id::Kind::Order).ok()?;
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
