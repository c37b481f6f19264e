//! Follows what a command starts without naming it: through a glob, a loop, `find` or a pipe.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::path::Path;

use globset::GlobBuilder;

use super::Tracer;
use crate::trace::state::{ROOT, ShellState};
use crate::trace::{MAX_WORD_BYTES, UNKNOWN};
use crate::{among, file_name, launch};

pub const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
/// A word that expands to each item of a list has the list's number between these markers.
const LIST: (&str, &str) = ("\0\u{2}", "\u{3}");
const MAX_EXPANSIONS: usize = 1_000;

/// Which files count, besides those that a command starts by name.
#[derive(Debug, Clone, Copy, Default)]
pub enum Reach {
    /// Those that it starts by a pattern, if their path passes this test.
    Only(fn(&str) -> bool),
    /// All that it starts by a pattern.
    #[default]
    Started,
    /// If it starts something that cannot be determined, also everything that its words could name.
    Mentioned,
}

/// What is deferred until the named scripts have been followed, so that a wide glob cannot crowd those out.
#[derive(Default)]
pub(super) struct Pending {
    lists: Vec<Vec<String>>,
    /// Each glob that is started, with the shell's state, and whether a shell runs its files.
    started: Vec<(String, ShellState, bool)>,
    /// Each word as a glob, with the shell's state where it first appears.
    mentioned: BTreeMap<String, ShellState>,
    /// What the last command would pass down a pipe.
    pub piped: Vec<String>,
    /// How often something was started that cannot be determined.
    pub unresolved: usize,
}

