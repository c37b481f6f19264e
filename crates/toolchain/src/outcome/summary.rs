//! Reads a run's result from its runners' summary lines, ignoring what the tests themselves log.

use counterfoil_syntax::words::{among, starts_with_any};

/// No runner's summary is longer.
const MAX_LINE_BYTES: usize = 240;

/// Prefixes of the lines by which a runner reports that it had nothing to run.
const NOTHING_RAN: &[&str] = &[
    "No tests found",                      // jest, playwright
    "No test files found",                 // vitest
    "Error: No test files found",          // mocha
    "Error: No tests found",               // playwright
    "error: no tests to run",              // nextest
    "No tests executed!",                  // phpunit
    "No tests were found!!!",              // ctest
    "No test is available in",             // dotnet
    "No test matches the given testcase",  // dotnet
    "[INFO] No tests to run.",             // maven
    "[INFO] Tests are skipped.",           // maven
    "> No tests found for given includes", // gradle
    "testing: warning: no tests to run",   // go
    "No specs found",                      // jasmine
];

pub(super) fn says_nothing_ran(line: &str) -> bool {
    let gradle = line.starts_with("> Task ") && line.ends_with(":test NO-SOURCE");
    gradle || starts_with_any(line, NOTHING_RAN)
}

/// What the test runners in one piece of output reported.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Summary {
    /// Only includes counts that were printed.
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
    /// Something passed, with or without a count.
    pub has_passes: bool,
    /// The last thing that any runner reported is a failure.
    pub ends_red: bool,
    /// The line that best describes the result.
    pub line: String,
}

impl Summary {
    /// None if no runner reported in these lines, which are trimmed and have no colours.
    pub fn of(lines: &[&str]) -> Option<Self> {
        let mut summary: Option<Self> = None;
        for line in lines.iter().filter(|line| line.len() <= MAX_LINE_BYTES) {
            let text = without_task_label(line);
            if let Some(counts) = status_line(text).or_else(|| counted(text)) {
                let summary = summary.get_or_insert_default();
                if counts.failed > 0 || (summary.failed == 0 && (counts.has_passes || !summary.has_passes)) {
                    text.clone_into(&mut summary.line);
                }
                summary.add(&counts);
            }
        }
        summary
    }

    /// Runners reported, but ran no tests.
    pub fn is_empty(&self) -> bool {
        !self.has_passes && self.failed == 0
    }

    fn add(&mut self, other: &Self) {
        self.passed = self.passed.saturating_add(other.passed);
        self.failed = self.failed.saturating_add(other.failed);
        self.skipped = self.skipped.saturating_add(other.skipped);
        self.has_passes |= other.has_passes;
        self.ends_red = other.failed > 0 || (self.ends_red && !other.has_passes);
    }
}

/// Task runners put `[test] ` or `web:test: ` before each line of a task.
fn without_task_label(line: &str) -> &str {
    let is_label = |label: &str| {
        label.starts_with('[') && label.ends_with(']') && label.contains("test")
            || label.ends_with(':') && label.contains(":test")
            || among(label, "[INFO] [ERROR] [WARNING]")
    };
    line.split_once(' ').filter(|(label, _)| is_label(label)).map_or(line, |(_, rest)| rest.trim_start())
}

