//! Reads Claude Code's transcripts, from 1.0 on, and its subagents' files.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::json::{Both, Json, parse, shape};
use super::{HOOK_MARK, OpenCalls, Request, delivery};
use crate::excerpt::{between, clip, head, number_after};
use crate::prose::lexicons;
use crate::timeline::{Delivery, Edit, Event, Launch, Source};

shape!(Record {
    kind = "type", message: Message<'a>, attachment: Attachment<'a>, cwd, timestamp, origin,
    result = "toolUseResult", sidechain = "isSidechain", meta = "isMeta", summary = "isCompactSummary",
    api_error = "isApiErrorMessage",
});
shape!(Message { model, content: Both<'a, Vec<Block<'a>>> });
shape!(Block { kind = "type", text, id, name, input: Both<'a, Input<'a>>, tool_use_id, content, is_error });
shape!(Attachment { kind = "type", prompt, content, mode = "commandMode" });

shape!(Origin { kind });
shape!(Input {
    command, content, file_path, notebook_path, old_string, new_string, description, name, subagent_type, task_id,
    bash_id, agent = "agentId", message, report,
});
shape!(Launched { status, agent = "agentId", task = "taskId", name, teammate_id });

/// Kinds of record that are known to hold nothing that was said or done.
pub(super) fn is_bookkeeping(kind: &str) -> bool {
    lexicons! {
        KINDS = "system progress summary queue-operation call-started tools-used last-prompt cost-state \
            api-request api-request-blob api-request-shape api-request-route atis-latch mode \
            permission-mode file-history-snapshot ai-title custom-title agent-name worktree-state pr-link \
            attachment";
    }
    KINDS.has(kind)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Claude {
    calls: OpenCalls,
    /// Whether the main conversation has been seen, which makes a sidechain somebody else's.
    has_main: bool,
    /// A command that the person typed with `!`, whose output is the next record.
    typed: Option<String>,
}

impl Claude {
    pub(super) fn is_subagent(&self) -> bool {
        !self.has_main
    }

    pub(super) fn read<'a>(&mut self, line: &'a str, events: &mut Vec<Event<'a>>) -> Option<bool> {
        let record: Record = parse(line)?;
        let kind = record.kind.name();
        if !matches!(kind, "user" | "assistant" | "attachment") {
            return Some(is_bookkeeping(kind));
        }
        self.has_main |= !record.sidechain.is_true();
        if self.has_main && record.sidechain.is_true() {
            events.push(Event::Sidechain);
        }
        if record.cwd.is_set() {
            events.push(Event::Folder(record.cwd.string()));
        }
        if kind == "attachment" {
            attachment(&record.attachment, events);
        } else if record.message.content.1.raw().starts_with('[') {
            for block in &record.message.content.0 {
                match block.kind.name() {
                    "text" => self.text(&record, block.text, events),
                    "tool_use" if kind == "assistant" => self.call(&record, block, events),
                    "tool_result" if kind == "user" => self.result(&record, block, events),
                    _ => {}
                }
            }
        } else {
            let content = record.message.content.1;
            self.text(&record, content, events);
            return Some(content.is_set());
        }
        Some(true)
    }

    fn text<'a>(&mut self, record: &Record<'a>, content: Json<'a>, events: &mut Vec<Event<'a>>) {
        let text = content.string();
        if record.kind.name() == "assistant" {
            if !record.api_error.is_true() && record.message.model.name() != "<synthetic>" {
                events.push(Event::Say { text, time: record.timestamp.string() });
            }
            return;
        }
        let origin = record.origin.parse::<Origin>().kind.name();
        if record.summary.is_true() || text.starts_with("This session is being continued from") {
            events.push(Event::Compaction);
        } else if matches!(origin, "task-notification" | "peer")
            || (origin != "human" && delivery::is_envelope(&text))
        {
            events.push(Event::Shown(Source::Helper, content.raw()));
            events.extend(delivery::unwrap(&text).into_iter().map(Event::Delivered));
        } else if text.starts_with("<bash-input>") {
            self.typed = between(&text, "<bash-input>", "</bash-input>").map(|c| head(c, 2000).to_owned());
        } else if text.starts_with("<bash-stdout>") {
            events.push(Event::Shown(Source::Tool, content.raw()));
            let output = Cow::Owned(text.replace("<bash-stdout>", "").replace("</bash-stdout>", "\n"));
            events.extend(self.typed.take().map(|command| Event::Ran { command, exit: None, output }));
        } else if head(&text, 200).contains("hook feedback:") || head(&text, 400).contains(HOOK_MARK) {
            events.push(Event::SentBack);
        } else {
            events.push(Event::Shown(Source::Person, content.raw()));
            events.extend(text.starts_with("[Request interrupted").then_some(Event::Interrupted));
            let aside = ["<local-command", "<system-reminder>", "<ide_", "[Request interrupted"];
            if !record.meta.is_true() && !aside.iter().any(|opening| text.starts_with(opening)) {
                events.push(Event::Prompt(text));
            }
        }
    }

    fn call<'a>(&mut self, record: &Record<'a>, block: &Block<'a>, events: &mut Vec<Event<'a>>) {
        let Both(input, source) = &block.input;
        // Editors that drive Claude Code give it the same tools under a prefix.
        let tool = block.name.name().trim_start_matches("mcp__acp__");
        let request = match tool {
            // A call may name an earlier command to run again, in place of giving one.
            "Bash" | "PowerShell" if input.command.is_set() => Request::shell(&input.command.string()),
            "Edit" => {
                let (old, new) = (input.old_string.string(), input.new_string.string());
                Request::Edit(vec![Edit::replacing(input.file_path.string(), old.lines(), new.lines())])
            }
            "Write" => {
                Request::Edit(vec![Edit::writing(input.file_path.string(), || input.content.string())])
            }
            "MultiEdit" => Request::Edit(vec![Edit::whole(input.file_path.string())]),
            "NotebookEdit" => Request::Edit(vec![Edit::whole(input.notebook_path.string())]),
            "Agent" | "Task" | "Workflow" => Request::Spawn(launch(tool, block.id.name(), input)),
            "TaskOutput" | "BashOutput" | "AgentOutputTool" => {
                Request::Poll([input.task_id, input.bash_id, input.agent].map(Json::name).concat())
            }
            "AskUserQuestion" | "ExitPlanMode" => Request::Question,
            "SubagentHandback" => {
                let text = if input.message.is_set() { input.message } else { input.report }.string();
                events.push(Event::Say { text, time: record.timestamp.string() });
                Request::Look
            }
            _ => Request::unlisted(tool),
        };
        events.extend(request.edits().then(|| Event::Shown(Source::Written, source.raw())));
        self.calls.open(block.id.name(), tool, source.raw(), request, events);
    }

    fn result<'a>(&mut self, record: &Record<'a>, block: &Block<'a>, events: &mut Vec<Event<'a>>) {
        let ok = !block.is_error.is_true();
        let request = self.calls.close(block.tool_use_id.name());
        let source = if matches!(request, Some(Request::Spawn(_))) { Source::Helper } else { Source::Tool };
        if ok || !head(block.content.raw(), 400).contains(HOOK_MARK) {
            events.push(Event::Shown(source, block.content.raw()));
        }
        match request {
            Some(Request::Shell(_)) if !ok && was_refused(block.content.raw()) => {}
            Some(Request::Shell(command)) => events.push(shell(command, ok, block)),
            Some(Request::Edit(edits)) => {
                let is_new = head(block.content.raw(), 80).contains("File created");
                events
                    .extend(edits.into_iter().map(|edit| Event::Edited { edit: Edit { is_new, ..edit }, ok }))
            }
            Some(Request::Spawn(launch)) => {
                spawned(launch, ok, record.result.parse(), &block.content.text(), events)
            }
            Some(Request::Poll(task)) => {
                events.extend(delivery::polled(&task, &block.content.text()).map(Event::Delivered));
            }
            Some(Request::Question) if ok => events.push(Event::Answer),
            Some(Request::Other(tool)) if ok => {
                events.push(Event::Used { tool, output: block.content.text() })
            }
            _ => {}
        }
    }
}

