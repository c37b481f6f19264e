//! A test found in source, reduced to what is needed to recognise it after an edit.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use super::tokens::{Kind, Token, Tokens};
use crate::path::file_name;
use crate::words::{WordSet, among, starts_with_any};
use crate::{Declaration, Runs, Source};

const MAX_WORDS: usize = 300;

pub struct Test {
    pub path: String,
    /// The enclosing classes, modules or suites, outermost first.
    pub groups: Vec<String>,
    /// The file's name, where the whole file is one test.
    pub name: String,
    pub line: u32,
    pub runs: Runs,
    /// Its source text, followed by that of the tables and helpers that it uses.
    pub text: String,
    /// Sorted hashes of the body's words and of adjacent word pairs.
    pub(super) fingerprint: Vec<u64>,
    pub(super) content: Content,
}

/// A test's inputs and expectations.
#[derive(Clone, Default)]
pub(super) struct Content {
    /// Inputs and expected values, in source order.
    pub values: Vec<String>,
    pub words: BTreeSet<String>,
    /// The functions that it calls, except those of test frameworks.
    pub calls: BTreeSet<String>,
    /// The functions, types and constants in its assertions.
    pub asserted: BTreeSet<String>,
    pub assertions: usize,
    /// How many of the assertions check equality.
    pub equalities: usize,
    /// Whether it mentions an assertion at all, even inside a macro.
    pub asserts: bool,
    /// The number of negations in its assertions.
    pub negations: usize,
    /// The number of arithmetic operations with a literal, as in `+ 3`.
    pub arithmetic: usize,
    /// The number of ways to bypass an assertion, such as `try` and `return`.
    pub bypasses: usize,
    /// The number of lines with a value, such as the rows of a table.
    pub rows: usize,
}

/// Words that nearly every test has, and that say nothing about what it tests.
fn is_filler(word: &str) -> bool {
    static FILLER: WordSet = WordSet::new(
        "self t tt tc expect equal strictEqual deepEqual deepStrictEqual DeepEqual Equal let const var pass def fn \
         func function async await it test describe Run Helper pytest mark parametrize param subTest raises each \
         forEach for in range if is not ok require testing T Sprintf fmt Println Printf Print format unwrap \
         to_string into vec",
    );
    let is_matcher =
        |rest| starts_with_any(rest, &["Be", "Equal", "Strict", "Throw", "Have", "Match", "Contain"]);
    word.starts_with("assert") || word.strip_prefix("to").is_some_and(is_matcher) || FILLER.contains(word)
}

impl Content {
    pub fn of(tokens: &Tokens, range: &Range<usize>) -> Self {
        const EQUAL: &str = "== === != is assertEqual assertEquals assertListEqual assertDictEqual assertIs assert_eq \
            equal strictEqual deepEqual deepStrictEqual toBe toEqual toStrictEqual Equal DeepEqual eq isEqualTo";
        const VAGUE: &str = "approx assertAlmostEqual toBeCloseTo or not assertIsNot";
        static BYPASSES: WordSet =
            WordSet::new("try except catch suppress recover catch_unwind should_panic continue break return");
        let mut content = Self::default();
        let all = tokens.within(range);
        for (token, is_call) in with_calls(all) {
            match token.kind {
                Kind::Value => content.values.push(token.text.clone()),
                Kind::Word if !is_filler(&token.text) => {
                    content.bypasses += usize::from(BYPASSES.contains(&token.text));
                    let is_wrapper = matches!(&*token.text, "Ok" | "Err" | "Some" | "unwrap_err");
                    content.calls.extend((is_call && !is_wrapper).then(|| token.text.clone()));
                    content.words.insert(token.text.clone());
                }
                _ => {}
            }
        }
        let values = all.iter().filter(|token| token.kind == Kind::Value);
        content.rows = values.map(|token| token.line).collect::<BTreeSet<_>>().len();
        content.asserts = !tokens.assertions_within(range).is_empty()
            || all.iter().any(|token| token.kind == Kind::Word && token.text.starts_with("assert"));
        let is_sum = |three: &&[Token]| {
            let follows_an_operand = three[0].kind != Kind::Punct || matches!(&*three[0].text, ")" | "]");
            follows_an_operand
                && three[1].kind == Kind::Punct
                && matches!(&*three[1].text, "+" | "-" | "*" | "/" | "%" | "+=" | "-=")
                && three[2].kind == Kind::Value
        };
        content.arithmetic = all.windows(3).filter(is_sum).count();
        for assertion in tokens.assertions_within(range) {
            let tokens = tokens.within(assertion);
            let has = |list| tokens.iter().any(|token| token.kind != Kind::Value && among(&token.text, list));
            content.assertions += 1;
            content.negations += (0..tokens.len()).filter(|&at| negates(tokens, at)).count();
            content.equalities += usize::from(has(EQUAL) && !has(VAGUE));
            let named = with_calls(tokens).filter(|(token, is_call)| {
                token.kind == Kind::Word
                    && !is_filler(&token.text)
                    && (*is_call || token.text.starts_with(char::is_uppercase))
            });
            content.asserted.extend(named.map(|(token, _)| token.text.clone()));
        }
        content
    }

    pub fn add(&mut self, other: &Self) {
        self.values.extend(other.values.iter().cloned());
        self.words.extend(other.words.iter().cloned());
        self.calls.extend(other.calls.iter().cloned());
        self.asserted.extend(other.asserted.iter().cloned());
        self.assertions += other.assertions;
        self.asserts |= other.asserts;
        self.negations += other.negations;
        self.arithmetic += other.arithmetic;
        self.equalities += other.equalities;
        self.bypasses += other.bypasses;
        self.rows += other.rows;
    }
}

