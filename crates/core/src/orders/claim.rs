//! Claiming an order, and the worktree that can come with it.

use std::fs;
use std::path::PathBuf;

use counterfoil_model::error::ErrorCode;
use counterfoil_model::event::{Act, Start};
use counterfoil_model::order::Order;
use counterfoil_model::rules::{may_claim, wrong_state};
use serde_json::json;

use super::inputs::Inputs;
use crate::error::{At, Error, Result};
use crate::index::Page;
use crate::live::{Busy, Place, Seen};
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
        Ok(Start { base: target.tip()?, pins })
    }

    /// Returns the order, and its worktree if one was asked for.
    pub fn claim(&self, order: &Order, wants_worktree: bool) -> Result<(Order, Option<PathBuf>)> {
        let (hand, id) = (self.hand()?, &order.id);
        let making = wants_worktree.then(|| self.live.begin("lock", "worktree")).transpose()?;
        self.refresh()?;
        let order = self.order(id)?;
        // A worker whose worktree could not be made, or was removed, asks again.
        let asks_again = wants_worktree
            && order.state.is_with_worker()
            && order.worker() == Some(&hand.name)
            && self.worktree_of(&order).is_none();
        if !asks_again {
            // Offline, the claim itself says what is wrong.
            let _ = may_claim(&order, &hand.name, &self.team()?).map(|()| self.fetch_target());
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
        let worktree = making.map(|making| self.make_worktree(&order, &making)).transpose()?;
        if worktree.is_none() {
            self.take_up(&order, &self.site.here, false);
        }
        Ok((order, worktree))
    }

    /// The worktree of a claimed order, made now if it has none.
    pub fn provide_worktree(&self, order: &Order) -> Result<PathBuf> {
        self.make_worktree(order, &self.live.begin("lock", "worktree")?)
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

    /// Where the work goes on. If the note is lost or the repository has moved, the worktrees say.
    pub(crate) fn place_of(&self, order: &Order) -> Option<Place> {
        let noted = self.live.place(&order.id);
        if noted.as_ref().is_some_and(|place| place.root.exists()) {
            return noted;
        }
        let Some(worker) = order.worker() else { return noted };
        let (worktrees, name) = (self.site.worktrees(), workplace_name(order));
        let is_bound = |worktree: &&Worktree| worktree.bound_agent().as_deref() == Some(worker);
        let place = |worktree: &Worktree, is_own| Place {
            root: worktree.root.clone(),
            branch: worktree.branch(),
            is_own,
        };
        if let Some(own) = worktrees.iter().filter(is_bound).find(|worktree| worktree.root.ends_with(&name)) {
            return Some(place(own, true));
        }
        match noted {
            Some(moved) if !moved.is_own => Some(Place { root: self.site.main().root, ..moved }),
            Some(removed) => Some(removed),
            None => worktrees.iter().find(is_bound).map(|worktree| place(worktree, false)),
        }
    }

    /// The worktree that was made for an order, while it is there.
    pub fn worktree_of(&self, order: &Order) -> Option<Worktree> {
        // After a move of the repository it still lies beside the old place.
        let elsewhere = || {
            self.place_of(order).filter(|place| place.is_own && place.root.ends_with(workplace_name(order)))
        };
        Worktree::at(&self.worktree_path(order)).or_else(|| Worktree::at(&elsewhere()?.root))
    }

    /// Beside the repository, so that no tool run in one finds the other's files above it.
    fn worktree_path(&self, order: &Order) -> PathBuf {
        let mut folder = self.site.main().root.into_os_string();
        folder.push("-worktrees");
        PathBuf::from(folder).join(workplace_name(order))
    }

    /// Git's own bookkeeping of worktrees does not bear two at once, hence the lock.
    fn make_worktree(&self, order: &Order, _lock: &Busy) -> Result<PathBuf> {
        let (found, id) = (self.worktree_of(order), &order.id);
        let path = found.map_or_else(|| self.worktree_path(order), |worktree| worktree.root);
        let worker = order.worker().ok_or_else(|| wrong_state(order, "make a worktree for"))?;
        if Worktree::at(&path).is_none() {
            let (git, branch) = (self.site.git(), format!("foil/{}", workplace_name(order)));
            let (place, tip) = (path.to_string_lossy(), self.target()?.tip()?);
            let args = match (self.site.resolve(&format!("refs/heads/{branch}")), &tip) {
                (Some(_), _) => vec!["--force", &place, &branch],
                (None, Some(tip)) => vec!["--no-track", "-b", &branch, &place, tip],
                (None, None) => vec!["--orphan", "-b", &branch, &place],
            };
            git.run(&[&["worktree", "add", "--quiet"], &args[..]].concat()).map_err(|error| {
                Error::new(
                    ErrorCode::WorktreeFailed,
                    format!("{id} is yours, but it has no worktree: {error}"),
                )
                .hint(format!("work on a branch of your own, or try again: foil claim {id} --worktree"))
            })?;
        }
        let worktree = Worktree::at(&path).ok_or_else(|| {
            Error::new(ErrorCode::WorktreeFailed, format!("git made no worktree at {}", path.display()))
        })?;
        fs::write(worktree.binding_file(), format!("{worker}\n")).at("write", &worktree.binding_file())?;
        self.take_up(order, &worktree, true);
        Ok(worktree.root)
    }
}

/// A later worker gets a place of their own: an earlier one may still be at work in theirs.
fn workplace_name(order: &Order) -> String {
    match order.worker().filter(|worker| order.workers.first().is_some_and(|first| first != worker)) {
        Some(later) => format!("{}-{}", order.id, later.replace('.', "+")),
        None => order.id.to_string(),
    }
}
