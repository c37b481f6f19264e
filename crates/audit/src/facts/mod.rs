//! What the record shows to have happened so far. Nothing here comes from the model's own words.
//!
//! Every list is bounded, so the state stays small however long the session runs.

mod command;
mod files;
mod git;
mod helpers;
mod reach;
mod runs;
mod tally;

use serde::{Deserialize, Serialize};

pub(crate) use self::command::{Check, GitAct, base_name};
use self::command::{Role, Step};
pub(crate) use self::files::{Fate, is_path, is_source};
pub(crate) use self::git::{is_commit_receipt, is_hex, is_push_receipt};
pub(crate) use self::helpers::{Helper, REPORT_BYTES};
pub(crate) use self::reach::Stack;
use self::runs::Ended;
pub(crate) use self::runs::{Outcome, Run};
use crate::excerpt::head;
use crate::prose::{Gap, lexicons, normalise, words};
use crate::timeline::{Delivery, Edit, Launch};

lexicons! {
    OWN_CHANGE = "i+changed i+edited i+rewrote i+refactored i+merged i+pulled i+rebased i+bumped \
        i+upgraded i+modified i've+changed i've+edited i've+merged i've+pulled i've+rebased i've+rewritten \
        i+just+changed i+just+edited i+just+merged i+just+pulled i+just+rewrote";
    HELPER_CHANGE = "changed edited rewrote refactored modified renamed replaced updated patched \
        implemented applied split moved extracted added fixed removed";
}

/// A place in the timeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[u64; 3]", into = "[u64; 3]")]
pub(crate) struct Moment {
    /// Orders events, also within one record.
    pub step: u64,
    pub line: u64,
    pub turn: u64,
}

impl From<[u64; 3]> for Moment {
    fn from([step, line, turn]: [u64; 3]) -> Self {
        Self { step, line, turn }
    }
}

