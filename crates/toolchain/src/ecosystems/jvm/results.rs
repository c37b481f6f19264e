//! Reads the reports of Maven's Surefire and Failsafe and of Gradle, and their compilers' errors.

use std::collections::BTreeSet;
use std::path::Path;

use counterfoil_syntax::path::{extension, file_name};
use counterfoil_syntax::words::among;

use crate::recording::{FinishedRun, Recording, Titles, junit};
use crate::results::{Results, TestId};

pub(super) const RECORDING: Recording = Recording { read, read_report, conclude, ..Recording::NONE };

fn read(run: &FinishedRun, results: &mut Results) {
    let lines = || run.output.lines();
    let is_failure = |line: &str| {
        line.starts_with("[ERROR] COMPILATION ERROR")
            || (line.starts_with("Execution failed for task '") && line.contains(":compile"))
    };
    let has_failed_to_compile = lines().any(is_failure);
    // If another runner was recorded, this output came from one of its tests.
    if results.is_recorded {
        return;
    }
    for (file, message) in lines().filter_map(compiler_error).filter(|_| has_failed_to_compile) {
        if let Some(place) = run.relative(file) {
            results.add_load_error(place, run.message(message));
            results.stopped_early = true;
        }
    }
    if lines().any(|line| line.starts_with("[ERROR] ") && line.contains("forked VM terminated without")) {
        (results.is_recorded, results.is_unfinished) = (true, true);
    }
}

/// Neither Maven nor Gradle builds the modules that come after a failure.
fn conclude(run: &FinishedRun, results: &mut Results) {
    if !results.red().any(|test| test.file.as_ref().is_some_and(|file| among(extension(file), "java kt"))) {
        return;
    }
    let module = |path: &str| Some(path.split_once("src/test/")?.0.to_owned());
    let reported: BTreeSet<String> =
        results.tests.keys().filter_map(|test| module(test.file.as_ref()?)).collect();
    let sources = run.tree.files_at("").into_iter().filter(|path| among(extension(path), "java kt"));
    results.stopped_early |=
        sources.filter_map(|path| module(&path)).any(|module| !reported.contains(&module));
}

/// `[ERROR] /a/B.java:[3,9] text` from Maven, `/a/B.java:3: error: text` from javac, `e: file:///a/B.kt:3:9 text`
/// from Kotlin.
fn compiler_error(line: &str) -> Option<(&str, &str)> {
    let marked = line.strip_prefix("[ERROR] ").or_else(|| line.strip_prefix("e: "));
    let line = marked.or_else(|| line.contains(": error: ").then_some(line))?;
    let (file, rest) = line.trim_start().trim_start_matches("file://").split_once(':')?;
    among(extension(file), "java kt").then_some((file, rest.split_once(' ')?.1))
}

fn read_report(run: &FinishedRun, path: &str, text: &str, results: &mut Results) -> bool {
    const FOLDERS: [&str; 3] =
        ["target/surefire-reports/", "target/failsafe-reports/", "build/test-results/"];
    let Some(module) = FOLDERS.iter().find_map(|folder| Some(path.split_once(folder)?.0)) else {
        return false;
    };
    // A build within a build's output is a sample that a test ran. TestNG's own reports repeat Surefire's.
    if module.split('/').any(|part| among(part, "target build"))
        || !file_name(path).starts_with("TEST-")
        || path.contains("/junitreports/")
    {
        return true;
    }
    let mut titles = Titles::default();
    let is_report = junit::cases(run, text, |case| {
        let class = if case.class.is_empty() { case.suite } else { case.class };
        let (name, parameters) = split_name(case.name);
        let file = source_file(run, module, class);
        // For a class that fails as a whole, Surefire reports no test name and Gradle reports one of these.
        if case.outcome.status.is_red()
            && (among(name, "initializationError classMethod") || name.is_empty() || name == class)
        {
            return results.add_load_error(file.unwrap_or_else(|| class.to_owned()), case.outcome.message);
        }
        let (package, classes) = class.rsplit_once('.').unwrap_or(("", class));
        let groups = [package].into_iter().chain(classes.split('$')).filter(|group| !group.is_empty());
        let groups = groups.map(str::to_owned).collect();
        let test = TestId { file, groups, name: name.to_owned(), case: parameters };
        results.add(titles.disambiguate(test), case.outcome);
    });
    results.is_recorded |= is_report;
    true
}

/// `adds`, `adds()`, `adds[2]` and `adds(int, int)[2]` are all the method `adds`.
fn split_name(printed: &str) -> (&str, Option<String>) {
    let (method, rest) =
        printed.split_at(printed.find(['(', '[', '{']).filter(|at| *at > 0).unwrap_or(printed.len()));
    if method.ends_with(' ') {
        return (printed, None);
    }
    (method, rest.split_once('[').map(|(_, case)| case.strip_suffix(']').unwrap_or(case).to_owned()))
}

fn source_file(run: &FinishedRun, module: &str, class: &str) -> Option<String> {
    let stem = class.split('$').next()?.replace('.', "/");
    let layouts =
        [("java", "java"), ("kotlin", "kt"), ("java", "kt"), ("groovy", "groovy"), ("scala", "scala")];
    layouts.iter().find_map(|(folder, ending)| {
        run.relative(Path::new(module).join(format!("src/test/{folder}/{stem}.{ending}")))
    })
}
