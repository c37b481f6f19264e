//! Collects what one hook call has to tell the model and the user.

use std::fmt::Display;

use counterfoil_hosts::hook::HookDecision;
use counterfoil_hosts::{HOSTS, Host};
use counterfoil_model::text::{one_line, terminal};
use serde_json::Value;

const MAX_NOTICES: usize = 6;

/// What to print.
#[derive(Debug)]
pub struct HookOutput {
    /// For stdout, unless it is null.
    pub json: Value,
    /// For stderr.
    pub warning: Option<String>,
}

impl HookOutput {
    /// Lets the agent go on, and warns the user. Every host reads a warning in the same form.
    pub fn failure(cause: impl Display) -> Self {
        let mut response = Response::default();
        response.or_warn(Err::<(), _>(cause));
        response.into_output(HOSTS[0], "")
    }
}

#[derive(Debug, Default)]
pub(crate) struct Response {
    pub decision: Option<HookDecision>,
    /// For the user.
    pub warnings: Vec<String>,
    /// Also for the user: clauses that are joined into one line.
    notices: Vec<String>,
}

impl Response {
    /// The value, or None after turning the error into a warning.
    pub fn or_warn<T>(&mut self, result: Result<T, impl Display>) -> Option<T> {
        let warn = |cause: String| {
            format!("Counterfoil could not check this: {}. Run foil doctor.", one_line(&cause, 300))
        };
        result.map_err(|error| self.warnings.push(warn(error.to_string()))).ok()
    }

    pub fn notify(&mut self, clause: String) {
        if !self.notices.contains(&clause) {
            self.notices.push(clause);
        }
    }

    pub fn into_output(mut self, host: &Host, event_name: &str) -> HookOutput {
        if !self.notices.is_empty() {
            let more = self.notices.split_off(self.notices.len().min(MAX_NOTICES)).len();
            self.notices.extend((more > 0).then(|| format!("and {more} more")));
            self.warnings.push(format!("Counterfoil: {}.", one_line(&self.notices.join("; "), 1500)));
        }
        let warning = (!self.warnings.is_empty()).then(|| terminal(&self.warnings.join("\n")));
        let json = host.hooks.answer(event_name, self.decision.as_ref(), warning.as_deref());
        HookOutput { json, warning }
    }
}
