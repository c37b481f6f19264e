//! Cuts source into words, strings and punctuation, so that comments and strings are never taken for code.
//!
//! It works on bytes in one pass, and accepts anything.

use crate::extension;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Rust,
    Python,
    JavaScript,
    Go,
    /// Java and Kotlin.
    Jvm,
    Ruby,
    Shell,
    /// Languages with C's comments and strings, whose tests are known only file by file.
    Other,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match extension(path) {
            "rs" => Self::Rust,
            "py" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Self::JavaScript,
            "go" => Self::Go,
            "java" | "kt" => Self::Jvm,
            "rb" => Self::Ruby,
            "sh" | "bash" | "bats" => Self::Shell,
            "c" | "cc" | "cpp" | "cs" | "php" | "swift" | "scala" | "dart" | "exs" | "lua" => Self::Other,
            _ => return None,
        })
    }

    fn has_hash_comments(self) -> bool {
        matches!(self, Self::Python | Self::Ruby | Self::Shell)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Word,
    String,
    Mark,
}

pub struct Token<'a> {
    pub kind: Kind,
    /// With its quotes, for a string.
    pub text: &'a [u8],
    pub offset: usize,
    /// The column, when the token begins a line. In Python, a line within brackets does not begin.
    pub indent: Option<usize>,
    /// The index of the closing bracket, for an opening one that has it. Otherwise the token's own.
    pub end: usize,
}

pub struct Tokens<'a>(pub Vec<Token<'a>>);

impl<'a> Tokens<'a> {
    pub fn new(source: &'a [u8], language: Language) -> Self {
        let mut tokens: Vec<Token> = Vec::new();
        let mut open: Vec<usize> = Vec::new();
        let mut at = if source.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        let mut line_start = Some(at);
        while let Some(&byte) = source.get(at) {
            let (kind, length) = next(source, at, language, tokens.last());
            let text = &source[at..source.len().min(at + length)];
            if byte == b'\n' && (language != Language::Python || open.is_empty()) {
                line_start = Some(at + 1);
            }
            if let Some(kind) = kind {
                let index = tokens.len();
                match text {
                    b"(" | b"[" | b"{" => open.push(index),
                    b")" | b"]" | b"}" => {
                        open.pop().into_iter().for_each(|opener| tokens[opener].end = index)
                    }
                    _ => {}
                }
                let indent = line_start.take().map(|start| at - start);
                tokens.push(Token { kind, text, offset: at, indent, end: index });
            }
            at += length;
        }
        Self(tokens)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Empty beyond either end, so that looking around needs no bounds checks.
    pub fn text(&self, at: usize) -> &'a str {
        self.0.get(at).and_then(|token| str::from_utf8(token.text).ok()).unwrap_or_default()
    }

    pub fn before(&self, at: usize) -> &'a str {
        self.text(at.wrapping_sub(1))
    }

    pub fn is(&self, at: usize, kind: Kind) -> bool {
        self.0.get(at).is_some_and(|token| token.kind == kind)
    }

    pub fn indent(&self, at: usize) -> Option<usize> {
        self.0.get(at)?.indent
    }

    pub fn reads(&self, at: usize, texts: &[&str]) -> bool {
        texts.iter().enumerate().all(|(ahead, text)| self.text(at + ahead) == *text)
    }

    /// The index after this token, and after all that it encloses.
    pub fn past(&self, at: usize) -> usize {
        self.0.get(at).map_or(at, |token| token.end) + 1
    }

    /// The indices in the range that no bracket in it encloses.
    pub fn level(&self, range: std::ops::Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |&at| Some(self.past(at)))
            .take_while(move |&at| at < range.end)
    }

    /// What the bracket at this index encloses.
    pub fn inside(&self, at: usize) -> std::ops::Range<usize> {
        at + 1..(self.past(at) - 1).max(at + 1)
    }
}

/// The kind and length of what starts at `at`. Space and comments have no kind. The length is never zero.
fn next(source: &[u8], at: usize, language: Language, previous: Option<&Token>) -> (Option<Kind>, usize) {
    let rest = &source[at..];
    if let Some(length) = comment(source, at, language) {
        return (None, length);
    }
    if let Some(length) = string(rest, language, previous) {
        return (Some(Kind::String), length);
    }
    match rest {
        [b'\\', b'\n', ..] => (None, 2),
        [b'\\', ..] => (Some(Kind::Mark), 2),
        [byte, ..] if byte.is_ascii_whitespace() => (None, 1),
        [byte, ..] if in_word(*byte) => (Some(Kind::Word), run(rest, in_word)),
        _ => (Some(Kind::Mark), 1),
    }
}

fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

fn run(bytes: &[u8], holds: impl Fn(u8) -> bool) -> usize {
    bytes.iter().take_while(|&&byte| holds(byte)).count()
}

