//! Where the notary's secret comes from, `foil notary keygen` and `foil notary pubkey`.

use std::env::{self, VarError};
use std::path::PathBuf;

use counterfoil_http::KEYGEN_HINT;
use counterfoil_proof::{Keyring, PublicKey};

use crate::commands::prelude::*;

pub const VARIABLE: &str = "FOIL_NOTARY_SECRET";

#[derive(clap::Args)]
pub struct Secret {
    /// Read keys from FILE instead of FOIL_NOTARY_SECRET: one per line, and the first one signs
    #[arg(long, value_name = "FILE")]
    pub secret_file: Option<PathBuf>,
}

#[derive(Serialize, JsonSchema)]
pub struct PublicKeys {
    keys: Vec<PublicKey>,
}

impl Secret {
    pub fn keys(&self, context: &Context) -> Result<Keyring> {
        let (source, text) = match (&self.secret_file, env::var(VARIABLE)) {
            (Some(path), _) => (path.display().to_string(), crate::input::text(context, path)?),
            (None, Ok(text)) => (VARIABLE.to_owned(), text),
            (None, Err(VarError::NotUnicode(_))) => {
                return Err(Error::new(ErrorCode::BadSecret, format!("{VARIABLE} is not UTF-8 text"))
                    .hint(KEYGEN_HINT));
            }
            (None, Err(VarError::NotPresent)) => {
                let message = format!("there is no secret: set {VARIABLE}, or give --secret-file");
                return Err(Error::new(ErrorCode::NoSecret, message).hint(KEYGEN_HINT));
            }
        };
        Keyring::parse(&text)
            .map_err(|error| Error::caused_by(ErrorCode::BadSecret, &source, error).hint(KEYGEN_HINT))
    }

    pub fn public(&self, context: &Context) -> Result<Reply<PublicKeys>> {
        let keys = self.keys(context)?.public_keys();
        if keys.is_empty() {
            return Err(Error::new(
                ErrorCode::NoPublicKey,
                "these keys are shared secrets, which have no public key",
            )
            .hint("make a key pair: foil notary keygen --ed25519"));
        }
        let text = Vec::from_iter(keys.iter().map(|public| public.key.as_str())).join("\n");
        Ok(Reply::new(PublicKeys { keys }, text))
    }
}

#[derive(clap::Args)]
pub struct Keygen {
    /// Make an Ed25519 key, whose proofs anyone can check with its public key
    #[arg(long)]
    ed25519: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct NewSecret {
    secret: String,
}

impl Keygen {
    pub fn run(&self, _: &Context) -> Result<Reply<NewSecret>> {
        let mut random = [0; 32];
        getrandom::fill(&mut random)
            .map_err(|error| Error::caused_by(ErrorCode::Io, "cannot get random bytes", error))?;
        let secret = Keyring::format_key(random, self.ed25519);
        Ok(Reply::new(NewSecret { secret: secret.clone() }, secret))
    }
}
