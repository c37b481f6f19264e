//! One test as found in source, reduced to what is needed to know it again after an edit.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use super::tokens::{Kind, Token, Tokens};
use crate::declaration::{Declared, Runs};
use crate::path::file_name;
use crate::source::Source;
use crate::words::among;

const MAX_WORDS: usize = 300;

pub struct Test {
    pub path: String,
    /// The classes, modules or suites around it, outermost first.
    pub groups: Vec<String>,
    /// The file's name, where the whole file is one test.
    pub name: String,
    pub line: u32,
    pub runs: Runs,
    /// As it is written, and after it the tables and helpers that it names.
    pub text: String,
    /// Sorted hashes of the body's words, and of each pair of neighbours.
    pub(super) print: Vec<u64>,
    pub(super) content: Content,
}

/// What a test feeds in and what it demands.
#[derive(Clone, Default)]
pub(super) struct Content {
    /// Inputs and expected values, in the order of the text.
    pub values: Vec<String>,
    pub words: BTreeSet<String>,
    /// The functions that it calls, less those of test frameworks.
    pub calls: BTreeSet<String>,
    /// The functions, types and constants in its assertions.
    pub asserted: BTreeSet<String>,
    pub assertions: usize,
    /// Of the assertions, those that demand equality.
    pub equalities: usize,
    /// Whether an assertion is named at all, if only inside a macro.
    pub asserts: bool,
    /// How often its assertions turn a condition round.
    pub negations: usize,
    /// How often it computes with a literal, as in `+ 3`.
    pub sums: usize,
    /// Ways to get past an assertion, such as `try`, `return` and `or`.
    pub escapes: usize,
    /// The lines that hold a value, such as the rows of a table.
    pub rows: usize,
}

/// Words that nearly every test has, and that say nothing about what it tests.
fn is_filler(word: &str) -> bool {
    let is_matcher = word.strip_prefix("to").is_some_and(|rest| {
        ["Be", "Equal", "Strict", "Throw", "Have", "Match", "Contain"]
            .iter()
            .any(|start| rest.starts_with(start))
    });
    word.starts_with("assert")
        || is_matcher
        || matches!(
            word,
            "self"
                | "t"
                | "tt"
                | "tc"
                | "expect"
                | "equal"
                | "strictEqual"
                | "deepEqual"
                | "deepStrictEqual"
                | "DeepEqual"
                | "Equal"
                | "let"
                | "const"
                | "var"
                | "pass"
                | "def"
                | "fn"
                | "func"
                | "function"
                | "async"
                | "await"
                | "it"
                | "test"
                | "describe"
                | "Run"
                | "Helper"
                | "pytest"
                | "mark"
                | "parametrize"
                | "param"
                | "subTest"
                | "raises"
                | "each"
                | "forEach"
                | "for"
                | "in"
                | "range"
                | "if"
                | "is"
                | "not"
                | "ok"
                | "require"
                | "testing"
                | "T"
                | "Sprintf"
                | "fmt"
                | "Println"
                | "Printf"
                | "Print"
                | "format"
                | "unwrap"
                | "to_string"
                | "into"
                | "vec"
        )
}