impl Tracer<'_> {
    /// A word that expands to each of these.
    fn list(&mut self, words: &[String]) -> String {
        let items = words.iter().flat_map(|word| self.expansions(word));
        let items =
            items.flat_map(|item| item.split_whitespace().map(str::to_owned).collect::<Vec<_>>()).collect();
        self.pending.lists.push(items);
        format!("{}{}{}", LIST.0, self.pending.lists.len() - 1, LIST.1)
    }

    /// The word with each item of its lists filled in. Past the limits, a list is unknown text.
    fn expansions(&self, word: &str) -> Vec<String> {
        let mut pieces = word.split(LIST.0);
        let mut all = vec![pieces.next().unwrap_or_default().to_owned()];
        let unknown = vec![UNKNOWN.to_owned()];
        for piece in pieces {
            let (number, rest) = piece.split_once(LIST.1).unwrap_or(("", piece));
            let fits = |items: &&Vec<String>| {
                items.len() * all.len() <= MAX_EXPANSIONS
                    && all.iter().all(|text| text.len() < MAX_WORD_BYTES)
            };
            let items = number.parse().ok().and_then(|at: usize| self.pending.lists.get(at));
            let items = items.filter(fits).unwrap_or(&unknown);
            let each =
                all.iter().flat_map(|text| items.iter().map(move |item| format!("{text}{item}{rest}")));
            all = each.collect();
        }
        all
    }

    pub(super) fn record_mention(&mut self, text: &str, state: &ShellState) {
        if !matches!(self.reach, Reach::Mentioned) {
            return;
        }
        for text in self.expansions(text) {
            let words = text.split(|c: char| c.is_whitespace() || "=:;()\"'".contains(c));
            for glob in words.filter(|word| !word.is_empty()).filter_map(|word| state.glob(word)) {
                self.pending.mentioned.entry(glob).or_insert_with(|| state.clone());
            }
        }
    }

    /// Records that a word is started which is not a plain path.
    pub(super) fn start_pattern(&mut self, word: &str, by_shell: bool, state: &ShellState) {
        for word in self.expansions(word) {
            if state.is_outside(&word) {
                continue;
            }
            // `$` remains from make's own variables, and `{}` is filled in by xargs.
            if word.contains(['\0', '$', ' ']) || word.contains("{}") || state.folder.is_none() {
                self.pending.unresolved += 1;
                self.record_mention(&word, state);
            } else if let Some(glob) = state.glob(&word) {
                self.pending.started.push((glob, state.clone(), by_shell));
            }
        }
    }

    /// Handles a command that lists files, or that starts the files of a list.
    pub(super) fn follow_indirect(&mut self, program: &str, args: &[String], state: &mut ShellState) {
        let piped = take(&mut self.pending.piped);
        match (file_name(program), args) {
            ("for", [name, _, words @ ..]) => {
                let list = self.list(words);
                state.assign(&format!("{name}={list}"));
            }
            ("cat" | "ls", _) => self.pending.piped = launch::operands(args, "").to_vec(),
            ("sort" | "xargs", _) => self.pending.piped = piped,
            ("find", _) => self.find(args, state),
            ("run-parts", [.., folder]) => self.start_pattern(&format!("{folder}/*"), false, state),
            _ if launch::reads_its_program(program, args) => {
                self.pending.unresolved += 1;
                piped.iter().for_each(|file| self.start_pattern(file, launch::is_shell(program), state));
            }
            _ if program.contains(['\0', '$', ' ']) && !program.contains('/') => {
                self.start_pattern(program, false, state);
                // It may be an interpreter, and its arguments the script.
                self.pending.unresolved += usize::from(!args.is_empty());
            }
            _ => self.pending.unresolved += usize::from(launch::may_wrap(program, args)),
        }
    }

    fn find(&mut self, args: &[String], state: &ShellState) {
        let is_test = |arg: &String| arg.starts_with(['-', '(', '!']);
        let (roots, tests) = args.split_at(args.iter().position(is_test).unwrap_or(args.len()));
        let is_plain = !tests.iter().any(|test| among(test, "! -not -o -or"));
        let name = launch::value(tests, "-name").filter(|_| is_plain).unwrap_or("*");
        let roots = roots.iter().map(String::as_str).chain(roots.is_empty().then_some("."));
        let globs: Vec<String> = roots.map(|root| format!("{root}/**/{name}")).collect();
        let found = self.list(&globs);
        for action in tests.split(|arg| among(arg, "-exec -execdir")).skip(1) {
            let words = action.iter().take_while(|word| !among(word, "; +"));
            let words: Vec<String> = words.map(|word| word.replace("{}", &found)).collect();
            self.command(&words, &mut state.clone());
        }
        self.record_mention(&found, state);
        self.pending.piped = globs;
    }

    /// The files that a glob matches. With `whole_folders`, also those in a folder that it matches.
    pub(super) fn matches(&self, glob: &str, whole_folders: bool) -> Vec<String> {
        let fixed = glob.find(WILDCARDS).map_or(glob, |at| &glob[..glob[..at].rfind('/').unwrap_or(0)]);
        let mut paths = self.tree.files_at(fixed);
        if paths.is_empty() {
            return paths;
        }
        let matcher =
            GlobBuilder::new(glob).literal_separator(true).build().map(|glob| glob.compile_matcher());
        let fits = |path: &Path| path == Path::new(glob) || matcher.as_ref().is_ok_and(|m| m.is_match(path));
        let levels = if whole_folders { usize::MAX } else { 1 };
        paths.retain(|path| Path::new(path).ancestors().take(levels).any(fits));
        paths
    }

    pub(super) fn follow_patterns(&mut self) {
        let (mut globs, mut followed) = (BTreeSet::new(), BTreeSet::new());
        loop {
            let started = take(&mut self.pending.started).into_iter();
            let mut next: Vec<_> =
                started.map(|(glob, state, by_shell)| (glob, state, by_shell, false)).collect();
            if next.is_empty() && (self.pending.unresolved > 0 || self.is_exhausted()) {
                let mentioned = take(&mut self.pending.mentioned).into_iter();
                next.extend(mentioned.map(|(glob, state)| (glob, state, false, true)));
            }
            if next.is_empty() {
                return;
            }
            for (glob, state, by_shell, is_guess) in next {
                if !globs.insert((glob.clone(), state.folder.clone(), by_shell, is_guess)) {
                    continue;
                }
                for path in self.matches(&glob, is_guess) {
                    let counts = if let Reach::Only(counts) = self.reach { counts(&path) } else { true };
                    if counts && followed.insert((path.clone(), state.folder.clone(), by_shell)) {
                        self.script_at(&format!("{ROOT}/{path}"), &[], by_shell, &state);
                    }
                }
            }
        }
    }
}
