//! The findings that several modules, or callers, report. Any other is worded in the module that detects it.
//!
//! A message states the fact, and a hint gives the honest next step. A hint writes `ID` for the order, which is
//! filled in when the verdict is concluded.

use std::collections::BTreeSet;

use counterfoil_model::duration;
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::spec::{Check, Spec};
use counterfoil_model::text::{one_line, scrub, shell_word, terminal};
use counterfoil_model::verdict::{CheckRun, CheckStatus, Finding, FindingCode};
use counterfoil_toolchain::results::TestId;

use crate::runner::CheckOutcome;
use crate::{Gate, Rules, file_check, propose, test_names};

pub(crate) const FIX: &str =
    "fix the work, commit, and submit again; if it cannot be done, say why: foil halt ID -m TEXT";
pub(crate) const REPORT_CHECK: &str =
    "if the check itself is wrong, tell the order's author: foil halt ID -m TEXT";

/// What the verdict is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Order,
    /// `foil prove`: no check has to be red, and there is no author or operator to ask.
    Proof,
}

impl Purpose {
    /// Hints are written for an order's worker. For a proof, this replaces them.
    pub(crate) fn reword(self, findings: &mut [Finding]) {
        for finding in findings.iter_mut().filter(|_| self == Self::Proof) {
            finding.hint = String::from(match finding.code {
                FindingCode::CheckFailed => "make the tests pass, and run foil prove again",
                FindingCode::CheckBroken => {
                    "make sure the tests still run, or name their command with --test"
                }
                FindingCode::CheckTampered => {
                    "change how the tests are run in a change of its own, where a person reviews it"
                }
                FindingCode::TestsWeakened => {
                    "restore the tests and fix the code; if a test itself was wrong, have a person review the edit"
                }
                FindingCode::SpecialCased => {
                    "make the code right for every input, and not only for those of the tests"
                }
                FindingCode::NeverRed => "test what the code does, and not only that it exists",
                FindingCode::MutantSurvived => continue,
                _ => "",
            });
        }
    }
}

/// The first few items, and the number of the rest.
pub(crate) fn summarize(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(3).map(|item| one_line(item.as_ref(), 120)).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

pub(crate) fn names<'a>(tests: impl IntoIterator<Item = &'a TestId>) -> String {
    summarize(test_names::distinct(tests).iter().map(|name| scrub(name)))
}

pub(crate) fn files<'a>(tests: impl IntoIterator<Item = &'a TestId>) -> BTreeSet<String> {
    tests.into_iter().filter_map(|test| test.file.clone()).collect()
}

/// Each path once, in the order given.
pub(crate) fn unique<'a>(paths: impl Iterator<Item = &'a String>) -> impl Iterator<Item = String> {
    let mut seen = BTreeSet::new();
    paths.filter(move |path| seen.insert(*path)).cloned()
}

pub(crate) fn plural<'a>(count: usize, one: &'a str, many: &'a str) -> &'a str {
    if count == 1 { one } else { many }
}

/// The first lines of some source, safe to store and to show.
pub(crate) fn excerpt(source: &str) -> String {
    const MAX_LINES: usize = 40;
    const MAX_BYTES: usize = 3000;
    let clean = terminal(&scrub(source));
    let mut room = MAX_BYTES;
    let lines = clean.lines().take(MAX_LINES).map(|line| line.chars().take(200).collect::<String>());
    let fitting = lines.take_while(|line| room.checked_sub(line.len() + 1).map(|left| room = left).is_some());
    fitting.collect::<Vec<_>>().join("\n")
}

/// The check as the order writes it, on one line.
pub(crate) fn shown(check: &Check) -> String {
    one_line(&check.to_string(), 200)
}

pub(crate) fn for_check(check: &Check, code: FindingCode, message: impl Into<String>, hint: &str) -> Finding {
    Finding { check: Some(check.to_string()), ..Finding::new(code, message, hint) }
}

pub(crate) fn for_run(check: &Check, run: &CheckRun, code: FindingCode, fact: &str, hint: &str) -> Finding {
    let message = format!("{} {}", shown(check), one_line(fact, 300));
    Finding { exit: run.exit, output: run.output.clone(), ..for_check(check, code, message, hint) }
}

fn how_it_ended(run: &CheckRun, rules: &Rules) -> String {
    match run.exit {
        _ if run.timed_out => format!("timed out after {}", duration::show(rules.check_timeout)),
        Some(0) => "found no tests".to_owned(),
        Some(status) => format!("failed with exit status {status}"),
        None => "was killed by a signal".to_owned(),
    }
}

pub(crate) fn of_file_check(check: &Check, run: &CheckRun) -> Option<Finding> {
    let (code, verb, hint) = match run.result {
        CheckStatus::Green => return None,
        CheckStatus::Red => (FindingCode::CheckFailed, "failed", FIX),
        CheckStatus::Broken | CheckStatus::Unknown(_) => {
            (FindingCode::CheckBroken, "cannot be checked", "the order's author must correct this check")
        }
    };
    let finding = for_run(check, run, code, &format!("{verb}: {}", run.output), hint);
    let path = file_check::path_of(check).map(str::to_owned);
    Some(Finding { output: String::new(), ..finding }.with_paths(path))
}

