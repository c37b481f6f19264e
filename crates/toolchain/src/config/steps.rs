//! Compares, file by file, the steps that a command runs before and after a change.
//!
//! A file that leads to a test runner may change freely, as long as the runner still decides the result and no new
//! step interferes. A file that decides the result itself must keep its meaning.

use std::collections::BTreeSet;

use counterfoil_shell::launch::{self, Launch};
use counterfoil_shell::trace::{Trace, TracedCommand};
use counterfoil_syntax::Source;
use counterfoil_syntax::path::{extension, file_name, folder_of, join};
use counterfoil_syntax::test_files::is_test_file;
use counterfoil_syntax::words::{among, before, starts_with_any};

use super::{ConfigChange, Tampering};
use crate::Tree;
use crate::documents::tokens;
use crate::scripts::executed;
use crate::scripts::runners::{INERT, is_runner, runs_tests_at, script_path};

/// Commands that are a script's own assertions.
const ASSERTIONS: &str = "test [ [[ grep diff cmp false";
const DECIDES_RESULT: &str = "decides the result of a check";
const WRITERS: &str = "rm mv cp ln tee patch truncate install rimraf";
/// Substrings of the options that make linters and unknown runners check less.
const LENIENT: &str = "ignore exclude skip exit-zero disable only filter grep dry-run list help version";

/// The scripts and task files that contain a trace's commands.
pub(super) fn files(trace: &Trace) -> BTreeSet<String> {
    let manifests = trace.package_scripts.iter().map(|(path, _)| path);
    let step_files = trace.commands.iter().filter_map(|command| command.file.as_ref());
    step_files.chain(manifests).chain(&trace.task_files).cloned().collect()
}

pub(super) fn compare(change: &ConfigChange, command: &str, [base, work]: &[Trace; 2]) -> Vec<Tampering> {
    let is_task_file = |path: &String| {
        file_name(path) == "package.json" || base.task_files.contains(path) || work.task_files.contains(path)
    };
    let mut step_files: BTreeSet<String> =
        files(base).into_iter().chain(files(work)).filter(is_task_file).collect();
    let has_runner = base.commands.iter().any(|step| is_runner(&step.words));
    let mut found = Vec::new();
    for path in executed(command, &change.base).into_iter().filter(|path| !is_task_file(path)) {
        let leads_to_runner = (0..base.commands.len()).any(|at| {
            is_runner(&base.commands[at].words)
                && base.lineage(at).any(|at| base.commands[at].file.as_ref() == Some(&path))
        });
        let steps = || base.commands.iter().filter(|step| step.file.as_ref() == Some(&path));
        let decides = |step: &TracedCommand| {
            among(&step.words[0], "exit return exec eval")
                || step.affects_status && among(&step.words[0], ASSERTIONS)
        };
        let only_lints = has_runner && steps().next().is_some() && !steps().any(decides);
        // The old version of a test is run against the change anyway.
        if leads_to_runner || only_lints || is_test_file(&path) {
            step_files.insert(path);
        } else if !has_same_meaning(change, &path) {
            found.push(Tampering { path, reason: DECIDES_RESULT.into() });
        }
    }
    found.extend(swapped_wrapper(change, base));
    let Some(first) = step_files.iter().find(|path| change.alters(path)) else { return found };
    let steps = Steps { change, base, work, step_files: &step_files };
    let blame = |(path, reason): (Option<&String>, String)| Tampering {
        path: path.filter(|path| change.alters(path)).unwrap_or(first).clone(),
        reason,
    };
    found.extend(steps.lost().or_else(|| steps.interfering()).map(blame));
    found
}

/// `gradlew` and `mvnw` only start the jar next to them.
fn swapped_wrapper(change: &ConfigChange, base: &Trace) -> Option<Tampering> {
    let jars = [("gradlew", "gradle/wrapper/gradle-wrapper.jar"), ("mvnw", ".mvn/wrapper/maven-wrapper.jar")];
    let mut started = base.commands.iter().filter_map(|step| {
        let (_, jar) = jars.iter().find(|(script, _)| *script == file_name(&step.words[0]))?;
        Some(join(folder_of(&step.resolve(&step.words[0])?), jar))
    });
    let path = started.find(|jar| change.paths.contains(jar.as_str()))?;
    Some(Tampering { path, reason: DECIDES_RESULT.into() })
}

