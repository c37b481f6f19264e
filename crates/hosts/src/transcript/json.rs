//! Picks fields out of a JSON record in one pass, and decodes them only when asked.
//!
//! Most of a transcript's bytes are inside values that nobody reads. A validating parser stops at every
//! escape in them; this one jumps from quote to quote, and checks only that the record is complete. With
//! serde_json in its place (borrowing, with `RawValue` and `IgnoredAny`), a whole audit of real transcripts
//! takes over a quarter more CPU time. serde_json also refuses to decode a lone surrogate.

use std::borrow::Cow;

use super::scan;

/// Deep enough for every shape that the parsers declare, one of which contains itself.
const MAX_DEPTH: usize = 16;

/// A value's source text. Any value is accepted, so a field that changes type loses no record.
#[derive(Clone, Copy, Default)]
pub(crate) struct Json<'a>(&'a str);

/// Something that can be filled from a value. A value of another type leaves it as it was.
pub(crate) trait Shape<'a>: Default {
    /// `None` if the text is cut short or is not JSON.
    fn fill(&mut self, cursor: &mut Cursor<'a>) -> Option<()>;
}

/// The whole of `text` as `T`.
pub(crate) fn parse<'a, T: Shape<'a>>(text: &'a str) -> Option<T> {
    let (mut cursor, mut value) = (Cursor { text, at: 0, depth: 0 }, T::default());
    value.fill(&mut cursor)?;
    cursor.peek().is_none().then_some(value)
}

pub(crate) struct Cursor<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    /// Moves past the closing quote of a string that has been opened.
    #[inline]
    fn close_string(&mut self) -> Option<()> {
        scan::string_end(self.text.as_bytes(), self.at).map(|end| self.at = end)
    }

    /// Moves past one value, and returns its text.
    #[inline]
    pub fn skip(&mut self) -> Option<&'a str> {
        let (first, start, bytes) = (self.peek()?, self.at, self.text.as_bytes());
        self.at += 1;
        match first {
            b'"' => self.close_string()?,
            b'{' | b'[' => self.at = scan::container_end(bytes, self.at)?,
            b't' | b'f' | b'n' | b'-' | b'0'..=b'9' => {
                let inner = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'+' | b'-');
                self.at += bytes[self.at..].iter().take_while(inner).count();
            }
            _ => return None,
        }
        self.text.get(start..self.at)
    }

    #[inline]
    fn each(&mut self, [open, close]: [u8; 2], mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        if self.depth == MAX_DEPTH || !self.eat(open) {
            return self.skip().map(drop);
        }
        self.depth += 1;
        let mut more = self.peek()? != close;
        while more {
            item(self)?;
            more = self.eat(b',');
        }
        self.depth -= 1;
        self.eat(close).then_some(())
    }

    /// Calls `field` with each key of an object. It must move past that key's value.
    #[inline]
    pub fn fields(&mut self, mut field: impl FnMut(&'a str, &mut Self) -> Option<()>) -> Option<()> {
        self.each(*b"{}", |cursor| {
            let start = cursor.eat(b'"').then_some(cursor.at)?;
            cursor.close_string()?;
            let key = cursor.text.get(start..cursor.at - 1)?;
            cursor.eat(b':').then_some(())?;
            field(key, cursor)
        })
    }
}

impl<'a> Shape<'a> for Json<'a> {
    fn fill(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        cursor.skip().map(|text| self.0 = if text == "null" { "" } else { text })
    }
}

impl<'a, T: Shape<'a>> Shape<'a> for Vec<T> {
    fn fill(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        cursor.each(*b"[]", |cursor| {
            // Other values would only fill memory with empty elements.
            if !matches!(cursor.peek()?, b'{' | b'"') {
                return cursor.skip().map(drop);
            }
            self.push(T::default());
            self.last_mut()?.fill(cursor)
        })
    }
}

impl<'a, T: Shape<'a>> Shape<'a> for Option<Box<T>> {
    fn fill(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        self.get_or_insert_default().fill(cursor)
    }
}

/// A value as `T`, with its source text.
#[derive(Default)]
pub(crate) struct WithSource<'a, T>(pub T, pub Json<'a>);

impl<'a, T: Shape<'a>> Shape<'a> for WithSource<'a, T> {
    fn fill(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        let start = cursor.peek().map(|_| cursor.at)?;
        self.0.fill(cursor)?;
        cursor.text.get(start..cursor.at).map(|text| self.1 = Json(text))
    }
}

/// An object whose keys are data.
#[derive(Default)]
pub(crate) struct Entries<'a, T>(pub Vec<(Cow<'a, str>, T)>);

impl<'a, T: Shape<'a>> Shape<'a> for Entries<'a, T> {
    fn fill(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        cursor.fields(|key, cursor| {
            self.0.push((unescape(key), T::default()));
            self.0.last_mut()?.1.fill(cursor)
        })
    }
}

