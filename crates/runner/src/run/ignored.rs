//! The files in a workspace that git ignores, although the order's Files cover them.
//!
//! Those that the order asks for are work, and are committed. The rest may be anything, a secret
//! included, so they are never committed. They outlive the workspace, unless a tool can make them again.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use counterfoil_git::Git;
use counterfoil_model::error::Result;
use counterfoil_model::scope::{Scope, normalize};
use counterfoil_model::spec::{Check, Spec};

/// A name such as `build` or `dist` proves nothing: people write there too.
const TOOL_FOLDERS: [&str; 2] = ["__pycache__", "node_modules"];
/// The files that mark a cache and a virtual environment.
const TOOL_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

pub(super) struct Ignored<'a> {
    git: &'a Git,
    spec: &'a Spec,
    files: Scope,
}

impl<'a> Ignored<'a> {
    /// `git` runs in the checkout.
    pub fn of(git: &'a Git, spec: &'a Spec) -> Option<Self> {
        Some(Self { git, spec, files: Scope::new(&spec.files).ok().filter(|_| !spec.is_research())? })
    }

    /// Whether Files, or a check within them, names this very path.
    pub fn is_named(&self, path: &str) -> bool {
        self.files.names_exactly(path) || self.checked_paths().any(|checked| checked == path)
    }

    fn checked_paths(&self) -> impl Iterator<Item = String> {
        let paths = self.spec.checks().filter_map(|check| match check {
            Check::Exists { path } | Check::Contains { path, .. } => normalize(path).ok(),
            _ => None,
        });
        paths.filter(|path| self.files.contains(path))
    }

    /// The ignored files that the order asks for, each ending in a NUL. It does so with a name, or with a
    /// pattern that could match nothing but ignored files: `out/*.csv` where `*.csv` is ignored, but not `**`.
    pub fn asked_for(&self) -> Result<Vec<u8>> {
        let patterns: Vec<String> =
            self.files.patterns().iter().cloned().chain(self.checked_paths()).collect();
        let sample = |pattern: &String| pattern.replace(['*', '?'], "_");
        let ignored = self.among(&patterns.iter().map(sample).collect::<Vec<_>>())?;
        let asking: Vec<String> =
            patterns.into_iter().filter(|pattern| ignored.contains(&sample(pattern))).collect();
        let Some(asking) = Scope::new(&asking).ok().filter(|_| !asking.is_empty()) else {
            return Ok(Vec::new());
        };
        self.list(|path| {
            asking.contains(path) && (self.is_named(path) || !counterfoil_gate::is_junk(self.git.dir(), path))
        })
    }

    /// The ignored files within Files that are no cache or installed dependency, each ending in a NUL.
    pub fn worth_keeping(&self) -> Result<Vec<u8>> {
        self.list(|path| {
            // Git lists a repository as its folder.
            let path = if path.ends_with('/') { format!("{path}file") } else { path.into() };
            self.files.contains(&path) && !self.is_in_tool_folder(&path)
        })
    }

    fn is_in_tool_folder(&self, path: &str) -> bool {
        let mut folders = Path::new(path).ancestors().skip(1).filter(|folder| *folder != Path::new(""));
        folders.any(|folder| {
            TOOL_FOLDERS.iter().any(|name| folder.ends_with(name))
                || TOOL_MARKS.iter().any(|mark| self.git.dir().join(folder).join(mark).is_file())
        })
    }

    /// Those of `paths` that git would ignore.
    fn among(&self, paths: &[String]) -> Result<Vec<String>> {
        // This command knows no pathspec magic, and stops at a path that is beyond a link.
        let git = self.git.with_env("GIT_LITERAL_PATHSPECS", "0");
        let is_link = |above: &Path| self.git.dir().join(above).is_symlink();
        let reachable =
            paths.iter().filter(|path| *path != "." && !Path::new(path).ancestors().skip(1).any(is_link));
        let asked: String = reachable.map(|path| format!("./{path}\0")).collect();
        match git.run_with_input(&["check-ignore", "--no-index", "-z", "--stdin"], asked.as_bytes()) {
            Err(counterfoil_git::Error::Failed { exit: Some(1), .. }) => Ok(Vec::new()),
            found => {
                let found = String::from_utf8_lossy(&found?).into_owned();
                Ok(found
                    .split_terminator('\0')
                    .filter_map(|path| Some(path.strip_prefix("./")?.into()))
                    .collect())
            }
        }
    }

    fn list(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<u8>> {
        let listed = self.git.run(&["ls-files", "-z", "--others", "--ignored", "--exclude-standard"])?;
        let entries = listed.split_inclusive(|byte| *byte == 0);
        let wanted = entries.filter(|entry| is_wanted(String::from_utf8_lossy(entry).trim_end_matches('\0')));
        Ok(wanted.flatten().copied().collect())
    }
}

/// The paths of a list in which each ends in a NUL.
pub(super) fn paths(list: &[u8]) -> impl Iterator<Item = &Path> {
    list.split(|byte| *byte == 0)
        .filter(|path| !path.is_empty())
        .map(|path| Path::new(OsStr::from_bytes(path)))
}
