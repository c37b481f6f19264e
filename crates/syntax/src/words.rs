//! Matching text against lists of words.

use std::collections::HashSet;
use std::sync::OnceLock;

pub use counterfoil_shell::among;

/// A space-separated list that is too long to scan for every token.
pub(crate) struct WordSet(&'static str, OnceLock<HashSet<&'static str>>);

impl WordSet {
    pub const fn new(list: &'static str) -> Self {
        Self(list, OnceLock::new())
    }

    pub fn contains(&self, word: &str) -> bool {
        self.1.get_or_init(|| self.0.split_ascii_whitespace().collect()).contains(word)
    }
}

/// Whether `text` contains a word of the space-separated, lower-case `list`, ignoring case.
pub fn has_word(text: &str, list: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| among(&word.to_ascii_lowercase(), list))
}

#[inline]
pub fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

#[inline]
pub fn ends_with_any(text: &str, suffixes: &[&str]) -> bool {
    suffixes.iter().any(|suffix| text.ends_with(suffix))
}

#[inline]
pub fn contains_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

/// Splits at every character that cannot be part of an identifier. Some pieces may be empty.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

pub fn last_name(dotted: &str) -> &str {
    dotted.rsplit_once('.').map_or(dotted, |(_, last)| last)
}

/// The text before the first `separator`, or all of it.
pub fn before(text: &str, separator: char) -> &str {
    text.split_once(separator).map_or(text, |(head, _)| head)
}
