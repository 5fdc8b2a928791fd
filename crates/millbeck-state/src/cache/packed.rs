//! Rows as bytes, end to end: where the cache puts those that it has no room to keep decoded.
//!
//! A small row takes about a fifth of its decoded size here, and comes back in a tenth of the time of
//! a read from the tree. It may be unsaved, so packing needs no checkpoint. A key is never both here and
//! in the cache: using a row takes it out.
//!
//! A record is its flags, two lengths as varints, the key and the row, padded to a multiple of [`UNIT`].

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;

use super::{Bounds, hash_table_bytes, key_prefix, prefetch, prefetch_buckets, within};

const UNIT: usize = 4;
/// Holes up to this size are filled again. Larger ones wait for the next sweep.
const MAX_REUSED_UNITS: usize = 256;
/// Far below what a [`Place`] can name, since one round of packing may come on top.
pub(crate) const MAX_PACKED_BYTES: usize = 2 << 30;

const UNSAVED: u8 = 1;
const ON_DISK: u8 = 2;
const HOLE: u8 = 4;

/// Where a record starts, in units.
pub(crate) type Place = u32;

#[derive(Clone, Copy)]
pub(crate) struct PackedRow<'a> {
    pub(crate) key: &'a [u8],
    /// As a tree has it. `None` is a deletion that the tree has yet to get.
    pub(crate) stored: Option<&'a [u8]>,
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
}

struct Extent {
    flags: u8,
    key: Range<usize>,
    end: usize,
    units: usize,
}

#[inline]
fn extent(bytes: &[u8], place: Place) -> Extent {
    let start = place as usize * UNIT;
    let mut at = start + 1;
    let mut length = || {
        let (mut length, mut shift) = (0, 0);
        loop {
            let byte = bytes[at];
            (length, shift, at) = (
                length | usize::from(byte & 0x7f) << shift,
                shift + 7,
                at + 1,
            );
            if byte < 0x80 {
                return length;
            }
        }
    };
    let (key_bytes, row_bytes) = (length(), length());
    let end = at + key_bytes + row_bytes;
    Extent {
        flags: bytes[start],
        key: at..at + key_bytes,
        end,
        units: (end - start).div_ceil(UNIT),
    }
}

#[inline]
fn key_at(bytes: &[u8], place: Place) -> &[u8] {
    &bytes[extent(bytes, place).key]
}

fn push_length(bytes: &mut Vec<u8>, mut length: usize) {
    while length >= 0x80 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    bytes.push(length as u8);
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
        let Extent {
            flags, key, end, ..
        } = extent(&self.bytes, place);
        PackedRow {
            stored: Some(&self.bytes[key.end..end]).filter(|row| !row.is_empty()),
            key: &self.bytes[key],
            unsaved: flags & UNSAVED != 0,
            on_disk: flags & ON_DISK != 0,
        }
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

    /// Adds a row, for a key that has none here.
    pub(crate) fn insert(&mut self, row: PackedRow<'_>) {
        let (start, stored) = (self.bytes.len(), row.stored.unwrap_or_default());
        let flags = (UNSAVED * u8::from(row.unsaved)) | (ON_DISK * u8::from(row.on_disk));
        self.bytes.push(flags);
        push_length(&mut self.bytes, row.key.len());
        push_length(&mut self.bytes, stored.len());
        self.bytes.extend_from_slice(row.key);
        self.bytes.extend_from_slice(stored);
        self.bytes
            .resize(self.bytes.len().next_multiple_of(UNIT), 0);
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
        self.by_key = None;
        let rehash = |&place: &Place| self.hasher.hash_one(key_at(&self.bytes, place));
        self.by_hash
            .insert_unique(self.hasher.hash_one(row.key), place, rehash);
    }

    /// Makes room for more rows. Growing in the order of the bytes is much quicker than in the table's.
    pub(crate) fn reserve(&mut self, more: usize) {
        self.reserved = self.by_hash.len() + more;
        if self.reserved > self.by_hash.capacity() {
            self.reindex();
        }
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

    /// Closes the holes, if they have come to much.
    pub(crate) fn tidy(&mut self) {
        if self.hole_bytes > self.bytes.len() / 8 {
            self.keep_last(self.by_hash.len());
        }
    }

    /// Forgets the older half of the rows, which must be saved.
    pub(crate) fn shed(&mut self) {
        self.keep_last(self.by_hash.len() / 2);
    }

    fn keep_last(&mut self, count: usize) {
        let (mut from, mut to, mut surplus) = (0, 0, self.by_hash.len() - count);
        while from < self.bytes.len() {
            let Extent { flags, units, .. } = extent(&self.bytes, (from / UNIT) as Place);
            if flags != HOLE && surplus > 0 {
                surplus -= 1;
            } else if flags != HOLE {
                self.bytes.copy_within(from..from + units * UNIT, to);
                to += units * UNIT;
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
                flags,
                key,
                end,
                units,
            } = extent(&self.bytes, place);
            match flags & UNSAVED {
                0 => {}
                _ if key.end == end => self.remove(place),
                _ => self.bytes[place as usize * UNIT] = ON_DISK,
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

    pub(crate) fn range(
        &self,
        bounds: Bounds<'_>,
    ) -> impl DoubleEndedIterator<Item = PackedRow<'_>> {
        let by_key = self.by_key.as_ref().expect("the rows are kept in order");
        let places = within(by_key, bounds, |place| key_at(&self.bytes, place)).iter();
        (places.filter(|&&place| !self.is_hole(place))).map(|&place| self.row(place))
    }

    /// Prepares for lookups of these keys.
    pub(crate) fn prefetch(&self, keys: &[&[u8]]) {
        let hashes = keys.iter().map(|key| self.hasher.hash_one(key));
        prefetch_buckets(&self.by_hash, hashes, |_, &place| {
            let record = &self.bytes[place as usize * UNIT..];
            record.first_chunk::<64>().into_iter().for_each(prefetch);
        });
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        let places = self.holes.iter().chain(&self.by_key).map(Vec::len);
        self.bytes.len()
            + hash_table_bytes::<Place>(self.reserved)
            + places.sum::<usize>() * size_of::<Place>()
    }
}
