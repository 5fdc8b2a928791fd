//! A store's side of committing and restoring. The changelog is its write-ahead log.
//!
//! A changelog key is a tag and then the stored key. The tag says what the record is, and so is also
//! its version.

use super::segment::Segment;
use super::{
    Change, Clocks, Stamped, Store, StoreStats, Version, prefetch_ahead, remove_store, value_bytes,
};
use crate::cache::{NO_CHANGE, WORTH_PREFETCHING};
use crate::{Error, Layout, Result};

const CLOCK_TAG: u8 = 0;
const ROW_TAG: u8 = 1;

/// One record of a changelog.
#[derive(Debug, Clone, Copy)]
pub struct ChangelogRecord<'a> {
    /// The key, by which the changelog may be compacted.
    pub key: &'a [u8],
    /// The value, or `None` for a deletion.
    pub value: Option<&'a [u8]>,
    /// The row's timestamp.
    pub timestamp: i64,
}

/// What the owner of a store does with it, whatever its values are.
///
/// After opening, replay the changelog from [`checkpoint_offset`](Self::checkpoint_offset) to its end
/// with [`restore`](Self::restore). Then [`seal`](Self::seal) and [`commit`](Self::commit) in turn. If
/// a commit fails, drop the store and open it again: nothing uncommitted ever reaches the disk.
pub trait Durable {
    /// The changelog offset up to which the disk is complete.
    fn checkpoint_offset(&self) -> i64;

    /// The changelog offset after the last record that was committed or restored.
    fn committed_offset(&self) -> i64;

