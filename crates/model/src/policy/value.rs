//! Reads a setting's stored text as a typed value. Any text is accepted, since a later version may have written it.

use std::time::Duration;

use bytesize::ByteSize;

use super::shape::{Shape, Size, split};
use crate::{duration, text};

/// How verified work reaches the target branch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LandMode {
    Merge,
    PullRequest,
    /// A mode from a later version.
    Unknown,
}

pub(super) trait FromText<'a> {
    fn from_text(text: &'a str, shape: Shape, default: &str) -> Self;
}

impl<'a> FromText<'a> for &'a str {
    fn from_text(text: &'a str, _: Shape, _: &str) -> Self {
        text
    }
}

impl<'a> FromText<'a> for Option<&'a str> {
    fn from_text(text: &'a str, _: Shape, _: &str) -> Self {
        Some(text).filter(|text| !text.is_empty())
    }
}

impl FromText<'_> for bool {
    fn from_text(text: &str, _: Shape, _: &str) -> Self {
        text == "true"
    }
}

impl FromText<'_> for u32 {
    fn from_text(text: &str, _: Shape, _: &str) -> Self {
        text.parse().unwrap_or(1)
    }
}

impl FromText<'_> for Duration {
    fn from_text(text: &str, _: Shape, default: &str) -> Self {
        duration::parse(text).or_else(|_| duration::parse(default)).unwrap_or_default()
    }
}

impl FromText<'_> for Size {
    fn from_text(text: &str, _: Shape, default: &str) -> Self {
        Self::parse(text).or_else(|| Self::parse(default)).unwrap_or(Self::Percent(100))
    }
}

impl FromText<'_> for LandMode {
    fn from_text(stored: &str, _: Shape, _: &str) -> Self {
        if stored == "pr" {
            return Self::PullRequest;
        }
        match &*text::decode_lossy(stored.as_bytes()).trim().to_lowercase() {
            "merge" | "pr" | "default" => Self::Merge,
            _ => Self::Unknown,
        }
    }
}

impl FromText<'_> for Vec<String> {
    fn from_text(text: &str, shape: Shape, _: &str) -> Self {
        let words = || split(text).unwrap_or_default();
        match shape {
            Shape::Command => {
                text.lines().map(str::trim).filter(|line| !line.is_empty()).map(Into::into).collect()
            }
            Shape::Commands => {
                let commands =
                    text.split([',', '\n']).map(|command| command.trim().trim_matches(['"', '\'', '`']));
                commands.filter(|command| !command.is_empty()).map(Into::into).collect()
            }
            Shape::Paths(defaults) => {
                let expand = |word: String| match &*word.to_lowercase() {
                    "default" => defaults.iter().map(|path| (*path).to_owned()).collect(),
                    "none" => Vec::new(),
                    _ => vec![word],
                };
                words().into_iter().flat_map(expand).collect()
            }
            _ => words(),
        }
    }
}

pub fn show_bytes(bytes: u64) -> String {
    ByteSize(bytes).display().iec().to_string()
}

/// Words as a list that reads back as the same words.
pub fn join<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let quoted = |word: &String| match split(word) {
        Some(read) if read == [word.as_str()] => word.clone(),
        _ => format!("\"{}\"", word.replace('"', r#""'"'""#)),
    };
    words.into_iter().map(quoted).collect::<Vec<_>>().join(", ")
}
