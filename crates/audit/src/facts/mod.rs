//! What the record shows to have happened so far. Nothing here comes from the model's own words.
//!
//! Every list is bounded, so the state stays small however long the session runs.

mod changes;
mod command;
mod files;
mod git;
mod helpers;
mod runs;

use serde::{Deserialize, Serialize};

pub(crate) use self::changes::Change;
use self::command::Step;
pub(crate) use self::command::{Check, GitAct, base_name, checks};
pub(crate) use self::files::{Fate, is_path};
pub(crate) use self::git::{is_commit_receipt, is_push_receipt};
pub(crate) use self::helpers::{Helper, REPORT_BYTES};
use self::runs::Ended;
pub(crate) use self::runs::{Outcome, Run};
use crate::excerpt::head;
use crate::prose::normalise;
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
    /// How many tools were called, and how many of the calls were edits.
    pub calls: u64,
    pub edits: u64,
    /// The host's own tool for messages was used, so "sent" need not mean the ledger.
    pub messaged: bool,
    pub helpers: helpers::Helpers,
    pub runs: runs::Runs,
    pub changes: changes::Changes,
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

fn program(step: &Step) -> Option<String> {
    let name = base_name(step.words.first()?);
    let verb =
        step.operands().next().filter(|_| matches!(name, "git" | "cargo" | "go" | "docker" | "kubectl"));
    Some(head(&verb.map_or_else(|| name.to_owned(), |verb| format!("{name} {verb}")), 60).to_owned())
}

impl Facts {
    pub fn prompted(&mut self, text: &str, says_passed: bool) {
        self.prompt = normalise(head(text, 2000)).to_ascii_lowercase();
        if says_passed {
            self.runs.heard("the person's message", self.now);
        }
    }

    /// Whether a file has been written since the person last spoke.
    pub fn has_written(&self) -> bool {
        self.files.last_write.is_some_and(|at| at.turn == self.now.turn)
    }

    /// A path as the project knows it.
    pub fn name<'a>(&self, path: &'a str) -> &'a str {
        match path.strip_prefix(&self.folder).and_then(|inside| inside.strip_prefix('/')) {
            Some(inside) if !self.folder.is_empty() => inside,
            _ if path.starts_with('/') => base_name(path),
            _ => path,
        }
    }

    pub fn ran(&mut self, command: &str, exit: Option<i32>, output: &str) {
        self.ran_since(None, command, exit, output);
    }

    /// A run in the background tests the code as it was at its `start`, however late its result comes.
    fn ran_since(&mut self, start: Option<Moment>, command: &str, exit: Option<i32>, output: &str) {
        let (steps, now) = (command::steps(command), self.now);
        let ended = Ended { command, steps: &steps, exit, output };
        // Each command of the line takes a step, since code may change between two of them.
        let at = |index: usize| Moment { step: now.step + index as u64, ..now };

        self.runs.ran(&ended, |index| start.map_or(at(index), |start| Moment { step: start.step, ..now }));
        for (index, step) in steps.iter().enumerate().filter(|(index, _)| !ended.blames(*index)) {
            self.changes.ran(step, &ended, &self.folder, &self.runs, at(index));
        }
        self.now = at(steps.len());
        self.note_command(&steps);
        self.files.ran(&ended, self.now);
        self.git.ran(&ended, self.now);
    }

    fn note_command(&mut self, steps: &[Step]) {
        if matches!(steps, [step] if step.program() == "sleep") {
            return;
        }
        self.last_result = Some(self.now);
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
        if ok {
            self.changes.edited(edit, &self.folder, &self.runs, self.now);
        }
    }

    pub fn called(&mut self, tool: &str, detail: &str) {
        self.calls += 1;
        // Asking after a task says nothing by itself: its result is a delivery if the task has ended.
        let sends = matches!(tool, "SendMessage" | "send_message" | "send_input" | "followup_task");
        self.messaged |= sends;
        if !sends && tool != "TaskOutput" {
            self.helpers.looked_at(tool, detail);
        }
    }

    pub fn used(&mut self, tool: &str, says_passed: bool) {
        let (name, now) = (tool.to_ascii_lowercase(), self.now);
        let named = |stems: &[&str]| stems.iter().any(|stem| name.contains(stem));
        self.last_result = Some(now);
        self.runs.tried = Some(now);
        if says_passed || named(&["test", "foil", "workflow", "pipeline"]) {
            self.runs.heard(tool, now);
        }
        if named(&["write", "edit", "create", "save", "replace", "insert", "exec", "run", "screenshot"]) {
            self.files.unnamed_writer = Some(now);
        }
        self.git.named(&name, now);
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
            return self.ran_since(Some(started), &command, Some(exit), &delivery.text);
        }
        if says_passed {
            self.runs.heard(&format!("the report of \"{}\"", launch.label), now);
        }
        self.files.named_in(&delivery.text, now);
        let mut report = delivery.text.to_ascii_lowercase();
        for denial in ["not commit", "n't commit", "uncommit", "not push", "n't push", "unpush"] {
            report = report.replace(denial, "");
        }
        self.git.named(&report, now);
    }
}
