//! The files of one commit, read from git's objects. No working tree is involved.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use counterfoil_git::{Change, Entry, Error as GitError, Git};
use counterfoil_model::id::CommitId;
use counterfoil_model::log::OrLog;
use counterfoil_syntax::test_files::is_test_file;
use counterfoil_toolchain::Tree;

use crate::{Error, Result};

pub(crate) const LINK: u32 = 0o120_000;
pub(crate) const SUBMODULE: u32 = 0o160_000;

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;
/// Limits on reading test files that a change did not touch: how many, and the size of each.
const MAX_FILES: usize = 2000;
const MAX_TEST_FILE_BYTES: usize = 1 << 20;

/// A path, with its content.
pub(crate) type File = (String, Vec<u8>);

#[derive(Clone)]
pub(crate) struct FileList {
    pub(crate) git: Git,
    /// Paths are bytes, because a slot must distinguish names that are not UTF-8.
    entries: Rc<BTreeMap<Rc<[u8]>, Rc<Entry>>>,
    /// The commit, if these are exactly its files and its trees are sorted as git sorts them.
    commit: Option<CommitId>,
    /// [`Tree::read`] cannot fail, so its first error is kept here for [`FileList::read_with`].
    read_error: Rc<RefCell<Option<Error>>>,
}

impl FileList {
    /// With no commit, the list is empty.
    pub(crate) fn of(git: &Git, commit: Option<&CommitId>) -> Result<Self> {
        let read = |commit: &CommitId| {
            let raw = git.run(&["ls-tree", "-r", "-z", "--full-tree", "--end-of-options", commit])?;
            let records = raw.split(|&byte| byte == 0).filter(|record| !record.is_empty());
            let malformed = || GitError::Unreadable { command: format!("ls-tree {commit}") };
            records.map(parse_entry).collect::<Option<Vec<_>>>().ok_or_else(malformed)
        };
        let entries =
            commit.map_or(Ok(Vec::new()), |commit| read(commit).map_err(Error::missing_commit(commit)))?;
        let commit = commit.filter(|_| entries.is_sorted_by(|a, b| a.0 < b.0)).cloned();
        let entries = Rc::new(entries.into_iter().collect());
        Ok(Self { git: git.clone(), entries, commit, read_error: Rc::default() })
    }

    /// Like [`Self::of`], but much faster for a commit that differs little from this one.
    pub(crate) fn derive(&self, git: &Git, commit: Option<&CommitId>) -> Result<Self> {
        let changes = self.commit.as_ref().zip(commit).and_then(|(known, commit)| {
            if known == commit {
                Some(Vec::new())
            } else {
                git.changes(Some(known), commit).or_log("compare commits")
            }
        });
        // A name that is not UTF-8, or a tree with a duplicate name, makes the changes ambiguous.
        let mut seen = HashSet::new();
        let mut fits = |change: &Change| {
            seen.insert(change.path.clone())
                && !change.path.contains(char::REPLACEMENT_CHARACTER)
                && self.get(change.path.as_bytes()) == change.old.as_ref()
        };
        let Some(changes) = changes.filter(|changes| changes.iter().all(&mut fits)) else {
            return Self::of(git, commit);
        };
        let mut derived = Self { git: git.clone(), read_error: Rc::default(), ..self.clone() };
        derived.apply(&changes);
        Ok(Self { commit: commit.cloned(), ..derived })
    }

    pub(crate) fn apply(&mut self, changes: &[Change]) {
        for change in changes {
            let (entries, path) = (Rc::make_mut(&mut self.entries), change.path.as_bytes());
            match &change.new {
                Some(entry) => entries.insert(path.into(), entry.clone().into()),
                None => entries.remove(path),
            };
            self.commit = None;
        }
    }

    pub(crate) fn get(&self, path: &[u8]) -> Option<&Entry> {
        self.entries.get(path).map(Rc::as_ref)
    }

