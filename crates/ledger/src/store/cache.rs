//! A cache of recently used objects, with a size limit in bytes.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use gix::objs::Kind;

/// What a map's entry costs beyond its content.
const ENTRY_BYTES: usize = 100;

pub type Object = (Kind, Arc<[u8]>);

/// Two generations: when the new one fills half the capacity, the old one is dropped.
pub struct ObjectCache<K> {
    new: HashMap<K, Object>,
    old: HashMap<K, Object>,
    new_bytes: usize,
    capacity: usize,
}

impl<K: Copy + Eq + Hash> ObjectCache<K> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { new: HashMap::new(), old: HashMap::new(), new_bytes: 0, capacity }
    }

    pub fn get(&mut self, key: K) -> Option<Object> {
        self.new.get(&key).cloned().or_else(|| {
            let object = self.old.remove(&key)?;
            self.put(key, object.clone());
            Some(object)
        })
    }

    /// Whether an object of this size is cached. A larger one would evict too many others.
    pub fn accepts(&self, bytes: usize) -> bool {
        bytes <= self.capacity / 8
    }

    pub fn put(&mut self, key: K, object: Object) {
        if !self.accepts(object.1.len()) {
            return;
        }
        if self.new_bytes > self.capacity / 2 {
            std::mem::swap(&mut self.new, &mut self.old);
            self.new.clear();
            self.new_bytes = 0;
        }
        self.new_bytes += object.1.len() + ENTRY_BYTES;
        self.new.insert(key, object);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_in_use_are_kept_and_the_rest_are_evicted() {
        let mut cache = ObjectCache::with_capacity(10_000);
        let object = |bytes| (Kind::Blob, vec![0; bytes].into());
        for key in 0..1000 {
            cache.put(key, object(400));
            assert!(cache.get(0).is_some());
        }
        cache.put(1000, object(2000));
        let kept = (0..=1000).filter(|key| cache.new.contains_key(key) || cache.old.contains_key(key));
        assert!((10..=22).contains(&kept.count()));
        assert!(cache.get(999).is_some() && cache.get(1).is_none() && cache.get(1000).is_none());
    }
}
