//! Bringing a reopened window store back into memory.
//!
//! A scan must ask the tree unless the cache has every row, and after a restart it has none. So each
//! scan of such a segment also loads a few rows, until all are there. That is gradual enough for the
//! memory budget to have its say: an eviction ends it.

use std::ops::Bound;

use super::segment::{Segment, decode_row};
use super::{Direction, ValueCodec, value_bytes};
use crate::Result;

const ROWS_PER_SCAN: usize = 256;

impl<V> Segment<V> {
    pub(super) fn warm(&mut self, codec: &dyn ValueCodec<V>) -> Result<()> {
        let (Some(from), Some(tree)) = (self.cold_from.take(), &self.tree) else {
            return Ok(());
        };
        let cold = (Bound::Included(from.as_slice()), Bound::Unbounded);
        for (count, stored) in tree.range(cold, Direction::Forward).enumerate() {
            let (key, stored) = stored?;
            if count == ROWS_PER_SCAN {
                self.cold_from = Some(key);
                return Ok(());
            }
            if self.cache.find(&key).is_none() {
                let (row, slot) = (decode_row(&stored, codec)?, self.cache.insert(&key));
                self.cache
                    .charge(slot, value_bytes(codec, &row.value, stored.len()));
                (self.cache[slot].row, self.cache[slot].on_disk) = (Some(row), true);
            }
        }
        (self.complete, self.newest_cold) = (true, i64::MIN);
        Ok(())
    }
}
