//! Rewrites almost-JSON as JSON. Where the text can be read in several ways, a `Style` picks one.
//!
//! A wrong guess is harmless: it yields data that the signature does not match.

use crate::json::{self, MAX_DEPTH};

/// One way to read the strings of a damaged text.
#[derive(Debug, Clone, Copy)]
pub(super) struct Style {
    /// Strings may hold quotation marks that nobody escaped.
    bare_quotes: bool,
    /// A backslash is only a backslash, because the string was printed rather than encoded.
    bare_backslashes: bool,
    /// What a raw line break in a string stands for.
    line_break: &'static str,
}

const fn style(bare_quotes: bool, bare_backslashes: bool, line_break: &'static str) -> Style {
    Style { bare_quotes, bare_backslashes, line_break }
}

/// The most likely first.
pub(super) const STYLES: [Style; 7] = [
    style(false, false, "\n"),
    style(true, false, "\n"),
    style(true, true, "\n"),
    style(false, true, "\n"),
    style(false, false, ""),
    style(false, false, " "),
    style(false, false, "\r\n"),
];

/// The value that `text` starts with, as strict JSON, and how many bytes were read in any case.
pub(super) fn repair(text: &str, style: Style) -> (Option<String>, usize) {
    let mut repairer = Repairer { rest: text, out: String::new(), style };
    let repaired = repairer.value(MAX_DEPTH + 8).map(|()| repairer.out);
    (repaired, text.len() - repairer.rest.len())
}

fn closing_quote(open: char) -> Option<char> {
    match open {
        '"' | '\'' | '”' => Some(open),
        '“' => Some('”'),
        '‘' => Some('’'),
        _ => None,
    }
}

struct Repairer<'a> {
    rest: &'a str,
    out: String,
    style: Style,
}

impl<'a> Repairer<'a> {
    /// The next character after white space and comments.
    fn peek(&mut self) -> Option<char> {
        loop {
            self.rest = self.rest.trim_start();
            let end = match self.rest.as_bytes() {
                [b'/', b'/', ..] | [b'#', ..] => "\n",
                [b'/', b'*', ..] => "*/",
                _ => return self.rest.chars().next(),
            };
            self.rest = self.rest.split_once(end).map_or("", |(_, after)| after);
        }
    }

    fn next(&mut self) -> Option<char> {
        self.rest.chars().next().inspect(|c| self.rest = &self.rest[c.len_utf8()..])
    }

