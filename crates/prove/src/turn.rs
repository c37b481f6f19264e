//! What one turn of an agent changed, as two commits that `foil prove` can compare.
//!
//! The working tree is recorded as the turn begins and as it ends, so commits made in between count, and what
//! was there before does not. Nothing is written to the repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use counterfoil_git::{Change, Entry, Git};
use counterfoil_hosts::HOSTS;
use counterfoil_local::{Home, RepoPaths, disk};
use counterfoil_model::error::Result;
use counterfoil_model::id::{CommitId, sha256};
use counterfoil_syntax::test_files::is_test_file;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::scratch::Scratch;

/// Within the time that a host gives a hook.
const GIT_TIMEOUT: Duration = Duration::from_secs(20);
/// How many moves of HEAD in one turn are looked at.
const MAX_MOVES: usize = 1000;
/// The prefixes of reflog entries for commits with new work.
const OWN_COMMITS: [&str; 4] = ["commit:", "commit (amend):", "commit (initial):", "revert:"];
const NOT_CODE: &str = "md markdown mdx rst adoc txt pdf png jpg jpeg gif webp svg ico log";

type ChooseCommit = fn(&Scratch) -> Result<Option<CommitId>>;

/// A checkout as a turn began.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TurnStart {
    /// The name of the folder with this conversation's objects.
    name: String,
    root: PathBuf,
    time: Timestamp,
    /// The working tree. None for no files at all.
    commit: Option<CommitId>,
    /// The latest entry of HEAD's reflog.
    last_move: Option<String>,
}

/// A turn's change to code.
#[derive(Debug)]
pub struct TurnChange {
    pub root: PathBuf,
    /// The folder with the two commits.
    pub objects: PathBuf,
    pub base: CommitId,
    pub commit: CommitId,
    /// Equal for two changes that do the same to code.
    pub fingerprint: String,
}

impl TurnStart {
    /// Records the checkout that contains `dir`, if there is one.
    pub fn record(dir: &Path, conversation: &str) -> Result<Option<Self>> {
        Self::at(dir, conversation, |scratch| scratch.snapshot().map(Some))
    }

    /// For a turn whose start was not recorded: all that is uncommitted counts.
    pub fn at_head(dir: &Path, conversation: &str) -> Result<Option<Self>> {
        Self::at(dir, conversation, |scratch| Ok(scratch.git.commit("HEAD")?))
    }

    fn at(dir: &Path, conversation: &str, commit: ChooseCommit) -> Result<Option<Self>> {
        let Some(paths) = RepoPaths::find(dir).ok().filter(|paths| !paths.here.is_bare()) else {
            return Ok(None);
        };
        let (name, time) = (format!("turn-{}", &sha256(conversation.as_bytes())[..32]), Timestamp::now());
        let scratch = open(&paths, &name)?;
        let (commit, last_move) = (commit(&scratch)?, reflog(&scratch.git, 1)?.pop());
        Ok(Some(Self { name, root: paths.here.root, time, commit, last_move }))
    }

    /// What has changed since, if any of it is code. `dir` is where the agent is now.
    pub fn change(&self, dir: &Path) -> Result<Option<TurnChange>> {
        match self.in_new_worktree(dir)?.map(|start| start.change_here()).transpose()?.flatten() {
            None if self.root.exists() => self.change_here(),
            change => Ok(change),
        }
    }

    /// The start of a worktree that was made during the turn. Any other may contain someone else's work.
    fn in_new_worktree(&self, dir: &Path) -> Result<Option<Self>> {
        let is_new = |paths: &RepoPaths| {
            paths.here.root != self.root
                && disk::modified(&paths.here.git_dir.join("commondir")) >= Some(self.time)
        };
        let Some(paths) = RepoPaths::find(dir).ok().filter(is_new) else { return Ok(None) };
        Ok(reflog(&paths.git(), MAX_MOVES)?.pop().map(|first| Self {
            root: paths.here.root,
            commit: Some(commit_of(&first).into()),
            last_move: Some(first),
            ..self.clone()
        }))
    }

