//! Reads one finished run of a check: passed, failed, had no tests, or could not run at all.

mod broken;
#[cfg(test)]
mod cases;
mod count;

use super::Tree;
use counterfoil_model::scope::Scope;
use counterfoil_model::text::strip_ansi;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reading {
    Green,
    Red,
    /// Test runners reported, and between them ran nothing.
    NoTests,
    /// The check could not run, for this cause, which the work is not allowed to mend.
    Broken(String),
}

/// Reads a run of `command` on `tree`. `exit` is None when it was killed, and `output` holds both streams.
pub fn read(command: &str, exit: Option<i32>, output: &str, scope: &Scope, tree: &dyn Tree) -> Reading {
    let Some(exit) = exit else { return Reading::Red };
    let output = strip_ansi(output);
    let lines: Vec<&str> =
        output.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()).collect();
    let tests = count::tests_run(command, &lines, tree);
    // At its quietest, pytest says that it collected nothing only by its status.
    let tests = tests.or((exit == 5 && command.contains("pytest")).then_some(0));
    // Once tests have run, a complaint in the output is theirs, unless the shell's own status backs it.
    let may_be_broken = matches!(exit, 126 | 127) || tests.unwrap_or(0) == 0;
    let cause = may_be_broken.then(|| broken::cause(command, exit, &lines, scope, tree)).flatten();
    match (cause, tests, exit) {
        (Some(cause), ..) => Reading::Broken(cause),
        (None, Some(0), _) => Reading::NoTests,
        (None, _, 0) => Reading::Green,
        (None, ..) => Reading::Red,
    }
}
