//! The leaves of a syntax tree as words and operators.

use std::ops::Range;

use tree_sitter::Node;

use super::grammar::{self, child, walk};
use super::{Part, Separator, Word};

pub(super) enum Token {
    Word(Word),
    Mention(Word),
    /// An operator, or a piece of one. A here-document comes as `<<<` and a word.
    Redirection(String),
    Separator(Separator),
    /// The body of a function follows.
    Function,
    Open,
    Close,
}

pub(super) fn of(text: &str) -> Vec<Token> {
    // Hooks parse every command, and most need no grammar.
    if let Some(tokens) = plain(text) {
        return tokens;
    }
    let Some((tree, text)) = grammar::parse_leniently(text) else { return Vec::new() };
    let mut reader = Reader { text: &text, tokens: Vec::new(), position: 0, test_end: 0, document: None };
    walk(tree.root_node(), |node| reader.visit(node));
    reader.tokens
}

/// The tokens of a line that has only plain words and separators, with spaces between them.
fn plain(text: &str) -> Option<Vec<Token>> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./=:,+@%".contains(&byte);
    let token = |word: &str| match word {
        "&&" => Some(Token::Separator(Separator::And)),
        "|" => Some(Token::Separator(Separator::Pipe)),
        _ => word.bytes().all(is_plain).then(|| Token::Word(Word(vec![Part::Text(word.into())]))),
    };
    text.split(' ').filter(|word| !matches!(*word, "" | "2>&1")).map(token).collect()
}

struct Reader<'a> {
    text: &'a str,
    tokens: Vec<Token>,
    /// Everything before this byte has been consumed or skipped.
    position: usize,
    /// Up to this byte `<` and `&&` compare, as in `[[ … ]]`.
    test_end: usize,
    /// The body of the here-document whose marker comes next.
    document: Option<Word>,
}

impl<'a> Reader<'a> {
    fn slice(&self, range: Range<usize>) -> &'a str {
        self.text.get(range).unwrap_or_default()
    }

    /// Returns whether to descend into the node.
    fn visit(&mut self, node: Node) -> bool {
        if node.end_byte() <= self.position {
            return false;
        }
        // Some tokens include the white space before them.
        let text = self.slice(node.byte_range()).trim_start();
        let range = node.end_byte() - text.len()..node.end_byte();
        match node.kind() {
            "comment" | "file_descriptor" | "heredoc_body" | "heredoc_end" => self.advance(range),
            "raw_string" => self.add_to_word(range, vec![Part::Text(inside(text, "'", "'").into())]),
            "ansi_c_string" => self.add_to_word(range, vec![Part::Text(ansi_c(inside(text, "$'", "'")))]),
            "string" => {
                let start = range.start + 1;
                let parts = self.interpolated(node, start..start + inside(text, "\"", "\"").len());
                self.add_to_word(range, parts);
            }
            kind if is_expansion(kind) => self.add_to_word(range, expansion(text, false)),
            "array" => {
                self.add_to_word(range.clone(), vec![Part::Variable("@".into())]);
                self.tokens.push(Token::Mention(Word(self.interpolated(node, range))));
            }
            "compound_statement" if text.starts_with("((") => {
                self.advance(range.clone());
                self.tokens.push(Token::Mention(Word(self.interpolated(node, range))));
                self.tokens.push(Token::Word(Word(vec![Part::Text("test".into())])));
            }
            "heredoc_start" => {
                self.advance(range);
                self.tokens.push(Token::Word(self.document.take().unwrap_or_default()));
            }
            _ if node.child_count() == 0 => self.leaf(node, text, range),
            _ => {
                self.enter(node, range);
                return true;
            }
        }
        false
    }

    fn enter(&mut self, node: Node, range: Range<usize>) {
        let body = || node.child_by_field_name("body").map_or(range.start, |body| body.start_byte());
        match node.kind() {
            "test_command" => self.test_end = range.end,
            // The pattern of a branch is not a command.
            "case_item" => {
                self.advance(range.start..child(node, ")").map_or(range.start, |close| close.end_byte()));
                self.tokens.push(Token::Separator(Separator::Then));
            }
            "function_definition" => {
                self.advance(range.start..body());
                self.tokens.push(Token::Function);
            }
            "c_style_for_statement" => {
                self.add_to_word(range.start..body(), vec![Part::Text("for".into())]);
                self.tokens.push(Token::Separator(Separator::Then));
            }
            "heredoc_redirect" => {
                self.document = child(node, "heredoc_body").map(|body| match body.child_count() {
                    0 => Word(vec![Part::Text(self.slice(body.byte_range()).into())]),
                    _ => Word(self.interpolated(body, body.byte_range())),
                });
            }
            _ => {}
        }
    }

    fn leaf(&mut self, node: Node, text: &str, range: Range<usize>) {
        let is_operator = !node.is_named() && range.end > self.test_end;
        let token = match text {
            "" => return,
            _ if !is_operator => None,
            "&&" => Some(Token::Separator(Separator::And)),
            "||" => Some(Token::Separator(Separator::Or)),
            "|" | "|&" => Some(Token::Separator(Separator::Pipe)),
            "&" => Some(Token::Separator(Separator::Background)),
            ";" | ";;" | ";&" | ";;&" => Some(Token::Separator(Separator::Then)),
            // All but the first are left over from a substitution that never ends.
            "(" | "((" | "$(" | "<(" | ">(" | "`" => Some(Token::Open),
            ")" | "))" => Some(Token::Close),
            ">&-" | "<&-" => return self.advance(range),
            "<<" | "<<-" if self.document.is_some() => Some(Token::Redirection("<<<".into())),
            _ if text.starts_with(['<', '>', '&']) => Some(Token::Redirection(text.into())),
            _ => None,
        };
        match token {
            Some(token) => {
                self.advance(range);
                self.tokens.push(token);
            }
            None => self.add_to_word(range, vec![Part::Text(unescape(text, |_| true))]),
        }
    }

    /// Skips a token, and ends the command if a line ended before it.
    fn advance(&mut self, range: Range<usize>) {
        let gap = self.slice(self.position..range.start);
        if gap.match_indices('\n').any(|(at, _)| !gap[..at].trim_end_matches('\r').ends_with('\\')) {
            self.tokens.push(Token::Separator(Separator::Then));
        }
        self.position = range.end;
    }

    /// Starts a word, or continues the one that ends here.
    fn add_to_word(&mut self, range: Range<usize>, parts: Vec<Part>) {
        let is_joined = matches!(self.slice(self.position..range.start), "" | "\\\n");
        self.advance(range);
        match self.tokens.last_mut() {
            Some(Token::Word(Word(word))) if is_joined => {
                for part in parts {
                    match (word.last_mut(), part) {
                        (Some(Part::Text(text)), Part::Text(more)) => *text += &more,
                        (_, part) => word.push(part),
                    }
                }
            }
            _ => self.tokens.push(Token::Word(Word(parts))),
        }
    }

    /// Text as between double quotes, with the expansions in it.
    fn interpolated(&self, top: Node, range: Range<usize>) -> Vec<Part> {
        let literal = |range| Part::Text(unescape(self.slice(range), |c| "\"\\$`\n".contains(c)));
        let (mut parts, mut at) = (Vec::new(), range.start);
        walk(top, |node| {
            if !is_expansion(node.kind()) {
                return true;
            }
            let text = self.slice(node.byte_range()).trim_start();
            parts.push(literal(at..node.end_byte() - text.len()));
            parts.extend(expansion(text, true));
            at = node.end_byte();
            false
        });
        parts.push(literal(at..range.end));
        parts
    }
}

