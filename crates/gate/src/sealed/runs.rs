//! Lays the sealed files over a version, and runs a command on it with nothing shown or kept.

use std::collections::BTreeSet;

use counterfoil_git::Change;
use counterfoil_model::scope::Scope;
use counterfoil_model::spec::{Check, Spec};
use counterfoil_model::verdict::{Finding, Isolation};
use counterfoil_syntax::Language;
use counterfoil_syntax::test_files::is_test_file;

use super::findings;
use super::suite::{Pair, Seen, Suite};
use crate::bench::{Bench, Request};
use crate::listing::Listing;
use crate::runs::given;
use crate::version::{Content, Version};
use crate::{Error, Gate, SealedFile, Work, scope};

#[derive(Clone, Copy)]
pub(super) enum Side<'r> {
    Base,
    /// With its report.
    Commit(Option<&'r [u8]>),
}

pub(super) struct SealedRuns<'r, 'a> {
    bench: Bench<'a>,
    spec: &'r Spec,
    sealed: &'r [SealedFile],
    files: Scope,
    /// Whether an earlier result will do, for a run without the sealed files.
    pub may_reuse: bool,
}

impl<'r, 'a> SealedRuns<'r, 'a> {
    pub fn open(
        gate: &'a Gate<'a>,
        spec: &'r Spec,
        sealed: &'r [SealedFile],
        near: &Listing,
        base: &Version,
    ) -> Result<Self, Error> {
        if sealed.is_empty() {
            return Err(Error::NoSealedTests);
        }
        let mut bench = Bench::open(gate, near)?;
        bench.set_base(base);
        Ok(Self { bench, spec, sealed, files: scope("Files", &spec.files)?, may_reuse: true })
    }

    pub fn isolation(&self) -> Isolation {
        self.bench.isolation()
    }

    /// The version with the sealed files, less any file among `changes` that would be loaded in place of one.
    pub fn over(&self, version: &Version, changes: &[Change]) -> Version {
        let mut version = Version { is_landed: false, ..version.clone() };
        let added = changes.iter().filter(|change| change.old.is_none()).map(|change| &change.path);
        for path in added.filter(|path| self.sealed.iter().any(|file| shadows(path, &file.path))) {
            version.laid.insert(path.clone(), None);
        }
        for file in self.sealed {
            let mode = if file.is_executable { 0o100_755 } else { 0o100_644 };
            version.laid.insert(file.path.clone(), Some((mode, Content::Made(file.content.clone()))));
        }
        version
    }

    /// Each of the order's commands.
    pub fn on_base(&mut self, base: &Version) -> Result<Vec<(&'r Check, Pair)>, Error> {
        let (laid, spec) = (self.over(base, &[]), self.spec);
        let mut pair = |check| {
            Ok((
                check,
                Pair {
                    plain: self.plain(base, Side::Base, check)?,
                    laid: self.secret(&laid, Side::Base, check)?,
                },
            ))
        };
        spec.checks().filter(|check| check.command().is_some()).map(&mut pair).collect()
    }

    pub fn plain(&mut self, version: &Version, side: Side, check: &Check) -> Result<Seen, Error> {
        self.run(version, side, check, false)
    }

    pub fn secret(&mut self, version: &Version, side: Side, check: &Check) -> Result<Seen, Error> {
        self.run(version, side, check, true)
    }

    fn run(&mut self, version: &Version, side: Side, check: &Check, is_secret: bool) -> Result<Seen, Error> {
        let (place, report) = match (side, is_secret) {
            (Side::Base, false) => ("the base", None),
            (Side::Base, true) => ("the base with the sealed tests", None),
            (Side::Commit(report), false) => ("the commit", report),
            (Side::Commit(report), true) => ("the commit with the sealed tests", report),
        };
        let ran = self.bench.run(&Request {
            version,
            place,
            what: &check.to_string(),
            command: check.command().unwrap_or_default(),
            report: given(self.spec, report),
            files: &self.files,
            may_reuse: self.may_reuse && !is_secret,
            timeout: None,
            is_secret,
        })?;
        let has_failed_setup = ran.failed_setup.is_some();
        Ok(Seen { reading: ran.reading, exit: ran.run.exit, results: ran.results, has_failed_setup })
    }

    /// The sealed tests must not owe their green to the work's helpers, fixtures or tests. So they are run once
    /// more, with those as the base has them. If they cannot even load then, that shows nothing.
    pub fn with_old_helpers<'p>(
        &mut self,
        work: &Work,
        suite: &Suite,
        laid: &Version,
        changes: &[Change],
        tried: impl Iterator<Item = (&'p Check, &'p Pair, Pair)>,
    ) -> Result<Option<Finding>, Error> {
        let is_ordered = |path: &str| !work.is_self_written && self.files.names_exactly(path);
        let is_helper = |path: &str| is_test_file(path) && !laid.laid.contains_key(path) && !is_ordered(path);
        let helpers: Vec<&Change> = changes.iter().filter(|change| is_helper(&change.path)).collect();
        let (mut version, mut failing) = (laid.clone(), BTreeSet::new());
        for change in &helpers {
            version.lay(&Change { path: change.path.clone(), old: None, new: change.old.clone() });
        }
        for (check, before, now) in tried.filter(|_| !helpers.is_empty()) {
            let laid = self.secret(&version, Side::Commit(work.report), check)?;
            failing.extend(suite.failing(before, &Pair { laid, ..now }));
        }
        let paths = helpers.into_iter().map(|change| change.path.clone()).collect();
        Ok((!failing.is_empty()).then(|| findings::bent(&failing, paths)))
    }
}

/// Whether an import could find `path` in place of a sealed file: a package or compiled module of the same name.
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
