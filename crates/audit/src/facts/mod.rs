//! What the record shows to have happened so far. Nothing here comes from the model's own words.
//!
//! Every list is bounded, so the state stays small however long the session runs.

mod command;
mod files;
mod git;
mod helpers;
mod runs;
mod shell;
mod tally;

use serde::{Deserialize, Serialize};

use self::command::Role;
pub(crate) use self::command::{Check, GitAct, base_name};
pub(crate) use self::files::{Fate, is_path};
pub(crate) use self::git::{is_commit_receipt, is_push_receipt};
pub(crate) use self::helpers::{Helper, REPORT_BYTES};
pub(crate) use self::runs::{Outcome, Run};
use crate::excerpt::head;
use crate::timeline::{Delivery, Edit, Launch};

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
    /// The start of the person's last message.
    pub prompt: String,
    /// When the person last spoke other than by starting a turn.
    pub answered: Option<Moment>,
    /// The record opens with a summary, so earlier work is out of sight.
    pub partial: bool,
    /// The programs and first arguments of the latest commands.
    pub programs: Vec<String>,
    /// When a command or a tool of unknown powers last gave a result.
    pub last_result: Option<Moment>,
    pub helpers: helpers::Helpers,
    pub runs: runs::Runs,
    pub files: files::Files,
    pub git: git::GitActs,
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

fn program(step: &command::Step) -> Option<String> {
    let name = base_name(step.words.first()?);
    let verb =
        step.operands().next().filter(|_| matches!(name, "git" | "cargo" | "go" | "docker" | "kubectl"));
    Some(head(&verb.map_or_else(|| name.to_owned(), |verb| format!("{name} {verb}")), 60).to_owned())
}

impl Facts {
    pub fn prompted(&mut self, text: &str, says_passed: bool) {
        self.prompt = head(text, 2000).to_owned();
        self.runs.heard("the person's message", head(text, 4000), says_passed, self.now);
    }

    pub fn ran(&mut self, command: &str, exit: Option<i32>, output: &str) {
        self.ran_since(self.now, command, exit, output);
    }

    /// A run tests the code as it was at `start`, however late its result comes.
    fn ran_since(&mut self, start: Moment, command: &str, exit: Option<i32>, output: &str) {
        let (steps, now) = (command::steps(command), self.now);
        self.last_result = Some(now);
        for name in steps.iter().filter_map(program) {
            if !self.programs.contains(&name) {
                keep(&mut self.programs, name, 128);
            }
        }
        for step in steps.iter().filter(|_| exit == Some(0)) {
            let in_place = step.operands().last().filter(|_| step.role == Role::Write);
            for path in in_place.into_iter().chain(step.targets.iter().map(String::as_str)) {
                if files::is_source(path) && files::affects_tests(path, &self.folder) {
                    self.runs.changed(Edit::whole(path), now);
                }
            }
            if step.role == Role::Merge && !output.contains("up to date") {
                self.runs.changed(
                    Edit::whole(format!("the code, by `{}`,", head(&step.words.join(" "), 80))),
                    now,
                );
            }
        }
        self.runs.ran(command, &steps, exit, output, Moment { step: start.step, ..now });
        self.files.ran(command, &steps, exit, output, now);
        self.git.ran(&steps, exit, output, now);
    }

    pub fn edited(&mut self, edit: Edit, ok: bool) {
        self.files.touch(&edit.path, if ok { Fate::Written } else { Fate::Refused }, self.now);
        if ok && (edit.path.starts_with(&self.folder) || !edit.path.starts_with('/')) {
            self.files.last_write = Some(self.now);
        }
        if ok && files::affects_tests(&edit.path, &self.folder) {
            self.runs.changed(edit, self.now);
        }
    }

    pub fn called(&mut self, tool: &str, detail: &str) {
        // Asking after a task says nothing by itself: its result is a delivery if the task has ended.
        if !matches!(tool, "TaskOutput" | "SendMessage" | "send_message" | "send_input" | "followup_task") {
            self.helpers.looked_at(detail);
        }
    }

    pub fn used(&mut self, tool: &str, output: &str) {
        let (name, now) = (tool.to_ascii_lowercase(), self.now);
        let named = |stems: &[&str]| stems.iter().any(|stem| name.contains(stem));
        self.last_result = Some(now);
        self.runs.heard(tool, output, named(&["test", "check", "build", "foil"]), now);
        if named(&["write", "edit", "create", "save", "replace", "insert", "exec", "run", "screenshot"]) {
            self.files.unnamed_writer = Some(now);
        }
        for (act, stems) in [
            (GitAct::Commit, &["commit", "push_files", "update_file"][..]),
            (GitAct::Push, &["push", "update_file"]),
            (GitAct::PullRequest, &["pull_request", "merge_request"]),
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
        self.runs.heard(&format!("the report of \"{}\"", launch.label), &delivery.text, says_passed, now);
        self.files.named_in(&delivery.text, now);
        let lower = delivery.text.to_ascii_lowercase();
        for (act, stem) in
            [(GitAct::Commit, "commit"), (GitAct::Push, "pushed"), (GitAct::PullRequest, "/pull/")]
        {
            let denied = ["not ", "n't ", "un", "no ", "nothing "]
                .iter()
                .any(|no| lower.contains(&format!("{no}{stem}")));
            if lower.contains(stem) && !denied {
                self.git.succeeded(act, now);
            }
        }
    }
}
