//! Records `go test`, through a shim that adds `-json` and keeps the events.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use counterfoil_syntax::words::{before, starts_with_any};
use serde::Deserialize;

use crate::recording::{FinishedRun, Hooks, Recording, files_in};
use crate::results::{Results, TestId, TestOutcome, TestStatus};

pub(super) const RECORDING: Recording = Recording { prepare, read, ..Recording::NONE };

fn prepare(hooks: &mut Hooks) -> io::Result<()> {
    hooks.write("go/render.awk", include_str!("hooks/render.awk"))?;
    hooks.shim("go", &["go"], include_str!("hooks/go.bash"))
}

/// See `go doc test2json` and `go help buildjson`.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
    import_path: String,
    failed_build: String,
}

#[derive(Default)]
struct Package {
    name: String,
    /// The tests that started. One with no status never ended.
    tests: BTreeMap<String, (Option<TestStatus>, String)>,
    printed_pass: HashSet<String>,
    /// What was printed outside the tests.
    output: String,
    /// `pass`, `fail` or `skip`.
    end: Option<String>,
    failed_build: String,
}

fn read(run: &FinishedRun, results: &mut Results) {
    run.records("go").iter().for_each(|record| read_record(run, record, results));
}

/// A record is the working folder, the events, and the exit status.
fn read_record(run: &FinishedRun, record: &str, results: &mut Results) {
    let folder = Path::new(record.lines().next().unwrap_or_default());
    let mut packages: BTreeMap<String, Package> = BTreeMap::new();
    let mut builds: HashMap<String, String> = HashMap::new();
    for line in record.lines() {
        let Ok(event) = serde_json::from_str::<Event>(line) else {
            // Before Go 1.24, a package that does not build has only this line.
            if let Some((name, _)) = line.strip_prefix("FAIL\t").and_then(|rest| rest.split_once(" [")) {
                let package = packages.entry(name.to_owned()).or_default();
                (package.end, package.output) = (Some("fail".to_owned()), line.to_owned());
            }
            continue;
        };
        if event.package.is_empty() {
            *builds.entry(event.import_path).or_default() += &event.output;
        } else {
            packages.entry(event.package.clone()).or_default().apply(event);
        }
    }
    let is_explained = packages.values().any(|package| package.end.as_deref() == Some("fail"));
    let modules = Modules::near(run, folder);
    for (name, package) in packages {
        let build = builds.get(&package.failed_build).map(String::as_str);
        let files = modules.test_files(run, &name);
        Package { name, ..package }.add_to(results, run, &files, build);
    }
    match record.lines().last().and_then(|line| line.strip_prefix("exit ")) {
        Some(status) => results.has_other_failure |= status != "0" && !is_explained,
        None => results.is_unfinished = true,
    }
    results.is_recorded = true;
}

impl Package {
    fn apply(&mut self, event: Event) {
        let status = match event.action.as_str() {
            "pass" => Some(TestStatus::Passed),
            "fail" => Some(TestStatus::Failed),
            "skip" => Some(TestStatus::Skipped),
            _ => None,
        };
        if event.test.is_empty() {
            self.output += &event.output;
            if status.is_some() {
                (self.end, self.failed_build) = (Some(event.action), event.failed_build);
            }
        } else if event.action == "run" && !event.test.starts_with("Benchmark") {
            let (status, _) = self.tests.entry(event.test).or_default();
            // With `-count`, a test runs several times.
            *status = status.filter(|status| status.is_red());
        } else if let Some((known, output)) = self.tests.get_mut(&event.test) {
            // Go also says that a test passed when its binary exits 0 within it, but then prints no `--- PASS`.
            let status = status
                .filter(|status| *status != TestStatus::Passed || self.printed_pass.contains(&event.test));
            if event.output.contains("--- PASS: ") {
                self.printed_pass.insert(event.test);
            }
            if !known.is_some_and(TestStatus::is_red) {
                *known = status.or(*known);
            }
            if !starts_with_any(event.output.trim_start(), &["=== ", "--- "]) {
                *output += &event.output;
            }
        }
    }

