//! Interprets one finished run of a check: it passed, failed, had no tests, or could not run.

mod broken;
#[cfg(test)]
mod cases;
mod count;
mod summary;

use counterfoil_model::scope::Scope;
use counterfoil_model::text::strip_ansi;

pub use self::summary::{Summary, failure_line};
use crate::Tree;
use crate::results::{Results, TestStatus};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RunOutcome {
    Green,
    Red,
    /// Test runners reported, but ran no tests.
    NoTests,
    /// The check could not run, for a reason that the work is not allowed to fix.
    Broken(String),
}

/// Reads a run of `command` on `tree`. `exit` is None when it was killed, and `output` contains both streams.
pub fn read(
    command: &str,
    exit: Option<i32>,
    output: &str,
    results: &Results,
    scope: &Scope,
    tree: &dyn Tree,
) -> RunOutcome {
    let Some(exit) = exit else { return RunOutcome::Red };
    let output = strip_ansi(output);
    let lines = lines(&output);
    let ran = results.tests.values().filter(|outcome| outcome.status != TestStatus::Skipped).count() as u64;
    let tests = match (results.is_recorded, ran) {
        // In its quietest mode, pytest reports that it collected nothing only through its exit status.
        (false, _) => {
            count::tests_run(command, &lines, tree).or((exit == 5 && command.contains("pytest")).then_some(0))
        }
        (true, 0) => count::tests_beside_records(&lines),
        (true, ran) => Some(ran),
    };
    let is_red = match results.is_recorded {
        true => results.has_red() || results.is_unfinished || results.has_other_failure,
        false => count::has_failures(&lines),
    };
    // Once tests have run, error messages in the output are theirs, unless the exit status is the shell's own.
    let may_be_broken = matches!(exit, 126 | 127) || (tests.unwrap_or(0) == 0 && !is_red);
    let cause = may_be_broken.then(|| broken::cause(command, exit, &lines, scope, tree)).flatten();
    match (cause, tests, exit) {
        (Some(cause), ..) => RunOutcome::Broken(cause),
        _ if is_red => RunOutcome::Red,
        (None, Some(0), _) => RunOutcome::NoTests,
        (None, _, 0) => RunOutcome::Green,
        (None, ..) => RunOutcome::Red,
    }
}

/// The non-empty lines of a run's output, trimmed.
pub fn lines(output: &str) -> Vec<&str> {
    output.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()).collect()
}
