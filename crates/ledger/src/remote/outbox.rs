//! Events that wait for the remote, each in a file of its own in the ledger's `queue/`.
//!
//! A file is one line of JSON and then the contents of the event's files. Whoever pushes it signs a commit
//! with its author's key, so the line is signed too: otherwise a process that can write the folder
//! could have anything signed. Files are added and removed under the ledger's lock.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use counterfoil_local::io_error::IoContext;
use counterfoil_local::outside::{self, Risk};
use counterfoil_local::{RepoPaths, disk};
use counterfoil_model::alarm::{Alarm, AlarmCode};
use counterfoil_model::describe;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::Event;
use counterfoil_model::id::{Id, sha256};
use counterfoil_model::log::OrLog;
use counterfoil_model::team::{MemberName, Team};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::keys::{self, Signer};

const MAX_EVENTS: usize = 10_000;
/// Keeps a signed header from being mistaken for a commit.
const SIGNATURE_PREFIX: &str = "counterfoil queued event\n";

pub struct Outbox {
    dir: PathBuf,
    pub(crate) receipts: Receipts,
}

#[derive(Serialize, Deserialize)]
struct Header {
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
    header: Header,
    path: PathBuf,
}

/// A queued event, as it is listed.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct QueuedEvent {
    pub event: Id,
    pub actor: MemberName,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: Timestamp,
    pub summary: String,
}

/// An event that could be neither pushed nor returned to its author.
pub struct Undelivered {
    pub path: PathBuf,
    pub cause: String,
    pub since: Timestamp,
}

/// A queued event whose file is missing or truncated.
pub struct Lost {
    pub event: Id,
    pub receipt: Receipt,
    /// Where its file belongs.
    pub path: PathBuf,
    pub since: Timestamp,
}

impl Lost {
    /// The same alarm as for a file that was set aside, so one acknowledgement covers both.
    pub fn alarm(&self) -> Alarm {
        Alarm::new(AlarmCode::Undelivered, self.event.as_str(), "", self.since)
    }
}