    /// Whether there is a file or a folder at this path.
    pub(crate) fn contains(&self, path: &[u8]) -> bool {
        self.get(path).is_some() || self.under(path).next().is_some()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], &Entry)> {
        self.entries.iter().map(|(path, entry)| (&**path, &**entry))
    }

    /// The files in a folder, at any depth. The empty path is the root.
    pub(crate) fn under(&self, folder: &[u8]) -> impl Iterator<Item = (&[u8], &Entry)> + use<'_> {
        let prefix = if folder.is_empty() { Vec::new() } else { [folder, b"/"].concat() };
        let from = self.entries.range(Rc::from(&prefix[..])..);
        from.take_while(move |(path, _)| path.starts_with(&prefix)).map(|(path, entry)| (&**path, &**entry))
    }

    /// Where a path leads once its links are followed. None if it leaves the tree or loops.
    pub(crate) fn resolve(&self, path: &str) -> Result<Option<String>> {
        let mut remaining: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
        let mut resolved: Vec<String> = Vec::new();
        let mut links = 0;
        while let Some(part) = remaining.pop() {
            match part.as_str() {
                "" | "." => continue,
                ".." if resolved.pop().is_none() => return Ok(None),
                ".." => continue,
                _ => resolved.push(part),
            }
            if let Some(link) = self.get(resolved.join("/").as_bytes()).filter(|entry| entry.mode == LINK) {
                let target = String::from_utf8_lossy(&self.content(link)?).into_owned();
                links += 1;
                if links > MAX_LINKS || target.starts_with('/') {
                    return Ok(None);
                }
                resolved.pop();
                remaining.extend(target.rsplit('/').map(str::to_owned));
            }
        }
        Ok(Some(resolved.join("/")))
    }

    /// Calls `reader` with the files, and fails if git could not provide one that it asked for.
    pub(crate) fn read_with<T>(&self, reader: impl FnOnce(&dyn Tree) -> T) -> Result<T> {
        let answer = reader(self);
        self.read_error.take().map_or(Ok(answer), Err)
    }

    /// The first test files that are wanted, with their content.
    pub(crate) fn test_files(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<File>> {
        self.read_matching(|path| is_test_file(path) && is_wanted(path), MAX_TEST_FILE_BYTES)
    }

    /// The first files that are wanted, with their content. Those over `max_bytes` are left out.
    pub(crate) fn read_matching(&self, wanted: impl Fn(&str) -> bool, max_bytes: usize) -> Result<Vec<File>> {
        let files = self.iter().filter_map(|(path, entry)| Some((str::from_utf8(path).ok()?, entry)));
        let files = files.filter(|(path, entry)| entry.mode != SUBMODULE && wanted(path));
        self.contents(files.take(MAX_FILES).collect(), max_bytes)
    }

    /// The text files of `commit`, which this lists, that contain one of the terms. None if there are too many.
    pub(crate) fn search(&self, commit: &CommitId, terms: &BTreeSet<String>) -> Result<Option<Vec<File>>> {
        let mut args = vec!["grep", "--no-color", "--no-recurse-submodules", "--full-name", "-lzIF"];
        args.extend(terms.iter().flat_map(|term| ["-e", term]));
        args.extend([commit.as_str(), "--", ":/"]);
        let git = self.git.with_env("GIT_LITERAL_PATHSPECS", "0");
        let found = git.run_unchecked(&args)?;
        // It exits 1 if it finds nothing. After another failure, running it again gives git's error.
        let names = if matches!(found.exit, Some(0 | 1)) { found.stdout } else { git.run(&args)? };
        let paths = names.split(|&byte| byte == 0).filter_map(|name| name.get(commit.len() + 1..));
        let files: Vec<_> =
            paths.filter_map(|path| Some((str::from_utf8(path).ok()?, self.get(path)?))).collect();
        (files.len() <= MAX_FILES).then(|| self.contents(files, MAX_TEST_FILE_BYTES)).transpose()
    }

    fn contents(&self, files: Vec<(&str, &Entry)>, max_bytes: usize) -> Result<Vec<File>> {
        let ids: Vec<&str> = files.iter().map(|(_, entry)| entry.id.as_str()).collect();
        let blobs = read_blobs(&self.git, &ids, |_| max_bytes)?;
        let read = |(path, entry): (&str, &Entry)| Some((path.to_owned(), blobs.get(&entry.id)?.clone()));
        Ok(files.into_iter().filter_map(read).collect())
    }

    fn defer_error<T>(&self, result: Result<Option<T>>) -> Option<T> {
        result.map_err(|error| _ = self.read_error.borrow_mut().get_or_insert(error)).ok()?
    }

    fn content(&self, entry: &Entry) -> Result<Vec<u8>> {
        Ok(self.git.run(&["cat-file", "blob", &entry.id])?)
    }

    fn read_file(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let Some(real) = self.resolve(path)? else { return Ok(None) };
        let entry = self.get(real.as_bytes()).filter(|entry| entry.mode != SUBMODULE);
        entry.map(|entry| self.content(entry)).transpose()
    }
}

impl Tree for FileList {
    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.defer_error(self.read_file(path))
    }

    fn files_at(&self, path: &str) -> Vec<String> {
        let Some(real) = self.defer_error(self.resolve(path)) else { return Vec::new() };
        if self.get(real.as_bytes()).is_some() {
            return vec![path.to_owned()];
        }
        let under_given_path = |(name, _): (&[u8], &Entry)| {
            let rest = String::from_utf8_lossy(&name[real.len()..]);
            format!("{path}/{}", rest.trim_start_matches('/')).trim_start_matches('/').to_owned()
        };
        self.under(real.as_bytes()).map(under_given_path).collect()
    }
}

