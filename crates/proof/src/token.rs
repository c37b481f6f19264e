//! The token in a proof's `signature`, and its verification. Nothing is repaired here; see `find`.
//!
//! The token is `foil1.CLAIMS.MAC`, and the MAC covers `foil1.CLAIMS`, the timestamp and the data.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use jiff::Timestamp;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::json::{Json, JsonError};
use crate::key::Key;

pub(crate) const PREFIX: &str = "foil1.";

/// What a valid signature attests. Only verification constructs one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct VerifiedProof {
    pub key: String,
    /// Unique to a reply, so it identifies this proof wherever it is copied.
    pub nonce: String,
    pub method: String,
    pub path: String,
    #[serde(rename = "bound_trial")]
    pub trial: Option<String>,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub timestamp: Timestamp,
}

/// Why a proof is not accepted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ProofError {
    #[error("expected one object with one each of `data`, `timestamp` and `signature`")]
    Shape,
    #[error("the data cannot have been signed: {0}")]
    Data(#[from] JsonError),
    #[error("the signature is not in the notary's format")]
    Malformed,
    #[error("it was signed by key {0}, which is not among these keys")]
    UnknownKey(String),
    #[error("the signature does not match the data and timestamp")]
    Mismatch,
    #[error("the signature comes without its data or its timestamp")]
    Incomplete,
    #[error("the report is too complex to search completely")]
    TooComplex,
}

pub(crate) fn format_time(time: Timestamp) -> String {
    format!("{time:.6}")
}

pub(crate) fn write_digest(bytes: &[u8], out: &mut String) {
    out.push_str(&format!(r#"{{"sha256":"{}"}}"#, hex::encode(Sha256::digest(bytes))));
}

/// A parsed token that has not been verified.
pub(crate) struct Token<'a> {
    head: &'a str,
    claims: [String; 6],
    mac: Vec<u8>,
}

impl<'a> Token<'a> {
    /// Base64 is read strictly, so a proof has exactly one token.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (head, mac) = text.rsplit_once('.')?;
        let claims = String::from_utf8(BASE64.decode(head.strip_prefix(PREFIX)?).ok()?).ok()?;
        let claims: [String; 6] =
            claims.splitn(6, ' ').map(str::to_owned).collect::<Vec<_>>().try_into().ok()?;
        let id_is_plain = claims[0].len() == 8 && claims[0].bytes().all(|byte| byte.is_ascii_hexdigit());
        id_is_plain.then_some(Self { head, claims, mac: BASE64.decode(mac).ok()? })
    }

    pub fn key_id(&self) -> &str {
        &self.claims[0]
    }

    /// Whether the signed body was not JSON.
    pub fn signs_bytes(&self) -> bool {
        self.claims[2] == "bytes"
    }

    /// Also returns the data as it was signed.
    pub fn verify(
        &self,
        key: &Key,
        timestamp: &str,
        data: &Json,
    ) -> Result<(VerifiedProof, String), ProofError> {
        let [id, nonce, _, method, path, trial] = &self.claims;
        let time = timestamp.parse().map_err(|_| ProofError::Mismatch)?;
        let mut message = format!("{}\n{timestamp}\n", self.head);
        let data_at = message.len();
        match data.as_str() {
            Some(body) if self.signs_bytes() => write_digest(body.as_bytes(), &mut message),
            _ => data.write_canonical(&mut message)?,
        }
        if !key.verify(message.as_bytes(), &self.mac) {
            return Err(ProofError::Mismatch);
        }
        let verified = VerifiedProof {
            key: id.clone(),
            nonce: nonce.clone(),
            method: method.clone(),
            path: path.clone(),
            trial: Some(trial.clone()).filter(|trial| !trial.is_empty()),
            timestamp: time,
        };
        Ok((verified, message.split_off(data_at)))
    }
}

/// The `timestamp` or `signature` for the `data` of `object`: beside it, or else under `proof`.
pub(crate) fn proof_field<'a>(object: &'a Json, name: &str) -> Option<&'a str> {
    let proof = if object.has("signature") { object } else { object.get("proof")? };
    proof.get(name)?.as_str()
}
