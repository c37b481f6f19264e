//! Adds up the tests that ran, from the summaries that test runners print.

use counterfoil_syntax::path::extension;
use counterfoil_syntax::words::{among, contains_any, starts_with_any};

use super::summary::{Summary, says_nothing_ran};
use crate::{Tree, read_text};

/// How many tests ran, where a count that is not printed is taken as one. None when no runner reported.
pub(super) fn tests_run(command: &str, lines: &[&str], tree: &dyn Tree) -> Option<u64> {
    // If its output is filtered, a runner that reports per package may show only the empty packages.
    let filtered = command.split('|').skip(1).any(|stage| {
        stage.split_whitespace().next().is_some_and(|program| among(program, "tail head grep sed awk"))
    });
    let per_package: &[Reader] = if filtered { &[] } else { &[cargo, go] };
    let whole: &[Reader] = &[nothing_ran, pytest, labelled, counted_first];
    let by_line = lines.iter().filter_map(|line| per_package.iter().chain(whole).find_map(|read| read(line)));
    let by_run = [unittest(lines), node_or_tap(lines, tree)].into_iter().flatten();
    unless_other_activity(by_line.chain(by_run).reduce(u64::saturating_add)?, lines)
}

/// Like [`tests_run`], for a run whose recorded runners ran nothing, so that only other runners count.
pub(super) fn tests_beside_records(lines: &[&str]) -> Option<u64> {
    let counts = lines.iter().filter_map(|line| labelled(line).or_else(|| counted_first(line)));
    unless_other_activity(counts.fold(0, u64::saturating_add), lines)
}

fn unless_other_activity(total: u64, lines: &[&str]) -> Option<u64> {
    let is_active = || lines.iter().any(|line| shows_other_activity(line)) || has_custom_harness(lines);
    (total > 0 || !is_active()).then_some(total)
}

pub(super) fn has_failures(lines: &[&str]) -> bool {
    let is_tap_failure =
        |line: &&str| line.starts_with("not ok ") && !line.to_ascii_lowercase().contains("# todo");
    Summary::of(lines).is_some_and(|summary| summary.failed > 0)
        || (tap(lines).is_some() && lines.iter().any(is_tap_failure))
}

type Reader = fn(&str) -> Option<u64>;

/// A failure to build or load tests, or tests that report in a custom format.
fn shows_other_activity(line: &str) -> bool {
    let starts =
        ["error: could not compile", "--- PASS", "--- FAIL", "PASS ", "PASS:", "FAIL", "[  PASSED  ] "];
    let is_empty_gtest = line.ends_with("] 0 tests.");
    (starts_with_any(line, &starts) && !is_empty_gtest)
        || line.contains(" occurred outside of examples")
        || sum(line, "passed passing failed failing") > 0
        || (line.starts_with("> Task ")
            && line.split(' ').nth(2).is_some_and(is_gradle_test_task)
            && matches!(line.split(' ').nth(3), None | Some("UP-TO-DATE" | "FROM-CACHE" | "FAILED")))
}

fn is_gradle_test_task(task: &str) -> bool {
    task.ends_with(":test") || task.ends_with("Test")
}

/// Cargo announces every test binary, but only those with the standard harness then count their tests.
fn has_custom_harness(lines: &[&str]) -> bool {
    let binaries = lines.iter().filter(|line| {
        line.starts_with("Doc-tests ") || (line.starts_with("Running ") && line.contains("/deps/"))
    });
    binaries.count() > lines.iter().filter(|line| cargo(line).is_some()).count()
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split([' ', '\t', ',', ';', ':', '(', ')', '|', '=']).filter(|word| !word.is_empty())
}

/// The sum of the numbers that precede one of the labels, as in `3 passed`.
fn sum(line: &str, labels: &str) -> u64 {
    let pairs = words(line).zip(words(line).skip(1));
    let counts = pairs.filter_map(|(count, label)| count.parse().ok().filter(|_| among(label, labels)));
    counts.fold(0, u64::saturating_add)
}

/// The number that follows the label, as in `Passed: 3`.
fn after(line: &str, label: &str) -> Option<u64> {
    words(line.split_once(label)?.1).next()?.trim_end_matches('.').parse().ok()
}

fn nothing_ran(line: &str) -> Option<u64> {
    says_nothing_ran(line).then_some(0)
}

fn cargo(line: &str) -> Option<u64> {
    line.starts_with("test result: ").then(|| sum(line, "passed failed measured"))
}

fn go(line: &str) -> Option<u64> {
    let (status, rest) = line.split_once('\t')?;
    let empty = rest.ends_with("[no test files]") || rest.ends_with("[no tests to run]");
    among(status.trim(), "ok ? FAIL").then_some(u64::from(!empty))
}

fn pytest(line: &str) -> Option<u64> {
    const RAN: &str = "passed failed error errors xfailed xpassed";
    let (counts, time) = line.trim_matches(['=', ' ']).rsplit_once(" in ")?;
    words(time).next()?.strip_suffix('s')?.parse::<f64>().ok()?;
    if counts.contains(" collected") || counts == "no tests ran" {
        return Some(words(counts).next()?.split('/').next()?.parse().unwrap_or(0));
    }
    let (count, rest) = counts.split_once(' ')?;
    let label = words(rest).next()?;
    // Linters also end with a count of errors, but pytest never prints a zero.
    let is_summary = count.parse::<u64>().is_ok_and(|count| count > 0)
        && (among(label, RAN) || among(label, "skipped deselected warning warnings"));
    is_summary.then(|| sum(counts, RAN))
}

