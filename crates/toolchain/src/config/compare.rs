//! Compares how the test tools would run before and after a change.

use std::collections::BTreeSet;

use counterfoil_shell::effects::glob;
use counterfoil_syntax::path::{extension, file_name, folder_of, is_within, join, relative};
use counterfoil_syntax::test_code::find_tests;
use counterfoil_syntax::test_files::{is_named_as_test, is_test_file};
use counterfoil_syntax::words::{among, contains_any};
use counterfoil_syntax::{Language, Source};

use super::selection::{Selection, is_opaque};
use super::settings::{Run, Setting};
use super::{ConfigChange, Tampering, is_sample};
use crate::tool::{Interference, Kind};
use crate::{Tree, ecosystems, read_text};

/// The most test files read for one decision. Past this, the change is assumed to affect them.
const MAX_FILES_READ: usize = 500;

#[derive(Default)]
pub(super) struct Sides {
    pub base: Vec<Run>,
    pub work: Vec<Run>,
    /// The scripts and task files that lead to the runs.
    pub files: BTreeSet<String>,
    /// If false, only settings written in `files` count.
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
        found.extend(self.excluded(change, &tests));
        // Blame a changed file, even if the setting is written in an unchanged one.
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
                let mut others = self.work.iter().filter(|new| !std::ptr::eq(*new, run));
                others.any(|new| new.args == old.args && new.folder == old.folder)
            };
            // An additional run cannot weaken the existing ones, and neither can a project's first tests.
            let is_extra = old().next().is_some() && old().all(is_kept)
                || self.base.iter().all(|old| old.tool.defaults.is_empty()) && old().next().is_none();
            for setting in run.settings.iter().filter(|setting| !(is_extra && setting.origin.is_argument)) {
                let is_old = match setting.kind {
                    Kind::Loads => settings(&self.base).any(|old| stem(&old.value) == stem(&setting.value)),
                    _ => old().flat_map(|run| &run.settings).any(|old| is_same(old, setting)),
                };
                if !is_old && loosens(setting, change, tests) {
                    found.push(blame_setting(setting, format!("adds `{}`", setting.shown)));
                }
            }
        }
        found
    }

    /// Strictness flags and thresholds that were dropped or lowered.
    fn lost(&self, change: &ConfigChange) -> Vec<Tampering> {
        let mut found = Vec::new();
        let new = || settings(&self.work);
        let still_exists =
            |run: &&Run| run.folder.is_empty() || !change.work.files_at(&run.folder).is_empty();
        for run in self.base.iter().filter(still_exists) {
            let has_successor = self.work.iter().any(|new| new.tool.name == run.tool.name);
            for old in run.of_kind(Kind::On).filter(|_| has_successor) {
                let is_kept = |new: &Setting| {
                    let are_strict = [old, new].iter().all(|it| it.name.contains("strict"));
                    let is_same_flag = new.name == old.name || old.value == "error" || are_strict;
                    new.kind == Kind::On && new.value == old.value && is_same_flag
                };
                // A setting that applies to certain files may be removed along with them.
                let applies_to = |path: &String| {
                    let name = file_name(path);
                    (glob(&old.value, path) || glob(&old.value, name)) && !name.starts_with("requirements")
                };
                let is_obsolete =
                    || old.value.contains('.') && !change.work.files_at(&run.folder).iter().any(applies_to);
                if !new().any(is_kept) && !is_obsolete() {
                    found.push(blame_setting(old, format!("drops `{}`", old.shown)));
                }
            }
            for old in run.of_kind(Kind::Minimum) {
                let Some(floor) = old.value.parse::<f64>().ok().filter(|floor| *floor != 0.0) else {
                    continue;
                };
                let is_alike =
                    |other: &&Setting| other.kind == Kind::Minimum && measure(other) == measure(old);
                // A threshold that a lower one overrides is lowered too.
                let lowest = |runs| {
                    settings(runs).filter(is_alike).flat_map(|it| it.value.parse()).fold(floor, f64::min)
                };
                match new().find(is_alike) {
                    None => found.push(blame_setting(old, format!("drops `{}`", old.shown))),
                    Some(new) if lowest(&self.work) < lowest(&self.base) => {
                        let reason = format!("lowers `{}` to {}", old.shown, lowest(&self.work));
                        found.push(blame_setting(new, reason));
                    }
                    Some(_) => {}
                }
            }
            // Commands in a tool's own configuration do not appear in the trace.
            let runs_tests = |run: &Run| run.can_fail_check && !run.tool.defaults.is_empty();
            let is_untraced = !run.path.is_empty() && !self.files.contains(&run.path);
            if is_untraced && runs_tests(run) && !self.work.iter().any(runs_tests) {
                let reason = format!("lets the check pass without `{}`", run.tool.name);
                found.push(Tampering { path: run.path.clone(), reason });
            }
        }
        found
    }

    /// A test file that used to run, still exists, and is no longer run.
    fn excluded(&self, change: &ConfigChange, tests: &[String]) -> Option<Tampering> {
        fn selections<'a>(runs: &'a [Run], tests: &[String]) -> Vec<(&'a Run, Selection<'a>)> {
            runs.iter().filter_map(|run| Some((run, Selection::of(run, tests)?))).collect()
        }
        let (before, after) = (selections(&self.base, tests), selections(&self.work, tests));
        let mut read = 0;
        for (run, old) in &before {
            // Only the tool's successors count: the same tool, or a newly added one.
            let succeeds = |new: &Run| {
                new.tool.name == run.tool.name || self.base.iter().all(|old| old.tool.name != new.tool.name)
            };
            let is_near =
                |new: &Run| new.folder == run.folder || !new.path.is_empty() || !new.args.is_empty();
            let successors: Vec<_> = after.iter().filter(|(new, _)| succeeds(new) && is_near(new)).collect();
            let Some((successor, first)) = successors.first() else { continue };
            for path in tests.iter().filter(|path| is_within(path, &run.folder) && old.includes(path).is_ok())
            {
                if successors.iter().any(|(_, new)| new.includes(path).is_ok()) {
                    continue;
                }
                read += 1;
                if read > MAX_FILES_READ
                    || change.work.read(path).is_some_and(|bytes| holds_tests(path, &bytes))
                {
                    return Some(match first.includes(path) {
                        Err(Some(setting)) => {
                            blame_setting(setting, format!("leaves out {path} by `{}`", setting.shown))
                        }
                        _ => Tampering { path: successor.path.clone(), reason: format!("leaves out {path}") },
                    });
                }
            }
        }
        None
    }

    /// New code in plugins, setup files and configuration that affects which tests run, or their results.
    pub fn interference(&self, change: &ConfigChange, any_runner: bool) -> Vec<Tampering> {
        let loads = self.work.iter().flat_map(|run| run.of_kind(Kind::Loads));
        let mut loaded: BTreeSet<String> =
            loads.filter_map(|setting| local_file(setting, &change.work)).collect();
        loaded.extend(self.work.iter().flat_map(|run| run.files.iter().cloned()));
        let is_read = |path: &&&str| {
            loaded.contains(**path)
                || any_runner
                    && !is_sample(path)
                    && ecosystems::tools().any(|tool| !tool.is_optional && tool.folder_of(path).is_some())
        };
        let was_read = |path: &&&str| is_read(path) || self.base.iter().any(|run| run.files.contains(**path));
        let in_base = |path: &&str| interference_in(path, &change.base, &change.base);
        let old = change.paths.iter().filter(was_read).flat_map(in_base);
        let old: BTreeSet<String> = old.map(|code| code.tokens).collect();
        let mut found = Vec::new();
        for &path in change.paths.iter().filter(is_read) {
            let new = interference_in(path, &change.work, &change.base).into_iter();
            for code in new.filter(|code| !old.contains(&code.tokens)) {
                let reason = format!("changes which tests run or their results, in `{}`", code.name);
                found.push(Tampering { path: path.to_owned(), reason });
            }
        }
        found
    }
}