fn attachment<'a>(attachment: &Attachment<'a>, events: &mut Vec<Event<'a>>) {
    match attachment.kind.name() {
        "queued_command" => {
            let text = attachment.prompt.text();
            if attachment.mode.name() == "task-notification" || delivery::is_envelope(&text) {
                events.push(Event::Shown(Source::Helper, attachment.prompt.raw()));
                events.extend(delivery::unwrap(&text).into_iter().map(Event::Delivered));
            } else {
                events.extend([Event::Shown(Source::Person, attachment.prompt.raw()), Event::Answer]);
            }
        }
        "file" | "hook_additional_context" | "hook_success" => {
            events.push(Event::Shown(Source::Tool, attachment.content.raw()));
        }
        _ => {}
    }
}

fn launch(tool: &str, call: &str, input: &Input) -> Launch {
    let role = input.subagent_type.string();
    let role = if role == "general-purpose" { "" } else { &role };
    let names = [&*input.name.string(), &*input.description.string(), role];
    let label = names.into_iter().filter(|name| !name.is_empty()).collect::<Vec<_>>().join(", ");
    Launch {
        ids: vec![call.to_owned(), input.name.string().into_owned()],
        label: if label.is_empty() { tool.to_lowercase() } else { head(&label, 120).to_owned() },
        command: None,
    }
}

