//! An agent's edit of a file, reduced to what the audit needs to know of it.

use std::borrow::Cow;

use counterfoil_syntax::test_code::TestLines;
use counterfoil_syntax::test_files::may_hold_tests;
use serde::{Deserialize, Serialize};

/// A change to one file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FileEdit {
    pub path: String,
    /// Of the code before and after.
    pub fingerprints: Option<(u64, u64)>,
    pub is_new: bool,
    pub is_deletion: bool,
    /// The change in the file's number of tests, and of skipped tests.
    pub tests: i32,
    pub skips: i32,
}

impl FileEdit {
    /// An edit of which only the path is known.
    pub fn whole(path: impl Into<String>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    /// Overwrites the file with `content`.
    pub(crate) fn writing<'a>(path: impl Into<String>, content: impl FnOnce() -> Cow<'a, str>) -> Self {
        let edit = Self::whole(path);
        let tests = may_hold_tests(&edit.path).then(|| TestLines::of(content().lines()).tests);
        Self { tests: tests.unwrap_or(0) as i32, ..edit }
    }

    pub(crate) fn replacing<'a>(
        path: impl Into<String>,
        old: impl Iterator<Item = &'a str> + Clone,
        new: impl Iterator<Item = &'a str> + Clone,
    ) -> Self {
        let mut edit = Self {
            fingerprints: Some((code_fingerprint(old.clone()), code_fingerprint(new.clone()))),
            ..Self::whole(path)
        };
        if may_hold_tests(&edit.path) {
            let (old, new) = (TestLines::of(old), TestLines::of(new));
            (edit.tests, edit.skips) =
                (new.tests as i32 - old.tests as i32, new.skips as i32 - old.skips as i32);
        }
        edit
    }

    pub(crate) fn from_diff(path: impl Into<String>, diff: &str) -> Self {
        let side = |sign| diff.lines().filter_map(move |line| line.strip_prefix([sign, ' ']));
        Self::replacing(path, side('-'), side('+'))
    }
}

/// Leaves out comments, and the spaces, line breaks and commas that a formatter moves, since changing those
/// cannot make a test run stale.
fn code_fingerprint<'a>(lines: impl Iterator<Item = &'a str>) -> u64 {
    let is_comment = |line: &[u8]| {
        matches!(
            line,
            [] | [b'/', b'/' | b'*', ..]
                | [b'#' | b'*', b' ', ..]
                | [b'*', b'/', ..]
                | [b'-', b'-', b' ', ..]
                | [b'"', b'"', b'"', ..]
        )
    };
    let code = lines.map(str::as_bytes).filter(|line| !is_comment(line.trim_ascii_start())).map(|line| {
        let starts_comment = |at: &usize| {
            line[..*at].ends_with(b" ")
                && (line[*at..].starts_with(b"# ")
                    || (line[*at..].starts_with(b"// ")
                        && line[..*at].trim_ascii_end().last().is_some_and(|last| b";{},".contains(last)))
                    || line[*at..].starts_with(b"//nolint"))
        };
        line[..memchr::memchr2_iter(b'#', b'/', line).find(starts_comment).unwrap_or(line.len())]
            .trim_ascii_end()
    });
    let mut kept = Vec::new();
    for line in code {
        // Indentation has meaning after a colon.
        let is_nested = kept.last() == Some(&b':');
        let indent = if is_nested { line.len() - line.trim_ascii_start().len() } else { 0 };
        kept.extend(
            line[..indent].iter().chain(line[indent..].iter().filter(|byte| !b" \t,".contains(byte))),
        );
    }
    fingerprint(&kept)
}

/// A fast hash that, unlike the standard library's, is stable between builds, as saved state requires.
pub fn fingerprint(bytes: &[u8]) -> u64 {
    let mix = |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let (words, rest) = bytes.as_chunks::<8>();
    let last = rest.iter().fold(0, |word, byte| word << 8 | u64::from(*byte));
    words.iter().map(|word| u64::from_le_bytes(*word)).chain([last, bytes.len() as u64]).fold(1, mix)
}
