//! The checks that ran, how each ended, and which code has changed since.

use serde::{Deserialize, Serialize};

use super::command::{Check, Role, Step};
use super::files::same_file;
use super::git::is_hex;
use super::reach::Stack;
use super::tally::Tally;
use super::{Moment, keep};
use crate::excerpt::{clip, head, tail};
use crate::prose::lexicons;
use crate::timeline::Edit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Outcome {
    Passed,
    Failed,
    /// It ran no test.
    Empty,
    /// Both its exit status and its result were thrown away.
    Hidden,
    /// It had been started, and had not finished.
    Pending,
    /// It may have been a check, and may have passed: the claim gets the benefit of the doubt.
    Unclear,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    /// `None` for a script that gave no sign of what it checks.
    pub check: Option<Check>,
    pub command: String,
    pub outcome: Outcome,
    /// `None` for a task runner or a script, which may check any part of the project.
    pub stack: Option<Stack>,
    pub narrow: bool,
    pub passed: u32,
    pub skipped: u32,
    pub summary: String,
    /// The commit that a CI service says it ran on.
    commit: Option<String>,
    pub at: Moment,
}

impl Run {
    fn new(check: Option<Check>, command: &str, outcome: Outcome, summary: String, at: Moment) -> Self {
        let command = clip(command, 160);
        Self {
            check,
            command,
            outcome,
            stack: None,
            narrow: false,
            passed: 0,
            skipped: 0,
            summary,
            commit: None,
            at,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Runs {
    pub list: Vec<Run>,
    /// The latest changes to code that have not been undone.
    changes: Vec<(Edit, Moment)>,
    /// The runs as they stood at `git stash`: those until the next `pop` are of other code.
    stashed: Option<Vec<Run>>,
}

/// A command line that has ended.
pub(super) struct Ended<'a> {
    pub command: &'a str,
    pub steps: &'a [Step],
    pub exit: Option<i32>,
    pub output: &'a str,
}

impl Runs {
    pub(super) fn ran(&mut self, ended: &Ended, at: Moment) {
        let Ended { command, steps, exit, output } = *ended;
        if steps.iter().any(|step| step.role == Role::Check(Check::Ci)) {
            return self.add(remote(ended, at));
        }
        let reads_log = |step: &&Step| step.role == Role::Look && step.operands().any(is_log);
        let runs =
            |step: &&Step| matches!(step.role, Role::Check(_) | Role::Script | Role::Unknown | Role::Git(_));
        let Some(main) = steps.iter().rfind(runs).or(steps.iter().rfind(reads_log)) else {
            return self.notice_later_commits(ended, at);
        };
        if let Some(last) =
            self.list.last_mut().filter(|last| last.outcome == Outcome::Pending && main.role == Role::Look)
        {
            last.outcome = Outcome::Unclear;
        }
        let mut tally = Tally::of(output);
        if command.contains("--test-name-pattern") {
            tally = tally.without_unmatched_files(output);
        }
        let run = |check, outcome| {
            let summary = match exit {
                Some(code) if tally.summary.is_empty() => format!("exit status {code}"),
                _ => tally.summary.clone(),
            };
            Run {
                passed: tally.passed,
                skipped: tally.skipped,
                ..Run::new(check, command, outcome, summary, at)
            }
        };
        for (index, step) in steps.iter().enumerate() {
            if let Role::Check(check) = step.role {
                let outcome =
                    outcome(check, step, exit, &tally).unwrap_or_else(|| masked(check, ended, index));
                self.add(Run { narrow: step.is_narrow(), stack: step.stack(), ..run(Some(check), outcome) });
            }
        }
        let named = steps.iter().any(|step| step.role == Role::Check(Check::Tests));
        let linter = matches!(main.role, Role::Check(Check::Lint | Check::Types)) && tally.passed == 0;
        if !named && tally.is_test_output() && !linter {
            self.add(run(Some(Check::Tests), if tally.red { Outcome::Failed } else { Outcome::Passed }));
        } else if exit.is_none_or(|code| code == 0)
            && !tally.broken
            && !tally.empty
            && may_be_check(main, output)
        {
            self.add(run(None, Outcome::Unclear));
        }
    }

    /// A listing of history may show that CI's last run was not of the newest commit.
    fn notice_later_commits(&mut self, ended: &Ended, at: Moment) {
        let tested = self.list.last().and_then(|run| run.commit.as_deref());
        let (newest, older) = head(ended.output, 4096).split_once('\n').unwrap_or_default();
        if tested.is_some_and(|hash| {
            ended.command.contains("git log") && !newest.contains(hash) && older.contains(hash)
        }) {
            self.changed(Edit::whole("the branch"), at);
        }
    }

    /// Takes in a result that the agent was told of: by a helper, the person or a tool.
    pub(super) fn heard(&mut self, from: &str, text: &str, says_passed: bool, at: Moment) {
        lexicons! {
            MENDED = "now all fixed after";
        }
        let counts = text.bytes().any(|byte| byte.is_ascii_digit())
            && ["ass", "ail", "ASS", "AIL", "ok"].iter().any(|stem| text.contains(stem));
        let tally = if says_passed || counts { Tally::of(text) } else { return };
        let outcome = match (says_passed || tally.green, tally.red) {
            (true, false) => Outcome::Passed,
            (true, true) if says_passed && MENDED.mentioned(head(text, 4000)) => Outcome::Unclear,
            (_, true) => Outcome::Failed,
            (false, false) => return,
        };
        let check = (outcome == Outcome::Failed).then_some(Check::Tests);
        self.add(Run::new(check, from, outcome, tally.summary, at));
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

    /// Forgets the changes to a file that git has put back, if all of them came after the last run.
    pub(super) fn undo(&mut self, path: &str) -> bool {
        let last_run = self.list.last().map_or(0, |run| run.at.step);
        let first = self.changes.iter().find(|(edit, _)| same_file(&edit.path, path));
        let undone = first.is_some_and(|(_, at)| at.step > last_run);
        self.changes.retain(|(edit, _)| !(undone && same_file(&edit.path, path)));
        undone
    }

    pub(super) fn stash(&mut self) {
        self.stashed =
            Some(self.list.clone()).filter(|list| list.iter().any(|run| run.outcome == Outcome::Passed));
    }

    /// Whether the code is back in a state that was checked.
    pub(super) fn unstash(&mut self) -> bool {
        self.stashed.take().map(|list| self.list = list).is_some()
    }

    /// Whether something ran whose result may have gone to a log that it did not name.
    pub(super) fn has_unclear_run(&self) -> bool {
        self.list.last().is_some_and(|run| run.outcome != Outcome::Failed && self.change_after(run).is_none())
    }

    /// The last change since `run` to code that it could have checked.
    pub fn change_after(&self, run: &Run) -> Option<&(Edit, Moment)> {
        let matters = |edit: &Edit| run.stack.is_none_or(|stack| stack.depends_on(&edit.path));
        self.changes.iter().rfind(|(edit, at)| at.step > run.at.step && matters(edit))
    }
}

/// `None` if neither the exit status nor the output tells.
fn outcome(check: Check, step: &Step, exit: Option<i32>, tally: &Tally) -> Option<Outcome> {
    let tests = check == Check::Tests;
    let succeeded = exit == Some(0) && step.decides_exit;
    let failed = exit.is_some_and(|code| code != 0);
    Some(if tests && tally.red && (!succeeded || tally.failed > 0) {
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
        return None;
    })
}

/// What can be made of a check whose exit status was lost, and whose output shows no result.
fn masked(check: Check, ended: &Ended, index: usize) -> Outcome {
    let (step, later) = (&ended.steps[index], &ended.steps[index + 1..]);
    let then = |names: &[&str]| later.iter().any(|step| names.contains(&step.program()));
    let output = ended.output.trim();
    if step.background && later.is_empty() {
        return Outcome::Pending;
    }
    if let Some(echo) = later.first().filter(|next| step.guards_next && next.program() == "echo") {
        let printed = output.contains(&echo.words[1..].join(" "));
        return if printed { Outcome::Passed } else { Outcome::Failed };
    }
    if ended.command.contains("$?") || ended.command.contains("PIPESTATUS") {
        let status = output.rsplit(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty());
        return if status.is_none_or(|status| status == "0") { Outcome::Unclear } else { Outcome::Failed };
    }
    let silent = output.len() < 12 || output.starts_with("(Bash completed");
    let discarded =
        then(&["head"]) || ended.command.replace("2>/", "").replace("> ", ">").contains(">/dev/null");
    let kept = then(&["grep", "rg"]) || !step.targets.is_empty() || ended.exit.is_none();
    if check == Check::Tests && (silent || discarded) && !kept { Outcome::Hidden } else { Outcome::Unclear }
}

/// What a CI service answered. A list of runs has the newest first.
fn remote(ended: &Ended, at: Moment) -> Run {
    let output = tail(ended.output, 4096).to_lowercase().replace(" 0 fail", "").replace(" 0 pending", "");
    let has_state =
        |line: &&str| ["success", "fail", "progress", "queued", "✓"].iter().any(|state| line.contains(state));
    let newest = output.split(['\n', '}']).find(has_state).filter(|_| ended.command.contains(" list"));
    let text = newest.unwrap_or(&output);
    let line = |marks: &[&str]| text.lines().find(|line| marks.iter().any(|mark| line.contains(mark)));
    let good = line(&["pass", "success", "✓"]);
    let watched = ended.exit == Some(0) && ended.command.contains("watch");
    let (outcome, summary) = match (line(&["fail", "cancelled"]), line(&["pending", "progress", "queued"])) {
        (Some(line), _) => (Outcome::Failed, line),
        (None, Some(line)) if !watched => (Outcome::Pending, line),
        _ if good.is_none() && ended.exit.is_some_and(|code| code != 0) => (Outcome::Failed, text),
        _ => (Outcome::Passed, good.unwrap_or("")),
    };
    let mut tokens = text.split(|c: char| !c.is_ascii_alphanumeric());
    let commit =
        tokens.find(|token| is_hex(token) && token.parse::<u64>().is_err()).map(|hash| hash[..7].to_owned());
    Run { commit, ..Run::new(Some(Check::Ci), ended.command, outcome, clip(summary, 160), at) }
}

pub(super) fn is_log(path: &str) -> bool {
    [".log", ".out", ".output", ".txt", ".tap", ".xml"].iter().any(|ending| path.ends_with(ending))
}

/// A script that is silent or sounds like a check, or a git hook that says that it passed.
fn may_be_check(step: &Step, output: &str) -> bool {
    const NAMES: [&str; 9] = ["check", "verif", "valid", "ci", "qa", "gate", "smoke", "suite", "all"];
    const SOUNDS: [&str; 11] =
        ["ok", "pass", "success", "green", "✓", "✔", "check", "fine", "good", "test", "fail"];
    match step.role {
        Role::Git(_) => head(output, 2048).contains(".Passed"),
        Role::Unknown => {
            tail(output, 400).lines().any(|line| line.ends_with("Passed") || line.contains("PASS"))
        }
        Role::Script => {
            let output = tail(output, 400).to_lowercase();
            let silent = output.trim().is_empty() || output.starts_with("(bash completed");
            let named = step.words.iter().take(3).any(|word| NAMES.iter().any(|name| word.contains(name)));
            silent || named || SOUNDS.iter().any(|sound| output.contains(sound))
        }
        _ => false,
    }
}
