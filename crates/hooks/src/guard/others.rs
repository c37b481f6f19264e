//! Keeps an agent from discarding what others work on, and out of checkouts that are not its own.
//!
//! In a checkout that agents share, uncommitted work belongs to the order whose Files cover it.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use counterfoil_core::orders;
use counterfoil_gate::is_junk;
use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::live::WorkLocation;
use counterfoil_local::paths::Worktree;
use counterfoil_model::error::Result;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::scope::Scope;
use counterfoil_model::team::MemberName;
use counterfoil_model::text::one_line;
use counterfoil_shell::effects::{self, Discard, GitCall, ShellCall, Untracked};

use super::effects::{Denial, ToolEffects, resolve_links};
use super::losses::{git_in, list, lost_files};

/// States in which an order may have uncommitted work, and those in which all of it is committed.
const IN_PROGRESS: [OrderState; 4] =
    [OrderState::Claimed, OrderState::Rejected, OrderState::Halted, OrderState::Blocked];
const SUBMITTED: [OrderState; 4] =
    [OrderState::Submitted, OrderState::InReview, OrderState::Verified, OrderState::Waived];
const MAX_ORDERS: usize = 1000;

/// An unfinished order, and where its work is.
struct Work {
    order: Order,
    place: WorkLocation,
}

impl Work {
    fn of(ledger: &Ledger, order: Order) -> Option<Self> {
        Some(Self { place: orders::work_location(ledger, &order)?, order })
    }

    fn owner(&self) -> String {
        let worker = self.order.worker().map_or("another agent", MemberName::as_str);
        format!("{worker}'s work on {}", self.order.id)
    }

    fn covers(&self, path: &str) -> bool {
        Scope::new(&self.order.spec.files).is_ok_and(|files| files.contains(path))
    }
}

/// One agent's work, and the other agents'. Most calls never need the others' orders, so those are read on first use.
pub(crate) struct Others<'a> {
    session: &'a Session,
    agent: &'a MemberName,
    own: Vec<Work>,
    theirs: OnceCell<Vec<Work>>,
}

impl<'a> Others<'a> {
    /// `orders` are the agent's own.
    pub fn new(session: &'a Session, agent: &'a MemberName, orders: &[Order]) -> Self {
        let own = orders.iter().filter_map(|order| Work::of(session, order.clone()));
        Self { session, agent, own: own.collect(), theirs: OnceCell::new() }
    }

    fn theirs(&self) -> Result<&[Work]> {
        if let Some(theirs) = self.theirs.get() {
            return Ok(theirs);
        }
        let mut theirs = Vec::new();
        for state in IN_PROGRESS.into_iter().chain(SUBMITTED) {
            let orders = self.session.index().orders_in(state, MAX_ORDERS)?.into_iter();
            let orders = orders.filter(|order| order.worker().is_some_and(|worker| worker != self.agent));
            theirs.extend(orders.filter_map(|order| Work::of(self.session, order)));
        }
        Ok(self.theirs.get_or_init(|| theirs))
    }

    fn works_in(&self, root: &Path) -> bool {
        self.own.iter().any(|work| work.place.root == root)
    }

    /// The agent that a checkout is bound to, unless this one also works there.
    fn other_agent_of(&self, checkout: &Worktree) -> Option<String> {
        let is_own_checkout = *checkout == self.session.paths.here || self.works_in(&checkout.root);
        checkout.bound_agent().filter(|bound| bound != self.agent && !is_own_checkout)
    }

    /// Why the agent may change nothing in this checkout, if it may not.
    pub fn check_checkout(&self, checkout: &Worktree) -> Result<Option<Denial>> {
        let (here, root) = (&self.session.paths.here, &checkout.root);
        if self.works_in(root) {
            return Ok(None);
        }
        let is_main = *root == self.session.paths.main().root;
        let elsewhere =
            |work: &&Work| (work.place.is_own || work.place.root == here.root) && work.place.root.exists();
        if let Some(Work { order, place }) = self.own.iter().find(elsewhere) {
            let other = || self.other_agent_of(checkout).map(|agent| format!("{agent}'s checkout"));
            if let Some(what) = is_main.then(|| "the main checkout".to_owned()).or_else(other) {
                let (root, id, own) = (root.display(), &order.id, place.root.display());
                return Ok(Some(Denial(format!(
                    "that would change {root}, {what}. Your work on {id} belongs in {own}: make the change there."
                ))));
            }
        }
        let theirs = if is_main { &[][..] } else { self.theirs()? };
        let owner = theirs.iter().find(|work| work.place.is_own && work.place.root == *root);
        Ok(owner.map(|work| owned_by_other(&format!("change {}", root.display()), &work.owner())))
    }

