//! Why a query of the index failed.

use counterfoil_model::error::{Diagnostic, Error, ErrorCode};
use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};

/// The index is discarded only if it is damaged.
#[derive(Debug, thiserror::Error)]
pub enum IndexError {
    #[error("the index is damaged: a page does not match its checksum")]
    Checksum(#[source] rusqlite::Error),
    #[error("the index is damaged: {0}")]
    Corrupt(#[source] rusqlite::Error),
    #[error("the index is damaged: {0}")]
    Record(#[from] serde_json::Error),
    #[error("the index cannot be used: {0}")]
    Sqlite(#[source] rusqlite::Error),
    #[error("the index cannot be used: {0}")]
    Io(#[from] std::io::Error),
}

impl From<rusqlite::Error> for IndexError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error() {
            Some(cause) if cause.extended_code.get() == rusqlite::ffi::SQLITE_IOERR_DATA => {
                Self::Checksum(error)
            }
            Some(cause) if matches!(cause.code, DatabaseCorrupt | NotADatabase) => Self::Corrupt(error),
            _ => Self::Sqlite(error),
        }
    }
}

impl Diagnostic for IndexError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Checksum(_) | Self::Corrupt(_) | Self::Record(_) => ErrorCode::IndexCorrupt,
            Self::Sqlite(_) | Self::Io(_) => ErrorCode::IndexFailed,
        }
    }

    fn hint(&self) -> String {
        match self.code() {
            ErrorCode::IndexCorrupt => "the next command rebuilds it",
            _ => "check that there is free space, here and in TMPDIR; foil verify rebuilds an index that is wrong",
        }
        .into()
    }
}

/// Converts a failure of SQLite, of its file or of a record in it.
pub fn failure(cause: impl Into<IndexError>) -> Error {
    cause.into().into()
}