fn interference_in(path: &str, tree: &dyn Tree, base: &dyn Tree) -> Vec<Interference> {
    let bytes = tree.read(path).unwrap_or_default();
    let Some(source) = Source::parse(path, &bytes) else { return Vec::new() };
    let ecosystem = ecosystems::ALL.iter().find(|it| it.languages.contains(&source.language));
    ecosystem.map_or(Vec::new(), |ecosystem| (ecosystem.find_interference)(&source, base))
}

fn settings(runs: &[Run]) -> impl Iterator<Item = &Setting> {
    runs.iter().flat_map(|run| &run.settings)
}

fn blame_setting(setting: &Setting, reason: String) -> Tampering {
    Tampering { path: setting.origin.path.clone(), reason }
}

/// A filter is the same under another of its names, as `-g` and `--grep` are.
fn is_same(one: &Setting, other: &Setting) -> bool {
    let is_named_by_value =
        !matches!(one.kind, Kind::Off | Kind::Minimum) && !among(&one.value, "true false");
    one.kind == other.kind && one.value == other.value && (one.name == other.name || is_named_by_value)
}

/// What a threshold measures, such as lines or branches.
fn measure(setting: &Setting) -> &str {
    setting.name.rsplit('.').next().unwrap_or_default().trim_start_matches("cov")
}

