//! Follows what a command starts without naming it: through a glob, a loop, `find` or a pipe.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::path::Path;

use globset::GlobBuilder;

use super::place::{Place, ROOT};
use super::walk::Walk;
use super::{MAX_WORD_BYTES, UNKNOWN};
use crate::{among, file_name, launch};

pub const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
/// A word that stands for each of a list in turn holds the list's number between these.
const LIST: (&str, &str) = ("\0\u{2}", "\u{3}");
const MAX_SPELLINGS: usize = 1_000;

/// Which files count, beside those that a command starts by name.
#[derive(Debug, Clone, Copy, Default)]
pub enum Reach {
    /// Those that it starts by a pattern, if their path passes this test.
    Only(fn(&str) -> bool),
    /// All that it starts by a pattern.
    #[default]
    Started,
    /// If it starts something that cannot be told, also all that its words could name.
    Mentioned,
}

/// What is left until the named scripts have been followed, so that a wide glob cannot crowd those out.
#[derive(Default)]
pub struct Pending {
    lists: Vec<Vec<String>>,
    /// Each glob that is started, with where, and whether by a shell.
    started: Vec<(String, Place, bool)>,
    /// Each word as a glob, with where it first stands.
    mentioned: BTreeMap<String, Place>,
    /// What the last command would pass down a pipe.
    pub piped: Vec<String>,
    /// How often something was started that cannot be told.
    pub unresolved: usize,
}

impl Walk<'_> {
    /// A word that stands for each of these.
    fn list(&mut self, words: &[String]) -> String {
        let items = words.iter().flat_map(|word| self.spellings(word));
        let items =
            items.flat_map(|item| item.split_whitespace().map(str::to_owned).collect::<Vec<_>>()).collect();
        self.pending.lists.push(items);
        format!("{}{}{}", LIST.0, self.pending.lists.len() - 1, LIST.1)
    }

    /// The word with each item of its lists filled in. Past the limits, a list is unknown text.
    fn spellings(&self, word: &str) -> Vec<String> {
        let mut pieces = word.split(LIST.0);
        let mut all = vec![pieces.next().unwrap_or_default().to_owned()];
        let unknown = vec![UNKNOWN.to_owned()];
        for piece in pieces {
            let (number, rest) = piece.split_once(LIST.1).unwrap_or(("", piece));
            let fits = |items: &&Vec<String>| {
                items.len() * all.len() <= MAX_SPELLINGS && all.iter().all(|text| text.len() < MAX_WORD_BYTES)
            };
            let items = number.parse().ok().and_then(|at: usize| self.pending.lists.get(at));
            let items = items.filter(fits).unwrap_or(&unknown);
            all = all
                .iter()
                .flat_map(|text| items.iter().map(move |item| format!("{text}{item}{rest}")))
                .collect();
        }
        all
    }

    pub(super) fn mention(&mut self, text: &str, place: &Place) {
        if !matches!(self.reach, Reach::Mentioned) {
            return;
        }
        for text in self.spellings(text) {
            let words = text.split(|c: char| c.is_whitespace() || "=:;()\"'".contains(c));
            for glob in words.filter(|word| !word.is_empty()).filter_map(|word| place.glob(word)) {
                self.pending.mentioned.entry(glob).or_insert_with(|| place.clone());
            }
        }
    }

    /// Notes that a word is started which is no plain path.
    pub(super) fn start_pattern(&mut self, word: &str, by_a_shell: bool, place: &Place) {
        for word in self.spellings(word) {
            if place.is_outside(&word) {
                continue;
            }
            // `$` is left of make's own variables, and `{}` is filled in by xargs.
            if word.contains(['\0', '$', ' ']) || word.contains("{}") || place.folder.is_none() {
                self.pending.unresolved += 1;
                self.mention(&word, place);
            } else if let Some(glob) = place.glob(&word) {
                self.pending.started.push((glob, place.clone(), by_a_shell));
            }
        }
    }

    /// Takes in a command that lists files, or starts those of a list.
    pub(super) fn indirect(&mut self, program: &str, args: &[String], place: &mut Place) {
        let piped = take(&mut self.pending.piped);
        match (file_name(program), args) {
            ("for", [name, _, words @ ..]) => {
                let list = self.list(words);
                place.assign(&format!("{name}={list}"));
            }
            ("cat" | "ls", _) => self.pending.piped = launch::operands(args, "").to_vec(),
            ("sort" | "xargs", _) => self.pending.piped = piped,
            ("find", _) => self.find(args, place),
            ("run-parts", [.., folder]) => self.start_pattern(&format!("{folder}/*"), false, place),
            _ if launch::reads_its_program(program, args) => {
                self.pending.unresolved += 1;
                piped.iter().for_each(|file| self.start_pattern(file, launch::is_shell(program), place));
            }
            _ if program.contains(['\0', '$', ' ']) && !program.contains('/') => {
                self.start_pattern(program, false, place);
                // It may be an interpreter, and its arguments the script.
                self.pending.unresolved += usize::from(!args.is_empty());
            }
            _ => self.pending.unresolved += usize::from(launch::may_wrap(program, args)),
        }
    }

    fn find(&mut self, args: &[String], place: &Place) {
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
            self.command(&words, &mut place.clone());
        }
        self.mention(&found, place);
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
                started.map(|(glob, place, by_a_shell)| (glob, place, by_a_shell, false)).collect();
            if next.is_empty() && (self.pending.unresolved > 0 || self.exhausted()) {
                let mentioned = take(&mut self.pending.mentioned).into_iter();
                next.extend(mentioned.map(|(glob, place)| (glob, place, false, true)));
            }
            if next.is_empty() {
                return;
            }
            for (glob, place, by_a_shell, is_guess) in next {
                if !globs.insert((glob.clone(), place.folder.clone(), by_a_shell, is_guess)) {
                    continue;
                }
                for path in self.matches(&glob, is_guess) {
                    let counts = if let Reach::Only(counts) = self.reach { counts(&path) } else { true };
                    if counts && followed.insert((path.clone(), place.folder.clone(), by_a_shell)) {
                        self.script_at(&[format!("{ROOT}/{path}")], by_a_shell, &place);
                    }
                }
            }
        }
    }
}
