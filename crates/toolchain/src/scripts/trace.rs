//! Follows a command through a commit's scripts without running it, and notes everything that it would start.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::launch::{self, Launch, Targets};
use super::patterns::{Pending, Reach, WILDCARDS};
use super::place::{Place, ROOT};
use super::recipes::{Dialect, Recipes};
use super::shell::{self, Part, Step, Word};
use super::{MAX_WORD_BYTES, UNKNOWN, package_script};
use crate::{Tree, among, extension, file_name, read_text};

/// How many wrappers, substitutions and scripts deep a command is followed.
const MAX_DEPTH: usize = 16;
const MAX_COMMANDS: usize = 20_000;
const MAX_TEXT_BYTES: usize = 8 << 20;
const MAX_FILES: usize = 500;

/// A file that something would execute, whether or not the commit has it.
pub struct Script {
    pub path: String,
    pub exists: bool,
    /// The script or Makefile that names it. None when the check or a package script does.
    pub caller: Option<String>,
}

/// One simple command that would run.
pub struct Started {
    pub words: Vec<String>,
    /// The position of the wrapper, script or task that starts it.
    pub parent: Option<usize>,
}

#[derive(Default)]
pub struct Trace {
    /// In the order in which they would start. Those that a glob starts come last.
    pub commands: Vec<Started>,
    pub scripts: Vec<Script>,
    /// Every command word, with the script that it first stands in.
    pub programs: BTreeMap<String, Option<String>>,
    /// Each `python -m` module, with the paths at which the repository could hold it.
    pub modules: BTreeMap<String, Vec<String>>,
    /// Each package.json, with the name of a script that is looked up in it.
    pub package_scripts: BTreeSet<(String, String)>,
    /// Each Makefile and justfile that is looked for.
    pub task_files: BTreeSet<String>,
}

impl Trace {
    pub fn of(command: &str, tree: &dyn Tree) -> Self {
        Self::reaching(Reach::Judges, command, tree)
    }

    pub fn reaching(reach: Reach, command: &str, tree: &dyn Tree) -> Self {
        let mut walk = Walk {
            tree,
            reach,
            pending: Pending::default(),
            trace: Self::default(),
            commands: 0,
            text_bytes: 0,
            depth: 0,
            parent: None,
            files: BTreeMap::new(),
        };
        walk.text(command, &mut Place::default());
        walk.follow_patterns();
        walk.trace
    }
}

pub(super) struct Walk<'a> {
    pub tree: &'a dyn Tree,
    pub reach: Reach,
    pub pending: Pending,
    trace: Trace,
    commands: usize,
    text_bytes: usize,
    depth: usize,
    parent: Option<usize>,
    /// Reading a commit's file may cost a process, so each is read once.
    files: BTreeMap<String, Option<Rc<str>>>,
}

