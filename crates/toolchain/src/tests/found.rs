//! One test as found in source, reduced to what is needed to know it again after an edit.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use super::tokens::{Kind, Tokens};

/// How deep groups of tests are followed into each other.
pub const MAX_NESTING: usize = 24;
const MAX_NAME_CHARS: usize = 200;
const MAX_WORDS: usize = 300;

/// Ordered from strongest to weakest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Runs {
    Always,
    Sometimes,
    Never,
}

impl Runs {
    /// For a call that skips: it always does if no branch of the test encloses it.
    pub fn skipped(unconditionally: bool) -> Self {
        if unconditionally { Self::Never } else { Self::Sometimes }
    }
}

pub struct Case {
    /// The class, module or `describe` that holds it. May be empty.
    pub group: String,
    pub name: String,
    pub runs: Runs,
    /// Sorted hashes of the body's words, and of each pair of neighbours.
    pub print: Vec<u64>,
}

impl Case {
    pub fn new(group: &str, name: &str, runs: Runs, tokens: &Tokens, body: Range<usize>) -> Self {
        let body = body.start.min(body.end).min(tokens.len())..body.end.min(tokens.len());
        let first = tokens.text(body.start);
        let leaves_at_once = first == "return"
            && (body.len() == 1
                || tokens.text(body.start + 1) == ";"
                || tokens.indent(body.start + 1).is_some());
        let is_hollow = body.clone().all(|at| matches!(tokens.text(at), "pass" | ":" | "." | ";"));
        let runs = if leaves_at_once || is_hollow { Runs::Never } else { runs };
        Self { group: label(group), name: label(name), runs, print: print(tokens, body) }
    }

    /// The share of their bodies that two tests have in common, in percent.
    pub fn likeness(&self, other: &Self) -> usize {
        let shared = self.print.iter().filter(|hash| other.print.binary_search(hash).is_ok()).count();
        200 * shared / (self.print.len() + other.print.len()).max(1)
    }
}

/// A name without its quotes, so that a change of quoting style is no change.
fn label(text: &str) -> String {
    text.trim_matches(['"', '\'', '`']).chars().filter(|&c| c != '\\').take(MAX_NAME_CHARS).collect()
}

fn print(tokens: &Tokens, body: Range<usize>) -> Vec<u64> {
    // Words that nearly every test has would make unrelated tests look alike.
    let is_filler = |word: &str| {
        word.starts_with("assert")
            || matches!(
                word,
                "self" | "t" | "expect" | "toBe" | "toEqual" | "equal" | "strictEqual" | "let" | "const"
            )
    };
    let words = body.filter(|&at| !tokens.is(at, Kind::Mark)).map(|at| tokens.text(at));
    let words: Vec<u64> = words
        .filter(|word| !is_filler(word))
        .take(MAX_WORDS)
        .map(|word| hash(word.trim_matches(['"', '\''])))
        .collect();
    let mut print: Vec<u64> = words.windows(2).map(hash).chain(words.iter().copied()).collect();
    print.sort_unstable();
    print.dedup();
    print
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
