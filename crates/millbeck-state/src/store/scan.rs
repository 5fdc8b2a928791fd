//! Ranges of rows: the cache, deletions included, merged with the packed rows and the tree.

use std::cmp::Ordering;
use std::ops::{Bound, ControlFlow, RangeInclusive};

use super::segment::{Segment, decode_row, stored_row};
use super::{Stamped, Store, Version};
use crate::cache::{Bounds, Slot};
use crate::layout::KeyBytes;
use crate::{Result, TreeRows};

/// Which way a scan goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// From the least key.
    Forward,
    /// From the greatest.
    Backward,
}

impl Direction {
    pub(crate) fn order<'a, T>(
        self,
        ascending: impl DoubleEndedIterator<Item = T> + 'a,
    ) -> Box<dyn Iterator<Item = T> + 'a> {
        match self {
            Self::Forward => Box::new(ascending),
            Self::Backward => Box::new(ascending.rev()),
        }
    }

    fn next<I: DoubleEndedIterator>(self, ascending: &mut I) -> Option<I::Item> {
        match self {
            Self::Forward => ascending.next(),
            Self::Backward => ascending.next_back(),
        }
    }

    fn compare<T: Ord + ?Sized>(self, left: &T, right: &T) -> Ordering {
        match self {
            Self::Forward => left.cmp(right),
            Self::Backward => right.cmp(left),
        }
    }
}

/// The rows that a scan visits.
#[derive(Debug, Clone)]
pub struct KeyRange {
    from: Bound<KeyBytes>,
    to: Bound<KeyBytes>,
    /// Both bounds are windows of the same plain key.
    is_of_one_key: bool,
    times: RangeInclusive<i64>,
    direction: Direction,
    after: Option<Vec<u8>>,
}

impl KeyRange {
    /// The stored keys between two bounds. Bounds that cross hold nothing.
    pub fn new(from: Bound<Vec<u8>>, to: Bound<Vec<u8>>) -> Self {
        Self::between(from.map(Into::into), to.map(Into::into), false)
    }

    #[inline]
    pub(crate) fn of_one_key(first: KeyBytes, last: KeyBytes) -> Self {
        Self::between(Bound::Included(first), Bound::Included(last), true)
    }

    #[inline]
    fn between(from: Bound<KeyBytes>, to: Bound<KeyBytes>, is_of_one_key: bool) -> Self {
        Self {
            from,
            to,
            is_of_one_key,
            times: i64::MIN..=i64::MAX,
            direction: Direction::Forward,
            after: None,
        }
    }

    /// The stored keys from a bound to the last that begins with `prefix`.
    pub fn to_end_of_prefix(from: Bound<Vec<u8>>, prefix: &[u8]) -> Self {
        let last = prefix.iter().rposition(|&byte| byte < u8::MAX);
        let beyond = last.map(|last| [&prefix[..last], &[prefix[last] + 1]].concat());
        Self::new(from, beyond.map_or(Bound::Unbounded, Bound::Excluded))
    }

    /// Every row.
    pub fn all() -> Self {
        Self::new(Bound::Unbounded, Bound::Unbounded)
    }

    /// Only windows whose ordering bound lies in `times`.
    #[inline]
    pub fn during(self, times: RangeInclusive<i64>) -> Self {
        Self { times, ..self }
    }

    /// The same rows, this way round.
    pub fn going(self, direction: Direction) -> Self {
        Self { direction, ..self }
    }

    /// What is left of the scan once it has visited `key`.
    pub fn after(self, key: Vec<u8>) -> Self {
        Self {
            after: Some(key),
            ..self
        }
    }

    /// The bounds within one segment, unless they hold nothing.
    #[inline]
    fn bounds(&self, resuming: bool) -> Option<Bounds<'_>> {
        let mut from = self.from.as_ref().map(KeyBytes::as_slice);
        let mut to = self.to.as_ref().map(KeyBytes::as_slice);
        match (self.after.as_deref().filter(|_| resuming), self.direction) {
            (Some(key), Direction::Forward) => from = Bound::Excluded(key),
            (Some(key), Direction::Backward) => to = Bound::Excluded(key),
            (None, _) => {}
        }
        let crossed = match (from, to) {
            (Bound::Included(from), Bound::Included(to)) => from > to,
            (
                Bound::Included(from) | Bound::Excluded(from),
                Bound::Included(to) | Bound::Excluded(to),
            ) => from >= to,
            _ => false,
        };
        (!crossed).then_some((from, to))
    }
}

/// A scan's way through one segment.
struct Pass<'a> {
    id: i64,
    bounds: Bounds<'a>,
    direction: Direction,
    version: Version,
    reaches_cold: bool,
}

type Visitor<'a, V> = dyn FnMut(&[u8], &Stamped<V>) -> Result<ControlFlow<()>> + 'a;