/// The length up to and including the first `end` from `from` on, or of everything.
fn through(bytes: &[u8], from: usize, end: &[u8]) -> usize {
    let found = bytes.get(from..).and_then(|rest| rest.windows(end.len()).position(|window| window == end));
    found.map_or(bytes.len(), |at| from + at + end.len())
}

fn comment(source: &[u8], at: usize, language: Language) -> Option<usize> {
    let rest = &source[at..];
    let previous = at.checked_sub(1).map_or(b'\n', |before| source[before]);
    let line = || run(rest, |byte| byte != b'\n');
    match rest {
        [b'#', ..] if language == Language::Shell => previous.is_ascii_whitespace().then(line),
        [b'#', ..] if language.has_hash_comments() => Some(line()),
        [b'=', b'b', b'e', b'g', b'i', b'n', ..] if language == Language::Ruby && previous == b'\n' => {
            Some(through(rest, 1, b"\n=end"))
        }
        _ if language.has_hash_comments() => None,
        [b'/', b'/', ..] => Some(line()),
        [b'/', b'*', ..] if language == Language::Rust => Some(nested_comment(rest)),
        [b'/', b'*', ..] => Some(through(rest, 2, b"*/")),
        _ => None,
    }
}

fn nested_comment(bytes: &[u8]) -> usize {
    let (mut at, mut depth) = (2, 1_usize);
    while depth > 0 && at < bytes.len() {
        (at, depth) = match bytes[at..] {
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    at
}

fn string(rest: &[u8], language: Language, previous: Option<&Token>) -> Option<usize> {
    use Language::{Go, JavaScript, Jvm, Python, Ruby, Rust, Shell};
    match (language, rest) {
        (Rust, [b'r', b'"' | b'#', ..]) => raw_string(rest, 1),
        (Rust, [b'b' | b'c', b'r', b'"' | b'#', ..]) => raw_string(rest, 2),
        (Rust, [b'\'', b'\\', ..] | [b'\'', _, b'\'', ..]) => on_one_line(rest),
        (Rust, [b'\'', ..]) => None,
        (Rust, [b'"', ..]) | (JavaScript, [b'`', ..]) => Some(escaped(rest, &rest[..1])),
        (Python | Jvm, [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..]) => Some(escaped(rest, &rest[..3])),
        (Go, [b'`', ..]) => Some(through(rest, 1, b"`")),
        (Shell | Ruby, [b'<', b'<', ..]) => here_document(rest),
        (JavaScript, [b'/', ..]) => {
            let starts_a_value = |token: &Token| {
                matches!(
                    token.text,
                    b"return" | [b'(' | b',' | b'=' | b':' | b'[' | b'!' | b'&' | b'|' | b'?']
                )
            };
            previous.filter(|token| starts_a_value(token)).and_then(|_| on_one_line(rest))
        }
        (_, [b'"' | b'\'', ..]) | (Jvm, [b'`', ..]) => on_one_line(rest),
        _ => None,
    }
}

fn escaped(bytes: &[u8], quote: &[u8]) -> usize {
    let mut at = quote.len();
    while at < bytes.len() && !bytes[at..].starts_with(quote) {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    at + quote.len()
}

/// A quote that its line does not close is an apostrophe, so one mistake cannot swallow the file.
fn on_one_line(bytes: &[u8]) -> Option<usize> {
    const MAX_RESCANNED_BYTES: usize = 200;
    let mut at = 1;
    while let Some(&byte) = bytes.get(at).filter(|&&byte| byte != b'\n') {
        if byte == bytes[0] {
            return Some(at + 1);
        }
        at += if byte == b'\\' { 2 } else { 1 };
    }
    (at > MAX_RESCANNED_BYTES).then_some(at)
}

fn raw_string(bytes: &[u8], prefix: usize) -> Option<usize> {
    const MAX_HASHES: usize = 255;
    let hashes = run(&bytes[prefix..], |byte| byte == b'#');
    let opens = hashes <= MAX_HASHES && bytes.get(prefix + hashes) == Some(&b'"');
    opens.then(|| through(bytes, prefix + hashes + 1, &[b"\"", &bytes[prefix..prefix + hashes]].concat()))
}

fn here_document(bytes: &[u8]) -> Option<usize> {
    let start = 2 + run(&bytes[2..], |byte| b"-~'\"".contains(&byte));
    let name = &bytes[start..start + run(&bytes[start..], in_word)];
    name.first().filter(|first| first.is_ascii_uppercase())?;
    let mut length = 0;
    for line in bytes.split(|&byte| byte == b'\n') {
        length += line.len() + 1;
        if line.trim_ascii() == name {
            break;
        }
    }
    Some(length - 1)
}
