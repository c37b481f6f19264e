//! Reads a test run's result from what it printed, whatever started it.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::excerpt::{clip, tail};
use crate::prose::lexicons;

lexicons! {
    PASSED = "passed passing pass succeeded successes ok";
    FAILED = "failed failing fail failures failure";
    UNITS = "tests test examples example specs spec runs scenarios cases checks assertions";
}

/// Runners print their summaries last.
const WINDOW_BYTES: usize = 24 * 1024;
const MAX_LINE_BYTES: usize = 300;

#[derive(Debug, Default)]
pub(super) struct Tally {
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
    /// A line said that tests passed, with or without a count.
    pub green: bool,
    pub red: bool,
    /// A line said that there was nothing to run.
    pub empty: bool,
    /// An error that is not a test's: nothing may have run.
    pub broken: bool,
    /// The line that best tells the result.
    pub summary: String,
}

impl Tally {
    pub fn of(output: &str) -> Self {
        let mut tally = Self::default();
        for line in telling_lines(tail(output, WINDOW_BYTES)).filter(|line| line.len() <= MAX_LINE_BYTES) {
            let line = without_colours(line.trim());
            let lower = line.to_ascii_lowercase();
            let before = (tally.passed, tally.failed, tally.green, tally.red, tally.empty, tally.broken);
            tally.marks(&line, &lower);
            if lower.bytes().any(|byte| byte.is_ascii_digit()) && !lower.starts_with(['✓', '✔']) {
                tally.counts(&lower);
            }
            let after = (tally.passed, tally.failed, tally.green, tally.red, tally.empty, tally.broken);
            if before != after && (!before.3 || after.1 > before.1) {
                tally.summary = clip(&line, 160);
            }
        }
        tally
    }

    /// `node --test` reports a file in which no test matched its pattern as one passing test.
    pub fn without_unmatched_files(mut self, output: &str) -> Self {
        let is_file = |line: &&str| {
            let name = match line.strip_prefix("✔ ") {
                Some(rest) => rest.rsplit_once(" (").map(|(name, _)| name),
                None => line.strip_prefix("ok ").and_then(|rest| Some(rest.split_once(" - ")?.1)),
            };
            let ending = name.filter(|name| !name.contains(' ')).and_then(|name| name.rsplit_once('.'));
            ending.is_some_and(|(_, ending)| matches!(ending, "js" | "mjs" | "cjs" | "ts" | "mts" | "cts"))
        };
        let files = tail(output, WINDOW_BYTES).lines().filter(is_file).count() as u32;
        if files > 0 && self.passed > 0 {
            self.passed = self.passed.saturating_sub(files);
            (self.green, self.empty) = (self.passed > 0, self.passed == 0);
        }
        self
    }

    pub fn is_test_output(&self) -> bool {
        self.green || self.red
    }

    fn marks(&mut self, line: &str, lower: &str) {
        let opens = |marks: &[&str]| marks.iter().any(|mark| line.starts_with(mark));
        let of_tests = lower.contains("test");
        let holds = |marks: &[&str]| of_tests && marks.iter().any(|mark| lower.contains(mark));
        let nothing =
            holds(&["no tests", "no test files", "0 tests run", "no test specified", "no test suite"])
                || lower.starts_with("collected 0 items")
                || lower.starts_with("no examples found");
        self.empty |= nothing;
        self.red |= opens(&["FAIL ", "FAIL\t", "FAIL:", "FAILED ", "--- FAIL", "not ok ", "** TEST FAILED"])
            || matches!(line, "FAIL" | "FAILED" | "FAILURES!")
            || holds(&["test result: failed", "some tests failed", "error: test failed"]);
        self.green |= !nothing
            && (opens(&["ok \t", "ok\t", "ok  ", "ok 1", "PASS ", "PASS:", "--- PASS", "** TEST SUCCEEDED"])
                || holds(&[
                    "all tests pass",
                    "tests: ok",
                    "tests ok",
                    "all tests successful",
                    "100% tests passed",
                ]));
        self.broken |= opens(&[
            "error:",
            "error[",
            "Error:",
            "ERROR",
            "npm ERR!",
            "npm error",
            "Traceback",
            "make: ***",
            "panic:",
        ]) || lower.ends_with("command not found")
            || lower.contains("timed out")
            || lower.starts_with("killed")
            || lower.starts_with("segmentation fault")
            || lower.contains("keyboardinterrupt")
            || line.contains("BUILD FAIL")
            || line.contains("ModuleNotFoundError")
            || ["exit=", "exit: ", "exit code: ", "exit status ", "rc="].iter().any(|mark| {
                lower.strip_prefix(mark).is_some_and(|code| code.parse().is_ok_and(|n: u8| n > 0))
            });
    }

