//! Giving memory back: rows are packed while that gains enough, and only then left to the disk.

use super::segment::{Segment, decode_row, encode_row};
use super::{Durable, Store, ValueCodec, value_bytes};
use crate::cache::{Entry, MAX_PACKED_BYTES, PackedRow, Slot};
use crate::{Layout, Result};

impl<V: Clone> Store<V> {
    pub(super) fn make_room(&mut self) -> Result<()> {
        assert!(
            self.open.is_empty() && self.sealed.is_empty(),
            "only what is committed can be evicted"
        );
        let before = self.memory_bytes();
        (self.open, self.sealed, self.most_changes) = (Vec::new(), Vec::new(), 0);
        for segment in self.segments.values_mut() {
            segment.pack(&*self.codec)?;
        }
        let is_vast = |segment: &Segment<V>| segment.packed.memory_bytes() > MAX_PACKED_BYTES;
        if self.memory_bytes() > before - before / 6 || self.segments.values().any(is_vast) {
            self.write_checkpoint()?;
            for segment in self.segments.values_mut() {
                segment.complete &= segment.packed.is_empty();
                segment.packed.shed();
            }
        }
        Ok(())
    }
}

impl<V> Segment<V> {
    /// Packs at least half of the cache. The newest windows are the last to go, and then the rows that
    /// have been used again.
    fn pack(&mut self, codec: &dyn ValueCodec<V>) -> Result<()> {
        let (middle_time, newer) = self.middle_time()?;
        let (packed, mut room) = (&mut self.packed, self.cache.len() / 2 - newer);
        let (mut stored, mut outcome) = (Vec::new(), Ok(()));
        packed.reserve(self.cache.len());
        let mut pack = |entry: &Entry<V>| {
            self.newest_cold = self.newest_cold.max(self.layout.time_of(&entry.key)?);
            stored.clear();
            if let Some(row) = &entry.row {
                encode_row(row, codec, &mut stored)?;
            }
            // The memory of a miss is not worth keeping.
            if entry.row.is_some() || entry.unsaved {
                packed.insert(PackedRow {
                    key: &entry.key,
                    stored: entry.row.as_ref().map(|_| stored.as_slice()),
                    unsaved: entry.unsaved,
                    on_disk: entry.on_disk,
                });
            }
            Ok(())
        };
        self.cache.retain(|entry| {
            let is_reused = std::mem::take(&mut entry.reused);
            if (self.layout.time_of(&entry.key)).is_ok_and(|time| time > middle_time) {
                return true;
            }
            if is_reused && room > 0 {
                room -= 1;
                return true;
            }
            if outcome.is_ok() {
                outcome = pack(entry);
            }
            outcome.is_err()
        });
        self.packed.tidy();
        self.cold_from = None;
        outcome
    }

    /// The median time of the cache's windows, and how many are later.
    fn middle_time(&self) -> Result<(i64, usize)> {
        if self.layout == Layout::KeyValue || self.cache.len() == 0 {
            return Ok((i64::MAX, 0));
        }
        let time_of = |slot| self.layout.time_of(&self.cache[slot].key);
        let mut times = (self.cache.slots().map(time_of)).collect::<Result<Vec<_>>>()?;
        let (_, &mut middle, rest) = times.select_nth_unstable(self.cache.len() / 2);
        Ok((middle, rest.iter().filter(|&&time| time > middle).count()))
    }

    /// Moves a key's row back into the cache, if it is packed.
    pub(super) fn unpack(&mut self, key: &[u8], codec: &dyn ValueCodec<V>) -> Result<Option<Slot>> {
        let Some(place) = self.packed.find(key) else {
            return Ok(None);
        };
        let packed = self.packed.row(place);
        let row = packed.stored.map(|stored| decode_row(stored, codec));
        let (row, slot) = (row.transpose()?, self.cache.insert(key));
        if let (Some(row), Some(stored)) = (&row, packed.stored) {
            self.cache
                .charge(slot, value_bytes(codec, &row.value, stored.len()));
        }
        let entry = &mut self.cache[slot];
        (entry.row, entry.unsaved, entry.on_disk) = (row, packed.unsaved, packed.on_disk);
        self.packed.remove(place);
        Ok(Some(slot))
    }
}
