//! A typed write-back cache in front of a tree on disk.
//!
//! A row can have three versions: *current*, *sealed* (its commit is in flight) and *committed*. The
//! cache holds the current one. The first write after a seal keeps what it replaced in a list of
//! changes, and that list serves three ends: it says what to log, it gives the `old` of a coalesced
//! update, and it lets queries and checkpoints see the committed version while work goes on.

mod checkpoint;
mod durable;
mod eviction;
mod scan;
mod segment;
mod stats;
mod warming;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use checkpoint::{checkpoint_offset, remove_store};
pub use durable::{ChangelogRecord, Durable};
pub use scan::{Direction, KeyRange};
use segment::Segment;
pub use stats::StoreStats;

use crate::cache::{ALLOCATION_BYTES, Entry, NO_CHANGE, PREFETCH_DISTANCE, Slot, prefetch};
use crate::{BoxError, Disk, Error, Layout, MAX_KEY_BYTES, Result};

/// A value with the timestamp of the record that made it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stamped<V> {
    /// The value.
    pub value: V,
    /// Milliseconds since 1970.
    pub timestamp: i64,
}

/// Turns a store's values into bytes and back.
pub trait ValueCodec<V>: Send + Sync {
    /// Appends the value's bytes.
    fn encode(&self, value: &V, out: &mut Vec<u8>) -> Result<(), BoxError>;

    /// Reads a value from all of `bytes`.
    fn decode(&self, bytes: &[u8]) -> Result<V, BoxError>;

    /// The heap memory behind a value, if known. Otherwise it is charged by its encoded length.
    fn heap_bytes(&self, _value: &V) -> Option<usize> {
        None
    }
}

/// Which version of its rows a read sees.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Version {
    /// With every write so far. This is what operators see.
    Current,
    /// As of the last commit that has landed. This is what queries see.
    Committed,
}

/// Where a store lives, and what kind it is.
#[derive(Clone)]
pub struct StoreConfig {
    /// The store's name on its disk. It has no `.`.
    pub name: String,
    /// The kind of store.
    pub layout: Layout,
    /// The disk for its checkpoints.
    pub disk: Arc<dyn Disk>,
}

/// One key's net change since the last seal.
#[derive(Debug)]
pub struct ChangeRef<'a, V> {
    /// The stored key.
    pub key: &'a [u8],
    /// The row at the last seal.
    pub old: Option<&'a Stamped<V>>,
    /// The row now.
    pub new: Option<&'a Stamped<V>>,
}

struct Change<V> {
    segment: i64,
    /// `None` once a row has come and gone without anyone having seen it.
    slot: Option<Slot>,
    before: Option<Stamped<V>>,
}

/// The clock that expires windows, in each version.
#[derive(Clone, Copy)]
struct Clocks {
    current: i64,
    sealed: i64,
    committed: i64,
}

impl Clocks {
    fn at(time: i64) -> Self {
        Self {
            current: time,
            sealed: time,
            committed: time,
        }
    }
}

/// Rows by key. A key's identity and order are its bytes.
pub struct Store<V> {
    config: StoreConfig,
    codec: Arc<dyn ValueCodec<V>>,
    segments: BTreeMap<i64, Segment<V>>,
    open: Vec<Change<V>>,
    sealed: Vec<Change<V>>,
    /// Those of the sealed changes that are deletions.
    sealed_deletions: Vec<(i64, Slot)>,
    /// The longest that the two lists have been. They keep that memory until an eviction.
    most_changes: usize,
    clocks: Clocks,
    committed_offset: i64,
    checkpoint_offset: i64,
    /// What a value is charged until it has been encoded: the same as the last one.
    typical_value_bytes: usize,
}

impl<V: Clone> Store<V> {
    /// Opens a store at its last checkpoint, or empty. See [`Durable`] for bringing it up to date.
    pub fn open(config: StoreConfig, codec: Arc<dyn ValueCodec<V>>) -> Result<Self> {
        let mut store = Self {
            config,
            codec,
            segments: BTreeMap::new(),
            open: Vec::new(),
            sealed: Vec::new(),
            sealed_deletions: Vec::new(),
            most_changes: 0,
            clocks: Clocks::at(i64::MIN),
            committed_offset: 0,
            checkpoint_offset: 0,
            typical_value_bytes: 64,
        };
        store.load_checkpoint()?;
        Ok(store)
    }

    /// The current row of a key.
    pub fn get(&mut self, key: &[u8]) -> Result<Option<&Stamped<V>>> {
        let segment = self.visible_segment(key, Version::Current)?;
        let Some(segment) = segment.and_then(|id| self.segments.get_mut(&id)) else {
            return Ok(None);
        };
        let slot = segment.load(key, &*self.codec)?;
        Ok(slot.and_then(|slot| segment.cache[slot].row.as_ref()))
    }

    /// As [`get`](Self::get), if that needs no change to the cache. Such reads can run side by side, and
    /// are not counted in the store's figures.
    pub fn peek(&self, key: &[u8]) -> Option<Option<&Stamped<V>>> {
        let id = self.visible_segment(key, Version::Current).ok()?;
        let Some(segment) = id.and_then(|id| self.segments.get(&id)) else {
            return Some(None);
        };
        match segment.cache.find(key).map(|slot| &segment.cache[slot]) {
            // An entry must first be marked as reused, or the next eviction would take it.
            Some(entry) => entry.reused.then_some(entry.row.as_ref()),
            None => (segment.packed.is_empty() && segment.uncached().is_none()).then_some(None),
        }
    }

