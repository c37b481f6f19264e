//! Why the store cannot be read or written.

use std::io;
use std::path::PathBuf;

use counterfoil_model::error::{Diagnostic, Error, ErrorCode};
use counterfoil_model::event::VERSION;
use counterfoil_model::team::MemberName;
use gix::ObjectId;
use gix::objs::Kind;

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("{kind} {id} of the ledger is {}", if *is_corrupt { "corrupt" } else { "missing" })]
    LostObject { kind: Kind, id: ObjectId, is_corrupt: bool },
    #[error("{0}")]
    Damaged(String),
    #[error("the ledger has been rewound, so nothing can be recorded")]
    Rewound,
    #[error("{cause}, so nothing can be recorded")]
    Incomplete { cause: String },
    #[error("the ledger has moved past format {VERSION}, which this foil reads")]
    TooNew,
    #[error("the key of {0} was replaced just now")]
    KeyReplaced(MemberName),
    #[error("the content is crafted to cause a SHA-1 collision")]
    HashCollision,
    #[error("{0} cannot be added to the ledger")]
    BadPath(String),
    #[error("something other than foil moved the ledger just now")]
    RefMoved,
    #[error("cannot take {}: {source}", path.display())]
    RefLocked { path: PathBuf, source: io::Error },
    #[error("the event is recorded, but cannot be read back yet: {0}")]
    Unindexed(#[source] Error),
}

impl Diagnostic for StoreError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::LostObject { .. } | Self::Damaged(_) | Self::Rewound | Self::Incomplete { .. } => {
                ErrorCode::LedgerDamaged
            }
            Self::TooNew => ErrorCode::LedgerTooNew,
            Self::KeyReplaced(_) => ErrorCode::KeyReplaced,
            Self::HashCollision => ErrorCode::HashCollision,
            Self::BadPath(_) => ErrorCode::PathNotStorable,
            Self::RefMoved => ErrorCode::LedgerMoved,
            Self::RefLocked { .. } => ErrorCode::LedgerLocked,
            Self::Unindexed(_) => ErrorCode::IndexFailed,
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::LostObject { .. } | Self::Damaged(_) => {
                "foil verify shows what is wrong, and foil repair fixes it"
            }
            Self::Rewound => "the operator restores it with: foil repair",
            Self::Incomplete { .. } => {
                "restore it from a backup: foil restore FOLDER; on a shared ledger, foil repair fetches it"
            }
            Self::TooNew => "upgrade Counterfoil",
            Self::KeyReplaced(_) => "run the command again",
            Self::HashCollision | Self::BadPath(_) => "",
            Self::RefMoved => "nothing was recorded: run the command again",
            Self::RefLocked { .. } => "if no git command is running in the ledger, remove that file",
            Self::Unindexed(cause) => return format!("do not repeat the command; {}", cause.hint),
        }
        .into()
    }
}

pub fn damaged(message: impl Into<String>) -> Error {
    StoreError::Damaged(message.into()).into()
}

/// The object whose loss caused an error, if that is its cause.
pub(super) fn lost_object(error: &Error) -> Option<ObjectId> {
    match error.cause()? {
        StoreError::LostObject { id, .. } => Some(*id),
        _ => None,
    }
}
