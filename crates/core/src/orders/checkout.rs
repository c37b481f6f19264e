//! Fast-forwards the user's checkout in a way that can be undone after a full disk or a kill.
//!
//! Git leaves half-written files, and a lock that could be anyone's. So a journal says beforehand which
//! files held no edit, and git works on a copy of the index while a lock with our name in it holds the real one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use counterfoil_git::Git;
use counterfoil_local::disk;
use counterfoil_local::io_error::IoContext;
use counterfoil_local::paths::Worktree;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::text::tail;
use serde::{Deserialize, Serialize};

const JOURNAL: &str = "foil-landing.json";
const INDEX_COPY: &str = "foil-landing.index";
const LOCK_TEXT: &[u8] = b"Held by foil land. If it was interrupted, the next foil land removes this file.\n";
/// A write that a full disk or a kill cuts short ends at a multiple of this. A person's edit rarely does.
const BLOCK_BYTES: usize = 512;
const SUBMODULE: u32 = 0o160_000;

/// A fast-forward that has begun.
#[derive(Serialize, Deserialize)]
struct Journal {
    branch: String,
    from: Option<String>,
    to: String,
    /// The paths to change that held nothing of the user's, and whether each was on disk.
    paths: BTreeMap<String, bool>,
}

/// One worktree. The caller holds the landing lock.
pub(super) struct Checkout<'a> {
    pub worktree: &'a Worktree,
    pub common_dir: &'a Path,
}