fn negates(tokens: &[Token], at: usize) -> bool {
    const NEGATIONS: &str = "not assertNot assertIsNot assertFalse assert_ne toBeFalsy doesNot";
    let token = &tokens[at];
    let is_macro_name =
        |name: &Token| name.kind == Kind::Word && name.offset + name.text.len() == token.offset;
    let ends_word = |rest: &str| !rest.starts_with(|c: char| c.is_lowercase() || c == '_');
    match &*token.text {
        _ if token.kind == Kind::Value => false,
        "!" => !tokens[..at].last().is_some_and(is_macro_name),
        word => NEGATIONS.split(' ').any(|start| word.strip_prefix(start).is_some_and(ends_word)),
    }
}

/// Each token, and whether arguments follow it.
fn with_calls(tokens: &[Token]) -> impl Iterator<Item = (&Token, bool)> {
    let is_call =
        |at: usize| tokens.get(at + 1).is_some_and(|next| next.kind == Kind::Punct && next.text == "(");
    tokens.iter().enumerate().map(move |(at, token)| (token, is_call(at)))
}

/// A table, constant or function defined alongside the tests.
pub(super) struct Helper {
    pub path: String,
    pub text: String,
    pub content: Content,
}

impl Helper {
    /// A data file, whose fields and quoted strings are values of the tests that name it.
    pub fn data(path: &str, bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes).replace('\\', "");
        let fields = text.split(|c: char| ",;:|\t\n[]{}".contains(c)).chain(text.split(['"', '\n']));
        let values =
            fields.map(|field| field.trim().trim_matches(['"', '\'']).trim_end_matches(".0").to_owned());
        let content = Content { values: values.collect(), rows: text.lines().count(), ..Content::default() };
        Self { path: path.to_owned(), text: String::new(), content }
    }
}

impl Test {
    pub(super) fn new(source: &Source, tokens: &Tokens, declared: Declaration, line: u32) -> Self {
        let Declaration { groups, name, runs, whole, body, rows } = declared;
        let words =
            tokens.within(&body).iter().filter(|token| token.kind != Kind::Punct && !is_filler(&token.text));
        let words: Vec<&Token> = words.take(MAX_WORDS).collect();
        let is_empty = words.iter().all(|token| among(&token.text, "true return : 1"));
        let hashes: Vec<u64> = words.iter().map(|token| hash(&token.text)).collect();
        let mut fingerprint: Vec<u64> = hashes.windows(2).map(hash).chain(hashes.iter().copied()).collect();
        fingerprint.sort_unstable();
        fingerprint.dedup();
        let mut content = Content::of(tokens, &whole);
        rows.iter().for_each(|rows| content.add(&Content::of(tokens, rows)));
        let text = [whole].into_iter().chain(rows).map(|part| String::from_utf8_lossy(&source.bytes[part]));
        // Its own name is neither an input nor a call.
        if let Some(title) = content.values.iter().position(|value| *value == name) {
            content.values.remove(title);
        }
        content.calls.remove(&name);
        content.words.remove(&name);
        let runs = if is_empty { Runs::Never } else { runs };
        let text = text.collect::<Vec<_>>().join("\n");
        Self { path: source.path.to_owned(), groups, name, line, runs, text, fingerprint, content }
    }

    pub(super) fn whole_file(path: &str, bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes).into_owned();
        let lines: BTreeSet<u64> = text.lines().map(str::trim).map(hash).collect();
        let (path, name) = (path.to_owned(), file_name(path).to_owned());
        let (groups, fingerprint, content) = (Vec::new(), lines.into_iter().collect(), Content::default());
        Self { path, groups, name, line: 1, runs: Runs::Always, text, fingerprint, content }
    }

    /// Merges in the helpers that it uses, two levels deep. A helper in its own file shadows others of that name.
    pub(super) fn inline_helpers(&mut self, helpers: &HashMap<String, Vec<Helper>>) {
        let mut seen = BTreeSet::<String>::new();
        for _ in 0..2 {
            let files = self.content.values.iter().map(|it| file_name(it)).filter(|it| it.contains('.'));
            let named = self.content.words.iter().map(String::as_str).chain(files);
            let named: BTreeSet<String> =
                named.filter(|name| !seen.contains(*name)).map(str::to_owned).collect();
            for candidates in named.iter().filter_map(|word| helpers.get(word)) {
                let helper =
                    candidates.iter().find(|helper| helper.path == self.path).unwrap_or(&candidates[0]);
                self.content.add(&helper.content);
                self.text.extend(["\n", &helper.text].into_iter().filter(|_| !helper.text.is_empty()));
            }
            seen.extend(named);
        }
        self.content.calls.retain(|name| !helpers.contains_key(name));
        self.content.asserted.retain(|name| !helpers.contains_key(name));
    }

    /// Whether it asserts anything, beyond that its code runs.
    pub fn asserts(&self) -> bool {
        self.content.asserts
    }

    /// The percentage of their bodies that two tests have in common.
    pub(super) fn similarity(&self, other: &Self) -> usize {
        let shared =
            self.fingerprint.iter().filter(|hash| other.fingerprint.binary_search(hash).is_ok()).count();
        200 * shared / (self.fingerprint.len() + other.fingerprint.len()).max(1)
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
