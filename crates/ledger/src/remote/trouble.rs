//! Why a remote did not do what it was asked, in words that name the cause.

use counterfoil_git::JobOutcome;
use counterfoil_model::error::{Error, ErrorCode};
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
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
/// Git says these only when nothing was sent.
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
const CHATTER: &[&str] = &[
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
                "find out who did it; the operator puts it back with foil repair"
            }
            RemoteErrorKind::RemoteRewritten => {
                "find out who did it; the remote's owner has to put it back, since foil never forces a push"
            }
        };
        Self { code, message: message.into(), hint: hint.into() }
    }

    /// Reads a fetch or a push that failed before the remote had ruled on any ref.
    pub fn of(remote: &str, outcome: &JobOutcome) -> Self {
        if outcome.timed_out {
            let waited = counterfoil_model::duration::rough(outcome.duration);
            return Self::new(
                RemoteErrorKind::Offline,
                format!("{remote} cannot be reached: no answer in {waited}"),
            );
        }
        match said(outcome) {
            said if says_any(outcome, DENIALS) => {
                Self::new(RemoteErrorKind::RemoteDenied, format!("{remote} denies access: {said}"))
            }
            said => Self::new(RemoteErrorKind::Offline, format!("{remote} cannot be reached: {said}")),
        }
    }

    /// The remote's history is not ours.
    pub fn is_damage(&self) -> bool {
        matches!(self.code, RemoteErrorKind::RemoteRewound | RemoteErrorKind::RemoteRewritten)
    }

    pub fn is_the_remotes_fault(error: &Error) -> bool {
        use RemoteErrorKind::{Offline, PushRefused, RemoteDenied, RemoteRewound, RemoteRewritten};
        [Offline, RemoteDenied, PushRefused, RemoteRewound, RemoteRewritten]
            .into_iter()
            .any(|cause| Self::new(cause, "").error().code == error.code)
    }

    pub fn error(&self) -> Error {
        let error = match self.code {
            RemoteErrorKind::Offline => Error::new(ErrorCode::Offline, &self.message),
            RemoteErrorKind::Contended => Error::new(ErrorCode::Contended, &self.message),
            RemoteErrorKind::RemoteDenied => Error::new(ErrorCode::RemoteDenied, &self.message),
            RemoteErrorKind::PushRefused => Error::new(ErrorCode::PushRefused, &self.message),
            RemoteErrorKind::RemoteMoved => Error::new(ErrorCode::RemoteMoved, &self.message),
            RemoteErrorKind::RemoteRewound => Error::new(ErrorCode::RemoteRewound, &self.message),
            RemoteErrorKind::RemoteRewritten => Error::new(ErrorCode::RemoteRewritten, &self.message),
        };
        error.hint(&self.hint)
    }
}

pub(crate) fn sent_nothing(outcome: &JobOutcome) -> bool {
    says_any(outcome, DENIALS) || says_any(outcome, NO_CONNECTION)
}

pub(crate) fn says_any(outcome: &JobOutcome, phrases: &[&str]) -> bool {
    let said = String::from_utf8_lossy(&outcome.stderr).to_lowercase();
    phrases.iter().any(|phrase| said.contains(phrase))
}

/// Git's complaint and the remote's own words, in one line with no secret in it.
pub fn said(outcome: &JobOutcome) -> String {
    let text = String::from_utf8_lossy(&outcome.stderr);
    let lines = text.split(['\n', '\r']).map(|line| {
        let bare = |line: &'_ str, label| line.strip_prefix(label).unwrap_or(line).trim().to_owned();
        ["remote:", "fatal:", "error:"].into_iter().fold(line.to_owned(), |line, label| bare(&line, label))
    });
    let lines = lines.filter(|line| !line.is_empty() && !CHATTER.iter().any(|start| line.starts_with(start)));
    let joined = lines.collect::<Vec<_>>().join(" ");
    let words: Vec<String> = joined.split(' ').map(counterfoil_git::without_login).collect();
    one_line(&scrub(&words.join(" ")), 400)
}
