//! What a run of policy `setup` depended on, so that it runs again only when some of that changes.
//!
//! The inputs are what it was seen to read, and what it might have looked for. Where nothing could be
//! seen, every file is one.

mod watch;

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use counterfoil_model::id::sha256;
use counterfoil_syntax::test_files::is_test_file;
use counterfoil_toolchain::caching::is_manifest;
use serde::{Deserialize, Serialize};

pub(crate) use self::watch::{Seen, Watch};
use crate::listing::{self, LINK, Listing, SUBMODULE};
use crate::{Error, Rules};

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
    /// The other folders that there were.
    unlisted: BTreeSet<String>,
    /// The extensions of the tests that there were, if it read none. One more such test changes nothing.
    ignored_tests: BTreeSet<String>,
    /// The words of the command and its scripts, and the names of caches. A file's name may be among them.
    words: BTreeSet<String>,
    /// Each source that it copied into a cache, with the copy.
    copies: Vec<(String, String)>,
    digest: String,
}

/// One version in its surroundings.
pub(crate) struct Subject<'s> {
    pub(crate) files: &'s Listing,
    pub(crate) tree: &'s str,
    /// A digest of the tools and variables that `setup` gets.
    pub(crate) tools: &'s str,
}

impl Inputs {
    /// Those of `earlier` still count, since a tool with a warm cache does not read again what it has built.
    pub(crate) fn of(
        rules: &Rules,
        subject: &Subject,
        seen: Option<Seen>,
        earlier: Option<&Self>,
    ) -> Result<Self, Error> {
        let files = subject.files;
        let mut inputs = earlier.cloned().unwrap_or_default();
        inputs.is_every_file |= seen.is_none();
        let Seen { opened, listed } = seen.unwrap_or_default();
        let asked_git = opened.contains(".git");
        inputs.read.extend(opened.into_iter().filter(|path| files.get(path.as_bytes()).is_some()));
        inputs.listed.extend(listed);
        inputs.unlisted = folders(files).difference(&inputs.listed).cloned().collect();

        let scripts = inputs.read.iter().filter(|path| is_script(path));
        let scripts: Vec<&str> = scripts.filter_map(|path| Some(&*files.get(path.as_bytes())?.id)).collect();
        inputs.is_every_file |= scripts.len() > MAX_SCRIPTS;
        if !inputs.is_every_file {
            let scripts = listing::blobs(files.git(), &scripts, MAX_SCRIPT_BYTES)?;
            let texts = scripts.values().map(|script| String::from_utf8_lossy(script).into_owned());
            for text in texts.chain(rules.setup.clone()).chain(rules.cache.clone()) {
                let words = text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
                inputs.words.extend(words.map(str::to_owned));
            }
        }
        // Build tools ask git only for a version number. A script could ask it for any file.
        inputs.is_every_file |= asked_git && inputs.words.contains("git");

        let tests = paths(files).filter(|path| is_test_file(path));
        inputs.ignored_tests = tests.map(|path| extension(&path).to_owned()).collect();
        if inputs.read.iter().any(|path| is_test_file(path)) {
            inputs.ignored_tests.clear();
        }
        inputs.digest = inputs.digest_of(subject);
        Ok(inputs)
    }

    pub(crate) fn are_unchanged_in(&self, subject: &Subject) -> bool {
        self.digest == self.digest_of(subject)
    }

    fn digest_of(&self, subject: &Subject) -> String {
        if self.is_every_file {
            return sha256(format!("{} {}", subject.tools, subject.tree).as_bytes());
        }
        let mut text = format!("{}\0", subject.tools);
        for (path, entry) in subject.files.iter() {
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

    /// Whether it could matter that a file, which was not read, exists.
    fn could_notice(&self, path: &str) -> bool {
        let (name, extension) = (path.rsplit('/').next().unwrap_or(path), extension(path));
        if self.words.contains(name) && name != "__init__.py" {
            return true;
        }
        if self.ignored_tests.contains(extension) && is_test_file(path) {
            return false;
        }
        let is_known = |folder: &&str| self.listed.contains(*folder) || self.unlisted.contains(*folder);
        let nearest = above(path).find(is_known).unwrap_or_default();
        let below = path[nearest.len()..].trim_start_matches('/');
        self.listed.contains(nearest)
            || below.split('/').any(|part| part.starts_with('.') || self.words.contains(part))
            || name == "__init__.py"
            || SETTINGS_EXTENSIONS.contains(&extension)
    }

    /// Notes the sources of which the checkout's caches hold a copy, as after `pip install .`.
    pub(crate) fn find_copies(&mut self, work: &Path, files: &Listing, cached: &[(PathBuf, u64)]) {
        let mut sources: HashMap<_, Vec<String>> = HashMap::new();
        for path in paths(files).filter(|path| self.is_every_file || self.read.contains(path)) {
            let file = work.join(&path);
            if let Some(size) = file.symlink_metadata().ok().map(|about| about.len()).filter(|size| *size > 0)
            {
                sources.entry((file.file_name().map(ToOwned::to_owned), size)).or_default().push(path);
            }
        }
        self.copies.clear();
        for (copy, size) in cached {
            let Some(inner) = copy.strip_prefix(work).ok().and_then(Path::to_str) else { continue };
            let alike = sources.get(&(copy.file_name().map(ToOwned::to_owned), *size)).into_iter().flatten();
            let same = alike.filter(|source| content(&work.join(source)) == content(copy));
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

impl Seen {
    /// A file can be given a second name without being opened.
    pub(crate) fn with_hard_links(mut self, work: &Path, files: &Listing) -> Self {
        let is_linked =
            |path: &String| work.join(path).symlink_metadata().is_ok_and(|about| about.nlink() > 1);
        self.opened.extend(paths(files).filter(is_linked));
        self
    }
}

/// Of a regular file only, since a job may have left a pipe or a link in its place.
fn content(path: &Path) -> Option<Vec<u8>> {
    path.symlink_metadata().ok().filter(|about| about.is_file()).and_then(|_| fs::read(path).ok())
}

fn paths(files: &Listing) -> impl Iterator<Item = String> {
    files.iter().map(|(path, _)| String::from_utf8_lossy(path).into_owned())
}

/// The folders around a path, the innermost first and the root last.
fn above(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(at, _)| &path[..at]).chain([""])
}

fn folders(files: &Listing) -> BTreeSet<String> {
    let mut found = BTreeSet::from([String::new()]);
    for path in paths(files) {
        let _ = above(&path).all(|folder| found.insert(folder.to_owned()));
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
