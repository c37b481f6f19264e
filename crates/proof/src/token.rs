//! Signs and verifies one proof. Nothing is repaired here; that is `find`.
//!
//! The token is `foil1.CLAIMS.MAC`, and the MAC covers `foil1.CLAIMS`, the timestamp and the data.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use jiff::Timestamp;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::json::{Json, JsonError, MAX_DEPTH, write_canonical};
use super::keys::{Keyring, Signer};

pub(super) const PREFIX: &str = "foil1.";

/// The request that a proof is bound to. The method and path have no spaces, as in HTTP.
#[derive(Debug, Clone, Copy)]
pub struct Call<'a> {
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

/// What a good signature vouches for. Only verification makes one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verified {
    pub key: String,
    /// Different for every reply, so it names this proof wherever it is copied.
    pub nonce: String,
    pub method: String,
    pub path: String,
    #[serde(rename = "bound_trial")]
    pub trial: Option<String>,
    pub timestamp: Timestamp,
}

/// Why a proof is not accepted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    #[error("expected one object with one each of `data`, `timestamp` and `signature`")]
    Shape,
    #[error("the data cannot have been signed: {0}")]
    Data(#[from] JsonError),
    #[error("the signature is not one that a notary makes")]
    Malformed,
    #[error("it was signed by key {0}, which is not among these keys")]
    UnknownKey(String),
    #[error("the signature does not match the data and timestamp")]
    Mismatch,
    #[error("the signature comes without its data or its timestamp")]
    Incomplete,
    #[error("the report is too tangled to search to its end")]
    Tangled,
}

pub(super) fn stamp(time: Timestamp) -> String {
    format!("{time:.6}")
}

fn write_digest(bytes: &[u8], out: &mut String) {
    out.push_str(&format!(r#"{{"sha256":"{}"}}"#, hex::encode(Sha256::digest(bytes))));
}

impl Signer {
    /// Fails, and signs nothing, for JSON that two readers could take for different values.
    pub fn sign(
        &self,
        content: Content,
        call: Call,
        now: Timestamp,
        nonce: [u8; 12],
    ) -> Result<Proof, JsonError> {
        let (kind, room) = match content {
            Content::Json(text) => ("json", text.len()),
            Content::Bytes(_) => ("bytes", 0),
        };
        let claims =
            [self.id(), &BASE64.encode(nonce), kind, call.method, call.path, call.trial.unwrap_or("")];
        let mut signature = String::with_capacity(256);
        signature.push_str(PREFIX);
        BASE64.encode_string(claims.join(" "), &mut signature);
        let timestamp = stamp(now);
        let mut message = String::with_capacity(signature.len() + room + 128);
        message.extend([&signature, "\n", &timestamp, "\n"]);
        match content {
            Content::Json(text) => write_canonical(text, &mut message)?,
            Content::Bytes(bytes) => write_digest(bytes, &mut message),
        }
        signature.push('.');
        BASE64.encode_string(self.sign_bytes(message.as_bytes()), &mut signature);
        Ok(Proof { timestamp, signature })
    }
}

/// A token taken apart. Nothing in it is believed yet.
pub(super) struct Token<'a> {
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

    pub fn is_over_bytes(&self) -> bool {
        self.claims[2] == "bytes"
    }

    /// Also gives the data as it was signed.
    pub fn verify(
        &self,
        keys: &Keyring,
        timestamp: &str,
        data: &Json,
    ) -> Result<(Verified, String), Invalid> {
        let [id, nonce, _, method, path, trial] = &self.claims;
        let key = keys.key(id).ok_or_else(|| Invalid::UnknownKey(id.clone()))?;
        let time = timestamp.parse().map_err(|_| Invalid::Mismatch)?;
        let mut message = format!("{}\n{timestamp}\n", self.head);
        let data_at = message.len();
        match data.as_str() {
            Some(body) if self.is_over_bytes() => write_digest(body.as_bytes(), &mut message),
            _ => data.write(&mut message)?,
        }
        if !key.accepts(message.as_bytes(), &self.mac) {
            return Err(Invalid::Mismatch);
        }
        let verified = Verified {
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

/// The object that holds the timestamp and signature for the `data` of `object`.
pub(super) fn holder<'t, 'a>(object: &'t Json<'a>) -> Option<&'t Json<'a>> {
    if object.has("signature") { Some(object) } else { object.get("proof") }
}

impl Keyring {
    /// Checks `{"data","timestamp","signature"}`, or a whole envelope, exactly as it is written.
    #[doc(hidden)]
    pub fn verify(&self, json: &str) -> Result<Verified, Invalid> {
        let object = Json::parse(json, MAX_DEPTH + 1).map_err(|_| Invalid::Shape)?;
        let field =
            |name| holder(&object).and_then(|holder| holder.get(name)?.as_str()).ok_or(Invalid::Shape);
        let (data, timestamp) = (object.get("data").ok_or(Invalid::Shape)?, field("timestamp")?);
        let token = Token::parse(field("signature")?).ok_or(Invalid::Malformed)?;
        token.verify(self, timestamp, data).map(|(verified, _)| verified)
    }
}
