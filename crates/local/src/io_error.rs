//! I/O errors that name the file and the action.

use std::io;
use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
use std::path::{Path, PathBuf};

use counterfoil_model::error::{Diagnostic, ErrorCode, Result};

#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {source}", path.display())]
pub struct IoError {
    action: String,
    path: PathBuf,
    source: io::Error,
}

impl IoError {
    pub fn is_disk_full(&self) -> bool {
        matches!(self.source.kind(), StorageFull | QuotaExceeded)
    }
}

impl Diagnostic for IoError {
    fn code(&self) -> ErrorCode {
        ErrorCode::Io
    }

    fn hint(&self) -> String {
        match self.source.kind() {
            _ if self.is_disk_full() => "free some space, and run the command again",
            FileTooLarge => "allow files more space (ulimit -f), and run the command again",
            _ => "check that the folder exists, and that this process may write to it",
        }
        .into()
    }
}

/// Names the file and the action in an I/O error.
pub trait IoContext<T> {
    fn at(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn at(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|source| IoError { action: action.into(), path: path.into(), source }.into())
    }
}
