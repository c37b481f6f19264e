//! Classifies a file's lines as text or code, and removes what carries no meaning: comments, unusual
//! spaces, and a fence or block quote around a whole order.

use super::label::{self, Section};
use super::{Diagnostics, inline};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    Blank,
    /// A horizontal rule.
    Rule,
    /// The opening or closing line of a fence around a whole order.
    Wrapper,
    /// The opening or closing line of a code block.
    Fence,
    Code,
}

#[derive(Debug)]
pub struct Line {
    pub number: usize,
    pub kind: Kind,
    pub indent: usize,
    /// Trimmed, except for code, which loses only the indent of its fence.
    pub text: String,
}

pub fn classify_lines(raw: &[&str], diag: &mut Diagnostics) -> Vec<Line> {
    let is_objective = |line: &&str| label::is_section(line.trim(), Section::Objective);
    let quoted =
        !raw.iter().any(is_objective) && raw.iter().any(|line| is_objective(&strip_block_quote(line)));
    let raw: Vec<&str> = raw.iter().map(|line| if quoted { strip_block_quote(line) } else { line }).collect();
    // A fence is a wrapper only if there is no order outside one. Otherwise it holds an example.
    let mut scanner = Scanner::scan(&raw, true);
    if scanner.has_unfenced_order && scanner.lines.iter().any(|line| line.kind == Kind::Wrapper) {
        scanner = Scanner::scan(&raw, false);
    }
    if let Some(fence) = scanner.fence {
        diag.error(fence.number, "this code fence is never closed", "```sh\ncargo test\n```");
    }
    if let Some(number) = scanner.comment {
        diag.error(number, "this comment is never closed", "<!-- a comment -->");
    }
    scanner.lines
}

fn strip_block_quote(line: &str) -> &str {
    line.trim_start().strip_prefix('>').map_or(line, |rest| rest.strip_prefix(' ').unwrap_or(rest))
}

#[derive(Clone, Copy)]
struct Fence<'a> {
    number: usize,
    indent: usize,
    marks: &'a str,
    language: &'a str,
}

impl<'a> Fence<'a> {
    fn parse(line: &'a str, number: usize) -> Option<Self> {
        let text = line.trim();
        let mark = text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let (marks, language) = text.split_at(text.len() - text.trim_start_matches(mark).len());
        let fence = Self { number, indent: indent(line), marks, language: language.trim() };
        (marks.len() >= 3 && !language.contains(mark)).then_some(fence)
    }

    fn closes(&self, open: &Self) -> bool {
        self.language.is_empty() && self.marks.starts_with(open.marks)
    }
}

#[derive(Default)]
struct Scanner<'a> {
    lines: Vec<Line>,
    wrapper: Option<Fence<'a>>,
    fence: Option<Fence<'a>>,
    /// The line on which the open comment began.
    comment: Option<usize>,
    /// An Objective was seen outside every fence.
    has_unfenced_order: bool,
}

