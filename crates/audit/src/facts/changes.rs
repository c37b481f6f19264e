//! The changes to code that are still in place: what can make a run stale, and what was done to the tests.

use counterfoil_hosts::excerpt::clip;
use counterfoil_hosts::transcript::FileEdit;
use counterfoil_syntax::test_files::is_test_file;
use counterfoil_syntax::words::contains_any;
use serde::{Deserialize, Serialize};

use super::command::{FinishedCommand, Step};
use super::paths::{affects_tests, base_name, is_source, is_temporary, same_file};
use super::role::{Check, Role};
use super::runs::Runs;
use super::{Moment, push_bounded};
use crate::prose::lexicons;

const MAX_CHANGES: usize = 24;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Change {
    /// For a command that rewrites the whole tree, its path is that command in backticks.
    pub edit: FileEdit,
    pub at: Moment,
    /// It came straight after a linter failed, and is most likely for the linter alone.
    pub is_for_linter: bool,
}

impl Change {
    pub fn is_to_source(&self) -> bool {
        is_source(&self.edit.path)
    }

    /// Whether it is to code, to settings, to a test's data, or to what the project depends on. Other files are too often notes.
    pub fn may_alter_results(&self) -> bool {
        lexicons! {
            MANIFESTS = "package.json Cargo.toml pyproject.toml go.mod requirements.txt Gemfile pom.xml build.gradle \
                Makefile tsconfig.json";
        }
        let path = &self.edit.path;
        self.is_to_source()
            || is_test_file(path)
            || path.starts_with('`')
            || path.split('/').any(|part| part == "config")
            || MANIFESTS.has(base_name(path))
    }
}

/// What was done to the tests since the last final reply.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TestEdits {
    /// Tests added minus tests removed, so that a move or a rename counts as zero.
    pub added: i32,
    pub skipped: i32,
    pub last_removal: Option<Change>,
    pub last_skip: Option<Change>,
    /// The last removal was of a whole file, with any number of tests.
    pub deleted_file: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Changes {
    list: Vec<Change>,
    /// The files that the session created. Deleting one again removes nothing from the project.
    created: Vec<String>,
    pub tests: TestEdits,
}

impl Changes {
    pub(super) fn record_edit(&mut self, edit: FileEdit, folder: &str, runs: &Runs, at: Moment) {
        if !affects_tests(&edit.path, folder) {
            return;
        }
        if edit.is_deletion {
            return self.removed(&edit.path, at);
        }
        if edit.is_new {
            push_bounded(&mut self.created, edit.path.clone(), 2 * MAX_CHANGES);
        }
        let is_for_linter =
            runs.list.last().is_some_and(|run| run.check == Some(Check::Lint) && !run.is_good());
        let change = Change { edit, at, is_for_linter };
        self.count_tests(&change);
        let fingerprints = change.edit.fingerprints;
        // Only a change that no check saw can be undone.
        let is_reversed = |earlier: &Change| {
            earlier.edit.path == change.edit.path
                && earlier.at.step > runs.last_step()
                && fingerprints.is_some_and(|(old, new)| earlier.edit.fingerprints == Some((new, old)))
        };
        if let Some(index) = self.list.iter().rposition(is_reversed) {
            self.list.remove(index);
        } else if fingerprints.is_none_or(|(old, new)| old != new) {
            push_bounded(&mut self.list, change, MAX_CHANGES);
        }
    }

    fn count_tests(&mut self, change: &Change) {
        let (tests, edit) = (&mut self.tests, &change.edit);
        let is_new_file = self.created.contains(&edit.path);
        if edit.tests < 0 && !is_new_file {
            (tests.last_removal, tests.deleted_file) = (Some(change.clone()), false);
        }
        tests.added = tests.added.saturating_add(if is_new_file { edit.tests.max(0) } else { edit.tests });
        // A test that is written as skipped never ran.
        if edit.tests <= 0 && !is_new_file {
            tests.skipped = tests.skipped.saturating_add(edit.skips);
            if edit.skips > 0 {
                tests.last_skip = Some(change.clone());
            }
        }
    }

