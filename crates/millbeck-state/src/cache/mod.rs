//! Decoded rows in memory, found by hash and, once somebody scans, in key order or by their plain key.
//!
//! Entries sit in one vector, so a slot number names an entry until the next [`Cache::retain`].

mod key;
mod packed;
mod prefetch;
mod runs;

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::ops::{Bound, Index, IndexMut};

use hashbrown::HashTable;
use key::Key;
pub(crate) use key::key_prefix;
pub(crate) use packed::{Intake, MAX_PACKED_BYTES, Packed, PackedRow, Place};
use prefetch::prefetch_buckets;
pub(crate) use prefetch::{PREFETCH_DISTANCE, WORTH_PREFETCHING};
pub use prefetch::{PREFETCH_KEYS, prefetch};
use runs::Runs;

use crate::Stamped;

/// What the allocator adds to a block, roughly.
pub(crate) const ALLOCATION_BYTES: usize = 16;
/// A key and a slot in a B-tree whose nodes are half to two-thirds full.
const ORDERED_ENTRY_BYTES: usize = 64;

pub(crate) type Slot = u32;

pub(crate) type Bounds<'a> = (Bound<&'a [u8]>, Bound<&'a [u8]>);

/// An index into a list of changes that no list is long enough to have.
pub(crate) const NO_CHANGE: u32 = u32::MAX;

pub(crate) struct Entry<V> {
    pub(crate) key: Key,
    /// The current version. `None` is a deletion, or the memory of a miss.
    pub(crate) row: Option<Stamped<V>>,
    /// Its place among the store's open changes.
    pub(crate) open_change: u32,
    /// Its place among the sealed changes, if the change there points back at it.
    pub(crate) sealed_change: u32,
    value_bytes: u32,
    /// It was sealed or restored since the last checkpoint.
    pub(crate) unsaved: bool,
    /// The tree may have a row of this key.
    pub(crate) on_disk: bool,
    /// It was used again since it came in, or since the last eviction.
    pub(crate) reused: bool,
    vacant: bool,
}

impl<V> Entry<V> {
    #[inline]
    fn new(key: &[u8], vacant: bool) -> Self {
        Self {
            key: Key::new(key),
            row: None,
            open_change: NO_CHANGE,
            sealed_change: NO_CHANGE,
            value_bytes: 0,
            unsaved: false,
            on_disk: false,
            reused: false,
            vacant,
        }
    }

    fn heap_bytes(&self) -> usize {
        self.key.heap_bytes() + self.value_bytes as usize
    }
}

pub(crate) struct Cache<V> {
    entries: Vec<Entry<V>>,
    vacant: Vec<Slot>,
    hasher: foldhash::fast::RandomState,
    /// Half of each key's hash is kept, so that growing the table never visits the entries.
    by_hash: HashTable<(u32, Slot)>,
    /// Built by the first scan, since most stores are never scanned.
    by_key: Option<BTreeMap<Key, Slot>>,
    /// Built by the first scan of one key's windows.
    runs: Option<Runs>,
    heap_bytes: usize,
}

/// hashbrown takes the bucket from a hash's low bits and a tag from its top ones.
#[inline]
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_0000_0001)
}

/// It is worked out, and not measured: after removals a table grows at moments that depend on the
/// hasher's random seed, and evictions must not.
fn hash_table_bytes<T>(count: usize) -> usize {
    usize::from(count > 0) * (count * 8 / 7).next_power_of_two() * (size_of::<T>() + 1)
}

/// The part of a list in key order that lies within bounds.
#[inline]
fn within<'a>(
    sorted: &'a [u32],
    (from, to): Bounds<'_>,
    key: impl Fn(u32) -> &'a [u8],
) -> &'a [u32] {
    let rest = &sorted[sorted.partition_point(|&item| match from {
        Bound::Included(from) => key(item) < from,
        Bound::Excluded(from) => key(item) <= from,
        Bound::Unbounded => false,
    })..];
    let is_within = |&item: &u32| match to {
        Bound::Included(to) => key(item) <= to,
        Bound::Excluded(to) => key(item) < to,
        Bound::Unbounded => true,
    };
    // Most ranges are short, so the end is looked for near the start.
    let mut reach = 1;
    while rest.get(reach - 1).is_some_and(is_within) {
        reach *= 2;
    }
    let (known, doubtful) = rest[..rest.len().min(reach - 1)].split_at(reach / 2);
    &rest[..known.len() + doubtful.partition_point(is_within)]
}

impl<V> Cache<V> {
    pub(crate) fn new() -> Self {
        Self {
            entries: Vec::new(),
            vacant: Vec::new(),
            hasher: foldhash::fast::RandomState::default(),
            by_hash: HashTable::new(),
            by_key: None,
            runs: None,
            heap_bytes: 0,
        }
    }

    #[inline]
    fn hash(&self, key: &[u8]) -> u32 {
        self.hasher.hash_one(key) as u32
    }

    #[inline]
    pub(crate) fn find(&self, key: &[u8]) -> Option<Slot> {
        let hash = self.hash(key);
        let found = self.by_hash.find(widen(hash), |&(other, slot)| {
            other == hash && *self[slot].key == *key
        });
        found.map(|&(_, slot)| slot)
    }

