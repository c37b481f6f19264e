//! `foil notary`, and the reading of files that it shares with `foil drift`. No ledger is needed.

mod grade;
pub mod keys;
mod serve;
mod verify;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use counterfoil_http::log::ParsedLog;
use counterfoil_model::text::{self, DecodeError};

use super::prelude::*;

/// Trials and logs are far longer than anything that goes into the ledger.
const MAX_FILE_BYTES: u64 = 1 << 30;
/// Reading stops here if the file does not look like text.
const START_BYTES: u64 = 1 << 20;

commands! {
    Notary:

    /// Proxy a service, and sign its successful replies
    Serve(serve::Serve) => run,
    /// Find the proofs in a reply or a report, and check them
    Verify(verify::Verify) => run,
    /// Grade trials by their proofs, whatever they claim
    Grade(grade::Grade) => run,
    /// Print a new secret
    Keygen(keys::Keygen) => run,
    /// Print the Ed25519 public keys, for checking proofs without the secret
    Pubkey(keys::Secret) => public,
}

/// A file's text, or with `-` that of stdin.
pub fn read(context: &Context, path: &Path) -> Result<String> {
    read_if(context, path, |_| true)
}

/// As [`read`], for a file of JSON objects.
fn read_records(context: &Context, path: &Path) -> Result<String> {
    read_if(context, path, |start| start.contains(&b'{'))
}

fn read_if(context: &Context, path: &Path, looks_right: fn(&[u8]) -> bool) -> Result<String> {
    let name = text::one_line(&path.to_string_lossy(), 200);
    let too_large = || {
        Error::new(ErrorCode::TooLarge, format!("{name} is over the limit of 1 GiB"))
            .hint("split it, such as by round")
    };
    let unreadable =
        |error| Error::caused_by(ErrorCode::UnreadableFile, format!("cannot read {name}"), error);
    let mut source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        let file = File::open(context.dir.join(path)).map_err(unreadable)?;
        if file.metadata().map_err(unreadable)?.len() > MAX_FILE_BYTES {
            return Err(too_large());
        }
        Box::new(file)
    };
    let mut bytes = Vec::new();
    source.by_ref().take(START_BYTES).read_to_end(&mut bytes).map_err(unreadable)?;
    if decode(&bytes) != Err(DecodeError::Binary) {
        if bytes.len() as u64 == START_BYTES && !looks_right(&bytes) {
            return Err(Error::new(
                ErrorCode::NotText,
                format!("{name} has no JSON object in its first MiB"),
            )
            .hint("write one per line"));
        }
        source.take(MAX_FILE_BYTES + 1 - START_BYTES).read_to_end(&mut bytes).map_err(unreadable)?;
    }
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(too_large());
    }
    decode(&bytes).map_err(|error| {
        Error::caused_by(ErrorCode::NotText, format!("cannot read {name}"), error)
            .hint("save it as UTF-8 text")
    })
}

fn decode(bytes: &[u8]) -> Result<String, DecodeError> {
    match text::decode(bytes) {
        // A crash can leave zeros in one line of JSON Lines. The other lines are still good.
        Err(DecodeError::Binary) if bytes.starts_with(b"{\"") => Ok(text::decode_lossy(bytes)),
        decoded => decoded,
    }
}

/// The notary's log, and a warning if some of its lines cannot be read.
pub fn read_log(context: &Context, path: &Path) -> Result<(ParsedLog, Option<String>)> {
    let log = ParsedLog::parse(&read_records(context, path)?);
    if log.entries.is_empty() && !log.unreadable.is_empty() {
        return Err(Error::new(ErrorCode::BadLog, format!("{} is not a notary's log", path.display()))
            .hint("give the file that foil notary serve --log wrote"));
    }
    let skipped = count(log.unreadable.len(), "unreadable line");
    let warning = log
        .unreadable
        .first()
        .map(|line| format!("skipped {skipped} of {}, from line {line}", path.display()));
    Ok((log, warning))
}
