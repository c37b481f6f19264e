//! Codes and kinds that a later version stored, and that this one does not know.
//!
//! Each stored enum ends in a variant that preserves them, so adding a code is adding a variant. What a
//! reader may do with it is decided in `rules`.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, MapDeserializer};
use serde::{Deserialize, Serialize, Serializer, de};
use serde_json::Value;

use crate::error::Refusal;
use crate::macros::refusal;

const MAX_NAME: usize = 40;

/// `what` completes "this version does not know".
pub(crate) fn needs_upgrade(what: impl fmt::Display) -> Refusal {
    refusal!(NeedsUpgrade, "this version of foil does not know {what}", "upgrade Counterfoil")
}

/// Lower-case letters, digits and dashes, as in every code. It is safe to print, and `Copy` as the codes are.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub struct UnknownCode([u8; MAX_NAME]);

impl UnknownCode {
    fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default().trim_end_matches('\0')
    }
}

impl TryFrom<String> for UnknownCode {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        if name.is_empty() || name.len() > MAX_NAME || !name.bytes().all(is_plain) {
            return Err("not a code");
        }
        Ok(Self(std::array::from_fn(|at| name.as_bytes().get(at).copied().unwrap_or(0))))
    }
}

impl Serialize for UnknownCode {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl fmt::Debug for UnknownCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A kind with fields of its own.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UnknownKind {
    name: UnknownCode,
    pub stored: Value,
}

/// The one entry of an object that names its kind.
type Tag<'a> = MapAccessDeserializer<MapDeserializer<'a, std::iter::Once<(&'a str, &'a str)>, TagError>>;

impl UnknownKind {
    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    /// None if `read` knows the kind: then it is the fields that are wrong, and no upgrade would help.
    pub(crate) fn of<'a, T>(
        stored: &'a Value,
        tag: Option<&'a str>,
        read: impl FnOnce(Tag<'a>) -> Result<T, TagError>,
    ) -> Option<Self> {
        let name = match tag {
            Some(tag) => stored.get(tag)?.as_str()?,
            None => stored.as_object().filter(|object| object.len() == 1)?.keys().next()?,
        };
        let entry = std::iter::once((tag.unwrap_or(name), name));
        let Err(TagError::Unknown) = read(MapAccessDeserializer::new(MapDeserializer::new(entry))) else {
            return None;
        };
        Some(Self { name: name.to_owned().try_into().ok()?, stored: stored.clone() })
    }
}

/// Contains unsanitised text.
impl fmt::Display for UnknownKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (unknown to this version): {}", self.name(), self.stored)
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum TagError {
    #[error("no variant has that name")]
    Unknown,
    #[error("the variant cannot be read")]
    Known,
}

impl de::Error for TagError {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::Known
    }

    fn unknown_variant(_: &str, _: &'static [&'static str]) -> Self {
        Self::Unknown
    }
}

/// For an enum with `#[serde(remote = "Self")]` and a skipped variant `Unknown(UnknownKind)`.
macro_rules! keep_unknown_kinds {
    ($name:ty, $tag:expr) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match self {
                    Self::Unknown(kind) => serde::Serialize::serialize(&kind.stored, serializer),
                    known => Self::serialize(known, serializer),
                }
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let stored: serde_json::Value = serde::Deserialize::deserialize(deserializer)?;
                Self::deserialize(&stored).or_else(|error| {
                    let unknown = crate::unknown::UnknownKind::of(&stored, $tag, Self::deserialize);
                    unknown.map(Self::Unknown).ok_or_else(|| serde::de::Error::custom(error))
                })
            }
        }
    };
}
pub(crate) use keep_unknown_kinds;

#[cfg(test)]
mod tests {
    use serde::de::DeserializeOwned;
    use serde_json::json;

    use super::*;
    use crate::event::{Blocker, ForcedStep, RequestKind};
    use crate::spec::Check;
    use crate::{alarm, attempt, team, verdict};

    fn survives<T: Serialize + DeserializeOwned>(stored: Value) -> bool {
        serde_json::from_value::<T>(stored.clone()).is_ok_and(|read| json!(read) == stored)
    }

    #[test]
    fn what_a_later_version_stored_is_written_back_whole() {
        let code = || json!("from-2040");
        assert!(survives::<alarm::AlarmCode>(code()) && survives::<verdict::FindingCode>(code()));
        assert!(survives::<verdict::CheckStatus>(code()) && survives::<verdict::Isolation>(code()));
        assert!(survives::<attempt::Failure>(code()) && survives::<team::Role>(code()));
        assert!(survives::<Check>(json!({ "kind": "http", "expect": { "status": [200] } })));
        assert!(survives::<ForcedStep>(json!({ "step": "deploy", "to": "staging" })));
        assert!(survives::<RequestKind>(json!({ "for": "budget", "usd": 5 })));
        assert!(survives::<Blocker>(json!({ "until": "2040-01-01" })));
    }

    #[test]
    fn a_malformed_code_or_known_kind_does_not_pass_for_a_later_one() {
        for code in [json!(""), json!("two words"), json!("\u{1b}[2J"), json!("x".repeat(41)), json!(7)] {
            assert!(!survives::<alarm::AlarmCode>(code));
        }
        assert!(!survives::<Check>(json!({ "kind": "run" })) && !survives::<Check>(json!({ "path": "a" })));
        assert!(!survives::<Blocker>(json!({ "order": "no id" })));
    }
}
