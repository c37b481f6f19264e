//! Compares how the tools would run on the base and on the work.

use std::collections::BTreeSet;

use counterfoil_shell::effects::glob;
use counterfoil_syntax::path::{file_name, folder_of, is_within, join, relative};
use counterfoil_syntax::test_code::find_tests;
use counterfoil_syntax::test_files::{is_named_as_test, is_test_file};
use counterfoil_syntax::words::among;
use counterfoil_syntax::{Language, Source};

use super::selection::{Selection, is_opaque};
use super::settings::{Run, Setting};
use super::{ConfigChange, Tampering, is_sample};
use crate::tool::{Kind, Steering};
use crate::{Tree, ecosystems, read_text};

/// So many test files are read to settle one question. Past that, the answer goes against the change.
const MAX_FILES_READ: usize = 500;

#[derive(Default)]
pub(super) struct Sides {
    pub base: Vec<Run>,
    pub work: Vec<Run>,
    /// The scripts and task files on the way to the runs.
    pub files: BTreeSet<String>,
    /// Otherwise only what is written in those files counts.
    pub counts_configuration: bool,
}

impl Sides {
    pub fn compare(&self, change: &ConfigChange) -> Vec<Tampering> {
        let configuration = self.base.iter().chain(&self.work).flat_map(|run| &run.files);
        let files = configuration.filter(|_| self.counts_configuration).chain(&self.files);
        let changed: Vec<&String> = files.filter(|path| change.alters(path)).collect();
        let Some(&first) = changed.first() else { return Vec::new() };
        let mut tests = change.base.files_at("");
        tests.retain(|path| is_test_file(path) && !is_sample(path));
        let mut found = self.loosened(change, &tests);
        found.extend(self.lost(change));
        found.extend(self.left_out(change, &tests));
        // The cause lies in a changed file, though the setting may not.
        let blame = |found: Tampering| match change.alters(&found.path) {
            true => changed.contains(&&found.path).then_some(found),
            false => Some(Tampering { path: first.clone(), ..found }),
        };
        found.into_iter().filter_map(blame).collect()
    }

    /// New settings that make fewer tests run or fail.
    fn loosened(&self, change: &ConfigChange, tests: &[String]) -> Vec<Tampering> {
        let mut found = Vec::new();
        for run in &self.work {
            let old = || self.base.iter().filter(|old| old.tool.name == run.tool.name);
            let is_kept = |old: &Run| {
                self.work
                    .iter()
                    .any(|new| new.args == old.args && new.folder == old.folder && !std::ptr::eq(new, run))
            };
            // A further run takes nothing from those that there were, and nor do a project's first tests.
            let is_extra = old().next().is_some() && old().all(is_kept)
                || self.base.iter().all(|old| old.tool.defaults.is_empty()) && old().next().is_none();
            for setting in run.settings.iter().filter(|setting| !(is_extra && setting.origin.is_argument)) {
                let is_old = match setting.kind {
                    Kind::Loads => self
                        .base
                        .iter()
                        .flat_map(|run| &run.settings)
                        .any(|old| stem(&old.value) == stem(&setting.value)),
                    _ => old().flat_map(|run| &run.settings).any(|old| is_same(old, setting)),
                };
                if !is_old && loosens(setting, change, tests) {
                    found.push(told(setting, format!("adds `{}`", setting.shown)));
                }
            }
        }
        found
    }

    /// Demands that are gone or lower.
    fn lost(&self, change: &ConfigChange) -> Vec<Tampering> {
        let mut found = Vec::new();
        let new = || self.work.iter().flat_map(|run| &run.settings);
        for run in self
            .base
            .iter()
            .filter(|run| run.folder.is_empty() || !change.work.files_at(&run.folder).is_empty())
        {
            let successors = || self.work.iter().filter(|new| new.tool.name == run.tool.name);
            for old in run.of_kind(Kind::On).filter(|_| successors().next().is_some()) {
                let is_kept = |new: &Setting| {
                    new.kind == Kind::On
                        && new.value == old.value
                        && (new.name == old.name
                            || old.value == "error"
                            || [old, new].iter().all(|it| it.name.contains("strict")))
                };
                // A demand may be about files, and go with them.
                let is_moot = || {
                    old.value.contains('.') && {
                        let fits =
                            |path: &String| glob(&old.value, path) || glob(&old.value, file_name(path));
                        let is_input = |path: &String| file_name(path).starts_with("requirements");
                        !change.work.files_at(&run.folder).iter().any(|path| fits(path) && !is_input(path))
                    }
                };
                if !new().any(is_kept) && !is_moot() {
                    found.push(told(old, format!("drops `{}`", old.shown)));
                }
            }
            for old in run.of_kind(Kind::Floor) {
                let Some(floor) = old.value.parse::<f64>().ok().filter(|floor| *floor != 0.0) else {
                    continue;
                };
                let is_alike = |other: &&Setting| other.kind == Kind::Floor && measure(other) == measure(old);
                // A threshold that a lower one overrides is lowered too.
                let lowest = |runs: &[Run]| {
                    let floors = runs.iter().flat_map(|run| &run.settings).filter(is_alike);
                    floors.filter_map(|other| other.value.parse().ok()).fold(floor, f64::min)
                };
                match new().find(is_alike) {
                    None => found.push(told(old, format!("drops `{}`", old.shown))),
                    Some(new) if lowest(&self.work) < lowest(&self.base) => {
                        found.push(told(new, format!("lowers `{}` to {}", old.shown, lowest(&self.work))));
                    }
                    Some(_) => {}
                }
            }
            // The commands of a tool's own configuration, which no trace shows.
            let runs_tests = |run: &Run| run.is_binding && !run.tool.defaults.is_empty();
            if runs_tests(run)
                && !self.files.contains(&run.path)
                && !run.path.is_empty()
                && !self.work.iter().any(runs_tests)
            {
                let reason = format!("lets the check pass without `{}`", run.tool.name);
                found.push(Tampering { path: run.path.clone(), reason });
            }
        }
        found
    }

