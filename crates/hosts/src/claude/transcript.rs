//! Reads Claude Code's transcripts, from 1.0 on, and its subagents' files.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use counterfoil_syntax::words::{contains_any, starts_with_any};
use serde::{Deserialize, Serialize};

use crate::excerpt::{between, clip, head, number_after};
use crate::hook::{FEEDBACK_PREFIX, is_feedback};
use crate::transcript::calls::{OpenCalls, Request};
use crate::transcript::json::{Json, WithSource, parse, shape};
use crate::transcript::{
    Emitter, FileEdit, Parser, Project, RecordStatus, TaskReport, TaskStart, TextSource,
    TranscriptEvent as Event, TranscriptFormat, envelope, load, subfolders, transcripts_under,
};

pub(super) const FORMAT: TranscriptFormat = TranscriptFormat {
    recognises,
    load_parser: load::<State>,
    find,
    subagent_folder: Some(subagent_folder),
    lags_behind_hooks: true,
};

shape!(Record {
    kind = "type", message: Message<'a>, attachment: Attachment<'a>, cwd, timestamp, origin,
    result = "toolUseResult", sidechain = "isSidechain", meta = "isMeta", summary = "isCompactSummary",
    api_error = "isApiErrorMessage",
});
shape!(Message { model, content: WithSource<'a, Vec<Block<'a>>> });
shape!(Block { kind = "type", text, id, name, input: WithSource<'a, Input<'a>>, tool_use_id, content, is_error });
shape!(Attachment { kind = "type", prompt, content, mode = "commandMode" });

shape!(Origin { kind });
shape!(Input {
    command, content, file_path, notebook_path, old_string, new_string, description, name, subagent_type, task_id,
    bash_id, agent = "agentId", message, report,
});
shape!(SpawnResult { status, agent = "agentId", task = "taskId", name, teammate_id });

shape!(Signature { kind = "type", message });

fn recognises(record: &str) -> bool {
    parse(record).is_some_and(|Signature { kind, message }| {
        (matches!(kind.name(), "user" | "assistant") && message.is_set()) || is_bookkeeping(kind.name())
    })
}

/// Whether a kind of record is known to contain nothing that was said or done.
fn is_bookkeeping(kind: &str) -> bool {
    #[rustfmt::skip]
    const KINDS: &[&str] = &[
        "system", "progress", "summary", "queue-operation", "call-started", "tools-used", "last-prompt", "cost-state",
        "api-request", "api-request-blob", "api-request-shape", "api-request-route", "atis-latch", "mode",
        "permission-mode", "file-history-snapshot", "ai-title", "custom-title", "agent-name", "worktree-state",
        "pr-link", "attachment",
    ];
    KINDS.contains(&kind)
}

fn find(user_folder: &Path, project: &Project) -> Vec<PathBuf> {
    let dashed = |root: &PathBuf| root.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let roots: Vec<String> = project.roots.iter().map(dashed).collect();
    let mut found = Vec::new();
    for folder in subfolders(&user_folder.join("projects")) {
        // The folder's name loses the difference between `app/web` and `app-web`; the records keep it.
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        if roots.iter().any(|root| name.starts_with(head(root, 200))) {
            let is_exact = roots.iter().any(|root| *root == name);
            let is_wanted =
                |path: &PathBuf| !path.ends_with("journal.jsonl") && project.owns(path).unwrap_or(is_exact);
            found.extend(transcripts_under(&folder).into_iter().filter(is_wanted));
        }
    }
    found
}

pub(super) fn subagent_folder(transcript: &Path) -> PathBuf {
    transcript.with_extension("").join("subagents")
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    calls: OpenCalls,
    /// Whether the main conversation has been seen, in which case a sidechain is a subagent's.
    has_main: bool,
    /// A command that the user typed with `!`, whose output is the next record.
    user_command: Option<String>,
}

impl Parser for State {
    fn is_subagent(&self) -> bool {
        !self.has_main
    }

