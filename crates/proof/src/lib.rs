//! A proof is a notary's signature on one reply of a service: its data, its time and the request.
//!
//! This module makes and checks proofs, finds them in what agents write, and grades trials by them.
//! It knows nothing of HTTP beyond a method and a path. `docs/proof-format.md` is the specification.
//!
//! This crate is internal to the `foil` command. Its items may change in any release, apart from those
//! that `counterfoil-http` re-exports and documents.

mod find;
pub mod grade;
mod json;
mod keys;
pub mod log;
mod route;
mod token;

pub use find::{Found, Search, find};
pub use json::{JsonError, canonical};
pub use keys::{KeyError, Keyring, PublicKey, Signer};
pub use route::{METHODS, Route, RouteError, TRIAL_PREFIX, split_trial};
pub use token::{Call, Content, Invalid, Proof, Verified};

#[cfg(test)]
mod tests;
