//! A command's result: its JSON as a type, its text and its exit status.

use counterfoil_ledger::Pending;
use counterfoil_model::error::{Class, Error};
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::verdict::Finding;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// `T` is what `--json` prints, and what `foil schema` describes. Its fields may be added to, but never changed.
pub struct Reply<T = Value> {
    pub body: Body<T>,
    pub text: String,
    /// A file's exact content, which replaces the text when stdout is not a terminal.
    pub bytes: Option<Vec<u8>>,
    /// The text is for a program to read, and gets no colour.
    pub is_data: bool,
    /// A wait ran out of time, which is not a failure for an MCP client.
    pub is_timeout: bool,
    pub warnings: Vec<String>,
    pub exit: u8,
}

/// A command's own output, or one of the forms that all commands share.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Body<T> {
    Output(T),
    Queued(Queued),
    Error(ErrorOutput),
    Empty,
}

/// Any command's output when its event is in the outbox, and has not reached anyone.
#[derive(Serialize, JsonSchema)]
pub struct Queued {
    #[schemars(extend("const" = "queued"))]
    state: &'static str,
    id: Option<Id>,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ids: Option<Vec<Id>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pointer: Option<String>,
}

/// Any command's output when it could not be carried out.
#[derive(Serialize, JsonSchema)]
pub struct ErrorOutput {
    pub error: ErrorSummary,
    #[serde(flatten)]
    #[schemars(with = "Option<ErrorDetails>")]
    details: Map<String, Value>,
}

#[derive(Serialize, JsonSchema)]
pub struct ErrorSummary {
    /// Stable, for programs
    pub code: String,
    message: String,
    /// The next step; may be empty
    hint: String,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only describes the keys that are given to Error::detail")]
struct ErrorDetails {
    /// The request that was filed instead, or the order that is waiting
    id: Option<Id>,
    ids: Vec<Id>,
    #[schemars(extend("examples" = ["submitted", "queued"]))]
    state: String,
    /// The event that is in the outbox
    event: Id,
    /// How many events are in the outbox
    queued: usize,
    commit: CommitId,
    findings: Vec<Finding>,
    /// What is wrong with an order's text
    problems: Vec<counterfoil_order::Problem>,
    files: usize,
    turns: usize,
    warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
#[serde(untagged)]
pub enum Either<L, R> {
    Left(L),
    Right(R),
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Warned<T> {
    #[serde(flatten)]
    output: T,
    warnings: Vec<String>,
}

/// Printed when the server stops.
#[derive(Serialize, JsonSchema)]
pub struct Stopped {
    pub url: String,
    pub stopped: bool,
}

impl<T> Reply<T> {
    pub fn new(output: T, text: impl Into<String>) -> Self {
        Self::with_body(Body::Output(output), text)
    }

    pub fn data(output: T, text: impl Into<String>) -> Self {
        Self { is_data: true, ..Self::new(output, text) }
    }

    pub fn with_body(body: Body<T>, text: impl Into<String>) -> Self {
        let (text, warnings) = (text.into(), Vec::new());
        Self { body, text, bytes: None, is_data: false, is_timeout: false, warnings, exit: 0 }
    }

    pub fn empty() -> Self {
        Self::with_body(Body::Empty, "")
    }

    pub fn queued(Pending { event, ids, pointer, message, hint }: Pending) -> Self {
        let (id, text) = (ids.first().cloned(), format!("queued: {message}\nhint: {hint}"));
        let queued = Queued { state: "queued", id, message, event: Some(event), ids: Some(ids), pointer };
        Self::with_body(Body::Queued(queued), text)
    }

    /// For a lookup that failed because the item is still in the outbox.
    pub fn still_queued(Error { message, hint, details, .. }: Error) -> Self {
        let id = details.get("id").and_then(|id| Id::deserialize(id).ok());
        let text = format!("queued: {message}\nhint: {hint}");
        let queued = Queued { state: "queued", id, message, event: None, ids: None, pointer: None };
        Self::with_body(Body::Queued(queued), text)
    }

    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Reply<U> {
        let Self { body, text, bytes, is_data, is_timeout, warnings, exit } = self;
        let body = match body {
            Body::Output(output) => Body::Output(convert(output)),
            Body::Queued(queued) => Body::Queued(queued),
            Body::Error(error) => Body::Error(error),
            Body::Empty => Body::Empty,
        };
        Reply { body, text, bytes, is_data, is_timeout, warnings, exit }
    }

    /// Prints the warnings on stderr, and lists them in the JSON.
    pub fn warn(self, warnings: impl IntoIterator<Item = String>) -> Reply<Warned<T>> {
        let warnings = Vec::from_iter(warnings);
        Self { warnings: warnings.clone(), ..self }.map(|output| Warned { output, warnings })
    }

    /// The command ran, and if `is_red` its answer is no.
    #[must_use]
    pub fn red_if(self, is_red: bool) -> Self {
        if is_red { self.exit(1) } else { self }
    }

    #[must_use]
    pub fn exit(self, exit: u8) -> Self {
        Self { exit, ..self }
    }

    /// Adds a line to the text.
    #[must_use]
    pub fn line(mut self, line: impl AsRef<str>) -> Self {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        self.text += line.as_ref();
        self
    }

    #[must_use]
    pub fn lines(self, lines: impl IntoIterator<Item: AsRef<str>>) -> Self {
        lines.into_iter().fold(self, Self::line)
    }
}

impl From<Error> for ErrorOutput {
    fn from(Error { code, message, hint, details, .. }: Error) -> Self {
        Self { error: ErrorSummary { code: code.to_string(), message, hint }, details: *details }
    }
}

/// The value of a delivery. A command that only records an event returns early once that event is queued.
macro_rules! recorded {
    ($delivery:expr) => {
        match $delivery {
            counterfoil_ledger::Delivery::Recorded(value) => value,
            counterfoil_ledger::Delivery::Queued(pending) => {
                return Ok($crate::reply::Reply::queued(*pending))
            }
        }
    };
}
pub(crate) use recorded;

pub fn error_text(error: &Error) -> String {
    let word = match error.class() {
        Class::Refused => "refused",
        Class::CannotTell => "not yet",
        _ => "error",
    };
    let indented = |text: &str| text.trim_end().replace('\n', "\n  ");
    let hint =
        if error.hint.is_empty() { String::new() } else { format!("hint: {}\n", indented(&error.hint)) };
    format!("{word}: {}\n{hint}", indented(&error.message))
}
