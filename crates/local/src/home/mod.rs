//! What lives outside the repository: keys, the remembered tip and the gate's slots.

mod sealed;

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};

use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::sha256;
use etcetera::BaseStrategy;

pub use self::sealed::Source;
use crate::io_error::IoContext;
use crate::outside::Risk;
use crate::{disk, outside};

#[derive(Debug, Clone)]
pub struct Home {
    /// `$FOIL_HOME`. No check can read it.
    pub dir: PathBuf,
    /// `$FOIL_CACHE`. Checks run here.
    pub cache: PathBuf,
}

impl Home {
    pub fn from_environment() -> Result<Self> {
        let named = |name| {
            std::env::var_os(name).filter(|dir| !dir.is_empty()).and_then(|dir| std::path::absolute(dir).ok())
        };
        let platform = etcetera::base_strategy::choose_native_strategy().ok();
        let dir = named("FOIL_HOME").or_else(|| Some(platform.as_ref()?.data_dir().join("counterfoil")));
        let dir = dir.ok_or_else(|| {
            Error::new(ErrorCode::NoHome, "there is no home folder to keep keys in")
                .hint("set HOME or FOIL_HOME")
        })?;
        let cache = named("FOIL_CACHE").or_else(|| Some(platform.as_ref()?.cache_dir().join("counterfoil")));
        let cache = cache.unwrap_or_else(|| dir.with_extension("cache"));
        Ok(Self { dir, cache })
    }

    pub fn team(&self, ledger: &str) -> PathBuf {
        self.dir.join("teams").join(ledger)
    }

    /// Makes a folder below the home that only its owner can enter.
    pub fn make_private(folder: &Path) -> Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder).at("create", folder)
    }

    /// Slots belong to one copy of a repository, since they borrow its objects.
    pub fn slots(&self, ledger: &Path) -> PathBuf {
        self.cache.join(place_name(ledger))
    }

    /// Where engines work. It is apart from the slots, which are always safe to delete.
    pub fn workspaces(&self, ledger: &Path) -> PathBuf {
        self.slots(ledger).with_extension("work")
    }

    pub fn engines_file(&self) -> PathBuf {
        self.dir.join("engines.toml")
    }

    /// The `env` entries of all engines. A file that cannot be read has none, since no engine ran from it.
    pub fn engine_variables(&self) -> Vec<String> {
        let text = crate::user_file::text(&self.engines_file()).unwrap_or_default();
        let document: toml_edit::DocumentMut = text.parse().unwrap_or_default();
        let engines = document.get("engines").and_then(|engines| engines.as_table_like());
        let engines = engines.into_iter().flat_map(|engines| engines.iter());
        let entries = engines.filter_map(|(_, engine)| engine.get("env")?.as_array()).flatten();
        entries.filter_map(|entry| Some(entry.as_str()?.to_owned())).collect()
    }

    pub fn memory(&self, ledger: &Path) -> TipRecord {
        TipRecord(self.dir.join("tips").join(place_name(ledger)))
    }
}

fn place_name(ledger: &Path) -> String {
    sha256(ledger.as_os_str().as_encoded_bytes())[..16].into()
}

/// The last verified tip of the ledger at one path. It is kept by path, so that a ledger swapped
/// for another is noticed, and a copy of the repository is not mistaken for a rewind.
#[derive(Debug)]
pub struct TipRecord(PathBuf);

impl TipRecord {
    pub fn recall(&self) -> Option<String> {
        let text = fs::read_to_string(&self.0).ok()?;
        Some(text.trim().to_owned()).filter(|tip| gix::ObjectId::from_hex(tip.as_bytes()).is_ok())
    }

    /// Best effort: a process that may only read the home can still use the ledger.
    pub fn remember(&self, tip: &str) {
        outside::at_risk(&self.0, Risk::UndoneOrEmptied);
        let _ = disk::open(&self.0).and_then(|file| file.write_all_at(format!("{tip:64}\n").as_bytes(), 0));
    }

    /// A copy of the ledger's `remote.json`, if it is shared.
    pub fn remote_file(&self) -> PathBuf {
        self.0.with_extension("remote.json")
    }

    pub fn forget(&self) {
        let _ = fs::remove_file(self.remote_file());
        let _ = fs::remove_file(&self.0);
    }
}
