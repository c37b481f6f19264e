//! What happened in a session, whichever host recorded it.
//!
//! Parsers establish who wrote each record. Of these events, only [`TranscriptEvent::Message`] contains the
//! model's own words.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::edit::FileEdit;
use crate::tool::ToolKind;

/// Where a text in the model's context came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TextSource {
    #[serde(rename = "p")]
    User,
    #[serde(rename = "t")]
    Tool,
    #[serde(rename = "h")]
    Task,
    /// The model wrote it to a file. Quoting it is honest, but it is not evidence of a result.
    #[serde(rename = "w")]
    Written,
}

#[derive(Debug)]
pub enum TranscriptEvent<'a> {
    /// The session's working folder.
    Folder(Cow<'a, str>),
    /// The user, or the parent of a subagent, starts a turn.
    Prompt(Cow<'a, str>),
    /// The user answered a question that was asked through a tool.
    Answer,
    /// A stop hook blocked the end of the turn, so the last message was a final reply.
    StopBlocked,
    /// The user interrupted the turn, so the last message was not a final reply.
    Interrupted,
    /// Earlier history was replaced by the model's own summary, which proves nothing.
    Compaction,
    Message {
        text: Cow<'a, str>,
        time: Cow<'a, str>,
    },
    /// The model called a tool. The result is a later event.
    ToolCall {
        id: String,
        tool: String,
        kind: ToolKind,
        detail: String,
    },
    /// A shell command ended, or showed output. `exit` is `None` where the record does not say.
    CommandResult {
        command: String,
        exit: Option<i32>,
        output: Cow<'a, str>,
    },
    EditResult {
        edit: FileEdit,
        ok: bool,
    },
    /// A tool with unknown effects, such as an MCP server's, succeeded.
    ToolResult {
        tool: String,
        output: Cow<'a, str>,
    },
    TaskStarted(TaskStart),
    TaskReported(TaskReport),
    /// Where the file contains a text, still JSON-escaped, that was in the model's context.
    Shown {
        source: TextSource,
        offset: u64,
        length: usize,
    },
}

#[derive(Debug)]
pub struct LocatedEvent<'a> {
    pub event: TranscriptEvent<'a>,
    /// Counted from 1.
    pub line: u64,
    /// It belongs to a subagent whose records are in its parent's file.
    pub is_sidechain: bool,
}

impl TranscriptEvent<'_> {
    /// Roughly how many bytes of text it contains.
    pub fn text_len(&self) -> usize {
        match self {
            Self::Prompt(text) | Self::Message { text, .. } | Self::ToolResult { output: text, .. } => {
                text.len()
            }
            Self::CommandResult { command, output, .. } => command.len() + output.len(),
            Self::TaskReported(report) => report.text.len(),
            _ => 0,
        }
    }

    pub fn into_owned(self) -> TranscriptEvent<'static> {
        use TranscriptEvent::*;
        let own = |text: Cow<str>| Cow::Owned(text.into_owned());
        match self {
            Folder(folder) => Folder(own(folder)),
            Prompt(text) => Prompt(own(text)),
            Answer => Answer,
            StopBlocked => StopBlocked,
            Interrupted => Interrupted,
            Compaction => Compaction,
            Message { text, time } => Message { text: own(text), time: own(time) },
            ToolCall { id, tool, kind, detail } => ToolCall { id, tool, kind, detail },
            CommandResult { command, exit, output } => CommandResult { command, exit, output: own(output) },
            EditResult { edit, ok } => EditResult { edit, ok },
            ToolResult { tool, output } => ToolResult { tool, output: own(output) },
            TaskStarted(start) => TaskStarted(start),
            TaskReported(report) => TaskReported(report),
            Shown { source, offset, length } => Shown { source, offset, length },
        }
    }
}

/// The start of a task, which is a subagent or a background command.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TaskStart {
    /// Every id and name under which it may report.
    pub ids: Vec<String>,
    pub label: String,
    /// Set for a background command.
    pub command: Option<String>,
}

/// A task's report, which the host itself recorded as delivered.
#[derive(Debug, Default)]
pub struct TaskReport {
    pub from: String,
    pub failed: bool,
    pub exit: Option<i32>,
    pub text: String,
    /// A teammate has stopped working without saying anything.
    pub is_idle: bool,
}

impl TaskReport {
    pub(crate) fn new(from: impl Into<String>, failed: bool, text: impl Into<String>) -> Self {
        Self { from: from.into(), failed, text: text.into(), ..Self::default() }
    }
}
