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
use std::path::{Path, PathBuf};

use counterfoil_core::target;
use counterfoil_git::Git;
use counterfoil_ledger::{Session, store};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Home, disk, outside};
use counterfoil_model::error::Result;
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::log::OrLog;
use counterfoil_model::order::Order;
use counterfoil_model::team::MemberName;
use counterfoil_model::text::{Secrets, one_line};
use serde::{Deserialize, Serialize};

use super::ignored::Ignored;
use super::{ignored, leaks};
use crate::engines::{LaunchOptions, engine_limits};
use crate::files;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct WorkspaceState {
    /// The worker and the number of the claim that a runner made.
    pub claim: Option<(MemberName, u32)>,
    pub base: Option<CommitId>,
    /// All the work so far, as one commit on the base. None until the checkout is complete.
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
    pub state: WorkspaceState,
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
    let is_safe = |name: &str| name == "filter.lfs" || name.starts_with("filter.git-crypt");
    names.filter(|name| !is_safe(name)).map(Into::into).collect()
}

impl<'a> Workspace<'a> {
    pub fn of(session: &'a Session, order: &Id) -> Self {
        Self::at(session, order, order.as_str())
    }

    pub fn for_review(session: &'a Session, order: &Id) -> Self {
        Self::at(session, order, &format!("{}.review", order.as_str()))
    }

