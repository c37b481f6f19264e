//! One ledger on several machines. A git remote is the arbiter, and there is no server of ours.
//!
//! The ledger here holds only commits that the remote has accepted, so no answer ever rests on an
//! event that could still lose a race. An exclusive step is decided by its push. Any other event
//! waits in the outbox until it can be pushed.

mod acts;
mod contact;
mod git;
mod large_files;
mod line;
mod outbox;
mod receipts;
mod transport;
mod trouble;
mod withheld;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Home, RepoPaths, disk};
use counterfoil_model::error::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

pub(crate) use self::acts::{bound_to_claim, is_exclusive, subjects, work};
pub use self::contact::{Contact, age, is_within};
pub use self::git::{GitRemote, Link};
pub(crate) use self::line::ticket;
pub(crate) use self::outbox::Entry;
pub use self::outbox::{Outbox, QueuedEvent};
pub(crate) use self::receipts::Receipt;
pub use self::transport::{Failure, PULSES, SIMULATED_TRANSPORT, Seen, Transport, pin_name};
pub use self::trouble::{RemoteError, RemoteErrorKind};
pub use self::withheld::{is_noted_as_withheld, is_released, note_withheld, reason};

const FILE: &str = "remote.json";
pub const LEDGER_REF: &str = "refs/foil/ledger";
/// Where the ledger is looked for when the usual ref is not there.
pub const LEDGER_BRANCH: &str = "foil-ledger";

/// Where a ledger is shared. This is the stored form of `remote.json`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remote {
    /// The name of one of the repository's remotes, or a URL.
    pub address: String,
    #[serde(rename = "ref")]
    pub reference: String,
}

impl Remote {
    /// A remote as a person names it.
    pub fn named(paths: &RepoPaths, typed: &str, branch: Option<&str>) -> Result<Self> {
        let (typed, git) = (typed.trim(), paths.git());
        if typed.is_empty() || typed.starts_with('-') || typed.contains(char::is_control) {
            return Err(Error::new(ErrorCode::BadRemote, "that is neither a remote's name nor a URL"));
        }
        let names = git.line(&["remote"])?;
        let address = match paths.dir.join(typed).canonicalize() {
            _ if names.lines().any(|name| name == typed) => typed.into(),
            Ok(path) => path.to_string_lossy().into_owned(),
            Err(_) if typed.contains([':', '/']) => typed.into(),
            Err(_) => {
                let hint = match names.replace('\n', ", ") {
                    names if names.is_empty() => format!("add it first: git remote add {typed} URL"),
                    names => format!("it has {names}; a URL works too"),
                };
                let message = format!("this repository has no remote named {typed}");
                return Err(Error::new(ErrorCode::BadRemote, message).hint(hint));
            }
        };
        let reference = branch.map_or(LEDGER_REF.into(), |branch| format!("refs/heads/{branch}"));
        if branch.is_some() && !git.run_unchecked(&["check-ref-format", &reference])?.success() {
            return Err(Error::new(
                ErrorCode::BadRemote,
                format!("{reference} cannot be the name of a branch"),
            ));
        }
        Ok(Self { address, reference })
    }

    /// The setting is kept twice, in the ledger and beside it. Lost, it would let this machine decide alone.
    pub fn files(paths: &RepoPaths) -> [PathBuf; 2] {
        [paths.ledger().join(FILE), paths.store().join(FILE)]
    }

    /// A file that cannot be read is an error: taken for no remote, it would let two machines claim alike.
    pub fn of(paths: &RepoPaths) -> Result<Option<Self>> {
        Self::files(paths).iter().find_map(|path| Self::read(path).transpose()).transpose()
    }

    pub fn read(path: &Path) -> Result<Option<Self>> {
        match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => serde_json::from_slice(&read.at("read", path)?).map(Some).map_err(|error| {
                Error::new(
                    ErrorCode::RemoteSettingDamaged,
                    format!("{} cannot be read: {error}", path.display()),
                )
                .hint("name the remote again: foil join REMOTE --name NAME")
            }),
        }
    }

    pub fn keep(&self, paths: &RepoPaths, home: &Home) -> Result<()> {
        let json = [&serde_json::to_vec_pretty(self)?[..], b"\n"].concat();
        Self::write(paths, &json)?;
        // Best effort, as for the tip: a process that may only read the home can still use the ledger.
        let _ = disk::put(&Self::remembered(paths, home), &[&json]);
        Ok(())
    }

    fn write(paths: &RepoPaths, json: &[u8]) -> Result<()> {
        Self::files(paths).iter().try_for_each(|path| disk::put(path, &[json]).map(drop).at("write", path))
    }

    /// A third copy, which outlasts whatever befalls the repository.
    pub fn remembered(paths: &RepoPaths, home: &Home) -> PathBuf {
        home.memory(&paths.ledger()).remote_file()
    }

    /// Puts back the setting if the repository has lost both of its copies.
    pub fn put_back(paths: &RepoPaths, home: &Home) -> Result<()> {
        let (copy, lock_file) = (Self::remembered(paths, home), paths.store().join("lock"));
        let is_lost = || !Self::files(paths).iter().any(|path| path.exists()) && copy.exists();
        if !is_lost() {
            return Ok(());
        }
        let _lock = disk::lock(&lock_file).at("lock", &lock_file)?;
        if is_lost() { Self::write(paths, &std::fs::read(&copy).at("read", &copy)?) } else { Ok(()) }
    }

    pub fn forget(paths: &RepoPaths, home: &Home) -> Result<()> {
        let remove = |path: &PathBuf| {
            std::fs::remove_file(path)
                .and_then(|()| path.parent().map_or(Ok(()), disk::sync))
                .at("remove", path)
        };
        let copy = [Self::remembered(paths, home)];
        copy.iter().chain(&Self::files(paths)).filter(|path| path.exists()).try_for_each(remove)
    }

    /// With no password in it.
    pub fn name(&self) -> String {
        counterfoil_git::without_login(&self.address)
    }
}