    fn change_here(&self) -> Result<Option<TurnChange>> {
        let scratch = open(&RepoPaths::find(&self.root)?, &self.name)?;
        let (git, end) = (&scratch.git, scratch.snapshot()?);
        let mut changes = git.changes(self.commit.as_deref(), &end)?;
        changes.retain(|change| {
            !change.path.split_once('/').is_some_and(|(top, _)| HOSTS.iter().any(|host| host.folder == top))
        });
        if !changes.iter().any(|change| is_code(&change.path)) {
            return Ok(None);
        }
        let imported = self.imported(git)?;
        for change in &mut changes {
            change.old = imported.get(&change.path).unwrap_or(&change.old).clone();
        }
        changes.retain(|change| change.old != change.new);
        let code: Vec<&Change> = changes.iter().filter(|change| is_code(&change.path)).collect();
        if code.is_empty() {
            return Ok(None);
        }
        // The base is the end with the turn's own changes undone, on the history that the end has.
        let undo = |it: &Change| Change { path: it.path.clone(), old: it.new.clone(), new: it.old.clone() };
        let undone: Vec<Change> = changes.iter().map(undo).collect();
        let tree = |commit: &str| format!("{commit}^{{tree}}");
        let (base, head) = (scratch.commit(Some(&end), &Vec::from_iter(&undone))?, git.commit("HEAD")?);
        // With a fixed date a second try has the same base, whose results the gate has kept.
        let date = format!("{} +0000", self.time.as_second());
        let dated = git.with_env("GIT_AUTHOR_DATE", &date).with_env("GIT_COMMITTER_DATE", &date);
        let base = dated.commit_tree(&tree(&base), head.as_deref().as_slice(), "Before the turn")?;
        Ok(Some(TurnChange {
            root: self.root.clone(),
            objects: git.objects().map(Into::into).unwrap_or_default(),
            commit: dated.commit_tree(&tree(&end), &[&base], "The turn")?,
            base,
            fingerprint: sha256(format!("{code:?}").as_bytes()),
        }))
    }

    /// What a checkout, a pull, a merge, a rebase or a reset put at each path. That is not the turn's work.
    ///
    /// Consecutive such moves count as one, so that the turn's own commits stay its own when they are rebased or merged.
    fn imported(&self, git: &Git) -> Result<BTreeMap<String, Option<Entry>>> {
        let mut imported = BTreeMap::new();
        let reflog = reflog(git, MAX_MOVES)?;
        let mut new =
            Vec::from_iter(reflog.iter().take_while(|entry| Some(*entry) != self.last_move.as_ref()));
        new.reverse();
        let is_own = |entry: &String| {
            let subject = entry.splitn(3, ' ').nth(2).unwrap_or_default();
            OWN_COMMITS.iter().any(|own| subject.starts_with(own))
        };
        let mut before = self.last_move.as_deref().map(commit_of);
        for run in new.chunk_by(|a, b| is_own(a) == is_own(b)) {
            let after = run.last().map(|entry| commit_of(entry));
            if let (Some(before), Some(after), false) = (before, after, is_own(run[0])) {
                imported.extend(git.changes(Some(before), after)?.into_iter().map(|it| (it.path, it.new)));
            }
            before = after;
        }
        Ok(imported)
    }
}

fn open(paths: &RepoPaths, name: &str) -> Result<Scratch> {
    let slots = Home::from_environment()?.slots(&paths.ledger()).join("prove");
    let mut scratch = Scratch::open_persistent(paths, &slots, name)?;
    scratch.git = scratch.git.with_timeout(GIT_TIMEOUT);
    Ok(scratch)
}

/// HEAD's reflog, latest first: the commit, the time and the subject. It is empty before the first commit.
fn reflog(git: &Git, limit: usize) -> Result<Vec<String>> {
    let limit = format!("--max-count={limit}");
    let options = ["log", "--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%H %gd %gs"];
    let listed = git.run_unchecked(&[&options[..], &[&limit, "HEAD", "--"]].concat())?;
    Ok(String::from_utf8_lossy(&listed.stdout).lines().map(Into::into).collect())
}

fn commit_of(entry: &str) -> &str {
    entry.split(' ').next().unwrap_or(entry)
}

/// Anything that is not clearly a document or a picture. A test's data counts, whatever its form.
fn is_code(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let is_manifest =
        name == "cmakelists.txt" || path.contains("requirements") || name.starts_with("constraints");
    let is_document = match name.rsplit_once('.') {
        Some((_, "txt")) if is_manifest => false,
        Some((_, extension)) => NOT_CODE.split(' ').any(|listed| listed == extension),
        None => ["readme", "license", "notice", "authors", "changelog"]
            .iter()
            .any(|start| name.starts_with(start)),
    };
    !is_document || is_test_file(path)
}
