//! Rust.

mod config;
mod libtest;
mod project;
mod results;

use counterfoil_syntax::Language;

use super::{Caching, Ecosystem};

pub(super) static ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Rust",
    languages: &[Language::Rust],
    looks_for: "Cargo.toml, with a #[test] or a doctest",
    find_projects: project::find,
    tools: config::TOOLS,
    lockfiles: config::LOCKFILES,
    find_interference: |_, _| Vec::new(),
    recording: results::RECORDING,
    caching: Caching {
        manifests: "Cargo.toml Cargo.lock rust-toolchain rust-toolchain.toml",
        runners: &["cargo test", "cargo nextest run", "cargo build", "cargo check", "cargo clippy"],
        options: "-- -q -p -D --quiet --package --workspace --all --all-targets --all-features --features \
              --no-default-features --lib --bins --doc --test --tests --release --locked --offline --frozen \
              --no-fail-fast --exact --nocapture",
        compilers: "cargo",
        installers: "cargo",
        logins: "~/.cargo/credentials.toml ~/.cargo/credentials CARGO_REGISTRIES_*_TOKEN",
    },
};
