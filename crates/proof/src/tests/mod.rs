mod finding;
mod format;
mod properties;
#[cfg(feature = "published-vectors")]
mod published;

use std::sync::atomic::{AtomicU64, Ordering};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::*;

const SECRET: &str = "a-test-secret-that-protects-nothing";
const NOON: &str = "2026-01-02T12:00:00Z";

fn keys() -> Keyring {
    Keyring::parse(SECRET).unwrap()
}

fn sign(content: Content, path: &str, trial: Option<&str>, time: &str) -> Proof {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let mut nonce = [0; 12];
    nonce[..8].copy_from_slice(&COUNT.fetch_add(1, Ordering::Relaxed).to_le_bytes());
    let request = SignedRequest { method: "POST", path, trial };
    keys().signer().unwrap().sign(content, request, time.parse().unwrap(), nonce).unwrap()
}

fn envelope(data: &str, proof: &Proof) -> String {
    format!(r#"{{"data":{data},"proof":{}}}"#, serde_json::to_string(proof).unwrap())
}

/// The middle of a token that names this key.
fn claims(key_id: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(format!("{key_id} n json GET / t"))
}
