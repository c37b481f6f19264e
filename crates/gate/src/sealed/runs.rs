//! Adds the sealed files to a version, and runs a command on it with nothing shown or kept.

use std::collections::BTreeSet;

use counterfoil_git::Change;
use counterfoil_model::spec::{Check, Spec};
use counterfoil_model::verdict::Finding;
use counterfoil_syntax::Language;
use counterfoil_syntax::test_files::is_test_file;

use super::findings;
use super::suite::{Observed, RunPair, Suite};
use crate::runner::CheckOutcome;
use crate::runs::{RunKind, Runs};
use crate::version::Version;
use crate::{Result, SealedFile, Work};

pub(super) struct SealedRuns<'a> {
    pub runs: Runs<'a>,
    pub files: &'a [SealedFile],
}

impl SealedRuns<'_> {
    /// The version with the sealed files, and without any added file that would be loaded instead of one.
    fn add_files(&self, version: &Version, changes: &[Change]) -> Version {
        let mut version = Version { is_landed: false, ..version.clone() };
        let added = changes.iter().filter(|change| change.old.is_none()).map(|change| &change.path);
        for path in added.filter(|path| self.files.iter().any(|file| shadows(path, &file.path))) {
            version.set(path, None);
        }
        for file in self.files {
            let mode = if file.is_executable { 0o100_755 } else { 0o100_644 };
            version.write(&file.path, mode, file.content.clone());
        }
        version
    }

    /// Runs each of the order's commands.
    pub fn on_base<'s>(&mut self, spec: &'s Spec) -> Result<Vec<(&'s Check, RunPair)>> {
        let (base, with_files) = (self.runs.base.clone(), self.add_files(&self.runs.base, &[]));
        let pair = |check| {
            let without = self.run(&base, RunKind::Base, check)?;
            Ok((check, RunPair { without, sealed: self.run(&with_files, RunKind::BaseWithSealed, check)? }))
        };
        spec.checks().filter(|check| check.command().is_some()).map(pair).collect()
    }

    pub fn on_commit(&mut self, check: &Check, changes: &[Change]) -> Result<RunPair> {
        let (commit, with_files) = (self.runs.commit.clone(), self.add_files(&self.runs.commit, changes));
        let without = self.run(&commit, RunKind::Commit, check)?;
        Ok(RunPair { without, sealed: self.run(&with_files, RunKind::CommitWithSealed, check)? })
    }

    fn run(&mut self, version: &Version, run_kind: RunKind, check: &Check) -> Result<Observed> {
        let CheckOutcome { kind, run, results, failed_setup, .. } =
            self.runs.run(version, run_kind, check)?;
        Ok(Observed { kind, exit: run.exit, results, has_failed_setup: failed_setup.is_some() })
    }

    /// The sealed tests must not pass only because of the work's helpers, fixtures or tests. So they run once
    /// more, with the base's versions of those. If they cannot even load then, that shows nothing.
    pub fn with_old_helpers<'p>(
        &mut self,
        work: &Work,
        suite: &Suite,
        changes: &[Change],
        runs: impl Iterator<Item = (&'p Check, &'p RunPair, RunPair)>,
    ) -> Result<Option<Finding>> {
        let (mut version, mut failing) = (self.add_files(&self.runs.commit, changes), BTreeSet::new());
        let is_in_order = |path: &str| !work.is_self_written && self.runs.files.names_exactly(path);
        let is_helper =
            |path: &str| is_test_file(path) && !version.overlay.contains_key(path) && !is_in_order(path);
        let helpers: Vec<&Change> = changes.iter().filter(|change| is_helper(&change.path)).collect();
        helpers.iter().for_each(|change| version.set(&change.path, change.old.as_ref()));
        for (check, before, now) in runs.filter(|_| !helpers.is_empty()) {
            let sealed = self.run(&version, RunKind::CommitWithSealed, check)?;
            failing.extend(suite.failing(before, &RunPair { sealed, ..now }));
        }
        let paths = helpers.into_iter().map(|change| change.path.clone()).collect();
        Ok((!failing.is_empty()).then(|| findings::needs_test_edits(&failing, paths)))
    }
}

/// Whether an import could find `path` instead of a sealed file: a package or compiled module of the same name.
fn shadows(path: &str, sealed: &str) -> bool {
    let is_imported = matches!(Language::of(sealed), Some(Language::Python | Language::JavaScript));
    let Some((module, _)) = sealed.rsplit_once('.').filter(|_| is_imported && is_test_file(sealed)) else {
        return false;
    };
    let (folder, name) = module.split_at(module.rfind('/').map_or(0, |slash| slash + 1));
    let is_module = |rest: &str| {
        let is_other_extension =
            !rest[1..].contains(['.', '/']) && Language::of(path) == Language::of(sealed);
        rest.starts_with("/__init__.")
            || rest.starts_with('.') && (is_other_extension || rest.ends_with(".so"))
    };
    path.strip_prefix(module).is_some_and(|rest| rest.starts_with(['.', '/']) && is_module(rest))
        || path.starts_with(&format!("{folder}__pycache__/{name}."))
}

#[cfg(test)]
mod tests {
    use super::shadows;

    #[test]
    fn a_module_of_the_same_name_shadows_a_sealed_file_and_a_neighbour_does_not() {
        for (path, sealed, expected) in [
            ("tests/test_a/__init__.py", "tests/test_a.py", true),
            ("tests/test_a.cpython-312-x86_64-linux-gnu.so", "tests/test_a.py", true),
            ("tests/__pycache__/test_a.cpython-312.pyc", "tests/test_a.py", true),
            ("test/expect.js", "test/expect.ts", true),
            ("test/expect.test.js", "test/expect.js", false),
            ("tests/test_a.json", "tests/test_a.py", false),
            ("tests/test_a/input.txt", "tests/test_a.py", false),
            ("tests/test_ab.py", "tests/test_a.py", false),
        ] {
            assert_eq!(shadows(path, sealed), expected, "{path}");
        }
    }
}
