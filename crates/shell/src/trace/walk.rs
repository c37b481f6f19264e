//! Follows shell text command by command, into the wrappers and scripts that it starts.

use std::collections::BTreeMap;
use std::mem::take;
use std::rc::Rc;

use super::patterns::{Pending, Reach, WILDCARDS};
use super::place::{Place, ROOT};
use super::recipes::Dialect;
use super::status::{self, Options};
use super::{MAX_WORD_BYTES, Script, Started, Trace, UNKNOWN};
use crate::launch::{self, Launch};
use crate::parse::{self, Command, Part, Step, Word};
use crate::{Tree, among, extension, file_name};

/// How many wrappers, substitutions and scripts deep a command is followed.
pub(super) const MAX_DEPTH: usize = 16;
const MAX_COMMANDS: usize = 20_000;
const MAX_TEXT_BYTES: usize = 8 << 20;
const MAX_FILES: usize = 500;

pub(super) struct Walk<'a> {
    pub tree: &'a dyn Tree,
    pub reach: Reach,
    pub pending: Pending,
    pub trace: Trace,
    commands: usize,
    pub text_bytes: usize,
    depth: usize,
    parent: Option<usize>,
    /// Where the next command sends its output.
    outputs: Vec<String>,
    /// Reading a commit's file may cost a process, so each is read once.
    files: BTreeMap<String, Option<Rc<str>>>,
}

