//! What a shell command line would do: which programs it starts, and which files it writes.
//!
//! It reads text, so it stops slips and shortcuts. A command that sets out to hide is for the gate
//! and the sandbox to stop.

#[cfg(test)]
mod cases;
mod pattern;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

pub use self::pattern::{glob, matches};
use crate::launch::{self, Launch, operands};
use crate::parse::{self, Part, Step, Word};
use crate::{among, file_name};

const MAX_DEPTH: usize = 8;
const KEYWORDS: &str = "{ export";
const READERS: &str = "cat head tail less more ls tree stat file wc du grep egrep fgrep rg ag diff cmp jq yq awk \
                       sort uniq cut tr nl od xxd bat echo printf test [ [[ realpath readlink dirname basename \
                       sha256sum shasum md5sum cd pushd popd which type foil gh openssl ssh-keygen for case read \
                       done true false : pwd date column comm tac strings";
const GIT_READS: &str = "log show status diff grep blame cat-file ls-tree ls-files rev-parse rev-list fsck \
                         verify-commit shortlog count-objects for-each-ref show-ref check-ignore";

/// One simple command, out of its wrappers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Call {
    /// The program's own name, then its arguments. Empty for a bare redirection.
    pub words: Vec<String>,
    pub folder: PathBuf,
    /// Files that it plainly creates or changes.
    pub writes: Vec<PathBuf>,
    /// What it copies or moves to its one write, which may be a folder.
    pub sources: Vec<PathBuf>,
    /// Files and folders that it plainly takes away.
    pub removes: Vec<PathBuf>,
    /// It is known to change nothing beyond `writes` and `removes`.
    pub is_understood: bool,
    /// Variables that it is run with changed, and empty for those that it is run without. `*` stands for all.
    pub overrides: Vec<(String, String)>,
}

impl Call {
    /// Everything in its arguments that could be a path, also inside code such as `open('a/b')`.
    pub fn mentions(&self) -> impl Iterator<Item = PathBuf> {
        let skips = |word: &str| word.starts_with("--exclude") || word.starts_with("--ignore");
        let is_left_out =
            move |pair: &[String]| skips(&pair[1]) || (skips(&pair[0]) && !pair[0].contains('='));
        let words = self.words.windows(2).filter(move |pair| !is_left_out(pair)).map(|pair| &pair[1]);
        let pieces = words.flat_map(|word| {
            let is_separator = |c: char| c.is_whitespace() || "'\"`=,;()[]{}<>".contains(c);
            [&**word]
                .into_iter()
                .chain(word.split(is_separator).filter(move |piece| piece.len() < word.len()))
        });
        pieces
            .filter(|piece| !piece.is_empty() && piece.len() < 4096)
            .map(|piece| absolute(&self.folder, piece))
    }
}

/// The calls in a command line, in order. `variable` looks up the environment that it would run in.
pub fn calls(text: &str, folder: &Path, variable: &dyn Fn(&str) -> Option<String>) -> Vec<Call> {
    let mut walk = Walk {
        variable,
        assigned: BTreeMap::new(),
        folder: folder.into(),
        previous: folder.into(),
        calls: Vec::new(),
    };
    walk.text(text, 0);
    walk.calls
}

/// `path` from `folder`, with `.` and `..` worked out from the text alone.
pub fn absolute(folder: &Path, path: &str) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in folder.join(path).components() {
        match part {
            Component::ParentDir => drop(tidy.pop()),
            part => tidy.push(part),
        }
    }
    tidy
}

struct Walk<'a> {
    variable: &'a dyn Fn(&str) -> Option<String>,
    assigned: BTreeMap<String, String>,
    folder: PathBuf,
    /// Where `cd -` leads.
    previous: PathBuf,
    calls: Vec<Call>,
}

