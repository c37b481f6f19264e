//! A hook's answer, in the form that each host takes. Codex drops a whole answer for one unknown key.

use std::fmt::Display;
use std::path::Path;

use counterfoil_audit::Finding;
use counterfoil_model::text::{one_line, shell_word, terminal};
use serde_json::{Value, json};

use crate::host::Host;
use crate::reply;

const MAX_NOTICES: usize = 6;

#[derive(Debug, Default)]
pub struct Answer {
    /// Why the turn may not end.
    pub block: Option<String>,
    /// Why the tool may not run.
    pub deny: Option<String>,
    /// For the model.
    pub context: Option<String>,
    /// For the person.
    warnings: Vec<String>,
    /// For the person too: clauses that make one line.
    notices: Vec<String>,
}

impl Answer {
    pub fn failure(cause: &str) -> Self {
        let mut answer = Self::default();
        answer.note(Err::<(), _>(cause));
        answer
    }

    /// Turns an error into a warning.
    pub fn note<T>(&mut self, result: Result<T, impl Display>) -> Option<T> {
        let warn = |error: &dyn Display| {
            format!(
                "Counterfoil could not check this: {}. Run foil doctor.",
                one_line(&error.to_string(), 300)
            )
        };
        result.map_err(|error| self.warnings.push(warn(&error))).ok()
    }

    pub fn tell(&mut self, clause: String) {
        if !self.notices.contains(&clause) {
            self.notices.push(clause);
        }
    }

    pub fn lacked_transcript(&mut self, transcript: &Path, cause: &dyn Display) {
        let (transcript, cause) = (transcript.display(), one_line(&cause.to_string(), 200));
        self.warnings.push(format!("Counterfoil could check only the last reply: {transcript}: {cause}."));
    }

    pub fn give_up(&mut self, standing: &[Finding], transcript: &Path) {
        let mut warning =
            "Counterfoil: do not trust this reply. The agent would not retract a fabrication:\n".to_owned();
        for Finding { kind, claim, evidence, .. } in standing.iter().take(5) {
            warning += &format!("- {kind}: \"{}\" ({})\n", one_line(claim, 120), one_line(evidence, 200));
        }
        self.warnings
            .push(format!("{warning}Details: foil audit {}", shell_word(&transcript.to_string_lossy())));
    }

    pub fn print(mut self, host: Host, event: &str) {
        if !self.notices.is_empty() {
            let more = self.notices.split_off(self.notices.len().min(MAX_NOTICES)).len();
            self.notices.extend((more > 0).then(|| format!("and {more} more")));
            self.warnings.push(format!("Counterfoil: {}.", one_line(&self.notices.join("; "), 1500)));
        }
        let mut output = match (self.block, self.deny, self.context) {
            (Some(reason), ..) => json!({ "decision": "block", "reason": reason }),
            (_, Some(reason), _) if host == Host::Gemini => json!({ "decision": "deny", "reason": reason }),
            (_, Some(reason), _) => json!({ "hookSpecificOutput": {
                "hookEventName": event, "permissionDecision": "deny", "permissionDecisionReason": reason,
            } }),
            (.., Some(context)) => {
                json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": context } })
            }
            _ => Value::Null,
        };
        if !self.warnings.is_empty() {
            let warnings = terminal(&self.warnings.join("\n"));
            reply::complain(&warnings);
            output["systemMessage"] = warnings.into();
        }
        if !output.is_null() {
            reply::say_json(&output);
            // The cause is said, and the status stays 0.
            reply::unless_unwritten(0);
        }
    }
}
