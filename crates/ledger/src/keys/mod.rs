//! The private keys that this machine holds for one team.
//!
//! A key's file is named for its owner and its public half, so a rotation that is cut short loses
//! neither the old key nor the new.

mod agent;
mod public;
mod signer;

use std::fs;
use std::path::{Path, PathBuf};

use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Console, Home, disk, outside, user_file};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::sha256;
use counterfoil_model::team::{Member, MemberName, Role};
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey};

pub use self::public::{fingerprint, normalize};
pub(crate) use self::public::{pem, signer_of};
pub(crate) use self::signer::Signer;

pub struct Keys {
    dir: PathBuf,
}

/// A key of the operator's own, which stays where it is.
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

    /// Makes and stores a key, and returns its public half.
    pub fn generate(&self, name: &MemberName) -> Result<String> {
        let key = PrivateKey::from(Ed25519Keypair::from_seed(&outside::random()?));
        let public = public::encode(key.public_key().key_data())?;
        Home::make_private(&self.dir)?;
        let path = self.file(name, &public);
        disk::create_secret(&path, key.to_openssh(LineEnding::LF).map_err(failed)?.as_bytes())
            .at("write", &path)?;
        Ok(public)
    }

    /// The public halves of the keys that were made here for a name.
    pub fn made_for(&self, name: &str) -> Vec<String> {
        let paths = fs::read_dir(&self.dir).into_iter().flatten().flatten().map(|file| file.path());
        let keys = paths.filter(|path| path.file_stem() == Some(name.as_ref()));
        keys.filter_map(|path| OwnKey::read(&path).ok()).map(|key| key.public).collect()
    }

    /// Notes where the operator keeps their own key.
    pub fn adopt(&self, name: &MemberName, key: &OwnKey) -> Result<()> {
        Home::make_private(&self.dir)?;
        let link = self.link(name, &key.public);
        let _ = fs::remove_file(&link);
        disk::create_secret(&link, key.path.as_os_str().as_encoded_bytes()).at("write", &link)
    }

    pub fn discard(&self, name: &MemberName, public: &str) {
        let _ = fs::remove_file(self.file(name, public));
        let _ = fs::remove_file(self.link(name, public));
    }

    /// The key file of a member who keeps their own.
    pub fn own_file(&self, member: &Member) -> Option<PathBuf> {
        fs::read_to_string(self.link(&member.name, &member.key)).ok().map(PathBuf::from)
    }

    pub fn holds(&self, member: &Member) -> bool {
        fs::File::open(self.file(&member.name, &member.key)).is_ok()
            || self.link(&member.name, &member.key).exists()
    }

    /// Gets ready to sign as a member, asking for a passphrase if that is what it takes.
    pub fn signer(&self, member: &Member, console: &dyn Console) -> Result<Signer> {
        let own = self.own_file(member);
        if let Some(signer) =
            (own.is_some() || member.guarded).then(|| Signer::in_agent(&member.key)).flatten()
        {
            return Ok(signer);
        }
        let path = own.unwrap_or_else(|| self.file(&member.name, &member.key));
        let name = &member.name;
        let locked = |cause: &str| {
            Error::new(ErrorCode::KeyLocked, format!("the key of {name} is guarded, and {cause}"))
                .hint(format!("{name} runs this at a terminal, or first loads the key with ssh-add"))
        };
        let key = match key_text(&path).map(PrivateKey::from_openssh) {
            Ok(Ok(key)) if key.is_encrypted() => {
                let passphrase = console.passphrase(&format!("Passphrase for {}: ", path.display()));
                let passphrase = passphrase.ok_or_else(|| locked("nobody is here to give its passphrase"))?;
                key.decrypt(passphrase).map_err(|_| locked("that was not its passphrase"))?
            }
            Ok(Ok(key)) if key.key_data().ed25519().is_some() => key,
            _ if member.guarded => return Err(locked("no ssh-agent here holds it")),
            Ok(_) => return Err(missing(member, &path, "it is no Ed25519 private key")),
            Err(error) => return Err(missing(member, &path, &error.to_string())),
        };
        let signer = Signer::from_key(key)?;
        if signer.public != member.key {
            return Err(missing(member, &path, "it is not the key on the roster"));
        }
        Ok(signer)
    }
}

impl OwnKey {
    /// Reads a private key file, or the public half of a key that ssh-agent holds.
    pub fn read(path: &Path) -> Result<Self> {
        let bad = |cause: String| {
            Error::new(ErrorCode::BadKey, format!("cannot use {} as a key: {cause}", path.display()))
                .hint("make one with: ssh-keygen -t ed25519")
        };
        let path = path.canonicalize().map_err(|error| bad(error.to_string()))?;
        let text = key_text(&path).map_err(|error| bad(error.to_string()))?;
        let private = PrivateKey::from_openssh(&text).ok();
        let public = match &private {
            Some(key) => public::encode(key.public_key().key_data()),
            None if text.contains("PRIVATE KEY") => {
                return Err(bad("it is damaged, or not in OpenSSH's format".into()));
            }
            None => public::normalize(&text),
        }
        .map_err(|error| bad(error.message))?;
        // Given the public half, look beside it for the private one, as ssh does.
        if private.is_none() && path.extension().is_some_and(|extension| extension == "pub") {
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

fn missing(Member { name, role, .. }: &Member, path: &Path, cause: &str) -> Error {
    let remedy = match role {
        Role::Operator => {
            "restore it from a backup (foil restore FOLDER --keys-only), or move .git/foil away and start again: foil init".into()
        }
        _ => format!("the operator runs: foil agent rotate {name}"),
    };
    Error::new(ErrorCode::KeyMissing, format!("cannot sign as {name} with {}: {cause}", path.display()))
        .hint(format!("check FOIL_HOME; if the key is lost, {remedy}"))
}

fn failed(error: ssh_key::Error) -> Error {
    Error::new(ErrorCode::SigningFailed, format!("cannot use a key: {error}"))
}
