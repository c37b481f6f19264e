//! One ledger on several machines. A git remote is the arbiter, and there is no server of ours.
//!
//! The ledger here holds only commits that the remote has accepted, so no answer ever rests on an
//! event that could still lose a race. An exclusive step is decided by its push. Any other event
//! waits in the outbox until it can be pushed.

mod acts;
mod alarms;
mod batch;
mod code;
mod contact;
mod exchange;
mod follow;
mod git;
mod join;
mod large_files;
mod line;
mod moves;
mod outbox;
mod pulse;
mod queue;
mod receipts;
mod transport;
mod trouble;
pub(crate) mod withheld;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use counterfoil_model::error::ErrorCode;
use serde::{Deserialize, Serialize};

pub use self::follow::{Synced, View};
pub(crate) use self::git::GitRemote;
pub use self::join::{Joined, Joining};
pub use self::outbox::Queued;
pub(crate) use self::pulse::Heard;
pub(crate) use self::queue::or_queued;
pub(crate) use self::transport::Transport;
#[cfg(test)]
pub(crate) use self::transport::{Failure, Seen};
#[cfg(test)]
pub(crate) use self::trouble::Cause;
pub use self::trouble::Trouble;
use crate::disk;
use crate::error::{At, Error, Result};
use crate::home::Home;
use crate::session::Foil;
use crate::site::Site;

const FILE: &str = "remote.json";
const LEDGER_REF: &str = "refs/foil/ledger";
/// Where the ledger is looked for when the usual ref is not there.
pub const LEDGER_BRANCH: &str = "foil-ledger";

/// Where a ledger is shared. This is the stored form of `remote.json`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Remote {
    /// The name of one of the repository's remotes, or a URL.
    pub address: String,
    #[serde(rename = "ref")]
    pub reference: String,
}

impl Remote {
    /// A remote as a person names it.
    pub fn named(site: &Site, typed: &str, branch: Option<&str>) -> Result<Self> {
        let (typed, git) = (typed.trim(), site.git());
        if typed.is_empty() || typed.starts_with('-') || typed.contains(char::is_control) {
            return Err(Error::new(ErrorCode::BadRemote, "that is neither a remote's name nor a URL"));
        }
        let names = git.line(&["remote"])?;
        let address = match site.dir.join(typed).canonicalize() {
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
        if branch.is_some() && !git.attempt(&["check-ref-format", &reference])?.success() {
            return Err(Error::new(
                ErrorCode::BadRemote,
                format!("{reference} cannot be the name of a branch"),
            ));
        }
        Ok(Self { address, reference })
    }

    /// The setting is kept twice, in the ledger and beside it. Lost, it would let this machine decide alone.
    fn files(site: &Site) -> [PathBuf; 2] {
        [site.ledger().join(FILE), site.store().join(FILE)]
    }

    /// A file that cannot be read is an error: taken for no remote, it would let two machines claim alike.
    pub fn of(site: &Site) -> Result<Option<Self>> {
        Self::files(site).iter().find_map(|path| Self::read(path).transpose()).transpose()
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

    pub fn keep(&self, site: &Site, home: &Home) -> Result<()> {
        let json = [&serde_json::to_vec_pretty(self)?[..], b"\n"].concat();
        Self::write(site, &json)?;
        // Best effort, as for the tip: a process that may only read the home can still use the ledger.
        let _ = disk::put(&Self::remembered(site, home), &[&json]);
        Ok(())
    }

    fn write(site: &Site, json: &[u8]) -> Result<()> {
        Self::files(site).iter().try_for_each(|path| disk::put(path, &[json]).map(drop).at("write", path))
    }

    /// A third copy, which outlasts whatever befalls the repository.
    fn remembered(site: &Site, home: &Home) -> PathBuf {
        home.memory(&site.ledger()).remote_file()
    }

    /// Puts back the setting if the repository has lost both of its copies.
    pub fn put_back(site: &Site, home: &Home) -> Result<()> {
        let (copy, lock_file) = (Self::remembered(site, home), site.store().join("lock"));
        let is_lost = || !Self::files(site).iter().any(|path| path.exists()) && copy.exists();
        if !is_lost() {
            return Ok(());
        }
        let _lock = disk::lock(&lock_file).at("lock", &lock_file)?;
        if is_lost() { Self::write(site, &std::fs::read(&copy).at("read", &copy)?) } else { Ok(()) }
    }

    pub fn forget(site: &Site, home: &Home) -> Result<()> {
        let remove = |path: &PathBuf| {
            std::fs::remove_file(path)
                .and_then(|()| path.parent().map_or(Ok(()), disk::sync))
                .at("remove", path)
        };
        let copy = [Self::remembered(site, home)];
        copy.iter().chain(&Self::files(site)).filter(|path| path.exists()).try_for_each(remove)
    }

    /// With no password in it.
    pub fn name(&self) -> String {
        counterfoil_git::without_login(&self.address)
    }
}

impl Foil {
    pub fn is_shared(&self) -> bool {
        Remote::files(&self.site).iter().any(|path| path.exists())
    }

    /// Puts back a copy of the remote's setting that is missing.
    fn mend_setting(&self) -> Result<()> {
        let copy = Remote::remembered(&self.site, &self.home);
        if Remote::files(&self.site).iter().all(|path| path.exists())
            && (copy.exists() || rustix::fs::access(self.home(), rustix::fs::Access::WRITE_OK).is_err())
        {
            return Ok(());
        }
        let _lock = self.ledger.lock()?;
        Remote::of(&self.site)?.map_or(Ok(()), |remote| remote.keep(&self.site, &self.home))
    }

    fn remote(&self) -> Result<Remote> {
        Remote::of(&self.site)?.ok_or_else(|| {
            Error::new(ErrorCode::NoRemote, "this ledger is on one machine only")
                .hint("foil remote add REMOTE")
        })
    }

    fn transport(&self, remote: &Remote) -> Result<Rc<dyn Transport>> {
        #[cfg(test)]
        if let Some(simulated) = crate::simulation::transport(&self.site) {
            return Ok(simulated);
        }
        Ok(Rc::new(GitRemote::new(&self.site, remote)?))
    }
}
