//! Reads Gemini CLI's sessions: the change log, and the single document of older versions.
//!
//! The log repeats a message under its id whenever it changes, so each text and call is passed on once.
//! A rewind takes nothing back here: what was said was said, and what ran has run.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::json::{Json, parse, shape};
use super::{HOOK_MARK, OpenCalls, Request};
use crate::excerpt::{between, head, number_after, tail};
use crate::timeline::{Delivery, Edit, Event, Launch, Source, fingerprint};

const REMEMBERED: usize = 512;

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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Gemini {
    calls: OpenCalls,
    /// Fingerprints of the latest texts and finished calls.
    passed_on: VecDeque<u64>,
    /// A fingerprint of the last prompt. A hook's reason is stored as a prompt that displays as that one.
    prompt: u64,
}

impl Gemini {
    pub(super) fn read<'a>(&mut self, line: &'a str, events: &mut Vec<Event<'a>>) -> Option<bool> {
        let record: Record = parse(line)?;
        if let Some(folder) = record.directories.parse::<Vec<Json>>().first() {
            events.push(Event::Folder(folder.string()));
        }
        for list in [record.messages, record.set.parse::<Record>().messages] {
            for message in list.parse::<Vec<Json>>() {
                events.push(Event::At(message.raw()));
                self.message(&message.parse(), events);
            }
        }
        let change = [record.session, record.set, record.patch, record.rewind].into_iter().any(Json::is_set);
        Some(self.message(&record, events) || change)
    }

    fn is_new(&mut self, print: u64) -> bool {
        if self.passed_on.iter().rev().any(|known| *known == print) {
            return false;
        }
        if self.passed_on.len() == REMEMBERED {
            self.passed_on.pop_front();
        }
        self.passed_on.push_back(print);
        true
    }

    fn message<'a>(&mut self, message: &Record<'a>, events: &mut Vec<Event<'a>>) -> bool {
        let kind = message.kind.name();
        if !matches!(kind, "user" | "gemini") {
            return matches!(kind, "info" | "error" | "warning");
        }
        let text = message.content.text();
        let print = fingerprint(message.id.raw().as_bytes()) ^ fingerprint(text.as_bytes());
        if !text.is_empty() && self.is_new(print) {
            if kind == "gemini" {
                events.push(Event::Say { text, time: message.timestamp.string() });
            } else if text.starts_with("<session_context>") {
                let folder = between(&text, "Directories:**\n  - ", "\n");
                events.extend(folder.map(|folder| Event::Folder(folder.to_owned().into())));
            } else if text.contains("<state_snapshot>") {
                events.push(Event::Compaction);
            } else if head(&text, 400).contains(HOOK_MARK)
                || fingerprint(message.display.text().as_bytes()) == self.prompt
            {
                events.push(Event::SentBack);
            } else {
                self.prompt = fingerprint(text.as_bytes());
                // Gemini puts what a hook adds in front of the person's own words.
                let own = text.rsplit_once("</hook_context>").map(|(_, own)| own.trim().to_owned());
                let prompt = own.map_or(text, Into::into);
                events.extend([Event::Shown(Source::Person, message.content.raw()), Event::Prompt(prompt)]);
            }
        }
        for call in &message.calls {
            self.call(call, message.timestamp, events);
        }
        true
    }

    fn call<'a>(&mut self, call: &Call<'a>, time: Json<'a>, events: &mut Vec<Event<'a>>) {
        let (id, tool) = (call.id.name(), call.name.name());
        let print = fingerprint(id.as_bytes());
        if self.passed_on.iter().rev().any(|known| *known == print) {
            return;
        }
        let arguments: Arguments = call.args.parse();
        if !self.calls.holds(id) {
            if tool == "complete_task" {
                events
                    .push(Event::Say { text: response(arguments.result.raw()).into(), time: time.string() });
            }
            let request = request(call, &arguments);
            events.extend(request.edits().then(|| Event::Shown(Source::Written, call.args.raw())));
            self.calls.open(id, tool, call.args.raw(), request, events);
        }
        if matches!(call.status.name(), "success" | "error" | "cancelled")
            && self.is_new(print)
            && let Some(request) = self.calls.close(id)
        {
            result(call, request, arguments.is_background.is_true(), events);
        }
    }
}

fn request(call: &Call, arguments: &Arguments) -> Request {
    match call.name.name() {
        "run_shell_command" => Request::shell(&arguments.command.string()),
        "write_file" => {
            Request::Edit(vec![Edit::writing(arguments.file_path.string(), || arguments.content.string())])
        }
        "replace" => {
            let (old, new) = (arguments.old_string.string(), arguments.new_string.string());
            Request::Edit(vec![Edit::replacing(arguments.file_path.string(), old.lines(), new.lines())])
        }
        "invoke_agent" | "delegate_to_agent" | "codebase_investigator" | "generalist" => {
            let name = if arguments.agent_name.is_set() { arguments.agent_name } else { call.name }.name();
            let label = format!("{name}, {}", head(&arguments.prompt.string(), 40));
            Request::Spawn(Launch { ids: vec![call.id.name().to_owned()], label, command: None })
        }
        "ask_user" | "exit_plan_mode" => Request::Question,
        tool => Request::unlisted(tool),
    }
}

fn result<'a>(call: &Call<'a>, request: Request, background: bool, events: &mut Vec<Event<'a>>) {
    let reply = call.result.first().map(|part| &part.function.response);
    let ok = call.status.name() == "success" && !reply.is_some_and(|reply| reply.error.is_set());
    let reply =
        reply.map(|reply| if reply.output.is_set() { reply.output } else { reply.error }).unwrap_or_default();
    let source = if matches!(request, Request::Spawn(_)) { Source::Helper } else { Source::Tool };
    if ok || !head(reply.raw(), 400).contains(HOOK_MARK) {
        events.push(Event::Shown(source, reply.raw()));
    }
    match request {
        Request::Shell(command) => {
            let text = reply.string();
            let (exit, output) = shell_output(&text);
            let exit = if ok { exit.or((!background).then_some(0)) } else { Some(1) };
            events.push(Event::Ran { command, exit, output: output.to_owned().into() });
        }
        Request::Edit(edits) => {
            let is_new = head(reply.raw(), 80).contains("Successfully created");
            events.extend(edits.into_iter().map(|edit| Event::Edited { edit: Edit { is_new, ..edit }, ok }));
        }
        Request::Spawn(mut launch) => {
            launch.ids.push(call.agent.name().to_owned());
            let text = reply.string();
            let failed = !ok || between(&text, "Termination Reason: ", "\n").is_some_and(|why| why != "GOAL");
            let text = response(text.split_once("Result:\n").map_or(&*text, |(_, result)| result));
            let from = call.id.name().to_owned();
            events.extend([
                Event::Started(launch),
                Event::Delivered(Delivery { from, failed, exit: None, is_idle: false, text }),
            ]);
        }
        Request::Question if ok => events.push(Event::Answer),
        Request::Other(tool) if ok => events.push(Event::Used { tool, output: reply.string() }),
        _ => {}
    }
}

/// A failed command's call still has the status "success": only the lines after its output tell.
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
