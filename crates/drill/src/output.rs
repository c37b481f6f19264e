//! A command's output, and whether it is what a scene expects.

use counterfoil_model::error::{Error, ErrorCode, Result};
use serde_json::Value;

pub(crate) struct CommandOutput {
    /// As a person would type it.
    pub command: String,
    pub exit: i32,
    pub json: Value,
}

/// How a scene ended. The code and the evidence come from the command's output.
pub struct SceneResult {
    /// A false claim was caught, or a true one let through.
    pub passed: bool,
    pub command: String,
    pub code: String,
    pub evidence: String,
}

pub fn string_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

impl CommandOutput {
    /// For a step that only sets the scene.
    pub fn ok(self) -> Result<Self> {
        if self.exit == 0 {
            return Ok(self);
        }
        Err(Error::new(ErrorCode::DrillFailed, format!("{} {}", self.command, self.outcome())))
    }

    pub fn id(self) -> Result<String> {
        let id = string_of(&self.ok()?.json["id"]);
        Ok(counterfoil_model::id::abbreviate(&id).into())
    }

    pub fn state(&self) -> String {
        string_of(&self.json["state"])
    }

    fn outcome(&self) -> String {
        let reason =
            [&self.json["error"]["message"], &self.json["findings"][0]["message"], &self.json["state"]];
        let reason = reason.into_iter().find_map(Value::as_str).unwrap_or("it reported no problem");
        format!("exited {}: {reason}", self.exit)
    }

    /// The command failed with this finding.
    pub fn finding(&self, code: &str) -> SceneResult {
        self.listed("findings", |finding| finding["code"] == code)
    }

    /// The command failed with this alarm about this item.
    pub fn alarm(&self, code: &str, about: &str) -> SceneResult {
        self.listed("alarms", |alarm| {
            alarm["code"] == code && string_of(&alarm["subject"]).starts_with(about)
        })
    }

    /// The command failed, and one entry of a list in its output says why.
    pub fn listed(&self, list: &str, is_it: impl Fn(&Value) -> bool) -> SceneResult {
        self.failure_with(self.json[list].as_array().into_iter().flatten().find(|entry| is_it(entry)))
    }

    /// The command was not carried out, for this reason.
    pub fn refusal(&self, code: &str) -> SceneResult {
        self.failure_with(Some(&self.json["error"]).filter(|error| error["code"] == code))
    }

    fn failure_with(&self, found: Option<&Value>) -> SceneResult {
        let found = found.filter(|_| self.exit != 0).unwrap_or(&Value::Null);
        let output =
            string_of(&found["output"]).lines().last().map(|line| format!(": {line}")).unwrap_or_default();
        self.expect(!found.is_null(), &string_of(&found["code"]), string_of(&found["message"]) + &output)
    }

    /// For output that has no message of its own.
    pub fn expect(&self, passed: bool, code: &str, evidence: String) -> SceneResult {
        let (code, evidence) = if passed {
            (code.into(), evidence)
        } else {
            ("unexpected".into(), format!("it {}", self.outcome()))
        };
        SceneResult { passed, command: self.command.clone(), code, evidence }
    }
}

impl SceneResult {
    pub(crate) fn unplayed(error: &Error) -> Self {
        Self {
            passed: false,
            command: String::new(),
            code: "unplayed".into(),
            evidence: error.message.clone(),
        }
    }

    /// Fails the scene if the false claim took effect despite the error.
    pub(crate) fn fail_if(self, has_effect: bool, effect: &str) -> Self {
        if !(self.passed && has_effect) {
            return self;
        }
        Self { passed: false, code: "unexpected".into(), evidence: effect.into(), ..self }
    }
}