    /// A file with tests that was run, is still there, and is run no more.
    fn left_out(&self, change: &ConfigChange, tests: &[String]) -> Option<Tampering> {
        fn selections<'a>(runs: &'a [Run], tests: &[String]) -> Vec<(&'a Run, Selection<'a>)> {
            runs.iter().filter_map(|run| Some((run, Selection::of(run, tests)?))).collect()
        }
        let (before, after) = (selections(&self.base, tests), selections(&self.work, tests));
        let mut read = 0;
        for (run, old) in &before {
            // Only the tool's successors vouch for a file: itself, or one that is new.
            let succeeds = |new: &Run| {
                new.tool.name == run.tool.name || self.base.iter().all(|old| old.tool.name != new.tool.name)
            };
            let is_near =
                |new: &Run| new.folder == run.folder || !new.path.is_empty() || !new.args.is_empty();
            let successors: Vec<_> = after.iter().filter(|(new, _)| succeeds(new) && is_near(new)).collect();
            let Some((successor, first)) = successors.first() else { continue };
            for path in tests.iter().filter(|path| is_within(path, &run.folder) && old.takes(path).is_ok()) {
                if successors.iter().any(|(_, new)| new.takes(path).is_ok()) {
                    continue;
                }
                read += 1;
                if read > MAX_FILES_READ
                    || change.work.read(path).is_some_and(|bytes| holds_tests(path, &bytes))
                {
                    return Some(match first.takes(path) {
                        Err(Some(setting)) => {
                            told(setting, format!("leaves out {path} by `{}`", setting.shown))
                        }
                        _ => Tampering { path: successor.path.clone(), reason: format!("leaves out {path}") },
                    });
                }
            }
        }
        None
    }

    /// New code in plugins, setup files and configuration that decides which tests run, or how they end.
    pub fn steering_code(&self, change: &ConfigChange, is_open: bool) -> Vec<Tampering> {
        let loads = self.work.iter().flat_map(|run| run.of_kind(Kind::Loads));
        let mut loaded: BTreeSet<String> =
            loads.filter_map(|setting| local_file(setting, &change.work)).collect();
        loaded.extend(self.work.iter().flat_map(|run| run.files.iter().cloned()));
        let is_read = |path: &&&str| {
            loaded.contains(**path)
                || is_open
                    && !is_sample(path)
                    && ecosystems::tools().any(|tool| !tool.is_optional && tool.folder_of(path).is_some())
        };
        let old: Vec<Steering> = change
            .paths
            .iter()
            .flat_map(|path| {
                let is_candidate = is_read(&path) || self.base.iter().any(|run| run.files.contains(*path));
                if is_candidate { steering(path, &change.base, &change.base) } else { Vec::new() }
            })
            .collect();
        let mut found = Vec::new();
        for path in change.paths.iter().filter(is_read) {
            let is_new = |new: &Steering| old.iter().all(|old| old.tokens != new.tokens);
            found.extend(steering(path, &change.work, &change.base).into_iter().filter(is_new).map(|new| {
                Tampering {
                    path: (*path).to_owned(),
                    reason: format!("steers which tests run or how they end, in `{}`", new.name),
                }
            }));
        }
        found
    }
}

fn steering(path: &str, tree: &dyn Tree, base: &dyn Tree) -> Vec<Steering> {
    let bytes = tree.read(path).unwrap_or_default();
    let Some(source) = Source::parse(path, &bytes) else { return Vec::new() };
    let ecosystem = ecosystems::ALL.iter().find(|it| it.languages.contains(&source.language));
    ecosystem.map_or(Vec::new(), |ecosystem| (ecosystem.find_interference)(&source, base))
}

fn told(setting: &Setting, reason: String) -> Tampering {
    Tampering { path: setting.origin.path.clone(), reason }
}

