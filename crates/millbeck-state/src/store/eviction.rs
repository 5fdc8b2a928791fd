//! Giving memory back: rows are packed while that gains enough, and only then left to the disk.

use super::segment::{Segment, decode_row, encode_row};
use super::{Durable, Store, ValueCodec, value_bytes};
use crate::Result;
use crate::cache::{Entry, MAX_PACKED_BYTES, PackedRow, Slot};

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
    /// Packs at least half of the cache. Rows that have been used again are the last to go.
    fn pack(&mut self, codec: &dyn ValueCodec<V>) -> Result<()> {
        let (packed, mut room) = (&mut self.packed, self.cache.len() / 2);
        let (mut stored, mut outcome) = (Vec::new(), Ok(()));
        packed.reserve(self.cache.len());
        let mut pack = |entry: &Entry<V>| {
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
            if std::mem::take(&mut entry.reused) && room > 0 {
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
