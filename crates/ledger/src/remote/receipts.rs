//! A receipt for each event that was queued, so that one whose file is lost is missed.
//!
//! Receipts are kept outside the ledger's folder, under the names of the events' files. One goes
//! when its event has arrived or was refused, and stays for one that was set aside.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use counterfoil_local::io_error::IoContext;
use counterfoil_local::{RepoPaths, disk};
use counterfoil_model::alarm::{Alarm, AlarmCode};
use counterfoil_model::describe;
use counterfoil_model::error::Result;
use counterfoil_model::event::Event;
use counterfoil_model::id::Id;
use counterfoil_model::team::MemberName;
use serde::{Deserialize, Serialize};

use super::outbox::Lost;

pub struct Receipts {
    pub dir: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Receipt {
    pub actor: Option<MemberName>,
    pub summary: String,
    /// Of the whole file.
    pub bytes: u64,
}

impl Receipt {
    pub fn what(&self) -> String {
        self.actor.as_ref().map_or("an event".into(), |actor| format!("\"{}\" by {actor}", self.summary))
    }
}

/// The event that a file of the outbox, or its receipt, is named for.
pub(crate) fn event_of(file: &Path) -> Option<Id> {
    Id::try_from(file.file_stem()?.to_str()?.rsplit('.').next()?.to_owned()).ok()
}

impl Receipts {
    pub fn of(paths: &RepoPaths) -> Self {
        Self { dir: paths.store().join("queued") }
    }

    pub fn path(&self, file: &Path) -> PathBuf {
        self.dir.join(file.file_name().unwrap_or_default())
    }

    /// For a file that is on disk already. One that has a receipt keeps it.
    pub fn issue(&self, file: &Path, event: &Event) -> Result<()> {
        let path = self.path(file);
        if path.exists() {
            return Ok(());
        }
        let bytes = fs::metadata(file).at("read", file)?.len();
        let receipt =
            Receipt { actor: Some(event.actor.clone()), summary: describe::act(&event.action), bytes };
        disk::put(&path, &[&serde_json::to_vec(&receipt)?]).map(drop).at("write", &path)
    }

    /// Comes before the removal of the file, which would otherwise look lost in between.
    pub fn remove(&self, file: &Path) -> Result<()> {
        let path = self.path(file);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.at("remove", &path),
        }
    }

    pub fn sync(&self) -> Result<()> {
        if self.dir.exists() { disk::sync(&self.dir).at("sync", &self.dir) } else { Ok(()) }
    }
}

impl Lost {
    /// The same alarm as for a file that was set aside, so one acknowledgement holds for both.
    pub fn alarm(&self) -> Alarm {
        Alarm::new(AlarmCode::Undelivered, self.event.as_str(), "", self.since)
    }
}