/// Whether the person, a hook or the host kept a command from starting.
fn was_refused(result: &str) -> bool {
    const SIGNS: [&str; 8] = [
        "The user doesn't want",
        "[Request interrupted",
        "Permission to use",
        "Permission for this",
        "requires approval",
        "<tool_use_error>",
        "PreToolUse:",
        HOOK_MARK,
    ];
    let opening = head(result, 120);
    !opening.contains("Exit code") && SIGNS.iter().any(|sign| opening.contains(sign))
}

fn shell<'a>(command: String, ok: bool, block: &Block<'a>) -> Event<'a> {
    let output = block.content.text();
    let opening = head(&output, 200);
    if ok && opening.starts_with("Command ") && opening.contains("background") && opening.contains("ID: ") {
        let id = between(opening, "ID: ", " ").unwrap_or("").trim_end_matches(['.', ')', '\n']);
        let ids = vec![id.to_owned(), block.tool_use_id.name().to_owned()];
        return Event::Started(Launch { ids, label: clip(&command, 120), command: Some(command) });
    }
    let exit = if ok { 0 } else { number_after(opening, "Exit code").unwrap_or(1) };
    Event::Ran { command, exit: Some(exit), output }
}

fn spawned(mut launch: Launch, ok: bool, result: Launched, text: &str, events: &mut Vec<Event>) {
    let from = launch.ids.first().cloned().unwrap_or_default();
    launch
        .ids
        .extend([result.agent, result.task, result.name, result.teammate_id].map(|id| id.name().to_owned()));
    // Subagents' own files have no `toolUseResult`, so the text has to do.
    launch.ids.extend(between(text, "agentId: ", " ").map(|id| head(id, 64).to_owned()));
    let later = matches!(result.status.name(), "async_launched" | "teammate_spawned")
        || ["Async agent launched", "Spawned successfully", "Workflow launched"]
            .iter()
            .any(|o| text.starts_with(o));
    events.push(Event::Started(launch));
    if !later {
        events.push(Event::Delivered(Delivery {
            from,
            failed: !ok,
            exit: None,
            is_idle: false,
            text: text.to_owned(),
        }));
    }
}
