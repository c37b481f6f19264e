//! Parses envelopes: the markup in which hosts deliver tasks' reports as user messages.
//!
//! It is only given text that a host wrote, never the model's.

use counterfoil_syntax::words::starts_with_any;
use serde_json::Value;

use super::event::{TaskReport, TextSource, TranscriptEvent};
use super::json::Json;
use super::parser::Emitter;
use crate::excerpt::{between, number_after};

/// Emits the reports in a message. `text` is `content`, decoded.
pub(crate) fn emit_reports(content: Json, text: &str, events: &mut Emitter) {
    let blocks =
        |open, close| text.split(open).skip(1).map(move |b: &str| b.split(close).next().unwrap_or(b));
    let mut found: Vec<_> = blocks("<task-notification>", "</task-notification>").map(notification).collect();
    found.extend(
        blocks("<teammate-message", "</teammate-message>").filter_map(|b| message(b, "teammate_id=")),
    );
    found.extend(blocks("<agent-message", "</agent-message>").filter_map(|b| message(b, "from=")));
    found.extend(blocks("<subagent_notification>", "</subagent_notification>").filter_map(|block| {
        let note: Value = serde_json::from_str(block).ok()?;
        status_report(note.get("agent_id").or(note.get("agent_path"))?.as_str()?, &note["status"])
    }));
    events.shown(TextSource::Task, content);
    events.extend(found.into_iter().map(TranscriptEvent::TaskReported));
}

/// Whether the message starts with an envelope. One that the user pastes comes after their own words.
pub(crate) fn is_envelope(text: &str) -> bool {
    const PREFIXES: [&str; 6] = [
        "<task-notification>",
        "<teammate-message",
        "<agent-message",
        "<subagent_notification>",
        "[SYSTEM NOTIFICATION",
        "Another Claude session sent",
    ];
    let text = text.trim_start();
    let text = text.strip_prefix("<system-reminder>").unwrap_or(text).trim_start();
    starts_with_any(text, &PREFIXES)
}

fn notification(block: &str) -> TaskReport {
    let summary = between(block, "<summary>", "</summary>").unwrap_or("");
    let text = between(block, "<result>", "</result>").unwrap_or(summary);
    let from = between(block, "<task-id>", "</task-id>").unwrap_or("").trim();
    let failed = matches!(between(block, "<status>", "</status>"), Some("failed" | "killed" | "stopped"));
    let text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
    TaskReport { exit: number_after(summary, "exit code"), ..TaskReport::new(from, failed, text) }
}

fn message(block: &str, sender: &str) -> Option<TaskReport> {
    let (attributes, body) = block.split_once('>')?;
    let from = attributes.split_once(sender)?.1.trim_start_matches('"').split(['"', ' ']).next()?;
    let mut text = body.trim().to_owned();
    if text.starts_with("{\"type\":\"idle_notification\"") {
        // Going idle is a report only when the notice includes the teammate's last message.
        let notice: Value = serde_json::from_str(&text).ok()?;
        text = notice["result"].as_str().or(notice["summary"].as_str()).unwrap_or("").to_owned();
    }
    Some(TaskReport { from: from.to_owned(), is_idle: text.is_empty(), text, ..TaskReport::default() })
}

/// The report in a subagent's status object, if the subagent has ended.
pub(crate) fn status_report(agent: &str, status: &Value) -> Option<TaskReport> {
    let report = status.get("completed").or(status.get("errored"))?;
    Some(TaskReport::new(agent, status.get("errored").is_some(), report.as_str().unwrap_or("")))
}
