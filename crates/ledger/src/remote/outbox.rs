//! Events that wait for the remote, each in a file of its own in the ledger's `queue/`.
//!
//! A file is one line of JSON and then the contents of the event's files. Whoever pushes it signs a commit
//! with its author's key, so the line is signed too: otherwise a process that can write the folder
//! could have anything signed. Files are added and removed under the ledger's lock.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use counterfoil_local::io_error::IoContext;
use counterfoil_local::outside::Risk;
use counterfoil_local::{RepoPaths, disk, outside};
use counterfoil_model::describe;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::Event;
use counterfoil_model::id::{Id, sha256};
use counterfoil_model::team::{MemberName, Team};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::receipts::{Receipt, Receipts, event_of};
use crate::keys;
use crate::keys::Signer;

const MOST: usize = 10_000;
/// Comes before what is signed, which then cannot pass for a commit.
const PURPOSE: &str = "counterfoil queued event\n";

pub struct Outbox {
    dir: PathBuf,
    pub receipts: Receipts,
}

#[derive(Serialize, Deserialize)]
struct Heading {
    /// A [`Body`] as JSON, kept as text so that its signature is of exact bytes.
    body: String,
    signature: String,
}

#[derive(Serialize, Deserialize)]
struct Body {
    ledger: String,
    event: Event,
    /// How often its order had been claimed, where the event depends on that.
    claims: Option<u32>,
}

pub struct Entry {
    pub event: Event,
    pub claims: Option<u32>,
    ledger: String,
    heading: Heading,
    path: PathBuf,
}

/// An event of the outbox, as it is listed.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct QueuedEvent {
    pub event: Id,
    pub actor: MemberName,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: Timestamp,
    pub summary: String,
}

/// What could be neither pushed nor returned to its author.
pub struct Undelivered {
    pub path: PathBuf,
    pub cause: String,
    pub since: Timestamp,
}

/// An event that was queued, and whose file is gone or cut short.
pub struct Lost {
    pub event: Id,
    pub receipt: Receipt,
    /// Where its file belongs.
    pub path: PathBuf,
    pub since: Timestamp,
}

pub fn files_in(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).into_iter().flatten().flatten().map(|file| file.path());
    let mut paths: Vec<PathBuf> = paths.filter(|path| path.extension() == Some("event".as_ref())).collect();
    paths.sort();
    paths
}

impl QueuedEvent {
    /// The files of the outbox in a ledger's folder, or in a backup. Oldest first.
    pub fn files_in(ledger: &Path) -> Vec<PathBuf> {
        files_in(&ledger.join("queue"))
    }
}

impl Outbox {
    pub fn of(paths: &RepoPaths) -> Self {
        Self { dir: paths.ledger().join("queue"), receipts: Receipts::of(paths) }
    }

