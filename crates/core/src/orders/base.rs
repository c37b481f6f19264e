//! What a submitted commit is compared with.

use std::collections::BTreeSet;

use counterfoil_model::event::Work;
use counterfoil_model::order::{Order, State};
use jiff::Timestamp;

use crate::error::{Error, Result};
use crate::session::Foil;
use crate::target::{Target, commits_between};

#[derive(Debug, Default)]
pub(crate) struct Base {
    /// None when the target had no commit.
    pub commit: Option<String>,
    /// The work was committed straight onto the target.
    pub is_on_target: bool,
    /// Commits since the base that other orders account for.
    pub foreign: Vec<String>,
}

impl Foil {
    pub(crate) fn base_of(&self, order: &Order, work: &Work, target: &Target) -> Result<Base> {
        let claimed_at = order.claim.as_ref().map_or_else(|| target.tip(), |claim| Ok(claim.base.clone()))?;
        let shared = match target.merge_base(&work.commit) {
            // The target had no commit for the work to start from.
            Err(error) if error.code == "no-merge-base" && claimed_at.is_none() => None,
            shared => shared?,
        };
        if shared.is_none() && claimed_at.is_some() {
            return Err(Error::cannot_tell(
                "no-target",
                format!("there is no branch {} to land on", target.name),
            )
            .hint("if it was renamed, the operator runs: foil policy set target BRANCH"));
        }
        // Off the target, landing would bring in the whole difference, so no range narrows it.
        if shared.as_ref() != Some(&work.commit) {
            return Ok(Base { commit: shared, ..Base::default() });
        }
        let git = self.site.git();
        let commit = match (&work.since, claimed_at) {
            (Some(since), _) => Some(since.clone()),
            (None, Some(claimed_at)) => git.merge_base(&work.commit, &claimed_at)?,
            (None, None) => None,
        };
        let mut foreign = commits_between(&git, commit.as_deref(), &work.commit)?;
        if !foreign.is_empty() {
            // A range can reach back past the claim, to what other orders did before it.
            let claim = order.claim.as_ref().filter(|_| work.since.is_none());
            let theirs = self.commits_of_others(order, claim.map_or(order.filed.time, |claim| claim.time))?;
            foreign.retain(|commit| theirs.contains(commit));
        }
        Ok(Base { commit, is_on_target: true, foreign })
    }

    /// The commits that the gate has passed for other orders lately, and the merges that landed them.
    pub(crate) fn commits_of_others(&self, order: &Order, since: Timestamp) -> Result<BTreeSet<String>> {
        let (git, mut commits) = (self.site.git(), BTreeSet::new());
        for state in [State::InReview, State::Verified, State::Waived, State::Landed, State::Regressed] {
            for other in self.index().orders_touched(state, since..Timestamp::MAX, usize::MAX)? {
                let Some(verdict) =
                    other.verdict.filter(|_| other.id != order.id && !other.spec.is_research())
                else {
                    continue;
                };
                let judged = verdict.judgement;
                commits.extend(
                    commits_between(&git, judged.base.as_deref(), &judged.commit).unwrap_or_default(),
                );
                commits.extend(other.landing.map(|landing| landing.commit));
            }
        }
        Ok(commits)
    }
}
