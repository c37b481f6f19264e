//! Changed files: line diffs, and patches to their text.

use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

const EXCERPT_CHARS: usize = 120;

/// One changed path. A side is None where the file does not exist.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    pub path: String,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

impl Edit {
    /// The content before and after. A missing file is empty.
    pub(crate) fn sides(&self) -> [&[u8]; 2] {
        [&self.before, &self.after].map(|side| side.as_deref().unwrap_or_default())
    }
}

/// Replaces a byte range of a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Patch {
    pub range: Range<usize>,
    text: String,
}

impl Patch {
    pub fn replace(range: Range<usize>, text: impl Into<String>) -> Self {
        Self { range, text: text.into() }
    }

    pub fn insert(at: usize, text: impl Into<String>) -> Self {
        Self::replace(at..at, text)
    }

    /// `patches` must be sorted by position.
    pub fn apply(bytes: &[u8], patches: &[Self]) -> Vec<u8> {
        let (mut patched, mut at) = (Vec::new(), 0);
        for Self { range, text } in patches {
            patched.extend(bytes.get(at..range.start).unwrap_or_default());
            patched.extend(text.as_bytes());
            at = at.max(range.end);
        }
        patched.extend(bytes.get(at..).unwrap_or_default());
        patched
    }
}

/// The 1-based numbers of the lines that `after` adds, ignoring indentation.
pub(crate) fn added_lines(sides: [&[u8]; 2]) -> HashSet<u32> {
    let [before, after] =
        sides.map(|bytes| Vec::from_iter(bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii)));
    let deadline = Instant::now() + Duration::from_secs(5);
    let changes = similar::capture_diff_slices_deadline(Algorithm::Myers, &before, &after, Some(deadline));
    let lines =
        changes.iter().filter(|change| change.tag() != DiffTag::Equal).flat_map(|change| change.new_range());
    lines.map(|line| line as u32 + 1).collect()
}

/// Collapses the text to one line and truncates it.
pub(crate) fn excerpt(text: &str) -> String {
    counterfoil_model::text::one_line(text, EXCERPT_CHARS)
}

/// The lines that differ, each prefixed with `- ` or `+ `.
pub fn changed_lines(before: &str, after: &str) -> String {
    let (before, after) = (format!("{}\n", before.trim_end()), format!("{}\n", after.trim_end()));
    let diff = similar::TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&before, &after);
    let changed = diff.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
    let shown = changed.filter(|change| !change.value().trim().is_empty());
    shown.map(|change| format!("{} {}\n", change.tag(), change.value().trim())).collect()
}
