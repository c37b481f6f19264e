//! Shares one ledger between machines. A git remote is the arbiter, so no server is needed.
//!
//! The local ledger contains only commits that the remote has accepted, so no answer depends on an event that
//! could still lose a race. An exclusive event is decided by its push. Any other event waits in the outbox
//! until it can be pushed.

mod actions;
mod error;
mod git;
mod outbox;
mod state;
mod tickets;
mod transport;
mod withheld;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Home, RepoPaths, disk, outside};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::log::OrLog;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) use self::actions::{bound_to_claim, is_exclusive, subjects, work};
pub use self::error::{RemoteError, RemoteErrorKind};
pub use self::git::{GitRemote, Link};
pub(crate) use self::outbox::{Entry, Receipt};
pub use self::outbox::{Outbox, QueuedEvent};
pub use self::state::SyncState;
pub(crate) use self::tickets::ticket;
pub use self::transport::{
    HEARTBEAT_REFS, PushFailure, RemoteRefs, SIMULATED_TRANSPORT, Transport, pin_name,
};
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
    /// Parses a remote as the user typed it.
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
            let message = format!("{reference} is not a valid branch name");
            return Err(Error::new(ErrorCode::BadRemote, message));
        }
        Ok(Self { address, reference })
    }

    /// The setting is stored twice, in the ledger and beside it. Without it, this machine would act as if the
    /// ledger were local.
    pub fn files(paths: &RepoPaths) -> [PathBuf; 2] {
        [paths.ledger().join(FILE), paths.store().join(FILE)]
    }

    /// An unreadable file is an error: treating it as no remote would let two machines claim the same order.
    pub fn of(paths: &RepoPaths) -> Result<Option<Self>> {
        Self::files(paths).iter().find_map(|path| Self::read(path).transpose()).transpose()
    }

    pub fn read(path: &Path) -> Result<Option<Self>> {
        match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => serde_json::from_slice(&read.at("read", path)?).map(Some).map_err(|error| {
                let message = format!("{} cannot be read: {error}", path.display());
                Error::new(ErrorCode::RemoteSettingDamaged, message)
                    .hint("name the remote again: foil join REMOTE --name NAME")
            }),
        }
    }

    pub fn save(&self, paths: &RepoPaths, home: &Home) -> Result<()> {
        let json = [&serde_json::to_vec_pretty(self)?[..], b"\n"].concat();
        Self::write(paths, &json)?;
        // Best effort, as for the tip: a process that may only read the home can still use the ledger.
        disk::put(&Self::home_copy(paths, home), &[&json])
            .or_log("copy the remote's setting to the home folder");
        Ok(())
    }

    fn write(paths: &RepoPaths, json: &[u8]) -> Result<()> {
        Self::files(paths).iter().try_for_each(|path| disk::put(path, &[json]).map(drop).at("write", path))
    }

    /// A third copy, which survives the loss of the repository.
    pub fn home_copy(paths: &RepoPaths, home: &Home) -> PathBuf {
        home.tip_record(&paths.ledger()).remote_file()
    }

    /// Restores the setting if the repository has lost both of its copies.
    pub fn restore(paths: &RepoPaths, home: &Home) -> Result<()> {
        let copy = Self::home_copy(paths, home);
        let is_lost = || !Self::files(paths).iter().any(|path| path.exists()) && copy.exists();
        if !is_lost() {
            return Ok(());
        }
        let _lock = paths.lock_ledger()?;
        if is_lost() { Self::write(paths, &std::fs::read(&copy).at("read", &copy)?) } else { Ok(()) }
    }

    pub fn forget(paths: &RepoPaths, home: &Home) -> Result<()> {
        let remove = |path: &PathBuf| {
            std::fs::remove_file(path)
                .and_then(|()| path.parent().map_or(Ok(()), disk::sync))
                .at("remove", path)
        };
        let copy = [Self::home_copy(paths, home)];
        copy.iter().chain(&Self::files(paths)).filter(|path| path.exists()).try_for_each(remove)
    }

    /// With no password in it.
    pub fn name(&self) -> String {
        counterfoil_git::without_login(&self.address)
    }
}

/// How long ago a time was. None for a future time, which means that the clock was set back.
pub fn age(time: Timestamp) -> Option<Duration> {
    outside::now().duration_since(time).try_into().ok()
}

pub fn is_within(time: Option<Timestamp>, span: Duration) -> bool {
    time.and_then(age).is_some_and(|age| age < span)
}
