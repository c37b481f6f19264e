//! The worker's own working tree: what is in it but not in a commit, and a commit of its current state.
//!
//! Nothing here changes a file, the index or a ref.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use counterfoil_git::Git;
use counterfoil_model::id::CommitId;
use counterfoil_model::scope::normalize;
use counterfoil_model::spec::{Check, Spec};
use counterfoil_model::text::shell_word;
use counterfoil_model::verdict::{Finding, FindingCode};

use crate::error::At;
use crate::findings::summarize;
use crate::{Result, file_check, scope};

/// In-scope work that is in the working tree but not in `commit`.
pub fn uncommitted(worktree: &Git, spec: &Spec, commit: &CommitId) -> Result<Option<Finding>> {
    if spec.is_research() {
        return Ok(None);
    }
    let root = root(worktree)?;
    let files = scope("Files", &spec.files)?;
    let options =
        ["--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=untracked"];
    let mut paths = BTreeSet::new();
    for record in worktree.fields(&[&["status"], &options[..]].concat())? {
        let Some((state, path)) = record.split_at_checked(3) else { continue };
        let junk = || state == "?? " && !files.names_exactly(path) && is_junk(&root, path);
        if files.contains(path) && !junk() {
            paths.insert(path.to_owned());
        }
    }
    if !paths.is_empty() && worktree.commit("HEAD")? != worktree.commit(commit)? {
        // Status compares with HEAD, but another commit may contain exactly these edits.
        let differing = worktree.changes(Some(commit), &snapshot(worktree)?)?;
        paths = differing.into_iter().map(|change| change.path).filter(|path| paths.contains(path)).collect();
    }

    let wanted = spec.checks().filter(|check| !matches!(check, Check::Absent { .. }));
    let named = spec.files.iter().map(String::as_str).chain(wanted.filter_map(file_check::path_of));
    let mut ignored = BTreeSet::new();
    for path in named.filter_map(|path| normalize(path).ok()) {
        if files.contains(&path) && root.join(&path).is_file() && is_ignored(worktree, &root, &path)? {
            ignored.extend(worktree.object(commit, &path)?.is_none().then_some(path));
        }
    }
    let hint = match ignored.first().map(|path| shell_word(path)) {
        Some(it) => format!("git ignores {it}: add it by name (git add -f {it}), commit, and submit again"),
        None => "commit what belongs to the work, remove what does not, and submit again".to_owned(),
    };
    paths.extend(ignored);
    let message = format!("work is in the working tree but not in the commit: {}", summarize(&paths));
    Ok((!paths.is_empty()).then(|| Finding::new(FindingCode::Uncommitted, message, hint).with_paths(paths)))
}

/// A commit of the working tree, on top of HEAD, that no ref names.
pub fn snapshot(worktree: &Git) -> Result<CommitId> {
    let root = root(worktree)?;
    let scratch = tempfile::tempdir().at(&std::env::temp_dir())?;
    let copy = scratch.path().join("index");
    let index = worktree.dir().join(worktree.line(&["rev-parse", "--git-path", "index"])?);
    if let Ok(written) = fs::metadata(&index).and_then(|index| index.modified()) {
        // Git trusts a file's recorded size and time only if the index is newer than the file.
        fs::copy(&index, &copy).and_then(|_| File::open(&copy)?.set_modified(written)).at(&index)?;
    }
    let git = worktree.with_env("GIT_INDEX_FILE", &copy).with_config("core.splitIndex", "false");
    let top = root.to_string_lossy();
    git.run(&["-C", &top, "add", "--update"])?;
    let untracked = git.run(&["-C", &top, "ls-files", "-z", "--others", "--exclude-standard"])?;
    let work = untracked.split_inclusive(|&byte| byte == 0);
    let work = work.filter(|path| !is_junk(&root, String::from_utf8_lossy(path).trim_end_matches('\0')));
    let work = work.collect::<Vec<_>>().concat();
    git.run_with_input(&["-C", &top, "update-index", "--add", "--replace", "-z", "--stdin"], &work)?;
    let heads = [git.commit("HEAD")?, git.commit("MERGE_HEAD")?];
    let parents: Vec<&str> = heads.iter().flat_map(Option::as_deref).collect();
    Ok(git.scratch_commit(&git.line(&["write-tree"])?, &parents, "The working tree")?)
}

fn root(worktree: &Git) -> Result<PathBuf> {
    let root = worktree.dir().join(worktree.line(&["rev-parse", "--show-cdup"])?);
    root.canonicalize().at(&root)
}

fn is_ignored(worktree: &Git, root: &Path, path: &str) -> Result<bool> {
    let options = ["ls-files", "--others", "--ignored", "--exclude-standard", "--", path];
    Ok(!worktree.run(&[&["-C", &root.to_string_lossy()], &options[..]].concat())?.is_empty())
}

/// Whether an untracked path is something that a tool left behind, and that nobody would commit.
pub fn is_junk(root: &Path, path: &str) -> bool {
    const FOLDERS: [&str; 4] = ["__pycache__", "node_modules", ".hypothesis", ".tox"];
    const NAMES: [&str; 4] = [".DS_Store", "Thumbs.db", ".coverage", "nohup.out"];
    const SUFFIXES: [&str; 6] = [".pyc", ".swp", ".swo", "~", ".orig", ".rej"];
    let name = path.rsplit('/').next().unwrap_or(path);
    let made_by_tool = |folder: &Path| {
        FOLDERS.iter().any(|known| folder.ends_with(known))
            || folder.extension().is_some_and(|suffix| suffix == "egg-info")
            || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|tag| root.join(folder).join(tag).exists())
    };
    // Git lists another repository, such as a linked worktree, as a folder with no name after it.
    name.is_empty()
        || NAMES.contains(&name)
        || SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || name.starts_with(".#")
        || name.starts_with('#') && name.ends_with('#')
        || Path::new(path).ancestors().skip(1).filter(|folder| *folder != Path::new("")).any(made_by_tool)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn junk_is_distinguished_from_work_with_a_similar_name() {
        let root = tempfile::tempdir().unwrap();
        for (junk, work) in [("a.egg-info/PKG-INFO", "a.info/PKG-INFO"), ("#a#", "#a"), ("src/.#a", "src/a#")]
        {
            assert!(is_junk(root.path(), junk) && !is_junk(root.path(), work), "{junk}, {work}");
        }
    }
}