    /// Oldest first.
    pub fn paths(&self) -> Vec<PathBuf> {
        files_in(&self.dir)
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> + use<> {
        self.paths().into_iter().filter_map(|path| Entry::read(path).ok())
    }

    /// Returns the entry's path and its lock, which says that a command waits to hear what becomes of it.
    pub fn add(
        &self,
        ledger: &str,
        (event, contents): (&Event, &[Vec<u8>]),
        claims: Option<u32>,
        signer: &Signer,
    ) -> Result<(PathBuf, File)> {
        let paths = self.paths();
        if paths.len() >= MOST {
            let message = format!("{MOST} events wait for the remote, and no more are taken");
            return Err(Error::new(ErrorCode::OutboxFull, message).hint("foil sync says why they wait"));
        }
        let number = |path: &PathBuf| path.file_name()?.to_str()?.split('.').next()?.parse::<u64>().ok();
        let next = paths.last().and_then(number).map_or(0, |last| last + 1);
        let path = self.dir.join(format!("{next:012}.{}.event", event.id.as_str()));
        let body = serde_json::to_string(&Body { ledger: ledger.into(), event: event.clone(), claims })?;
        let signature = signer.sign_commit(format!("{PURPOSE}{body}").as_bytes())?;
        let heading = serde_json::to_vec(&Heading { body, signature })?;
        let parts: Vec<&[u8]> =
            [&heading[..], b"\n"].into_iter().chain(contents.iter().map(|c| &c[..])).collect();
        let file = disk::put(&path, &parts).and_then(|file| file.lock().map(|()| file)).at("write", &path)?;
        // The event is safe without one, and the next exchange tries again.
        let _ = self.receipts.issue(&path, event);
        Ok((path, file))
    }

    /// For one that is in the ledger. If a power cut brings the file back, it is found there again.
    pub fn remove(&self, entry: &Entry) -> Result<()> {
        self.receipts.remove(&entry.path)?;
        outside::step("remove a delivered event");
        outside::at_risk(&entry.path, Risk::Undone);
        fs::remove_file(&entry.path).at("remove", &entry.path)
    }

    /// For one whose command is about to report a refusal, so it must never come back.
    pub fn retract(&self, entry: &Entry) -> Result<()> {
        self.receipts.remove(&entry.path)?;
        self.receipts.sync()?;
        self.remove(entry)?;
        self.sync()
    }

    /// Some of them may have arrived before their files went, which only the ledger can tell.
    ///
    /// It takes no lock, so it looks in the order in which a file and its receipt move.
    pub fn lost(&self) -> Vec<Lost> {
        let check = |note: PathBuf| {
            let (name, receipt) = (note.file_name()?, disk::load::<Receipt>(&note));
            let path = self.dir.join(name);
            let is_kept = fs::metadata(&path).is_ok_and(|file| file.len() >= receipt.bytes)
                || self.dir.join("undelivered").join(name).exists();
            (!is_kept).then_some(())?;
            Some(Lost { event: event_of(&note)?, since: disk::modified(&note)?, receipt, path })
        };
        files_in(&self.receipts.dir).into_iter().filter_map(check).collect()
    }

    /// For an entry whose writer may have died before it had done so.
    pub fn sync(&self) -> Result<()> {
        disk::sync(&self.dir).at("sync", &self.dir)
    }

    /// Takes a file out of the queue and keeps it, with the reason beside it.
    pub(crate) fn set_aside(&self, path: &Path, cause: &str) -> Result<PathBuf> {
        let kept = self.dir.join("undelivered").join(path.file_name().unwrap_or_default());
        disk::put(&kept.with_extension("cause"), &[cause.as_bytes()])
            .and_then(|_| fs::rename(path, &kept))
            .and_then(|()| disk::sync(&self.dir))
            .at("move", path)?;
        Ok(kept)
    }

    pub fn undelivered(&self) -> Vec<Undelivered> {
        let read = |path: PathBuf| {
            let note = path.with_extension("cause");
            Some(Undelivered { cause: fs::read_to_string(&note).ok()?, since: disk::modified(&note)?, path })
        };
        files_in(&self.dir.join("undelivered")).into_iter().filter_map(read).collect()
    }
}

impl Entry {
    /// An error of the kind `InvalidData` is the file's own fault.
    pub fn read(path: PathBuf) -> std::io::Result<Self> {
        let garbled = |error| std::io::Error::new(std::io::ErrorKind::InvalidData, error);
        let mut line = Vec::new();
        BufReader::new(File::open(&path)?).read_until(b'\n', &mut line)?;
        let heading: Heading = serde_json::from_slice(&line).map_err(garbled)?;
        let Body { ledger, event, claims } = serde_json::from_str(&heading.body).map_err(garbled)?;
        Ok(Self { event, claims, ledger, heading, path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether its actor signed it, for this ledger.
    pub(crate) fn is_genuine(&self, team: &Team) -> bool {
        let signed = format!("{PURPOSE}{}", self.heading.body);
        let key = keys::signer_of(signed.as_bytes(), self.heading.signature.as_bytes());
        let author = team.member(&self.event.actor).filter(|_| self.ledger == team.ledger);
        author.zip(key).is_some_and(|(author, key)| author.keys().any(|known| *known == key))
    }

    /// None if they are not those that the event lists.
    pub fn contents(&self) -> Result<Option<Vec<Vec<u8>>>> {
        let all = fs::read(&self.path).at("read", &self.path)?;
        let mut rest = all.splitn(2, |byte| *byte == b'\n').nth(1).unwrap_or_default();
        let contents = self.event.files.iter().map(|file| {
            let content = rest.split_off(..usize::try_from(file.size).ok()?)?;
            (sha256(content) == file.sha256).then(|| content.to_vec())
        });
        Ok(contents.collect())
    }

    pub fn is_awaited(&self) -> bool {
        disk::is_locked(&self.path)
    }

    pub fn listed(&self) -> QueuedEvent {
        let Event { id, actor, time, action: act, .. } = &self.event;
        QueuedEvent { event: id.clone(), actor: actor.clone(), time: *time, summary: describe::act(act) }
    }
}
