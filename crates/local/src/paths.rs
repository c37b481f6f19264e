//! Where things are in the user's repository. Found from its files, since starting git would cost
//! more than a whole write.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use counterfoil_git::Git;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::CommitId;

use crate::disk;
use crate::io_error::IoContext;

/// The suffix of a binding that does not apply at a terminal.
pub const EXCEPT_AT_TERMINAL: &str = " except-at-a-terminal\n";

/// The repository, as seen from the folder that a command runs in.
#[derive(Debug, Clone)]
pub struct RepoPaths {
    /// The folder that relative paths start from.
    pub dir: PathBuf,
    pub here: Worktree,
    /// The git folder that all worktrees share.
    pub common: PathBuf,
    store: PathBuf,
    /// Caps the wait for an unresponsive remote, for a caller that has its own deadline.
    pub remote_timeout: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Worktree {
    /// In a bare repository, the git folder itself.
    pub root: PathBuf,
    pub git_dir: PathBuf,
}

impl RepoPaths {
    pub fn find(dir: &Path) -> Result<Self> {
        let dir = dir.canonicalize().map_err(|error| {
            Error::new(ErrorCode::BadFolder, format!("cannot enter {}: {error}", dir.display()))
        })?;
        let found = dir
            .ancestors()
            .find_map(|folder| Worktree::at(folder).map(Ok).or_else(|| moved_repository(folder).map(Err)));
        let here = found.transpose()?.ok_or_else(|| {
            Error::new(ErrorCode::NoRepository, format!("{} is not in a git repository", dir.display()))
                .hint("run git init first, or try foil drill, which needs none")
        })?;
        let common =
            read_path_file(&here.git_dir.join("commondir"), "").unwrap_or_else(|| here.git_dir.clone());
        Ok(Self { dir, here, store: common.join("foil"), common, remote_timeout: Duration::MAX })
    }

    /// The folder with the ledger, the index and the local state.
    pub fn store(&self) -> PathBuf {
        self.store.clone()
    }

    /// The same repository, with a ledger that is kept outside it.
    pub fn with_store(&self, store: PathBuf) -> Self {
        Self { store, ..self.clone() }
    }

    /// The hash function of the repository, which its ledger uses too.
    pub fn hash(&self) -> Result<gix::hash::Kind> {
        let is_sha256 = self.git().line(&["rev-parse", "--show-object-format"])? == "sha256";
        Ok(if is_sha256 { gix::hash::Kind::Sha256 } else { gix::hash::Kind::Sha1 })
    }

    pub fn ledger(&self) -> PathBuf {
        self.store().join("ledger.git")
    }

    /// Locked to change the ledger or its index.
    pub fn lock_file(&self) -> PathBuf {
        self.store.join("lock")
    }

    pub fn lock_ledger(&self) -> Result<File> {
        disk::lock(&self.lock_file()).at("lock", &self.lock_file())
    }

    pub fn index_file(&self) -> PathBuf {
        self.store.join("index.sqlite")
    }

    /// Exists until a ledger that is being copied from a remote has been checked against its root.
    pub fn joining_mark(&self) -> PathBuf {
        self.store().join("joining")
    }

    /// The main worktree, or the git folder where there is none.
    pub fn main(&self) -> Worktree {
        let root = match self.common.parent() {
            Some(parent) if self.common.ends_with(".git") => parent,
            _ if self.here.git_dir == self.common => &self.here.root,
            _ => &self.common,
        };
        Worktree { root: root.into(), git_dir: self.common.clone() }
    }

    pub fn mirror(&self) -> PathBuf {
        self.main().root.join(".foil")
    }

    /// Every checkout that still exists.
    pub fn worktrees(&self) -> Vec<Worktree> {
        let linked = disk::entries(&self.common.join("worktrees"))
            .filter_map(|dir| Worktree::at(read_path_file(&dir.join("gitdir"), "")?.parent()?));
        // A copy of a repository still lists the original's worktrees, which point back at the original.
        let linked = linked.filter(|worktree| worktree.git_dir.starts_with(&self.common));
        [self.main()].into_iter().chain(linked).filter(|worktree| !worktree.is_bare()).collect()
    }

