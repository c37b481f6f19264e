//! Where work lands by pull request: recognising merges and squashes on the target.

use counterfoil_git::Git;
use counterfoil_model::event::Act;
use counterfoil_model::id::abbreviate;
use counterfoil_model::order::{Order, State};
use counterfoil_model::scope::Scope;

use crate::error::Result;
use crate::session::Foil;
use crate::target::{self, Target};

/// How many of the target's latest commits are searched for a squash.
const SQUASH_WINDOW: &str = "--max-count=500";

impl Foil {
    /// Records what has reached the target. It starts git only when something has moved.
    pub fn notice_arrivals(&self) -> Result<()> {
        if !self.team()?.policy.lands_by_pull_request() {
            return Ok(());
        }
        let target = self.target()?;
        for state in State::IN_FLIGHT {
            for order in self.index().orders_in(state, usize::MAX)? {
                let branch = self.branch_tip(&order, &target);
                let seen = format!("{} {state} {:?} {branch:?}", target.fingerprint(), order.commit());
                if !order.spec.is_research() && self.live.load::<String>("arrival", order.id.as_str()) != seen
                {
                    self.notice_arrival(&order, &target, branch.as_deref())?;
                    self.live.save("arrival", order.id.as_str(), &seen);
                }
            }
        }
        Ok(())
    }

    fn branch_tip(&self, order: &Order, target: &Target) -> Option<String> {
        let place = self.live.place(&order.id).filter(|_| order.claim.is_some())?;
        let current =
            crate::site::Worktree::at(&place.root).filter(|_| place.is_own).and_then(|own| own.branch());
        let branch = current.or(place.branch).filter(|branch| *branch != target.name)?;
        self.site.resolve(&format!("refs/heads/{branch}"))
    }

    fn notice_arrival(&self, order: &Order, target: &Target, branch: Option<&str>) -> Result<()> {
        let Some(tip) = target.tip()? else { return Ok(()) };
        let git = self.site.git();
        let base = order.claim.as_ref().and_then(|claim| claim.base.as_deref());
        let cleared = order.state.may_land().then(|| self.cleared_commit(order)).transpose()?;
        let mut unverified = None;
        for commit in branch.into_iter().chain(order.commit()).filter(|commit| Some(*commit) != cleared) {
            if self.adds_work(order, cleared.or(base), commit)?
                && arrived_as(&git, target, &tip, commit)?.is_some()
            {
                unverified = Some(commit);
            }
        }
        let landed_as = cleared.map(|commit| arrived_as(&git, target, &tip, commit)).transpose()?.flatten();
        let is_news = |commit: &&str| {
            order.bypass.as_ref().is_none_or(|mark| !mark.note.starts_with(abbreviate(commit)))
        };
        if let Some(commit) = unverified.filter(is_news) {
            let arrived = Act::Arrived { order: order.id.clone(), commit: commit.into() };
            self.write(&self.gate_hand()?, None, &|_| Ok(arrived.clone()))?;
        }
        landed_as.map_or(Ok(()), |commit| {
            self.record_landing(order, &self.gate_hand()?, None, &commit, &|| Ok(()))
        })
    }

    /// Whether the worker's own commits since `base` touch the order's Files.
    fn adds_work(&self, order: &Order, base: Option<&str>, commit: &str) -> Result<bool> {
        let (git, Ok(files)) = (self.site.git(), Scope::new(&order.spec.files)) else { return Ok(false) };
        let others = self.commits_of_others(order, order.filed.time)?;
        let range = base.map_or(commit.into(), |base| format!("{base}..{commit}"));
        let options =
            ["log", "--first-parent", "--no-merges", "--no-renames", "--name-only", "-z", "--format=%x01%H"];
        let log = git.run(&[&options[..], &[&range, "--"]].concat())?;
        Ok(String::from_utf8_lossy(&log).split('\u{1}').any(|entry| {
            let mut fields = entry.split('\0').map(|field| field.trim_start_matches('\n'));
            fields.next().is_some_and(|id| !others.contains(id))
                && fields.any(|path| !path.is_empty() && files.contains(path))
        }))
    }
}

/// The target's commit that holds the whole change, whether merged, squashed or rebased.
fn arrived_as(git: &Git, target: &Target, tip: &str, commit: &str) -> Result<Option<String>> {
    let Some(base) = target.merge_base(commit)? else { return Ok(None) };
    if base == commit {
        return Ok(Some(base));
    }
    let patch_ids = |args: &[&str]| -> Result<String> {
        let patch = git.run(
            &[args, &["-p", "--binary", "--no-renames", "--no-ext-diff", "--no-textconv", "--"]].concat(),
        )?;
        Ok(String::from_utf8_lossy(&git.feed(&["patch-id", "--verbatim"], &patch)?).into_owned())
    };
    let ours = patch_ids(&["diff-tree", &base, commit])?;
    let Some((wanted, _)) = ours.split_once(' ') else { return Ok(None) };
    let theirs = patch_ids(&["log", SQUASH_WINDOW, "--format=commit %H", &format!("{base}..{tip}")])?;
    if let Some(squash) = theirs.lines().find_map(|line| line.strip_prefix(wanted)) {
        return Ok(Some(squash.trim().into()));
    }
    // A rebase, or a squash among other changes, leaves nothing for a merge to add.
    let adds_nothing = target::merge(git, tip, commit)?.ok() == git.object(tip, "")?;
    Ok(adds_nothing.then(|| tip.into()))
}