impl<'a> Scanner<'a> {
    fn scan(raw: &[&'a str], unwrap: bool) -> Self {
        let mut scanner = Self::default();
        for (at, line) in raw.iter().enumerate() {
            let (number, below) = (at + 1, &raw[at + 1..]);
            let marker = Fence::parse(line, number).filter(|_| scanner.comment.is_none());
            match (scanner.fence, marker) {
                (Some(open), Some(marker)) if marker.closes(&open) => {
                    scanner.fence = None;
                    scanner.push(number, Kind::Fence, open.indent, line.trim());
                }
                (Some(open), _) => {
                    let margin = line.bytes().take(open.indent).take_while(|b| b" \t".contains(b)).count();
                    scanner.push(number, Kind::Code, open.indent, &line[margin..]);
                }
                (None, Some(marker)) if unwrap && scanner.is_wrapper(&marker, below) => {
                    scanner.wrapper = scanner.wrapper.xor(Some(marker));
                    scanner.push(number, Kind::Wrapper, 0, "");
                }
                (None, Some(marker)) => {
                    scanner.fence = Some(marker);
                    scanner.push(number, Kind::Fence, marker.indent, line.trim());
                }
                (None, None) => scanner.push_text(line, number, below),
            }
        }
        scanner
    }

    fn push(&mut self, number: usize, kind: Kind, indent: usize, text: &str) {
        self.lines.push(Line { number, kind, indent, text: text.to_owned() });
    }

    fn is_wrapper(&self, marker: &Fence, below: &[&str]) -> bool {
        let Some(open) = &self.wrapper else {
            let mut inside = below.iter().take_while(|line| Fence::parse(line, 0).is_none());
            return ["", "markdown", "md", "text", "txt"].contains(&marker.language.to_lowercase().as_str())
                && inside.any(|line| label::is_section(line.trim(), Section::Objective));
        };
        // Models nest fences of equal width. A bare one opens a block if the line above ends in a colon.
        let above = self.lines.iter().rev().find(|line| line.kind != Kind::Blank);
        let expects_block = above.is_some_and(|line| line.text.trim_end_matches('*').ends_with(':'));
        marker.closes(open) && marker.indent <= open.indent && !expects_block
    }

    fn push_text(&mut self, line: &'a str, number: usize, below: &[&str]) {
        // An order that was copied from a terminal may contain colour codes.
        let plain = (line.contains('\x1b') && !line.contains("``"))
            .then(|| counterfoil_model::text::strip_ansi(line));
        let cleaned = self.clean(plain.as_deref().unwrap_or(line), number, below);
        let text = cleaned.trim();
        // A fence may open at the end of a bullet, right after its keyword.
        if let Some((words, marks)) = line.find("```").map(|at| line.split_at(at))
            && words.trim_end().trim_end_matches('*').ends_with(':')
            && self.comment.is_none()
            && let Some(fence) = Fence::parse(marks, number)
        {
            self.push(number, Kind::Text, indent(line), words.trim());
            self.push(number, Kind::Fence, indent(line), marks.trim());
            let indent = below.first().map_or(0, |first| indent(first));
            self.fence = Some(Fence { indent, ..fence });
        } else if text.is_empty() {
            // A comment between two bullets does not count as a blank line.
            if line.trim().is_empty() && self.comment.is_none() {
                self.push(number, Kind::Blank, 0, "");
            }
        } else if is_rule(text) {
            self.push(number, Kind::Rule, 0, text);
        } else {
            self.has_unfenced_order = self.has_unfenced_order
                || self.wrapper.is_none() && label::is_section(text, Section::Objective);
            for part in label::split_labels(text) {
                self.push(number, Kind::Text, indent(&cleaned), part);
            }
        }
    }

    /// The line without comments, and with plain spaces everywhere but in literal code.
    fn clean(&mut self, line: &str, number: usize, below: &[&str]) -> String {
        // In the middle of a line, `<!--` is a comment only if the same paragraph closes it.
        let last_close = line.rfind("-->");
        let mut paragraph = below.iter().take(50).take_while(|line| !line.trim().is_empty());
        let closed_below = line.contains("<!--") && paragraph.any(|line| line.contains("-->"));
        let (mut kept, mut rest) = (String::with_capacity(line.len()), line);
        while let Some(c) = rest.chars().next() {
            let at = line.len() - rest.len();
            let length = if self.comment.is_some() {
                let Some(end) = rest.find("-->") else { break };
                self.comment = None;
                end + "-->".len()
            } else if rest.starts_with("<!--")
                && (closed_below || last_close > Some(at) || at == line.len() - line.trim_start().len())
            {
                self.comment = Some(number);
                "<!".len()
            } else if c == '`' {
                let span = inline::code_span(rest);
                let length = span.as_ref().map_or(inline::leading_backticks(rest), |span| span.length);
                let literal = span.is_some_and(|span| span.literal);
                let code = rest[..length].chars();
                kept.extend(code.filter_map(|c| if literal { Some(c) } else { normalize_char(c) }));
                length
            } else {
                let is_inner_tab = c == '\t' && !kept.ends_with('\t') && at > 0;
                kept.extend(normalize_char(if is_inner_tab { ' ' } else { c }));
                c.len_utf8()
            };
            rest = &rest[length..];
        }
        kept
    }
}

fn normalize_char(c: char) -> Option<char> {
    match c {
        '\u{200b}' | '\u{2060}' | '\u{feff}' | '\u{ad}' | '\u{1a}' => None,
        _ if c.is_whitespace() && c != '\t' => Some(' '),
        _ => Some(c),
    }
}

fn indent(line: &str) -> usize {
    line.chars().take_while(|c| c.is_whitespace()).map(|c| if c == '\t' { 4 } else { 1 }).sum()
}

fn is_rule(text: &str) -> bool {
    let only = |mark| text.chars().all(|c| c == mark || c == ' ') && text.matches(mark).count() >= 3;
    ['-', '*', '_', '=', '+'].into_iter().any(only)
}
