//! Follows shell text command by command, into the wrappers and scripts that it starts.

mod patterns;
mod tasks;

use std::collections::BTreeMap;
use std::mem::take;
use std::rc::Rc;

pub use self::patterns::Reach;
use self::patterns::{Pending, WILDCARDS};
use super::recipes::Dialect;
use super::state::{ROOT, ShellState};
use super::status::{self, Options};
use super::{MAX_WORD_BYTES, Trace, TracedCommand, TracedScript, UNKNOWN};
use crate::launch::{self, Launch};
use crate::parse::{self, Part, ShellStep, SimpleCommand, Word};
use crate::{Tree, among, extension, file_name};

/// How many wrappers, substitutions and scripts deep a command is followed.
const MAX_DEPTH: usize = 16;
const MAX_COMMANDS: usize = 20_000;
const MAX_TEXT_BYTES: usize = 8 << 20;
const MAX_FILES: usize = 500;

pub(super) struct Tracer<'a> {
    tree: &'a dyn Tree,
    reach: Reach,
    pending: Pending,
    trace: Trace,
    commands: usize,
    text_bytes: usize,
    depth: usize,
    parent: Option<usize>,
    /// Where the next command sends its output.
    outputs: Vec<String>,
    /// Reading a commit's file may cost a process, so each is read once.
    files: BTreeMap<String, Option<Rc<str>>>,
}