    fn parse(&mut self, line: &str, events: &mut Emitter) -> RecordStatus {
        let Some(record) = parse::<Record>(line) else { return RecordStatus::Malformed };
        let kind = record.kind.name();
        if !matches!(kind, "user" | "assistant" | "attachment") {
            return RecordStatus::known_if(is_bookkeeping(kind));
        }
        self.has_main |= !record.sidechain.is_true();
        events.is_sidechain = self.has_main && record.sidechain.is_true();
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
            return RecordStatus::known_if(content.is_set());
        }
        RecordStatus::Known
    }
}

impl State {
    fn text(&mut self, record: &Record, content: Json, events: &mut Emitter) {
        let text = content.string();
        if record.kind.name() == "assistant" {
            if !record.api_error.is_true() && record.message.model.name() != "<synthetic>" {
                events.message(text, record.timestamp);
            }
            return;
        }
        let origin = record.origin.parse::<Origin>().kind.name();
        if record.summary.is_true() || text.starts_with("This session is being continued from") {
            events.push(Event::Compaction);
        } else if matches!(origin, "task-notification" | "peer")
            || (origin != "human" && envelope::is_envelope(&text))
        {
            envelope::emit_reports(content, &text, events);
        } else if text.starts_with("<bash-input>") {
            self.user_command =
                between(&text, "<bash-input>", "</bash-input>").map(|c| head(c, 2000).to_owned());
        } else if text.starts_with("<bash-stdout>") {
            events.shown(TextSource::Tool, content);
            let output = Cow::Owned(text.replace("<bash-stdout>", "").replace("</bash-stdout>", "\n"));
            if let Some(command) = self.user_command.take() {
                events.push(Event::CommandResult { command, exit: None, output });
            }
        } else if head(&text, 200).contains("hook feedback:") || is_feedback(&text) {
            events.push(Event::StopBlocked);
        } else {
            events.shown(TextSource::User, content);
            events.extend(text.starts_with("[Request interrupted").then_some(Event::Interrupted));
            let injected = ["<local-command", "<system-reminder>", "<ide_", "[Request interrupted"];
            if !record.meta.is_true() && !starts_with_any(&text, &injected) {
                events.push(Event::Prompt(text));
            }
        }
    }

    fn call(&mut self, record: &Record, block: &Block, events: &mut Emitter) {
        let WithSource(input, source) = &block.input;
        // Editors that drive Claude Code give it the same tools under a prefix.
        let tool = block.name.name().trim_start_matches("mcp__acp__");
        let request = match tool {
            // A call may name an earlier command to run again, in place of giving one.
            "Bash" | "PowerShell" if input.command.is_set() => Request::shell(&input.command.string()),
            "Edit" => Request::replace(input.file_path, input.old_string, input.new_string),
            "Write" => Request::write(input.file_path, input.content),
            "MultiEdit" => Request::Edit(vec![FileEdit::whole(input.file_path.string())]),
            "NotebookEdit" => Request::Edit(vec![FileEdit::whole(input.notebook_path.string())]),
            "Agent" | "Task" | "Workflow" => Request::Spawn(task_start(tool, block.id.name(), input)),
            "TaskOutput" | "BashOutput" | "AgentOutputTool" => {
                Request::Poll([input.task_id, input.bash_id, input.agent].map(Json::name).concat())
            }
            "AskUserQuestion" | "ExitPlanMode" => Request::Question,
            "SubagentHandback" => {
                events.message(input.message.or(input.report).string(), record.timestamp);
                Request::ReadOnly
            }
            _ => Request::other(tool, events),
        };
        if request.has_edits() {
            events.shown(TextSource::Written, *source);
        }
        self.calls.open(block.id.name(), tool, source.raw(), request, events);
    }

    fn result(&mut self, record: &Record, block: &Block, events: &mut Emitter) {
        let ok = !block.is_error.is_true();
        let request = self.calls.close(block.tool_use_id.name());
        let source =
            if matches!(request, Some(Request::Spawn(_))) { TextSource::Task } else { TextSource::Tool };
        events.shown_result(source, block.content, ok);
        match request {
            Some(Request::Shell(_)) if !ok && was_refused(block.content.raw()) => {}
            Some(Request::Shell(command)) => events.push(shell_result(command, ok, block)),
            Some(Request::Edit(edits)) => {
                events.edits(edits, head(block.content.raw(), 80).contains("File created"), ok)
            }
            Some(Request::Spawn(task)) => {
                spawn_result(task, ok, record.result.parse(), &block.content.text(), events)
            }
            Some(Request::Poll(task)) => {
                events.extend(polled_report(&task, &block.content.text()).map(Event::TaskReported));
            }
            Some(Request::Question) if ok => events.push(Event::Answer),
            Some(Request::Other(tool)) if ok => {
                events.push(Event::ToolResult { tool, output: block.content.text() })
            }
            _ => {}
        }
    }
}

