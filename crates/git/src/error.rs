//! Why git gave no answer. "No such commit" and "not an ancestor" are answers.

use counterfoil_model::error::{Diagnostic, ErrorCode};
use counterfoil_model::text::shell_word;

/// A git command failed. `command` has its arguments, with any password in a URL removed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Process(#[from] counterfoil_sandbox::Error),
    #[error("`git {command}` failed: {stderr}")]
    Failed { command: String, exit: Option<i32>, stderr: String },
    #[error("git will not use {path}, since another user owns it (dubious ownership)")]
    ForeignOwner { path: String },
    #[error("`git {command}` did not finish within {seconds} s")]
    TimedOut { command: String, seconds: u64 },
    #[error("`git {command}` printed more than {mebibytes} MiB")]
    TooLarge { command: String, mebibytes: usize },
    #[error("`git {command}` printed something that cannot be read")]
    Unreadable { command: String },
    #[error("git cannot merge: {stderr}")]
    Merge { stderr: String },
    #[error("commit.gpgSign is set, and git cannot sign the merge: {}", .0.reason())]
    Signing(#[source] Box<Error>),
    #[error("object {0} is missing")]
    MissingObject(String),
    #[error("`{0}` names no commit in this repository")]
    UnknownRevision(String),
}

impl Error {
    /// Git reports a repository that another user owns only in its message, with no exit status of its own.
    pub(crate) fn failed(command: String, exit: Option<i32>, stderr: String) -> Self {
        let report = stderr.split_once("detected dubious ownership in repository at '");
        match report.and_then(|(_, rest)| rest.lines().next()?.rsplit_once('\'')) {
            Some((path, _)) => Self::ForeignOwner { path: path.into() },
            None => Self::Failed { command, exit, stderr },
        }
    }

    /// The message without the command.
    fn reason(&self) -> String {
        if let Self::Failed { stderr, .. } = self { stderr.clone() } else { self.to_string() }
    }
}

impl Diagnostic for Error {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Merge { .. } | Self::Signing(_) => ErrorCode::MergeFailed,
            _ => ErrorCode::GitFailed,
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::ForeignOwner { path } => format!(
                "run foil as that user; or, if you trust them: git config --global --add safe.directory {}",
                shell_word(path)
            ),
            Self::Merge { .. } => "merging needs git 2.38 or later".into(),
            Self::Signing(_) => {
                "make git's signing key available (user.signingKey, and its agent), and land again".into()
            }
            _ => "foil doctor checks git and the repository".into(),
        }
    }
}
