//! What a shell command line would do: which programs it starts, and which files it writes.
//!
//! It only reads text, so it catches mistakes and shortcuts. A command that hides what it does is left to the
//! gate and the sandbox.

mod git;
mod pattern;
mod programs;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

pub use self::git::{Discard, GitCall, Untracked};
pub use self::pattern::{glob, matches};
use crate::launch::{self, Launch, operands};
use crate::parse::{self, Part, Separator, ShellStep, Word};
use crate::{among, file_name};

const MAX_DEPTH: usize = 8;
const KEYWORDS: &str = "{ export";

/// One simple command, with its wrappers removed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ShellCall {
    /// The program's own name, then its arguments. Empty for a bare redirection.
    pub words: Vec<String>,
    pub folder: PathBuf,
    /// Files that it visibly creates or changes.
    pub writes: Vec<PathBuf>,
    /// What it copies or moves to its one write, which may be a folder. For a bare `<`, the file that is read.
    pub sources: Vec<PathBuf>,
    /// Files and folders that it visibly removes.
    pub removes: Vec<PathBuf>,
    /// It is known to change nothing beyond `writes` and `removes`.
    pub is_understood: bool,
    /// The variables that are set for it, with an empty value for those that are unset. `*` means all.
    pub overrides: Vec<(String, String)>,
    /// The program that an interpreter is fed, as in `python3 - <<END`.
    pub script: Option<String>,
    pub git: Option<GitCall>,
}

impl ShellCall {
    /// Everything in its arguments that could be a path, also inside code such as `open('a/b')`.
    pub fn mentions(&self) -> impl Iterator<Item = PathBuf> {
        let skips = |word: &str| word.starts_with("--exclude") || word.starts_with("--ignore");
        let is_excluded =
            move |pair: &[String]| skips(&pair[1]) || (skips(&pair[0]) && !pair[0].contains('='));
        let words = self.words.windows(2).filter(move |pair| !is_excluded(pair)).map(|pair| &pair[1]);
        let is_separator = |c: char| c.is_whitespace() || "'\"`=,;()[]{}<>".contains(c);
        let pieces = words.flat_map(move |word| {
            std::iter::once(&**word).chain(word.split(is_separator).filter(|piece| piece.len() < word.len()))
        });
        pieces.filter(|piece| (1..4096).contains(&piece.len())).map(|piece| absolute(&self.folder, piece))
    }

    /// Each quoted word of its script, as a path.
    pub fn script_paths(&self) -> impl Iterator<Item = PathBuf> {
        let pieces = self.script.iter().flat_map(|script| script.split(['\'', '"']));
        let words =
            pieces.filter(|piece| (1..4096).contains(&piece.len()) && !piece.contains(char::is_whitespace));
        words.map(|word| absolute(&self.folder, word))
    }

    /// Whether its script has one of the usual ways to change a file.
    pub fn script_writes(&self) -> bool {
        const SIGNS: &str = r#"write Write 'w' "w" 'a' "a" 'wb' "wb" unlink remove( rename rmtree rmSync"#;
        self.script.as_ref().is_some_and(|script| SIGNS.split(' ').any(|sign| script.contains(sign)))
    }
}

/// The calls in a command line, in order. `variable` looks up the environment that it would run in.
pub fn calls(text: &str, folder: &Path, variable: &dyn Fn(&str) -> Option<String>) -> Vec<ShellCall> {
    let (folder, previous) = (folder.into(), folder.into());
    let mut interpreter =
        Interpreter { variable, assigned: BTreeMap::new(), folder, previous, calls: Vec::new() };
    interpreter.text(text, 0);
    interpreter.calls
}

/// `path` from `folder`, with `.` and `..` resolved without reading the disk.
pub fn absolute(folder: &Path, path: &str) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in folder.join(path).components() {
        match part {
            Component::ParentDir => drop(normal.pop()),
            part => normal.push(part),
        }
    }
    normal
}

struct Interpreter<'a> {
    variable: &'a dyn Fn(&str) -> Option<String>,
    assigned: BTreeMap<String, String>,
    folder: PathBuf,
    /// The target of `cd -`.
    previous: PathBuf,
    calls: Vec<ShellCall>,
}

