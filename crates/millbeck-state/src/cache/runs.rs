//! The windows of each plain key, found by hash.
//!
//! Joins and sessions scan one key's windows for each record. In a B-tree of all windows, finding where
//! they begin would cost more than all the rest.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use smallvec::{SmallVec, smallvec};

use super::prefetch::{prefetch, prefetch_buckets};
use super::{Entry, Slot, hash_table_bytes, widen};
use crate::layout::{escaped, without_window};

struct Run {
    hash: u32,
    /// In the order of their keys, and never none.
    slots: SmallVec<[Slot; 4]>,
}

impl Run {
    fn last<'a, V>(&self, entries: &'a [Entry<V>]) -> &'a Entry<V> {
        &entries[self.slots[self.slots.len() - 1] as usize]
    }

    #[inline]
    fn is_of<V>(&self, entries: &[Entry<V>], (hash, plain): (u32, &[u8])) -> bool {
        self.hash == hash && without_window(&self.last(entries).key) == plain
    }

    /// Where a key is, or would go. Windows mostly come in the order of time.
    #[inline]
    fn place_of<V>(&self, entries: &[Entry<V>], key: &[u8]) -> usize {
        match *self.last(entries).key < *key {
            true => self.slots.len(),
            false => (self.slots).partition_point(|&slot| *entries[slot as usize].key < *key),
        }
    }
}

#[derive(Default)]
pub(super) struct Runs {
    hasher: foldhash::fast::RandomState,
    table: HashTable<Run>,
    windows: usize,
}

impl Runs {
    #[inline]
    fn hash(&self, plain: &[u8]) -> u32 {
        self.hasher.hash_one(plain) as u32
    }

    /// The windows of the plain key that a stored key has.
    #[inline]
    pub(super) fn beside<V>(&self, entries: &[Entry<V>], stored: &[u8]) -> &[Slot] {
        let plain = without_window(stored);
        let hash = self.hash(plain);
        let run = (self.table).find(widen(hash), |run| run.is_of(entries, (hash, plain)));
        run.map_or(&[], |run| &run.slots)
    }

    pub(super) fn insert<V>(&mut self, entries: &[Entry<V>], slot: Slot) {
        let key = &*entries[slot as usize].key;
        let (plain, hash) = (without_window(key), self.hash(without_window(key)));
        let is_it = |run: &Run| run.is_of(entries, (hash, plain));
        (self.table.entry(widen(hash), is_it, |run| widen(run.hash)))
            .and_modify(|run| run.slots.insert(run.place_of(entries, key), slot))
            .or_insert_with(|| Run {
                hash,
                slots: smallvec![slot],
            });
        self.windows += 1;
    }

    /// The entry must still have its key.
    pub(super) fn remove<V>(&mut self, entries: &[Entry<V>], slot: Slot) {
        let key = &*entries[slot as usize].key;
        let (plain, hash) = (without_window(key), self.hash(without_window(key)));
        let found = (self.table).find_entry(widen(hash), |run| run.is_of(entries, (hash, plain)));
        let mut found = found.ok().expect("every entry is in a run");
        let run = found.get_mut();
        run.slots.remove(run.place_of(entries, key));
        if run.slots.is_empty() {
            found.remove();
        }
        self.windows -= 1;
    }

    pub(super) fn prefetch<V>(&self, entries: &[Entry<V>], keys: &[&[u8]]) {
        let hashes = keys.iter().map(|key| widen(self.hash(&escaped(key))));
        prefetch_buckets(&self.table, hashes, |hash, run| {
            if widen(run.hash) == hash {
                prefetch(run.last(entries));
            }
        });
    }

    pub(super) fn memory_bytes(&self) -> usize {
        // A long run's list is on the heap, and may be half empty.
        let listed = self.windows - self.table.len();
        hash_table_bytes::<Run>(self.table.len()) + listed * 2 * size_of::<Slot>()
    }
}
