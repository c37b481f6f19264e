//! Where the user's repository is on disk: what checks must not see, and what they may borrow.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use counterfoil_git::Git;

use crate::Result;
use crate::error::At;

pub(crate) struct UserRepo {
    pub(crate) git: Git,
    pub(crate) common_dir: PathBuf,
    /// Every working tree, with links resolved. Longer paths come first, since one may be inside another.
    pub(crate) worktrees: Vec<PathBuf>,
    pub(crate) sha256: bool,
}

impl UserRepo {
    pub(crate) fn of(git: &Git, common_dir: &Path) -> Result<Self> {
        let common_dir = common_dir.canonicalize().at(common_dir)?;
        let listed = git.run(&["worktree", "list", "--porcelain"])?;
        let listed = listed.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(b"worktree "));
        // For a submodule, or a git directory kept elsewhere, the list names that directory instead.
        let here = git.run_unchecked(&["rev-parse", "--show-object-format", "--show-toplevel"])?.stdout;
        let mut here = here.split(|&byte| byte == b'\n');
        let sha256 = here.next() == Some(b"sha256");
        let paths = listed.chain(here.take(1)).map(|path| Path::new(OsStr::from_bytes(path)));
        let mut worktrees: Vec<PathBuf> = paths.filter_map(|path| path.canonicalize().ok()).collect();
        worktrees.sort_by(|a, b| b.cmp(a));
        worktrees.dedup();
        Ok(Self { git: git.clone(), common_dir, worktrees, sha256 })
    }

    pub(crate) fn objects(&self) -> PathBuf {
        let objects = self.git.objects().map_or_else(|| self.common_dir.join("objects"), Path::to_owned);
        objects.canonicalize().unwrap_or(objects)
    }

    /// `path`, relative to the working tree that contains it. The path need not exist.
    pub(crate) fn relative_path(&self, path: &Path) -> Option<PathBuf> {
        let resolve = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
        let real: PathBuf =
            path.ancestors().filter(|_| path.is_absolute()).find_map(resolve)?.components().collect();
        self.worktrees.iter().find_map(|tree| real.strip_prefix(tree).ok()).map(Path::to_owned)
    }

    /// The object folders that may contain the commits of the submodule at `path`.
    pub(crate) fn submodule_objects(&self, path: &Path) -> Vec<PathBuf> {
        let git_dirs = self.worktrees.iter().map(|tree| {
            let dot_git = tree.join(path).join(".git");
            let pointer = fs::read_to_string(&dot_git).unwrap_or_default();
            pointer.strip_prefix("gitdir: ").map_or(dot_git, |dir| tree.join(path).join(dir.trim_end()))
        });
        let git_dirs = git_dirs.chain([self.common_dir.join("modules").join(path)]);
        let mut found: Vec<PathBuf> =
            git_dirs.filter_map(|dir| dir.join("objects").canonicalize().ok()).collect();
        // These become readable to checks, so a link must not redirect them to anything else.
        found.retain(|objects| objects.ends_with("objects") && objects.with_file_name("HEAD").is_file());
        found.sort();
        found.dedup();
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_working_tree_is_known_and_an_inner_one_comes_first() {
        let fixture = crate::testing::Fixture::new();
        let (git, top) = (&fixture.git, fixture.git.dir().canonicalize().unwrap());
        git.run(&["worktree", "add", "-q", "--detach", "inner", &fixture.commit(&[])]).unwrap();
        assert_eq!(UserRepo::of(git, &top.join(".git")).unwrap().worktrees, [top.join("inner"), top]);
    }
}