    fn word(&mut self) -> Option<&'a str> {
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && !"_$+-.".contains(c));
        let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        Some(word).filter(|word| !word.is_empty())
    }

    fn value(&mut self, depth: usize) -> Option<()> {
        match self.peek()? {
            '{' => self.list('}', depth.checked_sub(1)?),
            '[' => self.list(']', depth.checked_sub(1)?),
            c if closing_quote(c).is_some() => self.string(false),
            _ => {
                let word = match self.word()? {
                    "true" | "True" => "true",
                    "false" | "False" => "false",
                    "null" | "None" => "null",
                    number => json::Json::parse(number, 0).ok().map(|_| number)?,
                };
                self.out.push_str(word);
                Some(())
            }
        }
    }

    /// Commas may be missing or extra, and the end of the text or of a code fence closes everything.
    fn list(&mut self, close: char, depth: usize) -> Option<()> {
        let open = self.next()?;
        self.out.push(open);
        let empty = self.out.len();
        while let Some(c) = self.peek().filter(|c| *c != '`') {
            if c == close || c == ',' {
                self.next();
                if c == close {
                    break;
                }
                continue;
            }
            if self.out.len() > empty {
                self.out.push(',');
            }
            if close == '}' {
                self.key(c)?;
            }
            self.value(depth)?;
        }
        self.out.push(close);
        Some(())
    }

    fn key(&mut self, first: char) -> Option<()> {
        if closing_quote(first).is_some() {
            self.string(true)?;
        } else {
            json::write_string(self.word()?, &mut self.out);
        }
        self.peek().filter(|c| *c == ':')?;
        self.next();
        self.out.push(':');
        Some(())
    }

    fn string(&mut self, is_key: bool) -> Option<()> {
        let close = closing_quote(self.next()?)?;
        let mut text = String::new();
        // Bare quotes come in pairs, and often belong to JSON inside the string, whose brackets pair too.
        let (mut quoted, mut brackets) = (false, 0_usize);
        loop {
            let c = self.next()?;
            match c {
                _ if c == close => {
                    let ends_value = || {
                        let after = self.rest.trim_start();
                        !quoted && brackets == 0 && (after.is_empty() || after.starts_with([',', '}', ']']))
                    };
                    if is_key || !self.style.bare_quotes || ends_value() {
                        break;
                    }
                    quoted ^= !(self.style.bare_backslashes && text.ends_with('\\'));
                    text.push(c);
                }
                '\\' if !self.style.bare_backslashes => text.push(self.escape()),
                '\r' if self.rest.starts_with('\n') => {}
                '\n' => text.push_str(self.style.line_break),
                _ => {
                    match c {
                        '{' | '[' if !quoted => brackets += 1,
                        '}' | ']' if !quoted => brackets = brackets.saturating_sub(1),
                        _ => {}
                    }
                    text.push(c);
                }
            }
        }
        json::write_string(&text, &mut self.out);
        Some(())
    }

    /// JSON's escapes and those that Python adds. Any other backslash is literal.
    fn escape(&mut self) -> char {
        let hex = |digits: usize| {
            let code = u32::from_str_radix(self.rest.get(1..=digits)?, 16).ok()?;
            Some((char::from_u32(code)?, digits + 1))
        };
        let read = match self.rest.bytes().next() {
            Some(b'\'') => Some(('\'', 1)),
            Some(b'x') => hex(2),
            Some(b'U') => hex(8),
            _ => json::parse_escape(self.rest),
        };
        let (c, length) = read.unwrap_or(('\\', 0));
        self.rest = &self.rest[length..];
        c
    }
}

#[cfg(test)]
mod tests {
    use counterfoil_testing::table;

    use super::*;

    #[test]
    fn each_style_reads_a_damaged_string_in_its_own_way() {
        let [plain, quotes, printed, backslashes, joined, ..] = STYLES;
        let rows = [
            ((plain, "[‘a’, 'b\\U0001f600', # c\n 1 // d\n]"), r#"["a","b😀",1]"#),
            ((plain, "[\"a\rb\r\nc\"]"), r#"["a\rb\nc"]"#),
            ((plain, r#"["a" "b\n"]"#), r#"["a","b\n"]"#),
            ((joined, "[\"a\nb\"]"), r#"["ab"]"#),
            ((backslashes, r#"["a\n"]"#), r#"["a\\n"]"#),
            ((quotes, r#"{"k": "say "a", "b" twice"}"#), r#"{"k":"say \"a\", \"b\" twice"}"#),
            ((quotes, r#"["[1, ",", 2]"]"#), r#"["[1, \",\", 2]"]"#),
            ((quotes, r#"["{a", b"} c"]"#), r#"["{a\", b\"} c"]"#),
            ((quotes, r#"["a "[" b"]"#), r#"["a \"[\" b"]"#),
            ((quotes, r#"["["]"", x"]"]"#), r#"["[\"]\"\", x\"]"]"#),
            ((quotes, r#"["a \\"b", c"]"#), r#"["a \\\"b\", c"]"#),
            ((printed, r#"["a \" b", "c"]"#), r#"["a \\\" b","c"]"#),
            ((printed, r#"["a "b", c"]"#), r#"["a \"b\", c"]"#),
        ];
        table(&rows, |(style, text)| repair(text, style).0.unwrap_or_default());
    }

    #[test]
    fn nesting_is_limited_to_the_deepest_data_plus_its_envelope() {
        let is_repaired = |depth| repair(&"[".repeat(depth), STYLES[0]).0.is_some();
        assert_eq!([MAX_DEPTH + 8, MAX_DEPTH + 9].map(is_repaired), [true, false]);
    }
}