/// A status line for one test, file, package or run, with no count in it.
fn status_line(line: &str) -> Option<Summary> {
    let starts = |prefixes: &[&str]| starts_with_any(line, prefixes);
    let is_package = starts(&["ok  ", "ok\t", "ok \t"]);
    if starts(&["FAIL\t", "--- FAIL: ", "[  FAILED  ] ", "** TEST FAILED", "FAILED ("])
        || (line.starts_with("FAIL ")
            && line.split_whitespace().nth(1).is_some_and(|file| file.contains(['/', '.'])))
        || (line.starts_with("FAILED ") && line.contains("::"))
    {
        Some(Summary { failed: 1, ..Summary::default() })
    } else if says_nothing_ran(line)
        || (is_package && line.ends_with("[no tests to run]"))
        || line.trim_start_matches(['=', ' ']).starts_with("no tests ran")
    {
        Some(Summary::default())
    } else {
        let passes =
            is_package || line == "PASS" || starts(&["--- PASS: ", "** TEST SUCCEEDED", "100% tests passed"]);
        passes.then(|| Summary { has_passes: true, ..Summary::default() })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Number(u64),
    Passed,
    Failed,
    Errors,
    Skipped,
    Tests,
    /// Files and suites, which are counted beside their tests.
    Groups,
    Filler,
}

fn token(word: &str) -> Option<Token> {
    Some(match word {
        "passed" | "pass" | "passing" | "succeeded" | "successes" => Token::Passed,
        "failed" | "fail" | "failing" | "failure" | "failures" => Token::Failed,
        "error" | "errors" => Token::Errors,
        "skipped" | "skip" | "skips" | "ignored" | "pending" | "todo" => Token::Skipped,
        "test" | "tests" | "example" | "examples" | "spec" | "specs" | "runs" | "run" | "total" => {
            Token::Tests
        }
        "file" | "files" | "suite" | "suites" => Token::Groups,
        "result" | "results" | "summary" | "ok" | "ran" | "done" | "completed" | "executed" | "finished"
        | "in" | "of" | "out" | "with" | "across" | "after" | "and" | "all" | "measured" | "filtered"
        | "deselected" | "xfailed" | "xpassed" | "warning" | "warnings" | "assertion" | "assertions"
        | "unexpected" | "second" | "seconds" | "duration" | "flaky" | "rerun" | "subtests" | "doctest"
        | "doctests" | "excluded" | "slow" | "leaky" | "s" | "ms" => Token::Filler,
        _ if word.starts_with(|c: char| c.is_ascii_digit()) => {
            // A time, or the first number of a score such as 59/60.
            word.split('/').next()?.parse().map_or(Token::Filler, Token::Number)
        }
        _ => return None,
    })
}

/// A line of nothing but test counts, such as `1 failed, 40 passed in 1.2s` or `Passed: 3`. Any other word,
/// as in `job 2 failed`, makes it a log line.
fn counted(line: &str) -> Option<Summary> {
    if !line.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    // dotnet ends its summary with the name of the assembly.
    let lower = line.split(", Duration:").next()?.to_ascii_lowercase();
    let words = || {
        let parts = lower.split(|c: char| !c.is_ascii_alphanumeric() && !"./%_".contains(c));
        parts.map(|word| word.trim_matches('.')).filter(|word| !word.is_empty())
    };
    let tokens: Vec<Token> = words().map(token).collect::<Option<_>>()?;
    // "Test 2 failed" names one test.
    if lower.starts_with("test ") && matches!(tokens[..], [_, Token::Number(_), ..]) {
        return None;
    }
    let is_labelled = labels_come_first(&lower);
    let count = |kind: Token| {
        let counts = (0..tokens.len()).filter_map(|at| match (&tokens[at..], is_labelled) {
            ([Token::Number(count), label, ..], false) if *label == kind => Some(*count),
            ([label, Token::Number(count), ..], true)
            | ([Token::Number(count), Token::Tests | Token::Groups, label, ..], false) => {
                (*label == kind).then_some(*count)
            }
            _ => None,
        });
        counts.max()
    };
    let [passed, failed, errors, skipped, total] =
        [Token::Passed, Token::Failed, Token::Errors, Token::Skipped, Token::Tests].map(count);
    // Linters count errors too. Vitest reports uncaught errors on a line of their own.
    let has_errors = passed.or(failed).is_some()
        || lower.starts_with("errors  ")
        || lower.starts_with("tests: ")
        || (lower.contains(" in ") && errors > Some(0));
    let missed = words().filter(|_| passed.is_some()).find_map(|word| {
        let (got, of) = word.split_once('/')?;
        of.parse::<u64>().ok()?.checked_sub(got.parse().ok()?)
    });
    let failed =
        failed.or(missed).into_iter().chain(errors.filter(|_| has_errors)).reduce(u64::saturating_add);
    // unittest, gotestsum and PHPUnit give a total, and name failures only if there are any.
    let is_total = failed.is_some()
        || starts_with_any(&lower, &["done ", "ok ("])
        || (lower.starts_with("ran ") && !lower.contains(" across "));
    let not_passed = failed.unwrap_or(0).saturating_add(skipped.unwrap_or(0));
    let passed = passed.or(total.filter(|_| is_total).map(|total| total.saturating_sub(not_passed)));
    let is_all_skipped = lower.contains(" in ") || lower.starts_with("tests");
    passed.or(failed).or(skipped.filter(|_| is_all_skipped))?;
    let (passed, failed) = (passed.unwrap_or(0), failed.unwrap_or(0));
    let of_tests = |count| if matches!(tokens[..], [Token::Tests, Token::Groups, ..]) { 0 } else { count };
    let (has_passes, skipped) = (passed > 0, of_tests(skipped.unwrap_or(0)));
    Some(Summary { passed: of_tests(passed), failed, skipped, has_passes, ..Summary::default() })
}

/// Whether a line has the form `failed: 0` or `fail 0`, rather than `0 failed`. The last label decides.
fn labels_come_first(line: &str) -> bool {
    let is_label = |word: &&str| {
        matches!(token(word), Some(Token::Passed | Token::Failed | Token::Errors | Token::Skipped))
    };
    let last = line.split(|c: char| !c.is_ascii_alphabetic()).rfind(is_label);
    let rest = last.and_then(|label| line.rsplit_once(label)).map_or("", |(_, rest)| rest.trim());
    match rest.strip_prefix([':', '=']) {
        Some(value) => value.trim_start().starts_with(|c: char| c.is_ascii_digit()),
        None => rest.parse::<u64>().is_ok(),
    }
}

/// The last line in which a compiler, a linter or a task runner says that it failed.
pub fn failure_line<'a>(lines: &[&'a str]) -> Option<&'a str> {
    const STARTS: &[&str] = &[
        "error: could not compile", // cargo
        "error[E",                  // rustc
        "error: script \"",         // bun
        "error: Recipe `",          // just
        "make: *** ",
        "npm error code ",
        "npm ERR! code ",
        "ELIFECYCLE", // pnpm
        "BUILD FAILED",
        "** BUILD FAILED",
        "[INFO] BUILD FAILURE",
        "Failed to compile",  // Next.js, webpack
        "error during build", // Vite
    ];
    let counts_errors = |line: &str| {
        let text = line.trim_start_matches(['✖', ' ']).trim_start_matches("Found ");
        let Some((count, rest)) = text.split_once(' ') else { return false };
        let is_eslint = line.starts_with('✖') && rest.starts_with("problem") && !rest.contains("(0 errors");
        // Ruff also counts what it has fixed.
        let is_found =
            line.starts_with("Found ") && rest.starts_with("error") && !rest.contains(" 0 remaining");
        count.parse::<u64>().is_ok_and(|count| count > 0) && (is_eslint || is_found || rest == "issues:")
    };
    let is_go_error = |line: &str| {
        let location = line.split_once(": ").and_then(|(location, _)| location.split_once(".go:"));
        location.is_some_and(|(file, position)| !file.contains(' ') && position.contains(':'))
    };
    lines.iter().rev().copied().find(|line| {
        starts_with_any(line, STARTS)
            || line.ends_with("ERROR task failed")
            || line.contains(" error TS")
            || counts_errors(line)
            || is_go_error(line)
    })
}