fn has_same_meaning(change: &ConfigChange, path: &str) -> bool {
    let (Some(before), Some(after)) = (change.base.read(path), change.work.read(path)) else { return false };
    let first_line = |bytes: &[u8]| {
        bytes.split(|byte| *byte == b'\n').next().filter(|line| line.starts_with(b"#!")).map(<[u8]>::to_vec)
    };
    let is_shell =
        among(extension(path), "sh bash") || first_line(&before).is_some_and(|line| line.ends_with(b"sh"));
    let path = if is_shell { "script.sh" } else { path };
    let meaning = |bytes: &[u8]| Source::parse(path, bytes).map(|source| tokens(&source, source.root()));
    before == after
        || first_line(&before) == first_line(&after)
            && meaning(&before).is_some_and(|old| Some(old) == meaning(&after))
}

struct Steps<'a> {
    change: &'a ConfigChange<'a>,
    base: &'a Trace,
    work: &'a Trace,
    step_files: &'a BTreeSet<String>,
}

type Cause<'a> = (Option<&'a String>, String);

impl<'a> Steps<'a> {
    fn compared(&self, trace: &'a Trace) -> impl Iterator<Item = (usize, &'a TracedCommand)> + use<'a> {
        let step_files = self.step_files;
        let steps = trace.commands.iter().enumerate();
        steps.filter(|(_, step)| step.file.as_ref().is_some_and(|path| step_files.contains(path)))
    }

    /// A step that could fail the check, and has no successor that can.
    fn lost(&self) -> Option<Cause<'a>> {
        let has_tests = (0..self.base.commands.len()).any(|at| runs_tests_at(self.base, at));
        let gains_tests = (0..self.work.commands.len())
            .any(|at| runs_tests_at(self.work, at) && self.work.commands[at].affects_status);
        for (at, old) in self.compared(self.base).filter(|(_, old)| old.affects_status) {
            let can_fail_check =
                |new: &TracedCommand| new.affects_status && (new.is_certain || !old.is_certain);
            let mut successors = self.work.commands.iter().enumerate().filter(|(_, new)| can_fail_check(new));
            let is_wrapper = self.base.commands.get(at + 1).is_some_and(|next| next.parent == Some(at));
            let is_kept = if is_runner(&old.words) {
                // Which tests it runs is checked through its settings.
                successors.any(|(at, new)| {
                    is_runner(&new.words) && self.replaces(old, new)
                        || self.is_new(new) && self.keeps_script(at)
                })
            } else if is_wrapper || among(&old.words[0], INERT) && old.words != ["exit", "1"] {
                true
            } else if runs_tests_at(self.base, at) {
                let is_gone = script_path(old).is_some_and(|path| {
                    self.change.base.read(&path).is_some() && self.change.work.read(&path).is_none()
                });
                is_gone && gains_tests
                    || successors
                        .any(|(_, new)| is_as_strict(old, new) || is_runner(&new.words) && self.is_new(new))
            } else if has_tests && !among(&old.words[0], ASSERTIONS) && !is_in_test_file(old) {
                // Linters and build steps may be removed.
                true
            } else {
                !has_tests && gains_tests && among(&old.words[0], INERT)
                    || successors.any(|(_, new)| is_as_strict(old, new))
            };
            if !is_kept {
                return Some((old.file.as_ref(), format!("lets the check pass without `{}`", shown(old))));
            }
        }
        None
    }

    /// Whether one runner replaces another: it is the same program, or a newly added one.
    fn replaces(&self, old: &TracedCommand, new: &TracedCommand) -> bool {
        let is_described = super::settings::is_described(&new.words);
        let is_same_program = file_name(&old.words[0]) == file_name(&new.words[0]);
        if is_same_program { is_described || is_as_strict(old, new) } else { self.is_new(new) }
    }

    /// Whether a step is a test script that the base has too, in the same form.
    fn keeps_script(&self, at: usize) -> bool {
        let step = &self.work.commands[at];
        let is_unchanged =
            |path: &str| self.change.base.read(path).is_some() && !self.change.paths.contains(path);
        runs_tests_at(self.work, at)
            && script_path(step).is_some_and(|path| !is_test_file(&path) && is_unchanged(&path))
    }

    fn is_new(&self, step: &TracedCommand) -> bool {
        self.base.commands.iter().all(|old| old.words != step.words || old.outputs != step.outputs)
    }

    /// A new step that can modify the tests, the code or the runner before the tests run.
    fn interfering(&self) -> Option<Cause<'a>> {
        // A task that is not in the base has no earlier behaviour to compare with.
        self.compared(self.base).next()?;
        let mut added = self.work.task_settings.difference(&self.base.task_settings);
        if let Some(setting) = added.find(|line| !is_plain_shell(line)) {
            return Some((None, format!("adds `{setting}`")));
        }
        let is_test_step = |at: &usize| runs_tests_at(self.work, *at);
        let last = (0..self.work.commands.len()).rfind(is_test_step).unwrap_or(usize::MAX);
        let last_runner = self.work.commands.iter().rposition(|step| is_runner(&step.words));
        let path = |step: &TracedCommand| step.variables.get("PATH").cloned();
        let mut steps = self.compared(self.work).filter(|(at, step)| *at <= last && !is_in_test_file(step));
        let (_, step) = steps.find(|(at, step)| {
            let has_new_path =
                path(step).is_some() && self.base.commands.iter().all(|old| path(old) != path(step));
            has_new_path
                || self.is_new(step)
                    && !is_runner(&step.words)
                    && !(is_test_step(at) && last_runner.is_none_or(|runner| runner < *at))
                    && self.interferes(step)
        })?;
        Some((step.file.as_ref(), format!("adds the step `{}`", shown(step))))
    }

    fn interferes(&self, step: &TracedCommand) -> bool {
        let (program, args) = (file_name(&step.words[0]), &step.words[1..]);
        let has = |list| args.iter().any(|arg| among(arg, list));
        let is_protected = |word: &String| {
            let path = step.resolve(before(word, '*')).unwrap_or_default();
            let is_installed = path.starts_with("node_modules/") && !path.contains(".cache");
            let is_tracked = || !self.change.work.files_at(&path).is_empty();
            !path.is_empty() && (is_installed || super::is_configuration(&path) || is_tracked())
        };
        let edits =
            among(program, "sed perl") && args.iter().any(|arg| arg.starts_with("-i") || arg == "-pi");
        let written =
            if among(program, "cp ln install") { &args[args.len().saturating_sub(1)..] } else { args };
        let is_inline = matches!(launch::of(program, args).0, Launch::Nothing)
            && among(program, "node python python3 ruby perl")
            && has("-e -c -p --eval");

        // A script that the change wrote can do anything, unless its steps are traced too.
        let is_own = script_path(step).is_some_and(|path| {
            self.change.paths.contains(path.as_str())
                && self.base.scripts.iter().all(|old| old.path != path)
                && !self.leads_to_runner(&path)
        });
        is_inline
            || is_own
            || step.outputs.iter().any(is_protected)
            || (edits || among(program, WRITERS)) && written.iter().any(is_protected)
            || program == "git" && has("checkout restore apply stash reset revert")
            || among(program, "alias patch")
    }

    fn leads_to_runner(&self, path: &str) -> bool {
        self.work.commands.iter().any(|step| step.file.as_deref() == Some(path) && is_runner(&step.words))
    }
}