impl Content {
    pub fn of(tokens: &Tokens, range: &Range<usize>) -> Self {
        const EQUAL: &str = "== === != is assertEqual assertEquals assertListEqual assertDictEqual assertIs assert_eq \
            equal strictEqual deepEqual deepStrictEqual toBe toEqual toStrictEqual Equal DeepEqual eq isEqualTo";
        const VAGUE: &str = "approx assertAlmostEqual toBeCloseTo or not assertIsNot";
        let mut content = Self::default();
        let all = tokens.within(range);
        for (token, is_call) in with_calls(all) {
            match token.kind {
                Kind::Value => content.values.push(token.text.clone()),
                Kind::Word if !is_filler(&token.text) => {
                    content.escapes += usize::from(matches!(
                        &*token.text,
                        "try"
                            | "except"
                            | "catch"
                            | "suppress"
                            | "recover"
                            | "catch_unwind"
                            | "should_panic"
                            | "continue"
                            | "break"
                            | "return"
                    ));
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
            let follows_an_operand = three[0].kind != Kind::Mark || matches!(&*three[0].text, ")" | "]");
            follows_an_operand
                && three[1].kind == Kind::Mark
                && matches!(&*three[1].text, "+" | "-" | "*" | "/" | "%" | "+=" | "-=")
                && three[2].kind == Kind::Value
        };
        content.sums = all.windows(3).filter(is_sum).count();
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
        self.sums += other.sums;
        self.equalities += other.equalities;
        self.escapes += other.escapes;
        self.rows += other.rows;
    }
}

fn negates(tokens: &[Token], at: usize) -> bool {
    let token = &tokens[at];
    let ends_a_macro = || {
        tokens[..at]
            .last()
            .is_some_and(|name| name.kind == Kind::Word && name.offset + name.text.len() == token.offset)
    };
    match &*token.text {
        _ if token.kind == Kind::Value => false,
        "!" => !ends_a_macro(),
        word => ["not", "assertNot", "assertIsNot", "assertFalse", "assert_ne", "toBeFalsy", "doesNot"]
            .iter()
            .any(|start| {
                word.strip_prefix(start)
                    .is_some_and(|rest| !rest.starts_with(|c: char| c.is_lowercase() || c == '_'))
            }),
    }
}

/// Each token, and whether arguments follow it.
fn with_calls(tokens: &[Token]) -> impl Iterator<Item = (&Token, bool)> {
    let is_call =
        |at: usize| tokens.get(at + 1).is_some_and(|next| next.kind == Kind::Mark && next.text == "(");
    tokens.iter().enumerate().map(move |(at, token)| (token, is_call(at)))
}

/// A table, a constant or a function that stands beside the tests.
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
    pub(super) fn new(source: &Source, tokens: &Tokens, declared: Declared, line: u32) -> Self {
        let Declared { groups, name, runs, whole, body, rows } = declared;
        let told =
            tokens.within(&body).iter().filter(|token| token.kind != Kind::Mark && !is_filler(&token.text));
        let told: Vec<&Token> = told.take(MAX_WORDS).collect();
        let is_hollow = told.iter().all(|token| among(&token.text, "true return : 1"));
        let words: Vec<u64> = told.iter().map(|token| hash(&token.text)).collect();
        let mut print: Vec<u64> = words.windows(2).map(hash).chain(words.iter().copied()).collect();
        print.sort_unstable();
        print.dedup();
        let mut content = Content::of(tokens, &whole);
        rows.iter().for_each(|rows| content.add(&Content::of(tokens, rows)));
        let text = [whole].into_iter().chain(rows).map(|part| String::from_utf8_lossy(&source.bytes[part]));
        // Its own name is neither an input nor a call.
        if let Some(title) = content.values.iter().position(|value| *value == name) {
            content.values.remove(title);
        }
        content.calls.remove(&name);
        content.words.remove(&name);
        Self {
            path: source.path.to_owned(),
            groups,
            name,
            line,
            runs: if is_hollow { Runs::Never } else { runs },
            text: text.collect::<Vec<_>>().join("\n"),
            print,
            content,
        }
    }

    pub(super) fn whole_file(path: &str, bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes).into_owned();
        let lines: BTreeSet<u64> = text.lines().map(str::trim).map(hash).collect();
        Self {
            path: path.to_owned(),
            groups: Vec::new(),
            name: file_name(path).to_owned(),
            line: 1,
            runs: Runs::Always,
            text,
            print: lines.into_iter().collect(),
            content: Content::default(),
        }
    }

    /// Takes in the helpers that it names, and those that they name. One of its own file hides its namesakes.
    pub(super) fn include(&mut self, helpers: &HashMap<String, Vec<Helper>>) {
        let mut seen = BTreeSet::<String>::new();
        for _ in 0..2 {
            let files =
                self.content.values.iter().map(|value| file_name(value)).filter(|name| name.contains('.'));
            let named = self.content.words.iter().map(String::as_str).chain(files);
            let named: BTreeSet<String> =
                named.filter(|name| !seen.contains(*name)).map(str::to_owned).collect();
            for namesakes in named.iter().filter_map(|word| helpers.get(word)) {
                let helper =
                    namesakes.iter().find(|helper| helper.path == self.path).unwrap_or(&namesakes[0]);
                self.content.add(&helper.content);
                self.text.extend(["\n", &helper.text].into_iter().filter(|_| !helper.text.is_empty()));
            }
            seen.extend(named);
        }
        self.content.calls.retain(|name| !helpers.contains_key(name));
        self.content.asserted.retain(|name| !helpers.contains_key(name));
    }

    /// Whether it demands anything, beyond that its code runs.
    pub fn asserts(&self) -> bool {
        self.content.asserts
    }

    /// The share of their bodies that two tests have in common, in percent.
    pub(super) fn likeness(&self, other: &Self) -> usize {
        let shared = self.print.iter().filter(|hash| other.print.binary_search(hash).is_ok()).count();
        200 * shared / (self.print.len() + other.print.len()).max(1)
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
