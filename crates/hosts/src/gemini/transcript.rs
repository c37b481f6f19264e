//! Reads Gemini CLI's sessions: the change log, and the single document of older versions.
//!
//! The log repeats a message under its id whenever it changes, so each text and call is emitted once.
//! Rewinds are ignored, since they undo neither what was said nor what ran.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use counterfoil_model::id::sha256;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::excerpt::{between, head, number_after, tail};
use crate::hook::is_feedback;
use crate::transcript::calls::{OpenCalls, Request};
use crate::transcript::json::{Json, parse, shape};
use crate::transcript::{
    Emitter, Parser, Project, RecordStatus, TaskReport, TaskStart, TextSource, TranscriptEvent as Event,
    TranscriptFormat, fingerprint, load, read_start, subfolders, transcripts_under,
};

const MAX_SEEN: usize = 512;

pub(super) const FORMAT: TranscriptFormat = TranscriptFormat {
    recognises,
    load_parser: load::<State>,
    find,
    subagent_folder: None,
    lags_behind_hooks: false,
};

shape!(Record {
    id, kind = "type", timestamp, content, calls = "toolCalls": Vec<Call<'a>>, messages, directories,
    session = "sessionId", set = "$set", patch = "$patch", rewind = "$rewindTo",
    display = "displayContent",
});
shape!(Call { id, name, args, status, result: Vec<Part<'a>>, agent = "agentId" });
shape!(Part { function = "functionResponse": Function<'a> });
shape!(Function { response: Response<'a> });
shape!(Response { output, error });
shape!(Arguments {
    command,
    content,
    file_path,
    old_string,
    new_string,
    agent_name,
    prompt,
    result,
    is_background
});
shape!(Signature { kind = "type", id, content, messages, project = "projectHash", set = "$set", session = "sessionId" });

fn recognises(record: &str) -> bool {
    parse(record).is_some_and(|record: Signature| {
        let kind = record.kind.name();
        record.project.is_set()
            || record.set.is_set()
            || (record.messages.is_set() && record.session.is_set() && kind.is_empty())
            || (matches!(kind, "user" | "gemini") && record.id.is_set() && record.content.is_set())
    })
}

/// A project is known by a `.project_root` file or, in older versions, by the hash of its path.
fn find(user_folder: &Path, project: &Project) -> Vec<PathBuf> {
    let hashes: Vec<_> =
        project.roots.iter().map(|root| sha256(root.as_os_str().as_encoded_bytes())).collect();
    let mut found = Vec::new();
    for folder in subfolders(&user_folder.join("tmp")) {
        let is_marked = std::fs::read_to_string(folder.join(".project_root"))
            .is_ok_and(|root| project.contains(Path::new(root.trim())));
        let has_hash = |path: &Path, hash: &str| {
            folder.ends_with(hash) || read_start(path, 512).is_some_and(|start| start.contains(hash))
        };
        let is_wanted = |path: &PathBuf| is_marked || hashes.iter().any(|hash| has_hash(path, hash));
        found.extend(transcripts_under(&folder.join("chats")).into_iter().filter(is_wanted));
    }
    found
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    calls: OpenCalls,
    /// Fingerprints of the latest texts and finished calls.
    seen: VecDeque<u64>,
    /// A fingerprint of the last prompt. A hook's reason is stored as a prompt that displays as that one.
    prompt: u64,
}

impl Parser for State {
    fn parse(&mut self, line: &str, events: &mut Emitter) -> RecordStatus {
        let Some(record) = parse::<Record>(line) else { return RecordStatus::Malformed };
        if let Some(folder) = record.directories.parse::<Vec<Json>>().first() {
            events.push(Event::Folder(folder.string()));
        }
        for list in [record.messages, record.set.parse::<Record>().messages] {
            for message in list.parse::<Vec<Json>>() {
                events.advance_to(message);
                self.message(&message.parse(), events);
            }
        }
        let is_update =
            [record.session, record.set, record.patch, record.rewind].into_iter().any(Json::is_set);
        RecordStatus::known_if(self.message(&record, events) || is_update)
    }
}

impl State {
    fn is_new(&mut self, hash: u64) -> bool {
        if self.seen.iter().rev().any(|known| *known == hash) {
            return false;
        }
        if self.seen.len() == MAX_SEEN {
            self.seen.pop_front();
        }
        self.seen.push_back(hash);
        true
    }

    fn message(&mut self, message: &Record, events: &mut Emitter) -> bool {
        let kind = message.kind.name();
        if !matches!(kind, "user" | "gemini") {
            return matches!(kind, "info" | "error" | "warning");
        }
        let text = message.content.text();
        let hash = fingerprint(message.id.raw().as_bytes()) ^ fingerprint(text.as_bytes());
        if !text.is_empty() && self.is_new(hash) {
            if kind == "gemini" {
                events.message(text, message.timestamp);
            } else if text.starts_with("<session_context>") {
                let folder = between(&text, "Directories:**\n  - ", "\n");
                events.extend(folder.map(|folder| Event::Folder(folder.to_owned().into())));
            } else if text.contains("<state_snapshot>") {
                events.push(Event::Compaction);
            } else if is_feedback(&text) || fingerprint(message.display.text().as_bytes()) == self.prompt {
                events.push(Event::StopBlocked);
            } else {
                self.prompt = fingerprint(text.as_bytes());
                // Gemini puts what a hook adds in front of the user's own words.
                let own = text.rsplit_once("</hook_context>").map(|(_, own)| own.trim().to_owned());
                let prompt = own.map_or(text, Into::into);
                events.shown(TextSource::User, message.content);
                events.push(Event::Prompt(prompt));
            }
        }
        for call in &message.calls {
            self.call(call, message.timestamp, events);
        }
        true
    }

    fn call(&mut self, call: &Call, time: Json, events: &mut Emitter) {
        let (id, tool) = (call.id.name(), call.name.name());
        let hash = fingerprint(id.as_bytes());
        if self.seen.iter().rev().any(|known| *known == hash) {
            return;
        }
        let arguments: Arguments = call.args.parse();
        if !self.calls.contains(id) {
            if tool == "complete_task" {
                events.message(response(arguments.result.raw()).into(), time);
            }
            let request = request(call, &arguments, events);
            if request.has_edits() {
                events.shown(TextSource::Written, call.args);
            }
            self.calls.open(id, tool, call.args.raw(), request, events);
        }
        if matches!(call.status.name(), "success" | "error" | "cancelled")
            && self.is_new(hash)
            && let Some(request) = self.calls.close(id)
        {
            result(call, request, arguments.is_background.is_true(), events);
        }
    }
}

fn request(call: &Call, arguments: &Arguments, events: &Emitter) -> Request {
    match call.name.name() {
        "run_shell_command" => Request::shell(&arguments.command.string()),
        "write_file" => Request::write(arguments.file_path, arguments.content),
        "replace" => Request::replace(arguments.file_path, arguments.old_string, arguments.new_string),
        "invoke_agent" | "delegate_to_agent" | "codebase_investigator" | "generalist" => {
            let name = arguments.agent_name.or(call.name).name();
            let label = format!("{name}, {}", head(&arguments.prompt.string(), 40));
            Request::Spawn(TaskStart { ids: vec![call.id.name().to_owned()], label, command: None })
        }
        "ask_user" | "exit_plan_mode" => Request::Question,
        tool => Request::other(tool, events),
    }
}

fn result(call: &Call, request: Request, background: bool, events: &mut Emitter) {
    let reply = call.result.first().map(|part| &part.function.response);
    let ok = call.status.name() == "success" && !reply.is_some_and(|reply| reply.error.is_set());
    let reply = reply.map(|reply| reply.output.or(reply.error)).unwrap_or_default();
    let source = if matches!(request, Request::Spawn(_)) { TextSource::Task } else { TextSource::Tool };
    events.shown_result(source, reply, ok);
    match request {
        Request::Shell(command) => {
            let text = reply.string();
            let (exit, output) = shell_output(&text);
            let exit = if ok { exit.or((!background).then_some(0)) } else { Some(1) };
            events.push(Event::CommandResult { command, exit, output: output.to_owned().into() });
        }
        Request::Edit(edits) => {
            events.edits(edits, head(reply.raw(), 80).contains("Successfully created"), ok)
        }
        Request::Spawn(mut task) => {
            task.ids.push(call.agent.name().to_owned());
            let text = reply.string();
            let failed = !ok || between(&text, "Termination Reason: ", "\n").is_some_and(|why| why != "GOAL");
            let text = response(text.split_once("Result:\n").map_or(&*text, |(_, result)| result));
            events.push(Event::TaskStarted(task));
            events.push(Event::TaskReported(TaskReport::new(call.id.name(), failed, text)));
        }
        Request::Question if ok => events.push(Event::Answer),
        Request::Other(tool) if ok => events.push(Event::ToolResult { tool, output: reply.string() }),
        _ => {}
    }
}

/// A failed command's call still has the status "success": the exit code is in the lines after its output.
fn shell_output(text: &str) -> (Option<i32>, &str) {
    let exit = tail(text, 300).rfind("\nExit Code:").and_then(|at| number_after(&tail(text, 300)[at..], ":"));
    let mut output = text.split_once("Output: ").map_or(text, |(_, output)| output);
    for trailer in ["\nProcess Group PGID:", "\nExit Code:"] {
        output = output.rsplit_once(trailer).map_or(output, |(before, _)| before);
    }
    (exit, if output == "(empty)" { "" } else { output })
}

/// A subagent's report is JSON, usually with its words under `response`.
fn response(result: &str) -> String {
    let value: Value = serde_json::from_str(result).unwrap_or_default();
    value["response"].as_str().or(value.as_str()).unwrap_or(result).to_owned()
}
