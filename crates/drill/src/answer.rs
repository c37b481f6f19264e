//! What a command answered, and whether that is what a scene has to show.

use counterfoil_model::error::{Error, ErrorCode, Result};
use serde_json::Value;

pub struct Answer {
    /// As a person would type it.
    pub command: String,
    pub exit: i32,
    pub json: Value,
}

/// How a scene ended. The code and the evidence are the command's own words.
pub struct Seen {
    /// A false claim was caught, or a true one let through.
    pub held: bool,
    pub command: String,
    pub code: String,
    pub evidence: String,
}

pub fn words(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

impl Answer {
    /// For a step that only sets the scene.
    pub fn ok(self) -> Result<Self> {
        if self.exit == 0 {
            return Ok(self);
        }
        Err(Error::new(ErrorCode::DrillFailed, format!("{} {}", self.command, self.outcome())))
    }

    pub fn id(self) -> Result<String> {
        let id = words(&self.ok()?.json["id"]);
        Ok(counterfoil_model::id::abbreviate(&id).into())
    }

    pub fn state(&self) -> String {
        words(&self.json["state"])
    }

    fn outcome(&self) -> String {
        let said =
            [&self.json["error"]["message"], &self.json["findings"][0]["message"], &self.json["state"]];
        let said = said.into_iter().find_map(Value::as_str).unwrap_or("nothing stood against it");
        format!("exited {}: {said}", self.exit)
    }

    /// The command said no, with this finding.
    pub fn finding(&self, code: &str) -> Seen {
        self.listed("findings", |finding| finding["code"] == code)
    }

    /// The command said no, with this alarm about this item.
    pub fn alarm(&self, code: &str, about: &str) -> Seen {
        self.listed("alarms", |alarm| alarm["code"] == code && words(&alarm["subject"]).starts_with(about))
    }

    /// The command said no, and one entry of a list says why.
    pub fn listed(&self, list: &str, is_it: impl Fn(&Value) -> bool) -> Seen {
        self.objection(self.json[list].as_array().into_iter().flatten().find(|entry| is_it(entry)))
    }

    /// The command was not carried out, for this reason.
    pub fn refusal(&self, code: &str) -> Seen {
        self.objection(Some(&self.json["error"]).filter(|error| error["code"] == code))
    }

    fn objection(&self, found: Option<&Value>) -> Seen {
        let found = found.filter(|_| self.exit != 0).unwrap_or(&Value::Null);
        let output =
            words(&found["output"]).lines().last().map(|line| format!(": {line}")).unwrap_or_default();
        self.shows(!found.is_null(), &words(&found["code"]), words(&found["message"]) + &output)
    }

    /// For an answer that has no message of its own.
    pub fn shows(&self, held: bool, code: &str, evidence: String) -> Seen {
        let (code, evidence) = if held {
            (code.into(), evidence)
        } else {
            ("unexpected".into(), format!("it {}", self.outcome()))
        };
        Seen { held, command: self.command.clone(), code, evidence }
    }
}

impl Seen {
    pub fn unplayed(error: &Error) -> Self {
        Self { held: false, command: String::new(), code: "unplayed".into(), evidence: error.message.clone() }
    }

    /// An objection is not enough if the claim had its effect all the same.
    pub fn unless(self, has_effect: bool, effect: &str) -> Self {
        if !(self.held && has_effect) {
            return self;
        }
        Self { held: false, code: "unexpected".into(), evidence: effect.into(), ..self }
    }
}
