//! Ids: 80 random bits, after a letter for the kind of item.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::macros::string_newtype;

/// Crockford's base 32, which leaves out the letters that look like digits.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
const LENGTH: usize = 18;
const SHOWN: usize = 10;

/// The fewest characters of an id that select it, its letter and dash included.
pub const MIN_TYPED: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum IdKind {
    Order,
    Message,
    Request,
    Alarm,
    Event,
}

impl IdKind {
    const ALL: [Self; 5] = [Self::Order, Self::Message, Self::Request, Self::Alarm, Self::Event];

    fn prefix(self) -> &'static str {
        match self {
            Self::Order => "o-",
            Self::Message => "m-",
            Self::Request => "q-",
            Self::Alarm => "a-",
            Self::Event => "e-",
        }
    }

    /// The kind that a whole or partial id starts with.
    pub fn of(typed: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| typed.starts_with(kind.prefix()))
    }
}

crate::macros::display_as_json_name!(IdKind);

/// A whole id. It is stored in full and displayed short.
#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(try_from = "String")]
#[schemars(description = "o- order, m- message, q- request, a- alarm or e- event, then 16 characters.")]
pub struct Id(String);

impl Id {
    pub fn new(kind: IdKind, random: [u8; 10]) -> Self {
        let bits = random.iter().fold(0u128, |bits, byte| bits << 8 | u128::from(*byte));
        let digits = (0..16).rev().map(|place| char::from(ALPHABET[(bits >> (5 * place)) as usize & 31]));
        Self(kind.prefix().chars().chain(digits).collect())
    }

    /// An id that is the same on every machine, for things that no event creates.
    pub fn derived(kind: IdKind, parts: &[&str]) -> Self {
        let digest = Sha256::digest(parts.join("\0"));
        Self::new(kind, std::array::from_fn(|at| digest[at]))
    }

    pub fn kind(&self) -> IdKind {
        IdKind::of(&self.0).unwrap_or(IdKind::Event)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn short(&self) -> &str {
        &self.0[..SHOWN]
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.len() == LENGTH && looks_like_id(&text) { Ok(Self(text)) } else { Err("not an id") }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.short())
    }
}

/// Whether the text has the shape of an id or of its start.
pub(crate) fn looks_like_id(text: &str) -> bool {
    IdKind::of(text).is_some() && text.len() > 2 && text[2..].bytes().all(|byte| ALPHABET.contains(&byte))
}

pub fn hex(bytes: &[u8]) -> String {
    let digit = |nibble: u8| char::from(ALPHABET[usize::from(nibble)]);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}

pub fn sha256(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

/// The start of a digest or of a git object's id, as people read it.
pub fn abbreviate(hash: &str) -> &str {
    hash.get(..SHOWN).unwrap_or(hash)
}

/// The full id of a commit in the user's repository.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub struct CommitId(String);

string_newtype!(CommitId);

impl CommitId {
    pub fn short(&self) -> &str {
        abbreviate(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_eighty_bits_reach_the_id() {
        assert_eq!(Id::new(IdKind::Order, [0; 10]).as_str(), "o-0000000000000000");
        assert_eq!(Id::new(IdKind::Message, [255; 10]).as_str(), "m-zzzzzzzzzzzzzzzz");
        assert_eq!(Id::new(IdKind::Order, [8, 0, 0, 0, 0, 0, 0, 0, 0, 1]).as_str(), "o-1000000000000001");
    }

    #[test]
    fn only_whole_ids_are_read_from_json() {
        let read = |text: &str| serde_json::from_value::<Id>(text.into()).is_ok();
        assert!(read("o-7f3k2a9x7f3k2a9x"));
        for bad in ["o-7f3k2a9x", "x-7f3k2a9x7f3k2a9x", "o-../../2a9x7f3k2a", "o-éééééééé"] {
            assert!(!read(bad), "{bad}");
        }
    }

    #[test]
    fn an_id_is_shown_short_and_known_by_its_start() {
        assert_eq!(Id::new(IdKind::Order, [255; 10]).to_string(), "o-zzzzzzzz");
        assert_eq!(["o-", "o-7"].map(looks_like_id), [false, true]);
    }

    #[test]
    fn a_commit_id_is_stored_and_printed_as_its_text_even_if_malformed() {
        for text in ["0123456789abcdef0123456789abcdef01234567", "", "--not a commit", "aééééé"] {
            let commit: CommitId = serde_json::from_value(text.into()).unwrap();
            assert_eq!(serde_json::to_value(&commit).unwrap(), text);
            assert_eq!(format!("{commit:12} {commit:?}"), format!("{text:12} {text:?}"));
            assert!(text.starts_with(commit.short()));
        }
    }

    #[test]
    fn a_digest_matches_sha256sum() {
        assert_eq!(sha256(b"abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    }
}