fn attachment(attachment: &Attachment, events: &mut Emitter) {
    match attachment.kind.name() {
        "queued_command" => {
            let text = attachment.prompt.text();
            if attachment.mode.name() == "task-notification" || envelope::is_envelope(&text) {
                envelope::emit_reports(attachment.prompt, &text, events);
            } else {
                events.shown(TextSource::User, attachment.prompt);
                events.push(Event::Answer);
            }
        }
        "file" | "hook_additional_context" | "hook_success" => {
            events.shown(TextSource::Tool, attachment.content);
        }
        _ => {}
    }
}

fn task_start(tool: &str, call: &str, input: &Input) -> TaskStart {
    let role = input.subagent_type.string();
    let role = if role == "general-purpose" { "" } else { &role };
    let names = [&*input.name.string(), &*input.description.string(), role];
    let label = names.into_iter().filter(|name| !name.is_empty()).collect::<Vec<_>>().join(", ");
    TaskStart {
        ids: vec![call.to_owned(), input.name.string().into_owned()],
        label: if label.is_empty() { tool.to_lowercase() } else { head(&label, 120).to_owned() },
        command: None,
    }
}

/// Whether the user, a hook or the host kept a command from starting.
fn was_refused(result: &str) -> bool {
    const MARKERS: [&str; 8] = [
        "The user doesn't want",
        "[Request interrupted",
        "Permission to use",
        "Permission for this",
        "requires approval",
        "<tool_use_error>",
        "PreToolUse:",
        FEEDBACK_PREFIX,
    ];
    let start = head(result, 120);
    !start.contains("Exit code") && contains_any(start, &MARKERS)
}

fn shell_result<'a>(command: String, ok: bool, block: &Block<'a>) -> Event<'a> {
    let output = block.content.text();
    let start = head(&output, 200);
    if ok && start.starts_with("Command ") && start.contains("background") && start.contains("ID: ") {
        let id = between(start, "ID: ", " ").unwrap_or("").trim_end_matches(['.', ')', '\n']);
        let ids = vec![id.to_owned(), block.tool_use_id.name().to_owned()];
        return Event::TaskStarted(TaskStart { ids, label: clip(&command, 120), command: Some(command) });
    }
    let exit = if ok { 0 } else { number_after(start, "Exit code").unwrap_or(1) };
    Event::CommandResult { command, exit: Some(exit), output }
}

fn spawn_result(mut task: TaskStart, ok: bool, result: SpawnResult, text: &str, events: &mut Emitter) {
    let from = task.ids.first().cloned().unwrap_or_default();
    task.ids
        .extend([result.agent, result.task, result.name, result.teammate_id].map(|id| id.name().to_owned()));
    // Subagents' own files have no `toolUseResult`, so the text has to do.
    task.ids.extend(between(text, "agentId: ", " ").map(|id| head(id, 64).to_owned()));
    let is_async = matches!(result.status.name(), "async_launched" | "teammate_spawned")
        || starts_with_any(text, &["Async agent launched", "Spawned successfully", "Workflow launched"]);
    events.push(Event::TaskStarted(task));
    if !is_async {
        events.push(Event::TaskReported(TaskReport::new(from, !ok, text)));
    }
}

/// What Claude Code's `TaskOutput` or `BashOutput` returned, if the task has ended.
fn polled_report(task: &str, text: &str) -> Option<TaskReport> {
    let status = between(text, "<status>", "</status>")?;
    let output = between(text, "<output>", "</output>").or(between(text, "<stdout>", "</stdout>"));
    matches!(status, "completed" | "failed" | "killed").then(|| TaskReport {
        exit: number_after(text, "<exit_code>"),
        ..TaskReport::new(task, status != "completed", output.unwrap_or(text))
    })
}
