//! Makes a slot's work tree equal one commit, rewriting only the files that differ.

use std::ffi::OsStr;
use std::fs::{self, File, FileTimes};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use counterfoil_git::Git;
use counterfoil_model::id::{CommitId, sha256};
use counterfoil_model::log::OrLog;

use super::git_dir::GitDir;
use super::scan::{self, Caches, Kept, LastClean, Scan, Untracked};
use crate::disk::{is_real_folder, remove};
use crate::error::At;
use crate::file_list::{FileList, SUBMODULE};
use crate::user_repo::UserRepo;
use crate::{Error, Result};

/// One commit in one folder, with the submodules that the user's repository has a copy of.
pub(crate) struct Checkout {
    git_dir: GitDir,
    pub(super) work: PathBuf,
    /// This folder's path within the outermost checkout.
    prefix: PathBuf,
    commit: CommitId,
    pub(super) files: FileList,
    submodules: Vec<Checkout>,
    /// Further object folders that git needs to read inside a check.
    alternates: Vec<PathBuf>,
}

impl Checkout {
    pub(super) fn new(git_dir: GitDir, work: PathBuf, commit: CommitId, files: FileList) -> Self {
        let (prefix, submodules, alternates) = Default::default();
        Self { git_dir, work, prefix, commit, files, submodules, alternates }
    }

    /// The first checkout. Untracked files are removed, except at the `kept` paths.
    pub(super) fn populate(&mut self, repo: &UserRepo, caches: &Caches, kept: &Kept) -> Result<()> {
        self.forget_index_if_attributes_differ()?;
        let links = self.files.iter().filter(|(_, entry)| entry.mode == SUBMODULE);
        let links: Vec<_> = links
            .map(|(path, it)| (PathBuf::from(OsStr::from_bytes(path)), CommitId::from(&*it.id)))
            .collect();
        let folders: Vec<PathBuf> = links.iter().map(|(path, _)| self.work.join(path)).collect();
        scan::checkout(&self.work, &self.files, &folders, caches, None)?.remove_all_but(kept)?;
        self.check_out()?;
        for (path, commit) in links {
            self.submodules.extend(self.submodule(repo, &path, commit)?);
        }
        self.submodules.iter_mut().try_for_each(|inner| inner.populate(repo, caches, kept))?;
        self.write_git_pointer()
    }

    /// None, and an empty folder, if the user's repository has no copy of the commit.
    fn submodule(&self, user_repo: &UserRepo, path: &Path, commit: CommitId) -> Result<Option<Self>> {
        let (work, prefix) = (self.work.join(path), self.prefix.join(path));
        if !is_real_folder(&work) {
            return Ok(None);
        }
        let alternates = user_repo.submodule_objects(&prefix);
        let dir = self.git_dir.dir.join("modules").join(&sha256(path.as_os_str().as_bytes())[..16]);
        let git_dir = GitDir::create(dir, &work, &alternates, user_repo.sha256)?;
        if git_dir.git.commit(&commit)?.is_none() {
            remove(&work)?;
            return fs::create_dir(&work).at(&work).map(|()| None);
        }
        let files = FileList::of(&git_dir.git, Some(&commit))?;
        Ok(Some(Self { alternates, prefix, ..Self::new(git_dir, work, commit, files) }))
    }

    /// Undoes whatever happened in the folder, except at the `kept` paths.
    pub(super) fn restore(&self, caches: &Caches, kept: &Kept) -> Result<()> {
        self.scan(caches, None)?.remove_all_but(kept)?;
        // Most checks edit no tracked file, and asking costs less than rewriting the index.
        if !self.git().run_unchecked(&["diff-files", "--quiet", "--ignore-submodules=dirty"])?.success() {
            self.check_out()?;
        }
        self.submodules.iter().try_for_each(|submodule| submodule.restore(caches, kept))?;
        self.write_git_pointer()
    }

    /// For git inside a check. The last pointer has been removed, and the gate never follows one.
    fn write_git_pointer(&self) -> Result<()> {
        let pointer = self.work.join(".git");
        let content = [b"gitdir: ", self.git_dir.dir.as_os_str().as_bytes(), b"\n"].concat();
        let unread = FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH);
        let written = |mut file: File| file.write_all(&content).and_then(|()| file.set_times(unread));
        File::create_new(&pointer).and_then(written).at(&pointer)
    }

    pub(super) fn renew_index_time(&self) -> Result<()> {
        let index = self.git_dir.dir.join("index");
        File::open(&index).and_then(|file| file.set_modified(SystemTime::now())).at(&index)
    }

    /// Whether the last job looked for the git directory, as far as the file system records reads.
    pub(crate) fn was_git_used(&self) -> bool {
        let accessed = fs::symlink_metadata(self.work.join(".git")).and_then(|metadata| metadata.accessed());
        accessed.ok() != Some(SystemTime::UNIX_EPOCH)
    }

    pub(super) fn untracked(&self, caches: &Caches, last_clean: Option<&LastClean>) -> Result<Untracked> {
        let mut found = self.scan(caches, last_clean)?.untracked;
        for submodule in self.submodules.iter().filter(|submodule| is_real_folder(&submodule.work)) {
            found.extend(submodule.untracked(caches, last_clean)?);
        }
        Ok(found)
    }

    /// Whether the commit has a file or a folder at this path.
    pub(super) fn contains(&self, path: &Path) -> bool {
        let name = path.strip_prefix(&self.work).map(|inner| inner.as_os_str().as_bytes());
        name.is_ok_and(|name| self.files.contains(name) || self.submodules.iter().any(|it| it.contains(path)))
    }

    /// The object folders of the submodules.
    pub(crate) fn alternates(&self) -> Vec<PathBuf> {
        self.alternates.iter().cloned().chain(self.submodules.iter().flat_map(Self::alternates)).collect()
    }

    fn scan(&self, caches: &Caches, last_clean: Option<&LastClean>) -> Result<Scan> {
        let populated: Vec<PathBuf> =
            self.submodules.iter().map(|submodule| submodule.work.clone()).collect();
        scan::checkout(&self.work, &self.files, &populated, caches, last_clean)
    }

    /// Attributes come from the commit, not from a file that a check may have edited.
    fn git(&self) -> Git {
        self.git_dir.git.with_env("GIT_ATTR_SOURCE", self.commit.as_str())
    }

    /// `read-tree -u` would work too, but it examines the files on one core, where `checkout` uses all.
    fn check_out(&self) -> Result<()> {
        let git = self.git().with_config("core.logAllRefUpdates", "false");
        // Given the bare id, git would prefer a branch of that name.
        let commit = format!("{}^{{commit}}", self.commit);
        let read = || git.run(&["checkout", "--quiet", "--force", "--detach", &commit, "--"]);
        if read().or_log("check out a commit").is_none() {
            // A crash may have damaged the index. Without one, git rewrites every file.
            remove(&self.git_dir.dir.join("index"))?;
            read().map_err(Error::missing_commit(&self.commit))?;
        }
        Ok(())
    }

    /// Git does not rewrite a file whose attributes alone changed, such as its line endings.
    fn forget_index_if_attributes_differ(&self) -> Result<()> {
        let attributes = self.files.iter().filter(|(path, _)| path.ends_with(b".gitattributes"));
        let now =
            attributes.flat_map(|(path, entry)| [path, entry.id.as_bytes()]).collect::<Vec<_>>().concat();
        if fs::read(self.git_dir.dir.join("attributes-seen")).ok().as_ref() != Some(&now) {
            remove(&self.git_dir.dir.join("index"))?;
            self.git_dir.write("attributes-seen", now)?;
        }
        Ok(())
    }
}
