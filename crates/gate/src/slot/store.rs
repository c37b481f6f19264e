//! A slot's git directory. It borrows the host's objects, and no check can write to it.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use counterfoil_git::Git;

use super::sweep::remove;
use crate::Error;
use crate::error::At;
use crate::version::{Content, Version};

pub(super) struct Store {
    pub(super) dir: PathBuf,
    /// Names the directory and the work tree outright, and reads no configuration but the directory's.
    pub(super) git: Git,
}

/// The host's branches and tags, as `packed-refs` lists them.
pub(super) fn refs(host: &Git) -> Result<Vec<u8>, Error> {
    let format = "--format=%(objectname) %(refname)";
    Ok(host.run(&["for-each-ref", format, "refs/heads", "refs/remotes", "refs/tags"])?)
}

impl Store {
    /// Rewrites everything but the index, which is what makes the next checkout quick.
    pub(super) fn create(
        dir: PathBuf,
        work: &Path,
        lenders: &[PathBuf],
        sha256: bool,
    ) -> Result<Self, Error> {
        for left_over in ["objects", "overlay", "shallow", "packed-refs"] {
            remove(&dir.join(left_over))?;
        }
        let files = fs::read_dir(&dir).into_iter().flatten().flatten().map(|file| file.path());
        files.filter(|path| path.extension() == Some("lock".as_ref())).try_for_each(|lock| remove(&lock))?;
        for folder in [dir.join("objects/info"), dir.join("refs"), work.to_owned()] {
            fs::create_dir_all(&folder).at(&folder)?;
        }
        let settings = [
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_CONFIG_COUNT", "0"),
            ("GIT_CONFIG_PARAMETERS", ""),
            ("GIT_ATTR_NOSYSTEM", "1"),
        ];
        let git = Git::at(&dir).with_env("GIT_DIR", &dir).with_env("GIT_WORK_TREE", work);
        let git = settings.iter().fold(git, |git, (name, value)| git.with_env(name, value));
        let store = Self { dir, git: git.with_config("core.attributesFile", "/dev/null") };

        let format = if sha256 { "1\n[extensions]\n\tobjectformat = sha256" } else { "0" };
        store.write("config", format!("[core]\n\tbare = false\n\trepositoryformatversion = {format}\n"))?;
        store.write("HEAD", "ref: refs/heads/unborn\n")?;
        let lines = lenders.iter().flat_map(|objects| [objects.as_os_str().as_bytes(), b"\n"]);
        store.write("objects/info/alternates", lines.collect::<Vec<_>>().concat())?;
        Ok(store)
    }

    pub(super) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<(), Error> {
        let path = self.dir.join(name);
        fs::write(&path, content).at(&path)
    }

    /// Copies branches, tags and the shallow boundary, so that `git describe` and `git log` work.
    pub(super) fn copy_history(&self, refs: &[u8], common_dir: &Path) -> Result<(), Error> {
        self.write("packed-refs", refs)?;
        fs::read(common_dir.join("shallow")).map_or(Ok(()), |boundary| self.write("shallow", boundary))
    }

    /// Fills Git LFS pointers from the host's downloads, without git-lfs or the network. Where the
    /// filter fails, git keeps the pointer.
    pub(super) fn borrow_large_files(&mut self, common_dir: &Path) {
        const SMUDGE: &str = r#"name=$(sed -n 's|^oid sha256:\(\([0-9a-f][0-9a-f]\)\([0-9a-f][0-9a-f]\)[0-9a-f]*\)$|\2/\3/\1|p') &&
            cat "$FOIL_LFS/$name""#;
        let downloads = common_dir.join("lfs/objects");
        if downloads.is_dir() {
            self.git = self.git.with_env("FOIL_LFS", downloads).with_config("filter.lfs.smudge", SMUDGE);
        }
    }

    /// The version as a commit. One that the host does not have is made here.
    pub(super) fn commit(&self, version: &Version, sha256: bool) -> Result<String, Error> {
        if let (Some(commit), true) = (&version.commit, version.laid.is_empty()) {
            return Ok(commit.clone());
        }
        let git = self.git.with_env("GIT_INDEX_FILE", self.dir.join("overlay"));
        git.run(&["read-tree", version.commit.as_deref().unwrap_or("--empty")])?;
        let nothing = "0".repeat(if sha256 { 64 } else { 40 });
        let mut records = String::new();
        for (path, file) in &version.laid {
            records += &match file {
                None => format!("0 {nothing}\t{path}\0"),
                Some((mode, Content::Stored(id))) => format!("{mode:o} {id}\t{path}\0"),
                Some((mode, Content::Made(bytes))) => {
                    let id = git.feed(&["hash-object", "-w", "--no-filters", "--stdin"], bytes)?;
                    format!("{mode:o} {}\t{path}\0", String::from_utf8_lossy(&id).trim())
                }
            };
        }
        git.feed(&["update-index", "--replace", "-z", "--index-info"], records.as_bytes())?;
        let tree = git.line(&["write-tree"])?;
        crate::working_tree::commit_tree(&git, &tree, version.commit.as_slice(), "The base, without the work")
    }
}
