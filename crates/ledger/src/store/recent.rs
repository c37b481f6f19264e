//! A cache of the objects that were used last, within a number of bytes.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use gix::objs::Kind;

/// What a map's entry costs beyond its content.
const ENTRY_BYTES: usize = 100;

pub type Object = (Kind, Arc<[u8]>);

/// Two generations: once the young one has half the room, the old one is dropped.
pub struct Recent<K> {
    young: HashMap<K, Object>,
    old: HashMap<K, Object>,
    young_bytes: usize,
    room: usize,
}

impl<K: Copy + Eq + Hash> Recent<K> {
    pub fn within(room: usize) -> Self {
        Self { young: HashMap::new(), old: HashMap::new(), young_bytes: 0, room }
    }

    pub fn get(&mut self, key: K) -> Option<Object> {
        self.young.get(&key).cloned().or_else(|| {
            let object = self.old.remove(&key)?;
            self.put(key, object.clone());
            Some(object)
        })
    }

    /// Whether an object of this size is kept. A larger one would push out too many.
    pub fn takes(&self, bytes: usize) -> bool {
        bytes <= self.room / 8
    }

    pub fn put(&mut self, key: K, object: Object) {
        if !self.takes(object.1.len()) {
            return;
        }
        if self.young_bytes > self.room / 2 {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
            self.young_bytes = 0;
        }
        self.young_bytes += object.1.len() + ENTRY_BYTES;
        self.young.insert(key, object);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_in_use_stays_and_the_rest_goes() {
        let mut recent = Recent::within(10_000);
        let object = |bytes| (Kind::Blob, vec![0; bytes].into());
        for key in 0..1000 {
            recent.put(key, object(400));
            assert!(recent.get(0).is_some());
        }
        recent.put(1000, object(2000));
        let kept = (0..=1000).filter(|key| recent.young.contains_key(key) || recent.old.contains_key(key));
        assert!((10..=22).contains(&kept.count()));
        assert!(recent.get(999).is_some() && recent.get(1).is_none() && recent.get(1000).is_none());
    }
}