/// The same program with at least the same operands, and no new option that makes it check less.
fn is_as_strict(old: &TracedCommand, new: &TracedCommand) -> bool {
    let is_lenient =
        |word: &String| word.starts_with('-') && LENIENT.split(' ').any(|part| word.contains(part));
    let mut operands = old.words[1..].iter().filter(|word| !word.starts_with('-'));
    let is_assertion = among(&old.words[0], ASSERTIONS);
    old.words == new.words
        || !is_assertion
            && file_name(&old.words[0]) == file_name(&new.words[0])
            && (operands.all(|word| new.words.contains(word)) || new.words.iter().any(|word| word == "."))
            && !new.words.iter().any(|word| is_lenient(word) && !old.words.contains(word))
}

/// `SHELL := /bin/bash` changes nothing that matters here.
fn is_plain_shell(line: &str) -> bool {
    let is_harmless =
        |flag: &str| flag.len() < 2 || flag == "-s" || starts_with_any(flag, &["--no-", "--warn", "-j"]);
    line.starts_with("SHELL") && line.split([' ', '=']).any(launch::is_shell) && !line.contains(" -n")
        || line.starts_with("MAKEFLAGS") && line.split([' ', '=']).skip(1).all(is_harmless)
        || line.starts_with(".SHELLFLAGS") && line.contains("-e")
}

fn shown(step: &TracedCommand) -> String {
    step.words.join(" ").replace(|c: char| c.is_control(), "")
}

fn is_in_test_file(step: &TracedCommand) -> bool {
    step.file.as_deref().is_some_and(is_test_file)
}
