//! `ORDER BY`. Rows that tie stay in the order in which they came.

use std::collections::BinaryHeap;

use millbeck_formats::files::SortSpace;
use millbeck_formats::{Row, Value};

use super::spill::{ENTRY_BYTES, Spill};
use super::{Result, keys, part_of};
use crate::plan::PullQuery;

pub(super) struct Order<'a> {
    query: &'a PullQuery,
    best: Option<Best>,
    rows: Spill,
    key: Vec<u8>,
}

/// The least keys so far, as many as the `LIMIT`. A row that beats none of them need not be kept.
struct Best {
    keys: BinaryHeap<Vec<u8>>,
    limit: u64,
    bytes: usize,
    most_bytes: usize,
}

impl<'a> Order<'a> {
    pub(super) fn new(query: &'a PullQuery, space: &SortSpace) -> Self {
        let space = part_of(space, if query.limit.is_some() { 2 } else { 1 });
        Self {
            query,
            best: query.limit.map(|limit| Best {
                keys: BinaryHeap::new(),
                limit,
                bytes: 0,
                most_bytes: space.memory_bytes,
            }),
            rows: Spill::new(&space),
            key: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, row: &[Value]) -> Result<()> {
        keys::ordering(row, &self.query.finish.order, &mut self.key);
        self.best.take_if(|best| best.bytes > best.most_bytes);
        if self.best.as_mut().is_none_or(|best| best.admits(&self.key)) {
            self.rows
                .push(&self.key, &row[..self.query.columns.len()])?;
        }
        Ok(())
    }

    pub(super) fn next_row(&mut self) -> Result<Option<Row>> {
        Ok(self.rows.read()?.map(|filed| filed.row))
    }
}

impl Best {
    fn admits(&mut self, key: &[u8]) -> bool {
        if self.keys.len() as u64 == self.limit {
            if self.keys.peek().is_none_or(|worst| key >= worst.as_slice()) {
                return false;
            }
            self.bytes -= self.keys.pop().map_or(0, |worst| worst.len() + ENTRY_BYTES);
        }
        self.bytes += key.len() + ENTRY_BYTES;
        self.keys.push(key.to_vec());
        true
    }
}
