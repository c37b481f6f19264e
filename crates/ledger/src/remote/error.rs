//! Why a fetch or a push failed.

use counterfoil_git::JobOutcome;
use counterfoil_model::error::{Diagnostic, Error, ErrorCode};
use counterfoil_model::text::{one_line, scrub};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RemoteErrorKind {
    Offline,
    /// Other machines' pushes came first.
    Contended,
    RemoteDenied,
    PushRefused,
    RemoteRewound,
    RemoteRewritten,
    RemoteMoved,
}

/// It is saved between commands and shown in `--json` output, so it holds git's message and not a source.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error, schemars::JsonSchema)]
#[error("{message}")]
pub struct RemoteError {
    pub code: RemoteErrorKind,
    pub message: String,
    pub hint: String,
}

const DENIALS: &[&str] = &[
    "authentication failed",
    "could not read username",
    "could not read password",
    "terminal prompts disabled",
    "permission denied",
    "permission to ",
    "host key verification failed",
    "returned error: 401",
    "returned error: 403",
];
/// Git prints these only when nothing was sent.
const NO_CONNECTION: &[&str] = &[
    "unable to connect",
    "unable to look up",
    "failed to connect",
    "could not resolve",
    "connection refused",
    "does not appear to be a git repository",
    "repository not exported",
    "ssh: connect to host",
];
/// What git adds to every failure, and its progress.
const NOISE: &[&str] = &[
    "hint:",
    "warning:",
    "Enumerating",
    "Counting",
    "Compressing",
    "Writing",
    "Receiving",
    "Resolving",
    "Unpacking",
    "Delta compression",
    "Total ",
    "Please make sure",
    "and the repository exists",
    "Could not read from remote repository",
    "failed to push some refs",
    "Everything up-to-date",
];

impl RemoteError {
    pub fn new(code: RemoteErrorKind, message: impl Into<String>) -> Self {
        let hint = match code {
            RemoteErrorKind::Offline => "check the network and the remote's address; foil sync tries again",
            RemoteErrorKind::Contended => "run the command again",
            RemoteErrorKind::RemoteDenied => {
                "git has to reach it with no prompt: use a credential helper or ssh-agent, and try git push"
            }
            RemoteErrorKind::PushRefused => "have the remote's owner allow it; foil sync tries again",
            RemoteErrorKind::RemoteMoved => "ask the operator where it is, and foil join it there",
            RemoteErrorKind::RemoteRewound => {
                "find out who did it; the operator restores it with foil repair"
            }
            RemoteErrorKind::RemoteRewritten => {
                "find out who did it; the remote's owner has to restore it, since foil never forces a push"
            }
        };
        Self { code, message: message.into(), hint: hint.into() }
    }

    pub(super) fn unreachable(remote: &str, cause: impl std::fmt::Display) -> Self {
        Self::new(RemoteErrorKind::Offline, format!("{remote} cannot be reached: {cause}"))
    }

    /// Classifies a fetch or a push that failed before the remote had accepted or rejected any ref.
    pub(super) fn of(remote: &str, outcome: &JobOutcome) -> Self {
        if outcome.timed_out {
            let waited = counterfoil_model::duration::rough(outcome.duration);
            return Self::unreachable(remote, format!("no answer in {waited}"));
        }
        match error_text(outcome) {
            error_text if stderr_contains(outcome, DENIALS) => {
                Self::new(RemoteErrorKind::RemoteDenied, format!("{remote} denies access: {error_text}"))
            }
            error_text => Self::unreachable(remote, error_text),
        }
    }

    /// The remote's history does not contain ours.
    pub fn is_damage(&self) -> bool {
        matches!(self.code, RemoteErrorKind::RemoteRewound | RemoteErrorKind::RemoteRewritten)
    }

    /// Whether an error means that the remote is unreachable, refuses, or has lost history.
    pub fn is_the_remotes_fault(error: &Error) -> bool {
        use ErrorCode::{Offline, PushRefused, RemoteDenied, RemoteRewound, RemoteRewritten};
        matches!(error.code, Offline | RemoteDenied | PushRefused | RemoteRewound | RemoteRewritten)
    }

    pub fn error(&self) -> Error {
        self.clone().into()
    }
}

impl Diagnostic for RemoteError {
    fn code(&self) -> ErrorCode {
        match self.code {
            RemoteErrorKind::Offline => ErrorCode::Offline,
            RemoteErrorKind::Contended => ErrorCode::Contended,
            RemoteErrorKind::RemoteDenied => ErrorCode::RemoteDenied,
            RemoteErrorKind::PushRefused => ErrorCode::PushRefused,
            RemoteErrorKind::RemoteMoved => ErrorCode::RemoteMoved,
            RemoteErrorKind::RemoteRewound => ErrorCode::RemoteRewound,
            RemoteErrorKind::RemoteRewritten => ErrorCode::RemoteRewritten,
        }
    }

    fn hint(&self) -> String {
        self.hint.clone()
    }
}

pub(crate) fn sent_nothing(outcome: &JobOutcome) -> bool {
    stderr_contains(outcome, DENIALS) || stderr_contains(outcome, NO_CONNECTION)
}

pub(crate) fn stderr_contains(outcome: &JobOutcome, phrases: &[&str]) -> bool {
    let error_text = String::from_utf8_lossy(&outcome.stderr).to_lowercase();
    phrases.iter().any(|phrase| error_text.contains(phrase))
}

/// The error text of git and of the remote, in one line and without secrets.
pub fn error_text(outcome: &JobOutcome) -> String {
    let text = String::from_utf8_lossy(&outcome.stderr);
    let lines = text.split(['\n', '\r']).map(|line| {
        let bare = |line: &'_ str, label| line.strip_prefix(label).unwrap_or(line).trim().to_owned();
        ["remote:", "fatal:", "error:"].into_iter().fold(line.to_owned(), |line, label| bare(&line, label))
    });
    let lines = lines.filter(|line| !line.is_empty() && !NOISE.iter().any(|start| line.starts_with(start)));
    let joined = lines.collect::<Vec<_>>().join(" ");
    let words: Vec<String> = joined.split(' ').map(counterfoil_git::without_login).collect();
    one_line(&scrub(&words.join(" ")), 400)
}
