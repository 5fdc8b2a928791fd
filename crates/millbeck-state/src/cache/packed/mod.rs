//! Rows as bytes, end to end: where the cache puts those that it has no room to keep decoded.
//!
//! A small row takes about a fifth of its decoded size here, and comes back in a tenth of the time of
//! a read from the tree. It may be unsaved, so packing needs no checkpoint. A key is never both here and
//! in the cache: using a row takes it out.
//!
//! When even that is too much, values are compressed one by one with FSST, by a table of the byte
//! strings that are common in them. That takes most of the names and punctuation out of JSON.

mod record;

use std::borrow::Cow;
use std::hash::BuildHasher;

use fsst::Compressor;
use hashbrown::HashTable;
pub(crate) use record::Place;
use record::{COMPRESSED, Extent, HOLE, ON_DISK, UNIT, UNSAVED, extent, key_at};

use super::{
    Bounds, PREFETCH_DISTANCE, hash_table_bytes, key_prefix, prefetch, prefetch_buckets, within,
};
use crate::Stamped;

/// Holes up to this size are filled again. Larger ones wait for the next sweep.
const MAX_REUSED_UNITS: usize = 256;
/// Far below what a [`Place`] can name, since one round of packing may come on top.
pub(crate) const MAX_PACKED_BYTES: usize = 2 << 30;
/// What a compressor's tables take, roughly.
const COMPRESSOR_BYTES: usize = 192 << 10;
/// How many values a compressor learns from.
const SAMPLE_ROWS: usize = 1024;

#[derive(Clone, Copy)]
pub(crate) struct PackedRow<'a> {
    pub(crate) key: &'a [u8],
    pub(crate) unsaved: bool,
    pub(crate) on_disk: bool,
}

#[derive(Default)]
pub(crate) struct Packed {
    bytes: Vec<u8>,
    hasher: foldhash::fast::RandomState,
    by_hash: HashTable<Place>,
    /// How many rows the table was last given room for.
    reserved: usize,
    /// Built by a scan, and dropped by a write. A hole keeps its key until it is filled.
    by_key: Option<Vec<Place>>,
    /// By their size in units.
    holes: Vec<Vec<Place>>,
    hole_bytes: usize,
    /// The time of the first row that it was given.
    base_time: i64,
    compressor: Option<Box<Compressor>>,
}

/// Rows on their way in, which cannot be found until the last has come.
pub(crate) struct Intake<'a> {
    packed: &'a mut Packed,
    /// With their hashes.
    unlisted: Vec<(u64, Place)>,
}

impl Intake<'_> {
    /// Adds a row, for a key that has none here.
    pub(crate) fn insert(&mut self, row: PackedRow<'_>, value: Option<Stamped<&[u8]>>) {
        let place = self.packed.write(row, value);
        (self.unlisted).push((self.packed.hasher.hash_one(row.key), place));
    }
}

/// Appends a record, whose value is compressed if that makes it shorter.
#[inline]
fn push_shortest(
    bytes: &mut Vec<u8>,
    compressor: Option<&Compressor>,
    flags: u8,
    key: &[u8],
    row: Option<(i64, &[u8])>,
) {
    if let (Some(compressor), Some((distance, value))) = (compressor, row) {
        let compressed = compressor.compress(value);
        if compressed.len() < value.len() {
            return record::push(
                bytes,
                flags | COMPRESSED,
                key,
                Some((distance, &compressed)),
            );
        }
    }
    record::push(bytes, flags, key, row);
}

