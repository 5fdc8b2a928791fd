//! Plain counters of what a store does.

use std::mem::take;

use super::{Store, Version};

/// A store's size, and its traffic since that was [last taken](crate::Durable::take_stats).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct StoreStats {
    /// The rows at the last seal, with windows whose segment has yet to expire. It is an estimate
    /// once much of a changelog has been replayed into a store that is not all in memory.
    pub keys: u64,
    /// The size of its files.
    pub disk_bytes: u64,
    /// Accesses by key that the cache answered.
    pub cache_hits: u64,
    /// Accesses by key that went to the disk.
    pub cache_misses: u64,
    /// The keys and values read from the disk.
    pub bytes_read: u64,
    /// The keys and values written to the disk.
    pub bytes_written: u64,
}

impl<V> Store<V> {
    /// The number of rows, from a running count. For the committed version that is as of the last seal.
    pub fn approximate_count(&self, version: Version) -> u64 {
        let mut count: u64 = self.segments.values().map(|segment| segment.rows).sum();
        for change in self.open.iter().filter(|_| version == Version::Current) {
            let cache = &self.segments[&change.segment].cache;
            let has_row = change.slot.is_some_and(|slot| cache[slot].row.is_some());
            count = (count + u64::from(has_row)).saturating_sub(change.before.is_some().into());
        }
        count
    }

    pub(super) fn sum_stats(&mut self) -> StoreStats {
        let mut sum = StoreStats::default();
        for segment in self.segments.values_mut() {
            let misses = take(&mut segment.misses);
            sum.keys += segment.rows;
            sum.disk_bytes += segment.tree.as_ref().map_or(0, |tree| tree.disk_bytes());
            sum.cache_hits += take(&mut segment.accesses) - misses;
            sum.cache_misses += misses;
            sum.bytes_read += take(segment.bytes_read.get_mut());
            sum.bytes_written += take(&mut segment.bytes_written);
        }
        sum
    }
}
