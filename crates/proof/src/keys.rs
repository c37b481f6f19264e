//! A notary's keys. The first one signs and all of them verify, which is how keys rotate.
//!
//! An id is derived from its key, so replicas agree on it with nothing else to configure.

use std::fmt;

use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};
use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use sha2::{Digest, Sha256};

const MIN_SECRET_BYTES: usize = 32;
const PRIVATE: &str = "ed25519:";
const PUBLIC: &str = "ed25519-public:";

/// Why some text is not a list of keys. It never quotes the text.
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

#[derive(Clone)]
enum Secret {
    Hmac(Hmac<Sha256>),
    Ed25519(Box<SigningKey>),
}

#[derive(Clone)]
enum Checker {
    Hmac(Hmac<Sha256>),
    Ed25519(VerifyingKey),
}

/// The key that signs.
#[derive(Clone)]
pub struct Signer {
    id: String,
    secret: Secret,
}

#[derive(Clone)]
pub(super) struct Key {
    id: String,
    checker: Checker,
}

/// Every key whose proofs are accepted.
#[derive(Clone)]
pub struct Keyring {
    keys: Vec<Key>,
    signer: Option<Signer>,
}

/// An Ed25519 key that may be published. `key` is a line that [`Keyring::parse`] reads.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct PublicKey {
    pub id: String,
    pub key: String,
}

impl Keyring {
    /// Reads one key to a line. Blank lines and lines that start with `# ` are skipped.
    pub fn parse(text: &str) -> Result<Self, KeyError> {
        let mut ring = Self { keys: Vec::new(), signer: None };
        for (line, text) in (1..).zip(text.lines().map(|line| line.trim_start_matches('\u{feff}').trim())) {
            if text.is_empty() || text == "#" || text.starts_with("# ") {
                continue;
            }
            let (checker, secret) = read_key(text, line)?;
            let id = checker.id();
            if ring.keys.is_empty() {
                ring.signer = secret.map(|secret| Signer { id: id.clone(), secret });
            }
            ring.keys.push(Key { id, checker });
        }
        if ring.keys.is_empty() { Err(KeyError::Empty) } else { Ok(ring) }
    }

    /// The line for a new key made of these random bytes.
    #[doc(hidden)]
    pub fn new_line(random: [u8; 32], ed25519: bool) -> String {
        format!("{}{}", if ed25519 { PRIVATE } else { "" }, hex::encode(random))
    }

    #[doc(hidden)]
    pub fn signer(&self) -> Result<&Signer, KeyError> {
        self.signer.as_ref().ok_or(KeyError::CannotSign)
    }

    #[doc(hidden)]
    pub fn ids(&self) -> Vec<String> {
        self.keys.iter().map(|key| key.id.clone()).collect()
    }

    #[doc(hidden)]
    pub fn public_keys(&self) -> Vec<PublicKey> {
        let public = |key: &Key| match &key.checker {
            Checker::Hmac(_) => None,
            Checker::Ed25519(public) => {
                Some(PublicKey { id: key.id.clone(), key: format!("{PUBLIC}{}", hex::encode(public)) })
            }
        };
        self.keys.iter().filter_map(public).collect()
    }

    /// The key decides the algorithm, so a token cannot have a public key used as an HMAC secret.
    pub(super) fn key(&self, id: &str) -> Option<&Key> {
        self.keys.iter().find(|key| key.id == id)
    }
}

fn read_key(text: &str, line: usize) -> Result<(Checker, Option<Secret>), KeyError> {
    let bytes = |digits: &str| {
        let mut bytes = [0; 32];
        hex::decode_to_slice(digits.trim(), &mut bytes).map(|()| bytes).map_err(|_| KeyError::Malformed(line))
    };
    let lower = text.to_ascii_lowercase();
    if let Some(digits) = lower.strip_prefix(PRIVATE) {
        let key = SigningKey::from_bytes(&bytes(digits)?);
        return Ok((Checker::Ed25519(key.verifying_key()), Some(Secret::Ed25519(Box::new(key)))));
    }
    if let Some(digits) = lower.strip_prefix(PUBLIC) {
        let key = VerifyingKey::from_bytes(&bytes(digits)?).map_err(|_| KeyError::Malformed(line))?;
        return Ok((Checker::Ed25519(key), None));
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
    Ok((Checker::Hmac(mac.clone()), Some(Secret::Hmac(mac))))
}

impl Checker {
    fn id(&self) -> String {
        match self {
            Self::Hmac(mac) => hex::encode(&mac.clone().chain_update("key id").finalize().into_bytes()[..4]),
            Self::Ed25519(key) => hex::encode(&Sha256::digest(key)[..4]),
        }
    }
}

impl Key {
    /// An HMAC is compared in constant time.
    pub(super) fn accepts(&self, message: &[u8], signature: &[u8]) -> bool {
        match &self.checker {
            Checker::Hmac(mac) => mac.clone().chain_update(message).verify_slice(signature).is_ok(),
            Checker::Ed25519(key) => Signature::from_slice(signature)
                .is_ok_and(|signature| key.verify_strict(message, &signature).is_ok()),
        }
    }
}

impl Signer {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub(super) fn sign_bytes(&self, message: &[u8]) -> Vec<u8> {
        match &self.secret {
            Secret::Hmac(mac) => mac.clone().chain_update(message).finalize().into_bytes().to_vec(),
            Secret::Ed25519(key) => key.sign(message).to_bytes().to_vec(),
        }
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.keys.iter().map(|key| &key.id)).finish()
    }
}

#[cfg(all(test, feature = "published-vectors"))]
impl Signer {
    /// Published vectors have keys that are short, or not text.
    pub(super) fn from_raw_hmac(key: &[u8]) -> Self {
        Self { id: String::new(), secret: Secret::Hmac(Hmac::new_from_slice(key).unwrap()) }
    }
}