/// Summaries that start with a label.
fn labelled(line: &str) -> Option<u64> {
    let minus_skipped = |total: u64| total.saturating_sub(after(line, "Skipped:").unwrap_or(0));
    match words(line).next()? {
        // maven
        _ if line.contains("Tests run: ") => after(line, "Tests run:").map(minus_skipped),
        // phpunit
        "Tests" if line.contains("Assertions:") => after(line, "Tests:").map(minus_skipped),
        "OK" if line.contains(" assertion") => Some(sum(line, "test tests")),
        // jest and vitest
        "Tests" if line.ends_with(" total") || line.starts_with("Tests  ") => {
            Some(sum(line, "passed failed"))
        }
        // nextest
        "Summary" if line.contains(" run: ") => Some(sum(line, "test tests")),
        // dotnet
        "Passed!" | "Failed!" | "Skipped!" => {
            Some(after(line, "Passed:")?.saturating_add(after(line, "Failed:")?))
        }
        "Total" if line.starts_with("Total tests: ") => after(line, "Total tests:"),
        "Test" if line.starts_with("Test summary: ") => {
            Some(after(line, "succeeded:")?.saturating_add(after(line, "failed:")?))
        }
        // googletest
        "[" if line.starts_with("[==========] ") && line.contains(" ran.") => Some(sum(line, "test tests")),
        // ctest
        _ if line.contains("% tests passed, ") => after(line, " out of "),
        _ => None,
    }
}

/// Summaries that start with a count: mocha, rspec, minitest, jasmine, bats and ExUnit.
fn counted_first(line: &str) -> Option<u64> {
    let mut words = words(line);
    let count: u64 = words.next()?.parse().ok()?;
    match words.next()? {
        "passing" | "failing" => Some(count),
        label if among(label, "example examples runs spec specs test tests") && line.contains(" failure") => {
            Some(count.saturating_sub(sum(line, "pending skips skipped")))
        }
        _ => None,
    }
}

fn unittest(lines: &[&str]) -> Option<u64> {
    let runs = lines.iter().enumerate().filter_map(|(at, line)| {
        let ran = after(line, "Ran ").filter(|_| line.starts_with("Ran ") && line.contains(" test"))?;
        let status_line = lines.get(at + 1).filter(|status_line| status_line.starts_with("OK"));
        let skipped = status_line.and_then(|status_line| after(status_line, "skipped=")).unwrap_or(0);
        // A class that is skipped while it is set up counts as skipped without counting as run.
        Some(if skipped > ran { ran } else { ran - skipped })
    });
    runs.reduce(u64::saturating_add)
}

fn node_or_tap(lines: &[&str], tree: &dyn Tree) -> Option<u64> {
    let totals = lines.iter().filter_map(|line| {
        let (label, count) = line.strip_prefix("# ").or_else(|| line.strip_prefix("ℹ "))?.split_once(' ')?;
        count.trim().parse::<u64>().ok().filter(|_| among(label, "pass fail cancelled"))
    });
    let Some(mut total) = totals.reduce(u64::saturating_add) else { return tap(lines) };
    // Node reports a file in which no test ran as one passing test. The search ends at the first real one.
    for name in lines.iter().filter_map(|line| passed_file(line)) {
        if total == 0 || asserts_by_itself(name, tree) {
            break;
        }
        total -= 1;
    }
    Some(total)
}

fn tap(lines: &[&str]) -> Option<u64> {
    let is_plan = |word: &str| word.strip_prefix("1..").is_some_and(|count| count.parse::<u64>().is_ok());
    lines.iter().find(|line| words(line).next().is_some_and(is_plan))?;
    let results = lines.iter().filter(|line| line.starts_with("ok ") || line.starts_with("not ok "));
    Some(results.filter(|line| !line.to_ascii_lowercase().contains("# skip")).count() as u64)
}

fn passed_file(line: &str) -> Option<&str> {
    let name = match line.strip_prefix("✔ ") {
        Some(rest) => rest.rsplit_once(" (")?.0,
        None => line.strip_prefix("ok ")?.split_once(" - ")?.1,
    };
    among(extension(name), "js mjs cjs ts mts cts").then_some(name)
}

/// Whether this is a plain script that fails by throwing. A file that cannot be found is assumed to be one.
fn asserts_by_itself(name: &str, tree: &dyn Tree) -> bool {
    const MAX_FOLDERS: usize = 32;
    let tails = name.match_indices('/').map(|(at, _)| &name[at + 1..]).take(MAX_FOLDERS);
    let mut paths = std::iter::once(name).chain(tails).filter(|path| !path.starts_with('/'));
    let Some(text) = paths.find_map(|path| read_text(tree, path)) else { return true };
    !text.contains("node:test") && contains_any(&text, &["assert", "throw", "expect", "exit"])
}
