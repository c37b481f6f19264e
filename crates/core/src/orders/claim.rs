//! Claiming an order, and the worktree that can come with it.

use std::fs;
use std::path::PathBuf;

use counterfoil_model::event::{Act, Start};
use counterfoil_model::order::Order;
use counterfoil_model::rules::may_claim;
use serde_json::json;

use super::inputs::Inputs;
use crate::error::{At, Error, Result};
use crate::index::Page;
use crate::live::{Place, Seen};
use crate::session::Foil;
use crate::site::Worktree;

impl Foil {
    /// The orders that the caller, or without one anybody, can claim now.
    pub fn ready(&self, limit: usize) -> Result<Page<Order>> {
        let team = self.team()?;
        let agent = self.maybe_actor()?.map(|actor| actor.name).filter(|name| name != team.operator());
        let Some(agent) = agent else { return self.index().ready(None, limit) };
        self.index().ready(Some((&agent, team.policy.is_on("self-order"))), limit)
    }

    pub(crate) fn start(&self, order: Option<&Order>) -> Result<Start> {
        let target = self.target()?;
        let unpinned = order.filter(|order| order.pins.is_none());
        let pins = unpinned.map(|order| Inputs::on(self, &target).pin(&order.spec)).transpose()?.flatten();
        Ok(Start { base: target.start(), pins })
    }

    /// Returns the order, and its worktree if one was asked for.
    pub fn claim(&self, order: &Order, wants_worktree: bool) -> Result<(Order, Option<PathBuf>)> {
        let (hand, id) = (self.hand()?, &order.id);
        let is_mine = order.state.is_with_worker() && order.worker() == Some(&hand.name);
        // A worker whose worktree could not be made, or was removed, asks again.
        if !(is_mine && wants_worktree) {
            self.write(&hand, Some(&json!(["claim", id])), &|_| {
                let order = self.order(id)?;
                may_claim(&order, &hand.name, &self.team()?)?;
                Ok(Act::Claim { order: id.clone(), start: self.start(Some(&order))? })
            })?;
        }
        let order = self.order(id)?;
        if order.worker() != Some(&hand.name) {
            return Ok((order, None));
        }
        let worktree = wants_worktree.then(|| self.make_worktree(&order, &hand.name)).transpose()?;
        self.take_up(&order, worktree.as_ref().unwrap_or(&self.site.here), wants_worktree);
        Ok((order, worktree.map(|worktree| worktree.root)))
    }

    /// Notes where the work goes on, which is where progress is looked for.
    pub(crate) fn take_up(&self, order: &Order, worktree: &Worktree, is_own: bool) {
        let place = Place { root: worktree.root.clone(), branch: worktree.branch(), is_own };
        self.live.save("place", order.id.as_str(), &place);
        let Some(worker) = order.worker() else { return };
        let seen: Seen = self.live.load("seen", worker);
        if seen.offers.is_some() {
            self.live.save("seen", worker, &Seen { offers: None, ..seen });
        }
    }

    /// The worktree that was made for an order, while it is there.
    pub fn worktree_of(&self, order: &Order) -> Option<Worktree> {
        Worktree::at(&self.worktree_path(order))
    }

    /// Beside the repository, so that no tool run in one finds the other's files above it.
    fn worktree_path(&self, order: &Order) -> PathBuf {
        let mut folder = self.site.main().root.into_os_string();
        folder.push("-worktrees");
        PathBuf::from(folder).join(order.id.short())
    }

    fn make_worktree(&self, order: &Order, worker: &str) -> Result<Worktree> {
        let (path, id) = (self.worktree_path(order), &order.id);
        if Worktree::at(&path).is_none() {
            // Git's own bookkeeping of worktrees does not bear two at once.
            let _one_at_a_time = self.live.begin("lock", "worktree")?;
            let (git, branch) = (self.site.git(), format!("foil/{id}"));
            let (place, tip) = (path.to_string_lossy(), self.target()?.tip()?);
            let args = match (self.site.resolve(&format!("refs/heads/{branch}")), &tip) {
                (Some(_), _) => vec!["--force", &place, &branch],
                (None, Some(tip)) => vec!["--no-track", "-b", &branch, &place, tip],
                (None, None) => vec!["--orphan", "-b", &branch, &place],
            };
            git.run(&[&["worktree", "add", "--quiet"], &args[..]].concat()).map_err(|error| {
                Error::broken("worktree-failed", format!("{id} is yours, but it has no worktree: {error}"))
                    .hint(format!("work on a branch of your own, or try again: foil claim {id} --worktree"))
            })?;
        }
        let worktree = Worktree::at(&path).ok_or_else(|| {
            Error::broken("worktree-failed", format!("git made no worktree at {}", path.display()))
        })?;
        fs::write(worktree.binding_file(), format!("{worker}\n")).at("write", &worktree.binding_file())?;
        Ok(worktree)
    }
}
