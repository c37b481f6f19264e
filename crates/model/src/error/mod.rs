//! Why a command could not be carried out. A red verdict is an answer, not an error.
//!
//! Each library has its own error enum, and derives a code and a hint from it by implementing
//! [`Diagnostic`]. `?` turns any of them into an [`Error`], which keeps the original as its source.

mod code;

use std::fmt;
use std::sync::Arc;

use serde_json::{Map, Value};

pub use self::code::{Class, ErrorCode};

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// An error that can be shown to a user.
pub trait Diagnostic: std::error::Error + Send + Sync + 'static {
    fn code(&self) -> ErrorCode;

    /// The next step.
    fn hint(&self) -> String;
}

/// A failure as the user sees it.
#[derive(Debug, Clone)]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
    pub hint: String,
    /// Further fields for programs, such as the id of the request that a command became.
    pub details: Box<Map<String, Value>>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: String::new(), details: Box::default(), source: None }
    }

    /// Says what failed and why, and keeps the cause as the source.
    pub fn caused_by(code: ErrorCode, what: impl fmt::Display, cause: impl Into<Cause>) -> Self {
        let cause = cause.into();
        let error = Self::new(code, format!("{what}: {cause}"));
        Self { source: Some(cause.into()), ..error }
    }

    pub fn class(&self) -> Class {
        self.code.class()
    }

    /// The first error of type `E` among its causes.
    pub fn cause<E: std::error::Error + 'static>(&self) -> Option<&E> {
        let first: &(dyn std::error::Error + 'static) = self.source.as_deref()?;
        std::iter::successors(Some(first), |error| error.source()).find_map(|error| error.downcast_ref())
    }

    #[must_use]
    pub fn with_message(self, message: impl Into<String>) -> Self {
        Self { message: message.into(), ..self }
    }

    /// Records where in the user's text the problem is. The message is unchanged.
    #[must_use]
    pub fn on_line(self, line: usize, problem: impl Into<String>) -> Self {
        let cause = LineError { line, problem: problem.into(), source: self.clone() };
        Self { source: Some(Arc::new(cause)), ..self }
    }

    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: hint.into(), ..self }
    }

    #[must_use]
    pub fn detail(mut self, key: &str, value: impl serde::Serialize) -> Self {
        self.details.insert(key.into(), serde_json::to_value(value).unwrap_or_default());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

impl<E: Diagnostic> From<E> for Error {
    fn from(source: E) -> Self {
        let error = Self::new(source.code(), source.to_string()).hint(source.hint());
        Self { source: Some(Arc::new(source)), ..error }
    }
}

impl From<serde_json::Error> for Error {
    fn from(source: serde_json::Error) -> Self {
        Self::caused_by(ErrorCode::BadRecord, "cannot read or write a record as JSON", source)
            .hint("foil verify checks the ledger")
    }
}

/// A problem on one line of a text, for a front end that generated the text and names the place another way.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct LineError {
    pub line: usize,
    pub problem: String,
    source: Error,
}

/// The rules' answer to an event that they do not allow.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: ErrorCode,
    pub message: String,
    pub hint: String,
}

impl Refusal {
    pub fn new(code: ErrorCode, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into() }
    }
}

impl Diagnostic for Refusal {
    fn code(&self) -> ErrorCode {
        self.code
    }

    fn hint(&self) -> String {
        self.hint.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_keeps_its_cause_and_takes_its_exit_status_from_the_code() {
        let refusal = Refusal::new(ErrorCode::ReviewerIsWorker, "no", "ask");
        let error = Error::from(refusal.clone()).with_message("reworded");
        assert_eq!(error.cause(), Some(&refusal));
        assert!(error.cause::<std::io::Error>().is_none());
        assert_eq!((error.code.to_string(), error.class()), ("own-review".into(), Class::BadInput));
        assert_eq!(ErrorCode::OwnReview.class(), Class::Refused);
    }
}