impl Walk<'_> {
    fn read(&mut self, path: &str) -> Option<Rc<str>> {
        if !self.files.contains_key(path) && self.files.len() < MAX_FILES {
            self.files.insert(path.to_owned(), read_text(self.tree, path).map(Into::into));
        }
        self.files.get(path)?.clone()
    }

    pub(super) fn exhausted(&self) -> bool {
        self.depth >= MAX_DEPTH || self.commands >= MAX_COMMANDS || self.text_bytes >= MAX_TEXT_BYTES
    }

    /// Follows shell text. Returns the path that its last command prints, where that can be told.
    fn text(&mut self, text: &str, place: &mut Place) -> Option<String> {
        if self.exhausted() {
            return None;
        }
        self.depth += 1;
        self.text_bytes += text.len();
        let mut printed = None;
        let mut outer_folders = Vec::new();
        for step in shell::steps(text) {
            self.commands += 1;
            match step {
                _ if self.commands >= MAX_COMMANDS => break,
                Step::Redirect(_) => {}
                Step::Mention(word) => {
                    let text = self.expand(&word, place);
                    self.mention(&text, place);
                }
                Step::EnterSubshell => outer_folders.push(place.folder.clone()),
                Step::LeaveSubshell => place.folder = outer_folders.pop().unwrap_or(place.folder.clone()),
                Step::Command(words) => {
                    let words: Vec<String> = words.iter().map(|word| self.expand(word, place)).collect();
                    // Where `cd` goes and `find` looks says nothing of the files there.
                    if !words.iter().take(2).any(|word| among(word, "cd pushd find")) {
                        words.iter().for_each(|word| self.mention(word, place));
                    }
                    printed = place.printed_by(&words);
                    self.command(&words, place);
                }
            }
        }
        self.depth -= 1;
        printed
    }

    fn expand(&mut self, word: &Word, place: &Place) -> String {
        let mut expanded = String::new();
        for part in word {
            let value = match part {
                Part::Text(text) => {
                    expanded.push_str(text);
                    continue;
                }
                Part::Variable(name) => place.variable(name),
                Part::Output(text) => self.text(text, &mut place.clone()),
            };
            let value = value.filter(|value| expanded.len() + value.len() < MAX_WORD_BYTES);
            expanded.push_str(value.as_deref().unwrap_or(UNKNOWN));
        }
        expanded
    }

    pub(super) fn command(&mut self, words: &[String], place: &mut Place) {
        const PREFIXES: &str = "! { if then elif else while until do export local readonly declare";
        let start = words.iter().position(|word| !among(word, PREFIXES) && !place.assign(word));
        let Some(words @ [program, args @ ..]) = start.map(|start| &words[start..]) else { return };
        self.trace.programs.entry(program.clone()).or_insert_with(|| place.caller.clone());
        let parent = self.parent.replace(self.trace.commands.len());
        self.trace.commands.push(Started { words: words.to_vec(), parent });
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
                    self.depth += 1;
                    self.launch(launch, &mut inner);
                    self.depth -= 1;
                }
            }
        }
        self.parent = parent;
    }

    fn launch(&mut self, launch: Launch, place: &mut Place) {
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
            Launch::PackageScript(name) => self.package(name, place),
            Launch::Lifecycle(names) => names.iter().for_each(|name| self.package(name, place)),
            Launch::Make(targets) => self.tasks(&targets, Dialect::Make, place),
            Launch::Just(targets) => self.tasks(&targets, Dialect::Just, place),
            Launch::Nothing => {}
        }
    }

    fn exists(&mut self, file: &str, place: &Place) -> bool {
        place.resolve(file).is_some_and(|path| self.read(&path).is_some())
    }

    /// Notes that a file is executed, and returns its path and text if it is there.
    fn note(&mut self, file: &str, place: &Place) -> Option<(String, Rc<str>)> {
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

    fn package(&mut self, name: &str, place: &mut Place) {
        // Package managers look upwards for the manifest, and run its scripts beside it.
        let mut above = (0..MAX_DEPTH).map(|levels| "../".repeat(levels));
        let folder = above.find(|up| self.exists(&format!("{up}package.json"), place));
        place.enter(&folder.unwrap_or_default());
        let Some(path) = place.resolve("package.json") else {
            return self.start_pattern("package.json", false, place);
        };
        let manifest = self.read(&path).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        for name in [format!("pre{name}"), name.to_owned(), format!("post{name}")] {
            let text = package_script(&manifest, &name);
            if self.trace.package_scripts.insert((path.clone(), name)) {
                self.text(text.unwrap_or_default(), &mut place.clone());
            }
        }
    }

    fn tasks(&mut self, targets: &Targets, dialect: Dialect, place: &Place) {
        let usual = match dialect {
            Dialect::Make => ["Makefile", "GNUmakefile", "makefile"],
            Dialect::Just => ["justfile", "Justfile", ".justfile"],
        };
        let found = targets.file.or_else(|| usual.into_iter().find(|file| self.exists(file, place)));
        let file = found.unwrap_or(usual[0]);
        let Some(path) = place.resolve(file) else { return self.start_pattern(file, false, place) };
        self.trace.task_files.insert(path.clone());
        self.note(file, place);
        let own = self.read(&path).unwrap_or_default();
        let mut text = own.to_string();
        let (unresolved, mut seen, mut unread) = (self.pending.unresolved, BTreeSet::new(), vec![own]);
        while let Some(including) = unread.pop() {
            for name in Recipes::parse(&including, dialect).includes {
                let files = self.included(name, place);
                for file in files.into_iter().filter(|file| seen.insert(file.clone())) {
                    if let Some((path, more)) = self.note(&file, place) {
                        self.trace.task_files.insert(path);
                        text.extend(["\n", &more]);
                        unread.push(more);
                    }
                }
            }
        }
        self.text_bytes += text.len();
        let inner = place.inside(&path);
        for line in Recipes::parse(&text.replace("\\\n", " "), dialect).commands(&targets.names) {
            self.text(&line, &mut inner.clone());
        }
        // The name may come from a prerequisite or a function, which no recipe line shows.
        if self.pending.unresolved > unresolved {
            self.mention(&text.replace(',', " ").replace('%', "*"), place);
        }
    }

    /// The files that one word of an `include` line stands for.
    fn included(&mut self, name: &str, place: &Place) -> Vec<String> {
        self.pending.unresolved += usize::from(name.contains('$'));
        // The parenthesis ends `$(wildcard …)`.
        let name = name.trim_end_matches(')');
        match place.glob(name).filter(|_| name.contains(WILDCARDS)) {
            Some(glob) => self.matches(&glob, false).iter().map(|path| format!("{ROOT}/{path}")).collect(),
            None => vec![name.to_owned()],
        }
    }
}
