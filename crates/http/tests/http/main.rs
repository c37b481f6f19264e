//! The notary and drift against real sockets, all on loopback.

mod drift;
mod layer;
mod proxy;
mod signing;
mod support;
mod trials;
mod verifiers;