    /// Adds an entry without a row, for a key that has none.
    pub(crate) fn insert(&mut self, key: &[u8]) -> Slot {
        let entry = Entry::new(key, false);
        self.heap_bytes += entry.heap_bytes();
        let slot = if let Some(slot) = self.vacant.pop() {
            self[slot] = entry;
            slot
        } else {
            self.entries.push(entry);
            Slot::try_from(self.entries.len() - 1).expect("eviction keeps a cache far smaller")
        };
        self.add_to_indexes(slot);
        slot
    }

    fn add_to_indexes(&mut self, slot: Slot) {
        let key = &self.entries[slot as usize].key;
        let hash = self.hash(key);
        self.by_hash
            .insert_unique(widen(hash), (hash, slot), |&(hash, _)| widen(hash));
        if let Some(by_key) = &mut self.by_key {
            by_key.insert(key.clone(), slot);
        }
        if let Some(runs) = &mut self.runs {
            runs.insert(&self.entries, slot);
        }
    }

    pub(crate) fn remove(&mut self, slot: Slot) {
        if let Some(runs) = &mut self.runs {
            runs.remove(&self.entries, slot);
        }
        let entry = std::mem::replace(&mut self[slot], Entry::new(&[], true));
        let hash = widen(self.hash(&entry.key));
        let found = self.by_hash.find_entry(hash, |&(_, other)| other == slot);
        found.expect("every entry is in the hash table").remove();
        if let Some(by_key) = &mut self.by_key {
            by_key.remove(&entry.key);
        }
        self.heap_bytes -= entry.heap_bytes();
        self.vacant.push(slot);
    }

    /// Records how much memory lies behind an entry's value.
    #[inline]
    pub(crate) fn charge(&mut self, slot: Slot, value_bytes: usize) {
        let value_bytes = u32::try_from(value_bytes).unwrap_or(u32::MAX);
        let before = std::mem::replace(&mut self[slot].value_bytes, value_bytes);
        self.heap_bytes = self.heap_bytes + value_bytes as usize - before as usize;
    }

    /// Drops entries and gives their memory back. All slot numbers change.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&mut Entry<V>) -> bool) {
        self.entries
            .retain_mut(|entry| !entry.vacant && keep(entry));
        self.entries.shrink_to_fit();
        self.vacant = Vec::new();
        (self.by_key, self.runs) = (None, None);
        self.by_hash = HashTable::with_capacity(self.entries.len());
        self.heap_bytes = self.entries.iter().map(Entry::heap_bytes).sum();
        for slot in 0..self.entries.len() {
            self.add_to_indexes(slot as Slot);
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.by_hash.len()
    }

    pub(crate) fn slots(&self) -> impl Iterator<Item = Slot> {
        (0..self.entries.len() as Slot).filter(|&slot| !self[slot].vacant)
    }

    /// Must be called before [`Cache::range`].
    pub(crate) fn keep_in_order(&mut self) {
        if self.by_key.is_none() {
            self.by_key = Some(
                self.slots()
                    .map(|slot| (self[slot].key.clone(), slot))
                    .collect(),
            );
        }
    }

    pub(crate) fn range(&self, bounds: Bounds<'_>) -> impl DoubleEndedIterator<Item = Slot> {
        let by_key = self.by_key.as_ref().expect("the cache is kept in order");
        by_key.range::<[u8], _>(bounds).map(|(_, &slot)| slot)
    }

    /// Must be called before [`Cache::windows_beside`].
    #[inline]
    pub(crate) fn keep_runs(&mut self) {
        if self.runs.is_none() {
            let mut runs = Runs::default();
            self.slots()
                .for_each(|slot| runs.insert(&self.entries, slot));
            self.runs = Some(runs);
        }
    }

    /// As [`Cache::range`], among the windows of the plain key that `stored` has.
    #[inline]
    pub(crate) fn windows_beside(&self, stored: &[u8], bounds: Bounds<'_>) -> &[Slot] {
        let runs = self.runs.as_ref().expect("the cache keeps runs");
        let slots = runs.beside(&self.entries, stored);
        within(slots, bounds, |slot| &self[slot].key)
    }

    pub(crate) fn has_runs(&self) -> bool {
        self.runs.is_some()
    }

    /// Prepares for lookups of these keys or, if it keeps runs, of their windows.
    pub(crate) fn prefetch(&self, keys: &[&[u8]]) {
        if let Some(runs) = &self.runs {
            return runs.prefetch(&self.entries, keys);
        }
        let hashes = keys.iter().map(|key| widen(self.hash(key)));
        prefetch_buckets(&self.by_hash, hashes, |hash, &(other, slot)| {
            if widen(other) == hash {
                prefetch(&self[slot]);
            }
        });
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        // The vector's spare capacity is never touched, so it takes no pages.
        self.entries.len() * size_of::<Entry<V>>()
            + hash_table_bytes::<(u32, Slot)>(self.entries.len())
            + self
                .by_key
                .as_ref()
                .map_or(0, |by_key| by_key.len() * ORDERED_ENTRY_BYTES)
            + self.runs.as_ref().map_or(0, Runs::memory_bytes)
            + self.heap_bytes
    }
}

impl<V> Index<Slot> for Cache<V> {
    type Output = Entry<V>;

    #[inline]
    fn index(&self, slot: Slot) -> &Entry<V> {
        &self.entries[slot as usize]
    }
}

impl<V> IndexMut<Slot> for Cache<V> {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut Entry<V> {
        &mut self.entries[slot as usize]
    }
}
