//! Plain counters of what a store does.

use std::mem::take;

use super::Store;

/// A store's size, and its traffic since that was [last taken](crate::Durable::take_stats).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct StoreStats {
    /// The rows at the last seal, with windows whose segment has yet to expire. It can be too high
    /// once a store that does not fit in memory has been rebuilt from its changelog.
    pub keys: u64,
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
    pub(super) fn sum_stats(&mut self) -> StoreStats {
        let mut sum = StoreStats::default();
        for segment in self.segments.values_mut() {
            let misses = take(&mut segment.misses);
            sum.keys += segment.rows;
            sum.cache_hits += take(&mut segment.accesses) - misses;
            sum.cache_misses += misses;
            sum.bytes_read += segment.bytes_read.take();
            sum.bytes_written += take(&mut segment.bytes_written);
        }
        sum
    }
}
