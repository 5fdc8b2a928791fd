//! Giving memory back: rows are packed while that gains enough, then compressed, and only then left to
//! the disk.

use super::segment::Segment;
use super::{Durable, Stamped, Store, ValueCodec, value_bytes};
use crate::cache::{Entry, Intake, MAX_PACKED_BYTES, PackedRow, Slot};
use crate::{Error, Layout, Result};

struct Policy {
    /// An eviction must free one part in this many.
    least_gain: usize,
    compresses: bool,
    /// Failing that, one packed row in this many goes.
    shed_share: usize,
}

/// Any row may be needed next, and a read from the disk costs as much as packing dozens.
const FOR_KEYS: Policy = Policy {
    least_gain: 16,
    compresses: true,
    shed_share: 4,
};

/// Old windows are seldom read, and must not crowd the newest out of the cache: a scan of packed rows
/// sorts them.
const FOR_WINDOWS: Policy = Policy {
    least_gain: 6,
    compresses: false,
    shed_share: 2,
};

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
        let policy = match self.config.layout {
            Layout::KeyValue => FOR_KEYS,
            Layout::Windowed { .. } => FOR_WINDOWS,
        };
        let is_vast = |segment: &Segment<V>| segment.packed.memory_bytes() > MAX_PACKED_BYTES;
        let is_tight = |store: &Self| {
            store.memory_bytes() > before - before / policy.least_gain
                || store.segments.values().any(is_vast)
        };
        if policy.compresses && is_tight(self) {
            (self.segments.values_mut()).for_each(|segment| segment.packed.compress());
        }
        if is_tight(self) {
            // The tree is compacted after every few checkpoints, so small ones cost far more for each row.
            if !(self.segments.values()).all(|it| it.packed.can_shed(policy.shed_share)) {
                self.write_checkpoint()?;
            }
            for segment in self.segments.values_mut() {
                segment.complete &= segment.packed.is_empty();
                segment.packed.shed(policy.shed_share);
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
        let mut room = self.cache.len() / 2 - newer;
        let (mut value, mut outcome) = (Vec::new(), Ok(()));
        let mut pack = |packed: &mut Intake<'_>, entry: &Entry<V>, time: i64| {
            self.newest_cold = self.newest_cold.max(time);
            value.clear();
            if let Some(row) = &entry.row {
                (codec.encode(&row.value, &mut value)).map_err(Error::Encode)?;
            }
            // The memory of a miss is not worth keeping.
            if entry.row.is_some() || entry.unsaved {
                let row = PackedRow {
                    key: &entry.key,
                    unsaved: entry.unsaved,
                    on_disk: entry.on_disk,
                };
                let value = entry.row.as_ref().map(|row| Stamped {
                    value: value.as_slice(),
                    timestamp: row.timestamp,
                });
                packed.insert(row, value);
            }
            Ok(())
        };
        self.packed.take_in(self.cache.len(), |packed| {
            self.cache.retain(|entry| {
                let (is_reused, time) = (
                    std::mem::take(&mut entry.reused),
                    self.layout.time_of(&entry.key),
                );
                if time.as_ref().is_ok_and(|&time| time > middle_time) {
                    return true;
                }
                if is_reused && room > 0 {
                    room -= 1;
                    return true;
                }
                if outcome.is_ok() {
                    outcome = time.and_then(|time| pack(packed, entry, time));
                }
                outcome.is_err()
            });
        });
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
        let (mut row, mut charge) = (None, 0);
        if let Some(Stamped { value, timestamp }) = self.packed.value(place) {
            let (encoded_bytes, value) =
                (value.len(), codec.decode(&value).map_err(Error::Decode)?);
            charge = value_bytes(codec, &value, encoded_bytes);
            row = Some(Stamped { value, timestamp });
        }
        let (packed, slot) = (self.packed.row(place), self.cache.insert(key));
        self.cache.charge(slot, charge);
        let entry = &mut self.cache[slot];
        (entry.row, entry.unsaved, entry.on_disk) = (row, packed.unsaved, packed.on_disk);
        self.packed.remove(place);
        Ok(Some(slot))
    }
}
