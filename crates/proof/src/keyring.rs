//! Signs and verifies with a notary's keys. The first key signs and all verify, which allows rotation.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use jiff::Timestamp;
use serde::Serialize;

use crate::json::{Json, JsonError, MAX_DEPTH, write_canonical};
use crate::key::{Key, KeyError, PRIVATE, PublicKey, Secret};
use crate::token::{PREFIX, ProofError, Token, VerifiedProof, format_time, proof_field, write_digest};

/// The request that a proof is bound to. The method and path have no spaces, as in HTTP.
#[derive(Debug, Clone, Copy)]
pub struct SignedRequest<'a> {
    pub method: &'a str,
    pub path: &'a str,
    pub trial: Option<&'a str>,
}

/// The body of a reply.
#[derive(Debug, Clone, Copy)]
pub enum Content<'a> {
    Json(&'a str),
    Bytes(&'a [u8]),
}

/// What a notary adds to a reply. Neither field has a character that JSON or a header would escape.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Proof {
    pub timestamp: String,
    pub signature: String,
}

/// Every key whose proofs are accepted.
#[derive(Clone)]
pub struct Keyring {
    /// Each with its id.
    keys: Vec<(String, Key)>,
    signer: Option<Signer>,
}

impl Keyring {
    /// Reads one key per line. Blank lines and lines that start with `# ` are skipped.
    pub fn parse(text: &str) -> Result<Self, KeyError> {
        let mut ring = Self { keys: Vec::new(), signer: None };
        for (line, text) in (1..).zip(text.lines().map(|line| line.trim_start_matches('\u{feff}').trim())) {
            if text.is_empty() || text == "#" || text.starts_with("# ") {
                continue;
            }
            let (key, secret) = Key::parse(text, line)?;
            let id = key.id();
            if ring.keys.is_empty() {
                ring.signer = secret.map(|secret| Signer { id: id.clone(), secret });
            }
            ring.keys.push((id, key));
        }
        if ring.keys.is_empty() { Err(KeyError::Empty) } else { Ok(ring) }
    }

    /// A new key made of these random bytes, as `parse` reads it.
    #[doc(hidden)]
    pub fn format_key(random: [u8; 32], ed25519: bool) -> String {
        format!("{}{}", if ed25519 { PRIVATE } else { "" }, hex::encode(random))
    }

    #[doc(hidden)]
    pub fn signer(&self) -> Result<&Signer, KeyError> {
        self.signer.as_ref().ok_or(KeyError::CannotSign)
    }

    #[doc(hidden)]
    pub fn ids(&self) -> Vec<String> {
        self.keys.iter().map(|(id, _)| id.clone()).collect()
    }

    #[doc(hidden)]
    pub fn public_keys(&self) -> Vec<PublicKey> {
        self.keys.iter().filter_map(|(_, key)| key.public()).collect()
    }

    /// Verifies `{"data","timestamp","signature"}`, or a whole envelope, without repairing it.
    #[doc(hidden)]
    pub fn verify(&self, json: &str) -> Result<VerifiedProof, ProofError> {
        let object = Json::parse(json, MAX_DEPTH + 1).map_err(|_| ProofError::Shape)?;
        let field = |name| proof_field(&object, name).ok_or(ProofError::Shape);
        let (data, timestamp) = (object.get("data").ok_or(ProofError::Shape)?, field("timestamp")?);
        self.verify_token(field("signature")?, timestamp, data).map(|(proof, _)| proof)
    }

    /// Also returns the data as it was signed.
    pub(crate) fn verify_token(
        &self,
        token: &str,
        timestamp: &str,
        data: &Json,
    ) -> Result<(VerifiedProof, String), ProofError> {
        let token = Token::parse(token).ok_or(ProofError::Malformed)?;
        // The key decides the algorithm, so a token cannot have a public key used as an HMAC secret.
        let found = self.keys.iter().find(|(id, _)| id == token.key_id());
        let (_, key) = found.ok_or_else(|| ProofError::UnknownKey(token.key_id().to_owned()))?;
        token.verify(key, timestamp, data)
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ids().fmt(out)
    }
}

/// The key that signs.
#[derive(Clone)]
pub struct Signer {
    id: String,
    secret: Secret,
}

impl Signer {
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Fails for JSON that two parsers could read as different values.
    pub fn sign(
        &self,
        content: Content,
        request: SignedRequest,
        now: Timestamp,
        nonce: [u8; 12],
    ) -> Result<Proof, JsonError> {
        let (kind, room) = match content {
            Content::Json(text) => ("json", text.len()),
            Content::Bytes(_) => ("bytes", 0),
        };
        let claims = [
            self.id(),
            &BASE64.encode(nonce),
            kind,
            request.method,
            request.path,
            request.trial.unwrap_or(""),
        ];
        let mut signature = String::with_capacity(256);
        signature.push_str(PREFIX);
        BASE64.encode_string(claims.join(" "), &mut signature);
        let timestamp = format_time(now);
        let mut message = String::with_capacity(signature.len() + room + 128);
        message.extend([&signature, "\n", &timestamp, "\n"]);
        match content {
            Content::Json(text) => write_canonical(text, &mut message)?,
            Content::Bytes(bytes) => write_digest(bytes, &mut message),
        }
        signature.push('.');
        BASE64.encode_string(self.secret.sign(message.as_bytes()), &mut signature);
        Ok(Proof { timestamp, signature })
    }
}
