//! A JSON value that is decoded only when asked. Most of a transcript's bytes never are.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::{Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// Accepts any value, so that a field that changes type in a new version loses no record.
#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct Json<'a>(#[serde(borrow)] Option<&'a RawValue>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct TextPart<'a> {
    #[serde(borrow)]
    text: Json<'a>,
}

impl<'a> Json<'a> {
    pub fn raw(self) -> &'a str {
        self.0.map_or("", RawValue::get)
    }

    pub fn is_set(self) -> bool {
        self.0.is_some()
    }

    pub fn is_true(self) -> bool {
        self.raw() == "true"
    }

    pub fn int(self) -> Option<i32> {
        self.raw().parse().ok()
    }

    /// A string's text with its escapes left in: enough for names and kinds.
    pub fn name(self) -> &'a str {
        self.raw().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or("")
    }

    /// A string's text; empty for any other value.
    pub fn string(self) -> Cow<'a, str> {
        let inner = self.name();
        if !inner.contains('\\') {
            return Cow::Borrowed(inner);
        }
        // JavaScript hosts cut text between the halves of a surrogate pair, which only bytes can hold.
        let mut json = serde_json::Deserializer::from_str(self.raw());
        Cow::Owned(json.deserialize_bytes(LossyText).unwrap_or_default())
    }

    /// A string, or the `text` of each part in a list.
    pub fn text(self) -> Cow<'a, str> {
        if !self.raw().starts_with('[') {
            return self.string();
        }
        let parts: Vec<TextPart> = self.parse();
        let texts: Vec<_> = parts.iter().map(|part| part.text.string()).filter(|t| !t.is_empty()).collect();
        Cow::Owned(texts.join("\n"))
    }

    /// The value as `T`, or `T`'s default if it has another shape.
    pub fn parse<T: Deserialize<'a> + Default>(self) -> T {
        serde_json::from_str(self.raw()).unwrap_or_default()
    }
}

struct LossyText;

impl Visitor<'_> for LossyText {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(match str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(_) => String::from_utf8_lossy(bytes).into_owned(),
        })
    }
}

/// A list, read in the same pass as its record. A string in its place reads as `None`.
pub(super) struct List<T>(pub Option<Vec<T>>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = List<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a list or a string")
            }

            fn visit_str<E>(self, _: &str) -> Result<List<T>, E> {
                Ok(List(None))
            }

            fn visit_bytes<E>(self, _: &[u8]) -> Result<List<T>, E> {
                Ok(List(None))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<List<T>, A::Error> {
                let mut list = Vec::new();
                while let Some(item) = items.next_element()? {
                    list.push(item);
                }
                Ok(List(Some(list)))
            }
        }

        // Asking for bytes takes a list or a string, and lets a string hold half a surrogate pair.
        deserializer.deserialize_bytes(Items(PhantomData))
    }
}

/// Declares a record's fields, each optional and each a [`Json`] unless another type is given.
macro_rules! shape {
    ($name:ident { $($field:ident $(= $key:literal)? $(: $type:ty)?),* $(,)? }) => {
        #[derive(Default, serde::Deserialize)]
        #[serde(default)]
        struct $name<'a> {
            $(#[serde(borrow $(, rename = $key)?)] $field: shape!(@type 'a $($type)?),)*
        }
    };
    (@type $life:lifetime) => { $crate::read::json::Json<$life> };
    (@type $life:lifetime $type:ty) => { $type };
}
pub(super) use shape;