    /// Applies the changelog's record at `offset`.
    fn restore(&mut self, offset: i64, record: ChangelogRecord<'_>) -> Result<()>;

    /// Whether there is anything to seal.
    fn has_changes(&self) -> bool;

    /// Hands over each changed key once. Writing may go on, towards the next seal.
    fn seal(&mut self, log: &mut dyn FnMut(ChangelogRecord<'_>)) -> Result<()>;

    /// Learns that the sealed changes have landed, and that the changelog now ends at `offset`.
    ///
    /// Returns an offset before which the changelog has only expired windows, if that has moved.
    fn commit(&mut self, offset: i64) -> Result<Option<i64>>;

    /// Writes the committed state to disk. No commit may be in flight.
    fn checkpoint(&mut self) -> Result<()>;

    /// Frees a sixteenth of its memory or more, with a checkpoint if need be. All changes must have been
    /// committed.
    fn evict(&mut self) -> Result<()>;

    /// Forgets everything, on disk too, so as to restore from the changelog's start.
    fn wipe(&mut self) -> Result<()>;

    /// Fails if its files have been found damaged. It must then be dropped and opened again.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Whether [`prefetch`](Self::prefetch) would gain anything.
    fn is_worth_prefetching(&self) -> bool {
        false
    }

    /// Learns which keys may be looked up next, so as to wait for their memory all at once.
    fn prefetch(&self, _keys: &[&[u8]]) {}

    /// The memory in use.
    fn memory_bytes(&self) -> usize;

    /// The part of that memory which is taken by changes that wait for the next seal.
    fn unsealed_bytes(&self) -> usize;

    /// Its size, and its traffic since the last call.
    fn take_stats(&mut self) -> StoreStats;
}

impl<V: Clone> Durable for Store<V> {
    fn checkpoint_offset(&self) -> i64 {
        self.checkpoint_offset
    }

    fn committed_offset(&self) -> i64 {
        self.committed_offset
    }

    fn restore(&mut self, offset: i64, record: ChangelogRecord<'_>) -> Result<()> {
        self.committed_offset = offset + 1;
        match record.key {
            [ROW_TAG, key @ ..] => self.restore_row(offset, key, record),
            [CLOCK_TAG] => {
                let time = record.value.and_then(|time| time.try_into().ok());
                let time = i64::from_be_bytes(time.ok_or(Error::Unreadable("a store's clock"))?);
                self.clocks = Clocks::at(self.clocks.current.max(time));
                self.drop_expired_segments().map(drop)
            }
            _ => Err(Error::Unreadable("a changelog record")),
        }
    }

    fn has_changes(&self) -> bool {
        !self.open.is_empty() || self.clocks.current != self.clocks.sealed
    }

    fn seal(&mut self, log: &mut dyn FnMut(ChangelogRecord<'_>)) -> Result<()> {
        assert!(self.sealed.is_empty(), "only one commit is in flight");
        std::mem::swap(&mut self.open, &mut self.sealed);
        self.most_changes = self.most_changes.max(self.sealed.len());
        if self.clocks.sealed != self.clocks.current {
            self.clocks.sealed = self.clocks.current;
            // A window may lie in the future, and a broker refuses a timestamp that does.
            log(ChangelogRecord {
                key: &[CLOCK_TAG],
                value: Some(&self.clocks.sealed.to_be_bytes()),
                timestamp: 0,
            });
        }
        let oldest_visible = self.oldest_visible(Version::Current);
        let (mut key, mut value) = (vec![ROW_TAG], Vec::new());
        for (index, change) in self.sealed.iter().enumerate() {
            prefetch_ahead(&self.segments, &self.sealed, index);
            let Some(slot) = change.slot else { continue };
            let segment = self.segments.get_mut(&change.segment);
            let segment = segment.expect("a segment with changes is not dropped");
            segment.count_change(change.before.is_some(), segment.cache[slot].row.is_some());
            let cache = &mut segment.cache;
            let entry = &mut cache[slot];
            (entry.open_change, entry.sealed_change, entry.unsaved) =
                (NO_CHANGE, index as u32, true);
            if self.config.layout.time_of(&entry.key)? < oldest_visible {
                continue;
            }
            key.truncate(1);
            key.extend_from_slice(&entry.key);
            if let Some(row) = &entry.row {
                value.clear();
                self.codec
                    .encode(&row.value, &mut value)
                    .map_err(Error::Encode)?;
                log(ChangelogRecord {
                    key: &key,
                    value: Some(&value),
                    timestamp: row.timestamp,
                });
                self.typical_value_bytes = value_bytes(&*self.codec, &row.value, value.len());
                cache.charge(slot, self.typical_value_bytes);
            } else {
                if let Some(before) = &change.before {
                    log(ChangelogRecord {
                        key: &key,
                        value: None,
                        timestamp: before.timestamp,
                    });
                }
                self.sealed_deletions.push((change.segment, slot));
            }
        }
        Ok(())
    }

    fn commit(&mut self, offset: i64) -> Result<Option<i64>> {
        assert!(offset >= self.committed_offset, "a changelog only grows");
        let commit_start = std::mem::replace(&mut self.committed_offset, offset);
        self.clocks.committed = self.clocks.sealed;
        self.sealed.clear();
        for (id, slot) in self.sealed_deletions.drain(..) {
            let cache = &mut self
                .segments
                .get_mut(&id)
                .expect("expiry comes after this")
                .cache;
            if cache[slot].open_change == NO_CHANGE && !cache[slot].on_disk {
                cache.remove(slot);
            }
        }
        // This commit's own records stay, since the clock is among them.
        Ok(self.drop_expired_segments()?.then(|| {
            self.segments
                .values()
                .map(|segment| segment.first_offset)
                .fold(commit_start, i64::min)
        }))
    }

    fn checkpoint(&mut self) -> Result<()> {
        self.write_checkpoint()
    }

    fn evict(&mut self) -> Result<()> {
        self.make_room()
    }

    fn wipe(&mut self) -> Result<()> {
        self.segments.clear();
        remove_store(&*self.config.disk, &self.config.name)?;
        *self = Self::open(self.config.clone(), self.codec.clone())?;
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let mut trees = self.segments.values().filter_map(|it| it.tree.as_ref());
        match trees.any(|tree| tree.is_damaged()) {
            true => Err(Error::Damaged("its files could not be read".to_owned())),
            false => Ok(()),
        }
    }

    fn is_worth_prefetching(&self) -> bool {
        self.segments_to_prefetch().next().is_some()
    }

    fn prefetch(&self, keys: &[&[u8]]) {
        for segment in self.segments_to_prefetch() {
            segment.cache.prefetch(keys);
            if segment.layout == Layout::KeyValue && !segment.packed.is_empty() {
                segment.packed.prefetch(keys);
            }
        }
    }

    fn memory_bytes(&self) -> usize {
        let changes = self.open.len().max(self.most_changes) + self.most_changes;
        let cached = self
            .segments
            .values()
            .map(|segment| segment.cache.memory_bytes() + segment.packed.memory_bytes());
        cached.sum::<usize>() + changes * self.change_bytes()
    }

    fn unsealed_bytes(&self) -> usize {
        self.open.len() * self.change_bytes()
    }

    fn take_stats(&mut self) -> StoreStats {
        self.sum_stats()
    }
}

impl<V: Clone> Store<V> {
    /// A window's stored key is not known ahead, so only its run can be. Most are in the last segments.
    fn segments_to_prefetch(&self) -> impl Iterator<Item = &Segment<V>> {
        self.segments.values().rev().take(2).filter(|segment| {
            (segment.layout == Layout::KeyValue || segment.cache.has_runs())
                && segment.cache.len() + segment.packed.len() >= WORTH_PREFETCHING
        })
    }

    fn change_bytes(&self) -> usize {
        size_of::<Change<V>>() + self.typical_value_bytes
    }

    fn restore_row(&mut self, offset: i64, key: &[u8], record: ChangelogRecord<'_>) -> Result<()> {
        let Some(id) = self.visible_segment(key, Version::Current)? else {
            return Ok(());
        };
        let segment = self
            .segments
            .entry(id)
            .or_insert_with(|| Segment::new(self.config.layout, offset));
        let slot = segment.find(key, &*self.codec)?;
        segment.count_restored(key, slot, record.value.is_some())?;
        let slot = slot.unwrap_or_else(|| {
            let slot = segment.cache.insert(key);
            segment.cache[slot].on_disk = !segment.complete;
            slot
        });
        let entry = &mut segment.cache[slot];
        entry.unsaved = true;
        match record.value {
            Some(bytes) => {
                let value = self.codec.decode(bytes).map_err(Error::Decode)?;
                let charge = value_bytes(&*self.codec, &value, bytes.len());
                entry.row = Some(Stamped {
                    value,
                    timestamp: record.timestamp,
                });
                segment.cache.charge(slot, charge);
            }
            None if entry.on_disk => entry.row = None,
            None => segment.cache.remove(slot),
        }
        Ok(())
    }

    /// Returns whether there were any.
    fn drop_expired_segments(&mut self) -> Result<bool> {
        let oldest_live = self
            .config
            .layout
            .segment_of(self.oldest_visible(Version::Committed));
        let mut dropped = false;
        while let Some(oldest) = self
            .segments
            .first_entry()
            .filter(|oldest| *oldest.key() < oldest_live)
        {
            let (id, segment) = oldest.remove_entry();
            if segment.tree.is_some() {
                self.config.disk.remove_tree(&self.config.tree_name(id))?;
            }
            dropped = true;
        }
        Ok(dropped)
    }
}
