//! A thread-safe LRU cache of a few large values.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

/// Small enough for a linear search.
const MAX_ENTRY_COUNT: usize = 16;

pub struct BoundedCache<K, V> {
    max_bytes: usize,
    /// Most recently used first.
    entries: Mutex<VecDeque<CacheEntry<K, V>>>,
}

struct CacheEntry<K, V> {
    key: K,
    value: Arc<V>,
    size_bytes: usize,
}

impl<K: PartialEq, V> BoundedCache<K, V> {
    pub const fn new(max_bytes: usize) -> Self {
        Self { max_bytes, entries: Mutex::new(VecDeque::new()) }
    }

    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        let mut entries = self.entries.lock();
        let index = entries.iter().position(|entry| entry.key == *key)?;
        let entry = entries.remove(index)?;
        let value = entry.value.clone();
        entries.push_front(entry);
        Some(value)
    }

    /// Replaces the value of `key`. Returns false if `size_bytes` exceeds the whole capacity.
    pub fn insert(&self, key: K, value: Arc<V>, size_bytes: usize) -> bool {
        let mut entries = self.entries.lock();
        entries.retain(|entry| entry.key != key);
        if size_bytes > self.max_bytes {
            return false;
        }
        entries.push_front(CacheEntry { key, value, size_bytes });
        entries.truncate(MAX_ENTRY_COUNT);
        while entries.iter().map(|entry| entry.size_bytes).sum::<usize>() > self.max_bytes {
            entries.pop_back();
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn least_recently_used_entry_is_evicted() {
        let cache = BoundedCache::new(10);
        assert!(cache.insert("a", Arc::new(1), 4) && cache.insert("b", Arc::new(2), 4));
        assert!(cache.get(&"a").is_some());
        assert!(cache.insert("c", Arc::new(3), 4));
        assert!(!cache.insert("d", Arc::new(4), 11));
        let is_cached = ["a", "b", "c", "d"].map(|key| cache.get(&key).is_some());
        assert_eq!(is_cached, [true, false, true, false]);
    }
}