impl Checkout<'_> {
    /// Moves the checked-out branch, or leaves the checkout as it was.
    pub(crate) fn fast_forward(&self, branch: &str, from: Option<&str>, to: &str) -> Result<()> {
        let paths = self.unedited(from, to)?;
        let journal = Journal { branch: branch.into(), from: from.map(Into::into), to: to.into(), paths };
        let path = self.own(JOURNAL);
        disk::put(&path, &[&serde_json::to_vec(&journal)?]).at("write", &path)?;
        let merged = self.with_index_locked(|git| {
            let git = git.with_config(format!("branch.{branch}.mergeOptions"), "");
            let options = ["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", to];
            let merged = git.with_config("maintenance.auto", "false").attempt(&options)?;
            let said = tail(String::from_utf8_lossy(&merged.stderr).trim(), 20, 2000);
            if merged.success() { Ok(()) } else { Err(busy(format!("git says:\n{said}"))) }
        });
        match merged {
            Ok(()) => fs::remove_file(&path).at("remove", &path),
            // If the disk is still too full for this, the journal stays for the next landing.
            Err(error) => {
                let _ = self.recover();
                Err(error)
            }
        }
    }

    /// Takes back what an interrupted fast-forward left, and nothing else.
    pub fn recover(&self) -> Result<()> {
        let path = self.own(JOURNAL);
        let journal: Option<Journal> = disk::load(&path);
        if fs::read(self.own("index.lock")).is_ok_and(|text| text == LOCK_TEXT) {
            // No commit or merge of the user's can have begun under our lock, so these are our git's.
            let branch = journal.iter().map(|journal| format!("refs/heads/{}.lock", journal.branch));
            let locks = branch.map(|lock| self.common_dir.join(lock));
            locks
                .chain(["HEAD.lock", "ORIG_HEAD.lock", "index.lock"].map(|lock| self.own(lock)))
                .try_for_each(|lock| remove(&lock))?;
        }
        let Some(journal) = journal else { return Ok(()) };
        if self.worktree.git().commit(&journal.to)?.is_some() {
            self.put_back(&journal)?;
        }
        remove(&path)
    }

    fn own(&self, name: &str) -> PathBuf {
        self.worktree.git_dir.join(name)
    }

    fn file(&self, path: &str) -> PathBuf {
        self.worktree.root.join(path)
    }

    /// The tracked paths that differ from HEAD, each with whether the index does.
    fn edited(&self) -> Result<BTreeMap<String, bool>> {
        let options = ["status", "--porcelain", "-z", "-uno", "--no-renames", "--ignore-submodules=all"];
        let listing = self.worktree.git().run(&options)?;
        let entry = |line: &str| Some((line.get(3..)?.to_owned(), !line.starts_with(' ')));
        Ok(String::from_utf8_lossy(&listing).split_terminator('\0').filter_map(entry).collect())
    }

    fn unedited(&self, from: Option<&str>, to: &str) -> Result<BTreeMap<String, bool>> {
        let (edited, mut paths) = (self.edited()?, BTreeMap::new());
        for change in self.worktree.git().changes(from, to)? {
            let is_there = fs::symlink_metadata(self.file(&change.path)).is_ok_and(|found| !found.is_dir());
            let is_users = match edited.get(&change.path) {
                Some(is_staged) => *is_staged || is_there,
                None => is_there && change.old.is_none(),
            };
            let is_submodule = change.old.iter().chain(&change.new).any(|entry| entry.mode == SUBMODULE);
            if !is_users && !is_submodule && !change.path.contains(char::REPLACEMENT_CHARACTER) {
                paths.insert(change.path, is_there);
            }
        }
        Ok(paths)
    }

    fn put_back(&self, journal: &Journal) -> Result<()> {
        let (git, from) = (self.worktree.git(), journal.from.as_deref());
        let differing = |base: Option<&str>| -> Result<BTreeSet<String>> {
            let head = git.commit("HEAD")?.map_or_else(|| git.empty_tree(), |head| Ok(head.into()))?;
            Ok(git.changes(base, &head)?.into_iter().map(|change| change.path).collect())
        };
        let (moved, unmoved, edited) = (differing(from)?, differing(Some(&journal.to))?, self.edited()?);
        let old_tree = from.map_or_else(|| git.empty_tree(), |from| Ok(from.into()))?;
        let staged = git.run(&["diff-index", "--cached", "--name-only", "-z", &old_tree, "--"])?;
        let staged: BTreeSet<&[u8]> = staged.split(|&byte| byte == 0).collect();
        let (mut to_index, mut to_restore) = (String::new(), Vec::new());
        for (path, &was_there) in journal.paths.iter().filter(|(path, _)| !staged.contains(path.as_bytes())) {
            if !unmoved.contains(path) {
                // The branch moved, and only the index was not replaced.
                to_index += &format!("{path}\0");
            } else if !moved.contains(path) && (edited.contains_key(path) || !was_there) {
                self.remove_if_ours(path, journal)?;
                to_restore.extend(was_there.then_some(path));
            }
        }
        to_restore.retain(|path| fs::symlink_metadata(self.file(path)).is_err());
        if to_index.is_empty() && to_restore.is_empty() {
            return Ok(());
        }
        self.with_index_locked(|git| {
            if !to_index.is_empty() {
                let reset = ["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", "HEAD"];
                git.feed(&reset, to_index.as_bytes())?;
            }
            let paths: String = to_restore.iter().flat_map(|path| [path, "\0"]).collect();
            Ok(git.feed(&["checkout-index", "--index", "-z", "--stdin"], paths.as_bytes()).map(drop)?)
        })
    }

    /// Ours is the new version, or the first blocks of either version: putting back can be cut short too.
    fn remove_if_ours(&self, path: &str, journal: &Journal) -> Result<()> {
        let (git, file) = (self.worktree.git(), self.file(path));
        let link = fs::read_link(&file).map(|target| target.into_os_string().into_vec());
        let Ok(found) = link.or_else(|_| fs::read(&file)) else { return Ok(()) };
        let is_start_of = |commit: &String| {
            let whole = git.run(&["cat-file", "--filters", &format!("{commit}:{path}")]);
            whole.is_ok_and(|whole| {
                whole == found || (found.len() % BLOCK_BYTES == 0 && whole.starts_with(&found))
            })
        };
        if [&journal.to].into_iter().chain(&journal.from).any(is_start_of) {
            remove(&file)?;
            let mut folders = file.ancestors().skip(1).take_while(|folder| *folder != self.worktree.root);
            let _ = folders.try_for_each(fs::remove_dir);
        }
        Ok(())
    }

    /// Runs git on a copy of the index, which replaces the index if all goes well.
    fn with_index_locked(&self, change: impl FnOnce(&Git) -> Result<()>) -> Result<()> {
        let (index, lock, copy) = (self.own("index"), self.own("index.lock"), self.own(INDEX_COPY));
        match create_lock(&self.worktree.git_dir, &lock) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                return Err(busy(format!("another git command holds {}", lock.display()))
                    .hint("nothing has landed; land again once it has ended, or remove that file if none is running"));
            }
            created => created.at("create", &lock)?,
        }
        let changed = (|| {
            [copy.clone(), self.own(&format!("{INDEX_COPY}.lock"))].iter().try_for_each(|old| remove(old))?;
            if index.exists() {
                copy_with_time(&index, &copy).at("copy", &index)?;
            }
            change(&self.worktree.git().with_env("GIT_INDEX_FILE", &copy))?;
            fs::rename(&copy, &index).at("replace", &index)
        })();
        changed.and(remove(&copy)).and(remove(&lock))
    }
}

pub(super) fn busy(cause: String) -> Error {
    // Taking the landing back frees what it wrote, so the disk may not look full by now.
    let could_not_write =
        ["No space left", "quota exceeded", "unable to write"].iter().any(|words| cause.contains(words));
    let step = if could_not_write { "free some space" } else { "commit or stash what is in the way" };
    Error::new(ErrorCode::CheckoutBusy, cause).hint(format!("nothing has landed; {step}, then land again"))
}

/// The lock never exists without its text.
fn create_lock(folder: &Path, lock: &Path) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(LOCK_TEXT)?;
    file.persist_noclobber(lock).map(drop).map_err(|failed| failed.error)
}

/// Git goes by the index's time to know which files it must read again.
fn copy_with_time(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to)?;
    File::open(to)?.set_modified(from.metadata()?.modified()?)
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(()),
        removed => removed.at("remove", path),
    }
}
