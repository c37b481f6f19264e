//! The folder in which engines work on one order.
//!
//! ```text
//! <workspaces>/<order>/work     the checkout, with a `.git` of the engine's own
//! <workspaces>/<order>/private  its home and temporary files
//! <workspaces>/<order>/index    our index of the checkout, out of its reach
//! ```
//!
//! Git is only ever run here with the user's git directory and our index. Whatever settings or hooks
//! an engine leaves in its own `.git` are never read.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use counterfoil_core::target;
use counterfoil_git::Git;
use counterfoil_ledger::{Ledger, Session, store};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Home, disk, outside};
use counterfoil_model::error::Result;
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::order::Order;
use counterfoil_model::team::MemberName;
use counterfoil_model::text::{Secrets, one_line};
use serde::{Deserialize, Serialize};

use super::custody::move_path;
use super::ignored::Ignored;
use super::{custody, ignored, leaks};
use crate::engines;
use crate::engines::{Cell, remove_folder};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Notes {
    /// The worker and the number of the claim that a runner made.
    pub claim: Option<(MemberName, u32)>,
    pub base: Option<CommitId>,
    /// All the work so far, as one commit on the base. None until the checkout is whole.
    pub commit: Option<CommitId>,
    /// Files that were checked out with conflict markers.
    pub conflicts: Vec<String>,
    /// The checkout is being rewritten, so what is in it is not the engine's doing.
    is_changing: bool,
}

pub(super) struct Workspace<'a> {
    session: &'a Session,
    pub dir: PathBuf,
    pub order: Id,
    pub notes: Notes,
    /// They are masked in what is saved.
    pub secrets: Secrets,
    /// Where the latest save masked one.
    pub leaks: Vec<String>,
    filters: OnceCell<Vec<String>>,
}

/// The user's filters, as `filter.NAME`. One would run in the checkout, and could start a script or load
/// settings that the engine wrote. The two that are left on do neither, and files are wrong without them.
fn filters(git: &Git) -> Vec<String> {
    let keys = git.line(&["config", "--name-only", "--get-regexp", "^filter\\."]).unwrap_or_default();
    let names = keys.lines().filter_map(|key| Some(key.rsplit_once('.')?.0));
    names
        .filter(|name| *name != "filter.lfs" && !name.starts_with("filter.git-crypt"))
        .map(Into::into)
        .collect()
}

impl<'a> Workspace<'a> {
    pub fn of(session: &'a Session, order: &Id) -> Self {
        Self::at(session, order, order.as_str())
    }

    pub(crate) fn for_review(session: &'a Session, order: &Id) -> Self {
        Self::at(session, order, &format!("{}.review", order.as_str()))
    }

    fn at(session: &'a Session, order: &Id, name: &str) -> Self {
        let dir = session.home.workspaces(&session.paths.ledger()).join(name);
        Self {
            session,
            notes: disk::load(&dir.join("notes.json")),
            dir,
            order: order.clone(),
            secrets: Secrets::default(),
            leaks: Vec::new(),
            filters: OnceCell::new(),
        }
    }

    pub fn work(&self) -> PathBuf {
        self.dir.join("work")
    }

    pub(crate) fn keep_notes(&self) -> Result<()> {
        Home::make_private(&self.dir)?;
        disk::save(&self.dir.join("notes.json"), &self.notes).at("write to", &self.dir)
    }

    fn git(&self) -> Git {
        let git = Git::at(self.work())
            .with_env("GIT_DIR", &self.session.paths.common)
            .with_env("GIT_WORK_TREE", self.work())
            .with_env("GIT_INDEX_FILE", self.dir.join("index"));
        let off = [
            "core.sparseCheckout",
            "core.splitIndex",
            "core.untrackedCache",
            "submodule.recurse",
            "index.sparse",
        ];
        let git = off.into_iter().fold(git, |git, key| git.with_config(key, "false"));
        self.filters.get_or_init(|| filters(&self.session.paths.git())).iter().fold(git, |git, filter| {
            let git = git.with_config(format!("{filter}.required"), "false");
            ["clean", "smudge", "process"]
                .into_iter()
                .fold(git, |git, step| git.with_config(format!("{filter}.{step}"), ""))
        })
    }

    /// Moves the work so far onto the target's tip, and checks it out.
    pub fn prepare(&mut self, order: &Order, agent: &MemberName) -> Result<()> {
        let (git, tip) = (self.session.paths.git(), target::current(self.session)?.tip()?);
        if self.notes.commit.is_some() {
            self.save(order, agent)?;
        }
        // With no workspace left, the ledger still knows the latest work.
        let latest = order
            .effort
            .attempts
            .iter()
            .rfind(|earlier| !earlier.attempt.is_review)
            .map(|earlier| &earlier.attempt.commit);
        let known = latest.map(|commit| git.commit(commit)).transpose()?.flatten();
        let work = self
            .notes
            .commit
            .clone()
            .filter(|commit| Some(commit) != self.notes.base.as_ref())
            .or(known.filter(|_| self.notes.commit.is_none()));
        let commit = match (work, &tip) {
            (None, Some(tip)) => tip.clone(),
            (Some(work), Some(tip)) if Some(tip) != self.notes.base.as_ref() => {
                let merged = git.run_unchecked(&[
                    "merge-tree",
                    "--write-tree",
                    "-z",
                    "--name-only",
                    "--no-messages",
                    "--allow-unrelated-histories",
                    tip,
                    &work,
                ])?;
                let merged = String::from_utf8_lossy(&merged.stdout).into_owned();
                let mut fields = merged.split_terminator('\0');
                let tree = fields.next().unwrap_or_default();
                self.notes.conflicts.extend(fields.map(Into::into));
                self.commit(order, agent, tree, Some(tip))?
            }
            (Some(work), _) => work,
            (None, None) => self.commit(order, agent, &git.empty_tree()?, None)?,
        };
        self.notes.base = tip;
        self.check_out(&commit)
    }

