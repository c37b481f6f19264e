//! The words of the findings on sealed tests. None holds a message, a parameter or any output of theirs.

use std::collections::BTreeSet;

use counterfoil_model::spec::Check;
use counterfoil_model::text::one_line;
use counterfoil_model::verdict::{Code, Finding, Judgement};
use counterfoil_toolchain::outcome::RunOutcome;

use super::suite::{Pair, Tally, Test};

const NAMED: usize = 20;
const MEET_THE_OBJECTIVE: &str = "their text and output are never shown; make the work meet the Objective in general, \
     commit, and submit again. If they seem wrong, tell the order's author: foil halt ID -m TEXT";

pub(super) fn names(tests: &BTreeSet<Test>) -> Vec<String> {
    let names = tests.iter().filter_map(|test| test.name.as_deref());
    names.take(Judgement::MAX_PATHS).map(|name| one_line(name, 200)).collect()
}

fn listed(tests: &BTreeSet<Test>) -> String {
    let shown: Vec<String> = names(tests).into_iter().take(NAMED).collect();
    match tests.len() - shown.len() {
        0 => shown.join(", "),
        all if shown.is_empty() => format!("{all} that cannot be named"),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

fn finding(code: Code, message: String, hint: &str) -> Finding {
    Finding { check: Some(Check::Sealed.to_string()), ..Finding::new(code, message, hint) }
}

/// `red` are the commands that the sealed files make fail.
pub(super) fn failed(tally: &Tally, red: &[&Check]) -> Option<Finding> {
    let mut facts = Vec::new();
    facts.extend((!tally.failed.is_empty()).then(|| format!("sealed tests fail: {}", listed(&tally.failed))));
    facts.extend(
        (!tally.unseen.is_empty()).then(|| format!("sealed tests did not run: {}", listed(&tally.unseen))),
    );
    let unexplained = red.iter().filter(|_| tally.failed.is_empty());
    facts.extend(
        unexplained.map(|check| format!("{} fails with the sealed tests", one_line(&check.to_string(), 200))),
    );
    (!facts.is_empty()).then(|| finding(Code::CheckFailed, facts.join("; "), MEET_THE_OBJECTIVE))
}

pub(super) fn not_passed() -> Finding {
    finding(Code::CheckFailed, "the sealed tests were not seen to pass".into(), MEET_THE_OBJECTIVE)
}

pub(super) fn bent(tests: &BTreeSet<Test>, paths: Vec<String>) -> Finding {
    let message = format!("sealed tests pass only with this work's changes to test files: {}", listed(tests));
    let hint = "make them pass by changing the code, unless the operator accepts those changes";
    Finding { halts: true, ..finding(Code::TestsWeakened, message, hint) }.with_paths(paths)
}

pub(super) fn never_red() -> Finding {
    let hint = "ask the order's author for sealed tests that fail without the work: foil halt ID -m TEXT";
    finding(
        Code::NeverRed,
        "no sealed test fails without the work, so none can show that it was done".into(),
        hint,
    )
}

/// Its reader is the order's author.
pub(super) fn never_red_at_filing(on_base: &[(&Check, Pair)]) -> Finding {
    let broken = on_base.iter().find_map(|(check, pair)| match (&pair.laid.reading, &pair.plain.reading) {
        (RunOutcome::Broken(_), RunOutcome::Broken(cause)) => {
            Some((check, format!(": {}", one_line(cause, 300))))
        }
        (RunOutcome::Broken(_), _) => Some((check, " with the sealed tests".into())),
        _ => None,
    });
    if let Some((check, cause)) = broken {
        let message = format!("{} cannot run{cause}", one_line(&check.to_string(), 200));
        return finding(
            Code::CheckBroken,
            message,
            "try the command on a copy of the repository that has those tests",
        );
    }
    let hint = "one of the order's commands has to run them, and fail. Their paths in the folder count from the \
                repository's root. If that command fails without them too, give them one of their own";
    finding(Code::NeverRed, "no sealed test was seen to fail without the work".into(), hint)
}
