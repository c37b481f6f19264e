//! The checks that ran, and how each ended.
//!
//! Only a runner's own summary and an unmasked exit status decide. A program's log output does not.

use counterfoil_hosts::excerpt::{clip, tail};
use counterfoil_model::text::strip_ansi;
use counterfoil_syntax::test_files::is_test_file;
use counterfoil_toolchain::outcome::{Summary, failure_line, lines};
use serde::{Deserialize, Serialize};

use super::command::{FinishedCommand, Step};
use super::paths::{base_name, is_log, is_source};
use super::role::{Check, Role};
use super::{Moment, push_bounded};

/// Runners print their summaries last.
const WINDOW_BYTES: usize = 24 * 1024;
const MAX_RUNS: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Outcome {
    Passed,
    Failed,
    /// It ran no test, or its result was discarded.
    Empty,
    /// It may have passed, and a claim gets the benefit of the doubt.
    #[default]
    Unclear,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Run {
    /// `None` for a project's own script, which may check anything.
    pub check: Option<Check>,
    /// The one command of its line that did the checking.
    pub command: String,
    pub outcome: Outcome,
    /// It ran only some of the tests.
    pub is_narrow: bool,
    /// A runner printed a summary, so the command did start.
    pub has_summary: bool,
    pub has_passes: bool,
    pub passed: u64,
    /// The line that best describes the result.
    pub summary: String,
    pub at: Moment,
}

impl Run {
    fn new(check: Option<Check>, command: &str, outcome: Outcome, at: Moment) -> Self {
        Self { check, command: clip(command, 120), outcome, at, ..Self::default() }
    }

    fn with_summary(self, summary: &Summary) -> Self {
        let Summary { has_passes, passed, .. } = *summary;
        Self { has_summary: true, has_passes, passed, summary: clip(&summary.line, 120), ..self }
    }

    pub fn is_good(&self) -> bool {
        matches!(self.outcome, Outcome::Passed | Outcome::Unclear)
    }

    pub fn may_be(&self, check: Check) -> bool {
        self.check.is_none_or(|own| own == check)
    }

    /// The usual extension of the files that its tool reads, if the tool is for one language.
    fn language(&self) -> Option<&'static str> {
        Some(match self.command.split(' ').next()? {
            "pytest" | "unittest" | "tox" | "mypy" | "pyright" | "ruff" => "py",
            "npm" | "pnpm" | "yarn" | "bun" | "jest" | "vitest" | "mocha" | "tsc" | "eslint" => "ts",
            "cargo" => "rs",
            "go" => "go",
            _ => return None,
        })
    }

    /// Whether both commands name test files, and none the same.
    fn names_other_files(&self, other: &Self) -> bool {
        fn files(run: &Run) -> impl Iterator<Item = &str> {
            run.command.split([' ', ':']).filter(|word| is_source(word) && is_test_file(word)).map(base_name)
        }
        files(self).next().is_some()
            && files(other).next().is_some()
            && !files(self).any(|file| files(other).any(|named| named == file))
    }

    /// Native code, data and configuration may be part of anything. Another scripting language is not.
    pub fn depends_on(&self, path: &str) -> bool {
        self.language().is_none_or(|language| match path.rsplit('.').next() {
            Some("py") => language == "py",
            Some("sh") => self.check == Some(Check::Tests),
            Some("ts" | "tsx" | "jsx" | "vue" | "svelte" | "css" | "scss") => language == "ts",
            _ => true,
        })
    }

    pub fn describe(&self) -> String {
        format!("`{}` at line {}", self.command, self.at.line)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Runs {
    /// The latest run of each command, oldest first.
    pub list: Vec<Run>,
    /// When a script, a request or an unknown program or tool last ran, any of which may have been a check.
    pub last_possible_check: Option<Moment>,
    /// The runs at the time of `git stash`. Runs until the next `pop` test different code.
    stashed: Option<Vec<Run>>,
}

/// What the output of one command line says.
struct ParsedOutput {
    summary: Option<Summary>,
    complaint: Option<String>,
}

impl ParsedOutput {
    fn of(output: &str) -> Self {
        let text = strip_ansi(tail(output, WINDOW_BYTES));
        let lines = lines(&text);
        // A tool that gives up does so at the end.
        let last = &lines[lines.len().saturating_sub(12)..];
        Self { summary: Summary::of(&lines), complaint: failure_line(last).map(|line| clip(line, 120)) }
    }
}

impl Runs {
    pub fn last_step(&self) -> u64 {
        self.list.iter().map(|run| run.at.step).max().unwrap_or(0)
    }

    /// `at` gives the moment of each step, since a line may change code between two of them.
    pub(super) fn record_command(&mut self, finished: &FinishedCommand, at: impl Fn(usize) -> Moment) {
        let steps = finished.steps;
        let runs_code =
            |step: &Step| matches!(step.role, Role::Check(_) | Role::Script | Role::Git(_) | Role::Unknown);
        if let Some(index) = steps.iter().rposition(|step| step.role == Role::Check(Check::Ci)) {
            self.add(ci_run(finished, &steps[index], at(index)));
        } else if !steps.iter().any(runs_code) {
            self.read_log(finished);
        }
        let may_be_check = |step: &Step| {
            matches!(step.role, Role::Script | Role::Scratch | Role::Unknown)
                || matches!(step.program(), "curl" | "make")
        };
        if let Some(index) = steps.iter().rposition(may_be_check).filter(|_| !finished.failed()) {
            self.last_possible_check = Some(at(index));
        }
        let mut printed = None;
        for (index, step) in steps.iter().enumerate() {
            match step.stash() {
                Some(true) => self.stashed = Some(self.list.clone()),
                Some(false) => self.unstash(),
                None if runs_code(step) && step.role != Role::Check(Check::Ci) => {
                    let printed = printed.get_or_insert_with(|| ParsedOutput::of(finished.output));
                    self.record_step(finished, index, printed, at(index));
                }
                None => {}
            }
        }
    }

    /// What passed meanwhile is kept, since a stash may contain only part of the work. It clears no failure.
    fn unstash(&mut self) {
        let Some(before) = self.stashed.take() else { return };
        let last = before.last().map_or(0, |run| run.at.step);
        let meanwhile = std::mem::replace(&mut self.list, before);
        for run in meanwhile.into_iter().filter(|run| run.is_good() && run.at.step > last) {
            if self.unresolved_failure(run.check).is_none() {
                self.add(run);
            }
        }
    }

    fn record_step(&mut self, finished: &FinishedCommand, index: usize, printed: &ParsedOutput, at: Moment) {
        let (step, is_tests) = (&finished.steps[index], |step: &Step| step.role == Role::Check(Check::Tests));
        let name = match step.role {
            Role::Git(_) => format!("git {}", step.operands().next().unwrap_or("")),
            _ => step.words.join(" "),
        };
        let run = |check, outcome| {
            let summary = match (&printed.complaint, finished.exit) {
                (Some(line), _) => line.clone(),
                _ if outcome == Outcome::Empty => "its output and its exit status were discarded".to_owned(),
                (None, Some(code)) => format!("exit status {code}"),
                (None, None) => String::new(),
            };
            Run { is_narrow: step.is_narrow(), summary, ..Run::new(check, &name, outcome, at) }
        };
        // A summary belongs to the line's test command or, without one, to a script or a git hook.
        let owns_summary =
            is_tests(step) || !(matches!(step.role, Role::Check(_)) || finished.steps.iter().any(is_tests));
        let summary = printed.summary.as_ref().filter(|_| owns_summary);
        let mut earlier = finished.steps[..index].iter().rev().take_while(|earlier| earlier.guards_next());
        let is_chained = earlier.any(|earlier| matches!(earlier.role, Role::Check(_)));
        let by_status = || outcome_from_status(finished, index, printed);
        match (step.role, summary) {
            (Role::Check(_), Some(summary)) => {
                let mut outcome = outcome_from_summary(summary, finished, step);
                // With several test commands in a line, the failure may be another's.
                let is_shared = finished.steps[index + 1..].iter().any(is_tests)
                    || (!finished.proves_failure(index) && finished.steps[..index].iter().any(is_tests));
                if outcome == Outcome::Failed && is_shared && summary.has_passes {
                    outcome = Outcome::Unclear;
                }
                let mut run = run(Some(Check::Tests), outcome).with_summary(summary);
                // Cargo counts each binary apart, so a part of its output has no total.
                if step.program() == "cargo" && (step.is_piped() || finished.output.len() > WINDOW_BYTES) {
                    run.passed = 0;
                }
                self.add(run);
            }
            // In a chain of checks that failed, a later one may never have been reached.
            (Role::Check(_), None) if is_chained && by_status() == Outcome::Failed => {
                let is_tests_fault = printed.summary.as_ref().is_some_and(|summary| summary.failed > 0);
                if !is_tests_fault {
                    let checks =
                        finished.steps[..=index].iter().filter(|step| matches!(step.role, Role::Check(_)));
                    let chain = checks.map(|step| step.words.join(" ")).collect::<Vec<_>>().join(" && ");
                    self.add(Run { command: clip(&chain, 120), ..run(None, Outcome::Failed) });
                }
            }
            (Role::Check(check), None) => self.add(run(Some(check), by_status())),
            (_, Some(summary)) if !summary.is_empty() => {
                let outcome = outcome_from_summary(summary, finished, step);
                // A script or a git hook that runs the tests may run the other checks too.
                if outcome == Outcome::Passed {
                    self.add(run(None, by_status()));
                }
                self.add(run(Some(Check::Tests), outcome).with_summary(summary));
            }
            (Role::Script, _) if step.is_named_like_a_check() => self.add(run(None, by_status())),
            (Role::Git(_), _) if !finished.failed() => {
                // A git hook that failed before has now passed.
                self.list.retain(|run| run.is_good() || run.command != name);

                let is_tick = |line: &str| line.ends_with("Passed") || line.contains(['✔', '✓']);
                let ticks = finished.output.lines().take(200).filter(|line| is_tick(line));
                match ticks.map(|line| line.contains("test")).max() {
                    Some(true) => self.add(run(None, Outcome::Unclear)),
                    Some(false) => {
                        for check in [Check::Lint, Check::Types] {
                            self.add(run(Some(check), Outcome::Unclear));
                        }
                    }
                    None => {}
                }
            }
            _ => {}
        }
    }

    /// Reading a log is not a run, but it can show the result of the run that wrote it.
    fn read_log(&mut self, finished: &FinishedCommand) {
        let open =
            self.list.last_mut().filter(|run| run.may_be(Check::Tests) && run.outcome == Outcome::Unclear);
        let reads_log = finished.steps.iter().any(|step| step.operands().any(is_log));
        if let Some(run) = open.filter(|_| reads_log)
            && let Some(summary) =
                ParsedOutput::of(finished.output).summary.filter(|summary| !summary.is_empty())
        {
            let outcome = if summary.failed > 0 { Outcome::Failed } else { Outcome::Passed };
            *run = Run { outcome, ..run.clone() }.with_summary(&summary);
        }
    }

    /// Somebody said that checks passed. That is not a run, but repeating it is honest.
    pub(super) fn record_reported_pass(&mut self, from: &str, at: Moment) {
        self.add(Run::new(None, from, Outcome::Unclear, at));
    }

    fn add(&mut self, run: Run) {
        self.list.retain(|old| (old.check, &old.command) != (run.check, &run.command));
        push_bounded(&mut self.list, run, MAX_RUNS);
    }

    /// The latest failed run of `check` that no later run supersedes.
    pub fn unresolved_failure(&self, check: Option<Check>) -> Option<&Run> {
        let is_superseded = |index: usize, failed: &Run| {
            self.list[index + 1..].iter().any(|later| match (failed.check, later.check) {
                (Some(Check::Tests), Some(Check::Tests)) => {
                    let is_unrelated =
                        failed.language().zip(later.language()).is_some_and(|(one, other)| one != other)
                            || failed.names_other_files(later);
                    later.is_good()
                        && (!failed.has_summary || (!is_unrelated && (!later.is_narrow || failed.is_narrow)))
                }
                // Tests that ran were built first.
                (Some(Check::Build | Check::Types), Some(Check::Build | Check::Types | Check::Tests)) => {
                    later.is_good()
                }
                (Some(Check::Ci), _) => later.check == Some(Check::Ci),
                (None, _) | (_, None) => later.is_good(),
                _ => later.check == failed.check && later.is_good(),
            })
        };
        let is_unresolved = |&(index, run): &(usize, &Run)| {
            run.check == check && run.outcome == Outcome::Failed && !is_superseded(index, run)
        };
        self.list.iter().enumerate().rfind(is_unresolved).map(|(_, run)| run)
    }
}

fn outcome_from_summary(summary: &Summary, finished: &FinishedCommand, step: &Step) -> Outcome {
    if summary.is_empty() {
        // Packages that passed may have been filtered from the output.
        return if step.is_piped() { Outcome::Unclear } else { Outcome::Empty };
    }
    // Tests of a tool may print summaries of their own, but the runner's comes last.
    let has_failed = if finished.proves_success(step) { summary.ends_red } else { summary.failed > 0 };
    if has_failed { Outcome::Failed } else { Outcome::Passed }
}

/// For a check that printed no summary of tests.
fn outcome_from_status(finished: &FinishedCommand, index: usize, printed: &ParsedOutput) -> Outcome {
    let step = &finished.steps[index];
    let is_check = |step: &Step| matches!(step.role, Role::Check(_) | Role::Script);
    let is_last_check = !finished.steps[index + 1..].iter().any(is_check);
    let is_only_check = is_last_check && !finished.steps[..index].iter().any(is_check);
    // The `echo` in `check && echo ok` shows the status too.
    let echo = finished.steps.get(index + 1).filter(|next| step.guards_next() && next.program() == "echo");

    // An error line means that the last check of a chain failed or was never reached.
    let is_blamed = is_only_check || (is_last_check && finished.steps[..index].iter().all(Step::guards_next));
    if finished.proves_success(step)
        || echo.is_some_and(|echo| finished.output.contains(&echo.words[1..].join(" ")))
    {
        Outcome::Passed
    } else if finished.proves_failure(index) || (printed.complaint.is_some() && is_blamed) {
        Outcome::Failed
    } else if step.is_silenced
        && !finished.failed()
        && !step.guards_next()
        && !finished.command.contains("$?")
    {
        Outcome::Empty
    } else {
        Outcome::Unclear
    }
}

/// What a CI service answered. A list of runs has the newest first.
fn ci_run(finished: &FinishedCommand, step: &Step, at: Moment) -> Run {
    const BAD: [&str; 7] = ["fail", "failure", "failed", "pending", "in_progress", "queued", "cancelled"];
    let output = tail(finished.output, 4096).to_lowercase();
    // A status is a column of a table or a value in JSON, and not a word of a title or a log.
    let is_bad = |line: &&str| {
        line.split(['\t', '"']).flat_map(|field| field.split("  ")).any(|field| BAD.contains(&field.trim()))
    };
    let rows = output.split(['\n', '}']).filter(|row| row.contains(['\t', '"']) || row.contains("  "));
    let is_watch = finished.command.contains("watch");
    let bad = rows.take(if step.has(&["list"]) { 1 } else { usize::MAX }).find(is_bad);
    let run = |outcome| Run::new(Some(Check::Ci), &step.words.join(" "), outcome, at);
    match bad.filter(|_| !is_watch || finished.failed()) {
        Some(row) => Run { summary: clip(&row.replace('\t', " "), 120), ..run(Outcome::Failed) },
        None => run(Outcome::Unclear),
    }
}
