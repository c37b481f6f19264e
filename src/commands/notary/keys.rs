//! Where the notary's secret comes from, `foil notary keygen` and `foil notary pubkey`.

use std::env::{self, VarError};
use std::path::PathBuf;

use counterfoil_http::KEYGEN_HINT;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_proof::Keyring;
use serde_json::json;

use crate::context::Context;
use crate::reply::Reply;

pub const VARIABLE: &str = "FOIL_NOTARY_SECRET";

#[derive(clap::Args)]
pub struct Secret {
    /// Read keys from FILE instead of FOIL_NOTARY_SECRET: one to a line, and the first signs
    #[arg(long, value_name = "FILE")]
    pub secret_file: Option<PathBuf>,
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
            .map_err(|error| Error::new(ErrorCode::BadSecret, format!("{source}: {error}")).hint(KEYGEN_HINT))
    }

    pub fn public(&self, context: &Context) -> Result<Reply> {
        let keys = self.keys(context)?.public_keys();
        if keys.is_empty() {
            return Err(Error::new(
                ErrorCode::NoPublicKey,
                "these keys are shared secrets, which have no public half",
            )
            .hint("make a key pair: foil notary keygen --ed25519"));
        }
        let lines: Vec<_> = keys.iter().map(|public| public.key.as_str()).collect();
        Ok(Reply::new(json!({ "keys": keys }), lines.join("\n")))
    }
}

#[derive(clap::Args)]
pub struct Keygen {
    /// Make an Ed25519 key, whose proofs anyone can check with its public half
    #[arg(long)]
    ed25519: bool,
}

impl Keygen {
    pub fn run(&self) -> Result<Reply> {
        let mut random = [0; 32];
        getrandom::fill(&mut random)
            .map_err(|error| Error::new(ErrorCode::Io, format!("the system gave no randomness: {error}")))?;
        let secret = Keyring::format_key(random, self.ed25519);
        Ok(Reply::new(json!({ "secret": secret }), secret))
    }
}
