//! Fast-forwards the user's checkout in a way that can be undone after a full disk or a kill.
//!
//! An interrupted git leaves half-written files, and a lock that could be anyone's. So a journal first lists
//! the files that had no edits, and git works on a copy of the index while a lock that names `foil` guards the
//! real one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use counterfoil_git::Git;
use counterfoil_local::disk;
use counterfoil_local::io_error::IoContext;
use counterfoil_local::paths::Worktree;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::log::OrLog;
use counterfoil_model::text::tail;
use serde::{Deserialize, Serialize};

const JOURNAL: &str = "foil-landing.json";
const INDEX_COPY: &str = "foil-landing.index";
const LOCK_TEXT: &[u8] = b"Held by foil land. If it was interrupted, the next foil land removes this file.\n";
/// A write that a full disk or a kill interrupts ends at a multiple of this. A person's edit rarely does.
const BLOCK_BYTES: usize = 512;
const SUBMODULE: u32 = 0o160_000;

/// A fast-forward that has begun.
#[derive(Serialize, Deserialize)]
struct Journal {
    branch: String,
    from: Option<String>,
    to: String,
    /// The paths to change that had no edits of the user's, and whether each existed on disk.
    paths: BTreeMap<String, bool>,
}

/// One worktree. The caller holds the landing lock.
pub(super) struct Checkout<'a> {
    pub worktree: &'a Worktree,
    pub common_dir: &'a Path,
}

