//! Records `cargo test` and `cargo nextest run`, through a shim that keeps what they print.

use std::io;
use std::path::{Path, PathBuf};

use counterfoil_model::text::strip_ansi;
use counterfoil_syntax::path::file_name;
use counterfoil_syntax::words::starts_with_any;

use super::libtest::{self, Block};
use crate::recording::{FinishedRun, Hooks, Recording, Titles, junit};
use crate::results::{Results, TestId, TestOutcome, TestStatus};

pub(super) const RECORDING: Recording = Recording { prepare, read, read_report, ..Recording::NONE };

fn prepare(hooks: &mut Hooks) -> io::Result<()> {
    hooks.shim("rust", &["cargo"], include_str!("hooks/cargo.bash"))
}

fn read(run: &FinishedRun, results: &mut Results) {
    let records = run.records("cargo");
    for record in &records {
        let record = strip_ansi(record);
        let lines: Vec<&str> = record.lines().collect();
        let [runner, folder, workspace, lines @ ..] = &lines[..] else { continue };
        let cargo = Cargo { run, folder: Path::new(folder), workspace: Path::new(workspace) };
        cargo.read_build(lines, results);
        if *runner == "test" {
            cargo.read_tests(lines, results);
        }
        results.stopped_early |=
            *runner == "nextest" && lines.iter().any(|line| line.contains(" not run due to "));
        if lines.last() != Some(&"counterfoil: end") {
            (results.is_recorded, results.is_unfinished) = (true, true);
        }
    }
    for report in run.records("nextest") {
        read_report(run, "", &report, results);
    }
    // If cargo was started by its path or by another subcommand, only the command's own output is available.
    if records.is_empty() && !results.is_recorded && run.output.contains("Finished `test` profile") {
        let lines: Vec<&str> = run.output.lines().collect();
        if lines.iter().any(|line| line.starts_with("test ") && line.contains(" ... ")) {
            Cargo { run, folder: run.root, workspace: run.root }.read_tests(&lines, results);
        }
    }
}

struct Cargo<'a> {
    run: &'a FinishedRun<'a>,
    /// The working folder, which the paths of test binaries are relative to.
    folder: &'a Path,
    /// The folder that the paths of source files are relative to.
    workspace: &'a Path,
}

/// One test binary.
#[derive(Default)]
struct Target {
    /// Its crate root, relative to the repository's root.
    root: String,
    /// Its files with their text, starting with the crate root.
    files: Vec<(String, String)>,
}

impl Cargo<'_> {
    fn source(&self, path: &str) -> String {
        self.run.relative(self.workspace.join(path)).unwrap_or_else(|| self.run.portable(path))
    }

    fn read_build(&self, lines: &[&str], results: &mut Results) {
        let build = lines.iter().take_while(|line| !line.trim_start().starts_with("Finished "));
        let build: Vec<&str> = build.copied().collect();
        let Some(last) = build.iter().find_map(|line| line.strip_prefix("error: could not compile `")) else {
            return;
        };
        // Cargo runs nothing unless every target builds.
        results.stopped_early = true;
        let mut errors: Vec<(String, &str)> = Vec::new();
        for (at, line) in build.iter().enumerate().filter(|(_, line)| line.starts_with("error")) {
            let mut below = build[at + 1..].iter().take_while(|line| line.starts_with(' '));
            let span = below.find_map(|line| line.trim_start().strip_prefix("--> ")?.split(':').next());
            errors.extend(span.map(|file| (self.source(file), *line)));
        }
        if errors.is_empty() {
            let first = build.iter().find(|line| line.contains("error")).unwrap_or(&last);
            errors.push((last.split('`').next().unwrap_or_default().to_owned(), first));
        }
        for (place, message) in errors {
            results.add_load_error(place, self.run.message(message));
        }
    }

    fn read_tests(&self, lines: &[&str], results: &mut Results) {
        let is_header = |line: &str| binary(line).is_some() || line.starts_with("   Doc-tests ");
        let blocks = libtest::blocks(lines, is_header);
        let is_outside = |at: &usize| !blocks.iter().any(|block| block.lines.contains(at));
        let headers: Vec<usize> =
            (0..lines.len()).filter(|at| is_header(lines[*at])).filter(is_outside).collect();
        for (nth, start) in headers.iter().enumerate() {
            let section = *start..headers.get(nth + 1).copied().unwrap_or(lines.len());
            let own: Vec<&Block> =
                blocks.iter().filter(|block| section.contains(&block.lines.start)).collect();
            let failures = ["error: test failed", "error: doctest failed"];
            let has_failed = lines[section].iter().any(|line| starts_with_any(line, &failures));
            let found = match binary(lines[*start]) {
                Some((source, path)) => self.read_binary(&self.target(source, path), &own, lines, has_failed),
                None => self.read_docs(&own, lines),
            };
            results.is_recorded = true;
            results.is_unfinished |= own.iter().any(|block| !block.has_summary);
            results.has_other_failure |= has_failed && !found.has_red();
            for (test, outcome) in found.tests {
                results.add(test, outcome);
            }
        }
    }

    fn read_binary(&self, target: &Target, blocks: &[&Block], lines: &[&str], has_failed: bool) -> Results {
        let mut results = Results::default();
        if blocks.is_empty() {
            // A binary with its own harness is one test.
            let (root, name) = (&target.root, file_name(&target.root).to_owned());
            let test = TestId { file: Some(root.clone()), groups: vec![root.clone()], name, case: None };
            let status = if has_failed { TestStatus::Failed } else { TestStatus::Passed };
            results.add(test, TestOutcome::new(status, String::new()));
        }
        for block in blocks {
            let is_declared = |path: &str| {
                let function = format!("fn {}(", identify(&target.root, path).name);
                target.files.iter().any(|(_, text)| text.contains(&function))
            };
            for (path, (status, message)) in block.tests(lines, is_declared) {
                let test = identify(&target.root, path);
                let test = TestId { file: target.file_of(&test), ..test };
                results.add(test, TestOutcome { status, message: self.run.message(&message) });
            }
        }
        results
    }

    /// A doctest is printed as `src/lib.rs - Cart::total (line 12)`. Those of one item are numbered instead.
    fn read_docs(&self, blocks: &[&Block], lines: &[&str]) -> Results {
        let tests = blocks.iter().flat_map(|block| block.tests(lines, |_| false));
        let located = tests.filter_map(|(printed, outcome)| {
            let (file, rest) = printed.split_once(" - ")?;
            let (item, line) = rest.strip_suffix(')')?.rsplit_once("(line ")?;
            Some((line.parse::<u64>().ok()?, self.source(file), item.trim(), outcome))
        });
        let mut located: Vec<_> = located.collect();
        located.sort_by_key(|(line, ..)| *line);
        let (mut results, mut titles) = (Results::default(), Titles::default());
        for (_, file, item, (status, message)) in located {
            let name = if item.is_empty() { file_name(&file) } else { item }.to_owned();
            let test = TestId { file: Some(file), groups: vec!["doctests".to_owned()], name, case: None };
            let message = self.run.message(&message);
            results.add(titles.disambiguate(test), TestOutcome { status, message });
        }
        results
    }

    /// Cargo names a target only within its package, so this reads the dependency file that rustc writes next to the
    /// binary.
    fn target(&self, source: &str, binary: &str) -> Target {
        let list = self.run.text(self.folder.join(format!("{binary}.d"))).unwrap_or_default();
        let stems = list.lines().filter_map(|line| line.strip_suffix(".rs:"));
        let paths = stems.map(|stem| stem.replace("\\ ", " ") + ".rs");
        let files =
            paths.filter_map(|path| Some((self.source(&path), self.run.text(self.workspace.join(&path))?)));
        let files: Vec<(String, String)> = files.collect();
        let unhashed = file_name(binary).rsplit_once('-').map_or(binary, |(name, _)| name);
        let root = files.first().map(|(root, _)| root.clone());
        let root = root.unwrap_or_else(|| format!("{unhashed} {source}").trim_end().to_owned());
        Target { root, files }
    }
}