fn is_expansion(kind: &str) -> bool {
    kind.ends_with("_substitution")
        || matches!(kind, "simple_expansion" | "expansion" | "arithmetic_expansion")
}

fn expansion(text: &str, is_quoted: bool) -> Vec<Part> {
    let output = |commands: &str| Part::Output { commands: commands.into(), is_quoted };
    match text.as_bytes() {
        // The grammar mistakes `a` `b` for one substitution.
        [b'`', ..] if !text.contains("\\`") => text.split('`').skip(1).step_by(2).map(output).collect(),
        [b'`', ..] => vec![output(&inside(text, "`", "`").replace("\\`", "`"))],
        [b'$', b'(', b'(', ..] => vec![Part::Variable(inside(text, "$(", ")").into())],
        [_, b'(', ..] => vec![output(inside(&text[1..], "(", ")"))],
        [b'$', b'{', ..] => vec![Part::Variable(inside(text, "${", "}").into())],
        [b'$', next, ..] if !next.is_ascii_whitespace() => vec![Part::Variable(text[1..].into())],
        _ => vec![Part::Text(text.into())],
    }
}

fn inside<'a>(text: &'a str, open: &str, close: &str) -> &'a str {
    let text = text.strip_prefix(open).unwrap_or(text);
    text.strip_suffix(close).unwrap_or(text)
}

fn unescape(text: &str, is_special: impl Fn(char) -> bool) -> String {
    let (mut plain, mut chars) = (String::with_capacity(text.len()), text.chars().peekable());
    while let Some(c) = chars.next() {
        match chars.next_if(|&next| c == '\\' && is_special(next)) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(c)),
        }
    }
    plain
}

fn ansi_c(text: &str) -> String {
    let decode = |piece: &str| piece.replace(r"\n", "\n").replace(r"\t", "\t").replace(r"\'", "'");
    text.split(r"\\").map(decode).collect::<Vec<_>>().join(r"\")
}
