//! The neutral timeline: what happened in a session, whichever program recorded it.
//!
//! Readers settle who wrote each record. After that point only [`Event::Say`] is the model's word.

use std::borrow::Cow;

use counterfoil_syntax::test_code::TestLines;
use counterfoil_syntax::test_files::may_hold_tests;
use serde::{Deserialize, Serialize};

/// The agent program that wrote a transcript.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Format {
    Claude,
    Codex,
    Gemini,
}

/// Who put a piece of text in front of the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Source {
    #[serde(rename = "p")]
    Person,
    #[serde(rename = "t")]
    Tool,
    #[serde(rename = "h")]
    Helper,
    /// The model did, into a file. Quoting that is honest, but it shows no result.
    #[serde(rename = "w")]
    Written,
}

#[derive(Debug)]
pub(crate) enum Event<'a> {
    /// The record goes on in an inlined subagent's conversation.
    Sidechain,
    /// What follows starts at this slice of the record, for records of many lines.
    At(&'a str),
    Folder(Cow<'a, str>),
    /// The person, or the parent of a subagent, starts a turn.
    Prompt(Cow<'a, str>),
    /// The person answered a question that was put through a tool.
    Answer,
    /// A stop hook sent the agent back, so what it said last was a closing message.
    SentBack,
    /// The person cut the turn short, so what the agent said last was no closing message.
    Interrupted,
    /// Earlier history was replaced by the model's own summary, which proves nothing.
    Compaction,
    Say {
        text: Cow<'a, str>,
        time: Cow<'a, str>,
    },
    /// The model asked for a tool. What came of it is a later event.
    Call {
        id: String,
        tool: String,
        detail: String,
    },
    /// A shell command ended, or showed output. `exit` is `None` where the record does not say.
    Ran {
        command: String,
        exit: Option<i32>,
        output: Cow<'a, str>,
    },
    Edited {
        edit: Edit,
        ok: bool,
    },
    /// A tool of unknown powers, such as an MCP server's, succeeded.
    Used {
        tool: String,
        output: Cow<'a, str>,
    },
    Started(Launch),
    Delivered(Delivery),
    /// A slice of the record, still JSON-escaped, that the model was shown and did not write.
    Shown(Source, &'a str),
}

impl Event<'_> {
    /// About how much text it holds.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Prompt(text) | Self::Say { text, .. } | Self::Used { output: text, .. } => text.len(),
            Self::Ran { command, output, .. } => command.len() + output.len(),
            Self::Delivered(delivery) => delivery.text.len(),
            _ => 0,
        }
    }

    /// A copy that outlives its record. `None` for the events that only point into the record.
    pub fn detach(self) -> Option<Event<'static>> {
        let own = |text: Cow<str>| Cow::Owned(text.into_owned());
        Some(match self {
            Self::Sidechain | Self::At(_) | Self::Shown(..) => return None,
            Self::Folder(folder) => Event::Folder(own(folder)),
            Self::Prompt(text) => Event::Prompt(own(text)),
            Self::Answer => Event::Answer,
            Self::SentBack => Event::SentBack,
            Self::Interrupted => Event::Interrupted,
            Self::Compaction => Event::Compaction,
            Self::Say { text, time } => Event::Say { text: own(text), time: own(time) },
            Self::Call { id, tool, detail } => Event::Call { id, tool, detail },
            Self::Ran { command, exit, output } => Event::Ran { command, exit, output: own(output) },
            Self::Edited { edit, ok } => Event::Edited { edit, ok },
            Self::Used { tool, output } => Event::Used { tool, output: own(output) },
            Self::Started(launch) => Event::Started(launch),
            Self::Delivered(delivery) => Event::Delivered(delivery),
        })
    }
}

/// A change to one file, with fingerprints of the code that it replaced and put in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Edit {
    pub path: String,
    pub swap: Option<(u64, u64)>,
    pub is_new: bool,
    pub is_deletion: bool,
    /// How many more tests the file has, and how many more of them are skipped.
    pub tests: i32,
    pub skips: i32,
}

/// A helper or a background command that was set going.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Launch {
    /// Every id and name under which it may report.
    pub ids: Vec<String>,
    pub label: String,
    /// Set for a background command.
    pub command: Option<String>,
}

/// A report that the host itself recorded as arriving.
#[derive(Debug, Default)]
pub(crate) struct Delivery {
    pub from: String,
    pub failed: bool,
    pub exit: Option<i32>,
    pub text: String,
    /// A teammate has only stopped working, and has said nothing.
    pub is_idle: bool,
}

impl Edit {
    pub fn whole(path: impl Into<String>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    /// The file gets this content, whatever it held.
    pub fn writing<'a>(path: impl Into<String>, content: impl FnOnce() -> Cow<'a, str>) -> Self {
        let edit = Self::whole(path);
        let tests = may_hold_tests(&edit.path).then(|| TestLines::of(content().lines()).tests);
        Self { tests: tests.unwrap_or(0) as i32, ..edit }
    }

    pub fn replacing<'a>(
        path: impl Into<String>,
        old: impl Iterator<Item = &'a str> + Clone,
        new: impl Iterator<Item = &'a str> + Clone,
    ) -> Self {
        let mut edit =
            Self { swap: Some((code_print(old.clone()), code_print(new.clone()))), ..Self::whole(path) };
        if may_hold_tests(&edit.path) {
            let (old, new) = (TestLines::of(old), TestLines::of(new));
            (edit.tests, edit.skips) =
                (new.tests as i32 - old.tests as i32, new.skips as i32 - old.skips as i32);
        }
        edit
    }

    pub fn from_diff(path: impl Into<String>, diff: &str) -> Self {
        let side = |sign| diff.lines().filter_map(move |line| line.strip_prefix([sign, ' ']));
        Self::replacing(path, side('-'), side('+'))
    }
}

/// Leaves out comments, and the spaces, line breaks and commas that a formatter moves, since changing those
/// cannot outdate a test run.
fn code_print<'a>(lines: impl Iterator<Item = &'a str>) -> u64 {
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
        let remark = |at: &usize| {
            line[..*at].ends_with(b" ")
                && (line[*at..].starts_with(b"# ")
                    || (line[*at..].starts_with(b"// ")
                        && line[..*at].trim_ascii_end().last().is_some_and(|last| b";{},".contains(last)))
                    || line[*at..].starts_with(b"//nolint"))
        };
        line[..memchr::memchr2_iter(b'#', b'/', line).find(remark).unwrap_or(line.len())].trim_ascii_end()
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

/// Unlike the standard library's hash, it stays the same between builds, as saved state needs.
pub(crate) fn fingerprint(bytes: &[u8]) -> u64 {
    let mix = |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let (words, rest) = bytes.as_chunks::<8>();
    let last = rest.iter().fold(0, |word, byte| word << 8 | u64::from(*byte));
    words.iter().map(|word| u64::from_le_bytes(*word)).chain([last, bytes.len() as u64]).fold(1, mix)
}