    pub fn check_out(&mut self, commit: &CommitId) -> Result<()> {
        (self.notes.commit, self.notes.is_changing) = (Some(commit.clone()), true);
        self.keep_notes()?;
        fs::create_dir_all(self.work()).at("create", &self.work())?;
        let _ = fs::remove_file(self.dir.join("index.lock"));
        self.git().run(&["read-tree", "--reset", "-u", commit])?;
        self.lay_out_git(commit).at("write to", &self.work())?;
        self.notes.is_changing = false;
        self.keep_notes()
    }

    /// A repository of the engine's own, which borrows the user's objects.
    fn lay_out_git(&self, commit: &CommitId) -> std::io::Result<()> {
        let (own, common) = (self.work().join(".git"), &self.session.paths.common);
        let _ = fs::remove_file(&own);
        remove_folder(&own);
        fs::create_dir(&own)?;
        ["objects/info", "refs/heads", "info"]
            .iter()
            .try_for_each(|folder| fs::create_dir_all(own.join(folder)))?;
        let format = if commit.len() == 64 { "1\n[extensions]\n\tobjectformat = sha256" } else { "0" };
        let user = "[user]\n\tname = engine\n\temail = engine@counterfoil.invalid\n";
        fs::write(own.join("config"), format!("[core]\n\trepositoryformatversion = {format}\n{user}"))?;
        fs::write(
            own.join("objects/info/alternates"),
            common.join("objects").as_os_str().as_encoded_bytes(),
        )?;
        fs::write(own.join("refs/heads/work"), format!("{commit}\n"))?;
        fs::write(own.join("HEAD"), "ref: refs/heads/work\n")?;
        let _ = ["shallow", "info/exclude"].map(|file| fs::copy(common.join(file), own.join(file)));
        fs::copy(self.dir.join("index"), own.join("index")).map(drop)
    }

    /// The paths in which the checkout differs from what was last saved, each ending in a NUL.
    ///
    /// `git add` would look inside a repository that the engine made, with that repository's settings.
    fn unsaved(&self, order: &Order) -> Result<Vec<u8>> {
        if self.notes.is_changing || !self.work().is_dir() {
            return Ok(Vec::new());
        }
        let git = self.git();
        let ignored = Ignored::of(&git, &order.spec);
        let listed = git.run(&["ls-files", "-z", "-t", "--modified", "--others", "--exclude-standard"])?;
        // A repository inside the checkout is listed as its folder, and is work like any other.
        let is_litter = |path: &[u8]| {
            let path = String::from_utf8_lossy(path).replace("/\0", "/file");
            let path = path.trim_end_matches('\0');
            counterfoil_gate::is_junk(&self.work(), path)
                && !ignored.as_ref().is_some_and(|files| files.is_named(path))
        };
        let entries = listed.split_inclusive(|byte| *byte == 0).filter_map(|entry| entry.split_at_checked(2));
        Ok(entries
            .filter(|(tag, path)| *tag != b"? " || !is_litter(path))
            .flat_map(|(_, path)| path)
            .copied()
            .chain(ignored.as_ref().map(Ignored::asked_for).transpose()?.unwrap_or_default())
            .collect())
    }