    fn at(session: &'a Session, order: &Id, name: &str) -> Self {
        let dir = session.home.workspaces(&session.paths.ledger()).join(name);
        Self {
            session,
            state: disk::load(&dir.join("notes.json")),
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

    pub fn save_state(&self) -> Result<()> {
        Home::make_private(&self.dir)?;
        disk::save(&self.dir.join("notes.json"), &self.state).at("write to", &self.dir)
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
        if self.state.commit.is_some() {
            self.save(order, agent)?;
        }
        // With no workspace left, the ledger still knows the latest work.
        let latest = order.effort.attempts.iter().rfind(|earlier| !earlier.attempt.is_review);
        let known = latest.map(|latest| git.commit(&latest.attempt.commit)).transpose()?.flatten();
        let work = match self.state.commit.clone() {
            None => known,
            saved => saved.filter(|commit| Some(commit) != self.state.base.as_ref()),
        };
        let commit = match (work, &tip) {
            (None, Some(tip)) => tip.clone(),
            (Some(work), Some(tip)) if Some(tip) != self.state.base.as_ref() => {
                let merge = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"];
                let merged =
                    git.run_unchecked(&[&merge[..], &["--allow-unrelated-histories", tip, &work]].concat())?;
                let merged = String::from_utf8_lossy(&merged.stdout).into_owned();
                let mut fields = merged.split_terminator('\0');
                let tree = fields.next().unwrap_or_default();
                self.state.conflicts.extend(fields.map(Into::into));
                self.commit(order, agent, tree, Some(tip))?
            }
            (Some(work), _) => work,
            (None, None) => self.commit(order, agent, &git.empty_tree()?, None)?,
        };
        self.state.base = tip;
        self.check_out(&commit)
    }

    pub fn check_out(&mut self, commit: &CommitId) -> Result<()> {
        (self.state.commit, self.state.is_changing) = (Some(commit.clone()), true);
        self.save_state()?;
        fs::create_dir_all(self.work()).at("create", &self.work())?;
        files::remove_file(&self.dir.join("index.lock"));
        self.git().run(&["read-tree", "--reset", "-u", commit])?;
        self.write_git_dir(commit).at("write to", &self.work())?;
        self.state.is_changing = false;
        self.save_state()
    }

    /// A repository of the engine's own, which borrows the user's objects.
    fn write_git_dir(&self, commit: &CommitId) -> std::io::Result<()> {
        let (own, common) = (self.work().join(".git"), &self.session.paths.common);
        files::remove_all(&own);
        fs::create_dir(&own)?;
        for folder in ["objects/info", "refs/heads", "info"] {
            fs::create_dir_all(own.join(folder))?;
        }
        let format = if commit.len() == 64 { "1\n[extensions]\n\tobjectformat = sha256" } else { "0" };
        let user = "[user]\n\tname = engine\n\temail = engine@counterfoil.invalid\n";
        fs::write(own.join("config"), format!("[core]\n\trepositoryformatversion = {format}\n{user}"))?;
        fs::write(own.join("objects/info/alternates"), common.join("objects").as_os_str().as_bytes())?;
        fs::write(own.join("refs/heads/work"), format!("{commit}\n"))?;
        fs::write(own.join("HEAD"), "ref: refs/heads/work\n")?;
        // Either may be missing.
        for file in ["shallow", "info/exclude"].into_iter().filter(|file| common.join(file).exists()) {
            fs::copy(common.join(file), own.join(file)).or_log("copy a file of the repository");
        }
        fs::copy(self.dir.join("index"), own.join("index")).map(drop)
    }

    /// The paths in which the checkout differs from what was last saved, each ending in a NUL.
    ///
    /// `git add` would look inside a repository that the engine made, with that repository's settings.
    pub fn unsaved(&self, order: &Order) -> Result<Vec<u8>> {
        if self.state.is_changing || !self.work().is_dir() {
            return Ok(Vec::new());
        }
        let git = self.git();
        let ignored = Ignored::of(&git, &order.spec);
        let listed = git.run(&["ls-files", "-z", "-t", "--modified", "--others", "--exclude-standard"])?;
        // A repository inside the checkout is listed as its folder, and is work like any other.
        let is_junk = |path: &[u8]| {
            let path = String::from_utf8_lossy(path).replace("/\0", "/file");
            let path = path.trim_end_matches('\0');
            counterfoil_gate::is_junk(&self.work(), path)
                && !ignored.as_ref().is_some_and(|files| files.is_named(path))
        };
        let entries = listed.split_inclusive(|byte| *byte == 0).filter_map(|entry| entry.split_at_checked(2));
        let work = entries.filter(|(tag, path)| *tag != b"? " || !is_junk(path)).flat_map(|(_, path)| path);
        let asked_for = ignored.as_ref().map(Ignored::asked_for).transpose()?.unwrap_or_default();
        Ok(work.copied().chain(asked_for).collect())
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
        let (git, base) = (self.session.paths.git(), self.state.base.as_deref());
        self.leaks = leaks::mask_names(&self.secrets, &self.work(), &paths, &git, base)?;
        if !self.leaks.is_empty() {
            paths = self.unsaved(order)?;
        }
        self.leaks.extend(leaks::mask(&self.secrets, &self.work(), &paths, &git, base)?);
        // On a copy, so that a kill before the state is saved leaves the work counted as unsaved.
        let (index, next) = (self.dir.join("index"), self.dir.join("next-index"));
        files::remove_file(&self.dir.join("next-index.lock"));
        let written = fs::metadata(&index).and_then(|about| about.modified());
        fs::copy(&index, &next)
            .and_then(|_| fs::File::open(&next)?.set_modified(written?))
            .at("copy", &index)?;
        let git = self.git().with_env("GIT_INDEX_FILE", &next);
        git.run_with_input(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], &paths)?;
        let commit = self.commit(order, agent, &git.line(&["write-tree"])?, self.state.base.as_ref())?;
        self.state.commit = Some(commit);
        self.save_state()?;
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
        let mut args = vec!["commit-tree", "--no-gpg-sign", "-m", &message, tree];
        args.extend(parent.into_iter().flat_map(|parent| ["-p", parent.as_str()]));
        let commit = CommitId::from(git.line(&args)?);
        target::pin(self.session, self.order.as_str(), &commit).map(|()| commit)
    }

    /// The files that still contain conflict markers. No check may be able to see those.
    pub fn unresolved(&mut self) -> Result<Vec<String>> {
        let (git, commit) = (self.session.paths.git(), self.state.commit.clone().unwrap_or_default());
        let is_marked = |path: &String| {
            let content = git.blob(&commit, path).ok().flatten().unwrap_or_default();
            content.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"<<<<<<< "))
        };
        if !self.state.conflicts.is_empty() {
            self.state.conflicts.retain(is_marked);
            self.save_state()?;
        }
        Ok(self.state.conflicts.clone())
    }

    pub fn launch_options(&self, is_read_only: bool) -> Result<LaunchOptions> {
        Ok(LaunchOptions {
            work: self.work(),
            private: self.dir.join("private"),
            is_read_only,
            readable: counterfoil_git::object_folders(&self.session.paths.common.join("objects")),
            limits: engine_limits(self.session)?,
            timeout: None,
        })
    }

    /// Moves the ignored files that are worth keeping out of the checkout.
    pub fn keep_ignored(&self, order: &Order, kept: &Path) -> Result<()> {
        let git = self.git();
        let Some(ignored) = Ignored::of(&git, &order.spec).filter(|_| self.work().is_dir()) else {
            return Ok(());
        };
        ignored::paths(&ignored.worth_keeping()?)
            .try_for_each(|path| files::move_path(&self.work().join(path), &kept.join(path)))
    }

    pub fn remove(self) {
        files::remove_all(&self.dir);
    }
}

/// Where engines work on an order, while that folder is there.
pub fn workspace_of(session: &Session, order: &Order) -> Option<PathBuf> {
    Some(Workspace::of(session, &order.id).work()).filter(|work| work.is_dir())
}
