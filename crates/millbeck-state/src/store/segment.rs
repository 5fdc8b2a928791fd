//! The rows of a store that expire together. A key-value store has one segment.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Stamped, ValueCodec, value_bytes};
use crate::cache::{Cache, Packed, Slot};
use crate::{Error, Layout, MAX_KEY_BYTES, Result, Tree};

/// A tail's first records are counted exactly, by reading the disk.
const EXACTLY_COUNTED: u64 = 4096;
/// After them one in this many is, and stands for the next. A read costs more than all the rest.
const SAMPLE_INTERVAL: u64 = 64;
/// The room that a value is given before its length is known.
const SMALL_VALUE_BYTES: usize = 56;

pub(super) struct Segment<V> {
    pub(super) layout: Layout,
    pub(super) cache: Cache<V>,
    pub(super) packed: Packed,
    /// Made by the first checkpoint that has rows for it. A replay of old data passes through
    /// thousands of segments, and most never reach the disk.
    pub(super) tree: Option<Box<dyn Tree>>,
    /// Every row is in memory, so neither a miss nor a scan needs the tree.
    pub(super) complete: bool,
    /// Every window that is later than this is in the cache. So work at the front of time stays in
    /// memory, however much has been evicted behind it.
    pub(super) newest_cold: i64,
    /// Set while it is being loaded in full: the cache has every row below this key.
    pub(super) cold_from: Option<Vec<u8>>,
    /// None of its rows is in the changelog before this.
    pub(super) first_offset: i64,
    /// It was opened at a checkpoint, so what is restored into it is a tail.
    pub(super) reopened: bool,
    /// How many of the tail's keys were not in the cache, and whether the disk had the last sampled.
    tail_misses: (u64, bool),
    pub(super) rows: u64,
    pub(super) accesses: u64,
    pub(super) misses: u64,
    pub(super) bytes_read: AtomicU64,
    pub(super) bytes_written: u64,
}

impl<V> Segment<V> {
    pub(super) fn new(layout: Layout, first_offset: i64) -> Self {
        Self {
            layout,
            cache: Cache::new(),
            packed: Packed::default(),
            tree: None,
            complete: true,
            newest_cold: i64::MIN,
            cold_from: None,
            first_offset,
            reopened: false,
            tail_misses: (0, false),
            rows: 0,
            accesses: 0,
            misses: 0,
            bytes_read: AtomicU64::new(0),
            bytes_written: 0,
        }
    }

    pub(super) fn count_change(&mut self, had_row: bool, has_row: bool) {
        self.rows = (self.rows + u64::from(has_row)).saturating_sub(had_row.into());
    }

    pub(super) fn count_read(&self, key: &[u8], stored: &[u8]) {
        self.bytes_read
            .fetch_add((key.len() + stored.len()) as u64, Relaxed);
    }

    /// Counts a record that is about to be restored. A rebuild does not read the disk for this, and
    /// guesses: most keys are in a compacted changelog once.
    pub(super) fn count_restored(
        &mut self,
        key: &[u8],
        slot: Option<Slot>,
        has_row: bool,
    ) -> Result<()> {
        let had_row = match (slot, self.uncached()) {
            (Some(slot), _) => self.cache[slot].row.is_some(),
            (None, Some(tree)) if self.reopened => {
                let (misses, mut had_row) = self.tail_misses;
                if misses < EXACTLY_COUNTED || misses % SAMPLE_INTERVAL == 0 {
                    had_row = tree.get(key)?.is_some();
                }
                self.tail_misses = (misses + 1, had_row);
                had_row
            }
            (None, tree) => tree.is_some() && !has_row,
        };
        self.count_change(had_row, has_row);
        Ok(())
    }

    /// The tree, if it may have rows that are not in memory.
    #[inline]
    pub(super) fn uncached(&self) -> Option<&dyn Tree> {
        self.tree.as_deref().filter(|_| !self.complete)
    }

    #[inline]
    fn may_be_cold(&self, key: &[u8]) -> Result<bool> {
        Ok(self.layout.time_of(key)? <= self.newest_cold)
    }

    /// Finds a key's entry, if its row is in memory.
    #[inline]
    pub(super) fn find(&mut self, key: &[u8], codec: &dyn ValueCodec<V>) -> Result<Option<Slot>> {
        match self.cache.find(key) {
            Some(slot) => {
                self.cache[slot].reused = true;
                Ok(Some(slot))
            }
            None if self.packed.is_empty() || !self.may_be_cold(key)? => Ok(None),
            None => self.unpack(key, codec),
        }
    }

    /// Finds a key's entry, going to the disk if need be. A miss there is remembered too.
    #[inline]
    pub(super) fn load(&mut self, key: &[u8], codec: &dyn ValueCodec<V>) -> Result<Option<Slot>> {
        self.accesses += 1;
        if let Some(slot) = self.find(key, codec)? {
            return Ok(Some(slot));
        }
        let may_be_there = key.len() <= MAX_KEY_BYTES && self.may_be_cold(key)?;
        let Some(tree) = self.uncached().filter(|_| may_be_there) else {
            return Ok(None);
        };
        let stored = tree.get(key)?;
        self.misses += 1;
        let row = stored
            .as_deref()
            .map(|stored| decode_row(stored, codec))
            .transpose()?;
        let slot = self.cache.insert(key);
        if let (Some(row), Some(stored)) = (row, stored) {
            self.count_read(key, &stored);
            self.cache
                .charge(slot, value_bytes(codec, &row.value, stored.len()));
            self.cache[slot].row = Some(row);
            self.cache[slot].on_disk = true;
        }
        Ok(Some(slot))
    }
}

/// In a tree, a row is its big-endian timestamp and then its value.
fn begin_row(timestamp: i64, value_bytes: usize) -> Vec<u8> {
    let mut stored = Vec::with_capacity(size_of::<i64>() + value_bytes);
    stored.extend_from_slice(&timestamp.to_be_bytes());
    stored
}

pub(super) fn encode_row<V>(row: &Stamped<V>, codec: &dyn ValueCodec<V>) -> Result<Vec<u8>> {
    let mut stored = begin_row(row.timestamp, SMALL_VALUE_BYTES);
    (codec.encode(&row.value, &mut stored)).map_err(Error::Encode)?;
    Ok(stored)
}

/// The same, for a value that is already encoded.
pub(super) fn stored_row(row: Stamped<Cow<'_, [u8]>>) -> Vec<u8> {
    let mut stored = begin_row(row.timestamp, row.value.len());
    stored.extend_from_slice(&row.value);
    stored
}

pub(super) fn decode_row<V>(stored: &[u8], codec: &dyn ValueCodec<V>) -> Result<Stamped<V>> {
    let (timestamp, value) = stored
        .split_first_chunk()
        .ok_or(Error::Unreadable("a stored row"))?;
    let value = codec.decode(value).map_err(Error::Decode)?;
    Ok(Stamped {
        value,
        timestamp: i64::from_be_bytes(*timestamp),
    })
}