    /// Commits what is in the checkout, and pins it. Returns whether there was anything new.
    pub fn save(&mut self, order: &Order, agent: &MemberName) -> Result<bool> {
        let mut paths = self.unsaved(order)?;
        // Scaffolding tools make repositories. With its `.git` set aside, one is a folder of files.
        while let Some(inner) = paths.split(|byte| *byte == 0).find(|path| path.ends_with(b"/")) {
            let own = self.work().join(OsStr::from_bytes(inner)).join(".git");
            let aside =
                self.dir.join(format!("inner-{}", counterfoil_model::id::hex(&outside::random::<8>()?)));
            fs::rename(&own, aside).at("move", &own)?;
            paths = self.unsaved(order)?;
        }
        if paths.is_empty() {
            return Ok(false);
        }
        let (git, base) = (self.session.paths.git(), self.notes.base.as_deref());
        self.leaks = leaks::mask_names(&self.secrets, &self.work(), &paths, &git, base)?;
        if !self.leaks.is_empty() {
            paths = self.unsaved(order)?;
        }
        self.leaks.extend(leaks::mask(&self.secrets, &self.work(), &paths, &git, base)?);
        // On a copy, so that a kill before the notes are kept leaves the work counted as unsaved.
        let (index, next) = (self.dir.join("index"), self.dir.join("next-index"));
        let _ = fs::remove_file(self.dir.join("next-index.lock"));
        let written = fs::metadata(&index).and_then(|about| about.modified());
        fs::copy(&index, &next)
            .and_then(|_| fs::File::open(&next)?.set_modified(written?))
            .at("copy", &index)?;
        let git = self.git().with_env("GIT_INDEX_FILE", &next);
        git.run_with_input(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], &paths)?;
        let commit = self.commit(order, agent, &git.line(&["write-tree"])?, self.notes.base.as_ref())?;
        self.notes.commit = Some(commit);
        self.keep_notes()?;
        fs::rename(&next, &index).at("write", &index).map(|()| true)
    }

    fn commit(
        &self,
        order: &Order,
        agent: &MemberName,
        tree: &str,
        parent: Option<&CommitId>,
    ) -> Result<CommitId> {
        let address = store::address(agent);
        let git = ["AUTHOR", "COMMITTER"].into_iter().fold(self.session.paths.git(), |git, role| {
            git.with_env(format!("GIT_{role}_NAME"), agent.as_str())
                .with_env(format!("GIT_{role}_EMAIL"), &address)
        });
        let message = format!("{}\n\nOrder: {}", one_line(&order.spec.title, 200), self.order.as_str());
        let parent = parent.into_iter().flat_map(|parent| ["-p", parent.as_str()]);
        let commit = git.line(
            &["commit-tree", "--no-gpg-sign", "-m", &message, tree]
                .into_iter()
                .chain(parent)
                .collect::<Vec<_>>(),
        )?;
        let commit = CommitId::from(commit);
        target::pin(self.session, self.order.as_str(), &commit).map(|()| commit)
    }

    /// The files that still hold conflict markers. No check may be able to see those.
    pub fn unresolved(&mut self) -> Result<Vec<String>> {
        let (git, commit) = (self.session.paths.git(), self.notes.commit.clone().unwrap_or_default());
        let is_marked = |path: &String| {
            let content = git.blob(&commit, path).ok().flatten().unwrap_or_default();
            content.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"<<<<<<< "))
        };
        if !self.notes.conflicts.is_empty() {
            self.notes.conflicts.retain(is_marked);
            self.keep_notes()?;
        }
        Ok(self.notes.conflicts.clone())
    }

    pub fn cell(&self, is_read_only: bool) -> Result<Cell> {
        Ok(Cell {
            work: self.work(),
            private: self.dir.join("private"),
            is_read_only,
            readable: counterfoil_git::object_folders(&self.session.paths.common.join("objects")),
            bounds: engines::engine_bounds(self.session)?,
            timeout: None,
        })
    }

    /// Moves the ignored files that are worth keeping out of the checkout.
    fn keep_ignored(&self, order: &Order) -> Result<()> {
        let git = self.git();
        let Some(ignored) = Ignored::of(&git, &order.spec).filter(|_| self.work().is_dir()) else {
            return Ok(());
        };
        let kept = kept_folder(self.session, order);
        ignored::paths(&ignored.worth_keeping()?)
            .try_for_each(|path| move_path(&self.work().join(path), &kept.join(path)))
    }

    pub fn remove(self) {
        remove_folder(&self.dir);
    }
}

/// Where engines work on an order, while that folder is there.
pub fn workspace_of(session: &Session, order: &Order) -> Option<PathBuf> {
    Some(Workspace::of(session, &order.id).work()).filter(|work| work.is_dir())
}

/// Where the ignored files of an order's workspace went, if it had any.
pub fn kept_files_of(ledger: &Ledger, order: &Order) -> Option<PathBuf> {
    Some(kept_folder(ledger, order)).filter(|kept| kept.is_dir())
}

fn kept_folder(ledger: &Ledger, order: &Order) -> PathBuf {
    ledger.home.dir.join("kept").join(order.id.as_str())
}

/// Removes the workspace of an order that is over, unless it holds work that is in no commit.
pub fn tidy_workspace(session: &Session, order: &Order) -> Result<()> {
    if !order.state.is_over() {
        return Ok(());
    }
    custody::follow_move(session, &order.id)?;
    let workspace = Workspace::of(session, &order.id);
    if workspace.unsaved(order)?.is_empty() {
        workspace.keep_ignored(order)?;
        Workspace::for_review(session, &order.id).remove();
        workspace.remove();
        custody::forget_workspace(session, &order.id);
    }
    Ok(())
}

pub(super) fn tidy_workspaces(session: &Session) -> Result<()> {
    for id in custody::orders_with_workspaces(session) {
        let over = session.order(&id).ok().filter(|order| order.state.is_over());
        if let Some((order, _alone)) =
            over.and_then(|order| Some((order, session.local.try_begin("run", id.as_str())?)))
        {
            tidy_workspace(session, &order)?;
        }
    }
    Ok(())
}
