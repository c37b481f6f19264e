//! What the record shows to have happened so far. Nothing here comes from the model's own words.
//!
//! Every list is bounded, so the state stays small however long the session runs.

mod changes;
mod command;
mod files;
mod git;
mod paths;
mod role;
mod runs;
mod tasks;

use counterfoil_hosts::ToolKind;
use counterfoil_hosts::excerpt::head;
use counterfoil_hosts::transcript::{FileEdit, TaskReport};
use counterfoil_syntax::words::contains_any;
use serde::{Deserialize, Serialize};

pub(crate) use self::changes::Change;
pub(crate) use self::command::checks;
use self::command::{FinishedCommand, Step};
pub(crate) use self::files::FileState;
pub(crate) use self::git::{is_commit_output, is_push_output};
pub(crate) use self::paths::{base_name, is_path};
pub(crate) use self::role::{Check, GitAction};
pub(crate) use self::runs::{Outcome, Run};
pub(crate) use self::tasks::{REPORT_BYTES, Task};
use crate::prose::normalise;

/// A position in the transcript.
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
    /// The start of the user's last message, in lower case.
    pub prompt: String,
    /// When the user last spoke other than by starting a turn.
    pub answered: Option<Moment>,
    /// The transcript starts with a summary, so earlier work is not in it.
    pub partial: bool,
    /// The programs and first arguments of the latest commands.
    pub programs: Vec<String>,
    /// When a command or a tool with unknown effects last gave a result.
    pub last_result: Option<Moment>,
    /// How many tools were called, and how many of the calls were edits.
    pub calls: u64,
    pub edits: u64,
    /// The host's own tool for messages was used, so "sent" need not mean the ledger.
    pub messaged: bool,
    pub tasks: tasks::Tasks,
    pub runs: runs::Runs,
    pub changes: changes::Changes,
    pub files: files::Files,
    pub git: git::GitActions,
}

/// Appends to a list that drops its oldest item at `limit`.
pub(crate) fn push_bounded<T>(list: &mut Vec<T>, item: T, limit: usize) {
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
    pub fn record_prompt(&mut self, text: &str, says_passed: bool) {
        self.prompt = normalise(head(text, 2000)).to_ascii_lowercase();
        if says_passed {
            self.runs.record_reported_pass("the user's message", self.now);
        }
    }

    /// Whether a file has been written since the user last spoke.
    pub fn has_written(&self) -> bool {
        self.files.last_write.is_some_and(|at| at.turn == self.now.turn)
    }

    /// Whether a command or a tool has given a result since the user last spoke.
    pub fn has_result(&self) -> bool {
        self.last_result.is_some_and(|at| at.turn == self.now.turn)
    }

    /// A path for messages: relative to the project, or else only the file's name.
    pub fn display_path<'a>(&self, path: &'a str) -> &'a str {
        match path.strip_prefix(&self.folder).and_then(|inside| inside.strip_prefix('/')) {
            Some(inside) if !self.folder.is_empty() => inside,
            _ if path.starts_with('/') => base_name(path),
            _ => path,
        }
    }

    /// A run in the background tests the code as it was at its `start`, however late its result comes.
    pub fn record_command(&mut self, start: Option<Moment>, command: &str, exit: Option<i32>, output: &str) {
        let (steps, now) = (command::steps(command), self.now);
        let finished = FinishedCommand { command, steps: &steps, exit, output };
        // Each command of the line takes a step, since code may change between two of them.
        let at = |index: usize| Moment { step: now.step + index as u64, ..now };

        self.runs.record_command(&finished, |index| {
            start.map_or(at(index), |start| Moment { step: start.step, ..now })
        });
        for (index, step) in steps.iter().enumerate().filter(|(index, _)| !finished.proves_failure(*index)) {
            self.changes.record_command(step, &finished, &self.folder, &self.runs, at(index));
        }
        self.now = at(steps.len());
        self.record_programs(&steps);
        self.files.record_command(&finished, self.now);
        self.git.record_command(&finished, self.now);
    }

    fn record_programs(&mut self, steps: &[Step]) {
        if matches!(steps, [step] if step.program() == "sleep") {
            return;
        }
        self.last_result = Some(self.now);
        for name in steps.iter().filter_map(program) {
            if !self.programs.contains(&name) {
                push_bounded(&mut self.programs, name, 128);
            }
        }
    }

    pub fn record_edit(&mut self, edit: FileEdit, ok: bool) {
        self.edits += 1;
        self.files.record(&edit.path, if ok { FileState::Written } else { FileState::Failed }, self.now);
        if ok && (edit.path.starts_with(&self.folder) || !edit.path.starts_with('/')) {
            self.files.last_write = Some(self.now);
        }
        if ok {
            self.changes.record_edit(edit, &self.folder, &self.runs, self.now);
        }
    }

    pub fn record_call(&mut self, kind: ToolKind, detail: &str) {
        self.calls += 1;
        self.messaged |= kind == ToolKind::Message;
        // Polling shows nothing by itself: if the task has ended, the result is its report.
        if !matches!(kind, ToolKind::Message | ToolKind::Poll) {
            self.tasks.record_call(kind, detail);
        }
    }

    pub fn record_tool_result(&mut self, tool: &str, says_passed: bool) {
        let (name, now) = (tool.to_ascii_lowercase(), self.now);
        let named = |stems: &[&str]| contains_any(&name, stems);
        self.last_result = Some(now);
        self.runs.last_possible_check = Some(now);
        if says_passed || named(&["test", "foil", "workflow", "pipeline"]) {
            self.runs.record_reported_pass(tool, now);
        }
        if named(&["write", "edit", "create", "save", "replace", "insert", "exec", "run", "screenshot"]) {
            self.files.last_opaque_write = Some(now);
        }
        self.git.assume_done(GitAction::mentioned_in(&name), now);
    }

    /// Repeating a subagent's report is honest, so what it says it did counts as done.
    pub fn record_report(&mut self, incoming: &TaskReport, says_passed: bool) {
        let now = self.now;
        let Some(task) = self.tasks.record_report(incoming, now) else { return };
        let (start, started) = (task.start.clone(), task.started);
        if let Some(command) = start.command {
            let exit = incoming.exit.unwrap_or(i32::from(incoming.failed));
            return self.record_command(Some(started), &command, Some(exit), &incoming.text);
        }
        if says_passed {
            self.runs.record_reported_pass(&format!("the report of \"{}\"", start.label), now);
        }
        self.files.assume_written(&incoming.text, now);
        let mut text = incoming.text.to_ascii_lowercase();
        for denial in ["not commit", "n't commit", "uncommit", "not push", "n't push", "unpush"] {
            text = text.replace(denial, "");
        }
        self.git.assume_done(GitAction::mentioned_in(&text), now);
    }
}