    /// Understands "3 passed", "3 tests passed", "Passed: 3", "Ran 3 tests" and "3 examples, 0 failures".
    fn counts(&mut self, lower: &str) {
        if !["pass", "fail", "test", "example", "error", "skipped", "pending"]
            .iter()
            .any(|stem| lower.contains(stem))
        {
            return;
        }
        let words: Vec<_> = lower
            .split(|c: char| !c.is_alphanumeric() && !"./_".contains(c))
            .filter(|w| !w.is_empty())
            .collect();
        let word = |at: usize| words.get(at).map_or("", |word| word.trim_end_matches('.'));
        let number = |at: usize| word(at).split('/').next().and_then(|digits| digits.parse::<u32>().ok());
        let labelled = [
            "passed:",
            "failed:",
            "failures:",
            "failures=",
            "errors=",
            "# pass",
            "# fail",
            "ℹ pass",
            "ℹ fail",
        ]
        .iter()
        .any(|label| {
            lower
                .split_once(label)
                .is_some_and(|(_, rest)| rest.trim_start().starts_with(|c: char| c.is_ascii_digit()))
        });
        let (mut passed, mut failed, mut total, mut errors, mut skipped) = (None, None, None, 0, 0);
        for at in 0..words.len() {
            let Some(count) = number(at) else { continue };
            let label = match (labelled, UNITS.has(word(at + 1))) {
                (true, _) => word(at.wrapping_sub(1)),
                (false, true) if PASSED.has(word(at + 2)) || FAILED.has(word(at + 2)) => word(at + 2),
                (false, _) => word(at + 1),
            };
            match label {
                _ if PASSED.has(label) && (label != "ok" || lower.contains("test")) => passed = Some(count),
                _ if FAILED.has(label) => failed = Some(count.max(failed.unwrap_or(0))),
                "skipped" | "ignored" | "pending" => skipped = count,
                "error" | "errors" => errors = count,
                _ if UNITS.has(label) || label == "run" => total = total.or(Some(count)),
                _ => {}
            }
        }
        if passed.is_none() && (failed.is_some() || matches!(word(0), "ran" | "ok")) {
            passed = total.map(|total| total.saturating_sub(failed.unwrap_or(0)).saturating_sub(skipped));
        }
        if passed.is_some() || word(0) == "failed" {
            failed = Some(failed.unwrap_or(0).saturating_add(errors));
        }
        self.broken |= errors > 0;
        self.empty |= passed == Some(0) || (passed.is_none() && skipped > 0);
        self.skipped = self.skipped.saturating_add(skipped);
        self.green |= passed > Some(0);
        self.red |= failed > Some(0);
        if !lower.starts_with("test suites") && !lower.starts_with("test files") {
            self.passed = self.passed.saturating_add(passed.unwrap_or(0));
            self.failed = self.failed.saturating_add(failed.unwrap_or(0));
        }
    }
}

fn without_colours(line: &str) -> std::borrow::Cow<'_, str> {
    if !line.contains('\u{1b}') {
        return line.into();
    }
    let mut parts = line.split('\u{1b}');
    let first = parts.next().unwrap_or("").to_owned();
    let plain = parts.fold(first, |text, part| text + part.split_once('m').map_or(part, |(_, rest)| rest));
    plain.trim().to_owned().into()
}

/// The lines that hold any stem that a result can have. Most lines of most output hold none.
fn telling_lines(output: &str) -> impl Iterator<Item = &str> {
    const STEMS: [&str; 20] = [
        "pass",
        "fail",
        "test",
        "example",
        "err",
        "ok ",
        "ok\t",
        "skipped",
        "pending",
        "collected",
        "exit",
        "rc=",
        "traceback",
        "***",
        "panic:",
        "not found",
        "timed out",
        "killed",
        "fault",
        "interrupt",
    ];
    static FINDERS: LazyLock<[Finder; 20]> = LazyLock::new(|| STEMS.map(Finder::new));
    let lower = output.as_bytes().to_ascii_lowercase();
    let start = |at: usize| memchr::memrchr(b'\n', &lower[..at]).map_or(0, |newline| newline + 1);
    let mut starts: Vec<_> = FINDERS.iter().flat_map(|finder| finder.find_iter(&lower)).map(start).collect();
    starts.sort_unstable();
    starts.dedup();
    starts.into_iter().filter_map(|start| output[start..].lines().next())
}
