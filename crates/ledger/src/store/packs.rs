//! Reads packs sequentially, for a long replay.
//!
//! Git stores an object as a delta against a later one, in chains of up to fifty. gix decodes the chain again
//! for each of its objects, so here every link is decoded once and cached. Nothing read here is trusted until
//! it is hashed, and objects that are not found are left to gix's own store.

use std::path::Path;
use std::sync::Arc;

use counterfoil_local::disk;
use gix::ObjectId;
use gix::objs::Kind;
use gix::odb::pack::data::entry::Header;
use gix::odb::pack::{Bundle, cache};
use gix::zlib::Inflate;

use super::cache::ObjectCache;

/// For each reader. It fits the delta chains of a pack of a thousand events.
const CACHE_BYTES: usize = 12 << 20;
const MAX_CHAIN: usize = 100;

pub struct Packs {
    bundles: Arc<[Bundle]>,
    /// The pack that had the last object, and so most likely has the next.
    current: usize,
    decoded: Decoded,
    inflate: Inflate,
    buffer: Vec<u8>,
}

struct Decoded(ObjectCache<(u32, u64)>);

impl cache::DecodeEntry for Decoded {
    fn put(&mut self, pack: u32, offset: u64, data: &[u8], kind: Kind, _: usize) {
        if self.0.accepts(data.len()) {
            self.0.put((pack, offset), (kind, data.into()));
        }
    }

    fn get(&mut self, pack: u32, offset: u64, out: &mut Vec<u8>) -> Option<(Kind, usize)> {
        let (kind, data) = self.0.get((pack, offset))?;
        out.clear();
        out.extend_from_slice(&data);
        Some((kind, 0))
    }
}

impl Packs {
    pub fn open(objects: &Path, hash: gix::hash::Kind, max_bytes: usize) -> Self {
        let indexes = disk::entries(&objects.join("pack")).filter(|path| disk::has_extension(path, &["idx"]));
        let bundles = indexes.filter_map(|path| Bundle::at(path, hash).ok()).zip(0..).map(|(bundle, id)| {
            let mut pack = bundle.pack.with_alloc_limit_bytes(Some(max_bytes));
            pack.id = id;
            Bundle { pack, index: bundle.index }
        });
        Self::of(bundles.collect())
    }

    fn of(bundles: Arc<[Bundle]>) -> Self {
        let decoded = Decoded(ObjectCache::with_capacity(CACHE_BYTES));
        Self { bundles, current: 0, decoded, inflate: Inflate::default(), buffer: Vec::new() }
    }

    /// Another reader of the same packs, for another thread.
    pub fn share(&self) -> Self {
        Self::of(self.bundles.clone())
    }

    pub fn find(&mut self, id: ObjectId) -> Option<(Kind, Vec<u8>)> {
        let mut numbers = (self.current..self.bundles.len()).chain(0..self.current);
        let (number, at) =
            numbers.find_map(|number| Some((number, self.bundles[number].index.lookup(id)?)))?;
        self.current = number;
        self.decode(number, at)
    }

    /// The object as each pack has it, for when one copy is damaged.
    pub fn copies(mut self, id: ObjectId) -> impl Iterator<Item = (Kind, Vec<u8>)> {
        (0..self.bundles.len())
            .filter_map(move |number| self.decode(number, self.bundles[number].index.lookup(id)?))
    }

    fn decode(&mut self, number: usize, at: u32) -> Option<(Kind, Vec<u8>)> {
        let Bundle { pack, index } = &self.bundles[number];
        let (mut next, mut chain) = (Some(index.pack_offset_at_index(at)), Vec::new());
        while let Some(offset) = next.filter(|_| chain.len() < MAX_CHAIN) {
            if let Some((kind, data)) = self.decoded.0.get((pack.id, pack.entry(offset).ok()?.data_offset)) {
                if chain.is_empty() {
                    return Some((kind, data.to_vec()));
                }
                break;
            }
            let entry = pack.entry(offset).ok()?;
            next = match entry.header {
                Header::OfsDelta { base_distance } => entry.checked_base_pack_offset(base_distance),
                // gix does not cache a base object, and reads it again for the first delta.
                _ if !chain.is_empty() => break,
                _ => None,
            };
            chain.push(entry);
        }
        let mut kind = None;
        for entry in chain.into_iter().rev() {
            let (buffer, inflate) = (&mut self.buffer, &mut self.inflate);
            kind = Some(
                pack.decode_entry(entry, buffer, inflate, &|_, _| Ok(None), &mut self.decoded).ok()?.kind,
            );
        }
        Some((kind?, self.buffer.clone()))
    }
}
