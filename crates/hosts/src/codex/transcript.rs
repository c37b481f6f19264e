//! Reads Codex's rollouts: the current wrapped records, and the bare items of its first versions.
//!
//! The model's scripts print what they like, so the host's own events take precedence over a tool's output.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use counterfoil_syntax::words::starts_with_any;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::excerpt::{between, head, number_after};
use crate::hook::is_feedback;
use crate::transcript::calls::{OpenCalls, Request};
use crate::transcript::json::{Entries, Json, parse, shape};
use crate::transcript::{
    Emitter, FileEdit, Parser, Project, RecordStatus, TaskReport, TaskStart, TextSource,
    TranscriptEvent as Event, TranscriptFormat, envelope, load, transcripts_under,
};

const KINDS: [&str; 8] = [
    "response_item",
    "event_msg",
    "session_meta",
    "turn_context",
    "compacted",
    "world_state",
    "token_usage_record",
    "inter_agent_communication_metadata",
];

pub(super) const FORMAT: TranscriptFormat = TranscriptFormat {
    recognises,
    load_parser: load::<State>,
    find,
    subagent_folder: None,
    lags_behind_hooks: false,
};

shape!(Record { kind = "type", timestamp, payload: Item<'a>, record_type, instructions });
shape!(Item {
    kind = "type", id, call_id, role, content, name, arguments, input, output, action, author, recipient, cwd,
    command, exit_code, aggregated_output, changes, status, success, tool, result, source, forked_from_id, turn_id,
    item: Option<Box<Item<'a>>>,
});
shape!(Arguments { cmd, command, input, session_id, task_name, agent_type, message });
shape!(Change { kind = "type", content, unified_diff, move_path });
shape!(Wrapped { output, metadata: Exit<'a> });
shape!(Exit { exit_code });
shape!(Signature { kind = "type", payload, record_type, instructions, id, role, call_id });

fn recognises(record: &str) -> bool {
    parse(record).is_some_and(|record: Signature| {
        let kind = record.kind.name();
        (record.payload.is_set() && KINDS.contains(&kind))
            || record.record_type.is_set()
            || (record.instructions.is_set() && record.id.is_set())
            || (kind == "message" && record.role.is_set())
            || (kind == "function_call" && record.call_id.is_set())
    })
}

fn find(user_folder: &Path, project: &Project) -> Vec<PathBuf> {
    let all =
        ["sessions", "archived_sessions"].iter().flat_map(|name| transcripts_under(&user_folder.join(name)));
    all.filter(|path| project.owns(path) == Some(true)).collect()
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    calls: OpenCalls,
    /// Commands that outlived their call, by session number.
    running: OpenCalls,
    /// Whether the host has reported on a command or an edit since the last script began.
    has_host_event: bool,
    is_subagent: bool,
    /// The turn was imported from another CLI, with its tool calls and results as the model's text.
    is_imported: bool,
}

impl Parser for State {
    fn is_subagent(&self) -> bool {
        self.is_subagent
    }

    fn parse(&mut self, line: &str, events: &mut Emitter) -> RecordStatus {
        let Some(record) = parse::<Record>(line) else { return RecordStatus::Malformed };
        let payload = &record.payload;
        match record.kind.name() {
            "response_item" if self.is_imported => {}
            "event_msg" if payload.kind.name() == "turn_aborted" => events.push(Event::Interrupted),
            "event_msg" if payload.kind.name() == "task_started" => {
                self.is_imported = payload.turn_id.name().starts_with("external-import");
                events.extend(self.is_imported.then_some(Event::Compaction));
            }
            "response_item" => return self.item(payload, record.timestamp, events),
            "event_msg" if payload.kind.name() != "item_started" => {
                self.host_event(payload.item.as_deref().unwrap_or(payload), events);
            }
            "session_meta" | "turn_context" if payload.cwd.is_set() => {
                self.is_subagent |= payload.source.raw().contains("subagent");
                // A fork contains what its parent said, without the calls behind it.
                events.extend(payload.forked_from_id.raw().starts_with('"').then_some(Event::Compaction));
                events.push(Event::Folder(payload.cwd.string()))
            }
            "compacted" => events.push(Event::Compaction),
            kind if KINDS.contains(&kind) || record.record_type.is_set() || record.instructions.is_set() => {}
            _ => {
                return parse(line)
                    .map_or(RecordStatus::Malformed, |item| self.item(&item, record.timestamp, events));
            }
        }
        RecordStatus::Known
    }
}

impl State {
    fn item(&mut self, item: &Item, time: Json, events: &mut Emitter) -> RecordStatus {
        match (item.kind.name(), item.role.name()) {
            ("message", "assistant") => events.message(item.content.text(), time),
            ("message", "user") => user_message(item.content, events),
            ("agent_message", _) => agent_message(item, events),
            ("function_call" | "custom_tool_call" | "local_shell_call", _) => self.call(item, events),
            ("function_call_output" | "custom_tool_call_output", _) => self.result(item, events),
            ("message" | "reasoning" | "additional_tools" | "web_search_call" | "compaction", _) => {}
            _ => return RecordStatus::Unknown,
        }
        RecordStatus::Known
    }

    fn host_event(&mut self, item: &Item, events: &mut Emitter) {
        match item.kind.name() {
            "CommandExecution" | "exec_command_end" => {
                let exit = item.exit_code.int().or((item.status.name() == "declined").then_some(1));
                events.shown(TextSource::Tool, item.aggregated_output);
                let (command, output) = (command_line(item.command), item.aggregated_output.string());
                events.push(Event::CommandResult { command, exit, output });
            }
            "FileChange" | "patch_apply_end" => {
                let ok = item.success.is_true() || item.status.name() == "completed";
                for (path, change) in item.changes.parse::<Entries<Change>>().0 {
                    let edit = if change.move_path.is_set() {
                        FileEdit::whole(change.move_path.string())
                    } else if change.unified_diff.is_set() {
                        FileEdit::from_diff(path, &change.unified_diff.string())
                    } else {
                        let (kind, edit) =
                            (change.kind.name(), FileEdit::writing(path, || change.content.string()));
                        FileEdit { is_new: kind == "add", is_deletion: kind == "delete", ..edit }
                    };
                    events.push(Event::EditResult { edit, ok });
                }
            }
            "McpToolCall" if item.status.name() == "completed" => {
                events.shown(TextSource::Tool, item.result);
                let tool = item.tool.name().to_owned();
                events.push(Event::ToolResult { tool, output: item.result.raw().into() });
            }
            _ => return,
        }
        self.has_host_event = true;
        self.calls.close(item.call_id.or(item.id).name());
    }

    fn call(&mut self, item: &Item, events: &mut Emitter) {
        let source = if item.action.is_set() { item.action.raw().into() } else { item.arguments.string() };
        let arguments: Arguments = parse(&source).unwrap_or_default();
        let tool = if item.action.is_set() { "shell" } else { item.name.name() };
        let request = match tool {
            "exec_command" => Request::shell(&arguments.cmd.string()),
            "shell" | "shell_command" | "container.exec" => match command_line(arguments.command) {
                line if line.contains("*** Begin Patch") => Request::Edit(parse_patch(&line)),
                line => Request::shell(&line),
            },
            "write_stdin" => self.running.close(arguments.session_id.raw()).unwrap_or(Request::ReadOnly),
            "apply_patch" => Request::Edit(parse_patch(&(item.input.string() + arguments.input.string()))),
            "exec" => {
                self.has_host_event = false;
                let script = item.input.string();
                Request::Script(scripted_commands(&script), parse_patch(&script.replace("\\n", "\n")))
            }
            "spawn_agent" => {
                let names = [arguments.task_name, arguments.agent_type, arguments.message].map(Json::string);
                let label = names.iter().find(|name| !matches!(&***name, "" | "default"));
                let label = label.map_or("agent", |name| head(name, 80)).to_owned();
                Request::Spawn(TaskStart { label, ..TaskStart::default() })
            }
            "wait" | "wait_agent" | "close_agent" => Request::Poll(String::new()),
            "request_user_input" => Request::Question,
            _ => Request::other(tool, events),
        };
        if request.has_edits() {
            events.shown(TextSource::Written, item.input.or(item.arguments));
        }
        self.calls.open(item.call_id.name(), tool, &source, request, events);
    }

    fn result(&mut self, item: &Item, events: &mut Emitter) {
        let request = self.calls.close(item.call_id.name());
        let source = match request {
            Some(Request::Spawn(_) | Request::Poll(_)) => TextSource::Task,
            _ => TextSource::Tool,
        };
        // The record has no status, so any result may be a refusal.
        events.shown_result(source, item.output, false);
        let request = match request {
            None | Some(Request::ReadOnly) => return,
            Some(Request::Script(..)) if self.has_host_event => return,
            Some(request) => request,
        };
        let text = item.output.text();
        match request {
            Request::Shell(command) => {
                if let Some(session) = number_after(head(&text, 2000), "running with session ID") {
                    self.running.insert(&session.to_string(), Request::Shell(command.clone()));
                }
                let (exit, output) = shell_output(text);
                events.push(Event::CommandResult { command, exit, output });
            }
            Request::Edit(edits) => {
                events.edits(edits, false, text.contains("Success") || shell_output(text).0 == Some(0));
            }
            Request::Script(commands, edits) => {
                let ok = !text.starts_with("Script failed");
                events.edits(edits, false, ok);
                let exit = number_after(&text, "\"exit_code\":").or((!ok).then_some(1));
                let output = text.replace("\\n", "\n");
                for command in commands {
                    events.push(Event::CommandResult { command, exit, output: output.as_str().into() });
                }
            }
            Request::Spawn(task) => spawn_result(task, &text, events),
            Request::Poll(_) => {
                let reply: Value = serde_json::from_str(&text).unwrap_or_default();
                let states = reply["status"].as_object().into_iter().flatten();
                let reports = states.filter_map(|(id, state)| envelope::status_report(id, state));
                events.extend(reports.map(Event::TaskReported));
            }
            Request::Question => events.push(Event::Answer),
            Request::Other(tool) => events.push(Event::ToolResult { tool, output: text }),
            Request::ReadOnly => {}
        }
    }
}

fn user_message(content: Json, events: &mut Emitter) {
    const CONTEXT: [&str; 6] = [
        "<environment_context",
        "<user_instructions",
        "# AGENTS.md",
        "<turn_aborted",
        "<skill",
        "<user_shell",
    ];
    let text = content.text();
    if envelope::is_envelope(&text) {
        envelope::emit_reports(content, &text, events);
    } else if text.starts_with("<hook_prompt") || is_feedback(&text) {
        events.push(Event::StopBlocked);
    } else {
        events.shown(TextSource::User, content);
        if !starts_with_any(&text, &CONTEXT) {
            events.push(Event::Prompt(text));
        } else if let Some(folder) = between(head(&text, 1000), "<cwd>", "</cwd>") {
            events.push(Event::Folder(folder.to_owned().into()));
        }
    }
}

fn agent_message(item: &Item, events: &mut Emitter) {
    let text = item.content.text();
    let payload = text.split_once("Payload:\n").map_or(&*text, |(_, payload)| payload).to_owned();
    let from = item.author.string().into_owned();
    if item.recipient.name().starts_with(&format!("{from}/")) {
        events.shown(TextSource::User, item.content);
        events.push(Event::Prompt(payload.into()));
    } else {
        events.shown(TextSource::Task, item.content);
        events.push(Event::TaskReported(TaskReport::new(from, false, payload)));
    }
}

fn spawn_result(mut task: TaskStart, text: &str, events: &mut Emitter) {
    let reply: Value = serde_json::from_str(text).unwrap_or_default();
    let ids = ["task_name", "agent_id", "nickname"].into_iter().filter_map(|key| reply[key].as_str());
    task.ids = ids.map(str::to_owned).collect();
    if !task.ids.is_empty() {
        events.push(Event::TaskStarted(task));
    }
}

/// A command given as a string, as `[shell, "-lc", script]` or as a list of words.
fn command_line(command: Json) -> String {
    let words: Vec<_> = command.parse::<Vec<Json>>().into_iter().map(Json::string).collect();
    match words.as_slice() {
        [] => command.string().into_owned(),
        [_, flag, script] if flag.starts_with('-') && flag.ends_with('c') => script.to_string(),
        words => words.join(" "),
    }
}

fn shell_output(text: Cow<'_, str>) -> (Option<i32>, Cow<'_, str>) {
    if let Some(wrapped) = parse::<Wrapped>(&text).filter(|wrapped| wrapped.output.is_set()) {
        return (wrapped.metadata.exit_code.int(), wrapped.output.string().into_owned().into());
    }
    match text.split_once("Output:\n") {
        Some((header, output)) => {
            let exit = number_after(header, "exited with code").or(number_after(header, "Exit code:"));
            (exit, output.to_owned().into())
        }
        // With no header, the text is the host's reason for not running the command.
        None => (Some(1), text),
    }
}

fn parse_patch(patch: &str) -> Vec<FileEdit> {
    let section = |section: &str| {
        let (title, diff) = section.split_once('\n').unwrap_or((section, ""));
        match title.split_once(": ")? {
            ("Update File", path) => Some(FileEdit::from_diff(path.trim(), diff)),
            ("Add File", path) => Some(FileEdit { is_new: true, ..FileEdit::from_diff(path.trim(), diff) }),
            ("Delete File", path) => Some(FileEdit { is_deletion: true, ..FileEdit::whole(path.trim()) }),
            ("Move to", path) => Some(FileEdit::whole(path.trim())),
            _ => None,
        }
    };
    patch.split("\n*** ").filter_map(section).collect()
}

/// The string literals that a script passes as `cmd`.
fn scripted_commands(script: &str) -> Vec<String> {
    let literal = |rest: &str| {
        let rest = rest.trim_start_matches('"').strip_prefix(':')?.trim_start();
        match rest.chars().next()? {
            '"' => serde_json::Deserializer::from_str(rest).into_iter::<String>().next()?.ok(),
            quote @ ('\'' | '`') => rest[1..].split(quote).next().map(str::to_owned),
            _ => None,
        }
    };
    script.split("cmd").skip(1).filter_map(literal).take(32).collect()
}
