//! The journal: one sync makes an event durable, where its git objects would need some twenty.
//!
//! An event is written here first, and then to git's files with no sync. Those can lose it only if the
//! machine stops or the disk is disconnected, so a journal from another boot or mount is replayed. When the
//! journal is full, git's files are synced together and it is emptied. Callers hold the ledger's lock.
//!
//! The file is a header, `<mount> <cycle> <length>`, and then for each event a line `<cycle> <parent>
//! <count>` followed by that many objects, each a line `<id> <kind> <size>` and its content. The commit
//! is the last. Emptying starts a new cycle in the same blocks, since a sync is far cheaper for a file
//! that does not grow.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use counterfoil_local::disk::{self, MOUNT_LENGTH};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::outside;
use counterfoil_model::error::Result;
use counterfoil_model::log::OrLog;
use gix::ObjectId;
use gix::objs::Kind;

use super::objects::{Batch, Objects};
use super::repository::Repository;

const HEADER_LENGTH: usize = MOUNT_LENGTH + 43;
/// Enough for a few hundred typical events.
const FULL_BYTES: u64 = 1 << 20;
const GROWTH_BYTES: u64 = 128 << 10;
const NO_PARENT: &str = "-";

pub struct Journal {
    path: PathBuf,
    /// None where boots cannot be distinguished. Git's files are then synced after every event.
    mount: Option<String>,
}

#[derive(Default)]
struct Header {
    mount: String,
    cycle: u64,
    /// The total length of the records.
    length: u64,
}

struct Record {
    parent: String,
    commit: String,
    batch: Batch,
}

impl Journal {
    pub fn of(repository: &Repository) -> Self {
        Self { path: repository.dir.join("journal"), mount: disk::mount(&repository.dir) }
    }

    /// Whether git's files may lack something that is here.
    pub fn needs_recovery(&self) -> bool {
        self.header().is_some_and(|header| header.length > 0 && Some(header.mount) != self.mount)
    }

    fn header(&self) -> Option<Header> {
        let mut line = [0; HEADER_LENGTH];
        File::open(&self.path).and_then(|file| file.read_exact_at(&mut line, 0)).ok()?;
        let [mount, cycle, length] = take_line(&mut &line[..])?;
        Some(Header { mount: mount.into(), cycle: cycle.parse().ok()?, length: length.parse().ok()? })
    }

    fn write_header(&self, file: &File, cycle: u64, length: u64) -> io::Result<()> {
        let mount = self.mount.as_deref().unwrap_or("unknown");
        file.write_all_at(format!("{mount:MOUNT_LENGTH$} {cycle:020} {length:020}\n").as_bytes(), 0)?;
        file.sync_data()
    }

    /// Makes an event durable, and then calls `publish` to write it to git's files. If that fails, the record
    /// is rolled back.
    pub fn record(
        &self,
        parent: Option<&str>,
        batch: &Batch,
        publish: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // The header gives the offset, so a killed writer's partial record is overwritten.
        let Header { cycle, length, .. } = self.header().unwrap_or_default();
        let mut record = format!("{cycle} {} {}\n", parent.unwrap_or(NO_PARENT), batch.0.len()).into_bytes();
        for (id, kind, data) in &batch.0 {
            record.extend(format!("{id} {kind} {}\n", data.len()).bytes());
            record.extend_from_slice(data);
        }
        let file = disk::open(&self.path).at("write", &self.path)?;
        let (start, added) = (HEADER_LENGTH as u64 + length, record.len() as u64);
        let mut append = || {
            let size = file.metadata()?.len();
            if start + added > size {
                record.resize(((start + added).next_multiple_of(GROWTH_BYTES) - start) as usize, 0);
            }
            outside::crash_point("write to the journal");
            file.write_all_at(&record, start)?;
            outside::crash_point("seal the journal");
            self.write_header(&file, cycle, length + added)?;
            self.path.parent().filter(|_| size == 0).map_or(Ok(()), disk::sync)
        };
        append()
            .at("write", &self.path)
            .and_then(|()| publish())
            .inspect_err(|_| _ = self.write_header(&file, cycle, length).or_log("roll back the journal"))
    }

    pub fn is_full(&self) -> bool {
        self.mount.is_none() || self.header().is_some_and(|header| header.length >= FULL_BYTES)
    }

    /// Restores what git's files have lost.
    pub fn recover(&self, objects: &Objects, repository: &Repository) -> Result<()> {
        let records = self.records(objects).at("read", &self.path)?;
        let all = records.iter().flat_map(|record| &record.batch.0);
        objects.write(&Batch(
            all.filter(|(id, kind, _)| objects.read(*id, *kind).is_err()).cloned().collect(),
        ))?;
        let tip = repository.tip();
        let is_behind = tip
            .as_ref()
            .is_none_or(|tip| objects.id(tip).is_err() || records.iter().any(|record| record.parent == *tip));
        if let Some(last) = records.last().filter(|_| is_behind) {
            repository.move_tip(tip.as_deref(), &last.commit)?;
        }
        self.checkpoint(objects, repository)
    }

    /// Syncs git's files, and then empties the journal.
    pub fn checkpoint(&self, objects: &Objects, repository: &Repository) -> Result<()> {
        let records = self.records(objects).at("read", &self.path)?;
        objects.sync(records.iter().flat_map(|record| &record.batch.0).map(|(id, ..)| *id))?;
        repository.sync_tip()?;
        let empty = |file: File| {
            self.write_header(&file, self.header().unwrap_or_default().cycle + 1, 0)?;
            file.set_len(file.metadata()?.len().min(FULL_BYTES + GROWTH_BYTES))
        };
        disk::open(&self.path).and_then(empty).at("empty", &self.path)
    }

    /// The complete records. A truncated one is always the last, and was never reported as written.
    fn records(&self, objects: &Objects) -> io::Result<Vec<Record>> {
        let Some(Header { cycle, length, .. }) = self.header() else { return Ok(Vec::new()) };
        let content = fs::read(&self.path)?;
        let end = HEADER_LENGTH.saturating_add(length as usize).min(content.len());
        let mut rest = content.get(HEADER_LENGTH..end).unwrap_or_default();
        Ok(std::iter::from_fn(|| take_record(&mut rest, cycle, objects)).collect())
    }
}

fn take_line<'a>(rest: &mut &'a [u8]) -> Option<[&'a str; 3]> {
    let line = rest.split_off(..=rest.iter().position(|byte| *byte == b'\n')?)?;
    std::str::from_utf8(line).ok()?.split_whitespace().collect::<Vec<_>>().try_into().ok()
}

fn take_record(rest: &mut &[u8], cycle: u64, objects: &Objects) -> Option<Record> {
    let [_, parent, count] = take_line(rest).filter(|[written_in, ..]| written_in.parse() == Ok(cycle))?;
    let mut batch = Batch::default();
    for _ in 0..count.parse::<usize>().ok()? {
        let [id, kind, size] = take_line(rest)?;
        let (kind, data) =
            (Kind::from_bytes(kind.as_bytes()).ok()?, rest.split_off(..size.parse::<usize>().ok()?)?);
        let found = objects.stage(&mut batch, kind, data.into()).ok()?;
        ObjectId::from_hex(id.as_bytes()).ok().filter(|id| *id == found)?;
    }
    Some(Record { parent: parent.into(), commit: batch.0.last()?.0.to_string(), batch })
}