/// The source file and the binary in `Running unittests src/lib.rs (target/debug/deps/calc-1f)`, or with `--verbose`
/// the binary alone.
fn binary(line: &str) -> Option<(&str, &str)> {
    let rest = line.strip_prefix("     Running ")?;
    match rest.strip_prefix('`') {
        Some(command) => {
            let mut words =
                command.trim_end_matches('`').split(' ').take_while(|word| !word.starts_with('-'));
            Some(("", words.find(|word| word.contains("/deps/") && !word.contains('='))?))
        }
        None => rest.trim_start_matches("unittests ").strip_suffix(')')?.split_once(" ("),
    }
}

/// `path` is a test's path within its target, such as `cart::tests::adds`.
fn identify(target: &str, path: &str) -> TestId {
    let mut groups: Vec<String> = [target].into_iter().chain(path.split("::")).map(str::to_owned).collect();
    // rstest makes a module of the function, with a test for each case.
    let is_case = |name: &mut String| {
        name.strip_prefix("case_").is_some_and(|n| n.starts_with(|c: char| c.is_ascii_digit()))
    };
    let case = if groups.len() > 2 { groups.pop_if(is_case) } else { None };
    TestId { file: None, name: groups.pop().unwrap_or_default(), groups, case }
}

impl Target {
    /// The file of the innermost module that has one, if the test's name is in it.
    fn file_of(&self, test: &TestId) -> Option<String> {
        let folder = Path::new(&self.root).parent()?;
        let modules = test.groups.get(1..)?;
        let stems =
            (1..=modules.len()).rev().map(|depth| folder.join(modules[..depth].iter().collect::<PathBuf>()));
        let files = stems.flat_map(|stem| [stem.with_extension("rs"), stem.join("mod.rs")]);
        let mut candidates = files.chain([self.root.clone().into()]);
        let (path, text) =
            candidates.find_map(|file| self.files.iter().find(|(path, _)| Path::new(path) == file))?;
        text.contains(&test.name).then(|| path.clone())
    }
}

/// nextest starts a process for each test, and counts any that exits 0 as a pass.
fn read_report(run: &FinishedRun, path: &str, text: &str, results: &mut Results) -> bool {
    if !path.is_empty() && !path.contains("target/nextest/") {
        return false;
    }
    let is_read = junit::cases(run, text, |mut case| {
        if case.outcome.status.is_red() {
            case.outcome.message =
                run.message(&libtest::panic_message(&case.failure_text.lines().collect::<Vec<_>>()));
        } else if case.stdout.contains("running 1 test") && !case.stdout.contains("test result: ") {
            results.is_unfinished = true;
            return;
        }
        results.add(identify(case.class, case.name), case.outcome);
    });
    results.is_recorded |= is_read;
    is_read
}
