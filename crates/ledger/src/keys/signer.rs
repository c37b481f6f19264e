//! Signing with one key, whether this process or ssh-agent holds it.

use counterfoil_model::error::Result;
use ed25519_dalek::Signer as _;
use ssh_key::{HashAlg, LineEnding, PrivateKey, Signature, SshSig};

use super::KeyError;
use super::agent::Agent;
use super::public::{self, NAMESPACE};

pub struct Signer {
    /// In the roster's form.
    pub public: String,
    secret: Secret,
}

enum Secret {
    InMemory(Box<PrivateKey>),
    InAgent(Agent),
}

impl Signer {
    pub(crate) fn from_key(key: PrivateKey) -> Result<Self> {
        Ok(Self {
            public: public::encode(key.public_key().key_data())?,
            secret: Secret::InMemory(Box::new(key)),
        })
    }

    /// None unless a running ssh-agent holds the key.
    pub(crate) fn in_agent(public: &str) -> Option<Self> {
        let agent = Agent::with_key(public::parse(public).ok()?.to_bytes().ok()?)?;
        Some(Self { public: public.into(), secret: Secret::InAgent(agent) })
    }

    /// The armoured signature that goes into a commit's header.
    pub(crate) fn sign_commit(&self, payload: &[u8]) -> Result<String> {
        let signature = match &self.secret {
            Secret::InMemory(key) => key.sign(NAMESPACE, HashAlg::Sha512, payload),
            Secret::InAgent(agent) => {
                let data = SshSig::signed_data(NAMESPACE, HashAlg::Sha512, payload);
                let signed = agent.sign(&data.map_err(KeyError::Signing)?)?;
                let key = public::parse(&self.public)?.key_data().clone();
                Signature::try_from(&signed[..])
                    .and_then(|raw| SshSig::new(key, NAMESPACE, HashAlg::Sha512, raw))
            }
        };
        Ok(signature.and_then(|signature| signature.to_pem(LineEnding::LF)).map_err(KeyError::Signing)?)
    }

    /// A bare Ed25519 signature, which OpenSSL can check.
    pub fn sign_raw(&self, message: &[u8]) -> Result<[u8; 64]> {
        let pair = match &self.secret {
            Secret::InMemory(key) => key.key_data().ed25519(),
            Secret::InAgent(_) => None,
        };
        Ok(ed25519_dalek::SigningKey::from(&pair.ok_or(KeyError::NotAFile)?.private).sign(message).to_bytes())
    }
}