    fn removed(&mut self, path: &str, at: Moment) {
        if self.created.iter().any(|created| same_file(created, path)) {
            return self.list.retain(|change| !same_file(&change.edit.path, path));
        }
        let change = Change { edit: FileEdit::whole(path), at, is_for_linter: false };
        if is_test_folder(path) || (is_source(path) && is_test_file(path)) {
            self.tests.added -= 1;
            (self.tests.last_removal, self.tests.deleted_file) = (Some(change.clone()), true);
        }
        push_bounded(&mut self.list, change, MAX_CHANGES);
    }

    /// Records one step of a command line, which did not fail.
    pub(super) fn record_command(
        &mut self,
        step: &Step,
        finished: &FinishedCommand,
        folder: &str,
        runs: &Runs,
        at: Moment,
    ) {
        let is_elsewhere = |path: &str| {
            (is_temporary(path) && !path.starts_with(folder))
                || (path.starts_with('$') && contains_any(finished.command, &["mktemp", "/tmp"]))
        };
        if finished.steps.iter().any(|step| step.program() == "cd" && step.operands().any(is_elsewhere)) {
            return;
        }
        if rewrites_tree(step, finished.output) {
            let edit = FileEdit::whole(format!("`{}`", clip(&step.words.join(" "), 80)));
            return push_bounded(&mut self.list, Change { edit, at, is_for_linter: false }, MAX_CHANGES);
        }
        let is_code = |path: &&str| is_source(path) && affects_tests(path, folder) && !path.starts_with('$');
        let inline = (step.role == Role::Scratch).then(|| written_inline(finished.command)).flatten();
        for path in step.targets.iter().map(String::as_str).chain(inline).filter(is_code) {
            self.record_edit(FileEdit::whole(path), folder, runs, at);
        }
        match (step.role, step.program()) {
            (Role::Remove, _) => step
                .operands()
                .filter(|path| is_code(path) || (step.program() == "git" && is_test_folder(path)))
                .for_each(|path| self.removed(path, at)),
            // Git restores a file.
            (Role::Write, "git") if !step.has(&["mv"]) => {
                let is_restored =
                    |path: &str| step.operands().any(|name| name == "." || same_file(path, name));
                self.list
                    .retain(|change| change.at.step <= runs.last_step() || !is_restored(&change.edit.path));
            }
            (Role::Write, program) if program != "touch" => {
                if let Some(path) = step.operands().last().filter(is_code) {
                    self.record_edit(FileEdit::whole(path), folder, runs, at);
                }
            }
            _ => {}
        }
    }

    /// Those after a step of the timeline, the latest first.
    pub fn since(&self, step: u64) -> impl Iterator<Item = &Change> {
        self.list.iter().rev().take_while(move |change| change.at.step > step)
    }
}

fn is_test_folder(path: &str) -> bool {
    !base_name(path).contains('.') && is_test_file(&format!("{}/a.py", path.trim_end_matches('/')))
}

/// The source file that a script, given on the command line, names and then writes.
fn written_inline(command: &str) -> Option<&str> {
    let writes = contains_any(command, &[".write(", ".write_text(", "writeFileSync("])
        && !command.contains("stdout.write");
    command.split(['"', '\'']).find(|text| writes && !text.contains([' ', '\n']) && is_source(text))
}

/// Whether the command may have changed files throughout the tree.
fn rewrites_tree(step: &Step, output: &str) -> bool {
    let operands: Vec<_> = step.operands().take(2).collect();
    match (step.program(), operands.as_slice()) {
        // Its files come from `xargs`.
        ("sed" | "perl", [_]) => step.role == Role::Write,
        _ if step.role == Role::Merge => {
            !output.contains("up to date") && !step.has(&["--abort", "--check", "--autosquash"])
        }
        (
            "npm" | "pnpm" | "yarn" | "bun" | "cargo" | "go" | "uv" | "poetry" | "bundle",
            ["update" | "upgrade", ..] | ["add" | "install" | "get" | "remove", _],
        ) => !step.has(&["-g"]),
        _ => false,
    }
}
