//! Reading what a command is given: files, stdin, durations and the length of lists.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use counterfoil_ledger::remote::LEDGER_BRANCH;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::message::MAX_BYTES;
use counterfoil_model::{duration, text};

use crate::context::Context;

const DEFAULT_LIMIT: usize = 20;

// How much of a list to print.
#[derive(clap::Args, Default)]
pub struct Listing {
    /// List at most N [default: 20]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// List everything
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

impl Listing {
    pub fn is_given(&self) -> bool {
        self.all || self.limit.is_some()
    }

    pub fn limit(&self) -> usize {
        if self.all { usize::MAX } else { self.limit.unwrap_or(DEFAULT_LIMIT) }
    }
}

// Where on a remote the ledger is.
#[derive(clap::Args)]
pub struct LedgerBranch {
    /// The ledger is on this branch, which the git host can protect, instead of at refs/foil/ledger
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = LEDGER_BRANCH)]
    pub branch: Option<String>,
}

pub fn duration(typed: &str) -> Result<Duration, String> {
    duration::parse(typed).map_err(|error| error.to_string())
}

/// A file's content, or with `-` that of stdin.
fn bytes(context: &Context, path: &Path) -> Result<Vec<u8>> {
    if path == Path::new("-") {
        return context.stdin.get_or_init(|| bounded(Ok(io::stdin()), "stdin")).clone();
    }
    bounded(File::open(context.dir.join(path)), &path.display().to_string())
}

/// The text of a file, or with `-` that of stdin.
pub fn text(context: &Context, path: &Path) -> Result<String> {
    text::decode(&bytes(context, path)?).map_err(|error| {
        Error::caused_by(ErrorCode::NotText, format!("cannot read {}", path.display()), error)
            .hint("nothing was recorded; save it as UTF-8, or convert it: iconv -f ENCODING -t UTF-8")
    })
}

fn bounded(source: io::Result<impl Read>, name: &str) -> Result<Vec<u8>> {
    let (mut content, name) = (Vec::new(), text::one_line(name, 200));
    source.and_then(|source| source.take(MAX_BYTES + 1).read_to_end(&mut content)).map_err(|error| {
        Error::caused_by(ErrorCode::UnreadableFile, format!("cannot read {name}"), error)
            .hint("nothing was recorded")
    })?;
    if content.len() as u64 > MAX_BYTES {
        return Err(Error::new(
            ErrorCode::TooLarge,
            format!("{name} is over the limit of {} MiB", MAX_BYTES >> 20),
        )
        .hint("nothing was recorded; commit large files, and name the commit"));
    }
    Ok(content)
}