fn parse_entry(record: &[u8]) -> Option<(Rc<[u8]>, Rc<Entry>)> {
    let tab = record.iter().position(|&byte| byte == b'\t')?;
    let (mode, rest) = str::from_utf8(&record[..tab]).ok()?.split_once(' ')?;
    let entry = Entry { mode: u32::from_str_radix(mode, 8).ok()?, id: rest.split_once(' ')?.1.to_owned() };
    Some((record[tab + 1..].into(), entry.into()))
}

/// The size of each blob, in order.
pub(crate) fn blob_sizes(git: &Git, ids: &[&str]) -> Result<Vec<usize>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let answer =
        git.run_with_input(&["cat-file", "--batch-check=%(objectsize)"], (ids.join("\n") + "\n").as_bytes())?;
    let missing = |line: &str| GitError::MissingObject(line.trim_end_matches(" missing").into());
    let size = |line: &str| {
        line.parse().map_err(|_| Error::Missing { what: "a file".into(), source: missing(line) })
    };
    String::from_utf8_lossy(&answer).lines().map(size).collect()
}

/// Reads any number of blobs, by id, with two processes. One that is over its `max_bytes` is left out.
pub(crate) fn read_blobs(
    git: &Git,
    ids: &[&str],
    max_bytes: impl Fn(&str) -> usize,
) -> Result<HashMap<String, Vec<u8>>> {
    let sized = ids.iter().copied().zip(blob_sizes(git, ids)?);
    let wanted: BTreeMap<&str, usize> = sized.filter(|&(id, size)| size <= max_bytes(id)).collect();
    let mut found = HashMap::new();
    if wanted.is_empty() {
        return Ok(found);
    }
    let request: String = wanted.keys().flat_map(|id| [id, "\n"]).collect();
    let answer = git.run_with_input(&["cat-file", "--batch=%(objectname)"], request.as_bytes())?;
    let mut offset = 0;
    for (id, size) in wanted {
        let start = offset + id.len() + 1;
        let source = || GitError::Unreadable { command: "cat-file --batch".into() };
        let truncated = || Error::Missing { what: format!("object {id}"), source: source() };
        found.insert(id.to_owned(), answer.get(start..start + size).ok_or_else(truncated)?.to_vec());
        offset = start + size + 1;
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Fixture;

    #[test]
    fn a_list_is_the_same_whichever_commit_it_is_derived_from() {
        let fixture @ Fixture { git, .. } = &Fixture::new();
        let commits = [
            fixture.commit(&[(b"a", "1")]),
            fixture.commit(&[(b"a", "2")]),
            fixture.commit(&[(b"a", "1"), (b"a", "2")]),
            fixture.commit(&[(b"a", "1"), (b"\xff", "1")]),
        ];
        let lists = commits.each_ref().map(|commit| FileList::of(git, Some(commit)).unwrap());
        for (from, near) in lists.iter().enumerate() {
            for (to, commit) in commits.iter().enumerate() {
                let derived = near.derive(git, Some(commit)).unwrap();
                assert_eq!(derived.entries, lists[to].entries, "{from} to {to}");
            }
        }
    }

    #[test]
    fn a_derived_list_reads_only_what_changed_and_uses_the_given_git() {
        let fixture @ Fixture { git, .. } = &Fixture::new();
        let [first, second, third] = ["1", "2", "3"].map(|text| fixture.commit(&[(b"a", "1"), (b"b", text)]));
        let first = FileList::of(git, Some(&first)).unwrap();
        let third = first.derive(git, Some(&second)).unwrap().derive(git, Some(&third)).unwrap();
        assert!(std::ptr::eq(first.get(b"a").unwrap(), third.get(b"a").unwrap()));
        assert_eq!((third.read("b"), third.read("c")), (Some(b"3".to_vec()), None));
        let elsewhere = third.derive(&Git::at("/elsewhere"), third.commit.as_ref()).unwrap();
        assert_eq!(elsewhere.git.dir(), "/elsewhere");
    }

    #[test]
    fn each_blob_is_read_in_full_unless_it_is_too_large() {
        let Fixture { git, .. } = &Fixture::new();
        let ids = ["one", "two\n", "", "three"].map(|content| git.write_blob(content.as_bytes()).unwrap());
        let found = read_blobs(git, &ids.each_ref().map(String::as_str), |_| 4).unwrap();
        let contents = ids.map(|id| found.get(&id).map(|content| str::from_utf8(content).unwrap()));
        assert_eq!(contents, [Some("one"), Some("two\n"), Some(""), None]);
    }
}