    /// Why a call may not go ahead, if it would discard another agent's work.
    pub fn check_discards(&self, action: &ToolEffects) -> Result<Option<Denial>> {
        for call in &action.calls {
            if let Some(git) = &call.git
                && let Some(denial) = self.check_git(call, git)?
            {
                return Ok(Some(denial));
            }
            if let Some(denial) = self.check_removal(&call.removes)? {
                return Ok(Some(denial));
            }
        }
        Ok(None)
    }

    fn check_git(&self, call: &ShellCall, command: &GitCall) -> Result<Option<Denial>> {
        let folder = resolve_links(&command.folder);
        let has_effect = command.changes_checkout || !command.discards.is_empty();
        let checkout = (has_effect && folder.is_dir()).then(|| checkout_at(self.session, &folder));
        let Some(checkout) = checkout.flatten() else { return Ok(None) };
        if command.changes_checkout
            && let Some(denial) = self.check_checkout(&checkout)?
        {
            return Ok(Some(denial));
        }
        let named: Vec<PathBuf> = call.words.iter().map(|word| effects::absolute(&folder, word)).collect();
        for discard in &command.discards {
            let denial = match discard {
                Discard::Branch(name) => self.check_branch(name)?,
                Discard::Worktree(path) => {
                    let exact = resolve_links(&effects::absolute(&folder, path));
                    self.check_checkouts(&|root| root == exact || (!exact.exists() && root.ends_with(path)))?
                }
                Discard::Stash { entry, is_applied } => {
                    self.check_stash(&checkout, entry.as_deref(), *is_applied)?
                }
                _ => self.check_files(&checkout, &folder, discard, &named)?,
            };
            if denial.is_some() {
                return Ok(denial);
            }
        }
        Ok(None)
    }

    fn check_removal(&self, paths: &[PathBuf]) -> Result<Option<Denial>> {
        if paths.iter().any(|path| path.is_dir())
            && let Some(denial) =
                self.check_checkouts(&|root| paths.iter().any(|path| root.starts_with(path)))?
        {
            return Ok(Some(denial));
        }
        let mut checkouts: Vec<Worktree> =
            paths.iter().filter_map(|path| checkout_at(self.session, path)).collect();
        checkouts.dedup();
        for checkout in &checkouts {
            let inside = paths.iter().filter_map(|path| path.strip_prefix(&checkout.root).ok());
            let pathspecs: Vec<_> = inside.map(|path| format!(":(literal){}", path.display())).collect();
            let untracked = Untracked {
                pathspecs: pathspecs.clone(),
                enters_folders: true,
                takes_unignored: true,
                ..Untracked::default()
            };
            for discard in [Discard::Changes(pathspecs), Discard::Untracked(untracked)] {
                if let Some(denial) = self.check_files(checkout, &checkout.root, &discard, paths)? {
                    return Ok(Some(denial));
                }
            }
        }
        Ok(None)
    }