impl Tracer<'_> {
    pub(super) fn follow(reach: Reach, command: &str, tree: &dyn Tree) -> Trace {
        let (pending, trace, commands, text_bytes, depth, parent, outputs, files) = Default::default();
        let mut tracer =
            Tracer { tree, reach, pending, trace, commands, text_bytes, depth, parent, outputs, files };
        tracer.text(command, &mut ShellState::default());
        tracer.follow_patterns();
        tracer.trace
    }

    fn read(&mut self, path: &str) -> Option<Rc<str>> {
        if !self.files.contains_key(path) && self.files.len() < MAX_FILES {
            let text = self.tree.read(path).map(|bytes| String::from_utf8_lossy(&bytes).into());
            self.files.insert(path.to_owned(), text);
        }
        self.files.get(path)?.clone()
    }

    fn is_exhausted(&self) -> bool {
        self.depth >= MAX_DEPTH || self.commands >= MAX_COMMANDS || self.text_bytes >= MAX_TEXT_BYTES
    }

    /// Follows shell text. Returns the path that its last command prints, if that can be determined.
    fn text(&mut self, text: &str, state: &mut ShellState) -> Option<String> {
        if self.is_exhausted() {
            return None;
        }
        self.depth += 1;
        self.text_bytes += text.len();
        let mut printed = None;
        let mut outer_folders = Vec::new();
        let steps = parse::steps(text);
        let commands =
            steps.iter().filter_map(|step| if let ShellStep::Command(c) = step { Some(c) } else { None });
        let mut propagates =
            status::propagates_failure(&commands.collect::<Vec<_>>(), state.options).into_iter();
        let (affects_status, was_certain) = (state.affects_status, state.is_certain);
        let mut is_certain = was_certain;
        for step in &steps {
            self.commands += 1;
            match step {
                _ if self.commands >= MAX_COMMANDS => break,
                ShellStep::Mention(word) => {
                    let text = self.expand(word, state);
                    self.record_mention(&text, state);
                }
                ShellStep::EnterSubshell => outer_folders.push(state.folder.clone()),
                ShellStep::LeaveSubshell => {
                    state.folder = outer_folders.pop().unwrap_or(state.folder.clone())
                }
                ShellStep::Command(command) => {
                    state.affects_status = propagates.next() == Some(true) && affects_status;
                    state.is_certain = is_certain && !command.is_conditional;
                    printed = self.simple(command, state);
                    is_certain &= !status::succeeds_early(command);
                }
            }
        }
        (state.affects_status, state.is_certain) = (affects_status, was_certain);
        self.depth -= 1;
        printed
    }

    fn simple(&mut self, command: &SimpleCommand, state: &mut ShellState) -> Option<String> {
        let mut words: Vec<String> = command.words.iter().map(|word| self.expand(word, state)).collect();
        // The folders of `cd` and `find` do not count as mentions of the files in them.
        if !words.iter().take(2).any(|word| among(word, "cd pushd find")) {
            words.iter().for_each(|word| self.record_mention(word, state));
        }
        self.outputs = command.outputs.iter().map(|word| self.expand(word, state)).collect();
        words.extend(words.is_empty().then(|| ":".to_owned()));
        let printed = state.printed_by(&words);
        self.command(&words, state);
        printed
    }

    fn expand(&mut self, word: &Word, state: &ShellState) -> String {
        let mut expanded = String::new();
        for part in &word.0 {
            let value = match part {
                Part::Text(text) => {
                    expanded.push_str(text);
                    continue;
                }
                Part::Variable(name) => state.variable(name),
                Part::Output { commands, .. } => {
                    self.text(commands, &mut ShellState { affects_status: false, ..state.clone() })
                }
            };
            let value = value.filter(|value| expanded.len() + value.len() < MAX_WORD_BYTES);
            expanded.push_str(value.as_deref().unwrap_or(UNKNOWN));
        }
        expanded
    }

    fn command(&mut self, words: &[String], state: &mut ShellState) {
        const PREFIXES: &str = "{ export local readonly declare";
        let start = words.iter().position(|word| !among(word, PREFIXES) && !state.assign(word));
        let Some(words @ [program, args @ ..]) = start.map(|start| &words[start..]) else { return };
        self.trace.programs.entry(program.clone()).or_insert_with(|| state.caller.clone());
        let parent = self.parent.replace(self.trace.commands.len());
        self.trace.commands.push(TracedCommand {
            words: words.to_vec(),
            outputs: take(&mut self.outputs),
            variables: state.variables.clone(),
            folder: state.folder.clone(),
            file: state.file.clone(),
            parent,
            affects_status: state.affects_status,
            is_certain: state.is_certain,
        });
        match program.as_str() {
            "cd" | "pushd" => {
                state.enter(args.iter().find(|arg| !among(arg, "-- -P -L")).map_or(UNKNOWN, |a| a))
            }
            "." | "source" => self.source(args, state),
            "eval" => drop(self.text(&args.join(" "), state)),
            _ if self.is_exhausted() => self.pending.unresolved += 1,
            _ => {
                self.depth += 1;
                self.follow_indirect(program, args, state);
                self.depth -= 1;
                if program.contains('/') {
                    self.script(words, false, state);
                }
                let (launch, folder) = launch::of(program, args);
                if !matches!(launch, Launch::Nothing) {
                    let mut inner = state.clone();
                    inner.enter(folder.unwrap_or("."));
                    if launch::is_shell(program) {
                        inner.options = Options::default();
                        inner.options.set(args.iter().map(String::as_str));
                    }
                    self.depth += 1;
                    self.launch(launch, words, &mut inner);
                    self.depth -= 1;
                }
            }
        }
        self.parent = parent;
    }

    fn launch(&mut self, launch: Launch, words: &[String], state: &mut ShellState) {
        match launch {
            Launch::Command(words) => self.command(words, state),
            Launch::ShellText(text) => drop(self.text(text, state)),
            Launch::ShellScript(words) => self.script(words, true, state),
            Launch::Script(file) => {
                self.start_if_pattern(file, false, state);
                let with_extension = format!("{file}.js");
                let implied = extension(file).is_empty() && self.exists(&with_extension, state);
                self.record_script(if implied { &with_extension } else { file }, state);
            }
            Launch::PythonModule(module) => self.module(module, state),
            Launch::PackageScript(name) => self.run_script(name, words, state),
            Launch::PackageScripts(patterns) => self.packages(&patterns, state),
            Launch::Lifecycle(names) => {
                for name in names {
                    self.package(name, &[], state);
                }
            }
            Launch::Make(targets) => self.tasks(&targets, Dialect::Make, state),
            Launch::Just(targets) => self.tasks(&targets, Dialect::Just, state),
            Launch::Nothing => {}
        }
    }

    fn exists(&mut self, file: &str, state: &ShellState) -> bool {
        state.resolve(file).is_some_and(|path| self.read(&path).is_some())
    }

    /// Records that a file is executed, and returns its path and text if it exists.
    fn record_script(&mut self, file: &str, state: &ShellState) -> Option<(String, Rc<str>)> {
        let path = state.resolve(file).filter(|path| !path.is_empty())?;
        let text = self.read(&path);
        let caller = state.caller.clone();
        self.trace.scripts.push(TracedScript { path: path.clone(), exists: text.is_some(), caller });
        // A script that names itself, as in a usage function, is not followed again.
        Some((path, text?)).filter(|(path, _)| !state.callers.contains(path))
    }

    fn start_if_pattern(&mut self, file: &str, by_shell: bool, state: &ShellState) {
        if state.resolve(file).is_none() || file.contains(WILDCARDS) || file.contains(['$', ' ']) {
            self.start_pattern(file, by_shell, state);
        }
    }

    fn script(&mut self, words: &[String], by_shell: bool, state: &ShellState) {
        let Some((file, args)) = words.split_first() else { return };
        self.start_if_pattern(file, by_shell, state);
        self.script_at(file, args, by_shell, state);
    }

    fn script_at(&mut self, file: &str, args: &[String], by_shell: bool, state: &ShellState) {
        let Some((path, text)) = self.record_script(file, state) else { return };
        let is_shell = match text.lines().next().and_then(|line| line.strip_prefix("#!")) {
            Some(line) => line.split_whitespace().any(|word| file_name(word).ends_with("sh")),
            None => among(extension(&path), "sh bash"),
        };
        if by_shell || is_shell {
            let mut inner = state.inside(&path);
            if !by_shell {
                inner.options = Options::default();
                inner.options.set(text.lines().next().unwrap_or_default().split_whitespace());
            }
            inner.set_arguments(&format!("{ROOT}/{path}"), args);
            self.text(&text, &mut inner);
        }
    }

    fn source(&mut self, args: &[String], state: &mut ShellState) {
        let Some(file) = args.first() else { return };
        self.start_if_pattern(file, true, state);
        if let Some((path, text)) = self.record_script(file, state) {
            let mut inner = state.inside(&path);
            self.text(&text, &mut inner);
            state.keep_changes_of(inner);
        }
    }

    fn module(&mut self, module: &str, state: &ShellState) {
        let stem = module.replace('.', "/");
        let files = ["", "src/"].into_iter().flat_map(|root| {
            [".py", "/__main__.py", "/__init__.py"].map(|ending| format!("{root}{stem}{ending}"))
        });
        let paths: Vec<String> = files.filter_map(|file| state.resolve(&file)).collect();
        if let Some(path) = paths.iter().take(2).find(|path| self.read(path).is_some()) {
            self.record_script(&format!("{ROOT}/{path}"), state);
        }
        self.trace.modules.insert(module.to_owned(), paths);
    }
}
