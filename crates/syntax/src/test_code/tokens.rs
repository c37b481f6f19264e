//! Flattens a syntax tree into the tokens by which tests are compared, and locates its assertions and definitions.

use std::ops::Range;

use tree_sitter::Node;

use crate::declaration::statements;
use crate::words::{WordSet, among, ends_with_any, starts_with_any};
use crate::{Language, Source, is_docstring, walk};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    Value,
    Punct,
}

pub(super) struct Token {
    pub kind: Kind,
    /// Values have their quotes, escapes and digit separators removed.
    pub text: String,
    pub offset: usize,
    pub line: usize,
}

impl Token {
    fn plain(text: &str, node: Node) -> Self {
        let is_word = text.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '$');
        Self::new(if is_word { Kind::Word } else { Kind::Punct }, text.to_owned(), node)
    }

    fn new(kind: Kind, text: String, node: Node) -> Self {
        Self { kind, text, offset: node.start_byte(), line: node.start_position().row }
    }
}

#[derive(Default)]
pub(super) struct Tokens {
    tokens: Vec<Token>,
    assertions: Vec<Range<usize>>,
    pub definitions: Vec<(String, Range<usize>)>,
}

impl Tokens {
    pub fn of(source: &Source) -> Self {
        let mut all = Self::default();
        // The range of the current failure message, which checks nothing.
        let mut message = 0..0;
        let mut is_output = false;
        walk(source.root(), |node| {
            let (text, offset) = (source.text(node), node.start_byte());
            if node.is_extra() && !node.is_error() {
                // The output of a Go example is its expected value.
                let output = text.split_once("utput:").map(|(_, rest)| rest).or(is_output.then_some(text));
                if let Some(output) = output.filter(|_| source.language == Language::Go) {
                    is_output = true;
                    let words = output.trim_start_matches('/').split_whitespace();
                    all.tokens.extend(words.map(|word| Token::new(Kind::Value, word.to_owned(), node)));
                }
                return false;
            }
            is_output = false;
            if !node.is_named() && node.child_count() == 0 {
                all.tokens.extend((!message.contains(&offset)).then(|| Token::plain(text, node)));
                return false;
            }
            if let Some(name) = defined_name(source, node) {
                all.definitions.push((name.to_owned(), node.byte_range()));
            }
            if all.assertions.last().is_none_or(|last| last.end <= offset) && is_assertion(source, node) {
                all.assertions.push(node.byte_range());
            }
            message = failure_message(source, node).unwrap_or(message.clone());
            if message.contains(&offset) || is_docstring(node) {
                return false;
            }
            match value(node, text) {
                Some(value) => all.push_value(value, node),
                None if node.child_count() > 0 => return true,
                None => all.tokens.push(Token::plain(text, node)),
            }
            false
        });
        all
    }

    fn push_value(&mut self, mut text: String, node: Node) {
        if let [.., before, sign] = &self.tokens[..]
            && sign.text == "-"
            && (before.kind == Kind::Punct && !among(&before.text, ") ]") || before.text == "return")
        {
            text.insert(0, '-');
        }
        // A label of a row or a parameter is not an input.
        const LABELS: [(&str, &str); 3] =
            [("parametrize Run subTest", "("), ("id msg reason", "="), ("desc description", ":")];
        if let [.., key, mark] = &self.tokens[..]
            && LABELS.iter().any(|(keys, next)| mark.text == *next && among(&key.text, keys))
        {
            return;
        }
        self.tokens.push(Token::new(Kind::Value, text, node));
    }

    pub fn all(&self) -> &[Token] {
        &self.tokens
    }

    pub fn within(&self, range: &Range<usize>) -> &[Token] {
        let at = |offset| self.tokens.partition_point(|token| token.offset < offset);
        &self.tokens[at(range.start)..at(range.end.max(range.start))]
    }

    pub fn assertions_within(&self, range: &Range<usize>) -> &[Range<usize>] {
        let at = |offset| self.assertions.partition_point(|assertion| assertion.start < offset);
        &self.assertions[at(range.start)..at(range.end.max(range.start))]
    }
}

