//! The ledger's git objects: read through gix, and written here, because gix never syncs.
//!
//! Objects are read straight from the store and hashed again, so neither a replace ref, a graft
//! nor a swapped file can put one in another's place.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use gix::ObjectId;
use gix::objs::{Find, Kind};
use gix::zlib::{Compression, stream::deflate};

use crate::disk;
use crate::error::{At, Error, Result};

/// Larger than any object that a valid event holds.
const MAX_OBJECT: usize = 256 << 20;
const SYNCING_THREADS: usize = 8;

pub(crate) struct Objects {
    dir: PathBuf,
    pub hash: gix::hash::Kind,
    store: gix::odb::Handle,
}

/// Objects that one event adds, not yet on disk.
#[derive(Default)]
pub(crate) struct Batch(Vec<(ObjectId, Kind, Vec<u8>)>);

impl Objects {
    pub fn open(ledger: &Path, hash: gix::hash::Kind) -> Result<Self> {
        let dir = ledger.join("objects");
        let options =
            gix::odb::store::init::Options { alloc_limit_bytes: Some(MAX_OBJECT), ..Default::default() };
        let store = gix::odb::at_opts(&dir, hash, None, options).at("read", &dir)?;
        Ok(Self { dir, hash, store })
    }

    pub fn id(&self, hex: &str) -> Result<ObjectId> {
        let id = ObjectId::from_hex(hex.as_bytes()).ok().filter(|id| id.kind() == self.hash);
        id.ok_or_else(|| Error::damaged("the ledger names an object by something that is no id"))
    }

    pub fn read(&self, id: ObjectId, kind: Kind) -> Result<Vec<u8>> {
        let mut buffer = Vec::new();
        let cause = match self.store.try_find(&id, &mut buffer) {
            Ok(Some(found)) if found.kind == kind && self.name(kind, found.data)? == id => {
                return Ok(found.data.to_vec());
            }
            Ok(None) => "is missing",
            _ => "is corrupt",
        };
        Err(Error::damaged(format!("{kind} {id} of the ledger {cause}")))
    }

    fn name(&self, kind: Kind, data: &[u8]) -> Result<ObjectId> {
        gix::objs::compute_hash(self.hash, kind, data)
            .map_err(|_| Error::bad("hash-collision", "that content is built to collide under SHA-1"))
    }

    pub fn stage(&self, batch: &mut Batch, kind: Kind, data: Vec<u8>) -> Result<ObjectId> {
        let id = self.name(kind, &data)?;
        batch.0.push((id, kind, data));
        Ok(id)
    }

    /// Writes the objects so that they survive a power cut. Syncs overlap, as each mostly waits.
    pub fn write(&self, batch: &Batch) -> Result<()> {
        let dir = &self.dir;
        let share = batch.0.len().div_ceil(SYNCING_THREADS).max(1);
        std::thread::scope(|scope| {
            let write_all = |objects: &[(ObjectId, Kind, Vec<u8>)]| {
                objects.iter().try_for_each(|(id, kind, data)| write_loose(dir, *id, *kind, data))
            };
            let threads: Vec<_> =
                batch.0.chunks(share).map(|objects| scope.spawn(move || write_all(objects))).collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap_or(Err(io::ErrorKind::Other.into())))
        })
        .at("write to", dir)
    }
}

/// An object that is there already is written again: the copy on disk may never have been synced.
fn write_loose(objects: &Path, id: ObjectId, kind: Kind, data: &[u8]) -> io::Result<()> {
    let hex = id.to_string();
    let folder = objects.join(&hex[..2]);
    let mut packed = deflate::Write::new(Vec::new(), Compression::BEST_SPEED);
    packed.write_all(format!("{kind} {}\0", data.len()).as_bytes())?;
    packed.write_all(data)?;
    packed.flush()?;
    // git's own name for a temporary object, so that `git prune` clears what a kill leaves behind.
    let create = || {
        tempfile::Builder::new()
            .prefix("tmp_obj_")
            .permissions(fs::Permissions::from_mode(0o444))
            .tempfile_in(&folder)
    };
    let mut file = create();
    // A repack removes empty folders, so one that was just made can be gone again.
    for _ in 0..3 {
        if file.is_err() {
            fs::create_dir_all(&folder)?;
            disk::sync(objects)?;
            file = create();
        }
    }
    let mut file = file?;
    file.write_all(&packed.into_inner())?;
    file.as_file().sync_all()?;
    file.persist(folder.join(&hex[2..])).map_err(|failed| failed.error)?;
    match disk::sync(&folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        synced => synced,
    }
}
