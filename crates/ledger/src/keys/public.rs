//! Public keys: their stored form, and checking what they signed.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use counterfoil_model::error::{Error, Result};
use ssh_key::public::KeyData;
use ssh_key::{HashAlg, PublicKey, SshSig};

use super::KeyError;

/// The SSHSIG namespace of git's commit signatures.
pub(crate) const NAMESPACE: &str = "git";
/// What DER puts before the 32 bytes of an Ed25519 public key.
const SPKI_PREFIX: [u8; 12] = [0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00];

fn bad(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    KeyError::BadPublicKey(cause.into()).into()
}

/// The roster's form of a key. A weak point is refused, since anyone can sign for one.
pub fn encode(key: &KeyData) -> Result<String> {
    let point = key.ed25519().or(key.sk_ed25519().map(|hardware| hardware.public_key()));
    let point = point.ok_or_else(|| bad(format!("it is an {} key, not Ed25519", key.algorithm())))?;
    if !ed25519_dalek::VerifyingKey::try_from(point).is_ok_and(|point| !point.is_weak()) {
        return Err(bad("it is a weak key, for which anyone could sign"));
    }
    PublicKey::new(key.clone(), "").to_openssh().map_err(bad)
}

pub fn normalize(typed: &str) -> Result<String> {
    encode(parse(typed)?.key_data())
}

pub fn parse(text: &str) -> Result<PublicKey> {
    let text = text.trim_start_matches('\u{feff}').trim();
    PublicKey::from_openssh(text).map_err(|error| bad(format!("it is not an OpenSSH public key ({error})")))
}

/// As `ssh-keygen -l` prints it.
pub fn fingerprint(key: &str) -> String {
    parse(key).map(|key| key.fingerprint(HashAlg::Sha256).to_string()).unwrap_or_default()
}

/// The key as OpenSSL reads it, which `ssh-keygen` cannot export.
pub fn pem(key: &str) -> Option<String> {
    let der = [&SPKI_PREFIX[..], &parse(key).ok()?.key_data().ed25519()?.0].concat();
    Some(format!("-----BEGIN PUBLIC KEY-----\n{}\n-----END PUBLIC KEY-----\n", BASE64_STANDARD.encode(der)))
}

/// The key that made a commit's signature, if the signature is valid. The roster decides whose key it is.
pub(crate) fn signer_of(payload: &[u8], armoured: &[u8]) -> Option<String> {
    let signature = SshSig::from_pem(armoured).ok()?;
    PublicKey::from(signature.public_key().clone()).verify(NAMESPACE, payload, &signature).ok()?;
    encode(signature.public_key()).ok()
}

#[cfg(test)]
mod tests {
    use ssh_key::private::Ed25519Keypair;
    use ssh_key::public::Ed25519PublicKey;

    use super::*;

    #[test]
    fn a_weak_key_is_refused_and_an_ordinary_one_loses_its_comment() {
        let identity = Ed25519PublicKey(std::array::from_fn(|at| u8::from(at == 0)));
        assert!(encode(&KeyData::Ed25519(identity)).unwrap_err().message.contains("weak"));
        let key = encode(&KeyData::Ed25519(Ed25519Keypair::from_seed(&[7; 32]).public)).unwrap();
        assert_eq!(normalize(&format!("{key} rex@laptop\r\n")).unwrap(), key);
    }
}
