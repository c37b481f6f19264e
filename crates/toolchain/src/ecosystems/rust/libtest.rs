//! Reads the text that Rust's test harness prints, since its JSON is only for nightly toolchains.
//!
//! One test binary prints one block, from `running 3 tests` to `test result:`. A block within a block is from a
//! run that a test started.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::results::TestStatus;

pub(super) struct Block {
    pub lines: Range<usize>,
    announced: usize,
    pub has_summary: bool,
    nested: Vec<Range<usize>>,
}

/// The outermost blocks. One with no summary ends where `is_header` finds the next binary announced.
pub(super) fn blocks(lines: &[&str], is_header: impl Fn(&str) -> bool) -> Vec<Block> {
    let mut found: Vec<Block> = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        if let Some(announced) = announced(line) {
            found.push(Block { lines: at..at, announced, has_summary: false, nested: Vec::new() });
        } else if let Some(total) = summed(line)
            && let Some(open) = found.iter().rposition(|block| !block.has_summary && block.announced == total)
        {
            let nested = found.drain(open + 1..).map(|block| block.lines).collect();
            found[open] =
                Block { lines: found[open].lines.start..at, has_summary: true, nested, ..found[open] };
        }
    }
    for block in found.iter_mut().filter(|block| !block.has_summary) {
        let rest = lines[block.lines.start + 1..].iter();
        block.lines.end += 1 + rest.take_while(|line| !is_header(line) && announced(line).is_none()).count();
    }
    found
}

fn announced(line: &str) -> Option<usize> {
    let (count, noun) = line.strip_prefix("running ")?.split_once(' ')?;
    count.parse().ok().filter(|_| matches!(noun, "test" | "tests"))
}

fn summed(line: &str) -> Option<usize> {
    let counts = line.strip_prefix("test result: ")?.split_once(". ")?.1.split("; ").take(4);
    counts.map(|count| count.split_once(' ')?.0.parse::<u32>().ok().map(|count| count as usize)).sum()
}

pub(super) type Tests<'a> = BTreeMap<&'a str, (TestStatus, String)>;

impl Block {
    /// `is_declared` says whether the source has such a test. It is asked only when the lines do not add up.
    pub fn tests<'a>(&self, lines: &[&'a str], is_declared: impl Fn(&str) -> bool) -> Tests<'a> {
        let is_own = |at: &usize| !self.nested.iter().any(|nested| nested.contains(at));
        let details =
            self.lines.clone().filter(is_own).find(|at| matches!(lines[*at], "failures:" | "successes:"));
        let results = self.lines.start..details.unwrap_or(self.lines.end);
        let mut tests: Tests =
            results.clone().filter(is_own).filter_map(|at| self.result(lines[at])).collect();
        if self.has_summary && tests.len() != self.announced {
            let declared =
                results.filter_map(|at| self.result(lines[at])).filter(|(name, _)| is_declared(name));
            let declared: Tests = declared.collect();
            if declared.len().abs_diff(self.announced) < tests.len().abs_diff(self.announced) {
                tests = declared;
            }
        }
        let own = &lines[self.lines.clone()];
        let list =
            own.iter().rposition(|line| *line == "failures:").filter(|at| is_own(&(self.lines.start + at)));
        for name in list.into_iter().flat_map(|at| &own[at + 1..]).map_while(|line| line.strip_prefix("    "))
        {
            let name = without_mode(name);
            tests.insert(name, failure(name, own));
        }
        tests
    }

    fn result<'a>(&self, line: &'a str) -> Option<(&'a str, (TestStatus, String))> {
        let (start, result) = line.split_once(" ... ")?;
        // Another test's output may precede it.
        let name = without_mode(start.strip_prefix("test ").or_else(|| Some(start.rsplit_once("test ")?.1))?);
        let (status, reason) = match result.split_once(", ").unwrap_or((result, "")) {
            ("ok", _) => (TestStatus::Passed, ""),
            ("ignored", reason) => (TestStatus::Skipped, reason),
            ("FAILED", _) => (TestStatus::Failed, ""),
            // The test's own output came before its status. If it failed, the list at the end says so.
            _ if self.has_summary => (TestStatus::Passed, ""),
            _ => return None,
        };
        Some((name, (status, reason.to_owned())))
    }
}

fn without_mode(name: &str) -> &str {
    let modes = [" - should panic", " - compile fail", " - compile"];
    modes.iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name)
}

fn failure(name: &str, lines: &[&str]) -> (TestStatus, String) {
    let head = format!("---- {name} stdout ----");
    let output = lines.iter().skip_while(|line| **line != head).skip(1);
    let output: Vec<&str> =
        output.take_while(|line| !line.starts_with("---- ") && **line != "failures:").copied().collect();
    if output.iter().any(|line| line.starts_with("Couldn't compile the test.")) {
        let error = output.iter().find(|line| line.starts_with("error"));
        return (TestStatus::Unresolved, error.copied().unwrap_or_default().to_owned());
    }
    (TestStatus::Failed, panic_message(&output))
}

/// What follows `panicked at`, in one line.
pub(super) fn panic_message(output: &[&str]) -> String {
    let start = output.iter().position(|line| line.contains(" panicked at "));
    // Before Rust 1.73, the message was on that line.
    let start = start.map_or(0, |at| at + usize::from(output[at].ends_with(':')));
    let lines = output[start..].iter().map(|line| line.trim()).filter(|line| !line.is_empty());
    let is_hint = |line: &&str| line.starts_with("note: run with") || line.starts_with("stack backtrace");
    lines.take_while(|line| !is_hint(line)).take(3).collect::<Vec<_>>().join(" ")
}