    /// The committed row of a key.
    pub fn get_committed(&mut self, key: &[u8]) -> Result<Option<&Stamped<V>>> {
        let id = self.visible_segment(key, Version::Committed)?;
        let Some((id, segment)) = id.and_then(|id| Some((id, self.segments.get_mut(&id)?))) else {
            return Ok(None);
        };
        let slot = segment.load(key, &*self.codec)?;
        Ok(slot.and_then(|slot| {
            self.row(
                id,
                slot,
                &self.segments[&id].cache[slot],
                Version::Committed,
            )
        }))
    }

    /// Changes a key's row in place. Leaving `None` deletes it.
    ///
    /// # Errors
    ///
    /// If the key is too long, if its window has expired, or if its row cannot be read from disk.
    pub fn update<R>(
        &mut self,
        key: &[u8],
        change: impl FnOnce(&mut Option<Stamped<V>>) -> R,
    ) -> Result<R> {
        if key.len() > MAX_KEY_BYTES {
            return Err(Error::KeyTooLong(key.len()));
        }
        let Some(id) = self.visible_segment(key, Version::Current)? else {
            return Err(Error::Expired(self.config.layout.time_of(key)?));
        };
        let segment = self
            .segments
            .entry(id)
            .or_insert_with(|| Segment::new(self.config.layout, self.committed_offset));
        let slot = segment.load(key, &*self.codec)?.unwrap_or_else(|| {
            let slot = segment.cache.insert(key);
            segment.cache.charge(slot, self.typical_value_bytes);
            slot
        });
        let entry = &mut segment.cache[slot];
        if entry.open_change == NO_CHANGE {
            entry.open_change = self.open.len() as u32;
            self.open.push(Change {
                segment: id,
                slot: Some(slot),
                before: entry.row.clone(),
            });
        }
        let result = change(&mut entry.row);
        // A busy session moves with each record. Its past places must not pile up for scans to cross.
        if entry.row.is_none() && !entry.unsaved && !entry.on_disk {
            self.open[entry.open_change as usize].slot = None;
            segment.cache.remove(slot);
        }
        Ok(result)
    }

    /// Replaces a key's row, and returns the one it had. It fails as [`Store::update`] does.
    pub fn put(&mut self, key: &[u8], row: Option<Stamped<V>>) -> Result<Option<Stamped<V>>> {
        self.update(key, |stored| std::mem::replace(stored, row))
    }

    /// Moves the clock by which windows expire. It never goes back.
    pub fn advance_clock(&mut self, time: i64) {
        self.clocks.current = self.clocks.current.max(time);
    }

    /// Moves the clock to a key's window, but not past `limit`, and says whether that key may be written.
    pub fn admit(&mut self, key: &[u8], limit: i64) -> Result<bool> {
        if self.config.layout != Layout::KeyValue {
            self.advance_clock(self.config.layout.time_of(key)?.min(limit));
        }
        Ok(self.visible_segment(key, Version::Current)?.is_some())
    }

    /// How many places [`Store::change`] has.
    pub fn change_count(&self) -> usize {
        self.open.len()
    }

    /// A change since the last seal, in the order of first writes, unless it came to nothing.
    pub fn change(&self, index: usize) -> Option<ChangeRef<'_, V>> {
        let change = self.open.get(index)?;
        prefetch_ahead(&self.segments, &self.open, index);
        let entry = &self.segments[&change.segment].cache[change.slot?];
        let (old, new) = (change.before.as_ref(), entry.row.as_ref());
        (old.is_some() || new.is_some()).then_some(ChangeRef {
            key: &entry.key,
            old,
            new,
        })
    }

    pub(crate) fn oldest_visible(&self, version: Version) -> i64 {
        self.config.layout.oldest_visible(match version {
            Version::Current => self.clocks.current,
            Version::Committed => self.clocks.committed,
        })
    }

    #[inline]
    fn visible_segment(&self, key: &[u8], version: Version) -> Result<Option<i64>> {
        let layout = self.config.layout;
        let time = layout.time_of(key)?;
        Ok((time >= self.oldest_visible(version)).then(|| layout.segment_of(time)))
    }

    fn row<'a>(
        &'a self,
        segment: i64,
        slot: Slot,
        entry: &'a Entry<V>,
        version: Version,
    ) -> Option<&'a Stamped<V>> {
        if version == Version::Current {
            return entry.row.as_ref();
        }
        let sealed = self.sealed.get(entry.sealed_change as usize);
        let sealed = sealed.filter(|change| (change.segment, change.slot) == (segment, Some(slot)));
        let oldest = sealed.or_else(|| self.open.get(entry.open_change as usize));
        oldest.map_or(&entry.row, |change| &change.before).as_ref()
    }
}

/// Changes point all over a large cache, so whoever walks them asks for a later one's entry.
#[inline]
fn prefetch_ahead<V>(segments: &BTreeMap<i64, Segment<V>>, changes: &[Change<V>], index: usize) {
    if let Some(change) = changes.get(index + PREFETCH_DISTANCE)
        && let (Some(slot), Some(segment)) = (change.slot, segments.get(&change.segment))
    {
        prefetch(&segment.cache[slot]);
    }
}

/// What a decoded value costs the memory budget, beyond its place in the cache.
fn value_bytes<V>(codec: &dyn ValueCodec<V>, value: &V, encoded_bytes: usize) -> usize {
    match codec.heap_bytes(value).unwrap_or(encoded_bytes) {
        0 => 0,
        bytes => bytes + ALLOCATION_BYTES,
    }
}
