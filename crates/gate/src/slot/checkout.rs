//! Makes a slot's work tree equal one commit, rewriting only the files that differ.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File, FileTimes};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use counterfoil_git::Git;
use counterfoil_model::id::sha256;

use super::store::Store;
use super::sweep::{self, Caches, Survey, Swept, is_real_folder};
use crate::Error;
use crate::error::At;
use crate::host::Host;
use crate::listing::{Listing, SUBMODULE};

/// One commit in one folder, with the submodules that the host has a copy of.
pub(super) struct Checkout {
    store: Store,
    pub(super) work: PathBuf,
    /// This folder's path within the outermost checkout.
    prefix: PathBuf,
    commit: String,
    pub(super) files: Listing,
    submodules: Vec<Checkout>,
    /// Object folders beyond the host's own that git inside a check needs to read.
    lenders: Vec<PathBuf>,
}

impl Checkout {
    pub(super) fn new(store: Store, work: PathBuf, commit: String, files: Listing) -> Self {
        Self {
            store,
            work,
            prefix: PathBuf::new(),
            commit,
            files,
            submodules: Vec::new(),
            lenders: Vec::new(),
        }
    }

    /// The first checkout. Of what is untracked, only the `kept` paths stay.
    pub(super) fn populate(
        &mut self,
        host: &Host,
        caches: &Caches,
        kept: &HashSet<PathBuf>,
    ) -> Result<(), Error> {
        self.forget_index_if_attributes_differ()?;
        let links: Vec<(PathBuf, String)> = (self.files.iter())
            .filter(|(_, entry)| entry.mode == SUBMODULE)
            .map(|(path, entry)| (PathBuf::from(OsStr::from_bytes(path)), entry.id.clone()))
            .collect();
        let folders: Vec<PathBuf> = links.iter().map(|(path, _)| self.work.join(path)).collect();
        sweep::survey(&self.work, &self.files, &folders, caches, None)?.remove_all_but(kept)?;
        self.check_out()?;
        for (path, commit) in links {
            self.submodules.extend(self.submodule(host, &path, commit)?);
        }
        self.submodules.iter_mut().try_for_each(|inner| inner.populate(host, caches, kept))?;
        self.point_at_store()
    }

    /// None, and an empty folder, when the host has no copy of the commit.
    fn submodule(&self, host: &Host, path: &Path, commit: String) -> Result<Option<Self>, Error> {
        let (work, prefix) = (self.work.join(path), self.prefix.join(path));
        if !is_real_folder(&work) {
            return Ok(None);
        }
        let lenders = host.submodule_objects(&prefix);
        let dir = self.store.dir.join("modules").join(&sha256(path.as_os_str().as_bytes())[..16]);
        let store = Store::create(dir, &work, &lenders, host.sha256)?;
        if store.git.commit(&commit)?.is_none() {
            sweep::remove(&work)?;
            return fs::create_dir(&work).at(&work).map(|()| None);
        }
        let files = Listing::of(&store.git, Some(&commit))?;
        Ok(Some(Self { lenders, prefix, ..Self::new(store, work, commit, files) }))
    }

    /// Undoes whatever happened in the folder, except at the `kept` paths.
    pub(super) fn restore(&self, caches: &Caches, kept: &HashSet<PathBuf>) -> Result<(), Error> {
        self.survey(caches, None)?.remove_all_but(kept)?;
        // Most checks edit no tracked file, and asking costs less than rewriting the index.
        if !self.git().attempt(&["diff-files", "--quiet", "--ignore-submodules=dirty"])?.success() {
            self.check_out()?;
        }
        self.submodules.iter().try_for_each(|submodule| submodule.restore(caches, kept))?;
        self.point_at_store()
    }

    /// For git inside a check. The sweep has removed the last pointer, and the gate never follows one.
    fn point_at_store(&self) -> Result<(), Error> {
        let pointer = self.work.join(".git");
        let content = [b"gitdir: ", self.store.dir.as_os_str().as_bytes(), b"\n"].concat();
        let unread = FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH);
        let written = |mut file: File| file.write_all(&content).and_then(|()| file.set_times(unread));
        File::create_new(&pointer).and_then(written).at(&pointer)
    }

    pub(super) fn renew_index_time(&self) -> Result<(), Error> {
        let index = self.store.dir.join("index");
        File::open(&index).and_then(|file| file.set_modified(SystemTime::now())).at(&index)
    }

    /// Whether something has looked for the git directory, where the file system notes reads.
    pub(super) fn was_pointer_read(&self) -> bool {
        let accessed = fs::symlink_metadata(self.work.join(".git")).and_then(|about| about.accessed());
        accessed.ok() != Some(SystemTime::UNIX_EPOCH)
    }

    /// The topmost paths that the commit does not hold, each with whether it is a cache.
    pub(super) fn untracked(
        &self,
        caches: &Caches,
        swept: Option<&Swept>,
    ) -> Result<Vec<(PathBuf, bool)>, Error> {
        let mut found = self.survey(caches, swept)?.untracked;
        for submodule in self.submodules.iter().filter(|submodule| is_real_folder(&submodule.work)) {
            found.extend(submodule.untracked(caches, swept)?);
        }
        Ok(found)
    }

    /// Whether the commit has a file or a folder at this path.
    pub(super) fn holds(&self, path: &Path) -> bool {
        path.strip_prefix(&self.work).is_ok_and(|inner| {
            let name = inner.as_os_str().as_bytes();
            self.files.get(name).is_some()
                || self.files.under(name).next().is_some()
                || self.submodules.iter().any(|submodule| submodule.holds(path))
        })
    }

    pub(super) fn lenders(&self) -> Vec<PathBuf> {
        self.lenders.iter().cloned().chain(self.submodules.iter().flat_map(Self::lenders)).collect()
    }

    fn survey(&self, caches: &Caches, swept: Option<&Swept>) -> Result<Survey, Error> {
        let populated: Vec<PathBuf> =
            self.submodules.iter().map(|submodule| submodule.work.clone()).collect();
        sweep::survey(&self.work, &self.files, &populated, caches, swept)
    }

    /// Attributes come from the commit, not from a file that a check may have edited.
    fn git(&self) -> Git {
        self.store.git.with_env("GIT_ATTR_SOURCE", &self.commit)
    }

    /// `read-tree -u` would do, but it looks at the files on one core where this takes all.
    fn check_out(&self) -> Result<(), Error> {
        let git = self.git().with_config("core.logAllRefUpdates", "false");
        // Given the bare id, git would prefer a branch that has it for its name.
        let commit = format!("{}^{{commit}}", self.commit);
        let read = || git.run(&["checkout", "--quiet", "--force", "--detach", &commit, "--"]);
        if read().is_err() {
            // A crash may have damaged the index. Without one, git writes every file anew.
            sweep::remove(&self.store.dir.join("index"))?;
            let what = format!("commit {}", self.commit);
            read().map_err(|cause| Error::Missing { what, cause: cause.to_string() })?;
        }
        Ok(())
    }

    /// Git does not rewrite a file whose attributes alone changed, such as its line endings.
    fn forget_index_if_attributes_differ(&self) -> Result<(), Error> {
        let attributes = self.files.iter().filter(|(path, _)| path.ends_with(b".gitattributes"));
        let now =
            attributes.flat_map(|(path, entry)| [path, entry.id.as_bytes()]).collect::<Vec<_>>().concat();
        if fs::read(self.store.dir.join("attributes-seen")).ok().as_ref() != Some(&now) {
            sweep::remove(&self.store.dir.join("index"))?;
            self.store.write("attributes-seen", now)?;
        }
        Ok(())
    }
}
