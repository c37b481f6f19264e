//! Why a notary cannot start, or a site cannot be checked.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use counterfoil_model::duration;
use counterfoil_model::error::{Diagnostic, ErrorCode};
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
    /// A file of certificates cannot be used.
    #[doc(hidden)]
    #[error("cannot read certificates from {}: {}", .0.display(), .1)]
    Certificates(PathBuf, #[source] io::Error),
    /// The address cannot be bound.
    #[doc(hidden)]
    #[error("cannot listen on {0}: {1}")]
    Listen(String, #[source] io::Error),
    /// The request log cannot be opened.
    #[error("cannot open the log {}: {}", .0.display(), .1)]
    Log(PathBuf, #[source] io::Error),
    /// A request to this URL got no usable answer.
    #[doc(hidden)]
    #[error("cannot read {0}: {1}")]
    Unreachable(String, #[source] FetchError),
    /// The system could not provide threads, signals, randomness or TLS.
    #[doc(hidden)]
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
}

#[doc(hidden)]
impl Diagnostic for Error {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Key(_) => ErrorCode::BadSecret,
            Self::Url(_) => ErrorCode::BadUrl,
            Self::Certificates(..) => ErrorCode::BadCertificates,
            Self::Log(..) => ErrorCode::UnwritableFile,
            Self::Listen(_, cause) if cause.raw_os_error().is_none() => ErrorCode::BadAddress,
            Self::Listen(..) => ErrorCode::CannotListen,
            Self::Unreachable(..) => ErrorCode::Unreachable,
            Self::System(_) => ErrorCode::Io,
        }
    }

    fn hint(&self) -> String {
        let hint = match self.code() {
            ErrorCode::BadSecret => KEYGEN_HINT,
            ErrorCode::BadAddress => "write one like 127.0.0.1:8080",
            ErrorCode::CannotListen => "choose another address with --listen",
            ErrorCode::Unreachable => "check that the site is up, and run it again",
            _ => "",
        };
        hint.into()
    }
}

#[doc(hidden)]
pub const KEYGEN_HINT: &str = "make one: export FOIL_NOTARY_SECRET=$(foil notary keygen)";

/// Why a request to a site got no usable reply.
#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error(transparent)]
    Request(#[from] http::Error),
    #[error("{}", root_cause(.0))]
    Transport(#[from] hyper_util::client::legacy::Error),
    #[error("no reply within {}", duration::show(*.0))]
    Timeout(Duration),
    #[error("it gave {0}")]
    Status(u16),
    #[error("it is over 32 MiB, or did not arrive in time")]
    Incomplete,
}

/// The innermost cause, which is the one that says what happened.
pub(crate) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    counterfoil_model::text::one_line(&error.to_string(), 200)
}
