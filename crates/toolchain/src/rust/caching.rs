//! The manifests, commands and logins of Cargo.

use crate::caching::Caching;

pub(super) static CACHING: Caching = Caching {
    manifests: "Cargo.toml Cargo.lock rust-toolchain rust-toolchain.toml",
    runners: &["cargo test", "cargo nextest run", "cargo build", "cargo check", "cargo clippy"],
    options: "-- -q -p -D --quiet --package --workspace --all --all-targets --all-features --features \
              --no-default-features --lib --bins --doc --test --tests --release --locked --offline --frozen \
              --no-fail-fast --exact --nocapture",
    compilers: "cargo",
    installers: "cargo",
    logins: "~/.cargo/credentials.toml ~/.cargo/credentials CARGO_REGISTRIES_*_TOKEN",
};
