//! A host's hook protocol: the events that it sends, and the answers that it accepts.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use crate::excerpt::head;

/// How every message from our hooks to the model starts. Parsers use it to tell that feedback from the user's
/// words. It quotes the false claim, so it must never count as evidence.
pub const FEEDBACK_PREFIX: &str = "Counterfoil checked";

/// Whether a text is such a message. Hosts put a few words of their own before it.
pub(crate) fn is_feedback(text: &str) -> bool {
    head(text, 400).contains(FEEDBACK_PREFIX)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HookEvent {
    SessionStart,
    Prompt,
    BeforeTool,
    AfterTool,
    Stop,
    SubagentStop,
    /// Shows only that the agent is alive.
    Other,
}

impl HookEvent {
    pub fn is_stop(self) -> bool {
        matches!(self, Self::Stop | Self::SubagentStop)
    }
}

/// What a hook tells the model.
#[derive(Debug)]
pub enum HookDecision {
    /// Why the turn may not end.
    Block(String),
    /// Why the tool may not run.
    Deny(String),
    Context(String),
}

#[derive(Debug)]
pub struct HookProtocol {
    /// The events that `foil setup` installs a hook for, by the host's names for them.
    pub events: &'static [(&'static str, HookEvent)],
    /// The unit of a hook's `timeout` setting.
    pub timeout_unit: Duration,
    /// The variable in which a hook gets the project's root.
    pub project_variable: Option<&'static str>,
    /// The field of a stop event that contains the reply.
    pub reply_field: &'static str,
    /// That field contains the whole turn, including replies that were blocked.
    pub reply_is_whole_turn: bool,
    /// A hook can give the model context before a tool call, and not only after it.
    pub accepts_context_before_tool: bool,
    /// The answer that denies a tool call, given the event's name and the reason.
    pub(crate) deny: fn(&str, &str) -> Value,
    /// A subagent's transcript, given its id and the transcript that the event names.
    pub(crate) subagent_transcript: Option<fn(&str, &Path) -> PathBuf>,
}

impl HookProtocol {
    /// The host's name for an event. Empty if it has no such event.
    pub fn event_name(&self, event: HookEvent) -> &'static str {
        self.events.iter().find(|(_, known)| *known == event).map_or("", |(name, _)| name)
    }

    /// The JSON to print, or null for none. It has only the keys needed: a host may drop an answer for one unknown key.
    pub fn answer(&self, event_name: &str, decision: Option<&HookDecision>, warning: Option<&str>) -> Value {
        let mut answer = match decision {
            Some(HookDecision::Block(reason)) => json!({ "decision": "block", "reason": reason }),
            Some(HookDecision::Deny(reason)) => (self.deny)(event_name, reason),
            Some(HookDecision::Context(context)) => {
                json!({ "hookSpecificOutput": { "hookEventName": event_name, "additionalContext": context } })
            }
            None => Value::Null,
        };
        if let Some(warning) = warning {
            answer["systemMessage"] = warning.into();
        }
        answer
    }
}

/// The most common form of denial.
pub(crate) fn permission_denial(event_name: &str, reason: &str) -> Value {
    json!({ "hookSpecificOutput": {
        "hookEventName": event_name, "permissionDecision": "deny", "permissionDecisionReason": reason,
    } })
}

/// Whether a hook's answer blocks a stop or denies a tool call.
pub fn is_refusal(answer: &Value) -> bool {
    answer["decision"].is_string() || answer["hookSpecificOutput"]["permissionDecision"] == "deny"
}
