//! A slot's git directory. It borrows the user's objects, and no check can write to it.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use counterfoil_git::Git;
use counterfoil_model::id::CommitId;

use crate::Result;
use crate::disk::{entries, remove};
use crate::error::At;
use crate::version::{Content, Version};

pub(super) struct GitDir {
    pub(super) dir: PathBuf,
    /// Runs with an explicit git directory and work tree, and with no configuration but the directory's own.
    pub(super) git: Git,
}

/// The user's branches and tags, in the format of `packed-refs`.
pub(super) fn packed_refs(user_repo: &Git) -> Result<Vec<u8>> {
    let format = "--format=%(objectname) %(refname)";
    Ok(user_repo.run(&["for-each-ref", format, "refs/heads", "refs/remotes", "refs/tags"])?)
}

impl GitDir {
    /// Rewrites everything except the index, which makes the next checkout fast.
    pub(super) fn create(dir: PathBuf, work: &Path, alternates: &[PathBuf], sha256: bool) -> Result<Self> {
        for left_over in ["objects", "overlay", "shallow", "packed-refs"] {
            remove(&dir.join(left_over))?;
        }
        let files = entries(&dir).map(|file| file.path());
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
        let git_dir = Self { dir, git: git.with_config("core.attributesFile", "/dev/null") };

        let format = if sha256 { "1\n[extensions]\n\tobjectformat = sha256" } else { "0" };
        git_dir.write("config", format!("[core]\n\tbare = false\n\trepositoryformatversion = {format}\n"))?;
        git_dir.write("HEAD", "ref: refs/heads/unborn\n")?;
        let lines = alternates.iter().flat_map(|objects| [objects.as_os_str().as_bytes(), b"\n"]);
        git_dir.write("objects/info/alternates", lines.collect::<Vec<_>>().concat())?;
        Ok(git_dir)
    }

    pub(super) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.dir.join(name);
        fs::write(&path, content).at(&path)
    }

    /// Copies branches, tags and the shallow boundary, so that `git describe` and `git log` work.
    pub(super) fn copy_history(&self, refs: &[u8], common_dir: &Path) -> Result<()> {
        self.write("packed-refs", refs)?;
        fs::read(common_dir.join("shallow")).map_or(Ok(()), |boundary| self.write("shallow", boundary))
    }

    /// Fills Git LFS pointers from the user's downloads, without git-lfs or the network. If the
    /// filter fails, git keeps the pointer.
    pub(super) fn borrow_large_files(&mut self, common_dir: &Path) {
        const SMUDGE: &str = r#"name=$(sed -n 's|^oid sha256:\(\([0-9a-f][0-9a-f]\)\([0-9a-f][0-9a-f]\)[0-9a-f]*\)$|\2/\3/\1|p') &&
            cat "$FOIL_LFS/$name""#;
        let downloads = common_dir.join("lfs/objects");
        if downloads.is_dir() {
            self.git = self.git.with_env("FOIL_LFS", downloads).with_config("filter.lfs.smudge", SMUDGE);
        }
    }

    /// The version as a commit. One with an overlay is created here.
    pub(super) fn commit(&self, version: &Version, sha256: bool) -> Result<CommitId> {
        if let (Some(commit), true) = (&version.commit, version.overlay.is_empty()) {
            return Ok(commit.clone());
        }
        let git = self.git.with_env("GIT_INDEX_FILE", self.dir.join("overlay"));
        git.run(&["read-tree", version.commit.as_deref().unwrap_or("--empty")])?;
        let nothing = "0".repeat(if sha256 { 64 } else { 40 });
        let mut records = String::new();
        for (path, file) in &version.overlay {
            records += &match file {
                None => format!("0 {nothing}\t{path}\0"),
                Some((mode, Content::Object(id))) => format!("{mode:o} {id}\t{path}\0"),
                Some((mode, Content::Bytes(bytes))) => {
                    format!("{mode:o} {}\t{path}\0", git.write_blob(bytes)?)
                }
            };
        }
        git.run_with_input(&["update-index", "--replace", "-z", "--index-info"], records.as_bytes())?;
        let tree = git.line(&["write-tree"])?;
        Ok(git.scratch_commit(&tree, version.commit.as_deref().as_slice(), "The base, without the work")?)
    }
}