impl Walk<'_> {
    fn text(&mut self, text: &str, depth: usize) {
        let mut outer = vec![self.folder.clone()];
        for step in if depth < MAX_DEPTH { parse::steps(text) } else { Vec::new() } {
            match step {
                Step::EnterSubshell => outer.push(self.folder.clone()),
                Step::LeaveSubshell if outer.len() > 1 => self.folder = outer.pop().unwrap_or_default(),
                Step::LeaveSubshell => {}
                Step::Mention(word) => drop(self.expand(&word, depth)),
                Step::Command(command) => {
                    for target in &command.outputs {
                        let target = self.expand(target, depth);
                        let (writes, folder) = (self.paths([&target]), self.folder.clone());
                        self.calls.push(Call { folder, writes, is_understood: true, ..Call::default() });
                    }
                    let words: Vec<String> =
                        command.words.iter().map(|word| self.expand(word, depth)).collect();
                    self.command(&words, depth);
                }
            }
        }
        self.folder = outer.swap_remove(0);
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

    fn command(&mut self, mut words: &[String], depth: usize) {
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
                        let wrapper = self.call(program, &words[1..]);
                        self.calls.push(Call { is_understood: true, ..wrapper });
                        inner
                    }
                    _ => {
                        let call = self.call(program, rest);
                        if let ("cd" | "pushd", [folder, ..]) = (program, operands(rest, "")) {
                            let next = if folder == "-" {
                                self.previous.clone()
                            } else {
                                absolute(&self.folder, folder)
                            };
                            self.previous = std::mem::replace(&mut self.folder, next);
                        } else if program == "popd" {
                            std::mem::swap(&mut self.folder, &mut self.previous);
                        }
                        return self.calls.push(call);
                    }
                },
            };
        }
    }

    /// Words with a part that cannot be known name no file.
    fn paths<'w>(&self, words: impl IntoIterator<Item = &'w String>) -> Vec<PathBuf> {
        let words = words.into_iter().filter(|word| !word.is_empty()).flat_map(|word| alternatives(word));
        let paths = words.map(|word| absolute(&self.folder, &word));
        paths.filter(|path| !path.to_string_lossy().contains('$') && !path.starts_with("/dev")).collect()
    }

    fn call(&self, program: &str, args: &[String]) -> Call {
        let has = |flag: &dyn Fn(&str) -> bool| args.iter().any(|arg| flag(arg));
        let in_place = has(&|arg| {
            arg.starts_with("--in-place")
                || (!arg.starts_with("--") && arg.starts_with('-') && arg.contains('i'))
        });
        let files = |valued: &str| {
            let is_value = |at: usize| at > 0 && among(&args[at - 1], valued);
            args.iter()
                .enumerate()
                .filter(|(at, arg)| !arg.starts_with('-') && !is_value(*at))
                .map(|(_, arg)| arg)
                .collect::<Vec<_>>()
        };
        let mut copied = Vec::new();
        let (writes, removes, is_understood) = match program {
            "tee" | "touch" | "truncate" => (files("-s -d -t -r"), Vec::new(), true),
            "rm" | "unlink" | "rmdir" | "shred" => (Vec::new(), files(""), true),
            "cp" | "mv" | "install" if !has(&|arg| arg == "-t" || arg.starts_with("--target")) => {
                let mut sources = files("-m -o -g");
                let copy = sources.pop();
                copied.clone_from(&sources);
                (copy.into_iter().collect(), if program == "mv" { sources } else { Vec::new() }, true)
            }
            "sed" if in_place => {
                let scripts =
                    usize::from(!has(&|arg| among(arg, "-e -f") || arg.starts_with("--expression")));
                (
                    files("-e -f").into_iter().filter(|arg| !arg.is_empty()).skip(scripts).collect(),
                    Vec::new(),
                    true,
                )
            }
            "find" => {
                let runs_more = |pair: &[String]| pair[0].starts_with("-exec") && !among(&pair[1], READERS);
                (Vec::new(), Vec::new(), !has(&|arg| arg == "-delete") && !args.windows(2).any(runs_more))
            }
            "yq" | "awk" if has(&|arg| among(arg, "-i --inplace")) => (Vec::new(), Vec::new(), false),
            "python" | "python3" => {
                (Vec::new(), Vec::new(), matches!(args, [m, tool, _] if m == "-m" && tool == "json.tool"))
            }
            "git" => (Vec::new(), Vec::new(), git_is_harmless(args)),
            _ => (Vec::new(), Vec::new(), program == "sed" || among(program, READERS)),
        };
        Call {
            words: [program].into_iter().chain(args.iter().map(String::as_str)).map(Into::into).collect(),
            folder: self.folder.clone(),
            writes: self.paths(writes),
            sources: self.paths(copied),
            removes: self.paths(removes),
            is_understood,
            overrides: self
                .assigned
                .iter()
                .take(100)
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect(),
        }
    }
}

/// The words that `src/{a,b}.rs` stands for.
fn alternatives(word: &str) -> Vec<String> {
    let parts = word.split_once('{').and_then(|(start, rest)| Some((start, rest.split_once('}')?)));
    match parts.filter(|(_, (list, _))| list.contains(',')) {
        Some((start, (list, end))) => {
            list.split(',').take(100).map(|one| format!("{start}{one}{end}")).collect()
        }
        None => vec![word.into()],
    }
}

/// Reading, or recording the user's own files as they are.
fn git_is_harmless(args: &[String]) -> bool {
    let verb = operands(args, "-C -c --git-dir --work-tree");
    let is_elsewhere = args[..args.len() - verb.len()]
        .iter()
        .any(|option| option == "-C" || option.starts_with("--git-dir"));
    let has = |flags: &str| verb.iter().any(|arg| among(arg, flags));
    let spares_files = |verb: &str| match verb {
        "add" | "commit" | "tag" => true,
        "reset" => !has("--hard"),
        "rm" | "restore" => has("--cached --staged") && !has("--worktree"),
        _ => false,
    };
    verb.first().is_none_or(|verb| among(verb, GIT_READS) || (!is_elsewhere && spares_files(verb)))
}
