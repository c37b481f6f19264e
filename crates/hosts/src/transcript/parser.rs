//! The interface between a host's transcript parser and the reader that drives it.

use std::borrow::Cow;
use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::edit::FileEdit;
use super::event::{LocatedEvent, TextSource, TranscriptEvent};
use super::json::Json;
use crate::hook::is_feedback;
use crate::tool::ToolKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RecordStatus {
    Known,
    /// Valid JSON of a kind that the parser does not know.
    Unknown,
    Malformed,
}

impl RecordStatus {
    pub fn known_if(is_known: bool) -> Self {
        if is_known { Self::Known } else { Self::Unknown }
    }
}

/// Turns the records of one transcript into events. Hooks save its state between calls.
pub(crate) trait Parser: SaveState + Debug + Send {
    fn parse(&mut self, record: &str, events: &mut Emitter) -> RecordStatus;

    /// Whether this is a subagent's own transcript.
    fn is_subagent(&self) -> bool {
        false
    }
}

/// `Serialize`, in a form that a trait object can have.
pub(crate) trait SaveState {
    fn save_state(&self) -> serde_json::Result<Box<RawValue>>;
}

impl<T: Serialize> SaveState for T {
    fn save_state(&self) -> serde_json::Result<Box<RawValue>> {
        serde_json::value::to_raw_value(self)
    }
}

pub(crate) fn load<P: Parser + DeserializeOwned + 'static>(
    state: &str,
) -> serde_json::Result<Box<dyn Parser>> {
    Ok(Box::new(serde_json::from_str::<P>(state)?))
}

/// Takes the events of one record, and passes them on with their place in the file.
pub(crate) struct Emitter<'a> {
    pub record: &'a str,
    /// Where the record starts in the file.
    pub offset: u64,
    pub line: u64,
    /// How many of the record's bytes `line` accounts for.
    pub counted: usize,
    /// A parser sets this for a record of a subagent that is in its parent's file.
    pub is_sidechain: bool,
    pub tool_kind: fn(&str) -> ToolKind,
    pub sink: &'a mut dyn FnMut(LocatedEvent),
}

impl Emitter<'_> {
    pub fn push(&mut self, event: TranscriptEvent) {
        (self.sink)(LocatedEvent { event, line: self.line, is_sidechain: self.is_sidechain });
    }

    pub fn extend<'e>(&mut self, events: impl IntoIterator<Item = TranscriptEvent<'e>>) {
        events.into_iter().for_each(|event| self.push(event));
    }

    /// Notes that a value of the record was in the model's context.
    pub fn shown(&mut self, source: TextSource, value: Json) {
        if let Some(at) = self.position(value) {
            let (offset, length) = (self.offset + at as u64, value.raw().len());
            self.push(TranscriptEvent::Shown { source, offset, length });
        }
    }

    /// As [`Self::shown`], for a tool's result. A hook's refusal quotes the false claim, so it is left out.
    pub fn shown_result(&mut self, source: TextSource, value: Json, ok: bool) {
        if ok || !is_feedback(value.raw()) {
            self.shown(source, value);
        }
    }

    pub fn message(&mut self, text: Cow<str>, time: Json) {
        self.push(TranscriptEvent::Message { text, time: time.string() });
    }

    pub fn edits(&mut self, edits: Vec<FileEdit>, is_new: bool, ok: bool) {
        for mut edit in edits {
            edit.is_new |= is_new;
            self.push(TranscriptEvent::EditResult { edit, ok });
        }
    }

    /// In a record of many lines, gives the events that follow the line on which `value` starts.
    pub fn advance_to(&mut self, value: Json) {
        let at = self.position(value).unwrap_or(0).max(self.counted);
        self.line += memchr::memchr_iter(b'\n', &self.record.as_bytes()[self.counted..at]).count() as u64;
        self.counted = at;
    }

    fn position(&self, value: Json) -> Option<usize> {
        let at = value.raw().as_ptr().addr().checked_sub(self.record.as_ptr().addr())?;
        (at < self.record.len()).then_some(at)
    }
}
