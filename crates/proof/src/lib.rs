//! A proof is a notary's signature on one reply of a service: its data, its time and the request.
//!
//! This crate makes and verifies proofs, and finds them in what agents write. It knows nothing of HTTP
//! beyond a method and a path. `docs/proof-format.md` is the specification.
//!
//! This crate is internal to the `foil` command. Its items may change in any release, apart from those
//! that `counterfoil-http` re-exports and documents.

mod find;
mod json;
mod key;
mod keyring;
mod route;
mod token;

pub use find::{FoundProof, SearchResult, find};
pub use json::{JsonError, canonical};
pub use key::{KeyError, PublicKey};
pub use keyring::{Content, Keyring, Proof, SignedRequest, Signer};
pub use route::{METHODS, Route, RouteError, TRIAL_PREFIX, split_trial};
pub use token::{ProofError, VerifiedProof};

#[cfg(test)]
mod tests;
