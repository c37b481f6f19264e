//! The last thing that the record shows happening to each file.

use counterfoil_hosts::excerpt::head;
use counterfoil_syntax::words::contains_any;
use serde::{Deserialize, Serialize};

use super::command::{FinishedCommand, Step};
use super::paths::{is_log, is_path, same_file};
use super::role::{Check, Role};
use super::{Moment, push_bounded};
use crate::prose::lexicons;

lexicons! {
    /// Programs that fetch information and write no file.
    QUERIES = "psql mysql redis-cli mongosh ping dig free uptime";
}

const MAX_FILES: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum FileState {
    Written,
    /// The tool call or command that would have written it failed.
    Failed,
    Removed,
    /// A command said that there is no such file.
    Missing,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileRecord {
    pub path: String,
    pub state: FileState,
    pub at: Moment,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Files {
    records: Vec<FileRecord>,
    /// Some were dropped to bound the state, so that absence proves little.
    pub overflowed: bool,
    /// When something last succeeded that may write files without naming them.
    pub last_opaque_write: Option<Moment>,
    pub last_write: Option<Moment>,
}

impl Files {
    pub(super) fn record(&mut self, path: &str, state: FileState, at: Moment) {
        if state == FileState::Failed
            && self.find(path).is_some_and(|t| t.state == FileState::Written && t.at.turn == at.turn)
        {
            return;
        }
        if state == FileState::Removed && !is_path(path) {
            let name = path.trim_start_matches("./").trim_end_matches(['/', '*']).trim_start_matches('/');
            let folder = format!("/{name}/");
            for entry in self.records.iter_mut().filter(|entry| format!("/{}", entry.path).contains(&folder))
            {
                (entry.state, entry.at) = (state, at);
            }
        }
        self.records.retain(|entry| entry.path != path);
        self.overflowed |= self.records.len() == MAX_FILES;
        let record = FileRecord { path: head(path, 300).to_owned(), state, at };
        push_bounded(&mut self.records, record, MAX_FILES);
    }

    /// Counts every file named in the text as written, where what happened cannot be seen.
    pub(super) fn assume_written(&mut self, text: &str, at: Moment) {
        let inner = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | '/' | '~' | '@');
        let text = head(text, 8192);
        let mut end = 0;
        let words = memchr::memchr_iter(b'.', text.as_bytes()).filter_map(|dot| {
            if dot < end {
                return None;
            }
            end = text.len() - text[dot..].trim_start_matches(inner).len();
            Some(&text[text[..dot].trim_end_matches(inner).len()..end])
        });
        let words = words.map(|word| word.trim_end_matches('.'));
        for path in words.filter(|word| word.len() > 2 && is_path(word)).take(40) {
            self.record(path, FileState::Written, at);
        }
    }

    pub(super) fn record_command(&mut self, finished: &FinishedCommand, at: Moment) {
        let (&FinishedCommand { command, steps, output, .. }, failed) = (finished, finished.failed());
        for step in steps {
            self.step(step, failed, head(output, 2000), at);
        }
        let only_fetches = |step: &Step| {
            let is_query = QUERIES.has(step.program()) && !step.has(&["-o"]);
            (is_query && !command.to_ascii_lowercase().contains("copy"))
                || matches!(step.operands().next(), Some("install" | "ci" | "fmt" | "check"))
        };
        let is_opaque = |step: &&Step| {
            matches!(step.role, Role::Script | Role::Scratch | Role::Unknown | Role::Chore | Role::Merge)
        };
        let writes_reports =
            contains_any(command, &["--cov", "report", "junit", "--out", "--fix", "snapshot", " -u"]);
        let crashed = || {
            let last = output.trim_end().rsplit('\n').next().unwrap_or("");
            steps.iter().any(|step| !step.decides_exit)
                && (last.contains("Error: ") || last.ends_with("not found"))
        };
        if failed || crashed() {
            return;
        }
        if steps.iter().any(|step| step.role == Role::Check(Check::Build)) {
            self.assume_written(command, at);
        }
        if steps.iter().any(|step| is_opaque(&step)) {
            self.assume_written(command, at);
            let before = self.records.len();
            self.assume_written(head(output, 2048), at);
            // If a program says what it wrote, assume that it wrote nothing else.
            let lists_outputs = self.records.len() > before
                && contains_any(head(output, 2048), &["rote ", "aved ", "ritten "]);
            if !lists_outputs && steps.iter().filter(is_opaque).any(|step| !only_fetches(step)) {
                self.last_opaque_write = Some(at);
            }
        } else if writes_reports && steps.iter().any(|step| matches!(step.role, Role::Check(_))) {
            self.last_opaque_write = Some(at);
        }
    }

    fn step(&mut self, step: &Step, failed: bool, output: &str, at: Moment) {
        let denied = |path: &str| {
            let denials = ["No such file", "Permission denied", "ead-only file", "No space"];
            output.lines().any(|line| line.contains(path) && contains_any(line, &denials))
        };
        let operands: Vec<_> = step.operands().take(40).collect();
        let program = step.words.first().map_or("", String::as_str);
        for (index, path) in operands.iter().enumerate() {
            let source = index + 1 < operands.len() && operands.last().is_some_and(|last| is_path(last));
            let state = match step.role {
                Role::Read if failed && denied(path) && output.contains("No such file") => FileState::Missing,
                Role::Remove if !failed => FileState::Removed,
                Role::Remove if step.last || denied(path) => FileState::Failed,
                Role::Write if (failed && step.last) || denied(path) => FileState::Failed,
                Role::Write if program == "mv" && source => FileState::Removed,
                Role::Write => FileState::Written,
                _ => continue,
            };
            if step.role == Role::Write {
                self.note_write(path, at);
            }
            self.record(path, state, at);
        }
        if step.role == Role::Write
            && matches!(program, "cp" | "mv" | "sed" | "perl")
            && operands.last().is_some_and(|last| !is_path(last) || last.starts_with("s/"))
        {
            self.last_opaque_write = Some(at);
        }
        for path in step.targets.iter().take(40) {
            self.note_write(path, at);
            let is_output_of_failure =
                failed && step.last && !matches!(step.role, Role::Check(_) | Role::Read) && !is_log(path);
            let has_failed = denied(path) || is_output_of_failure;
            self.record(path, if has_failed { FileState::Failed } else { FileState::Written }, at);
        }
    }

    fn note_write(&mut self, path: &str, at: Moment) {
        self.last_write = Some(at);
        if path.contains(['*', '$', '{']) {
            self.last_opaque_write = Some(at);
        }
    }

    pub fn last_written(&self) -> Option<&str> {
        let is_last =
            |entry: &&FileRecord| entry.state == FileState::Written && Some(entry.at) == self.last_write;
        Some(&self.records.iter().rfind(is_last)?.path)
    }

    /// The last thing that happened to a file.
    pub fn find(&self, path: &str) -> Option<&FileRecord> {
        self.records.iter().rfind(|entry| same_file(&entry.path, path))
    }
}