    /// `named` are the paths that the command spells out.
    fn check_files(
        &self,
        checkout: &Worktree,
        folder: &Path,
        discard: &Discard,
        named: &[PathBuf],
    ) -> Result<Option<Denial>> {
        let is_at_risk = |work: &&Work| {
            work.place.root == checkout.root
                && (IN_PROGRESS.contains(&work.order.state) || matches!(discard, Discard::CommitsAfter(_)))
        };
        let (sharers, bound) =
            (Vec::from_iter(self.theirs()?.iter().filter(is_at_risk)), self.other_agent_of(checkout));
        if sharers.is_empty() && bound.is_none() {
            return Ok(None);
        }
        // Where both orders' Files cover a path, it is the agent's if it is named exactly.
        let is_own = |path: &str| {
            self.own.iter().filter(|work| work.place.root == checkout.root && work.covers(path)).any(|work| {
                named.contains(&checkout.root.join(path))
                    || work.order.spec.files.iter().any(|file| file == path)
            })
        };
        let lost = lost_files(&git_in(folder), discard, false)?;
        let is_junk = |path: &str| matches!(discard, Discard::Untracked(_)) && is_junk(&checkout.root, path);
        Ok(lost.iter().filter(|path| !is_junk(path) && !is_own(path)).find_map(|path| {
            let owner = sharers.iter().find(|work| work.covers(path)).map(|work| work.owner());
            let owner = owner.or_else(|| bound.as_ref().map(|agent| format!("{agent}'s work")))?;
            Some(Denial(format!(
                "that would discard {owner}, in {}. Name only your own files, as in git restore FILE or \
                 git stash push -- FILE. If theirs has to go, ask them: foil send NAME -m TEXT",
                one_line(path, 200)
            )))
        }))
    }

    /// Guards the checkouts whose roots `is_removed` accepts.
    fn check_checkouts(&self, is_removed: &dyn Fn(&Path) -> bool) -> Result<Option<Denial>> {
        for checkout in self.session.paths.worktrees().iter().filter(|checkout| is_removed(&checkout.root)) {
            let changes = || list(&git_in(&checkout.root), &["status", "--porcelain", "-z"], &[]);
            let work = self.theirs()?.iter().find(|work| work.place.root == checkout.root);
            let owner = match (work, self.other_agent_of(checkout)) {
                (Some(work), _) => work.owner(),
                (None, Some(agent)) if !changes()?.is_empty() => format!("{agent}'s uncommitted work"),
                _ => continue,
            };
            return Ok(Some(owned_by_other(&format!("remove {}", checkout.root.display()), &owner)));
        }
        Ok(None)
    }

    fn check_branch(&self, name: &str) -> Result<Option<Denial>> {
        let is_on_it = |work: &&Work| work.place.branch.as_deref() == Some(name);
        if name == self.session.team()?.policy.target() || self.own.iter().any(|work| is_on_it(&work)) {
            return Ok(None);
        }
        let owner = self.theirs()?.iter().find(is_on_it);
        Ok(owner.map(|work| owned_by_other(&format!("delete or move the branch {name}"), &work.owner())))
    }

    /// All worktrees share one stash, and an entry's subject names the branch that it was made on.
    fn check_stash(
        &self,
        checkout: &Worktree,
        entry: Option<&str>,
        is_applied: bool,
    ) -> Result<Option<Denial>> {
        // Popping an entry in the checkout that it came from restores the work.
        let at_risk = self.theirs()?.iter().filter(|work| !is_applied || work.place.root != checkout.root);
        let (at_risk, git) = (Vec::from_iter(at_risk), git_in(&checkout.root));
        if at_risk.is_empty() {
            return Ok(None);
        }
        for line in list(&git, &["stash", "list", "-z", "--format=%gd %gs"], &[])? {
            let stash = line.split_once(' ').filter(|(name, _)| entry.is_none_or(|entry| entry == *name));
            let Some((name, subject)) = stash else { continue };
            let branch = subject.split(':').next().and_then(|start| start.rsplit(' ').next());
            for work in at_risk.iter().filter(|work| work.place.branch.as_deref() == branch) {
                let paths =
                    list(&git, &["stash", "show", "--include-untracked", "--name-only", "-z", name], &[])?;
                let is_theirs =
                    |path: &String| work.covers(path) && !self.own.iter().any(|own| own.covers(path));
                if work.place.is_own || paths.iter().any(is_theirs) {
                    return Ok(Some(owned_by_other(&format!("take {name} off the stash"), &work.owner())));
                }
            }
        }
        Ok(None)
    }
}

fn owned_by_other(action: &str, owner: &str) -> Denial {
    Denial(format!(
        "that would {action}, which contains {owner}. If that is necessary, ask them: foil send NAME -m TEXT"
    ))
}

/// The checkout of this repository that contains a path.
pub(crate) fn checkout_at(ledger: &Ledger, path: &Path) -> Option<Worktree> {
    path.ancestors().find_map(Worktree::at).filter(|found| found.git_dir.starts_with(&ledger.paths.common))
}
