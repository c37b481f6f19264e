//! What a run of policy `setup` depended on, so that it runs again only when some of that changes.
//!
//! The inputs are what it was seen to read, and what it might have looked for. If its reads could not be
//! observed, every file is an input.

#[cfg(target_os = "linux")]
mod watch;

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use counterfoil_model::id::sha256;
use counterfoil_syntax::test_files::is_test_file;
use counterfoil_toolchain::caching::is_manifest;
use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
pub(crate) use self::watch::observe;
use crate::file_list::{FileList, LINK, SUBMODULE, read_blobs};
use crate::{Result, Rules};

/// A tool may look for such a file without ever listing its folder.
const SETTINGS_EXTENSIONS: [&str; 8] = ["cfg", "gyp", "ini", "json", "toml", "xml", "yaml", "yml"];
const SCRIPT_EXTENSIONS: [&str; 9] = ["", "bash", "cjs", "js", "mjs", "mk", "py", "rb", "sh"];
const MAX_SCRIPTS: usize = 200;
const MAX_SCRIPT_BYTES: usize = 256 << 10;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Inputs {
    is_every_file: bool,
    read: BTreeSet<String>,
    listed: BTreeSet<String>,
    /// The folders that existed and were not listed.
    unlisted: BTreeSet<String>,
    /// The extensions of the existing tests, if it read none. Another such test changes nothing.
    ignored_tests: BTreeSet<String>,
    /// The words in the command and its scripts, and the names of caches. A file's name may be among them.
    words: BTreeSet<String>,
    /// Each source file that it copied into a cache, with the copy.
    copies: Vec<(String, String)>,
    digest: String,
}

/// The tracked files that a job opened and the folders that it listed, from the repository's root.
#[derive(Default)]
pub(crate) struct Accesses {
    opened: BTreeSet<String>,
    listed: BTreeSet<String>,
}

/// A version, and the tools that `setup` would run with on it.
pub(crate) struct SetupContext<'s> {
    pub(crate) files: &'s FileList,
    pub(crate) tree: &'s str,
    /// A digest of the tools and variables that `setup` gets.
    pub(crate) tools: &'s str,
}

impl Inputs {
    /// The `earlier` inputs still count, since a tool with a warm cache does not reread what it has built.
    pub(crate) fn of(
        rules: &Rules,
        context: &SetupContext,
        accesses: Option<Accesses>,
        earlier: Option<&Self>,
    ) -> Result<Self> {
        let files = context.files;
        let mut inputs = earlier.cloned().unwrap_or_default();
        inputs.is_every_file |= accesses.is_none();
        let Accesses { opened, listed } = accesses.unwrap_or_default();
        let used_git = opened.contains(".git");
        inputs.read.extend(opened.into_iter().filter(|path| files.get(path.as_bytes()).is_some()));
        inputs.listed.extend(listed);
        inputs.unlisted = folders(files).difference(&inputs.listed).cloned().collect();

        let scripts = inputs.read.iter().filter(|path| is_script(path));
        let scripts: Vec<&str> = scripts.filter_map(|path| Some(&*files.get(path.as_bytes())?.id)).collect();
        inputs.is_every_file |= scripts.len() > MAX_SCRIPTS;
        if !inputs.is_every_file {
            let scripts = read_blobs(&files.git, &scripts, |_| MAX_SCRIPT_BYTES)?;
            let texts = scripts.values().map(|script| String::from_utf8_lossy(script).into_owned());
            for text in texts.chain(rules.setup.clone()).chain(rules.cache.clone()) {
                let words = text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
                inputs.words.extend(words.map(str::to_owned));
            }
        }
        // Build tools ask git only for a version number. A script could ask it for any file.
        inputs.is_every_file |= used_git && inputs.words.contains("git");

        let tests = paths(files).filter(|path| is_test_file(path));
        inputs.ignored_tests = tests.map(|path| extension(&path).to_owned()).collect();
        if inputs.read.iter().any(|path| is_test_file(path)) {
            inputs.ignored_tests.clear();
        }
        inputs.digest = inputs.digest_of(context);
        Ok(inputs)
    }

    pub(crate) fn are_unchanged_in(&self, context: &SetupContext) -> bool {
        self.digest == self.digest_of(context)
    }