static STRING_KINDS: WordSet = WordSet::new(
    "string template_string string_literal raw_string_literal interpreted_string_literal char_literal rune_literal \
     character_literal raw_string regex multiline_string_literal",
);
static NUMBER_KINDS: WordSet = WordSet::new(
    "integer float number int_literal float_literal integer_literal number_literal decimal_integer_literal \
     decimal_floating_point_literal hex_integer_literal",
);

fn value(node: Node, text: &str) -> Option<String> {
    let kind = node.kind();
    match kind {
        _ if !node.is_named() => None,
        _ if STRING_KINDS.contains(kind) => {
            let inner =
                text.find(['"', '\'', '`']).filter(|_| kind != "regex").map_or(text, |quote| &text[quote..]);
            Some(inner.trim_end_matches('#').trim_matches(['"', '\'', '`']).replace('\\', ""))
        }
        _ if NUMBER_KINDS.contains(kind) => {
            let digits = text.replace('_', "").to_lowercase();
            let untyped = digits.split(['u', 'i']).next().unwrap_or_default().trim_end_matches("f64");
            Some(untyped.trim_end_matches(".0").to_owned())
        }
        "true" | "false" | "none" | "nil" | "null" | "undefined" | "boolean_literal" | "null_literal" => {
            Some(text.to_lowercase())
        }
        _ => None,
    }
}

pub(super) fn defined_name<'a>(source: &Source<'a>, node: Node) -> Option<&'a str> {
    const ENDINGS: [&str; 7] =
        ["_definition", "_declaration", "_item", "_spec", "_declarator", "_variant", "_parameter"];
    let kind = node.kind();
    let name = match kind {
        "assignment" => node.child_by_field_name("left").filter(|it| among(it.kind(), "identifier constant")),
        "assignment_expression" => node.child_by_field_name("left")?.child_by_field_name("property"),
        "import_spec" => None,
        "decorated_definition" => node.child_by_field_name("definition")?.child_by_field_name("name"),
        "method" | "class" | "module" => node.child_by_field_name("name"),
        _ if ends_with_any(kind, &ENDINGS) => node.child_by_field_name("name"),
        _ => None,
    };
    name.filter(|name| name.child_count() == 0).map(|name| source.text(name))
}

/// The text of a call before its arguments. Empty for any other node.
fn callee<'a>(source: &Source<'a>, node: Node) -> &'a str {
    if !matches!(node.kind(), "call" | "call_expression" | "macro_invocation" | "method_invocation") {
        return "";
    }
    let start = &source.bytes[node.start_byte()..node.end_byte().min(node.start_byte() + 80)];
    let length = start.iter().position(|byte| !(byte.is_ascii_alphanumeric() || b"._:".contains(byte)));
    source.slice(node.start_byte()..node.start_byte() + length.unwrap_or(start.len()))
}

fn is_go_failure(source: &Source, node: Node) -> bool {
    let (receiver, method) = callee(source, node).split_once('.').unwrap_or_default();
    among(receiver, "t tb b") && starts_with_any(method, &["Error", "Fatal", "Fail"])
}

fn is_assertion(source: &Source, node: Node) -> bool {
    const CALLS: &str = "expect pytest.raises pytest.warns raises t.is t.ok t.equal t.deepEqual t.true";
    let asserts = |name| starts_with_any(name, &["assert", "refute", "debug_assert", "prop_assert"]);
    match (node.kind(), callee(source, node)) {
        ("assert_statement" | "test_command", _) => true,
        ("if_statement", _) if source.language == Language::Go => {
            let block = node.child_by_field_name("consequence");
            block.into_iter().flat_map(statements).any(|it| is_go_failure(source, it))
        }
        (_, "") => false,
        (_, name) => {
            name.split(['.', ':']).any(asserts) || name.starts_with("require.") || among(name, CALLS)
        }
    }
}

fn failure_message(source: &Source, node: Node) -> Option<Range<usize>> {
    match node.kind() {
        "assert_statement" => node.named_child(1).map(|message| message.byte_range()),
        "call_expression" if is_go_failure(source, node) => Some(node.byte_range()),
        _ => None,
    }
}