impl Walk<'_> {
    pub(super) fn follow(reach: Reach, command: &str, tree: &dyn Tree) -> Trace {
        let mut walk = Walk {
            tree,
            reach,
            pending: Pending::default(),
            trace: Trace::default(),
            commands: 0,
            text_bytes: 0,
            depth: 0,
            parent: None,
            outputs: Vec::new(),
            files: BTreeMap::new(),
        };
        walk.text(command, &mut Place::default());
        walk.follow_patterns();
        walk.trace
    }

    pub(super) fn read(&mut self, path: &str) -> Option<Rc<str>> {
        if !self.files.contains_key(path) && self.files.len() < MAX_FILES {
            self.files.insert(
                path.to_owned(),
                self.tree.read(path).map(|bytes| String::from_utf8_lossy(&bytes).into()),
            );
        }
        self.files.get(path)?.clone()
    }

    pub(super) fn exhausted(&self) -> bool {
        self.depth >= MAX_DEPTH || self.commands >= MAX_COMMANDS || self.text_bytes >= MAX_TEXT_BYTES
    }

    /// Follows shell text. Returns the path that its last command prints, where that can be told.
    pub(super) fn text(&mut self, text: &str, place: &mut Place) -> Option<String> {
        if self.exhausted() {
            return None;
        }
        self.depth += 1;
        self.text_bytes += text.len();
        let mut printed = None;
        let mut outer_folders = Vec::new();
        let steps = parse::steps(text);
        let commands =
            steps.iter().filter_map(|step| if let Step::Command(c) = step { Some(c) } else { None });
        let mut heeded = status::heeded(&commands.collect::<Vec<_>>(), place.options).into_iter();
        let (is_heeded, was_certain) = (place.is_heeded, place.is_certain);
        let mut is_certain = was_certain;
        for step in &steps {
            self.commands += 1;
            match step {
                _ if self.commands >= MAX_COMMANDS => break,
                Step::Mention(word) => {
                    let text = self.expand(word, place);
                    self.mention(&text, place);
                }
                Step::EnterSubshell => outer_folders.push(place.folder.clone()),
                Step::LeaveSubshell => place.folder = outer_folders.pop().unwrap_or(place.folder.clone()),
                Step::Command(command) => {
                    place.is_heeded = heeded.next() == Some(true) && is_heeded;
                    place.is_certain = is_certain && !command.is_conditional;
                    printed = self.simple(command, place);
                    is_certain &= !status::succeeds_early(command);
                }
            }
        }
        (place.is_heeded, place.is_certain) = (is_heeded, was_certain);
        self.depth -= 1;
        printed
    }

    fn simple(&mut self, command: &Command, place: &mut Place) -> Option<String> {
        let mut words: Vec<String> = command.words.iter().map(|word| self.expand(word, place)).collect();
        // Where `cd` goes and `find` looks says nothing of the files there.
        if !words.iter().take(2).any(|word| among(word, "cd pushd find")) {
            words.iter().for_each(|word| self.mention(word, place));
        }
        self.outputs = command.outputs.iter().map(|word| self.expand(word, place)).collect();
        words.extend(words.is_empty().then(|| ":".to_owned()));
        let printed = place.printed_by(&words);
        self.command(&words, place);
        printed
    }

    fn expand(&mut self, word: &Word, place: &Place) -> String {
        let mut expanded = String::new();
        for part in &word.0 {
            let value = match part {
                Part::Text(text) => {
                    expanded.push_str(text);
                    continue;
                }
                Part::Variable(name) => place.variable(name),
                Part::Output { commands, .. } => {
                    self.text(commands, &mut Place { is_heeded: false, ..place.clone() })
                }
            };
            let value = value.filter(|value| expanded.len() + value.len() < MAX_WORD_BYTES);
            expanded.push_str(value.as_deref().unwrap_or(UNKNOWN));
        }
        expanded
    }

    pub(super) fn command(&mut self, words: &[String], place: &mut Place) {
        const PREFIXES: &str = "{ export local readonly declare";
        let start = words.iter().position(|word| !among(word, PREFIXES) && !place.assign(word));
        let Some(words @ [program, args @ ..]) = start.map(|start| &words[start..]) else { return };
        self.trace.programs.entry(program.clone()).or_insert_with(|| place.caller.clone());
        let parent = self.parent.replace(self.trace.commands.len());
        self.trace.commands.push(Started {
            words: words.to_vec(),
            outputs: take(&mut self.outputs),
            variables: place.variables.clone(),
            folder: place.folder.clone(),
            file: place.file.clone(),
            parent,
            is_heeded: place.is_heeded,
            is_certain: place.is_certain,
        });
        match program.as_str() {
            "cd" | "pushd" => {
                place.enter(args.iter().find(|arg| !among(arg, "-- -P -L")).map_or(UNKNOWN, |a| a))
            }
            "." | "source" => self.source(args, place),
            "eval" => drop(self.text(&args.join(" "), place)),
            _ if self.exhausted() => self.pending.unresolved += 1,
            _ => {
                self.depth += 1;
                self.indirect(program, args, place);
                self.depth -= 1;
                if program.contains('/') {
                    self.script(words, false, place);
                }
                let (launch, folder) = launch::of(program, args);
                if !matches!(launch, Launch::Nothing) {
                    let mut inner = place.clone();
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

    fn launch(&mut self, launch: Launch, words: &[String], place: &mut Place) {
        match launch {
            Launch::Command(words) => self.command(words, place),
            Launch::ShellText(text) => drop(self.text(text, place)),
            Launch::ShellScript(words) => self.script(words, true, place),
            Launch::Script(file) => {
                self.start_if_pattern(file, false, place);
                let with_extension = format!("{file}.js");
                let implied = extension(file).is_empty() && self.exists(&with_extension, place);
                self.note(if implied { &with_extension } else { file }, place);
            }
            Launch::PythonModule(module) => self.module(module, place),
            Launch::PackageScript(name) => {
                let named = words.iter().position(|word| word == name).map_or(&[][..], |at| &words[at..]);
                let rest = named.get(1..).unwrap_or_default();
                let is_npm = words[0].ends_with("npm") && !words[0].ends_with("pnpm");
                let args = match rest.iter().position(|word| word == "--") {
                    Some(at) => &rest[at + 1..],
                    None if is_npm => &[],
                    None => rest,
                };
                // Without such a script, the other package managers start the program of that name.
                if !self.package(name, args, place) && !is_npm && name != "test" {
                    self.trace.commands.extend(self.trace.commands.last().filter(|_| !named.is_empty()).map(
                        |outer| Started { words: named.to_vec(), parent: self.parent, ..outer.clone() },
                    ));
                }
            }
            Launch::PackageScripts(patterns) => self.packages(&patterns, place),
            Launch::Lifecycle(names) => {
                for name in names {
                    self.package(name, &[], place);
                }
            }
            Launch::Make(targets) => self.tasks(&targets, Dialect::Make, place),
            Launch::Just(targets) => self.tasks(&targets, Dialect::Just, place),
            Launch::Nothing => {}
        }
    }

    pub(super) fn exists(&mut self, file: &str, place: &Place) -> bool {
        place.resolve(file).is_some_and(|path| self.read(&path).is_some())
    }

    /// Notes that a file is executed, and returns its path and text if it is there.
    pub(super) fn note(&mut self, file: &str, place: &Place) -> Option<(String, Rc<str>)> {
        let path = place.resolve(file).filter(|path| !path.is_empty())?;
        let text = self.read(&path);
        let caller = place.caller.clone();
        self.trace.scripts.push(Script { path: path.clone(), exists: text.is_some(), caller });
        // A script that names itself, in a usage function say, is not followed round again.
        Some((path, text?)).filter(|(path, _)| !place.callers.contains(path))
    }

    fn start_if_pattern(&mut self, file: &str, by_a_shell: bool, place: &Place) {
        if place.resolve(file).is_none() || file.contains(WILDCARDS) || file.contains(['$', ' ']) {
            self.start_pattern(file, by_a_shell, place);
        }
    }

    fn script(&mut self, words: &[String], by_a_shell: bool, place: &Place) {
        if let Some(file) = words.first() {
            self.start_if_pattern(file, by_a_shell, place);
        }
        self.script_at(words, by_a_shell, place);
    }

    pub(super) fn script_at(&mut self, words: &[String], by_a_shell: bool, place: &Place) {
        let Some((path, text)) = words.first().and_then(|file| self.note(file, place)) else { return };
        let is_shell = match text.lines().next().and_then(|line| line.strip_prefix("#!")) {
            Some(line) => line.split_whitespace().any(|word| file_name(word).ends_with("sh")),
            None => among(extension(&path), "sh bash"),
        };
        if by_a_shell || is_shell {
            let mut inner = place.inside(&path);
            if !by_a_shell {
                inner.options = Options::default();
                inner.options.set(text.lines().next().unwrap_or_default().split_whitespace());
            }
            inner.set_arguments(&format!("{ROOT}/{path}"), &words[1..]);
            self.text(&text, &mut inner);
        }
    }

    fn source(&mut self, args: &[String], place: &mut Place) {
        if let Some(file) = args.first() {
            self.start_if_pattern(file, true, place);
        }
        if let Some((path, text)) = args.first().and_then(|file| self.note(file, place)) {
            let mut inner = place.inside(&path);
            self.text(&text, &mut inner);
            place.adopt(inner);
        }
    }

    fn module(&mut self, module: &str, place: &Place) {
        let stem = module.replace('.', "/");
        let files = ["", "src/"].into_iter().flat_map(|root| {
            [".py", "/__main__.py", "/__init__.py"].map(|ending| format!("{root}{stem}{ending}"))
        });
        let paths: Vec<String> = files.filter_map(|file| place.resolve(&file)).collect();
        if let Some(path) = paths.iter().take(2).find(|path| self.read(path).is_some()) {
            self.note(&format!("{ROOT}/{path}"), place);
        }
        self.trace.modules.insert(module.to_owned(), paths);
    }
}