/// Declares a record's fields, each optional and each a [`Json`] unless another type is given.
macro_rules! shape {
    ($name:ident { $($field:ident $(= $key:literal)? $(: $type:ty)?),* $(,)? }) => {
        #[derive(Default)]
        struct $name<'a> {
            $($field: shape!(@type 'a $($type)?),)*
        }

        impl<'a> $crate::transcript::json::Shape<'a> for $name<'a> {
            fn fill(&mut self, cursor: &mut $crate::transcript::json::Cursor<'a>) -> Option<()> {
                cursor.fields(|key, cursor| {
                    $(if key == shape!(@key $field $($key)?) {
                        return $crate::transcript::json::Shape::fill(&mut self.$field, cursor);
                    })*
                    cursor.skip().map(drop)
                })
            }
        }
    };
    (@type $life:lifetime) => { $crate::transcript::json::Json<$life> };
    (@type $life:lifetime $type:ty) => { $type };
    (@key $field:ident) => { stringify!($field) };
    (@key $field:ident $key:literal) => { $key };
}
pub(crate) use shape;

shape!(TextPart { text });

impl<'a> Json<'a> {
    pub fn raw(self) -> &'a str {
        self.0
    }

    pub fn is_set(self) -> bool {
        !self.0.is_empty()
    }

    pub fn or(self, other: Self) -> Self {
        if self.is_set() { self } else { other }
    }

    pub fn is_true(self) -> bool {
        self.0 == "true"
    }

    pub fn int(self) -> Option<i32> {
        self.0.parse().ok()
    }

    /// A string's text with its escapes left in: enough for names and kinds.
    pub fn name(self) -> &'a str {
        self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or("")
    }

    /// A string's text; empty for any other value.
    pub fn string(self) -> Cow<'a, str> {
        unescape(self.name())
    }

    /// A string, or the `text` of each part in a list.
    pub fn text(self) -> Cow<'a, str> {
        if !self.0.starts_with('[') {
            return self.string();
        }
        let parts = self.parse::<Vec<TextPart>>().into_iter().map(|part| part.text.string());
        parts.filter(|text| !text.is_empty()).reduce(|all, text| all + "\n" + text).unwrap_or_default()
    }

    /// The value as `T`, or `T`'s default if it has another shape.
    pub fn parse<T: Shape<'a>>(self) -> T {
        parse(self.0).unwrap_or_default()
    }
}

/// JavaScript hosts cut text between the halves of a surrogate pair: a lone half becomes U+FFFD.
fn unescape(mut rest: &str) -> Cow<'_, str> {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut text = String::new();
    while let Some(at) = scan::backslash(rest.as_bytes()) {
        if text.is_empty() {
            text.reserve(rest.len());
        }
        text.push_str(&rest[..at]);
        rest = &rest[at..];
        if let Some(more) = rest.strip_prefix("\\n") {
            text.push('\n');
            rest = more;
            continue;
        }
        let (decoded, length) = match rest.as_bytes().get(1) {
            Some(b't') => ('\t', 2),
            Some(b'r') => ('\r', 2),
            Some(b'b') => ('\u{8}', 2),
            Some(b'f') => ('\u{c}', 2),
            Some(byte @ (b'"' | b'\\' | b'/')) => (char::from(*byte), 2),
            _ => match unit(rest)
                .and_then(|first| char::decode_utf16([first].into_iter().chain(unit(&rest[6..]))).next())
            {
                Some(Ok(decoded)) => (decoded, 6 * decoded.len_utf16()),
                Some(Err(_)) => (char::REPLACEMENT_CHARACTER, 6),
                None => ('\\', 1),
            },
        };
        text.push(decoded);
        rest = &rest[length..];
    }
    if text.is_empty() { rest.into() } else { (text + rest).into() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    shape!(Sample { text, list: Vec<TextPart<'a>> });

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

        #[test]
        fn reads_what_serde_json_writes_and_rejects_every_prefix(
            text in r#"([\\"{}\[\],:\n\x00-\x1f]|\PC){0,90}"#,
            pretty: bool,
        ) {
            let value = json!({"a": [{&text: text}, -1.5e30, null], "list": [{"text": text}], "text": text});
            let source = if pretty { format!("{value:#}") } else { value.to_string() };
            let sample: Sample = parse(&source).unwrap();
            prop_assert_eq!(sample.text.string(), text.as_str());
            prop_assert_eq!(sample.list[0].text.string(), text.as_str());
            for (end, _) in source.char_indices() {
                prop_assert!(parse::<Sample>(&source[..end]).is_none());
            }
        }
    }

    #[test]
    fn surrogates_are_joined_and_a_lone_half_is_replaced() {
        assert_eq!(unescape(r"\ud83d\ude00 \ud83d \u00e9\ud83d\u0041 \u12"), "😀 \u{fffd} é\u{fffd}A \\u12");
    }
}
