//! What a proxy remembers between requests, within a size bound. All of it can be lost without letting anything by.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use sha2::{Digest, Sha256};

/// For each generation.
const MOST_BYTES: usize = 16 << 20;
const BYTES_AN_ENTRY: usize = 160;

pub(crate) type Key = [u8; 32];

pub(crate) fn key<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> Key {
    let add = |hash: Sha256, part: T| hash.chain_update(part.as_ref().len().to_le_bytes()).chain_update(part);
    parts.into_iter().fold(Sha256::new(), add).finalize().into()
}

/// A key as a name for the store and the log.
pub(crate) fn name(prefix: &str, key: &Key) -> String {
    format!("{prefix}{:032x}", u128::from_be_bytes(key.first_chunk().copied().unwrap_or_default()))
}

/// When the newer generation is full, the older is dropped. What is still in use has moved on by then.
pub(crate) struct Memory<V>(Mutex<Generations<V>>);

struct Generations<V> {
    newer: HashMap<Key, (V, usize)>,
    older: HashMap<Key, (V, usize)>,
    bytes: usize,
}

impl<V> Default for Memory<V> {
    fn default() -> Self {
        Self(Mutex::new(Generations { newer: HashMap::new(), older: HashMap::new(), bytes: 0 }))
    }
}

impl<V: Clone> Memory<V> {
    pub(crate) fn get(&self, key: &Key) -> Option<V> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((value, size)) = all.older.remove(key) {
            all.insert(*key, value, size);
        }
        all.newer.get(key).map(|(value, _)| value.clone())
    }

    /// `size` is what the value holds on the heap.
    pub(crate) fn insert(&self, key: Key, value: V, size: usize) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(key, value, size);
    }
}

impl<V> Generations<V> {
    fn insert(&mut self, key: Key, value: V, size: usize) {
        if self.bytes > MOST_BYTES {
            (self.older, self.bytes) = (std::mem::take(&mut self.newer), 0);
        }
        self.bytes += BYTES_AN_ENTRY + size;
        self.older.remove(&key);
        self.newer.insert(key, (value, size));
    }
}

#[cfg(test)]
mod tests {
    use super::{MOST_BYTES, Memory, key};

    #[test]
    fn what_is_used_outlasts_what_is_not() {
        let memory = Memory::default();
        ["used", "idle"].into_iter().for_each(|name| memory.insert(key([name]), name, 0));
        for number in 0..8_u8 {
            memory.insert(key([[number]]), "large", MOST_BYTES / 2);
            assert_eq!(memory.get(&key(["used"])), Some("used"));
        }
        assert_eq!(memory.get(&key(["idle"])), None);
    }
}