    fn digest_of(&self, context: &SetupContext) -> String {
        if self.is_every_file {
            return sha256(format!("{} {}", context.tools, context.tree).as_bytes());
        }
        let mut text = format!("{}\0", context.tools);
        for (path, entry) in context.files.iter() {
            let path = String::from_utf8_lossy(path);
            if self.read.contains(&*path)
                || matches!(entry.mode, LINK | SUBMODULE)
                || is_manifest(&path) && !is_test_file(&path)
            {
                text += &format!("{:o} {} {path}\0", entry.mode, entry.id);
            } else if self.could_notice(&path) {
                text += &format!("{:o} {path}\0", entry.mode);
            }
        }
        sha256(text.as_bytes())
    }

    /// Whether the existence of a file that was not read could matter.
    fn could_notice(&self, path: &str) -> bool {
        let (name, extension) = (path.rsplit('/').next().unwrap_or(path), extension(path));
        if self.words.contains(name) && name != "__init__.py" {
            return true;
        }
        if self.ignored_tests.contains(extension) && is_test_file(path) {
            return false;
        }
        let is_known = |folder: &&str| self.listed.contains(*folder) || self.unlisted.contains(*folder);
        let nearest = ancestors(path).find(is_known).unwrap_or_default();
        let below = path[nearest.len()..].trim_start_matches('/');
        self.listed.contains(nearest)
            || below.split('/').any(|part| part.starts_with('.') || self.words.contains(part))
            || name == "__init__.py"
            || SETTINGS_EXTENSIONS.contains(&extension)
    }

    /// Records the sources that have a copy in the checkout's caches, as after `pip install .`.
    pub(crate) fn find_copies(&mut self, work: &Path, files: &FileList, cached: &[(PathBuf, u64)]) {
        let mut sources: HashMap<_, Vec<String>> = HashMap::new();
        for path in paths(files).filter(|path| self.is_every_file || self.read.contains(path)) {
            let file = work.join(&path);
            if let Ok(size @ 1..) = file.symlink_metadata().map(|metadata| metadata.len()) {
                sources.entry((file.file_name().map(ToOwned::to_owned), size)).or_default().push(path);
            }
        }
        self.copies.clear();
        for (copy, size) in cached {
            let Some(inner) = copy.strip_prefix(work).ok().and_then(Path::to_str) else { continue };
            let candidates =
                sources.get(&(copy.file_name().map(ToOwned::to_owned), *size)).into_iter().flatten();
            let same = candidates.filter(|source| content(&work.join(source)) == content(copy));
            self.copies.extend(same.map(|source| (source.clone(), inner.to_owned())));
        }
    }

    /// Whether a copy that this run had made is still there, and differs from its source.
    pub(crate) fn has_stale_copy(&self, work: &Path) -> bool {
        let is_stale = |source, copy| {
            content(&work.join(copy)).is_some_and(|old| Some(old) != content(&work.join(source)))
        };
        self.copies.iter().any(|(source, copy)| is_stale(source, copy))
    }
}

/// Only Linux can observe accesses.
#[cfg(not(target_os = "linux"))]
pub(crate) fn observe<T>(
    _: &Path,
    _: &FileList,
    job: impl FnOnce(&mut dyn FnMut()) -> T,
) -> (T, Option<Accesses>) {
    (job(&mut || {}), None)
}

/// Reads only a regular file, since a job may have replaced it with a pipe or a link.
fn content(path: &Path) -> Option<Vec<u8>> {
    path.symlink_metadata().ok().filter(|metadata| metadata.is_file()).and_then(|_| fs::read(path).ok())
}

fn paths(files: &FileList) -> impl Iterator<Item = String> {
    files.iter().map(|(path, _)| String::from_utf8_lossy(path).into_owned())
}

/// The folders that contain a path, the innermost first and the root last.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(at, _)| &path[..at]).chain([""])
}

fn folders(files: &FileList) -> BTreeSet<String> {
    let mut found = BTreeSet::from([String::new()]);
    for path in paths(files) {
        // A known folder's ancestors are known too.
        ancestors(&path).all(|folder| found.insert(folder.to_owned()));
    }
    found
}

/// Git's own files, such as `.gitignore`, often have the word `git` in them.
fn is_script(path: &str) -> bool {
    SCRIPT_EXTENSIONS.contains(&extension(path))
        && !path.rsplit('/').next().unwrap_or(path).starts_with(".git")
}

fn extension(path: &str) -> &str {
    Path::new(path).extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}
