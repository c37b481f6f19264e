//! Signed receipts for HTTP services, and a check that a site's manifests tell the truth.
//!
//! [`Notary`] is a tower layer that signs a service's replies. [`Server`] puts that layer on a reverse
//! proxy, for services in any language. [`drift`] compares what a site lists with what it answers.
//! [`board`] serves pages that it is handed, to this machine alone.
//! Apart from the layer, every entry point blocks. Nothing here knows a ledger or a terminal.

#![deny(missing_docs)]

pub mod board;
mod body;
mod client;
pub mod drift;
mod error;
mod notary;
mod pool;
mod proxy;
mod server;

pub use body::Body;
pub use counterfoil_model::proof::{Keyring, Route};
pub use error::Error;
pub use notary::{Mode, Notarised, Notary, Options, RequestLog};
pub use server::{Server, ServerOptions};
