//! Why the gate cannot tell. Work that fails is a finding, never an error.

use std::io;
use std::path::{Path, PathBuf};

use counterfoil_model::error::{Diagnostic, ErrorCode};
use counterfoil_model::scope::BadPattern;

/// The gate reached no verdict.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("agents' code requires a sandbox, and none works on this machine: {why}")]
    NoSandbox { why: String },
    #[error("policy `setup` (`{command}`) fails on {place}:\n{output}")]
    Setup { command: String, place: &'static str, output: String, advice: Option<String> },
    #[error("{what}:\n{output}")]
    FailsOnBase { what: String, output: String, advice: Option<String> },
    #[error("policy `services` (`{command}`) {how} on {place}:\n{output}")]
    Services {
        command: String,
        how: &'static str,
        place: &'static str,
        output: String,
        advice: Option<String>,
    },
    #[error("{what} cannot be read from this repository: {source}")]
    Missing { what: String, source: counterfoil_git::Error },
    #[error("the pattern list of {owner} cannot be read: {source}")]
    Pattern { owner: &'static str, source: BadPattern },
    #[error("the gate's slots ({}) are inside the checkout", slots.display())]
    SlotsInside { slots: PathBuf },
    #[error("this version of foil does not know the check {name}:")]
    UnknownCheck { name: String },
    #[error("the order has sealed tests, and the gate was not given them")]
    NoSealedTests,
    #[error("cannot use {}: {source}", path.display())]
    Disk { path: PathBuf, source: io::Error },
    #[error("cannot prepare the environment of checks: {0}")]
    Environment(#[source] io::Error),
    #[error(transparent)]
    Git(#[from] counterfoil_git::Error),
    #[error(transparent)]
    Process(#[from] counterfoil_sandbox::Error),
}

impl Error {
    pub(crate) fn missing_commit(commit: &str) -> impl FnOnce(counterfoil_git::Error) -> Self {
        move |source| match source {
            counterfoil_git::Error::ForeignOwner { .. } => Self::Git(source),
            source => Self::Missing { what: format!("commit {commit}"), source },
        }
    }
}

impl Diagnostic for Error {
    fn code(&self) -> ErrorCode {
        if matches!(self, Self::UnknownCheck { .. }) {
            ErrorCode::NeedsUpgrade
        } else {
            ErrorCode::GateCannotTell
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::NoSandbox { .. } => {
                "install bubblewrap and allow it user namespaces. Or the operator lets that code run with all of \
                 this user's rights: foil policy set require-sandbox false"
            }
            Self::Setup { advice: Some(advice), .. }
            | Self::Services { advice: Some(advice), .. }
            | Self::FailsOnBase { advice: Some(advice), .. } => advice,
            Self::FailsOnBase { .. } => {
                "the tests must run in a fresh clone; name their command with --test, and the one that installs \
                 their dependencies with --setup"
            }
            Self::Setup { .. } => {
                "the command must work in a fresh clone; the operator can correct it: foil policy set setup CMD"
            }
            Self::Services { .. } => {
                "the command must start the servers in the background, and return once they answer; the operator \
                 can correct it: foil policy set services CMD"
            }
            Self::Missing { .. } => "fetch what is missing (in a shallow clone: git fetch --unshallow), then try again",
            Self::Pattern { .. } => "correct the pattern: paths are relative to the repository's root, as in src/**/*.rs",
            Self::SlotsInside { .. } => "set FOIL_CACHE to a folder outside the repository",
            Self::UnknownCheck { .. } => "upgrade Counterfoil",
            Self::NoSealedTests => "run the gate where they are, or give them to this machine: foil gate ID --sealed DIR",
            Self::Disk { .. } => "check the folder's permissions and free space, then try again",
            Self::Environment(_) => "look at policy `env` (foil policy show) and at free space, then try again",
            Self::Git(error @ counterfoil_git::Error::ForeignOwner { .. }) => return error.hint(),
            Self::Git(_) | Self::Process(_) => "run `foil doctor`, then try again",
        }
        .to_owned()
    }
}

/// Adds the path to an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::Disk { path: path.to_owned(), source })
    }
}