    pub fn git(&self) -> Git {
        self.here.git()
    }

    /// What a ref points at. Only a reftable repository needs git to answer.
    pub fn resolve(&self, name: &str) -> Option<CommitId> {
        if self.common.join("reftable").exists() {
            return self.git().commit(name).ok().flatten();
        }
        match read_ref(&self.common, name)? {
            symbolic if symbolic.starts_with("ref:") => self.git().commit(name).ok().flatten(),
            id => Some(id.into()),
        }
    }

    /// The branch that is checked out here, and its commit.
    pub fn head(&self) -> (Option<String>, Option<CommitId>) {
        match self.here.branch() {
            Some(branch) => (Some(branch.clone()), self.resolve(&format!("refs/heads/{branch}"))),
            None => (None, self.git().commit("HEAD").ok().flatten()),
        }
    }
}

impl Worktree {
    pub fn at(folder: &Path) -> Option<Self> {
        let dot_git = folder.join(".git");
        let is_git_dir = |dir: &Path| dir.join("HEAD").is_file() && dir.join("objects").is_dir();
        let git_dir = if is_git_dir(&dot_git) {
            dot_git
        } else if is_git_dir(folder) && !folder.ends_with(".git") {
            folder.into()
        } else {
            read_path_file(&dot_git, "gitdir:")?
        };
        // The mirror and the ledger look like repositories, and belong to the one around them.
        (!git_dir.ends_with("foil/ledger.git")).then(|| Self { root: folder.into(), git_dir })
    }

    pub fn is_bare(&self) -> bool {
        self.root == self.git_dir
    }

    pub fn git(&self) -> Git {
        Git::at(&self.root)
    }

    /// The branch that is checked out.
    pub fn branch(&self) -> Option<String> {
        let head = fs::read_to_string(self.git_dir.join("HEAD")).ok()?;
        let name = match head.trim().strip_prefix("ref: ")? {
            // What a reftable repository keeps in that file.
            "refs/heads/.invalid" => self.git().line(&["symbolic-ref", "-q", "HEAD"]).ok()?,
            name => name.into(),
        };
        name.strip_prefix("refs/heads/").map(Into::into)
    }

    pub fn binding_file(&self) -> PathBuf {
        self.git_dir.join("foil-agent")
    }

    /// The agent that commands run here act as.
    pub fn bound_agent(&self) -> Option<String> {
        let binding = fs::read_to_string(self.binding_file()).ok()?;
        binding.split_whitespace().next().map(Into::into)
    }

    /// Whether `setup` made the binding, in which case a person at a terminal is still the operator.
    pub fn is_bound_except_at_terminal(&self) -> bool {
        fs::read_to_string(self.binding_file()).is_ok_and(|binding| binding.ends_with(EXCEPT_AT_TERMINAL))
    }
}

/// A linked worktree whose repository is no longer where it was.
fn moved_repository(folder: &Path) -> Option<Error> {
    let text = fs::read_to_string(folder.join(".git")).ok()?;
    let git_dir = folder.join(text.strip_prefix("gitdir:")?.trim());
    (git_dir.parent()?.ends_with("worktrees") && !git_dir.exists()).then(|| {
        let message =
            format!("{} is a worktree of {}, which is not there", folder.display(), git_dir.display());
        Error::new(ErrorCode::RepositoryMoved, message)
            .hint("if the repository was moved, run in it: git worktree repair")
    })
}

/// Reads a file that contains a path, and resolves the path.
fn read_path_file(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = fs::read_to_string(file).ok()?;
    file.parent()?.join(text.strip_prefix(prefix)?.trim()).canonicalize().ok()
}

/// Reads a ref that is kept in files, loose or packed.
pub fn read_ref(git_dir: &Path, name: &str) -> Option<String> {
    if let Ok(loose) = fs::read(git_dir.join(name)) {
        return Some(String::from_utf8_lossy(&loose).trim().into());
    }
    let packed = fs::read(git_dir.join("packed-refs")).ok()?;
    let packed = String::from_utf8_lossy(&packed);
    packed.lines().find_map(|line| Some(line.strip_suffix(name)?.strip_suffix(' ')?.to_owned()))
}