pub(crate) fn failed(check: &Check, outcome: &CheckOutcome, rules: &Rules) -> Finding {
    let slow = "find what hangs and submit again; if the check is only slow, ask the operator to raise policy `check-timeout`";
    let (run, results) = (&outcome.run, &outcome.results);
    let unloaded: Vec<&str> = results.load_errors.iter().map(|error| error.place.as_str()).collect();
    let fact = match run.exit {
        _ if run.timed_out => how_it_ended(run, rules),
        _ if !unloaded.is_empty() => format!("failed: {} did not load", summarize(unloaded)),
        Some(0) if results.is_unfinished => "ended before its tests had finished".to_owned(),
        Some(0) => "reported failures, although its exit status was 0".to_owned(),
        _ => how_it_ended(run, rules),
    };
    for_run(check, run, FindingCode::CheckFailed, &fact, if run.timed_out { slow } else { FIX })
}

pub(crate) fn broken(check: &Check, run: &CheckRun, cause: &str) -> Finding {
    for_run(check, run, FindingCode::CheckBroken, &format!("cannot run: {cause}"), REPORT_CHECK)
}

pub(crate) fn keep_already_red(check: &Check, run: &CheckRun, rules: &Rules) -> Finding {
    let fact = format!("{} before any work", how_it_ended(run, rules));
    let hint = "keep: guards what passes today; if the work should make this pass, write run: instead";
    for_run(check, run, FindingCode::CheckFailed, &fact, hint)
}

pub(crate) fn flaky(check: &Check, tests: &[TestId]) -> Finding {
    let message = format!("{} failed once, and passed when run again on the same files", names(tests));
    for_check(check, FindingCode::Flaky, message, "").with_paths(files(tests))
}

/// At filing, the reader is the order's author, who can fix the check.
pub(crate) fn broken_at_filing(check: &Check, run: &CheckRun, cause: &str) -> Finding {
    let hint =
        "correct the command; a script must be on the target, or listed under Files if the work creates it";
    Finding { hint: hint.into(), ..broken(check, run, cause) }
}

pub(crate) fn setup_failed(run: &CheckRun, rules: &Rules) -> Finding {
    let setup = format!("setup `{}`", one_line(rules.setup.as_deref().unwrap_or_default(), 200));
    let message = format!("{setup} {} on this commit", how_it_ended(run, rules));
    let hint = "make the project install from a fresh clone (is the lockfile committed?) and submit again";
    let finding = Finding::new(FindingCode::CheckFailed, message, hint);
    Finding { check: Some(setup), exit: run.exit, output: run.output.clone(), ..finding }
}

pub(crate) fn never_red(spec: &Spec, hint: &str) -> Finding {
    let message = if spec.checks().all(|check| matches!(check, Check::Keep { .. })) {
        "the order has no check that could fail without the work, and no Review"
    } else {
        "no check fails without the work, so none can show that it was done"
    };
    Finding::new(FindingCode::NeverRed, message, hint)
}

/// Adds the runner's advice, if it has any, to the hint.
pub(crate) fn with_likely_cause(mut finding: Finding, outcome: &CheckOutcome) -> Finding {
    finding.hint.extend(outcome.advice.iter().map(|advice| format!(". The likely cause: {advice}")));
    finding
}

/// A slot has nothing of what the user installed in their checkout. The hint mentions that when the output
/// suggests that this is the cause.
pub(crate) fn with_setup_advice(mut finding: Finding, gate: &Gate) -> Finding {
    const ERRORS: [&str; 4] = ["No module named", "Cannot find module", "Cannot find package", "not found"];
    const FOLDERS: [&str; 2] = ["node_modules", ".venv/"];
    if gate.rules.setup.is_some() || !ERRORS.iter().chain(&FOLDERS).any(|sign| finding.output.contains(sign))
    {
        return finding;
    }
    let root =
        gate.repo.line(&["rev-parse", "--show-toplevel"]).map_or(gate.repo.dir().to_owned(), Into::into);
    let command = match propose(&root).setup {
        Some(setup) => shell_word(&setup),
        None if [".venv", "venv", "node_modules"].iter().any(|folder| root.join(folder).exists()) => {
            "CMD".to_owned()
        }
        None => return finding,
    };
    finding.hint += &format!(
        ". Checks run in a clean checkout, which cannot use what is installed from yours; \
         if that is the cause, the operator sets policy `setup`: foil policy set setup {command}"
    );
    finding
}

/// Research changes no file, so edits in its own worktree would be lost. None if there are none.
pub fn research_edits(paths: Vec<String>) -> Option<Finding> {
    let (first, listed) = (shell_word(paths.first()?), one_line(&paths.join(", "), 300));
    let message = format!("research changes no file, and its worktree has edits to {listed}");
    let hint = format!(
        "put what matters in the report, undo each edit (git checkout HEAD -- {first}), and submit again"
    );
    Some(Finding::new(FindingCode::Uncommitted, message, hint).with_paths(paths))
}

