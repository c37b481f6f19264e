//! Why the rules do not allow something, and what to do instead.

/// The rules' answer to an event that they do not allow.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: &'static str,
    pub message: String,
    pub hint: String,
    /// The request made no sense, as opposed to being understood and turned down.
    pub bad_input: bool,
}

impl Refusal {
    pub fn no(code: &'static str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into(), bad_input: false }
    }

    pub(crate) fn bad(code: &'static str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { bad_input: true, ..Self::no(code, message, hint) }
    }
}