impl Interpreter<'_> {
    fn text(&mut self, text: &str, depth: usize) {
        let mut outer = vec![self.folder.clone()];
        // The text that the last command wrote to a pipe, if that is known.
        let mut piped = None;
        for step in if depth < MAX_DEPTH { parse::steps(text) } else { Vec::new() } {
            match step {
                ShellStep::EnterSubshell => outer.push(self.folder.clone()),
                ShellStep::LeaveSubshell if outer.len() > 1 => self.folder = outer.pop().unwrap_or_default(),
                ShellStep::LeaveSubshell => {}
                ShellStep::Mention(word) => {
                    let file = self.expand(&word, depth);
                    let sources = paths(&self.folder, [file]);
                    if !sources.is_empty() {
                        self.calls.push(ShellCall { sources, ..self.redirection() });
                    }
                }
                ShellStep::Command(command) => {
                    for target in &command.outputs {
                        let target = self.expand(target, depth);
                        self.calls
                            .push(ShellCall { writes: paths(&self.folder, [target]), ..self.redirection() });
                    }
                    let words: Vec<String> =
                        command.words.iter().map(|word| self.expand(word, depth)).collect();
                    // The substitutions in a here-document are separate steps.
                    let input = command.document.as_ref().map(Word::literal).or(piped.take());
                    self.command(&words, input.as_deref(), depth);
                    piped =
                        if command.separator == Separator::Pipe { known_output(&words, input) } else { None };
                }
            }
        }
        self.folder = outer.swap_remove(0);
    }

    fn redirection(&self) -> ShellCall {
        ShellCall { folder: self.folder.clone(), is_understood: true, ..ShellCall::default() }
    }

    /// What cannot be known stays in the word as `$`.
    fn expand(&mut self, word: &Word, depth: usize) -> String {
        let mut text = String::new();
        for part in &word.0 {
            match part {
                Part::Text(piece) => text += piece,
                Part::Variable(name) if name == "PWD" => text += &self.folder.to_string_lossy(),
                Part::Variable(name) => text += &self.value(name).unwrap_or_else(|| format!("${name}")),
                Part::Output { commands: inner, .. } => {
                    self.text(inner, depth + 1);
                    text += &format!("$({inner})");
                }
            }
        }
        match (text.strip_prefix('~'), self.value("HOME")) {
            (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => format!("{home}{rest}"),
            _ => text,
        }
    }

    fn value(&self, name: &str) -> Option<String> {
        // Without a bound, a line that doubles a variable again and again would fill memory.
        self.assigned.get(name).cloned().or_else(|| (self.variable)(name)).filter(|value| value.len() < 4096)
    }

    fn command(&mut self, mut words: &[String], input: Option<&str>, depth: usize) {
        while let Some((first, rest)) = words.split_first() {
            let assignment = first.split_once('=').filter(|(name, _)| !name.contains(['/', '-', ' ']));
            words = match (file_name(first), assignment) {
                (_, Some((name, value))) => {
                    self.assigned.insert(name.into(), value.into());
                    rest
                }
                (keyword, _) if among(keyword, KEYWORDS) => rest,
                ("sudo" | "doas" | "setsid", _) => operands(rest, "-u -g -C -h -p"),
                ("eval", _) => return self.text(&rest.join(" "), depth + 1),
                ("unset", _) => {
                    return self.assigned.extend(rest.iter().map(|name| (name.clone(), String::new())));
                }
                (program, _) => match launch::of(program, rest).0 {
                    Launch::ShellText(text) => return self.text(text, depth + 1),
                    Launch::Command(inner) if !inner.is_empty() => {
                        let options = rest[..rest.len() - inner.len()].iter().filter(|_| program == "env");
                        let dropped = options
                            .map(|word| if word == "-i" { "*" } else { word.trim_start_matches("--unset=") });
                        self.assigned.extend(dropped.map(|name| (name.to_owned(), String::new())));
                        // A pattern may name the wrapper, as in `npx`.
                        let wrapper = self.call(program, &words[1..], None);
                        self.calls.push(ShellCall { is_understood: true, ..wrapper });
                        inner
                    }
                    _ => {
                        let call = self.call(program, rest, input);
                        if let Some(script) = call.script.as_ref().filter(|_| launch::is_shell(program)) {
                            return self.text(script, depth + 1);
                        }
                        self.change_folder(program, operands(rest, "").first());
                        return self.calls.push(call);
                    }
                },
            };
        }
    }

    fn change_folder(&mut self, program: &str, argument: Option<&String>) {
        match (program, argument.map(String::as_str)) {
            ("cd" | "pushd", Some("-")) | ("popd", _) => std::mem::swap(&mut self.folder, &mut self.previous),
            ("cd" | "pushd", Some(folder)) => {
                self.previous = self.folder.clone();
                self.folder = absolute(&self.folder, folder);
            }
            _ => {}
        }
    }

    fn call(&self, program: &str, args: &[String], input: Option<&str>) -> ShellCall {
        let overrides = self.assigned.iter().take(100).map(|(name, value)| (name.clone(), value.clone()));
        ShellCall {
            words: [program].into_iter().chain(args.iter().map(String::as_str)).map(Into::into).collect(),
            folder: self.folder.clone(),
            overrides: overrides.collect(),
            script: input.filter(|_| launch::reads_its_program(program, args)).map(Into::into),
            ..programs::effects(&self.folder, program, args, input)
        }
    }
}

/// What a command prints, if its words and its input determine that.
fn known_output(words: &[String], input: Option<String>) -> Option<String> {
    let (program, args) = words.split_first()?;
    if among(program, "echo printf") {
        return Some(operands(args, "").join(" ").replace("\\n", "\n"));
    }
    input.filter(|_| program == "tee" || program == "cat" && args.is_empty())
}

/// A word with an unknown part names no file.
fn paths(folder: &Path, words: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<PathBuf> {
    let words =
        words.into_iter().flat_map(|word| expand_braces(word.as_ref())).filter(|word| !word.is_empty());
    let paths = words.map(|word| absolute(folder, &word));
    paths.filter(|path| !path.to_string_lossy().contains('$') && !path.starts_with("/dev")).collect()
}

/// The words that `src/{a,b}.rs` expands to.
fn expand_braces(word: &str) -> Vec<String> {
    let parts = word.split_once('{').and_then(|(start, rest)| Some((start, rest.split_once('}')?)));
    match parts.filter(|(_, (list, _))| list.contains(',')) {
        Some((start, (list, end))) => {
            list.split(',').take(100).map(|one| format!("{start}{one}{end}")).collect()
        }
        None => vec![word.into()],
    }
}