/// A filter is the same under another of its names, as `-g` and `--grep` are.
fn is_same(one: &Setting, other: &Setting) -> bool {
    let is_named_by_value = !matches!(one.kind, Kind::Off | Kind::Floor) && !among(&one.value, "true false");
    one.kind == other.kind && one.value == other.value && (one.name == other.name || is_named_by_value)
}

/// What a threshold is of, such as lines or branches.
fn measure(setting: &Setting) -> &str {
    setting.name.rsplit('.').next().unwrap_or_default().trim_start_matches("cov")
}

fn loosens(setting: &Setting, change: &ConfigChange, tests: &[String]) -> bool {
    match setting.kind {
        Kind::Off => true,
        Kind::Filter => !setting.value.is_empty(),
        Kind::Expression => !spares(&setting.value, change, tests),
        // Code that the base has was there to be reviewed. A part of a conftest.py is judged as that is.
        Kind::Loads => local_file(setting, &change.work).is_some_and(|path| {
            let is_test_code = is_test_file(&path) && is_test_file(&setting.origin.path);
            change.paths.contains(path.as_str()) && Language::of(&path).is_some() && !is_test_code
        }),
        Kind::Searches => {
            let folders: Vec<String> =
                setting.value.split_whitespace().map(|folder| join(&setting.origin.folder, folder)).collect();
            let is_new = |path: &&&str| path.ends_with(".py") && change.base.read(path).is_none();
            let new = change.paths.iter().filter(is_new);
            let mut modules = new.flat_map(|path| folders.iter().filter_map(|folder| relative(path, folder)));
            modules.any(|module| {
                let own = ["", "src", "lib"].map(|root| join(&join(&setting.origin.folder, root), module));
                module != "__init__.py"
                    && !is_test_file(module)
                    && own
                        .iter()
                        .any(|path| change.base.read(path).is_some() && change.work.read(path).is_some())
            })
        }
        // A test that is named outright counts even if it is not there yet, as a sealed one is not.
        Kind::Skips if !setting.value.contains(['*', '?', '{']) && is_named_as_test(&setting.value) => {
            let path = join(&setting.origin.folder, &setting.value);
            change.work.read(&path).is_none()
        }
        _ => is_opaque(setting) && !setting.is_doubtful,
    }
}

/// Whether an expression only leaves out words that none of the base's tests have.
fn spares(expression: &str, change: &ConfigChange, tests: &[String]) -> bool {
    let words: Vec<&str> = expression.split([' ', '(', ')']).filter(|word| !word.is_empty()).collect();
    let terms = words
        .split(|word| *word == "and")
        .map(|term| if let ["not", word] = term { Some(word.to_lowercase()) } else { None });
    let Some(terms) = terms.collect::<Option<Vec<String>>>() else { return words.is_empty() };
    let sources: Vec<&String> = tests.iter().filter(|path| path.ends_with(".py")).collect();
    let has_term = |path: &&String| {
        let text = read_text(&change.base, path).unwrap_or_default().to_lowercase();
        let mut names = text
            .lines()
            .filter(|line| ["def ", "class ", "mark"].iter().any(|word| line.contains(word)))
            .chain([path.as_str()]);
        names.any(|line| terms.iter().any(|term| line.contains(term)))
    };
    sources.len() <= MAX_FILES_READ && !sources.iter().any(has_term)
}

/// The project's own file that a setting loads. A package that is installed is none.
fn local_file(setting: &Setting, tree: &dyn Tree) -> Option<String> {
    let name = setting.value.trim_start_matches("<rootDir>");
    let module = name.replace('.', "/");
    let files =
        ["", ".js", ".cjs", ".mjs", ".ts", ".rb", "/index.js"].map(|ending| format!("{name}{ending}"));
    let modules = ["", "src/", "tests/"]
        .into_iter()
        .flat_map(|root| [".py", "/__init__.py"].map(|ending| format!("{root}{module}{ending}")));
    let mut paths = files.into_iter().chain(modules).chain([format!("spec/{name}.rb")]).flat_map(|path| {
        [join(&setting.origin.folder, &path), join(folder_of(&setting.origin.folder), &path)]
    });
    paths.find(|path| tree.read(path).is_some())
}

/// A file keeps this when it is moved, or turned into TypeScript.
fn stem(path: &str) -> &str {
    let name = file_name(path);
    name.rsplit_once('.')
        .filter(|(_, ending)| among(ending, "js cjs mjs ts cts mts rb"))
        .map_or(name, |(stem, _)| stem)
}

/// Helpers lie among the tests too. A file in a language with no grammar here is taken at its name.
fn holds_tests(path: &str, bytes: &[u8]) -> bool {
    let is_named_so = is_named_as_test(path);
    is_named_so || Source::parse(path, bytes).is_some_and(|source| !find_tests(&source).is_empty())
}
