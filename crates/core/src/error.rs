//! Why a command could not be carried out. A red verdict is an answer, and is not an error.

use std::fmt;
use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
use std::path::Path;

use counterfoil_model::refusal::Refusal;
use counterfoil_model::unknown::NEEDS_UPGRADE;
use serde_json::{Map, Value};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of failure it is. The values are the command's exit statuses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Refused = 1,
    BadInput = 2,
    CannotTell = 3,
    Broken = 4,
}

#[derive(Debug, Clone)]
pub struct Error {
    pub class: Class,
    pub code: &'static str,
    pub message: String,
    pub hint: String,
    /// Further fields for programs, such as the id of the request that a command became.
    pub details: Box<Map<String, Value>>,
}

impl Error {
    fn new(class: Class, code: &'static str, message: impl Into<String>) -> Self {
        Self { class, code, message: message.into(), hint: String::new(), details: Box::default() }
    }

    pub fn refused(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Class::Refused, code, message)
    }

    pub fn bad(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Class::BadInput, code, message)
    }

    pub fn cannot_tell(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Class::CannotTell, code, message)
    }

    pub fn broken(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(Class::Broken, code, message)
    }

    pub(crate) fn damaged(message: impl Into<String>) -> Self {
        Self::broken("ledger-damaged", message)
            .hint("foil verify says what is wrong, and foil repair mends it")
    }

    /// The one error that has the index discarded.
    pub(crate) fn index_corrupt(cause: impl fmt::Display) -> Self {
        Self::broken("index-corrupt", format!("the index is damaged: {cause}"))
            .hint("the next command rebuilds it")
    }

    pub fn is_index_damage(&self) -> bool {
        self.code == "index-corrupt"
    }

    pub(crate) fn index_failed(cause: impl fmt::Display) -> Self {
        Self::broken("index-failed", format!("the index cannot be used: {cause}")).hint(
            "check that there is free space, here and in TMPDIR; foil verify rebuilds an index that is wrong",
        )
    }

    /// Git refuses a repository that another user owns, whatever it was asked. It says so only in words.
    fn or_foreign_owner(self) -> Self {
        let said = self.message.split_once("detected dubious ownership in repository at '");
        let Some((path, _)) = said.and_then(|(_, rest)| rest.lines().next()?.rsplit_once('\'')) else {
            return self;
        };
        let hint = format!(
            "run foil as that user; or, if you trust them: git config --global --add safe.directory {}",
            counterfoil_model::text::shell_word(path)
        );
        let message = format!("git will not use {path}, since another user owns it (dubious ownership)");
        Self { message, ..self }.hint(hint)
    }

    /// For a command that has not done what it was asked even once its queued event is pushed.
    pub(crate) fn if_queued(self, class: Class, code: &'static str) -> Self {
        if self.code == "queued" { Self { class, code, ..self } } else { self }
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

impl std::error::Error for Error {}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let class = match refusal.code {
            NEEDS_UPGRADE => Class::CannotTell,
            _ if refusal.bad_input => Class::BadInput,
            _ => Class::Refused,
        };
        Self::new(class, refusal.code, refusal.message).hint(refusal.hint)
    }
}

impl From<counterfoil_git::Error> for Error {
    fn from(error: counterfoil_git::Error) -> Self {
        Self::broken("git-failed", error.to_string())
            .hint("foil doctor checks git and the repository")
            .or_foreign_owner()
    }
}

impl From<counterfoil_gate::Error> for Error {
    fn from(error: counterfoil_gate::Error) -> Self {
        let is_too_old = matches!(error, counterfoil_gate::Error::UnknownCheck { .. });
        let code = if is_too_old { NEEDS_UPGRADE } else { "gate-cannot-tell" };
        Self::cannot_tell(code, error.to_string()).hint(error.hint()).or_foreign_owner()
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        match error.sqlite_error() {
            Some(cause) if cause.extended_code.get() == rusqlite::ffi::SQLITE_IOERR_DATA => {
                Self::index_corrupt("a page does not match its checksum")
            }
            Some(cause) if matches!(cause.code, DatabaseCorrupt | NotADatabase) => Self::index_corrupt(error),
            _ => Self::index_failed(error),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::broken("bad-record", format!("a record cannot be read or written as JSON: {error}"))
            .hint("foil verify checks the ledger")
    }
}

/// Names the file and the deed in an I/O error.
pub(crate) trait At<T> {
    fn at(self, deed: &str, path: &Path) -> Result<T>;
}

impl<T> At<T> for std::io::Result<T> {
    fn at(self, deed: &str, path: &Path) -> Result<T> {
        self.map_err(|error| {
            let hint = match error.kind() {
                StorageFull | QuotaExceeded => "free some space, and run the command again",
                FileTooLarge => "raise the limit on a file's space (ulimit -f), and run the command again",
                _ => "check that the folder exists, and that this process may write to it",
            };
            Error::broken("io", format!("cannot {deed} {}: {error}", path.display())).hint(hint)
        })
    }
}