#[cfg(test)]
mod tests {
    use counterfoil_testing::table;

    use super::{Summary, failure_line};
    use crate::outcome::lines;

    /// Passed, failed and skipped.
    fn counts(output: &str) -> Option<[u64; 3]> {
        Summary::of(&lines(output)).map(|summary| [summary.passed, summary.failed, summary.skipped])
    }

    #[test]
    fn summaries_are_counted() {
        table(
            &[
                ("==== 1 failed, 40 passed, 2 skipped in 65.01s (0:01:05) ====", Some([40, 1, 2])),
                ("3 passed, 1 error in 0.05s", Some([3, 1, 0])),
                ("3 errors in 0.31s", Some([0, 3, 0])),
                (
                    "test result: FAILED. 38 passed; 2 failed; 1 ignored; 0 measured; 9 filtered out",
                    Some([38, 2, 1]),
                ),
                ("Test Suites: 5 passed, 5 total\nTests:       40 passed, 40 total", Some([40, 0, 0])),
                ("Test Files  3 passed (3)\nTests  31 passed (31)\nErrors  2 errors", Some([31, 2, 0])),
                (
                    "212 pass\n0 fail\n590 expect() calls\nRan 212 tests across 14 files. [310.00ms]",
                    Some([212, 0, 0]),
                ),
                ("1 failed\n[chromium] › a.spec.ts:9 › shares\n4 passed (20.1s)", Some([4, 1, 0])),
                ("ℹ tests 3\nℹ pass 2\nℹ fail 1", Some([2, 1, 0])),
                ("10 passing (1ms)\n1 failing", Some([10, 1, 0])),
                ("Ran 2 tests in 0.001s\nOK", Some([2, 0, 0])),
                ("3 examples, 1 failure, 1 pending", Some([1, 1, 1])),
                ("[ERROR] Tests run: 5, Failures: 1, Errors: 1, Skipped: 1", Some([2, 2, 1])),
                (
                    "Passed!  - Failed: 0, Passed: 3, Skipped: 0, Total: 3, Duration: 2 ms - a.dll",
                    Some([3, 0, 0]),
                ),
                ("Executed 5 tests, with 1 failure (0 unexpected) in 0.1 (0.2) seconds", Some([4, 1, 0])),
                ("DONE 30 tests, 2 skipped in 1.2s", Some([28, 0, 2])),
                ("PASS: 12 FAIL: 0", Some([12, 0, 0])),
                ("PASS=0 FAIL=3", Some([0, 3, 0])),
                ("Total: 12, Failed: 0", Some([12, 0, 0])),
                ("passed 12, failed 0", Some([12, 0, 0])),
                ("FAILED: 0 passed, 3 failed", Some([0, 3, 0])),
                ("Results: 58/60 passed", Some([58, 2, 0])),
                ("web:test: Tests  4 passed (4)", Some([4, 0, 0])),
                ("ok  \tx/a\t0.1s\nFAIL\tx/b\t0.2s", Some([0, 1, 0])),
                ("ok  \tx/a\t0.1s [no tests to run]", Some([0, 0, 0])),
            ],
            counts,
        );
    }

    #[test]
    fn a_log_line_is_not_a_summary() {
        let logs = [
            "[worker] Task 2 failed",
            "Test 2 failed",
            "retried after 2 failed downloads",
            "Error: sync failed",
            "2 errors",
            "FAIL Required test coverage of 80% not reached.",
            "All tests pass",
            "?   \tx/a\t[no test files]",
        ];
        table(&logs.map(|log| (log, None::<[u64; 3]>)), counts);
    }

    #[test]
    fn tool_failures_are_recognised() {
        table(
            &[
                ("✖ 5 problems (5 errors, 0 warnings)", true),
                ("✖ 2 problems (0 errors, 2 warnings)", false),
                ("Found 1 error.", true),
                ("Found 3 errors (3 fixed, 0 remaining).", false),
                ("1 issues:", true),
                ("0 issues.", false),
                ("src/a.ts(4,1): error TS2304: Cannot find name 'x'.", true),
                ("cart/io.go:12:9: undefined: load", true),
                ("io_test.go:12: loaded 3 rows", false),
                ("error: the server was slow", false),
            ],
            |output| failure_line(&lines(output)).is_some(),
        );
    }
}
