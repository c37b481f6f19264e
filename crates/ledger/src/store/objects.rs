//! The ledger's git objects: read through gix, and written here, where they can be synced in bulk.
//!
//! Objects are read straight from the store and hashed again, so neither a replace ref, a graft
//! nor a swapped file can put one in another's place.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use counterfoil_local::disk;
use counterfoil_local::io_error::IoContext;
use counterfoil_local::outside::{self, Risk};
use counterfoil_model::error::Result;
use gix::ObjectId;
use gix::objs::{Find, Kind};
use gix::zlib::Compression;
use gix::zlib::stream::deflate;
use tempfile::NamedTempFile;

use super::StoreError;
use super::cache::ObjectCache;
use super::packs::Packs;

/// Larger than any object that a valid event holds.
const MAX_OBJECT: usize = 256 << 20;
const SYNCING_THREADS: usize = 8;
/// The capacity of one uncompressed zlib block. Packing compresses it later.
const SMALL_BYTES: usize = u16::MAX as usize;
const CACHE_BYTES: usize = 4 << 20;
const UNSYNCED: &str = "unsynced";

pub struct Objects {
    dir: PathBuf,
    pub hash: gix::hash::Kind,
    store: gix::odb::Handle,
    /// Objects whose hash was verified when they were read or written.
    cache: RefCell<ObjectCache<ObjectId>>,
    /// Only for bulk reads.
    packs: Option<RefCell<Packs>>,
}

/// Objects that one event adds, not yet on disk.
#[derive(Default)]
pub struct Batch(pub Vec<(ObjectId, Kind, Vec<u8>)>);

impl Objects {
    pub fn open(ledger: &Path, hash: gix::hash::Kind) -> Result<Self> {
        Self::at(ledger.join("objects"), hash, None)
    }

    fn at(dir: PathBuf, hash: gix::hash::Kind, packs: Option<Packs>) -> Result<Self> {
        let options =
            gix::odb::store::init::Options { alloc_limit_bytes: Some(MAX_OBJECT), ..Default::default() };
        let store = gix::odb::at_opts(&dir, hash, None, options).at("read", &dir)?;
        let (cache, packs) = (RefCell::new(ObjectCache::with_capacity(CACHE_BYTES)), packs.map(RefCell::new));
        Ok(Self { dir, hash, store, cache, packs })
    }

    /// Opens the same objects for bulk reads, on whichever thread calls the result.
    pub fn in_bulk(&self) -> impl FnOnce() -> Result<Self> + Send + use<> {
        let (dir, hash) = (self.dir.clone(), self.hash);
        let shared = self.packs.as_ref().map(|packs| packs.borrow().share());
        move || {
            let packs = shared.unwrap_or_else(|| Packs::open(&dir, hash, MAX_OBJECT));
            Self::at(dir, hash, Some(packs))
        }
    }

    pub fn id(&self, hex: &str) -> Result<ObjectId> {
        let id = ObjectId::from_hex(hex.as_bytes()).ok().filter(|id| id.kind() == self.hash);
        id.ok_or_else(|| super::damaged("the ledger contains an invalid object id"))
    }

    pub fn read(&self, id: ObjectId, kind: Kind) -> Result<Vec<u8>> {
        if let Some((found, data)) = self.packs.as_ref().and_then(|packs| packs.borrow_mut().find(id))
            && found == kind
            && self.hash_of(kind, &data)? == id
        {
            return Ok(data);
        }
        let mut buffer = Vec::new();
        let is_corrupt = match self.store.try_find(&id, &mut buffer) {
            Ok(Some(found)) if found.kind == kind && self.hash_of(kind, found.data)? == id => {
                return Ok(found.data.to_vec());
            }
            found => !matches!(found, Ok(None)),
        };
        let is_intact = |(found, data): &(Kind, Vec<u8>)| {
            *found == kind && self.hash_of(kind, data).is_ok_and(|name| name == id)
        };
        let copies = is_corrupt.then(|| Packs::open(&self.dir, self.hash, MAX_OBJECT).copies(id));
        let spare = copies.and_then(|mut copies| copies.find(is_intact)).map(|(_, data)| data);
        let lost = || Err(StoreError::LostObject { kind, id, is_corrupt }.into());
        spare.map_or_else(|| self.check_access(id).and_then(|()| lost()), Ok)
    }