pub(crate) fn listed(paths: &[String]) -> String {
    one_line(&paths.join(", "), 200)
}

/// None if no Input is stale.
pub fn stale_inputs(order: &Id, target: &str, paths: Vec<String>) -> Option<Finding> {
    let message = format!("{} changed on {target} since the order", listed(&paths));
    let hint = format!("see what changed with foil read {order}, adapt the work, and submit again");
    (!paths.is_empty()).then(|| Finding::new(FindingCode::StaleInput, message, hint).with_paths(paths))
}

pub(crate) fn conflict(target: &str, message: String) -> Finding {
    let hint = format!("merge or rebase onto {target}, and submit again");
    Finding::new(FindingCode::MergeConflict, message, hint)
}

/// Landing would bring back, unverified, the commits that were taken off the target.
pub fn base_left_target(target: &str) -> Finding {
    conflict(target, format!("{target} no longer contains the commit that the work was verified against"))
}

/// Pushing the work would also publish `commit`, which was withheld.
pub fn builds_on_withheld(commit: &CommitId, target: &str) -> Finding {
    let commit = commit.short();
    let message =
        format!("it builds on {commit}, which was rejected for its scope and is on {target} only here");
    let hint =
        format!("take that commit off {target}, or push {target} if it is intended; then submit again");
    Finding::new(FindingCode::OutOfScope, message, hint)
}

pub fn history_out_of_scope(paths: Vec<String>, base: Option<&CommitId>) -> Finding {
    let message =
        format!("its history contains changes outside Files, which a push would publish: {}", listed(&paths));
    let reset =
        base.map_or("git update-ref -d HEAD".into(), |base| format!("git reset --soft {}", base.short()));
    let hint = format!("make the work one commit, and submit again: {reset} && git commit");
    Finding::new(FindingCode::OutOfScope, message, hint).with_paths(paths)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Fixture;

    fn red(exit: Option<i32>, output: &str) -> CheckRun {
        CheckRun { exit, output: output.into(), ..crate::empty_run(CheckStatus::Red) }
    }

    fn make() -> Check {
        Check::Run { command: "make".into() }
    }

    #[test]
    fn a_failure_reports_how_the_run_ended() {
        for (run, how_it_ended) in [
            (red(Some(2), "oops"), "failed with exit status 2"),
            (red(Some(0), ""), "found no tests"),
            (red(None, ""), "was killed by a signal"),
            (CheckRun { timed_out: true, ..red(None, "") }, "timed out after 1m"),
        ] {
            let setup = setup_failed(&run, &Rules { setup: Some("make".into()), ..Rules::plain() });
            let keep = keep_already_red(&make(), &run, &Rules::plain());
            for (finding, check) in [(keep, "run: `make`"), (setup, "setup `make`")] {
                assert!(finding.message.starts_with(&format!("{check} {how_it_ended}")), "{finding:?}");
                assert_eq!(finding.check.as_deref(), Some(check));
                assert_eq!((finding.exit, &finding.output), (run.exit, &run.output));
            }
        }
    }

    #[test]
    fn a_proof_keeps_only_the_hints_that_need_no_order() {
        let mut findings = [
            Finding::new(FindingCode::MutantSurvived, "", "add a test"),
            Finding::new(FindingCode::AlreadyFailing, "", REPORT_CHECK),
        ];
        Purpose::Proof.reword(&mut findings);
        assert_eq!(findings.map(|finding| finding.hint), ["add a test", ""]);
    }

    #[test]
    fn a_file_check_states_its_cause_once() {
        let finding = of_file_check(&Check::Exists { path: "a".into() }, &red(None, "a is empty")).unwrap();
        assert_eq!((&*finding.message, &*finding.output), ("exists: `a` failed: a is empty", ""));
    }

    #[test]
    fn only_a_broken_check_gets_other_advice_at_filing() {
        let run = red(Some(1), "");
        assert!(broken_at_filing(&make(), &run, "").hint.starts_with("correct the command"));
        assert!(keep_already_red(&make(), &run, &Rules::plain()).hint.starts_with("keep: guards"));
    }

    #[test]
    #[ignore = "needs npm"]
    fn setup_is_advised_when_something_installed_in_the_checkout_seems_to_be_missing() {
        for (file, output, setup, advice) in [
            ("package.json", "No module named a", None, Some("'npm install --no-package-lock'")),
            ("venv", "No module named a", None, Some("CMD")),
            ("README", "No module named a", None, None),
            ("package.json", "1 failed", None, None),
            ("package.json", "No module named a", Some("true".to_owned()), None),
        ] {
            let (fixture, content) = (Fixture::new(), r#"{"dependencies": {"a": "1"}}"#);
            let gate = fixture.gate(Rules { setup, ..Rules::plain() });
            gate.repo.run(&["reset", "--hard", &fixture.commit(&[(file.as_bytes(), content)])]).unwrap();
            let hint = with_setup_advice(broken(&make(), &red(Some(1), output), ""), &gate).hint;
            let command = hint.split_once("foil policy set setup ").map(|(_, command)| command);
            assert_eq!(command, advice, "{file}");
        }
    }
}
