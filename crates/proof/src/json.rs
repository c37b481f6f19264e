//! Strict JSON and its canonical form: RFC 8785, except that integers keep all their digits.
//!
//! `serde_json::Value` rounds long integers and lets the last duplicate key win. Either would give two values
//! one signature. A visitor over `RawValue` avoids both, but takes 2.7 times the instructions on a 1 KB
//! reply, and reports errors at other positions. The search for proofs also needs to know how far a failed
//! parse got.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::Range;

pub(crate) const MAX_DEPTH: usize = 128;

/// Why some text has no canonical form.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum JsonError {
    #[error("it is not valid JSON at byte {0}")]
    Syntax(usize),
    #[error("it is nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("an object has the same key twice")]
    DuplicateKey,
    #[error("a number is too large for a double")]
    NumberTooLarge,
}

/// A value as it was written: numbers are their text, and objects keep order and duplicates.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Json<'a> {
    /// `true`, `false` or `null`.
    Literal(&'a str),
    Number(&'a str),
    String(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
}

/// The canonical form of a JSON text, which is what gets signed.
pub fn canonical(text: &str) -> Result<String, JsonError> {
    let mut out = String::with_capacity(text.len());
    write_canonical(text, &mut out)?;
    Ok(out)
}

pub(crate) fn write_canonical(text: &str, out: &mut String) -> Result<(), JsonError> {
    let mut reader = Reader { text, at: 0 };
    Canonicaliser { out, members: Vec::with_capacity(16), scratch: String::new() }
        .value(&mut reader, MAX_DEPTH)?;
    if reader.peek().is_some() { Err(reader.error()) } else { Ok(()) }
}

/// Writes as it reads and builds no tree, since it runs on every reply.
struct Canonicaliser<'a, 'out> {
    out: &'out mut String,
    /// For each member of the objects that are open, its key and where it was written.
    members: Vec<(Cow<'a, str>, Range<usize>)>,
    scratch: String,
}

impl<'a> Canonicaliser<'a, '_> {
    fn value(&mut self, reader: &mut Reader<'a>, depth: usize) -> Result<(), JsonError> {
        match reader.peek() {
            Some(b'{') if depth > 0 => self.object(reader, depth - 1)?,
            Some(b'[') if depth > 0 => {
                self.out.push('[');
                let items =
                    reader.list(b']', |reader| self.value(reader, depth - 1).map(|()| self.out.push(',')))?;
                self.out.truncate(self.out.len() - items.len().min(1));
                self.out.push(']');
            }
            Some(b'"') => drop(self.string(reader)?),
            Some(b'-' | b'0'..=b'9') => write_number(reader.number()?, self.out)?,
            _ => reader.value(0)?.write_verbatim(self.out),
        }
        Ok(())
    }

    fn string(&mut self, reader: &mut Reader<'a>) -> Result<Cow<'a, str>, JsonError> {
        let text = reader.string()?;
        match &text {
            Cow::Borrowed(plain) => self.out.extend(["\"", plain, "\""]),
            Cow::Owned(unescaped) => write_string(unescaped, self.out),
        }
        Ok(text)
    }

    /// Writes the members in input order, and then again sorted.
    fn object(&mut self, reader: &mut Reader<'a>, depth: usize) -> Result<(), JsonError> {
        self.out.push('{');
        let (start, first) = (self.out.len(), self.members.len());
        reader.list(b'}', |reader| {
            let from = self.out.len() - start;
            let key = self.string(reader)?;
            reader.colon()?;
            self.out.push(':');
            self.value(reader, depth)?;
            self.members.push((key, from..self.out.len() - start));
            Ok(())
        })?;
        let members = &mut self.members[first..];
        members.sort_unstable_by(|a, b| compare_utf16(&a.0, &b.0));
        if members.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Err(JsonError::DuplicateKey);
        }
        self.out[start..].clone_into(&mut self.scratch);
        self.out.truncate(start);
        for (index, (_, written)) in self.members.drain(first..).enumerate() {
            self.out.extend([if index > 0 { "," } else { "" }, &self.scratch[written]]);
        }
        self.out.push('}');
        Ok(())
    }
}

impl<'a> Json<'a> {
    pub fn parse(text: &'a str, depth: usize) -> Result<Self, JsonError> {
        let mut reader = Reader { text, at: 0 };
        let value = reader.value(depth)?;
        if reader.peek().is_some() { Err(reader.error()) } else { Ok(value) }
    }

    /// The value that `text` starts with, and how many bytes were read, whether or not there was one.
    /// There is room for the deepest signed data inside an envelope inside a report.
    pub fn parse_prefix(text: &'a str) -> (Option<Self>, usize) {
        let mut reader = Reader { text, at: 0 };
        (reader.value(MAX_DEPTH + 8).ok(), reader.at)
    }

    /// The member of this name, unless there are several.
    pub fn get(&self, name: &str) -> Option<&Self> {
        let Self::Object(members) = self else { return None };
        let mut named = members.iter().filter(|(key, _)| key == name);
        named.next().filter(|_| named.next().is_none()).map(|(_, value)| value)
    }

    pub fn has(&self, name: &str) -> bool {
        matches!(self, Self::Object(members) if members.iter().any(|(key, _)| key == name))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn children(&self) -> Vec<&Self> {
        match self {
            Self::Array(items) => items.iter().collect(),
            Self::Object(members) => members.iter().map(|(_, value)| value).collect(),
            _ => Vec::new(),
        }
    }

    /// Appends the canonical form.
    pub fn write_canonical(&self, out: &mut String) -> Result<(), JsonError> {
        let mut text = String::new();
        self.write_verbatim(&mut text);
        write_canonical(&text, out)
    }

    fn write_verbatim(&self, out: &mut String) {
        match self {
            Self::Literal(text) | Self::Number(text) => out.push_str(text),
            Self::String(text) => write_string(text, out),
            Self::Array(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    out.push_str(if index > 0 { "," } else { "" });
                    item.write_verbatim(out);
                }
                out.push(']');
            }
            Self::Object(members) => {
                out.push('{');
                for (index, (key, value)) in members.iter().enumerate() {
                    out.push_str(if index > 0 { "," } else { "" });
                    write_string(key, out);
                    out.push(':');
                    value.write_verbatim(out);
                }
                out.push('}');
            }
        }
    }
}

/// UTF-16 order is UTF-8 order, except that U+E000 to U+FFFF (lead bytes EE and EF) come last.
fn compare_utf16(a: &str, b: &str) -> Ordering {
    let rank = |byte: u8| if matches!(byte, 0xee | 0xef) { byte + 0x10 } else { byte };
    a.bytes().map(rank).cmp(b.bytes().map(rank))
}

fn write_number(digits: &str, out: &mut String) -> Result<(), JsonError> {
    if digits.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit()) {
        out.push_str(if digits == "-0" { "0" } else { digits });
        return Ok(());
    }
    let number = digits.parse().ok().filter(|n: &f64| n.is_finite()).ok_or(JsonError::NumberTooLarge)?;
    out.push_str(ryu_js::Buffer::new().format_finite(number));
    Ok(())
}

fn needs_escape(byte: u8) -> bool {
    byte < 0x20 || byte == b'"' || byte == b'\\'
}

/// `serde_json` escapes exactly what RFC 8785 requires, in the same spelling.
pub(crate) fn write_string(text: &str, out: &mut String) {
    if text.bytes().any(needs_escape) {
        out.push_str(&serde_json::to_string(text).expect("a string always serialises"));
    } else {
        out.extend(["\"", text, "\""]);
    }
}

/// The character that an escape stands for, and the escape's length. `text` follows the backslash.
pub(crate) fn parse_escape(text: &str) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 4).filter(|digits| digits.bytes().all(|b| b.is_ascii_hexdigit()))?;
        u16::from_str_radix(digits, 16).ok()
    };
    let short = match text.bytes().next()? {
        byte @ (b'"' | b'\\' | b'/') => char::from(byte),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'u' => {
            let first = unit(1)?;
            if let Some(c) = char::from_u32(first.into()) {
                return Some((c, 5));
            }
            text.get(5..7).filter(|next| *next == "\\u")?;
            return Some((char::decode_utf16([first, unit(7)?]).next()?.ok()?, 11));
        }
        _ => return None,
    };
    Some((short, 1))
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Reader<'a> {
    fn error(&self) -> JsonError {
        JsonError::Syntax(self.at)
    }

    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn peek(&mut self) -> Option<u8> {
        while matches!(self.byte(), Some(b' ' | b'\n' | b'\r' | b'\t')) {
            self.at += 1;
        }
        self.byte()
    }

    /// Consumes the next byte if it is one of `any`, without skipping white space.
    fn eat(&mut self, any: &[u8]) -> bool {
        let found = self.byte().is_some_and(|byte| any.contains(&byte));
        self.at += usize::from(found);
        found
    }

    fn eat_punctuation(&mut self, mark: u8) -> bool {
        let found = self.peek() == Some(mark);
        self.at += usize::from(found);
        found
    }

    fn value(&mut self, depth: usize) -> Result<Json<'a>, JsonError> {
        match self.peek() {
            Some(b'{' | b'[') if depth == 0 => Err(JsonError::TooDeep),
            Some(b'[') => self.list(b']', |reader| reader.value(depth - 1)).map(Json::Array),
            Some(b'{') => self.list(b'}', |reader| reader.member(depth - 1)).map(Json::Object),
            Some(b'"') => self.string().map(Json::String),
            Some(b'-' | b'0'..=b'9') => self.number().map(Json::Number),
            _ => {
                let rest = &self.text[self.at..];
                let word = ["true", "false", "null"].into_iter().find(|word| rest.starts_with(word));
                word.inspect(|word| self.at += word.len()).map(Json::Literal).ok_or_else(|| self.error())
            }
        }
    }

    fn member(&mut self, depth: usize) -> Result<(Cow<'a, str>, Json<'a>), JsonError> {
        let key = self.string()?;
        self.colon()?;
        Ok((key, self.value(depth)?))
    }

    fn colon(&mut self) -> Result<(), JsonError> {
        if self.eat_punctuation(b':') { Ok(()) } else { Err(self.error()) }
    }

    fn list<T>(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<T, JsonError>,
    ) -> Result<Vec<T>, JsonError> {
        self.at += 1;
        let mut items = Vec::new();
        while !self.eat_punctuation(close) {
            if !items.is_empty() && !self.eat_punctuation(b',') {
                return Err(self.error());
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn string(&mut self) -> Result<Cow<'a, str>, JsonError> {
        if !self.eat_punctuation(b'"') {
            return Err(self.error());
        }
        let mut unescaped = String::new();
        loop {
            let rest = &self.text[self.at..];
            let plain = &rest[..rest.bytes().position(needs_escape).unwrap_or(rest.len())];
            self.at += plain.len();
            if self.eat(b"\"") {
                return Ok(if unescaped.is_empty() { plain.into() } else { (unescaped + plain).into() });
            }
            if !self.eat(b"\\") {
                return Err(self.error());
            }
            let (c, length) = parse_escape(&self.text[self.at..]).ok_or_else(|| self.error())?;
            unescaped.push_str(plain);
            unescaped.push(c);
            self.at += length;
        }
    }

    fn digits(&mut self) -> Result<(), JsonError> {
        let start = self.at;
        while self.byte().is_some_and(|byte| byte.is_ascii_digit()) {
            self.at += 1;
        }
        if self.at > start { Ok(()) } else { Err(self.error()) }
    }

    fn number(&mut self) -> Result<&'a str, JsonError> {
        let start = self.at;
        self.eat(b"-");
        if !self.eat(b"0") {
            self.digits()?;
        }
        if self.eat(b".") {
            self.digits()?;
        }
        if self.eat(b"eE") {
            self.eat(b"+-");
            self.digits()?;
        }
        Ok(&self.text[start..self.at])
    }
}
