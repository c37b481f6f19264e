//! A syntax tree as the words, values and marks that tests are compared by, and the places that matter among them.

use std::ops::Range;

use tree_sitter::Node;

use crate::source::{Language, Source};
use crate::walk;
use crate::words::among;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    Value,
    Mark,
}

pub(super) struct Token {
    pub kind: Kind,
    /// A value is without its quotes, escapes and digit separators.
    pub text: String,
    pub offset: usize,
    pub line: usize,
}

impl Token {
    fn plain(text: &str, node: Node) -> Self {
        let is_word = text.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '$');
        Self::new(if is_word { Kind::Word } else { Kind::Mark }, text.to_owned(), node)
    }

    fn new(kind: Kind, text: String, node: Node) -> Self {
        Self { kind, text, offset: node.start_byte(), line: node.start_position().row }
    }
}

/// One pass over a file.
#[derive(Default)]
pub(super) struct Tokens {
    tokens: Vec<Token>,
    assertions: Vec<Range<usize>>,
    /// Each name that the file defines, with its definition.
    pub definitions: Vec<(String, Range<usize>)>,
}

impl Tokens {
    pub fn of(source: &Source) -> Self {
        let mut all = Self::default();
        // Where the text that only words a failure, and so checks nothing, starts and ends.
        let mut wording = 0..0;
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
                all.tokens.extend((!wording.contains(&offset)).then(|| Token::plain(text, node)));
                return false;
            }
            all.definitions
                .extend(defined_name(source, node).map(|name| (name.to_owned(), node.byte_range())));
            if all.assertions.last().is_none_or(|last| last.end <= offset) && is_assertion(source, node) {
                all.assertions.push(node.byte_range());
            }
            if let Some(message) = failure_message(source, node) {
                wording = message;
            }
            if wording.contains(&offset) || is_docstring(node) {
                return false;
            }
            let value = value(node, text);
            if value.is_none() && node.child_count() > 0 {
                return true;
            }
            match value {
                Some(value) => all.push_value(value, node),
                None => all.tokens.push(Token::plain(text, node)),
            }
            false
        });
        all
    }

    fn push_value(&mut self, mut text: String, node: Node) {
        if let [.., before, sign] = &self.tokens[..]
            && sign.text == "-"
            && (before.kind == Kind::Mark && !among(&before.text, ") ]") || before.text == "return")
        {
            text.insert(0, '-');
        }
        // What only labels a row or a parameter is no input.
        if let [.., key, mark] = &self.tokens[..]
            && matches!(
                (&*key.text, &*mark.text),
                ("parametrize" | "Run" | "subTest", "(")
                    | ("id" | "msg" | "reason", "=")
                    | ("desc" | "description", ":")
            )
        {
            return;
        }
        self.tokens.push(Token::new(Kind::Value, text, node));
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

fn value(node: Node, text: &str) -> Option<String> {
    let kind = node.kind();
    match kind {
        _ if !node.is_named() => None,
        "string"
        | "template_string"
        | "string_literal"
        | "raw_string_literal"
        | "interpreted_string_literal"
        | "char_literal"
        | "rune_literal"
        | "character_literal"
        | "raw_string"
        | "regex"
        | "multiline_string_literal" => {
            let inner =
                text.find(['"', '\'', '`']).filter(|_| kind != "regex").map_or(text, |quote| &text[quote..]);
            Some(inner.trim_end_matches('#').trim_matches(['"', '\'', '`']).replace('\\', ""))
        }
        "integer"
        | "float"
        | "number"
        | "int_literal"
        | "float_literal"
        | "integer_literal"
        | "number_literal"
        | "decimal_integer_literal"
        | "decimal_floating_point_literal"
        | "hex_integer_literal" => {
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

fn is_docstring(node: Node) -> bool {
    node.kind() == "expression_statement" && node.named_child(0).is_some_and(|only| only.kind() == "string")
}

/// The name that a node defines, if it does.
pub(super) fn defined_name<'a>(source: &Source<'a>, node: Node) -> Option<&'a str> {
    const ENDINGS: [&str; 7] =
        ["_definition", "_declaration", "_item", "_spec", "_declarator", "_variant", "_parameter"];
    let kind = node.kind();
    let name = match kind {
        "assignment" => {
            node.child_by_field_name("left").filter(|left| among(left.kind(), "identifier constant"))
        }
        "assignment_expression" => node.child_by_field_name("left")?.child_by_field_name("property"),
        "import_spec" => None,
        "decorated_definition" => node.child_by_field_name("definition")?.child_by_field_name("name"),
        "method" | "class" | "module" => node.child_by_field_name("name"),
        _ if ENDINGS.iter().any(|ending| kind.ends_with(ending)) => node.child_by_field_name("name"),
        _ => None,
    };
    name.filter(|name| name.child_count() == 0).map(|name| source.text(name))
}

/// The start of a call, up to its arguments. Empty for any other node.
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
    among(receiver, "t tb b") && ["Error", "Fatal", "Fail"].iter().any(|start| method.starts_with(start))
}

fn is_assertion(source: &Source, node: Node) -> bool {
    match node.kind() {
        "assert_statement" | "test_command" => true,
        "if_statement" if source.language == Language::Go => {
            node.child_by_field_name("consequence").is_some_and(|block| {
                crate::declaration::statements(block).into_iter().any(|it| is_go_failure(source, it))
            })
        }
        _ => {
            let callee = callee(source, node);
            if callee.is_empty() {
                return false;
            }
            let asserts = |name: &str| {
                ["assert", "refute", "debug_assert", "prop_assert"]
                    .iter()
                    .any(|start| name.starts_with(start))
            };
            callee.split(['.', ':']).any(asserts)
                || callee.starts_with("require.")
                || among(
                    callee,
                    "expect pytest.raises pytest.warns raises t.is t.ok t.equal t.deepEqual t.true",
                )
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
