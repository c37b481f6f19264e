//! Sorts a file's lines into text and code, and takes out what is only packaging: comments, odd
//! spaces, and a fence or quotation around a whole order.

use super::label::{self, Section};
use super::{Report, inline};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    Blank,
    /// A line across the page.
    Rule,
    /// An edge of a fence around a whole order.
    Wrapper,
    /// An edge of a block of code.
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

pub fn lines(raw: &[&str], report: &mut Report) -> Vec<Line> {
    let is_objective = |line: &&str| label::names(line.trim(), Section::Objective);
    let quoted = !raw.iter().any(is_objective) && raw.iter().any(|line| is_objective(&unquoted(line)));
    let raw: Vec<&str> = raw.iter().map(|line| if quoted { unquoted(line) } else { line }).collect();
    // A fence is packaging only if no order stands outside one. Otherwise it holds an example.
    let mut scan = Scan::over(&raw, true);
    if scan.bare_order && scan.lines.iter().any(|line| line.kind == Kind::Wrapper) {
        scan = Scan::over(&raw, false);
    }
    if let Some(fence) = scan.fence {
        report.refuse(fence.number, "this code fence is never closed", "```sh\ncargo test\n```");
    }
    if let Some(number) = scan.comment {
        report.refuse(number, "this comment is never closed", "<!-- a comment -->");
    }
    scan.lines
}

fn unquoted(line: &str) -> &str {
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
    fn on(line: &'a str, number: usize) -> Option<Self> {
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
struct Scan<'a> {
    lines: Vec<Line>,
    wrapper: Option<Fence<'a>>,
    fence: Option<Fence<'a>>,
    /// The line on which the open comment began.
    comment: Option<usize>,
    /// An Objective was seen outside every fence.
    bare_order: bool,
}

impl<'a> Scan<'a> {
    fn over(raw: &[&'a str], unwrap: bool) -> Self {
        let mut scan = Self::default();
        for (at, line) in raw.iter().enumerate() {
            let (number, below) = (at + 1, &raw[at + 1..]);
            let edge = Fence::on(line, number).filter(|_| scan.comment.is_none());
            match (scan.fence, edge) {
                (Some(open), Some(edge)) if edge.closes(&open) => {
                    scan.fence = None;
                    scan.push(number, Kind::Fence, open.indent, line.trim());
                }
                (Some(open), _) => {
                    let margin = line.bytes().take(open.indent).take_while(|b| b" \t".contains(b)).count();
                    scan.push(number, Kind::Code, open.indent, &line[margin..]);
                }
                (None, Some(edge)) if unwrap && scan.is_wrapper(&edge, below) => {
                    scan.wrapper = scan.wrapper.xor(Some(edge));
                    scan.push(number, Kind::Wrapper, 0, "");
                }
                (None, Some(edge)) => {
                    scan.fence = Some(edge);
                    scan.push(number, Kind::Fence, edge.indent, line.trim());
                }
                (None, None) => scan.text(line, number, below),
            }
        }
        scan
    }

    fn push(&mut self, number: usize, kind: Kind, indent: usize, text: &str) {
        self.lines.push(Line { number, kind, indent, text: text.to_owned() });
    }

    fn is_wrapper(&self, edge: &Fence, below: &[&str]) -> bool {
        let Some(open) = &self.wrapper else {
            let mut inside = below.iter().take_while(|line| Fence::on(line, 0).is_none());
            return ["", "markdown", "md", "text", "txt"].contains(&edge.language.to_lowercase().as_str())
                && inside.any(|line| label::names(line.trim(), Section::Objective));
        };
        // Models nest fences of one width. A bare one opens a block if the line above asks for one.
        let above = self.lines.iter().rev().find(|line| line.kind != Kind::Blank);
        let awaited = above.is_some_and(|line| line.text.trim_end_matches('*').ends_with(':'));
        edge.closes(open) && edge.indent <= open.indent && !awaited
    }

    fn text(&mut self, line: &'a str, number: usize, below: &[&str]) {
        // Colours come along when an order is copied from a terminal.
        let plain = (line.contains('\x1b') && !line.contains("``"))
            .then(|| counterfoil_model::text::strip_ansi(line));
        let cleaned = self.clean(plain.as_deref().unwrap_or(line), number, below);
        let text = cleaned.trim();
        // A fence may open at the end of a bullet, right after its check word.
        if let Some((words, marks)) = line.find("```").map(|at| line.split_at(at))
            && words.trim_end().trim_end_matches('*').ends_with(':')
            && self.comment.is_none()
            && let Some(fence) = Fence::on(marks, number)
        {
            self.push(number, Kind::Text, indent(line), words.trim());
            self.push(number, Kind::Fence, indent(line), marks.trim());
            let indent = below.first().map_or(0, |first| indent(first));
            self.fence = Some(Fence { indent, ..fence });
        } else if text.is_empty() {
            // A comment between two bullets does not part them.
            if line.trim().is_empty() && self.comment.is_none() {
                self.push(number, Kind::Blank, 0, "");
            }
        } else if is_rule(text) {
            self.push(number, Kind::Rule, 0, text);
        } else {
            self.bare_order =
                self.bare_order || self.wrapper.is_none() && label::names(text, Section::Objective);
            for part in label::side_by_side(text) {
                self.push(number, Kind::Text, indent(&cleaned), part);
            }
        }
    }

    /// The line without comments, and with plain spaces everywhere but in literal code.
    fn clean(&mut self, line: &str, number: usize, below: &[&str]) -> String {
        // In the middle of a line, `<!--` is a comment only if the same paragraph closes it.
        let last_close = line.rfind("-->");
        let closed_below = line.contains("<!--")
            && below
                .iter()
                .take(50)
                .take_while(|line| !line.trim().is_empty())
                .any(|line| line.contains("-->"));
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
                let span = inline::code(rest);
                let length = span.as_ref().map_or(inline::ticks(rest), |span| span.length);
                let literal = span.is_some_and(|span| span.literal);
                kept.extend(rest[..length].chars().filter_map(|c| if literal { Some(c) } else { plain(c) }));
                length
            } else {
                kept.extend(plain(if c == '\t' && !kept.ends_with('\t') && at > 0 { ' ' } else { c }));
                c.len_utf8()
            };
            rest = &rest[length..];
        }
        kept
    }
}

fn plain(c: char) -> Option<char> {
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
