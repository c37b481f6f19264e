//! One key of a notary: an HMAC secret, or the private or public half of an Ed25519 pair.
//!
//! A key's id is derived from the key, so replicas agree on it with nothing else to configure.

use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};
use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use sha2::{Digest, Sha256};

const MIN_SECRET_BYTES: usize = 32;
pub(crate) const PRIVATE: &str = "ed25519:";
const PUBLIC: &str = "ed25519-public:";

/// Why some text is not a valid list of keys. It never quotes the text.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("the secret is empty")]
    Empty,
    #[error("the secret on line {line} is too short: {bytes} bytes, and it needs {MIN_SECRET_BYTES}")]
    Short { line: usize, bytes: usize },
    #[error("the Ed25519 key on line {0} is not `{PRIVATE}` or `{PUBLIC}` and 64 hex digits of a key")]
    Malformed(usize),
    #[error("line {0} sets a variable; give only the key, which is what follows the =")]
    Assignment(usize),
    #[error("the first key is a public key, which can verify but cannot sign")]
    CannotSign,
}

/// An Ed25519 key that may be published. `key` is a line that `Keyring::parse` reads.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct PublicKey {
    pub id: String,
    pub key: String,
}

/// What signs.
#[derive(Clone)]
pub(crate) enum Secret {
    Hmac(Hmac<Sha256>),
    Ed25519(Box<SigningKey>),
}

impl Secret {
    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        match self {
            Self::Hmac(mac) => mac.clone().chain_update(message).finalize().into_bytes().to_vec(),
            Self::Ed25519(key) => key.sign(message).to_bytes().to_vec(),
        }
    }
}

/// What verifies.
#[derive(Clone)]
pub(crate) enum Key {
    Hmac(Hmac<Sha256>),
    Ed25519(VerifyingKey),
}

impl Key {
    /// Reads one line of a key file. A public key has no secret.
    pub fn parse(text: &str, line: usize) -> Result<(Self, Option<Secret>), KeyError> {
        let bytes = |digits: &str| {
            let mut bytes = [0; 32];
            hex::decode_to_slice(digits.trim(), &mut bytes)
                .map(|()| bytes)
                .map_err(|_| KeyError::Malformed(line))
        };
        let lower = text.to_ascii_lowercase();
        if let Some(digits) = lower.strip_prefix(PRIVATE) {
            let key = SigningKey::from_bytes(&bytes(digits)?);
            return Ok((Self::Ed25519(key.verifying_key()), Some(Secret::Ed25519(Box::new(key)))));
        }
        if let Some(digits) = lower.strip_prefix(PUBLIC) {
            let key = VerifyingKey::from_bytes(&bytes(digits)?).map_err(|_| KeyError::Malformed(line))?;
            return Ok((Self::Ed25519(key), None));
        }
        // A public key pasted with its quotes must not become a shared secret that everyone knows.
        if lower.contains("ed25519-public") || lower.trim_start_matches(['"', '\'']).starts_with(PRIVATE) {
            return Err(KeyError::Malformed(line));
        }
        if lower.contains("foil_notary_secret=") {
            return Err(KeyError::Assignment(line));
        }
        let short = KeyError::Short { line, bytes: text.len() };
        if text.len() < MIN_SECRET_BYTES {
            return Err(short);
        }
        let mac = Hmac::new_from_slice(text.as_bytes()).map_err(|_| short)?;
        Ok((Self::Hmac(mac.clone()), Some(Secret::Hmac(mac))))
    }

    pub fn id(&self) -> String {
        match self {
            Self::Hmac(mac) => hex::encode(&mac.clone().chain_update("key id").finalize().into_bytes()[..4]),
            Self::Ed25519(key) => hex::encode(&Sha256::digest(key)[..4]),
        }
    }

    pub fn public(&self) -> Option<PublicKey> {
        let Self::Ed25519(key) = self else { return None };
        Some(PublicKey { id: self.id(), key: format!("{PUBLIC}{}", hex::encode(key)) })
    }

    /// An HMAC is compared in constant time.
    pub fn verify(&self, message: &[u8], signature: &[u8]) -> bool {
        match self {
            Self::Hmac(mac) => mac.clone().chain_update(message).verify_slice(signature).is_ok(),
            Self::Ed25519(key) => Signature::from_slice(signature)
                .is_ok_and(|signature| key.verify_strict(message, &signature).is_ok()),
        }
    }
}
