//! The versions that a verdict runs checks on, each a mixture of the base's files and the work's.

use std::collections::HashSet;

use counterfoil_git::Change;
use counterfoil_syntax::{Edit, Language, MAX_SOURCE_BYTES, test_code};
use counterfoil_toolchain::{Tree, config, scripts};

use crate::Error;
use crate::difference::Difference;
use crate::listing::{Listing, SUBMODULE, blobs};
use crate::version::{Content, Version};

/// How many files are read to be gutted or mutated.
const MAX_SOURCE_FILES: usize = 2000;

impl Difference<'_> {
    /// The base with the submitted tests laid over it.
    pub(crate) fn with_new_tests(&self, command: &str, after: &Listing) -> Result<Version, Error> {
        let scripts = started_scripts(command, after)?;
        let mut version = self.without.clone();
        for change in &self.changes {
            if scripts.contains(&change.path) && is_test_script(change, command) || self.is_test(&change.path)
            {
                version.lay(change);
            } else {
                self.lay_made(&mut version, change, |edit| {
                    test_code::overlay(&edit.path, edit.before.as_ref()?, edit.after.as_ref()?)
                });
            }
        }
        Ok(version)
    }

    /// The commit, with the base's versions of those test files and inline tests that are `wanted`.
    pub(crate) fn with_old_tests(&self, wanted: impl Fn(&Change) -> bool) -> Version {
        let mut version = Version::at(Some(self.work.commit));
        for change in self.changes.iter().filter(|change| wanted(change)) {
            if self.is_test(&change.path) {
                version.undo(change);
            } else {
                self.lay_made(&mut version, change, |edit| {
                    test_code::overlay(&edit.path, edit.after.as_ref()?, edit.before.as_ref()?)
                });
            }
        }
        version
    }

    /// The same, with the base's versions of the files that say where the tests are. None if those are unchanged.
    pub(crate) fn with_old_configuration(&self, version: &Version) -> Option<Version> {
        let mut older = version.clone();
        let changed =
            self.changes.iter().filter(|it| config::is_configuration(&it.path) || is_manifest(&it.path));
        changed.for_each(|change| older.undo(change));
        Some(older).filter(|older| older != version)
    }

    /// A snapshot or a fixture that both sides have.
    pub(crate) fn is_rewritten_data(change: &Change) -> bool {
        change.old.is_some() && change.new.is_some() && Language::of(&change.path).is_none()
    }

    /// The commit, with every function that it adds or changes doing nothing. None if it has no such function.
    pub(crate) fn gutted(&self) -> Option<Version> {
        let mut version = Version::at(Some(self.work.commit));
        for change in self.changes.iter().filter(|change| !self.is_test(&change.path)) {
            self.lay_made(&mut version, change, counterfoil_syntax::stubs::stub_changed_functions);
        }
        Some(version).filter(|version| !version.laid.is_empty())
    }

    /// The commit, with every function in the languages of its changed tests doing nothing.
    pub(crate) fn all_gutted(&self, after: &Listing) -> Result<Option<Version>, Error> {
        let languages: HashSet<Language> =
            self.changes.iter().filter_map(|change| Language::of(&change.path)).collect();
        let mut version = Version::at(Some(self.work.commit));
        for (path, mode, bytes) in self.source_files(after, &languages)? {
            let edit = Edit { path, before: None, after: Some(bytes) };
            version.laid.extend(
                counterfoil_syntax::stubs::stub_changed_functions(&edit)
                    .map(|text| (edit.path, Some((mode, Content::Made(text))))),
            );
        }
        Ok(Some(version).filter(|version| !version.laid.is_empty()))
    }

    /// Each with git's mode and its content.
    pub(crate) fn source_files(
        &self,
        after: &Listing,
        languages: &HashSet<Language>,
    ) -> Result<Vec<(String, u32, Vec<u8>)>, Error> {
        let is_code =
            |path: &str| Language::of(path).is_some_and(|it| languages.contains(&it)) && !self.is_test(path);
        let files = after.iter().filter_map(|(path, entry)| Some((str::from_utf8(path).ok()?, entry)));
        let files = files.filter(|(path, entry)| entry.mode != SUBMODULE && is_code(path));
        let files: Vec<_> = files.take(MAX_SOURCE_FILES).collect();
        let ids: Vec<&str> = files.iter().map(|(_, entry)| entry.id.as_str()).collect();
        let contents = blobs(after.git(), &ids, MAX_SOURCE_BYTES)?;
        let read = files
            .into_iter()
            .map(|(path, entry)| Some((path.to_owned(), entry.mode, contents.get(&entry.id)?.clone())));
        Ok(read.flatten().collect())
    }

    pub(crate) fn starts_a_new_script(&self, command: &str, after: &Listing) -> Result<bool, Error> {
        let scripts = started_scripts(command, after)?;
        Ok(self.changes.iter().any(|change| change.old.is_none() && scripts.contains(&change.path)))
    }

    fn lay_made(&self, version: &mut Version, change: &Change, make: impl Fn(&Edit) -> Option<Vec<u8>>) {
        if let (Some(entry), Some(content)) = (&change.new, self.edit(&change.path).and_then(make)) {
            version.laid.insert(change.path.clone(), Some((entry.mode, Content::Made(content))));
        }
    }
}

fn started_scripts(command: &str, files: &Listing) -> Result<Vec<String>, Error> {
    files.consult(|tree| scripts::executed(command, &Manifests(tree)))
}

/// Whether a script that a `test:` check starts is the test, rather than the program under test.
fn is_test_script(change: &Change, command: &str) -> bool {
    let name = change.path.rsplit('/').next().unwrap_or_default().to_lowercase();
    let mut words = name.split(|c: char| !c.is_alphabetic());
    let named_so = words.any(|word| ["test", "tests", "check", "checks", "spec"].contains(&word));
    // In `sh greet.sh | grep hello`, the command itself does the testing.
    let mut words = command.split(|c: char| c.is_whitespace() || "|;&(".contains(c));
    let judges_itself = command.contains("$(") || words.any(|word| ["grep", "diff", "cmp"].contains(&word));
    named_so || change.old.is_none() && !judges_itself
}

/// Shows every script as empty, so that only those are found that a command starts itself, or
/// through `npm run`, `make` and the like. What a test script starts in turn is what it tests.
struct Manifests<'a>(&'a dyn Tree);

impl Tree for Manifests<'_> {
    /// What a pattern takes in is a test only if its name says so.
    fn files_at(&self, _: &str) -> Vec<String> {
        Vec::new()
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.0.read(path).map(|content| if is_manifest(path) { content } else { Vec::new() })
    }
}

fn is_manifest(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
    ["package.json", "makefile", "gnumakefile", "justfile"].contains(&name.as_str())
}

#[cfg(test)]
mod cases {
    use counterfoil_git::Entry;

    use super::*;

    #[test]
    fn a_script_is_the_test_if_it_is_named_so_or_new_and_not_itself_tested() {
        for (path, is_new, command, expected) in [
            ("ci/self-check.sh", false, "sh ci/self-check.sh | grep ok", true),
            ("prove.sh", true, "sh prove.sh", true),
            ("greet.sh", false, "sh greet.sh", false),
            ("greet.sh", true, "sh greet.sh|grep hi", false),
            ("greet.sh", true, "test $(sh greet.sh) = hi", false),
        ] {
            let entry = Entry { mode: 0o100_644, id: String::new() };
            let change =
                Change { path: path.into(), old: (!is_new).then(|| entry.clone()), new: Some(entry) };
            assert_eq!(is_test_script(&change, command), expected, "{command}");
        }
    }
}
