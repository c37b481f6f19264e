//! The private keys on this machine for one team.
//!
//! A key's file is named after its owner and its public key, so an interrupted rotation loses neither the old
//! key nor the new one.

mod agent;
mod error;
mod public;
mod signer;

use std::fs;
use std::path::{Path, PathBuf};

use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Console, Home, disk, outside, user_file};
use counterfoil_model::error::Result;
use counterfoil_model::id::sha256;
use counterfoil_model::team::{Member, MemberName};
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey};

use self::error::KeyError;
pub use self::public::{fingerprint, normalize};
pub(crate) use self::public::{pem, signer_of};
pub(crate) use self::signer::Signer;

pub struct Keys {
    dir: PathBuf,
}

/// A key that the operator supplied. It is used in place, never copied.
pub struct OwnKey {
    pub path: PathBuf,
    pub public: String,
    pub guarded: bool,
}

impl Keys {
    pub fn of(home: &Home, ledger: &str) -> Self {
        Self { dir: home.team(ledger).join("keys") }
    }

    pub fn file(&self, name: &MemberName, public: &str) -> PathBuf {
        self.dir.join(format!("{name}.{}", &sha256(public.as_bytes())[..8]))
    }

    fn link(&self, name: &MemberName, public: &str) -> PathBuf {
        self.file(name, public).with_added_extension("path")
    }

    /// Generates and stores a key, and returns the public key.
    pub fn generate(&self, name: &MemberName) -> Result<String> {
        let key = PrivateKey::from(Ed25519Keypair::from_seed(&outside::random()?));
        let public = public::encode(key.public_key().key_data())?;
        Home::make_private(&self.dir)?;
        let path = self.file(name, &public);
        disk::create_secret(&path, key.to_openssh(LineEnding::LF).map_err(KeyError::Signing)?.as_bytes())
            .at("write", &path)?;
        Ok(public)
    }

    /// The public keys that were generated here for a name.
    pub fn made_for(&self, name: &str) -> Vec<String> {
        let keys = disk::entries(&self.dir).filter(|path| path.file_stem() == Some(name.as_ref()));
        keys.filter_map(|path| OwnKey::read(&path).ok()).map(|key| key.public).collect()
    }

    /// Records the path of the operator's own key.
    pub fn adopt(&self, name: &MemberName, key: &OwnKey) -> Result<()> {
        Home::make_private(&self.dir)?;
        let link = self.link(name, &key.public);
        disk::discard(&link);
        disk::create_secret(&link, key.path.as_os_str().as_encoded_bytes()).at("write", &link)
    }

    pub fn discard(&self, name: &MemberName, public: &str) {
        disk::discard(&self.file(name, public));
        disk::discard(&self.link(name, public));
    }

    /// The key file of a member who keeps their own.
    pub fn own_file(&self, member: &Member) -> Option<PathBuf> {
        fs::read_to_string(self.link(&member.name, &member.key)).ok().map(PathBuf::from)
    }

    pub fn contains(&self, member: &Member) -> bool {
        fs::File::open(self.file(&member.name, &member.key)).is_ok()
            || self.link(&member.name, &member.key).exists()
    }

    /// Loads a member's key, asking for its passphrase if necessary.
    pub fn signer(&self, member: &Member, console: &dyn Console) -> Result<Signer> {
        let own = self.own_file(member);
        if let Some(signer) =
            (own.is_some() || member.guarded).then(|| Signer::in_agent(&member.key)).flatten()
        {
            return Ok(signer);
        }
        let path = own.unwrap_or_else(|| self.file(&member.name, &member.key));
        let name = &member.name;
        let locked = |reason| KeyError::Locked { name: name.clone(), reason };
        let missing = |source| {
            Err(KeyError::Missing { name: name.clone(), role: member.role, path: path.clone(), source }
                .into())
        };
        let key = match key_text(&path).map(PrivateKey::from_openssh) {
            Ok(Ok(key)) if key.is_encrypted() => {
                let passphrase = console.passphrase(&format!("Passphrase for {}: ", path.display()));
                let passphrase =
                    passphrase.ok_or_else(|| locked("there is no terminal to ask for its passphrase"))?;
                key.decrypt(passphrase).map_err(|_| locked("the passphrase is wrong"))?
            }
            Ok(Ok(key)) if key.key_data().ed25519().is_some() => key,
            _ if member.guarded => return Err(locked("no ssh-agent here holds it").into()),
            Ok(_) => return missing("it is not an Ed25519 private key".into()),
            Err(error) => return missing(error.into()),
        };
        let signer = Signer::from_key(key)?;
        if signer.public != member.key {
            return missing("it is not the key on the roster".into());
        }
        Ok(signer)
    }
}

impl OwnKey {
    /// Reads a private key file, or the public key file of a key in ssh-agent.
    pub fn read(path: &Path) -> Result<Self> {
        let bad = |source| KeyError::BadFile { path: path.into(), source };
        let path = path.canonicalize().map_err(|error| bad(error.into()))?;
        let text = key_text(&path).map_err(|error| bad(error.into()))?;
        let private = PrivateKey::from_openssh(&text).ok();
        let public = match &private {
            Some(key) => public::encode(key.public_key().key_data()),
            None if text.contains("PRIVATE KEY") => {
                return Err(bad("it is damaged, or not in OpenSSH's format".into()).into());
            }
            None => public::normalize(&text),
        }
        .map_err(|error| bad(error.into()))?;
        // Given a public key file, look beside it for the private one, as ssh does.
        if private.is_none() && disk::has_extension(&path, &["pub"]) {
            let beside = Self::read(&path.with_extension("")).ok().filter(|key| key.public == public);
            return Ok(beside.unwrap_or(Self { path, public, guarded: true }));
        }
        let guarded = private.is_none_or(|key| key.key_data().ed25519().is_none());
        Ok(Self { path, public, guarded })
    }
}

/// Without the blank lines and spaces that pasting leaves, which PEM forbids.
fn key_text(path: &Path) -> std::io::Result<String> {
    let text = user_file::text(path)?;
    Ok(text.lines().map(str::trim).filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect())
}
