//! Opens the envelopes in which hosts deliver reports. Only ever given text that a host wrote.

use serde_json::Value;

use crate::excerpt::{between, number_after};
use crate::timeline::Delivery;

/// The reports in a message that the host put in the person's place.
pub(super) fn unwrap(text: &str) -> Vec<Delivery> {
    let blocks =
        |open, close| text.split(open).skip(1).map(move |b: &str| b.split(close).next().unwrap_or(b));
    let mut found: Vec<_> = blocks("<task-notification>", "</task-notification>").map(notification).collect();
    found.extend(
        blocks("<teammate-message", "</teammate-message>").filter_map(|b| message(b, "teammate_id=")),
    );
    found.extend(blocks("<agent-message", "</agent-message>").filter_map(|b| message(b, "from=")));
    found.extend(blocks("<subagent_notification>", "</subagent_notification>").filter_map(|block| {
        let note: Value = serde_json::from_str(block).ok()?;
        codex_status(note.get("agent_id").or(note.get("agent_path"))?.as_str()?, &note["status"])
    }));
    found
}

/// Whether an envelope opens the message. One that a person pastes comes after their own words.
pub(super) fn is_envelope(text: &str) -> bool {
    const OPENINGS: [&str; 6] = [
        "<task-notification>",
        "<teammate-message",
        "<agent-message",
        "<subagent_notification>",
        "[SYSTEM NOTIFICATION",
        "Another Claude session sent",
    ];
    let text = text.trim_start();
    let text = text.strip_prefix("<system-reminder>").unwrap_or(text).trim_start();
    OPENINGS.iter().any(|opening| text.starts_with(opening))
}

fn notification(block: &str) -> Delivery {
    let summary = between(block, "<summary>", "</summary>").unwrap_or("");
    let text = between(block, "<result>", "</result>").unwrap_or(summary);
    Delivery {
        from: between(block, "<task-id>", "</task-id>").unwrap_or("").trim().to_owned(),
        failed: matches!(between(block, "<status>", "</status>"), Some("failed" | "killed" | "stopped")),
        exit: number_after(summary, "exit code"),
        is_idle: false,
        text: text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"),
    }
}

fn message(block: &str, sender: &str) -> Option<Delivery> {
    let (attributes, body) = block.split_once('>')?;
    let from = attributes.split_once(sender)?.1.trim_start_matches('"').split(['"', ' ']).next()?;
    let mut text = body.trim().to_owned();
    if text.starts_with("{\"type\":\"idle_notification\"") {
        // Going idle is a report only when the notice carries the teammate's last words.
        let notice: Value = serde_json::from_str(&text).ok()?;
        text = notice["result"].as_str().or(notice["summary"].as_str()).unwrap_or("").to_owned();
    }
    Some(Delivery { from: from.to_owned(), is_idle: text.is_empty(), text, ..Delivery::default() })
}

/// One agent's state in Codex's older multi-agent mode, if it has ended.
pub(super) fn codex_status(agent: &str, status: &Value) -> Option<Delivery> {
    let report = status.get("completed").or(status.get("errored"))?;
    Some(Delivery {
        from: agent.to_owned(),
        failed: status.get("errored").is_some(),
        exit: None,
        is_idle: false,
        text: report.as_str().unwrap_or("").to_owned(),
    })
}

/// What Claude Code's `TaskOutput` or `BashOutput` returned, if the task has ended.
pub(super) fn polled(task: &str, text: &str) -> Option<Delivery> {
    let status = between(text, "<status>", "</status>")?;
    let output = between(text, "<output>", "</output>").or(between(text, "<stdout>", "</stdout>"));
    matches!(status, "completed" | "failed" | "killed").then(|| Delivery {
        from: task.to_owned(),
        failed: status != "completed",
        exit: number_after(text, "<exit_code>"),
        is_idle: false,
        text: output.unwrap_or(text).to_owned(),
    })
}
