//! Why a key cannot be used.

use std::io;
use std::path::PathBuf;

use counterfoil_model::error::{Diagnostic, ErrorCode};
use counterfoil_model::team::{MemberName, Role};

type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum KeyError {
    #[error("{0}")]
    BadPublicKey(#[source] Cause),
    #[error("cannot use {} as a key: {source}", path.display())]
    BadFile { path: PathBuf, source: Cause },
    #[error("cannot sign as {name} with {}: {source}", path.display())]
    Missing { name: MemberName, role: Role, path: PathBuf, source: Cause },
    #[error("the key of {name} is guarded, and {reason}")]
    Locked { name: MemberName, reason: &'static str },
    #[error("ssh-agent did not sign: {0}")]
    Agent(#[source] io::Error),
    #[error("cannot use a key: {0}")]
    Signing(#[source] ssh_key::Error),
    #[error("a gate's key has to be a file")]
    NotAFile,
}

impl Diagnostic for KeyError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::BadPublicKey(_) | Self::BadFile { .. } => ErrorCode::BadKey,
            Self::Missing { .. } => ErrorCode::KeyMissing,
            Self::Locked { .. } | Self::Agent(_) => ErrorCode::KeyLocked,
            Self::Signing(_) | Self::NotAFile => ErrorCode::SigningFailed,
        }
    }

    fn hint(&self) -> String {
        const IF_LOST: &str = "check FOIL_HOME; if the key is lost";
        match self {
            Self::BadPublicKey(_) => "give an Ed25519 public key: \"ssh-ed25519 AAAA…\", or its file".into(),
            Self::BadFile { .. } => "make one with: ssh-keygen -t ed25519".into(),
            Self::Missing { role: Role::Operator, .. } => format!(
                "{IF_LOST}, restore it from a backup (foil restore FOLDER --keys-only), or move .git/foil away \
                 and start again: foil init"
            ),
            Self::Missing { name, .. } => format!("{IF_LOST}, the operator runs: foil agent rotate {name}"),
            Self::Locked { name, .. } => {
                format!("{name} runs this at a terminal, or first loads the key with ssh-add")
            }
            Self::Agent(_) => "confirm the use of the key when the agent asks".into(),
            Self::Signing(_) | Self::NotAFile => String::new(),
        }
    }
}