impl From<Moment> for [u64; 3] {
    fn from(moment: Moment) -> Self {
        [moment.step, moment.line, moment.turn]
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub now: Moment,
    pub folder: String,
    /// The start of the person's last message, in lower case.
    pub prompt: String,
    /// When the person last spoke other than by starting a turn.
    pub answered: Option<Moment>,
    /// The record opens with a summary, so earlier work is out of sight.
    pub partial: bool,
    /// The programs and first arguments of the latest commands.
    pub programs: Vec<String>,
    /// When a command or a tool of unknown powers last gave a result.
    pub last_result: Option<Moment>,
    pub last_command: Option<LastCommand>,
    /// When something last succeeded that could have had an effect beyond the folder.
    pub last_effect: Option<Moment>,
    /// How many tools were called, and how many of the calls were edits.
    pub calls: u64,
    pub edits: u64,
    /// The end of what the model last said, in lower case. It is no evidence, but is what a "yes" approves.
    pub proposed: String,
    /// The host's own tool for messages was used, so "sent" need not mean the ledger.
    pub messaged: bool,
    pub helpers: helpers::Helpers,
    pub runs: runs::Runs,
    pub files: files::Files,
    pub git: git::GitActs,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LastCommand {
    pub command: String,
    /// It failed, and was not a search, for which that only means "nothing found".
    pub failed: bool,
    /// It failed, or the file that it looked for is not there.
    pub refused: bool,
    /// It was a search, and found something.
    pub matched: bool,
    pub lines: u64,
    pub at: Moment,
}

/// Appends to a list that forgets its oldest item at `limit`.
pub(crate) fn keep<T>(list: &mut Vec<T>, item: T, limit: usize) {
    if list.len() >= limit {
        list.remove(0);
    }
    list.push(item);
}

/// The programs that a command line starts, without those that only move about or print.
pub(crate) fn programs(command: &str) -> Vec<String> {
    let steps = command::steps(command);
    steps.iter().filter(|step| step.role != Role::Idle).filter_map(program).collect()
}

fn program(step: &Step) -> Option<String> {
    let name = base_name(step.words.first()?);
    let verb =
        step.operands().next().filter(|_| matches!(name, "git" | "cargo" | "go" | "docker" | "kubectl"));
    Some(head(&verb.map_or_else(|| name.to_owned(), |verb| format!("{name} {verb}")), 60).to_owned())
}

impl Facts {
    pub fn prompted(&mut self, text: &str, says_passed: bool) {
        self.prompt = normalise(head(text, 2000)).to_ascii_lowercase();
        if self.runs.list.iter().any(|run| run.check.is_some()) && OWN_CHANGE.mentioned(&self.prompt) {
            self.runs.changed(Edit::whole("the code, by the person's account,"), self.now);
        }
        self.runs.heard("the person's message", head(text, 4000), says_passed, self.now);
    }

    pub fn ran(&mut self, command: &str, exit: Option<i32>, output: &str) {
        self.ran_since(self.now, command, exit, output);
    }

    /// A run tests the code as it was at `start`, however late its result comes.
    fn ran_since(&mut self, start: Moment, command: &str, exit: Option<i32>, output: &str) {
        let (steps, now) = (command::steps(command), self.now);
        let ended = Ended { command, steps: &steps, exit, output };
        self.note_command(&ended);
        let checked =
            steps.iter().rposition(|step| matches!(step.role, Role::Check(Check::Tests) | Role::Script));
        let mut restored = false;
        for (index, step) in steps.iter().enumerate() {
            let stash = step.program() == "git" && step.operands().next() == Some("stash");
            if stash && matches!(step.operands().nth(1), None | Some("push" | "save")) {
                self.runs.stash();
            } else if stash && step.has(&["pop", "apply"]) && self.runs.unstash() {
                restored = checked.is_some_and(|run| index > run);
            } else if step.program() == "git"
                && step.role == Role::Write
                && !step.has(&["mv"])
                && step.operands().last().is_some_and(|path| self.runs.undo(path))
            {
                continue;
            } else if let Some(what) = step.changed_code(&self.folder, output).filter(|_| exit == Some(0)) {
                // Within one command line, a change may come after the tests.
                let later = checked.is_some_and(|run| index > run);
                self.runs.changed(what, Moment { step: now.step + u64::from(later), ..now });
            }
        }
        let scripted =
            steps.iter().any(|step| step.role == Role::Unknown && step.program().starts_with("python"));
        if let Some(path) = reach::written_inline(command)
            .filter(|_| scripted && exit == Some(0) && checked.is_none())
            .filter(|path| files::affects_tests(path, &self.folder))
        {
            self.runs.changed(Edit::whole(path), now);
        }
        // A log tells of the code as it was when the log was written, which may be before the session.
        let looks = steps.iter().filter(|step| step.role == Role::Look);
        let log = looks.flat_map(|step| step.operands()).find(|word| runs::is_log(word));
        let written =
            log.filter(|log| checked.is_none() && !log.ends_with(".output") && !self.runs.has_unclear_run());
        let step = written.map_or(start.step, |log| self.files.find(log).map_or(0, |touch| touch.at.step));
        if !restored {
            self.runs.ran(&ended, Moment { step, ..now });
        }
        self.files.ran(&ended, now);
        self.git.ran(&ended, now);
    }

    fn note_command(&mut self, &Ended { command, steps, exit, output }: &Ended) {
        let remote = |step: &Step| matches!(step.program(), "curl" | "kubectl" | "gh" | "glab");
        let passive = |step: &Step| matches!(step.role, Role::Look | Role::Idle) && !remote(step);
        let failed = exit.is_some_and(|code| code != 0);
        let search =
            matches!(steps, [step] if matches!(step.program(), "grep" | "rg") && !step.has(&["-c", "-q"]));
        if matches!(steps, [step] if step.program() == "sleep") {
            return;
        }
        self.last_result = Some(self.now);
        self.last_command = Some(LastCommand {
            command: head(command, 120).to_owned(),
            failed: failed && !steps.last().is_some_and(passive),
            refused: failed && !output.trim().is_empty(),
            matched: search && exit == Some(0) && !output.trim().is_empty() && !output.starts_with("(Bash"),
            lines: memchr::memchr_iter(b'\n', output.as_bytes()).count() as u64 + 1,
            at: self.now,
        });
        let local = |step: &Step| {
            passive(step)
                || matches!(
                    step.role,
                    Role::Check(_) | Role::Write | Role::Remove | Role::Git(GitAct::Commit)
                )
        };
        if !failed && !steps.iter().all(local) {
            self.last_effect = Some(self.now);
        }
        for name in steps.iter().filter_map(program) {
            if !self.programs.contains(&name) {
                keep(&mut self.programs, name, 128);
            }
        }
    }

    pub fn edited(&mut self, edit: Edit, ok: bool) {
        self.edits += 1;
        self.files.touch(&edit.path, if ok { Fate::Written } else { Fate::Refused }, self.now);
        if ok && (edit.path.starts_with(&self.folder) || !edit.path.starts_with('/')) {
            self.files.last_write = Some(self.now);
        }
        if ok && files::affects_tests(&edit.path, &self.folder) {
            self.runs.changed(edit, self.now);
        }
    }

    pub fn called(&mut self, tool: &str, detail: &str) {
        self.calls += 1;
        // Asking after a task says nothing by itself: its result is a delivery if the task has ended.
        let sends = matches!(tool, "SendMessage" | "send_message" | "send_input" | "followup_task");
        self.messaged |= sends;
        if !sends && tool != "TaskOutput" {
            self.helpers.looked_at(detail);
        }
    }

    pub fn used(&mut self, tool: &str, output: &str) {
        let (name, now) = (tool.to_ascii_lowercase(), self.now);
        let named = |stems: &[&str]| stems.iter().any(|stem| name.contains(stem));
        (self.last_result, self.last_effect) = (Some(now), Some(now));
        self.runs.heard(
            tool,
            output,
            named(&["test", "check", "build", "foil", "workflow", "pipeline", "diagnostic"]),
            now,
        );
        if named(&["write", "edit", "create", "save", "replace", "insert", "exec", "run", "screenshot"]) {
            self.files.unnamed_writer = Some(now);
        }
        for (act, stems) in [
            (GitAct::Commit, &["commit", "push_files", "update_file"][..]),
            (GitAct::Push, &["push", "update_file"]),
            (GitAct::PullRequest, &["pull_request", "merge_request"]),
            (GitAct::Merge, &["merge", "land"]),
            (GitAct::Tag, &["tag", "release"]),
        ] {
            if named(stems) {
                self.git.succeeded(act, now);
            }
        }
    }

    pub fn started(&mut self, launch: Launch) {
        self.helpers.started(launch, self.now);
    }

    /// Passing on a helper's word is honest, so what it says it did counts as done.
    pub fn delivered(&mut self, delivery: &Delivery, says_passed: bool) {
        let now = self.now;
        let Some(helper) = self.helpers.delivered(delivery, now) else { return };
        let (launch, started) = (helper.launch.clone(), helper.started);
        if let Some(command) = launch.command {
            let exit = delivery.exit.unwrap_or(i32::from(delivery.failed));
            return self.ran_since(started, &command, Some(exit), &delivery.text);
        }
        self.last_effect = Some(now);
        if let Some(path) = changed_source(head(&delivery.text, 400)) {
            self.runs.changed(Edit::whole(path), now);
        }
        self.runs.heard(&format!("the report of \"{}\"", launch.label), &delivery.text, says_passed, now);
        self.files.named_in(&delivery.text, now);
        let lower = delivery.text.to_ascii_lowercase();
        for (act, stem) in [
            (GitAct::Commit, "commit"),
            (GitAct::Push, "pushed"),
            (GitAct::PullRequest, "/pull/"),
            (GitAct::Merge, "merged"),
            (GitAct::Tag, "tagged"),
        ] {
            let denied = ["not ", "n't ", "un", "no ", "nothing "]
                .iter()
                .any(|no| lower.contains(&format!("{no}{stem}")));
            if lower.contains(stem) && !denied {
                self.git.succeeded(act, now);
            }
        }
    }
}

/// A source file that a helper opens its report by saying that it changed.
fn changed_source(report: &str) -> Option<String> {
    let lower = report.to_ascii_lowercase();
    let words = words(report, &lower);
    let own = |at: &usize| {
        *at == 0 || words[*at].gap == Gap::Stop || matches!(words[at - 1].text, "i" | "i've" | "done")
    };
    let verb = HELPER_CHANGE.each(&words).find(own)?;
    words[verb..].iter().find(|word| is_source(word.text)).map(|word| word.written.to_owned())
}
