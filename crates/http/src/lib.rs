//! Signed receipts for HTTP services: [`Notary`] is a tower layer that signs a service's replies.
//!
//! The items that are documented here are stable, and no others. The hidden ones are internal to the `foil`
//! command, and may change in any release.

// Hidden: `Server` puts the layer on a reverse proxy, `drift` compares what a site lists with what it answers,
// and `board` serves pages to this machine alone. All three block. Nothing here knows a ledger or a terminal.

#![deny(missing_docs)]

#[doc(hidden)]
pub mod board;
mod body;
mod client;
#[doc(hidden)]
pub mod drift;
mod error;
mod notary;
mod pool;
mod proxy;
mod server;

pub use body::Body;
pub use counterfoil_proof::{KeyError, Keyring, Route, RouteError};
pub use error::Error;
pub use notary::{Mode, Notarised, Notary, Options, RequestLog};
#[doc(hidden)]
pub use server::{Server, ServerOptions};