impl Packed {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.by_hash.is_empty()
    }

    pub(crate) fn len(&self) -> usize {
        self.by_hash.len()
    }

    #[inline]
    pub(crate) fn row(&self, place: Place) -> PackedRow<'_> {
        let Extent { flags, key, .. } = extent(&self.bytes, place);
        PackedRow {
            key: &self.bytes[key],
            unsaved: flags & UNSAVED != 0,
            on_disk: flags & ON_DISK != 0,
        }
    }

    /// The encoded value. `None` is a deletion that the tree has yet to get.
    #[inline]
    pub(crate) fn value(&self, place: Place) -> Option<Stamped<Cow<'_, [u8]>>> {
        let Extent { flags, body, .. } = extent(&self.bytes, place);
        let (distance, value) = record::row_of(&self.bytes[body])?;
        Some(Stamped {
            timestamp: self.base_time.wrapping_add(distance),
            value: match self.compressor.as_ref().filter(|_| flags & COMPRESSED != 0) {
                Some(compressor) => compressor.decompressor().decompress(value).into(),
                None => value.into(),
            },
        })
    }

    pub(crate) fn find(&self, key: &[u8]) -> Option<Place> {
        let is_it = |&place: &Place| key_at(&self.bytes, place) == key;
        self.by_hash.find(self.hasher.hash_one(key), is_it).copied()
    }

    pub(crate) fn remove(&mut self, place: Place) {
        let Extent { key, units, .. } = extent(&self.bytes, place);
        let hash = self.hasher.hash_one(&self.bytes[key]);
        let found = self.by_hash.find_entry(hash, |&other| other == place);
        found.expect("every row is in the hash table").remove();
        self.bytes[place as usize * UNIT] = HOLE;
        self.hole_bytes += units * UNIT;
        if units <= MAX_REUSED_UNITS {
            if self.holes.len() <= units {
                self.holes.resize(units + 1, Vec::new());
            }
            self.holes[units].push(place);
        }
    }

    /// Lets `add` insert up to `count` rows.
    pub(crate) fn take_in(&mut self, count: usize, add: impl FnOnce(&mut Intake<'_>)) {
        // Growing in the order of the bytes is much quicker than in the table's.
        self.reserved = self.by_hash.len() + count;
        if self.reserved > self.by_hash.capacity() {
            self.reindex();
        }
        let mut intake = Intake {
            packed: self,
            unlisted: Vec::new(),
        };
        add(&mut intake);
        // In a loop of their own, the waits for the table's memory overlap.
        for (hash, place) in intake.unlisted {
            let rehash = |&place: &Place| self.hasher.hash_one(key_at(&self.bytes, place));
            self.by_hash.insert_unique(hash, place, rehash);
        }
        if self.hole_bytes > self.bytes.len() / 8 {
            self.sweep(0, None);
        }
    }

    /// Writes a row into a hole, or else at the end.
    fn write(&mut self, row: PackedRow<'_>, value: Option<Stamped<&[u8]>>) -> Place {
        let start = self.bytes.len();
        if let (0, Some(first)) = (start, &value) {
            self.base_time = first.timestamp;
        }
        let flags = (UNSAVED * u8::from(row.unsaved)) | (ON_DISK * u8::from(row.on_disk));
        let body = value.map(|it| (it.timestamp.wrapping_sub(self.base_time), it.value));
        let compressor = self.compressor.as_deref();
        push_shortest(&mut self.bytes, compressor, flags, row.key, body);
        let units = (self.bytes.len() - start) / UNIT;
        let place = match self.holes.get_mut(units).and_then(Vec::pop) {
            Some(hole) => {
                self.bytes.copy_within(start.., hole as usize * UNIT);
                self.bytes.truncate(start);
                self.hole_bytes -= units * UNIT;
                hole
            }
            None => Place::try_from(start / UNIT).expect("eviction keeps it far smaller"),
        };
        if let Some(&next) = self
            .holes
            .get(units)
            .and_then(|holes| holes.iter().nth_back(PREFETCH_DISTANCE))
        {
            self.prefetch_row(next);
        }
        self.by_key = None;
        place
    }

    fn reindex(&mut self) {
        // The old table goes first, so that the two never take memory together.
        self.by_hash = HashTable::new();
        let mut by_hash = HashTable::with_capacity(self.reserved);
        let hash = |&place: &Place| self.hasher.hash_one(key_at(&self.bytes, place));
        for place in self.places() {
            by_hash.insert_unique(hash(&place), place, hash);
        }
        self.by_hash = by_hash;
    }

    /// Compresses its values from now on, those that it has included, if there are enough to pay for that.
    pub(crate) fn compress(&mut self) {
        if self.compressor.is_some() || self.bytes.len() < 4 * COMPRESSOR_BYTES {
            return;
        }
        let sample = self.places().step_by(self.len() / SAMPLE_ROWS + 1);
        let bodies = sample.map(|place| &self.bytes[extent(&self.bytes, place).body]);
        let values = bodies.filter_map(record::row_of).map(|(_, value)| value);
        let compressor = Box::new(Compressor::train(&values.collect()));
        self.sweep(0, Some(&compressor));
        self.compressor = Some(compressor);
    }

    /// Whether one row in this many is saved.
    pub(crate) fn can_shed(&self, share: usize) -> bool {
        self.surplus(share) == self.len().div_ceil(share)
    }

    fn surplus(&self, share: usize) -> usize {
        let saved = self.places().filter(|&place| !self.row(place).unsaved);
        saved.take(self.len().div_ceil(share)).count()
    }

    /// Forgets the oldest rows that are saved, up to one row in this many.
    pub(crate) fn shed(&mut self, share: usize) {
        self.sweep(self.surplus(share), None);
        // Or its memory could never be given back.
        self.compressor.take_if(|_| self.by_hash.is_empty());
    }

    /// Moves the rows together, but for the first `surplus` that are saved, which go. None may yet be
    /// compressed if a `compressor` is given.
    fn sweep(&mut self, mut surplus: usize, compressor: Option<&Compressor>) {
        let (mut from, mut to, count) = (0, 0, self.len() - surplus);
        let mut rewritten = Vec::new();
        while from < self.bytes.len() {
            let Extent {
                flags,
                key,
                body,
                units,
            } = extent(&self.bytes, (from / UNIT) as Place);
            match flags {
                HOLE => {}
                _ if surplus > 0 && flags & UNSAVED == 0 => surplus -= 1,
                _ if compressor.is_some() => {
                    let (key, row) = (&self.bytes[key], record::row_of(&self.bytes[body]));
                    rewritten.clear();
                    push_shortest(&mut rewritten, compressor, flags, key, row);
                    self.bytes[to..to + rewritten.len()].copy_from_slice(&rewritten);
                    to += rewritten.len();
                }
                _ => {
                    self.bytes.copy_within(from..from + units * UNIT, to);
                    to += units * UNIT;
                }
            }
            from += units * UNIT;
        }
        self.bytes.truncate(to);
        self.bytes.shrink_to_fit();
        (self.holes, self.hole_bytes, self.by_key) = (Vec::new(), 0, None);
        self.reserved = count;
        self.reindex();
    }

    pub(crate) fn places(&self) -> impl Iterator<Item = Place> {
        let next = |&place: &Place| Some(place + extent(&self.bytes, place).units as Place);
        let within = |place: &Place| (*place as usize) * UNIT < self.bytes.len();
        let first = Some(0).filter(within);
        std::iter::successors(first, move |place| next(place).filter(within))
            .filter(|&place| !self.is_hole(place))
    }

    fn is_hole(&self, place: Place) -> bool {
        self.bytes[place as usize * UNIT] == HOLE
    }

    /// Notes that the tree has all rows as they are here.
    pub(crate) fn mark_saved(&mut self) {
        let mut place = 0;
        while place as usize * UNIT < self.bytes.len() {
            let Extent {
                flags, body, units, ..
            } = extent(&self.bytes, place);
            match flags & UNSAVED {
                0 => {}
                _ if body.is_empty() => self.remove(place),
                _ => self.bytes[place as usize * UNIT] = flags & COMPRESSED | ON_DISK,
            }
            place += units as Place;
        }
    }

    /// Must be called before [`Packed::range`].
    pub(crate) fn keep_in_order(&mut self) {
        if self.by_key.is_none() {
            let key = |place| key_at(&self.bytes, place);
            let mut all = Vec::from_iter(self.places().map(|at| (key_prefix(key(at)), at)));
            all.sort_unstable_by(|left, right| {
                (left.0.cmp(&right.0)).then_with(|| key(left.1).cmp(key(right.1)))
            });
            self.by_key = Some(all.iter().map(|&(_, place)| place).collect());
        }
    }

    pub(crate) fn range(&self, bounds: Bounds<'_>) -> impl DoubleEndedIterator<Item = Place> {
        let by_key = self.by_key.as_ref().expect("the rows are kept in order");
        let places = within(by_key, bounds, |place| key_at(&self.bytes, place)).iter();
        places.copied().filter(|&place| !self.is_hole(place))
    }

    /// Prepares for lookups of these keys.
    pub(crate) fn prefetch(&self, keys: &[&[u8]]) {
        let hashes = keys.iter().map(|key| self.hasher.hash_one(key));
        prefetch_buckets(&self.by_hash, hashes, |_, &place| self.prefetch_row(place));
    }

    #[inline]
    pub(crate) fn prefetch_row(&self, place: Place) {
        let record = &self.bytes[place as usize * UNIT..];
        record.first_chunk::<32>().into_iter().for_each(prefetch);
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        let places = self.holes.iter().chain(&self.by_key).map(Vec::len);
        self.bytes.len()
            + hash_table_bytes::<Place>(self.reserved)
            + places.sum::<usize>() * size_of::<Place>()
            + self.compressor.as_ref().map_or(0, |_| COMPRESSOR_BYTES)
    }
}
