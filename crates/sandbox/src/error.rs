//! Why a process could not be run. A process that ran and failed is an outcome, not an error.

use std::io;
use std::path::{Path, PathBuf};

/// A job could not be started, watched or confined.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{program}` was not found: it is not installed, or not on PATH")]
    MissingProgram { program: String },
    #[error("cannot run `{program}` in {}: no such folder", dir.display())]
    MissingFolder { program: String, dir: PathBuf },
    #[error("cannot run `{program}`: {source}")]
    Run { program: String, source: io::Error },
    #[error("cannot prepare the sandbox at {}: {source}", path.display())]
    Prepare { path: PathBuf, source: io::Error },
    #[error("{}: {source}", path.display())]
    PrivateHome { path: PathBuf, source: io::Error },
    #[error("{0:?} is not a variable: expected NAME or NAME=value")]
    InvalidVariable(String),
    #[error("cannot open {} to a sandbox: it is inside the key folder", .0.display())]
    InsideSecret(PathBuf),
    #[error("invalid value `{0}` for FOIL_SANDBOX: expected bubblewrap, landlock, seatbelt or none")]
    UnknownKind(String),
}

impl Error {
    pub(crate) fn preparing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Prepare { path: path.to_owned(), source }
    }
}
