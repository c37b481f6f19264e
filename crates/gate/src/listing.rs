//! The files of one commit, read from git's objects. No working tree is involved.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use counterfoil_git::{Change, Entry, Git};
use counterfoil_syntax::test_files::is_test_file;
use counterfoil_toolchain::Tree;

use crate::Error;

pub(crate) const LINK: u32 = 0o120_000;
pub(crate) const SUBMODULE: u32 = 0o160_000;

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;
/// Scripts, tests and configuration beyond this size are data, and are not read.
pub(crate) const MAX_SOURCE_BYTES: usize = 8 << 20;
/// Of the test files that a change did not touch, so many are read, up to this size each.
const MAX_TEST_FILES: usize = 2000;
const MAX_TEST_FILE_BYTES: usize = 1 << 20;

/// A path, with its content.
pub(crate) type File = (String, Vec<u8>);

pub(crate) struct Listing {
    git: Git,
    /// Names are bytes, because a slot must tell apart names that are not UTF-8.
    entries: Rc<BTreeMap<Rc<[u8]>, Rc<Entry>>>,
    /// The commit, if this is exactly its listing and its trees are in git's order.
    exactly: Option<String>,
    /// [`Tree::read`] cannot fail, so its first error waits here for [`Listing::consult`].
    trouble: RefCell<Option<Error>>,
}

impl Listing {
    /// With no commit, the listing is empty.
    pub(crate) fn of(git: &Git, commit: Option<&str>) -> Result<Self, Error> {
        let mut entries: Vec<(Rc<[u8]>, _)> = Vec::new();
        if let Some(commit) = commit {
            let missing = |cause| Error::Missing { what: format!("commit {commit}"), cause };
            let raw = git
                .run(&["ls-tree", "-r", "-z", "--full-tree", "--end-of-options", commit])
                .map_err(|cause| missing(cause.to_string()))?;
            let records = raw.split(|&byte| byte == 0).filter(|record| !record.is_empty());
            let parsed: Option<_> = records.map(parse).collect();
            entries = parsed.ok_or_else(|| missing("its tree is malformed".to_owned()))?;
        }
        let exactly = commit.filter(|_| entries.is_sorted_by(|a, b| a.0 < b.0)).map(str::to_owned);
        let entries = Rc::new(entries.into_iter().collect());
        Ok(Self { git: git.clone(), entries, exactly, trouble: RefCell::new(None) })
    }

    /// As [`Self::of`], and much quicker for a commit that differs little from this one.
    pub(crate) fn beside(&self, git: &Git, commit: Option<&str>) -> Result<Self, Error> {
        let changes = self.exactly.as_deref().zip(commit).and_then(|(known, commit)| {
            if known == commit { Some(Vec::new()) } else { git.changes(Some(known), commit).ok() }
        });
        // A name that is not UTF-8, or a tree that names something twice, leaves doubt.
        let mut seen = HashSet::new();
        let mut fits = |change: &Change| {
            seen.insert(change.path.clone())
                && !change.path.contains(char::REPLACEMENT_CHARACTER)
                && self.get(change.path.as_bytes()) == change.old.as_ref()
        };
        let Some(changes) = changes.filter(|changes| changes.iter().all(&mut fits)) else {
            return Self::of(git, commit);
        };
        let mut listing = Self { git: git.clone(), ..self.copy() };
        listing.apply(&changes);
        Ok(Self { exactly: commit.map(str::to_owned), ..listing })
    }

    pub(crate) fn copy(&self) -> Self {
        let (git, entries, exactly) = (self.git.clone(), self.entries.clone(), self.exactly.clone());
        Self { git, entries, exactly, trouble: RefCell::new(None) }
    }

    pub(crate) fn apply(&mut self, changes: &[Change]) {
        for change in changes {
            let (entries, path) = (Rc::make_mut(&mut self.entries), change.path.as_bytes());
            match &change.new {
                Some(entry) => entries.insert(path.into(), entry.clone().into()),
                None => entries.remove(path),
            };
            self.exactly = None;
        }
    }

    pub(crate) fn git(&self) -> &Git {
        &self.git
    }

