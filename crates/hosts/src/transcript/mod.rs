//! Transcripts: the events that every format is turned into, and the parts that hosts' parsers share.

pub(crate) mod calls;
mod discover;
mod edit;
pub(crate) mod envelope;
mod event;
pub(crate) mod json;
mod parser;
mod scan;

use std::path::{Path, PathBuf};

pub(crate) use self::discover::{Project, read_start, subfolders, transcripts_under};
pub use self::discover::{open, walk};
pub use self::edit::{FileEdit, fingerprint};
pub use self::event::{LocatedEvent, TaskReport, TaskStart, TextSource, TranscriptEvent};
pub(crate) use self::parser::{Emitter, Parser, RecordStatus, load};

/// How to find and read one host's transcripts.
#[derive(Debug)]
pub struct TranscriptFormat {
    /// Whether a record is in this format. The first record that a host recognises decides for the file.
    pub(crate) recognises: fn(&str) -> bool,
    /// Makes a parser from its saved state, or a new one from `{}`.
    pub(crate) load_parser: fn(&str) -> serde_json::Result<Box<dyn Parser>>,
    /// A project's transcripts, given the host's user folder.
    pub(crate) find: fn(&Path, &Project) -> Vec<PathBuf>,
    /// The folder with a session's subagent transcripts, given the session's own.
    pub(crate) subagent_folder: Option<fn(&Path) -> PathBuf>,
    /// The host may call a tool's hook before it has written the call, and the text before it.
    pub lags_behind_hooks: bool,
}