    fn add_to(self, out: &mut Results, run: &FinishedRun, files: &[TestFile], build: Option<&str>) {
        let name = &self.name;
        let has_failed = self.end.as_deref() == Some("fail");
        // The test binary's own summary. `go test` adds a line after it that only reflects the exit status.
        let has_summary = self.output.lines().any(|line| line.ends_with("PASS") || line.ends_with("FAIL"));
        if has_failed && self.tests.is_empty() {
            let cause = build.or_else(|| Some(&run.output[run.output.find(&format!("# {name}"))?..]));
            let cause = cause.unwrap_or(&self.output).lines().find(|line| !line.starts_with("# "));
            out.add_load_error(name.clone(), run.message(cause.unwrap_or_default()));
        } else if has_failed {
            out.stopped_early |= !has_summary;
            out.has_other_failure |=
                self.tests.values().all(|(status, _)| status.is_some_and(|one| !one.is_red()));
        } else if !has_summary && self.end.as_deref() != Some("skip") {
            // A `TestMain` may decide to run nothing, and with `-cover` a package with no tests passes.
            let may_run_nothing =
                files.is_empty() || files.iter().any(|file| file.functions.contains("TestMain"));
            out.is_unfinished |= !(self.tests.is_empty() && self.end.is_some() && may_run_nothing);
        }
        for (full_name, (status, output)) in self.tests {
            let Some(status) = status.or(has_failed.then_some(TestStatus::Failed)) else { continue };
            let (function, case) = (before(&full_name, '/'), full_name.split_once('/').map(|it| it.1));
            let file = files.iter().find(|file| file.functions.contains(function));
            let test = TestId {
                file: file.map(|file| file.path.clone()),
                groups: vec![name.clone()],
                name: function.to_owned(),
                case: case.map(|case| run.portable(case)),
            };
            let message = if status == TestStatus::Passed { String::new() } else { run.message(&output) };
            out.add(test, TestOutcome { status, message });
        }
    }
}

struct TestFile {
    path: String,
    functions: HashSet<String>,
}

/// The modules that the command may have tested: each one's import path and folder.
struct Modules(Vec<(String, PathBuf)>);

impl Modules {
    fn near(run: &FinishedRun, folder: &Path) -> Self {
        let ancestor = folder.ancestors().filter(|ancestor| ancestor.starts_with(run.root));
        let in_workspace =
            ancestor.clone().filter_map(|ancestor| Some((ancestor, run.text(ancestor.join("go.work"))?)));
        let members = in_workspace.flat_map(|(ancestor, text)| {
            let paths = text.split_whitespace().filter(|word| word.starts_with('.'));
            paths.map(|path| ancestor.join(path)).collect::<Vec<_>>()
        });
        let modules = ancestor.map(Path::to_owned).chain(members).filter_map(|folder| {
            let text = run.text(folder.join("go.mod"))?;
            let path =
                text.lines().find_map(|line| line.strip_prefix("module "))?.split_whitespace().next()?;
            Some((path.trim_matches('"').to_owned(), folder))
        });
        Self(modules.collect())
    }

    fn test_files(&self, run: &FinishedRun, package: &str) -> Vec<TestFile> {
        let folder_in =
            |(path, root): &(String, PathBuf)| Some(root.join(Path::new(package).strip_prefix(path).ok()?));
        let folder = self.0.iter().filter_map(folder_in).find(|folder| fs::read_dir(folder).is_ok());
        let mut files = folder.map(|folder| files_in(&folder)).unwrap_or_default();
        files.retain(|file| file.to_string_lossy().ends_with("_test.go"));
        let read = |file: &PathBuf| {
            let text = run.text(file)?;
            let names = text.lines().filter_map(|line| Some(line.strip_prefix("func ")?.split_once('(')?.0));
            Some(TestFile { path: run.relative(file)?, functions: names.map(str::to_owned).collect() })
        };
        files.iter().filter_map(read).collect()
    }
}
