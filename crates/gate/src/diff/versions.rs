//! The versions that a verdict runs checks on, each a mix of the base's files and the work's.

use std::collections::HashSet;

use counterfoil_git::Change;
use counterfoil_model::spec::Check;
use counterfoil_syntax::stubs::stub_changed_functions;
use counterfoil_syntax::{Edit, Language, MAX_SOURCE_BYTES, test_code};
use counterfoil_toolchain::{Tree, config, scripts};

use super::Diff;
use crate::Result;
use crate::file_list::File;
use crate::version::Version;

impl Diff<'_> {
    /// The base with the submitted tests.
    pub(crate) fn with_new_tests(&self, check: &Check) -> Result<Version> {
        let command = check.command().unwrap_or_default();
        let (scripts, mut version) = (self.started_scripts(command)?, self.without.clone());
        for change in &self.changes {
            if self.is_test(&change.path) || scripts.contains(&change.path) && is_test_script(change, command)
            {
                version.set(&change.path, change.new.as_ref());
            } else {
                self.set_derived(&mut version, change, |edit| {
                    test_code::overlay(&edit.path, edit.before.as_ref()?, edit.after.as_ref()?)
                });
            }
        }
        Ok(version)
    }

    /// The commit, with the base's versions of those test files and inline tests that are `wanted`.
    pub(crate) fn with_old_tests(&self, wanted: impl Fn(&Change) -> bool) -> Version {
        let mut version = Version::at(self.work.commit);
        for change in self.changes.iter().filter(|change| wanted(change)) {
            if self.is_test(&change.path) {
                version.set(&change.path, change.old.as_ref());
            } else {
                self.set_derived(&mut version, change, |edit| {
                    test_code::overlay(&edit.path, edit.after.as_ref()?, edit.before.as_ref()?)
                });
            }
        }
        version
    }

    /// `version`, with the base's versions of the files that configure where the tests are. None if those are unchanged.
    pub(crate) fn with_old_configuration(&self, version: &Version) -> Option<Version> {
        let mut older = version.clone();
        let changed =
            self.changes.iter().filter(|it| config::is_configuration(&it.path) || is_manifest(&it.path));
        changed.for_each(|change| older.set(&change.path, change.old.as_ref()));
        Some(older).filter(|older| older != version)
    }

    /// A snapshot or a fixture that both sides have.
    pub(crate) fn is_rewritten_data(change: &Change) -> bool {
        change.old.is_some() && change.new.is_some() && Language::of(&change.path).is_none()
    }

    /// The commit, with a stub for every function that it adds or changes. None if it has no such function.
    pub(crate) fn gutted(&self) -> Option<Version> {
        let mut version = Version::at(self.work.commit);
        for change in self.changes.iter().filter(|change| !self.is_test(&change.path)) {
            self.set_derived(&mut version, change, stub_changed_functions);
        }
        Some(version).filter(|version| !version.overlay.is_empty())
    }

    /// The commit, with a stub for every function in the languages of its changed tests.
    pub(crate) fn all_gutted(&self) -> Result<Option<Version>> {
        let languages = self.changes.iter().filter_map(|change| Language::of(&change.path)).collect();
        let mut version = Version::at(self.work.commit);
        for (path, bytes) in self.source_files(&languages)? {
            let entry = self.after.get(path.as_bytes());
            let edit = Edit { path, before: None, after: Some(bytes) };
            if let Some((entry, text)) = entry.zip(stub_changed_functions(&edit)) {
                version.write(&edit.path, entry.mode, text);
            }
        }
        Ok(Some(version).filter(|version| !version.overlay.is_empty()))
    }

    /// The commit's files in these languages, other than tests.
    pub(crate) fn source_files(&self, languages: &HashSet<Language>) -> Result<Vec<File>> {
        let is_code =
            |path: &str| Language::of(path).is_some_and(|it| languages.contains(&it)) && !self.is_test(path);
        self.after.read_matching(is_code, MAX_SOURCE_BYTES)
    }

    pub(crate) fn starts_a_new_script(&self, command: &str) -> Result<bool> {
        let scripts = self.started_scripts(command)?;
        Ok(self.changes.iter().any(|change| change.old.is_none() && scripts.contains(&change.path)))
    }

    fn started_scripts(&self, command: &str) -> Result<Vec<String>> {
        self.after.read_with(|tree| scripts::executed(command, &OnlyManifests(tree)))
    }

    /// Replaces a changed file with what `make` derives from its edit, if anything.
    fn set_derived(&self, version: &mut Version, change: &Change, make: impl Fn(&Edit) -> Option<Vec<u8>>) {
        if let (Some(entry), Some(content)) = (&change.new, self.edit(&change.path).and_then(make)) {
            version.write(&change.path, entry.mode, content);
        }
    }
}

/// Whether a script that a `test:` check starts is the test, rather than the program under test.
fn is_test_script(change: &Change, command: &str) -> bool {
    let name = change.path.rsplit('/').next().unwrap_or_default().to_lowercase();
    let mut words = name.split(|c: char| !c.is_alphabetic());
    let has_test_name = words.any(|word| ["test", "tests", "check", "checks", "spec"].contains(&word));
    // In `sh greet.sh | grep hello`, the command itself does the testing.
    let mut words = command.split(|c: char| c.is_whitespace() || "|;&(".contains(c));
    let asserts_itself = command.contains("$(") || words.any(|word| ["grep", "diff", "cmp"].contains(&word));
    has_test_name || change.old.is_none() && !asserts_itself
}

/// Shows every script as empty, so that only those are found that a command starts itself, or
/// through `npm run`, `make` and the like. What a test script starts in turn is what it tests.
struct OnlyManifests<'a>(&'a dyn Tree);

impl Tree for OnlyManifests<'_> {
    /// A file that a glob matches is a test only if it is named like one.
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
mod tests {
    use counterfoil_git::Entry;

    use super::*;

    #[test]
    fn a_script_is_the_test_if_it_is_named_like_one_or_it_is_new_and_not_itself_tested() {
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
