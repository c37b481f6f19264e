//! Matches each tool result in a transcript to the call that asked for it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::edit::FileEdit;
use super::event::{TaskStart, TranscriptEvent};
use super::json::Json;
use super::parser::Emitter;
use crate::excerpt::head;

/// How many calls may await a result. Beyond that, the oldest must have been interrupted.
const MAX_OPEN_CALLS: usize = 64;
const MAX_COMMAND_BYTES: usize = 32 * 1024;

/// What a tool call asked for, kept until its result arrives.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    Shell(String),
    Edit(Vec<FileEdit>),
    Spawn(TaskStart),
    /// Asks for the result of the task with this id.
    Poll(String),
    /// A program that calls tools, with the commands and edits that its source names.
    Script(Vec<String>, Vec<FileEdit>),
    Question,
    ReadOnly,
    Other(String),
}

impl Request {
    pub fn shell(command: &str) -> Self {
        Self::Shell(head(command, MAX_COMMAND_BYTES).to_owned())
    }

    pub fn write(path: Json, content: Json) -> Self {
        Self::Edit(vec![FileEdit::writing(path.string(), || content.string())])
    }

    pub fn replace(path: Json, old: Json, new: Json) -> Self {
        Self::Edit(vec![FileEdit::replacing(path.string(), old.string().lines(), new.string().lines())])
    }

    pub fn has_edits(&self) -> bool {
        matches!(self, Self::Edit(edits) | Self::Script(_, edits) if !edits.is_empty())
    }

    /// A call to a tool that the parser has no special handling for.
    pub fn other(tool: &str, events: &Emitter) -> Self {
        if (events.tool_kind)(tool).is_read_only() { Self::ReadOnly } else { Self::Other(tool.to_owned()) }
    }

    /// A short description for reports.
    fn detail(&self) -> Option<String> {
        let paths = |edits: &[FileEdit]| edits.iter().map(|e| e.path.as_str()).collect::<Vec<_>>().join(", ");
        match self {
            Self::Shell(text) | Self::Poll(text) => Some(head(text, 400).to_owned()),
            Self::Edit(edits) => Some(paths(edits)),
            Self::Spawn(task) => Some(task.label.clone()),
            Self::Script(commands, edits) if commands.is_empty() => Some(paths(edits)),
            Self::Script(commands, _) => Some(head(&commands.join("; "), 400).to_owned()),
            Self::Question | Self::ReadOnly | Self::Other(_) => None,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct OpenCalls(VecDeque<(String, Request)>);

impl OpenCalls {
    /// Emits a call and remembers it. `input` is the description of a call that has no better one.
    pub fn open(&mut self, id: &str, tool: &str, input: &str, request: Request, events: &mut Emitter) {
        let detail = request.detail().unwrap_or_else(|| head(input, 400).to_owned());
        let kind = (events.tool_kind)(tool);
        events.push(TranscriptEvent::ToolCall { id: id.to_owned(), tool: tool.to_owned(), kind, detail });
        self.insert(id, request);
    }

    pub fn insert(&mut self, id: &str, request: Request) {
        if self.0.len() == MAX_OPEN_CALLS {
            self.0.pop_front();
        }
        self.0.push_back((id.to_owned(), request));
    }

    pub fn contains(&self, id: &str) -> bool {
        self.0.iter().any(|(open, _)| open == id)
    }

    pub fn close(&mut self, id: &str) -> Option<Request> {
        let index = self.0.iter().rposition(|(open, _)| open == id)?;
        self.0.remove(index).map(|(_, request)| request)
    }
}
