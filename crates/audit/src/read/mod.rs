//! Turns the records of Claude Code, Codex and Gemini CLI into timeline events. Judges nothing.

mod claude;
mod codex;
mod delivery;
mod gemini;
mod json;
mod scan;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use self::json::{parse, shape};
use crate::excerpt::head;
use crate::prose::lexicons;
use crate::timeline::{Edit, Event, Format, Launch};

/// Calls that may await a result at one time; beyond that the oldest was interrupted long ago.
const MAX_OPEN_CALLS: usize = 64;
const MAX_COMMAND_BYTES: usize = 32 * 1024;

/// How the text starts that a hook gives the model. It quotes the fake, so it is never evidence.
pub(crate) const HOOK_MARK: &str = "Counterfoil checked";

/// What became of one record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parsed {
    Known,
    Unknown,
    Malformed,
}

/// Reads one transcript, a record at a time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) enum Reader {
    #[default]
    Undecided,
    Claude(claude::Claude),
    Codex(codex::Codex),
    Gemini(gemini::Gemini),
}

impl Reader {
    pub fn format(&self) -> Option<Format> {
        match self {
            Self::Undecided => None,
            Self::Claude(_) => Some(Format::Claude),
            Self::Codex(_) => Some(Format::Codex),
            Self::Gemini(_) => Some(Format::Gemini),
        }
    }

    /// Whether this is a subagent's own file, whose work its parent may go on to test.
    pub fn is_subagent(&self) -> bool {
        match self {
            Self::Claude(reader) => reader.is_subagent(),
            Self::Codex(reader) => reader.is_subagent,
            Self::Gemini(_) | Self::Undecided => false,
        }
    }

    pub fn read<'a>(&mut self, record: &'a str, events: &mut Vec<Event<'a>>) -> Parsed {
        let known = match self {
            Self::Claude(reader) => reader.read(record, events),
            Self::Codex(reader) => reader.read(record, events),
            Self::Gemini(reader) => reader.read(record, events),
            Self::Undecided => match recognise(record) {
                Some(reader) => {
                    *self = reader;
                    return self.read(record, events);
                }
                None => serde_json::from_str::<serde::de::IgnoredAny>(record).ok().map(|_| false),
            },
        };
        match known {
            Some(true) => Parsed::Known,
            Some(false) => Parsed::Unknown,
            None => Parsed::Malformed,
        }
    }
}

shape!(Signs {
    kind = "type", payload, record_type, instructions, role, call_id, message, id, content,
    project = "projectHash", set = "$set", messages, session = "sessionId",
});

fn recognise(record: &str) -> Option<Reader> {
    let signs: Signs = parse(record)?;
    let kind = signs.kind.name();
    let turn = matches!(kind, "user" | "assistant");
    if (signs.payload.is_set() && codex::KINDS.contains(&kind))
        || signs.record_type.is_set()
        || (signs.instructions.is_set() && signs.id.is_set())
        || (kind == "message" && signs.role.is_set())
        || (kind == "function_call" && signs.call_id.is_set())
    {
        Some(Reader::Codex(codex::Codex::default()))
    } else if signs.project.is_set()
        || signs.set.is_set()
        || (signs.messages.is_set() && signs.session.is_set() && kind.is_empty())
        || (matches!(kind, "user" | "gemini") && signs.id.is_set() && signs.content.is_set())
    {
        Some(Reader::Gemini(gemini::Gemini::default()))
    } else if (turn && signs.message.is_set()) || claude::is_bookkeeping(kind) {
        Some(Reader::Claude(claude::Claude::default()))
    } else {
        None
    }
}

/// What a tool call asked for, kept until its result says what came of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Request {
    Shell(String),
    Edit(Vec<Edit>),
    Spawn(Launch),
    /// Asks after a helper or a background command.
    Poll(String),
    /// Codex's JavaScript, with the commands and edits that its source names.
    Script(Vec<String>, Vec<Edit>),
    Question,
    Look,
    Other(String),
}

impl Request {
    fn shell(command: &str) -> Self {
        Self::Shell(head(command, MAX_COMMAND_BYTES).to_owned())
    }

    fn edits(&self) -> bool {
        matches!(self, Self::Edit(edits) | Self::Script(_, edits) if !edits.is_empty())
    }

    fn unlisted(tool: &str) -> Self {
        if changes_nothing(tool) { Self::Look } else { Self::Other(tool.to_owned()) }
    }

    /// What a person would want to be told about the call.
    fn detail(&self) -> Option<String> {
        let paths = |edits: &[Edit]| edits.iter().map(|e| e.path.as_str()).collect::<Vec<_>>().join(", ");
        match self {
            Self::Shell(text) | Self::Poll(text) => Some(head(text, 400).to_owned()),
            Self::Edit(edits) => Some(paths(edits)),
            Self::Spawn(launch) => Some(launch.label.clone()),
            Self::Script(commands, edits) if commands.is_empty() => Some(paths(edits)),
            Self::Script(commands, _) => Some(head(&commands.join("; "), 400).to_owned()),
            Self::Question | Self::Look | Self::Other(_) => None,
        }
    }
}

/// Whether a host's tool only looks, waits, asks or keeps notes.
pub(crate) fn changes_nothing(tool: &str) -> bool {
    lexicons! {
        TOOLS = "Read Grep Glob LS WebFetch WebSearch ToolSearch TaskOutput BashOutput AgentOutputTool \
            TaskList TaskGet TaskCreate TaskUpdate TodoWrite TodoRead NotebookRead Skill EnterPlanMode \
            Monitor AskUserQuestion ScheduleWakeup update_plan view_image wait wait_agent \
            collaborationwait_agent list_agents sleep request_user_input read_file read_many_files \
            list_directory glob grep_search search_file_content web_fetch google_web_search write_todos \
            update_topic ask_user";
    }
    TOOLS.has(tool)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct OpenCalls(VecDeque<(String, Request)>);

impl OpenCalls {
    /// Announces a call and remembers it. `input` describes calls that are not understood.
    fn open(&mut self, id: &str, tool: &str, input: &str, request: Request, events: &mut Vec<Event>) {
        let detail = request.detail().unwrap_or_else(|| head(input, 400).to_owned());
        events.push(Event::Call { id: id.to_owned(), tool: tool.to_owned(), detail });
        self.keep(id, request);
    }

    fn keep(&mut self, id: &str, request: Request) {
        if self.0.len() == MAX_OPEN_CALLS {
            self.0.pop_front();
        }
        self.0.push_back((id.to_owned(), request));
    }

    fn holds(&self, id: &str) -> bool {
        self.0.iter().any(|(open, _)| open == id)
    }

    fn close(&mut self, id: &str) -> Option<Request> {
        let index = self.0.iter().rposition(|(open, _)| open == id)?;
        self.0.remove(index).map(|(_, request)| request)
    }
}