impl<V: Clone> Store<V> {
    /// Visits rows until `visit` breaks: segment by segment, and in key order within each.
    ///
    /// So a key-value store's rows come in key order, and one key's windows in time order.
    pub fn scan(
        &mut self,
        range: &KeyRange,
        version: Version,
        mut visit: impl FnMut(&[u8], &Stamped<V>) -> ControlFlow<()>,
    ) -> Result<()> {
        let layout = self.config.layout;
        let times = self.oldest_visible(version).max(*range.times.start())..=*range.times.end();
        let mut ids = layout.segment_of(*times.start())..=layout.segment_of(*times.end());
        let resumed = range
            .after
            .as_deref()
            .map(|key| layout.time_of(key))
            .transpose()?;
        let resumed = resumed.map(|time| layout.segment_of(time));
        let mut visit = |key: &[u8], row: &Stamped<V>| {
            let visible = times.contains(&layout.time_of(key)?);
            Ok(if visible {
                visit(key, row)
            } else {
                ControlFlow::Continue(())
            })
        };
        while !ids.is_empty() {
            let mut segments = self.segments.range_mut(ids.clone());
            let Some((&id, segment)) = range.direction.next(&mut segments) else {
                break;
            };
            ids = match range.direction {
                Direction::Forward => id + 1..=*ids.end(),
                Direction::Backward => *ids.start()..=id - 1,
            };
            let passed =
                resumed.is_some_and(|resumed| range.direction.compare(&id, &resumed).is_lt());
            if let Some(bounds) = range.bounds(resumed == Some(id)).filter(|_| !passed) {
                if version == Version::Current {
                    segment.warm(&*self.codec)?;
                }
                let pass = Pass {
                    id,
                    bounds,
                    direction: range.direction,
                    version,
                    reaches_cold: *times.start() <= segment.newest_cold,
                };
                if pass.reaches_cold {
                    segment.packed.keep_in_order();
                }
                let flow = match &range.from {
                    Bound::Included(first) if range.is_of_one_key => {
                        segment.cache.keep_runs();
                        let slots = self.segments[&id].cache.windows_beside(first, bounds);
                        self.merge(&pass, slots.iter().copied(), &mut visit)?
                    }
                    _ => {
                        segment.cache.keep_in_order();
                        self.merge(&pass, self.segments[&id].cache.range(bounds), &mut visit)?
                    }
                };
                if flow.is_break() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Visits the cache's `slots`, and between them the rows that are not in the cache.
    fn merge(
        &self,
        pass: &Pass<'_>,
        mut slots: impl DoubleEndedIterator<Item = Slot>,
        visit: &mut Visitor<'_, V>,
    ) -> Result<ControlFlow<()>> {
        let (segment, direction) = (&self.segments[&pass.id], pass.direction);
        let cold = || segment.undecoded(pass.bounds, direction);
        let mut rows = pass.reaches_cold.then(cold).flatten();
        let mut next_row = || rows.as_mut().and_then(Iterator::next).transpose();
        let (mut cached, mut stored) = (direction.next(&mut slots), next_row()?);
        loop {
            let order = match (cached, &stored) {
                (None, None) => return Ok(ControlFlow::Continue(())),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (Some(slot), Some((key, _))) => direction.compare(&*segment.cache[slot].key, key),
            };
            let flow = match (cached.filter(|_| order.is_le()), &stored) {
                (Some(slot), _) => {
                    cached = direction.next(&mut slots);
                    let entry = &segment.cache[slot];
                    self.row(pass.id, slot, entry, pass.version)
                        .map(|row| visit(&entry.key, row))
                }
                (None, Some((key, row))) => Some(visit(key, &decode_row(row, &*self.codec)?)),
                (None, None) => None,
            };
            if flow.transpose()?.is_some_and(|flow| flow.is_break()) {
                return Ok(ControlFlow::Break(()));
            }
            if order.is_ge() {
                stored = next_row()?;
            }
        }
    }
}

impl<V> Segment<V> {
    /// The packed rows merged with the tree's, unless there are neither.
    fn undecoded<'a>(&'a self, bounds: Bounds<'a>, direction: Direction) -> Option<TreeRows<'a>> {
        if self.packed.is_empty() && self.uncached().is_none() {
            return None;
        }
        let mut packed = direction.order(self.packed.range(bounds)).peekable();
        let tree = self.uncached().map(|tree| tree.range(bounds, direction));
        let mut stored = (tree.into_iter().flatten())
            .inspect(|row| row.iter().for_each(|(key, row)| self.count_read(key, row)))
            .peekable();
        Some(Box::new(std::iter::from_fn(move || {
            loop {
                let order = match (packed.peek(), stored.peek()) {
                    (Some(&place), Some(Ok((key, _)))) => {
                        direction.compare(self.packed.row(place).key, key)
                    }
                    (Some(_), None) => Ordering::Less,
                    _ => Ordering::Greater,
                };
                if order.is_gt() {
                    return stored.next();
                }
                stored.next_if(|_| order.is_eq());
                let place = packed.next()?;
                if let Some(row) = self.packed.value(place) {
                    return Some(Ok((self.packed.row(place).key.to_vec(), stored_row(row))));
                }
            }
        })))
    }
}
