//! Going through a range of rows a page at a time.
//!
//! No store is borrowed between pages. So a processor can write and forward as it goes, and a slow
//! query holds up no task and fills no memory.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::Arc;

use millbeck_state::{Direction, KeyRange, Stamped, Store, Version};

use super::Rows;
use crate::codec::decode_key;
use crate::{Codec, Record, Result};

/// Pages start small, since many scans want only their first row.
const FIRST_PAGE_ROWS: usize = 8;
const MAX_PAGE_ROWS: usize = 512;

type KeyFilter<K> = Box<dyn Fn(&K) -> bool>;
type Row<V> = (Vec<u8>, Stamped<V>);

/// One visit's worth of a scan.
pub(crate) struct Page<V> {
    pub(crate) rows: Vec<Row<V>>,
    /// The key to go on after, if there may be more.
    more_after: Option<Vec<u8>>,
}

impl<V> Default for Page<V> {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            more_after: None,
        }
    }
}

impl<V: Clone> Page<V> {
    pub(crate) fn read(
        store: &mut Store<V>,
        range: &KeyRange,
        version: Version,
        limit: usize,
    ) -> Result<Self> {
        let mut rows = Vec::new();
        store.scan(range, version, |key, row| {
            rows.push((key.to_vec(), row.clone()));
            if rows.len() < limit {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        })?;
        Ok(Self {
            more_after: rows.get(limit - 1).map(|(key, _)| key.clone()),
            rows,
        })
    }
}

/// How far a scan has come in one partition.
struct Progress<V> {
    partition: u32,
    rows: VecDeque<Row<V>>,
    after: Option<Vec<u8>>,
    is_read: bool,
    page_rows: usize,
}

/// Rows of a store, fetched in pages of at most 512 for each partition. It ends after an error.
///
/// It is not a snapshot: a write to a row that has yet to be given may or may not be seen.
pub struct Scan<'a, K, V> {
    rows: Rc<dyn Rows<V> + 'a>,
    keys: Arc<dyn Codec<K>>,
    range: KeyRange,
    direction: Direction,
    partitions: VecDeque<Progress<V>>,
    is_merged: bool,
    keep: Option<KeyFilter<K>>,
}

impl<'a, K: 'static, V> Scan<'a, K, V> {
    pub(super) fn new(
        rows: Rc<dyn Rows<V> + 'a>,
        keys: Arc<dyn Codec<K>>,
        partitions: std::ops::Range<u32>,
        range: KeyRange,
    ) -> Self {
        let unread = |partition| Progress {
            partition,
            rows: VecDeque::new(),
            after: None,
            is_read: false,
            page_rows: FIRST_PAGE_ROWS,
        };
        Self {
            rows,
            keys,
            range,
            direction: Direction::Forward,
            partitions: partitions.map(unread).collect(),
            is_merged: false,
            keep: None,
        }
    }

    /// Whether the partitions' rows are interleaved in the order of their keys.
    pub(super) fn merged(self, is_merged: bool) -> Self {
        Self { is_merged, ..self }
    }

    pub(super) fn keeping(self, keep: impl Fn(&K) -> bool + 'static) -> Self {
        Self {
            keep: Some(Box::new(keep)),
            ..self
        }
    }

    /// The same rows, from the last to the first. A scan that has begun starts again.
    pub fn backward(mut self) -> Self {
        self.direction = Direction::Backward;
        self.range = self.range.going(Direction::Backward);
        self.partitions
            .make_contiguous()
            .sort_by_key(|progress| std::cmp::Reverse(progress.partition));
        for progress in &mut self.partitions {
            (progress.after, progress.is_read) = (None, false);
            progress.rows.clear();
        }
        self
    }

    fn next_row(&mut self) -> Result<Option<Row<V>>> {
        for progress in &mut self.partitions {
            while progress.rows.is_empty() && !progress.is_read {
                let rest = match progress.after.take() {
                    Some(key) => self.range.clone().after(key),
                    None => self.range.clone(),
                };
                let page = self
                    .rows
                    .page(progress.partition, rest, progress.page_rows)?;
                progress.page_rows = (progress.page_rows * 4).min(MAX_PAGE_ROWS);
                progress.is_read = page.more_after.is_none();
                (progress.rows, progress.after) = (page.rows.into(), page.more_after);
            }
            if !self.is_merged && !progress.rows.is_empty() {
                return Ok(progress.rows.pop_front());
            }
        }
        let waiting = self.partitions.iter_mut().map(|from| &mut from.rows);
        let waiting = waiting.filter(|rows| !rows.is_empty());
        let by_key = |left: &&mut VecDeque<Row<V>>, right: &&mut VecDeque<Row<V>>| {
            left[0].0.cmp(&right[0].0)
        };
        let next = match self.direction {
            Direction::Forward => waiting.min_by(by_key),
            Direction::Backward => waiting.max_by(by_key),
        };
        Ok(next.and_then(VecDeque::pop_front))
    }

    fn next_record(&mut self) -> Result<Option<Record<K, V>>> {
        while let Some((stored, Stamped { value, timestamp })) = self.next_row()? {
            let key = decode_key(&*self.keys, &stored)?;
            if self.keep.as_ref().is_none_or(|keep| keep(&key)) {
                return Ok(Some(Record::new(key, value, timestamp)));
            }
        }
        Ok(None)
    }
}

impl<K: 'static, V> Iterator for Scan<'_, K, V> {
    type Item = Result<Record<K, V>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_record()
            .inspect_err(|error| {
                self.rows.note_failure(error);
                self.partitions.clear();
            })
            .transpose()
    }
}
