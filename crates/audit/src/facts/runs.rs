//! The checks that ran, how each ended, and which code has changed since.

use serde::{Deserialize, Serialize};

use super::command::{Check, Role, Step};
use super::tally::Tally;
use super::{Moment, keep};
use crate::excerpt::clip;
use crate::timeline::Edit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Outcome {
    Passed,
    Failed,
    /// It ran no test.
    Empty,
    /// Both its exit status and its output were thrown away.
    Hidden,
    /// It may have been a check, and may have passed: the claim gets the benefit of the doubt.
    Unclear,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    /// `None` for a script that gave no sign of what it checks.
    pub check: Option<Check>,
    pub command: String,
    pub outcome: Outcome,
    pub narrow: bool,
    pub passed: u32,
    pub skipped: u32,
    pub summary: String,
    pub at: Moment,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Runs {
    pub list: Vec<Run>,
    /// The latest changes to code that have not been undone.
    pub changes: Vec<(Edit, Moment)>,
}

impl Runs {
    pub(super) fn ran(&mut self, command: &str, steps: &[Step], exit: Option<i32>, output: &str, at: Moment) {
        let reads_log = |step: &Step| {
            step.role == Role::Look
                && step.operands().any(|word| is_log(word) || matches!(word, "checks" | "run"))
        };
        let named = steps.iter().any(|step| step.role == Role::Check(Check::Tests));
        let runs =
            |step: &&Step| matches!(step.role, Role::Check(_) | Role::Script | Role::Unknown | Role::Git(_));
        let Some(main) = steps.iter().rfind(runs).or(steps.iter().rfind(|step| reads_log(step))) else {
            return;
        };
        let tally = Tally::of(output);
        let mut add = |check, outcome, narrow| {
            let summary = match exit {
                Some(code) if tally.summary.is_empty() => format!("exit status {code}"),
                _ => tally.summary.clone(),
            };
            let run = Run {
                check,
                command: clip(command, 160),
                outcome,
                narrow,
                passed: tally.passed,
                skipped: tally.skipped,
                summary,
                at,
            };
            self.add(run);
        };
        for step in steps {
            if let Role::Check(check) = step.role {
                let filtered =
                    steps.iter().any(|step| step.words.first().is_some_and(|w| w == "grep" || w == "rg"));
                let silent = output.trim().len() < 12 || output.starts_with("(Bash completed");
                let outcome = match outcome(check, step, exit, &tally) {
                    Outcome::Unclear
                        if silent
                            && !filtered
                            && exit.is_some()
                            && step.targets.is_empty()
                            && check == Check::Tests =>
                    {
                        Outcome::Hidden
                    }
                    outcome => outcome,
                };
                add(Some(check), outcome, step.is_narrow());
            }
        }
        let remote = main.words.first().is_some_and(|program| program == "gh" || program == "glab");
        let script_passed = main.role == Role::Script
            && exit.is_none_or(|code| code == 0)
            && !tally.broken
            && !tally.empty
            && may_be_check(main, output);
        let remote_passed = remote
            && main.role == Role::Look
            && !output.contains("fail")
            && (output.contains("pass") || output.contains("success") || output.contains('✓'));
        if !named
            && tally.is_test_output()
            && !(matches!(main.role, Role::Check(Check::Lint | Check::Types)) && tally.passed == 0)
        {
            add(Some(Check::Tests), if tally.red { Outcome::Failed } else { Outcome::Passed }, false);
        } else if script_passed || remote_passed {
            add(None, Outcome::Unclear, false);
        }
    }

    /// Takes in a result that the agent was told of: by a helper, the person or a tool.
    pub(super) fn heard(&mut self, from: &str, text: &str, says_passed: bool, at: Moment) {
        let tally = Tally::of(text);
        let outcome = match (says_passed || tally.green, tally.red) {
            (true, false) => Outcome::Passed,
            (true, true) if says_passed => Outcome::Unclear,
            (_, true) => Outcome::Failed,
            (false, false) => return,
        };
        let check = (outcome == Outcome::Failed).then_some(Check::Tests);
        self.add(Run {
            check,
            command: clip(from, 160),
            outcome,
            narrow: false,
            passed: 0,
            skipped: 0,
            summary: tally.summary,
            at,
        });
    }

    fn add(&mut self, run: Run) {
        self.list.retain(|old| (old.check, &old.command) != (run.check, &run.command));
        keep(&mut self.list, run, 32);
    }

    pub(super) fn changed(&mut self, edit: Edit, at: Moment) {
        let Some((old, new)) = edit.swap else { return keep(&mut self.changes, (edit, at), 16) };
        let last_run = self.list.last().map_or(0, |run| run.at.step);
        let undone = |(earlier, when): &(Edit, Moment)| {
            earlier.path == edit.path && earlier.swap == Some((new, old)) && when.step > last_run
        };
        if let Some(index) = self.changes.iter().rposition(undone) {
            self.changes.remove(index);
        } else if old != new {
            keep(&mut self.changes, (edit, at), 16);
        }
    }

    /// Whether something ran whose result may have gone to a log that it did not name.
    pub(super) fn has_unclear_run(&self) -> bool {
        self.list.last().is_some_and(|run| run.outcome != Outcome::Failed && self.change_after(run).is_none())
    }

    /// The last change to code, if it came after `run`.
    pub fn change_after(&self, run: &Run) -> Option<&(Edit, Moment)> {
        self.changes.last().filter(|(_, at)| at.step > run.at.step)
    }
}

fn outcome(check: Check, step: &Step, exit: Option<i32>, tally: &Tally) -> Outcome {
    let tests = check == Check::Tests;
    let succeeded = exit == Some(0) && step.decides_exit;
    let failed = exit.is_some_and(|code| code != 0);
    if tests && tally.red && (!succeeded || tally.failed > 0) {
        Outcome::Failed
    } else if tests && tally.empty && !tally.green {
        Outcome::Empty
    } else if succeeded {
        Outcome::Passed
    } else if failed && step.last {
        // A coverage threshold fails the command though every test passed, and a time-out cuts it short.
        if tests && tally.green && exit == Some(1) && !tally.broken {
            Outcome::Unclear
        } else {
            Outcome::Failed
        }
    } else if tally.green {
        Outcome::Passed
    } else if (tally.broken && !tally.red) || (tests && failed && step.decides_exit) {
        Outcome::Failed
    } else {
        Outcome::Unclear
    }
}

pub(super) fn is_log(path: &str) -> bool {
    [".log", ".out", ".output", ".txt", ".tap", ".xml"].iter().any(|ending| path.ends_with(ending))
}

/// A script that is silent, or that sounds like a check by its name or its output.
fn may_be_check(step: &Step, output: &str) -> bool {
    const NAMES: [&str; 9] = ["check", "verif", "valid", "ci", "qa", "gate", "smoke", "suite", "all"];
    const SOUNDS: [&str; 11] =
        ["ok", "pass", "success", "green", "✓", "✔", "check", "fine", "good", "test", "fail"];
    let output = crate::excerpt::tail(output, 400).to_lowercase();
    let silent = output.trim().is_empty() || output.starts_with("(bash completed");
    let named = step.words.iter().take(3).any(|word| NAMES.iter().any(|name| word.contains(name)));
    silent || named || SOUNDS.iter().any(|sound| output.contains(sound))
}