impl Checkout<'_> {
    /// Moves the checked-out branch, or leaves the checkout as it was.
    pub fn fast_forward(&self, branch: &str, from: Option<&str>, to: &str) -> Result<()> {
        let paths = self.unedited(from, to)?;
        let journal = Journal { branch: branch.into(), from: from.map(Into::into), to: to.into(), paths };
        let path = self.git_file(JOURNAL);
        disk::put(&path, &[&serde_json::to_vec(&journal)?]).at("write", &path)?;
        let merged = self.with_index_locked(|git| {
            let git = git.with_config(format!("branch.{branch}.mergeOptions"), "");
            let options = ["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", to];
            let merged = git.with_config("maintenance.auto", "false").run_unchecked(&options)?;
            let stderr = tail(String::from_utf8_lossy(&merged.stderr).trim(), 20, 2000);
            if merged.success() { Ok(()) } else { Err(busy_error(format!("git says:\n{stderr}"))) }
        });
        // If the disk is still too full to roll back, the journal stays for the next landing.
        merged.inspect_err(|_| _ = self.recover().or_log("roll back the checkout"))?;
        fs::remove_file(&path).at("remove", &path)
    }

    /// Undoes what an interrupted fast-forward left behind, and nothing else.
    pub fn recover(&self) -> Result<()> {
        let path = self.git_file(JOURNAL);
        let journal: Option<Journal> = disk::load(&path);
        if fs::read(self.git_file("index.lock")).is_ok_and(|text| text == LOCK_TEXT) {
            // The user cannot have begun a commit or merge while we held the lock, so these locks are ours too.
            let branch = journal.iter().map(|journal| format!("refs/heads/{}.lock", journal.branch));
            let own = ["HEAD.lock", "ORIG_HEAD.lock", "index.lock"].map(|lock| self.git_file(lock));
            branch.map(|lock| self.common_dir.join(lock)).chain(own).try_for_each(|lock| remove(&lock))?;
        }
        let Some(journal) = journal else { return Ok(()) };
        if self.worktree.git().commit(&journal.to)?.is_some() {
            self.roll_back(&journal)?;
        }
        remove(&path)
    }

    fn git_file(&self, name: &str) -> PathBuf {
        self.worktree.git_dir.join(name)
    }

    fn file(&self, path: &str) -> PathBuf {
        self.worktree.root.join(path)
    }

    /// The tracked paths that differ from HEAD, each with whether the index does.
    fn edited(&self) -> Result<BTreeMap<String, bool>> {
        let options = ["status", "--porcelain", "-z", "-uno", "--no-renames", "--ignore-submodules=all"];
        let entry = |line: &String| Some((line.get(3..)?.to_owned(), !line.starts_with(' ')));
        Ok(self.worktree.git().fields(&options)?.iter().filter_map(entry).collect())
    }

    fn unedited(&self, from: Option<&str>, to: &str) -> Result<BTreeMap<String, bool>> {
        let (edited, mut paths) = (self.edited()?, BTreeMap::new());
        for change in self.worktree.git().changes(from, to)? {
            let exists = fs::symlink_metadata(self.file(&change.path)).is_ok_and(|found| !found.is_dir());
            let has_user_edit = match edited.get(&change.path) {
                Some(is_staged) => *is_staged || exists,
                None => exists && change.old.is_none(),
            };
            let is_submodule = change.entries().any(|entry| entry.mode == SUBMODULE);
            if !has_user_edit && !is_submodule && !change.path.contains(char::REPLACEMENT_CHARACTER) {
                paths.insert(change.path, exists);
            }
        }
        Ok(paths)
    }

    fn roll_back(&self, journal: &Journal) -> Result<()> {
        let (git, from) = (self.worktree.git(), journal.from.as_deref());
        let differing = |base: Option<&str>| -> Result<BTreeSet<String>> {
            let head = git.commit("HEAD")?.map_or_else(|| git.empty_tree(), |head| Ok(head.into()))?;
            Ok(git.changes(base, &head)?.into_iter().map(|change| change.path).collect())
        };
        let (moved, unmoved, edited) = (differing(from)?, differing(Some(&journal.to))?, self.edited()?);
        let old_tree = from.map_or_else(|| git.empty_tree(), |from| Ok(from.into()))?;
        let staged = git.fields(&["diff-index", "--cached", "--name-only", "-z", &old_tree, "--"])?;
        let staged = BTreeSet::from_iter(staged);
        let (mut to_index, mut to_restore) = (String::new(), Vec::new());
        for (path, &existed) in journal.paths.iter().filter(|(path, _)| !staged.contains(*path)) {
            if !unmoved.contains(path) {
                // The branch moved, and only the index was not replaced.
                to_index += &format!("{path}\0");
            } else if !moved.contains(path) && (edited.contains_key(path) || !existed) {
                self.remove_if_ours(path, journal)?;
                to_restore.extend(existed.then_some(path));
            }
        }
        to_restore.retain(|path| fs::symlink_metadata(self.file(path)).is_err());
        if to_index.is_empty() && to_restore.is_empty() {
            return Ok(());
        }
        self.with_index_locked(|git| {
            if !to_index.is_empty() {
                let reset = ["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", "HEAD"];
                git.run_with_input(&reset, to_index.as_bytes())?;
            }
            let paths: String = to_restore.iter().flat_map(|path| [path, "\0"]).collect();
            git.run_with_input(&["checkout-index", "--index", "-z", "--stdin"], paths.as_bytes())?;
            Ok(())
        })
    }

    /// Removes a file that is a whole version, or the first blocks of one: a rollback can be interrupted too.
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
            folders.try_for_each(fs::remove_dir).or_log("remove the file's folders");
        }
        Ok(())
    }

    /// Runs git on a copy of the index, which replaces the index if all goes well.
    fn with_index_locked(&self, change: impl FnOnce(&Git) -> Result<()>) -> Result<()> {
        let (index, lock, copy) =
            (self.git_file("index"), self.git_file("index.lock"), self.git_file(INDEX_COPY));
        match create_lock(&self.worktree.git_dir, &lock) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                return Err(busy_error(format!("another git command holds {}", lock.display()))
                    .hint("nothing has landed; land again once it has ended, or remove that file if none is running"));
            }
            created => created.at("create", &lock)?,
        }
        let changed = (|| {
            remove(&copy)?;
            remove(&self.git_file(&format!("{INDEX_COPY}.lock")))?;
            if index.exists() {
                copy_with_time(&index, &copy).at("copy", &index)?;
            }
            change(&self.worktree.git().with_env("GIT_INDEX_FILE", &copy))?;
            fs::rename(&copy, &index).at("replace", &index)
        })();
        changed.and(remove(&copy)).and(remove(&lock))
    }
}

pub(super) fn busy_error(cause: String) -> Error {
    // Rolling back frees the space that the landing used, so the disk may no longer look full.
    let could_not_write =
        ["No space left", "quota exceeded", "unable to write"].iter().any(|words| cause.contains(words));
    let step = if could_not_write { "free some space" } else { "commit or stash what is in the way" };
    Error::new(ErrorCode::CheckoutBusy, cause).hint(format!("nothing has landed; {step}, then land again"))
}

/// Creates the lock atomically with its text.
fn create_lock(folder: &Path, lock: &Path) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(LOCK_TEXT)?;
    file.persist_noclobber(lock).map(drop).map_err(|failed| failed.error)
}

/// Git uses the index's modification time to decide which files it must read again.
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