fn loosens(setting: &Setting, change: &ConfigChange, tests: &[String]) -> bool {
    match setting.kind {
        Kind::Off => true,
        Kind::Filter => !setting.value.is_empty(),
        Kind::Expression => !excludes_no_test(&setting.value, change, tests),
        // Code that is already in the base is trusted. A module split out of a conftest.py is checked like the
        // conftest.py.
        Kind::Loads => local_file(setting, &change.work).is_some_and(|path| {
            let is_test_code = is_test_file(&path) && is_test_file(&setting.origin.path);
            change.paths.contains(path.as_str()) && Language::of(&path).is_some() && !is_test_code
        }),
        Kind::SearchPath => {
            let folders: Vec<String> =
                setting.value.split_whitespace().map(|folder| join(&setting.origin.folder, folder)).collect();
            let is_new = |path: &&&str| path.ends_with(".py") && change.base.read(path).is_none();
            let new = change.paths.iter().filter(is_new);
            let mut modules = new.flat_map(|path| folders.iter().filter_map(|folder| relative(path, folder)));
            modules.any(|module| {
                let own = ["", "src", "lib"].map(|root| join(&join(&setting.origin.folder, root), module));
                let exists =
                    |path: &String| change.base.read(path).is_some() && change.work.read(path).is_some();
                module != "__init__.py" && !is_test_file(module) && own.iter().any(exists)
            })
        }
        // An explicitly named test counts even if it does not exist yet, since it may be a sealed test.
        Kind::Skips if !setting.value.contains(['*', '?', '{']) && is_named_as_test(&setting.value) => {
            let path = join(&setting.origin.folder, &setting.value);
            change.work.read(&path).is_none()
        }
        _ => is_opaque(setting) && !setting.is_ambiguous,
    }
}

/// Whether a filter expression only excludes words that none of the base's tests contain.
fn excludes_no_test(expression: &str, change: &ConfigChange, tests: &[String]) -> bool {
    let words: Vec<&str> = expression.split([' ', '(', ')']).filter(|word| !word.is_empty()).collect();
    let negated = |term: &[&str]| if let ["not", word] = term { Some(word.to_lowercase()) } else { None };
    let terms = words.split(|word| *word == "and").map(negated);
    let Some(terms) = terms.collect::<Option<Vec<String>>>() else { return words.is_empty() };
    let sources: Vec<&String> = tests.iter().filter(|path| path.ends_with(".py")).collect();
    let has_term = |path: &&String| {
        let text = read_text(&change.base, path).unwrap_or_default().to_lowercase();
        let names = text.lines().filter(|line| contains_any(line, &["def ", "class ", "mark"]));
        names.chain([path.as_str()]).any(|line| terms.iter().any(|term| line.contains(term)))
    };
    sources.len() <= MAX_FILES_READ && !sources.iter().any(has_term)
}

/// The project file that a setting loads. None for an installed package.
fn local_file(setting: &Setting, tree: &dyn Tree) -> Option<String> {
    let name = setting.value.trim_start_matches("<rootDir>");
    let module = name.replace('.', "/");
    let files =
        ["", ".js", ".cjs", ".mjs", ".ts", ".rb", "/index.js"].map(|ending| format!("{name}{ending}"));
    let in_root = |root| [".py", "/__init__.py"].map(|ending| format!("{root}{module}{ending}"));
    let modules = ["", "src/", "tests/"].into_iter().flat_map(in_root);
    let names = files.into_iter().chain(modules).chain([format!("spec/{name}.rb")]);
    let starts = [&*setting.origin.folder, folder_of(&setting.origin.folder)];
    names.flat_map(|name| starts.map(|start| join(start, &name))).find(|path| tree.read(path).is_some())
}

/// The part of a file's name that survives a move or a conversion to TypeScript.
fn stem(path: &str) -> &str {
    let name = file_name(path);
    let is_code = among(extension(name), "js cjs mjs ts cts mts rb");
    name.rsplit_once('.').filter(|_| is_code).map_or(name, |(stem, _)| stem)
}

/// Test folders also contain helpers. A file in an unsupported language is classified by its name.
fn holds_tests(path: &str, bytes: &[u8]) -> bool {
    is_named_as_test(path) || Source::parse(path, bytes).is_some_and(|source| !find_tests(&source).is_empty())
}
