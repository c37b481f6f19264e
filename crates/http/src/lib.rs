//! Signed receipts for HTTP services: [`Notary`] is a tower layer that signs a service's replies.
//!
//! The items that are documented here are stable, and no others. The hidden ones are internal to the `foil`
//! command, and may change in any release.

// Hidden: `Server` puts the layer on a reverse proxy, `drift` compares what a site lists with what it answers,
// `trial` and `grade` run and score trials, and `board` serves pages on loopback. All of these block. Nothing
// here knows about a ledger or a terminal.

#![deny(missing_docs)]

#[doc(hidden)]
pub mod board;
mod body;
#[doc(hidden)]
pub mod drift;
mod error;
#[doc(hidden)]
pub mod grade;
mod listener;
#[doc(hidden)]
pub mod log;
mod notary;
mod origin;
mod proxy;
mod server;
#[doc(hidden)]
pub mod trial;

pub use body::Body;
pub use counterfoil_proof::{KeyError, Keyring, Route, RouteError};
pub use error::Error;
#[doc(hidden)]
pub use error::KEYGEN_HINT;
pub use notary::{Mode, Notarised, Notary, Options, RequestLog};
#[doc(hidden)]
pub use server::{Server, ServerOptions};