fn files_in(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        disk::entries(dir).filter(|path| disk::has_extension(path, &["event"])).collect();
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
        let receipts = Receipts { dir: paths.store().join("queued") };
        Self { dir: paths.ledger().join("queue"), receipts }
    }

    /// Oldest first.
    pub fn paths(&self) -> Vec<PathBuf> {
        files_in(&self.dir)
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> + use<> {
        self.paths().into_iter().filter_map(|path| Entry::read(path).ok())
    }

    /// Returns the entry's path and its lock, which shows that a command is waiting for the outcome.
    pub(crate) fn add(
        &self,
        ledger: &str,
        (event, contents): (&Event, &[Vec<u8>]),
        claims: Option<u32>,
        signer: &Signer,
    ) -> Result<(PathBuf, File)> {
        let paths = self.paths();
        if paths.len() >= MAX_EVENTS {
            let message = format!("{MAX_EVENTS} events are waiting for the remote, so the outbox is full");
            return Err(
                Error::new(ErrorCode::OutboxFull, message).hint("foil sync shows why they are waiting")
            );
        }
        let number = |path: &PathBuf| path.file_name()?.to_str()?.split('.').next()?.parse::<u64>().ok();
        let next = paths.last().and_then(number).map_or(0, |last| last + 1);
        let path = self.dir.join(format!("{next:012}.{}.event", event.id.as_str()));
        let body = serde_json::to_string(&Body { ledger: ledger.into(), event: event.clone(), claims })?;
        let signature = signer.sign_commit(format!("{SIGNATURE_PREFIX}{body}").as_bytes())?;
        let header = serde_json::to_vec(&Header { body, signature })?;
        let parts: Vec<&[u8]> =
            [&header[..], b"\n"].into_iter().chain(contents.iter().map(|c| &c[..])).collect();
        let file = disk::put(&path, &parts).and_then(|file| file.lock().map(|()| file)).at("write", &path)?;
        // The event is safe without one, and the next exchange tries again.
        self.receipts.issue(&path, event).or_log("write a receipt for a queued event");
        Ok((path, file))
    }

    /// Removes an event that is in the ledger. If a power cut restores the file, it is removed again.
    pub(crate) fn remove(&self, entry: &Entry) -> Result<()> {
        self.receipts.remove(&entry.path)?;
        outside::crash_point("remove a delivered event");
        outside::at_risk(&entry.path, Risk::Undone);
        fs::remove_file(&entry.path).at("remove", &entry.path)
    }

    /// Durably removes an event whose command is about to report a refusal, so that it never comes back.
    pub(crate) fn retract(&self, entry: &Entry) -> Result<()> {
        self.receipts.remove(&entry.path)?;
        self.receipts.sync()?;
        self.remove(entry)?;
        self.sync()
    }

    /// Some of these may have been recorded before their files were lost, which only the ledger shows.
    ///
    /// It takes no lock, so it checks in the order in which a file and its receipt are moved.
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

    /// Syncs the folder, in case an entry's writer died before doing so.
    pub(crate) fn sync(&self) -> Result<()> {
        disk::sync(&self.dir).at("sync", &self.dir)
    }

    /// Moves a file to `undelivered/`, with the reason beside it.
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
    /// An `InvalidData` error means that the file is malformed.
    pub fn read(path: PathBuf) -> std::io::Result<Self> {
        let malformed = |error| std::io::Error::new(std::io::ErrorKind::InvalidData, error);
        let mut line = Vec::new();
        BufReader::new(File::open(&path)?).read_until(b'\n', &mut line)?;
        let header: Header = serde_json::from_slice(&line).map_err(malformed)?;
        let Body { ledger, event, claims } = serde_json::from_str(&header.body).map_err(malformed)?;
        Ok(Self { event, claims, ledger, header, path })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Whether its actor signed it, for this ledger.
    pub(crate) fn is_authentic(&self, team: &Team) -> bool {
        let signed = format!("{SIGNATURE_PREFIX}{}", self.header.body);
        let key = keys::signer_of(signed.as_bytes(), self.header.signature.as_bytes());
        let author = team.member(&self.event.actor).filter(|_| self.ledger == team.ledger);
        author.zip(key).is_some_and(|(author, key)| author.keys().any(|known| *known == key))
    }

    /// The contents of the event's files, or None if they do not match their digests.
    pub(crate) fn contents(&self) -> Result<Option<Vec<Vec<u8>>>> {
        let all = fs::read(&self.path).at("read", &self.path)?;
        let mut rest = all.splitn(2, |byte| *byte == b'\n').nth(1).unwrap_or_default();
        let contents = self.event.files.iter().map(|file| {
            let content = rest.split_off(..usize::try_from(file.size).ok()?)?;
            (sha256(content) == file.sha256).then(|| content.to_vec())
        });
        Ok(contents.collect())
    }

    pub(crate) fn is_awaited(&self) -> bool {
        disk::is_locked(&self.path)
    }

    pub fn listed(&self) -> QueuedEvent {
        let Event { id, actor, time, action, .. } = &self.event;
        QueuedEvent {
            event: id.clone(),
            actor: actor.clone(),
            time: *time,
            summary: describe::action(action),
        }
    }
}

/// A receipt for each queued event, stored outside the ledger's folder, so that the loss of its file is noticed.
/// It is removed when its event is recorded or refused, and kept when the event is set aside.
pub struct Receipts {
    pub dir: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Receipt {
    pub actor: Option<MemberName>,
    pub summary: String,
    /// The size of the event's file.
    pub bytes: u64,
}

impl Receipt {
    pub fn what(&self) -> String {
        self.actor.as_ref().map_or("an event".into(), |actor| format!("\"{}\" by {actor}", self.summary))
    }
}

/// The event that a file of the outbox, or its receipt, is named for.
fn event_of(file: &Path) -> Option<Id> {
    Id::try_from(file.file_stem()?.to_str()?.rsplit('.').next()?.to_owned()).ok()
}

impl Receipts {
    pub fn path(&self, file: &Path) -> PathBuf {
        self.dir.join(file.file_name().unwrap_or_default())
    }

    /// The event's file must be on disk. An existing receipt is kept.
    pub fn issue(&self, file: &Path, event: &Event) -> Result<()> {
        let path = self.path(file);
        if path.exists() {
            return Ok(());
        }
        let bytes = fs::metadata(file).at("read", file)?.len();
        let receipt =
            Receipt { actor: Some(event.actor.clone()), summary: describe::action(&event.action), bytes };
        disk::put(&path, &[&serde_json::to_vec(&receipt)?]).map(drop).at("write", &path)
    }

    /// Call this before removing the event's file, which would otherwise look lost in between.
    pub fn remove(&self, file: &Path) -> Result<()> {
        let path = self.path(file);
        disk::remove_if_present(&path).at("remove", &path)
    }

    pub fn sync(&self) -> Result<()> {
        if self.dir.exists() { disk::sync(&self.dir).at("sync", &self.dir) } else { Ok(()) }
    }
}
