//! The findings on sealed tests. None contains a message, a parameter or any output of those tests.

use std::collections::BTreeSet;

use counterfoil_model::spec::Check;
use counterfoil_model::text::one_line;
use counterfoil_model::verdict::{Evaluation, Finding, FindingCode};
use counterfoil_toolchain::outcome::RunOutcome;

use super::suite::{RunPair, SealedTest, Tally};
use crate::findings::{for_check, shown};

const MAX_NAMED: usize = 20;
const MEET_THE_OBJECTIVE: &str = "their text and output are never shown; make the work meet the Objective in general, \
     commit, and submit again. If they seem wrong, tell the order's author: foil halt ID -m TEXT";

pub(super) fn names(tests: &BTreeSet<SealedTest>) -> Vec<String> {
    let names = tests.iter().filter_map(|test| test.name.as_deref());
    names.take(Evaluation::MAX_PATHS).map(|name| one_line(name, 200)).collect()
}

fn listed(tests: &BTreeSet<SealedTest>) -> String {
    let named: Vec<String> = names(tests).into_iter().take(MAX_NAMED).collect();
    match tests.len() - named.len() {
        0 => named.join(", "),
        all if named.is_empty() => format!("{all} that cannot be named"),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

fn finding(code: FindingCode, message: impl Into<String>, hint: &str) -> Finding {
    for_check(&Check::Sealed, code, message, hint)
}

/// `red` lists the commands that the sealed files make fail.
pub(super) fn failed(tally: &Tally, red: &[&Check]) -> Option<Finding> {
    let lists = [("fail", &tally.failed), ("did not run", &tally.missing)];
    let lists = lists.iter().filter(|(_, tests)| !tests.is_empty());
    let mut facts: Vec<_> =
        lists.map(|(verb, tests)| format!("sealed tests {verb}: {}", listed(tests))).collect();
    let unexplained = red.iter().filter(|_| tally.failed.is_empty());
    facts.extend(unexplained.map(|check| format!("{} fails with the sealed tests", shown(check))));
    (!facts.is_empty()).then(|| finding(FindingCode::CheckFailed, facts.join("; "), MEET_THE_OBJECTIVE))
}

pub(super) fn not_passed() -> Finding {
    finding(FindingCode::CheckFailed, "the sealed tests were not seen to pass", MEET_THE_OBJECTIVE)
}

pub(super) fn needs_test_edits(tests: &BTreeSet<SealedTest>, paths: Vec<String>) -> Finding {
    let message = format!("sealed tests pass only with this work's changes to test files: {}", listed(tests));
    let hint = "make them pass by changing the code, unless the operator accepts those changes";
    Finding { halts: true, ..finding(FindingCode::TestsWeakened, message, hint) }.with_paths(paths)
}

pub(super) fn never_red() -> Finding {
    let hint = "ask the order's author for sealed tests that fail without the work: foil halt ID -m TEXT";
    let message = "no sealed test fails without the work, so none can show that it was done";
    finding(FindingCode::NeverRed, message, hint)
}

/// The reader is the order's author.
pub(super) fn never_red_at_filing(on_base: &[(&Check, RunPair)]) -> Finding {
    for (check, pair) in on_base {
        let cause = match (&pair.sealed.kind, &pair.without.kind) {
            (RunOutcome::Broken(_), RunOutcome::Broken(cause)) => format!(": {}", one_line(cause, 300)),
            (RunOutcome::Broken(_), _) => " with the sealed tests".into(),
            _ => continue,
        };
        let hint = "try the command on a copy of the repository that has those tests";
        return finding(FindingCode::CheckBroken, format!("{} cannot run{cause}", shown(check)), hint);
    }
    let hint = "one of the order's commands has to run them, and fail. Their paths in the folder are relative to \
                the repository's root. If that command fails without them too, give them one of their own";
    finding(FindingCode::NeverRed, "no sealed test was seen to fail without the work", hint)
}
