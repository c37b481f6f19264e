//! Files outside the repository: keys, sealed tests, the last verified tip and the gate's slots.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};

use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::sha256;
use counterfoil_model::log::OrLog;
use counterfoil_model::team::MemberName;
use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use crate::disk;
use crate::io_error::IoContext;
use crate::outside::{self, Risk};

#[derive(Debug, Clone)]
pub struct Home {
    /// `$FOIL_HOME`. No check can read it.
    pub dir: PathBuf,
    /// `$FOIL_CACHE`. Checks run here.
    pub cache: PathBuf,
}

/// A folder that sealed tests were read from. Only its owner deletes it.
#[derive(Default, Serialize, Deserialize)]
pub struct Source {
    pub folder: PathBuf,
    /// Once none of these is left, the folder is an ordinary one again.
    pub files: Vec<String>,
    pub by: MemberName,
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
        self.cache.join(path_digest(ledger))
    }

    /// Where engines work. It is separate from the slots, which are always safe to delete.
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

    pub fn sealed(&self, ledger: &str) -> PathBuf {
        self.team(ledger).join("sealed")
    }

    /// Where this machine keeps sealed tests, for each team.
    pub fn sealed_stores(&self) -> Vec<PathBuf> {
        let teams = disk::entries(&self.dir.join("teams"));
        teams.map(|team| team.join("sealed")).filter(|store| store.exists()).collect()
    }

    /// The folders outside the home that still hold sealed tests.
    pub fn sealed_sources(&self) -> Vec<PathBuf> {
        self.sources().into_iter().map(|source| source.folder).collect()
    }

    pub fn sources(&self) -> Vec<Source> {
        let files = self.sealed_stores().into_iter().flat_map(|store| disk::entries(&store));
        let sources =
            files.filter(|file| disk::has_extension(file, &["json"])).map(|file| disk::load::<Source>(&file));
        sources.filter(|source| source.files.iter().any(|file| source.folder.join(file).exists())).collect()
    }

    pub fn tip_record(&self, ledger: &Path) -> TipRecord {
        TipRecord(self.dir.join("tips").join(path_digest(ledger)))
    }
}

fn path_digest(ledger: &Path) -> String {
    sha256(ledger.as_os_str().as_encoded_bytes())[..16].into()
}

/// The last verified tip of the ledger at one path. It is keyed by path, so that a swapped ledger is noticed,
/// and a copy of the repository is not mistaken for a rewind.
#[derive(Debug)]
pub struct TipRecord(PathBuf);

impl TipRecord {
    pub fn load(&self) -> Option<String> {
        let text = fs::read_to_string(&self.0).ok()?;
        Some(text.trim().to_owned()).filter(|tip| gix::ObjectId::from_hex(tip.as_bytes()).is_ok())
    }

    /// Best effort: a process that may only read the home can still use the ledger.
    pub fn save(&self, tip: &str) {
        outside::at_risk(&self.0, Risk::UndoneOrEmptied);
        disk::open(&self.0)
            .and_then(|file| file.write_all_at(format!("{tip:64}\n").as_bytes(), 0))
            .or_log("save the verified tip");
    }

    /// A copy of the ledger's `remote.json`, if it is shared.
    pub fn remote_file(&self) -> PathBuf {
        self.0.with_extension("remote.json")
    }

    pub fn forget(&self) {
        disk::discard(&self.remote_file());
        disk::discard(&self.0);
    }
}
