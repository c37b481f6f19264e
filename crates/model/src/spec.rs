//! What a work order asks for, once read from Markdown.
//!
//! The ledger stores this form beside the text, so a later reader of Markdown cannot change what
//! an old order means.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::unknown::{UnknownKind, keep_unknown_kinds};

/// The content of one work order.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spec {
    pub title: String,
    pub objective: String,
    pub acceptance: Vec<Criterion>,
    /// Paths, folders and globs that the work may change. Empty for `Files: none`.
    pub files: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<String>,
    /// Ids or titles as typed. Filing resolves them to ids.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domain: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub then: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub branching: Vec<String>,
    /// The digest of tests that the worker never sees.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sealed: Option<String>,
}

impl Spec {
    /// Research changes no file: its result is a report.
    pub fn is_research(&self) -> bool {
        self.files.is_empty()
    }

    /// Adds sealed tests, by their digest.
    pub fn seal(&mut self, digest: String) {
        self.sealed = Some(digest);
        self.acceptance.push(Criterion { text: String::new(), check: Some(Check::Sealed) });
    }

    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        self.acceptance.iter().filter_map(|criterion| criterion.check.as_ref())
    }
}

/// One Acceptance bullet. Without a check it is prose, which only a reviewer can judge.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Criterion {
    /// The words before the check. May be empty.
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
}

/// Something that a program can find green or red.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(remote = "Self", tag = "kind", rename_all = "lowercase")]
#[schemars(rename = "Check")]
pub enum Check {
    Exists {
        path: String,
    },
    Absent {
        path: String,
    },
    Contains {
        path: String,
        text: String,
    },
    Run {
        command: String,
    },
    Test {
        command: String,
    },
    Keep {
        command: String,
    },
    /// `keys` are the ids of the notary's keys as the order's author had them. Empty if they had none.
    Receipt {
        path: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        keys: Vec<String>,
    },
    /// The tests of [`Spec::sealed`]. Filing adds it, so that a version which would ignore them gives no verdict.
    Sealed,
    #[serde(skip)]
    Unknown(UnknownKind),
}

keep_unknown_kinds!(Check, Some("kind"));

impl Check {
    /// The shell command, for the checks that run one.
    pub fn command(&self) -> Option<&str> {
        match self {
            Self::Run { command } | Self::Test { command } | Self::Keep { command } => Some(command),
            _ => None,
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exists { path } => write!(f, "exists: `{path}`"),
            Self::Absent { path } => write!(f, "absent: `{path}`"),
            Self::Contains { path, text } => write!(f, "contains: `{path}` `{text}`"),
            Self::Receipt { path, .. } => write!(f, "receipt: `{path}`"),
            Self::Run { command } => write!(f, "run: `{command}`"),
            Self::Test { command } => write!(f, "test: `{command}`"),
            Self::Keep { command } => write!(f, "keep: `{command}`"),
            Self::Sealed => f.write_str("sealed tests"),
            Self::Unknown(kind) => kind.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_is_shown_as_it_is_written_and_only_some_run_a_command() {
        let (keep, exists) = (Check::Keep { command: "make".into() }, Check::Exists { path: "a".into() });
        assert_eq!((&*keep.to_string(), keep.command()), ("keep: `make`", Some("make")));
        assert_eq!((&*exists.to_string(), exists.command()), ("exists: `a`", None));
    }
}