    pub(crate) fn get(&self, path: &[u8]) -> Option<&Entry> {
        self.entries.get(path).map(Rc::as_ref)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], &Entry)> {
        self.entries.iter().map(|(path, entry)| (&**path, &**entry))
    }

    /// What lies in a folder, at any depth. The empty path is the root.
    pub(crate) fn under(&self, folder: &[u8]) -> impl Iterator<Item = (&[u8], &Entry)> + use<'_> {
        let prefix = if folder.is_empty() { Vec::new() } else { [folder, b"/"].concat() };
        let from = self.entries.range(Rc::from(&prefix[..])..);
        from.take_while(move |(path, _)| path.starts_with(&prefix)).map(|(path, entry)| (&**path, &**entry))
    }

    /// Where a path leads once its links are followed. None if it leaves the tree or loops.
    pub(crate) fn resolve(&self, path: &str) -> Result<Option<String>, Error> {
        let mut ahead: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
        let mut reached: Vec<String> = Vec::new();
        let mut links = 0;
        while let Some(part) = ahead.pop() {
            match part.as_str() {
                "" | "." => continue,
                ".." if reached.pop().is_none() => return Ok(None),
                ".." => continue,
                _ => reached.push(part),
            }
            if let Some(link) = self.get(reached.join("/").as_bytes()).filter(|entry| entry.mode == LINK) {
                let target = String::from_utf8_lossy(&self.content(link)?).into_owned();
                links += 1;
                if links > MAX_LINKS || target.starts_with('/') {
                    return Ok(None);
                }
                reached.pop();
                ahead.extend(target.rsplit('/').map(str::to_owned));
            }
        }
        Ok(Some(reached.join("/")))
    }

    /// Lets a rule read files, and fails if git could not give it one that it asked for.
    pub(crate) fn consult<T>(&self, rule: impl FnOnce(&dyn Tree) -> T) -> Result<T, Error> {
        let answer = rule(self);
        self.trouble.take().map_or(Ok(answer), Err)
    }

    /// The first test files that are wanted, with their content.
    pub(crate) fn test_files(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<File>, Error> {
        let files = self.iter().filter_map(|(path, entry)| Some((str::from_utf8(path).ok()?, entry)));
        let wanted =
            files.filter(|(path, entry)| entry.mode != SUBMODULE && is_test_file(path) && is_wanted(path));
        self.contents(wanted.take(MAX_TEST_FILES).collect())
    }

    /// The text files that hold one of the terms in `commit`, which this lists. None if they are too many to read.
    pub(crate) fn search(&self, commit: &str, terms: &BTreeSet<String>) -> Result<Option<Vec<File>>, Error> {
        let mut args = vec!["grep", "--no-color", "--no-recurse-submodules", "--full-name", "-lzIF"];
        args.extend(terms.iter().flat_map(|term| ["-e", term]));
        args.extend([commit, "--", ":/"]);
        let git = self.git.with_env("GIT_LITERAL_PATHSPECS", "0");
        let found = git.attempt(&args)?;
        // It exits 1 if it finds nothing. After another failure, running it again gives git's error.
        let names = if matches!(found.exit, Some(0 | 1)) { found.stdout } else { git.run(&args)? };
        let paths = names.split(|&byte| byte == 0).filter_map(|name| name.get(commit.len() + 1..));
        let files: Vec<_> =
            paths.filter_map(|path| Some((str::from_utf8(path).ok()?, self.get(path)?))).collect();
        (files.len() <= MAX_TEST_FILES).then(|| self.contents(files)).transpose()
    }

    fn contents(&self, files: Vec<(&str, &Entry)>) -> Result<Vec<File>, Error> {
        let ids: Vec<&str> = files.iter().map(|(_, entry)| entry.id.as_str()).collect();
        let contents = blobs(self.git(), &ids, MAX_TEST_FILE_BYTES)?;
        Ok(files
            .into_iter()
            .filter_map(|(path, entry)| Some((path.to_owned(), contents.get(&entry.id)?.clone())))
            .collect())
    }

    fn content(&self, entry: &Entry) -> Result<Vec<u8>, Error> {
        Ok(self.git.run(&["cat-file", "blob", &entry.id])?)
    }

    fn file(&self, path: &str) -> Result<Option<Vec<u8>>, Error> {
        let Some(real) = self.resolve(path)? else { return Ok(None) };
        let entry = self.get(real.as_bytes()).filter(|entry| entry.mode != SUBMODULE);
        entry.map(|entry| self.content(entry)).transpose()
    }
}

impl Tree for Listing {
    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.file(path).unwrap_or_else(|error| {
            self.trouble.borrow_mut().get_or_insert(error);
            None
        })
    }

    fn files_at(&self, path: &str) -> Vec<String> {
        let real = self.resolve(path).unwrap_or_else(|error| {
            self.trouble.borrow_mut().get_or_insert(error);
            None
        });
        let Some(real) = real else { return Vec::new() };
        if self.get(real.as_bytes()).is_some() {
            return vec![path.to_owned()];
        }
        let by_way_of_path = |(name, _): (&[u8], &Entry)| {
            let rest = String::from_utf8_lossy(&name[real.len()..]);
            format!("{path}/{}", rest.trim_start_matches('/')).trim_start_matches('/').to_owned()
        };
        self.under(real.as_bytes()).map(by_way_of_path).collect()
    }
}

fn parse(record: &[u8]) -> Option<(Rc<[u8]>, Rc<Entry>)> {
    let tab = record.iter().position(|&byte| byte == b'\t')?;
    let (mode, rest) = str::from_utf8(&record[..tab]).ok()?.split_once(' ')?;
    let entry = Entry { mode: u32::from_str_radix(mode, 8).ok()?, id: rest.split_once(' ')?.1.to_owned() };
    Some((record[tab + 1..].into(), entry.into()))
}

