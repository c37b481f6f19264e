//! Commits that one run makes. Their objects are kept outside the repository, and are removed afterwards.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use counterfoil_git::{Change, Git};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Home, RepoPaths};
use counterfoil_model::error::Result;
use counterfoil_model::id::CommitId;
use counterfoil_model::log::OrLog;
use tempfile::TempDir;

/// A folder this old was left by a run that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(48 * 3600);

pub(crate) struct Scratch {
    /// The repository, with this folder's objects added.
    pub git: Git,
    folder: TempDir,
}

impl Scratch {
    /// It can also read the objects in `borrowed`.
    pub fn open(paths: &RepoPaths, slots: &Path, borrowed: Option<&Path>) -> Result<Self> {
        let existing = slots.ancestors().find_map(|folder| folder.canonicalize().ok());
        if existing.is_some_and(|folder| folder.starts_with(&paths.here.root)) {
            return Err(counterfoil_gate::Error::SlotsInside { slots: slots.to_owned() }.into());
        }
        let all = slots.join("scratch");
        Home::make_private(&all)
            .map_err(|error| error.hint("set FOIL_CACHE to a folder that can be written"))?;
        remove_abandoned(&all);
        let folder = tempfile::tempdir_in(&all).at("write to", &all)?;
        Ok(Self { git: with_objects_in(paths, folder.path(), borrowed)?, folder })
    }

    /// A scratch folder whose objects stay under `name`, until nothing has opened it for two days.
    pub fn open_persistent(paths: &RepoPaths, slots: &Path, name: &str) -> Result<Self> {
        let (scratch, persistent) = (Self::open(paths, slots, None)?, slots.join("scratch").join(name));
        let git = with_objects_in(paths, &persistent, None)?;
        File::open(&persistent)
            .and_then(|folder| folder.set_modified(SystemTime::now()))
            .at("write to", &persistent)?;
        Ok(Self { git, ..scratch })
    }

    /// A commit of the working tree.
    pub fn snapshot(&self) -> Result<CommitId> {
        // Git LFS would copy a changed file into the repository.
        let without_lfs =
            [("filter.lfs.clean", ""), ("filter.lfs.process", ""), ("filter.lfs.required", "false")];
        let git = without_lfs.iter().fold(self.git.clone(), |git, (key, value)| git.with_config(key, value));
        counterfoil_gate::snapshot(&git).map_err(crate::prove_error)
    }

    /// A commit on top of `base` that makes these changes.
    pub fn commit(&self, base: Option<&str>, changes: &[&Change]) -> Result<CommitId> {
        let git = self.git.with_env("GIT_INDEX_FILE", self.folder.path().join("index"));
        let git = git.with_config("core.splitIndex", "false").with_config("core.sparseCheckout", "false");
        git.run(&["read-tree", base.unwrap_or("--empty")])?;
        let record = |change: &&Change| match (&change.new, &change.old) {
            (Some(file), _) => Some(format!("{:o} {}\t{}\0", file.mode, file.id, change.path)),
            (None, old) => Some(format!("0 {}\t{}\0", old.as_ref()?.id, change.path)),
        };
        let records: String = changes.iter().filter_map(record).collect();
        git.run_with_input(&["update-index", "--replace", "-z", "--index-info"], records.as_bytes())?;
        let tree = git.line(&["write-tree"])?;
        Ok(git.commit_tree(&tree, base.as_slice(), "The base, ready for its first tests")?)
    }
}

fn with_objects_in(paths: &RepoPaths, folder: &Path, borrowed: Option<&Path>) -> Result<Git> {
    let (objects, own) = (folder.join("objects"), paths.common.join("objects"));
    let folders = [&*own].into_iter().chain(borrowed);
    let alternates: Vec<u8> =
        folders.flat_map(|folder| [folder.as_os_str().as_bytes(), b"\n"].concat()).collect();
    fs::create_dir_all(objects.join("info"))
        .and_then(|()| fs::write(objects.join("info/alternates"), alternates))
        .at("write to", &objects)?;
    Ok(paths.git().with_objects(objects))
}

/// Another run may be doing the same, so a failure is only logged.
fn remove_abandoned(all: &Path) {
    for entry in fs::read_dir(all).into_iter().flatten().flatten() {
        let age = entry.metadata().ok().and_then(|metadata| metadata.modified().ok()?.elapsed().ok());
        if age > Some(ABANDONED_AFTER) {
            fs::remove_dir_all(entry.path()).or_log("remove an abandoned folder");
        }
    }
}