    /// An object is not lost just because this process may not open its file, or can open no more files.
    fn check_access(&self, id: ObjectId) -> Result<()> {
        let packs = self.dir.join("pack");
        let files = disk::entries(&packs).filter(|path| disk::has_extension(path, &["pack", "idx"]));
        [self.path(id), packs.clone()].into_iter().chain(files).try_for_each(|path| match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            opened => opened.map(drop).at("read", &path),
        })
    }

    /// Like [`Self::read`], for an object that this process may just have read or written.
    pub fn read_cached(&self, id: ObjectId, kind: Kind) -> Result<Arc<[u8]>> {
        if let Some((_, data)) = self.cache.borrow_mut().get(id).filter(|(found, _)| *found == kind) {
            return Ok(data);
        }
        let data: Arc<[u8]> = self.read(id, kind)?.into();
        self.cache.borrow_mut().put(id, (kind, data.clone()));
        Ok(data)
    }

    fn hash_of(&self, kind: Kind, data: &[u8]) -> Result<ObjectId> {
        gix::objs::compute_hash(self.hash, kind, data).map_err(|_| StoreError::HashCollision.into())
    }

    pub fn stage(&self, batch: &mut Batch, kind: Kind, data: Vec<u8>) -> Result<ObjectId> {
        let id = self.hash_of(kind, &data)?;
        batch.0.push((id, kind, data));
        Ok(id)
    }

    /// Writes objects that are in the journal. A power cut can empty their files until they are synced.
    pub fn write(&self, batch: &Batch) -> Result<()> {
        self.write_with(batch, Risk::UndoneOrEmptied)
    }

    /// Writes objects that are not in the journal. A power cut can remove them until they are synced, but
    /// leaves no empty file, which a fetch would mistake for the object.
    pub(crate) fn write_unjournalled(&self, batch: &Batch) -> Result<()> {
        self.write_with(batch, Risk::Undone)
    }

    fn write_with(&self, batch: &Batch, risk: Risk) -> Result<()> {
        let write = |objects: &[(ObjectId, Kind, Vec<u8>)]| {
            let files = objects.iter().map(|(id, kind, data)| temporary_object(&self.path(*id), *kind, data));
            let files = files.collect::<io::Result<Vec<_>>>()?;
            if risk == Risk::Undone {
                sync_in_parallel(&files, |file| Ok(rustix::fs::fsync(file)?))?;
            }
            files.into_iter().zip(objects).try_for_each(|(file, (id, ..))| {
                let path = self.path(*id);
                outside::crash_point("name an object");
                outside::at_risk(&path, risk);
                file.persist(path).map(drop).map_err(|failed| failed.error)
            })
        };
        batch.0.chunks(2 * SYNCING_THREADS).try_for_each(write).at("write to", &self.dir)?;
        let mut cache = self.cache.borrow_mut();
        for (id, kind, data) in batch.0.iter().filter(|(_, kind, _)| *kind == Kind::Tree) {
            cache.put(*id, (*kind, data[..].into()));
        }
        Ok(())
    }

    /// Marks that objects are about to be written whose folders may never be synced. The mark need not
    /// survive a power cut, since every object that does is on disk.
    pub(crate) fn mark_unsynced(&self) -> Result<()> {
        File::create(self.dir.join(UNSYNCED)).map(drop).at("write to", &self.dir)
    }

    pub(crate) fn mark_synced(&self) {
        disk::discard(&self.dir.join(UNSYNCED));
    }

    /// Syncs what an interrupted write left. A fetch skips any object that exists here, and messages with the
    /// same text share one.
    pub(crate) fn sync_leftovers(&self) -> Result<()> {
        if self.dir.join(UNSYNCED).exists() {
            self.sync_paths(&(0..=255).map(|byte| self.dir.join(format!("{byte:02x}"))).collect::<Vec<_>>())?;
            self.mark_synced();
        }
        Ok(())
    }

    /// An object that is no longer loose is in a pack that git synced.
    pub fn sync(&self, ids: impl Iterator<Item = ObjectId>) -> Result<()> {
        let files: Vec<PathBuf> = ids.map(|id| self.path(id)).collect();
        let folders: BTreeSet<PathBuf> =
            files.iter().filter_map(|file| Some(file.parent()?.into())).collect();
        self.sync_paths(&files.into_iter().chain(folders).chain([self.dir.join("pack")]).collect::<Vec<_>>())
    }

    fn sync_paths(&self, paths: &[PathBuf]) -> Result<()> {
        let sync = |path: &PathBuf| match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            file => Ok(rustix::fs::fsync(file?)?),
        };
        // On macOS, only the second kind of sync empties the drive's own cache.
        sync_in_parallel(paths, sync).and_then(|()| disk::sync(&self.dir)).at("sync", &self.dir)?;
        paths.iter().for_each(|path| outside::synced(path));
        Ok(())
    }

    pub fn path(&self, id: ObjectId) -> PathBuf {
        let hex = id.to_string();
        self.dir.join(&hex[..2]).join(&hex[2..])
    }
}

/// Syncs run in parallel, since each mostly waits.
fn sync_in_parallel<T: Sync>(files: &[T], sync: fn(&T) -> io::Result<()>) -> io::Result<()> {
    std::thread::scope(|scope| {
        let chunks = files.chunks(files.len().div_ceil(SYNCING_THREADS));
        let threads: Vec<_> =
            chunks.map(|chunk| scope.spawn(move || chunk.iter().try_for_each(sync))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap_or(Err(io::ErrorKind::Other.into())))
    })
}

/// Writes a loose object to a temporary file beside its final path.
fn temporary_object(path: &Path, kind: Kind, data: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    // git's own name for a temporary object, so that a packing clears what a kill leaves behind.
    let create = || {
        tempfile::Builder::new()
            .prefix("tmp_obj_")
            .permissions(fs::Permissions::from_mode(0o444))
            .tempfile_in(folder)
    };
    let mut file = create();
    // A repack removes empty folders, so one that was just made can be gone again.
    for _ in 0..3 {
        if file.is_err() {
            fs::create_dir_all(folder)?;
            file = create();
        }
    }
    let mut file = file?;
    file.write_all(&zlib(&[format!("{kind} {}\0", data.len()).as_bytes(), data].concat())?)?;
    Ok(file)
}

/// Setting a compressor up costs more than writing a small object, so that goes in one stored block.
fn zlib(content: &[u8]) -> io::Result<Vec<u8>> {
    if content.len() <= SMALL_BYTES {
        let (length, checksum) = (content.len() as u16, adler2::adler32_slice(content));
        let start = [&[0x78, 0x01, 0x01][..], &length.to_le_bytes(), &(!length).to_le_bytes()].concat();
        return Ok([&start, content, &checksum.to_be_bytes()].concat());
    }
    let mut packed = deflate::Write::new(Vec::new(), Compression::BEST_SPEED);
    packed.write_all(content)?;
    packed.flush()?;
    Ok(packed.into_inner())
}