/// The size of each blob, in order.
pub(crate) fn sizes(git: &Git, ids: &[&str]) -> Result<Vec<usize>, Error> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let answer =
        git.feed(&["cat-file", "--batch-check=%(objectsize)"], (ids.join("\n") + "\n").as_bytes())?;
    let size =
        |line: &str| line.parse().map_err(|_| Error::Missing { what: "a file".into(), cause: line.into() });
    String::from_utf8_lossy(&answer).lines().map(size).collect()
}

/// Many blobs through two processes, by id. Those over `max_bytes` are left out.
pub(crate) fn blobs(git: &Git, ids: &[&str], max_bytes: usize) -> Result<HashMap<String, Vec<u8>>, Error> {
    blobs_up_to(git, ids, |_| max_bytes)
}

pub(crate) fn blobs_up_to(
    git: &Git,
    ids: &[&str],
    max_bytes: impl Fn(&str) -> usize,
) -> Result<HashMap<String, Vec<u8>>, Error> {
    let sized = ids.iter().copied().zip(sizes(git, ids)?);
    let wanted: BTreeMap<&str, usize> = sized.filter(|&(id, size)| size <= max_bytes(id)).collect();
    let mut found = HashMap::new();
    if wanted.is_empty() {
        return Ok(found);
    }
    let request: String = wanted.keys().flat_map(|id| [id, "\n"]).collect();
    let answer = git.feed(&["cat-file", "--batch=%(objectname)"], request.as_bytes())?;
    let mut offset = 0;
    for (id, size) in wanted {
        let start = offset + id.len() + 1;
        let cut =
            || Error::Missing { what: format!("object {id}"), cause: "git's answer is cut short".into() };
        found.insert(id.to_owned(), answer.get(start..start + size).ok_or_else(cut)?.to_vec());
        offset = start + size + 1;
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    fn repository() -> (TempDir, Git) {
        let top = tempfile::tempdir().unwrap();
        let git = Git::at(top.path()).with_config("user.name", "test").with_config("user.email", "test");
        git.run(&["init", "-q"]).unwrap();
        (top, git)
    }

    fn written(git: &Git, command: &[&str], content: &[u8]) -> String {
        String::from_utf8(git.feed(command, content).unwrap()).unwrap().trim().to_owned()
    }

    fn blob(git: &Git, content: &str) -> String {
        written(git, &["hash-object", "-w", "--stdin"], content.as_bytes())
    }

    /// The tree holds these names as they are, even if one comes twice.
    fn commit(git: &Git, files: &[(&[u8], &str)]) -> String {
        let line = |(name, content): &(&[u8], &str)| {
            [format!("100644 blob {}\t", blob(git, content)).as_bytes(), name, b"\n"].concat()
        };
        let tree = written(git, &["mktree"], &files.iter().flat_map(line).collect::<Vec<_>>());
        written(git, &["commit-tree", "--no-gpg-sign", &tree], b"work")
    }

    #[test]
    fn a_listing_is_the_same_whichever_commit_it_is_derived_from() {
        let (_top, git) = repository();
        let commits = [
            commit(&git, &[(b"a", "1")]),
            commit(&git, &[(b"a", "2")]),
            commit(&git, &[(b"a", "1"), (b"a", "2")]),
            commit(&git, &[(b"a", "1"), (b"\xff", "1")]),
        ];
        let listings = commits.each_ref().map(|commit| Listing::of(&git, Some(commit)).unwrap());
        for (from, near) in listings.iter().enumerate() {
            for (to, commit) in commits.iter().enumerate() {
                assert_eq!(
                    near.beside(&git, Some(commit)).unwrap().entries,
                    listings[to].entries,
                    "{from} to {to}"
                );
            }
        }
    }

    #[test]
    fn a_derived_listing_reads_only_what_changed_and_uses_the_git_that_it_was_given() {
        let (_top, git) = repository();
        let [first, second, third] =
            ["1", "2", "3"].map(|content| commit(&git, &[(b"a", "1"), (b"b", content)]));
        let first = Listing::of(&git, Some(&first)).unwrap();
        let third = first.beside(&git, Some(&second)).unwrap().beside(&git, Some(&third)).unwrap();
        assert!(std::ptr::eq(first.get(b"a").unwrap(), third.get(b"a").unwrap()));
        assert_eq!((third.read("b"), third.read("c")), (Some(b"3".to_vec()), None));
        let elsewhere = third.beside(&Git::at("/elsewhere"), third.exactly.as_deref()).unwrap();
        assert_eq!(elsewhere.git().dir(), "/elsewhere");
    }

    #[test]
    fn each_blob_comes_whole_unless_it_is_too_large() {
        let (_top, git) = repository();
        let ids = ["one", "two\n", "", "three"].map(|content| blob(&git, content));
        let found = blobs(&git, &ids.each_ref().map(String::as_str), 4).unwrap();
        let contents = ids.map(|id| found.get(&id).map(|content| str::from_utf8(content).unwrap()));
        assert_eq!(contents, [Some("one"), Some("two\n"), Some(""), None]);
    }
}
