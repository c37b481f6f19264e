//! Why a notary cannot start, or a site cannot be checked.

use std::io;
use std::path::PathBuf;

use counterfoil_proof::KeyError;

/// Why a notary cannot start. Variants may be added, so match with a wildcard.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The keys cannot sign.
    #[error(transparent)]
    Key(#[from] KeyError),
    /// A URL was refused, for this reason. It is not quoted, as it may hold a password.
    #[doc(hidden)]
    #[error("the URL cannot be used: {0}")]
    Url(&'static str),
    /// A file of certificates, with what is wrong with it.
    #[doc(hidden)]
    #[error("cannot take certificates from {}: {}", .0.display(), .1)]
    Certificates(PathBuf, String),
    /// The address cannot be bound.
    #[doc(hidden)]
    #[error("cannot listen on {0}: {1}")]
    Listen(String, io::Error),
    /// The request log cannot be opened.
    #[error("cannot open the log {}: {}", .0.display(), .1)]
    Log(PathBuf, io::Error),
    /// A request to this URL got no usable answer.
    #[doc(hidden)]
    #[error("cannot read {0}: {1}")]
    Unreachable(String, String),
    /// The system refused threads, signals, randomness or TLS.
    #[doc(hidden)]
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
}

/// The innermost cause, which is the one that says what happened.
pub(crate) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    counterfoil_model::text::one_line(&error.to_string(), 200)
}
